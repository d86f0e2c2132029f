"""Telling where the tables of a sheet are, and which row is the header of each."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from .decoding import tidy
from .normalise_values import LONGEST, Number, is_date_or_number

Cells = dict[int, Any]  # a row's filled cells, by column
Rows = dict[int, Cells]  # the filled rows, by number

HEADER_WITHIN = 10  # filled rows
_NO_VALUE = re.compile(r"\W+|n/?a", re.IGNORECASE)


class Merge(NamedTuple):
    """The rows and columns that one merged cell covers."""

    rows: range
    columns: range


def split_down(rows: Rows) -> list[Rows]:
    """Cut a sheet at each empty row that another header follows."""
    blocks: list[Rows] = []  # runs of rows with no empty one between them
    for number, cells in rows.items():
        if number - 1 not in rows:
            blocks.append({})
        blocks[-1][number] = cells
    tables: list[Rows] = []
    titles: Rows = {}  # lone cells, which go with the table below them
    for block in blocks:
        if tables and all(len(cells) == 1 for cells in block.values()):
            titles |= block
            continue
        if not tables or _starts_table(block, tables[-1]):
            tables.append({})
        tables[-1] |= titles | block
        titles = {}
    if titles:
        tables[-1] |= titles
    return tables


def _starts_table(block: Rows, above: Rows) -> bool:
    """Tell whether a block has a header of its own: names in a column that has numbers, above or below it."""
    header_row = find_header(block)
    top = dict(islice(above.items(), 2 * HEADER_WITHIN))
    old_row = find_header(top)
    if header_row is None or header_row == max(block) or old_row is None or old_row == max(top):
        return False
    if any(len(cells) > 1 and not _is_names(cells) for number, cells in block.items() if number < header_row):
        return False
    header = block[header_row]
    data = [cells for number, cells in top.items() if number > old_row]
    numeric = {column for cells in data for column, cell in cells.items() if is_data(cell)}
    under = [cells for number, cells in islice(block.items(), 2 * HEADER_WITHIN) if number > header_row]
    new_numeric = {column for cells in under for column, cell in cells.items() if is_data(cell)}
    values = {cell for cells in [*data, *under] for cell in cells.values()}
    if numeric == new_numeric and any(cell in values or _NO_VALUE.fullmatch(str(cell)) for cell in header.values()):
        return False  # the same table goes on, with a row that lacks its number
    return bool((numeric | new_numeric) & header.keys()) or stands_out(header_row, block)


def split_across(rows: Rows, merges: Sequence[Merge]) -> list[Rows]:
    """Cut at each empty column, if every side is a table: two columns or more, with words in its first one."""
    used = {column for cells in rows.values() for column in cells}
    covered = used | {column for merge in merges if merge.rows[0] in rows for column in merge.columns}
    starts = sorted(column for column in used if column - 1 not in covered)
    if len(starts) < 2:
        return [rows]
    sides: list[Rows] = [{} for _ in starts]
    for number, cells in rows.items():
        for column, cell in cells.items():
            sides[bisect_right(starts, column) - 1].setdefault(number, {})[column] = cell
    for start, side in zip(starts, sides, strict=True):
        header_row = find_header(side)
        has_row_names = not any(is_data(cells[start]) for cells in side.values() if start in cells)
        if header_row is None or len(side[header_row]) < 2 or not has_row_names:
            return [rows]
    return sides


def find_header(rows: Rows) -> int | None:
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


def stands_out(header_row: int, rows: Rows) -> bool:
    """Tell whether a row differs from those below, as a name does from numbers, or `city` from `Porto`."""
    below = [cells for number, cells in rows.items() if number > header_row][:HEADER_WITHIN]
    header = rows[header_row]
    if any(is_data(cells[column]) for cells in below for column in header if column in cells):
        return True
    in_lower_case = all(str(cell).islower() for cell in header.values())
    return in_lower_case and all(any(str(cell)[0].isupper() for cell in cells.values()) for cells in below)


def _is_comment(cells: Cells) -> bool:
    return bool(re.match(r"#\s*\w.*:|# \w+ \w+ \w", str(cells.get(0, ""))[:200]))


def _is_names(cells: Cells) -> bool:
    """Tell whether no cell is a number or a date, though a year or a month may head any column but the first."""
    data = [column for column, cell in cells.items() if is_data(cell)]
    periods = all(re.match(r"(19|20)\d\d($|-)", str(cells[column])) for column in data)
    return not data or (periods and len(data) > 1 and min(cells) not in data)


def is_data(cell: object) -> bool:
    """Tell whether a cell holds a number or a date."""
    if isinstance(cell, Number) or not isinstance(cell, str):
        return True
    return len(cell) <= LONGEST and is_date_or_number(tidy(cell))
