"""Learning one sort of thing from a text. An agent learns all that it wants in one call, with `memory.learner`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ..checks import check_text
from ..models.chat import ChatModel
from .entities.record import Entity, Relation
from .facts.history import Fact
from .learning.extraction import Said
from .manager import MemoryManager
from .origins import Sources


def extract_entities(
    memory: MemoryManager, llm: ChatModel, text: str, *, thread_id: str | None = None, message_ids: Sequence[str] = ()
) -> list[Entity]:
    """Have the model name the entities in `text`, store them merged with those already known, and return them."""
    return memory.learner.learn(llm, [_said(memory, text, thread_id, message_ids)], ["entities"]).entities


def extract_relations(
    memory: MemoryManager, llm: ChatModel, text: str, *, thread_id: str | None = None, message_ids: Sequence[str] = ()
) -> list[Relation]:
    """Store the relations that `text` states between known entities, and return them. Extract the entities first."""
    if len(memory.entities.mentioned_in(text)) < 2:
        return []
    return memory.learner.learn(llm, [_said(memory, text, thread_id, message_ids)], ["links"]).relations


def extract_facts(
    memory: MemoryManager,
    llm: ChatModel,
    text: str,
    *,
    thread_id: str | None = None,
    message_ids: Sequence[str] = (),
    said_at: datetime | str | None = None,
    source: str = "user",
) -> list[Fact]:
    """Store the facts that `text` states, each superseding any that it corrects. Returns those that are new.

    Pass only the user's own words: an answer repeats what was recalled. `said_at` dates an older message. If
    `message_ids` names a stored message, the model also sees the question before it.
    """
    said = replace(_said(memory, text, thread_id, message_ids), said_at=said_at)
    return memory.learner.learn(llm, [said], ["facts"], source).facts


def _said(memory: MemoryManager, text: str, thread_id: str | None, message_ids: Sequence[str]) -> Said:
    sources = Sources.of(thread_id, message_ids)
    stored = [message for message in memory.conversation.find_many(sources[:1]).values() if message.role == "user"]
    question = memory.learner.said_in(stored[0]).question if stored else None
    return Said(check_text(text, "text", blank=True), sources, question=question)
