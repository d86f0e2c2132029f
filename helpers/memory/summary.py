"""Summary memory: short texts that stand in for older messages, and lead back to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langchain_core.documents import Document

from ..checks import check_count, check_name, check_text
from ..retrieval.hits import Hit
from ..retrieval.message import Message
from ..stamps import content_id
from ..stores.vectors import Row
from ..text import one_line
from .base import VectorMemory
from .conversation import ConversationMemory
from .origins import Sources
from .scope import Scope
from .sections import Section


@dataclass(frozen=True)
class Summary:
    """A short text that stands in for some messages of a thread."""

    id: str
    thread_id: str
    description: str  # the one line that stays in context
    text: str
    message_count: int
    created_at: datetime


class SummaryMemory(VectorMemory[Summary]):
    """A user's summaries. Each is stored, and its messages are marked, in one transaction."""

    name = "summary"
    prefix = "sum"
    record_type = Summary
    place = 10
    time_key = "created_at"
    text_fields = ("description", "text")
    is_shared = False
    retells_messages = True

    def __init__(self, scope: Scope, conversation: ConversationMemory) -> None:
        super().__init__(scope, scope.stores.get_summary_store())
        self._conversation = conversation

    def _record(self, document: Document) -> Summary:
        about = document.metadata
        time = datetime.fromisoformat(about["created_at"])
        text = document.page_content
        return Summary(str(document.id), about["thread_id"], about["description"], text, about["messages"], time)

    def write(self, text: str, description: str, thread_id: str, message_ids: Sequence[str] = ()) -> str:
        """Store a summary, and take the messages that it covers out of the thread's context."""
        sources = Sources.of(check_name(thread_id, "thread_id"), message_ids)
        ids = sorted(sources)
        id = content_id(self.prefix, sources.thread_id, ids or check_text(text, "text"))
        summary = Summary(id, str(sources.thread_id), description, text, len(ids), self._scope.stamps.now())
        with self._scope.stores.transaction():
            if not self._conversation.summarised_by(id, newest=1):  # otherwise this very summary is written again
                self._conversation.mark(ids, id, summary.thread_id)
            self._scope.save(self, [summary], sources)
        return id

    def update(self, id: str, text: str | None = None, description: str | None = None) -> Summary:
        """Change a summary's text, or the line that prompts show for it."""
        return self._edit(id, text=text, description=description)

    def embed(self, records: Sequence[Summary]) -> list[Row]:
        texts = [check_text(summary.text, "text") for summary in records]
        return self.store.embed_rows(texts, list(map(_details, records)), ids=[summary.id for summary in records])

    def remove(self, ids: Sequence[str]) -> list[str]:
        for id in ids:
            self._conversation.unmark(id)  # its messages return to the thread's context
        return super().remove(ids)

    def made_of(self, ids: Sequence[str]) -> dict[str, list[str]]:
        return {id: [message.id for message in self._conversation.summarised_by(id)] for id in ids}

    def expand(self, id: str) -> list[Message]:
        """Return the original messages, word for word, with their times."""
        return self._conversation.summarised_by(self.get(id).id)

    def of_thread(self, thread_id: str) -> list[Summary]:
        """Return a thread's summaries, in the order of their messages. Those that cover no messages come first."""
        thread_id = check_name(thread_id, "thread_id")
        if not self.store.count():
            return []
        stored = {summary.id: summary for summary in self.all({"thread_id": thread_id})}
        loose = [summary for summary in stored.values() if summary.message_count == 0]
        marked = self._conversation.summary_ids(thread_id) if stored else []
        return [*sorted(loose, key=lambda summary: summary.created_at), *(stored[id] for id in marked if id in stored)]

    def section(self, query: str = "", thread_id: str | None = None, k: int = 5) -> Section:
        """Format ids and descriptions: a thread's, or with no thread, those that best match the query."""
        if thread_id is None:
            chosen = [self.record_of(hit) for hit in self.search(query, k)]
        else:
            chosen = self._choose(self.of_thread(thread_id), query, check_count(k, "k"))
        guide = "Earlier messages are not shown, only these labels. Call expand_summary with an id to read them."
        hits = [Hit(each.id, each.description, 0.0, {}) for each in chosen]
        return self._section("Summary memory", guide, hits, [f"{each.id}: {each.description}" for each in chosen])

    def _choose(self, summaries: list[Summary], query: str, k: int) -> list[Summary]:
        """Of too many summaries, keep the last and the first, then the most relevant, then the latest."""
        if len(summaries) <= k:
            return summaries
        relevant = [hit.id for hit in self.search(query, k, {"thread_id": summaries[0].thread_id})]
        latest = [summary.id for summary in reversed(summaries)]
        kept = list(dict.fromkeys([latest[0], latest[-1], *relevant, *latest]))[:k]
        return [summary for summary in summaries if summary.id in kept]


def _details(summary: Summary) -> dict[str, Any]:
    return {
        "thread_id": summary.thread_id,
        "description": one_line(check_text(summary.description, "description")),
        "messages": summary.message_count,
        "created_at": summary.created_at,
    }
