"""The connections that a database has lent out. A forked child must leave these to its parent."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

from ..errors import StorageError
from ..forks import keep_forever

T = TypeVar("T")


class Loans:
    """The blocks, in all the threads of one process, that are using a connection."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._threads: dict[ExitStack, int] = {}  # for each block, the thread that runs it
        self._changed = threading.Condition()
        self._paused = False
        self._checked_out: weakref.WeakSet[Any] = weakref.WeakSet()

    @contextmanager
    def lend(self, block: AbstractContextManager[T]) -> Iterator[T]:
        """Enter `block`, which takes a connection. Only the process that entered it commits or rolls back."""
        stack = ExitStack()
        try:
            self._begin(stack)
            with stack:
                value = stack.enter_context(block)
                try:
                    yield value
                finally:
                    if os.getpid() != self._process:
                        keep_forever(stack.pop_all())
        finally:
            self._end(stack)
        if os.getpid() != self._process:
            raise StorageError(
                "This process was forked inside a transaction, which only its parent can commit. "
                "Fork before the transaction, or after it."
            )

    def _begin(self, stack: ExitStack) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._paused and thread not in self._threads.values():  # one that has a connection must finish
                self._changed.wait()
            self._threads[stack] = thread

    def _end(self, stack: ExitStack) -> None:
        if os.getpid() == self._process:
            with self._changed:
                self._threads.pop(stack, None)
                self._changed.notify_all()

    def pause(self, seconds: float) -> None:
        """Lend no more, and wait up to this long for the other threads to hand their connections back."""
        thread = threading.get_ident()
        with self._changed:
            self._paused = True
            self._changed.wait_for(lambda: set(self._threads.values()) <= {thread}, seconds)

    def resume(self) -> None:
        """Lend connections again."""
        with self._changed:
            self._paused = False
            self._changed.notify_all()

    def note_checkout(self, connection: Any) -> None:
        """Note a connection that SQLAlchemy's pool has handed out."""
        self._checked_out.add(connection)

    def any_open(self) -> bool:
        """Return whether any connection is in use."""
        return bool(self._threads) or any(connection.is_valid for connection in self._checked_out)

    def abandon(self) -> None:
        """In a child, make sure that nothing ever rolls back or closes the connections that were in use."""
        keep_forever(self)
        for connection in self._checked_out:
            keep_forever(connection)
            connection._finalizer.detach()  # or SQLAlchemy rolls it back at exit; it has no public way to say so
