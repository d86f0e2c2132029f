"""Facts as sections of a prompt.

The profile changes only when a fact does, so a server can cache it. What depends on the request comes later.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo

from ...checks import check_time
from ...retrieval.hits import Hit
from ...text import estimate_tokens
from ..sections import Section, as_shown

TITLE = "Fact memory"
GUIDE = "What the user has told you, as it stands now."
IMPORTANT = ("extreme", "high")  # the importances of standing facts
CLAIM = 0.7  # the share of a budget on which the profile has the first claim
PROFILE_PLACE = 5
RELATED_PLACE = 50


@dataclass(frozen=True)
class Profile(Section):
    """The facts that every prompt has. The most needed are kept, and are then shown in the order of time."""

    def in_reading_order(self) -> Sequence[str]:
        since = [hit.metadata["since"] for hit in self.hits]
        return [item for _, item in sorted(zip(since, self.items, strict=True))] if since else self.items

    def budget_needed(self) -> int:
        """Return the tokens of which this section's first claim holds all of its standing facts."""
        count = sum(hit.metadata["importance"] in IMPORTANT for hit in self.hits)
        standing = replace(self, items=self.items[:count], hits=self.hits[:count])
        return int((estimate_tokens(as_shown(standing)) + count) / CLAIM)  # each item's cost is rounded up


def profile(hits: Sequence[Hit], timezone: tzinfo) -> Section:
    """Format the profile."""
    return Profile("fact", TITLE, GUIDE, _dated(hits, timezone), hits=tuple(hits), place=PROFILE_PLACE, claim=CLAIM)


def related(hits: Sequence[Hit], timezone: tzinfo) -> Section:
    """Format further facts that bear on the request."""
    guide = "More that the user has told you, which may bear on the request."
    return Section("fact", "Related facts", guide, _dated(hits, timezone), hits=tuple(hits), place=RELATED_PLACE)


def past(hits: Sequence[Hit], timezone: tzinfo) -> Section:
    """Format facts that have been superseded."""
    guide = "These were true between the two dates, and are no longer true."
    return Section("fact", "Past facts", guide, _dated(hits, timezone), hits=tuple(hits), place=RELATED_PLACE + 1)


def quoted(hit: Hit) -> str:
    """Each fact is quoted, or a small model answers "My desk is 9C" as if it had a desk."""
    speaker = "The user" if hit.metadata["source"] == "user" else hit.metadata["source"]
    return f'{speaker} said: "{hit.text}"'


def _dated(hits: Sequence[Hit], timezone: tzinfo) -> tuple[str, ...]:
    items = []
    for hit in hits:
        times = filter(None, [hit.metadata["since"], hit.metadata.get("until")])
        days = " to ".join(str(check_time(time).astimezone(timezone).date()) for time in times)
        items.append(f"[{days}] {quoted(hit)}")
    return tuple(items)
