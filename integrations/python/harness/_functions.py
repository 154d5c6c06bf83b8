"""Tools that are written in Python. They run in this process, with no sandbox."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import json
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast, overload

from ._concurrency import then
from ._errors import ArgumentError, ToolError, UsageError
from ._schemas import JsonType, TypeReader, object_schema, type_hints

Function = TypeVar("Function", bound=Callable[..., Any])

_MARK = "__harness_tool__"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_CONTEXT_PARAMETERS = ("workspace_root", "runtime_deadline", "model_name")
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


class ToolBase:
    """A tool as a class: give it a `name`, a `description`, `parameters` and `call`."""

    name: str = ""
    description: str = ""
    parameters: dict[str, Any] = {}  # noqa: RUF012 (an instance may have its own)
    """The JSON Schema of its arguments."""
    read_only: bool = False
    """Whether it changes nothing, which is not enforced. Research uses only such tools."""

    def __init__(self, cfg: dict[str, Any] | None = None) -> None:
        self.cfg = cfg or {}
        if not self.name:
            raise UsageError(f"{type(self).__name__} has no `name`")

    def call(self, params: Any, **kwargs: Any) -> Any:
        """Runs the tool. `kwargs` has `workspace_root`, `runtime_deadline` and `model_name`."""
        raise NotImplementedError(f"{type(self).__name__} has no `call` of its own")

    def parse_json_args(self, params: Any, strict_json: bool = False) -> dict[str, Any]:
        """Returns a call's arguments, which may be JSON text. Raises if one is missing or wrong."""
        arguments = json.loads(params) if isinstance(params, str) else params
        if not isinstance(arguments, dict):
            raise UsageError(f"the arguments of {self.name} are not a JSON object")
        for name in self.parameters.get("required", []):
            if name not in arguments:
                raise UsageError(f"{self.name} lacks the required argument {name}")
        for name, value in arguments.items():
            kind = str(self.parameters.get("properties", {}).get(name, {}).get("type"))
            if value is not None and type(value) not in _JSON_TYPES.get(kind, [type(value)]):
                raise UsageError(f"the argument {name} of {self.name} is not of the type {kind}")
        return arguments

    def _is_sandboxed(self) -> bool:
        """Whether it only stands for the tool of this name in a package."""
        return False


class _Declaration(NamedTuple):
    name: str | None
    description: str | None
    timeout_seconds: float | None
    read_only: bool


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    timeout_seconds: float | None = None,
    read_only: bool = False,
) -> Callable[[Function], Function]: ...
@overload
def tool(
    function: Function,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout_seconds: float | None = None,
    read_only: bool = False,
) -> Function: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout_seconds: float | None = None,
    read_only: bool = False,
) -> Any:
    """Marks a function as a tool, and leaves it callable as it is. It may be `async`.

    Its docstring describes it, and its annotations give the schema of its arguments.
    `timeout_seconds` does not stop it, but shortens the `runtime_deadline` that it may ask for.
    """
    if timeout_seconds is not None and not float(timeout_seconds) > 0:
        raise UsageError("timeout_seconds must be more than 0")

    def mark(marked: Function) -> Function:
        if not callable(marked):
            raise ArgumentError(f"@tool takes a function, and not {marked!r}\nWrite name=….")
        if inspect.ismethod(marked):
            # A bound method takes no attribute.
            marked = cast(Function, functools.wraps(marked)(functools.partial(marked)))
        setattr(marked, _MARK, _Declaration(name, description, timeout_seconds, read_only))
        return marked

    return mark if function is None else mark(function)


class _Signature:
    """What a function takes, as a schema for the model."""

    def __init__(self, function: Callable[..., Any], name: str, *, allows_more: bool) -> None:
        self._types: dict[str, JsonType] = {}
        self._omitted: dict[str, None] = {}
        self.context: list[str] = []
        reader, hints = TypeReader(), type_hints(_underlying(function), name)
        properties, required, has_more = {}, {}, False
        for parameter in inspect.signature(function).parameters.values():
            key, place = parameter.name, f"the parameter {parameter.name} of {name}"
            if parameter.kind is parameter.VAR_KEYWORD and allows_more:
                has_more = True
            elif parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise UsageError(f"{place} is {parameter.kind.description}\nGive it a plain name.")
            elif key in _CONTEXT_PARAMETERS and not allows_more:
                if parameter.kind is not parameter.KEYWORD_ONLY:
                    raise UsageError(f"{place} is not the model's, so must be keyword-only")
                self.context.append(key)
            elif key not in hints:
                raise UsageError(f"{place} has no type annotation")
            else:
                kind = self._types[key] = reader.read(hints[key], place)
                has_default = parameter.default is not parameter.empty
                properties[key] = {**kind.schema, **_default_of(parameter)}
                required[key] = not has_default and not kind.is_optional
                if kind.is_optional and not has_default:
                    self._omitted[key] = None
        schema = object_schema(properties, required) | {"additionalProperties": has_more}
        self.schema = reader.complete(schema)

    def load(self, arguments: dict[str, Any]) -> dict[str, Any]:
        plain = JsonType({})
        loaded = {name: self._types.get(name, plain).load(it) for name, it in arguments.items()}
        return self._omitted | loaded


