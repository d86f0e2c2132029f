"""Word files, slides and web pages are parsed by docling. This module turns its document tree into sections."""

import importlib
import io
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from . import limits
from .content import Table
from .decoding import tidy
from .limits import UnsupportedError, check_limit
from .outline import Outline
from .typography import image_mark

BACKENDS = {
    "docx": ("msword_backend", "MsWordDocumentBackend"),
    "pptx": ("mspowerpoint_backend", "MsPowerpointDocumentBackend"),
    "html": ("html_backend", "HTMLDocumentBackend"),
}
TICKS = {"checkbox_selected": "[x] ", "checkbox_unselected": "[ ] "}

# docling rewrites dashes and quotes in a web page, and drops the joiners that Persian and Hindi are spelt with.
# They pass through it as Unicode's noncharacters, which are set aside for a program's internal use.
_REWRITTEN = "\u200c\u200d‐‑‒–—―‘’“”…"
_STAND_INS = "".join(chr(0xFDD0 + number) for number in range(len(_REWRITTEN)))
_PROTECT = str.maketrans(_REWRITTEN, _STAND_INS)
_RESTORE = str.maketrans(_STAND_INS, _REWRITTEN)
LINE_BREAK = "\ufdef"  # stands for <br>, on which docling's time grows with the square of their number


def library(name: str) -> Any:
    """Import a module of the `office` extra, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UnsupportedError(
            f"Reading it needs the {name.partition('.')[0]} library. "
            'In the course\'s folder, run: pip install ".[office]"'
        ) from error


def parse(data: bytes | str, extension: str) -> Any:
    """Return docling's tree of a document. It is given no path, and by default it fetches nothing."""
    from docling.datamodel.base_models import InputFormat
    from docling.datamodel.document import InputDocument

    if not (log := logging.getLogger("docling")).handlers:  # it logs each oddity that it works around
        log.addHandler(logging.NullHandler())
    module, name = BACKENDS[extension]
    backend_class = getattr(library(f"docling.backend.{module}"), name)
    stream = io.BytesIO(data.translate(_PROTECT).encode() if isinstance(data, str) else data)
    # DocumentConverter is not used, because it imports the pipelines for every format, which takes seconds.
    source = InputDocument(stream, InputFormat(extension), backend_class, filename=f"file.{extension}")
    if not source.valid:
        raise ValueError("it has no pages, or they cannot be read")
    backend: Any = source._backend
    backend.docx_to_pdf_converter_init = True  # or it would start LibreOffice to draw a Word file's shapes
    if extension == "html":
        backend.options.infer_furniture = False  # or it would set aside all that comes before the first heading
    return backend.convert()


def children(item: Any, document: Any, layer: str = "body") -> list[Any]:
    """Return the items right under an item. Other layers than the body hold notes, margins and what is hidden."""
    found = (reference.resolve(document) for reference in item.children)
    return [child for child in found if child.content_layer == layer]


def add_items(items: Iterable[Any], document: Any, outline: Outline) -> None:
    """Add items of the tree, and all that is under them."""
    for item in items:
        below = children(item, document)
        if item.label in ("title", "section_header"):
            if name := _tidied(item.text):
                outline.add_heading(getattr(item, "level", 0) + 1, name)
            add_items(below, document, outline)
        elif item.label == "table":
            for caption in item.captions:
                outline.add(text_of(caption.resolve(document), document))
            outline.add(_table(item.data, document))
        elif item.label in ("list", "inline", "picture", "chart") or hasattr(item, "text"):
            outline.add(text_of(item, document))
        else:
            add_items(below, document, outline)


def text_of(item: Any, document: Any) -> str:
    """Return an item and all that is under it as plain text."""
    return _tidied("\n".join(_lines(item, document)), keep_indent=item.label == "code")


def _lines(item: Any, document: Any) -> Iterator[str]:
    below = children(item, document, item.content_layer)
    if item.label == "inline":  # the runs of one paragraph
        yield "".join("\n".join(_lines(run, document)) for run in below)
        return
    if item.label == "table":
        yield from (caption.resolve(document).text for caption in item.captions)
        yield str(_table(item.data, document))
        return
    if item.label == "list_item":
        lines = [item.text] if item.text else []
        lines += [line for child in below for line in _lines(child, document)]
        number = f"{item.marker} " if item.enumerated and item.marker else ""
        yield number + _with_line_breaks("\n".join(lines)).replace("\n", "\n  ")
        return
    if item.label in ("picture", "chart"):
        yield from _picture_lines(item)
    elif item.label == "formula":
        yield f"${item.text}$"
    elif getattr(item, "text", ""):
        yield TICKS.get(item.label, "") + item.text
    for child in below:
        yield from _lines(child, document)


def _picture_lines(picture: Any) -> Iterator[str]:
    """Yield a line for each series of a chart, or the mark of any other picture."""
    chart = picture.meta and picture.meta.tabular_chart
    if not chart:
        yield image_mark()
        return
    names, *points = [[cell.text for cell in row] for row in chart.chart_data.grid]
    for column, name in enumerate(names[1:], 1):
        values = [f"{point[0]} {point[column]}".strip() for point in points if point[column]]
        yield f"{name}: {', '.join(values)}"


def _table(data: Any, document: Any) -> Table:
    """Return a table in which a merged cell is repeated in every row and column that it covers."""
    check_limit(data.num_rows * data.num_cols, limits.MAX_CELLS, "cells")
    texts = [(cell, _cell_text(cell, document)) for cell in data.table_cells]
    texts = [(cell, text) for cell, text in texts if text]
    size = sum(len(text) * cell.row_span * cell.col_span for cell, text in texts)
    check_limit(size, limits.MAX_CHARACTERS, "characters of text")
    columns = sorted({cell.start_col_offset_idx for cell, _ in texts})  # the others are empty, or only continue a cell
    grid: dict[int, dict[int, str]] = {}
    for cell, text in texts:
        for row in range(cell.start_row_offset_idx, cell.end_row_offset_idx):
            covered = range(cell.start_col_offset_idx, cell.end_col_offset_idx)
            grid.setdefault(row, {}).update(dict.fromkeys(covered, text))
    numbers = sorted(grid)
    rows = [[grid[number].get(column, "") for column in columns] for number in numbers]
    marked = {cell.start_row_offset_idx for cell, _ in texts if cell.column_header}
    height = len(list(takewhile(marked.__contains__, numbers[:-1]))) or 1
    spanning = {cell.start_row_offset_idx for cell, _ in texts if cell.col_span > 1}
    if height == 1 and len(rows) > 2 and numbers[0] in spanning:
        height = 2  # a merged cell names a group of columns, and the next row names each of them
    return Table(rows[:height], rows[height:])


def _cell_text(cell: Any, document: Any) -> str:
    text = text_of(cell.ref.resolve(document), document) if hasattr(cell, "ref") else _tidied(cell.text)
    return " ".join(text.split()).replace("|", "\\|")


def _tidied(text: str, keep_indent: bool = False) -> str:
    indent = text[: len(text) - len(text.lstrip(" "))] if keep_indent else ""
    return indent + tidy(_with_line_breaks(text).translate(_RESTORE))


def _with_line_breaks(text: str) -> str:
    return re.sub(f" ?{LINE_BREAK} ?", "\n", text)
