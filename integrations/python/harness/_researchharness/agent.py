"""ResearchHarness's agent, which is a configuration: each run is a new conversation."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from .._agent import Agent
from .._client import StrPath, Surroundings, absolute_path, optional_path
from .._concurrency import Scope, without_blocking
from .._connection import logger
from .._errors import ArgumentError, LimitError, ModelError, TurnError, UsageError
from .._functions import ToolBase
from .._models import Message
from .._toolset import RESEARCHHARNESS_DEFAULTS
from .._turn import NOT_ACCEPTED, StepCallback, Turn
from .roles import BaseAgent
from .settings import agent_options, programs_own_folder
from .tools import ALL_TOOL_MAP, checked_toolset, describe_sandboxed, sandbox_for

# Programs compare what `run` returns with these.
_ERROR_PREFIX = "llm api error: "
_NO_RESULT = {
    "time": "No result found before the maximum agent runtime limit.",
    "context": "No result found before the maximum input token limit.",
    None: "No result found.",
}
_RECOVERED = "The model failed, but the work was accepted as it stands."
_LIMITS = ("max_rounds", "max_runtime_seconds", "max_llm_calls")
# A picture and a question cannot pass through a Python function.
_NOT_INTERCEPTED = ("AskUser", "ReadImage", "read_image")


class MultiTurnReactAgent(BaseAgent):
    """What `create_agent` returns, and the class to derive a role from.

    Other keyword arguments go to `Agent`, such as `net` or `on_permission`.
    """

    def __init__(
        self,
        function_list: Sequence[str] | None = None,
        llm: dict[str, Any] | None = None,
        trace_dir: StrPath | None = None,
        role_prompt: str | None = None,
        workspace_root: StrPath | None = None,
        custom_tools: Iterable[object] | None = None,
        max_rounds: int | None = None,
        max_runtime_seconds: float | None = None,
        *,
        max_llm_calls: int | None = None,
        require_env: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(llm, dict | None):
            raise ArgumentError("llm must be a dict, such as default_llm_config() returns")
        self._llm = dict(llm or {})
        self.llm_generate_cfg: dict[str, Any] = dict(self._llm.pop("generate_cfg", {}))
        self.model: Any = self._llm.pop("model", None) or None
        # As in ResearchHarness, what the environment says is fixed from here on.
        around = {"_surroundings": Surroundings.now(), "dotenv_folder": programs_own_folder()}
        self._options: dict[str, Any] = around | options
        self._choose_tools(function_list, custom_tools or [])
        self.role_prompt = self.resolve_role_prompt(role_prompt)
        self.workspace_root = (
            None if not workspace_root else normalize_workspace_root(workspace_root)
        )
        self.trace_dir = optional_path("trace_dir", trace_dir or None)
        self.trace_path: Path | None = None
        self.session_state_path: Path | None = None
        self.max_rounds = max_rounds
        self.max_runtime_seconds = max_runtime_seconds
        self.max_llm_calls = max_llm_calls
        self._from_settings: dict[str, object] = {}
        self._check(needs_model=require_env)

    def run(
        self,
        prompt: str,
        workspace_root: StrPath | None = None,
        images: StrPath | Iterable[StrPath] | None = None,
        *,
        step_callback: StepCallback | None = None,
    ) -> str:
        """Does one task, and returns the final text. A failure or a limit is a text too."""
        return self._run(prompt, workspace_root, images, step_callback, Scope())

    async def arun(
        self,
        prompt: str,
        workspace_root: StrPath | None = None,
        images: StrPath | Iterable[StrPath] | None = None,
        *,
        step_callback: StepCallback | None = None,
    ) -> str:
        """Like `run`."""
        arguments = (prompt, workspace_root, images, step_callback)
        return await without_blocking(lambda scope: self._run(*arguments, scope))

    def conversation(self, workspace_root: StrPath | None = None) -> Agent:
        """Returns an `Agent` with this configuration, for follow-ups, events, undo or the chat."""
        return self._open(workspace_root, self._agent_options())

    def custom_call_tool(self, tool_name: str, tool_args: Any, **kwargs: Any) -> Any:
        """Runs one of the model's calls. Override it to see or change each of them."""
        if tool_name in self.tool_map:
            return self.tool_map[tool_name].call(tool_args, **kwargs)
        return sandbox_for(kwargs.get("workspace_root")).call_for_model(tool_name, tool_args)

    def _choose_tools(self, names: Sequence[str] | None, custom_tools: Iterable[object]) -> None:
        custom = checked_toolset(custom_tools, "custom_tools")
        listed = self.resolve_function_list(names)
        listed = list(RESEARCHHARNESS_DEFAULTS) if listed is None else listed
        added = [name for name in custom.names if name not in listed]
        self.tool_names = checked_toolset([*listed, *added], "function_list").names
        known = {**ALL_TOOL_MAP, **custom.functions}
        self.tool_map = {name: known[name] for name in self.tool_names if name in known}

    def _check(self, *, needs_model: bool) -> None:
        """Opens an agent once, so that a mistake shows now, and takes what the settings add."""
        options = self._agent_options()
        try:
            agent = self._open(None, options)
            has_own_model = hasattr(self, "call_llm_api")
            self._show_setting(
                "model", os.environ.get("MODEL_NAME") if has_own_model else agent.model
            )
        except UsageError:
            if needs_model:
                raise
            agent = self._open(None, options | {"model": lambda *_: ""})
        with agent:
            self._show_setting("max_rounds", agent._opened["max_steps"])
            self._show_setting("max_runtime_seconds", agent._opened["max_seconds"])
            # The files come first in this list, and last in ResearchHarness's prompt.
            prompts = agent._opened["role_prompts"]
        # A program may read its own variables from the same `.env`.
        for name, value in agent._opened["dotenv"].items():
            os.environ.setdefault(name, value)
        self._options.pop("role_prompt_files", None)
        files = prompts[:-1] if self.role_prompt else prompts
        self.role_prompt = "\n\n".join(filter(None, map(str.strip, [self.role_prompt, *files])))

    def _show_setting(self, attribute: str, value: object) -> None:
        """Gives an attribute that was not set the value that is in force."""
        if getattr(self, attribute) is None:
            setattr(self, attribute, value)
            self._from_settings[attribute] = value

    def _argument(self, attribute: str) -> Any:
        """Returns an attribute's value, unless that only shows a setting."""
        value = getattr(self, attribute)
        return None if value == self._from_settings.get(attribute) else value

    def _agent_options(self) -> dict[str, Any]:
        limits = {it: self._argument(it) for it in _LIMITS}
        options = agent_options(self._llm | self.llm_generate_cfg | limits)
        has_own_model = hasattr(self, "call_llm_api")
        options["model"] = self._call_own_model if has_own_model else self._argument("model")
        options["on_question"] = _ask_in_terminal if sys.stdin and sys.stdin.isatty() else None
        env = {**options.get("env", {}), **(self._options.get("env") or {})}
        return options | self._options | {"env": env}

    def _open(self, workspace_root: StrPath | None, options: dict[str, Any]) -> Agent:
        folder = normalize_workspace_root(workspace_root) if workspace_root else self.workspace_root
        tools: list[object] = [self.tool_map.get(name, name) for name in self.tool_names]
        if type(self).custom_call_tool is not MultiTurnReactAgent.custom_call_tool:
            tools = self._intercepted(tools)
        return Agent(
            folder, tools=tools, role_prompt=self.role_prompt, trace_dir=self.trace_dir, **options
        )

    def _intercepted(self, tools: list[object]) -> list[object]:
        """Returns the tools with their calls going through `custom_call_tool`."""
        toolset = checked_toolset(tools)
        names = [name for name in toolset.sandboxed if name not in _NOT_INTERCEPTED]
        known = describe_sandboxed(names) | toolset.functions
        call = self.custom_call_tool
        return [_Intercepted(known[it], call) if it in known else it for it in toolset.names]

    def _call_own_model(self, messages: list[Message], tools: object) -> dict[str, Any]:
        """Asks the `call_llm_api` that a subclass has."""
        call = self.call_llm_api  # type: ignore[attr-defined]
        takes_deadline = "runtime_deadline" in inspect.signature(call).parameters
        reply: dict[str, Any] = call(
            messages, **{"runtime_deadline": None} if takes_deadline else {}
        )
        if reply.get("status") == "error":
            raise ModelError(str(reply.get("error")).removeprefix(_ERROR_PREFIX))
        return reply

    def _run(
        self,
        prompt: str,
        workspace_root: StrPath | None,
        images: StrPath | Iterable[StrPath] | None,
        step_callback: StepCallback | None,
        scope: Scope,
    ) -> str:
        with self.conversation(workspace_root) as agent:
            check = functools.partial(self._objection, agent.folder)
            turn = Turn(
                task=prompt,
                images=images,
                copy_images=True,
                check=check,
                step_callback=step_callback,
            )
            try:
                return agent._run(turn, scope).answer.strip()
            except TurnError as error:
                logger().warning("%s", error)
                return self._text_for(error, agent)
            finally:
                self._note_trace(agent.last_result.trace if agent.last_result else None)

    def _objection(self, folder: Path, answer: str, messages: list[Message]) -> str | None:
        about: dict[str, Any] = {"workspace_root": folder, "messages": messages}
        if not (answer := answer.strip()):
            return NOT_ACCEPTED
        if self.should_accept_plaintext_result(result_text=answer, **about):
            return None
        message = self.rejected_plaintext_result_message(result_text=answer, **about)
        return message.strip() or NOT_ACCEPTED

    def _text_for(self, error: TurnError, agent: Agent) -> str:
        if isinstance(error, LimitError):
            kind = (error.result.limit or {}).get("kind")
            # The last answer is the one that the role has just refused.
            answer = "" if kind == "check" else error.result.answer.strip()
            return answer or _NO_RESULT.get(kind, _NO_RESULT[None])
        text = f"{_ERROR_PREFIX}{error}"
        about: dict[str, Any] = {"workspace_root": agent.folder, "messages": agent.messages()}
        if not self.should_accept_terminal_error(error_text=text, **about):
            return text
        return (
            self.accepted_terminal_error_result_text(error_text=text, **about).strip() or _RECOVERED
        )

    def _note_trace(self, trace: Path | None) -> None:
        state = trace and trace.with_name(trace.stem.replace("trace", "session_state", 1) + ".json")
        self.trace_path, self.session_state_path = trace, state


class _Intercepted(ToolBase):
    """A tool whose calls go to a function that takes the tool's name first."""

    def __init__(self, original: Any, call: Callable[..., Any]) -> None:
        self.name = original.name
        self.description = original.description
        self.parameters = original.parameters
        self.read_only = original.read_only
        self._call = call
        super().__init__()

    def call(self, params: Any, **kwargs: Any) -> Any:
        return self._call(self.name, params, **kwargs)


def normalize_workspace_root(workspace_root: StrPath | None) -> Path:
    """Returns the real path of a workspace, and creates it if it is missing."""
    named = workspace_root or os.environ.get("WORKSPACE_ROOT") or "."
    folder = absolute_path("workspace_root", named).resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"workspace_root cannot be made a folder: {error}") from error
    return folder


def _ask_in_terminal(question: str, options: list[str]) -> str | None:
    # The model's text must not be able to send the terminal commands.
    text = "\n".join([question, *(f"- {option}" for option in options)])
    print("".join(it if it.isprintable() or it == "\n" else " " for it in text), file=sys.stderr)
    with contextlib.suppress(EOFError):
        return input("> ")
    return None
