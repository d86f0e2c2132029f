"""A vector store in plain SQLite. The table is the record; searches run in NumPy, on a cache of it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from sqlite3 import Cursor
from typing import TYPE_CHECKING, Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from ...checks import check_count
from ..filters import Condition
from ..indexes import IndexKind, IndexReport
from ..vectors import Matches, Row, ScopedVectorStore, Vector
from .bm25 import TermCounts, bm25, terms
from .cache import LOGGED_DELETIONS, CachedRows, Reader, Seqs, stack
from .fields import Mask
from .index import FEW, REGISTRY, IndexFile

if TYPE_CHECKING:
    from .database import SQLiteDatabase

LOG_DELETIONS = f"""CREATE TRIGGER IF NOT EXISTS "{{table}}_DELETED" AFTER DELETE ON "{{table}}" BEGIN
    INSERT INTO "{{table}}_DELETIONS" (seq) VALUES (old.seq);
    DELETE FROM "{{table}}_DELETIONS" WHERE number <= last_insert_rowid() - {LOGGED_DELETIONS}; END"""
# Rows are never updated: a new version is a new row, with a higher seq. A trigger logs the latest deletions.
SCHEMA = (
    """CREATE TABLE IF NOT EXISTS "{table}" (
    seq       INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id   TEXT NOT NULL,
    id        TEXT NOT NULL,
    text      TEXT NOT NULL,
    metadata  TEXT NOT NULL,  -- JSON
    embedding BLOB NOT NULL,  -- little-endian float32, of length 1
    embed_as  TEXT,           -- what was embedded, if not the text
    terms     BLOB NOT NULL,  -- a number for each word of the text, for keyword search
    UNIQUE (user_id, id)
)""",
    'CREATE INDEX IF NOT EXISTS "{table}_USER_IX" ON "{table}" (user_id)',
    'CREATE TABLE IF NOT EXISTS "{table}_DELETIONS" (number INTEGER PRIMARY KEY, seq INTEGER NOT NULL)',
    LOG_DELETIONS,
    REGISTRY,
)
COLUMNS = "id, text, metadata, embedding, embed_as"
PAGE = 1000  # rows in one statement


class SQLiteVectorStore(ScopedVectorStore):
    """One user's documents in a SQLite table, which is created if it is missing."""

    search_effort: int | None = None  # HNSW's "ef": how hard an index looks. None is what was calibrated for it.

    def __init__(
        self, database: "SQLiteDatabase", name: str, embeddings: Embeddings, user_id: str, dimensions: int
    ) -> None:
        super().__init__(database.table_name(name), embeddings, user_id, dimensions)
        self.database = database
        self._table = f'"{self.table_name}"'
        names = [self.table_name + suffix for suffix in ("", "_USER_IX", "_DELETIONS", "_DELETED")]
        if not database.has_all([*names, database.index_registry]):
            with database.cursor() as cursor:
                for statement in SCHEMA:
                    cursor.execute(statement.format(table=self.table_name, registry=database.index_registry))

    # Writing

    def _upsert(self, rows: list[Row]) -> None:
        values = [self._values(row) for row in rows]  # worked out before the write lock is taken
        with self.database.cursor() as cursor:
            self._replace(cursor, values)

    def _replace(self, cursor: Cursor, values: list[tuple[Any, ...]]) -> None:
        sql = f"INSERT OR REPLACE INTO {self._table} (user_id, {COLUMNS}, terms) VALUES "
        for page in _pages(values):
            placeholders = ", ".join(["(?, ?, ?, ?, ?, ?, ?)"] * len(page))
            cursor.execute(sql + placeholders, [value for row in page for value in row])

    def _values(self, row: Row) -> tuple[Any, ...]:
        vector = row.vector.astype("<f4").tobytes()
        return self.user_id, row.id, row.text, json.dumps(row.metadata), vector, row.embed_as, _stored_terms(row.text)

    def _update_metadata(self, changes: dict[str, dict[str, Any]]) -> int:
        with self.database.cursor() as cursor:
            found = self._by_id(cursor, COLUMNS, list(changes))
            rows = [self._row(*columns) for columns in found]
            self._replace(cursor, [self._values(row.with_metadata(changes[row.id])) for row in rows])
        return len(rows)

    def _delete(self, ids: list[str]) -> int:
        with self.database.cursor() as cursor:
            return sum(self._with_ids(cursor, "DELETE", page).rowcount for page in _pages(ids))

    def clear(self) -> int:
        """Delete all of this user's documents and their index, and return how many documents there were."""
        self.database.cache.drop(self.user_id)
        with self.database.cursor() as cursor:
            self._index_file().drop(cursor)
            return cursor.execute(f"DELETE FROM {self._table} WHERE user_id = ?", (self.user_id,)).rowcount

    def create_index(self, kind: IndexKind) -> IndexReport:
        """Build this user's HNSW index, or add the newer rows to it."""
        return self._index_file().build(kind, self.dimensions)

    def drop_index(self) -> bool:
        """Delete this user's HNSW index, so that searches are exact again. Return whether there was one."""
        with self.database.cursor() as cursor:
            return self._index_file().drop(cursor)

    def _index_file(self) -> IndexFile:
        return IndexFile(self.database, self.table_name, self.user_id)

    # Reading

    def count(self) -> int:
        """Return how many documents this user has."""
        with self._cached() as (_, rows):
            return int(np.count_nonzero(rows.alive))

    def _get(self, ids: list[str]) -> list[Document]:
        with self.database.reading() as reader:
            return [_document(*found) for found in self._by_id(reader.cursor, "id, text, metadata", ids)]

    def _select(self, condition: Condition | None) -> list[Document]:
        with self._cached() as (cursor, rows):
            seqs = rows.seqs[rows.passing(cursor, condition)]
            return [_document(*found) for _, *found in self._by_seq(cursor, "id, text, metadata", seqs)]

    def _rows(self, ids: list[str] | None) -> Iterator[Row]:
        if ids is None:
            with self.database.cursor(write=False) as cursor:
                sql = f"SELECT id FROM {self._table} WHERE user_id = ? ORDER BY id"
                ids = [id for (id,) in cursor.execute(sql, (self.user_id,))]
        for page in _pages(ids):
            with self.database.reading() as reader:
                found = self._by_id(reader.cursor, COLUMNS, page)
            yield from (self._row(*columns) for columns in found)

    def _row(self, id: str, text: str, metadata: str, embedding: bytes, embed_as: str | None) -> Row:
        return Row(id, text, json.loads(metadata), self._stack([embedding])[0], embed_as)

    def _by_id(self, cursor: Cursor, columns: str, ids: Sequence[str]) -> list[Any]:
        """Read these columns, of which the first is the id, in the order of `ids`."""
        found = {row[0]: row for page in _pages(ids) for row in self._with_ids(cursor, f"SELECT {columns}", page)}
        return [found[id] for id in ids if id in found]

    def _with_ids(self, cursor: Cursor, action: str, ids: Sequence[str]) -> Cursor:
        """Run a SELECT or a DELETE on this user's rows with these ids."""
        placeholders = ", ".join("?" * len(ids))
        sql = f"{action} FROM {self._table} WHERE user_id = ? AND id IN ({placeholders})"
        return cursor.execute(sql, (self.user_id, *ids))

    def _by_seq(self, cursor: Cursor, columns: str, seqs: Seqs) -> list[Any]:
        """Read the seq and these columns. The seqs come from the cache, which holds only this user's."""
        sql = f"SELECT seq, {columns} FROM {self._table} WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq"
        return cursor.execute(sql, (json.dumps(seqs.tolist()),)).fetchall() if len(seqs) else []

    def _stack(self, blobs: list[bytes]) -> Vector:
        return stack(blobs, self.dimensions, self.table_name)

    # Searching

    def _snapshot(self) -> AbstractContextManager[Reader]:
        return self.database.reading()

    @contextmanager
    def _cached(self) -> Iterator[tuple[Cursor, CachedRows]]:
        """Give a cursor, and this user's cached rows as that cursor sees them."""
        with self.database.reading() as reader:
            yield reader.cursor, reader.rows(self.user_id, self.table_name)

    def _nearest(self, vector: Vector, k: int, condition: Condition | None) -> Matches:
        with self._cached() as (cursor, rows):
            allowed = rows.passing(cursor, condition)
            if np.count_nonzero(allowed) < FEW * len(allowed):
                return _best(cursor, rows, *self._cosines(cursor, rows.seqs[allowed], vector), k)
            proposed = self._proposed_by_index(cursor, rows, vector, k, allowed)
            if proposed is not None:
                return _best(cursor, rows, *self._cosines(cursor, proposed, vector), k)
            return _best(cursor, rows, *rows.scan(cursor, vector, k, allowed), k)

    def _proposed_by_index(
        self, cursor: Cursor, rows: CachedRows, vector: Vector, k: int, allowed: Mask
    ) -> Seqs | None:
        """Return the rows that the HNSW index finds near, and the nearest of the newer ones. None calls for a scan."""
        with self.database.reading() as reader:
            details = reader.index_details[self.user_id, self.table_name]
        if details is None or not len(rows.seqs):
            return None
        index = rows.index(details, lambda: self._index_file().open(details))
        if index is None:
            return None
        ef = None if self.search_effort is None else check_count(self.search_effort, "search_effort")
        covered = int(rows.seqs.searchsorted(index.newest, "right"))
        proposed = index.propose(rows, vector, k, allowed[:covered], ef)
        if proposed is None:
            return None
        newer, cosines = rows.scan(cursor, vector, k, allowed, covered)
        return np.append(proposed, newer[_highest(cosines, k)])

    def _cosines(self, cursor: Cursor, seqs: Seqs, vector: Vector) -> tuple[Seqs, Vector]:
        """Score these rows alone, by their stored vectors."""
        found = dict(self._by_seq(cursor, "embedding", seqs))
        return np.fromiter(found, np.int64), self._stack(list(found.values())) @ vector

    def _similarity(self, vector: Vector, ids: list[str]) -> dict[str, float]:
        with self.database.reading() as reader:
            found = dict(self._by_id(reader.cursor, "id, embedding", ids))
        return dict(zip(found, (self._stack(list(found.values())) @ vector).tolist(), strict=True))

    def _matching(
        self, words: list[str], k: int, condition: Condition | None, corpus: Sequence[ScopedVectorStore]
    ) -> Matches:
        with self._cached() as (cursor, rows):
            if not rows.version.newest:
                return Matches({}, {})
            own = rows.term_counts(cursor, words)
            others = [store for store in corpus if store is not self and isinstance(store, SQLiteVectorStore)]
            theirs = [counts for store in others for counts in store._term_counts(words)]
            scores = bm25(own, [own, *theirs])
            found = np.flatnonzero((scores > 0) & rows.passing(cursor, condition))
            return _best(cursor, rows, rows.seqs[found], scores[found], k)

    def _term_counts(self, words: list[str]) -> list[TermCounts]:
        """Return this store's share of a corpus's statistics, which is nothing if it is empty."""
        with self._cached() as (cursor, rows):
            return [rows.term_counts(cursor, words)] if rows.version.newest else []


