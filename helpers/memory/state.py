"""State: small JSON values that are read by key and never searched, such as tasks, checkpoints and queued jobs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import ColumnElement, Table, and_, delete, insert, select, update

from ..checks import check_metadata, check_name
from ..stamps import Stamps
from ..stores.manager import StoreManager
from ..stores.tables import batches
from ..stores.vectors import Row
from .base import Memory
from .scope import Scope
from .words import strike, text_in

Value = dict[str, Any]


@dataclass(frozen=True)
class State:
    """One stored value."""

    shelf: str
    name: str
    value: Value
    thread_id: str | None  # forgetting this thread removes the value
    version: int  # rises at each write
    updated_at: datetime


class StateMemory:
    """One user's values, each under a shelf (what sort of thing it is) and a name."""

    def __init__(self, stores: StoreManager, stamps: Stamps) -> None:
        self.table: Table = stores.get_state_table()
        self._stores = stores
        self._database = stores.database
        self._stamps = stamps

    def get(self, shelf: str, name: str) -> State | None:
        """Return the value with this name, if there is one."""
        return next(iter(self._states(self._named(shelf, name))), None)

    def get_many(self, shelf: str, names: Sequence[str]) -> list[State]:
        """Return the values with these names. A name with no value is left out."""
        return [state for batch in batches(names) for state in self._states(self._among(shelf, batch))]

    def all(self, shelf: str | None = None, thread_id: str | None = None) -> list[State]:
        """Return values in the order in which they were first written."""
        return self._states(self._mine(shelf, thread_id))

    def put(self, shelf: str, name: str, value: Value, thread_id: str | None = None) -> None:
        """Store a value, in place of any that has this name."""
        changes = {**self._changes(value), "thread_id": _optional(thread_id)}
        with self._stores.transaction():
            if not self._database.execute(update(self.table).where(self._named(shelf, name)).values(changes)):
                self.insert(shelf, name, value, thread_id)

    def put_many(self, shelf: str, values: Mapping[str, Value]) -> None:
        """Store several values in one transaction."""
        with self._stores.transaction():
            for name, value in values.items():
                self.put(shelf, name, value)

    def add(self, shelf: str, name: str, value: Value, thread_id: str | None = None) -> bool:
        """Store a value unless its name is taken. Of several writers, exactly one gets True."""
        with self._stores.transaction():
            if self.get(shelf, name):
                return False
            self.insert(shelf, name, value, thread_id)
            return True

    def insert(self, shelf: str, name: str, value: Value, thread_id: str | None = None) -> None:
        """Store a value whose name is known to be free."""
        row = {"user_id": self._stores.user_id, "shelf": shelf, "name": name, "thread_id": _optional(thread_id)}
        self._database.execute(insert(self.table).values({**row, **self._changes(value), "version": 1}))

    def swap(self, seen: State, value: Value) -> bool:
        """Store a value only if nobody has written since `seen` was read."""
        same_time = self.table.c.updated_at == seen.updated_at  # or it may have been deleted and added again
        with self._stores.transaction():
            return self.put_if_version(seen.shelf, seen.name, value, seen.version, same_time)

    def put_if_version(self, shelf: str, name: str, value: Value, version: int, *more: ColumnElement[bool]) -> bool:
        """Store a value only if the stored one has this version. It is one statement, and takes no lock of its own."""
        unchanged = and_(self._named(shelf, name), self.table.c.version == version, *more)
        return self._database.execute(update(self.table).where(unchanged).values(self._changes(value))) > 0

    def change(self, shelf: str, name: str, edit: Callable[[Value | None], Value | None]) -> Value | None:
        """Replace a value with `edit(value)`, with no other writer in between. None stands for no value."""
        with self._stores.transaction():
            seen = self.get(shelf, name)
            value = edit(deepcopy(seen.value) if seen else None)
            if value is None:
                self.delete(shelf, name)
            elif seen is None:
                self.insert(shelf, name, value)
            elif value != seen.value:
                self.swap(seen, value)
            return value

    def delete(self, shelf: str, name: str) -> bool:
        """Delete a value, and say whether there was one."""
        return self._delete(self._named(shelf, name)) > 0

    def delete_if_version(self, shelf: str, name: str, version: int) -> bool:
        """Delete a value only if it has this version."""
        return self._delete(and_(self._named(shelf, name), self.table.c.version == version)) > 0

    def delete_many(self, shelf: str, names: Sequence[str]) -> None:
        """Delete the values with these names."""
        for batch in batches(names):
            self._delete(self._among(shelf, batch))

    def clear(self, shelf: str | None = None, thread_id: str | None = None) -> int:
        """Delete all values, or those of one shelf or thread, and count them."""
        return self._delete(self._mine(shelf, thread_id))

    def _delete(self, where: ColumnElement[bool]) -> int:
        with self._stores.transaction():
            return self._database.execute(delete(self.table).where(where))

    def _changes(self, value: Value) -> dict[str, Any]:
        return {"value": check_metadata(value), "version": self.table.c.version + 1, "updated_at": self._stamps.now()}

    def _named(self, shelf: str, name: str) -> ColumnElement[bool]:
        return and_(self._mine(check_name(shelf, "shelf"), None), self.table.c.name == check_name(name, "name"))

    def _among(self, shelf: str, names: Sequence[str]) -> ColumnElement[bool]:
        return and_(self._mine(shelf, None), self.table.c.name.in_(names))

    def _mine(self, shelf: str | None, thread_id: str | None) -> ColumnElement[bool]:
        wanted = {"user_id": self._stores.user_id, "shelf": shelf, "thread_id": thread_id}
        return and_(*(self.table.c[c] == check_name(value, c) for c, value in wanted.items() if value is not None))

    def _states(self, where: ColumnElement[bool]) -> list[State]:
        rows = self._database.query(select(self.table).where(where))
        rows.sort(key=lambda row: row["seq"])  # here, so that the database is free to use the index on names
        return [State(**{name: row[name] for name in State.__dataclass_fields__}) for row in rows]


