"""Cutting a document into sections, each with the chain of headings that it stands under."""

from typing import Any, NamedTuple

from ..text import one_line
from .content import Block, Content

LONGEST_HEADING = 200  # characters that are repeated in each passage


class Heading(NamedTuple):
    """One heading of the chain."""

    level: int
    name: str
    written: str  # as it stands in a passage, with the line breaks after it


class Outline:
    """Takes a document's headings and blocks in order, and adds a part for each section."""

    def __init__(self, content: Content, **metadata: Any) -> None:
        self.metadata = metadata  # for the parts to come; it overrules the title and the section
        self._chain: list[Heading] = []
        self._content = content
        self._blocks: list[Block] = []
        self._headings = 0
        self._is_heading_stored = True

    def add_heading(self, level: int, name: str, written: str | None = None) -> None:
        """Start a section. It ends those of the same level and below."""
        self.end_part(is_last=bool(self._chain) and level <= self._chain[-1].level)
        written = written or f"{name}\n\n"
        if len(written) > LONGEST_HEADING:  # a whole paragraph, in the style of a heading
            self._blocks.append(written.strip())
            written = one_line(written, LONGEST_HEADING) + "\n\n"
        self._chain = [heading for heading in self._chain if heading.level < level]
        self._chain.append(Heading(level, one_line(name), written))
        self._headings += 1
        self._is_heading_stored = False

    def add(self, block: Block) -> None:
        """Add prose or a table to the section."""
        if str(block).strip():
            self._blocks.append(block)

    def end_part(self, is_last: bool = True, with_title: bool = True) -> None:
        """Store what has been added. A heading with no text is stored alone only if it `is_last` in its section.

        Unless `with_title`, the document's first heading is left to the metadata while no other has come.
        """
        if self._blocks or (is_last and not self._is_heading_stored):
            about = {
                "title": next((heading.name for heading in self._chain if heading.level <= 1), None),
                "section": self._chain[-1].name if self._chain else None,
            }
            is_only_title = self._headings == 1 and about["title"] and not with_title
            headings = "" if is_only_title else "".join(heading.written for heading in self._chain)
            self._content.add(*self._blocks, headings=headings, **(about | self.metadata))
            self._blocks = []
            self._is_heading_stored = True
