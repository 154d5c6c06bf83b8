"""The exceptions that the library raises."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Result


class HarnessError(Exception):
    """The base of them all. The message names the cause, and the lines below it the fix."""


class UsageError(HarnessError, ValueError):
    """An argument, a tool or a setting is wrong."""


class ArgumentError(UsageError, TypeError):
    """An argument is unknown, or is of the wrong type."""


class ProgramError(HarnessError):
    """The `harness` program cannot be started, or ended while it was needed."""


class VersionMismatchError(ProgramError):
    """The program is not one that this library can drive."""


class ToolError(HarnessError):
    """A tool failed. A function of yours may raise it to send the model just the message."""


class ModelError(HarnessError):
    """A model of yours raises it to fail the turn."""


class ContextOverflowError(ModelError):
    """A model of yours raises it to have the conversation compacted, and to be asked again."""


class TurnError(HarnessError):
    """A turn failed. The conversation can go on with another."""

    def __init__(self, result: Result[Any]) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.reason or self.result.status


class LimitError(TurnError):
    """A turn stopped at a limit. `result.answer` has what the model said last, if anything."""
