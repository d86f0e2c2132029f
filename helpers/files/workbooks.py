"""Excel workbooks, as a spreadsheet program shows them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from typing import Any

from ..text import one_line
from .archives import office_archive
from .content import Content, Options
from .grid import Grid
from .normalise_values import write_time
from .number_formats import formatted
from .records import MissingColumnError
from .table_finding import Merge, Rows
from .typography import styled

_UNCALCULATED = re.compile(rb'(?<!t="str")><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')  # with t="str", its result is ""
_ON = ("1", "true")


def read_workbook(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each row of each visible sheet."""
    import openpyxl  # slow to import, and seldom needed

    with (
        office_archive(data, "workbook") as archive,
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about features that hold no text
        closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, rich_text=True)) as workbook,
    ):
        if _has_uncalculated_formulas(archive):
            content.warnings.append("Formulas with no saved result were left out. Save it in a spreadsheet program.")
        if any(re.match(r"xl/comments.*\.xml", name) for name in archive.namelist()):
            content.warnings.append("Notes and comments on its cells were left out.")
        grid = Grid(options, content)
        lacking = None
        for sheet in workbook.worksheets:
            try:
                _add_sheet(sheet, grid, content)
            except MissingColumnError as error:
                lacking = error
                content.warnings.append(f"The sheet {sheet.title!r} was left out. {error}")
        if lacking and not content.parts:
            raise lacking


def _has_uncalculated_formulas(archive: zipfile.ZipFile) -> bool:
    """Tell whether a formula has no result, as when a script wrote it. openpyxl reads such a cell as empty."""
    sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return any(_UNCALCULATED.search(archive.read(name)) for name in sheets)


def _add_sheet(sheet: Any, grid: Grid, content: Content) -> None:
    # This parser is private. The public ways either leave out merged and hidden cells, or hold every cell in memory.
    from openpyxl.worksheet._reader import WorkSheetParser

    if sheet.sheet_state != "visible":
        content.warnings.append(f"The hidden sheet {sheet.title!r} was left out.")
        return
    book = sheet.parent
    with sheet._get_source() as xml:
        formats = {"date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
        parser = WorkSheetParser(xml, sheet._shared_strings, True, book.epoch, rich_text=True, **formats)
        rows = grid.filled(_lines(parser, sheet))
    merged = parser.merged_cells.mergeCell if parser.merged_cells else []
    merges = [Merge(range(area.min_row, area.max_row + 1), range(area.min_col - 1, area.max_col)) for area in merged]
    grid.fill_down(rows, merges)
    grid.add(_without_hidden(rows, parser, sheet.title, content), sheet.title, merges)


def _lines(parser: Any, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.cell.read_only import ReadOnlyCell

    for number, cells in parser.parse():
        shown = {cell["column"]: _shown(ReadOnlyCell(sheet, **cell)) for cell in cells if cell["value"] is not None}
        yield number, [shown.get(column) for column in range(1, max(shown, default=0) + 1)]


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, list):  # runs of text, of which some have a font of their own
        return "".join(_styled(str(run), getattr(run, "font", cell.font)) for run in value)
    if type(value) in (int, float):
        value = formatted(value, cell.number_format)
    elif isinstance(value, date) and re.fullmatch(r"(\[.*\])?[my\W]+(;@)?", cell.number_format, re.IGNORECASE):
        value = f"{value:%Y-%m}" if "m" in cell.number_format.lower() else str(value.year)  # it shows no day
    if cell.font.strike or cell.font.vertAlign in ("superscript", "subscript"):
        return _styled(write_time(value) if isinstance(value, date) else str(value), cell.font)
    return value


def _styled(text: str, font: Any) -> str:
    return styled(text, bool(font and font.strike), font and font.vertAlign)


def _without_hidden(rows: Rows, parser: Any, sheet: str, content: Content) -> Rows:
    from openpyxl.utils import get_column_letter

    hidden_rows = {int(number) for number, row in parser.row_dimensions.items() if row.get("hidden") in _ON}
    spans = [span for span in parser.column_dimensions.values() if span.get("hidden") in _ON]
    used = {column for cells in rows.values() for column in cells}
    hidden_columns = {c for c in used if any(int(span["min"]) <= c + 1 <= int(span["max"]) for span in spans)}
    left_out = {
        "rows": [str(number) for number in rows if number in hidden_rows],
        "columns": [get_column_letter(column + 1) for column in sorted(hidden_columns)],
    }
    for what, names in left_out.items():
        if names:
            content.warnings.append(f"Hidden {what} of sheet {sheet!r} were left out: {one_line(', '.join(names))}.")
    shown = {
        number: {column: cell for column, cell in cells.items() if column not in hidden_columns}
        for number, cells in rows.items()
        if number not in hidden_rows
    }
    return {number: cells for number, cells in shown.items() if cells}
