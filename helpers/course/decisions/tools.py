"""Lesson 05: which requests a description of the tool `owlt` attracts, among the lesson's converters and 3 rivals."""

from itertools import permutations

from ...errors import InvalidInputError
from ..building.packages import solution
from .cases import cases_of, ranked

OFFERED = 3  # as in `Toolbox.retrieve`
UNITS = (
    ("metres", "kilometres", "miles", "feet", "inches", "parsecs"),
    ("grams", "kilograms", "tonnes", "pounds", "ounces", "carats"),
    ("seconds", "minutes", "hours", "days", "weeks", "years"),
)
CONVERTERS = [
    f"{old} to {new}: Convert an amount in {old} to {new}." for units in UNITS for old, new in permutations(units, 2)
]


def try_description(description: str) -> dict[str, int]:
    """Count the held-out requests that need the tool and get it, and those that do not but have it ranked first."""
    if not isinstance(description, str):
        raise InvalidInputError(f"The description is {description!r}. Return it as a string.")
    entry = f"owlt: {description}"  # as `register_tool` stores it
    cases = cases_of("tools")

    def rank(request: str) -> int:
        entries = [text for _, text in ranked([entry, *CONVERTERS, *cases["rivals"]], request)]
        return entries.index(entry) + 1

    return {
        "offered when needed": sum(rank(request) <= OFFERED for request in cases["wanted"]),
        "first when not needed": sum(rank(request) == 1 for request in cases["unwanted"]),
        "tokens": solution("context").count_tokens(description),
    }
