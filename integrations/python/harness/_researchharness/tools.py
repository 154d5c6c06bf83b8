"""ResearchHarness's tool classes. Each stands for a tool of the package `researchharness`."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._agent import Agent
from .._client import StrPath, absolute_path
from .._concurrency import calling_scopes
from .._errors import UsageError
from .._functions import ToolBase
from .._tools import Tool, Tools
from .._toolset import RESEARCHHARNESS_DEFAULTS, RESEARCHHARNESS_TOOLS, Toolset, describe

# How many projects keep their terminals between direct calls.
_OPEN_PROJECTS = 8


class _FromPackage:
    """An attribute of a tool class that only the package knows, and that is fetched when read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = name

    def __get__(self, instance: object, owner: type[ToolBase]) -> Any:
        built_in = next((it for it in owner.__mro__ if it in _CLASSES), None)
        if built_in is None:
            raise AttributeError(self._attribute)
        return getattr(_described()[vars(built_in)["name"]], self._attribute)


class SandboxedTool(ToolBase):
    """A tool that runs in the sandbox. Its `call` runs it with no agent."""

    description: Any = _FromPackage()
    parameters: Any = _FromPackage()

    def call(self, params: Any, **kwargs: Any) -> Any:
        built_in = next(it for it in type(self).__mro__ if it in _CLASSES)
        sandbox = sandbox_for(kwargs.get("workspace_root"))
        return sandbox.call_for_model(vars(built_in)["name"], self.parse_json_args(params))

    def _is_sandboxed(self) -> bool:
        return type(self) in _CLASSES


class Glob(SandboxedTool):
    """Finds files by a pattern."""

    name = "Glob"


class Grep(SandboxedTool):
    """Searches the text of files."""

    name = "Grep"


class Read(SandboxedTool):
    """Reads a text file."""

    name = "Read"


class ReadPDF(SandboxedTool):
    """Reads a PDF."""

    name = "ReadPDF"


class ReadImage(SandboxedTool):
    """Shows the model a picture."""

    name = "ReadImage"


class Write(SandboxedTool):
    """Writes a file."""

    name = "Write"


class Edit(SandboxedTool):
    """Applies a patch to a file."""

    name = "Edit"


class Bash(SandboxedTool):
    """Runs a command in the jail."""

    name = "Bash"


class WebSearch(SandboxedTool):
    """Searches the web."""

    name = "WebSearch"


class ScholarSearch(SandboxedTool):
    """Searches scholarly works."""

    name = "ScholarSearch"


class WebFetch(SandboxedTool):
    """Reads a web page."""

    name = "WebFetch"


class AskUser(SandboxedTool):
    """Asks the user a question."""

    name = "AskUser"


class TerminalStart(SandboxedTool):
    """Starts a shell in the jail."""

    name = "TerminalStart"


class TerminalWrite(SandboxedTool):
    """Types into that shell."""

    name = "TerminalWrite"


class TerminalRead(SandboxedTool):
    """Reads what that shell has printed."""

    name = "TerminalRead"


class TerminalInterrupt(SandboxedTool):
    """Sends that shell Ctrl+C."""

    name = "TerminalInterrupt"


class TerminalKill(SandboxedTool):
    """Ends that shell."""

    name = "TerminalKill"


class StrReplaceEditor(SandboxedTool):
    """Views and edits files. It is not among the default tools."""

    name = "str_replace_editor"


_CLASSES = tuple(SandboxedTool.__subclasses__())
ALL_TOOL_MAP: dict[str, ToolBase] = {cls.name: cls() for cls in _CLASSES}
AVAILABLE_TOOL_MAP = {name: ALL_TOOL_MAP[name] for name in RESEARCHHARNESS_DEFAULTS}


def available_tool_schemas(tools: Iterable[object] | None = None) -> list[dict[str, Any]]:
    """Describes the default tools, or these, as the `tools` of OpenAI's chat completions."""
    toolset = checked_toolset(RESEARCHHARNESS_DEFAULTS if tools is None else tools)
    known = describe_sandboxed(toolset.sandboxed)
    return [
        known[name].schema()
        if name in known
        else {"type": "function", "function": describe(toolset.functions[name])}
        for name in toolset.names
    ]


def checked_toolset(tools: Iterable[object], argument: str = "tools") -> Toolset:
    """Reads a list of tools, in which none of the caller's may pass for a built-in one."""
    toolset = Toolset.of(tools, argument)
    for name in toolset.functions.keys() & ALL_TOOL_MAP.keys():
        raise UsageError(f"the tool {name} conflicts with the built-in one\nRename it.")
    return toolset


def sandbox_for(workspace_root: StrPath | None) -> Tools:
    """Returns the tools for a direct call. Within an agent's callback, they have its settings."""
    folder = absolute_path("workspace_root", workspace_root or ".").resolve()
    for scope in reversed(calling_scopes()):
        if isinstance(agent := scope.client, Agent) and (
            not workspace_root or folder == agent.folder
        ):
            return agent._sandbox()
    return _tools_in(folder)


def default_tool_names(
    *, include_ask_user: bool = True, extra_tools: Iterable[str] | None = None
) -> list[str]:
    """Returns the names of the default tools, and then those of `extra_tools`."""
    names = dict.fromkeys([*RESEARCHHARNESS_DEFAULTS, *(extra_tools or [])])
    return [name for name in names if include_ask_user or name != AskUser.name]


def describe_sandboxed(names: list[str]) -> dict[str, Tool]:
    """Describes tools by their names, which may be ResearchHarness's or ours."""
    known = {name: _described()[name] for name in names if name in ALL_TOOL_MAP}
    if others := [name for name in names if name not in known]:
        with Tools(tools=others) as sandbox:
            known |= {tool.name: tool for tool in sandbox}
    return known


@functools.cache
def _described() -> dict[str, Tool]:
    with Tools(scratch=True, tools=RESEARCHHARNESS_TOOLS) as sandbox:
        return {tool.name: tool for tool in sandbox}


@functools.lru_cache(_OPEN_PROJECTS)
def _tools_in(folder: Path) -> Tools:
    return Tools(folder, tools=RESEARCHHARNESS_TOOLS)
