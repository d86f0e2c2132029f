"""Building HTML. Every string is escaped unless it is an `Html`, so stored text cannot become markup by oversight.

Styles are inline, as JupyterLab drops style sheets from a notebook that it does not yet trust. Text keeps the page's
own colour and backgrounds are translucent, so one design suits light and dark themes.
"""

import html
import re
import zlib
from collections.abc import Iterable, Sequence

from .terminal import printable

BLUE = "#3b82f6"
GREEN = "#16a36a"
AMBER = "#e0930b"
RED = "#e5484d"
PURPLE = "#9b6bf2"
GREY = "#8a919e"
KIND_COLOURS = {
    "instructions": GREY,
    "request": "#56637a",
    "conversation": BLUE,
    "earlier": "#4fb3e8",
    "knowledge_base": GREEN,
    "toolbox": AMBER,
    "summary": PURPLE,
    "entity": "#e2569f",
    "workflow": "#12a8b8",
    "fact": "#f06a35",
    "episode": "#8fae1b",
    "task": "#6366f1",
    "steps": "#a9774a",
    "tool_log": "#a9774a",
}
OTHER_COLOURS = ("#c25bd6", "#c9b022", "#3fbfa0", "#d4707a")
LINE = "1px solid rgba(128,128,128,0.3)"
# The blocks of Unicode that are written from right to left, and the marks that start such text.
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc\U0001e800-\U0001efff]")


class Html(str):
    """Markup that is safe to show as it is."""


def join(*parts: object) -> Html:
    """Put text, markup, and lists or generators of them one after another. None leaves nothing."""
    return Html("".join(map(_as_html, parts)))


def _as_html(part: object) -> str:
    if part is None or isinstance(part, Html):
        return part or ""
    if isinstance(part, Iterable) and not isinstance(part, str):
        return join(*part)
    text = printable(str(part).replace("\r\n", "\n")).encode("utf-8", "replace").decode()
    escaped = html.escape(text).replace("$", "<span>$</span>")  # apart from its neighbours, it cannot open a formula
    return "\n".join(map(_with_direction, escaped.split("\n")))


def _with_direction(line: str) -> str:
    """Let a line of Arabic or Hebrew have its own direction. In the page's, a Latin word would swap its parts."""
    if not RIGHT_TO_LEFT.search(line):
        return line
    return f'<span dir="auto" style="display:inline-block;max-width:100%;text-align:start">{line}</span>'


def isolated(text: str) -> str:
    """Let text keep its own direction inside a longer plain string, as `dir="auto"` does in HTML."""
    if not RIGHT_TO_LEFT.search(text):
        return text
    return f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"


def tag(name: str, *children: object, style: str = "", css_class: str = "") -> Html:
    """Return an HTML element with these children."""
    given = {"class": css_class, "style": style}
    attributes = "".join(f' {key}="{html.escape(value)}"' for key, value in given.items() if value)
    return Html(f"<{name}{attributes}>{join(*children)}</{name}>")


def frame(*children: object) -> Html:
    """Return the outermost element of a display. Its classes keep MathJax out."""
    style = "font-size:15px;line-height:1.45;text-align:left;word-wrap:break-word"
    return tag("div", *children, style=style, css_class="mathjax_ignore tex2jax_ignore")


def colour_of(kind: str) -> str:
    """Return the colour that a kind of memory has in every bar, list and plot."""
    return KIND_COLOURS.get(kind) or OTHER_COLOURS[zlib.crc32(kind.encode()) % len(OTHER_COLOURS)]


def name_of(kind: str) -> str:
    """Return the name of a kind or a field as a reader sees it."""
    return "earlier messages" if kind == "earlier" else kind.replace("_", " ")


def tint(colour: str, opacity: float = 0.14) -> str:
    """Return a colour that lets the page show through."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def muted(*children: object) -> Html:
    """Return small, faint text."""
    return tag("span", *children, style="opacity:0.8;font-size:14px")


def heading(*children: object) -> Html:
    """Return a bold line."""
    return tag("div", tag("b", *children), style="margin:10px 0 4px")


def dot(colour: str) -> Html:
    """Return a coloured dot, for a key."""
    return tag("span", "● ", style=f"color:{colour}")


def chip(label: str, colour: str = GREY) -> Html:
    """Return a short label on a rounded background."""
    style = (
        f"background-color:{tint(colour, 0.22)};border-radius:10px;padding:1px 9px;font-size:14px;white-space:nowrap"
    )
    return join(tag("span", label, style=style), " ")


def prose(*children: object) -> Html:
    """Return text with its line breaks kept."""
    return tag("div", *children, style="white-space:pre-wrap")


def verbatim(*children: object) -> Html:
    """Return text in a fixed-width font, with its spaces kept."""
    style = f"font-family:monospace;font-size:14px;white-space:pre-wrap;background-color:{tint(GREY, 0.12)}"
    return tag("div", *children, style=f"{style};padding:8px 10px;border-radius:6px;margin:4px 0")


def card(*children: object, colour: str = GREY) -> Html:
    """Return a tinted box with a coloured edge."""
    style = f"border-left:4px solid {colour};background-color:{tint(colour, 0.09)}"
    return tag("div", *children, style=f"{style};border-radius:6px;padding:8px 12px;margin:6px 0")


def problem(error: BaseException) -> Html:
    """Return an error as a red card."""
    return card(tag("b", type(error).__name__), prose(str(error)), colour=RED)


def fold(summary: object, *children: object, is_open: bool = False) -> Html:
    """Return a line that opens at a click, to show its children."""
    inside = join(tag("summary", summary, style="cursor:pointer;padding:3px 0"), *children)
    return Html(f"<details{' open' * is_open}>{inside}</details>")


def grid(rows: Iterable[Sequence[object]], columns: Sequence[str] = ()) -> Html:
    """Return a table that is as wide as its place, and whose last column takes the spare room."""

    def row(name: str, cells: Sequence[object]) -> Html:
        style = f"text-align:left;vertical-align:top;padding:4px 14px 4px 0;border-bottom:{LINE}"
        narrow = [tag(name, cell, style=f"{style};width:1%;white-space:nowrap") for cell in cells[:-1]]
        wide = tag(name, cells[-1], style=f"{style};max-width:1px")  # or a long link would widen it, and not wrap
        return tag("tr", narrow, wide, style="background-color:transparent")

    head = row("th", [muted(column) for column in columns]) if columns else None
    style = "width:100%;table-layout:auto;border-collapse:collapse;margin:4px 0;font-size:15px;color:inherit"
    return tag("table", head, (row("td", cells) for cells in rows), style=style)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun: "1 turn" or "2 turns"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
