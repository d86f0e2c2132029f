"""Checking a model's findings against the user's own words. Models copy their examples, and invent names."""

import re
from collections.abc import Sequence

from ...checks import MAX_NAME_LENGTH
from ...text import QUESTION_MARKS, contains_phrase, words
from ..entities.memory import ENTITY_TYPES, spelt_as_ours
from ..origins import ids_in
from ..words import is_rare, uncommon_stems
from .extraction import Mention, Said, Statement

_CLAUSE = re.compile(r"[^.!?。！？؟,，;\n]*+([.!?。！？؟,，;\n]|$)")


def stated_in(statement: Statement, messages: Sequence[Said]) -> Said | None:
    """Return the message that has a statement's quote.

    The quote is the evidence, so the fact itself may expand "NYC", or be a translation.
    """
    quote = " ".join(words(statement.quote or statement.fact))
    for said in messages:
        text = " ".join(words(said.text))
        says_something = " " in quote or bool(uncommon_stems(quote)) or bool(said.asked)
        if says_something and contains_phrase(text, quote) and not _is_a_question(quote, said.text):
            return said
    return None


def is_no_loss(statement: Statement, messages: Sequence[Said]) -> bool:
    """Say whether a statement without evidence was plainly never the user's, so that nobody need be warned."""
    quote = " ".join(words(statement.quote))
    is_the_assistant_s = any(contains_phrase(said.asked, statement.quote) for said in messages)
    is_only_asked_about = " " not in quote and any(_question_with(quote, said.text) for said in messages)
    return is_the_assistant_s or is_only_asked_about


def _is_a_question(quote: str, text: str) -> bool:
    """Say whether a quote is most of a question, or one word of it. A model answers "Who is Ada?" with a fact."""
    question = _question_with(quote, text)
    return bool(question) and (" " not in quote or 2 * len(quote) > len(question))


def _question_with(quote: str, text: str) -> str:
    """Return the words of the first clause that has this quote, if that clause is a question."""
    for clause in _CLAUSE.finditer(text):
        its_words = " ".join(words(clause[0]))
        if contains_phrase(its_words, quote):
            return its_words if clause[1] in QUESTION_MARKS else ""
    return ""


def named_in(mention: Mention, messages: Sequence[Said]) -> Said | None:
    """Return the first message that has this entity's name. A number or a record's id is no name."""
    name = mention.name
    is_a_name = 1 < len(name) <= MAX_NAME_LENGTH and any(map(str.isalpha, name)) and not ids_in(name)
    if not is_a_name or spelt_as_ours(mention.type) not in ENTITY_TYPES:
        return None
    return next((said for said in messages if _is_written_as_a_name(name, said.text)), None)


def _is_written_as_a_name(name: str, text: str) -> bool:
    """Somebody who uses capital letters, and writes "the office" without one, does not mean it as a name."""
    spellings = re.findall(re.escape(name), text, re.IGNORECASE)
    lacks_a_capital = bool(spellings) and all(map(str.islower, spellings)) and not text.islower()
    return contains_phrase(text, name) and (not lacks_a_capital or is_rare(name))
