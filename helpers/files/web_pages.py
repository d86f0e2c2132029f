"""HTML, as a browser shows it. selectolax parses the page, and this module decides how its text is written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, count
from typing import Any

from ..text import one_line
from . import limits
from .content import Content, Options
from .decoding import decode, tidy
from .limits import check_limit
from .typography import styled

NOT_TEXT = {"script", "style", "template", "title", "datalist", "-comment", "-doctype"}
PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "blockquote", "table", "ul", "ol", "dl", "hr", "figure"}
LINES = {"br", "li", "tr", "dt", "dd", "div", "section", "article", "header", "footer", "nav", "aside"}
POSITIONS = {"sup": "superscript", "super": "superscript", "sub": "subscript"}  # by tag, or by value of vertical-align
STYLE_NAMES = ("display", "text-decoration", "text-decoration-line", "vertical-align")
_BLOCK_TAG = re.compile(r"<(/?)(?:div|blockquote|section|article|ul|ol|dl|table|figure|center)[\s>]", re.IGNORECASE)

Styles = dict[int, set[tuple[str, str]]]  # the names and values of CSS that each element is given


def read_html(data: bytes, options: Options, content: Content) -> None:
    """Add a page's text as one part. A page may declare any encoding, so none is ruled out."""
    page = parse_html(decode(data, options.encoding, content.warnings, candidates=None))
    title = page.css_first("title")
    content.add(shown_text(page, content.warnings), title=one_line(tidy(title.text())) if title else None)


def parse_html(html: str) -> Any:
    """Return a page's tree of elements."""
    from selectolax.lexbor import LexborHTMLParser

    # The parser's time grows with the square of the depth.
    depths = accumulate(-1 if tag[1] else 1 for tag in _BLOCK_TAG.finditer(html))
    check_limit(max(depths, default=0), limits.MAX_HTML_DEPTH, "levels of nested blocks")
    return LexborHTMLParser(html)


def shown_text(page: Any, warnings: list[str]) -> str:
    """Return the text that a reader sees, and warn of any that is hidden."""
    writer = _Writer(_styles(page))
    open_elements = [writer.write(page.root, _Context())]  # a stack, as tags may nest deeper than Python's calls can
    while open_elements:
        if child := next(open_elements[-1], None):
            open_elements.append(writer.write(*child))
        else:
            open_elements.pop()
    if writer.hidden:
        warnings.append(f"Hidden text was left out, such as {one_line(writer.hidden, 60)!r}.")
    return tidy("".join(writer.pieces))


def _styles(page: Any) -> Styles:
    """Return the CSS that matters to the text, from the page's own style sheets and style attributes."""
    import tinycss2
    from selectolax.lexbor import SelectolaxError

    def declared(css: Any) -> set[tuple[str, str]]:
        found = [item for item in tinycss2.parse_blocks_contents(css) if item.type == "declaration"]
        words = ((item.lower_name, word) for item in found if item.lower_name in STYLE_NAMES for word in item.value)
        return {(name, word.lower_value) for name, word in words if word.type == "ident"}

    styles: Styles = defaultdict(set)
    for sheet in page.css("style:not([media=print])"):
        for rule in tinycss2.parse_stylesheet(sheet.text()):
            if rule.type == "qualified-rule" and (values := declared(rule.content)):
                with suppress(SelectolaxError):  # a browser, too, skips a rule whose selector it does not know
                    for element in page.css(tinycss2.serialize(rule.prelude)):
                        styles[element.mem_id] |= values
    for element in page.css("[style]"):
        styles[element.mem_id] |= declared(element.attributes["style"] or "")
    return styles


@dataclass(frozen=True)
class _Span:
    """A cell that reaches into the rows below its own."""

    text: str
    rows_left: int
    columns: int


@dataclass
class _Table:
    column: int = 0  # where the row's next cell goes
    spanning: dict[int, _Span] = field(default_factory=dict)  # by column


@dataclass(frozen=True)
class _Context:
    """What an element takes over from the elements around it."""

    struck: bool = False
    position: str | None = None
    preformatted: bool = False
    numbers: Iterator[int] | None = None  # for the items of a numbered list
    table: _Table = field(default_factory=_Table)


