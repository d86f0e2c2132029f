"""Agent-triggered memory operations: the tools with which the model manages its own memory."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from ..checks import check_text
from ..errors import ForgottenError, ToolError
from ..memory.learning.extraction import Said
from ..memory.manager import MemoryManager
from ..memory.origins import Sources
from ..memory.recalling import pointer
from ..memory.trash import KEPT_FOR
from ..retrieval.hits import Hit
from ..text import one_line, truncate_to_tokens
from .compaction import summarize_conversation
from .prompt import preview_tokens
from .toolbox import ToolContext

SummaryId = Annotated[str, Field(pattern=r"^sum_[0-9a-f]{16}$")]
LogId = Annotated[str, Field(pattern=r"^log_[0-9a-f]{16}$")]
MemoryId = Annotated[str, Field(pattern=r"^(msg|doc|ent|flow|fact|epi)_[0-9a-f]{16}$")]

SEARCHED = ("conversation", "knowledge_base", "entity", "summary")
RESULTS = 5


def memory_tools(memory: MemoryManager) -> list[Callable[..., str]]:
    """Return the tools for one user's memory. Their docstrings are what the model reads."""

    def summarize_and_store(context: ToolContext) -> str:
        """Summarize this conversation. A summary replaces its messages, which frees space in the context.

        For requests like "Condense our messages." or "Could you sum up this chat?"
        """
        if context.llm is None:
            raise ToolError("Summarising needs a model. Use Toolbox(memory, llm=connect_llm()).")
        earlier = {message.id for message in memory.conversation.recent(context.thread_id)} - {str(context.request_id)}
        summary = summarize_conversation(memory, context.llm, context.thread_id, only=earlier)
        if summary is None:
            return "There are no earlier messages to summarize."
        return f"Summarized {summary.message_count} messages, and stored the summary as {summary.id}."

    def expand_summary(context: ToolContext, summary_id: SummaryId) -> str:
        """Recall the earlier messages and questions of this conversation. Reads the originals behind a summary.

        For requests like "How did our conversation start?" or "What did I ask you earlier?"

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
        context: ToolContext, query: str, kind: Literal["all", "conversation", "knowledge_base", "entity"] = "all"
    ) -> str:
        """Check personal details from other conversations. Searches all threads, notes and saved documents.

        For requests like "Did I ever mention my sister's name?" or "Do you know which foods I avoid?"

        Args:
            query: What to look for.
        """
        found = [hit for each in SEARCHED if kind in ("all", each) for hit in memory.search(query, each, RESULTS + 1)]
        best = sorted((hit for hit in found if hit.id != context.request_id), key=lambda hit: -hit.score)[:RESULTS]
        if kind in ("all", "conversation"):  # these go first, since a message may say what has since been corrected
            best = [*_facts_and_episodes(memory, query), *best]
        context.quoted.extend(best)
        lines = []
        for hit in best:
            said = f"{hit.metadata['role']} on {hit.metadata['timestamp'][:10]}: " if hit.id.startswith("msg") else ""
            lines.append(f"{hit.id}: {said}{one_line(hit.text, 700)}")
        return "\n".join(lines) or "Nothing was found."

    def store_memory(context: ToolContext, text: str) -> str:
        """Note down a new or changed fact about the user. It is remembered in later conversations.

        For requests like "Note that I prefer tea." or "Remember that my exam is in May."

        Args:
            text: The fact, as a sentence that makes sense alone.
        """
        said = Said(check_text(text, "text").strip(), context.message_ids if context.request_id else Sources())
        for fact, _ in memory.learner.settle(context.llm, {said.text: said}, source="assistant"):
            return f"Stored as {fact.id}."
        raise ForgottenError("The fact was forgotten while it was being stored. Store it again if it is still wanted.")

    def forget_memory(memory_id: MemoryId) -> str:
        """Forget or delete one memory. Use it only when the user asks, after search_memory has given the id.

        For requests like "Erase what I said about my address." or "Forget that I like jazz."

        Args:
            memory_id: An id from search_memory.
        """
        if memory.trash.put(memory_id):
            return f"Forgot {memory_id}. It can be restored from the trash for {KEPT_FOR.days} days."
        if memory.find(memory_id):
            raise ToolError(f"{memory_id} is shared with other users, so it cannot be forgotten from here.")
        raise ToolError(f"There is no memory {memory_id}. Find the id with search_memory.")

    return [summarize_and_store, expand_summary, read_tool_log, search_memory, store_memory, forget_memory]


def _facts_and_episodes(memory: MemoryManager, query: str) -> list[Hit]:
    """Return the facts and the episodes that bear on this query."""
    facts = [hit for hit in memory.facts.profile(query).hits if hit.parts][:3]
    memory.facts.mark_used(facts)
    return facts + memory.episodes.recall(query)
