"""What a search needs of each user's rows, kept in memory and checked against the table in every transaction.

Rows are never updated: a new version is a new row, with a higher seq. So every change, whichever process made it,
shows as a higher seq or as an entry in the log of deletions.

A `CachedRows` describes one version of the rows for as long as it lives. A change gives a new one, which shares most
of the old one's memory. So threads that see different versions do not disturb each other.
"""

import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import cached_property
from itertools import chain
from sqlite3 import Cursor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...errors import FormatError
from ..filters import Condition
from ..vectors import Vector
from .bm25 import Postings, TermCounts, count_terms
from .fields import Field, Mask, passing
from .scan import CAN_PRESCAN, Quantized, prescan, quantize

Seqs = NDArray[np.int64]
Block = TypeVar("Block", bound=Sized)

MAX_CACHE_BYTES = 256_000_000  # for one open database, not counting its largest user
MAX_CACHED_USERS = 10_000
BLOCK_ROWS = 4096
PRESCAN_FROM = 4096  # rows; a plain scan of fewer is as quick
RECENT_ROWS = 32  # this many of the newest rows are kept whole, so a search after a small write reads nothing more
LOGGED_DELETIONS = 1000  # how far back a table's log of deletions goes
MAX_DELETED_SHARE = 0.2  # past this share of deleted rows, the rest are read afresh, to free the memory

# One table's `Version` without the schema, and the description of the user's HNSW index, if there is one.
VERSION_SQL = """
    (SELECT coalesce(max(number), 0) FROM "{table}_DELETIONS"),
    (SELECT coalesce(max(seq), 0) FROM "{table}" WHERE user_id = :user),
    (SELECT details FROM "{registry}" WHERE table_name = '{table}' AND user_id = :user)"""
# One table's changes: a row without a seq, which lists the added and the deleted seqs, and then the newest rows.
CHANGES_SQL = """
    SELECT '{table}', NULL,
        (SELECT json_group_array(seq) FROM "{table}" WHERE user_id = :user AND seq > :{table}_seq),
        (SELECT json_group_array(seq) FROM "{table}_DELETIONS" WHERE number > :{table}_deletion), NULL, NULL
    UNION ALL SELECT * FROM (
        SELECT '{table}', seq, id, terms, embedding, metadata FROM "{table}"
        WHERE user_id = :user AND seq > :{table}_seq ORDER BY seq DESC LIMIT {limit})"""


class Version(NamedTuple):
    """Names one state of a user's rows in a table. A later state compares as greater."""

    schema: int  # SQLite's schema version: a table that was dropped and made again numbers its rows from 1
    deletions: int  # how many rows the table has ever lost, of all users
    newest: int  # the user's highest seq, or 0 if they have no rows


class RecentRow(NamedTuple):
    """The columns of one row that a search uses, as they are stored."""

    id: str
    terms: bytes
    embedding: bytes
    metadata: str


class VectorBlock:
    """The vectors of a run of rows."""

    def __init__(self, matrix: Vector) -> None:
        self.matrix = matrix
        self.nbytes = matrix.nbytes * 5 // 4  # with the quantized copy

    def __len__(self) -> int:
        return len(self.matrix)

    @cached_property
    def quantized(self) -> Quantized:
        """A copy with one byte for each number, for `prescan`."""
        return quantize(self.matrix)


