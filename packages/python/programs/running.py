"""One program, from its text to its result. The instance is thrown away afterwards."""

import ast
import builtins
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from harness_runtime import changes, drafts
from harness_sdk import Part, ToolError

from .changes import ChangesByTool
from .errors import PROGRAM, explain
from .facts import Facts
from .functions import by_python_name, find_functions

_PRINTED_MIB = 8


class OutputLimit(BaseException):
    """`except Exception` does not catch it."""


class _Output(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() > _PRINTED_MIB << 20:
            raise OutputLimit(f"The program printed more than {_PRINTED_MIB} MiB. Print less.")
        return super().write(data)

    def close(self) -> None:
        """What was printed must outlast `sys.stdout.close()`."""


def run(code: str) -> list[Part]:
    """Raises `ToolError` with what was printed, and the traceback, if the program fails."""
    pictures: list[Part] = []
    output, facts, functions = _Output(), Facts(), find_functions(pictures)
    loaded = facts.load()
    changes.current = ChangesByTool(functions.get("write_file"))
    for function in functions.values():
        function.before_call = drafts.save_all
    sys.modules["__main__"] = ModuleType("__main__")
    names = vars(sys.modules["__main__"])
    names.update(by_python_name(functions), tools=functions, facts=loaded, ToolError=ToolError)
    _redirect_streams(output)
    vars(builtins)["help"] = _help

    failure = _attempt(lambda: _execute(code, names), code)
    # As in any Python, what a failed program had written is there.
    unwritten = _attempt(drafts.save_all, code)
    for stream in (sys.stdout, sys.stderr):
        # The program may have put its own in their place.
        with suppress(Exception):
            stream.flush()
    printed = output.getvalue().decode(errors="replace").rstrip("\n")
    notes = [f"[{note}]" for note in facts.save(names.get("facts", loaded))]
    text = "\n".join(filter(None, [printed, failure or unwritten, *notes]))
    if failure or unwritten:
        raise ToolError(text)
    text = text or "The program ended, and printed nothing."
    return [Part("text/plain", text.encode(errors="replace")), *pictures]


def _redirect_streams(output: _Output) -> None:
    sys.argv, sys.stdin = [PROGRAM], io.StringIO()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        output, "utf-8", "backslashreplace", write_through=True
    )


def _help(subject: object) -> None:
    print(f"{subject!r}\n{subject.__doc__ or ''}")


def _attempt(action: Callable[[], None], code: str) -> str | None:
    try:
        action()
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            return explain(error, code)
    return None


def _execute(code: str, names: dict[str, Any]) -> None:
    """As at Python's prompt, a last expression shows its value. Text is shown as it is."""
    program = ast.parse(code, PROGRAM)
    last = program.body[-1] if program.body else None
    if not isinstance(last, ast.Expr):
        exec(compile(program, PROGRAM, "exec", dont_inherit=True), names)
        return
    program.body.pop()
    expression = compile(ast.Expression(last.value), PROGRAM, "eval", dont_inherit=True)
    exec(compile(program, PROGRAM, "exec", dont_inherit=True), names)
    value = eval(expression, names)
    # What `write` returns is a count that nobody asked for.
    if value is not None and getattr(getattr(last.value, "func", None), "attr", "") != "write":
        print(value if isinstance(value, str) else repr(value))
