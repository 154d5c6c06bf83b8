"""Translates ResearchHarness's arguments into our settings."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .._client import Renamed
from .._errors import ArgumentError

# Our key for each of their names that is not ours too.
_KEYS = {
    "api_base": "base_url",
    "timeout_seconds": "model_timeout_seconds",
    "max_input_tokens": "context_tokens",
    "compact_trigger_tokens": "compact_at_tokens",
    "recent_history_budget_tokens": "compact_recent_tokens",
    "compact_summary_max_tokens": "compact_summary_tokens",
    "max_llm_calls": "max_model_calls",
    "max_rounds": "max_steps",
    "max_runtime_seconds": "max_seconds",
}
_GENERATE_KEYS = (
    *("max_input_tokens", "max_output_tokens", "max_retries"),
    *("recent_history_budget_tokens", "compact_summary_max_tokens"),
    *("temperature", "top_p", "presence_penalty"),
)


def default_llm_config(
    model_name: str | None = None,
    extra_body: dict[str, Any] | None = None,
    omit_generate_params: str | Iterable[str] | None = None,
) -> dict[str, Any]:
    """Returns an `llm` for `MultiTurnReactAgent`. A None stands for what the settings say."""
    generate_cfg = dict.fromkeys(_GENERATE_KEYS) | {"omit_generate_params": omit_generate_params}
    return {
        "model": model_name,
        "api_key": None,
        "api_base": None,
        "timeout_seconds": None,
        "extra_body": extra_body,
        "generate_cfg": generate_cfg,
    }


def agent_options(arguments: Mapping[str, object]) -> dict[str, Any]:
    """Returns the arguments of `Agent` that stand for these of theirs."""
    options: dict[str, Any] = {}
    for name, value in arguments.items():
        if name.endswith("_seconds") and isinstance(value, float) and math.isfinite(value):
            value = math.ceil(value)
        elif isinstance(value, set | frozenset):
            value = sorted(value)
        if value is not None:
            options[_KEYS.get(name, name)] = Renamed(name, value)
    if api_base := arguments.get("api_base"):
        if not isinstance(api_base, str):
            raise ArgumentError(f"api_base must be a URL, and not {api_base!r:.100}")
        # API_KEY and the limits' variables are read only beside this one.
        options["env"] = {"API_BASE": api_base}
    return options


def programs_own_folder() -> Path | None:
    """Returns the current folder if the running program's code comes from there.

    Whoever could write its `.env` could then change the program too, so that file needs no trust.
    """
    here = Path.cwd().resolve()
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    has_script = script is not None and Path(script).resolve().is_relative_to(here)
    is_imported_from = any(os.path.realpath(entry) == str(here) for entry in sys.path)
    return here if has_script or is_imported_from else None
