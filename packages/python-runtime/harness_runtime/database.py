"""`sqlite3.connect` where SQLite can open no file."""

import os
import sqlite3
import struct
from typing import Any

_connect = sqlite3.connect
# The fields of a write-ahead log that are needed here.
_LOG_HEADER = struct.Struct(">8xI4x8s8x")
_FRAME_HEADER = struct.Struct(">II8s8x")


def connect(database: str | os.PathLike[str], *values: Any, **named: Any) -> sqlite3.Connection:
    """A file is read into memory, and cannot be changed."""
    name = os.fspath(database)
    if named.get("uri"):
        name = "" if "mode=memory" in name else name.removeprefix("file:").partition("?")[0]
    connection: sqlite3.Connection = _connect(":memory:", *values, **named)
    if name not in ("", ":memory:"):
        if not os.path.exists(name):
            raise sqlite3.OperationalError(
                f"There is no {name}. A new database must be ':memory:'."
            )
        with open(name, "rb") as file:
            image = bytearray(file.read())
        if os.path.exists(f"{name}-wal"):
            with open(f"{name}-wal", "rb") as file:
                _apply_log(image, file.read())
        # These two bytes may ask for a write-ahead log, which needs a file.
        image[18:20] = b"\1\1"
        connection.deserialize(image)
        connection.execute("pragma query_only = on")
    # A large sort would otherwise go to a temporary file.
    connection.execute("pragma temp_store = memory")
    return connection


def _apply_log(image: bytearray, log: bytes) -> None:
    """Copies the committed pages of a write-ahead log, which has a database's newest rows."""
    if len(log) < _LOG_HEADER.size:
        return
    page_bytes, salt = _LOG_HEADER.unpack_from(log)
    frame_bytes = _FRAME_HEADER.size + page_bytes
    pending = {}
    for start in range(_LOG_HEADER.size, len(log) - frame_bytes + 1, frame_bytes):
        number, pages_after_commit, frame_salt = _FRAME_HEADER.unpack_from(log, start)
        # The rest is left from before the log was restarted.
        if frame_salt != salt:
            break
        pending[number] = log[start + _FRAME_HEADER.size : start + frame_bytes]
        if size := pages_after_commit * page_bytes:
            image.extend(bytes(max(0, size - len(image))))
            for number, page in pending.items():
                image[(number - 1) * page_bytes : number * page_bytes] = page
            del image[size:]
            pending.clear()
