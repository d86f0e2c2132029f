"""Recall: reading every kind of memory for one request. The agent and `memory.context` share it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from ..retrieval.dates import OUR_TALK, THE_PAST
from ..retrieval.hits import Hit
from ..retrieval.messages import FEW_MESSAGES
from ..text import estimate_tokens
from . import recalling
from .conversation import ConversationMemory
from .entities.graph import EntityGraph
from .episode import EpisodeMemory
from .facts.memory import FactMemory
from .facts.profile import Profile
from .recalling import MIN_COSINE, Request
from .scope import Scope
from .sections import Context, Section, SectionText, as_shown, share_out
from .tasks import TaskMemory
from .tools import ToolLogMemory


class Memories(Protocol):
    """What recall needs of a `MemoryManager`. It goes through the `read_*` methods that the lessons teach."""

    scope: Scope
    conversation: ConversationMemory
    tasks: TaskMemory
    tool_log: ToolLogMemory
    facts: FactMemory
    entities: EntityGraph
    episodes: EpisodeMemory

    def read_conversational_memory(self, thread_id: str, limit: int, *, skip: Collection[str]) -> SectionText: ...
    def traced_search(self, source: str, query: str) -> AbstractContextManager[list[Hit]]: ...
    def read_summary(self, query: str, thread_id: str) -> SectionText: ...
    def read_entity(self, query: str, k: int, *, also: Sequence[str], min_cosine: float) -> SectionText: ...
    def read_workflow(self, query: str, k: int, *, min_cosine: float) -> SectionText: ...
    def read_knowledge_base(self, query: str, k: int, *, also: Sequence[str], min_cosine: float) -> SectionText: ...


class Recaller:
    """Reads one user's memory into the sections of a prompt. Its caller has erased what has expired."""

    def __init__(self, memory: Memories) -> None:
        self._memory = memory

    def read_thread(self, query: str, thread_id: str, skip: Collection[str] = ()) -> list[Section]:
        """Read a thread's summaries and messages, and the open tasks. A tool may change any of these during a turn."""
        memory = self._memory
        with memory.scope.stores.snapshot():
            return [
                memory.read_summary(query, thread_id).section,
                memory.read_conversational_memory(thread_id, recalling.MAX_MESSAGES, skip=skip).section,
                memory.tasks.section(thread_id),
            ]

    @contextmanager
    def ready(self, request: Request) -> Iterator[None]:
        """Embed what `search` will need, which is slow, and then let all the reads in the block share a transaction."""
        for text in [request.query, *request.other_wordings]:
            self._memory.scope.stores.embeddings.embed_query(text)
        if "earlier" not in request.without:
            self._memory.conversation.prepare_recall(request.query, request.skip)
        self._memory.scope.floor(0)  # the first call measures the embedding model
        with self._memory.scope.stores.snapshot():
            yield

    def search(self, request: Request) -> list[Section]:
        """Search every kind of memory for about as much as the request has room for. `share_out` then makes it fit."""
        with self._memory.traced_search("memory", request.query) as hits:
            sections = self._search(request)
            hits += [hit for section in sections for hit in section.hits]
        return sections

    def _search(self, request: Request) -> list[Section]:
        memory = self._memory
        query = request.query
        tokens = request.tokens
        without = request.without
        also = request.other_wordings
        now = memory.scope.stamps.now().astimezone(memory.scope.timezone)
        found = [recalling.today(now)]
        if request.thread_id and "conversation" not in without:
            calls = memory.tool_log.recent(request.thread_id, recalling.TOOL_RESULTS)
            found.append(recalling.tool_results(calls, tokens // 4, request.count_tokens))
        outdated: set[str] = set()
        if "fact" not in without:
            sections, outdated = self._facts(request, now)
            found += sections
        if "earlier" not in without:
            found.append(self._earlier_messages(request, outdated, now))
        if "entity" not in without:
            k = max(tokens // recalling.ENTITY_TOKENS, 3)
            found.append(memory.read_entity(query, k, also=also, min_cosine=MIN_COSINE).section)
            found.append(memory.entities.connections(query))
        if "episode" not in without:
            found.append(memory.episodes.section(memory.episodes.recall(query)))
        if "workflow" not in without:
            floor = recalling.MIN_WORKFLOW_COSINE
            found.append(memory.read_workflow(query, recalling.WORKFLOWS, min_cosine=floor).section)
        if "knowledge_base" not in without:
            k = max(tokens // recalling.PASSAGE_TOKENS, 3)
            found.append(memory.read_knowledge_base(query, k, also=also, min_cosine=MIN_COSINE).section)
        return sorted(found, key=lambda section: section.place)

    def _facts(self, request: Request, now: datetime) -> tuple[list[Section], set[str]]:
        """Return the sections of facts, and the ids of the messages that those facts have corrected."""
        sections = list(self._memory.facts.sections(request.query))
        facts = [hit for section in sections for hit in section.hits]
        outdated = self._memory.facts.outdated_messages(facts)
        if THE_PAST.search(request.query) or recalling.period_asked_about(request.query, now):
            relevant = sorted((hit for hit in facts if hit.parts), key=lambda hit: -hit.score)
            sections.append(self._memory.facts.past_section(relevant))
        elif outdated & request.skip:  # the thread itself still shows an old value
            corrected = [hit for hit in facts if self._memory.facts.outdated_messages([hit]) & request.skip]
            sections.append(self._memory.facts.past_section(corrected))
        return sections, outdated

    def _earlier_messages(self, request: Request, outdated: set[str], now: datetime) -> Section:
        """Recall messages from other threads, or from behind a summary. One that has been corrected would mislead."""
        k = FEW_MESSAGES
        if not request.asks_for_little:
            k = max(request.tokens // recalling.MESSAGE_TOKENS, k)
        found = self._memory.conversation.recall(request.query, k, request.skip | outdated)
        found = [hit for hit in found if str(hit.metadata.get("to")) not in outdated]
        of_the_time = recalling.messages_of_the_time(self._memory.conversation, request, now)
        leading = found[: recalling.BEST_BEFORE_A_TIME]
        if of_the_time and OUR_TALK.search(request.query):  # an old message may only have the word "yesterday" in it
            leading = [hit for hit in leading if "date" in hit.parts]
        hits = {hit.id: hit for hit in [*leading, *of_the_time, *found]}
        whole = request.tokens // recalling.WHOLE_MESSAGE_TOKENS
        section = self._memory.conversation.recalled_section(list(hits.values()), whole)
        return replace(section, claim=recalling.CLAIM_OF_A_TIME) if of_the_time else section

    def context(self, query: str, thread_id: str | None, tokens: int, skip: Collection[str] = ()) -> Context:
        """Fit all of this into `tokens`. The thread takes at most half, and less if the standing facts need it."""
        thread = share_out(self.read_thread(query, thread_id, skip), tokens // 2) if thread_id else []
        room = max(tokens - _size(thread), 0)
        request = Request(query, thread_id, room, recalling.history_in(thread), own_ids=skip)
        with self.ready(request):
            found = self.search(request)
        needed = sum(section.budget_needed() for section in found if thread and isinstance(section, Profile))
        if needed > room:
            thread = share_out(thread, max(tokens - needed, tokens // 10))
            room = max(tokens - _size(thread), 0)
        shown = [section for section in [*thread, *share_out(found, room)] if section.items]
        return Context(tuple(sorted(shown, key=lambda section: section.place)))


def _size(sections: Sequence[Section]) -> int:
    return sum(estimate_tokens(as_shown(section)) for section in sections)
