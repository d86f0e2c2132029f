"""The searchable copies of messages. The table is the record; this index can always be rebuilt from it.

A short message has one entry, under its own id. A long one has an entry for each passage: `msg_1`, `msg_1#1` and so
on. No entry holds the words of another message, so forgetting a message touches only its own.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

from langchain_core.documents import Document
from sqlalchemy import Select, select, update

from ..stores.filters import both
from ..stores.manager import StoreManager
from ..stores.tables import batches
from ..stores.vectors import Filter, Row, rank_stores
from .dialogue import MessageInfo
from .hits import Hit
from .message import Message
from .neighbours import windows_statement

PASSAGE_SIZE = 400  # characters: about three sentences
MANY_PASSAGES = 400  # a search skips the rest of a message with more, instead of going through them all

Progress = Callable[[int, int], object]  # called with the number done, and the total

_SENTENCE_END = re.compile(r"(?<=\D[.!?]\s)|(?<=[\n。！？])")  # "2. " starts an item of a list, and ends nothing


class MessageIndex:
    """Embeds messages when a search first needs them, and searches them."""

    def __init__(self, stores: StoreManager, find_messages: Callable[[Sequence[str]], dict[str, Message]]) -> None:
        self.store = stores.get_conversation_index()
        self._table = stores.get_conversational_table()
        self._find_messages = find_messages
        self._stores = stores

    def catch_up(self, skip: Collection[str] = (), progress: Progress | None = None) -> int:
        """Embed the messages that are waiting, except those in `skip`, and count them."""
        unit = self._stores.database.joined_unit(write=False)
        if unit and not unit.write:
            return 0  # whoever began this snapshot has caught up first
        waiting = [row["id"] for row in self._stores.database.query(self._unembedded) if row["id"] not in skip]
        done = 0
        for batch in batches(waiting):
            self._add(batch)
            done += len(batch)
            if progress:
                progress(done, len(waiting))
        return done

    @cached_property  # every search runs it, and building it takes longer than that
    def _unembedded(self) -> Select[Any]:
        c = self._table.c
        return select(c.id).where(c.user_id == self._stores.user_id, c.embedded == 0).order_by(c.thread_id, c.seq)

    def _add(self, ids: list[str]) -> None:
        """Embed first, which is slow, and then store the entries of the messages that have not changed meanwhile."""
        read = self._find_messages(ids)
        rows = self._embed([read[id] for id in ids if id in read])
        table = self._table
        with self._stores.transaction():
            now = self._find_messages(ids)
            unchanged = {id for id in read.keys() & now.keys() if _is_indexed_alike(now[id], read[id])}
            self.store.add_rows([row for row in rows if message_of(row.id) in unchanged])
            done = update(table).where(table.c.user_id == self._stores.user_id, table.c.id.in_(unchanged))
            self._stores.database.execute(done.values(embedded=1))

    def _embed(self, messages: Sequence[Message]) -> list[Row]:
        entries = [entry for message in messages for entry in _entries(message)]
        texts = [text for _, text, _ in entries]
        return self.store.embed_rows(texts, [about for _, _, about in entries], ids=[id for id, _, _ in entries])

    def drop(self, ids: Sequence[str]) -> None:
        """Remove every entry of these messages."""
        firsts = self.store.get_by_ids(ids)
        self.store.delete([entry_id(str(f.id), n) for f in firsts for n in range(f.metadata.get("_passages", 1))])

    def snapshot(self, query: str) -> AbstractContextManager[None]:
        """Embed a query, and then let the reads of one search share a transaction."""
        if query.strip():
            self._stores.embeddings.embed_query(query)
        return self._stores.database.unit_of_work(self._stores.user_id, write=False)

    def search(self, query: str, k: int, filter: Filter | None, strategy: Any, skip: Collection[str] = ()) -> list[Hit]:
        """Return the `k` best messages that are not in `skip`. A message scores what its best passage does."""
        depth = k + len(skip) if k else 0
        best: dict[str, tuple[str, dict[str, float]]] = {}
        while True:
            ranked = rank_stores([self.store], query, depth, filter, strategy)
            for document, parts, _ in ranked:
                if (id := message_of(str(document.id))) not in skip:
                    best.setdefault(id, (str(document.id), parts))
            if len(best) >= k or len(ranked) < depth:
                return self.hits(dict(list(best.items())[:k]))
            depth, filter = self.past_long_messages((str(each.document.id) for each in ranked), depth, filter)

    def past_long_messages(self, found: Iterable[str], depth: int, filter: Filter | None) -> tuple[int, Filter | None]:
        """Return a depth and a filter that reach other messages, when the entries of a few took up all the places."""
        [(commonest, _)] = Counter(map(message_of, found)).most_common(1)
        for entry in self.store.get_by_ids([commonest]):
            if (count := entry.metadata.get("_passages", 1)) > max(4 * depth, MANY_PASSAGES):
                return depth, both(filter, {"_passages": {"$ne": count}})
        return 4 * depth, filter

    def windows(self, ids: Sequence[str]) -> dict[str, list[MessageInfo]]:
        """Return each of these messages with its neighbours in its thread, in the order in which they were written."""
        rows: list[Any] = []
        statement = windows_statement(self._table)
        for batch in batches(ids):
            with self._stores.database.transaction(write=False) as connection:
                rows += connection.execute(statement, {"ids": batch, "owner": self._stores.user_id})
        return {id: [MessageInfo._make(row[1:]) for row in window] for id, window in groupby(rows, itemgetter(0))}

    def hits(self, best: dict[str, tuple[str, dict[str, float]]]) -> list[Hit]:
        """Fetch messages. `best` gives each one's id, the entry that it was found by, and the parts of its score."""
        messages = self._find_messages(list(best))
        long = [best[id][0] for id, message in messages.items() if len(message.content) > PASSAGE_SIZE]
        entries = {entry.id: entry for entry in self.store.get_by_ids(long)}
        hits = []
        for id, (entry, parts) in best.items():
            message = messages.get(id)
            if message and message.content and not message.content.isspace() and not message.is_withheld:
                passage = _passage_in(entries[entry], message) if entry in entries else None
                hits.append(Hit(id, message.content, sum(parts.values()), _details(message), parts, passage))
        return hits


