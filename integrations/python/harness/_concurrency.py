"""Lets blocking code and coroutines call each other.

All of the library's logic blocks. Its async methods run that logic on a thread, and the caller's
coroutines go back to the caller's event loop. `asyncio` is slow to import, so it loads on use.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")


class Scope:
    """One call of the library: where its coroutines run, and how to cancel it."""

    def __init__(self, loop: AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._cancelled: Future[None] = Future()

    def cancel(self) -> None:
        self._cancelled.cancel()

    def on_cancel(self, action: Callable[[], object]) -> None:
        """Has `action` run on a cancel, or now if there has been one."""
        self._cancelled.add_done_callback(lambda _: action())

    def start(self, awaitable: Awaitable[T]) -> Future[T]:
        import asyncio

        async def wait() -> T:
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self._loop or _background_loop())

    def resolve(self, value: T | Awaitable[T]) -> T:
        """Returns what a callback gave, once it is there."""
        if not isinstance(value, Awaitable):
            return value
        future = self.start(value)
        try:
            return future.result()
        finally:
            future.cancel()


def then(value: Any, convert: Callable[[Any], T]) -> T | Awaitable[T]:
    """Converts what a callback gave, or will give if it is a coroutine."""

    async def later() -> T:
        return convert(await value)

    return later() if isinstance(value, Awaitable) else convert(value)


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Starts work on a new thread. Unlike that of a pool, it does not hold up Python's exit."""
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
    finally:
        scope.cancel()


def call_on_loop(loop: AbstractEventLoop, action: Callable[[], object]) -> None:
    """Has a loop run `action`, unless it has been closed."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(action)


@functools.cache
def _background_loop() -> AbstractEventLoop:
    """Runs the coroutines of blocking calls, which block any loop of their own thread."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_background_loop.cache_clear)
