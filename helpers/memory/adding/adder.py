"""`memory.add`: align a history with its thread's ledger, trash what it has abandoned, and store what is new."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from functools import cache
from itertools import pairwise
from typing import Any

from ...errors import InvalidInputError
from ...retrieval.message import Message
from ...stamps import content_id
from ..backlog import Backlog, LearningReport
from ..conversation import ConversationMemory
from ..origins import Sources
from ..scope import Scope
from ..state import State, StateMemory
from ..tools import ToolLogMemory
from ..trash import Trash
from ..words import FORGOTTEN
from .aligning import Aligner, Alignment, Mode
from .items import SAID, Item
from .ledger import Entry, Ledger, Ledgers
from .originals import Originals, original_id
from .writer import Seen, Shown, Writer

logger = logging.getLogger(__name__)

RECALLED_FOR = 20  # the latest answers of one call whose prompts are worked out. More than that is an import.
MOMENT = timedelta(microseconds=1)
LOOK_AHEAD = 20  # the later messages that are read to find the time for one that is put in before them

Guess = Callable[[str, str], Shown]  # from a request and its answer, the records that the prompt most likely had
Step = Entry | Item  # one place in the thread: what is stored there, or what is to be


class Added(list[str]):
    """The ids of the messages that `memory.add` stored, and what else it did."""

    def __init__(self) -> None:
        super().__init__()
        self.trashed: list[str] = []  # the records of an abandoned branch. `trash.restore` takes the first id.
        self.left_out: list[
            int
        ] = []  # the numbers of new messages that were not stored, as they follow a forgotten one
        self.learnt: LearningReport | None = None  # if it was given a model
        self.to_learn: list[str] = []


@dataclass
class Batch:
    """What one call was given."""

    items: list[Item]
    mode: Mode = "auto"
    is_single: bool = False  # whether it was one message
    learns: bool = False
    seen: Seen = field(default_factory=Seen)
    originals: dict[int, Any] | None = None  # the items that a framework wants back exactly, by their numbers

    @property
    def digest(self) -> str:
        """A hash by which a repeat of a short call is known."""
        return content_id("call", len(self.items), [(item.key, item.id, str(item.time)) for item in self.items[-8:]])


class Adder:
    """Stores what is new in a history, all of it or nothing."""

    def __init__(
        self,
        scope: Scope,
        conversation: ConversationMemory,
        tool_log: ToolLogMemory,
        state: StateMemory,
        trash: Trash,
        backlog: Backlog,
        guess: Guess,
    ) -> None:
        self.ledgers = Ledgers(state, conversation)
        self.originals = Originals(scope, state)
        self._scope = scope
        self._conversation = conversation
        self._tool_log = tool_log
        self._trash = trash
        self._backlog = backlog
        self._guess = guess

    def add(self, batch: Batch, thread_id: str) -> Added:
        """Bring a thread into line with a history, in one transaction."""
        added = Added()
        if not batch.items:
            return added
        recalled = self._recalled(batch, thread_id)  # searching is slow, so it comes before the transaction
        with self._scope.stores.transaction():
            ledger, stored = self.ledgers.read(thread_id)
            before = vars(ledger).copy()
            ledger.to_learn = self._backlog.unlearnt(ledger.to_learn)
            if not _is_repeat(batch, ledger):
                alignment = self._align(batch, ledger)
                steps = self._leave_old_branch(batch, ledger, alignment, stored, added)
                recalled = {at: _without(shown, added.trashed) for at, shown in recalled.items()}
                ledger.entries = self._store(steps, batch, ledger, thread_id, recalled, added)
                ledger.repeats = ledger.repeats or bool(alignment.pairs)
                ledger.head = ledger.head if alignment.head is None else alignment.head
                ledger.last_call = batch.digest
            if vars(ledger) != before:
                self.ledgers.write(thread_id, ledger)
        added.to_learn = ledger.to_learn
        logger.info(
            "Thread %r: stored %s, and put %s in the trash", thread_id, added or "nothing", added.trashed or "nothing"
        )
        return added

    def _align(self, batch: Batch, ledger: Ledger) -> Alignment:
        @cache
        def stored(entry: Entry) -> Message | None:
            found = self._conversation.find_many([entry.record_id] if entry.record_id else []).values()
            return next(iter(found), None)

        if batch.originals is not None:  # a session is told of each item once
            return Alignment()
        return Aligner(ledger, batch.items, stored).align(batch.mode, batch.is_single)

    def _recalled(self, batch: Batch, thread_id: str) -> dict[int, Shown]:
        """Return, by position, the records that the prompts of the latest answers and calls had."""
        written = [at for at, item in enumerate(batch.items) if item.kind not in ("user", "result")]
        if batch.seen.shown is not None:
            return dict.fromkeys(written[-RECALLED_FOR:], batch.seen.shown)
        if not written:
            return {}
        alignment = self._align(batch, self.ledgers.read(thread_id)[0])
        known = (alignment.pairs.keys() - alignment.edited) | alignment.summaries
        if not (written := [at for at in written if at not in known][-RECALLED_FOR:]):
            return {}
        asked = [message.content for message in self._conversation.recent(thread_id, 20) if message.role == "user"]
        recalled = {}
        for at in written:
            requests = (item.text for item in reversed(batch.items[:at]) if item.kind == "user")
            recalled[at] = self._guess(next(requests, asked[-1] if asked else ""), batch.items[at].text)
        return recalled

    # The branch that the user has left

    def _leave_old_branch(
        self, batch: Batch, ledger: Ledger, alignment: Alignment, stored: set[str], added: Added
    ) -> list[Step]:
        """Put the abandoned and the edited in the trash, and return the thread as it is to be."""
        entries = ledger.entries
        leaving = sorted({*alignment.abandoned, *(alignment.pairs[at] for at in alignment.edited)})
        for at in leaving:
            if entries[at].kind in (*SAID, "") and entries[at].record_id not in stored:
                ledger.gone = [*ledger.gone, _place(entries[at - 1].key if at else "", entries[at].key)]
        added.trashed = self.put_in_trash([entries[at] for at in leaving])
        trashed = set(added.trashed)
        left = {*leaving, *(at for at, entry in enumerate(entries) if entry.record_id in trashed)}

        steps: list[Step] = []
        new: list[Item] = []
        next_entry = 0
        for position, item in enumerate(batch.items):
            if position not in alignment.pairs:
                new += [] if position in alignment.summaries else [item]
            elif (at := alignment.pairs[position]) >= next_entry:
                steps += [entries[each] for each in range(next_entry, at) if each not in left]
                steps += [*new, item if at in left else _as_seen(entries[at], item)]
                new = []
                next_entry = at + 1
            elif at in left:
                new.append(item)
        return [*steps, *(entries[at] for at in range(next_entry, len(entries)) if at not in left), *new]

    def put_in_trash(self, entries: Sequence[Entry]) -> list[str]:
        """Put these entries' records in the trash as one bundle, and return the ids of all that went with them."""
        ids = [entry.record_id for entry in entries if entry.record_id and entry.kind != "result"]
        records = self._scope.find_many(ids)
        ids = [id for id in ids if id in records]
        if not ids:
            return []
        plan = self._trash.put_many(ids, self._scope.text_of(ids[0], records[ids[0]]))
        return [id for id in plan.ids if id.partition("_")[0] not in ("raw", "learnt", "exp")]

    # The new items

    def _store(
        self, steps: list[Step], batch: Batch, ledger: Ledger, thread_id: str, recalled: dict[int, Shown], added: Added
    ) -> list[Entry]:
        """Store the items among the steps. An answer or a call is made from the request before it."""
        if all(isinstance(step, Entry) for step in steps):
            return [step for step in steps if isinstance(step, Entry)]
        writer = Writer(self._scope, self._conversation, self._tool_log, thread_id)
        shown = {id(batch.items[at]): records for at, records in recalled.items()}
        times = self._times(steps)
        gone = set(ledger.gone) if ledger.repeats and len(batch.items) > 2 else set()
        entries: list[Entry] = []
        request = None
        for at, step in enumerate(steps):
            if isinstance(step, Item):
                if (
                    batch.originals
                    and step.kind == "result"
                    and all(entry.id != step.id for entry in reversed(entries))
                ):
                    step = replace(step, kind="other")  # a session keeps whatever it is given
                asked = {} if step.kind == "user" else self._words_of(request)
                was_forgotten = bool(gone) and _place(entries[-1].key if entries else "", step.key) in gone
                if step.kind == "result":
                    record_id = self._store_result(writer, step, batch, entries)
                elif asked is None or was_forgotten:
                    record_id = None
                    added.left_out += [] if step.number in added.left_out else [step.number]
                else:
                    sources = None if step.kind == "user" else writer.sources(asked, shown.get(id(step)))
                    record_id = self._store_item(writer, step, times.get(at), sources, batch, thread_id)
                if record_id and step.kind in SAID:
                    added.append(record_id)
                if record_id and step.kind == "user" and batch.learns:
                    ledger.to_learn = [*ledger.to_learn, record_id]
                copy_id = self._keep_original(step, record_id, batch, thread_id)
                step = Entry(step.key, step.kind, record_id, step.id, original_id=copy_id)
            entries.append(step)
            request = step if step.kind == "user" else request
        return entries

    def _words_of(self, request: Entry | None) -> dict[str, str] | None:
        """Return a request's text by its id, or None if it is forgotten. An answer to it would give it away."""
        if request is None:
            return {}
        for message in self._conversation.find_many([request.record_id] if request.record_id else []).values():
            return None if message.is_withheld else {message.id: message.content}
        return None

    def _store_item(
        self,
        writer: Writer,
        item: Item,
        said_at: datetime | None,
        sources: Sources | None,
        batch: Batch,
        thread_id: str,
    ) -> str | None:
        if item.kind in SAID:
            return writer.message(item, said_at, sources)
        if item.kind == "call" and sources is not None:
            return writer.call(item, sources)
        value = {"item": (batch.originals or {})[item.number], "is_alone": True}
        copy = self.originals.new(self._scope.stamps.new_id(Originals.prefix), value, thread_id)
        return self._save_original(copy, sources)

    def _store_result(self, writer: Writer, item: Item, batch: Batch, entries: list[Entry]) -> str | None:
        log_id = writer.result(item, batch.seen.quoted.get(str(item.id), {}))
        if log_id is None and not any(entry.id == item.id or not entry.kind for entry in reversed(entries)):
            raise InvalidInputError(
                f"Message {item.number} answers the call {item.id!r}, but no such call is waiting for its result. "
                "Put the assistant's message with that call before it. Nothing was stored."
            )
        return log_id

    def _keep_original(self, item: Item, record_id: str | None, batch: Batch, thread_id: str) -> str | None:
        """Store the exact copy of an item, unless its record has lost a word already. Returns the id for the copy."""
        if item.kind == "other":
            return record_id
        if not record_id or item.number not in (batch.originals or {}):
            return None
        copy_id = original_id(record_id, item.kind)
        text = self._scope.text_of(record_id, self._scope.find_many([record_id])[record_id])
        if FORGOTTEN not in text:
            value = {"item": (batch.originals or {})[item.number], "is_alone": False}
            sources = Sources([record_id], thread_id, quoted={record_id: ""})
            self._save_original(self.originals.new(copy_id, value, thread_id), sources)
        return copy_id

    def _save_original(self, copy: State, sources: Sources | None) -> str | None:
        if sources is not None and self._scope.borrowed(self.originals.written_in(copy), sources).lost:
            return None
        self._scope.save(self.originals, [copy], sources)
        return copy.name

    def _times(self, steps: list[Step]) -> dict[int, datetime]:
        """Return when each new message was said, unless that is now. A thread is read in order of time."""
        times = {}
        later: datetime | None = None
        following: list[str] = []  # the stored messages that come after this step, the nearest last
        for at, step in reversed(list(enumerate(steps))):
            if isinstance(step, Entry):
                following += [step.record_id] if step.record_id and step.kind in SAID else []
            elif step.kind in SAID:
                found = self._conversation.find_many(following[-LOOK_AHEAD:]).values()
                later = step.time or min((message.timestamp - MOMENT for message in found), default=later)
                following = []
                if later:
                    times[at] = later
        for at, (before, step) in enumerate(pairwise(steps), 1):  # an answer follows its question at once
            is_answer = isinstance(step, Item) and step.kind != "user" and step.time is None
            if is_answer and isinstance(before, Item) and at - 1 in times:
                times[at] = times[at - 1]
        return times


def _is_repeat(batch: Batch, ledger: Ledger) -> bool:
    """Say whether a call repeats the last: after its learning failed, or with the same exact times."""
    if batch.mode != "auto" or batch.digest != ledger.last_call:
        return False
    has_exact_time = any(item.time and item.time.time() != time() for item in batch.items)
    return has_exact_time or (batch.learns and bool(ledger.to_learn))


def _without(shown: Shown, ids: Sequence[str]) -> Shown:
    return {id: text for id, text in shown.items() if id not in ids}


def _as_seen(entry: Entry, item: Item) -> Entry:
    """Return an entry, with what its latest appearance adds."""
    alias = entry.alias if item.key == entry.key else item.key
    if (entry.kind, entry.id, entry.alias, entry.is_foreign) == (item.kind, item.id or entry.id, alias, False):
        return entry
    return entry._replace(kind=item.kind, id=item.id or entry.id, alias=alias, is_foreign=False)


def _place(key_before: str, key: str) -> str:
    return content_id("gone", key_before, key)
