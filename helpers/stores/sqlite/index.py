"""One user's optional HNSW index of a SQLite table: a file beside the database, and a row that describes it.

The table stays the record. The file covers the rows up to `newest`; a search scans the later ones, and skips deleted
ones. So no write touches the file, and a search is exact again if the file is missing or damaged.
"""

import hashlib
import json
import os
import secrets
import warnings
import zlib
from dataclasses import dataclass
from sqlite3 import Cursor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import StorageError
from ..indexes import IndexKind, IndexReport
from ..vectors import Vector
from .cache import BLOCK_ROWS, MAX_DELETED_SHARE, CachedRows, Seqs, stack
from .fields import Mask
from .hnsw import Graph

if TYPE_CHECKING:
    from .database import SQLiteDatabase

REGISTRY = """CREATE TABLE IF NOT EXISTS "{registry}" (
    table_name TEXT NOT NULL,
    user_id    TEXT NOT NULL,
    details    TEXT NOT NULL,  -- JSON
    PRIMARY KEY (table_name, user_id)
)"""
MAX_ERASED = 2000  # overwriting more vectors at once would keep writers waiting, so the index is dropped
FEW = 1 / 64  # if a filter leaves less than this share of the rows, reading them is quicker than a search


class Details(NamedTuple):
    """The description of an index file, which is stored as JSON in the registry."""

    dimensions: int
    newest: int  # the highest seq that the file covers
    rows: int  # how many rows had a seq up to that one when it was saved
    effort: int  # the "ef" that was calibrated for it
    checksum: int  # usearch does not check a file, and a damaged one could crash Python
    version: str  # new at each save, which tells other processes to read the file again


