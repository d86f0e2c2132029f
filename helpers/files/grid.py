"""Turning the cells of a sheet into records, and saying what was guessed on the way."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..text import one_line
from . import limits
from .content import Content, Options
from .limits import check_limit
from .records import MissingColumnError, add_records, unique_names
from .table_finding import Cells, Merge, Rows, find_header, is_data, split_across, split_down, stands_out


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
        """Add a record for each row of each table. A merged cell counts in every column that it covers."""
        lacking = []
        tables = [rows] if self._options.header is False else self._tables(rows, merges, sheet)
        for table in filter(None, tables):
            try:
                self._add_table(table, sheet, [merge for merge in merges if merge.rows[0] in table])
            except MissingColumnError as error:
                lacking.append((min(table), error))
        if lacking and len(lacking) == len(tables):
            raise lacking[0][1]
        for number, missing in lacking:
            self._warn(f"The table from row {number} was left out. {missing}")

    def _tables(self, rows: Rows, merges: Sequence[Merge], sheet: str | None) -> list[Rows]:
        """Return the tables that stand one below another, or side by side."""
        where = f" of sheet {sheet!r}" if sheet else ""
        tables: list[Rows] = []
        for band in split_down(rows):
            if tables:
                self._warn(f"Row {min(band)}{where} was taken as the start of another table.")
            sides = split_across(band, merges)
            if len(sides) > 1:
                self._warn(f"From row {min(band)}{where}, an empty column was taken to part {len(sides)} tables.")
            tables += sides
            self._warn_of_doubtful_header(band, where)
        return tables

    def _warn_of_doubtful_header(self, rows: Rows, where: str) -> None:
        """Name a row that follows an empty one in a table of words alone, where a header would look like data."""
        header_row = find_header(rows)
        if header_row is None or any(is_data(cell) for cells in rows.values() for cell in cells.values()):
            return
        if after_gap := next((number for number in rows if number > header_row + 2 and number - 1 not in rows), None):
            self._warn(f"Row {after_gap}{where} was read as data. If it starts another table, save that separately.")

    def _add_table(self, rows: Rows, sheet: str | None, merges: Sequence[Merge]) -> None:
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
        found = find_header(rows)
        if self._options.header:
            return found or min(rows)
        if found is None and any(len(cells) > 1 for cells in rows.values()):
            self._warn(f"No row{where} looks like a header, so the columns were numbered. If one is, set header=True.")
        elif found and not stands_out(found, rows):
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
