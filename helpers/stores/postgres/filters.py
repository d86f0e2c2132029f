"""Metadata filters as SQL. They test the column `fields`, which holds a row's metadata sorted by type."""

import json
from typing import Any

from ...checks import valid_unicode
from ..filters import COMPARISONS, Comparison, Condition, Value
from ..typed_values import path_of, sort_by_type
from .connection import escape_nul


def fields_json(metadata: dict[str, Any]) -> str:
    """Return what a row with this metadata has in its `fields` column."""
    return json.dumps(sort_by_type(metadata, _storable))


def filter_sql(condition: Condition | None, binds: dict[str, Any]) -> str:
    """Return the SQL of a condition, and add the values that it needs to `binds`."""
    if condition is None:
        return "true"
    if isinstance(condition, Comparison):
        if condition.operator == "$eq":
            return f"fields @> {_bind(_fields_that_equal(condition), binds)}::jsonb"
        path = f"$.{path_of(condition)}[*] ? (@ {COMPARISONS[condition.operator]} $value)"
        value = json.dumps({"value": _storable(condition.value)})
        return f"jsonb_path_exists(fields, {_bind(path, binds)}::jsonpath, {_bind(value, binds)}::jsonb)"
    if condition.needs == "all":
        return f"({' AND '.join(filter_sql(part, binds) for part in condition.parts) or 'true'})"
    # The equalities share one array, so that $in takes a list of any length.
    equalities = []
    tests = []
    for part in condition.parts:
        if isinstance(part, Comparison) and part.operator == "$eq":
            equalities.append(_fields_that_equal(part))
        else:
            tests.append(filter_sql(part, binds))
    tests.append(f"fields @> ANY({_bind(equalities, binds)}::jsonb[])")
    any_holds = f"({' OR '.join(tests)})"
    return any_holds if condition.needs == "any" else f"NOT {any_holds}"


def _fields_that_equal(comparison: Comparison) -> str:
    """Return the JSON that a row's fields contain if it has this value."""
    wanted: Any = [_storable(comparison.value)]
    for key in reversed(path_of(comparison).split(".")):
        wanted = {key: wanted}
    return json.dumps(wanted)


def _bind(value: Any, binds: dict[str, Any]) -> str:
    name = f"value{len(binds)}"
    binds[name] = value
    return f"%({name})s"


def _storable(value: Value) -> Value:
    return escape_nul(valid_unicode(value)) if isinstance(value, str) else value
