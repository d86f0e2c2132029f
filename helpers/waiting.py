"""Waiting for a call, but not for ever; and waiting for an async function from ordinary code."""

import asyncio
import contextvars
import functools
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from .errors import OutOfTimeError

T = TypeVar("T")

# `in_worker_thread` sets this, so that async tools run on the loop that their clients were made for.
CALLERS_LOOP: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("the caller's event loop")
# `acall_agent` sets this event when its own call is cancelled.
CANCELLED: contextvars.ContextVar[threading.Event] = contextvars.ContextVar("whether the caller has cancelled")


class Deadline:
    """A limit in seconds, counted from now. None means no limit."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._start = time.monotonic()

    def elapsed(self) -> float:
        """Return the seconds since it began."""
        return time.monotonic() - self._start

    def share_used(self) -> float:
        """Return how much of the time has gone: 1 or more means all of it."""
        return self.elapsed() / self.seconds if self.seconds else 0.0

    def run(self, work: Callable[[], T]) -> T:
        """Return the result of `work`, or raise `OutOfTimeError`. With no limit, it runs in the caller's thread."""
        if self.seconds is None:
            return work()
        self._check()
        future = start_in_thread(work)
        while not future.done():
            self._check()
            wait([future], timeout=0.1)  # in short waits, as Windows delivers Ctrl-C only between them
        return future.result()

    def _check(self) -> None:
        if self.share_used() >= 1:
            raise OutOfTimeError(f"the time limit of {self.seconds:g} seconds ran out")


def start_in_thread(work: Callable[[], T]) -> Future[T]:
    """Start `work` in a thread. Python cannot stop one that overruns, but as a daemon it cannot block the exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # raised again by future.result()
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


async def in_worker_thread(work: Callable[..., T], *args: Any, **options: Any) -> T:
    """Await blocking work. Any coroutine that it waits for runs on this event loop."""
    token = CALLERS_LOOP.set(asyncio.get_running_loop())
    try:
        return await asyncio.to_thread(work, *args, **options)
    finally:
        CALLERS_LOOP.reset(token)


def run_coroutine(coroutine: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine's result. All of them run on one lasting event loop, so they can share an HTTP client."""
    loop = CALLERS_LOOP.get(None) or _lasting_loop(os.getpid())
    if _IS_IN_A_COROUTINE.get(False) or not loop.is_running():  # waiting on that loop would never end
        return start_in_thread(lambda: asyncio.run(coroutine)).result()
    outcome: Future[T] = Future()

    async def run() -> None:
        _IS_IN_A_COROUTINE.set(True)
        try:
            outcome.set_result(await coroutine)
        except BaseException as error:  # left to itself, a SystemExit would stop the loop
            outcome.set_exception(error)

    asyncio.run_coroutine_threadsafe(run(), loop)
    return outcome.result()


_IS_IN_A_COROUTINE: contextvars.ContextVar[bool] = contextvars.ContextVar("is inside an async tool")


@functools.cache
def _lasting_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """Start an event loop in a thread of its own. A forked process has another id, and so gets another loop."""
    loop = asyncio.new_event_loop()
    started = threading.Event()
    loop.call_soon(started.set)
    threading.Thread(target=loop.run_forever, name="async tools", daemon=True).start()
    started.wait()
    return loop
