from typing import Annotated

from harness_sdk import tool


@tool(read_only=True)
def greet(name: Annotated[str, "Who to greet."]) -> str:
    """Greet someone by name."""
    return f"Hello, {name}!"