class FunctionTool(ToolBase):
    """A function that has `@tool`."""

    def __init__(self, function: Callable[..., Any], declared: _Declaration) -> None:
        self.func = function
        self.name = (
            declared.name or getattr(_underlying(function), "__name__", repr(function))
        ).strip()
        self.description = (
            declared.description or inspect.getdoc(_underlying(function)) or ""
        ).strip()
        self.read_only = declared.read_only
        self.timeout_seconds = declared.timeout_seconds
        self._signature = _Signature(function, self.name, allows_more=False)
        self.parameters = self._signature.schema
        super().__init__()

    def call(self, params: Any, **kwargs: Any) -> Any:
        if self.timeout_seconds is not None:
            deadline = time.time() + float(self.timeout_seconds)
            kwargs["runtime_deadline"] = min(deadline, kwargs.get("runtime_deadline") or deadline)
        context = {name: kwargs[name] for name in self._signature.context if name in kwargs}
        arguments = json.loads(params) if isinstance(params, str) else params
        return self.func(**self._signature.load(arguments), **context)


class ObjectTool(ToolBase):
    """An object with `execute(**arguments)`, which returns a text, or an exit code and a text."""

    def __init__(self, target: Any) -> None:
        self._execute = target.execute
        self.name = getattr(target, "name", "") or f"<{type(target).__name__}>"
        self.description = getattr(target, "description", "")
        self.read_only = bool(getattr(target, "read_only", False))
        self._load: Callable[[dict[str, Any]], dict[str, Any]] = dict
        if hasattr(target, "parameters"):
            self.parameters = target.parameters
        else:
            signature = _Signature(target.execute, self.name, allows_more=True)
            self.parameters, self._load = signature.schema, signature.load
        super().__init__()

    def call(self, params: Any, **kwargs: Any) -> Any:
        return then(self._execute(**self._load(params)), _without_exit_code)


def as_tool(item: object) -> ToolBase:
    """Returns the tool that a function, a class or an object stands for. Raises if it is wrong."""
    if isinstance(item, type) and (issubclass(item, ToolBase) or hasattr(item, "execute")):
        try:
            item = item()
        except TypeError as error:
            raise UsageError(f"the tool {item!r} takes arguments\nPass an instance.") from error
    if isinstance(item, ToolBase):
        found = item
    elif callable(item) and isinstance(declared := getattr(item, _MARK, None), _Declaration):
        found = FunctionTool(item, declared)
    elif callable(getattr(item, "execute", None)):
        found = ObjectTool(item)
    elif callable(item):
        name = getattr(item, "__name__", item)
        raise UsageError(f"the function {name} is not a tool\nDecorate it with @harness.tool.")
    else:
        raise ArgumentError(
            f"{item!r} is not a tool\nGive a tool's name, a function that has @harness.tool, "
            "a ToolBase, or an object that has `execute`."
        )
    if not found._is_sandboxed():
        _check(found)
    return found


def result_text(result: object) -> str:
    """Returns what the model gets of a tool's result."""
    is_record = dataclasses.is_dataclass(result) or hasattr(result, "model_dump")
    if is_record or isinstance(result, dict | list):
        return json.dumps(result, ensure_ascii=False, default=_jsonable)
    return str(result)


def _check(found: ToolBase) -> None:
    if not isinstance(found.name, str) or not _NAME.fullmatch(found.name):
        raise UsageError(
            f"the tool {found.name!r} has an invalid name\n"
            "Use 1 to 64 ASCII letters, digits, _ and -, with a letter or _ first."
        )
    if not isinstance(found.description, str) or not found.description.strip():
        raise UsageError(f"the tool {found.name} has no docstring or description")
    if not isinstance(found.parameters, dict):
        raise UsageError(f"the `parameters` of the tool {found.name} are not a JSON Schema")
    if type(found).call is ToolBase.call and "call" not in vars(found):
        raise UsageError(f"the tool {found.name} has no method `call`")


def _underlying(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns what has the name, the docstring and the annotations of a callable."""
    return function.func if isinstance(function, functools.partial) else function


def _default_of(parameter: inspect.Parameter) -> dict[str, Any]:
    """Shows the model a default that JSON can express."""
    try:
        return {"default": json.loads(json.dumps(parameter.default, allow_nan=False))}
    except (TypeError, ValueError):
        return {}


def _without_exit_code(result: object) -> object:
    match result:
        case tuple((0, text)):
            return text
        case tuple((int(code), text)):
            raise ToolError(f"Exit code {code}: {text}")
    return result


def _jsonable(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, enum.Enum):
        return value.value
    return list(value) if isinstance(value, set | frozenset) else str(value)
