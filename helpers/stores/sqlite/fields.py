"""Metadata filters for the embedded database, answered by bisecting sorted values."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..filters import Comparison, Condition, Value

Mask = NDArray[np.bool_]  # one truth value for each row


class Field:
    """The values of one metadata key, sorted. It covers a run of rows, the first of which is `first`."""

    def __init__(self, key: str, metadatas: Sequence[dict[str, Any]], first: int) -> None:
        self._size = len(metadatas)
        by_type = defaultdict(list)
        for row, metadata in enumerate(metadatas, first):
            for value in _values_at(key, metadata):
                by_type[_type_of(value)].append((value, row))
        for pairs in by_type.values():
            pairs.sort()
        self._values = {type: [value for value, _ in pairs] for type, pairs in by_type.items()}
        self._rows = {type: np.array([row for _, row in pairs]) for type, pairs in by_type.items()}

    def __len__(self) -> int:
        return self._size

    def rows_where(self, comparison: Comparison) -> NDArray[np.intp]:
        """Return the rows that have a value which meets the comparison."""
        type = _type_of(comparison.value)
        if type not in self._values:
            return np.empty(0, np.intp)
        low = bisect_left(self._values[type], comparison.value)
        high = bisect_right(self._values[type], comparison.value)
        spans = {"$lt": (0, low), "$lte": (0, high), "$eq": (low, high), "$gte": (low, None), "$gt": (high, None)}
        start, end = spans[comparison.operator]
        return self._rows[type][start:end]


def passing(condition: Condition, blocks_of: Callable[[str], Sequence[Field]], size: int) -> Mask:
    """Return which of `size` rows meet the condition. `blocks_of` gives the values of a key."""
    if isinstance(condition, Comparison):
        mask = np.zeros(size, bool)
        for block in blocks_of(condition.key):
            mask[block.rows_where(condition)] = True
        return mask
    mask = np.full(size, condition.needs == "all")
    for part in condition.parts:
        met = passing(part, blocks_of, size)
        mask = mask & met if condition.needs == "all" else mask | met
    return ~mask if condition.needs == "none" else mask


def _values_at(key: str, metadata: dict[str, Any]) -> list[Value]:
    found: Any = metadata
    for step in key.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return [item for item in (found if isinstance(found, list) else [found]) if isinstance(item, Value)]


def _type_of(value: Value) -> str:
    """Name a value's type. Only values of one type are compared: "2" is not 2, and 1 is not True."""
    if isinstance(value, bool):
        return "boolean"
    return "string" if isinstance(value, str) else "number"