class _Writer:
    """Collects a page's text. A table's row becomes a line, with | between its cells."""

    def __init__(self, styles: Styles) -> None:
        self.pieces = ["\n\n"]
        self.hidden = ""  # the first text that was left out
        self._styles = styles
        self._item_number = ""  # of a list's item, until its text begins
        self._characters = 0
        self._repeated_cells = 0

    def write(self, node: Any, context: _Context) -> Iterator[tuple[Any, _Context]]:
        """Write a node. Each child is yielded at the point where the caller must write it."""
        if node.tag == "-text":
            self._add_text(node.text_content or "", context)
        elif node.tag in NOT_TEXT:
            return
        elif self._is_hidden(node):
            self.hidden = self.hidden or node.text().strip()
        elif node.tag in ("input", "select"):
            self._add_text(f" {_entry(node)} ", context)
        else:
            inner = self._context_inside(node, context)
            children = ((child, inner) for child in node.iter(include_text=True))
            self._break_at(node.tag)
            if node.tag == "li" and context.numbers:
                self._item_number = f"{next(context.numbers)}. "
            yield from self._write_cell(node, children, inner.table) if node.tag in ("td", "th") else children
            if node.tag == "tr":
                self._repeat_spanning_cells(inner.table)
                inner.table.column = 0
            self._break_at(node.tag)

    def _is_hidden(self, node: Any) -> bool:
        """Tell whether an element is hidden. Where the page's rules disagree, it is taken to be shown."""
        displays = {value for name, value in self._styles.get(node.mem_id, ()) if name == "display"}
        is_whole_page = node.tag in ("html", "body")  # which a script would reveal
        return not is_whole_page and (displays == {"none"} or "hidden" in node.attributes)

    def _context_inside(self, node: Any, context: _Context) -> _Context:
        values = {value for _, value in self._styles.get(node.mem_id, ())}
        if node.tag in ("s", "del", "strike") or "line-through" in values:
            context = replace(context, struck=True)
        if position := next((POSITIONS[word] for word in POSITIONS if word == node.tag or word in values), None):
            context = replace(context, position=position)
        if node.tag == "pre":
            return replace(context, preformatted=True)
        if node.tag in ("ol", "ul"):
            return replace(context, numbers=count(_number(node, "start")) if node.tag == "ol" else None)
        return replace(context, table=_Table()) if node.tag == "table" else context

    def _write_cell(self, cell: Any, children: Iterator[Any], table: _Table) -> Iterator[Any]:
        self._repeat_spanning_cells(table)
        self._start_cell()
        start = len(self.pieces)
        yield from children
        columns = _number(cell, "colspan") or 1
        if (rows := _number(cell, "rowspan")) > 1:
            text = " ".join("".join(self.pieces[start:]).split())
            table.spanning[table.column] = _Span(text, rows - 1, columns)
        table.column += columns

    def _repeat_spanning_cells(self, table: _Table) -> None:
        """Write the cells from rows above that reach down to this place."""
        while table.column in table.spanning:
            self._repeated_cells += 1
            check_limit(self._repeated_cells, limits.MAX_CELLS, "cells")
            span = table.spanning.pop(table.column)
            self._start_cell()
            self._add(span.text)
            if span.rows_left > 1:
                table.spanning[table.column] = replace(span, rows_left=span.rows_left - 1)
            table.column += span.columns

    def _start_cell(self) -> None:
        if not self.pieces[-1].endswith("\n"):
            self._add("| " if self.pieces[-1].endswith(" ") else " | ")

    def _add_text(self, text: str, context: _Context) -> None:
        if not context.preformatted:
            text = re.sub(r"\s+", " ", text)
            text = text.lstrip() if self.pieces[-1][-1].isspace() else text
        if text:
            self._add(self._item_number + styled(text, context.struck, context.position))
            self._item_number = ""

    def _break_at(self, tag: str) -> None:
        if tag in PARAGRAPHS and self.pieces[-1] != "\n\n":
            self._add("\n\n")
        elif tag in LINES and not self.pieces[-1].endswith("\n"):
            self._add("\n")

    def _add(self, text: str) -> None:
        self._characters += len(text)
        check_limit(self._characters, limits.MAX_CHARACTERS, "characters of text")
        if text:
            self.pieces.append(text)


def _number(node: Any, attribute: str) -> int:
    value = (node.attributes.get(attribute) or "").strip()
    return int(value) if re.fullmatch("[0-9]{1,9}", value) else 1


def _entry(form_field: Any) -> str:
    """Return what a form's field shows."""
    if form_field.tag == "select":
        return ", ".join(option.text() for option in form_field.css("option[selected]") or form_field.css("option")[:1])
    kind = (form_field.attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return "[x]" if "checked" in form_field.attributes else "[ ]"
    return "" if kind in ("hidden", "password", "submit") else form_field.attributes.get("value") or ""