class CachedRows:
    """One user's rows of one table, at one version.

    Position i of every array is the table's row `seqs[i]`. A deleted row stays in place, and is no longer `alive`.
    Ids, vectors, terms and each metadata key are read at their first use, with a cursor that sees this version.
    """

    def __init__(self, table: str, user_id: str, version: Version) -> None:
        self.table = table
        self.user_id = user_id
        self.version = version
        self.seqs: Seqs = np.empty(0, np.int64)
        self.alive: Mask = np.empty(0, bool)
        self.shareable = True  # unless it was worked out backwards, for an older snapshot
        self.nbytes = 0  # an estimate
        self._recent: dict[int, RecentRow] = {}
        self._recent_bytes = 0
        self._columns: dict[str, list[Any]] = {}
        self._index: tuple[str, Any] = ("", None)
        self._last_counts: tuple[Sequence[str], TermCounts] | None = None
        self._lock = threading.Lock()  # held while a column is read, so that two threads do not both read it

    def can_catch_up(self, version: Version) -> bool:
        """Return whether `version` is a later one, and the log of deletions reaches back from it to this one."""
        missed = version.deletions - self.version.deletions
        later = version.schema == self.version.schema and version > self.version
        return self.shareable and later and missed <= LOGGED_DELETIONS

    def changed(self, version: Version, listed: Seqs, deleted: Seqs, recent: dict[int, RecentRow]) -> "CachedRows":
        """Return the rows at another version. `listed` is the added seqs if `can_catch_up`, and otherwise all."""
        rows = CachedRows(self.table, self.user_id, version)
        seqs = self.seqs
        alive = self.alive.copy()
        added = listed[listed > seqs[-1]] if len(seqs) else listed
        reusable = True
        if self.can_catch_up(version):
            if len(deleted):
                alive[self.positions_of(deleted)] = False
        else:
            alive &= np.isin(seqs, listed)
            # An older snapshot may still see a row that this version has lost.
            reusable = version.schema == self.version.schema and np.count_nonzero(alive) + len(added) == len(listed)
            rows.shareable = self.shareable and version > self.version
        if not reusable:
            seqs = seqs[:0]
            alive = alive[:0]
            added = listed
        elif np.count_nonzero(alive) < (1 - MAX_DELETED_SHARE) * len(alive):
            seqs = seqs[alive]
            alive = alive[alive]
        else:
            with self._lock:
                rows._columns = dict(self._columns)
        if reusable:
            recent = self._recent | recent
        rows.seqs = np.append(seqs, added)
        rows.alive = np.append(alive, np.ones(len(added), bool))
        rows._recent = {seq: recent[seq] for seq in rows.seqs[-RECENT_ROWS:].tolist() if seq in recent}
        rows._recent_bytes = 2000 + 400 * len(rows._recent) + sum(map(len, chain(*rows._recent.values())))
        rows._index = self._index
        rows._measure()
        return rows

    def positions_of(self, seqs: Seqs) -> NDArray[np.intp]:
        """Return where these seqs are in the arrays, in the order given. Those that are not there are left out."""
        positions = self.seqs.searchsorted(seqs)
        inside = positions < len(self.seqs)
        return positions[inside][self.seqs[positions[inside]] == seqs[inside]]

    def passing(self, cursor: Cursor, condition: Condition | None) -> Mask:
        """Return which rows are alive and meet the condition."""

        def blocks_of(key: str) -> list[Field]:
            def build(texts: list[str | None], first: int) -> Field:
                return Field(key, [json.loads(text or "{}") for text in texts], first)

            return self._blocks(cursor, f"metadata.{key}", "metadata", build)

        return self.alive if condition is None else self.alive & passing(condition, blocks_of, len(self.seqs))

    def ids(self, cursor: Cursor, seqs: Seqs) -> list[str]:
        """Return the ids of these rows, which must be alive."""
        blocks = self._blocks(cursor, "id", "id", lambda ids, _: ids)
        starts = np.cumsum([0, *map(len, blocks)])
        positions = self.seqs.searchsorted(seqs)
        numbers = starts.searchsorted(positions, "right") - 1
        offsets = positions - starts[numbers]
        return [blocks[number][offset] for number, offset in zip(numbers.tolist(), offsets.tolist(), strict=True)]

    def term_counts(self, cursor: Cursor, words: Sequence[str]) -> TermCounts:
        """Return how often each row holds each of the words."""

        def build(blobs: list[bytes | None], first: int) -> Postings:
            return Postings([np.frombuffer(blob or b"", "<u4") for blob in blobs], first)

        last = self._last_counts  # in a ranking of several stores, each of them asks all of the others
        if last is None or last[0] is not words:
            last = (words, count_terms(words, self._blocks(cursor, "terms", "terms", build), self.alive))
            self._last_counts = last
        return last[1]

    def scan(self, cursor: Cursor, vector: Vector, k: int, allowed: Mask, start: int = 0) -> tuple[Seqs, Vector]:
        """Return allowed rows that include the `k` nearest, and their cosines. Rows before `start` are skipped."""

        def build(blobs: list[bytes | None], first: int) -> VectorBlock:
            zeros = bytes(4 * len(vector))
            return VectorBlock(stack([blob or zeros for blob in blobs], len(vector), self.table))

        blocks = self._blocks(cursor, f"embedding of {len(vector)} from {start}", "embedding", build, start)
        matrices = [block.matrix for block in blocks]
        seqs = self.seqs[start:]
        allowed = allowed[start:]
        if len(seqs) >= PRESCAN_FROM and CAN_PRESCAN:
            shortlist = prescan(matrices, [block.quantized for block in blocks], vector, k, allowed)
            if shortlist is not None:
                positions, cosines = shortlist
                return seqs[positions], cosines
        cosines = np.concatenate([matrix @ vector for matrix in matrices] or [vector[:0]])
        return seqs[allowed], cosines[allowed]

    def index(self, details: str, open_index: Callable[[], Any]) -> Any:
        """Return what `open_index` gives. It is called again only when the index's description has changed."""
        with self._lock:
            if self._index[0] != details:
                self._index = (details, open_index())
                self._measure()
            return self._index[1]

    def _blocks(
        self, cursor: Cursor, name: str, column: str, build: Callable[[list[Any], int], Block], start: int = 0
    ) -> list[Block]:
        """Return a column, as blocks that `build` makes of its values. A row that was deleted unread has None.

        New rows get a block of their own, so a write never copies the rest. To keep the blocks few, the last
        ones are built again with the new rows if they are not much larger.
        """
        with self._lock:
            blocks: list[Block] = list(self._columns.get(name, []))
            done = start + sum(map(len, blocks))
            total = len(self.seqs)
            if done == total:
                return blocks
            while blocks and len(blocks[-1]) < min(BLOCK_ROWS, 2 * (total - done)):
                done -= len(blocks.pop())
            for first in range(done, total, BLOCK_ROWS):
                seqs = self.seqs[first : first + BLOCK_ROWS].tolist()
                blocks.append(build(self._read(cursor, column, seqs), first))
            self._columns[name] = blocks  # only now, so that an interrupt leaves nothing half done
            self._measure()
            return blocks

    def _read(self, cursor: Cursor, column: str, seqs: list[int]) -> list[Any]:
        if all(seq in self._recent for seq in seqs):
            return [getattr(self._recent[seq], column) for seq in seqs]
        sql = f'SELECT seq, {column} FROM "{self.table}" WHERE user_id = ? AND seq BETWEEN ? AND ?'
        values = dict(cursor.execute(sql, (self.user_id, seqs[0], seqs[-1])))
        return [values.get(seq) for seq in seqs]

    def _measure(self) -> None:
        """Estimate the memory held. A Python object, such as an id, is taken to cost 100 bytes."""
        blocks = [block for column in self._columns.values() for block in column]
        in_columns = sum(1000 + getattr(block, "nbytes", 100 * len(block)) for block in blocks)
        self.nbytes = 9 * len(self.seqs) + self._recent_bytes + in_columns + getattr(self._index[1], "nbytes", 0)


