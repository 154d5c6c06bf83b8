"""Open files, which are held in memory. The host reads and writes only whole ones."""

import errno
import io
import os
import stat
from contextlib import suppress
from typing import IO, Any

from harness_sdk._host import Err
from wit_world.imports import files as host

from . import changes
from .paths import as_os_error, status

_PIECE_BYTES = 1 << 20

# Each draft is kept with its wrapper, which the collector would close, ignoring a failure.
_open_drafts: list[tuple["Draft", IO[Any]]] = []


class Content(io.BytesIO):
    """A file that is open for reading."""

    name: str

    def writable(self) -> bool:
        return False

    def write(self, data: Any) -> int:
        raise io.UnsupportedOperation("not writable")


class Draft(Content):
    """A file that is open for writing. It is stored as it is closed, or before it may be read."""

    def __init__(self, path: str, keeps_content: bool, appends: bool) -> None:
        super().__init__(read(path) if keeps_content else b"")
        # This follows a rename, and is `None` once the file is removed.
        self.path: str | None = path
        self._appends = appends
        self._has_changed = not keeps_content
        self.seek(0, io.SEEK_END if appends else io.SEEK_SET)

    def keep_open(self, wrapper: IO[Any]) -> None:
        _open_drafts.append((self, wrapper))

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._begin_change()
        if self._appends:
            self.seek(0, io.SEEK_END)
        return io.BytesIO.write(self, data)

    def writelines(self, lines: Any) -> None:
        self.write(b"".join(lines))

    def truncate(self, size: int | None = None) -> int:
        self._begin_change()
        return super().truncate(size)

    def save(self) -> None:
        if self._has_changed and self.path is not None:
            self._has_changed = False
            changes.current.write(self.path, self.getvalue())

    def close(self) -> None:
        try:
            self.save()
        finally:
            super().close()

    def _begin_change(self) -> None:
        """Takes up what was written to the file in other ways since this draft was stored."""
        if self._has_changed or self.path is None or self.closed:
            return
        for other in drafts_of(self.path):
            other.save()
        position = self.tell()
        with suppress(FileNotFoundError):
            io.BytesIO.__init__(self, read(self.path))
        self.seek(position)
        self._has_changed = True


def drafts_of(path: str) -> list[Draft]:
    drafts = (draft for draft, _ in _open_drafts if not draft.closed)
    return [it for it in drafts if it.path and os.path.abspath(it.path) == os.path.abspath(path)]


def save_all() -> None:
    """Writes each open file that has changed, then raises the first failure."""
    _open_drafts[:] = [pair for pair in _open_drafts if not pair[0].closed]
    failures = []
    for draft, _ in _open_drafts:
        try:
            draft.save()
        except OSError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]


def read(path: str) -> bytes:
    refuse_folder(path)
    content = bytearray()
    try:
        while piece := host.read(path, len(content), _PIECE_BYTES):
            content += piece
    except Err as error:
        raise as_os_error(error) from None
    return bytes(content)


def refuse_folder(path: str) -> None:
    if stat.S_ISDIR(status(path).st_mode):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
