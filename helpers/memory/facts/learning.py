"""Learning facts, in two model calls: one finds the user's statements, and one compares them with the current facts."""

import logging
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime

from ...agent.turn import Extension, TurnView
from ...checks import check_text, check_time
from ...models.chat import ChatModel
from ...retrieval.dates import resolve_dates
from ...text import SMALL_TALK, WORD, contains_phrase, words
from ..base import interleave
from ..conversation import Message
from ..entity import store_entities
from ..extraction import Findings, Said, Statement, read, said_in, said_in_turn
from ..full import MemoryManager, with_add_ons
from ..origins import Origin, repeats
from .history import Fact
from .judge import MAX_KNOWN, Verdict, compare, has_a_keyword_of, with_own_words

logger = logging.getLogger(__name__)

_CLAUSE = re.compile(r"[^.!?。！？؟,;\n]*+([.!?。！？؟,;\n]|$)")
QUESTION_MARKS = ("?", "？", "؟")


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
    origin = Origin.of(thread_id, message_ids)
    stored = said_in(memory, list(memory.conversation.find_many(origin.message_ids[:1]).values()))
    question = stored[0].question if stored else None
    said = Said(check_text(text, "text", blank=True), thread_id, message_ids, said_at, question)
    return store_facts(memory, llm, read(llm, [said], ["facts"]), source)


def learn_from_turn(memory: MemoryManager, llm: ChatModel, turn: Sequence[Message]) -> None:
    """Learn entities and facts from a stored request and its answers, for `memory.add`."""
    [said] = said_in(memory, turn)
    found = read(llm, [said], ["facts", "entities"])
    store_entities(memory, found.entities, found.text, **found.origin)
    store_facts(memory, llm, found)


def store_facts(
    memory: MemoryManager,
    llm: ChatModel,
    found: Findings,
    source: str = "user",
    warn: Callable[[str], object] = logger.warning,
) -> list[Fact]:
    """Store the statements that the user's words bear out, and return the facts that are new."""
    statements = {}
    for statement in (each for each in found.facts if each.fact.strip()):
        if said := _stated_in(statement, found.said):
            statements[statement.fact.strip()] = said
        else:
            warn("The model offered a fact that the user's words do not bear out, so it was not stored.")
    return [fact for fact, is_new in settle(memory, llm, statements, source) if is_new]


def settle(
    memory: MemoryManager, llm: ChatModel | None, statements: dict[str, Said], source: str
) -> list[tuple[Fact, bool]]:
    """Add each statement, or let it replace, retract or repeat a fact. Returns each one's fact, and whether it is new.

    A retraction, such as "I no longer smoke", is stored too. It ends the old fact, and shows a prompt that it ended.
    """
    facts = memory.facts
    dated = {resolve_dates(text, local_day(memory, said.said_at)): said for text, said in statements.items()}
    keys = {text: facts.table.key_of_wording(text) for text in dated}
    unheard = [text for text in dated if keys[text] is None]  # words that were said before have a history to join
    known = _candidates(memory, unheard) if llm else []
    new = [with_own_words(text, dated[text].text) for text in unheard]
    verdicts = dict(zip(unheard, compare(llm, [fact.content for fact in known], new), strict=True)) if llm else {}

    settled: dict[str, bool] = {}
    for text, said in dated.items():
        verdict = verdicts.get(text, Verdict())
        olds = facts.table.with_ids([known[position].id for position in verdict.known])  # unless forgotten meanwhile
        sources = list(said.message_ids)
        if sources and said.question and repeats(text, said.asked, said.text, codes_only=True):
            sources.append(said.question.id)
        if verdict.action == "ignore" and olds:
            memory.origins.add([olds[0].id], Origin.of(said.thread_id, sources))
            settled.setdefault(olds[0].id, False)
            continue
        earlier = {fact.id for fact in facts.table.with_keys([str(keys[text])])} if keys[text] else set()
        replaced: Sequence[Fact | None] = olds
        for old in replaced or [None]:
            id = facts.write(
                text,
                importance=old.importance if old and verdict.action == "replace" else "mid",
                type="retraction" if old and verdict.action == "retract" else _type_after(old),
                source=source,
                replaces=old.id if old else None,
                since=said.said_at,
                thread_id=said.thread_id,
                message_ids=sources,
            )
            settled.setdefault(id, id not in earlier)
    stored = facts.find_many(list(settled))
    return [(stored[id], is_new) for id, is_new in settled.items() if id in stored]


def _type_after(old: Fact | None) -> str:
    return old.type if old and old.type != "retraction" else "general"


def _candidates(memory: MemoryManager, statements: Sequence[str]) -> list[Fact]:
    """Return the user's current facts that are nearest to the statements, however far that is.

    No floor is safe: "I live in Lyon" and "I moved to Oslo" have a low cosine.
    """
    rankings = []
    for statement in statements:
        hits = memory.facts.search(statement, MAX_KNOWN, strategy="vector")
        rankings.append([hit.id for hit in sorted(hits, key=lambda hit: -hit.parts["relevance"])])
    ids = list(dict.fromkeys(interleave(rankings)))
    own = {fact.id: fact for fact in memory.facts.table.with_ids(ids)}  # those of a shared scope cannot be changed
    return [own[id] for id in ids if id in own]


def local_day(memory: MemoryManager, said_at: datetime | str | None) -> date:
    """Return the user's date at that moment. A time with no zone, or a zone other than UTC, is local already."""
    moment = memory.stamps.now() if said_at is None else check_time(said_at)
    written = moment if said_at is None else datetime.fromisoformat(str(said_at))
    is_local = written.tzinfo is None or bool(written.utcoffset())
    return written.date() if is_local else moment.astimezone(memory.timezone).date()


def _stated_in(statement: Statement, messages: Sequence[Said]) -> Said | None:
    """Return the message that bears a statement out. Models copy their examples, and answer questions with guesses.

    The quote is the evidence, so the fact itself may expand "NYC", or be a translation.
    """
    quote = " ".join(words(statement.quote))
    for said in messages:
        is_only_polite = set(words(quote)) <= SMALL_TALK and not any(mark in said.asked for mark in QUESTION_MARKS)
        if not is_only_polite and contains_phrase(" ".join(words(_without_questions(said.text))), quote):
            return said
    return next((said for said in messages if _shares_words(statement.fact, said)), None)


def _shares_words(fact: str, said: Said) -> bool:
    """Say whether a fact shares a word with what the user stated, or else has all its names from their question."""
    if has_a_keyword_of(_without_questions(said.text), fact):
        return True
    text = said.text.casefold()  # as in "Can you note that I live in Lyon?"
    names = [word for word in WORD.findall(fact)[1:] if not word.islower() and word != "I"]
    return has_a_keyword_of(said.text, fact) and all(name.casefold()[:4] in text for name in names)


def _without_questions(text: str) -> str:
    return " ".join(clause[0] for clause in _CLAUSE.finditer(text) if clause[1] not in QUESTION_MARKS)


class LearnFacts(Extension):
    """After each turn, store the facts in the user's message, and in their replies to the agent's questions."""

    reads = "facts"

    def after_turn(self, turn: TurnView, answer: str) -> None:
        memory = with_add_ons(turn.memory)
        found = turn.findings or read(turn.llm, said_in_turn(turn), [self.reads])
        for fact in store_facts(memory, turn.llm, found, warn=turn.warn):
            earlier = memory.facts.history(fact.id)[-2:-1]
            turn.emit("write", f"fact: {fact.content}" + "".join(f" (was: {old.content})" for old in earlier))
