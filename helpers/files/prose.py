"""Plain text and Markdown."""

from collections.abc import Iterator

from ..text import one_line
from .content import Content, Options
from .decoding import decode, tidy


def read_text(data: bytes, options: Options, content: Content) -> None:
    """Add a text file as one part."""
    content.add(tidy(decode(data, options.encoding, content.warnings)))


def read_markdown(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each heading, so that no passage mixes two topics, and an edit changes few passages."""
    markdown = tidy(decode(data, options.encoding, content.warnings))
    title = one_line(markdown.partition("\n")[0].strip("# ")) if markdown.startswith("# ") else None
    for heading, text in sections(markdown):
        content.add(text, title=title, section=heading)


def sections(markdown: str) -> Iterator[tuple[str, str]]:
    """Yield each # heading, and the text from there to the next. A heading with no text joins the one below it."""
    from markdown_it import MarkdownIt  # slow to import

    lines = markdown.split("\n")
    heading = ""
    start = 0
    has_body = False
    # Only these blocks decide whether a line that starts with # is a heading.
    for block in MarkdownIt("zero").enable(["heading", "fence", "code"]).disable("inline").parse(markdown):
        if block.level or not block.map:
            continue
        if block.type != "heading_open":
            has_body = True
            continue
        line = block.map[0]
        if has_body:
            yield heading, "\n".join(lines[start:line]).strip()
            start = line
            has_body = False
        heading = one_line(lines[line].strip("# "))
    yield heading, "\n".join(lines[start:]).strip()
