"""`open` and `os` for a package that has no mount. The granted folders are then reached through the
host's `files` interface, and so behind its guard."""

import builtins
import errno
import glob
import io
import os
import pathlib
import shutil
import stat
import tokenize
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import IO, Any, NoReturn

from . import changes, library
from .drafts import Content, Draft, drafts_of, read, refuse_folder, save_all
from .paths import (
    PROJECT,
    AnyPath,
    Entry,
    Listing,
    for_host,
    is_a,
    link_target,
    made_folders,
    status,
)

# Paths that start so, and file descriptors, go on to Python's own functions. A traceback looks for
# the files of the image's modules.
_mounted = [*(f"{folder}/" for folder in library.BUILD_FOLDERS), "<frozen "]
# What `install` replaced: the owner, the name and the value.
_replaced: list[tuple[object, str, object]] = []


def install() -> None:
    for module in (builtins, io):
        _route(module, "open", _open)
    for name, guarded in _OS_FUNCTIONS.items():
        if hasattr(os, name):
            _route(os, name, guarded)
    # It would remove the files, and only then find that it cannot remove their folder.
    _route(shutil, "rmtree", _remove_tree)
    _replace(os, "getcwd", lambda: PROJECT)
    _replace(pathlib.Path, "touch", _touch)
    # These are written in C, and would answer "no" without asking `os.stat`.
    kinds = {"exists": None, "lexists": None, "isfile": stat.S_IFREG, "isdir": stat.S_IFDIR}
    for name, kind in kinds.items():
        _replace(os.path, name, partial(is_a, kind))
    # These two took their own when they were imported.
    _replace(vars(glob)["_StringGlobber"], "lexists", staticmethod(os.path.lexists))
    _replace(tokenize, "_builtin_open", open)


def uninstall() -> None:
    for owner, name, value in _replaced:
        setattr(owner, name, value)


def leave_to_wasi(folder: str) -> None:
    _mounted.append(f"{folder}/")


def _replace(owner: object, name: str, value: object) -> None:
    _replaced.append((owner, name, vars(owner)[name]))
    setattr(owner, name, value)


def _route(module: object, name: str, guarded: Callable[..., object]) -> None:
    own = getattr(module, name)

    @wraps(own, assigned=("__name__", "__doc__"), updated=())
    def either(*values: Any, **named: Any) -> object:
        by_name = (named[it] for it in ("file", "path", "src") if it in named)
        path = values[0] if values else next(by_name, ".")
        is_mounted = isinstance(path, int) or f"{os.fsdecode(path)}/".startswith(tuple(_mounted))
        return (own if is_mounted else guarded)(*values, **named)

    _replace(module, name, either)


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
    if "b" in mode and (encoding, errors, newline) != (None, None, None):
        raise ValueError("binary mode takes no encoding, errors or newline")
    save_all()
    path = for_host(file)
    content = _open_draft(path, mode) if set(mode) & set("wax+") else Content(read(path))
    content.name = os.fsdecode(file)
    encoding = "utf-8" if encoding in (None, "locale") else encoding
    opened: IO[Any] = content
    if "b" not in mode:
        opened = io.TextIOWrapper(content, encoding, errors, newline, write_through=True)
    vars(opened)["mode"] = mode
    if isinstance(content, Draft):
        content.keep_open(opened)
    return opened


def _open_draft(path: str, mode: str) -> Draft:
    changes.current.check_writable(path)
    exists = is_a(None, path)
    if exists and "x" in mode:
        raise FileExistsError(errno.EEXIST, "File exists", path)
    if exists:
        refuse_folder(path)
    return Draft(path, keeps_content="r" in mode or ("a" in mode and exists), appends="a" in mode)


def _stat(path: AnyPath, *, follow_symlinks: bool = True) -> os.stat_result:
    save_all()
    found = status(path)
    if follow_symlinks or link_target(path) is None:
        return found
    return os.stat_result((stat.S_IFLNK | 0o777, *found[1:]))


def _read_link(path: AnyPath) -> str:
    if (target := link_target(path)) is None:
        raise OSError(errno.EINVAL, "Not a symlink", path)
    return target


def _scan(path: AnyPath = ".") -> Iterator[Entry]:
    save_all()
    return Listing(path)


def _remove(path: AnyPath) -> None:
    save_all()
    # The host follows a symlink, and would remove its target.
    if link_target(path):
        _refuse()
    changes.current.remove(for_host(path))
    for draft in drafts_of(for_host(path)):
        draft.path = None


def _remove_tree(path: AnyPath, ignore_errors: bool = False, **_handlers: object) -> None:
    if not ignore_errors or is_a(None, path):
        status(path)
        _refuse()


def _rename(src: AnyPath, dst: AnyPath) -> None:
    save_all()
    source, destination = for_host(src), for_host(dst)
    if is_a(stat.S_IFDIR, source) or link_target(source) or link_target(destination):
        _refuse()
    if is_a(None, destination):
        refuse_folder(destination)
    if os.path.abspath(source) == os.path.abspath(destination):
        return
    changes.current.rename(source, destination)
    for draft in drafts_of(destination):
        draft.path = None
    for draft in drafts_of(source):
        draft.path = destination


def _make_folder(path: AnyPath, mode: int = 0o777) -> None:
    if is_a(None, path):
        raise FileExistsError(errno.EEXIST, "File exists", path)
    whole = os.path.abspath(os.fsdecode(path))
    status(os.path.dirname(whole))
    made_folders.add(whole)


def _set_mode(path: AnyPath, mode: int, **_options: object) -> None:
    """Of a mode, the host lets a tool set only whether a file is executable."""
    found = _stat(path).st_mode
    if stat.S_ISREG(found) and (found ^ mode) & stat.S_IXUSR:
        file = for_host(path)
        changes.current.set_executable(file, read(file), bool(mode & stat.S_IXUSR))


def _set_times(path: AnyPath, *_values: object, **_options: object) -> None:
    """The host sets a file's times."""
    _stat(path)


def _touch(path: pathlib.Path, mode: int = 0o666, exist_ok: bool = True) -> None:
    open(path, "ab" if exist_ok else "xb").close()


def _refuse(*_values: object, **_named: object) -> NoReturn:
    changes.current.refuse()


_OS_FUNCTIONS: dict[str, Callable[..., object]] = {
    "access": lambda path, *_, **__: is_a(None, path),
    "chmod": _set_mode,
    "listdir": lambda path=".": [entry.name for entry in _scan(path)],
    "lstat": lambda path, **_: _stat(path, follow_symlinks=False),
    "mkdir": _make_folder,
    "readlink": _read_link,
    "scandir": _scan,
    "stat": lambda path, follow_symlinks=True, **_: _stat(path, follow_symlinks=follow_symlinks),
    "utime": _set_times,
    **dict.fromkeys(["remove", "unlink"], _remove),
    **dict.fromkeys(["rename", "replace"], _rename),
    **dict.fromkeys(["chdir", "link", "open", "rmdir", "symlink", "truncate"], _refuse),
}
