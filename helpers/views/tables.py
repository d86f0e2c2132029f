"""Any records as a table, in a notebook or a terminal."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import datetime
from typing import Any

from ..text import one_line
from .terminal import printable


class TableView:
    """Rows of text, shown as HTML in a notebook and in aligned columns elsewhere."""

    def __init__(self, columns: Sequence[str], rows: list[list[str]]) -> None:
        self._columns = columns
        self._rows = rows

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            inside = "".join(f'<{tag} dir="auto" style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
            return f"<tr>{inside}</tr>"

        if not self._rows:
            return "<p>(no rows)</p>"
        body = "\n".join(row("td", cells) for cells in self._rows)
        head = f"<thead>{row('th', self._columns)}</thead>"
        return (
            f'<table class="mathjax_ignore tex2jax_ignore" style="font-size:15px">{head}<tbody>\n{body}</tbody></table>'
        )

    def __repr__(self) -> str:
        lines = [self._columns, *self._rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return printable(text) if self._rows else "(no rows)"


def table(records: Iterable[Any], *columns: str, width: int = 100) -> TableView:
    """Show records, hits or dicts as a table, with all of their fields or the named ones. Stored text is escaped."""
    items = list(records)
    if items and not columns:
        named = (asdict(item) if is_dataclass(item) and not isinstance(item, type) else item for item in items)
        columns = tuple(dict.fromkeys(name for names in named for name in names))
    rows = [[_cell(_field(item, name), width) for name in columns] for item in items]
    return TableView(list(map(str, columns)), rows)


def _field(item: Any, name: str) -> object:
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name)


def _cell(value: object, width: int) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else one_line(str(value), width)
