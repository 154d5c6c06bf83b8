"""The package's one tool."""

from harness_sdk import Part, tool
from programs import run


@tool
def run_python(code: str) -> list[Part]:
    """Run a Python 3 program, and get what it prints and the value of its last expression.

    Every other tool is a function in it, with the same name and parameters: grep("TODO",
    path="src") returns the tool's text, or raises ToolError. So one program can go through many
    files and print only what matters. open() and pathlib work on the project. There is the standard
    library, but no pip, network or subprocess. Each program starts afresh, except for the dict
    `facts`, whose JSON data is kept for later ones.
    """
    return run(code)
