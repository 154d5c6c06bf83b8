"""Open files, which are held in memory. The host reads and writes only whole ones."""

import io
from collections.abc import Callable
from typing import Any


class Content(io.BytesIO):
    """A file that is open for reading."""

    name: str

    def writable(self) -> bool:
        return False

    def write(self, data: Any) -> int:
        raise io.UnsupportedOperation("not writable")


class Draft(Content):
    """A file that is open for writing. It is stored as it is closed, or before it may be read."""

    def __init__(self, path: str, content: bytes, store: Callable[[str, bytes], None]) -> None:
        super().__init__(content)
        # This follows a rename, and is `None` once the file is removed.
        self.path: str | None = path
        self.has_changed = False
        self._store = store

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.has_changed = True
        return io.BytesIO.write(self, data)

    def writelines(self, lines: Any) -> None:
        self.write(b"".join(lines))

    def truncate(self, size: int | None = None) -> int:
        self.has_changed = True
        return super().truncate(size)

    def save(self) -> None:
        if self.has_changed and self.path is not None:
            self.has_changed = False
            self._store(self.path, self.getvalue())

    def reload(self, content: bytes) -> None:
        """Takes up what was written to the same file in another way."""
        position = self.tell()
        io.BytesIO.__init__(self, content)
        self.seek(position)

    def close(self) -> None:
        try:
            self.save()
        finally:
            super().close()


class AppendingDraft(Draft):
    def write(self, data: Any) -> int:
        self.seek(0, io.SEEK_END)
        return super().write(data)
