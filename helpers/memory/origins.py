"""Provenance: where each derived record came from. Forgetting and editing follow this one table.

An origin is one occasion on which a record was made: a thread, and the records that it was made from, its sources.
An origin ends when its thread or any one of its sources is forgotten. A record goes when its last origin ends.
"""

import json
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import regex
from sqlalchemy import ColumnElement, and_, bindparam, delete, insert, select

from ..checks import check_name
from ..errors import ForgottenError, InvalidInputError
from ..stamps import content_id
from ..stores.tables import batches
from ..text import SMALL_TALK, STOP_WORDS, UNSPACED_LETTER, words

if TYPE_CHECKING:
    from .manager import MemoryManager

NO_SOURCE = "-"  # in the row of an origin that has none
RECORD_ID = re.compile(r"(?<![A-Za-z])[a-z]+_[0-9a-f]{16}(?![0-9a-f])")

UNSPACED = regex.compile(UNSPACED_LETTER, regex.V1)
PHRASE_WITHOUT_SPACES = 5  # characters, in a script such as Chinese

_AS_READ: ContextVar[Sequence[dict[str, str]]] = ContextVar("the texts of records as they were read", default=())


@dataclass(frozen=True)
class Origin:
    """A thread, and the ids of the sources. What a program wrote directly has neither, so that origin never ends."""

    thread_id: str | None = None
    message_ids: tuple[str, ...] = ()  # mostly messages; a tool call also names the records that it quotes

    @classmethod
    def of(cls, thread_id: str | None, message_ids: Sequence[str] = ()) -> Self:
        """Check a caller's arguments, and make an origin of them."""
        if not isinstance(message_ids, list | tuple):
            raise InvalidInputError(f"message_ids must be a list of ids, not {type(message_ids).__name__}.")
        if message_ids and thread_id is None:
            raise InvalidInputError("message_ids came without a thread_id. Give the thread that they are in.")
        thread_id = None if thread_id is None else check_name(thread_id, "thread_id")
        return cls(thread_id, tuple(check_name(id, "A message id") for id in message_ids))

    @property
    def id(self) -> str:
        return content_id("origin", self.thread_id, sorted(set(self.message_ids)))

    def with_sources(self, ids: Iterable[str]) -> "Origin":
        """Return this origin with more sources."""
        return Origin(self.thread_id, tuple(dict.fromkeys([*self.message_ids, *ids])))


Link = tuple[str, str]  # a record's id, and the id of one of its origins


