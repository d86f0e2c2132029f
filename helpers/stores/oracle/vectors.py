"""A vector store on Oracle. `OracleVS` creates the table and its vector index, and writes the SQL of a search.

Its other methods borrow a connection of their own and commit it, so they cannot be part of a unit of work. Its
`add_texts` also hides the errors of the rows that Oracle refuses. So the statements are run here, on the same columns.
"""

import json
import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import oracledb
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings, FakeEmbeddings
from langchain_oracledb.vectorstores import OracleVS

from ...errors import FormatError, StorageError
from ..filters import Condition
from ..indexes import IndexKind, IndexReport
from ..vectors import Matches, Row, ScopedVectorStore, Vector
from . import statements
from .connection import bind_clobs
from .errors import has_code
from .indexes import create_text_index, create_vector_index, find_index
from .statements import EMBED_AS, ID_KEY, ORIGINAL, pack_metadata, scoped_filter, where_clause

if TYPE_CHECKING:
    from .database import OracleDatabase

BATCH_SIZE = 500  # rows in one statement


class OracleVectorStore(ScopedVectorStore):
    """One user's documents in an Oracle table."""

    def __init__(
        self, database: "OracleDatabase", name: str, embeddings: Embeddings, user_id: str, dimensions: int
    ) -> None:
        super().__init__(database.table_name(name), embeddings, user_id, dimensions)
        self.database = database
        self._table = f'"{self.table_name}"'
        try:
            self._oracle_vs = self._open_table()
        except StorageError as error:
            if not has_code(error, "ORA-00955"):
                raise
            self._oracle_vs = self._open_table()  # another process created it just before we could
        self._check_dimensions()
        create_text_index(database, self.table_name)
        if find_index(database, self.table_name, "VECTOR"):
            database.indexed_tables.add(self.table_name)

    @property
    def oracle_vs(self) -> OracleVS:
        """The `OracleVS` underneath, which sees every user's documents."""
        self._oracle_vs.client = self.database.pool  # a forked child has a pool of its own
        return self._oracle_vs

    @property
    def keyword_search(self) -> str:
        """The name of what serves the searches by keyword."""
        return "Oracle Text" if self.database.has_oracle_text else "a scan in Python (this server has no Oracle Text)"

    def _open_table(self) -> OracleVS:
        # OracleVS embeds a sentence, only to measure the vector. A stand-in of the right size saves loading the model.
        stand_in = FakeEmbeddings(size=self.dimensions)
        with self.database.explaining_errors():
            oracle_vs = OracleVS(
                self.database.pool, stand_in, self.table_name, statements.COSINE, mutate_on_duplicate=True
            )
        oracle_vs.embedding_function = self.embeddings
        return oracle_vs

    def _check_dimensions(self) -> None:
        with self.database.cursor(write=False) as cursor:
            cursor.execute(f"SELECT embedding FROM {self._table} WHERE ROWNUM < 1")
            found = (cursor.description or [])[0].vector_dimensions
        if found != self.dimensions:
            raise FormatError(
                f"{self.table_name} holds vectors of {found or 'any number of'} dimensions, and the embedding model "
                f"gives {self.dimensions}. Use the model that the table was made with, or a new namespace."
            )

    def create_index(self, kind: IndexKind) -> IndexReport:
        """Give the table a vector index, unless it has one. See `safe_create_index`."""
        report = create_vector_index(self.database, self.oracle_vs, self.table_name, kind)
        if report.kind != "exact":
            self.database.indexed_tables.add(self.table_name)
        return report

    # Writing

    @contextmanager
    def _writing(self) -> Iterator[oracledb.Cursor]:
        """Lend a cursor in this user's unit of work. No other writer can come between its statements."""
        with self.database.unit_of_work(self.user_id), self.database.cursor() as cursor:
            yield cursor

    def _note_traces(self, rows_changed: int) -> None:
        """Tell `erase_traces` that the old words of some rows will be left in the keyword index at the commit."""
        unit = self.database.joined_unit(write=True)
        if unit and rows_changed:
            unit.after_commit.insert(0, lambda: self.database.tables_with_traces.add(self.table_name))

    def _upsert(self, rows: list[Row]) -> None:
        """Update the rows that exist, and insert the rest. Unlike MERGE, both are documented to take long text."""
        types = {"embedding": oracledb.DB_TYPE_VECTOR, "metadata": oracledb.DB_TYPE_JSON}
        with self._writing() as cursor:
            for start in range(0, len(rows), BATCH_SIZE):
                batch = [self._binds(row) for row in rows[start : start + BATCH_SIZE]]
                bind_clobs(cursor, batch)
                cursor.setinputsizes(**types)
                cursor.executemany(statements.update_sql(self.table_name), batch, arraydmlrowcounts=True)
                updated = cursor.getarraydmlrowcounts()
                self._note_traces(sum(updated))
                new = [row for row, count in zip(batch, updated, strict=True) if not count]
                if new:
                    cursor.setinputsizes(**types)
                    cursor.executemany(statements.insert_sql(self.table_name), new)

    def _binds(self, row: Row) -> dict[str, Any]:
        metadata = {ID_KEY: self._stored_id(row.id), **pack_metadata(self.user_id, row.metadata)}
        if row.embed_as is not None:
            metadata[EMBED_AS] = row.embed_as
        embedding = array("f", row.vector)
        return {"id": self._key(row.id), "embedding": embedding, "metadata": metadata, "text": row.text or None}

    def _update_metadata(self, changes: dict[str, dict[str, Any]]) -> int:
        with self._writing() as cursor:
            rows = []
            for key, stored in self._by_key("id, metadata", [self._key(id) for id in changes]):
                document = _document(None, stored)
                metadata = document.metadata | changes[str(document.id)]
                rows.append({"metadata": stored | pack_metadata(self.user_id, metadata), "id": key})
            if rows:
                cursor.setinputsizes(metadata=oracledb.DB_TYPE_JSON)
                cursor.executemany(f"UPDATE {self._table} SET metadata = :metadata WHERE id = :id", rows)
        return len(rows)

    def _delete(self, ids: list[str]) -> int:
        where, binds = self._where()
        rows = [{"id": self._key(id), **binds} for id in ids]
        with self._writing() as cursor:
            cursor.executemany(f"DELETE FROM {self._table} WHERE id = :id AND {where}", rows)
            self._note_traces(cursor.rowcount)
            return cursor.rowcount

    def clear(self) -> int:
        """Delete all of this user's documents, and return how many there were."""
        where, binds = self._where()
        with self._writing() as cursor:
            cursor.execute(f"DELETE FROM {self._table} WHERE {where}", binds)
            self._note_traces(cursor.rowcount)
            return cursor.rowcount

    # Reading

    def count(self) -> int:
        """Return how many documents this user has."""
        return int(self._my_rows("count(*)")[0][0])

    def _get(self, ids: list[str]) -> list[Document]:
        return [_document(*row) for row in self._by_key("text, metadata", [self._key(id) for id in ids])]

    def _select(self, condition: Condition | None) -> list[Document]:
        return [_document(*row) for row in self._my_rows("text, metadata", condition)]

    def _rows(self, ids: list[str] | None) -> Iterator[Row]:
        keys = self._all_keys() if ids is None else [self._key(id) for id in ids]
        for text, stored, embedding in self._by_key("text, metadata, embedding", keys):
            found = _document(text, stored)
            vector = np.array(embedding, np.float32)
            yield Row(str(found.id), found.page_content, found.metadata, vector, stored.get(EMBED_AS))

    def _nearest(self, vector: Vector, k: int, condition: Condition | None) -> Matches:
        filter = scoped_filter(self.user_id, condition)
        binds = {"embedding": array("f", vector), **where_clause(filter)[1]}
        rows = []
        if self.table_name in self.database.indexed_tables:
            rows = self._read(statements.vector_search_sql(self.table_name, k, filter), binds)
        if len(rows) < k:  # an index looks at only part of the table, which may hold too few of this user's rows
            rows = self._read(statements.vector_search_sql(self.table_name, k, filter, exact=True), binds)
        return Matches.of([(_document(text, stored), _similarity(distance)) for text, stored, distance in rows])

    def _matching(
        self, words: list[str], k: int, condition: Condition | None, corpus: Sequence[ScopedVectorStore]
    ) -> Matches:
        if not self.database.has_oracle_text:
            return self._matching_by_scan(words, k, condition, corpus)
        query = statements.text_query(words)
        if not query:
            return Matches.of([])
        filter = scoped_filter(self.user_id, condition)
        binds = {"words": query, **where_clause(filter)[1]}
        rows = self._read(statements.keyword_search_sql(self.table_name, k, filter), binds)
        return Matches.of([(_document(text, stored), float(score)) for text, stored, score in rows])

    def _all_keys(self) -> list[bytes]:
        return sorted(key for (key,) in self._my_rows("id"))

    def _by_key(self, columns: str, keys: list[bytes]) -> Iterator[Any]:
        where, binds = self._where()
        for start in range(0, len(keys), BATCH_SIZE):
            named = {f"id{number}": key for number, key in enumerate(keys[start : start + BATCH_SIZE])}
            marks = ", ".join(f":{name}" for name in named)
            sql = f"SELECT {columns} FROM {self._table} WHERE id IN ({marks}) AND {where} ORDER BY id"
            yield from self._read(sql, named | binds)

    def _my_rows(self, columns: str, condition: Condition | None = None) -> list[Any]:
        where, binds = self._where(condition)
        return self._read(f"SELECT {columns} FROM {self._table} WHERE {where}", binds)

    def _read(self, sql: str, binds: dict[str, Any]) -> list[Any]:
        with self.database.cursor(write=False) as cursor:
            cursor.execute(sql, binds)
            return cursor.fetchall()

    def _where(self, condition: Condition | None = None) -> tuple[str, dict[str, Any]]:
        return where_clause(scoped_filter(self.user_id, condition))

    def _stored_id(self, id: str) -> str:
        """Return an id that includes the user, because the table has one primary key for all users."""
        return json.dumps([self.user_id, id])

    def _key(self, id: str) -> bytes:
        return statements.primary_key(self._stored_id(id))


def _document(text: str | None, stored: dict[str, Any]) -> Document:
    """Return a row as its writer gave it. Oracle stores '' as NULL."""
    _, id = json.loads(stored[ID_KEY])
    return Document(id=id, page_content=text or "", metadata=json.loads(stored[ORIGINAL]))


def _similarity(distance: float | None) -> float:
    """Turn a cosine distance into a similarity. A vector of zeros has no distance, and scores 0, as on SQLite."""
    return 0.0 if distance is None or math.isnan(distance) else 1 - float(distance)
