"""Metadata filters that mean the same on every database.

`{"year": {"$gte": 2023}, "subjects": "cs.AI"}` asks for both conditions. A condition on a list holds when any
item meets it. `$ne` and `$nin` are the exact opposites of `$eq` and `$in`, so they match where the key is absent.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import InvalidInputError

COMPARISONS = {"$eq": "=", "$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
OPERATORS = (*COMPARISONS, "$ne", "$in", "$nin")

Value = str | int | float | bool


@dataclass(frozen=True)
class Comparison:
    """Holds when a metadata key has a value that compares in this way with `value`."""

    key: str  # letters, digits and underscores; a dot steps into a nested dict
    operator: str  # one of COMPARISONS
    value: Value


@dataclass(frozen=True)
class Group:
    """Holds when all, any or none of its parts do. With no parts, "any" is false and the others are true."""

    needs: Literal["all", "any", "none"]
    parts: tuple["Condition", ...]


Condition = Comparison | Group


def parse_filter(conditions: Mapping[str, Any]) -> Group:
    """Check a filter, and reduce it to comparisons and groups, which each store turns into its own SQL."""
    if not isinstance(conditions, Mapping):
        raise InvalidInputError(f"A filter must be a dict such as {{'source': 'notes'}}, not {conditions!r}.")
    parts: list[Condition] = []
    for key, wanted in conditions.items():
        if key in ("$and", "$or"):
            nested = tuple(map(parse_filter, _as_list(key, wanted)))
            parts.append(Group("all" if key == "$and" else "any", nested))
        elif not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", str(key), re.ASCII):
            raise InvalidInputError(f"Cannot filter on {key!r}. Use $and, $or, or a key of letters, digits and _.")
        else:
            tests = wanted if isinstance(wanted, Mapping) and wanted else {"$eq": wanted}
            parts += [_condition(key, operator, value) for operator, value in tests.items()]
    return Group("all", tuple(parts))


def both(first: Mapping[str, Any] | None, second: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """Return a filter that needs both of these, either of which may be None."""
    if first is None:
        return second
    if second is None:
        return first
    return {"$and": [first, second]}


def _condition(key: str, operator: str, value: Any) -> Condition:
    if operator in ("$in", "$nin", "$ne"):
        values = [value] if operator == "$ne" else _as_list(operator, value)
        equalities = tuple(_condition(key, "$eq", each) for each in values)
        return Group("any" if operator == "$in" else "none", equalities)
    if operator not in COMPARISONS:
        raise InvalidInputError(f"Unknown operator {operator!r} on {key!r}. Use one of: {', '.join(OPERATORS)}.")
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        raise InvalidInputError(f"Cannot compare {key!r} with {value!r}. Use a string, a number or a boolean.")
    return Comparison(key, operator, value)


def _as_list(operator: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise InvalidInputError(f"{operator} needs a list, not {value!r}. Put the values in square brackets.")
    return list(value)
