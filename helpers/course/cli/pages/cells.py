"""Code cells and their saved outputs as HTML."""

import re
from base64 import b64encode
from html import escape
from typing import Any

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

TERMINAL_COLOURS = re.compile(r"\x1b\[[\d;]*m")


def code_styles() -> str:
    """Return the CSS that colours code, for light and dark screens."""
    light, dark = (HtmlFormatter(style=name).get_token_style_defs("pre") for name in ("default", "github-dark"))
    return "".join(
        f"@media (prefers-color-scheme: {scheme}) {{{' '.join(rules)}}}\n"
        for scheme, rules in (("light", light), ("dark", dark))
    )


def coloured(code: str, language: str, attributes: str = "") -> str:
    """Return code as HTML, coloured if its language is known."""
    try:
        return str(highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
    except ClassNotFound:
        return escape(code)


def code_cell(code: str, outputs: list[Any]) -> str:
    """Return a cell's code, if any is given, and its outputs as HTML."""
    html = _code(code) if code else ""
    html += "".join(f'<div class="output">{_output(output)}</div>' for output in outputs)
    return f'<div class="cell">{html}</div>'


def _code(code: str) -> str:
    """Give the longest line's length and each line's indent, with which a slide sizes and wraps the code."""
    lines = code.strip("\n").split("\n")
    html = ""
    for line, in_colour in zip(lines, coloured(code, "python").split("\n"), strict=False):
        indent = len(line) - len(line.lstrip())
        html += f'<span style="--indent: {indent}ch">{in_colour}\n</span>'
    return f'<pre style="--columns: {max(map(len, lines))}"><code>{html}</code></pre>'


def _output(output: Any) -> str:
    """The richest form that needs no kernel. A widget is shown by the static HTML that it saved."""
    data = output.get("data", {})
    if '<div class="highlight">' in data.get("text/html", ""):  # from `show_source`, with colours for light pages alone
        return _code(data["text/plain"])
    if "text/html" in data:
        return str(data["text/html"])
    description = escape(data.get("text/plain", ""))
    if "image/svg+xml" in data:
        drawing = b64encode(data["image/svg+xml"].encode()).decode()
        return f'<img alt="{description}" src="data:image/svg+xml;base64,{drawing}">'
    if "image/png" in data:
        return f'<img alt="{description}" src="data:image/png;base64,{data["image/png"].strip()}">'
    text = output.get("text") or data.get("text/plain") or "\n".join(output.get("traceback", []))
    return f"<pre>{escape(TERMINAL_COLOURS.sub('', text))}</pre>"
