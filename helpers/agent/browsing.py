"""What the model sees when it looks through its memory: matches, conversations and messages, a page at a time."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from ..errors import ToolError
from ..memory import recalling
from ..memory.manager import MemoryManager
from ..retrieval.dates import Period, periods_in
from ..retrieval.hits import Hit
from ..retrieval.message_index import hit_of
from ..text import one_line

MOST_MATCHES = 200  # of each kind
PAGE_CHARACTERS = 3000
MATCH_CHARACTERS = 700
CONVERSATIONS_IN_A_PAGE = 20


def search(memory: MemoryManager, query: str, kind: str, period: str, skip: Collection[str]) -> list[Hit]:
    """Return all that matches a query, or that was said in a period, or both. Facts come first."""
    memory.expire_due()
    when = _read_period(memory, period) if period.strip() else None
    if not query.strip() and when is None:
        raise ToolError("Give a query, a period, or both.")
    if not query.strip() and when:
        return [hit_of(each) for each in memory.conversation.between(*when, MOST_MATCHES) if each.id not in skip]

    facts = memory.facts.matching(query, MOST_MATCHES, when) if kind in ("all", "fact") else []
    memory.facts.mark_used(facts[:3])
    others = []
    if kind in ("all", "conversation"):
        others += [hit for hit in memory.conversation.matching(query, MOST_MATCHES, when) if hit.id not in skip]
    for name in ("knowledge_base", "entity", "summary") if when is None else ():
        if kind in ("all", name):
            others += memory.searchable(name).search_each([query], MOST_MATCHES, recalling.MIN_COSINE)
    episodes = memory.episodes.recall(query) if kind == "all" and when is None else []
    return [*facts, *episodes, *sorted(others, key=lambda hit: -hit.score)]


def messages_of(memory: MemoryManager, thread_id: str) -> list[Hit]:
    """Return a thread's messages, oldest first."""
    memory.expire_due()
    if messages := [message for message in memory.conversation.all(thread_id) if not message.is_withheld]:
        return list(map(hit_of, messages))
    raise ToolError(f"There is no conversation {thread_id!r}. list_conversations gives their ids.")


def page_of(memory: MemoryManager, hits: Sequence[Hit], page: int, quoted: list[Hit], width: int) -> str:
    """Return one page of records, under a line that counts them. Each has at most `width` characters.

    Those that it shows are added to `quoted`.
    """
    if not hits:
        return "Nothing was found."
    pages: list[list[tuple[Hit, str]]] = [[]]
    for hit in hits:
        line = _line(memory, hit, width)
        if pages[-1] and sum(len(earlier) for _, earlier in pages[-1]) + len(line) > PAGE_CHARACTERS:
            pages.append([])
        pages[-1].append((hit, line))
    _check_page(page, len(pages))
    quoted.extend(hit for hit, _ in pages[page - 1])
    return "\n".join([f"{_count(hits)} Page {page} of {len(pages)}.", *(line for _, line in pages[page - 1])])


def conversations(memory: MemoryManager, page: int, quoted: list[Hit]) -> str:
    """Return one page of the list of threads."""
    threads = memory.list_threads()
    pages = max(math.ceil(len(threads) / CONVERSATIONS_IN_A_PAGE), 1)
    _check_page(page, pages)
    lines = [f"Conversations: {len(threads)}. Page {page} of {pages}."]
    for thread in threads[(page - 1) * CONVERSATIONS_IN_A_PAGE : page * CONVERSATIONS_IN_A_PAGE]:
        day = thread.updated_at.astimezone(memory.timezone)
        lines.append(f"thread_id {thread.id!r}, {day:%A %Y-%m-%d}, {thread.message_count} messages: {thread.title}")
        if thread.title:
            quoted.append(Hit(thread.opening_id, "", 0.0, {}))
    return "\n".join(lines)


def _read_period(memory: MemoryManager, period: str) -> Period:
    now = memory.stamps.now().astimezone(memory.timezone)
    for wording in (period, f"in {period}", f"on {period}"):  # a month or a weekday alone is read only after these
        if found := periods_in(wording, now):
            return found[0]
    raise ToolError(f"Cannot read the period {period!r}. Write a date, or two, as in 2026-03-01 to 2026-03-31.")


def _check_page(page: int, pages: int) -> None:
    if page > pages:
        raise ToolError(f"There is no page {page}. The last is page {pages}.")


def _count(hits: Sequence[Hit]) -> str:
    at_least = "At least " if len(hits) >= MOST_MATCHES else ""
    users = sum(hit.id.startswith("msg_") and hit.metadata["role"] == "user" for hit in hits)
    return f"{at_least}{len(hits)} matched" + (f", of which the user's messages are {users}." if users else ".")


def _line(memory: MemoryManager, hit: Hit, width: int) -> str:
    def day(key: str) -> str:
        return f"{datetime.fromisoformat(hit.metadata[key]).astimezone(memory.timezone):%Y-%m-%d}"

    label = ""
    if hit.id.startswith("msg_"):
        label = f"{hit.metadata['role']} on {day('timestamp')}: "
        hit = replace(hit, text=hit.passage) if hit.passage and len(hit.text) > width else hit
    elif hit.id.startswith("fact_"):
        is_past = hit.metadata.get("until")
        label = f"true from {day('since')} to {day('until')}: " if is_past else f"true since {day('since')}: "
    return f"{hit.id}: {label}{one_line(hit.text[: 2 * width], width)}"