class StateKind(Memory[State]):
    """A kind of memory whose records are the values on one shelf. Its `text_fields` are keys of each value."""

    record_type = State
    shelf: ClassVar[str]

    def __init__(self, scope: Scope, state: StateMemory) -> None:
        super().__init__(scope)
        self._state = state

    def find_many(self, ids: Sequence[str]) -> dict[str, State]:
        id_of = {self._name_of(id): id for id in ids}
        return {id_of[state.name]: state for state in self._state.get_many(self.shelf, list(id_of))}

    def put(self, records: Sequence[State], vectors: Sequence[Row]) -> None:
        for record in records:
            self._state.put(self.shelf, record.name, record.value, record.thread_id)

    def all_ids(self) -> list[str]:
        return list(map(self.id_of, self._state.all(self.shelf)))

    def id_of(self, record: State) -> str:
        return record.name

    def text_of(self, record: State) -> str:
        return text_in([record.value[name] for name in self.text_fields])

    def without(self, record: State, words: Collection[str]) -> State | None:
        struck = {name: strike(record.value[name], words) for name in self.text_fields}
        return replace(record, value=record.value | struck)

    def with_words_of(self, record: State, other: State) -> State:
        return other

    def new(self, name: str, value: Value, thread_id: str | None = None) -> State:
        """Return a value of this shelf as a record, ready to be saved."""
        return State(self.shelf, name, check_metadata(value), thread_id, 1, self._scope.stamps.now())

    def remove(self, ids: Sequence[str]) -> list[str]:
        found = self.find_many(ids)
        self._state.delete_many(self.shelf, [state.name for state in found.values()])
        return list(found)

    def _name_of(self, id: str) -> str:
        return id


def _optional(thread_id: str | None) -> str | None:
    return None if thread_id is None else check_name(thread_id, "thread_id")
