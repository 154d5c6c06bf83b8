"""Turns data into what `json.dumps` takes."""

from datetime import date, time
from typing import Any


class CycleError(ValueError):
    """The data contains itself."""


def to_plain(value: Any) -> Any:
    """Tuples become lists, and dates and times their ISO 8601 text, as keys too.

    Raises CycleError if a container is inside itself. One that merely occurs twice is no cycle.
    Raises TypeError for any other type.
    """
    return _convert(value, frozenset())


def _convert(value: Any, outer: frozenset[int]) -> Any:
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (date, time)):
        return value.isoformat()
    if id(value) in outer:
        raise CycleError("the data contains itself")
    outer |= {id(value)}
    if isinstance(value, dict):
        return {_convert(key, outer): _convert(item, outer) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_convert(item, outer) for item in value]
    raise TypeError(f"cannot serialize a {type(value).__name__}")
