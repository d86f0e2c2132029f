"""A vector store on PostgreSQL: pgvector searches by meaning, and a `tsvector` column by keywords."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from sqlalchemy import text

from ...errors import FormatError
from ..filters import Condition
from ..indexes import IndexKind, IndexReport
from ..sqlite.bm25 import MAX_TERMS, terms
from ..vectors import Matches, Row, ScopedVectorStore, Vector
from .filters import fields_json, filter_sql

if TYPE_CHECKING:
    from .database import PostgresDatabase

PAGE = 500  # rows in one statement
MAX_INDEXED_DIMENSIONS = 2000  # pgvector's limit for HNSW
MAX_DISTINCT_TERMS = 50_000  # in one document; with MAX_REPEATS, this keeps a tsvector under its limit of 1 MB
MAX_REPEATS = 4  # further repeats of a word add almost nothing to its score

CREATE_TABLE = """CREATE TABLE {table} (
    user_id   text COLLATE "C" NOT NULL,
    id        text COLLATE "C" NOT NULL,
    text      text NOT NULL,
    metadata  text NOT NULL,  -- JSON as it was written; jsonb would reorder its keys
    embedding vector({dimensions}) NOT NULL,
    embed_as  text,
    fields    jsonb NOT NULL,
    words     tsvector NOT NULL,
    PRIMARY KEY (user_id, id)
)"""
UPSERT = """INSERT INTO {table} (user_id, id, text, metadata, embedding, embed_as, fields, words)
SELECT %(user_id)s, * FROM unnest(
    %(id)s::text[], %(text)s::text[], %(metadata)s::text[], %(embedding)s::vector[],
    %(embed_as)s::text[], %(fields)s::jsonb[], %(words)s::tsvector[]
)
ON CONFLICT (user_id, id) DO UPDATE SET text = excluded.text, metadata = excluded.metadata,
    embedding = excluded.embedding, embed_as = excluded.embed_as, fields = excluded.fields, words = excluded.words"""
UPDATE_METADATA = """UPDATE {table} AS stored SET metadata = changed.metadata, fields = changed.fields
FROM unnest(%(id)s::text[], %(metadata)s::text[], %(fields)s::jsonb[]) AS changed (id, metadata, fields)
WHERE user_id = %(user_id)s AND stored.id = changed.id"""

# The vectors have length 1, so their inner product is their cosine. pgvector's <#> gives its negative.
# An index can find too few rows that pass the filter. The second half then runs, in an order that no index can serve.
NEAREST = """WITH first_try AS MATERIALIZED (
    SELECT id, -(embedding <#> %(vector)s::vector) AS score FROM {table} WHERE user_id = %(user_id)s AND {filter}
    ORDER BY embedding <#> %(vector)s::vector LIMIT %(k)s
)
SELECT id, score FROM first_try WHERE (SELECT count(*) FROM first_try) = %(k)s
UNION ALL (
    SELECT id, -(embedding <#> %(vector)s::vector) AS score FROM {table} WHERE user_id = %(user_id)s AND {filter}
    AND (SELECT count(*) FROM first_try) < %(k)s ORDER BY score DESC LIMIT %(k)s
)"""
# ts_rank does not know which words are rare, so each is weighted by its inverse document frequency, as in BM25.
# That is counted among the documents of the users being searched: nobody else's documents change a score.
MATCHING = """WITH found AS (
    SELECT user_id, id, {filter} AS passes, ts_rank(words, term, 1) AS rank,
        count(*) OVER (PARTITION BY term) AS holders
    FROM {table} JOIN unnest(%(terms)s::tsquery[]) AS term ON words @@ term
    WHERE user_id = ANY(%(corpus)s::text[]) AND words @@ %(any_term)s::tsquery
)
SELECT id, sum(
    rank * ln((1 + (SELECT count(*) FROM {table} WHERE user_id = ANY(%(corpus)s::text[]))) / (holders + 0.5::float8))
) AS score
FROM found WHERE user_id = %(user_id)s AND passes GROUP BY id ORDER BY score DESC, id LIMIT %(k)s"""
# With a plain join, the planner may repeat the search for each row, if its statistics are out of date.
WITH_DOCUMENTS = """SELECT '{search}' AS search, id, text, metadata, score FROM ({scores}) AS scores,
LATERAL (SELECT text, metadata FROM {table} WHERE user_id = %(user_id)s AND id = scores.id LIMIT 1) AS document"""


class PostgresVectorStore(ScopedVectorStore):
    """One user's documents in a PostgreSQL table. Every write holds that user's lock."""

    def __init__(
        self, database: "PostgresDatabase", name: str, embeddings: Embeddings, user_id: str, dimensions: int
    ) -> None:
        super().__init__(database.table_name(name), embeddings, user_id, dimensions)
        self.database = database
        self._table = f'"{self.table_name}"'
        database.install_pgvector()
        index = database.identifier(f"{self.table_name}_words_ix")
        statements = {
            self.table_name: text(CREATE_TABLE.format(table=self._table, dimensions=self.dimensions)),
            index: text(f'CREATE INDEX "{index}" ON {self._table} USING gin (words)'),
        }
        database.create_missing(self.table_name, statements)
        self._check_dimensions()

    def _check_dimensions(self) -> None:
        sql = "SELECT atttypmod FROM pg_attribute WHERE attrelid = %(table)s::regclass AND attname = 'embedding'"
        [(found,)] = self._read(sql, {"table": self._table})
        if found != self.dimensions:
            raise FormatError(
                f"{self.table_name} holds vectors of {found} dimensions, and the embedding model gives "
                f"{self.dimensions}. Use the model that the table was made with, or a new namespace."
            )

    def create_index(self, kind: IndexKind) -> IndexReport:
        """Build an HNSW index for all users, unless there is one. Writers to the table wait while it is built."""
        if self.dimensions > MAX_INDEXED_DIMENSIONS:
            reason = f"pgvector indexes vectors of up to {MAX_INDEXED_DIMENSIONS} dimensions"
            return IndexReport(self.table_name, "exact", False, reason)
        index = self.database.identifier(f"{self.table_name}_hnsw_ix")
        build = text(f'CREATE INDEX "{index}" ON {self._table} USING hnsw (embedding vector_ip_ops)')
        created = self.database.create_missing(self.table_name, {index: build})
        reason = "by pgvector" if created else f"{index} was already there"
        note = "; IVF is not offered on PostgreSQL" if kind == "ivf" else ""
        return IndexReport(self.table_name, "hnsw", created, reason + note)

    # Writing

    def _upsert(self, rows: list[Row]) -> None:
        pages = [_columns(rows[start : start + PAGE]) for start in range(0, len(rows), PAGE)]  # before taking the lock
        with self.database.unit_of_work(self.user_id):
            for page in pages:
                self._write(UPSERT.format(table=self._table), page)

    def _update_metadata(self, changes: dict[str, dict[str, Any]]) -> int:
        with self.database.unit_of_work(self.user_id):
            merged = {id: json.loads(old) | changes[id] for id, old in self._by_id("id, metadata", list(changes))}
            columns = {
                "id": list(merged),
                "metadata": [json.dumps(metadata) for metadata in merged.values()],
                "fields": [fields_json(metadata) for metadata in merged.values()],
            }
            return self._write(UPDATE_METADATA.format(table=self._table), columns)

    def _delete(self, ids: list[str]) -> int:
        return self._write(f"DELETE FROM {self._table} WHERE user_id = %(user_id)s AND id = ANY(%(ids)s)", {"ids": ids})

    def clear(self) -> int:
        """Delete all of this user's documents, and return how many there were."""
        return self._write(f"DELETE FROM {self._table} WHERE user_id = %(user_id)s", {})

    def _write(self, sql: str, binds: dict[str, Any]) -> int:
        with self.database.unit_of_work(self.user_id), self.database.transaction() as connection:
            return connection.exec_driver_sql(sql, {**binds, "user_id": self.user_id}).rowcount

    # Reading

    def count(self) -> int:
        """Return how many documents this user has."""
        [(count,)] = self._read(f"SELECT count(*) FROM {self._table} WHERE user_id = %(user_id)s", {})
        return int(count)

    def _get(self, ids: list[str]) -> list[Document]:
        return [_document(*found) for found in self._by_id("id, text, metadata", ids)]

    def _select(self, condition: Condition | None) -> list[Document]:
        binds: dict[str, Any] = {}
        where = f"user_id = %(user_id)s AND {filter_sql(condition, binds)}"
        rows = self._read(f"SELECT id, text, metadata FROM {self._table} WHERE {where}", binds)
        return [_document(*found) for found in rows]

    def _rows(self, ids: list[str] | None) -> Iterator[Row]:
        if ids is None:
            sql = f"SELECT id FROM {self._table} WHERE user_id = %(user_id)s ORDER BY id"
            ids = [id for (id,) in self._read(sql, {})]
        for start in range(0, len(ids), PAGE):
            page = self._by_id("id, text, metadata, embedding::text, embed_as", ids[start : start + PAGE])
            for id, content, metadata, embedding, embed_as in page:
                yield Row(id, content, json.loads(metadata), np.array(json.loads(embedding), np.float32), embed_as)

    def _by_id(self, columns: str, ids: list[str]) -> Sequence[Any]:
        sql = f"SELECT {columns} FROM {self._table} WHERE user_id = %(user_id)s AND id = ANY(%(ids)s) ORDER BY id"
        return self._read(sql, {"ids": ids})

    def _read(self, sql: str, binds: dict[str, Any]) -> Sequence[Any]:
        with self.database.transaction(write=False) as connection:
            return connection.exec_driver_sql(sql, {**binds, "user_id": self.user_id}).all()

    # Searching

    def _nearest(self, vector: Vector, k: int, condition: Condition | None) -> Matches:
        return self._candidates(vector, [], k, condition, [self])[0]

    def _matching(
        self, words: list[str], k: int, condition: Condition | None, corpus: Sequence[ScopedVectorStore]
    ) -> Matches:
        return self._candidates(None, words, k, condition, corpus)[1]

    def _candidates(
        self,
        vector: Vector | None,
        words: list[str],
        k: int,
        condition: Condition | None,
        corpus: Sequence[ScopedVectorStore],
    ) -> tuple[Matches, Matches]:
        """Search by meaning and by keywords in one statement."""
        binds: dict[str, Any] = {"k": min(k, 2**62)}  # LIMIT takes 64 bits
        searches = {}
        if vector is not None:
            searches["meaning"] = NEAREST
            binds["vector"] = json.dumps(vector.tolist())
        wanted = list(_lexemes(" ".join(words)))[:MAX_TERMS]
        if wanted:
            searches["keywords"] = MATCHING
            binds["terms"] = wanted
            binds["any_term"] = " | ".join(wanted)
            binds["corpus"] = [store.user_id for store in corpus]
        where = filter_sql(condition, binds)
        selects = [
            WITH_DOCUMENTS.format(search=name, table=self._table, scores=sql.format(table=self._table, filter=where))
            for name, sql in searches.items()
        ]
        found: dict[str, list[tuple[Document, float]]] = {"meaning": [], "keywords": []}
        rows = self._read("\nUNION ALL ".join(selects), binds) if selects else []
        for search, id, content, metadata, score in rows:
            found[search].append((_document(id, content, metadata), score))
        return Matches.of(found["meaning"]), Matches.of(found["keywords"])


def _columns(rows: list[Row]) -> dict[str, list[Any]]:
    """Return the binds of `UPSERT`: one list for each column."""
    return {
        "id": [row.id for row in rows],
        "text": [row.text for row in rows],
        "metadata": [json.dumps(row.metadata) for row in rows],
        "embedding": [json.dumps(row.vector.tolist()) for row in rows],
        "embed_as": [row.embed_as for row in rows],
        "fields": [fields_json(row.metadata) for row in rows],
        "words": [_tsvector(row.text) for row in rows],
    }


def _lexemes(content: str) -> Counter[str]:
    """Count the terms of a text, which are the same as on SQLite.

    PostgreSQL's own parser is not used: it cannot split Chinese or Thai, and it depends on the server's locale.
    """
    return Counter(f"{term:08x}" for term in terms(content).tolist())


def _tsvector(content: str) -> str:
    """Return a `tsvector` literal. Ranking only counts a term's positions, so they are numbered from 1."""
    counts = islice(_lexemes(content).items(), MAX_DISTINCT_TERMS)
    return " ".join(f"{term}:{','.join(map(str, range(1, min(count, MAX_REPEATS) + 1)))}" for term, count in counts)


def _document(id: str, content: str, metadata: str) -> Document:
    return Document(id=id, page_content=content, metadata=json.loads(metadata))
