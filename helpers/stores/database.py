"""What the stores need from a database. The folders `sqlite`, `oracle` and `postgres` each supply it."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from langchain_core.embeddings import Embeddings
from sqlalchemy import Column, Connection, Engine, Executable, Integer, MetaData, Table, event, insert, text
from sqlalchemy.exc import SQLAlchemyError

from ..errors import InvalidInputError, StorageError
from ..forks import ForkAware, keep_forever
from .loans import Loans
from .namespaces import MARK, namespaces_in, tables_of
from .vectors import ScopedVectorStore

SHARED_SCOPE = "\ufdd0shared:"  # starts a shared scope's id. Unicode keeps this character for a program's own use.


@dataclass
class UnitOfWork:
    """A transaction that everything in one thread joins."""

    connection: Connection
    write: bool
    vector_tables: Sequence[str] = ()  # those that it is likely to search, so that their caches are checked together
    after_commit: list[Callable[[], object]] = field(default_factory=list)
    reader: Any = None  # its view of the cached rows, on a database that has a cache


class Database(ForkAware, ABC):
    """An open database. Tables carry its `namespace` as a prefix, so several sets of them can share it."""

    kind: ClassVar[str]  # "sqlite", "oracle" or "postgresql"
    engine: Engine

    def __init__(self, namespace: str = "") -> None:
        if not isinstance(namespace, str) or not re.fullmatch(r"([A-Za-z][A-Za-z0-9_]{0,39})?", namespace):
            raise InvalidInputError(
                f"The namespace {namespace!r} cannot prefix a table name. "
                "Use up to 40 letters, digits and underscores, starting with a letter."
            )
        self.namespace = namespace.upper()
        self._closed = False
        self._thread = threading.local()
        self._loans = Loans()

    def _use_engine(self, engine: Engine) -> None:
        """Take connections from this engine. From now on, a forked child gets connections of its own."""
        self.engine = engine
        event.listen(engine, "checkout", lambda _driver, _record, connection: self._loans.note_checkout(connection))
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        """Start with no connection and no unit of work. The parent's are neither used nor closed."""
        self._loans.abandon()
        self._loans = Loans()
        self._thread = threading.local()
        self._replace_pool()

    def _replace_pool(self) -> None:
        keep_forever(self.engine.pool)
        self.engine.dispose(close=False)

    def table_name(self, name: str) -> str:
        """Return the full name of a table. SQL cannot bind a name, so every name is checked here before it is used."""
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
            raise InvalidInputError(
                f"{name!r} cannot name a table. Use up to 60 letters, digits and underscores, starting with a letter."
            )
        return f"{self.namespace}_{name.upper()}" if self.namespace else name.upper()

    @contextmanager
    def transaction(self, *, write: bool = True, one_statement: bool = False) -> Iterator[Connection]:
        """Commit everything in the block, or nothing. Driver errors leave as a `StorageError`.

        One statement is a transaction by itself. Saying so saves the round trips for BEGIN and COMMIT.
        """
        self._check_open()
        try:
            unit = self.joined_unit(write)
            if unit:
                yield unit.connection
                return
            engine = self._autocommit_engine() if one_statement else self.engine
            with self._loans.lend(engine.begin()) as connection:
                if not one_statement:
                    self._begin(connection, write)
                yield connection
        except SQLAlchemyError as error:
            raise self._explain_error(getattr(error, "orig", None) or error) from error

    @contextmanager
    def unit_of_work(self, user_id: str, *, write: bool = True, vector_tables: Sequence[str] = ()) -> Iterator[None]:
        """Run all that this thread does in the block as one transaction, in tables and vector stores alike.

        A unit that writes waits until the user's other writing units have ended, in any process. So what it reads
        stays true until it commits. A unit inside another is part of the outer one.
        """
        if self.joined_unit(write):
            yield
            return
        with self.transaction(write=write) as connection:
            if write:
                self._lock_user(connection, user_id)
            unit = UnitOfWork(connection, write, vector_tables)
            self._thread.unit = unit
            try:
                yield
                self.joined_unit(write)  # which raises if the database has given the transaction up
            finally:
                self._thread.unit = None
        for action in unit.after_commit:
            action()

    def joined_unit(self, write: bool) -> UnitOfWork | None:
        """Return the unit of work that this thread is in, if any."""
        unit: UnitOfWork | None = getattr(self._thread, "unit", None)
        if unit and write and not unit.write:
            raise StorageError("Cannot write inside a unit of work that only reads. Write before it, or after it.")
        return unit

    def _lock_user(self, connection: Connection, user_id: str) -> None:
        """Keep this user's other writers waiting until the transaction ends. SQLite has only one writer anyway.

        A shared scope keeps every writer waiting: any user could be quoting a record that the scope is forgetting.
        """

    def _autocommit_engine(self) -> Engine:
        """Return an engine whose driver sends no BEGIN of its own. Those of SQLite and Oracle never do."""
        return self.engine

    def _check_open(self) -> None:
        if self._closed:
            raise StorageError(f"{self!r} is closed. Open it again with open_memory() or connect_database().")

    def query(self, statement: str | Executable, **binds: Any) -> list[dict[str, Any]]:
        """Return the rows of a SELECT, as dicts. Write `:name` in the SQL, and pass `name=value`."""
        with self.transaction(write=False, one_statement=True) as connection:
            result = connection.execute(text(statement) if isinstance(statement, str) else statement, binds)
            names = list(result.keys())
            return [dict(zip(names, row, strict=True)) for row in result.all()]

    def execute(self, statement: str | Executable, **binds: Any) -> int:
        """Run one statement, commit it, and return how many rows it changed."""
        with self.transaction(one_statement=True) as connection:
            return connection.execute(text(statement) if isinstance(statement, str) else statement, binds).rowcount

    def insert(self, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        """Add rows to a table: all of them, or none."""
        if rows:
            with self.transaction() as connection:
                statement = insert(table)
                if len(rows) > 1 and connection.dialect.use_insertmanyvalues:  # RETURNING makes it one statement
                    statement = statement.returning(*table.primary_key)
                connection.execute(statement, rows)

    def create_table(self, table: Table) -> None:
        """Create `table` and its indexes, where they are missing. Existing rows are never touched."""
        with self.transaction() as connection:
            table.create(connection, checkfirst=True)
            for index in sorted(table.indexes, key=lambda index: str(index.name)):
                index.create(connection, checkfirst=True)

    def mark_namespace(self) -> None:
        """Leave a sign that a namespace such as SHOP_EU exists, so that SHOP never takes its tables for its own."""
        if "_" in self.namespace and self.namespace not in namespaces_in(self.all_tables()):
            self.create_table(Table(self.table_name(MARK), MetaData(), Column("unused", Integer)))

    def drop_tables(self, *, nested: bool = False) -> list[str]:
        """Drop every table in this namespace, for good, and return their names.

        Other namespaces stay. With `nested`, those that extend this one's name go too, as SHOP_EU extends SHOP.
        """
        if not self.namespace:
            raise InvalidInputError(
                "drop_tables() needs a namespace, or it would drop tables that are not the package's. "
                "Open the database with namespace=, or set MEMORY_NAMESPACE."
            )
        names = tables_of(self.namespace, self.all_tables(), nested=nested)
        marks = [name for name in names if name.upper().endswith(MARK)]
        tables = [name for name in names if name not in marks]
        self._drop([*tables, *marks])
        return tables

    def rebuild_keyword_terms(self, table_names: Sequence[str]) -> None:
        """Work out again the stored keyword terms of these vector tables, for all users. It is safe to run again.

        The names are without the namespace. A database that has its own text index has nothing to do.
        """

    @abstractmethod
    def banner(self) -> str:
        """Return the product and its version, as the database itself reports them."""

    @abstractmethod
    def explain(self, sql: str) -> list[str]:
        """Return the lines of the database's plan for a SELECT that has no bind variables."""

    @abstractmethod
    def vector_store(self, name: str, embeddings: Embeddings, user_id: str, dimensions: int) -> ScopedVectorStore:
        """Return one user's view of the vector table `name`, which is created if it is missing."""

    @abstractmethod
    def vector_users(self, name: str) -> list[str]:
        """Return the ids of the users who have rows in the vector table `name`, which must exist."""

    @abstractmethod
    def erase_traces(self, *, thorough: bool = False) -> None:
        """Remove what deleted rows have left in the database's files. Call it after deleting.

        `thorough` rewrites even a large file, which takes time, and free disk space of twice its size.
        """

    @abstractmethod
    def all_tables(self) -> list[str]:
        """Return the names of the tables of every namespace, in order."""

    @abstractmethod
    def _drop(self, tables: Sequence[str]) -> None:
        """Drop these tables, with their indexes."""

    @abstractmethod
    def _begin(self, connection: Connection, write: bool) -> None:
        """Start a transaction, on a database that has to be told."""

    @abstractmethod
    def _explain_error(self, error: BaseException) -> StorageError:
        """Turn a driver's error into its cause and its fix."""

    def close(self) -> None:
        """Close every connection. Any later use raises a `StorageError`."""
        self._closed = True
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
