"""Turns type annotations into JSON Schemas, and JSON back into values of those types."""

from __future__ import annotations

import dataclasses
import enum
import json
import types
import typing
from collections import abc
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from ._errors import UsageError

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}
_SUPPORTED = (
    "Use str, int, float, bool, a Literal or an Enum; a list, tuple or dict of them; "
    "a dataclass, TypedDict or pydantic model; or one of those | None."
)


class JsonType(NamedTuple):
    """How the values of one Python type are written in JSON."""

    schema: dict[str, Any]
    load: abc.Callable[[Any], Any] = lambda value: value
    """Converts JSON that matches the schema."""
    is_optional: bool = False
    """Whether None is allowed too, which `schema` leaves out."""

    def nullable(self) -> JsonType:
        """Returns the same type, with a schema that has null if None is allowed."""
        if not self.is_optional:
            return self
        return JsonType({"anyOf": [self.schema, {"type": "null"}]}, self.load)


class TypeReader:
    """Reads the annotations that make up one schema."""

    def __init__(self, outer: TypeReader | None = None, record: type | None = None) -> None:
        """A reader for the fields of a `record` shares the schema of its `outer` one."""
        self._definitions: dict[str, Any] = outer._definitions if outer else {}
        self._enclosing: tuple[type | None, ...] = (*outer._enclosing, record) if outer else ()

    def complete(self, schema: dict[str, Any]) -> dict[str, Any]:
        """Adds what the pydantic models in a schema refer to."""
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def read(self, annotation: Any, place: str) -> JsonType:
        """Raises if the type has no JSON form. `place` says where it was written."""
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        # A `NewType`, or an alias of a `type` statement.
        if meant := getattr(annotation, "__supertype__", getattr(annotation, "__value__", None)):
            return self.read(meant, place)
        if origin is Annotated:
            inner = self.read(arguments[0], place)
            texts = [text for text in arguments[1:] if isinstance(text, str)]
            about = {"description": " ".join(texts)} if texts else {}
            return inner._replace(schema={**inner.schema, **about})
        if origin in (typing.Union, types.UnionType):
            others = [it for it in arguments if it is not types.NoneType]
            if len(others) == 1:
                return _optional(self.read(others[0], place))
        elif origin is Literal:
            return _choice({value: value for value in arguments}, place)
        elif origin is tuple and arguments and arguments[-1] is not ...:
            return self._fixed_tuple(arguments, place)
        elif origin in (list, tuple, abc.Sequence):
            return self._array(tuple if origin is tuple else list, arguments, place)
        elif origin in (dict, abc.Mapping) and arguments[:1] in ((), (str,)):
            return self._mapping(arguments, place)
        elif isinstance(origin, type) and (found := self._class(origin, place)):
            return found
        raise UsageError(f"{place} has the unsupported type {annotation!r}\n{_SUPPORTED}")

    def _array(self, container: type, arguments: tuple[Any, ...], place: str) -> JsonType:
        if not arguments:
            return JsonType({"type": "array"}, container)
        item = self.read(arguments[0], place).nullable()
        schema = {"type": "array", "items": item.schema}
        return JsonType(schema, lambda values: container(map(item.load, values)))

    def _fixed_tuple(self, arguments: tuple[Any, ...], place: str) -> JsonType:
        items = [self.read(it, place).nullable() for it in arguments]
        schemas = [item.schema for item in items]
        is_uniform = all(schema == schemas[0] for schema in schemas)
        each = {"items": schemas[0]} if is_uniform else {"prefixItems": schemas}
        return JsonType(
            {"type": "array", **each, "minItems": len(items), "maxItems": len(items)},
            lambda values: tuple(it.load(value) for it, value in zip(items, values, strict=True)),
        )

    def _mapping(self, arguments: tuple[Any, ...], place: str) -> JsonType:
        try:
            item = self.read(arguments[1], place).nullable()
        except (IndexError, UsageError):
            # Values of no one type, such as `Any`, are passed on as the JSON has them.
            return JsonType({"type": "object"})
        schema = {"type": "object", "additionalProperties": item.schema}
        return JsonType(schema, lambda values: {key: item.load(it) for key, it in values.items()})

    def _class(self, cls: Any, place: str) -> JsonType | None:
        if cls in _SCALARS:
            # To JSON Schema, 2.0 is an integer.
            return JsonType({"type": _SCALARS[cls]}, cls)
        if issubclass(cls, enum.Enum):
            return _choice({member.value: member for member in cls}, place)
        if hasattr(cls, "model_json_schema"):
            schema = cls.model_json_schema()
            self._definitions.update(schema.pop("$defs", {}))
            return JsonType(schema, lambda value: cls.model_validate_json(json.dumps(value)))
        if dataclasses.is_dataclass(cls):
            fields = [it for it in dataclasses.fields(cls) if it.init]
            required = {
                it.name: it.default is it.default_factory is dataclasses.MISSING for it in fields
            }
            return self._record(cls, required, place)
        if hasattr(cls, "__required_keys__"):
            required = {name: name in cls.__required_keys__ for name in cls.__annotations__}
            return self._record(cls, required, place)
        return None

    def _record(self, cls: Any, required: dict[str, bool], place: str) -> JsonType:
        if cls in self._enclosing:
            raise UsageError(f"{place} contains itself\nUse a pydantic model, or a JSON Schema.")
        inner = TypeReader(self, cls)
        hints = type_hints(cls, cls.__name__)
        fields = {}
        for name in required:
            hint = hints[name]
            # With postponed annotations, a TypedDict does not know of these marks itself.
            if (mark := getattr(get_origin(hint), "_name", "")) in ("Required", "NotRequired"):
                required[name], hint = mark == "Required", get_args(hint)[0]
            fields[name] = inner.read(hint, f"{cls.__name__}.{name}").nullable()
        return JsonType(
            object_schema({name: it.schema for name, it in fields.items()}, required),
            lambda values: cls(**{name: fields[name].load(it) for name, it in values.items()}),
        )


def object_schema(properties: dict[str, Any], required: dict[str, bool]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name, is_required in required.items() if is_required],
        "additionalProperties": False,
    }


def type_hints(owner: Any, name: str) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError) as error:
        raise UsageError(f"the annotations of {name} cannot be read: {error}") from error


def answer_type(output_schema: object) -> JsonType:
    """Reads a turn's `output_schema`, which is a JSON Schema or a type."""
    if isinstance(output_schema, abc.Mapping):
        return JsonType(dict(output_schema))
    reader = TypeReader()
    answer = reader.read(output_schema, "output_schema").nullable()
    return JsonType(reader.complete(answer.schema), answer.load)


def _optional(inner: JsonType) -> JsonType:
    return JsonType(inner.schema, lambda it: None if it is None else inner.load(it), True)


def _choice(values: dict[Any, Any], place: str) -> JsonType:
    kinds = {type(value) for value in values}
    if len(kinds) != 1 or not kinds <= _SCALARS.keys():
        raise UsageError(f"{place} needs choices that are all str, all int, all float or all bool")
    return JsonType({"type": _SCALARS[kinds.pop()], "enum": list(values)}, values.__getitem__)
