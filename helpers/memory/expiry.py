"""Expiry: records that are to be forgotten at a set time."""

from collections.abc import Collection, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Select, Table, bindparam, select

from ..stamps import content_id
from ..stores.vectors import Row
from ..waiting import start_in_thread
from .base import TableMemory

BATCH = 100  # records forgotten in one transaction


@dataclass(frozen=True)
class Expiry:
    """When one record is to be forgotten."""

    id: str
    record_id: str
    due_at: datetime


class ExpiryMemory(TableMemory[Expiry]):
    """A user's expiry times. They are indexed, so a read with nothing due pays for one short query."""

    name = "expiry"
    prefix = "exp"
    record_type = Expiry

    def set(self, record_id: str, due_at: datetime) -> None:
        """Have a record forgotten from this time on, in place of any earlier time."""
        self._scope.save(self, [Expiry(content_id(self.prefix, record_id), record_id, due_at)])

    def put(self, records: Sequence[Expiry], vectors: Sequence[Row]) -> None:
        self._upsert([vars(expiry) for expiry in records])

    def forget_due(self, patience: float | None = None) -> int:
        """Erase what has expired, and return how many records went.

        Erasing their traces may have to wait for a reader. After `patience` seconds, it goes on in the background.
        """
        stores = self._scope.stores
        if stores.database.joined_unit(write=False):  # the caller's transaction, whose commit erases the traces
            with self._forgetting.erasing():
                return self._remove_due()
        if not self._due():
            return 0
        removed = self._remove_due()
        erasing = start_in_thread(stores.erase_traces)
        if wait([erasing], patience).done:
            erasing.result()
        return removed

    def _remove_due(self) -> int:
        stores = self._scope.stores
        removed = 0
        while self._due():
            with stores.transaction():
                stores.format.begin_erasure()
                removed += len(self._forgetting.carry_out(self._forgetting.plan(self._due())))
        return removed

    def _due(self) -> list[str]:
        binds = {"owner": self._scope.user_id, "moment": self._scope.stamps.now()}
        return [row["record_id"] for row in self._database.query(_due_statement(self.table), **binds)]

    def attached_to(self, ids: Collection[str]) -> list[str]:
        return [content_id(self.prefix, id) for id in ids if not id.startswith(f"{self.prefix}_")]

    def remove(self, ids: Sequence[str]) -> list[str]:
        super().remove(ids)
        return []  # an expiry time does not count as a record


@lru_cache(maxsize=16)  # every search runs it, and building it takes longer than that
def _due_statement(table: Table) -> Select[Any]:
    c = table.c
    due = select(c.record_id).where(c.user_id == bindparam("owner"), c.due_at <= bindparam("moment"))
    return due.order_by(c.due_at).limit(BATCH)
