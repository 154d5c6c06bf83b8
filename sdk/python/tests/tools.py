"""Tools that use all of the SDK. tests/e2e/packages/authoring.rs calls them."""

import random
import sys
from typing import Annotated, Literal

from harness_sdk import Part, ToolError, context, files, tool


@tool(read_only=True, opt_in=True)
def typed(
    count: int,
    ratio: float,
    tags: list[str],
    scores: dict[str, int],
    note: Annotated[str | None, "Left out if need be."],
    tone: Literal["plain", "loud"] = "plain",
    exact: bool = False,
) -> str:
    """Show the arguments
    as Python has them."""
    return repr((count, ratio, tags, scores, note, tone, exact))


@tool
def settings() -> dict[str, object]:
    """Give the settings."""
    return context.settings()


@tool
def parts() -> list[object]:
    """Give a caption and a table."""
    return ["A caption", Part("text/csv", b"a,b")]


@tool
def fail(how: Literal["politely", "by accident", "in the host", "by exit"]) -> None:
    """Fail."""
    if how == "politely":
        raise ToolError("Try another way.")
    if how == "by accident":
        raise ValueError("not a number")
    if how == "in the host":
        # The SDK has no wrapper for this import.
        from wit_world.imports import process

        network = process.Network.STANDARD
        process.start(process.Command(["true"], None, [], None, network, None, False))
    sys.exit(3)


@tool
def remember() -> list[object]:
    """Give the state before it is set, after, and when it is removed."""
    context.report_progress("Remembering")
    seen = [context.state("key")]
    context.set_state("key", {"n": 1})
    seen.append(context.state("key"))
    context.remove_state("key")
    return [*seen, context.state("key")]


@tool
def copy(path: str) -> str:
    """Save a file as an artifact, and read that."""
    return files.read_text(context.save_artifact("copy.txt", files.read(path)))


@tool
def roll() -> float:
    """Give a random number."""
    return random.random()
