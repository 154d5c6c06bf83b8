"""Sorts the `tools` of an agent into those of packages, and those that run in Python."""

from __future__ import annotations

from collections.abc import Iterable

from ._connection import Json, encode
from ._errors import ArgumentError, UsageError
from ._functions import ToolBase, as_tool

_RESEARCHHARNESS_PACKAGE = "researchharness"
RESEARCHHARNESS_DEFAULTS = (
    *("Glob", "Grep", "Read", "ReadPDF", "ReadImage", "Write", "Edit", "Bash"),
    *("WebSearch", "ScholarSearch", "WebFetch", "AskUser"),
    *("TerminalStart", "TerminalWrite", "TerminalRead", "TerminalInterrupt", "TerminalKill"),
)
RESEARCHHARNESS_TOOLS = (*RESEARCHHARNESS_DEFAULTS, "str_replace_editor")


class Toolset:
    """A list of tools, in which no name comes twice."""

    def __init__(self) -> None:
        self.names: list[str] = []
        """Every tool, in the caller's order."""
        self.functions: dict[str, ToolBase] = {}
        """Those that run in Python."""

    @classmethod
    def of(cls, items: Iterable[object], argument: str = "tools") -> Toolset:
        if isinstance(items, str) or not isinstance(items, Iterable):
            raise ArgumentError(f"{argument} must be a list, and not {items!r}")
        toolset = cls()
        for item in items:
            found = None if isinstance(item, str) else as_tool(item)
            name = str(item).strip() if found is None else found.name
            if name in toolset.names:
                raise UsageError(f"{argument} has a duplicate: two tools are named {name}")
            toolset.names.append(name)
            if found is not None and not found._is_sandboxed():
                toolset.functions[name] = found
        return toolset

    @property
    def sandboxed(self) -> list[str]:
        return [name for name in self.names if name not in self.functions]

    def packages(self) -> list[str]:
        """Returns the first-party packages that these tools need, and that are off by default."""
        is_needed = any(name in RESEARCHHARNESS_TOOLS for name in self.sandboxed)
        return [_RESEARCHHARNESS_PACKAGE] if is_needed else []

    def describe_functions(self) -> list[Json]:
        return [
            {**describe(function), "read_only": bool(function.read_only)}
            for function in self.functions.values()
        ]


def refuse_both(tools: object, extra_tools: object) -> None:
    """Raises if the caller gave both the complete set of tools and additions to the default one."""
    if tools is not None and extra_tools:
        raise UsageError("tools is the complete set, so it cannot come with extra_tools")


def describe(function: ToolBase) -> Json:
    """Returns a tool's name, description and parameters."""
    parameters = {"type": "object", **function.parameters}
    try:
        encode(parameters)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the `parameters` of the tool {function.name} are not JSON") from error
    return {"name": function.name, "description": function.description, "parameters": parameters}
