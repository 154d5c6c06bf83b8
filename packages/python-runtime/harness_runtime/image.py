"""Prepares the interpreter's memory image so that a call writes to few of its pages.

Each call maps the image copy-on-write, and copying the pages that it touches is most of its time.
"""

import gc
import json
import marshal
from typing import Annotated

from harness_sdk import _tool, tool
from harness_sdk._output import parts_of

_REHEARSALS = 100
_LARGEST_HOLE = 1 << 20
_MAX_PLUGS = 200_000
# Stays allocated for good.
_plugs: list[bytes | None] = [None] * _MAX_PLUGS


def prepare_image() -> None:
    for _ in range(_REHEARSALS):
        _rehearse()
    # A collection writes to every object that it visits.
    gc.collect()
    gc.freeze()
    _plug_holes()


def _rehearse() -> None:
    """Does what every call does, since a first run fills caches and rewrites bytecode."""

    def example(text: Annotated[str, "A text."], count: int | None = None) -> object:
        """A tool."""
        return [text, count]

    tool(example)
    parts_of(_tool.TOOLS.pop().call(json.loads('{"text": "a"}')))
    exec(marshal.loads(marshal.dumps(compile("class Example: ...", "", "exec"))), {})


def _plug_holes() -> None:
    """Fills the heap's free chunks, so that a call's new objects lie side by side at its end."""
    end = id(bytes(8 * _LARGEST_HOLE))
    size, count = _LARGEST_HOLE, 0
    while size >= 2 and count < _MAX_PLUGS:
        _plugs[count] = plug = bytes(size)
        count += 1
        if id(plug) >= end:
            size = size // 2 if size > 256 else size - 4
