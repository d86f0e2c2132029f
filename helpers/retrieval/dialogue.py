"""Ranking messages. "Yes, last Tuesday" matches no question, but the message before it may.

A message starts with its own match, and gains from its neighbours, its thread, its speaker and its date.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import regex

from ..text import contains_phrase, keywords
from .dates import Period

Match = tuple[float, float, float]  # a message's own: by meaning, keywords and reranker. They add up to 1 at most.
NO_MATCH = (0.0, 0.0, 0.0)

KEYWORDS = 0.5  # the share of a message's own match that comes from keywords; the rest is meaning
NEIGHBOURS = {-2: 0.1, -1: 0.3, 1: 0.5, 2: 0.2}  # the share of that match passed on, by distance. A reply gains most.
THREAD = 0.4  # the share of its thread's best match
OPENING = 0.15  # for being the first of its thread, where people say what they have come about
SUBSTANCE = 0.3  # for saying something: "Thanks!" gets little of this, unless it is itself a good match
DATE = 0.5  # for being said when the question says
SPEAKER = 0.5  # the share added to all of that, if it was said by the one whom the question is about
FULL_LENGTH = 200  # characters. A longer message has all the substance it needs, and leans less on its neighbours.
TOLD_WITHIN = timedelta(days=7)  # people tell of a thing some days after it happens, which earns half of DATE

_WHAT_YOU_SAID = re.compile(
    r"\b(did you|according to you|your|you('ve|'d| have| had)?( \w+ly| just| once| already| ever)? "
    r"(?!need)(\w+ed|said|told|gave|wrote|made|sent|found|thought|came|put))\b"
)
_BOTH_OF_US = re.compile(r"\b(remind me|we (discussed|talked|spoke)|our( \w+)? (chat|conversation|discussion))")
_ABOUT_ME = re.compile(r"\b(i|my|mine|we|our)\b")


class MessageInfo(NamedTuple):
    """What ranking needs to know of a message."""

    id: str
    thread_id: str
    role: str
    name: str | None
    timestamp: datetime  # in UTC, with or without the zone
    length: int


class Score(NamedTuple):
    """What each signal adds to a message's score."""

    meaning: float
    keywords: float
    reranker: float
    substance: float
    neighbours: float
    thread: float
    opening: float
    date: float
    speaker: float


def weigh(
    question: str, matches: Mapping[str, Match], windows: Mapping[str, Sequence[MessageInfo]], times: Sequence[Period]
) -> dict[str, Score]:
    """Score every message in `windows`, which holds each of the best matches with the messages around it."""
    messages = {said.id: said for window in windows.values() for said in window}
    passed_on: defaultdict[str, float] = defaultdict(float)
    best_in_thread: defaultdict[str, float] = defaultdict(float)
    openings = set()
    for id, window in windows.items():
        match = sum(matches[id])
        thread_id = messages[id].thread_id
        place = window.index(messages[id])
        best_in_thread[thread_id] = max(best_in_thread[thread_id], match)
        for distance, neighbour in enumerate(window, -place):
            passed_on[neighbour.id] += NEIGHBOURS.get(distance, 0.0) * match
        if place < -min(NEIGHBOURS):  # the window was cut short by the start of the thread
            openings.add(window[0].id)

    speakers = asked_about(question, {(said.role, said.name) for said in messages.values()})
    scores = {}
    for id, thread_id, role, name, timestamp, length in messages.values():
        if not length:
            continue  # such as a reply that was only a tool call
        own = matches.get(id, NO_MATCH)
        relative_length = length / FULL_LENGTH
        substance = SUBSTANCE * (max(relative_length, sum(own)) if relative_length < 1 else 1)
        neighbours = passed_on[id] if relative_length < 1 else passed_on[id] / relative_length
        thread = THREAD * best_in_thread[thread_id]
        opening = OPENING if id in openings else 0.0
        date = DATE * _timeliness(timestamp.replace(tzinfo=UTC), times) if times else 0.0
        parts = *own, substance, neighbours, thread, opening, date
        scores[id] = Score(*parts, SPEAKER * sum(parts) if (role, name) in speakers else 0.0)
    return scores


def _timeliness(said_at: datetime, times: Sequence[Period]) -> float:
    return max(1.0 if start <= said_at < end else 0.5 * (end <= said_at < end + TOLD_WITHIN) for start, end in times)


Speaker = tuple[str, str | None]  # a role and a name


def asked_about(question: str, speakers: Iterable[Speaker]) -> set[Speaker]:
    """Whose words the question is after: those it names, or the assistant ("you said"), or the user ("my")."""
    question = question.casefold().replace("’", "'")
    speakers = list(speakers)
    named: set[Speaker] = {
        (role, name) for role, name in speakers if name and contains_phrase(question, _first_word(name))
    }
    if named:
        return named
    about_me = _ABOUT_ME.search(question) and not _BOTH_OF_US.search(question)
    wanted = "assistant" if _WHAT_YOU_SAID.search(question) else "user" if about_me else None
    return {(role, name) for role, name in speakers if role == wanted}


def without_names(question: str, names: Iterable[str]) -> str | None:
    """Return a question without these speakers' names, or None if it has none of them, or nothing else.

    A name pulls the question's vector towards every greeting of that person, and away from the subject.
    """
    spellings = {each for name in names for each in (name, _first_word(name)) if each.strip()}
    if not spellings:
        return None
    rest, count = regex.subn(r"(?i)\b\L<names>(?:['’]s)?\b", "", question, names=spellings)
    return " ".join(rest.split()) if count and keywords(rest) else None


def _first_word(name: str) -> str:
    return next(iter(regex.findall(r"\w+", name)), "")  # unlike re, it keeps combining marks
