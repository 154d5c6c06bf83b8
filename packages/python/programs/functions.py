"""The session's other tools, as Python functions."""

import builtins
import json
import os
import re
from collections.abc import Callable
from typing import Any

from harness_runtime.paths import for_host
from harness_sdk import Part, ToolError
from harness_sdk._error import call_host
from wit_world.imports import tools as host


class Function:
    """Returns the tool's text, or its JSON as data. Its pictures go on to the model."""

    def __init__(self, tool: host.Tool, pictures: list[Part]) -> None:
        self.__name__, self.__doc__ = tool.name, tool.description
        self._schema = tool.parameters
        self._pictures = pictures
        self.before_call: Callable[[], None] = lambda: None

    def __repr__(self) -> str:
        return f"<tool {self.__name__}({', '.join(self._parameters())})>"

    def __call__(self, /, *values: object, **named: object) -> Any:
        self.before_call()
        arguments = json.dumps(self._bind(values, named), default=_as_json, allow_nan=False)
        parts = call_host(host.call, self.__name__, arguments)
        texts = [part for part in parts if _is_text(part.media_type)]
        self._pictures += [Part(it.media_type, it.data) for it in parts if it not in texts]
        if len(texts) == 1 and "json" in texts[0].media_type:
            return json.loads(texts[0].data)
        return "\n".join(part.data.decode(errors="replace") for part in texts)

    def _parameters(self) -> list[str]:
        return list(json.loads(self._schema).get("properties", {}))

    def _bind(self, values: tuple[object, ...], named: dict[str, object]) -> dict[str, object]:
        names = self._parameters() if values else []
        if len(values) > len(names):
            raise TypeError(f"{self!r} takes at most {len(names)} arguments")
        for name in names[: len(values)]:
            if name in named:
                raise TypeError(f"{self!r} got two values for {name}")
        given = dict(zip(names, values, strict=False)) | named
        if isinstance(path := given.get("path"), str):
            given["path"] = for_host(path)
        return {name: value for name, value in given.items() if value is not None}


def find_functions(pictures: list[Part]) -> dict[str, Function]:
    """By each tool's own name. There are none if the user took the capability away."""
    try:
        return {tool.name: Function(tool, pictures) for tool in call_host(host.list_tools)}
    except ToolError:
        return {}


def by_python_name(functions: dict[str, Function]) -> dict[str, Function]:
    """No tool takes the place of a built-in, or of one whose name needed no change."""
    renamed = {
        re.sub(r"\W|^(?=\d)", "_", it): functions[it] for it in functions if not it.isidentifier()
    }
    return {name: it for name, it in (renamed | functions).items() if not hasattr(builtins, name)}


def _is_text(media_type: str) -> bool:
    essence = media_type.partition(";")[0].strip()
    return essence.startswith("text/") or essence.endswith(("/json", "+json"))


def _as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return for_host(value)
    raise TypeError(f"a tool takes JSON data, and no {type(value).__name__}")
