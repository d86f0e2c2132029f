"""How much recall searches for, and the sections of a prompt that belong to no one kind of memory."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..retrieval.dates import FIRST_TIME, LAST_TIME, OUR_TALK, THE_PAST, Period, periods_in
from ..retrieval.hits import Hit
from ..retrieval.message_index import hit_of
from ..text import QUESTION_MARKS, TokenCounter, estimate_tokens, one_line, truncate_to_tokens
from .conversation import ConversationMemory
from .sections import Section
from .tools import ToolLogEntry, ToolLogMemory
from .words import all_stems, text_in, uncommon_stems

MAX_MESSAGES = 2000  # read for one prompt; far more than a window holds
TOOL_RESULTS = 3
WORKFLOWS = 2
MESSAGES_OF_A_TIME = 150  # read for one prompt
SHORT_TIME = timedelta(days=8)  # a longer time is shown only by how each of its conversations began
BEST_BEFORE_A_TIME = 3  # messages that a search finds, and that come before those of the time that is asked about
CLAIM_OF_A_TIME = 0.65  # the share of the budget on which that time's messages have the first claim
MIN_WORKFLOW_COSINE = 0.6  # below this, an old workflow misleads more than it helps
MIN_COSINE = 0.25  # of a passage or an entity, unless it has most of the query's words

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
    def asks_for_little(self) -> bool:
        """Whether it is no question, and has one word or only common ones. A few messages do for such a greeting."""
        if _is_a_question(self.query):
            return False
        return len(all_stems(self.query)) == 1 or not uncommon_stems(self.query)

    @property
    def other_wordings(self) -> list[str]:
        """The query followed by the last four messages, if there are any. "What does it conclude?" names nothing."""
        last = [] if "conversation" in self.without else self.history[-4:]
        return [" ".join([self.query, *(one_line(message.text, 200) for message in last)])] if last else []


def messages_of_the_time(conversation: ConversationMemory, request: Request, now: datetime) -> list[Hit]:
    """Return the messages of the day, the week or the conversation that a request names, the most needed first."""
    if period := period_asked_about(request.query, now):
        messages = conversation.openings(*period, MESSAGES_OF_A_TIME)[::-1]
        if period.end - period.start <= SHORT_TIME:
            messages += conversation.between(*period, MESSAGES_OF_A_TIME)
    elif LAST_TIME.search(request.query):
        messages = conversation.last_conversation(request.thread_id, MESSAGES_OF_A_TIME)[::-1]
    elif FIRST_TIME.search(request.query):
        messages = conversation.first_conversation(MESSAGES_OF_A_TIME)
    else:
        return []
    return [hit_of(message) for message in messages if message.id not in request.skip and message.content.strip()]


def period_asked_about(query: str, now: datetime) -> Period | None:
    """Return the time that a request looks back on. "Book a table on Monday" and "Is it cold today?" do not."""
    for period in periods_in(query, now)[:1]:
        asks_about_the_past = period.end <= now and _is_a_question(query)
        if period.start <= now and (asks_about_the_past or THE_PAST.search(query) or OUR_TALK.search(query)):
            return period
    return None


def _is_a_question(query: str) -> bool:
    return any(mark in query for mark in QUESTION_MARKS)


def names_a_time(query: str, now: datetime) -> bool:
    """Say whether a request looks back on a date or a conversation."""
    return bool(period_asked_about(query, now) or LAST_TIME.search(query) or FIRST_TIME.search(query))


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
