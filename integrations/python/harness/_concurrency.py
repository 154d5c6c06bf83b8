"""Lets blocking code and coroutines call each other.

All of the library's logic blocks. Its async methods run that logic on a thread, and the caller's
coroutines go back to the caller's event loop.

`asyncio` and `concurrent.futures` are slow to import, and a plain turn needs neither.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

    from ._client import Client

T = TypeVar("T")

_calling_scopes: contextvars.ContextVar[tuple[Scope, ...]] = contextvars.ContextVar(
    "calling_scopes", default=()
)


class Scope:
    """One call of the library: whose it is, where its coroutines run, and how to cancel it."""

    def __init__(self, loop: AbstractEventLoop | None = None) -> None:
        self.loop = loop
        self.client: Client | None = None
        self._depth = len(calling_scopes())
        self.is_cancelled = False
        self._on_cancel: list[Callable[[], object]] = []

    def cancel(self) -> None:
        self.is_cancelled = True
        for action in list(self._on_cancel):
            action()

    def on_cancel(self, action: Callable[[], object]) -> None:
        """Has `action` run on a cancel, or now if there has been one. It may run twice."""
        self._on_cancel.append(action)
        if self.is_cancelled:
            action()

    @contextlib.contextmanager
    def calling_back(self) -> Iterator[None]:
        """Marks the code within, and the threads and coroutines that it starts, as a callback."""
        mark = _calling_scopes.set((*calling_scopes(), self))
        try:
            yield
        finally:
            _calling_scopes.reset(mark)

    def start(self, awaitable: Awaitable[T]) -> Future[T]:
        """Starts a coroutine. Cancelling the future cancels it."""
        import asyncio
        from concurrent.futures import Future, InvalidStateError

        future: Future[T] = Future()

        async def wait() -> None:
            # Left alone, a `SystemExit` would end the loop, and the future would never be done.
            with contextlib.suppress(InvalidStateError):
                try:
                    future.set_result(await awaitable)
                except asyncio.CancelledError:
                    future.cancel()
                except BaseException as error:
                    future.set_exception(error)

        task = asyncio.run_coroutine_threadsafe(wait(), self.loop or _background_loop(self._depth))
        future.add_done_callback(lambda _: future.cancelled() and task.cancel())
        return future

    def call(self, callback: Callable[..., Any], *arguments: object) -> Any:
        """Runs a callback to its end. One that is `async` gives None if the scope is cancelled."""
        with self.calling_back():
            value = callback(*arguments)
            if not isinstance(value, Awaitable):
                return value
            future = self.start(value)
        from concurrent.futures import CancelledError

        self.on_cancel(future.cancel)
        try:
            return future.result()
        except CancelledError:
            return None
        finally:
            future.cancel()


def calling_scopes() -> tuple[Scope, ...]:
    """Returns the scopes whose callbacks this code runs within, with the innermost last."""
    return _calling_scopes.get()


def running_loop() -> AbstractEventLoop | None:
    with contextlib.suppress(KeyError, RuntimeError):
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
        return loop
    return None


def then(value: Any, convert: Callable[[Any], T]) -> T | Awaitable[T]:
    """Converts what a callback gave, or will give if it is a coroutine."""

    async def later() -> T:
        return convert(await value)

    return later() if isinstance(value, Awaitable) else convert(value)


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Starts work on a new thread. Unlike that of a pool, it does not hold up Python's exit."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


async def without_blocking(work: Callable[[Scope], T]) -> T:
    """Awaits blocking work. Cancelling the task cancels the work's scope."""
    import asyncio

    scope = Scope(asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(in_thread(lambda: work(scope)))
    except BaseException:
        scope.cancel()
        raise


def call_on_loop(loop: AbstractEventLoop, action: Callable[[], object]) -> None:
    """Has a loop run `action`, unless it has been closed."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(action)


@functools.cache
def _background_loop(depth: int) -> AbstractEventLoop:
    """Runs the coroutines of blocking calls, which block any loop of their own thread.

    Such a coroutine may make a blocking call in turn, so each depth of callbacks has a loop.
    """
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_background_loop.cache_clear)
