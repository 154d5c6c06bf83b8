"""An LLM agent whose tools run in a sandbox. The manual's page is docs/python-library.md.

    with harness.Agent("shop") as agent:
        print(agent.run("Find and fix the bug in the cart's total"))

The loop, the sandbox and the settings are in the `harness` program, which runs as a subprocess.
"""

from ._agent import Agent
from ._errors import (
    ArgumentError,
    ContextOverflowError,
    HarnessError,
    LimitError,
    ModelError,
    ProgramError,
    ToolError,
    TurnError,
    UsageError,
    VersionMismatchError,
)
from ._evaluation import Environment, EvalResult, Evaluator
from ._events import Event, Step
from ._functions import ToolBase, tool
from ._models import Message, Model, ToolCall
from ._permissions import Answer, PermissionRequest, Refusal
from ._program import find_program
from ._researchharness.agent import MultiTurnReactAgent, normalize_workspace_root
from ._researchharness.create import create_agent, run_agent
from ._researchharness.roles import BaseAgent, agent_role
from ._researchharness.settings import default_llm_config
from ._researchharness.tools import (
    ALL_TOOL_MAP,
    AVAILABLE_TOOL_MAP,
    AskUser,
    Bash,
    Edit,
    Glob,
    Grep,
    Read,
    ReadImage,
    ReadPDF,
    ScholarSearch,
    StrReplaceEditor,
    TerminalInterrupt,
    TerminalKill,
    TerminalRead,
    TerminalStart,
    TerminalWrite,
    WebFetch,
    WebSearch,
    Write,
    available_tool_schemas,
    default_tool_names,
)
from ._results import Result, Reversal, ToolResult, Usage
from ._tools import Tool, Tools
from ._turn import TurnOptions
from ._version import __version__

__all__ = [
    "ALL_TOOL_MAP",
    "AVAILABLE_TOOL_MAP",
    "Agent",
    "Answer",
    "ArgumentError",
    "AskUser",
    "BaseAgent",
    "Bash",
    "ContextOverflowError",
    "Edit",
    "Environment",
    "EvalResult",
    "Evaluator",
    "Event",
    "Glob",
    "Grep",
    "HarnessError",
    "LimitError",
    "Message",
    "Model",
    "ModelError",
    "MultiTurnReactAgent",
    "PermissionRequest",
    "ProgramError",
    "Read",
    "ReadImage",
    "ReadPDF",
    "Refusal",
    "Result",
    "Reversal",
    "ScholarSearch",
    "Step",
    "StrReplaceEditor",
    "TerminalInterrupt",
    "TerminalKill",
    "TerminalRead",
    "TerminalStart",
    "TerminalWrite",
    "Tool",
    "ToolBase",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "Tools",
    "TurnError",
    "TurnOptions",
    "Usage",
    "UsageError",
    "VersionMismatchError",
    "WebFetch",
    "WebSearch",
    "Write",
    "__version__",
    "agent_role",
    "available_tool_schemas",
    "create_agent",
    "default_llm_config",
    "default_tool_names",
    "find_program",
    "normalize_workspace_root",
    "run_agent",
    "tool",
]
