"""Reading an export into a user's memory, on either database."""

import base64
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Column, Integer, Table, func, select

from ..checks import check_choice, check_metadata, check_name, check_text, check_time
from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..memory.upgrade import scopes_of, upgrade_user
from ..memory.upgrade.format_2 import as_fact_row
from ..retrieval.message_index import message_of
from ..stores.format import FORMAT_VERSION, same_vectors
from ..stores.manager import StoreManager
from ..stores.tables import JsonText, UtcTime, batches
from ..stores.vectors import Row
from .archive import Line, damaged, read_header, read_lines
from .rows import Values, embed_again, groups_in_use, insert_missing, portable_columns, same_content
from .stamp import stamp_of


@dataclass
class ImportReport:
    """What an import did."""

    rows: int  # in the file
    reembedded: bool  # because the export came from another embedding model
    added: int = 0
    differing: int = 0  # already in this memory, with other content, and left as they are here


def import_memory(
    memory: MemoryManager, path: str | os.PathLike[str], *, progress: Callable[[int, int], object] | None = None
) -> ImportReport:
    """Add an export's rows to this user's memory, whoever exported them. Nothing that is there is overwritten.

    The whole file is checked first. If the import is interrupted, running it again adds the rest.
    """
    path = Path(path).expanduser()
    stores = memory.stores
    header = read_header(path)
    probe = _probe(path, header)
    rows = sum(1 for _ in _checked(path, stores, len(probe)))
    report = ImportReport(rows, reembedded=not same_vectors(probe, stamp_of(stores.database)["probe"]))
    done = 0

    def add(sort: str, write: Callable[[str, list[Any]], tuple[int, int]]) -> None:
        nonlocal done
        chosen = ((name, row) for _, name, row in _checked(path, stores, len(probe), sort))
        for name, group in groupby(chosen, key=lambda pair: pair[0]):
            for batch in batches(row for _, row in group):
                added, differing = write(name, batch)
                report.added += added
                report.differing += differing
                done += len(batch)
                if progress:
                    progress(done, rows)

    # The tables go first, and together. They have the origins, so whatever is stored later can be forgotten. An older
    # format has no such table, and so it must be imported and upgraded in one transaction.
    is_older = header["format"] < FORMAT_VERSION
    with stores.transaction() if is_older else nullcontext():
        before = _count_rows(stores) if is_older else None
        up_to_date = set(memory.scope.origins.all() if is_older else ())
        with stores.transaction():
            add("table", partial(insert_missing, stores, taken=groups_in_use(stores)))
        add("store", partial(_add_missing, memory, report.reembedded))
        if is_older:
            [scope] = scopes_of(memory.scope, [memory.user_id])
            upgrade_user(scope, header["format"], up_to_date)
            if _count_rows(stores) == before:  # the upgrade found that it had all of those rows, in their new form
                report.added = 0
    return report


def _count_rows(stores: StoreManager) -> int:
    total = sum(store.count() for store in stores.get_all_vector_stores().values())
    for table in stores.get_tables().values():
        [row] = stores.database.query(select(func.count().label("total")).where(table.c.user_id == stores.user_id))
        total += row["total"]
    return total


def _add_missing(memory: MemoryManager, reembed: bool, name: str, rows: list[Row]) -> tuple[int, int]:
    store = memory.stores.get_all_vector_stores()[name]
    if store is memory.stores.get_conversation_index():
        rows = _still_searchable(memory, rows)
    there = {row.id: row for row in store.rows([row.id for row in rows])}
    new = [row for row in rows if row.id not in there]
    if reembed:
        embed_again(store, new)
    else:
        store.add_rows(new)
    return len(new), sum(row.id in there and not same_content(row, there[row.id]) for row in rows)


def _still_searchable(memory: MemoryManager, entries: list[Row]) -> list[Row]:
    """Leave out the index entries of messages that this memory has withheld, edited or struck since the export."""
    messages = memory.conversation.find_many([message_of(entry.id) for entry in entries])

    def is_outdated(entry: Row) -> bool:
        message = messages.get(message_of(entry.id))
        if message is None:
            return False
        passage = entry.text.removeprefix(f"{message.name}: " if message.name else "")
        return message.is_withheld or passage not in message.content

    return [entry for entry in entries if not is_outdated(entry)]


def _probe(path: Path, header: Line) -> list[float]:
    probe = header.get("probe")
    if not (isinstance(probe, list) and probe and all(isinstance(number, int | float) for number in probe)):
        raise damaged(path, "its header does not identify the embedding model")
    return probe


def _checked(path: Path, stores: StoreManager, dimensions: int, only: str = "") -> Iterator[tuple[str, str, Any]]:
    """Each row as it will be stored, after "table" or "store" and the name of that."""
    tables = stores.get_tables()
    vector_stores = stores.get_all_vector_stores()
    for number, line in read_lines(path):
        sort = "table" if "table" in line else "store"
        if only not in ("", sort):
            continue
        try:
            if line.get("table") in ("fact", "claim"):  # format 2 had two tables of statements
                line = {"table": "fact", "row": as_fact_row(line["table"], line["row"])}
            name = check_choice(line[sort], tables if sort == "table" else vector_stores, sort)
            row = _values(line["row"], tables[name]) if sort == "table" else _row(line["row"], dimensions)
        except (ValueError, KeyError, TypeError) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise damaged(path, f"line {number} cannot be stored ({why})") from None
        yield sort, name, row


def _row(row: Line, dimensions: int) -> Row:
    vector = np.frombuffer(base64.b64decode(row["vector"], validate=True), "<f4")
    if len(vector) != dimensions or not np.isfinite(vector).all():
        raise InvalidInputError(f"its vector is not {dimensions} finite numbers")
    embed_as = None if row["embed_as"] is None else check_text(row["embed_as"], "embed_as", blank=True)
    text = check_text(row["text"], "text", blank=True)
    return Row(check_name(row["id"], "id"), text, check_metadata(row["metadata"]), vector, embed_as=embed_as)


def _values(row: Line, table: Table) -> Values:
    values = {column.name: _value(row[column.name], column) for column in portable_columns(table)}
    if unknown := row.keys() - values.keys():
        raise InvalidInputError(f"this package has no column {unknown.pop()!r}")
    return values


def _value(value: Any, column: Column[Any]) -> Any:
    """SQLite would take nearly anything, and Oracle would refuse it half-way through, so the check is made here."""
    if isinstance(column.type, JsonText) or (value is None and column.nullable):
        return value
    if isinstance(column.type, UtcTime):
        return check_time(value)
    if isinstance(column.type, Integer):
        if type(value) is not int or abs(value) >= 2**63:
            raise InvalidInputError(f"{column.name} is not a whole number")
        return value
    text = check_text(value, column.name, blank=bool(column.nullable))
    if len(text) > (getattr(column.type, "length", None) or len(text)):
        raise InvalidInputError(f"{column.name} is too long")
    return text
