"""Oracle Database, through the thin driver. SQLAlchemy and `OracleVS` borrow from one pool."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from functools import partial
from typing import Any

import oracledb
from langchain_core.embeddings import Embeddings
from langchain_oracledb.vectorstores.utils import output_type_string_handler
from sqlalchemy import Connection, NullPool, Table, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateIndex, CreateTable

from ...errors import StorageError
from ...forks import ForkSafeLock, keep_forever
from ..database import SHARED_SCOPE, Database
from ..namespaces import tables_of
from .connection import LOCK_WAIT_SECONDS, bind_clobs, close_pool, open_pool, parse_address
from .errors import explain_error, has_code
from .statements import OWNER
from .vectors import OracleVectorStore

LOCK_BUCKETS = 1024  # the rows of the lock table; users whose ids hash to the same row also wait for each other


class OracleDatabase(Database):
    """An Oracle database of version 23.4 or later."""

    kind = "oracle"

    def __init__(self, url: str, namespace: str = "") -> None:
        super().__init__(namespace)
        self.address = parse_address(url)
        self.has_oracle_text = True  # until the server refuses a keyword index
        self.indexed_tables: set[str] = set()  # the vector tables that are known to have a vector index
        self.tables_with_traces: set[str] = set()  # those whose keyword index holds words that this object deleted
        self._has_erased = False
        self._opening = ForkSafeLock()
        self._pool: oracledb.ConnectionPool | None = self._open_pool()
        # NullPool keeps no connections of its own: closing one hands it back to Oracle's pool, which resets it.
        engine = create_engine(
            "oracle+oracledb://",
            creator=self._acquire,
            poolclass=NullPool,
            pool_reset_on_return=None,
            json_serializer=partial(json.dumps, default=_json_number),
        )
        self._use_engine(engine)
        event.listen(self.engine, "before_cursor_execute", _send_long_text_as_clobs, named=True)

    @property
    def pool(self) -> oracledb.ConnectionPool:
        """The driver's connection pool. A forked child opens its own, at the first use."""
        with self._opening:
            if self._pool is None:
                self._pool = self._open_pool()
            return self._pool

    def _open_pool(self) -> oracledb.ConnectionPool:
        with self.explaining_errors():
            try:
                return open_pool(self.address)
            except OSError as error:
                raise self._explain_error(error) from error

    def _replace_pool(self) -> None:
        super()._replace_pool()
        keep_forever(self._pool)
        self._pool = None

    def connect_arguments(self) -> dict[str, Any]:
        """Return the arguments for an `oracledb.connect` of your own. They hold the password: do not print them."""
        return self.address.connect_arguments()

    def _acquire(self) -> oracledb.Connection:
        try:
            return self.pool.acquire()
        except OSError as error:
            raise self._explain_error(error) from error

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn the driver's errors in the block into a `StorageError`, also those that `OracleVS` has wrapped."""
        self._check_open()
        try:
            yield
        except (oracledb.Error, RuntimeError) as error:
            cause: BaseException = error
            while isinstance(cause, RuntimeError) and cause.__cause__:
                cause = cause.__cause__
            if not isinstance(cause, oracledb.Error | OSError):
                raise
            raise self._explain_error(cause) from error

    @contextmanager
    def cursor(self, *, write: bool = True) -> Iterator[oracledb.Cursor]:
        """Lend the driver's own cursor, for VECTOR and JSON binds. Commit everything in the block, or nothing.

        In a unit of work, the cursor is on the unit's connection, and the unit commits.
        """
        with self._loans.lend(self._cursor(write)) as cursor:
            yield cursor

    @contextmanager
    def _cursor(self, write: bool) -> Iterator[oracledb.Cursor]:
        unit = self.joined_unit(write)
        with self.explaining_errors(), ExitStack() as borrowed:
            connection: Any = unit.connection.connection if unit else borrowed.enter_context(self._acquire())
            with connection.cursor() as cursor:
                cursor.outputtypehandler = output_type_string_handler  # a CLOB arrives as a string
                yield cursor
            if write and not unit:
                connection.commit()  # if this is not reached, handing the connection back rolls it back

    @contextmanager
    def ddl_cursor(self) -> Iterator[oracledb.Cursor]:
        """Lend a cursor for DDL. It has no time limit, and a connection of its own, because DDL commits."""
        with self.explaining_errors(), self._acquire() as connection, connection.cursor() as cursor:
            time_limit = connection.call_timeout
            connection.call_timeout = 0
            try:
                yield cursor
            finally:
                with suppress(oracledb.Error):  # the connection was lost, and the pool will drop it
                    connection.call_timeout = time_limit

    def _lock_user(self, connection: Connection, user_id: str) -> None:
        """Lock the user's row in a table of numbers, or for a shared scope the whole table. It holds no user's id."""
        table = self.table_name("USER_LOCKS")
        if user_id.startswith(SHARED_SCOPE):
            lock = f'LOCK TABLE "{table}" IN EXCLUSIVE MODE WAIT {LOCK_WAIT_SECONDS}'
            binds = {}
        else:
            lock = f'SELECT bucket FROM "{table}" WHERE bucket = :bucket FOR UPDATE WAIT {LOCK_WAIT_SECONDS}'
            binds = {"bucket": zlib.crc32(user_id.encode()) % LOCK_BUCKETS}
        try:
            connection.exec_driver_sql(lock, binds).close()
        except DBAPIError as error:
            if not has_code(error, "ORA-00942"):
                raise
            self._create_lock_table(connection, table)  # this commits, but the transaction has done nothing yet
            connection.exec_driver_sql(lock, binds).close()

    def _create_lock_table(self, connection: Connection, table: str) -> None:
        numbers = f"SELECT LEVEL - 1 FROM dual CONNECT BY LEVEL <= {LOCK_BUCKETS}"
        try:  # a block needs free space for each transaction that locks one of its rows
            connection.exec_driver_sql(f'CREATE TABLE "{table}" (bucket PRIMARY KEY) PCTFREE 80 AS {numbers}')
        except DBAPIError as error:
            if not has_code(error, "ORA-00955"):  # another process created it first
                raise

    def create_table(self, table: Table) -> None:
        """Create `table` and its indexes, where they are missing. Another process may be doing so at the same time.

        SQLAlchemy's own check is no use here: it reports index names in lower case, and so never finds ours.
        """
        rows = self.query(
            "SELECT table_name AS name FROM user_tables WHERE table_name = :name "
            "UNION ALL SELECT index_name FROM user_indexes WHERE table_name = :name",
            name=table.name,
        )
        present = {row["name"] for row in rows}
        indexes = sorted(table.indexes, key=lambda index: str(index.name))
        wanted = {table.name: CreateTable(table)} | {str(index.name): CreateIndex(index) for index in indexes}
        for name, statement in wanted.items():
            if name in present:
                continue
            try:
                with self.ddl_cursor() as cursor:
                    cursor.execute(str(statement.compile(self.engine)))
            except StorageError as error:
                if not has_code(error, "ORA-00955", "ORA-01408"):  # both mean that it is there now
                    raise

    def all_tables(self) -> list[str]:
        """Return the names of the tables of every namespace, in order."""
        return [row["table_name"] for row in self.query("SELECT table_name FROM user_tables ORDER BY table_name")]

    def _drop(self, tables: Sequence[str]) -> None:
        with self.ddl_cursor() as cursor:
            for name in tables:
                cursor.execute(f'DROP TABLE "{name}" PURGE')

    def _begin(self, connection: Connection, write: bool) -> None:
        """Oracle begins a transaction by itself, at the first change."""

    def _explain_error(self, error: BaseException) -> StorageError:
        return explain_error(error, self.address)

    def banner(self) -> str:
        """Return the product and its version."""
        return " ".join(self.query("SELECT banner_full FROM v$version")[0]["banner_full"].split())

    def explain(self, sql: str) -> list[str]:
        """Return the lines of the plan for a SELECT that has no bind variables."""
        with self.cursor(write=False) as cursor:  # the plan is written to a table that only this session sees
            cursor.execute(f"EXPLAIN PLAN FOR {sql}")
            cursor.execute("SELECT plan_table_output FROM TABLE(DBMS_XPLAN.DISPLAY('PLAN_TABLE', NULL, 'BASIC'))")
            return [line for (line,) in cursor.fetchall() if line and line.strip()]

    def vector_store(self, name: str, embeddings: Embeddings, user_id: str, dimensions: int) -> OracleVectorStore:
        """Return one user's view of the vector table `name`, which is created if it is missing."""
        return OracleVectorStore(self, name, embeddings, user_id, dimensions)

    def vector_users(self, name: str) -> list[str]:
        """Return the ids of the users who have rows in the vector table `name`."""
        owner = f"JSON_VALUE(metadata, '$.{OWNER}')"
        rows = self.query(f'SELECT DISTINCT {owner} AS user_id FROM "{self.table_name(name)}"')
        return sorted(row["user_id"] for row in rows)

    def erase_traces(self, *, thorough: bool = False) -> None:
        """Remove deleted words from the keyword indexes, where Oracle Text only marks them as deleted.

        The first call covers the namespace, in case a program crashed before it could. Later ones cover the tables that
        this object has deleted from, unless `thorough`. Undo, redo logs and backups are the administrator's to clear.
        """
        tables = sorted(self.tables_with_traces)
        indexes = self.query(
            "SELECT table_name, index_name FROM user_indexes "
            "WHERE ityp_name = 'CONTEXT' AND index_name = table_name || '_TEXT_IX' ORDER BY table_name"
        )
        if thorough or not self._has_erased:
            tables = tables_of(self.namespace, [index["table_name"] for index in indexes])
        self.tables_with_traces.difference_update(tables)  # first, so that a deletion during the work is not missed
        try:
            with self.ddl_cursor() as cursor:
                for index in indexes:
                    if index["table_name"] in tables:
                        cursor.execute("BEGIN CTX_DDL.OPTIMIZE_INDEX(:name, 'FULL'); END;", name=index["index_name"])
        except BaseException:
            self.tables_with_traces.update(tables)
            raise
        self._has_erased = True

    def close(self) -> None:
        """Close the pool. Closing it again does nothing."""
        if not self._closed:
            with self.explaining_errors():
                super().close()
                if self._pool is not None:
                    close_pool(self._pool)

    def __repr__(self) -> str:
        return f"OracleDatabase({str(self.address)!r}, namespace={self.namespace!r})"


def _json_number(value: Any) -> int | float:
    """Let a JSON value that was read be written back. The driver gives each of its numbers as a `Decimal`."""
    if not isinstance(value, Decimal):
        raise TypeError(f"JSON cannot hold a {type(value).__name__}.")
    return int(value) if value == value.to_integral_value() else float(value)


def _send_long_text_as_clobs(cursor: oracledb.Cursor, parameters: Any, **_: Any) -> None:
    """Make CLOBs of long binds. SQLAlchemy calls this before each statement, with one row of binds or a list."""
    rows = parameters if isinstance(parameters, list) else [parameters]
    bind_clobs(cursor, [row for row in rows if isinstance(row, dict)])
