"""The sandboxed tools with no model, for a script or for another framework's agent."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ._client import Client, StrPath
from ._concurrency import without_blocking
from ._connection import Json
from ._errors import ToolError, UsageError
from ._results import ToolResult

# The tools of this package are about a conversation, and there is none.
_AGENTS_OWN = "harness"


class Tools(Client):
    """The tools of one project. It takes the arguments of `Agent` that concern tools."""

    def __init__(self, folder: StrPath | None = None, **options: Any) -> None:
        super().__init__({"opt_in_to_all": True}, folder=folder, **options)
        if self._toolset.functions:
            self.close()
            name = next(iter(self._toolset.functions))
            raise UsageError(f"{name} is not a sandboxed tool\nCall the function itself.")

    def call(self, tool: str, /, **arguments: Any) -> ToolResult:
        """Calls a tool for you, and returns the whole result. Raises `ToolError` if it fails."""
        return self._call_tool(tool, arguments)

    async def acall(self, tool: str, /, **arguments: Any) -> ToolResult:
        """Like `call`."""
        return await without_blocking(lambda scope: self._call_tool(tool, arguments, scope))

    def call_for_model(self, tool: str, arguments: dict[str, Any] | str) -> str:
        """Runs a call that a model wrote, and returns what to tell that model, an error too.

        The arguments may be JSON text. A long result is saved and truncated, and the egress guard
        treats URLs as the model's.
        """
        try:
            parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
            if not isinstance(parsed, dict):
                raise ToolError("the arguments are not a JSON object")
            result = self._call_tool(tool, parsed, for_model=True)
        except (ToolError, UsageError, json.JSONDecodeError) as error:
            return f"Error: {error}"
        has_picture = any(part["type"] == "image" for part in result.content)
        return result.text + ("\n[A picture is left out.]" if has_picture else "")

    def schemas(self) -> list[dict[str, Any]]:
        """Describes the tools, as the `tools` of OpenAI's chat completions."""
        return [tool.schema() for tool in self]

    def __iter__(self) -> Iterator[Tool]:
        for it in self._opened["tools"]:
            if it["offered"] and it["package"] != _AGENTS_OWN:
                yield Tool(it["name"], it["description"], it["parameters"], it["read_only"], self)

    def __getitem__(self, name: str) -> Tool:
        return {tool.name: tool for tool in self}[name]

    def _open_params(self) -> Json:
        return super()._open_params() | {"without_model": True}


@dataclass(frozen=True, eq=False)
class Tool:
    """One sandboxed tool, to hand to another framework. Calling it is `Tools.call_for_model`."""

    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    _tools: Tools = field(repr=False)

    def execute(self, **arguments: Any) -> str:
        return self._tools.call_for_model(self.name, arguments)

    __call__ = execute

    def schema(self) -> dict[str, Any]:
        about = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": about}
