"""Lesson 01: the connection to Oracle, or to a SQLite file."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from sqlalchemy import URL, Engine, Executable, create_engine, text

Row = dict[str, Any]


def connect(url: str) -> Engine:
    """Return an engine for `oracle://user:password@host:port/service`, or for the path of a SQLite file."""
    if url.startswith("oracle://"):
        login, _, dsn = url.removeprefix("oracle://").rpartition("@")
        user, _, password = login.partition(":")
        arguments = {"user": unquote(user), "password": unquote(password), "dsn": dsn}
        # >>> Return an engine that logs in to Oracle with these arguments.
        return create_engine("oracle+oracledb://", connect_args=arguments, pool_pre_ping=True)
        # <<<
    if "://" in url:
        raise ValueError("The database must be an oracle:// URL, or the path of a SQLite file such as memory.db.")
    # >>> Return an engine for the SQLite file whose path is `url`.
    return create_engine(URL.create("sqlite", database=url))
    # <<<


def fetch_rows(engine: Engine, statement: str | Executable, **binds: Any) -> list[Row]:
    """Return the rows of a query as dicts. Write `:name` in the SQL, and pass `name=value`."""
    if isinstance(statement, str):
        statement = text(statement)
    # >>> Return a list with a dict for each row. No value in `binds` may ever be read as SQL.
    with engine.connect() as connection:
        result = connection.execute(statement, binds)
        return [dict(row) for row in result.mappings()]
    # <<<


def write_all(engine: Engine, statements: Sequence[Executable]) -> None:
    """Execute the statements in one transaction, so that either all of them take effect or none does."""
    # >>> If a statement fails, the tables are as they were before the first, and the caller gets the error.
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(statement)
    # <<<
