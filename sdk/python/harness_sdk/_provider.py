"""The `provider` export. Only a component imports this module."""

import json
from importlib import import_module
from types import ModuleType

from wit_world import exports
from wit_world.exports import provider

from ._error import ToolError, message_with_traceback
from ._host import Err, Part
from ._objects import InvalidToolError, ObjectTool, find_objects
from ._output import parts_of
from ._tool import TOOLS, Tool

# Only what is imported during the build exists in a component.
for interface in ("context", "files", "process", "tools"):
    import_module(f"wit_world.imports.{interface}")

_BY_NAME: dict[str, Tool | ObjectTool] = {}


def offer_tools_of(module: ModuleType) -> list[str]:
    """Offers the decorated functions and the module's tool objects, and returns their names."""
    objects = find_objects(module)
    found: list[Tool | ObjectTool] = [*TOOLS, *objects]
    for tool in found:
        if _BY_NAME.setdefault(tool.name, tool) is not tool:
            raise InvalidToolError(f"tool {tool.name}: another tool has this name", tool.function)
    return list(_BY_NAME)


class Provider(exports.Provider):
    def list_tools(self) -> list[provider.Tool]:
        return [
            provider.Tool(tool.name, tool.description, json.dumps(tool.parameters), tool.hints)
            for tool in _BY_NAME.values()
        ]

    def call(self, name: str, arguments: str) -> list[Part]:
        try:
            return self.run(name, arguments)
        # Even SystemExit would trap the instance, and tell the model nothing.
        except BaseException as error:
            message = message_with_traceback(error)
        raise Err(message)

    def run(self, name: str, arguments: str) -> list[Part]:
        if name not in _BY_NAME:
            raise ToolError(f"This package has no tool named {name}.")
        return parts_of(_BY_NAME[name].call(json.loads(arguments)))
