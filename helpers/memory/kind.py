"""What saving and forgetting need to know of a kind of memory."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from ..stores.vectors import Row
from .words import strike, text_in

R = TypeVar("R")


class Kind(ABC, Generic[R]):
    """One kind of memory: a record, the table that holds it, and perhaps a section of the prompt."""

    name: ClassVar[str]
    prefix: ClassVar[str]  # of its records' ids
    record_type: ClassVar[Any]  # a dataclass
    text_fields: ClassVar[tuple[str, ...]] = ()  # those of its fields that hold words
    has_random_ids: ClassVar[bool] = False  # otherwise a write can replace a record
    is_shared: ClassVar[bool] = False  # whether the readers of a shared scope see its records
    retells_messages: ClassVar[bool] = False  # if so, a record goes when one of its messages is withheld

    # Storing

    @abstractmethod
    def find_many(self, ids: Sequence[str]) -> dict[str, R]:
        """Return the records that have these ids. An id with no record is left out."""

    @abstractmethod
    def put(self, records: Sequence[R], vectors: Sequence[Row]) -> None:
        """Store records in place of any with their ids. Only `Scope.save` calls this, with the vectors of `embed`."""

    @abstractmethod
    def remove(self, ids: Sequence[str]) -> list[str]:
        """Delete these records and nothing else. Returns the ids that count as forgotten records."""

    def insert(self, records: Sequence[R], vectors: Sequence[Row]) -> None:
        """Do what `put` does, for records that are known to be new. A table may have a quicker way."""
        self.put(records, vectors)

    def embed(self, records: Sequence[R]) -> list[Row]:
        """Return the vectors that these records are found by, if they have any."""
        return []

    def repeated_by(self, record: R) -> R | None:
        """Return what to store if this record only repeats a stored one, or None if it says something new."""
        return None

    def id_of(self, record: Any) -> str:
        """Return a record's id."""
        return str(record.id)

    # Words

    def text_of(self, record: R) -> str:
        """Return all the words of a record."""
        return text_in([getattr(record, name) for name in self.text_fields])

    def written_in(self, record: R) -> str:
        """Return the words of a record that its writer chose, and so may have taken from a prompt."""
        return self.text_of(record)

    def without(self, record: Any, words: Collection[str]) -> R | None:
        """Return the record with these words struck out, or None if it is of no use without them."""
        struck: R = replace(record, **{name: strike(getattr(record, name), words) for name in self.text_fields})
        return struck

    def with_words_of(self, record: Any, other: R) -> R:
        """Return the record with the words of an earlier copy of it, and all else as it is now."""
        restored: R = replace(record, **{name: getattr(other, name) for name in self.text_fields})
        return restored

    def made_of(self, ids: Sequence[str]) -> dict[str, list[str]]:
        """Return the ids of the records whose words each of these shows, such as the facts of an entity."""
        return {}

    # Forgetting

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the ids of what goes too when a caller names these records, such as a fact's history."""
        return []

    def attached_to(self, ids: Collection[str]) -> list[str]:
        """Return the ids of this kind's records that exist only for those, such as their expiry times."""
        return []

    def without_parts(self, record: R) -> R | None:
        """Return what the trash copies of a record, or None if that is nothing. Its parts have copies of their own."""
        return record

    def emptied_by(self, ids: Collection[str]) -> list[str]:
        """Return the ids of this kind's records that have no part left once those go, such as an entity."""
        return []

    def in_thread(self, thread_id: str) -> list[str]:
        """Return the ids of the records that make up a thread. What was only learnt there has an origin instead."""
        return []

    def all_ids(self) -> list[str]:
        """Return every id by which a record of this kind can be known."""
        return []

    def is_statement(self, record: R) -> bool:
        """Say whether a record restates a message. Once it is forgotten, that message must not be recalled."""
        return False
