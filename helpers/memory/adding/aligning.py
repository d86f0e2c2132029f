"""Telling which items of a history are stored already, which are new, and which stored ones it has abandoned.

Items are matched by id where they have one, and otherwise as runs of equal hashes. One equal item alone proves
nothing, because people repeat a "yes". Where two readings are possible, the one that loses nothing is taken.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

from ...retrieval.message import Message
from .items import SAID, Item
from .ledger import Entry, Ledger

Mode = Literal["auto", "whole", "new"]

LONGEST_SUMMARY = 2  # items: a summary, and the reply that acknowledges it
PLACEHOLDER = 4  # a text that is this many times shorter than the user's own stands for it, and is no edit
_ATTACHMENT = re.compile(r"^\[[\w-]+( .*)?\]$", re.MULTILINE)


@dataclass
class Alignment:
    """How a history relates to a ledger. An item that is named nowhere here is new."""

    pairs: dict[int, int] = field(default_factory=dict)  # the position of each known item, and that of its entry
    edited: set[int] = field(default_factory=set)  # the known items whose words have been changed
    summaries: set[int] = field(default_factory=set)  # the items that only stand for entries which were trimmed away
    abandoned: list[int] = field(default_factory=list)  # the entries of a branch that the user has left
    head: int | None = None  # how many entries come before the part that was trimmed away, if the history shows that


class Aligner:
    """Aligns one history with one ledger. `stored` gives an entry's message, or None if it is forgotten."""

    def __init__(self, ledger: Ledger, items: Sequence[Item], stored: Callable[[Entry], Message | None]) -> None:
        self._ledger = ledger
        self._entries = ledger.entries
        self._items = items
        self._stored = stored
        self._by_id = {entry.id: at for at, entry in enumerate(ledger.entries) if entry.id and entry.kind in SAID}
        self._known_ids = {item.id for item in items if item.kind in SAID and item.id in self._by_id}
        self._requests = sum(entry.kind == "user" for entry in ledger.entries)
        self._old, self._new = self._tokens()

    def align(self, mode: Mode, is_single: bool) -> Alignment:
        """Return the alignment. `is_single` says that the caller passed one message."""
        if mode == "whole":
            return self._as_whole()
        if mode == "new" or (is_single and not self._known_ids):
            return self._with_edits(self._pairs_by_id())
        is_one_turn = self._is_one_turn()
        pairs = self._pairs_in_last_turn() if is_one_turn else self._pairs()
        if not pairs or not (is_one_turn or self._is_convincing(pairs)):
            return Alignment()
        summaries = self._fill_gaps(pairs)
        alignment = self._with_edits(pairs)
        alignment.summaries = summaries
        alignment.abandoned = self._abandoned(pairs)
        alignment.head = self._head(pairs)
        return alignment

    def _as_whole(self) -> Alignment:
        """The caller says that the user sees this and nothing else. Tool calls go only with their branch."""
        pairs = self._pairs()
        self._fill_gaps(pairs)
        alignment = self._with_edits(pairs)
        paired = set(pairs.values())
        last = max(paired, default=-1)
        unseen = [(at, entry) for at, entry in enumerate(self._entries) if at not in paired and not entry.is_foreign]
        alignment.abandoned = [at for at, entry in unseen if entry.kind in SAID or at > last]
        return alignment

    # Matching

    def _tokens(self) -> tuple[list[str], list[str]]:
        """Return a text for each entry and each item, which is equal where they may be the same message."""
        items = self._items
        # A framework makes up new ids each time that it converts a history. Those say nothing.
        ids_count = bool(self._known_ids) or sum(item.kind == "user" for item in items) < 2
        with_no_id = {item.key for item in items if not (ids_count and item.id and item.kind in SAID)}
        given = {item.key for item in items}
        old = []
        for entry in self._entries:
            key = entry.alias if entry.alias and entry.alias in given else entry.key
            goes_by_id = entry.id and entry.kind in SAID and (entry.id in self._known_ids or key not in with_no_id)
            old.append(f"id {entry.id}" if goes_by_id else key)
        return old, [
            f"id {item.id}" if item.kind in SAID and item.id in self._known_ids else item.key for item in items
        ]

    def _pairs_by_id(self) -> dict[int, int]:
        known = [(at, item.id) for at, item in enumerate(self._items) if item.kind in SAID and item.id]
        return {at: self._by_id[id] for at, id in known if id in self._by_id}

    def _is_one_turn(self) -> bool:
        """Say whether this is one turn, or a part of one, that cannot be the thread from its start."""
        first = self._items[0]
        is_one = len(self._items) <= 2 or all(item.kind != "user" for item in self._items[1:])
        if not is_one or self._known_ids or not self._entries:
            return False
        if self._requests > 1 or self._old[0] != self._new[0] or len(self._items) == 1 < len(self._entries):
            return True
        stored = self._stored(self._entries[0]) if first.time else None
        return stored is not None and stored.timestamp != first.time

    def _pairs_in_last_turn(self) -> dict[int, int]:
        """One turn is new, unless it repeats a call of the thread's last turn, or starts with its last message.

        An equal call of an earlier turn proves nothing, because some servers give each call the same id.
        """
        can_repeat = len(self._items) > 1 and (self._items[0].kind != "user" or self._ledger.repeats)
        for start in reversed(range(len(self._old))):
            run = self._run_from(start, 0) if self._old[start] == self._new[0] else {}
            has_a_call = any(self._items[at].kind not in SAID for at in run)
            if has_a_call or (run and can_repeat and start == len(self._old) - 1):
                return run
            if self._entries[start].kind == "user":
                break
        return {}

    def _pairs(self) -> dict[int, int]:
        """Match the start of the thread or its end, and then the longest runs of whatever is left."""
        pairs = self._run_from(0, 0)
        if len(window := self._window()) >= len(pairs) and window:
            return window
        first_item = len(pairs)
        first_entry = max(pairs.values(), default=-1) + 1
        # Both are reversed, so that of two equal runs the later is found.
        matcher = SequenceMatcher(None, self._old[first_entry:][::-1], self._new[first_item:][::-1], autojunk=False)
        for from_old_end, from_new_end, size in reversed(matcher.get_matching_blocks()[:-1]):
            entry = len(self._old) - from_old_end - size
            item = len(self._new) - from_new_end - size
            is_evidence = size > 1 or self._new[item].startswith("id ")
            if is_evidence and item >= first_item and entry >= first_entry:
                pairs |= self._run_from(entry, item)
                first_item = next(reversed(pairs)) + 1
                first_entry = pairs[first_item - 1] + 1
        return pairs

    def _window(self) -> dict[int, int]:
        """Return the pairs of the longest end of the thread with which the history starts."""
        for start in range(max(len(self._old) - len(self._new), 0), len(self._old)):
            if self._old[start] == self._new[0] and self._old[start:] == self._new[: len(self._old) - start]:
                return dict(enumerate(range(start, len(self._old))))
        return {}

    def _run_from(self, entry: int, item: int) -> dict[int, int]:
        """Pair entries and items from here on, while they agree. Many applications leave tool calls out."""
        pairs: dict[int, int] = {}
        while entry < len(self._old) and item < len(self._new):
            if self._old[entry] == self._new[item] or self._is_shortened(entry, item):
                pairs[item] = entry
                item += 1
            elif not (pairs and self._items[item].kind in SAID and _is_optional(self._entries[entry])):
                break
            entry += 1
        return pairs

    def _is_shortened(self, at_entry: int, at_item: int, is_enclosed: bool = False) -> bool:
        """Say whether an item is its entry, cut down to save tokens. What follows it must bear that out."""
        entry = self._entries[at_entry]
        item = self._items[at_item]
        if item.kind == entry.kind == "result":
            return item.id == entry.id
        if item.bare_key == entry.key != item.key:
            return True
        if item.kind != entry.kind or item.kind not in SAID:
            return False
        items_left = len(self._new) - at_item - 1
        agree = [
            old == new for old, new in zip(self._old[at_entry + 1 :][:2], self._new[at_item + 1 :][:2], strict=False)
        ]
        goes_on = is_enclosed or agree[:1] == [True]
        is_far_back = is_enclosed or (goes_on and all(agree) and items_left > 1)
        if (message := self._stored(entry)) is None:
            return goes_on and (is_enclosed or items_left > 1 or item.kind == "assistant")
        old = message.content
        is_cut = len(item.text) < len(old) + 3 and old.startswith(item.text.rstrip(".… "))
        if item.kind == "assistant":
            return (is_cut and items_left > 0) or (goes_on and len(item.text) < len(old))
        is_much_shorter = PLACEHOLDER * len(item.text) <= len(old)
        return (goes_on and _lost_attachments(old, item.text)) or (is_far_back and (is_cut or is_much_shorter))

    def _is_convincing(self, pairs: dict[int, int]) -> bool:
        """Say whether so much agrees that it is no coincidence among new messages."""
        first = min(pairs)
        exact = sum(self._old[entry] == self._new[item] for item, entry in pairs.items())
        reaches_the_end = all(map(_is_optional, self._entries[max(pairs.values()) + 1 :]))
        if self._known_ids or exact >= 4 or (exact >= 2 and self._ledger.repeats):
            return True
        if first > 0:
            return reaches_the_end and first == 1 and self._items[first].kind == "user"  # as after a summary
        if len(pairs) == 1:
            can_repeat = self._items[0].kind != "user" or self._ledger.repeats
            return (pairs[0] == 0 and self._requests <= 1) or (reaches_the_end and can_repeat)
        return reaches_the_end or exact >= (2 if pairs[0] == 0 else 3)

    # What the rest means

    def _fill_gaps(self, pairs: dict[int, int]) -> set[int]:
        """Pair the items that were changed in place, and return those that summarise what was trimmed away."""
        summaries: set[int] = set()
        for (item, entry), (next_item, next_entry) in pairwise([(-1, -1), *sorted(pairs.items())]):
            items = range(item + 1, next_item)
            if not items:
                continue
            kinds = [self._items[at].kind for at in items]
            is_talk = all(kind in SAID for kind in kinds)
            between = range(entry + 1, next_entry)
            entries = [at for at in between if not is_talk or self._entries[at].kind not in ("call", "result")]
            if kinds == [self._entries[at].kind for at in entries] and (item >= 0 or len(items) == 1):
                pairs.update(zip(items, entries, strict=True))
            elif is_talk and len(items) <= min(len(entries), LONGEST_SUMMARY):
                summaries.update(items)
        taken = set(pairs.values())
        pairs |= {at: entry for at, entry in self._pairs_by_id().items() if entry not in taken}  # those out of order
        return summaries

    def _with_edits(self, pairs: dict[int, int]) -> Alignment:
        alignment = Alignment(dict(sorted(pairs.items())))
        for at, at_entry in pairs.items():
            item = self._items[at]
            entry = self._entries[at_entry]
            if item.kind in SAID and item.key not in (entry.key, entry.alias):
                is_enclosed = at + 1 in pairs and at + 2 in pairs
                if not self._is_shortened(at_entry, at, is_enclosed):
                    alignment.edited.add(at)
        return alignment

    def _abandoned(self, pairs: dict[int, int]) -> list[int]:
        """Return the entries after the last match, if the history goes on from there in another way.

        A history that only stops early may be an old request that has come late, so it abandons nothing.
        """
        fork = max(pairs.values()) + 1
        rest = [at for at in range(fork, len(self._entries)) if not self._entries[at].is_foreign]
        new = self._items[max(pairs) + 1 :]
        if not rest or not new or new[0].kind == "result":
            return []
        is_edit = new[0].kind == "user"
        first = self._entries[rest[0]].kind
        if first and is_edit != (first == "user"):
            return []
        if new[0].kind == "assistant" and not any(self._entries[at].kind in SAID for at in rest):
            return []
        may_be_trimmed = is_edit and fork == self._ledger.head
        return [] if may_be_trimmed else rest

    def _head(self, pairs: dict[int, int]) -> int | None:
        matched = sorted(pairs.values())
        for entry, next_entry in pairwise(matched if matched[0] == 0 else []):
            if any(each.kind == "user" and not each.is_foreign for each in self._entries[entry + 1 : next_entry]):
                return entry + 1
        return 0 if matched[0] == 0 and matched[-1] > self._ledger.head else None


def _is_optional(entry: Entry) -> bool:
    return entry.is_foreign or entry.kind not in SAID


def _lost_attachments(old: str, new: str) -> bool:
    """Say whether a text has all the words of an earlier one, which had attachments."""
    words, attachments = _ATTACHMENT.subn("", old)
    return attachments > 0 and all(line in new for line in words.splitlines())
