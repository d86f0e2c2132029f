"""Echoes: the words that an answer or a call took from the records in its prompt.

A row says that one record has a word, and that another record brought it. When every record that brought a word has
been forgotten, the word is struck out. The record that echoed it stays.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Column, bindparam, delete, select

from ..stores.manager import StoreManager
from ..stores.tables import batches

QUOTE = "*"  # in place of a word: a tool's result quotes the source, and goes as a whole


class Echo(NamedTuple):
    """One word of a record, and one record that brought it."""

    record_id: str
    word: str  # its stem
    source_id: str


class Echoes:
    """One user's rows of the table of echoes."""

    def __init__(self, stores: StoreManager) -> None:
        self._user_id = stores.user_id
        self._database = stores.database
        self._table = stores.get_tables()["echo"]

    def insert(self, echoes: Iterable[Echo]) -> None:
        """Store echoes that are known to be new."""
        rows = [{"user_id": self._user_id, **echo._asdict()} for echo in dict.fromkeys(echoes)]
        self._database.insert(self._table, rows)

    def add(self, echoes: Iterable[Echo]) -> None:
        """Store those of these echoes that are not stored yet."""
        echoes = list(echoes)
        stored = set(self.of({echo.record_id for echo in echoes}))
        self.insert(echo for echo in echoes if echo not in stored)

    def of(self, record_ids: Iterable[str]) -> list[Echo]:
        """Return what these records echo."""
        return self._with(self._table.c.record_id, record_ids)

    def naming(self, source_ids: Iterable[str]) -> list[Echo]:
        """Return the echoes of these sources."""
        return self._with(self._table.c.source_id, source_ids)

    def drop(self, echoes: Iterable[Echo]) -> None:
        """Delete these rows."""
        c = self._table.c
        chosen = [c[name] == bindparam(f"its_{name}") for name in Echo._fields]
        if rows := [{f"its_{name}": value for name, value in echo._asdict().items()} for echo in echoes]:
            with self._database.transaction() as connection:
                connection.execute(delete(self._table).where(c.user_id == self._user_id, *chosen), rows)

    def drop_records(self, ids: Iterable[str]) -> None:
        """Delete all that these records echo."""
        c = self._table.c
        for batch in batches(ids):
            self._database.execute(delete(self._table).where(c.user_id == self._user_id, c.record_id.in_(batch)))

    def _with(self, column: Column[str], ids: Iterable[str]) -> list[Echo]:
        c = self._table.c
        mine = select(c.record_id, c.word, c.source_id).where(c.user_id == self._user_id)
        return [Echo(**row) for batch in batches(ids) for row in self._database.query(mine.where(column.in_(batch)))]
