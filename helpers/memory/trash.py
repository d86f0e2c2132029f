"""The trash: forgetting that can be undone. It is what a model gets, as a model can be mistaken or misled.

Each record that goes is copied into an item. An item keeps its record's origins, so forgetting a source for good
erases the item too, like any other derived record.
"""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ..checks import check_name, check_time
from ..errors import InvalidInputError, NotFoundError
from ..stamps import content_id
from .expiry import ExpiryMemory
from .manager import MemoryManager
from .origins import Origin
from .state import State, StateKind, StateMemory

KEPT_FOR = timedelta(days=7)
# The kinds that can be put in the trash, each with the field that best says what a record is.
LABELS = {
    "msg": "content",
    "log": "tool",
    "doc": "text",
    "flow": "query",
    "epi": "task",
    "fact": "content",
    "ent": "name",
}

adapter_for: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Trashed:
    """Something that can still be restored."""

    id: str
    text: str
    erased_at: datetime  # from then on, `forget_expired` removes it for good


@dataclass(frozen=True)
class Removed:
    """A record that went, or that only lost some origins, and the origins that it lost."""

    id: str
    record: Any  # as JSON, or None if the record has stayed
    origins: Sequence[Origin]


class TrashItems(StateKind):
    """The copies in a user's trash. The first item of each bundle is that of the record which was named."""

    name = "trash"
    prefix = "bin"
    shelf = "bin"

    def attached_to(self, ids: Collection[str]) -> list[str]:
        """When an item is erased, so is whatever still quotes its record, unless that has been written again."""
        items = self.find_many([id for id in ids if id.startswith("bin_")]).values()
        gone = [item.value["id"] for item in items if item.value["record"] is not None]
        written_again = self._memory.find_many(gone)
        return [id for id in gone if id not in written_again]

    def remove(self, ids: Sequence[str]) -> list[str]:
        items = self.find_many(ids).values()
        super().remove(ids)
        return [item.value["id"] for item in items if "text" in item.value]


class Trash:
    """What is put here is no longer served, searched or shown to a model, and can be restored for seven days."""

    def __init__(self, memory: MemoryManager, state: StateMemory, expiries: ExpiryMemory) -> None:
        self._memory = memory
        self._state = state
        self._expiries = expiries
        memory.register(TrashItems(memory, state))

    def put(self, id: str) -> bool:
        """Forget a record and what was made from it, keeping a copy. Returns False if this user has no such id."""
        memory = self._memory
        with memory.stores.transaction():
            if (named := memory.find_many([check_name(id, "id")]).get(id)) is None:
                return False
            if (label := LABELS.get(id.partition("_")[0])) is None:
                raise InvalidInputError(
                    f"{id} could not be restored from the trash. To delete it for good: forget(id)."
                )
            plan = memory.forgetting.plan([id], spare=[TrashItems.prefix])
            records = memory.find_many(each for each in plan.ids if memory.kind_of(each) is not memory.summaries)
            origins = memory.origins.of(records)
            removed = []
            for each in (each for each in plan.ids if each in records):
                no_origin = Origin(getattr(records[each], "thread_id", None))
                as_json = adapter_for(type(records[each])).dump_python(records[each], mode="json")
                removed.append(Removed(each, as_json, origins[each] or [no_origin]))
            removed += [Removed(each, None, ended) for each, ended in plan.ended.items() if each not in plan.ids]
            memory.forgetting.carry_out(plan)
            self.keep(Trashed(id, getattr(named, label), memory.stamps.now() + KEPT_FOR), removed, plan.withheld)
        return True

    def keep(self, named: Trashed, removed: Sequence[Removed], withheld: Mapping[str, list[str]]) -> None:
        """Store a bundle of items. The first of `removed` is the record that was named."""
        bundle_id = f"bin_{secrets.token_hex(8)}"
        for number, each in enumerate(removed):
            item_id = content_id("bin", bundle_id, each.id) if number else bundle_id
            value = {"id": each.id, "record": each.record, "bundle": bundle_id}
            if item_id == bundle_id:
                value |= {"text": named.text, "erased_at": named.erased_at, "withheld": withheld}
            self._state.insert(TrashItems.shelf, item_id, value)
            self._memory.origins.insert((item_id, origin.with_sources([each.id, bundle_id])) for origin in each.origins)
        self._expiries.set(bundle_id, named.erased_at)

    def all(self) -> list[Trashed]:
        """Return what can be restored, the latest last."""
        firsts = [item.value for item in self._firsts()]
        return [Trashed(first["id"], first["text"], check_time(first["erased_at"])) for first in firsts]

    def restore(self, id: str) -> None:
        """Undo `put`. A summary is not restored: its messages are back in their thread, and can be summarised again."""
        memory = self._memory
        with memory.stores.transaction():
            if not (firsts := [item for item in self._firsts() if item.value["id"] == id]):
                raise NotFoundError(f"{id!r} is not in this user's trash. trash.all() lists what can be restored.")
            bundle_ids = {first.name for first in firsts}
            items = [item for item in self._state.all(TrashItems.shelf) if item.value["bundle"] in bundle_ids]
            superseded_first = sorted(items, key=lambda item: not (item.value["record"] or {}).get("until"))
            for item in superseded_first:
                self._restore(item)
            for first in firsts:
                memory.conversation.stop_withholding(first.value["withheld"])
            names = [item.name for item in items]
            memory.origins.drop_records(names)
            self._state.delete_many(TrashItems.shelf, names)
            self._expiries.remove(self._expiries.attached_to(bundle_ids))

    def _restore(self, item: State) -> None:
        memory = self._memory
        id = item.value["id"]
        kind = memory.kind_of(id)
        if kind and item.value["record"] is not None and not kind.find_many([id]):  # it may have been written again
            kind.put(adapter_for(kind.record_type).validate_python(item.value["record"]))
        origins = memory.origins.of([item.name, id])
        known = {origin.id for origin in origins[id]}
        for origin in origins[item.name]:
            sources = tuple(each for each in origin.message_ids if each not in (id, item.value["bundle"]))
            if (restored := Origin(origin.thread_id, sources)).id not in known:
                memory.origins.insert([(id, restored)])

    def empty(self, *, only_due: bool = False) -> int:
        """Erase for good what is here, or only what has been here for seven days. Returns how many there were."""
        now = self._memory.stamps.now()
        due = [item.name for item in self._firsts() if not only_due or check_time(item.value["erased_at"]) <= now]
        if due or not only_due:  # with nothing to delete, this still finishes an erasure that was killed
            self._memory.forgetting.forget(due)
        return len(due)

    def _firsts(self) -> list[State]:
        return [item for item in self._state.all(TrashItems.shelf) if item.name == item.value["bundle"]]
