"""One kind of memory as the browser and the snapshots see it, so that they need not know how any is stored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..errors import InvalidInputError, NotFoundError
from ..memory.forgetting import DeletionPlan
from ..memory.manager import MemoryManager
from ..views.markup import Html

TIME_FIELDS = ("timestamp", "created_at", "updated_at", "since")


@dataclass(frozen=True)
class Entry:
    """One record of any kind: a line for a list, and the fields for its card."""

    id: str
    text: str
    fields: dict[str, Any]
    score: float | None = None

    @property
    def time(self) -> datetime | None:
        """When it was written. Some kinds, such as passages, keep no time."""
        values = (self.fields.get(name) for name in TIME_FIELDS)
        return next((value for value in values if isinstance(value, datetime)), None)


def oldest_first(entries: list[Entry]) -> list[Entry]:
    """Sort entries by time, if they have one."""
    return sorted(entries, key=lambda entry: entry.time.timestamp() if entry.time else 0)


class KindView(ABC):
    """Lists, searches, edits and forgets the records of one kind."""

    editable: str | None = None  # the field that an edit replaces

    def __init__(self, memory: MemoryManager, kind: str) -> None:
        self.memory = memory
        self.kind = kind

    @abstractmethod
    def entries(self) -> list[Entry]:
        """Return every record."""

    def count(self) -> int:
        """Count the records."""
        return len(self.entries())

    def search(self, query: str) -> list[Entry]:
        """Return the records that have all of these words. A kind with an index uses that instead."""
        words = query.casefold().split()
        return [e for e in self.entries() if all(word in f"{e.id} {e.fields}".casefold() for word in words)]

    def more(self, entry: Entry) -> Html | None:
        """Return what there is to show besides the entry's own fields."""
        return None

    # Editing

    def can_edit(self, entry: Entry) -> bool:
        """Say whether the browser offers to edit this record."""
        return self.editable is not None

    def draft(self, entry: Entry) -> str:
        """Return the text that an edit starts from."""
        return str(entry.fields[self.editable or ""])

    def plan_edit(self, entry: Entry) -> DeletionPlan:
        """Work out what an edit will forget, because it was made from the old words."""
        return DeletionPlan()

    def edit(self, entry: Entry, text: str) -> str:
        """Store the new text, and return the id of the entry that now holds it."""
        raise InvalidInputError(f"A record of the {self.kind} store is edited only by the code that wrote it.")

    # Forgetting

    def record_ids(self, entry: Entry) -> list[str]:
        """Return the ids by which `memory.forget` knows this entry."""
        return [entry.id]

    def forget(self, entry: Entry, sources: bool = False) -> None:
        """Erase the record, and what was made from it."""
        self.memory.forgetting.forget(self.record_ids(entry), sources=sources)


def gone(entry: Entry) -> NotFoundError:
    """Make the error for an entry whose record has gone."""
    return NotFoundError(f"{entry.id} is no longer in memory. Press Refresh.")
