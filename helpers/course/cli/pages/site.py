"""Whole pages, with their styles and pictures inside them, and links that lead to one another."""

import mimetypes
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from nbformat.v4 import new_markdown_cell

from ....errors import InvalidInputError
from ..notebooks import is_exercise, piece_in
from .cells import code_cell, code_styles, coloured

HERE = Path(__file__).parent
COURSE = "Memory-Aware Agents"


class Site:
    """The pages made from `sources`. Each keeps its place under `root`, so that relative links still work."""

    def __init__(self, root: Path, sources: Iterable[Path]) -> None:
        self._root = root
        self._sources = set(sources)
        self._markdown = MarkdownIt("commonmark", {"highlight": coloured}).enable("table")

    def address(self, source: Path, suffix: str = ".html") -> Path:
        return source.relative_to(self._root).with_suffix(suffix)

    def index(self, notebooks: Mapping[Path, Any], lists: Mapping[str, list[Path]]) -> str:
        rows = "".join(
            f"<tr><td>{self._link(path, _title(notebook.cells[0].source))}</td>"
            f"<td>{self._link(path, 'slides', '.slides.html')}</td></tr>"
            for path, notebook in notebooks.items()
        )
        body = f"<h1>{COURSE}</h1><table>{rows}</table>"
        for heading, paths in lists.items():
            items = "".join(f"<li>{self._link(path, _title(path.read_text(encoding='utf-8')))}</li>" for path in paths)
            body += f"<h2>{heading}</h2><ul>{items}</ul>"
        return _page(COURSE, f"<main>{body}</main>")

    def lesson(self, path: Path, notebook: Any) -> str:
        body = "\n".join(self._cell(path, cell) for cell in notebook.cells)
        return self._article(path, _title(notebook.cells[0].source), body)

    def doc(self, path: Path) -> str:
        text = path.read_text(encoding="utf-8")
        return self._article(path, _title(text), self._prose(path, text))

    def slides(self, path: Path, notebook: Any) -> str:
        slides: list[str] = []
        headings: list[str] = []
        for kind, cell, is_comment in _in_slides(notebook.cells):
            if kind == "slide" or not slides:
                headings.append(escape(_title(cell.source)))
                slides.append("")
            elif kind == "subslide":
                headings.append(headings[-1])
                slides.append(f"<header>{headings[-1]}</header>")
            html = self._cell(path, cell, ".slides.html")
            slides[-1] += html.replace("<p>", '<p class="comment">', 1) if is_comment else html
        body = "\n".join(
            f'<section data-heading="{heading}"><div>{slide}</div></section>'
            for heading, slide in zip(headings, slides, strict=True)
        )
        buttons = '<button aria-label="Back">←</button><output></output><button aria-label="Forward">→</button>'
        body += f'<footer><a href="../index.html">All lessons</a>{buttons}</footer>'
        body += f"<script>{_asset('paginate.js')}{_asset('slides.js')}</script>"
        return _page(_title(notebook.cells[0].source), body, _asset("slides.css"))

    def _article(self, path: Path, title: str, body: str) -> str:
        index = "../" * len(self.address(path).parent.parts) + "index.html"
        return _page(title, f'<main><nav><a href="{index}">{COURSE}</a></nav>{body}</main>')

    def _link(self, source: Path, text: str, suffix: str = ".html") -> str:
        return f'<a href="{escape(self.address(source, suffix).as_posix())}">{escape(text)}</a>'

    def _cell(self, path: Path, cell: Any, lesson_suffix: str = ".html") -> str:
        return code_cell(cell) if cell.cell_type == "code" else self._prose(path, cell.source, lesson_suffix)

    def _prose(self, path: Path, text: str, lesson_suffix: str = ".html") -> str:
        tokens = self._markdown.parse(text)
        for number, token in enumerate(tokens):
            if token.type == "heading_open":
                token.attrSet("id", re.sub(r"[^\w -]", "", tokens[number + 1].content.lower()).replace(" ", "-"))
            for part in token.children or []:
                if part.type == "image":
                    _embed_picture(path, part)
                elif part.type == "link_open":
                    self._redirect(path, part, lesson_suffix)
        return str(self._markdown.renderer.render(tokens, self._markdown.options, {}))

    def _redirect(self, path: Path, link: Token, lesson_suffix: str) -> None:
        """Point a link at the exported page. One to a file that is not exported becomes plain text."""
        url = urlsplit(str(link.attrs["href"]))
        if url.scheme or not url.path:
            return
        if Path(os.path.normpath(path.parent / unquote(url.path))) in self._sources:
            suffix = lesson_suffix if url.path.endswith(".ipynb") else ".html"
            link.attrSet("href", url._replace(path=re.sub(r"\.\w+$", suffix, url.path)).geturl())
        else:
            del link.attrs["href"]


def _in_slides(cells: list[Any]) -> Iterator[tuple[str, Any, bool]]:
    """Yield each cell to show, with its kind of slide, and whether it comments on the output above it.

    The paragraph after an output usually describes it, so it stays on that slide. If it is all that leads to the next
    code, it is shown there too. Prose that leads to no code stays whole.
    """
    shown = [cell for cell in cells if cell.metadata["slideshow"]["slide_type"] != "skip"]
    for previous, cell, following in zip([None, *shown], shown, [*shown[1:], None], strict=False):
        kind = cell.metadata["slideshow"]["slide_type"]
        follows_output = previous and previous.get("outputs") and not is_exercise(previous) and not piece_in(previous)
        first, _, rest = cell.source.partition("\n\n")
        if cell.cell_type != "markdown" or not follows_output or first.startswith("#") or "```" in first:
            yield kind, cell, False
        elif following is None or following.cell_type != "code":
            yield "-", cell, True
        else:
            yield "-", new_markdown_cell(first), True
            yield kind, new_markdown_cell(rest or first), False


def _embed_picture(path: Path, image: Token) -> None:
    url = urlsplit(str(image.attrs["src"]))
    if url.scheme:
        return
    picture = path.parent / unquote(url.path)
    if not picture.is_file():
        raise InvalidInputError(f"{path.name} shows {url.path}, which is missing. Restore it, or mend the link.")
    image.attrSet("src", f"data:{mimetypes.guess_type(picture)[0]};base64,{b64encode(picture.read_bytes()).decode()}")


def _title(markdown: str) -> str:
    return markdown.partition("\n")[0].lstrip("# ").replace("`", "")


def _asset(name: str) -> str:
    return (HERE / name).read_text(encoding="utf-8")


def _page(title: str, body: str, more_styles: str = "") -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><link rel="icon" href="data:,">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{escape(title)}</title>\n'
        f"<style>{_asset('page.css')}{code_styles()}{more_styles}</style></head>\n<body>{body}</body></html>\n"
    )
