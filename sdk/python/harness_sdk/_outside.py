"""Stands in for the host when a unit test imports a tool. Nothing here is confined."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp


@dataclass
class Err(Exception):
    value: str


@dataclass
class Part:
    media_type: str
    data: bytes


class _Context:
    """Has no settings, and keeps its state in memory."""

    def __init__(self) -> None:
        self._state: dict[str, str | None] = {}

    def settings(self) -> str:
        return "{}"

    def get_state(self, key: str) -> str | None:
        return self._state.get(key)

    def set_state(self, key: str, value: str | None) -> None:
        self._state[key] = value

    def save_artifact(self, name: str, data: bytes) -> str:
        path = Path(mkdtemp(), Path(name).name)
        path.write_bytes(data)
        return str(path)

    def report_progress(self, message: str) -> None:
        print(message)


class _Files:
    """Takes the current folder for the project."""

    def read(self, path: str, offset: int, length: int) -> bytes:
        try:
            with open(path, "rb") as file:
                file.seek(offset)
                return file.read(length)
        except OSError as error:
            raise Err(str(error)) from None


context = _Context()
files = _Files()
