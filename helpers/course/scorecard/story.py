"""The scorecard's story and its questions, which are in `data/scorecard.json`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from ...paths import DATA


@dataclass(frozen=True)
class Exchange:
    """One message and its answer. Two devices are two programs that are open at the same time."""

    thread: str
    said: str
    answer: str = "Noted."
    user: str = "ana"
    device: str = "laptop"


@dataclass(frozen=True)
class Question:
    """A request of Ana's, with the texts that its prompt must have, and those that it must not."""

    thread: str
    text: str
    needs: tuple[str, ...] = ()
    never: tuple[str, ...] = ()


def celsius_to_kelvin(celsius: float) -> float:
    """Convert a temperature from degrees Celsius to kelvin."""
    return celsius + 273.15


def days_between(first: str, second: str) -> int:
    """Count the days between two dates, each given as YYYY-MM-DD."""
    return abs((date.fromisoformat(second) - date.fromisoformat(first)).days)


def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())


def percent_of(part: float, whole: float) -> float:
    """Work out what percentage one number is of another."""
    return 100 * part / whole


def miles_to_kilometres(miles: float) -> float:
    """Convert a distance from miles to kilometres."""
    return miles * 1.609344


TOOLS = (celsius_to_kelvin, days_between, count_words, percent_of, miles_to_kilometres)


@dataclass(frozen=True)
class Story:
    """What happened to Ana before the questions. The fields from `summary` on are what a model would write."""

    exchanges: list[Exchange]
    questions: list[Question]
    guide: str
    long_thread: str
    summary: str
    forget: str
    task: str
    notes: list[str]
    facts: dict[str, str]  # each with its importance
    block: str
    rule: str
    tools: tuple[Callable[..., Any], ...] = TOOLS


@cache
def load_story() -> Story:
    """Read the story."""
    fields = json.loads((DATA / "scorecard.json").read_text(encoding="utf-8"))
    fields["exchanges"] = [Exchange(**each) for each in fields["exchanges"]]
    fields["questions"] = [Question(**each) for each in fields["questions"]]
    return Story(**fields)
