"""Plain text and Markdown."""

import re
from dataclasses import dataclass
from typing import Any

from .content import Content, Options, Table
from .decoding import decode, tidy
from .outline import Outline
from .typography import image_mark
from .whatsapp import is_whatsapp, read_whatsapp, resembles_chat

_FRONT_MATTER = re.compile(r"---\n.*?\n---(?=\n|$)", re.DOTALL)
_DATA = r"data:[\w/+.-]+(?:;[\w=-]+)*;base64,[\w+/=%]*(?:\n[\w+/=%]{40,})*"
_INLINE_IMAGE = re.compile(rf"!\[([^\[\]\n]*)\]\((?:{_DATA}|attachment:)[^()]*\)")


@dataclass(frozen=True)
class _MarkdownTable(Table):
    """A table that is shown as it was typed, for as long as it is in one piece."""

    typed: str

    def __str__(self) -> str:
        return self.typed


def read_text(data: bytes, options: Options, content: Content) -> None:
    """Add a text file as one part, unless it is a WhatsApp chat."""
    text = tidy(decode(data, options.encoding, content.warnings))
    if is_whatsapp(text) and (chat := read_whatsapp(text, options, content.warnings)):
        content.chats.append(chat)
        return
    if resembles_chat(text):
        content.warnings.append(
            "It looks like a chat, and was read as plain text, so a passage may not say who spoke. "
            "To get dated messages, convert it to a list of messages with a role, a name and a content."
        )
    content.add(text)


def read_markdown(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each heading, so that no passage mixes two topics, and an edit changes few passages."""
    outline = Outline(content)
    add_markdown(decode(data, options.encoding, content.warnings), outline)
    outline.end_part()


def add_markdown(markdown: str, outline: Outline) -> None:
    """Add the headings, the tables and the text between them, all as they were typed."""
    from markdown_it import MarkdownIt  # slow to import

    markdown = without_inline_files(tidy(markdown))
    lines = markdown.split("\n")
    front_matter = _FRONT_MATTER.match(markdown)
    if front_matter:  # its closing --- would make a heading of it
        markdown = "\n" * front_matter[0].count("\n") + markdown[front_matter.end() :]
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline").parse(markdown)
    done = 0  # lines
    for position, token in enumerate(tokens):
        is_heading = token.type == "heading_open" and token.level == 0
        if not token.map or not (is_heading or token.type == "table_open"):
            continue
        start, end = token.map
        outline.add("\n".join(lines[done:start]).strip("\n"))
        typed = "\n".join(lines[start:end])
        if is_heading:
            gap = "\n" if end < len(lines) and lines[end] else "\n\n"
            outline.add_heading(int(token.tag[1]), tokens[position + 1].content, typed + gap)
        else:
            header, *rows = _rows(tokens, position)
            outline.add(_MarkdownTable([header], rows, typed))
        done = end
    outline.add("\n".join(lines[done:]).strip("\n"))


def without_inline_files(text: str) -> str:
    """Return text with a mark in place of each picture or file that is written into it as base64."""
    text = _INLINE_IMAGE.sub(lambda image: image_mark(image[1]), text)
    return re.sub(_DATA, "[file]", text)


def _rows(tokens: list[Any], position: int) -> list[list[str]]:
    rows: list[list[str]] = []
    while tokens[position].type != "table_close":
        if tokens[position].type == "tr_open":
            rows.append([])
        elif tokens[position].type == "inline":
            rows[-1].append(tokens[position].content)
        position += 1
    return rows
