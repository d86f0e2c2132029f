"""What a reader is told, and what it finds."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..checks import check_choice
from ..errors import InvalidInputError
from . import limits


@dataclass(frozen=True)
class Options:
    """The settings for reading a file. None means that the reader works it out."""

    columns: Sequence[str] | None = None
    encoding: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        columns = self.columns
        if columns is not None and not (isinstance(columns, list | tuple) and all(isinstance(c, str) for c in columns)):
            raise InvalidInputError(f"columns is {columns!r}. Give a list of names, such as ['title', 'abstract'].")
        if self.day_first not in (None, True, False):
            raise InvalidInputError(f"day_first is {self.day_first!r}. Use True for 31/01/2026, False for 01/31/2026.")
        if self.header not in (None, True, False):
            raise InvalidInputError(f"header is {self.header!r}. Use False if a table's first row is data, or True.")
        if self.decimal is not None:
            check_choice(self.decimal, (".", ","), "decimal mark")
        try:
            codecs.lookup(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")  # refuses codecs that are not for text, such as base64
        except (LookupError, TypeError):
            raise InvalidInputError(f"Unknown encoding {self.encoding!r}. Use a name such as 'cp1252'.") from None

    def digest_text(self) -> str:
        """Return the options as they go into a file's stored digest. Any change here makes every file look changed."""
        header = "" if self.header is None else f", header={self.header!r}"
        return (
            f"Options(columns={self.columns!r}, encoding={self.encoding!r}, "
            f"day_first={self.day_first!r}, decimal={self.decimal!r}{header})"
        )


@dataclass(frozen=True)
class Table:
    """A table in a document. Every row has its cells in the same columns."""

    header: list[list[str]]  # one row, or several
    rows: list[list[str]]

    def __str__(self) -> str:
        return "\n".join(map(self.line, [*self.header, *self.rows]))

    @staticmethod
    def line(cells: list[str]) -> str:
        """Return a row as one line. A blank cell is marked, so that the values after it keep their columns."""
        last = max((column for column, cell in enumerate(cells) if cell), default=-1)
        return " | ".join(cell or "(blank)" for cell in cells[: last + 1])


@dataclass(frozen=True)
class Record:
    """A row or a JSON object, as pairs of a name and a value."""

    values: list[tuple[str, str]]

    def __str__(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self.values)


Block = str | Table | Record


@dataclass(frozen=True)
class Part:
    """A page, a section or a row: text that is split into passages apart from the rest."""

    text: str
    metadata: dict[str, Any]
    # The same text in pieces, for the chunker. A data set's default name follows from the repr, so that omits them.
    headings: str = field(default="", repr=False)
    blocks: Sequence[Block] = field(default=(), repr=False)


@dataclass(frozen=True)
class Chat:
    """One conversation of a history, with the id and the title that its file gives it, if any."""

    messages: list[dict[str, Any]]
    id: str | None = None
    title: str | None = None
    is_log: bool = False  # every message has its own time, and a later export may start later
    fields: dict[int, dict[str, Any]] = field(default_factory=dict)  # other values of each message, by position
    texts: dict[int, str] = field(default_factory=dict)  # what to store, where that has the names of attachments too


@dataclass
class Content:
    """All that a reader found in one file."""

    parts: list[Part] = field(default_factory=list)
    chats: list[Chat] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # whatever was guessed or left out
    characters: int = 0
    path: Path | None = None

    def add(self, *blocks: Block, headings: str = "", **metadata: Any) -> None:
        """Keep a part, unless it is blank. Metadata that is None or empty is left out."""
        text = (headings + "\n\n".join(map(str, blocks))).rstrip()
        if text:
            self.characters += len(text)
            limits.check_limit(self.characters, limits.MAX_CHARACTERS, "characters of text")
            limits.check_limit(len(self.parts) + 1, limits.MAX_PASSAGES, "passages")
            self.parts.append(Part(text, {key: value for key, value in metadata.items() if value}, headings, blocks))
