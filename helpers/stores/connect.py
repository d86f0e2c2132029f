"""Choosing a database from a path, a URL or the settings."""

import os
import re
from collections.abc import Callable

from ..errors import InvalidInputError
from ..settings import load_settings
from .database import Database
from .sqlite.database import SQLiteDatabase


def _open_oracle(url: str, namespace: str) -> Database:
    from .oracle.database import OracleDatabase  # its driver loads only for those who use it

    return OracleDatabase(url, namespace)


# For each URL scheme, the function that opens such a database from its URL and a namespace. An add-on can add one.
URL_SCHEMES: dict[str, Callable[[str, str], Database]] = {"oracle": _open_oracle}


def connect_database(target: str | os.PathLike[str] | None = None, *, namespace: str = "") -> Database:
    """Open a SQLite file, or a URL such as `oracle://user:password@host:port/service`.

    With no target, use `MEMORY_DATABASE`. A server that cannot be reached is an error: nothing falls back to SQLite.
    """
    settings = load_settings()
    if target is not None and not isinstance(target, str | os.PathLike):
        raise InvalidInputError(f"The database must be a path or a URL, not {type(target).__name__}.")
    location = settings.database.get_secret_value() if target is None else os.fspath(target)
    namespace = "_".join(part for part in (settings.namespace, namespace) if part)

    scheme, separator, _ = location.strip().lower().partition("://")
    if separator and scheme in URL_SCHEMES:
        return URL_SCHEMES[scheme](location.strip(), namespace)
    mistyped_url = re.search(rf"://|^oracle$|^({'|'.join(URL_SCHEMES)}):|@[^/\\]*:\d+/", location, re.IGNORECASE)
    if mistyped_url or not location.strip():
        schemes = " or ".join(f"{scheme}://" for scheme in URL_SCHEMES)
        raise InvalidInputError(  # the value is left out, as it may hold a password
            f"The database is neither a file path nor a URL that starts with {schemes}. Use a path such as memory.db, "
            "or oracle://user:password@localhost:1521/FREEPDB1, which `python course.py oracle up` sets for you."
        )
    return SQLiteDatabase(location, namespace)
