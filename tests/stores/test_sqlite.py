"""What is particular to SQLite: files, locks, plans and its keyword index."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from helpers import InvalidInputError, StorageError, connect_database, open_memory, table_ddl
from helpers.course import lesson_memory
from helpers.memory import manager
from helpers.paths import ROOT
from helpers.stores.sqlite import database as sqlite


@pytest.fixture
def database_url(tmp_path):
    return str(tmp_path / "test.db")


def test_with_no_arguments_the_settings_choose_the_file_and_the_user(tmp_path, embeddings, monkeypatch):
    with open_memory(embeddings=embeddings) as memory:
        assert memory.user_id == "default" and (tmp_path / "memory.db").exists()
    monkeypatch.setenv("MEMORY_DATABASE", "new folder/é%20#.db")
    monkeypatch.setenv("MEMORY_USER", "ben")
    with open_memory(embeddings=embeddings) as memory:
        assert memory.user_id == "ben" and (tmp_path / "new folder" / "é%20#.db").exists()


def test_an_in_memory_database_is_shared_by_threads_and_leaves_no_file(tmp_path, embeddings):
    with open_memory(":memory:", "ana", embeddings) as memory, ThreadPoolExecutor(4) as threads:
        list(threads.map(memory.write_knowledge_base, ["one", "two", "three", "four"]))
        assert len(memory.knowledge_base.all()) == 4
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    essay = tmp_path / "essay.txt"
    essay.write_text("My essay. " * 100)
    with pytest.raises(StorageError, match=r"essay\.txt.*not a SQLite database"):
        connect_database(essay)
    assert essay.read_text() == "My essay. " * 100
    for path in (tmp_path, essay / "memory.db"):
        with pytest.raises(StorageError, match="folder"):
            connect_database(path)


@pytest.mark.parametrize("target", ["mysql://ana:hunter2@localhost/x", "ana/hunter2@db:1521/FREEPDB1", " ", 7])
def test_what_is_not_a_path_is_refused_without_its_password(tmp_path, target):
    with pytest.raises(InvalidInputError) as caught:
        connect_database(target)
    assert "hunter2" not in str(caught.value) and list(tmp_path.iterdir()) == []


def test_a_held_lock_stops_writers_with_advice_and_does_not_stop_readers(open_as, database_url, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.01)
    memory = open_as("ana")
    with closing(sqlite3.connect(database_url, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="write lock"):
            memory.write_knowledge_base("red kite")
        assert memory.search("kite") == []


def test_several_can_create_one_database_at_once(open_as):
    with ThreadPoolExecutor(4) as threads:
        memories = list(threads.map(open_as, ["ana"] * 4))
    memories[0].write_knowledge_base("red kite")
    assert all(memory.search("kite") for memory in memories)


def test_a_write_that_returned_survives_a_crash(open_as, database_url, namespace):
    program = f"""
import os
from helpers import open_memory
from tests.support.embeddings import BagOfWords
memory = open_memory({database_url!r}, "ana", BagOfWords(), namespace={namespace!r})
memory.write_knowledge_base("red kite")
os._exit(9)
"""
    assert subprocess.call([sys.executable, "-c", program], cwd=ROOT) == 9
    assert [hit.text for hit in open_as("ana").search("kite")] == ["red kite"]


def test_a_forgotten_text_is_overwritten_in_the_file(memory, tmp_path):
    memory.write_knowledge_base("red kite")
    ids = [*memory.write_knowledge_base("code 7731"), memory.write_conversational_memory("code 7731", "user", "t")]
    memory.search("code", "conversation")
    assert all(map(memory.forget, ids))
    memory.close()
    assert [path.name for path in tmp_path.iterdir() if b"code 7731" in path.read_bytes()] == []


def test_keywords_are_stemmed_and_lose_their_accents(memory):
    ids = memory.write_knowledge_base(["Two rovers landed", "Café Zoë", "arXiv 2310.08560", "a NUL\0here"])
    for query, id in zip(["rover landing", "cafe", "2310.08560", "nul"], ids, strict=True):
        assert [hit.id for hit in memory.search(query, strategy="keyword")] == [id]
    assert memory.get(ids[-1]).text == "a NUL\0here"


def test_namespaces_share_a_file_and_no_records(memory, open_as):
    memory.write_knowledge_base("red kite")
    assert open_as("ana", namespace="other").search("kite") == []
    with pytest.raises(InvalidInputError, match="namespace"):
        open_as("ana", namespace="no spaces")


def test_the_plan_follows_the_indexes_that_exist(memory, database):
    name = memory.conversation.table.name
    sql = f"SELECT content FROM {name} WHERE user_id = 'ana' AND thread_id = 't' ORDER BY timestamp"
    assert f"{name}_THREAD_IX" in " ".join(database.explain(sql))
    database.execute(f"DROP INDEX {name}_THREAD_IX")
    assert f"{name}_THREAD_IX" not in " ".join(database.explain(sql))
    assert database.banner() == f"SQLite {sqlite3.sqlite_version}"


def test_the_ddl_that_lessons_show_runs(memory):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(table_ddl(memory.conversation.table, "sqlite"))
        assert connection.execute(f"SELECT summary_id FROM {memory.conversation.table.name}").fetchall() == []


def test_a_lesson_starts_afresh_with_the_same_ids_unless_it_resumes(embeddings, monkeypatch):
    monkeypatch.setattr(manager, "load_embeddings", lambda: embeddings)
    runs = []
    for resume in (False, False, True, True):
        with lesson_memory("04", resume=resume) as memory:
            memory.write_conversational_memory("hi", "user", "t")
            runs.append(memory.conversation.all())
    assert runs[0] == runs[1] == runs[2][:1] and len(runs[3]) == 3
