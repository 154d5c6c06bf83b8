"""Changes files in the granted folders, each by one commit of the host's."""

import stat
from typing import NoReturn

from harness_sdk._host import Err, context
from wit_world.imports import files as host

from .paths import as_os_error, is_a, status


class Changes:
    """Each method raises `OSError` if the host refuses."""

    def check_writable(self, path: str) -> None:
        """Lets `open` fail at once, and not only at the close, if the call may not write at all."""
        if "files:write" not in context.granted():
            _commit(host.Change_Write(host.Write(path, b"", None, None)))

    def write(self, path: str, content: bytes) -> None:
        _commit(host.Change_Write(host.Write(path, content, _hash_if_file(path), None)))

    def set_executable(self, path: str, content: bytes, is_executable: bool) -> None:
        _commit(host.Change_Write(host.Write(path, content, _hash(path), is_executable)))

    def remove(self, path: str) -> None:
        _commit(host.Change_Remove(host.Removal(path, _hash(path))))

    def rename(self, source: str, destination: str) -> None:
        if _hash_if_file(destination) is None:
            _commit(host.Change_Rename(host.Rename(source, destination, _hash(source), None)))
            return
        # The host renames onto no file that exists, so this replaces its content.
        is_executable = bool(status(source).st_mode & stat.S_IXUSR)
        with open(source, "rb") as file:
            replacement = host.Write(destination, file.read(), _hash(destination), is_executable)
        removal = host.Removal(source, _hash(source))
        _commit(host.Change_Write(replacement), host.Change_Remove(removal))

    def refuse(self) -> NoReturn:
        """Does not raise an `OSError`, which code is likely to pass over."""
        raise NotImplementedError(
            "That needs the `mount` capability: `files` changes only whole files."
        )


# A package may replace this, to make changes in its own way.
current = Changes()


def _commit(*changes: host.Change) -> None:
    try:
        host.commit(list(changes))
    except Err as error:
        raise as_os_error(error) from None


def _hash(path: str) -> str:
    try:
        return host.hash(path)
    except Err as error:
        raise as_os_error(error) from None


def _hash_if_file(path: str) -> str | None:
    return _hash(path) if is_a(stat.S_IFREG, path) else None
