"""PostgreSQL with pgvector, behind `postgresql://` URLs. Its driver loads only when such a URL is opened."""

from importlib.util import find_spec

from ...errors import StorageError
from ..connect import URL_SCHEMES
from ..database import Database


def open_postgres(url: str, namespace: str) -> Database:
    """Open the PostgreSQL database at `url`."""
    if not find_spec("psycopg"):
        raise StorageError('PostgreSQL needs the psycopg driver. In the course\'s folder: pip install ".[postgres]"')
    from .database import PostgresDatabase

    return PostgresDatabase(url, namespace)


def register_postgres() -> None:
    """Let `connect_database` open `postgresql://` and `postgres://` URLs."""
    URL_SCHEMES.update(postgresql=open_postgres, postgres=open_postgres)
