"""Whole pages, with their styles and pictures inside them, and links that lead to one another."""

import mimetypes
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ....errors import InvalidInputError
from .cells import code_cell, code_styles, coloured
from .decks import Excerpt, Slide

HERE = Path(__file__).parent
COURSE = "Memory-Aware Agents"
CONTROLS = (
    '<nav><a href="../../index.html">All lessons</a>'
    '<button title="N shows the notes here, and S in a window of their own">Notes</button>'
    '<button aria-label="Back">←</button><output></output><button aria-label="Forward">→</button></nav>'
)


class Site:
    """The pages made from `sources`. Each keeps its place under `root`, so that relative links still work."""

    def __init__(self, root: Path, sources: Iterable[Path]) -> None:
        self._root = root
        self._sources = set(sources)
        self._markdown = MarkdownIt("commonmark", {"highlight": coloured}).enable("table")

    def address(self, source: Path) -> Path:
        return source.relative_to(self._root).with_suffix(".html")

    def index(self, notebooks: Mapping[Path, Any], decks: Mapping[Path, Path], lists: Mapping[str, list[Path]]) -> str:
        rows = "".join(
            f"<tr><td>{self._link(path, _title(notebook.cells[0].source))}</td>"
            f"<td>{self._link(decks[path], 'slides') if path in decks else ''}</td></tr>"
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

    def deck(self, path: Path, slides: list[Slide]) -> str:
        body = ""
        for slide in slides:
            shown = "".join(self._part(path, part) for part in slide.parts)
            body += f"<section>{shown}</section><aside>{self._prose(path, slide.notes)}</aside>\n"
        body += f"{CONTROLS}<script>{_asset('slides.js')}</script>"
        return _page(_title(slides[0].title), body, _asset("slides.css"))

    def _article(self, path: Path, title: str, body: str) -> str:
        index = "../" * len(self.address(path).parent.parts) + "index.html"
        return _page(title, f'<main><nav><a href="{index}">{COURSE}</a></nav>{body}</main>')

    def _link(self, source: Path, text: str) -> str:
        return f'<a href="{escape(self.address(source).as_posix())}">{escape(text)}</a>'

    def _cell(self, path: Path, cell: Any) -> str:
        return code_cell(cell.source, cell.outputs) if cell.cell_type == "code" else self._prose(path, cell.source)

    def _part(self, path: Path, part: str | Excerpt) -> str:
        return code_cell(part.code, part.outputs) if isinstance(part, Excerpt) else self._prose(path, part)

    def _prose(self, path: Path, text: str) -> str:
        tokens = self._markdown.parse(text)
        for number, token in enumerate(tokens):
            if token.type == "heading_open":
                token.attrSet("id", re.sub(r"[^\w -]", "", tokens[number + 1].content.lower()).replace(" ", "-"))
            for part in token.children or []:
                if part.type == "image":
                    _embed_picture(path, part)
                elif part.type == "link_open":
                    self._redirect(path, part)
        return str(self._markdown.renderer.render(tokens, self._markdown.options, {}))

    def _redirect(self, path: Path, link: Token) -> None:
        """Point a link at the exported page. One to a file that is not exported becomes plain text."""
        url = urlsplit(str(link.attrs["href"]))
        if url.scheme or not url.path:
            return
        if Path(os.path.normpath(path.parent / unquote(url.path))) in self._sources:
            link.attrSet("href", url._replace(path=re.sub(r"\.\w+$", ".html", url.path)).geturl())
        else:
            del link.attrs["href"]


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