class SharedCache:
    """The newest committed `CachedRows` of each user, for all the threads that use one database.

    Past `MAX_CACHE_BYTES` or `MAX_CACHED_USERS`, the users who searched least recently are dropped. The largest user
    is outside the byte limit, or one whose rows exceeded it would have to read them all again at every search.
    """

    def __init__(self) -> None:
        self._users: OrderedDict[str, dict[str, CachedRows]] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self.nbytes = 0
        self._lock = threading.Lock()  # never held while waiting for anything else

    def of_user(self, user_id: str) -> dict[str, CachedRows]:
        """Return what is cached of a user's rows, by table."""
        with self._lock:
            return dict(self._users.get(user_id, {}))

    def keep(self, user_id: str, committed: Iterable[CachedRows]) -> dict[str, CachedRows]:
        """Keep those of these rows that are newer than what is cached, and return what is then cached of the user."""
        with self._lock:
            tables = self._remove(user_id)
            for rows in committed:
                if rows.shareable and (rows.table not in tables or tables[rows.table].version < rows.version):
                    tables[rows.table] = rows
            tables = {table: rows for table, rows in tables.items() if len(rows.seqs)}
            if tables:
                self._users[user_id] = tables
                self._sizes[user_id] = sum(rows.nbytes for rows in tables.values())
                self.nbytes += self._sizes[user_id]
                self._evict()
            return dict(tables)

    def drop(self, user_id: str) -> None:
        """Free all that is cached of a user."""
        with self._lock:
            self._remove(user_id)

    def _evict(self) -> None:
        if len(self._users) > MAX_CACHED_USERS:
            self._remove(next(iter(self._users)))
        if self.nbytes > MAX_CACHE_BYTES:
            largest = max(self._sizes, key=self._sizes.__getitem__)
            while self.nbytes - self._sizes[largest] > MAX_CACHE_BYTES:
                self._remove(next(user_id for user_id in self._users if user_id != largest))

    def _remove(self, user_id: str) -> dict[str, CachedRows]:
        self.nbytes -= self._sizes.pop(user_id, 0)
        return self._users.pop(user_id, {})


