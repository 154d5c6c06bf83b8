#!/usr/bin/env python3
"""Writes host/core/config/models.toml from the model data of the npm package pi-ai.

usage: generate_models.py [VERSION]

It fetches the package with your own npm, and runs none of its code.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PACKAGE = "@earendil-works/pi-ai"
TABLE = Path(__file__).resolve().parent.parent / "host/core/config/models.toml"
# Our name for each provider, and the package's.
PROVIDERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "google": "google",
    "groq": "groq",
    "deepseek": "deepseek",
    "bedrock": "amazon-bedrock",
    "openrouter": "openrouter",
}
EFFORTS = ["off", "low", "medium", "high", "xhigh", "max"]
# The package has only regular prices. These apply before them, by Google's price list.
INTRODUCTORY_PRICES = {
    f"google/gemini-{version}-flash": {
        "date": "2027-01-01",
        "price": {"input": 0.75, "output": 3.75, "cache_read": 0.075},
    }
    for version in ("3.6", "3.7", "3.8")
}
# For these models of OpenAI's, the package gives the size at which the price rises as the window.
OPENAI_LONG_WINDOW = 1_050_000

Json = dict[str, Any]


def fetch(version: str) -> dict[str, Json]:
    """Returns the package's manifest and its data files, by their names without `.json`."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["npm", "pack", "--ignore-scripts", "--silent", f"{PACKAGE}@{version}"]
        name = subprocess.check_output(command, cwd=folder, text=True).strip()
        with tarfile.open(Path(folder, name)) as archive:
            return {
                Path(member.name).stem: json.load(file)
                for member in archive
                if member.name == "package/package.json" or "/providers/data/" in member.name
                if (file := archive.extractfile(member))
            }


def chat_models(by_api: Json) -> list[Json]:
    models = (model for api in by_api.values() for model in api.values())
    return sorted((it for it in models if it["type"] == "chat"), key=lambda it: it["id"])


def context_tokens(provider: str, model: Json) -> int:
    """Returns how long a prompt may be. OpenAI's reasoning models keep a part for the reply."""
    window: int = model["contextWindow"]
    if provider != "openai" or not model["reasoning"]:
        return window
    if any(tier["inputTokensAbove"] == window for tier in model["cost"].get("tiers", [])):
        window = OPENAI_LONG_WINDOW
    return window - int(model["maxTokens"])


def efforts(model: Json) -> list[str]:
    """A level that is null is refused. One that is missing is accepted, except the top two."""
    levels = {"xhigh": None, "max": None, **model.get("thinkingLevelMap", {})}
    return [effort for effort in EFFORTS if model["reasoning"] and levels.get(effort, effort)]


def price(name: str, cost: Json, *, is_claude: bool) -> Json:
    rates = {"input": cost["input"], "output": cost["output"]}
    cached = {"cache_read": cost["cacheRead"], "cache_write": cost["cacheWrite"]}
    rates |= {key: rate for key, rate in cached.items() if rate}
    if is_claude:
        rates["cache_write_1h"] = 2 * cost["input"]
    for tier in cost.get("tiers", [])[:1]:
        above = tier["inputTokensAbove"]
        rates["long"] = {"above": above, "input": tier["input"], "output": tier["output"]}
    if name in INTRODUCTORY_PRICES:
        rates["before"] = INTRODUCTORY_PRICES[name]
    return rates


def claude_settings(model: Json, at_anthropic: list[Json]) -> Json:
    """Only Anthropic's own rows say how a model thinks, so Bedrock's are matched to them."""
    same = [it for it in at_anthropic if it["id"] in model["id"]]
    original = max(same, key=lambda it: len(it["id"]), default=model)
    is_adaptive = original.get("compat", {}).get("forceAdaptiveThinking", False)
    return {
        # A conversation is compacted at 80% of the context, which leaves a fifth for the reply.
        "max_output_tokens": min(model["maxTokens"], model["contextWindow"] // 5),
        "reasoning_style": "adaptive" if is_adaptive else "budget",
        "efforts": efforts(original) if is_adaptive else EFFORTS,
    }


def rows(files: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    at_anthropic = chat_models(files["anthropic"])
    for provider, theirs in PROVIDERS.items():
        for model in chat_models(files[theirs]):
            name = f"{provider}/{model['id']}"
            row: Json = {"context_tokens": context_tokens(provider, model)}
            if "image" not in model["input"]:
                row["text_only"] = True
            # OpenRouter maps efforts by itself, and each of its replies says what it cost.
            if provider != "openrouter":
                is_claude = "claude" in model["id"]
                if is_claude:
                    row |= claude_settings(model, at_anthropic)
                # On Bedrock, the package's levels are for an API that we do not use.
                elif provider != "bedrock" and (
                    "thinkingLevelMap" in model or not model["reasoning"]
                ):
                    row["efforts"] = efforts(model)
                row["price"] = price(name, model["cost"], is_claude=is_claude)
            yield name, row


def to_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {to_toml(it)}" for key, it in value.items()) + " }"
    return json.dumps(value)


def main() -> None:
    files = fetch(sys.argv[1] if len(sys.argv) > 1 else "latest")
    about = files["package"]
    header = [
        "# Written by scripts/generate_models.py. Do not edit it: defaults.toml wins over it.",
        f"# Source: {PACKAGE} {about['version']}, by {about['author']}",
        f"# Licence: {about['license']}",
        f"# Date: {files['.manifest']['generatedAt'][:10]}",
        "# Each model is on one line, so that a run parses only the line that it needs.",
    ]
    lines = [f"{json.dumps(name)} = {to_toml(row)}" for name, row in rows(files)]
    TABLE.write_text("\n".join([*header, *lines, ""]))


if __name__ == "__main__":
    main()
