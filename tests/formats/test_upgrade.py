"""What the release wrote is upgraded whole, whatever happens meanwhile and whoever opens it first."""

import shutil
import sqlite3
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pytest
from sqlalchemy import Pool, event

from benchmarks._secrets import stored
from benchmarks.kills import is_killed
from helpers import StoreManager, connect_database
from helpers.transfer import import_memory, reembed
from tests.release.sample import FOLDER, USERS, open_sample
from tests.release.scripted import HashedWords
from tests.release.test_sample import assert_whole, id_of

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork: Windows has none, and macOS's is unsafe")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")  # the other threads are idle

KILLS = 5  # spread evenly over the statements that write
WRITES = ("INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "COMMIT")


def released(name="old.db"):
    return shutil.copy(FOLDER / "memory.sqlite", name)


def row_counts(path):
    with closing(sqlite3.connect(path)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        names = [name for name in names if not name.endswith("_DELETIONS") and not name.startswith("sqlite_")]
        return {name: connection.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for name in names}


def assert_upgraded(path):
    """It reads as it did, and has as many rows as after an upgrade that nothing disturbed."""
    for user in USERS:
        assert_whole(path, user)
    open_sample(released("undisturbed.db"), "ana").close()
    assert row_counts(path) == row_counts("undisturbed.db")


def open_watched(path, tick):
    """Open the database, and call `tick` before each statement that writes."""

    def trace(connection, *_):
        connection.set_trace_callback(lambda sql: sql.lstrip().startswith(WRITES) and tick())

    event.listen(Pool, "connect", trace)
    try:
        open_sample(path, "ben").close()
    finally:
        event.remove(Pool, "connect", trace)


@needs_fork
def test_an_upgrade_that_is_killed_goes_on_at_the_next_opening():
    statements = []
    open_watched(released(), lambda: statements.append(1))
    for point in range(len(statements), 0, -max(len(statements) // KILLS, 1)):
        path = released()
        assert is_killed(lambda tick, path=path: open_watched(path, tick), point)
        assert_upgraded(path)


@needs_fork
def test_three_processes_can_upgrade_at_once():
    with ProcessPoolExecutor(3, get_context("fork")) as pool:
        list(pool.map(assert_whole, [released()] * 3, ["ana", "ben", "ana"]))
    assert_upgraded("old.db")


def test_re_embedding_upgrades_the_copy_and_leaves_the_original_in_its_format():
    before = row_counts(released())
    reembed("old.db", "copy.db", HashedWords())
    assert_upgraded("copy.db")
    assert {name: count for name, count in row_counts("old.db").items() if count or name in before} == before
    with connect_database("old.db") as database:
        assert StoreManager(database, HashedWords()).format.stamp["version"] == 1
    assert_upgraded("old.db")


def test_an_old_export_that_is_imported_twice_adds_nothing_the_second_time():
    with open_sample("new.db", "ana") as memory:
        import_memory(memory, FOLDER / "ana.jsonl.gz")
        once = row_counts("new.db")
        report = import_memory(memory, FOLDER / "ana.jsonl.gz")
    assert row_counts("new.db") == once
    assert (report.added, report.differing) == (0, 0)
    assert_whole("new.db", "ana")


def test_an_old_answer_takes_its_workflow_and_its_episode():
    with open_sample(released(), "ana") as memory:
        memory.forget(id_of("I cannot tell."))
        assert "I cannot tell." not in stored(memory)
