"""The `@tool` decorator, and what it makes of a function."""

import inspect
import json
import re
from collections.abc import Callable
from typing import TypeVar, get_type_hints, overload

from ._schema import Schema, fit_numbers, schema_of, without_null

F = TypeVar("F", bound=Callable[..., object])


class Tool:
    """Made as the tool's file is imported, so a mistake in a signature is found before any call."""

    def __init__(self, function: Callable[..., object], hints: list[str]) -> None:
        if inspect.iscoroutinefunction(function):
            raise TypeError("a tool cannot be async")
        self.name = function.__name__
        self.function = function
        self.hints = hints
        self.description = _unwrap_lines(inspect.getdoc(function) or "")
        if not self.description:
            raise TypeError("add a docstring: it tells the model what the tool does")
        self.properties: dict[str, Schema] = {}
        self.required: list[str] = []
        # For each `T | None` that has no default of its own.
        self.implied: dict[str, object] = {}
        types = _parameter_types(function)
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"`{parameter}` cannot be passed by its name")
            if name not in types:
                raise TypeError(f"give `{name}` a type hint")
            self._add_parameter(name, schema_of(types[name]), parameter.default)

    def _add_parameter(self, name: str, hinted: Schema, default: object) -> None:
        # An optional parameter is left out rather than null.
        schema = self.properties[name] = without_null(hinted)
        if default is not inspect.Parameter.empty:
            if default is not None and _is_json(default):
                schema["default"] = default
        elif schema == hinted:
            self.required.append(name)
        else:
            self.implied[name] = None

    @property
    def parameters(self) -> Schema:
        schema: Schema = {"type": "object", "properties": self.properties}
        if self.required:
            schema["required"] = self.required
        return schema | {"additionalProperties": False}

    def call(self, arguments: dict[str, object]) -> object:
        """The host has checked `arguments` against the schema."""
        given = {name: fit_numbers(it, self.properties[name]) for name, it in arguments.items()}
        return self.function(**(self.implied | given))


# Every function that has the decorator.
TOOLS: list[Tool] = []


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, read_only: bool = False, opt_in: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, read_only: bool = False, opt_in: bool = False
) -> F | Callable[[F], F]:
    """Makes a tool of a typed function with a docstring, and leaves the function as it is.

    `read_only`: may run beside other read-only calls, and gets no right to write.
    `opt_in`: offered to the model only when the user asks for it.
    """
    hints = [hint for hint, wanted in [("read-only", read_only), ("opt-in", opt_in)] if wanted]

    def register(function: F) -> F:
        if not callable(function):
            raise TypeError("@tool takes only read_only and opt_in: the function gives the name")
        try:
            TOOLS.append(Tool(function, hints))
        except TypeError as error:
            raise TypeError(f"tool {function.__name__}: {error}") from None
        return function

    return register if function is None else register(function)


def _parameter_types(function: Callable[..., object]) -> dict[str, object]:
    """Leaves out the return type, which may name what only a type checker imports."""

    def stand_in() -> None: ...

    hints = function.__annotations__.items()
    stand_in.__annotations__ = {name: hint for name, hint in hints if name != "return"}
    return get_type_hints(stand_in, inspect.unwrap(function).__globals__, include_extras=True)


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def _unwrap_lines(docstring: str) -> str:
    """Joins the lines of each paragraph. List items and indented lines keep their own."""
    return re.sub(r"(?<=\S)\n(?!\s|- )", " ", docstring.strip())
