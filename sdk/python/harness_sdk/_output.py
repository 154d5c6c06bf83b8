"""How what a tool returns becomes the parts of its result."""

import json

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
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Part("application/json", text.encode(errors="replace"))
