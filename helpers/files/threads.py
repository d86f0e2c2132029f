"""Finding the thread that each chat of a history went into last time.

A history may gain, lose or reorder its chats. A chat is therefore known by its id or by what was said in it, and
keeps its thread, its messages and all that was learnt from them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, count, islice
from typing import TYPE_CHECKING

from .content import Chat

if TYPE_CHECKING:
    from ..memory.conversation import Message

Said = tuple[str, str, datetime | None]  # a message's role, content and time
Chats = Mapping[int, Chat]  # by position
Threads = Mapping[str, Sequence["Message"]]

MAX_CANDIDATES = 20  # threads that one changed chat is compared with


def assign_threads(chats: Sequence[Chat], stored: Threads, name: str) -> list[str]:
    """Return a thread for each chat. `stored` has the messages that the file gave before, by thread.

    A new chat gets the first of `name`, `name#2`, `name#3` and so on that no other chat has.
    """
    threads: dict[int, str] = {}  # by the chat's position
    names_so_far = re.compile(rf"{re.escape(name)}|{re.escape(name[-240:])}#\d+")  # the caller may give a new name
    free = {thread: messages for thread, messages in stored.items() if messages and names_so_far.fullmatch(thread)}
    for find_matches in (_with_the_same_id, _with_the_same_messages, _with_most_in_common):
        waiting = {position: chat for position, chat in enumerate(chats) if position not in threads}
        for position, thread in list(find_matches(waiting, free)):
            if position not in threads and thread in free:
                threads[position] = thread
                del free[thread]
    taken = set(threads.values())
    names = (name if number == 1 else f"{name[-240:]}#{number}" for number in count(1))
    unused = (thread for thread in names if thread not in taken)
    return [threads.get(position) or next(unused) for position in range(len(chats))]


def _with_the_same_id(chats: Chats, threads: Threads) -> Iterator[tuple[int, str]]:
    by_id = {messages[-1].metadata.get("conversation_id"): thread for thread, messages in threads.items()}
    ids = Counter(chat.id for chat in chats.values())
    for position, chat in chats.items():
        if chat.id and ids[chat.id] == 1 and chat.id in by_id:  # an id that two chats share names neither
            yield position, by_id[chat.id]


def _with_the_same_messages(chats: Chats, threads: Threads) -> Iterator[tuple[int, str]]:
    by_messages = defaultdict(list)
    for thread in reversed(list(threads)):
        by_messages[frozenset(_said_in_thread(threads[thread]))].append(thread)
    for position, chat in chats.items():
        if same := by_messages.get(frozenset(_said_in_chat(chat))):
            yield position, same.pop()


def _with_most_in_common(chats: Chats, threads: Threads) -> Iterator[tuple[int, str]]:
    """Yield the pairs of a chat and a thread that share messages, those that share the most first."""
    said_in = {thread: _said_in_thread(messages) for thread, messages in threads.items()}
    threads_with = defaultdict(list)
    for thread, messages in said_in.items():
        for said in messages:
            threads_with[said].append(thread)
    pairs = []
    for position, chat in chats.items():
        messages = _said_in_chat(chat)
        # Many chats open alike, so the candidates are the threads that have this one's rarest messages.
        holders = [threads_with[said] for said in messages if said in threads_with]
        holders.sort(key=lambda found: (len(found), found[0]))
        for thread in set(islice(chain.from_iterable(holders), MAX_CANDIDATES)):
            shared = len(messages & said_in[thread])
            pairs.append((-shared, len(said_in[thread]), position, thread))
    return ((position, thread) for *_, position, thread in sorted(pairs))


def _said_in_chat(chat: Chat) -> set[Said]:
    return {(message["role"], message["content"], message["timestamp"]) for message in chat.messages}


def _said_in_thread(messages: Sequence["Message"]) -> set[Said]:
    """Return what was said. A message that came with no time was given the time at which it was stored."""
    return {(m.role, m.content, None if m.timestamp == m.created_at else m.timestamp) for m in messages}
