import os

import oracledb
import pytest

from helpers.stores.oracle.database import OracleDatabase
from tests.stores.oracle.recording import URL, CountingEmbeddings, Recorder


@pytest.fixture
def no_settings(monkeypatch, tmp_path):
    """Keep the developer's own database, wallet and namespace out of a test."""
    for name in [name for name in os.environ if name.startswith("MEMORY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MEMORY_ENV_FILE", str(tmp_path / ".env"))


@pytest.fixture
def recorder(monkeypatch, no_settings):
    recorder = Recorder()
    monkeypatch.setattr(oracledb, "connect", recorder.connect)
    monkeypatch.setattr(oracledb, "create_pool", recorder.create_pool)
    yield recorder
    assert recorder.borrowed == 0, "a connection was not handed back to the pool"


@pytest.fixture
def oracle(recorder):
    with OracleDatabase(URL, "t") as database:
        database.query("SELECT 1 FROM dual")  # SQLAlchemy asks its own questions first
        recorder.calls.clear()
        yield database


@pytest.fixture
def counting():
    return CountingEmbeddings()


@pytest.fixture
def notes(oracle, recorder, counting):
    """Ana's view of the vector table T_NOTES."""
    store = oracle.vector_store("notes", counting, "ana", 3)
    recorder.calls.clear()
    return store
