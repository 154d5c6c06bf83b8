"""What `os` says of the granted folders. It all comes through the host's guard."""

import errno
import os
import stat
import zlib
from collections.abc import Iterator
from typing import Self

from harness_sdk._host import Err
from wit_world.imports import files as host

# A package is not told where the project is, and `os.path` needs an absolute path for it.
PROJECT = "/workspace"
_ERROR_NUMBERS = {"not-found": errno.ENOENT, "denied": errno.EACCES, "wrong-kind": errno.ENOTDIR}

AnyPath = str | os.PathLike[str]

# The absolute paths of the folders that this call made. The host makes each with its first file.
made_folders: set[str] = set()


def for_host(path: AnyPath) -> str:
    text = os.fsdecode(path)
    # The bindings trap on a lone surrogate.
    if text.encode(errors="replace").decode() != text:
        raise OSError(errno.EINVAL, "A path must be valid UTF-8", ascii(text))
    is_in_project = f"{text}/".startswith(f"{PROJECT}/")
    return (text[len(PROJECT) :].lstrip("/") or ".") if is_in_project else text


def status(path: AnyPath) -> os.stat_result:
    try:
        found = host.stat(for_host(path))
    except Err as error:
        if os.path.abspath(path) not in made_folders:
            raise as_os_error(error) from None
        _release(error)
        found = host.Metadata(for_host(path), host.Kind.FOLDER, 0, 0, False)
    kind = stat.S_IFDIR if found.kind == host.Kind.FOLDER else stat.S_IFREG
    mode, time = kind | (0o755 if found.executable else 0o644), found.modified_ms // 1000
    inode = zlib.crc32(found.path.encode())
    exact = dict.fromkeys(["st_atime_ns", "st_mtime_ns", "st_ctime_ns"], found.modified_ms * 10**6)
    return os.stat_result((mode, inode, 0, 1, 0, 0, found.size, time, time, time), exact)


def link_target(path: AnyPath) -> str | None:
    """The absolute path to which a symlink leads. The host resolves every path that it returns."""
    folder, name = os.path.split(os.fsdecode(path).rstrip("/"))
    try:
        target = host.stat(for_host(path)).path
        own = os.path.join(host.stat(for_host(folder or ".")).path, name)
    except Err as error:
        _release(error)
        return None
    target, own = os.path.abspath(target), os.path.abspath(own)
    return target if target != own else None


def is_a(kind: int | None, path: AnyPath) -> bool:
    try:
        return kind in (None, stat.S_IFMT(os.stat(path).st_mode))
    except OSError:
        return False


class Entry:
    """As `os.DirEntry`."""

    def __init__(self, folder: str, name: str, kind: host.Kind) -> None:
        self.name = name
        self.path = os.path.join(folder, name)
        self._kind = kind

    def __fspath__(self) -> str:
        return self.path

    def is_symlink(self) -> bool:
        return self._kind == host.Kind.LINK

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        follows = follow_symlinks and self.is_symlink()
        return is_a(stat.S_IFDIR, self) if follows else self._kind == host.Kind.FOLDER

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        follows = follow_symlinks and self.is_symlink()
        return is_a(stat.S_IFREG, self) if follows else self._kind == host.Kind.FILE

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self)


class Listing(Iterator[Entry]):
    """As `os.scandir` gives, less `.git` and the hidden files."""

    def __init__(self, path: AnyPath) -> None:
        folder = os.fsdecode(path)
        if not stat.S_ISDIR(status(folder).st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", folder)
        options = host.WalkOptions(
            contents=False, folders=True, ignored=True, globs=[], containing=[], max_depth=1
        )
        whole = os.path.abspath(folder)
        made = sorted(it for it in made_folders if os.path.dirname(it) == whole)
        kinds = dict.fromkeys(map(os.path.basename, made), host.Kind.FOLDER)
        try:
            with host.Walk.start(for_host(folder), options) as walk:
                while (batch := walk.next_batch()) is not None:
                    kinds.update((os.path.basename(it.path), it.kind) for it in batch)
        except Err as error:
            if whole not in made_folders:
                raise as_os_error(error) from None
            _release(error)
        self._entries = iter([Entry(folder, name, kind) for name, kind in kinds.items()])

    def __next__(self) -> Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def as_os_error(error: Err[host.Error]) -> OSError:
    _release(error)
    return OSError(_ERROR_NUMBERS.get(error.value.code, errno.EIO), error.value.message)


def _release(error: Err[host.Error]) -> None:
    """A binding's error and its frame hold each other, and so every caller's objects. Those would
    then not be closed as they go out of scope."""
    error.with_traceback(None)
