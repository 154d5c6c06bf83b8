"""JSON Schema from type hints, in the plain form that every provider accepts."""

from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

Schema = dict[str, Any]

_SCALARS: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
}
_NULL: Schema = {"type": "null"}


def schema_of(hint: object) -> Schema:
    """Raises `TypeError` for a type that JSON has no form for."""
    # A `type` statement's alias has this attribute.
    while hasattr(hint, "__value__"):
        hint = hint.__value__
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return schema_of(arguments[0]) | ({"description": notes[-1]} if notes else {})
    if origin is Union or origin is UnionType:
        return {"anyOf": [schema_of(choice) for choice in arguments]}
    if origin is Literal:
        types = {schema_of(type(choice))["type"] for choice in arguments}
        return ({"type": types.pop()} if len(types) == 1 else {}) | {"enum": list(arguments)}
    if origin in (list, Sequence):
        return {"type": "array", "items": schema_of(arguments[0] if arguments else Any)}
    if origin in (dict, Mapping):
        key, value = arguments or (str, Any)
        if key is str:
            return {"type": "object", "additionalProperties": schema_of(value)}
    if hint is Any:
        return {}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    raise TypeError(
        f"{hint} has no JSON form; use str, int, float, bool, list[T], dict[str, T] or Literal"
    )


def without_null(schema: Schema) -> Schema:
    """The schema of `T`, given that of `T | None`. Any other is returned as it is."""
    if _NULL not in schema.get("anyOf", []):
        return schema
    choices: list[Schema] = [choice for choice in schema["anyOf"] if choice != _NULL]
    rest = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | rest


def fit_numbers(value: object, schema: Schema) -> object:
    """Gives each number its hinted type, since to JSON Schema 2 and 2.0 are the same."""
    schema = without_null(schema)
    if isinstance(value, list):
        return [fit_numbers(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict):
        values = schema.get("additionalProperties", {})
        return {key: fit_numbers(item, values) for key, item in value.items()}
    if isinstance(value, float) and schema.get("type") == "integer":
        return int(value)
    if isinstance(value, int) and schema.get("type") == "number":
        return float(value)
    return value
