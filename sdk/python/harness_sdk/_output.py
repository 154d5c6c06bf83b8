"""How what a tool returns becomes the parts of its result."""

import dataclasses
import json
import os
from datetime import date, time
from enum import Enum

from ._host import Part


def parts_of(result: object) -> list[Part]:
    if isinstance(result, list | tuple) and any(isinstance(item, Part) for item in result):
        return [_part_of(item) for item in result]
    return [_part_of(result)]


def _part_of(value: object) -> Part:
    if isinstance(value, Part):
        # The bindings trap on a field of another type.
        if not isinstance(value.media_type, str) or not isinstance(value.data, bytes):
            raise TypeError("a Part takes a media type as str, and its data as bytes")
        return value
    if isinstance(value, str):
        return Part("text/plain", value.encode(errors="replace"))
    text = json.dumps(
        value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_json
    )
    return Part("application/json", text.encode(errors="replace"))


def _as_json(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Enum):
        return value.value
    raise TypeError(
        f"the tool's result has a {type(value).__name__}, which has no JSON form. "
        "Return a str, JSON data, or Part(media_type, bytes)"
    )
