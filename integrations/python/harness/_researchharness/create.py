"""`create_agent` and `run_agent`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._client import StrPath
from .._models import Model, ModelFunction
from .._toolset import refuse_both
from .agent import MultiTurnReactAgent
from .tools import checked_toolset, default_tool_names


def create_agent(
    *,
    model_name: str | Model | ModelFunction | None = None,
    api_key: str | None = None,
    api_base: str | None = None,
    timeout_seconds: float | None = None,
    max_input_tokens: int | None = None,
    max_output_tokens: int | None = None,
    recent_history_budget_tokens: int | None = None,
    compact_summary_max_tokens: int | None = None,
    max_retries: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    presence_penalty: float | None = None,
    omit_generate_params: str | Iterable[str] | None = None,
    compact_trigger_tokens: int | str | None = None,
    extra_body: dict[str, Any] | None = None,
    max_llm_calls: int | None = None,
    max_rounds: int | None = None,
    max_runtime_seconds: float | None = None,
    workspace_root: StrPath | None = None,
    trace_dir: StrPath | None = None,
    role_prompt: str | None = None,
    role_prompt_files: StrPath | Iterable[StrPath] | None = None,
    tools: Iterable[object] | None = None,
    extra_tools: Iterable[object] | None = None,
    require_env: bool = True,
    **options: Any,
) -> MultiTurnReactAgent:
    """Returns an agent with ResearchHarness's tools. An argument wins over the environment.

    Raises `UsageError`, which is a `ValueError`, if an argument or a tool is wrong, or with
    `require_env`, if no model is set. Other keyword arguments go to `Agent`.
    """
    refuse_both(tools, extra_tools)
    if tools is None:
        toolset = checked_toolset(extra_tools or [], "extra_tools")
        toolset.names = default_tool_names(extra_tools=toolset.names)
    else:
        toolset = checked_toolset(tools)
    generate_cfg = {
        "max_input_tokens": max_input_tokens,
        "max_output_tokens": max_output_tokens,
        "recent_history_budget_tokens": recent_history_budget_tokens,
        "compact_summary_max_tokens": compact_summary_max_tokens,
        "max_retries": max_retries,
        "temperature": temperature,
        "top_p": top_p,
        "presence_penalty": presence_penalty,
        "omit_generate_params": omit_generate_params,
        "compact_trigger_tokens": compact_trigger_tokens,
    }
    return MultiTurnReactAgent(
        function_list=toolset.names,
        custom_tools=toolset.functions.values(),
        llm={
            "model": model_name,
            "api_key": api_key,
            "api_base": api_base,
            "timeout_seconds": timeout_seconds,
            "extra_body": extra_body,
            "generate_cfg": {name: it for name, it in generate_cfg.items() if it is not None},
        },
        trace_dir=trace_dir,
        role_prompt=role_prompt,
        role_prompt_files=role_prompt_files,
        workspace_root=workspace_root,
        max_llm_calls=max_llm_calls,
        max_rounds=max_rounds,
        max_runtime_seconds=max_runtime_seconds,
        require_env=require_env,
        **options,
    )


def run_agent(
    prompt: str, *, images: StrPath | Iterable[StrPath] | None = None, **arguments: Any
) -> str:
    """Creates an agent as `create_agent` does, and returns the final text of one run."""
    return create_agent(**arguments).run(prompt, images=images)