class Reader:
    """The cached rows as one transaction sees them. One that writes shares its view only once it has committed."""

    cursor: Cursor

    def __init__(self, cache: SharedCache, registry: str, tables: Sequence[str] = (), write: bool = False) -> None:
        self._cache = cache
        self._registry = registry  # the table that describes the HNSW indexes
        self._tables = tables  # these are checked together
        self._write = write
        self._rows: dict[str, dict[str, CachedRows]] = {}  # by user, then by table
        self._checked_at: dict[tuple[str, str], int] = {}  # the connection's count of changed rows at the time
        self.index_details: dict[tuple[str, str], str | None] = {}  # by user and table

    def rows(self, user_id: str, table: str) -> CachedRows:
        """Return a user's rows. They are checked at their first use, and again if the transaction has written since."""
        changes = self.cursor.connection.total_changes
        if self._checked_at.get((user_id, table)) != changes:
            tables = self._tables if table in self._tables else [table]
            self._refresh(user_id, tables)
            self._checked_at |= {(user_id, checked): changes for checked in tables}
        return self._rows[user_id][table]

    def share(self) -> None:
        """Offer these rows, and the columns that have been read, to the other threads. They must be committed."""
        for user_id, rows in self._rows.items():
            self._cache.keep(user_id, rows.values())

    def _refresh(self, user_id: str, tables: Sequence[str]) -> None:
        """Bring the rows of these tables up to date: one statement finds those that changed, and one reads how."""
        seen = self._rows.setdefault(user_id, {})
        known = self._cache.of_user(user_id) | seen
        stale: list[tuple[CachedRows, Version]] = []
        for table, version in self._read_versions(user_id, tables).items():
            rows = known.get(table)
            if rows is None or not version.newest:
                rows = CachedRows(table, user_id, version._replace(newest=0))
            seen[table] = rows
            if rows.version != version:
                stale.append((rows, version))
        if not stale:
            return
        seen |= self._read_changes(user_id, stale)
        if not self._write:
            for table, rows in self._cache.keep(user_id, seen.values()).items():
                if table in seen and rows.version == seen[table].version:
                    seen[table] = rows  # another thread may have got there first

    def _read_versions(self, user_id: str, tables: Sequence[str]) -> dict[str, Version]:
        columns = ",".join(VERSION_SQL.format(table=table, registry=self._registry) for table in tables)
        sql = f"SELECT schema_version, {columns} FROM pragma_schema_version"
        [(schema, *values)] = self.cursor.execute(sql, {"user": user_id})
        versions = {}
        for number, table in enumerate(tables):
            deletions, newest, details = values[3 * number : 3 * number + 3]
            versions[table] = Version(schema, deletions, newest)
            self.index_details[user_id, table] = details
        return versions

    def _read_changes(self, user_id: str, stale: list[tuple[CachedRows, Version]]) -> dict[str, CachedRows]:
        binds: dict[str, Any] = {"user": user_id}
        for rows, version in stale:
            catching_up = rows.can_catch_up(version)
            binds[f"{rows.table}_seq"] = rows.version.newest if catching_up else 0
            binds[f"{rows.table}_deletion"] = (rows.version if catching_up else version).deletions
        sql = " UNION ALL ".join(CHANGES_SQL.format(table=rows.table, limit=RECENT_ROWS) for rows, _ in stale)
        lists: dict[str, list[Seqs]] = {}
        recent: dict[str, dict[int, RecentRow]] = {rows.table: {} for rows, _ in stale}
        for table, seq, *values in self.cursor.execute(sql, binds):
            if seq is None:
                lists[table] = [np.sort(np.array(json.loads(seqs), np.int64)) for seqs in values[:2]]
            else:
                recent[table][seq] = RecentRow(*values)
        changed = {}
        for rows, version in stale:
            listed, deleted = lists[rows.table]
            changed[rows.table] = rows.changed(version, listed, deleted, recent[rows.table])
        return changed


def stack(blobs: Sequence[bytes], dimensions: int, table: str) -> Vector:
    """Return stored vectors as the rows of a matrix."""
    if set(map(len, blobs)) - {4 * dimensions}:
        raise FormatError(
            f"{table} holds vectors that do not have {dimensions} numbers. "
            "Open it with the embedding model that wrote them."
        )
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), dimensions)
