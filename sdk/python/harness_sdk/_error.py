"""How a failure becomes a message for the model."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from componentize_py_types import Err

P = ParamSpec("P")
R = TypeVar("R")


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
    # A lone surrogate cannot cross to the host.
    return message.encode(errors="replace").decode()