class Origins:
    """One user's origins. Write a record and its origin in one transaction, so that no forgetting comes between."""

    def __init__(self, memory: "MemoryManager") -> None:
        self._memory = memory
        self._database = memory.stores.database
        self._table = memory.stores.get_tables()["origin"]

    def add(self, ids: Sequence[str], origin: Origin) -> None:
        """Give these records one more origin. If one of its sources has gone, raise `ForgottenError`."""
        with self._memory.stores.transaction():
            self.check(origin.message_ids)
            # An answer that only repeats a record is no new origin of it: each would keep the other alive.
            earlier = self.of(origin.message_ids)
            echoed = {id for origins in earlier.values() for each in origins for id in each.message_ids}
            c = self._table.c
            known = {row["record_id"] for row in self._rows(and_(c.record_id.in_(ids), c.origin_id == origin.id))}
            new = [id for id in dict.fromkeys(ids) if id not in known]
            self.insert((id, origin) for id in new if not (id in echoed and self.has_any(id)))

    def replace(self, id: str, origin: Origin) -> None:
        """Make this a record's only origin, because all of its content now comes from there."""
        self.check(origin.message_ids)
        self.drop_records([id])
        self.insert([(id, origin)])

    def note(self, id: str, thread_id: str | None, message_ids: Sequence[str] = ()) -> str:
        """Have a record that you have stored forgotten along with this thread, or any of these messages.

        It stays for as long as it has another origin. Returns `id`.
        """
        origin = Origin.of(thread_id, message_ids)
        if origin.thread_id is None:
            return id
        try:
            with self._memory.stores.transaction():
                self.drop([(id, Origin().id), (id, Origin(origin.thread_id).id)])  # this says more than those did
                self.add([check_name(id, "id")], origin)
        except ForgottenError:
            if not self.has_any(id):
                self._memory.forgetting.delete([id])
            raise
        return id

    def insert(self, origins: Iterable[tuple[str, Origin]]) -> None:
        """Store origins that are known to be new, each with its record's id. Their sources are not checked."""
        rows = []
        for id, origin in origins:
            row = {"user_id": self._memory.user_id, "record_id": id, "origin_id": origin.id}
            for source_id in dict.fromkeys(origin.message_ids or [NO_SOURCE]):
                rows.append({**row, "thread_id": origin.thread_id, "source_id": source_id})
        if rows:
            with self._database.transaction() as connection:
                statement = insert(self._table)
                if connection.dialect.use_insertmanyvalues:  # with RETURNING, SQLAlchemy sends one statement for all
                    statement = statement.returning(self._table.c.seq)
                connection.execute(statement, rows)

    def check(self, source_ids: Iterable[str]) -> None:
        """Raise `ForgottenError` if a source has gone, or has been edited since `as_read` saw it.

        Ids from another system, such as "slack-1017", pass unchecked.
        """
        read = ChainMap(*_AS_READ.get())
        ours = [id for id in source_ids if (id in read or RECORD_ID.fullmatch(id)) and self._memory.kind_of(id)]
        found = self._memory.find_many(ours, shared=True)
        for id in ours:
            kind = self._memory.kind_of(id)
            if id not in found or (kind and id in read and kind.has_changed(found[id], read[id])):
                raise ForgottenError(
                    f"{id} has been forgotten or edited, so what was made from it was not stored. "
                    "Check the id, or start again from what the memory holds now."
                )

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
        one = select(c.seq).where(c.user_id == self._memory.user_id, c.record_id == id).limit(1)
        return bool(self._database.query(one))

    def behind(self, ids: Sequence[str], text: str, known: str) -> list[str]:
        """Return the records that `text` repeats at second hand, by way of these answers, workflows or tool results.

        One of these that has no origin stands for itself. It may have been forgotten a moment ago.
        """
        memory = self._memory
        origins = self.of(ids)
        sources = [source for id in ids for origin in origins[id] for source in origin.message_ids]
        repeated = [id for id in ids if not origins[id]]
        for id, record in memory.find_many(sources, shared=True).items():
            if getattr(record, "is_withheld", False) or not repeats(text, words_of(record), known):
                continue
            if memory.kind_of(id) is memory.tool_log:
                repeated += self.behind([id], text, known)
            elif getattr(record, "role", None) != "assistant":
                repeated.append(id)
        return repeated

    def naming(self, source_ids: Iterable[str]) -> list[Link]:
        """Find the origins that have one of these sources."""
        return _links(row for batch in batches(source_ids) for row in self._rows(self._table.c.source_id.in_(batch)))

    def in_thread(self, thread_id: str) -> list[Link]:
        """Find the origins in a thread."""
        return _links(self._rows(self._table.c.thread_id == thread_id))

    def users_naming(self, source_ids: Iterable[str]) -> set[str]:
        """Find every user who has a record that was made from one of these. Only shared records need this."""
        c = self._table.c
        statements = [select(c.user_id).distinct().where(c.source_id.in_(batch)) for batch in batches(source_ids)]
        return {row["user_id"] for statement in statements for row in self._database.query(statement)}

    def drop(self, links: Iterable[Link]) -> None:
        """Delete these origins."""
        c = self._table.c
        chosen = (c.user_id == self._memory.user_id, c.record_id == bindparam("one"), c.origin_id == bindparam("two"))
        if rows := [{"one": record_id, "two": origin_id} for record_id, origin_id in links]:
            with self._database.transaction() as connection:
                connection.execute(delete(self._table).where(*chosen), rows)

    def drop_records(self, ids: Iterable[str]) -> None:
        """Delete all the origins of these records."""
        c = self._table.c
        for batch in batches(ids):
            self._database.execute(delete(self._table).where(c.user_id == self._memory.user_id, c.record_id.in_(batch)))

    def _rows(self, condition: ColumnElement[bool]) -> list[dict[str, Any]]:
        rows = self._database.query(select(self._table).where(self._table.c.user_id == self._memory.user_id, condition))
        return sorted(rows, key=lambda row: row["seq"])


