"""The call's surroundings: settings, state, artifacts and progress. Needs no capability."""

import json
from typing import Any

from ._error import call_host
from ._host import context as host


def settings() -> dict[str, Any]:
    """The settings that the user gave this package, with the manifest's defaults."""
    values: dict[str, Any] = json.loads(host.settings())
    return values


def state(key: str, default: Any = None) -> Any:
    """What an earlier call of this package stored under `key` in this session."""
    stored = host.get_state(key)
    return default if stored is None else json.loads(stored)


def set_state(key: str, value: object) -> None:
    """Stores a JSON value for later calls. Raises `ToolError` when the package's state is full."""
    call_host(host.set_state, key, json.dumps(value))


def remove_state(key: str) -> None:
    """Forgets the value under `key`, if there is one."""
    call_host(host.set_state, key, None)


def save_artifact(name: str, data: bytes) -> str:
    """Saves bytes with the session and returns a path that tools can read.

    Raises `ToolError` when the call has saved too much, or the disk is full.
    """
    return call_host(host.save_artifact, name, data)


def report_progress(message: str) -> None:
    """Shows the user, not the model, how the call is going."""
    host.report_progress(message)
