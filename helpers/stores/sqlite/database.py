"""The embedded database: one SQLite file, with no extension to load."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import cast

from langchain_core.embeddings import Embeddings
from sqlalchemy import Connection, ExceptionContext, QueuePool, Table, create_engine, event
from sqlalchemy.exc import SQLAlchemyError

from ...errors import StorageError
from ..database import Database, UnitOfWork
from .cache import Reader, SharedCache
from .index import REGISTRY, IndexFile
from .vectors import SQLiteVectorStore, rebuild_terms

LOCK_WAIT_SECONDS = 30
READER_WAIT_SECONDS = 10  # how long erase_traces() waits for other connections
FORK_WAIT_SECONDS = 10  # how long a fork waits for the transactions of other threads
SMALL_FILE = 32_000_000  # bytes; about 10,000 passages

FIXES = {
    "SQLITE_NOTADB": "It is not a SQLite database. Choose another path; this file was left as it is.",
    "SQLITE_CORRUPT": "The file is damaged. Restore a copy, or move it aside to start afresh.",
    "SQLITE_CANTOPEN": "Check that the path names a file, in a folder that you can write to.",
    "SQLITE_READONLY": "Make the file and its folder writable, or copy the file to a folder that is.",
    "SQLITE_FULL": "Free some disk space, then try again.",
    "SQLITE_IOERR": "Check that the disk has space and is still attached, then try again.",
    "SQLITE_BUSY": "Another program holds a write lock. Close it, or finish its transaction, then try again.",
}
# SQLite keeps one record of a file's locks for a whole process. If a connection is open at a fork, the child's record
# is wrong for good, and its writes could be lost. So the files that were in use at this process's fork are refused.
_IN_USE_AT_FORK: set[object] = set()


class SQLiteDatabase(Database):
    """An open SQLite file, or ":memory:". Its threads share a pool of connections and one cache of rows."""

    kind = "sqlite"

    def __init__(self, path: str | Path, namespace: str = "") -> None:
        super().__init__(namespace)
        self._label = str(path)
        self.in_memory = self._label == ":memory:"
        self.path = Path(path) if self.in_memory else Path(path).expanduser().resolve()
        self.index_registry = self.table_name("VECTOR_INDEXES")  # the table that describes the HNSW indexes
        self.cache = SharedCache()
        self._identity = object() if self.in_memory else self.path
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot make the folder for {path}: {error.strerror}. Choose another path.") from error
        # Every connection to ":memory:" would be a database of its own, so that one gets a single connection.
        engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=1 if self.in_memory else 5,
            max_overflow=0 if self.in_memory else -1,
        )
        self._use_engine(engine)
        event.listen(self.engine, "handle_error", _keep_the_connection)
        self.banner()  # a bad path fails here, and not at the first write

    def _connect(self) -> sqlite3.Connection:
        if self._identity in _IN_USE_AT_FORK:
            raise StorageError(
                f"This process was forked during a transaction on {self._label}, so SQLite cannot use that database "
                'here safely. Fork before the transaction or after it, or use multiprocessing\'s "spawn" method.'
            )
        connection = sqlite3.connect(self.path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            connection.execute("PRAGMA page_size = 8192")  # for a new file; a row with a vector wastes less of it
            _use_write_ahead_log(connection)
            connection.execute("PRAGMA synchronous = FULL")  # a commit that returned is on disk
            connection.execute("PRAGMA cache_size = -8000")  # 8 MB; the default 2 cannot hold the indexes
            connection.execute("PRAGMA secure_delete = ON")  # deleted rows are overwritten
            connection.execute("PRAGMA recursive_triggers = ON")  # a row that is replaced is logged as deleted
        except BaseException:
            connection.close()
            raise
        return connection

    def before_fork(self) -> None:
        """Close the connections, because SQLite allows none to cross a fork. Both processes then open new ones."""
        self._loans.pause(FORK_WAIT_SECONDS)
        if not self.in_memory:  # that kind lives in its connection, and the child gets a copy of its own
            self.engine.dispose()

    def after_fork_in_parent(self) -> None:
        """Let the other threads go on."""
        self._loans.resume()

    def after_fork_in_child(self) -> None:
        """Start with an empty cache too, because a thread of the parent may have been changing it."""
        if self._loans.any_open():
            _IN_USE_AT_FORK.add(self._identity)
        self.cache = SharedCache()
        super().after_fork_in_child()

    def _replace_pool(self) -> None:
        if self._identity in _IN_USE_AT_FORK:  # otherwise it holds nothing of the parent's
            super()._replace_pool()

    @contextmanager
    def cursor(self, *, write: bool = True) -> Iterator[sqlite3.Cursor]:
        """Give the driver's own cursor, which is quicker than SQLAlchemy's.

        Everything in the block is committed, or nothing. Inside a unit of work, the block is part of that unit.
        """
        unit = self.joined_unit(write)
        if unit:
            with self._explaining_errors(), closing(_driver_connection(unit).cursor()) as cursor:
                yield cursor
            return
        with self._loans.lend(self._own_transaction(write)) as cursor:
            yield cursor

    @contextmanager
    def _own_transaction(self, write: bool) -> Iterator[sqlite3.Cursor]:
        with self._outside_a_transaction() as cursor:
            cursor.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield cursor
            cursor.execute("COMMIT")  # if this is not reached, handing the connection back rolls it back

    @contextmanager
    def _outside_a_transaction(self) -> Iterator[sqlite3.Cursor]:
        with (
            self._explaining_errors(),
            closing(self.engine.raw_connection()) as connection,
            closing(connection.cursor()) as cursor,
        ):
            yield cast(sqlite3.Cursor, cursor)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        self._check_open()
        try:
            yield
        except (sqlite3.Error, SQLAlchemyError) as error:
            raise self._explain_error(error) from error

    def joined_unit(self, write: bool) -> UnitOfWork | None:
        """Return the unit of work that this thread is in, if any. Refuse one that SQLite has rolled back by itself."""
        unit = super().joined_unit(write)
        if unit and (unit.connection.invalidated or not _driver_connection(unit).in_transaction):
            raise StorageError(
                f"An earlier error, such as a full disk, undid this whole transaction on {self._label}. "
                "Nothing was changed. Mend the cause, then run the transaction again."
            )
        return unit

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Give a cursor, and the cached rows as it sees them. A block inside another shares its transaction."""
        reader: Reader | None = getattr(self._thread, "reader", None)
        if reader:
            yield reader
            return
        unit = self.joined_unit(write=False)
        with self.cursor(write=False) as cursor:
            if unit is None:
                reader = Reader(self.cache, self.index_registry)
            elif unit.reader is None:
                reader = unit.reader = Reader(self.cache, self.index_registry, unit.vector_tables, unit.write)
                unit.after_commit.append(reader.share)
            else:
                reader = unit.reader
            reader.cursor = cursor
            self._thread.reader = reader
            try:
                yield reader
            finally:
                self._thread.reader = None
        if unit is None:
            reader.share()

    def has_all(self, names: Sequence[str]) -> bool:
        """Return whether all of these tables, indexes and triggers exist. Asking needs no write lock."""
        with self.cursor(write=False) as cursor:
            return set(names) <= {name for (name,) in cursor.execute("SELECT name FROM sqlite_master")}

    def create_table(self, table: Table) -> None:
        """Create `table` and its indexes, where they are missing. If none is, no write lock is taken."""
        if not self.has_all([table.name, *(str(index.name) for index in table.indexes)]):
            super().create_table(table)

    def rebuild_keyword_terms(self, table_names: Sequence[str]) -> None:
        """Work out again the stored keyword terms of those of these vector tables that exist, for all users."""
        for table in map(self.table_name, table_names):
            if self.has_all([table]):
                rebuild_terms(self, table)

    def erase_traces(self, *, thorough: bool = False) -> None:
        """Remove what deleted rows have left in the files. Inside a unit of work, this waits until it has committed.

        Deleting a row overwrites it, but older copies remain in the write-ahead log, and its vector in an index.
        About one row in a thousand also left a copy in unused space when SQLite moved it from one page to another.
        Only rewriting the file removes those, which is done if the file is small, or if asked with `thorough`.
        """
        if self.in_memory:
            return
        unit = self.joined_unit(write=True)
        if unit:
            unit.after_commit.append(lambda: self.erase_traces(thorough=thorough))
            return
        registry = self.index_registry
        with self.cursor() as cursor:
            cursor.execute(REGISTRY.format(registry=registry))
            for table, user_id in cursor.execute(f'SELECT table_name, user_id FROM "{registry}"').fetchall():
                IndexFile(self, table, user_id).erase_deleted(cursor)
            [(size,)] = cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        if thorough or size <= SMALL_FILE:
            with self._loans.lend(self._outside_a_transaction()) as cursor:
                cursor.execute("VACUUM")
        self._empty_the_log()

    def _empty_the_log(self) -> None:
        deadline = time.monotonic() + READER_WAIT_SECONDS
        with self._loans.lend(self._outside_a_transaction()) as cursor:
            cursor.execute("PRAGMA busy_timeout = 250")  # writers are kept out during each attempt
            try:
                while cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > deadline:
                        raise StorageError(
                            f"The records are deleted, but copies remain in the files of {self._label}, because "
                            "another connection is in the middle of a transaction. Finish it or close that program, "
                            "then call memory.stores.database.erase_traces()."
                        )
                    time.sleep(0.05)
            finally:
                cursor.execute(f"PRAGMA busy_timeout = {int(1000 * LOCK_WAIT_SECONDS)}")

    def all_tables(self) -> list[str]:
        """Return the names of the tables of every namespace, in order."""
        return [row["name"] for row in self.query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")]

    def _drop(self, tables: Sequence[str]) -> None:
        with self.cursor() as cursor:
            for registry in (name for name in tables if name.endswith("_VECTOR_INDEXES")):
                for table, user_id in cursor.execute(f'SELECT table_name, user_id FROM "{registry}"').fetchall():
                    IndexFile(self, table, user_id).remove_files()
            for name in tables:
                cursor.execute(f'DROP TABLE IF EXISTS "{name}"')  # a virtual table takes its own tables with it

    def _begin(self, connection: Connection, write: bool) -> None:
        # A writer that takes its lock at once waits its turn. One that upgrades from reading can be refused.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def _explain_error(self, error: BaseException) -> StorageError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_READONLY", "SQLITE_CORRUPT", "SQLITE_NOTADB")) and not self.in_memory:
            self.engine.dispose()  # these connections would go on failing after the file is mended
        fix = next((fix for name, fix in FIXES.items() if code.startswith(name)), "Nothing was changed.")
        return StorageError(f"SQLite failed on {self._label}: {error}. {fix}")

    def banner(self) -> str:
        """Return "SQLite" and its version."""
        return f"SQLite {self.query('SELECT sqlite_version() AS version')[0]['version']}"

    def explain(self, sql: str) -> list[str]:
        """Return the lines of SQLite's plan for a SELECT that has no bind variables."""
        with self.transaction(write=False) as connection:
            # EXPLAIN alone does not notice that the schema has changed: a real read does, and a new comment
            # keeps the driver from reusing an older plan.
            connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
            version = connection.exec_driver_sql("PRAGMA schema_version").scalar()
            return [row.detail for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN /* {version} */ {sql}")]

    def vector_store(self, name: str, embeddings: Embeddings, user_id: str, dimensions: int) -> SQLiteVectorStore:
        """Return one user's view of the vector table `name`, which is created if it is missing."""
        return SQLiteVectorStore(self, name, embeddings, user_id, dimensions)

    def vector_users(self, name: str) -> list[str]:
        """Return the ids of the users who have rows in the vector table `name`."""
        rows = self.query(f'SELECT DISTINCT user_id FROM "{self.table_name(name)}"')
        return sorted(row["user_id"] for row in rows)

    def close(self) -> None:
        """Close the connections, and free the cache."""
        super().close()
        self.cache = SharedCache()

    def __repr__(self) -> str:
        return f"SQLiteDatabase({self._label!r}, namespace={self.namespace!r})"


def _keep_the_connection(error: ExceptionContext) -> None:
    """After Ctrl-C, SQLAlchemy would close the connection. With a cursor still open, it would then keep its lock."""
    if not isinstance(error.original_exception, Exception):
        error.is_disconnect = False


def _driver_connection(unit: UnitOfWork) -> sqlite3.Connection:
    return cast(sqlite3.Connection, unit.connection.connection.dbapi_connection)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Let readers and a writer work at once. SQLite does not wait for the lock that this needs, so we do."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
