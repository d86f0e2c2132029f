"""Expiry: records that are to be forgotten at a set time."""

from collections.abc import Collection, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import datetime

from ..stamps import content_id
from ..waiting import Deadline, start_in_thread
from .base import TableMemory

BATCH = 100  # records forgotten in one transaction
SHARE_OF_A_TURN = 0.25  # of its time limit, after which the rest waits for the next turn


@dataclass(frozen=True)
class Expiry:
    """When one record is to be forgotten."""

    id: str
    record_id: str
    due_at: datetime


class ExpiryMemory(TableMemory[Expiry]):
    """A user's expiry times. They are indexed, so a turn with nothing due pays for one short query."""

    name = "expiry"
    prefix = "exp"
    record_type = Expiry

    def set(self, record_id: str, due_at: datetime) -> None:
        """Have a record forgotten from this time on, in place of any earlier time."""
        self.put(Expiry(content_id(self.prefix, record_id), record_id, due_at))

    def put(self, record: Expiry) -> None:
        with self._memory.stores.transaction():
            if not self._update(self.table.c.id == record.id, due_at=record.due_at):
                super().put(record)

    def forget_due(self, deadline: Deadline | None = None) -> int:
        """Erase what has expired, and return how many records went. It leaves most of a `deadline` unused."""
        memory = self._memory
        removed = 0
        batches_done = 0
        while (deadline is None or deadline.share_used() < SHARE_OF_A_TURN) and self._due():
            with memory.stores.transaction():  # which leaves the traces to be erased once, below
                memory.stores.format.begin_erasure()
                removed += len(memory.forgetting.carry_out(memory.forgetting.plan(self._due())))
            batches_done += 1
        if batches_done:
            self._erase_traces(deadline)
        return removed

    def _due(self) -> list[str]:
        due = self._select(self.table.c.due_at <= self._memory.stamps.now()).order_by(self.table.c.due_at)
        return [row["record_id"] for row in self._database.query(due.limit(BATCH))]

    def _erase_traces(self, deadline: Deadline | None) -> None:
        """Erasing may have to wait for a reader. It then goes on by itself, or else at the next opening."""
        erasing = start_in_thread(self._memory.forgetting.erase_traces)
        seconds = deadline.seconds if deadline else None
        if wait([erasing], seconds and seconds * SHARE_OF_A_TURN).done:
            erasing.result()

    def attached_to(self, ids: Collection[str]) -> list[str]:
        return [content_id(self.prefix, id) for id in ids if not id.startswith(f"{self.prefix}_")]

    def remove(self, ids: Sequence[str]) -> list[str]:
        super().remove(ids)
        return []  # an expiry time does not count as a record
