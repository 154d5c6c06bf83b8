"""The module that componentize-py wraps: the `provider` export, for the tools in `tools.py`."""

from importlib import import_module

from componentize_py_types import Err
from harness_sdk import ToolError
from harness_sdk._error import message_of
from harness_sdk._output import parts_of
from harness_sdk._tool import TOOLS
from wit_world import exports
from wit_world.exports.provider import Part, Tool

# Only what is imported during the build exists in the component.
for interface in ("context", "files", "process", "tools"):
    import_module(f"wit_world.imports.{interface}")

# The package's own module, whose decorators fill TOOLS.
import_module("tools")


class Provider(exports.Provider):
    def list_tools(self) -> list[Tool]:
        return [tool.describe() for tool in TOOLS.values()]

    def call(self, name: str, arguments: str) -> list[Part]:
        try:
            if name not in TOOLS:
                raise ToolError(f"This package has no tool named {name}.")
            return parts_of(TOOLS[name].call(arguments))
        # Even SystemExit would trap the instance, and tell the model nothing.
        except BaseException as error:
            message = message_of(error)
        raise Err(message)
