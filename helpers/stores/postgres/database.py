"""A PostgreSQL database: its pool, its locks and its tables."""

import hashlib
import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from langchain_core.embeddings import Embeddings
from psycopg.pq import TransactionStatus
from sqlalchemy import (
    BigInteger,
    Connection,
    Constraint,
    Engine,
    Executable,
    Index,
    MetaData,
    String,
    Table,
    Text,
    create_engine,
    event,
    text,
)
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.schema import CreateIndex, CreateTable, conv

from ...errors import StorageError
from ..database import SHARED_SCOPE, Database
from .connection import SESSION_SETTINGS, connect, parse_url
from .vectors import PostgresVectorStore

POOL_SIZE = 10  # connections, for all of a process's users and threads
POOL_WAIT_SECONDS: float = 30
LONGEST_NAME = 63  # PostgreSQL cuts a longer name without an error, so two names could become one
SMALL_TABLE = 32_000_000  # bytes

# The first key that starts the error's SQLSTATE code gives its fix.
FIXES = {
    "55P03": "Another connection has held a lock for too long. Finish its transaction, then try again.",
    "57014": "The statement took too long, or was cancelled. Nothing was changed. Try again.",
    "42P01": "The table is missing. Open the memory again to create it.",
    "42501": "The user needs the right to create tables, and an administrator must run CREATE EXTENSION vector.",
    "0A000": "If the extension is missing, install pgvector 0.8 or later on the server.",
    "23505": "A row with that key is already there. Use another id.",
    "25P02": "An earlier statement of this transaction failed. Nothing was changed. Run all of it again.",
    "40": "Two transactions were in each other's way. Nothing was changed. Try again.",
    "53": "The server is short of disk space, memory or connections. Free some, then try again.",
}
NO_CONNECTION = (
    "Check that the server is running, and the address, user and password in the URL. Then try again: the next call "
    "gets a new connection. If this one was lost during a commit, that write may have been stored."
)


