"""Reading a PostgreSQL URL, and making connections that have time limits and can store any text."""

import re
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict

from ...errors import InvalidInputError

# A URL may give other values for these. With them, a network that goes silent fails a call within about a minute.
DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
SESSION_SETTINGS = {
    "lock_timeout": "30s",
    "statement_timeout": "120s",
    # The server also checks that we are there, so that a program that has vanished cannot keep its user's lock.
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
    "hnsw.iterative_scan": "relaxed_order",  # an HNSW search goes on until enough rows have passed its filter
    "jit": "off",  # compiling a search takes longer than running it
}


def parse_url(url: str) -> dict[str, Any]:
    """Return the driver's arguments for a URL. No error quotes the URL, which may hold a password."""
    rest = url.partition("://")[2]
    login = rest.rpartition("@")[0]
    try:
        arguments = conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, UnicodeError):
        arguments = None
    # In these cases the driver would take a part of the password for the address, which error messages show.
    if arguments is None or re.search("[@/]", login) or re.search("[^0-9,]", str(arguments.get("port", ""))):
        raise InvalidInputError(
            "The PostgreSQL URL cannot be read. Write it as postgresql://user:password@localhost:5432/database. "
            "In the password, write @ as %40, / as %2F and % as %25."
        )
    return {**DEFAULTS, **arguments, "client_encoding": "utf8"}


def connect(arguments: dict[str, Any]) -> psycopg.Connection[Any]:
    """Open one connection for the pool."""
    connection = psycopg.connect(**arguments, prepare_threshold=None)  # each search is planned for its own user
    connection.adapters.register_dumper(str, _TextDumper)
    connection.adapters.register_loader("text", _TextLoader)
    try:
        connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in SESSION_SETTINGS.items()))
        connection.commit()
    except BaseException:
        connection.close()
        raise
    return connection


def escape_nul(text: str) -> str:
    """Return `text` without the character 0, which PostgreSQL cannot store.

    The characters 0 and 1 each become a pair that starts with 1. Texts stay distinct, and sort as before.
    """
    return text.replace("\x01", "\x01\x02").replace("\x00", "\x01\x01")


class _TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        return escape_nul(text).encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\x01\x01", "\x00").replace("\x01\x02", "\x01")
