"""`open` and `os` for a package that has no mount. The granted folders are then reached through the
host's `files` interface, and so behind its guard."""

import builtins
import errno
import glob
import io
import os
import stat
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import IO, Any

from harness_sdk._host import Err
from wit_world.imports import files as host

from . import library
from .changes import Changes
from .paths import PROJECT, AnyPath, Entry, Listing, as_os_error, for_host, is_a, status

_PIECE_BYTES = 1 << 20

# Another module may replace this, to make changes in its own way.
changes = Changes()
# Each draft is kept with its wrapper, which the collector would close, ignoring a failure.
_open_drafts: list[tuple["_Draft", IO[Any]]] = []


def install(mounted: list[str]) -> None:
    """Paths in the `mounted` folders, and file descriptors, go on to Python's own functions."""
    prefixes = tuple(f"{folder}/" for folder in [*mounted, *library.BUILD_FOLDERS])

    def route(module: object, name: str, guarded: Callable[..., object]) -> None:
        own = getattr(module, name)

        @wraps(own, assigned=("__name__", "__doc__"), updated=())
        def either(*values: Any, **named: Any) -> object:
            path = (
                values[0] if values else named.get("file", named.get("path", named.get("src", ".")))
            )
            is_mounted = isinstance(path, int) or f"{os.fsdecode(path)}/".startswith(prefixes)
            return (own if is_mounted else guarded)(*values, **named)

        setattr(module, name, either)

    for module in (builtins, io):
        route(module, "open", _open)
    for name, guarded in _OS_FUNCTIONS.items():
        if hasattr(os, name):
            route(os, name, guarded)
    vars(os)["getcwd"] = lambda: PROJECT
    # These are written in C, and would answer "no" without asking `os.stat`.
    kinds = {"exists": None, "lexists": None, "isfile": stat.S_IFREG, "isdir": stat.S_IFDIR}
    vars(os.path).update({name: partial(is_a, kind) for name, kind in kinds.items()})
    # `Path.glob` took its own when it was imported.
    vars(glob)["_StringGlobber"].lexists = staticmethod(os.path.lexists)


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


def _open(
    file: AnyPath,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: None = None,
) -> IO[Any]:
    save_all()
    content = _open_bytes(for_host(file), mode)
    content.name = os.fspath(file)
    encoding = "utf-8" if encoding in (None, "locale") else encoding
    opened: IO[Any] = content
    if "b" not in mode:
        opened = io.TextIOWrapper(content, encoding, errors, newline, write_through=True)
    vars(opened)["mode"] = mode
    if isinstance(content, _Draft):
        _open_drafts.append((content, opened))
    return opened


def _open_bytes(path: str, mode: str) -> "_Content":
    if not set(mode) & set("wax+"):
        return _Content(_read(path))
    changes.check_writable(path)
    exists = is_a(None, path)
    if "x" in mode and exists:
        raise FileExistsError(errno.EEXIST, "File exists", path)
    keeps = "r" in mode or ("a" in mode and exists)
    draft = _Draft(_read(path) if keeps else b"", partial(changes.write, path))
    draft.has_changed = not keeps
    draft.seek(0, io.SEEK_END if "a" in mode else io.SEEK_SET)
    return draft


def _read(path: str) -> bytes:
    if stat.S_ISDIR(status(path).st_mode):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
    content = bytearray()
    try:
        while piece := host.read(path, len(content), _PIECE_BYTES):
            content += piece
    except Err as error:
        raise as_os_error(error) from None
    return bytes(content)


def _stat(path: AnyPath, **_options: object) -> os.stat_result:
    save_all()
    return status(path)


def _scan(path: AnyPath = ".") -> Iterator[Entry]:
    save_all()
    return Listing(path)


def _remove(path: AnyPath) -> None:
    save_all()
    changes.remove(for_host(path))


def _rename(src: AnyPath, dst: AnyPath) -> None:
    save_all()
    changes.rename(for_host(src), for_host(dst))


def _ignore(*_values: object, **_named: object) -> None:
    """A write makes the file's folders, and the host sets its mode and times."""


_OS_FUNCTIONS: dict[str, Callable[..., object]] = {
    "access": lambda path, *_, **__: is_a(None, path),
    "listdir": lambda path=".": [entry.name for entry in _scan(path)],
    "scandir": _scan,
    **dict.fromkeys(["stat", "lstat"], _stat),
    **dict.fromkeys(["remove", "unlink"], _remove),
    **dict.fromkeys(["rename", "replace"], _rename),
    **dict.fromkeys(["chmod", "makedirs", "mkdir", "utime"], _ignore),
    **dict.fromkeys(["chdir", "open", "rmdir", "symlink"], lambda *_, **__: changes.refuse()),
}


class _Content(io.BytesIO):
    name: str

    def writable(self) -> bool:
        return False

    def write(self, data: Any) -> int:
        raise io.UnsupportedOperation("not writable")


class _Draft(_Content):
    """Written whole when it is closed, or when something else might read it."""

    has_changed = False

    def __init__(self, content: bytes, store: Callable[[bytes], None]) -> None:
        super().__init__(content)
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
        if self.has_changed:
            self.has_changed = False
            self._store(self.getvalue())

    def close(self) -> None:
        try:
            self.save()
        finally:
            super().close()
