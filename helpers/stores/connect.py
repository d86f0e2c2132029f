"""Choosing a database from a path, a URL or the settings."""

import os
import re
from importlib.util import find_spec

from ..errors import InvalidInputError, StorageError
from ..settings import load_settings
from .database import Database
from .sqlite.database import SQLiteDatabase


def connect_database(target: str | os.PathLike[str] | None = None, *, namespace: str = "") -> Database:
    """Open a SQLite file, or a URL such as `oracle://user:password@host:port/service` or `postgresql://...`.

    With no target, use `MEMORY_DATABASE`. A server that cannot be reached is an error: nothing falls back to SQLite.
    """
    settings = load_settings()
    if target is not None and not isinstance(target, str | os.PathLike):
        raise InvalidInputError(f"The database must be a path or a URL, not {type(target).__name__}.")
    location = settings.database.get_secret_value() if target is None else os.fspath(target)
    namespace = "_".join(part for part in (settings.namespace, namespace) if part)

    database = _open(location, namespace)
    try:
        database.mark_namespace()
    except BaseException:
        database.close()
        raise
    return database


def _open(location: str, namespace: str) -> Database:
    """Open the kind of database that `location` names. A server's driver loads only for those who use it."""
    url = location.strip()
    if url.lower().startswith("oracle://"):
        from .oracle.database import OracleDatabase

        return OracleDatabase(url, namespace)
    if url.lower().startswith(("postgresql://", "postgres://")):
        if not find_spec("psycopg"):
            raise StorageError(
                'PostgreSQL needs the psycopg driver. In the course\'s folder: pip install ".[postgres]"'
            )
        from .postgres.database import PostgresDatabase

        return PostgresDatabase(url, namespace)
    mistyped_url = re.search(r"://|^oracle$|^(oracle|postgresql|postgres):|@[^/\\]*:\d+/", location, re.IGNORECASE)
    if mistyped_url or not url:
        raise InvalidInputError(  # the value is left out, as it may hold a password
            "The database is neither a file path nor a URL that starts with oracle:// or postgresql://. Use a path "
            "such as memory.db, or oracle://user:password@localhost:1521/FREEPDB1, which `python course.py oracle up` "
            "sets for you."
        )
    return SQLiteDatabase(location, namespace)
