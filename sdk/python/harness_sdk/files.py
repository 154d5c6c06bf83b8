"""The granted folders, behind the host's guard. Needs the `files` capability.

A path is relative to the project, or absolute inside a granted folder. To walk or write, use
`wit_world.imports.files`.
"""

from ._error import call_host
from ._host import files as host

_PIECE_BYTES = 1 << 20


def read(path: str) -> bytes:
    """A whole file. Raises `ToolError` if it is missing, hidden or outside the granted folders."""
    content = bytearray()
    while piece := call_host(host.read, path, len(content), _PIECE_BYTES):
        content += piece
    return bytes(content)


def read_text(path: str) -> str:
    """A whole file, as UTF-8."""
    return read(path).decode()
