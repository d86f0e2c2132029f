"""Reading an Oracle URL, and opening a connection pool without waiting long for a server that says nothing."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import oracledb
from pydantic import SecretStr

from ...errors import InvalidInputError, StorageError
from ...settings import load_settings

TCP_CONNECT_SECONDS = 6  # for each address that the host's name has
KEEPALIVE_MINUTES = 1
WAIT_SECONDS: float = 15  # for a login, or for a connection from the pool
CLOSE_SECONDS: float = 3
LOCK_WAIT_SECONDS = 30
STATEMENT_SECONDS = 120  # so that a lost network, or a lock that nobody releases, cannot hang a call for good
POOL_SIZE = 4
PING_MILLISECONDS = 1500  # short enough to find that every connection is dead, and make another, in WAIT_SECONDS
LONGEST_STRING = 1000  # characters; the driver allows four bytes for each, and a VARCHAR2 holds 4,000
OLDEST_SERVER = (23, 4)  # the first with VECTOR columns

T = TypeVar("T")

# The password runs to the last @, so none of it can end up in the DSN, which error messages show.
_URL = re.compile(r"oracle://(?P<user>[^:@/]+):(?P<password>.+)@(?P<dsn>[^@]+)", re.IGNORECASE | re.DOTALL)
_ADMINISTRATOR = re.compile(r'(^|\[)\s*"?(SYS|SYSTEM)"?($|[\s\[\]])', re.IGNORECASE)  # proxy[SYSTEM] as well


@dataclass(frozen=True)
class OracleAddress:
    """A login and a DSN. Printing one shows no secret."""

    user: str
    password: SecretStr
    dsn: str  # host:port/service, tcps://host:port/service, an alias in tnsnames.ora, or (DESCRIPTION=...)
    wallet: Path | None = None
    wallet_password: SecretStr | None = None

    def connect_arguments(self) -> dict[str, Any]:
        """Return the arguments for `oracledb.connect`. They hold the passwords in the clear, so do not print them."""
        arguments: dict[str, Any] = {
            "user": self.user,
            "password": self.password.get_secret_value(),
            "dsn": self.dsn,
            "tcp_connect_timeout": TCP_CONNECT_SECONDS,
            "expire_time": KEEPALIVE_MINUTES,
        }
        if self.wallet:
            arguments["config_dir"] = str(self.wallet)
            if (self.wallet / "ewallet.pem").is_file():
                arguments["wallet_location"] = str(self.wallet)
        if self.wallet_password:
            arguments["wallet_password"] = self.wallet_password.get_secret_value()
        return arguments

    def __str__(self) -> str:
        return f"{self.user}@{self.dsn}"


def parse_address(url: str) -> OracleAddress:
    """Read `oracle://user:password@dsn`, and take the wallet from the settings. No error quotes the URL."""
    parts = _URL.fullmatch(url.strip())
    if not parts:
        raise InvalidInputError(
            "The Oracle URL needs a user, a password and an address. Write it as "
            "oracle://user:password@localhost:1521/FREEPDB1, or let `python course.py oracle up` set it."
        )
    user = unquote(parts["user"]).strip()
    dsn = parts["dsn"].strip()
    if _ADMINISTRATOR.search(user):
        raise InvalidInputError(
            "SYS and SYSTEM administer the database, and their tablespace cannot hold VECTOR or JSON columns. "
            "Log in as an application user: `python course.py oracle up` creates one, and docs/oracle.md shows how."
        )
    if re.search(r"password\s*=", dsn, re.IGNORECASE):
        raise InvalidInputError(
            "The Oracle URL has a password after its @, where error messages would show it. "
            "Put the wallet's password in MEMORY_ORACLE_WALLET_PASSWORD."
        )
    settings = load_settings()
    wallet = _check_wallet(settings.oracle_wallet) if settings.oracle_wallet else None
    return OracleAddress(user, SecretStr(unquote(parts["password"])), dsn, wallet, settings.oracle_wallet_password)


def _check_wallet(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    if not any((folder / name).is_file() for name in ("ewallet.pem", "tnsnames.ora")):
        raise InvalidInputError(
            f"MEMORY_ORACLE_WALLET is {folder}, which is not a folder with ewallet.pem or tnsnames.ora in it. "
            "Unzip the wallet, and give the full path of its folder."
        )
    return folder


def open_pool(address: OracleAddress) -> oracledb.ConnectionPool:
    """Log in once, so that a bad address fails here with its real cause, and then make the pool."""
    login = _in_background(lambda: _server_version(address), WAIT_SECONDS)
    if not login.done():
        raise StorageError(
            f"Oracle at {address} did not answer within {WAIT_SECONDS:g} seconds. It may be starting or paused, "
            "or behind a firewall or VPN. Check `python course.py oracle status`, and the address in MEMORY_DATABASE."
        )
    version = login.result()
    if tuple(map(int, version.split("."))) < OLDEST_SERVER:
        raise StorageError(
            f"Oracle at {address} is version {version}, and vectors need 23.4 or later. "
            "`python course.py oracle up` starts a database that has them."
        )
    # The pool's own thread inherits our thread's daemon flag, so a silent server cannot keep Python from exiting.
    return _in_background(lambda: _create_pool(address)).result()


def close_pool(pool: oracledb.ConnectionPool) -> None:
    """Close the pool. If the server is silent, the closing goes on without the caller."""
    closing = _in_background(lambda: pool.close(force=True), CLOSE_SECONDS)
    if closing.done():
        closing.result()


def bind_clobs(cursor: oracledb.Cursor, rows: Sequence[dict[str, Any]]) -> None:
    """Replace the long strings in `rows` with CLOBs. A bind has one type, so it changes in every row or in none.

    `setinputsizes` cannot do this: given a string for a CLOB, the driver drops the type and sends the string.
    """
    long = {name for row in rows for name, text in row.items() if isinstance(text, str) and len(text) > LONGEST_STRING}
    for row in rows:
        for name in long:
            row[name] = cursor.connection.createlob(oracledb.DB_TYPE_CLOB, row[name]) if row[name] else None


def _server_version(address: OracleAddress) -> str:
    with oracledb.connect(**address.connect_arguments()) as connection:
        return str(connection.version)


def _create_pool(address: OracleAddress) -> oracledb.ConnectionPool:
    return oracledb.create_pool(
        **address.connect_arguments(),
        min=0,
        max=POOL_SIZE,
        increment=1,
        getmode=oracledb.POOL_GETMODE_TIMEDWAIT,
        wait_timeout=int(WAIT_SECONDS * 1000),
        # Test a connection each time that it is borrowed. The default tests only one that has been idle for a minute,
        # on a clock that can stand still while a laptop sleeps.
        ping_interval=0,
        ping_timeout=PING_MILLISECONDS,
        session_callback=_prepare_session,
    )


def _prepare_session(connection: oracledb.Connection, tag: str | None) -> None:
    connection.call_timeout = STATEMENT_SECONDS * 1000
    with connection.cursor() as cursor:  # by default, DDL fails at once on a table that someone is writing to
        cursor.execute(f"ALTER SESSION SET ddl_lock_timeout = {LOCK_WAIT_SECONDS}")


def _in_background(work: Callable[[], T], seconds: float | None = None) -> Future[T]:
    """Run `work` in a daemon thread, and wait that long for it. The driver's timeout covers only the TCP connect."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="oracle", daemon=True).start()
    wait([future], seconds)
    return future
