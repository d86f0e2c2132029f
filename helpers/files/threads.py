"""Finding the thread that each chat of a history went into last time.

A history may gain, lose or reorder its chats. A chat is therefore known by its id or by what was said in it, and
keeps its thread, its messages and all that was learnt from them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, islice
from typing import NamedTuple

from .fingerprints import is_of_system_message

MAX_CANDIDATES = 20  # threads that one changed chat is compared with


class Likeness(NamedTuple):
    """What a chat or a thread is known by."""

    id: str | None
    said: frozenset[str]  # the fingerprints of its messages


Chats = Mapping[int, Likeness]  # by position
Threads = Mapping[str, Likeness]


def match_threads(chats: Sequence[Likeness], threads: Threads) -> list[str | None]:
    """Return the thread that each chat went into before, or None for a new chat."""
    matches: dict[int, str] = {}
    free = dict(threads)
    for find_matches in (_with_the_same_id, _with_the_same_messages, _with_most_in_common):
        waiting = {position: chat for position, chat in enumerate(chats) if position not in matches}
        for position, thread in list(find_matches(waiting, free)):
            if position not in matches and thread in free:
                matches[position] = thread
                del free[thread]
    return [matches.get(position) for position in range(len(chats))]


def name_threads(matches: Sequence[str | None], taken: set[str], name: str) -> list[str]:
    """Return a thread for each chat. A new one gets the first of `name`, `name#2` and so on that is not `taken`."""
    names_so_far = re.compile(rf"{re.escape(name)}|{re.escape(name[-240:])}#\d+")  # the caller may give a new name
    names = (name if number == 1 else f"{name[-240:]}#{number}" for number in count(1))
    unused = (thread for thread in names if thread not in taken)
    return [thread if thread and names_so_far.fullmatch(thread) else next(unused) for thread in matches]


def _with_the_same_id(chats: Chats, threads: Threads) -> Iterator[tuple[int, str]]:
    by_id = {likeness.id: thread for thread, likeness in threads.items()}
    ids = Counter(chat.id for chat in chats.values())
    for position, chat in chats.items():
        if chat.id and ids[chat.id] == 1 and chat.id in by_id:  # an id that two chats share names neither
            yield position, by_id[chat.id]


def _with_the_same_messages(chats: Chats, threads: Threads) -> Iterator[tuple[int, str]]:
    by_messages = defaultdict(list)
    for thread in reversed(list(threads)):
        by_messages[threads[thread].said].append(thread)
    for position, chat in chats.items():
        if same := by_messages.get(chat.said):
            yield position, same.pop()


def _with_most_in_common(chats: Chats, threads: Threads) -> Iterator[tuple[int, str]]:
    """Yield the pairs of a chat and a thread that share messages, those that share the most first."""
    threads_with = defaultdict(list)
    for thread, likeness in threads.items():
        for said in likeness.said:
            if not is_of_system_message(said):
                threads_with[said].append(thread)
    pairs = []
    for position, chat in chats.items():
        # Many chats open alike, so the candidates are the threads that have this one's rarest messages.
        holders = [threads_with[said] for said in chat.said if said in threads_with]
        holders.sort(key=lambda found: (len(found), found[0]))
        for thread in set(islice(chain.from_iterable(holders), MAX_CANDIDATES)):
            other = threads[thread]
            if not (chat.id and other.id) or chat.id == other.id:
                pairs.append((-len(chat.said & other.said), len(other.said), position, thread))
    return ((position, thread) for *_, position, thread in sorted(pairs))
