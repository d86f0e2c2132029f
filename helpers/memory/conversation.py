"""Conversational memory: every message, in a SQL table, read by thread and time."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from sqlalchemy import case, func, select

from ..checks import check_choice, check_count, check_metadata, check_name, check_text, check_time
from ..errors import InvalidInputError
from ..stores.tables import batches
from ..stores.vectors import STRATEGIES, Filter, Strategy
from ..text import one_line
from .base import Hit, Section, ThreadMemory, bullet
from .message_index import WITHHELD, MessageIndex, Progress
from .origins import Origin

if TYPE_CHECKING:
    from .manager import MemoryManager

ROLES = ("user", "assistant", "system", "tool")
REQUIRED = ("content", "role", "thread_id")
OPTIONAL = ("name", "timestamp", "metadata", "id", "created_at", "summary_id")
MIN_MESSAGE_COSINE = 0.3  # below this, meaning alone does not earn an old message a place in a prompt
MAX_SPARE = 20  # further hits that a recall looks at, since some of the best may not be relevant
SHOWN_WHOLE = 600  # characters. Showing one passage of a shorter message saves little, and may lose its point.
EARLIER_PLACE = 40
EARLIER_GUIDE = (
    "Excerpts from earlier conversations, under their dates, oldest first. A name alone is a user's. "
    "If two disagree, the later holds."
)


@dataclass(frozen=True)
class Message:
    """One message of a thread."""

    id: str
    thread_id: str
    role: str
    name: str | None  # the speaker's
    content: str
    timestamp: datetime  # when it was said
    metadata: dict[str, Any]
    created_at: datetime  # when it was stored
    summary_id: str | None  # the summary that stands in for it, if any

    @property
    def speaker(self) -> str:
        return f"{self.role} ({self.name})" if self.name else self.role

    @property
    def is_withheld(self) -> bool:
        """Whether it stated a fact that has been forgotten. It is then in no prompt and no search."""
        return WITHHELD in self.metadata


@dataclass(frozen=True)
class Thread:
    """One conversation, for a list of them."""

    id: str
    title: str  # the start of the user's first message
    updated_at: datetime  # when its latest message was said
    message_count: int


@dataclass(frozen=True)
class EarlierMessages(Section):
    """Recalled messages. The best are kept, and are then shown in the order of time, with each date written once."""

    times: tuple[tuple[datetime, int], ...] = field(default=(), compare=False, repr=False)  # with `seq`, for ties

    def lines(self, items: Sequence[str]) -> Iterator[str]:
        days = set()
        for item in items:
            day, _, said = item.partition(" ")
            yield bullet(said) if day in days else f"{day}\n{bullet(said)}"
            days.add(day)

    def in_reading_order(self) -> Sequence[str]:
        return [item for _, item in sorted(zip(self.times, self.items, strict=False))]  # a budget drops the last items


class ConversationMemory(ThreadMemory[Message]):
    """The messages of all of a user's threads."""

    name = "conversation"
    prefix = "msg"
    record_type = Message
    in_prompts = "Conversation memory has the latest messages of this thread, with what its tools returned."
    place = 20
    time_column = "timestamp"
    time_key = "timestamp"

    def __init__(self, memory: "MemoryManager") -> None:
        super().__init__(memory, memory.stores.get_conversational_table())
        self._index = MessageIndex(self, memory.stores)
        self.strategy = memory.strategy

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
        row = self._row(content, role, thread_id, name, timestamp, metadata)
        origin = Origin.of(thread_id, sources).with_sources(_answers_to(row))
        if not origin.message_ids:
            self._insert([row])
            return str(row["id"])
        with self._memory.stores.transaction():
            self._memory.origins.check(sources)
            self._insert([row])
            self._memory.origins.insert([(row["id"], origin)])
        return str(row["id"])

    def write_many(self, messages: Iterable[Mapping[str, Any]]) -> list[str]:
        """Store messages in one transaction: all of them, or none. Each is a dict of `write`'s arguments.

        To restore a message, add its `id`, `created_at` and `summary_id`. An id that is already stored is skipped.
        """
        if isinstance(messages, Mapping | str) or not isinstance(messages, Iterable):
            raise InvalidInputError(f"Expected a list of messages, not a {type(messages).__name__}. Put it in one.")
        messages = list(messages)
        rows = [self._numbered_row(number, message) for number, message in enumerate(messages, 1)]
        new = {row["id"]: row for row in rows}
        with self._memory.stores.transaction():
            for id in self._ids_among([message["id"] for message in messages if message.get("id")]):
                new.pop(id, None)
            self._insert(list(new.values()))
            answers = {id: Origin(row["thread_id"], _answers_to(row)) for id, row in new.items() if _answers_to(row)}
            self._memory.origins.drop_records(answers)
            self._memory.origins.insert(answers.items())
        return [row["id"] for row in rows]

    def put(self, record: Message) -> None:
        self._insert([{**vars(record), "summary_id": None, "embedded": 0}])

    def _numbered_row(self, number: int, message: Mapping[str, Any]) -> dict[str, Any]:
        try:
            if not isinstance(message, Mapping) or not {*REQUIRED} <= message.keys() <= {*REQUIRED, *OPTIONAL}:
                got = f"the keys {list(message)}" if isinstance(message, Mapping) else f"a {type(message).__name__}"
                raise InvalidInputError(f"Got {got}. Use a dict with {REQUIRED}, and any of {OPTIONAL}.")
            return self._row(**message)
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {number}: {error} Nothing was stored.") from None

    def _row(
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
    ) -> dict[str, Any]:
        now = self._memory.stamps.now()
        return {
            "role": check_choice(role, ROLES, "role"),
            "name": check_name(name, "name") if name else None,
            "content": check_text(content, "content", blank=True),
            "timestamp": now if timestamp is None else check_time(timestamp),
            "metadata": check_metadata(metadata),
            "thread_id": check_name(thread_id, "thread_id"),
            "created_at": now if created_at is None else check_time(created_at),
            "summary_id": None if summary_id is None else _check_id(summary_id, "sum"),
            "id": self._memory.stamps.new_id(self.prefix) if id is None else _check_id(id, self.prefix),
            "embedded": 0,
        }

    # Reading

    def recent(self, thread_id: str, limit: int | None = None) -> list[Message]:
        """Return the thread's newest messages that no summary stands in for, oldest first."""
        newest = None if limit is None else check_count(limit, "limit")
        messages = self._records(self._in_thread(thread_id), self.table.c.summary_id.is_(None), newest=newest)
        return [message for message in messages if not message.is_withheld]

    def section(self, messages: Sequence[Message]) -> Section:
        """Format messages for a prompt. The first of each day has its date."""
        items = []
        day = None
        for message in messages:
            said_on = message.timestamp.astimezone(self._memory.timezone).date()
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
            Thread(row["thread_id"], _title(row), row["latest"], row["total"])
            for row in self._database.query(openings.order_by(threads.c.latest.desc(), c.seq.desc()).limit(newest))
        ]

    # Editing and deleting

    def update(self, id: str, content: str) -> Message:
        """Change what a message says. All that was made from the old words is forgotten, its answer included."""
        content = check_text(content, "content", blank=True)
        with self._memory.forgetting.erasing():
            old = self.get(id)
            if content != old.content:
                self._memory.forgetting.forget_derived([id])
                self._drop_summaries([old])
                self._rewrite(old, content, withheld_for=())
            return self.get(id)

    def has_changed(self, record: Message, text: str) -> bool:
        return record.content != text or record.is_withheld

    def withhold(self, reasons: Mapping[str, Sequence[str]]) -> None:
        """Keep messages out of every prompt and search. `reasons` has the ids of the facts that each stated."""
        messages = self.find_many(list(reasons)).values()
        self._drop_summaries(messages)
        for message in messages:
            self._rewrite(message, message.content, {*message.metadata.get(WITHHELD, ()), *reasons[message.id]})

    def stop_withholding(self, reasons: Mapping[str, Sequence[str]]) -> None:
        """Undo `withhold`. A message that has another reason stays withheld."""
        for message in self.find_many(list(reasons)).values():
            self._rewrite(message, message.content, {*message.metadata.get(WITHHELD, ())} - {*reasons[message.id]})

    def _rewrite(self, message: Message, content: str, withheld_for: Collection[str]) -> None:
        metadata = {key: value for key, value in message.metadata.items() if key != WITHHELD}
        if withheld_for:
            metadata[WITHHELD] = sorted(withheld_for)
        self._index.drop([message.id])
        self._update(self.table.c.id == message.id, content=content, metadata=metadata, embedded=0)

    def remove(self, ids: Sequence[str]) -> list[str]:
        summary_ids = self._drop_summaries(self.find_many(ids).values())
        self._index.drop(ids)
        return super().remove(ids) + summary_ids

    def delete_thread(self, thread_id: str) -> int:
        """Delete a thread's messages, and count them. `memory.forget_thread` also erases what was learnt there."""
        with self._memory.stores.transaction():
            ids = self.in_thread(thread_id)
            self._memory.forgetting.delete(ids)
            return len(ids)

    def _drop_summaries(self, messages: Iterable[Message]) -> list[str]:
        """Delete the summaries of these messages, so that their other messages return to the thread."""
        return self._memory.summaries.remove(sorted({message.summary_id for message in messages if message.summary_id}))

    # Summaries

    def mark(self, ids: Sequence[str], summary_id: str, thread_id: str) -> None:
        """Let a summary stand in for these messages: all of them, or none."""
        free = (self._in_thread(thread_id), self.table.c.summary_id.is_(None))
        with self._memory.stores.transaction():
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
        self, query: str, k: int = 5, filter: Filter | None = None, strategy: Strategy | None = None
    ) -> list[Hit]:
        """Search all of the user's threads, summarised messages included."""
        strategy = strategy or self.strategy
        check_choice(strategy, STRATEGIES, "search strategy")
        self._index.catch_up()
        return self._index.search(query, check_count(k, "k", 0), filter, strategy)

    def already_indexed(self, query: str, k: int = 5) -> list[Hit]:
        """Search by keyword among the messages that an earlier search has indexed. Nothing is embedded."""
        return self._index.search(query, k, None, "keyword")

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

    def _relevant(self, query: str, k: int, skip: Collection[str]) -> list[Hit]:
        hits = self._index.search(query, k, None, self.strategy, skip)
        return [hit for hit in hits if hit.parts.get("keywords") or hit.score >= MIN_MESSAGE_COSINE]

    def recalled_section(self, hits: Sequence[Hit], whole: int = 0) -> Section:
        """Format recalled messages under their dates. A long one is cut to the passage that matched.

        The first `whole` of them may be twice as long, since an answer often follows the words that match.
        """
        c = self.table.c
        written: dict[str, tuple[datetime, int]] = {}
        for batch in batches([hit.id for hit in hits]):
            rows = self._database.query(select(c.id, c.timestamp, c.seq).where(self._mine(c.id.in_(batch))))
            written |= {row["id"]: (row["timestamp"], row["seq"]) for row in rows}
        hits = tuple(hit for hit in hits if hit.id in written)
        limits = [2 * SHOWN_WHOLE if rank < whole else SHOWN_WHOLE for rank in range(len(hits))]
        items = tuple(_as_recalled(hit, limit, self._memory.timezone) for hit, limit in zip(hits, limits, strict=True))
        times = tuple(written[hit.id] for hit in hits)
        return EarlierMessages("earlier", "Earlier messages", EARLIER_GUIDE, items, False, hits, EARLIER_PLACE, times)


