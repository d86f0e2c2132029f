"""How a fact strengthens and fades, and what that does to its rank. The numbers are choices, and fit no data."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from .history import Fact

IMPORTANCE = {"low": 0.0, "mid": 1 / 3, "high": 2 / 3, "extreme": 1.0}
HALF_LIFE_DAYS = {"low": 7.0, "mid": 30.0, "high": 180.0, "extreme": math.inf}  # of strength, while a fact is unused
RECENCY_HALF_LIFE_DAYS = 90
FIRST_STRENGTH = 0.5
GAIN = 0.3  # the share of the way to full strength that one recall covers
WEIGHTS = {"relevance": 0.6, "importance": 0.15, "recency": 0.1, "strength": 0.15}


def strength(fact: Fact, now: datetime) -> float:
    """Between 0 and 1. It is worked out when it is read, so fading needs no background job."""
    return fact.strength_when_used * _left(now - fact.used_at, HALF_LIFE_DAYS[fact.importance])


def recalled(fact: Fact, now: datetime) -> Fact:
    """Return the fact as it is after one more use: stronger, and counted."""
    raised = fact.strength + GAIN * (1 - fact.strength)
    return replace(fact, access_count=fact.access_count + 1, used_at=now, strength_when_used=raised, strength=raised)


def score_parts(fact: Fact, relevance: float, now: datetime) -> dict[str, float]:
    """What each signal adds to a fact's score. All scale with relevance, so none can lift an unrelated fact."""
    signals = {
        "relevance": 1.0,
        "importance": IMPORTANCE[fact.importance],
        "recency": _left(now - fact.since, RECENCY_HALF_LIFE_DAYS),
        "strength": fact.strength,
    }
    return {name: max(relevance, 0.0) * WEIGHTS[name] * signal for name, signal in signals.items()}


def _left(elapsed: timedelta, half_life_days: float) -> float:
    return math.pow(0.5, max(elapsed / timedelta(days=1), 0.0) / half_life_days)
