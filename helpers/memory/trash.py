"""The trash: forgetting that can be undone. It is what a model gets, as a model can be mistaken or misled.

Each record that goes is copied into an item. An item keeps its record's origins, so forgetting a source for good
erases the item too, like any other derived record. A record that only loses some words is copied as well. An item also
keeps its record's echoes, so the copy loses whatever is forgotten for good meanwhile.
"""

import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ..checks import check_name, check_time
from ..errors import InvalidInputError, NotFoundError
from ..stamps import content_id
from .echoes import Echo
from .expiry import ExpiryMemory
from .forgetting import DeletionPlan, Forgetting
from .origins import Origin
from .scope import Scope
from .state import State, StateKind, StateMemory
from .words import strike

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
    """A record that went, or that only lost some origins or words, and the links that it had."""

    id: str
    record: Any  # as JSON, or None if the record has stayed as it was
    origins: Sequence[Origin]
    echoes: Sequence[Echo] = ()
    struck: Sequence[str] = ()  # the words that it lost, if it has stayed


class TrashItems(StateKind):
    """The copies in a user's trash. The first item of each bundle is that of the record which was named."""

    name = "trash"
    prefix = "bin"
    shelf = "bin"

    def copy_in(self, item: State) -> Any:
        """Return the record that an item holds, or None."""
        kind = self._scope.kind_of(item.value["id"])
        if kind is None or item.value["record"] is None:
            return None
        return adapter_for(kind.record_type).validate_python(item.value["record"])

    def text_of(self, record: State) -> str:
        copy = self.copy_in(record)
        return "" if copy is None else self._scope.text_of(record.value["id"], copy)

    def without(self, record: State, words: Collection[str]) -> State:
        copy = self.copy_in(record)
        kind = self._scope.kind_of(record.value["id"])
        value: dict[str, Any] = record.value | {"record": as_json(kind.without(copy, words)) if kind and copy else None}
        if "text" in value:
            value["text"] = strike(value["text"], words)
        if "struck" in value:
            value["struck"] = [word for word in value["struck"] if word not in words] or [""]
        return replace(record, value=value)

    def attached_to(self, ids: Collection[str]) -> list[str]:
        """When an item is erased, so is whatever still quotes its record, unless that has been written again."""
        items = self.find_many([id for id in ids if id.startswith("bin_")]).values()
        gone = [item.value["id"] for item in items if item.value["record"] is not None and not item.value.get("struck")]
        written_again = self._scope.find_many(gone)
        return [id for id in gone if id not in written_again]

    def remove(self, ids: Sequence[str]) -> list[str]:
        items = self.find_many(ids).values()
        super().remove(ids)
        return [item.value["id"] for item in items if "text" in item.value]


