"""A search result, and taking turns among several rankings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Hit:
    """One search result, of any kind."""

    id: str
    text: str
    score: float  # higher is better; only scores from one strategy can be compared
    metadata: dict[str, Any]
    parts: dict[str, float] = field(default_factory=dict)  # what each signal added to the score
    passage: str | None = None  # the part that matched, of a text too long to be indexed whole

    def explain(self) -> str:
        """Write the score as a sum, largest part first: `0.71 = 0.41 meaning + 0.30 keywords`."""
        parts = sorted(self.parts.items(), key=lambda part: -part[1])
        terms = " + ".join(f"{value:.2f} {name}" for name, value in parts)
        return f"{self.score:.2f} = {terms.replace('+ -', '- ')}"


def interleave(rankings: Sequence[Sequence[T]]) -> list[T]:
    """Return the first of each ranking, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*rankings)) if item is not None]
