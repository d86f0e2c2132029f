"""Conversational memory: every message, in a SQL table, read by thread and time."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, case, func, select

from ..checks import check_choice, check_count, check_metadata, check_name, check_text, check_time
from ..errors import InvalidInputError
from ..retrieval.dates import Period
from ..retrieval.hits import Hit
from ..retrieval.message import WITHHELD, Message
from ..retrieval.message_index import MessageIndex, Progress
from ..retrieval.messages import MIN_MESSAGE_COSINE, MessageSearch, topic_of
from ..retrieval.rerank import Reranker
from ..stores.tables import batches
from ..stores.vectors import STRATEGIES, Filter, Row, Strategy
from ..text import one_line
from .base import ThreadMemory, relevant
from .earlier import ROLES, earlier_section
from .origins import Origin, Sources
from .scope import Scope
from .sections import Section

REQUIRED = ("content", "role", "thread_id")
OPTIONAL = ("name", "timestamp", "metadata", "id", "created_at", "summary_id")
MATCHING_COSINE = 0.45  # of a message that counts as a match with few of the words
MAX_SPARE = 20  # further hits that a recall looks at, since some of the best may not be relevant


@dataclass(frozen=True)
class Thread:
    """One conversation, for a list of them."""

    id: str
    title: str  # the start of the user's first message
    updated_at: datetime  # when its latest message was said
    message_count: int
    opening_id: str = field(default="", repr=False, compare=False)  # of the message that the title is from


class ConversationMemory(ThreadMemory[Message]):
    """The messages of all of a user's threads."""

    name = "conversation"
    prefix = "msg"
    record_type = Message
    text_fields = ("content",)
    has_random_ids = True
    place = 20
    time_column = "timestamp"
    time_key = "timestamp"

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope, scope.stores.get_conversational_table())
        self._index = MessageIndex(scope.stores, self.find_many)
        self.strategy = scope.strategy

    # Writing

    def write(
        self,
        content: str,
        role: str,
        thread_id: str,
        name: str | None = None,
        timestamp: datetime | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        sources: Sequence[str] = (),
    ) -> str:
        """Append a message to a thread. It is forgotten along with any of its `sources`, as an answer is."""
        message = self._message(content, role, thread_id, name, timestamp, metadata)
        made_from = Sources.of(thread_id, sources)
        if not made_from and not made_from.shown:
            self._append([message])
            return message.id
        self._scope.save(self, [message], made_from.plus(_answers_to(message)))
        return message.id

    def write_many(self, messages: Iterable[Mapping[str, Any]]) -> list[str]:
        """Store messages in one transaction: all of them, or none. Each is a dict of `write`'s arguments.

        To restore a message, add its `id`, `created_at` and `summary_id`. An id that is already stored is skipped.
        """
        if isinstance(messages, Mapping | str) or not isinstance(messages, Iterable):
            raise InvalidInputError(f"Expected a list of messages, not a {type(messages).__name__}. Put it in one.")
        messages = list(messages)
        records = [self._numbered_message(number, message) for number, message in enumerate(messages, 1)]
        new = {record.id: record for record in records}
        with self._scope.stores.transaction():
            for id in self._ids_among([message["id"] for message in messages if message.get("id")]):
                new.pop(id, None)
            self._append(list(new.values()))
        return [record.id for record in records]

    def _append(self, messages: Sequence[Message]) -> None:
        """Store new messages that were made from nothing but the questions that they answer.

        There is no source to check, as an import may bring an answer without its question. So this skips `save`.
        """
        rows = [{**vars(message), "embedded": 0} for message in messages]
        answers = {each.id: Origin(each.thread_id, _answers_to(each)) for each in messages if _answers_to(each)}
        with self._scope.stores.transaction() if answers else nullcontext():
            self._insert(rows)
            self._scope.origins.drop_records(answers)
            self._scope.origins.insert(answers.items())
        self._scope.log_written(message.id for message in messages)

    def insert(self, records: Sequence[Message], vectors: Sequence[Row]) -> None:
        self._insert([{**vars(message), "summary_id": None, "embedded": 0} for message in records])

    def put(self, records: Sequence[Message], vectors: Sequence[Row]) -> None:
        """A message is embedded when a search first needs it. One that is withheld leaves its summary."""
        stored = self.find_many([message.id for message in records])
        self._drop_summaries(message for message in records if message.is_withheld)
        self._index.drop(list(stored))
        self.insert([message for message in records if message.id not in stored], vectors)
        for message in (each for each in records if each.id in stored):
            self._update(self.table.c.id == message.id, content=message.content, metadata=message.metadata, embedded=0)

    def _numbered_message(self, number: int, message: Mapping[str, Any]) -> Message:
        try:
            if not isinstance(message, Mapping) or not {*REQUIRED} <= message.keys() <= {*REQUIRED, *OPTIONAL}:
                got = f"the keys {list(message)}" if isinstance(message, Mapping) else f"a {type(message).__name__}"
                raise InvalidInputError(f"Got {got}. Use a dict with {REQUIRED}, and any of {OPTIONAL}.")
            return self._message(**message)
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {number}: {error} Nothing was stored.") from None

    def _message(
        self,
        content: str,
        role: str,
        thread_id: str,
        name: str | None = None,
        timestamp: datetime | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        id: str | None = None,
        created_at: datetime | str | None = None,
        summary_id: str | None = None,
    ) -> Message:
        now = self._scope.stamps.now()
        return Message(
            role=check_choice(role, ROLES, "role"),
            name=check_name(name, "name") if name else None,
            content=check_text(content, "content", blank=True),
            timestamp=now if timestamp is None else check_time(timestamp),
            metadata=check_metadata(metadata),
            thread_id=check_name(thread_id, "thread_id"),
            created_at=now if created_at is None else check_time(created_at),
            summary_id=None if summary_id is None else _check_id(summary_id, "sum"),
            id=self._scope.stamps.new_id(self.prefix) if id is None else _check_id(id, self.prefix),
        )

    # Reading

    def recent(self, thread_id: str, limit: int | None = None) -> list[Message]:
        """Return the thread's newest messages that no summary stands in for, oldest first."""
        newest = None if limit is None else check_count(limit, "limit")
        messages = self._records(self._in_thread(thread_id), self.table.c.summary_id.is_(None), newest=newest)
        return [message for message in messages if not message.is_withheld]

    def between(self, start: datetime, end: datetime, limit: int) -> list[Message]:
        """Return the first messages, of any thread, that were said from `start` until just before `end`."""
        c = self.table.c
        return self._oldest(limit, c.timestamp >= start, c.timestamp < end)

    def openings(self, start: datetime, end: datetime, limit: int) -> list[Message]:
        """Return, of each thread, the first message that was said from `start` until just before `end`."""
        c = self.table.c
        firsts = select(func.min(c.seq)).where(self._mine(c.timestamp >= start, c.timestamp < end))
        found = self._records(c.seq.in_(firsts.group_by(c.thread_id).correlate(None)), newest=limit)
        return [message for message in found if not message.is_withheld]

    def first_conversation(self, limit: int) -> list[Message]:
        """Return the first messages of the user's first conversation."""
        return [each for first in self._oldest(1) for each in self._oldest(limit, self._in_thread(first.thread_id))]

    def last_conversation(self, other_than: str | None, limit: int) -> list[Message]:
        """Return the newest messages of the thread that was last active, leaving out one thread."""
        others = [] if other_than is None else [self.table.c.thread_id != other_than]
        latest = self._records(*others, newest=1)
        found = [each for last in latest for each in self._records(self._in_thread(last.thread_id), newest=limit)]
        return [message for message in found if not message.is_withheld]

    def _oldest(self, limit: int, *conditions: ColumnElement[bool]) -> list[Message]:
        in_order = self._select(*conditions).order_by(self.table.c.timestamp, self.table.c.seq).limit(limit)
        messages = [Message(**row) for row in self._database.query(in_order)]
        return [message for message in messages if not message.is_withheld]

    def before(self, message: Message) -> Message | None:
        """Return the message that was written just before this one in its thread, if there is one."""
        c = self.table.c
        its_place = select(c.seq).where(self._mine(c.id == message.id)).correlate(None).scalar_subquery()
        return next(iter(self._records(self._in_thread(message.thread_id), c.seq < its_place, newest=1)), None)

    def section(self, messages: Sequence[Message]) -> Section:
        """Format messages for a prompt. The first of each day has its date."""
        items = []
        day = None
        for message in messages:
            said_on = message.timestamp.astimezone(self._scope.timezone).date()
            date = "" if said_on == day else f"[{said_on}] "
            items.append(f"{date}{one_line(message.speaker)}: {message.content}")
            day = said_on
        guide = "The latest messages of this thread, oldest first. Use them to work out what the user refers to."
        hits = tuple(Hit(message.id, message.content, 0.0, {"role": message.role}) for message in messages)
        return Section(self.name, "Conversation memory", guide, tuple(items), True, hits, self.place)

    def threads(self) -> list[str]:
        """Return this user's thread ids, the most recently active last."""
        thread_id = self.table.c.thread_id
        by_activity = select(thread_id).where(self._mine()).group_by(thread_id).order_by(func.max(self.table.c.seq))
        return [row["thread_id"] for row in self._database.query(by_activity)]

    def list_threads(self, limit: int | None = None) -> list[Thread]:
        """Describe this user's threads, the one with the latest message first."""
        c = self.table.c
        first = func.coalesce(func.min(case((c.role == "user", c.seq))), func.min(c.seq))
        columns = first.label("first_seq"), func.max(c.timestamp).label("latest"), func.count().label("total")
        threads = select(*columns).where(self._mine()).group_by(c.thread_id).subquery()
        openings = self._select(c.seq == threads.c.first_seq).add_columns(threads.c.latest, threads.c.total)
        newest = None if limit is None else check_count(limit, "limit")
        return [
            Thread(row["thread_id"], _title(row), row["latest"], row["total"], row["id"])
            for row in self._database.query(openings.order_by(threads.c.latest.desc(), c.seq.desc()).limit(newest))
        ]

    # Editing and deleting

    def update(self, id: str, content: str) -> Message:
        """Change what a message says. All that was made from the old words is forgotten, its answer included."""
        content = check_text(content, "content", blank=True)
        with self._forgetting.erasing():
            old = self.get(id)
            if content != old.content:
                unwithheld = old.withheld_for(old.metadata.get(WITHHELD, ()), undo=True)
                self._forgetting.edit(id, replace(unwithheld, content=content))
            return self.get(id)

    def remove(self, ids: Sequence[str]) -> list[str]:
        summary_ids = self._drop_summaries(self.find_many(ids).values())
        self._index.drop(ids)
        return super().remove(ids) + summary_ids

    def delete_thread(self, thread_id: str) -> int:
        """Delete a thread's messages, and count them. `memory.forget_thread` also erases what was learnt there."""
        with self._scope.stores.transaction():
            ids = self.in_thread(thread_id)
            self._forgetting.delete(ids)
            return len(ids)

    def _drop_summaries(self, messages: Iterable[Message]) -> list[str]:
        """Delete the summaries of these messages, so that their other messages return to the thread."""
        ids = sorted({message.summary_id for message in messages if message.summary_id})
        return self._forgetting.delete(ids) if ids else []

    # Summaries

    def mark(self, ids: Sequence[str], summary_id: str, thread_id: str) -> None:
        """Let a summary stand in for these messages: all of them, or none."""
        free = (self._in_thread(thread_id), self.table.c.summary_id.is_(None))
        with self._scope.stores.transaction():
            marked = sum(self._update(*free, self.table.c.id.in_(some), summary_id=summary_id) for some in batches(ids))
            if marked != len(ids):
                raise InvalidInputError(
                    f"{len(ids) - marked} of the {len(ids)} messages are not in thread {thread_id!r}, or already "
                    "have a summary. Nothing was marked. Read the thread again, and summarise what is left."
                )

    def unmark(self, summary_id: str) -> None:
        """Return a summary's messages to their thread's context."""
        self._update(self.table.c.summary_id == summary_id, summary_id=None)

    def summarised_by(self, summary_id: str, newest: int | None = None) -> list[Message]:
        """Return the messages that a summary stands in for."""
        return self._records(self.table.c.summary_id == summary_id, newest=newest)

    def summary_ids(self, thread_id: str) -> list[str]:
        """Return the ids of the summaries that stand in for this thread's messages, the earliest first."""
        c = self.table.c
        marked = select(c.summary_id).where(self._mine(self._in_thread(thread_id), c.summary_id.is_not(None)))
        in_order = marked.group_by(c.summary_id).order_by(func.min(c.timestamp), func.min(c.seq))
        return [row["summary_id"] for row in self._database.query(in_order)]

    # Searching

    def index(self, progress: Progress | None = None, skip: Collection[str] = ()) -> int:
        """Embed the messages that no search has needed yet, and count them. Writing one never waits for a model."""
        return self._index.catch_up(skip, progress)

    def search(
        self,
        query: str,
        k: int = 5,
        filter: Filter | None = None,
        strategy: Strategy | None = None,
        *,
        reranker: Reranker | None = None,
    ) -> list[Hit]:
        """Search all of the user's threads, summarised messages included.

        The hybrid strategy also weighs a message's neighbours, speaker and date. Only it uses `reranker`.
        """
        strategy = strategy or self.strategy
        check_choice(strategy, STRATEGIES, "search strategy")
        query = check_text(query, "The query", blank=True)
        k = check_count(k, "k", 0)
        self._index.catch_up()
        if strategy != "hybrid":
            return self._index.search(query, k, filter, strategy)
        return MessageSearch(self._index, query, self._now(), filter).hits(k, reranker)

    def recall(self, query: str, k: int = 3, skip: Collection[str] = ()) -> list[Hit]:
        """Search on behalf of a prompt: up to `k` messages that are relevant enough, leaving out the ids in `skip`."""
        if isinstance(skip, str):
            raise InvalidInputError("skip must be a list of message ids, not one string. Put it in square brackets.")
        skip = frozenset(skip)
        self._index.catch_up(skip)
        spare = min(2 * check_count(k, "k", 0), MAX_SPARE)
        return self._relevant(check_text(query, "The query", blank=True), k + spare, skip)[:k]

    def prepare_recall(self, query: str, skip: Collection[str] = ()) -> None:
        """Embed what `recall` will need, so that it does not wait for a model while it holds a connection."""
        self._index.catch_up(skip)
        if self.strategy == "hybrid":
            topic_of(self._index, query)

    def _relevant(self, query: str, k: int, skip: Collection[str]) -> list[Hit]:
        if self.strategy == "hybrid":
            topic = topic_of(self._index, query)
            return MessageSearch(self._index, query, self._now(), skip=skip, topic=topic).relevant_hits(
                k, self._scope.floor
            )
        hits = self._index.search(query, k, None, self.strategy, skip)
        return [hit for hit in hits if hit.parts.get("keywords") or hit.score >= self._scope.floor(MIN_MESSAGE_COSINE)]

    def matching(self, query: str, k: int, period: Period | None = None) -> list[Hit]:
        """Return the messages that match by themselves, whatever is around them, so that they can be counted."""
        filter = period and {"timestamp": {"$gte": _in_utc(period.start), "$lt": _in_utc(period.end)}}
        self._index.catch_up()
        hits = self._index.search(query, k, filter, "hybrid")
        return relevant(hits, query, self._scope.floor(MATCHING_COSINE))

    def _now(self) -> datetime:
        return self._scope.stamps.now().astimezone(self._scope.timezone)

    def recalled_section(self, hits: Sequence[Hit], whole: int = 0) -> Section:
        """Format recalled messages under their dates. A long one is cut to the passage that matched.

        The first `whole` of them may be twice as long, since an answer often follows the words that match.
        """
        c = self.table.c
        written: dict[str, tuple[datetime, int]] = {}
        for batch in batches([hit.id for hit in hits]):
            rows = self._database.query(select(c.id, c.timestamp, c.seq).where(self._mine(c.id.in_(batch))))
            written |= {row["id"]: (row["timestamp"], row["seq"]) for row in rows}
        return earlier_section(hits, written, whole, self._scope.timezone)


def _in_utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()


def _answers_to(message: Message) -> tuple[str, ...]:
    """An answer has the id of its question under "to" in its metadata."""
    to = message.metadata.get("to")
    return (to,) if isinstance(to, str) and re.fullmatch(r"msg_\w{1,60}", to, re.ASCII) else ()


def _title(row: Mapping[str, Any]) -> str:
    return "" if WITHHELD in row["metadata"] else one_line(row["content"], 60)


def _check_id(id: object, prefix: str) -> str:
    if not isinstance(id, str) or not re.fullmatch(rf"{prefix}_\w{{1,60}}", id, re.ASCII):
        raise InvalidInputError(f"{id!r} cannot be this id. Use {prefix}_ and up to 60 letters and digits.")
    return id
