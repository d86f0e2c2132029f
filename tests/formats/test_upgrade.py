"""What the release wrote is upgraded whole, whatever happens meanwhile and whoever opens it first."""

import secrets
import shutil
import sqlite3
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pytest
from sqlalchemy import Column, Identity, Integer, MetaData, Pool, Table, event

from benchmarks._secrets import stored
from benchmarks.kills import is_killed
from helpers import MemoryManager, StoreManager, connect_database, open_memory
from helpers.memory.upgrade import format_2
from helpers.stamps import PinnedStamps
from helpers.stores.tables import ID, NAME
from helpers.transfer import import_memory, importing, reembed
from helpers.transfer.archive import read_lines
from tests.release.checks import assert_reads_whole, assert_whole, database_of, export_of, id_of
from tests.release.sample import READ_AT, USERS, VERSIONS, open_sample
from tests.release.scripted import HashedWords

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork: Windows has none, and macOS's is unsafe")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")  # the other threads are idle

KILLS = 5  # spread evenly over the statements that write
WRITES = ("INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "COMMIT")


@pytest.fixture(params=VERSIONS, ids="format {}".format)
def version(request):
    return request.param


def released(version, name="old.db"):
    return shutil.copy(database_of(version), name)


def row_counts(path):
    with closing(sqlite3.connect(path)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        names = [name for name in names if not name.endswith("_DELETIONS") and not name.startswith("sqlite_")]
        return {name: connection.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for name in names}


def assert_upgraded(path, version):
    """It reads as it did, and has as many rows as after an upgrade that nothing disturbed."""
    for user in USERS:
        assert_whole(path, user, version)
    open_sample(released(version, "undisturbed.db"), "ana").close()
    assert Counter(row_counts(path)) == Counter(row_counts("undisturbed.db"))  # an empty table counts as none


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
def test_an_upgrade_that_is_killed_goes_on_at_the_next_opening(version):
    statements = []
    open_watched(released(version), lambda: statements.append(1))
    for point in range(len(statements), 0, -max(len(statements) // KILLS, 1)):
        path = released(version)
        assert is_killed(lambda tick, path=path: open_watched(path, tick), point)
        assert_upgraded(path, version)


@needs_fork
def test_three_processes_can_upgrade_at_once(version):
    with ProcessPoolExecutor(3, get_context("fork")) as pool:
        list(pool.map(assert_whole, [released(version)] * 3, ["ana", "ben", "ana"], [version] * 3))
    assert_upgraded("old.db", version)


def test_re_embedding_upgrades_the_copy_and_leaves_the_original_in_its_format(version):
    before = row_counts(released(version))
    reembed("old.db", "copy.db", HashedWords())
    assert_upgraded("copy.db", version)
    assert {name: count for name, count in row_counts("old.db").items() if count or name in before} == before
    with connect_database("old.db") as database:
        assert StoreManager(database, HashedWords()).format.stamp["version"] == version
    assert_upgraded("old.db", version)


def test_an_old_export_that_is_imported_twice_adds_nothing_the_second_time(version):
    with open_sample("new.db", "ana") as memory:
        import_memory(memory, export_of(version, "ana"))
        once = row_counts("new.db")
        report = import_memory(memory, export_of(version, "ana"))
    assert row_counts("new.db") == once
    assert report.added == 0
    assert_whole("new.db", "ana", version)


def test_an_old_answer_takes_its_workflow_and_its_episode(version):
    with open_sample(released(version), "ana") as memory:
        memory.forget(id_of(memory, "I cannot tell."))
        assert "I cannot tell." not in stored(memory)


def write_today(memory):
    """Store a link that format 2 would have meant as an echo, and return the ids at its two ends."""
    source = memory.write_conversational_memory("The gate code is 3141.", "user", "gate")
    request = memory.write_conversational_memory("Translate it.", "user", "translations")
    about = {"metadata": {"to": request}, "sources": [source]}
    return source, memory.write_conversational_memory("Drei eins vier eins.", "assistant", "translations", **about)


def test_an_old_export_leaves_the_links_of_today_s_records_alone(version):
    with open_sample("new.db", "ana") as memory:
        source, translation = write_today(memory)
        import_memory(memory, export_of(version, "ana"))
        memory.forget(source)
        assert memory.find(translation) is None


def test_a_process_that_read_the_old_stamp_does_not_convert_what_was_written_since(version):
    with connect_database(released(version)) as database:
        late = StoreManager(database, HashedWords(), "ana")
        with open_sample("old.db", "ana") as memory:
            source, translation = write_today(memory)
            MemoryManager(late)
            memory.forget(source)
            assert memory.find(translation) is None


def lay_out_as_released(database, version):
    """Put the exports' rows in a database of any kind, as they are, and stamp it with their format."""
    stores = StoreManager(database, HashedWords())
    tables = stores.get_tables()
    for name, (table_name, types) in format_2.OLD_TABLES.items() if version == 2 else ():
        columns = [Column(*each) for each in {"id": ID, "user_id": NAME, **types}.items()]
        seq = Column("seq", Integer, Identity(), primary_key=True)
        tables[name] = Table(database.table_name(table_name), MetaData(), seq, *columns)
        database.create_table(tables[name])
    for user in USERS:
        with stores.for_user(user).transaction():
            for _, line in read_lines(export_of(version, user)):
                if "table" in line:
                    table = tables[line["table"]]
                    database.insert(table, [{"user_id": user, **importing._values(line["row"], table)}])
                else:
                    store = stores.for_user(user).get_all_vector_stores()[line["store"]]
                    store.add_rows([importing._row(line["row"], stores.dimensions)])
    stores.format.amend(version=version)


def test_three_connections_can_upgrade_on_postgresql_after_one_has_failed(version, postgres_url, monkeypatch):
    namespace = f"U{secrets.token_hex(3)}"

    def check(user):
        stamps = PinnedStamps(f"reading {user}", READ_AT)
        with open_memory(postgres_url, user, HashedWords(), namespace=namespace, stamps=stamps) as memory:
            assert_reads_whole(memory, version)

    def fail_for_ben(upgrade):
        if upgrade._scope.user_id == "ben":
            raise KeyboardInterrupt
        upgrade_trash(upgrade)

    with connect_database(postgres_url, namespace=namespace) as database:
        try:
            lay_out_as_released(database, version)
            upgrade_trash = format_2.Upgrade._upgrade_trash
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(format_2.Upgrade, "_upgrade_trash", fail_for_ben)
                check("ana")
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(check, ["ana", "ben", "ana"]))
        finally:
            database.drop_tables()
