"""The words that one text can take from another, and striking them out.

Words are compared by their stems, so "peanut" is the same as "peanuts". In a script without spaces, such as Chinese,
each pair of neighbouring letters counts as a word.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import is_dataclass, replace
from functools import cache
from itertools import chain
from typing import Any

import regex
import Stemmer

from ..text import UNSPACED_LETTER, WORD, fold_case
from .origins import RECORD_ID

FORGOTTEN = "[forgotten]"
COMMON_BANDS = 401  # wordfreq's first bands of frequency. They reach a Zipf value of 5: one word in 10,000.
LONGEST_STEM = 60  # characters; the start of a longer word stands for it

_UNSPACED = regex.compile(UNSPACED_LETTER, regex.V1)
_ASCII_WORD = re.compile("[a-z0-9]+")
_NO_WORD = re.compile(f"{RECORD_ID.pattern}|{re.escape(FORGOTTEN)}")
_TOKEN = regex.compile(f"(?:{_NO_WORD.pattern})|(?P<word>{WORD.pattern})", regex.V1)


def all_stems(text: str) -> set[str]:
    """Return the stems of all the words of a text."""
    return set(_stems_of(_distinct_words(text)))


def uncommon_stems(text: str) -> set[str]:
    """Return the stems of a text's numbers, and of the words that are not common in its language."""
    found = _distinct_words(text)
    common = max(_common_words(), key=lambda words: len(words & found)) if found else frozenset()
    return set(_stems_of(found - common))


def is_rare(word: str) -> bool:
    """Say whether fewer than one English word in 100,000 is this one."""
    import wordfreq

    return wordfreq.zipf_frequency(word, "en", "small") < 4


def stems_in(text: str, wanted: Collection[str]) -> set[str]:
    """Return which of these stems a text has."""
    if not wanted:
        return set()
    first_letters = {stem[0] for stem in wanted}
    return set(_stems_of([word for word in _distinct_words(text) if word[0] in first_letters])).intersection(wanted)


def strike(value: Any, struck: Collection[str]) -> Any:
    """Return a text, or a structure of texts, with `[forgotten]` in place of each word that has one of these stems."""
    if isinstance(value, str):
        return _strike_text(value, struck)
    if isinstance(value, Mapping):
        return {name: strike(each, struck) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [strike(each, struck) for each in value]
    if is_dataclass(value) and not isinstance(value, type):
        texts = {name: each for name, each in vars(value).items() if isinstance(each, str | list | dict)}
        return replace(value, **strike(texts, struck))
    is_a_number = isinstance(value, int | float) and not isinstance(value, bool)
    return FORGOTTEN if is_a_number and stems_in(str(value), struck) else value


def text_in(value: Any) -> str:
    """Return all the text that `strike` looks at in a value."""
    if is_dataclass(value):
        value = [each for each in vars(value).values() if isinstance(each, str | list | dict)]
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return "\n".join(map(text_in, value))
    return "" if value is None or isinstance(value, bool) else str(value)


def _strike_text(text: str, struck: Collection[str]) -> str:
    found = list(_words(text))
    pieces: list[str] = []
    kept_from = 0
    for (start, end, _), stem in zip(found, _stems_of([word for _, _, word in found]), strict=True):
        if stem in struck:
            if start > kept_from or not pieces:  # pairs of letters overlap, and share one mark
                pieces += [text[kept_from:start], FORGOTTEN]
            kept_from = end
    return "".join([*pieces, text[kept_from:]])


def _distinct_words(text: str) -> set[str]:
    if text.isascii():  # the same words, several times faster
        return set(_ASCII_WORD.findall(_NO_WORD.sub(" ", text).lower()))
    return {word for _, _, word in _words(text)}


def _words(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield where each word starts and ends, and the word in lower case. A record's id is not a word."""
    for found in _TOKEN.finditer(text):
        word = found["word"]
        if word and len(word) > 2 and not word.isascii() and _UNSPACED.match(word):
            yield from ((at, at + 2, fold_case(text[at : at + 2])) for at in range(found.start(), found.end() - 1))
        elif word:
            yield found.start(), found.end(), word.lower() if word.isascii() else fold_case(word)


def _stems_of(words: Collection[str]) -> list[str]:
    stemmer = Stemmer.Stemmer("english", 0)  # one cannot be shared between threads
    return [stem[:LONGEST_STEM] for stem in stemmer.stemWords(list(words))]


@cache
def _common_words() -> list[frozenset[str]]:
    """Return the commonest words of each language that wordfreq knows, English first. No number counts as common."""
    import wordfreq

    files = wordfreq.available_languages("small")
    languages = sorted(files, key=lambda language: (language != "en", language))
    bands = (wordfreq.read_cBpack(files[language])[:COMMON_BANDS] for language in languages)
    return [frozenset(word for word in chain(*each) if not any(map(str.isdigit, word))) for each in bands]