class PostgresDatabase(Database):
    """PostgreSQL with the pgvector extension, through psycopg."""

    kind = "postgresql"

    def __init__(self, url: str, namespace: str = "") -> None:
        super().__init__(namespace)
        arguments = parse_url(url)
        self._label = "{}@{}:{}/{}".format(*(arguments.get(part, "") for part in ("user", "host", "port", "dbname")))
        self._tables: set[str] = set()  # those that were opened here
        self._has_pgvector = False
        self._connections: weakref.WeakSet[psycopg.Connection[Any]] = weakref.WeakSet()
        engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._connect(arguments),
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=POOL_WAIT_SECONDS,
            pool_pre_ping=True,  # so that the first call after a restart gets a new connection
            use_native_hstore=False,
        )
        self._use_engine(engine)
        event.listen(self.engine, "commit", _refuse_to_commit_after_a_failure)
        self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self.banner()  # a bad address fails here, and not at the first write

    def _connect(self, arguments: dict[str, Any]) -> psycopg.Connection[Any]:
        connection = connect(arguments)
        self._connections.add(connection)
        return connection

    def after_fork_in_child(self) -> None:
        """Also let go of this process's copies of the parent's sockets, which sends nothing to the server.

        While a copy is open, the server cannot see that the parent has died, and keeps the locks that it held.
        """
        super().after_fork_in_child()
        with open(os.devnull, "rb") as nothing:
            for connection in self._connections:
                if not connection.closed:
                    os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
        self._connections = weakref.WeakSet()

    def table_name(self, name: str) -> str:
        """Return the full name of a table. It is in lower case, so that SQL can name it with or without quotes."""
        return self.identifier(super().table_name(name))

    @staticmethod
    def identifier(name: str) -> str:
        """Return `name` in lower case. If it is too long, a hash stands in for its end."""
        name = name.lower()
        if len(name) <= LONGEST_NAME:
            return name
        return f"{name[: LONGEST_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    def _begin(self, connection: Connection, write: bool) -> None:
        # A reader sees one snapshot, as on SQLite. A writer must see what was committed while it waited for its lock.
        level = psycopg.IsolationLevel.READ_COMMITTED if write else psycopg.IsolationLevel.REPEATABLE_READ
        _driver(connection).isolation_level = level

    def _autocommit_engine(self) -> Engine:
        return self._autocommit

    def _lock_user(self, connection: Connection, user_id: str) -> None:
        everyone = f"namespace {self.namespace}"
        if user_id.startswith(SHARED_SCOPE):
            _take_lock(connection, everyone)
        else:
            keys = (_lock_key(everyone), _lock_key(f"user {self.namespace} {user_id}"))
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock_shared(%s), pg_advisory_xact_lock(%s)", keys)

    # Tables

    def create_table(self, table: Table) -> None:
        """Create `table` and its indexes, where they are missing."""
        table = table.to_metadata(MetaData())  # a copy, which can be changed to suit PostgreSQL
        for column in table.columns:
            if isinstance(getattr(column.type, "impl", column.type), String):
                column.type = Text(collation="C")  # sorted by code point, as on SQLite, whatever the server's language
            elif column.identity:
                column.type = BigInteger()
        named: list[Index | Constraint] = [*table.indexes, *table.constraints]
        for part in named:
            if isinstance(part.name, str):
                part.name = conv(self.identifier(part.name))
        indexes = {str(index.name): CreateIndex(index) for index in table.indexes}
        self.create_missing(table.name, {table.name: CreateTable(table), **indexes})

    def create_missing(self, table: str, statements: Mapping[str, Executable]) -> bool:
        """Run the statement of each named table or index that does not exist yet, and say whether there was one.

        IF NOT EXISTS is not enough: it fails when two processes run it at once, and it waits for a table's writers.
        """
        self._tables.add(table)
        find = text("SELECT relname FROM pg_class WHERE relname = ANY(:names) AND pg_table_is_visible(oid)")
        find = find.bindparams(names=list(statements))
        if len(self.query(find)) == len(statements):
            return False
        with self._own_connection() as connection, connection.begin():  # a unit's rollback must not undo this
            self._begin(connection, write=True)
            connection.exec_driver_sql("SET LOCAL statement_timeout = 0")  # an index can take long to build
            _take_lock(connection, f"table {table}")
            present = set(connection.scalars(find))
            missing = [statement for name, statement in statements.items() if name not in present]
            for statement in missing:
                connection.execute(statement)
        return bool(missing)

    def install_pgvector(self) -> None:
        """Install the extension in this database, unless it is there."""
        if not self._has_pgvector and not self.query("SELECT 1 FROM pg_extension WHERE extname = 'vector'"):
            with self._own_connection() as connection, connection.begin():
                self._begin(connection, write=True)
                _take_lock(connection, "extension vector")
                connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
        self._has_pgvector = True

    def vector_store(self, name: str, embeddings: Embeddings, user_id: str, dimensions: int) -> PostgresVectorStore:
        """Return one user's view of the vector table `name`, which is created if it is missing."""
        return PostgresVectorStore(self, name, embeddings, user_id, dimensions)

    def vector_users(self, name: str) -> list[str]:
        """Return the ids of the users who have rows in the vector table `name`."""
        return sorted(row["user_id"] for row in self.query(f'SELECT DISTINCT user_id FROM "{self.table_name(name)}"'))

    def erase_traces(self, *, thorough: bool = False) -> None:
        """Vacuum the small tables that have been opened, which removes deleted rows and their index entries.

        Their bytes can stay in a page's free space. `thorough` rewrites every opened table, which removes those too,
        and blocks all of its users meanwhile. The write-ahead log, the planner's statistics and backups are left alone.
        """
        sizes = self.query(
            "SELECT relname, pg_total_relation_size(oid) AS size FROM pg_class "
            "WHERE relname = ANY(:names) AND pg_table_is_visible(oid)",
            names=list(self._tables),
        )
        tables = [f'"{row["relname"]}"' for row in sizes if thorough or row["size"] <= SMALL_TABLE]
        if not tables:
            return
        options = "FULL" if thorough else "INDEX_CLEANUP ON, TRUNCATE OFF, SKIP_LOCKED"
        with self._own_connection() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")  # VACUUM cannot run in a transaction
            connection.exec_driver_sql("SET statement_timeout = 0")
            try:
                connection.exec_driver_sql(f"VACUUM ({options}) {', '.join(tables)}")
            finally:
                if not connection.invalidated:
                    connection.exec_driver_sql(f"SET statement_timeout = '{SESSION_SETTINGS['statement_timeout']}'")

    def all_tables(self) -> list[str]:
        """Return the names of the tables of every namespace, in order."""
        rows = self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY tablename")
        return [row["tablename"] for row in rows]

    def _drop(self, tables: Sequence[str]) -> None:
        for name in tables:
            self.execute(f'DROP TABLE "{name}"')

    # The server

    def banner(self) -> str:
        """Return the product and its version."""
        return f"PostgreSQL {self.query('SHOW server_version')[0]['server_version']}"

    def explain(self, sql: str) -> list[str]:
        """Return the lines of the plan for a SELECT that has no bind variables."""
        with self.transaction(write=False) as connection:
            return list(connection.exec_driver_sql(f"EXPLAIN {sql}".replace("%", "%%")).scalars())

    @contextmanager
    def _own_connection(self) -> Iterator[Connection]:
        """A connection that is not part of this thread's unit of work."""
        self._check_open()
        try:
            with self.engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise self._explain_error(getattr(error, "orig", None) or error) from error

    def _explain_error(self, error: BaseException) -> StorageError:
        code = getattr(error, "sqlstate", None) or ""
        fix = next((fix for start, fix in FIXES.items() if code.startswith(start)), None)
        if isinstance(error, PoolTimeoutError):
            said = f"all {POOL_SIZE} connections stayed in use"
            fix = "Keep transactions short, then try again."
        else:
            said = str(error).partition("\n")[0].rstrip(".")  # the other lines can quote a user's data
        if fix is None:
            fix = NO_CONNECTION if isinstance(error, psycopg.OperationalError) else "Nothing was changed."
        return StorageError(f"PostgreSQL failed on {self._label}: {said}. {fix}")

    def __repr__(self) -> str:
        return f"PostgresDatabase({self._label!r}, namespace={self.namespace!r})"


def _take_lock(connection: Connection, name: str) -> None:
    """Wait for the advisory lock of this name, and hold it until the transaction ends."""
    connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s)", (_lock_key(name),))


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)


def _refuse_to_commit_after_a_failure(connection: Connection) -> None:
    """After a failed statement, PostgreSQL answers COMMIT with a rollback and no error. The caller must be told."""
    if not connection.invalidated and _driver(connection).info.transaction_status == TransactionStatus.INERROR:
        _driver(connection).rollback()
        raise StorageError(f"PostgreSQL could not commit. {FIXES['25P02']}")


def _driver(connection: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)
