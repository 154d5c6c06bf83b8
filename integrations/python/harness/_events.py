"""A turn's events, and the steps that they add up to."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any


class Event(dict[str, Any]):
    """An event of `harness run --json`. Its fields are attributes too, as in `event.text`."""

    @property
    def type(self) -> str:
        return str(self["type"])

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"this {self.get('type')} event has no field {name!r}")
        return self[name]


@dataclass(frozen=True)
class Step:
    """One tool call of the model's with its result, or a reply that calls no tool."""

    iteration: int
    """The number of the model's reply, from 1. The calls of one reply share it."""
    thought: str
    """The reply's text, or else its reasoning."""
    action: str | None = None
    action_input: dict[str, Any] | None = None
    observation: str | None = None
    failed: bool = False
    elapsed_ms: float = 0
    """The time since the model was asked."""
    sub_agent: str | None = None
    timestamp: float = field(default_factory=time.time)


@dataclass
class _Reply:
    number: int = 0
    asked_at: float = field(default_factory=time.monotonic)
    thought: str = ""
    arguments: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """By the call's id, which a model may use twice."""


class StepBuilder:
    """Follows the events of a turn, and those of its sub-agents."""

    def __init__(self) -> None:
        self._replies: dict[str | None, _Reply] = {}

    def add(self, event: dict[str, Any], sub_agent: str | None = None) -> Step | None:
        """Returns the step that this event completes, if it completes one."""
        reply = self._replies.setdefault(sub_agent, _Reply())

        def step(**call: Any) -> Step:
            elapsed_ms = (time.monotonic() - reply.asked_at) * 1000
            number = max(reply.number, 1)
            return Step(number, reply.thought, elapsed_ms=elapsed_ms, sub_agent=sub_agent, **call)

        match event["type"]:
            case "sub_agent":
                return self.add(event["event"], event["id"])
            case "step_started":
                self._replies[sub_agent] = _Reply(event["step"])
            case "reply":
                reply.thought = event["text"] or event.get("reasoning", "")
                return None if event["calls"] else step()
            case "call_started":
                reply.arguments.setdefault(event["id"], []).append(event["arguments"])
            case "call_finished" if "parent" not in event:
                return step(
                    action=event["name"],
                    action_input=(reply.arguments.get(event["id"]) or [{}]).pop(0),
                    observation="\n".join(it["text"] for it in event["content"] if "text" in it),
                    failed=event.get("failed", False),
                )
        return None
