"""Agent-triggered memory operations: the tools with which the model manages its own memory."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Literal

from pydantic import Field

from ..checks import check_text
from ..errors import ForgottenError, ToolError
from ..memory.learning.extraction import Said, Statement
from ..memory.manager import MemoryManager
from ..memory.mentions import with_words
from ..memory.origins import RECORD_ID, Sources
from ..memory.recalling import pointer
from ..memory.trash import KEPT_FOR
from ..retrieval.hits import Hit
from ..text import truncate_to_tokens
from . import browsing
from .compaction import summarize_conversation
from .prompt import preview_tokens
from .toolbox import Tool, ToolContext

SummaryId = Annotated[str, Field(pattern=r"^sum_[0-9a-f]{16}$")]
LogId = Annotated[str, Field(pattern=r"^log_[0-9a-f]{16}$")]
FORGETTABLE = r"(msg|doc|ent|flow|fact|epi)_[0-9a-f]{16}$"

Page = Annotated[int, Field(ge=1)]

MEMORY_EXAMPLES = {
    "summarize_and_store": ["Condense our messages.", "Could you sum up this chat?"],
    "expand_summary": ["How did our conversation start?", "What did I ask you earlier?"],
    "search_memory": ["Did I ever mention my sister's name?", "How often have I asked about taxes?"],
    "store_memory": ["Note that I prefer tea.", "Remember that my exam is in May."],
    "forget_memory": ["Erase what I said about my address.", "Forget that I like jazz."],
}

_described: dict[str, Tool] = {}  # each memory tool as it was first built, since its schema takes milliseconds to make


def as_tools(memory: MemoryManager, names: Collection[str]) -> list[Tool]:
    """Return these memory tools, for an agent that has not been given them."""
    tools = []
    for function in memory_tools(memory):
        name = function.__name__
        if name in names:
            if name not in _described:
                tool = Tool(function, examples=MEMORY_EXAMPLES.get(name, ()))
                _described[name] = tool.calling(str)  # it must not keep this user's memory alive
            tools.append(_described[name].calling(function))
    return tools


def memory_tools(memory: MemoryManager) -> list[Callable[..., str]]:
    """Return the tools for one user's memory. Their docstrings are what the model reads."""

    def summarize_and_store(context: ToolContext) -> str:
        """Summarize this conversation. A summary replaces its messages, which frees space in the context."""
        if context.llm is None:
            raise ToolError("Summarising needs a model. Use Toolbox(memory, llm=connect_llm()).")
        earlier = {message.id for message in memory.conversation.recent(context.thread_id)} - {str(context.request_id)}
        summary = summarize_conversation(memory, context.llm, context.thread_id, only=earlier)
        if summary is None:
            return "There are no earlier messages to summarize."
        return f"Summarized {summary.message_count} messages, and stored the summary as {summary.id}."

    def expand_summary(context: ToolContext, summary_id: SummaryId) -> str:
        """Recall the earlier messages and questions of this conversation. Reads the originals behind a summary.

        Args:
            summary_id: An id from summary memory.
        """
        summary = memory.summaries.get(summary_id)
        messages = memory.expand_summary(summary_id)
        context.quoted.extend(memory.conversation.section(messages).hits)
        lines = [f"{n}. [{m.timestamp:%Y-%m-%d %H:%M}] {m.speaker}: {m.content}" for n, m in enumerate(messages, 1)]
        return "\n".join(["The original messages, first to last (times in UTC):", *lines]) if lines else summary.text

    def read_tool_log(context: ToolContext, log_id: LogId, offset: Annotated[int, Field(ge=0)] = 0) -> str:
        """Read more of a long tool result. Whole results are kept in the tool log.

        Args:
            log_id: The id given where the result was cut short.
            offset: The character to start from.
        """
        entry = memory.tool_log.get(log_id)
        whole = f"Error: {entry.error}" if entry.error else entry.result
        context.quoted.append(Hit(log_id, "", 0.0, {}))
        if offset >= len(whole) > 0:
            raise ToolError(f"{log_id} has only {len(whole)} characters. Use a smaller offset.")
        page = whole[offset:]
        if llm := context.llm:  # leave room for the pointer, so that this result is not itself cut short
            room = preview_tokens(llm) - llm.count_tokens(pointer(log_id, len(whole), 2 * len(whole))) - 2
            page = truncate_to_tokens(page, max(room, 1), llm.count_tokens) or page[:1]
        end = offset + len(page)
        return page if end >= len(whole) else f"{page}\n{pointer(log_id, end, len(whole))}"

    def search_memory(
        context: ToolContext,
        query: str = "",
        kind: Literal["all", "conversation", "fact", "knowledge_base", "entity"] = "all",
        period: str = "",
        page: Page = 1,
    ) -> str:
        """Search other conversations, present and past facts, and saved documents. Says how many matched.

        Args:
            query: What to look for, in a few words.
            period: Only if a time is asked about: "yesterday", "2026-03-05" or "2026-03-01 to 2026-03-31".
        """
        found = browsing.search(memory, query, kind, period, skip=context.message_ids)
        return browsing.page_of(memory, found, page, context.quoted, browsing.MATCH_CHARACTERS)

    def list_conversations(context: ToolContext, page: Page = 1) -> str:
        """List the user's conversations, the latest first, each with its date and its thread_id."""
        return browsing.conversations(memory, page, context.quoted)

    def read_conversation(context: ToolContext, thread_id: str, page: Page = 1) -> str:
        """Read the messages of one conversation.

        Args:
            thread_id: One that list_conversations gave.
        """
        messages = browsing.messages_of(memory, thread_id)
        return browsing.page_of(memory, messages, page, context.quoted, browsing.PAGE_CHARACTERS)

    def store_memory(context: ToolContext, text: str) -> str:
        """Note down a new or changed fact about the user. It is remembered in later conversations.

        Args:
            text: The fact, as a sentence that makes sense alone.
        """
        said = Said(check_text(text, "text").strip(), context.message_ids if context.request_id else Sources())
        for fact, _ in memory.learner.settle(context.llm, [(Statement(fact=said.text), said)], source="assistant"):
            return f"Stored as {fact.id}."
        raise ForgottenError("The fact was forgotten while it was being stored. Store it again if it is still wanted.")

    def forget_memory(context: ToolContext, words: str = "", memory_id: str = "") -> str:
        """Forget every memory that has all of these words. Use it only when the user asks you to forget.

        Args:
            words: The fewest words that name it, as memory has them, such as "gym code".
            memory_id: In place of words, an id from search_memory.
        """
        if RECORD_ID.fullmatch(words.strip()):
            memory_id = words.strip()
            words = ""
        if words.strip():
            ids = with_words(memory.scope, words, leave=context.message_ids, spare=("tool", "bin", "sum", "turn"))
            if not ids:
                raise ToolError(f"No memory has all of the words {words!r}, so nothing was forgotten.")
            memory.trash.put_many(ids, words)
        elif not re.match(FORGETTABLE, memory_id):
            raise ToolError("Nothing was forgotten. Give the words to forget, or an id from search_memory.")
        elif memory.trash.put(memory_id):
            ids = [memory_id]
        elif memory.find(memory_id):
            raise ToolError(f"{memory_id} is shared with other users, so it cannot be forgotten from here.")
        else:
            raise ToolError(f"There is no memory {memory_id}, so nothing was forgotten. Give its words instead.")
        count = "1 memory" if len(ids) == 1 else f"{len(ids)} memories"
        return f"Forgot {count}. For {KEPT_FOR.days} days, the trash can restore that as {ids[0]}."

    about_this_thread: list[Callable[..., str]] = [summarize_and_store, expand_summary, read_tool_log]
    return [*about_this_thread, search_memory, list_conversations, read_conversation, store_memory, forget_memory]