class Trash:
    """What is put here is no longer served, searched or shown to a model, and can be restored for seven days."""

    def __init__(self, scope: Scope, state: StateMemory, expiries: ExpiryMemory) -> None:
        self._scope = scope
        self._state = state
        self._expiries = expiries
        self._forgetting = Forgetting(scope)
        self._items = TrashItems(scope, state)

    def put(self, id: str) -> bool:
        """Forget a record and what was made from it, keeping a copy. Returns False if this user has no such id."""
        with self._scope.stores.transaction():
            if (named := self._scope.find_many([check_name(id, "id")]).get(id)) is None:
                return False
            if (label := LABELS.get(id.partition("_")[0])) is None:
                raise InvalidInputError(
                    f"{id} could not be restored from the trash. To delete it for good: forget(id)."
                )
            self.put_many([id], getattr(named, label))
        return True

    def put_many(self, ids: Sequence[str], label: str) -> DeletionPlan:
        """Put records in the trash as one bundle. The first id restores it, and `label` describes it."""
        with self._scope.stores.transaction():
            plan = self._forgetting.plan(ids, spare=[TrashItems.prefix])
            removed = self._copies(plan)
            self._forgetting.carry_out(plan)
            if ids:
                self.keep(Trashed(ids[0], label, self._scope.stamps.now() + KEPT_FOR), removed, plan.withheld)
        return plan

    def add_to(self, id: str, ids: Sequence[str]) -> bool:
        """Put more records in the bundle that `id` restores. Returns False if there is no such bundle."""
        with self._scope.stores.transaction():
            for first in (item for item in reversed(self._firsts()) if item.value["id"] == id):
                plan = self._forgetting.plan(ids, spare=[TrashItems.prefix])
                removed = self._copies(plan)
                self._forgetting.carry_out(plan)
                self._store_items(first.name, removed, secrets.token_hex(8))
                return True
        return False

    def _copies(self, plan: DeletionPlan) -> list[Removed]:
        """Return what it takes to undo a plan. A summary is not kept, as it can be made again."""
        scope = self._scope
        going = scope.find_many(id for id in plan.ids if not id.startswith("sum_"))
        changing = scope.find_many(id for id in plan.struck if id not in plan.ids)
        origins = scope.origins.of(going)
        unlinked = [id for id in [*plan.ended, *(echo.record_id for echo in plan.echoes)] if id not in plan.ids]
        earlier = {item.value["id"]: item for item in self._struck_items()} if changing else {}
        removed = []
        for id in dict.fromkeys([*(id for id in plan.ids if id in going), *changing, *unlinked]):
            if id in going:
                removed.append(self._whole_copy(id, going[id], origins[id]))
            elif id in changing:  # the copy must have all of its words, also those that another bundle has struck
                whole = earlier[id].value["record"] if id in earlier else as_json(changing[id])
                echoes = scope.echoes.of([id, earlier[id].name] if id in earlier else [id])
                removed.append(Removed(id, whole, plan.ended.get(id, ()), echoes, sorted(plan.struck[id])))
            else:
                removed.append(Removed(id, None, plan.ended.get(id, ()), scope.echoes.of([id])))
        return removed

    def _whole_copy(self, id: str, record: Any, origins: list[Origin]) -> Removed:
        """Copy a record that goes. An entity is only its facts, so its item has no copy, and goes with the last one."""
        [(kind, _)] = self._scope.by_kind([id])
        if (copy := kind.without_parts(record)) is None:
            of_parts = self._scope.origins.of(kind.parts_of([id])).values()
            return Removed(id, None, list({origin.id: origin for its in of_parts for origin in its}.values()))
        no_origin = Origin(getattr(record, "thread_id", None))
        return Removed(id, as_json(copy), origins or [no_origin], self._scope.echoes.of([id]))

    def keep(self, named: Trashed, removed: Sequence[Removed], withheld: Mapping[str, list[str]]) -> None:
        """Store a bundle of items. That of the named record is first, even if it has no copy."""
        bundle_id = f"bin_{secrets.token_hex(8)}"
        head = {"text": named.text, "erased_at": named.erased_at, "withheld": withheld}
        by_id = {each.id: each for each in removed}
        self._store_item(bundle_id, bundle_id, by_id.pop(named.id, Removed(named.id, None, ())), head)
        self._store_items(bundle_id, list(by_id.values()))
        self._expiries.set(bundle_id, named.erased_at)

    def _store_items(self, bundle_id: str, removed: Sequence[Removed], *salt: str) -> None:
        for each in removed:
            self._store_item(content_id("bin", bundle_id, each.id, *salt), bundle_id, each, {})

    def _store_item(self, item_id: str, bundle_id: str, removed: Removed, head: Mapping[str, Any]) -> None:
        value = {"id": removed.id, "record": removed.record, "bundle": bundle_id, **head}
        if removed.struck:
            value["struck"] = removed.struck
        self._state.insert(TrashItems.shelf, item_id, value)
        origins = [origin.with_sources([removed.id, bundle_id]) for origin in removed.origins or [Origin()]]
        self._scope.origins.insert((item_id, origin) for origin in origins)
        self._scope.echoes.insert(echo._replace(record_id=item_id) for echo in removed.echoes)

    def all(self) -> list[Trashed]:
        """Return what can be restored, the latest last."""
        firsts = [item.value for item in self._firsts()]
        return [Trashed(first["id"], first["text"], check_time(first["erased_at"])) for first in firsts]

    def restore(self, id: str) -> None:
        """Undo `put`. A summary is not restored: its messages are back in their thread, and can be summarised again."""
        with self._scope.stores.transaction():
            if not (firsts := [item for item in self._firsts() if item.value["id"] == id]):
                raise NotFoundError(f"{id!r} is not in this user's trash. trash.all() lists what can be restored.")
            bundle_ids = {first.name for first in firsts}
            items = [item for item in self._state.all(TrashItems.shelf) if item.value["bundle"] in bundle_ids]
            for item in sorted(items, key=_place_in_restoring):
                self._restore_record(item)
                self._restore_links(item)
            for first in firsts:
                self._forgetting.withhold(first.value["withheld"], undo=True)
            names = [item.name for item in items]
            self._scope.unlink(names)
            self._state.delete_many(TrashItems.shelf, names)
            self._expiries.remove(self._expiries.attached_to(bundle_ids))
            self._strike_again({item.value["id"] for item in items})

    def _restore_record(self, item: State) -> None:
        id = item.value["id"]
        copy = self._items.copy_in(item)
        for kind, _ in self._scope.by_kind([id] if copy else []):
            stored = kind.find_many([id]).get(id)
            if stored is None:
                self._scope.save(kind, [copy])
            elif item.value.get("struck"):  # otherwise it has been written again
                self._scope.save(kind, [kind.with_words_of(stored, copy)])

    def _restore_links(self, item: State) -> None:
        scope = self._scope
        id = item.value["id"]
        if id.startswith("ent_"):  # its facts have the links
            return
        for origin in scope.origins.of([item.name])[item.name]:
            sources = tuple(each for each in origin.message_ids if each not in (id, item.value["bundle"]))
            has_stayed = item.value["record"] is None or item.value.get("struck")
            if origin.thread_id or sources or not has_stayed:
                scope.origins.add(id, Origin(origin.thread_id, sources))
        scope.echoes.add(echo._replace(record_id=id) for echo in scope.echoes.of([item.name]))

    def _strike_again(self, ids: Collection[str]) -> None:
        """Take from these restored records the words that other bundles, still in the trash, have struck."""
        for item in self._struck_items():
            if item.value["id"] in ids:
                self._forgetting.strike({item.value["id"]: item.value["struck"]})

    def empty(self) -> int:
        """Erase for good what is here, and return how many bundles there were."""
        bundles = [item.name for item in self._firsts()]
        self._forgetting.forget(bundles)  # with nothing to delete, this still finishes an erasure that was killed
        return len(bundles)

    def _struck_items(self) -> list[State]:
        return [item for item in self._state.all(TrashItems.shelf) if item.value.get("struck")]

    def _firsts(self) -> list[State]:
        return [item for item in self._state.all(TrashItems.shelf) if item.name == item.value["bundle"]]


def _place_in_restoring(item: State) -> tuple[bool, bool]:
    """A task's edits come after the task, and a fact comes after those that it superseded."""
    return item.value["id"].startswith("jot_"), not (item.value["record"] or {}).get("until")


def as_json(record: Any) -> Any:
    """Return a record of any kind as JSON values."""
    return None if record is None else adapter_for(type(record)).dump_python(record, mode="json")