def passages(text: str, size: int = PASSAGE_SIZE) -> list[str]:
    """Cut a text into runs of whole sentences, of about equal length. A short text is one run, and a blank one none.

    One vector for a whole essay would be near to nothing that the essay says.
    """
    if len(text) <= size:
        return [text] if text.strip() else []
    even = len(text) / math.ceil(len(text) / size)
    runs = [""]
    for sentence in _SENTENCE_END.split(text):
        if len(runs[-1]) >= even or len(runs[-1]) + len(sentence) > size:
            runs.append("")
        runs[-1] += sentence
    return [piece.strip() for run in runs for piece in _within(run, size) if piece.strip()]


def _within(run: str, size: int) -> list[str]:
    """A sentence that is too long by itself is cut between words, or anywhere if it has no spaces."""
    return [run] if len(run) <= size else re.findall(rf"(?s)\S.{{0,{size - 1}}}(?!\S)|\S{{{size}}}", run)


def entry_id(message_id: str, passage: int) -> str:
    """Return the id under which one passage of a message is indexed."""
    return f"{message_id}#{passage}" if passage else message_id


def message_of(entry_id: str) -> str:
    """Return the id of the message that an entry belongs to."""
    return entry_id.partition("#")[0]


def _passage_in(entry: Document, message: Message) -> str | None:
    """Return the passage that an entry holds, unless it is the whole message."""
    if entry.metadata.get("_passages", 1) == 1:
        return None
    return entry.page_content.removeprefix(f"{message.name}: " if message.name else "")


def hit_of(message: Message) -> Hit:
    """Return a message that no search has found, in the form of a hit."""
    return Hit(message.id, message.content, 0.0, _details(message), passage=message.content[:PASSAGE_SIZE])


def _details(message: Message) -> dict[str, Any]:
    """Return a hit's metadata, which is also what filters test."""
    about = {"thread_id": message.thread_id, "role": message.role, "name": message.name}
    return {**message.metadata, **about, "timestamp": message.timestamp.isoformat()}


def _is_indexed_alike(one: Message, other: Message) -> bool:
    return one == other or _entries(one) == _entries(other)


def _entries(message: Message) -> list[tuple[str, str, dict[str, Any]]]:
    """Return ids, texts and metadata. The text has the speaker's name, as questions say "Ana" where she said "I"."""
    parts = [] if message.is_withheld else passages(message.content)
    speaker = f"{message.name}: " if message.name else ""
    about = {**_details(message), "_passages": len(parts)}
    return [(entry_id(message.id, number), speaker + part, about) for number, part in enumerate(parts)]
