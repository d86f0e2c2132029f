"""Noticing the pages of a PDF whose text loses its meaning when it is read in the order in which it was drawn."""

import re
from itertools import groupby
from typing import Any

_CELL = re.compile(r"\S+(?: {1,2}\S+)*")  # text with no wide gap in it
SLACK = 2  # characters, as the places of proportional letters are estimates
PROSE = 18  # characters; a cell that is this long and has several words may be a line of a column


def has_unclear_layout(page: Any, text: str) -> bool:
    """Tell whether `text` runs across a page's columns, or the page has a table with blank cells."""
    if page.get_contents() is None:  # a form with nothing printed on it
        return False
    drawn = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False)
    lines = [list(_CELL.finditer(line)) for line in drawn.splitlines() if line.strip()]
    read = {"".join(line.split()) for line in text.splitlines()}

    def is_read_across(cells: list[re.Match[str]]) -> bool:
        return len(cells) > 1 and "".join("".join(cell[0].split()) for cell in cells) in read

    runs = [list(rows) for is_across, rows in groupby(lines, is_read_across) if is_across]
    return any(_has_columns_of_prose(rows) or _has_blank_cell(rows) for rows in runs)


def _has_columns_of_prose(rows: list[list[re.Match[str]]]) -> bool:
    return sum(sum(map(_is_prose, cells)) > 1 for cells in rows) > 1


def _is_prose(cell: re.Match[str]) -> bool:
    return len(cell[0]) >= PROSE and (len(cell[0].split()) > 2 or not cell[0].isascii())


def _has_blank_cell(rows: list[list[re.Match[str]]]) -> bool:
    """Tell whether a row lacks a cell, so that its text does not say which column each value is in.

    Justified prose has wide gaps too, but its words end in commas, or do not stand in columns.
    """
    fullest = max(rows, key=len)
    if any(cell[0].endswith(",") for cell in fullest):
        return False
    short = [row for row in rows[1:] if len(row) < len(fullest)]
    return any(all(_is_in_a_column(cell, fullest) for cell in row) for row in short)


def _is_in_a_column(cell: re.Match[str], others: list[re.Match[str]]) -> bool:
    """Tell whether a cell lines up with one of the others: on the left, on the right or in the middle."""
    offsets = [(cell.start() - other.start(), cell.end() - other.end()) for other in others]
    return any(min(abs(left), abs(right), abs(left + right) / 2) <= SLACK for left, right in offsets)