def rebuild_terms(database: "SQLiteDatabase", table: str) -> None:
    """Work out the `terms` of every row again. Rows keep their seqs, so an HNSW index stays valid."""
    last_seq = 0
    while True:
        with database.cursor() as cursor:
            sql = f'SELECT seq, text, terms FROM "{table}" WHERE seq > ? ORDER BY seq LIMIT {PAGE}'
            page = cursor.execute(sql, (last_seq,)).fetchall()
            if not page:
                # Making the trigger again changes the schema version, which tells every cache to start afresh.
                cursor.execute(f'DROP TRIGGER IF EXISTS "{table}_DELETED"')
                cursor.execute(LOG_DELETIONS.format(table=table))
                return
            for seq, text, old_terms in page:
                new_terms = _stored_terms(text)
                if new_terms != old_terms:
                    cursor.execute(f'UPDATE "{table}" SET terms = ? WHERE seq = ?', (new_terms, seq))
        last_seq = page[-1][0]


def _stored_terms(text: str) -> bytes:
    return terms(text).astype("<u4").tobytes()


def _pages(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + PAGE] for start in range(0, len(items), PAGE)]


def _best(cursor: Cursor, rows: CachedRows, seqs: Seqs, scores: NDArray[np.floating[Any]], k: int) -> Matches:
    """Return the `k` of these rows that score highest."""
    if not len(seqs):
        return Matches({}, {})
    top = _highest(scores, k)
    return Matches(dict(zip(rows.ids(cursor, seqs[top]), scores[top].tolist(), strict=True)), {})


def _highest(scores: NDArray[np.floating[Any]], k: int) -> NDArray[np.intp]:
    return np.argpartition(-scores, k)[:k] if k < len(scores) else np.arange(len(scores))


def _document(id: str, text: str, metadata: str) -> Document:
    return Document(id=id, page_content=text, metadata=json.loads(metadata))
