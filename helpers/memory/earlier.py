"""The section of a prompt that shows messages from other threads, or from behind a summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from ..retrieval.hits import Hit
from ..text import one_line
from .sections import Section, bullet

ROLES = ("user", "assistant", "system", "tool")
SHOWN_WHOLE = 600  # characters. Showing one passage of a shorter message saves little, and may lose its point.
EARLIER_PLACE = 40
EARLIER_GUIDE = (
    "Excerpts from earlier conversations, under their dates, oldest first. A name alone is a user's. "
    "If two disagree, the later holds."
)


@dataclass(frozen=True)
class EarlierMessages(Section):
    """Recalled messages. The best are kept, and are then shown in the order of time, with each date written once."""

    times: tuple[tuple[datetime, int], ...] = field(default=(), compare=False, repr=False)  # with `seq`, for ties

    def lines(self, items: Sequence[str]) -> Iterator[str]:
        days = set()
        for item in items:
            day, _, said = item.partition(" ")
            yield bullet(said) if day in days else f"{day}\n{bullet(said)}"
            days.add(day)

    def in_reading_order(self) -> Sequence[str]:
        return [item for _, item in sorted(zip(self.times, self.items, strict=False))]  # a budget drops the last items


def earlier_section(
    hits: Sequence[Hit], written: Mapping[str, tuple[datetime, int]], whole: int, timezone: tzinfo
) -> Section:
    """Format messages under their dates. `written` has the time and the number of each."""
    hits = tuple(hit for hit in hits if hit.id in written)
    limits = [2 * SHOWN_WHOLE if rank < whole else SHOWN_WHOLE for rank in range(len(hits))]
    items = tuple(_as_recalled(hit, limit, timezone) for hit, limit in zip(hits, limits, strict=True))
    times = tuple(written[hit.id] for hit in hits)
    return EarlierMessages("earlier", "Earlier messages", EARLIER_GUIDE, items, False, hits, EARLIER_PLACE, times=times)


def _as_recalled(hit: Hit, limit: int, timezone: tzinfo) -> str:
    about = hit.metadata
    day = datetime.fromisoformat(about["timestamp"]).astimezone(timezone).date()
    said = f"… {hit.passage} …" if hit.passage and len(hit.text) > limit else hit.text
    return f"[{day}] {_short_speaker(about['role'], about['name'])}: {said}"


def _short_speaker(role: str, name: str | None) -> str:
    """A user's name stands alone only if it is one plain word that cannot pass for a role."""
    if not name:
        return role
    is_plain = name.isascii() and name.isalpha() and name.lower() not in ROLES
    return name if role == "user" and is_plain else one_line(f"{role} ({name})")
