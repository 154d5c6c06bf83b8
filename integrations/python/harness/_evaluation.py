"""Evaluators, which grade a turn once it has ended. The model never hears from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from ._connection import Json
from ._errors import UsageError
from ._events import Step

_TIMED_OUT = 124


@dataclass
class EvalResult:
    """A grade."""

    passed: bool
    score: float = 0
    feedback: str = ""


@dataclass(frozen=True)
class Environment:
    """What an evaluator can look at."""

    workspace_dir: Path
    answer: str
    _run: Callable[[Json], Json]

    def resolve_path(self, path: str | Path) -> Path:
        """Returns the real path of a file in the project. Raises if it leads out of that."""
        real = (self.workspace_dir / path).resolve()
        if not real.is_relative_to(self.workspace_dir):
            raise UsageError(f"{path} leads out of {self.workspace_dir}")
        return real

    def execute_bash(self, command: str, timeout: float = 120) -> tuple[int, str]:
        """Runs a command in the agent's jail. Returns its exit code, 124 if stopped, and output."""
        ended = self._run({"command": command, "timeout_ms": round(timeout * 1000)})
        return _TIMED_OUT if ended["exit_code"] is None else ended["exit_code"], ended["output"]


class Evaluator(Protocol):
    """Grades a turn. `evaluate` may be `async`."""

    def evaluate(self, env: Environment, steps: list[Step]) -> Any:
        """Returns the turn's `evaluation`, such as an `EvalResult`."""


EvaluatorFunction: TypeAlias = Callable[[Environment, list[Step]], Any]
