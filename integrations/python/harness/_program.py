"""Finds the `harness` program, and checks that this library can drive it."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._errors import ProgramError, VersionMismatchError
from ._version import __version__

PROTOCOL = 1
_VARIABLE = "HARNESS_BINARY"
_VERSION_TIMEOUT_SECONDS = 5


def find_program() -> Path:
    """Returns the program that `HARNESS_BINARY` names, or else the one that came in the wheel."""
    if named := os.environ.get(_VARIABLE):
        return Path(named).expanduser().absolute()
    for path in _bundled_paths():
        if path.is_file():
            return path.resolve()
    raise ProgramError(
        "the harness program is not installed beside this library\n"
        f"Install the wheel again, or set {_VARIABLE} to the program's path."
    )


def _bundled_paths() -> Iterator[Path]:
    """Yields where an installer may have put the wheel's program."""
    import site

    packages = Path(__file__).parent.parent
    # An editable install has its record among the environment's packages, and its source elsewhere.
    for folder in [packages, *map(Path, site.getsitepackages())]:
        record = folder / f"harness-{__version__}.dist-info" / "RECORD"
        if record.is_file():
            # `pip install --target` moves the program here, and leaves the record as it was.
            yield folder / "bin" / "harness"
            rows = record.read_text(encoding="utf-8").splitlines()
            paths = (row.rsplit(",", 2)[0].strip('"') for row in rows)
            yield from (folder / path for path in paths if path.endswith("/harness"))


def check_greeting(program: Path, greeting: dict[str, Any] | None) -> None:
    """Raises unless the program's first message shows that it can serve this library."""
    if greeting is None:
        problem = f"{_describe(program)}, and does not answer to `embed`"
    elif greeting.get("protocol") != PROTOCOL:
        problem = f"is harness {greeting.get('version')}, with protocol {greeting.get('protocol')}"
    elif _release(str(greeting.get("version"))) < _release(__version__):
        problem = f"is harness {greeting.get('version')}, which is older"
    else:
        return
    fix = f"Unset {_VARIABLE}, or name" if os.environ.get(_VARIABLE) else "Install"
    raise VersionMismatchError(
        f"version mismatch: this library is {__version__}, with protocol {PROTOCOL}, "
        f"but {program} {problem}\n{fix} a harness {__version__} that has the `agent` feature."
    )


def _release(version: str) -> list[int]:
    """Returns the major and the minor number. A patch adds nothing to the protocol."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _describe(program: Path) -> str:
    try:
        printed = subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_VERSION_TIMEOUT_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        printed = ""
    version = re.match(r"harness \S+", printed)
    return f"is {version[0]}" if version else "gives no version of harness"
