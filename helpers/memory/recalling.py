"""How much recall searches for, and the sections of a prompt that belong to no one kind of memory."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..retrieval.hits import Hit
from ..text import SMALL_TALK, TokenCounter, estimate_tokens, keywords, one_line, truncate_to_tokens
from .sections import Section
from .tools import ToolLogEntry, ToolLogMemory
from .words import text_in

MAX_MESSAGES = 2000  # read for one prompt; far more than a window holds
TOOL_RESULTS = 3
WORKFLOWS = 2
MIN_WORKFLOW_COSINE = 0.6  # below this, an old workflow misleads more than it helps
MIN_COSINE = 0.25  # of a passage or an entity, unless it has half of the query's words

# The tokens of a short record. They turn a budget into the number of records to search for.
MESSAGE_TOKENS = 20
WHOLE_MESSAGE_TOKENS = 600  # twice what a long message takes, so that such messages get half of the budget at most
PASSAGE_TOKENS = 150
ENTITY_TOKENS = 250  # far more than one takes, because few entities bear on one request


@dataclass(frozen=True)
class Request:
    """What recall is asked for."""

    query: str
    thread_id: str | None
    tokens: int  # the room for all that is found
    history: Sequence[Hit] = ()  # the messages that the prompt shows anyway
    without: Collection[str] = ()  # the kinds of memory that are switched off
    own_ids: Collection[str] = ()  # of the messages of the turn itself
    count_tokens: TokenCounter = estimate_tokens

    @property
    def skip(self) -> set[str]:
        """The ids of the messages that must not be recalled."""
        return {*self.own_ids, *(message.id for message in self.history)}

    @property
    def is_small_talk(self) -> bool:
        return set() < set(keywords(self.query)) <= SMALL_TALK

    @property
    def other_wordings(self) -> list[str]:
        """The query followed by the last four messages, if there are any. "What does it conclude?" names nothing."""
        last = [] if "conversation" in self.without else self.history[-4:]
        return [" ".join([self.query, *(one_line(message.text, 200) for message in last)])] if last else []


def history_in(thread: Sequence[Section]) -> list[Hit]:
    """Return the messages among a thread's sections."""
    return [hit for section in thread if section.kind == "conversation" for hit in section.hits]


def today(now: datetime) -> Section:
    """Return the date in the user's time zone, because a model has no sense of it."""
    return Section("date", "Today", "The date where the user is.", (f"{now:%A %Y-%m-%d} ({now.tzinfo})",), place=0)


def tool_results(calls: Sequence[ToolLogEntry], tokens_each: int, count: TokenCounter) -> Section:
    """Show what the thread's latest tool calls returned. An answer often leaves out what the next request needs."""
    items = []
    hits = []
    for call in calls:
        outcome = f"Error: {call.error}" if call.error else call.result
        shown = shortened(outcome, call.id, tokens_each, count)
        arguments = one_line(json.dumps(call.arguments, ensure_ascii=False), 200)
        items.append(f"{call.tool}({arguments}): {shown}")
        words = text_in([call.arguments, truncate_to_tokens(call.error or call.result, tokens_each, count)])
        hits.append(Hit(call.id, words, 0.0, {"is_cut": shown != outcome}))
    guide = "What tools returned in earlier turns of this thread, oldest first."
    return Section("tool_log", "Tool results", guide, tuple(items), True, tuple(hits), ToolLogMemory.place)


def shortened(result: str, log_id: str, tokens: int, count: TokenCounter) -> str:
    """Return a result whole if it fits in `tokens`, and otherwise its start and a pointer to the rest."""
    start = truncate_to_tokens(result, tokens, count)
    if start == result:
        return result
    return start.removesuffix("\n") + "\n" + pointer(log_id, len(start), len(result))


def pointer(log_id: str, shown: int, total: int) -> str:
    """Return the line that tells the model how to read the rest of a result."""
    return f"[{total - shown} more characters: call read_tool_log with log_id {log_id} and offset {shown}]"
