"""Models that are written in Python."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from ._concurrency import then
from ._connection import Json
from ._errors import ArgumentError

_USAGE = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "cached_tokens": "cached_tokens",
}
_FINISHES = {"length": "length", "content_filter": "filtered"}


@dataclass
class ToolCall:
    """A model's request to run a tool. With an empty `id`, it gets a new one."""

    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


class Message(dict[str, Any]):
    """A message in the format of OpenAI's chat completions, with attributes for its parts."""

    @property
    def role(self) -> str:
        return str(self["role"])

    @property
    def content(self) -> str:
        """The text alone. Pictures are in `message["content"]`."""
        content = self.get("content") or ""
        if isinstance(content, str):
            return content
        return "\n".join(part["text"] for part in content if "text" in part)

    @property
    def tool_call_id(self) -> str | None:
        return self.get("tool_call_id")

    @property
    def tool_calls(self) -> list[ToolCall]:
        calls = ((call["id"], call["function"]) for call in self.get("tool_calls", []))
        return [ToolCall(id, it["name"], json.loads(it["arguments"])) for id, it in calls]

    def to_dict(self) -> dict[str, Any]:
        return dict(self)


class Model(Protocol):
    """A language model. `generate` may be `async`."""

    def generate(self, messages: list[Any], tools: list[Any], /) -> Any:
        """Answers a list of `Message`: with a text, a text and calls, or OpenAI's message."""


ModelFunction: TypeAlias = Callable[[list[Any], list[Any]], Any]


class PythonModel:
    """Answers the program's requests with a `Model`, or with a function like its `generate`."""

    def __init__(self, model: Model | ModelFunction) -> None:
        generate = getattr(model, "generate", model)
        if not callable(generate):
            raise ArgumentError(
                f"model is {model!r}\nGive a model's name, or an object that has `generate`."
            )
        self._model = model
        self._generate = generate
        names = [getattr(model, key, None) for key in ("name", "model", "__name__")]
        self.name = next((it for it in names if it and isinstance(it, str)), type(model).__name__)

    def context_tokens(self) -> int | None:
        tokens: int | None = getattr(self._model, "get_context_window", lambda: None)()
        return tokens

    def reply(self, request: Json) -> Json | Awaitable[Json]:
        messages = [Message(message) for message in request["messages"]]
        tools = [{"type": "function", "function": tool} for tool in request["tools"]]
        return then(self._generate(messages, tools), self._to_reply)

    def _to_reply(self, generated: Any) -> Json:
        match generated.model_dump() if hasattr(generated, "model_dump") else generated:
            case str(text):
                message: Mapping[str, Any] = {"content": text}
            case (str() | None as text, [*calls]):
                message = {"content": text, "tool_calls": calls}
            case {"choices": [{"message": Mapping() as inner} as choice, *_]} as completion:
                message = {**completion, **choice, **inner}
            case {"content": str() | None} | {"tool_calls": _} as whole:
                message = whole
            case _:
                raise ArgumentError(
                    f"the model {self.name} returned {generated!r:.200}\nReturn a text, a text and "
                    "a list of ToolCall, or an assistant's message in OpenAI's format."
                )
        usage = message.get("usage") or getattr(self._model, "get_last_step_usage", dict)() or {}
        return {
            "text": message.get("content") or "",
            "reasoning": message.get("reasoning_content") or "",
            "calls": [_to_call(call) for call in message.get("tool_calls") or []],
            "finish": _FINISHES.get(message.get("finish_reason", ""), "complete"),
            "usage": {ours: usage.get(theirs) or 0 for theirs, ours in _USAGE.items()},
        }


def _to_call(call: Any) -> Json:
    function = _field(call, "function") or call
    call_id = _field(call, "id") or f"call_{os.urandom(6).hex()}"
    named = {"id": call_id, "name": _field(function, "name")}
    arguments = _field(function, "arguments") or {}
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError as error:
        return {**named, "arguments": {}, "malformed": f"they are not valid JSON: {error}"}
    if not isinstance(arguments, Mapping):
        return {**named, "arguments": {}, "malformed": "they are not a JSON object"}
    return {**named, "arguments": dict(arguments)}


def _field(record: object, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
