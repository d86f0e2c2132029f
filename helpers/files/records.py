"""Rows and JSON objects. Each becomes lines of "name: value", and keeps its short values for filters."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ..checks import MAX_DEPTH
from ..text import one_line
from .content import Content, Options, Record
from .decoding import tidy
from .limits import UnreadableError
from .normalise_values import Number, normalise_dates, normalise_numbers, write_time

LONGEST_NAME = 100
MOST_FIELDS = 50
LONGEST_FIELD = 200  # characters; a longer value is in the text only


class MissingColumnError(UnreadableError):
    """A column that was asked for is not there."""


def add_records(
    records: Mapping[int, Any], options: Options, content: Content, *, typed: bool, sheet: str | None = None
) -> None:
    """Add records, given by row number. Unless they are `typed`, as JSON is, text may stand for a number."""
    rows = {number: plain_fields(record) for number, record in records.items()}
    holders: dict[str, list[dict[str, Any]]] = {}  # for each column, the rows that have a value in it
    for row in rows.values():
        for name in row:
            holders.setdefault(name, []).append(row)
    for name, having in holders.items():
        column = normalise_dates(name, [row[name] for row in having], options, content.warnings)
        column = column if typed else normalise_numbers(name, column, options, content.warnings)
        for row, value in zip(having, column, strict=True):
            row[name] = value

    chosen = [field_name(name) for name in options.columns or ()]
    if absent := [name for name in chosen if name not in holders]:
        raise MissingColumnError(f"It has no column {absent[0]!r}. Choose from: {one_line(', '.join(holders), 300)}.")
    for number, row in rows.items():
        record = Record([pair for name in chosen or row if name in row for pair in _pairs(name, row[name])])
        title = one_line(row["title"]) if isinstance(row.get("title"), str) else None
        content.add(record, title=title, sheet=sheet, row=number, fields=_short_values(row))


@lru_cache(maxsize=1024)
def field_name(heading: str) -> str:
    """Return a name that a filter can spell. Each of "Due Date", "dueDate" and "DUE_DATE " becomes due_date."""
    spaced = re.sub(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])", " pow ", tidy(heading)).replace("pow ⁻", "pow minus ")  # 10³ is not 103
    spaced = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", spaced)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", spaced))
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spaced.lower())
    return "_".join(kept.split()) or "column"


def unique_names(headings: Iterable[object]) -> list[str]:
    """Return field names for headings, with a repeated one numbered."""
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name = field_name(str(heading)[:LONGEST_NAME])
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def plain_fields(record: Any) -> dict[str, Any]:
    """Return the values of a record as JSON would hold them, under names that a filter can spell."""
    plain = _plain(record, 1)
    if plain is None:
        return {}
    return plain if isinstance(plain, dict) else {"text": plain}


def _plain(value: Any, depth: int) -> Any:
    """Return a value as JSON would hold it, or None for what has nothing to say: blanks, NaN, images, audio."""
    if depth > MAX_DEPTH:
        raise UnreadableError(f"It nests over {MAX_DEPTH} levels deep, which is the limit. Flatten it first.")
    if isinstance(value, Number):
        return value
    if isinstance(value, str):
        return tidy(value) or None
    if isinstance(value, Mapping):
        named = zip(unique_names(value), (_plain(item, depth + 1) for item in value.values()), strict=True)
        return {name: item for name, item in named if item is not None} or None
    if isinstance(value, list | tuple):
        return [item for item in (_plain(item, depth + 1) for item in value) if item is not None] or None
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return None
        return int(value) if value == int(value) else float(value)
    if isinstance(value, date):
        return write_time(value) if value == value else None  # the blank date of pandas is not equal to itself
    if isinstance(value, time | timedelta):
        return str(value)
    if isinstance(value, int):
        return value
    return _plain(value.tolist(), depth + 1) if hasattr(value, "tolist") else None


def _pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pairs(f"{name}.{key}"[-LONGEST_NAME:], item)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from _pairs(name, item)
    else:
        yield name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _short_values(row: dict[str, Any]) -> dict[str, Any]:
    """Return the values to keep for filters. Every passage of a record carries them, so they are few and short."""
    short = [(name, value) for name, value in row.items() if _is_short(value)][:MOST_FIELDS]
    return {name: value.value if isinstance(value, Number) else value for name, value in short}


def _is_short(value: Any) -> bool:
    """Tell whether a value is short and has few brackets, as metadata has a limit on nesting too."""
    text = str(value)
    return len(text) <= LONGEST_FIELD and (isinstance(value, str) or sum(map(text.count, "[{")) <= MAX_DEPTH // 2)
