"""Finding the table among a sheet's cells: under its title, between empty rows, with or without a header."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..text import one_line
from . import limits
from .content import Content, Options
from .decoding import tidy
from .limits import check_limit
from .normalise_values import LONGEST, Number, is_date_or_number
from .records import add_records, unique_names

Cells = dict[int, Any]  # a row's filled cells, by column
Rows = dict[int, Cells]  # the filled rows, by number

HEADER_WITHIN = 10  # filled rows


class Merge(NamedTuple):
    """The rows and columns that one merged cell covers."""

    rows: range
    columns: range


class Grid:
    """Reads the sheets of one file, which share its limits."""

    def __init__(self, options: Options, content: Content) -> None:
        self._options = options
        self._content = content
        self._cells = 0
        self._characters = 0

    def filled(self, lines: Iterable[tuple[int, Sequence[Any]]]) -> Rows:
        """Return the cells that are not blank, from lines that come with their row numbers."""
        rows = {}
        for number, line in lines:
            self._count(line)
            if cells := {column: cell for column, cell in enumerate(line) if not _is_blank(cell)}:
                rows[number] = cells
                check_limit(len(rows), limits.MAX_PASSAGES, "rows")
        return rows

    def fill_down(self, rows: Rows, merges: Sequence[Merge]) -> None:
        """Repeat each merged cell in the rows that it covers."""
        for merge in merges:
            column = merge.columns[0]
            if (value := rows.get(merge.rows[0], {}).get(column)) is None:
                continue
            self._count([value], times=len(merge.rows) * len(merge.columns))
            for number in merge.rows[1:]:
                if number in rows:
                    rows[number] = dict(sorted({**rows[number], column: value}.items()))

    def add(self, rows: Rows, sheet: str | None = None, merges: Sequence[Merge] = ()) -> None:
        """Add a record for each row under the header. A merged cell counts in every column that it covers."""
        if not rows:
            return
        where = f" of sheet {sheet!r}" if sheet else ""
        header_row = self._header_row(rows, where)
        self._fill_across(rows, merges, header_row or 0)
        header = self._take_header(rows, header_row, merges, where) if header_row else {}
        columns = sorted({column for cells in [header, *rows.values()] for column in cells})
        last_named = max(header, default=columns[-1])
        if overflowing := next((number for number, cells in rows.items() if max(cells) > last_named), None):
            self._warn(f"Row {overflowing}{where} has more cells than the header. Does a value need quotes?")
        headings = [header.get(column, f"column {column + 1}" if columns[1:] else "text") for column in columns]
        names = dict(zip(columns, unique_names(headings), strict=True))
        records = {number: {names[column]: cell for column, cell in cells.items()} for number, cells in rows.items()}
        add_records(records, self._options, self._content, typed=False, sheet=sheet)

    def _header_row(self, rows: Rows, where: str) -> int | None:
        """Return the number of the header's row. Where that is a guess, say so."""
        if self._options.header is False:
            return None
        found = _find_header(rows)
        if self._options.header:
            return found or min(rows)
        if found is None and any(len(cells) > 1 for cells in rows.values()):
            self._warn(f"No row{where} looks like a header, so the columns were numbered. If one is, set header=True.")
        elif found and not _stands_out(found, rows):
            shown = one_line(", ".join(map(str, rows[found].values())), 60)
            self._warn(f"Row {found}{where} was taken as the header: {shown!r}. If it is data, set header=False.")
        return found

    def _take_header(self, rows: Rows, header_row: int, merges: Sequence[Merge], where: str) -> Cells:
        """Remove the header and all above it from `rows`, and return it.

        If names repeat, each gains the name of its group: "Q1" under a merged "2026" becomes "2026 Q1".
        """
        header = rows.pop(header_row)
        above = {number: rows.pop(number) for number in list(rows) if number < header_row}
        groups = above.get(header_row - 1, {})
        names_repeat = len(set(header.values())) < len(header)
        if names_repeat and len(groups) > 1:  # one cell alone is a title
            for merge in merges:
                if header_row - 1 in merge.rows and merge.columns[0] in groups:
                    group = groups.pop(merge.columns[0])
                    below = [column for column in merge.columns if column in header and header_row not in merge.rows]
                    header |= {column: f"{group} {header[column]}" for column in below}
        if title := one_line(" ".join(str(cell) for cells in above.values() for cell in cells.values()), 60):
            self._warn(f"Row {header_row}{where} was taken as the header. What is above it was left out: {title!r}.")
        return header

    def _fill_across(self, rows: Rows, merges: Sequence[Merge], first_row: int) -> None:
        for merge in merges:
            if merge.columns[0] not in rows.get(merge.rows[0], {}):
                continue
            for number in merge.rows:
                cells = rows.get(number, {})
                # One cell alone is a remark about the whole table.
                if number >= first_row and len(cells) > 1 and merge.columns[0] in cells:
                    copies = dict.fromkeys(merge.columns, cells[merge.columns[0]])
                    rows[number] = dict(sorted((cells | copies).items()))

    def _count(self, cells: Sequence[Any], times: int = 1) -> None:
        self._cells += times * (len(cells) or 1)
        self._characters += times * sum(len(cell) for cell in cells if isinstance(cell, str))
        check_limit(self._cells, limits.MAX_CELLS, "cells")
        check_limit(self._characters, limits.MAX_CHARACTERS, "characters of text")

    def _warn(self, text: str) -> None:
        self._content.warnings.append(text)


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _find_header(rows: Rows) -> int | None:
    """Return the first row that spans most of the table, provided that it holds names and no data."""
    top = [(number, cells) for number, cells in list(rows.items())[: 2 * HEADER_WITHIN] if not _is_comment(cells)]
    if not top:
        return None
    widths = sorted(len(cells) for _, cells in top)
    usual = widths[len(widths) * 3 // 4]  # neither a title nor one overlong row sets the width
    if usual == 1:  # a list, whose first line is a name only if it is a word or two
        number, cells = top[0]
        words = str(next(iter(cells.values()))).split()
        return number if len(top) > 1 and _is_names(cells) and len(words) <= 2 else None
    for position, (number, cells) in enumerate(top[:HEADER_WITHIN]):
        below = top[position + 1][1] if position + 1 < len(top) else {}
        names_groups = _is_names(below) and len(below) > len(cells) and max(cells) - min(cells) >= len(cells)
        if len(cells) > max(usual / 2, 1) and not names_groups:
            return number if _is_names(cells) else None
    return None


def _stands_out(header_row: int, rows: Rows) -> bool:
    """Tell whether a row differs from those below, as a name does from numbers, or `city` from `Porto`."""
    below = [cells for number, cells in rows.items() if number > header_row][:HEADER_WITHIN]
    header = rows[header_row]
    if any(_is_data(cells[column]) for cells in below for column in header if column in cells):
        return True
    in_lower_case = all(str(cell).islower() for cell in header.values())
    return in_lower_case and all(any(str(cell)[0].isupper() for cell in cells.values()) for cells in below)


def _is_comment(cells: Cells) -> bool:
    return bool(re.match(r"#\s*\w.*:|# \w+ \w+ \w", str(cells.get(0, ""))[:200]))


def _is_names(cells: Cells) -> bool:
    """Tell whether no cell is a number or a date, though a year or a month may head any column but the first."""
    data = [column for column, cell in cells.items() if _is_data(cell)]
    periods = all(re.match(r"(19|20)\d\d($|-)", str(cells[column])) for column in data)
    return not data or (periods and len(data) > 1 and min(cells) not in data)


def _is_data(cell: object) -> bool:
    if isinstance(cell, Number) or not isinstance(cell, str):
        return True
    return len(cell) <= LONGEST and is_date_or_number(tidy(cell))
