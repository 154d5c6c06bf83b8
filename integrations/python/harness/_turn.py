"""What a turn is asked to do."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from ._client import StrPath, absolute_paths, checked_callback
from ._concurrency import then
from ._connection import Json
from ._errors import ArgumentError
from ._events import Step
from ._models import Message
from ._results import Result, Usage, from_json
from ._schemas import answer_type

Verdict: TypeAlias = bool | str | None
Check: TypeAlias = Callable[[str, list[Message]], Verdict | Awaitable[Verdict]]
StepCallback: TypeAlias = Callable[[int, Step], object]

NOT_ACCEPTED = "That answer is not accepted, as the task is not done yet. Go on with it."


class TurnOptions(TypedDict, total=False):
    """The optional arguments of a turn."""

    images: StrPath | Iterable[StrPath] | None
    """Pictures to send with the task."""
    copy_images: bool
    """Whether they are also copied to `inputs/images` in the project."""
    until: str | None
    """A command that must pass, in the jail, before an answer is accepted."""
    check: Check | None
    """Gets each answer and the messages. A text or False sends the answer back."""
    step_callback: StepCallback | None
    """Gets the number of each step, and the step."""


@dataclass(kw_only=True)
class Turn:
    """A task with its `TurnOptions`."""

    task: str
    output_schema: object = None
    research: bool = False
    images: StrPath | Iterable[StrPath] | None = None
    copy_images: bool = False
    until: str | None = None
    check: Check | None = None
    step_callback: StepCallback | None = None

    @classmethod
    def of(cls, task: str, output_schema: object, options: TurnOptions) -> Turn:
        known = list(TurnOptions.__annotations__)
        for name in options.keys() - known:
            raise ArgumentError(f"a turn has no argument {name}\nIt has: {', '.join(known)}.")
        return cls(task=task, output_schema=output_schema, **options)

    def __post_init__(self) -> None:
        if not isinstance(self.task, str):
            raise ArgumentError(f"the task must be a text, and not {self.task!r:.100}")
        checked_callback("check", self.check)
        checked_callback("step_callback", self.step_callback)
        self._images = absolute_paths("images", self.images)
        self._answer = None if self.output_schema is None else answer_type(self.output_schema)

    def params(self) -> Json:
        return {
            "task": self.task,
            "research": self.research,
            "images": self._images,
            "copies_images": self.copy_images,
            "output_schema": self._answer and self._answer.schema,
            "until": self.until,
            "checks_answer": self.check is not None or self._answer is not None,
        }

    def objection(self, params: Json) -> str | Awaitable[str | None] | None:
        """Returns what to tell the model if its answer is refused."""
        try:
            self._value_of(params["answer"])
        except ValueError as error:
            # A type's own validators can demand more than its schema says.
            return f"That answer is not valid: {error}"
        if self.check is None:
            return None
        messages = [Message(message) for message in params["messages"]]
        return then(self.check(params["answer"], messages), _objection_of)

    def not_started(self, session: str | None) -> Result[Any]:
        return Result("cancelled", "", None, session or "", 0, Usage(), "cancelled before it began")

    def result(self, response: Json) -> Result[Any]:
        try:
            value = self._value_of(response["answer"])
        except ValueError:
            # The last answer of a turn that is not done may be one that was refused.
            value = None
        trace = response["trace"] and Path(response["trace"])
        usage = from_json(Usage, response["usage"])
        return from_json(Result, response, value=value, usage=usage, trace=trace)

    def _value_of(self, answer: str) -> Any:
        return self._answer.load(json.loads(answer)) if self._answer else None


def _objection_of(verdict: object) -> str | None:
    if verdict is None or isinstance(verdict, str):
        return verdict or None
    return None if verdict else NOT_ACCEPTED
