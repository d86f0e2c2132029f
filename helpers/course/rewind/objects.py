"""Copies of what a notebook's objects hold, and putting that back in place.

This covers lists, dicts and sets, and the objects of the notebook, of `my_agent` and of this package: the pinned clock
and ids, a toolbox's tools, an engine's selection. Models, widgets and other libraries' objects are left as they are.
"""

import sys
from collections import Counter, deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ...stores.database import Database
from ...stores.manager import StoreManager
from ...stores.vectors import ScopedVectorStore

PACKAGE = __name__.partition(".")[0]
MEMORY = ("langchain_core.vectorstores.in_memory", "my_agent.local_store", f"{PACKAGE}.")
FOLLOWED = ("__main__", "my_agent", *MEMORY)
LEFT_ALONE = tuple(
    f"{PACKAGE}.{part}" for part in ("course", "views", "widgets", "models", "stores", "agent.extensions.worker")
)
PLAIN = frozenset({str, bytes, int, float, bool, type(None)})

Contents = list[tuple[Any, Any]]  # each container, and a shallow copy of it


def copy_objects(roots: Iterable[Any], with_memory: bool = True) -> Contents:
    """Return a shallow copy of every container that can be reached from `roots`.

    Without `with_memory`, leave out the insides of this package's objects and of stores, which must match the tables.
    """
    contents: Contents = []
    seen = set()
    waiting = list(roots)
    while waiting:
        value = waiting.pop()
        if id(value) in seen or _is_pythons_own(value):
            continue
        seen.add(id(value))
        if not with_memory and (type(value).__module__ or "").startswith(MEMORY):
            continue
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


def carry_edits(before: Contents, after: Contents, ids: Collection[int], others: list[Contents]) -> None:
    """Find how the containers with these ids changed from `before` to `after`, and change the other copies alike."""
    earlier = {id(container): held for container, held in before if id(container) in ids}
    edits = {
        id(container): (earlier[id(container)], held)
        for container, held in after
        if id(container) in earlier and not isinstance(container, Database) and _differs(held, earlier[id(container)])
    }
    for contents in others if edits else ():
        for place, (container, held) in enumerate(contents):
            if id(container) in edits:
                contents[place] = (container, _edited(held, *edits[id(container)]))


def _edited(held: Any, old: Any, new: Any) -> Any:
    """Return `held` with what `new` has added to `old`, and without what it has taken away."""
    if not _differs(held, old):
        return new
    if isinstance(held, dict):
        kept = {key: value for key, value in held.items() if key in new or key not in old}
        return kept | {key: value for key, value in new.items() if key not in old or old[key] is not value}
    return _without(held, _without(old, new)) + _without(new, old)


def _without(items: list[Any], others: list[Any]) -> list[Any]:
    """Return the items, less one for each time that the same object is among the others."""
    unwanted = Counter(map(id, others))
    kept = []
    for item in items:
        unwanted[id(item)] -= 1
        if unwanted[id(item)] < 0:
            kept.append(item)
    return kept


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
