"""Tools that are objects with `name`, `description`, `parameters` and `execute`.

A file offers them by a function `get_tools(env)`, by a list `tools`, or by defining their classes.
"""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ._error import ToolError
from ._schema import Schema
from ._tool import TOOLS

_FIELDS = {"name": str, "description": str, "parameters": dict}


@dataclass(frozen=True)
class Environment:
    """What `get_tools` is given."""

    workspace_dir: Path = Path("/workspace")


class InvalidToolError(TypeError):
    """Has the class or function that is at fault, so that its line can be named."""

    def __init__(self, message: str, definition: object) -> None:
        super().__init__(message)
        self.definition = definition


class ObjectTool:
    def __init__(self, source: Any) -> None:
        kind = type(source)
        if not callable(getattr(source, "execute", None)):
            name = getattr(source, "__name__", kind.__name__)
            message = f"{name} is no tool: give it `execute`, or put @tool on a function"
            raise InvalidToolError(message, source if inspect.isroutine(source) else kind)
        if inspect.iscoroutinefunction(source.execute):
            raise InvalidToolError(f"tool {kind.__name__}: `execute` cannot be async", kind)
        for field, expected in _FIELDS.items():
            value = getattr(source, field, None)
            if not isinstance(value, expected) or value == "":
                message = f"tool {kind.__name__}: give it a `{field}`, as a {expected.__name__}"
                raise InvalidToolError(message, kind)
        self.name: str = source.name
        self.description: str = source.description
        try:
            self.parameters: Schema = {"type": "object"} | json.loads(json.dumps(source.parameters))
        except TypeError as error:
            raise InvalidToolError(
                f"tool {kind.__name__}: in `parameters`, {error}", kind
            ) from None
        self.hints = ["read-only"] if getattr(source, "read_only", False) is True else []
        self.function = source.execute

    def call(self, arguments: dict[str, object]) -> object:
        """`execute` returns an exit code and a text. Anything else is taken as the result."""
        match self.function(**arguments):
            case tuple((0, text)):
                return text
            case tuple((int() as code, text)):
                raise ToolError(str(text) or f"It failed with the exit code {code}.")
            case result:
                return result


def find_objects(module: ModuleType) -> list[ObjectTool]:
    """Uses the first of the three forms that the module has."""
    names = vars(module)
    decorated = [tool.function for tool in TOOLS]
    if callable(get_tools := names.get("get_tools")) and get_tools not in decorated:
        found = get_tools(Environment())
        if not isinstance(found, list | tuple) and not inspect.isgenerator(found):
            raise InvalidToolError("get_tools must return a list of tools", get_tools)
    elif isinstance(names.get("tools"), list | tuple) and not _is_data(names["tools"]):
        found = names["tools"]
    else:
        found = _tool_classes(module)
    return [ObjectTool(_instance_of(it)) for it in found if it not in decorated]


def _is_data(items: Sequence[object]) -> bool:
    """Whether a list that is named `tools` is the file's own data."""
    return bool(items) and not any(callable(it) or hasattr(it, "execute") for it in items)


def _tool_classes(module: ModuleType) -> list[type]:
    classes = [
        it
        for it in dict.fromkeys(it for it in vars(module).values() if isinstance(it, type))
        if it.__module__ == module.__name__
    ]
    bases = {base for it in classes for base in it.__mro__[1:]}

    def is_tool(kind: type) -> bool:
        if inspect.isabstract(kind) or getattr(kind, "_is_protocol", False):
            return False
        name = getattr(kind, "name", None)
        is_named = isinstance(name, str) and name != ""
        if not hasattr(kind, "execute"):
            return is_named and kind not in bases and all(hasattr(kind, it) for it in _FIELDS)
        # A helper, such as a database's cursor, may have `execute` too.
        assigned = getattr(kind, "__static_attributes__", ())
        fields = sum(hasattr(kind, field) or field in assigned for field in _FIELDS)
        return is_named or (kind not in bases and fields >= 2)

    return list(filter(is_tool, classes))


def _instance_of(found: object) -> object:
    if not isinstance(found, type):
        return found
    try:
        inspect.signature(found).bind()
    except TypeError:
        message = f"tool {found.__name__} needs arguments: return it from get_tools(env)"
        raise InvalidToolError(message, found) from None
    return found()