@dataclass(frozen=True)
class OpenIndex:
    """An index that has been read into memory, ready to search."""

    graph: Graph
    newest: int  # the highest seq that it covers
    ef: int
    nbytes: int

    def propose(self, rows: CachedRows, vector: Vector, k: int, allowed: Mask, ef: int | None) -> Seqs | None:
        """Return a few more than `k` allowed rows that are near, or None if the graph finds too few."""
        choices = int(np.count_nonzero(allowed))
        if choices < FEW * len(self.graph):
            return rows.seqs[: len(allowed)][allowed]
        wanted = k + k // 4 + 5  # the graph's vectors are rounded, so its order is a little out
        found = rows.positions_of(self.graph.search(vector, wanted * len(self.graph) // choices, ef or self.ef))
        found = found[allowed[found]][:wanted]
        return rows.seqs[found] if len(found) >= min(k, choices) else None


class IndexFile:
    """Builds, opens and deletes the index of one user's rows in one table."""

    def __init__(self, database: "SQLiteDatabase", table: str, user_id: str) -> None:
        self._database = database
        self._table = table
        self._user_id = user_id
        self._registry = database.index_registry
        owner = hashlib.sha256(json.dumps([table, user_id]).encode()).hexdigest()[:16]
        self.path = database.path.with_name(f"{database.path.name}-hnsw-{owner}")
        self._draft = self.path.with_name(f"{self.path.name}-new")

    def open(self, stored_details: str) -> OpenIndex | None:
        """Return the index that the registry describes. If it cannot be used, warn and return None."""
        details = Details(**json.loads(stored_details))
        try:
            saved = self._read(details)
            if saved:
                graph = Graph(details.dimensions, saved, read_only=True)
                return OpenIndex(graph, details.newest, details.effort, len(saved))
            problem = f"{self.path.name} is missing or damaged. Run safe_create_index() to build it again."
        except StorageError as error:
            problem = str(error)
        warnings.warn(f"Searching {self._table} without its index, which is exact but slower. {problem}", stacklevel=2)
        return None

    def build(self, kind: IndexKind, dimensions: int) -> IndexReport:
        """Add the rows that the index lacks. Start afresh if there is none, or if much of it has been deleted."""
        with self._database.cursor(write=False) as cursor:
            details = self._details(cursor)
            seqs = self._seqs(cursor)
        if self._database.in_memory:
            return IndexReport(self._table, "exact", False, "an index needs a database that is a file")
        if not len(seqs):
            return IndexReport(self._table, "exact", False, "there are no rows yet; run this again after loading")
        note = "; SQLite has no IVF" if kind == "ivf" else ""
        graph = Graph(dimensions, self._read(details) if details else None)
        new = seqs
        if details and len(graph):
            new = seqs[seqs > details.newest]
            if len(seqs) - len(new) < (1 - MAX_DELETED_SHARE) * len(graph):
                graph = Graph(dimensions)
                new = seqs
        if not len(new):
            return IndexReport(self._table, "hnsw", False, f"it was already there, and covers every row{note}")
        for start in range(0, len(new), BLOCK_ROWS):
            self._add(graph, new[start : start + BLOCK_ROWS].tolist(), dimensions)
        if len(graph):
            ef, recall = graph.calibrate()
            with self._database.cursor() as cursor:
                details = Details(dimensions, newest=int(seqs[-1]), rows=0, effort=ef, checksum=0, version="")
                if self._save(cursor, graph, details):
                    trial = f"{len(new):,} rows added; it found {recall:.0%} of the nearest in a trial{note}"
                    return IndexReport(self._table, "hnsw", True, trial)
        return IndexReport(self._table, "exact", False, "rows were deleted during the build; run this again")

    def _seqs(self, cursor: Cursor) -> Seqs:
        cursor.execute(f'SELECT seq FROM "{self._table}" WHERE user_id = ? ORDER BY seq', (self._user_id,))
        return np.fromiter((seq for (seq,) in cursor), np.int64)

    def _add(self, graph: Graph, seqs: list[int], dimensions: int) -> None:
        sql = f'SELECT seq, embedding FROM "{self._table}" WHERE user_id = ? AND seq BETWEEN ? AND ?'
        with self._database.cursor(write=False) as cursor:  # a short read, so that a long build blocks nobody
            found = dict(cursor.execute(sql, (self._user_id, seqs[0], seqs[-1])))
        if found:
            graph.add(np.array(list(found)), stack(list(found.values()), dimensions, self._table))

    def erase_deleted(self, cursor: Cursor) -> None:
        """Overwrite the vectors of deleted rows: much of a text can be worked out from its vector."""
        sql = f'SELECT count(*) FROM "{self._table}" WHERE user_id = ? AND seq <= ?'
        details = self._details(cursor)
        if details and cursor.execute(sql, (self._user_id, details.newest)).fetchone()[0] < details.rows:
            saved = self._read(details)
            if not saved or not self._save(cursor, Graph(details.dimensions, saved), details):
                self.remove_files()  # the row stays, so searches say that the index needs building

    def _save(self, cursor: Cursor, graph: Graph, details: Details) -> bool:
        """Save the graph without its deleted rows, unless they are too many. The caller holds the write lock."""
        keys = graph.keys()
        deleted = keys[~np.isin(keys, self._seqs(cursor))]
        if len(deleted) == len(keys) or len(deleted) > MAX_ERASED:
            return False
        graph.erase(deleted)
        saved = graph.save()
        try:
            with self._draft.open("wb") as file:
                os.chmod(self._draft, self._database.path.stat().st_mode)  # as private as the database is
                file.write(saved)
            self._draft.replace(self.path)
        except OSError as error:
            self.remove_files()
            raise StorageError(
                f"Cannot write {self.path.name}: {error.strerror}. Free some disk space, or make the folder writable, "
                "then run safe_create_index(). No document was lost."
            ) from error
        details = details._replace(rows=len(keys) - len(deleted), checksum=zlib.crc32(saved))
        row = (self._table, self._user_id, json.dumps(details._replace(version=secrets.token_hex(8))._asdict()))
        cursor.execute(f'INSERT OR REPLACE INTO "{self._registry}" VALUES (?, ?, ?)', row)
        return True

    def drop(self, cursor: Cursor) -> bool:
        """Delete the index, and return whether there was one."""
        sql = f'DELETE FROM "{self._registry}" WHERE table_name = ? AND user_id = ?'
        self.remove_files()
        return cursor.execute(sql, (self._table, self._user_id)).rowcount > 0

    def _details(self, cursor: Cursor) -> Details | None:
        sql = f'SELECT details FROM "{self._registry}" WHERE table_name = ? AND user_id = ?'
        row = cursor.execute(sql, (self._table, self._user_id)).fetchone()
        return Details(**json.loads(row[0])) if row else None

    def _read(self, details: Details) -> bytes | None:
        try:
            saved = self.path.read_bytes()
        except OSError:
            return None
        return saved if zlib.crc32(saved) == details.checksum else None

    def remove_files(self) -> None:
        """Delete the file, and any draft that an interrupted save left."""
        for path in (self.path, self._draft):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise StorageError(f"Cannot delete {path}: {error.strerror}. Delete it by hand.") from error
