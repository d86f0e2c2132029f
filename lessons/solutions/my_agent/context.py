"""Lesson 06: measuring the context window, and making room in it without losing anything."""

import math
from textwrap import shorten

from sqlalchemy import select, update

from .connection import Row, fetch_rows, write_all
from .memory import MemoryManager, section

COMPACT_AT = 80  # percent of the window
LABEL = 80  # how many characters of a summary go in the window
SUMMARY_INSTRUCTION = "Summarise the conversation above in two short sentences. Keep names, ids and decisions."


def count_tokens(text: str) -> int:
    """Estimate the tokens in a text. In English, a token is about four characters."""
    return math.ceil(len(text) / 4)


def calculate_context_usage(parts: dict[str, str], window: int) -> float:
    """Return the percentage of the window that the parts of a prompt fill. It can be more than 100."""
    # >>> Each part takes the tokens that count_tokens gives for it.
    tokens = sum(count_tokens(text) for text in parts.values())
    return 100 * tokens / window
    # <<<


def transcript(rows: list[Row]) -> str:
    """Return messages as text, with the role in front of each."""
    return "\n".join(f"{row['role']}: {row['content']}" for row in rows)


def summarize_conversation(memory: MemoryManager, thread_id: str, keep_last: int = 0) -> str | None:
    """Replace all but the last `keep_last` messages with a summary. Return its id, or None if there are none."""
    rows = memory.read_conversational_memory(thread_id)
    # >>> Set `older` to the rows that the summary will replace. With none, the model must not be asked.
    older = rows[: max(len(rows) - keep_last, 0)]
    if not older:
        return None
    # <<<
    prompt = f"{transcript(older)}\n\n{SUMMARY_INSTRUCTION}"
    # >>> The summary is the model's answer to `prompt`, sent as a user's message.
    # >>> You have memory.ask and write_summary.
    reply = memory.ask([{"role": "user", "content": prompt}])
    return write_summary(memory, reply.content, thread_id, older)
    # <<<


def write_summary(memory: MemoryManager, text: str | None, thread_id: str, rows: list[Row]) -> str:
    """Store a summary, and only then mark the messages that it replaces. No message is deleted."""
    if not text or not text.strip():
        raise ValueError("The model wrote an empty summary, so the messages stay in the window. Try again.")
    table = memory.stores.conversation
    earlier = memory.stores.search("summary", text, 1000, thread_id=thread_id)
    number = len(earlier) + 1
    summary_id = memory.stores.add("summary", f"{thread_id} {number}", text.strip(), thread_id=thread_id, number=number)
    mark = update(table).values(summary_id=summary_id)
    write_all(memory.stores.engine, [mark.where(table.c.seq == row["seq"]) for row in rows])
    return summary_id


def read_summary(memory: MemoryManager, query: str, thread_id: str, k: int = 3) -> str:
    """Return the section with an id and a label for the thread's `k` most relevant summaries, oldest first."""
    hits = memory.stores.search("summary", query, k, thread_id=thread_id)
    hits.sort(key=lambda hit: hit.metadata["number"])
    labels = [f"{hit.id}: {shorten(hit.text, LABEL)}" for hit in hits]
    title = "Summary memory (the older messages are hidden, and only expand_summary shows them)"
    return section(title, "The id and the first words of each summary.", labels)


def expand_summary(memory: MemoryManager, summary_id: str) -> list[Row]:
    """Return this user's original messages behind a summary, oldest first."""
    table = memory.stores.conversation
    # >>> The id comes from the model, and may be somebody else's. The table has the columns user_id, summary_id and
    # >>> seq. You have select, fetch_rows and memory.stores.
    query = select(table).where(table.c.user_id == memory.stores.user_id, table.c.summary_id == summary_id)
    return fetch_rows(memory.stores.engine, query.order_by(table.c.seq))
    # <<<


def offload(result: str, log_id: str, size: int, offset: int = 0) -> str:
    """Return `size` characters of a tool's result from `offset`, and a pointer to the rest if any is left."""
    pointer = "\n[{left} more characters: call read_tool_log with log_id {log_id} and offset {end}]"
    # >>> A model that follows each pointer must read every character once, and never get an empty page.
    end = offset + size
    page = result[offset:end]
    if end >= len(result):
        return page
    return page + pointer.format(left=len(result) - end, log_id=log_id, end=end)
    # <<<
