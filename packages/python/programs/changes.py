"""A program's write is a call of `write_file`, so that it is logged as the model's own."""

import errno
import hashlib
import stat
from collections.abc import Callable
from typing import NoReturn

from harness_runtime.changes import Changes
from harness_runtime.paths import is_a
from harness_sdk import ToolError
from harness_sdk._error import call_host
from wit_world.imports import files as host


class ChangesByTool(Changes):
    def __init__(self, write_file: Callable[..., object] | None) -> None:
        self._write_file = write_file

    def check_writable(self, path: str) -> None:
        self._tool_for(path)

    def write(self, path: str, content: bytes) -> None:
        write_file = self._tool_for(path)
        try:
            old = call_host(host.hash, path) if is_a(stat.S_IFREG, path) else None
            write_file(path=path, content=content.decode(), expected_hash=old)
            # The tool keeps a file's line endings and encoding, until it gets the same text twice.
            if old and (new := call_host(host.hash, path)) != hashlib.sha256(content).hexdigest():
                write_file(path=path, content=content.decode(), expected_hash=new)
        except UnicodeDecodeError:
            raise OSError(errno.EINVAL, "A program can write only UTF-8 text", path) from None
        except ToolError as error:
            raise OSError(errno.EIO, str(error), path) from None

    def set_executable(self, path: str, content: bytes, is_executable: bool) -> None:
        """`write_file` knows no modes."""

    def remove(self, path: str) -> None:
        self.refuse()

    def rename(self, source: str, destination: str) -> None:
        self.refuse()

    def refuse(self) -> NoReturn:
        raise NotImplementedError("A program cannot do that. To move or remove files, call a tool.")

    def _tool_for(self, path: str) -> Callable[..., object]:
        if self._write_file is None:
            raise PermissionError(errno.EACCES, "Writing needs the tool write_file", path)
        return self._write_file
