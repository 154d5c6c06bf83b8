"""What turns, tool calls and undos return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Value = TypeVar("Value", default=Any)
else:
    from typing import TypeVar

    Value = TypeVar("Value")

Record = TypeVar("Record")


def from_json(record: type[Record], json: Mapping[str, Any], **more: Any) -> Record:
    """Fills a dataclass. A later program may send fields that it does not have."""
    names = {it.name for it in fields(record)}  # type: ignore[arg-type]
    return record(**{name: value for name, value in {**json, **more}.items() if name in names})


@dataclass(frozen=True)
class Usage:
    """Token counts as the provider reported them, and the cost in US dollars if it is known."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True)
class Result(Generic[Value]):
    """How a turn ended. It prints as its answer."""

    status: Literal["done", "cancelled", "limit", "failed"]
    answer: str
    value: Value
    """The answer as the turn's `output_schema`. It is None with no schema, or no answer."""
    session: str
    steps: int
    usage: Usage
    reason: str | None = None
    """Why the turn is not done."""
    limit: dict[str, Any] | None = None
    """The limit that ended the turn, such as `{"kind": "steps"}`."""
    receipt: dict[str, Any] | None = None
    """The files that the turn changed and the commands that it ran, if it changed any."""
    trace: Path | None = None
    evaluation: Any = None
    """What the agent's evaluator returned."""

    def __str__(self) -> str:
        return self.answer


@dataclass(frozen=True)
class ToolResult:
    """The result of a sandboxed tool. It prints as its text."""

    content: list[dict[str, str]]
    """Parts of the type `text`, and of the type `image` with a `media_type` and base64 `data`."""
    failed: bool
    """Whether the tool worked but reports a failure, such as a command's exit status of 1."""

    @property
    def text(self) -> str:
        return "\n".join(part["text"] for part in self.content if part["type"] == "text")

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Reversal:
    """What an undo or a redo did. Each file is a `path` with a `note`."""

    turn: int
    changed: list[dict[str, str]]
    left: list[dict[str, str]]
    git: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
