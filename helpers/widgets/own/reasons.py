"""Saying why each record is in a prompt or is not, from the searches that the agent made."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .storage import Record

LATEST = 2  # of the user's messages, whose reasons come first
ALWAYS = "It is read whatever the request."


@dataclass(frozen=True)
class Search:
    """One search of a vector store, and the hits that it gave."""

    kind: str
    query: str
    hits: Sequence[Any]


@dataclass(frozen=True)
class Reason:
    """A record, whether it reached the prompt, and why."""

    record: Record
    is_recalled: bool
    why: str


def explain(
    searches: Sequence[Search],
    stored: Sequence[Record],
    parts: dict[str, str],
    query: str,
    thread_id: str,
    min_score: float | None,
) -> list[Reason]:
    """Return the reasons. The user's latest words come first, and the standing sections and the tools last."""
    said = [record for record in stored if record.kind == "conversation" and record.fields.get("role") == "user"]
    has_searched = any(search.kind == "personal" for search in searches)
    reasons = _explain_hits(searches, parts, query, min_score)
    reasons += _explain_messages(said, reasons, parts, thread_id, has_searched)

    def place(reason: Reason) -> tuple[bool, ...]:
        is_latest = any(reason.record.text in message.text for message in said[-LATEST:])
        return not is_latest, reason.record.kind == "toolbox", reason.why == ALWAYS

    return sorted(reasons, key=place)


def _explain_hits(
    searches: Sequence[Search], parts: dict[str, str], query: str, min_score: float | None
) -> list[Reason]:
    """Return a reason for each hit, apart from those that are in the prompt only as messages of the thread."""
    named = {"instructions", "request", "conversation", "toolbox", *(search.kind for search in searches)}
    shared = [name for name in parts if name not in named]  # the parts that belong to no one store
    reasons = {}
    for search in searches:
        is_for_request = _has(search.query, query)
        places = [search.kind] if search.kind == "toolbox" else [search.kind, *shared]
        for rank, hit in enumerate(search.hits, 1):
            place = next((name for name in places if _quotes(parts.get(name, ""), hit)), None)
            if not place and search.kind == "personal" and _quotes(parts.get("conversation", ""), hit):
                continue
            record = Record(search.kind, hit.id, hit.text)
            if is_for_request:
                reasons[hit.id] = Reason(record, bool(place), _why(search.kind, hit.score, rank, place, min_score))
            else:
                why = ALWAYS if place else "It was read, and your agent left it out."
                reasons.setdefault(hit.id, Reason(record, bool(place), why))
    return list(reasons.values())


def _quotes(part: str, hit: Any) -> bool:
    """Say whether a part has a hit's words. A summary may be there as its id, and a tool as its name."""
    return any(_has(part, words) for words in (hit.text, hit.id, f'"name": "{hit.metadata.get("name")}"'))


def _why(kind: str, score: float, rank: int, place: str | None, min_score: float | None) -> str:
    similarity = f"Its similarity is {score:.2f}"
    if kind == "toolbox":  # some tools are offered whatever their rank
        return f"{similarity}, and your agent {'offered' if place else 'did not offer'} it."
    if place == kind:
        return f"{similarity}, which ranks {rank} in its store."
    if place == "standing":
        return "Your agent puts it in every prompt."
    if place:
        return f'{similarity}, and your agent put its words in the part "{place}".'
    if min_score is not None and score < min_score:
        return f"{similarity}, which is under MIN_SCORE ({min_score})."
    return f"{similarity}, which ranks {rank}, and your agent did not choose it."


def _explain_messages(
    said: Sequence[Record], found: Sequence[Reason], parts: dict[str, str], thread_id: str, has_searched: bool
) -> list[Reason]:
    """Return a reason for each of the user's earlier messages that no search found, newest first."""
    found_texts = [reason.record.text for reason in found if reason.record.kind == "personal"]
    reasons = []
    for message in reversed(said):
        is_here = message.is_in_thread(thread_id) and "summary_id" not in message.fields
        if is_here and _has(parts.get("conversation", ""), message.text):
            if message.text not in found_texts:
                reasons.append(Reason(message, True, "It is in the conversation, which is read with no search."))
        elif not any(_has(message.text, text) for text in found_texts):
            search = "the search did not find it" if has_searched else "no search looks for it"
            reasons.append(Reason(message, False, f"{_place_of(message, thread_id)}, and {search}."))
    return reasons


def _place_of(message: Record, thread_id: str) -> str:
    if not message.is_in_thread(thread_id):
        return "It is in another thread"
    if "summary_id" in message.fields:
        return "A summary stands in for it"
    return "It is not among the messages that are read"


def _has(text: str, words: str) -> bool:
    """Say whether a text has these whole words, whatever white space is between them."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    return bool(pattern and re.search(rf"(?<!\w){pattern}(?!\w)", text))
