"""One request to the program, with the events and callbacks that come before its response."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Awaitable, Callable, Generator, Mapping
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeAlias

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

if TYPE_CHECKING:
    from concurrent.futures import Future

Handlers: TypeAlias = Mapping[str, Callable[[Json], Any]]
"""What answers each kind of the program's requests. A handler may return an awaitable."""

_FAILED = 1
_CONTEXT_OVERFLOW = 3
_WIND_DOWN_SECONDS = 10


class NotStartedError(HarnessError):
    """A request was cancelled while it waited for another."""


_ERRORS: dict[int, type[HarnessError]] = {2: UsageError, 4: NotStartedError, -32602: ArgumentError}


class Exchange:
    """Carries out one request. Callbacks run on the calling thread, unless it is `parallel`.

    Every request of the program's gets a response or is withdrawn. One for permission may come from
    a background process, which would else wait for ever.
    """

    def __init__(
        self,
        scope: Scope,
        handlers: Handlers | None = None,
        *,
        parallel: bool = False,
        on_result: Callable[[Any], object] = lambda _: None,
    ) -> None:
        """`on_result` gets the result even if an exception cuts the request short."""
        self.scope = scope
        self.handlers = dict(handlers or {})
        self._parallel = parallel
        self._on_result = on_result
        self._inbox: Inbox = SimpleQueue()
        self._unanswered: set[int] = set()
        self._running: dict[int, Future[Any]] = {}
        self._has_ended = False
        self._is_cancelled = False

    def run(self, connection: Connection, method: str, params: Json) -> Generator[Json, None, Any]:
        """Yields the events, and returns the result. Any exception cancels the request."""
        self._connection = connection
        request = connection.request(method, params, self._inbox)
        try:
            self.scope.on_cancel(lambda: self._cancel(request))
            while True:
                match self._receive():
                    case BaseException() as error:
                        raise error
                    case {"method": "event", "params": event}:
                        yield event
                    case {"method": _, "id": _} as callback if not self._is_cancelled:
                        self._start(callback)
                    case {"result": result}:
                        return result
                    case {"error": {"code": code, "message": message}}:
                        raise _ERRORS.get(code, HarnessError)(message)
        finally:
            self._wind_down(request)

    def _receive(self, timeout: float | None = None) -> Json | BaseException:
        """Returns the next message, having noted what it means for the open requests."""
        message = self._inbox.get(timeout=timeout)
        match message:
            case {"method": "cancel", "params": {"id": withdrawn}}:
                self._unanswered.discard(withdrawn)
                if running := self._running.pop(withdrawn, None):
                    running.cancel()
            case {"method": _, "id": callback}:
                self._unanswered.add(callback)
            case {"result": result}:
                self._has_ended = True
                self._on_result(result)
            case {"error": _}:
                self._has_ended = True
        return message

    def _cancel(self, request: int) -> None:
        if not self._has_ended:
            self._is_cancelled = True
            self._connection.send({"method": "cancel", "params": {"id": request}})

    def _wind_down(self, request: int) -> None:
        """Cancels what has not ended, and waits for the program to have stopped its commands."""
        self._cancel(request)
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        with contextlib.suppress(Empty):
            while not self._has_ended and self._connection.is_open:
                self._receive(max(0, deadline - time.monotonic()))
        if not self._connection.is_open:
            for future in list(self._running.values()):
                future.cancel()
        # A callback that still runs is deciding on a background process's request, and may go on.
        for callback in self._unanswered - self._running.keys():
            self._refuse(callback, "the call was cancelled")
        # These hold the client, which should be freed as soon as its user lets go of it.
        self.handlers.clear()
        self._on_result = lambda _: None

    def _start(self, callback: Json) -> None:
        try:
            with self.scope.calling_back():
                self._call(callback)
        except Exception as error:
            self._fail(callback, error)

    def _call(self, callback: Json) -> None:
        handler, params = self.handlers[callback["method"]], callback["params"]
        if self._parallel:
            future = in_thread(lambda: self.scope.call(handler, params))
        elif isinstance(result := handler(params), Awaitable):
            future = self.scope.start(result)
        else:
            self._respond(callback["id"], {"result": result})
            return
        self._running[callback["id"]] = future
        future.add_done_callback(lambda done: self._finish(callback, done))

    def _finish(self, callback: Json, future: Future[Any]) -> None:
        try:
            if future.cancelled():
                self._refuse(callback["id"], "the call was cancelled")
            else:
                self._respond(callback["id"], {"result": future.result()})
        except BaseException as error:
            self._fail(callback, error)
        finally:
            self._running.pop(callback["id"], None)

    def _fail(self, callback: Json, error: BaseException) -> None:
        """Sends the program an error that is meant for it. Any other is raised to the caller."""
        if callback["method"] == "function" and isinstance(error, Exception):
            logger().info("The tool %s failed", callback["params"]["name"], exc_info=error)
            described = f"{type(error).__name__}: {error}"
            self._refuse(callback["id"], str(error) if isinstance(error, ToolError) else described)
        elif callback["method"] == "model" and isinstance(error, ModelError):
            code = _CONTEXT_OVERFLOW if isinstance(error, ContextOverflowError) else _FAILED
            self._refuse(callback["id"], str(error), code)
        elif self._has_ended:
            logger().error("A callback failed after its turn had ended", exc_info=error)
            self._refuse(callback["id"], "the callback failed")
        else:
            self._is_cancelled = True
            self._inbox.put(error)

    def _refuse(self, callback: int, message: str, code: int = _FAILED) -> None:
        self._respond(callback, {"error": {"code": code, "message": message}})

    def _respond(self, callback: int, response: Json) -> None:
        if callback in self._unanswered:
            self._connection.send({"id": callback, **response})
            self._unanswered.discard(callback)


def finish(steps: Generator[Any, None, Any]) -> Any:
    """Runs a generator to its end, and returns what it returns."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
