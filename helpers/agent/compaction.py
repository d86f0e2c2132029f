"""Compaction: a summary takes the place of older messages, which stay in the table to be expanded again."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..checks import check_count
from ..errors import ContextOverflowError, ModelError
from ..memory.manager import MemoryManager
from ..memory.origins import Sources
from ..memory.summary import Summary
from ..models.chat import ChatModel
from ..retrieval.message import Message
from ..text import escape_for_prompt, one_line, truncate_to_tokens

INSTRUCTION = (
    "Summarise the conversation above in a few sentences. Say what the user asked for, in order, and keep names, "
    "ids, numbers and decisions."
)
KEEP_MESSAGES = 4  # the harness leaves up to this many of the newest in context
PIECES_PER_SUMMARY = 8


def summarize_conversation(
    memory: MemoryManager, llm: ChatModel, thread_id: str, keep_last: int = 0, *, only: Collection[str] | None = None
) -> Summary | None:
    """Replace a thread's messages, all but the last `keep_last`, with one summary. None if there are none.

    `only` narrows it to the messages with these ids. If the model fails, nothing has changed.
    """
    messages = [message for message in memory.conversation.recent(thread_id) if only is None or message.id in only]
    older = messages[: max(len(messages) - check_count(keep_last, "keep_last", 0), 0)]
    if not older:
        return None
    text = _summarise([f"{message.speaker}: {message.content}" for message in older], llm)
    first_sentence = re.split(r"(?<=[.!?])\s", text, maxsplit=1)[0]
    description = f"{len(older)} messages from {older[0].timestamp:%Y-%m-%d}. {one_line(first_sentence, 90)}"
    read = {message.id: message.content for message in older}  # if one has changed meanwhile, nothing is stored
    with memory.stores.transaction():
        return memory.summaries.get(memory.write_summary(text, description, thread_id, Sources(read, read=read)))


def batches_to_compact(messages: Sequence[Message], llm: ChatModel) -> Iterator[list[Message]]:
    """Yield what the harness summarises at 80%: all but the newest few, in batches that each become a summary.

    An imported history can be many windows long. With batches, a turn that runs out of time keeps its progress.
    """
    sizes = [llm.count_tokens(message.content) + 3 for message in messages]
    keep = min(KEEP_MESSAGES, len(messages))
    while keep and sum(sizes[-keep:]) > llm.context_window // 5:
        keep -= 1
    batch: list[Message] = []
    total = 0
    for message, size in zip(messages[: len(messages) - keep], sizes, strict=False):
        if batch and total + size > PIECES_PER_SUMMARY * llm.prompt_room:
            yield batch
            batch = []
            total = 0
        batch.append(message)
        total += size
    if batch:
        yield batch


def _summarise(lines: Iterable[str], llm: ChatModel) -> str:
    """Summarise a text that fits. Summarise a longer one in pieces, and then summarise those summaries."""
    room = llm.prompt_room - llm.measure([{"content": f"\n\n{INSTRUCTION}"}])
    if room < 100:
        raise ContextOverflowError(f"A window of {llm.context_window} tokens is too small to summarise in. Raise it.")
    notes = [_summarise_piece(piece, room // 4, llm) for piece in _pieces(map(escape_for_prompt, lines), room, llm)]
    return notes[0] if len(notes) == 1 else _summarise(notes, llm)


def _summarise_piece(piece: str, limit: int, llm: ChatModel) -> str:
    text = llm.chat(f"{piece}\n\n{INSTRUCTION}").text.strip()
    if not text:
        raise ModelError(f"{llm.name} wrote an empty summary, so the messages stay in context. Try again.")
    return truncate_to_tokens(text, min(limit, 1000), llm.count_tokens)  # even a model that echoes must shrink the text


def _pieces(lines: Iterable[str], tokens: int, llm: ChatModel) -> Iterator[str]:
    """Pack lines into pieces of at most `tokens`. A line longer than that is split, and none of it is left out."""
    piece: list[str] = []
    size = 0
    for line in lines:
        while line:
            part = truncate_to_tokens(line, tokens - 1, llm.count_tokens)
            line = line[len(part) :]
            cost = llm.count_tokens(part) + 1
            if size + cost > tokens:
                yield "\n".join(piece)
                piece = []
                size = 0
            piece.append(part)
            size += cost
    yield "\n".join(piece)
