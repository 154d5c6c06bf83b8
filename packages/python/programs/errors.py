"""A traceback that has only the program's own lines."""

import re
import traceback

from harness_sdk import ToolError

PROGRAM = "<program>"
_FRAMES_AT_EACH_END = 3
_LINE_CHARS = 200
_MESSAGE_CHARS = 4000


def explain(error: BaseException, code: str) -> str:
    lines = re.split(r"\r\n|\r|\n", code)
    frames = [
        f"  line {number}, in {frame.f_code.co_name}\n    {_line(lines, number)}"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == PROGRAM
    ]
    if (more := len(frames) - 2 * _FRAMES_AT_EACH_END) > 0:
        frames[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END] = [f"  [{more} more]"]
    heading = ["Traceback (most recent call last):"] if frames else []
    return "\n".join([*heading, *frames, _message(error)])


def _line(lines: list[str], number: int | None) -> str:
    return lines[number - 1].strip()[:_LINE_CHARS] if number and number <= len(lines) else ""


def _message(error: BaseException) -> str:
    if isinstance(error, ToolError):
        message = f"ToolError: {error}"
    else:
        message = "".join(traceback.format_exception_only(error)).rstrip()
    if isinstance(error, ModuleNotFoundError):
        message += "\nThere is only the standard library here, and no pip."
    if len(message) > _MESSAGE_CHARS:
        half, left_out = _MESSAGE_CHARS // 2, len(message) - _MESSAGE_CHARS
        return f"{message[:half]}[{left_out} more characters]{message[-half:]}"
    return message
