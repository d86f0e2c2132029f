"""Checking a model's findings against the user's own words. Models copy their examples, and invent names."""

import re
from collections.abc import Sequence

from ...checks import MAX_NAME_LENGTH
from ...text import SMALL_TALK, WORD, contains_phrase, words
from ..entities.memory import ENTITY_TYPES, spelt_as_ours
from ..origins import ids_in
from .extraction import Mention, Said, Statement
from .judge import has_a_keyword_of

_CLAUSE = re.compile(r"[^.!?。！？؟,;\n]*+([.!?。！？؟,;\n]|$)")
QUESTION_MARKS = ("?", "？", "؟")
COMMON_NOUNS = ("assistant", "document", "file", "knowledge base", "memory", "note", "paper", "summary", "tool", "user")
DETERMINERS = "a|an|the|this|these|those|my|your|our|their"


def stated_in(statement: Statement, messages: Sequence[Said]) -> Said | None:
    """Return the message that bears a statement out. Models answer questions with guesses.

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


def named_in(mention: Mention, messages: Sequence[Said]) -> Said | None:
    """Return the first message that has this entity's name."""
    if spelt_as_ours(mention.type) not in ENTITY_TYPES or not 1 < len(mention.name) <= MAX_NAME_LENGTH:
        return None
    return next((said for said in messages if _is_name(mention.name, said.text)), None)


def _is_name(name: str, text: str) -> bool:
    """Models invent names, and offer numbers and common nouns. A name must be in the text, and be used as one."""
    if ids_in(name) or re.search(rf"{re.escape(name)}(?<= ID)(?: is|:)? \W?\w*\d", text):
        return False  # a record's id, or the label of one, as in "the order ID is 52"
    is_proper = any(map(str.isalpha, name)) and not name.islower()
    is_common = name.casefold().removeprefix("the ").rstrip("s0123456789 #") in COMMON_NOUNS
    in_lower_case = re.search(rf"\b(?i:{DETERMINERS}) {re.escape(name.lower())}s?\b", text)  # as in "the paper"
    is_used_as_common = in_lower_case and name != name.lower()  # many scripts have no case
    return is_proper and name.casefold() in text.casefold() and not is_common and not is_used_as_common
