"""`open` and `os` for a package that has no mount. The granted folders are then reached through the
host's `files` interface, and so behind its guard."""

import builtins
import errno
import glob
import io
import os
import pathlib
import stat
import tokenize
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import IO, Any

from harness_sdk._host import Err
from wit_world.imports import files as host

from . import library
from .changes import Changes
from .drafts import AppendingDraft, Content, Draft
from .paths import (
    PROJECT,
    AnyPath,
    Entry,
    Listing,
    as_os_error,
    for_host,
    is_a,
    made_folders,
    status,
)

_PIECE_BYTES = 1 << 20

# Another module may replace this, to make changes in its own way.
changes = Changes()
# Each draft is kept with its wrapper, which the collector would close, ignoring a failure.
_open_drafts: list[tuple[Draft, IO[Any]]] = []


def install(mounted: list[str]) -> None:
    """Paths in the `mounted` folders, and file descriptors, go on to Python's own functions."""
    # A traceback looks for the files of the image's own modules.
    prefixes = (*(f"{folder}/" for folder in [*mounted, *library.BUILD_FOLDERS]), "<frozen ")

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
    # These two took their own when they were imported.
    vars(glob)["_StringGlobber"].lexists = staticmethod(os.path.lexists)
    vars(tokenize)["_builtin_open"] = open
    type.__setattr__(pathlib.Path, "touch", _touch)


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
    if isinstance(content, Draft):
        _open_drafts.append((content, opened))
    return opened


def _open_bytes(path: str, mode: str) -> Content:
    if not set(mode) & set("wax+"):
        return Content(_read(path))
    changes.check_writable(path)
    exists = is_a(None, path)
    if "x" in mode and exists:
        raise FileExistsError(errno.EEXIST, "File exists", path)
    if exists:
        _refuse_folder(path)
    keeps = "r" in mode or ("a" in mode and exists)
    kind = AppendingDraft if "a" in mode else Draft
    draft = kind(path, _read(path) if keeps else b"", _store)
    draft.has_changed = not keeps
    draft.seek(0, io.SEEK_END if "a" in mode else io.SEEK_SET)
    return draft


def _store(path: str, content: bytes) -> None:
    changes.write(path, content)
    for draft in _drafts_of(path):
        if not draft.has_changed:
            draft.reload(content)


def _drafts_of(path: str) -> list[Draft]:
    drafts = (draft for draft, _ in _open_drafts if not draft.closed)
    return [it for it in drafts if it.path and os.path.abspath(it.path) == os.path.abspath(path)]


def _refuse_folder(path: str) -> None:
    if stat.S_ISDIR(status(path).st_mode):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", path)


def _read(path: str) -> bytes:
    _refuse_folder(path)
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
    for draft in _drafts_of(for_host(path)):
        draft.path = None


def _rename(src: AnyPath, dst: AnyPath) -> None:
    save_all()
    source, destination = for_host(src), for_host(dst)
    if is_a(stat.S_IFDIR, source):
        changes.refuse()
    if is_a(None, destination):
        _refuse_folder(destination)
    if os.path.abspath(source) == os.path.abspath(destination):
        return
    changes.rename(source, destination)
    for draft in _drafts_of(destination):
        draft.path = None
    for draft in _drafts_of(source):
        draft.path = destination


def _make_folder(path: AnyPath, mode: int = 0o777) -> None:
    if is_a(None, path):
        raise FileExistsError(errno.EEXIST, "File exists", os.fspath(path))
    status(os.path.dirname(os.path.abspath(path)))
    made_folders.add(os.path.abspath(path))


def _set_mode(path: AnyPath, mode: int, **_options: object) -> None:
    """Of a mode, the host lets a tool set only whether a file is executable."""
    found = _stat(path).st_mode
    if stat.S_ISREG(found) and (found ^ mode) & stat.S_IXUSR:
        changes.set_executable(for_host(path), _read(for_host(path)), bool(mode & stat.S_IXUSR))


def _set_times(path: AnyPath, *_values: object, **_options: object) -> None:
    """The host sets a file's times."""
    _stat(path)


def _touch(path: pathlib.Path, mode: int = 0o666, exist_ok: bool = True) -> None:
    open(path, "ab" if exist_ok else "xb").close()


_OS_FUNCTIONS: dict[str, Callable[..., object]] = {
    "access": lambda path, *_, **__: is_a(None, path),
    "chmod": _set_mode,
    "listdir": lambda path=".": [entry.name for entry in _scan(path)],
    "mkdir": _make_folder,
    "scandir": _scan,
    "utime": _set_times,
    **dict.fromkeys(["stat", "lstat"], _stat),
    **dict.fromkeys(["remove", "unlink"], _remove),
    **dict.fromkeys(["rename", "replace"], _rename),
    **dict.fromkeys(["chdir", "open", "rmdir", "symlink"], lambda *_, **__: changes.refuse()),
}