def _as_recalled(hit: Hit, limit: int, timezone: tzinfo) -> str:
    about = hit.metadata
    day = datetime.fromisoformat(about["timestamp"]).astimezone(timezone).date()
    said = f"… {hit.passage} …" if hit.passage and len(hit.text) > limit else hit.text
    return f"[{day}] {_short_speaker(about['role'], about['name'])}: {said}"


def _short_speaker(role: str, name: str | None) -> str:
    """A user's name stands alone only if it is one plain word that cannot pass for a role."""
    if not name:
        return role
    is_plain = name.isascii() and name.isalpha() and name.lower() not in ROLES
    return name if role == "user" and is_plain else one_line(f"{role} ({name})")


def _answers_to(row: Mapping[str, Any]) -> tuple[str, ...]:
    """An answer has the id of its question under "to" in its metadata."""
    to = row["metadata"].get("to")
    return (to,) if isinstance(to, str) and re.fullmatch(r"msg_\w{1,60}", to, re.ASCII) else ()


def _title(row: Mapping[str, Any]) -> str:
    return "" if WITHHELD in row["metadata"] else one_line(row["content"], 60)


def _check_id(id: object, prefix: str) -> str:
    if not isinstance(id, str) or not re.fullmatch(rf"{prefix}_\w{{1,60}}", id, re.ASCII):
        raise InvalidInputError(f"{id!r} cannot be this id. Use {prefix}_ and up to 60 letters and digits.")
    return id
