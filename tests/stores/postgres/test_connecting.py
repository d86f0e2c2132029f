"""URLs, error messages and the pool."""

import socket
import subprocess
import sys
import traceback
from contextlib import ExitStack

import pytest

from helpers import InvalidInputError, StorageError, connect_database
from helpers.paths import ROOT

PASSWORD = "s3cret-Word"


def refusal(url, kind=StorageError):
    """The message of the error that opening `url` raises. Nothing in its chain may hold the password."""
    with pytest.raises(kind) as caught:
        connect_database(url)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def test_the_driver_is_not_loaded_until_it_is_needed():
    program = "import sys, helpers; helpers.connect_database(':memory:'); sys.exit('psycopg' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", program], cwd=ROOT) == 0


def test_without_the_driver_the_error_says_how_to_install_it(monkeypatch, closed_port):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install ".[postgres]"' in refusal(f"postgresql://ana:{PASSWORD}@{closed_port}/memory")


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "PostgreSQL"])
def test_a_closed_port_is_explained(scheme, closed_port):
    message = refusal(f"{scheme}://ana:{PASSWORD}@{closed_port}/memory")
    assert f"ana@{closed_port}/memory" in message and "server is running" in message


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:x@{password}@{address}/memory",
        "postgresql://ana:{password}/x@{address}/memory",
        "postgresql://ana:{password}%zz@{address}/memory",
        "postgresql://ana:{password}@{address}/memory?nonsense=1",
        "postgresql://127.0.0.1:{password}",
        "postgresql+psycopg://ana:{password}@{address}/memory",
        "postgresql:ana:{password}",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url, closed_port):
    refusal(url.format(password=PASSWORD, address=closed_port), InvalidInputError)


def test_a_wrong_password_is_explained(postgres_url):
    address = postgres_url.rpartition("@")[2]
    assert "user and password" in refusal(f"postgresql://nobody:{PASSWORD}@{address}")


def test_the_banner_and_a_plan(postgres, notes):
    assert postgres.banner().startswith("PostgreSQL 1")
    assert notes.table_name in "\n".join(postgres.explain(f"SELECT id FROM {notes.table_name} WHERE text LIKE 'a%'"))


def test_the_pool_is_bounded_and_a_full_one_gives_an_error(postgres_url, monkeypatch):
    monkeypatch.setattr("helpers.stores.postgres.database.POOL_SIZE", 2)
    monkeypatch.setattr("helpers.stores.postgres.database.POOL_WAIT_SECONDS", 0.05)
    with connect_database(postgres_url) as database:
        with ExitStack() as held:
            held.enter_context(database.transaction())
            held.enter_context(database.transaction())
            with pytest.raises(StorageError, match="all 2 connections"):
                database.banner()
        assert database.banner()
