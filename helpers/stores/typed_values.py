"""Metadata sorted by type, which is the form in which a database server filters it.

In this form "2" cannot match 2, nor True match 1, and one test covers both a single value and a list of values.
`{"year": 2023, "tags": ["ai"]}` becomes `{"strings": {"tags": ["ai"]}, "numbers": {"year": [2023]}, "booleans": {}}`.
"""

import re
from collections.abc import Callable
from typing import Any

from .filters import Comparison, Value


def sort_by_type(metadata: dict[str, Any], convert: Callable[[Value], Value]) -> dict[str, Any]:
    """Return the values that a filter can name, by type. `convert` turns each into one that the server can hold."""
    return {group: _values_in(group, metadata, convert) for group in ("strings", "numbers", "booleans")}


def path_of(comparison: Comparison) -> str:
    """Return the dotted path to the values that a comparison tests, such as numbers.year."""
    return f"{_group_of(comparison.value)}.{comparison.key}"


def _values_in(group: str, metadata: dict[str, Any], convert: Callable[[Value], Value]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in metadata.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII):
            continue
        if isinstance(value, dict):
            found[key] = _values_in(group, value, convert)
        else:
            items = value if isinstance(value, list) else [value]
            found[key] = [convert(item) for item in items if isinstance(item, Value) and _group_of(item) == group]
    return {key: values for key, values in found.items() if values}


def _group_of(value: Value) -> str:
    if isinstance(value, bool):
        return "booleans"
    return "strings" if isinstance(value, str) else "numbers"
