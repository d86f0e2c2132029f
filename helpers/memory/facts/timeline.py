"""Keeping a history in order as facts join it and leave it. One fact of each key holds at any time."""

from collections.abc import Sequence
from dataclasses import replace

from ...text import WORD, one_line, wording
from .history import Fact, FactTable, ended, holding

TITLE_LENGTH = 60  # a fact that was given no title has its own start


def repeated(table: FactTable, new: Fact) -> Fact | None:
    """Return the fact that `new` only repeats, with the new one's spelling, expiry and time. None if there is none."""
    for old in holding(table.not_ended(new.since, [new.key]), new.since):
        if wording(old.content) == wording(new.content):
            other_days = [time for time in old.said_again if time.date() != new.since.date()]
            said_again = tuple(sorted([*other_days, new.since])) if new.since > old.since else old.said_again
            importance = old.importance if new.importance == "mid" else new.importance  # "mid" is the default
            kept = replace(old, importance=importance, said_again=said_again)
            if new.since < max(old.said_again, default=old.since):  # an older message has no say in the rest
                return kept
            content = _spelling(old.content, new.content)
            has_own_title = new.subject or old.title != one_line(old.content, TITLE_LENGTH)
            title = old.title if has_own_title else one_line(content, TITLE_LENGTH)
            return replace(kept, title=title, content=content, expires_at=new.expires_at)
    return None


def place(table: FactTable, new: Fact) -> tuple[Fact, list[Fact]]:
    """End the facts that `new` supersedes. Returns it, ended by any later one, and those facts as they were."""
    running = [fact for fact in table.not_ended(new.since, [new.key]) if fact.id != new.id]
    later = [fact for fact in running if fact.since > new.since or (new.until and fact.since >= new.until)]
    earlier = [fact for fact in running if fact not in later and _can_end(new, fact)]
    table.save([_ended_at(fact, new) for fact in earlier])
    starts = [fact.since for fact in later if _can_end(fact, new)]
    starts += [time for fact in earlier for time in fact.said_again if time > new.since]
    return (ended(new, min(starts)) if starts else new), earlier


def resumed(old: Fact, interruption: Fact, id: str) -> Fact | None:
    """Return `old` as a fact of its own from the time when it was said again, if that was after the interruption."""
    if times := [time for time in old.said_again if time > interruption.since]:
        return replace(old, id=id, since=times[0], said_again=tuple(times[1:]))
    return None


def close_gaps(table: FactTable, gone: Sequence[Fact]) -> list[Fact]:
    """Let the facts that each of these ended hold for its time too. Returns those facts as they were."""
    reopened = []
    for fact in sorted(gone, key=lambda fact: fact.since):
        others = [each for each in table.not_ended(fact.since, [fact.key]) if each.id != fact.id]
        running = [each for each in others if each.since <= fact.since]
        for before in reversed(table.ended_at(fact.key, fact.since)):  # a passing fact, and the lasting one behind it
            is_ended = any(each.since >= before.since and _can_end(each, before) for each in running)
            if before.id != fact.id and not is_ended:
                table.save([replace(before, until=fact.until)])
                running.append(before)
                reopened.append(before)
    return reopened


def _spelling(old: str, new: str) -> str:
    """Choose between two wordings of one fact. The newer case holds, as it may be a password's.

    A sentence's first capital, or a whole sentence in capitals, is no change.
    """
    if WORD.findall(old) == WORD.findall(new):
        return old
    is_a_sentence = len(WORD.findall(new)) > 1
    is_same_inside = WORD.findall(old[1:]) == WORD.findall(new[1:])
    return old if is_a_sentence and (is_same_inside or new.isupper()) else new


def _can_end(new: Fact, old: Fact) -> bool:
    return bool(old.expires_at or not new.expires_at)


def _ended_at(old: Fact, new: Fact) -> Fact:
    return replace(ended(old, new.since), said_again=tuple(time for time in old.said_again if time <= new.since))
