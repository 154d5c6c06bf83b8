"""One request to the program, with the events and callbacks that come before its response."""

from __future__ import annotations

import contextlib
import contextvars
import time
import traceback
from collections.abc import Awaitable, Callable, Generator, Mapping
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from ._concurrency import Scope, in_thread
from ._connection import Connection, Inbox, Json, logger
from ._errors import (
    ArgumentError,
    ContextOverflowError,
    HarnessError,
    ModelError,
    ToolError,
    UsageError,
)

Handlers: TypeAlias = Mapping[str, Callable[[Json], Any]]
"""What answers each kind of the program's requests. A handler may return an awaitable."""

_FAILED = 1
_CONTEXT_OVERFLOW = 3
_ERRORS: dict[int, type[HarnessError]] = {2: UsageError, -32602: ArgumentError}
_WIND_DOWN_SECONDS = 10

# The program would serve a callback's own request only after the one that waits for that callback.
_calling_back: contextvars.ContextVar[tuple[Exchange, ...]] = contextvars.ContextVar(
    "calling_back", default=()
)


class Exchange:
    """Carries out one request. Callbacks run on the calling thread, unless it is `parallel`."""

    def __init__(
        self, connection: Connection, handlers: Handlers, scope: Scope, *, parallel: bool = False
    ) -> None:
        self._connection = connection
        self._handlers = handlers
        self._scope = scope
        self._parallel = parallel
        self._inbox: Inbox = SimpleQueue()
        self._running: dict[int, Future[Any]] = {}
        self._has_ended = False
        self._is_cancelled = False

    def run(self, method: str, params: Json) -> Generator[Json, None, Any]:
        """Yields the events, and returns the result. Any exception cancels the request."""
        if any(
            it._connection is self._connection and not it._has_ended for it in _calling_back.get()
        ):
            raise UsageError(
                "an agent cannot be used by one of its own callbacks, except to cancel\n"
                "Use another Agent, or Tools."
            )
        request = self._connection.request(method, params, self._inbox)
        try:
            self._scope.on_cancel(lambda: self._cancel(request))
            while True:
                match self._inbox.get():
                    case BaseException() as error:
                        raise error
                    case {"method": "event", "params": event}:
                        yield event
                    case {"method": "cancel", "params": {"id": withdrawn}}:
                        self._running.pop(withdrawn, Future()).cancel()
                    case {"method": _, "id": _} as callback:
                        self._start(callback)
                    case {"result": result}:
                        self._has_ended = True
                        return result
                    case {"error": {"code": code, "message": message}}:
                        self._has_ended = True
                        raise _ERRORS.get(code, HarnessError)(message)
        finally:
            self._wind_down(request)

    def _cancel(self, request: int) -> None:
        self._is_cancelled = True
        if not self._has_ended:
            self._connection.send({"method": "cancel", "params": {"id": request}})

    def _wind_down(self, request: int) -> None:
        """Cancels what still runs, and waits for the program to have stopped its commands."""
        self._cancel(request)
        while self._running:
            self._running.popitem()[1].cancel()
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        with contextlib.suppress(Empty):
            while not self._has_ended and self._connection.is_open:
                message = self._inbox.get(timeout=max(0, deadline - time.monotonic()))
                self._has_ended = isinstance(message, dict) and "method" not in message
        self._has_ended = True

    def _start(self, callback: Json) -> None:
        if self._is_cancelled:
            # The program withdraws the request as soon as it sees the cancel.
            return
        mark = _calling_back.set((*_calling_back.get(), self))
        try:
            self._call(callback)
        except Exception as error:
            self._fail(callback, error)
        finally:
            _calling_back.reset(mark)

    def _call(self, callback: Json) -> None:
        handler, params = self._handlers[callback["method"]], callback["params"]
        if self._parallel:
            future = in_thread(lambda: self._scope.resolve(handler(params)))
        elif isinstance(result := handler(params), Awaitable):
            future = self._scope.start(result)
        else:
            self._connection.send({"id": callback["id"], "result": result})
            return
        self._running[callback["id"]] = future
        future.add_done_callback(lambda done: self._finish(callback, done))

    def _finish(self, callback: Json, future: Future[Any]) -> None:
        if self._running.pop(callback["id"], None) is None:
            return
        try:
            self._connection.send({"id": callback["id"], "result": future.result()})
        except BaseException as error:
            self._fail(callback, error)

    def _fail(self, callback: Json, error: BaseException) -> None:
        """Sends the program an error that is meant for it. Any other is raised to the caller."""
        if callback["method"] == "function" and isinstance(error, Exception):
            logger.info("The tool %s failed", callback["params"]["name"], exc_info=error)
            described = "".join(traceback.format_exception_only(error)).strip()
            message = str(error) if isinstance(error, ToolError) else described
        elif callback["method"] == "model" and isinstance(error, ModelError):
            message = str(error)
        else:
            self._is_cancelled = True
            self._inbox.put(error)
            return
        code = _CONTEXT_OVERFLOW if isinstance(error, ContextOverflowError) else _FAILED
        self._connection.send({"id": callback["id"], "error": {"code": code, "message": message}})


def finish(steps: Generator[Any, None, Any]) -> Any:
    """Runs a generator to its end, and returns what it returns."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
