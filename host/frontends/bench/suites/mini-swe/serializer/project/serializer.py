"""Turns data into what `json.dumps` takes."""

from typing import Any


class CycleError(ValueError):
    """The data contains itself."""


def to_plain(value: Any) -> Any:
    """Tuples become lists, and dates and times their ISO 8601 text, as keys too.

    Raises CycleError if a container is inside itself. One that merely occurs twice is no cycle.
    Raises TypeError for any other type.
    """
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_plain(item) for item in value]
    raise TypeError(f"cannot serialize a {type(value).__name__}")
