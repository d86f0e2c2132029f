"""The one chunker. Each passage repeats what it needs to be read alone: its headings, a header, or a row's name."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from ..memory.knowledge import CHUNK_SIZE, splitter
from ..text import one_line
from .content import Block, Part, Record, Table

if TYPE_CHECKING:
    from langchain_text_splitters import TextSplitter

LEAST_ROOM = 300  # characters for a passage's own text, however long its headings are
LONGEST_LABEL = 150  # characters of a record's short values, which name it in each of its passages


def chunks(part: Part) -> list[str]:
    """Return the texts of a part's passages."""
    if len(part.text) <= CHUNK_SIZE or not part.blocks:
        return [part.text.strip()]
    room = max(CHUNK_SIZE - len(part.headings), LEAST_ROOM)
    return [part.headings + text for text in _pieces(part.blocks, room)]


def _pieces(blocks: Iterable[Block], room: int) -> Iterator[str]:
    """Yield pieces that fit the room. A table that fits it too is kept with the prose around it."""
    for is_prose, run in groupby(blocks, lambda block: isinstance(block, str) or len(str(block)) <= room - 2):
        if is_prose:
            yield from _splitter(room).split_text("\n\n".join(map(str, run)))
            continue
        for block in run:
            if isinstance(block, Table):
                yield from _table_pieces(block, room)
            elif isinstance(block, Record):
                yield from _record_pieces(block, room)


def _table_pieces(table: Table, room: int) -> Iterator[str]:
    """Yield runs of whole rows, each under the header. A row that does not fit there is written as a record."""
    header = "\n".join(map(table.line, table.header))
    names = [one_line(" ".join(dict.fromkeys(column)), 60) for column in zip(*table.header, strict=True)]
    room_for_rows = room - len(header) - 1
    if not table.rows or any(len(cell) > 60 for row in table.header for cell in row):  # `names` lacks some of it
        yield from _splitter(room).split_text(header)
    for fits, rows in groupby(table.rows, lambda row: len(table.line(row)) <= room_for_rows):
        if fits:
            yield from (f"{header}\n{lines}" for lines in _packed(map(table.line, rows), room_for_rows, "\n"))
            continue
        for row in rows:
            values = [(name or "(blank)", cell) for name, cell in zip(names, row, strict=True) if cell]
            yield from _record_pieces(Record(values), room)


def _record_pieces(record: Record, room: int) -> Iterator[str]:
    """Yield a record in pieces. Each starts with the record's first short values, and each value has its name."""
    label = ""
    rest = []
    is_full = False
    for name, value in record.values:
        line = f"{name}: {value}\n"
        fits = len(label) + len(line) <= LONGEST_LABEL
        is_full = is_full or (bool(label) and not fits and len(line) <= LONGEST_LABEL)
        if fits and not is_full:
            label += line
        else:
            rest.append((name, value))
    if not label:
        label = one_line(": ".join(record.values[0]), LONGEST_LABEL) + "\n"
    room -= len(label)
    lines = (f"{name}: {text}" for name, value in rest for text in _splitter(room - len(name) - 2).split_text(value))
    yield from [label + text for text in _packed(lines, room, "\n")] or [label.rstrip()]


def _packed(pieces: Iterable[str], room: int, separator: str) -> Iterator[str]:
    """Yield the pieces, with neighbours joined for as long as they fit."""
    text = ""
    for piece in pieces:
        if text and len(text) + len(separator) + len(piece) > room:
            yield text
            text = ""
        text = text + separator + piece if text else piece
    if text:
        yield text


@cache
def _splitter(size: int) -> "TextSplitter":
    return splitter(max(size, 100))
