"""Requests for the user's permission, and their answers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ._concurrency import then
from ._connection import Json
from ._errors import UsageError
from ._results import from_json

Answer: TypeAlias = Literal["once", "conversation", "project", "everywhere", "no"]


@dataclass(frozen=True)
class PermissionRequest:
    """Something that only the user can allow."""

    question: str
    details: list[str]
    answers: list[Answer]
    """The answers that may be given."""
    privileges: list[dict[str, Any]]
    """What a lasting yes grants, such as `{"net": "example.com:443"}`."""
    asker: dict[str, str] | None
    """The `package` and the `tool` that ask."""
    changes: list[dict[str, str | None]]
    """In the mode `ask`, each file's `path`, with its text `before` and `after`."""


@dataclass(frozen=True)
class Refusal:
    """A no, with a reason for the model."""

    reason: str


Decision: TypeAlias = bool | Answer | Refusal | None
OnPermission: TypeAlias = Callable[[PermissionRequest], Decision | Awaitable[Decision]]


def decide(on_permission: OnPermission, params: Json) -> Json | Awaitable[Json]:
    request = from_json(PermissionRequest, params)

    def to_json(decision: object) -> Json:
        if isinstance(decision, Refusal):
            return {"answer": "no", "reason": decision.reason}
        if decision is True:
            # A plain yes is the shortest on offer, and is never stored.
            unsaved = (it for it in ("once", "conversation") if it in request.answers)
            return {"answer": next(unsaved, "no")}
        if decision is False or decision is None:
            return {"answer": "no"}
        if decision in request.answers:
            return {"answer": decision}
        raise UsageError(
            f"on_permission returned {decision!r}\n"
            f"Return True, False, a Refusal, or one of: {', '.join(request.answers)}."
        )

    return then(on_permission(request), to_json)
