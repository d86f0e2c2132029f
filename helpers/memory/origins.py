"""Provenance: what each record was made from. Forgetting follows this table, and nothing else deletes a record.

An origin is one occasion on which a record was made: a thread, and the records that it was made from, its sources.
An origin ends when its thread or any one of its sources is forgotten. A record goes when its last origin ends.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, select

from ..checks import check_name
from ..errors import InvalidInputError
from ..stamps import content_id
from ..stores.manager import StoreManager
from ..stores.tables import batches

NO_SOURCE = "-"  # in the row of an origin that has none
RECORD_ID = re.compile(r"(?<![A-Za-z])[a-z]+_[0-9a-f]{16}(?![0-9a-f])")

Link = tuple[str, str]  # a record's id, and the id of one of its origins


@dataclass(frozen=True)
class Origin:
    """A thread, and the ids of the sources. What a program wrote directly has neither, so that origin never ends."""

    thread_id: str | None = None
    message_ids: tuple[str, ...] = ()  # mostly messages; a workflow also names its tool calls

    @property
    def id(self) -> str:
        return content_id("origin", self.thread_id, sorted(set(self.message_ids)))

    def with_sources(self, ids: Iterable[str]) -> "Origin":
        """Return this origin with more sources."""
        return Origin(self.thread_id, tuple(dict.fromkeys([*self.message_ids, *ids])))


class Sources(list[str]):
    """The ids of what a write is made from. It can be passed wherever a list of `message_ids` can.

    A model takes seconds to reply, and memory can change meanwhile. So this also has what the model saw.
    """

    def __init__(
        self,
        ids: Iterable[str] = (),
        thread_id: str | None = None,
        *,
        read: Mapping[str, str] | None = None,
        shown: Mapping[str, str] | None = None,
        quoted: Mapping[str, str] | None = None,
        given: str = "",
    ) -> None:
        super().__init__(dict.fromkeys(ids))
        self.thread_id = thread_id
        self.read = dict(read or {})  # their texts. If one has other words now, the write is refused.
        self.shown = dict(shown or {})  # other records in the prompt, whose words the write may echo
        self.quoted = dict(quoted or {})  # the records that a tool's result quotes
        self.given = given  # text in the prompt that came from no record, such as the system prompt

    @classmethod
    def of(cls, thread_id: str | None, message_ids: Sequence[str] = ()) -> "Sources":
        """Check a caller's arguments, and make sources of them."""
        if not isinstance(message_ids, list | tuple):
            raise InvalidInputError(f"message_ids must be a list of ids, not {type(message_ids).__name__}.")
        if message_ids and thread_id is None:
            raise InvalidInputError("message_ids came without a thread_id. Give the thread that they are in.")
        for id in message_ids:
            check_name(id, "A message id")
        return cls(thread_id=None if thread_id is None else check_name(thread_id, "thread_id")).plus(message_ids)

    def plus(self, ids: Iterable[str] = (), **changes: Any) -> "Sources":
        """Return a copy that has these ids too, and these other changes. Other `Sources` bring what they have seen."""
        seen: dict[str, Any] = {**vars(ids if isinstance(ids, Sources) else self), "thread_id": self.thread_id}
        return Sources([*self, *ids], **seen | changes)

    @property
    def origin(self) -> Origin:
        """What is stored of these sources."""
        return Origin(self.thread_id, tuple(self))


class Origins:
    """One user's rows of the table of origins."""

    def __init__(self, stores: StoreManager) -> None:
        self._user_id = stores.user_id
        self._database = stores.database
        self._table = stores.get_tables()["origin"]

    def insert(self, origins: Iterable[tuple[str, Origin]]) -> None:
        """Store origins that are known to be new, each with its record's id."""
        rows = []
        for id, origin in origins:
            row = {"user_id": self._user_id, "record_id": id, "origin_id": origin.id, "thread_id": origin.thread_id}
            rows += [{**row, "source_id": source} for source in dict.fromkeys(origin.message_ids or [NO_SOURCE])]
        self._database.insert(self._table, rows)

    def add(self, id: str, origin: Origin) -> None:
        """Give a record one more origin, unless it has that one."""
        c = self._table.c
        if not self._rows(c.record_id == id, c.origin_id == origin.id):
            self.insert([(id, origin)])

    def of(self, ids: Iterable[str]) -> dict[str, list[Origin]]:
        """Return the origins of each of these records, oldest first."""
        sources: dict[tuple[str, str, str | None], list[str]] = defaultdict(list)
        for batch in batches(ids):
            for row in self._rows(self._table.c.record_id.in_(batch)):
                sources[row["record_id"], row["origin_id"], row["thread_id"]].append(row["source_id"])
        origins = defaultdict(list)
        for (id, _, thread_id), source_ids in sources.items():
            origins[id].append(Origin(thread_id, tuple(each for each in source_ids if each != NO_SOURCE)))
        return origins

    def has_any(self, id: str) -> bool:
        """Say whether a record has an origin, without reading them all."""
        c = self._table.c
        return bool(self._database.query(select(c.seq).where(c.user_id == self._user_id, c.record_id == id).limit(1)))

    def naming(self, source_ids: Iterable[str]) -> list[Link]:
        """Find the origins that have one of these sources."""
        return _links(row for batch in batches(source_ids) for row in self._rows(self._table.c.source_id.in_(batch)))

    def all(self) -> list[Link]:
        """Find every origin."""
        return _links(self._rows())

    def in_thread(self, thread_id: str) -> list[Link]:
        """Find the origins in a thread."""
        return _links(self._rows(self._table.c.thread_id == thread_id))

    def drop(self, links: Iterable[Link]) -> None:
        """Delete these origins."""
        c = self._table.c
        chosen = (c.user_id == self._user_id, c.record_id == bindparam("one"), c.origin_id == bindparam("two"))
        if rows := [{"one": record_id, "two": origin_id} for record_id, origin_id in links]:
            with self._database.transaction() as connection:
                connection.execute(delete(self._table).where(*chosen), rows)

    def drop_records(self, ids: Iterable[str]) -> None:
        """Delete all the origins of these records."""
        c = self._table.c
        for batch in batches(ids):
            self._database.execute(delete(self._table).where(c.user_id == self._user_id, c.record_id.in_(batch)))

    def _rows(self, *conditions: ColumnElement[bool]) -> list[dict[str, Any]]:
        rows = self._database.query(select(self._table).where(self._table.c.user_id == self._user_id, *conditions))
        return sorted(rows, key=lambda row: row["seq"])


def ids_in(value: object) -> list[str]:
    """Return the record ids that a text or a JSON value mentions."""
    text = json.dumps(value, default=str).replace("\\n", " ").replace("\\t", " ")
    return list(dict.fromkeys(RECORD_ID.findall(text)))


def _links(rows: Iterable[Mapping[str, Any]]) -> list[Link]:
    return list(dict.fromkeys((row["record_id"], row["origin_id"]) for row in rows))
