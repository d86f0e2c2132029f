"""One SQLite file under strain: many writers at once, a disk that fails, and text that must be gone for good."""

import random
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from helpers import StorageError, connect_database, open_memory
from helpers.paths import ROOT
from helpers.stores.sqlite import database as sqlite

ROUNDS = 5


@pytest.fixture
def database_url(tmp_path):
    return str(tmp_path / "test.db")


def work(writer, reader, name):
    """Each change that `writer` makes must show in the very next read by `reader`."""

    def found(word, kind="knowledge_base"):
        return [hit.id for hit in reader.search(word, kind, strategy="keyword")]

    for round in range(ROUNDS):
        word = f"{name}x{round}"
        kept, dropped = writer.write_knowledge_base([f"{word}kept", f"{word}dropped"], {"by": name})
        assert found(f"{word}dropped") == [dropped]
        writer.knowledge_base.delete(dropped)
        assert found(f"{word}dropped") == [] and found(f"{word}kept") == [kept]
        assert len(reader.search(word, k=99, filter={"by": name}, strategy="vector")) == round + 1
        writer.knowledge_base.store.update_metadata({"shared": {name: round}})
        message = writer.write_conversational_memory(word, "user", name)
        assert found(word, "conversation") == [message]


def test_eight_threads_and_four_processes_meet_no_lock_error_and_no_stale_read(open_as, database_url, namespace):
    program = f"""
import sys
from helpers import open_memory
from tests.support.embeddings import BagOfWords
from tests.stores.test_sqlite_faults import work
memories = [open_memory({database_url!r}, "ana", BagOfWords(), namespace={namespace!r}) for _ in range(2)]
print(flush=True), input()
work(*memories, sys.argv[1])
"""
    memory, other = open_as("ana"), open_as("ana")
    memory.knowledge_base.store.add_texts(["tally"], ids=["shared"])
    pipes = {"cwd": ROOT, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", program, f"p{n}"], **pipes) for n in range(4)]
    for process in processes:
        process.stdout.readline()  # all are ready before any starts
    with ThreadPoolExecutor(12) as threads:
        jobs = [threads.submit(process.communicate, b"\n") for process in processes]
        jobs += [threads.submit(work, (memory, other)[n % 2], memory, f"t{n}") for n in range(8)]
    for job in jobs:
        job.result()
    assert [process.returncode for process in processes] == [0] * 4
    assert len(memory.search("tally", k=999, strategy="vector")) == 12 * ROUNDS + 1
    assert len(memory.conversation.all()) == 12 * ROUNDS
    assert list(memory.knowledge_base.get("shared").metadata.values()) == [ROUNDS - 1] * 12  # no update was lost


def test_a_batch_that_the_disk_has_no_room_for_says_why_and_stores_none_of_it(memory):
    def pragma(setting):
        with memory.stores.database.cursor(write=False) as cursor:  # one thread always gets the same connection
            cursor.execute(f"PRAGMA {setting}")

    kept = memory.write_knowledge_base("red kite")
    pragma("max_page_count = 1")  # which gives SQLite's own SQLITE_FULL
    with pytest.raises(StorageError, match=r"test\.db.*Free some disk space"):
        memory.write_knowledge_base(["small kite", "kite " * 50_000])
    with pytest.raises(StorageError, match="Free some disk space"):
        memory.write_conversational_memory("kite " * 50_000, "user", "t")
    assert [hit.id for hit in memory.search("kite")] == kept
    pragma("max_page_count = 100000")
    memory.write_knowledge_base("kite " * 50_000)
    assert len(memory.search("kite")) == 2


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:-80_000] + b"?" * 80_000])
def test_a_damaged_file_says_so(tmp_path, embeddings, damage):
    with open_memory(path := tmp_path / "test.db", "ana", embeddings) as memory:
        memory.write_knowledge_base([f"kite {number}" for number in range(100)])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StorageError, match=r"test\.db.*damaged"), open_memory(path, "ana", embeddings) as memory:
        memory.search("kite")


# Erasing


def bytes_on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.glob("test.db*"))


@pytest.mark.parametrize("small_file", [sqlite.SMALL_FILE, 0], ids=["rewritten", "large"])
def test_deleted_and_replaced_text_is_in_no_file_while_others_have_it_open(open_as, tmp_path, monkeypatch, small_file):
    monkeypatch.setattr(sqlite, "SMALL_FILE", small_file)
    store, other = open_as("ana").knowledge_base.store, open_as("ana")
    store.add_texts(["zanzibar " * 5000, "zanzibar", "red kite"], [{}, {"at": "zanzibar"}, {}], ids=["a", "b", "c"])
    assert other.search("zanzibar")
    store.delete(["a"])
    store.add_texts(["tax form"], ids=["b"])
    store.database.erase_traces()
    assert b"zanzibar" not in (left := bytes_on_disk(tmp_path)) and b"red kite" in left


@pytest.mark.parametrize(("small_file", "thorough"), [(sqlite.SMALL_FILE, False), (0, True)])
def test_copies_that_moving_rows_left_behind_go_too(tmp_path, monkeypatch, small_file, thorough):
    monkeypatch.setattr(sqlite, "SMALL_FILE", small_file)
    choose = random.Random(0)
    with connect_database(tmp_path / "test.db") as database:
        with database.cursor() as cursor:
            cursor.execute("CREATE TABLE notes (seq INTEGER PRIMARY KEY, text TEXT UNIQUE)")
            for seq in choose.sample(range(6000), 6000):
                cursor.execute("INSERT INTO notes VALUES (?, ?)", (seq, f"<{seq}>" + "x" * choose.randrange(400)))
            cursor.execute("DELETE FROM notes WHERE seq % 4 = 0")
        database.erase_traces(thorough=thorough)
        left = {int(seq) for seq in re.findall(rb"<(\d+)>", bytes_on_disk(tmp_path))}
    assert left == {seq for seq in range(6000) if seq % 4}


def test_a_reader_that_blocks_erasing_is_reported_and_a_second_call_finishes(memory, database_url, monkeypatch):
    monkeypatch.setattr(sqlite, "READER_WAIT_SECONDS", 0)
    database, ids = memory.stores.database, memory.write_knowledge_base("zanzibar")
    with closing(sqlite3.connect(database_url, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM sqlite_master").fetchall()
        memory.knowledge_base.store.delete(ids)
        with pytest.raises(StorageError, match=r"deleted, but copies remain.*erase_traces"):
            database.erase_traces()
        assert memory.search("zanzibar") == []
        reader.execute("COMMIT")
        database.erase_traces()
        assert b"zanzibar" not in bytes_on_disk(database.path.parent)
