"""Web pages. docling reads no style sheet, so it is given a plain copy of what a browser would show.

The copy has no address in it, which leaves nothing that could be fetched.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import accumulate
from typing import Any

from ..text import one_line
from . import limits
from .archives import reported_as_damage
from .content import Content, Options
from .decoding import decode, tidy
from .documents import LINE_BREAK, add_items, children, library, parse
from .limits import check_limit
from .outline import Outline
from .typography import image_mark, styled

NOT_TEXT = {"script", "style", "template", "title", "datalist", "-comment", "-doctype"}
TABLE_TAGS = {"table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td"}
STRUCTURE = {"h1", "h2", "h3", "h4", "h5", "h6", "p", "pre", "ul", "ol", "li", *TABLE_TAGS}
BOXES = {"div", "section", "article", "main", "header", "footer", "nav", "aside", "blockquote", "figure", "figcaption"}
BOXES |= {"dl", "dt", "dd", "details", "summary", "address", "form", "fieldset", "legend", "center", "hr"}
ATTRIBUTES = ("colspan", "rowspan", "start", "reversed", "type", "value")
DEEPEST = 60  # docling recurses, so elements below this depth leave only their lines
POSITIONS = {"sup": "superscript", "super": "superscript", "sub": "subscript"}  # by tag, or by value of vertical-align
STYLE_NAMES = ("display", "text-decoration", "text-decoration-line", "vertical-align")
_BLOCK_TAG = re.compile(r"<(/?)(?:div|blockquote|section|article|ul|ol|dl|table|figure|center)[\s>]", re.IGNORECASE)

Styles = dict[int, set[tuple[str, str]]]  # the names and values of CSS that each element is given


def read_html(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each heading of a page. A page may declare any encoding, so none is ruled out."""
    add_html(decode(data, options.encoding, content.warnings, candidates=None), content)


def add_html(html: str, content: Content) -> None:
    """Add the text that a reader sees, and warn of any that is hidden."""
    library("docling")
    # The parser's time grows with the square of the depth.
    depths = accumulate(-1 if tag[1] else 1 for tag in _BLOCK_TAG.finditer(html))
    check_limit(max(depths, default=0), limits.MAX_HTML_DEPTH, "levels of nested blocks")
    page = library("selectolax.lexbor").LexborHTMLParser(html)
    title = page.css_first("title")
    outline = Outline(content, title=one_line(tidy(title.text())) if title else None, section=None)
    hidden: list[str] = []
    with reported_as_damage("web page"):
        copy = "".join(_plain_copy(page, hidden))
        check_limit(copy.count("</"), limits.MAX_BLOCKS, "paragraphs and cells")
        document = parse(copy, "html")
        add_items(children(document.body, document), document, outline)
    outline.end_part()
    if example := next(filter(None, hidden), None):
        content.warnings.append(f"Hidden text was left out, such as {one_line(example, 60)!r}.")


def _plain_copy(page: Any, hidden: list[str]) -> Iterator[str]:
    """Yield HTML that has only the page's structure and its text, with the styles that matter written into it."""
    styles = _styles(page)
    layout = _layout_elements(page)
    # A stack, as tags may nest deeper than Python's calls can. It holds closing tags, and nodes with their context.
    waiting: list[Any] = [(page.root, 0, False, None)]
    while waiting:
        if isinstance(entry := waiting.pop(), str):
            yield entry
            continue
        node, depth, is_struck, position = entry
        if node.tag in NOT_TEXT:
            continue
        css = styles.get(node.mem_id, set())
        if _is_hidden(node, css):
            hidden.append(node.text().strip())
        elif (text := _own_text(node)) is not None:
            yield escape(styled(text, is_struck, position))
        else:
            words = {node.tag, *(value for _, value in css)}
            is_struck = is_struck or bool(words & {"s", "del", "strike", "line-through"})
            position = next((POSITIONS[word] for word in POSITIONS if word in words), position)
            opening, closing = _tags(node, "div" if node.mem_id in layout else node.tag, depth)
            yield opening
            waiting.append(closing)
            inside = list(node.iter(include_text=True))
            waiting += [(child, depth + bool(closing), is_struck, position) for child in reversed(inside)]


def _tags(node: Any, tag: str, depth: int) -> tuple[str, str]:
    """Return the tags that open and close an element in the copy. Links, bold text and the like get none."""
    is_block = tag in STRUCTURE or tag in BOXES
    if tag == "br" or (is_block and depth > DEEPEST):
        return LINE_BREAK, ""
    if tag in BOXES:
        return "<div>", "</div>"
    if tag in STRUCTURE:
        kept = [f' {name}="{escape(value or "")}"' for name, value in node.attributes.items() if name in ATTRIBUTES]
        if tag == "ol" and not node.attributes.keys() & {"start", "reversed"}:
            kept.append(' start="1"')  # or docling gives its items no numbers
        return f"<{tag}{''.join(kept)}>", f"</{tag}>"
    return "", ""


def _layout_elements(page: Any) -> set[int]:
    """Return the elements of tables that only arrange a page, as in an email. They hold headings, or say so."""
    tables = page.css("table[role=presentation], table:has(td h1, td h2):not(:has(th))")
    sections = [section for table in tables for section in table.iter()]
    rows = [row for section in sections for row in section.iter()]
    cells = [cell for row in rows for cell in row.iter()]
    return {node.mem_id for node in (*tables, *sections, *rows, *cells) if node.tag in TABLE_TAGS}


def _is_hidden(node: Any, css: set[tuple[str, str]]) -> bool:
    """Tell whether an element is hidden. Where the page's rules disagree, it is taken to be shown."""
    if node.tag in ("-text", "html", "body"):  # a script would reveal the whole page
        return False
    return {value for name, value in css if name == "display"} == {"none"} or "hidden" in node.attributes


def _own_text(node: Any) -> str | None:
    """Return the text that stands for a node, or None if its children give its text."""
    if node.tag == "-text":
        return node.text_content or ""
    if node.tag == "img":
        is_decoration = "alt" in node.attributes and not node.attributes["alt"]
        return "" if is_decoration else f" {image_mark(node.attributes.get('alt'))} "
    return f" {_entry(node)} " if node.tag in ("input", "select") else None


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


def _entry(form_field: Any) -> str:
    """Return what a form's field shows."""
    if form_field.tag == "select":
        return ", ".join(option.text() for option in form_field.css("option[selected]") or form_field.css("option")[:1])
    kind = (form_field.attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return "[x]" if "checked" in form_field.attributes else "[ ]"
    return "" if kind in ("hidden", "password", "submit") else form_field.attributes.get("value") or ""
