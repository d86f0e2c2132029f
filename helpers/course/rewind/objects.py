"""Copies of what a notebook's objects hold, and putting that back in place.

This covers lists, dicts and sets, and the objects of the notebook, of `my_agent` and of this package: the pinned clock
and ids, a toolbox's tools, an engine's selection. Models, widgets and other libraries' objects are left as they are.
"""

import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ...stores.database import Database
from ...stores.manager import StoreManager
from ...stores.vectors import ScopedVectorStore

PACKAGE = __name__.partition(".")[0]
FOLLOWED = ("__main__", "my_agent", "langchain_core.vectorstores.in_memory", f"{PACKAGE}.")
LEFT_ALONE = tuple(
    f"{PACKAGE}.{part}" for part in ("course", "views", "widgets", "models", "stores", "agent.extensions.worker")
)
PLAIN = frozenset({str, bytes, int, float, bool, type(None)})

Contents = list[tuple[Any, Any]]  # each container, and a shallow copy of it


def copy_objects(roots: Iterable[Any]) -> Contents:
    """Return a shallow copy of every container that can be reached from `roots`."""
    contents: Contents = []
    seen = set()
    waiting = list(roots)
    while waiting:
        value = waiting.pop()
        if id(value) in seen or _is_pythons_own(value):
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            contents.append((value, dict(value)))
        elif isinstance(value, list | set | deque):
            contents.append((value, list(value)))
        elif isinstance(value, Database):
            contents.append((value, value._closed))
        waiting += [part for part in _parts(value) if type(part) not in PLAIN]
    return contents


def restore_objects(contents: Contents) -> None:
    """Give each container back what it held."""
    for container, held in contents:
        if isinstance(container, Database):
            if container.kind == "sqlite":  # it connects again by itself; a server's closed pool cannot
                container._closed = held
        elif _differs(container, held):
            container.clear()
            (container.update if isinstance(container, dict | set) else container.extend)(held)


def _is_pythons_own(value: Any) -> bool:
    """Say whether this is a module's namespace or the table of modules. Emptying one would stop the kernel."""
    return isinstance(value, dict) and (value is sys.modules or "__loader__" in value)


def _differs(container: Any, held: Any) -> bool:
    def identities(items: Any) -> list[int]:
        return [*map(id, items), *map(id, items.values() if isinstance(items, dict) else ())]

    return identities(container) != identities(held)


def _parts(value: Any) -> list[Any]:
    """Return the objects that `value` holds, if it is of a kind that is followed."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple | set | deque):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, FunctionType):  # a tool keeps its state in the variables around it
        enclosed = []
        for cell in (value.__closure__ or ()) if _is_followed(value.__module__ or "") else ():
            with suppress(ValueError):  # a variable that has no value yet
                enclosed.append(cell.cell_contents)
        return enclosed
    if isinstance(value, StoreManager | ScopedVectorStore):  # all else that they hold follows from the tables
        return [getattr(value, "database", None)]
    if _is_followed(type(value).__module__ or "") and not isinstance(value, type | Enum | ModuleType):
        return [getattr(value, "__dict__", None)]
    return []


@cache
def _is_followed(module: str) -> bool:
    return module.startswith(FOLLOWED) and not module.startswith(LEFT_ALONE)
