"""Keeping objects safe when a process forks, as `gunicorn --preload` and `multiprocessing` do.

A child starts with a copy of its parent's sockets and locks, and with only the thread that forked. If two processes
use one socket, each can read the other's replies. A lock that another thread held is never released.
"""

import ctypes
import os
import threading
import weakref
from functools import cache


class ForkAware:
    """An object that is told of every fork, once it has called `watch_forks`."""

    def watch_forks(self) -> None:
        """Have the three methods below called at each fork, for as long as this object lives."""
        with _WATCHING:
            _register_hooks()
            _WATCHED.add(self)

    def before_fork(self) -> None:
        """Get ready to be copied."""

    def after_fork_in_parent(self) -> None:
        """Undo what `before_fork` did."""

    def after_fork_in_child(self) -> None:
        """Replace whatever belongs to the parent."""


class ForkSafeLock(ForkAware):
    """A lock that a child finds free, whichever thread of its parent was holding it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.watch_forks()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        """Replace the lock, unless it is free or is held by the thread that forked, which will release it."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


def keep_forever(inherited: object) -> None:
    """Keep an object from being freed, even at exit. A freed connection would roll back, or log out, for the parent."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


_WATCHED: weakref.WeakSet[ForkAware] = weakref.WeakSet()
_WATCHING = threading.RLock()  # held during a fork, so that the same objects are told before it and after it


@cache
def _register_hooks() -> None:
    if hasattr(os, "register_at_fork"):  # Windows has no fork
        os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)


def _before() -> None:
    _WATCHING.acquire()
    for watched in list(_WATCHED):
        watched.before_fork()


def _after_in_parent() -> None:
    try:
        for watched in list(_WATCHED):
            watched.after_fork_in_parent()
    finally:
        _WATCHING.release()


def _after_in_child() -> None:
    try:
        for watched in list(_WATCHED):
            watched.after_fork_in_child()
    finally:
        _WATCHING.release()
