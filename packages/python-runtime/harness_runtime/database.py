"""`sqlite3.connect` where SQLite can open no file."""

import os
import sqlite3
from typing import Any

_connect = sqlite3.connect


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
        # These two bytes may ask for a write-ahead log, which needs a file.
        image[18:20] = b"\1\1"
        connection.deserialize(image)
        connection.execute("pragma query_only = on")
    # A large sort would otherwise go to a temporary file.
    connection.execute("pragma temp_store = memory")
    return connection
