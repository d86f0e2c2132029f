"""The ledger of a thread: a hash of each item that was added, in order, with the id of its record.

An entry outlasts its record, so a history that is passed again cannot bring a forgotten message back.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ...retrieval.message import Message
from ..conversation import ConversationMemory
from ..state import StateMemory
from .items import key_of

SHELF = "added"


class Entry(NamedTuple):
    """One item of the branch that the user sees."""

    key: str
    kind: str
    record_id: str | None = None  # of its message, or of its call in the tool log. None if it was never stored.
    id: str | None = None  # the application's id for the message, or the call's id
    alias: str | None = None  # the key of a shortened form in which it has been passed
    is_foreign: bool = False  # it was written in another way than by `add`, and no history has shown it
    original_id: str | None = None  # of the exact copy that a framework will want back


@dataclass
class Ledger:
    """A thread's entries, and what the earlier calls have shown of the application."""

    entries: list[Entry] = field(default_factory=list)
    repeats: bool = False  # whether it has passed a message twice, as one does that passes histories
    head: int = 0  # how many of the first entries it keeps when it trims a history
    gone: list[str] = field(default_factory=list)  # hashes of the forgotten messages of abandoned branches
    last_call: str = ""  # a hash of what it last passed
    to_learn: list[str] = field(default_factory=list)  # ids of the messages that it asked to have learnt


class Ledgers:
    """Reads and writes the ledgers of one user's threads."""

    def __init__(self, state: StateMemory, conversation: ConversationMemory) -> None:
        self._state = state
        self._conversation = conversation

    def read(self, thread_id: str) -> tuple[Ledger, set[str]]:
        """Return a thread's ledger, with any messages that it lacked, and the ids of the thread's stored messages."""
        state = self._state.get(SHELF, thread_id)
        if state is None:
            ledger = Ledger()
        elif "seen" in state.value:
            ledger = Ledger(self._entries_for(state.value["seen"], thread_id), repeats=True)
        else:
            ledger = Ledger(**state.value)
            ledger.entries = [Entry(*row) for row in ledger.entries]
        stored = set(self._conversation.in_thread(thread_id))
        if lacking := stored - {entry.record_id for entry in ledger.entries}:
            others = [message for message in self._conversation.all(thread_id) if message.id in lacking]
            ledger.entries += [Entry(_key(each), each.role, each.id, is_foreign=True) for each in others]
        return ledger, stored

    def write(self, thread_id: str, ledger: Ledger) -> None:
        """Store a thread's ledger. It goes when the thread is forgotten."""
        self._state.put(SHELF, thread_id, vars(ledger), thread_id)

    def _entries_for(self, keys: list[str], thread_id: str) -> list[Entry]:
        """Return the entries of a ledger of format 2, which has only their keys."""
        with_key = defaultdict(list)
        for message in reversed(self._conversation.all(thread_id)):
            with_key[_key(message)].append(message)
        found = [with_key[key].pop() if with_key[key] else None for key in keys]
        return [
            Entry(key, each.role, each.id) if each else Entry(key, "") for key, each in zip(keys, found, strict=True)
        ]


def _key(message: Message) -> str:
    return key_of(message.role, message.content, message.name)