@contextmanager
def as_read(*texts: dict[str, str]) -> Iterator[None]:
    """Refuse, inside the block, any write that names one of these records if it no longer says what was read.

    A model takes seconds to reply, and a record can be edited meanwhile. Each dict maps ids to texts.
    """
    token = _AS_READ.set((*texts, *_AS_READ.get()))
    try:
        yield
    finally:
        _AS_READ.reset(token)


def expect_change(id: str) -> None:
    """Tell `as_read` that the reader is changing this record itself, so that the change is no reason to refuse."""
    for texts in _AS_READ.get():
        texts.pop(id, None)


def words_of(record: object) -> str:
    """Return what a record of any kind says, without its ids, times and labels."""
    labels = ("role", "kind", "type", "status", "importance", "source", "metadata", "key", "refers_to")
    values = [value for name, value in vars(record).items() if not name.endswith("id") and name not in labels]
    return " ".join(str(value) for value in values if isinstance(value, str | list | dict)).replace("\\n", " ")


def ids_in(value: object) -> list[str]:
    """Return the record ids that a text or a JSON value mentions."""
    text = json.dumps(value, default=str).replace("\\n", " ").replace("\\t", " ")
    return list(dict.fromkeys(RECORD_ID.findall(text)))


class NewWords:
    """What a text says beyond `known`. It is worked out once, as an answer is compared with hundreds of records."""

    def __init__(self, text: str, known: str = "") -> None:
        in_order = _content_words(text)
        self._known = set(_content_words(known))
        self._words = set(in_order) - self._known
        self._pairs = set(pairwise(in_order))

    def repeat(self, source: str, *, codes_only: bool = False) -> bool:
        """Say whether they share with `source` a code, a phrase, or half of the words of the shorter text."""
        in_order = _content_words(source)
        theirs = set(in_order) - self._known
        shared = self._words & theirs
        if any(map(_is_code, shared)):
            return True
        if codes_only or not shared:
            return False
        has_phrase = any(shared.intersection(pair) for pair in self._pairs.intersection(pairwise(in_order)))
        return has_phrase or min(len(self._words), len(theirs)) <= 2 * len(shared)


def repeats(text: str, source: str, known: str = "", *, codes_only: bool = False) -> bool:
    """Say whether `text` repeats something from `source` that is not in `known`. A paraphrase is not noticed."""
    return NewWords(text, known).repeat(source, codes_only=codes_only)


def _content_words(text: str) -> list[str]:
    """Return the words that carry meaning. A run without spaces is cut into pieces, of which two make a phrase."""
    size = PHRASE_WITHOUT_SPACES - 1
    found = []
    for word in words(RECORD_ID.sub("", text)):
        if len(word) > size and UNSPACED.match(word):
            found += [word[start : start + size] for start in range(len(word) - size + 1)]
        elif word not in STOP_WORDS and word not in SMALL_TALK:
            found.append(word)
    return found


def codes_in(text: str) -> set[str]:
    """Return the words of a text that look like a code: four or more characters with a digit, but not a year."""
    return set(filter(_is_code, words(RECORD_ID.sub("", text))))


def _is_code(word: str) -> bool:
    is_year = re.fullmatch(r"(19|20)\d\d", word)
    return len(word) >= 4 and any(map(str.isdigit, word)) and not is_year


def _links(rows: Iterable[Mapping[str, Any]]) -> list[Link]:
    return list(dict.fromkeys((row["record_id"], row["origin_id"]) for row in rows))
