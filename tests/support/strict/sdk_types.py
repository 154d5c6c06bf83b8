"""Checks JSON against the SDKs' request types. Those are `TypedDict`s, which the SDKs themselves
never check. Unlike a type checker, this also refuses a field that the type does not have."""

import types
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

Path = tuple[str | int, ...]


@dataclass
class Mismatch(Exception):
    problem: Literal["unknown", "missing", "invalid"]
    path: Path
    expected: str = ""


@cache
def fields_of(kind: Any) -> tuple[dict[str, Any], list[str]]:
    """Returns the type of each field, and the names of those that are required."""
    marked = get_type_hints(kind, include_extras=True)
    required = [name for name, hint in marked.items() if get_origin(hint) is Required]
    return get_type_hints(kind), required


def check(value: Any, kind: Any, path: Path = ()) -> None:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (object, Any):
        return
    if origin in (Union, types.UnionType):
        check_union(value, arguments, path)
    elif origin is Literal:
        if not any(type(value) is type(it) and value == it for it in arguments):
            raise Mismatch("invalid", path, " or ".join(map(repr, arguments)))
    elif is_typeddict(kind):
        check_fields(value, kind, path)
    elif origin is dict:
        expect(value, dict, path)
        for name, item in value.items():
            check(item, arguments[1], (*path, name))
    elif origin in (list, Iterable) or getattr(origin, "__name__", "").startswith("Sequence"):
        expect(value, list, path)
        for index, item in enumerate(value):
            check(item, arguments[0], (*path, index))
    elif not (kind is float and type(value) is int):
        expect(value, kind, path)


def expect(value: Any, kind: Any, path: Path) -> None:
    if type(value) is not kind:
        names = {str: "string", int: "integer", bool: "boolean", dict: "dictionary"}
        raise Mismatch("invalid", path, f"a valid {names.get(kind, kind.__name__)}")


def check_fields(value: Any, kind: Any, path: Path) -> None:
    expect(value, dict, path)
    fields, required = fields_of(kind)
    for name, item in value.items():
        if name not in fields:
            raise Mismatch("unknown", (*path, name))
        check(item, fields[name], (*path, name))
    for name in required:
        if name not in value:
            raise Mismatch("missing", (*path, name))


def check_union(value: Any, members: tuple[Any, ...], path: Path) -> None:
    """If no member fits, reports the mismatch of the one that came closest."""
    mismatches = []
    for member in [it for it in members if has_tags_of(value, it)] or members:
        try:
            return check(value, member, path)
        except Mismatch as mismatch:
            mismatches.append(mismatch)
    raise max(mismatches, key=lambda it: (it.problem == "missing", len(it.path)))


def has_tags_of(value: Any, member: Any) -> bool:
    """Whether the value's `type` and `role` leave this member of a union possible."""
    if not (is_typeddict(member) and isinstance(value, dict)):
        return not is_typeddict(member)
    fields, _ = fields_of(member)
    try:
        for tag in {"type", "role"} & value.keys():
            check(value[tag], fields.get(tag, type(None)))
    except Mismatch:
        return False
    return True
