"""The words that one text can take from another, and striking them out.

Words are compared by their stems, so "peanut" is the same as "peanuts". In a script without spaces, such as Chinese,
each pair of neighbouring letters counts as a word.
"""

import re
from collections import defaultdict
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
COMMON = 1 / 10_000  # the frequency from which a stem is common, which is a Zipf value of 5
RARE = 1 / 100_000  # below this, two texts seldom share a word by chance
TELLING_BANDS = 400  # wordfreq's first bands of frequency, whose words tell the languages apart
TELLING_LENGTH = 1000  # the characters of a request that help to tell its answer's language
LONGEST_STEM = 60  # characters; the start of a longer word stands for it

_UNSPACED = regex.compile(UNSPACED_LETTER, regex.V1)
_ASCII_WORD = re.compile("[a-z0-9]+")
_NO_WORD = re.compile(f"{RECORD_ID.pattern}|{re.escape(FORGOTTEN)}")
_PIECE = regex.compile(r"(?s).{1,2000}\w*")  # which ends where a word does
_TOKEN = regex.compile(f"(?:{_NO_WORD.pattern})|(?P<word>{WORD.pattern})", regex.V1)


def all_stems(text: str) -> set[str]:
    """Return the stems of all the words of a text."""
    return set(_stems_of(_distinct_words(text)))


def uncommon_stems(text: str, request: str = "", common: float = COMMON) -> set[str]:
    """Return the stems of a text's numbers, and of the words that are not common in its language.

    The `request` that it answers helps to tell the language. By itself, "Oslo" would be a common word of Norwegian.
    """
    found = _distinct_words(text)
    if not found:
        return set()
    clues = found | _distinct_words(request[:TELLING_LENGTH])
    telling = _telling_words()
    language = max(telling, key=lambda language: len(telling[language] & clues))
    return set(_stems_of(found)) - _common_stems(language, common)


def is_rare(word: str) -> bool:
    """Say whether fewer than one English word in 100,000 is this one."""
    import wordfreq

    return wordfreq.zipf_frequency(word, "en", "small") < 4


def stems_in(text: str, wanted: Collection[str]) -> set[str]:
    """Return which of these stems a text has. Only the pieces of it that may have one are read word by word."""
    missing = set(wanted)
    for piece in _PIECE.findall(text) if wanted else ():
        folded = fold_case(piece)
        if any(_start_of(stem) in folded for stem in missing):
            missing -= all_stems(piece)
    return set(wanted) - missing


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


def _start_of(stem: str) -> str:
    """Return what every word with this stem starts with. The stem of "happy" is "happi", and of "dying", "die"."""
    if not (stem[-1].isascii() and stem[-1].isalpha()):
        return stem
    return stem[:-1] if len(stem) > 3 else stem[0]


def _stems_of(words: Collection[str]) -> list[str]:
    stemmer = Stemmer.Stemmer("english", 0)  # one cannot be shared between threads
    return [stem[:LONGEST_STEM] for stem in stemmer.stemWords(list(words))]


@cache
def _telling_words() -> dict[str, frozenset[str]]:
    """Return the commonest words of each language that wordfreq knows. English is first, and so it wins a tie."""
    import wordfreq

    languages = sorted(wordfreq.available_languages("small"), key=lambda language: (language != "en", language))
    commonest = {language: chain(*_bands(language)[:TELLING_BANDS]) for language in languages}
    return {language: frozenset(filter(_has_no_digit, words)) for language, words in commonest.items()}


@cache
def _common_stems(language: str, common: float) -> frozenset[str]:
    """Return the stems that are common in a language, counting all of their forms. No number is common."""
    frequency: dict[str, float] = defaultdict(float)
    for number, band in enumerate(_bands(language)):
        for stem in _stems_of(_distinct_words(" ".join(band))):
            frequency[stem] += 10 ** (-number / 100)
    return frozenset(stem for stem in frequency if frequency[stem] >= common and _has_no_digit(stem))


def _bands(language: str) -> list[list[str]]:
    """Return a language's words, the commonest first. Those of band n have a frequency of 10 ** (-n / 100)."""
    import wordfreq

    return wordfreq.read_cBpack(wordfreq.available_languages("small")[language])


def _has_no_digit(word: str) -> bool:
    return not any(map(str.isdigit, word))
