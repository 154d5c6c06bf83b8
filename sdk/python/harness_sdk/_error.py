"""How a failure becomes a message for the model."""

import re
import traceback
from collections.abc import Callable
from linecache import getline
from typing import ParamSpec, TypeVar

from ._host import Err

P = ParamSpec("P")
R = TypeVar("R")

# A source package is at /package. componentize-py numbers the folders that it is given.
_PACKAGE_FILE = re.compile(r"/(?:package|\d+)/(?!harness_(?:sdk|entry|runtime)\b)(.+)")
_MAX_FRAMES = 8


class ToolError(Exception):
    """A message for the model: say what went wrong and what to do next."""


def call_host(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Calls a generated binding, and raises its error as a `ToolError`."""
    try:
        return function(*args, **kwargs)
    except Err as error:
        raise ToolError(message_of(error)) from None


def message_of(error: BaseException) -> str:
    if isinstance(error, ToolError):
        message = str(error)
    elif isinstance(error, Err):
        # The host's errors are strings, or records with a message.
        message = str(getattr(error.value, "message", error.value))
    else:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
    return _without_surrogates(message)


def message_with_traceback(error: BaseException) -> str:
    """Adds the package's own frames and the cause to the message, unless the tool meant to fail."""
    if isinstance(error, ToolError | Err):
        return message_of(error)
    lines = [message_of(error), *getattr(error, "__notes__", []), *_traceback_of(error)]
    if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        lines += [f"Caused by {message_of(cause)}", *_traceback_of(cause)]
    return _without_surrogates("\n".join(lines))


def _traceback_of(error: BaseException) -> list[str]:
    frames = package_frames(error)
    lines = ["Traceback (most recent call last):"] if frames else []
    if len(frames) > _MAX_FRAMES:
        lines.append(f"  [{len(frames) - _MAX_FRAMES} earlier calls]")
    for frame in frames[-_MAX_FRAMES:]:
        lines.append(f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}')
        lines += [f"    {frame.line}"] if frame.line else []
    return lines


def package_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames in the package's files and its dependencies, by their paths within it."""
    places = ((frame.f_code, number) for frame, number in traceback.walk_tb(error.__traceback__))
    return [
        traceback.FrameSummary(path, number, code.co_name, line=getline(code.co_filename, number))
        for code, number in places
        if (path := path_in_package(code.co_filename))
    ]


def path_in_package(filename: str) -> str | None:
    found = _PACKAGE_FILE.fullmatch(filename)
    return found[1] if found else None


def _without_surrogates(text: str) -> str:
    """A lone surrogate cannot cross to the host."""
    return text.encode(errors="replace").decode()
