"""Units of work on SQLite: what they commit, what they see, and how many statements they take."""

import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from helpers import StorageError, StoreManager, connect_database
from helpers.stores.sqlite import cache as sqlite_cache
from helpers.stores.sqlite import database as sqlite


class ChangeOfMindError(Exception):
    pass


@pytest.fixture(params=["test.db"])
def stores(request, tmp_path, embeddings):
    with connect_database(request.param if request.param == ":memory:" else tmp_path / request.param) as database:
        yield StoreManager(database, embeddings, "ana")


@pytest.fixture
def store(stores):
    return stores.get_fact_store()


in_memory_too = pytest.mark.parametrize("stores", ["test.db", ":memory:"], indirect=True)


def in_another_thread(action):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(action).result()


def found(store, query="kite"):
    """The texts that a hybrid search finds, by id. Counting and both single searches must agree with it."""
    texts = {document.id: document.page_content for document, _ in store.rank(query, 999)}
    assert store.count() == len(texts)
    assert set(store.matching(query, 999)) == {id for id, text in texts.items() if query in text}
    assert {id for id, cosine in store.nearest(query, 999).items() if cosine > 0.999} == {
        id for id, text in texts.items() if text == query
    }
    return texts


@contextmanager
def statements(database):
    """The SQL that this thread's unit runs. SQLite repeats a statement for each trigger, which is counted once."""
    seen = []
    with database.cursor(write=False) as cursor:
        connection = cursor.connection
    connection.set_trace_callback(lambda sql: sql.startswith("--") or seen[-1:] == [sql] or seen.append(sql))
    yield seen
    connection.set_trace_callback(None)


@in_memory_too
def test_tables_and_vectors_commit_or_roll_back_together(stores, store):
    def write():
        stores.database.execute("INSERT INTO jots VALUES (1)")
        store.add_texts(["kite"], ids=["new"])
        store.delete(["old"])
        assert found(store) == {"new": "kite"}

    stores.database.execute("CREATE TABLE jots (n)")
    store.add_texts(["tax"], ids=["old"])
    with pytest.raises(ChangeOfMindError), stores.transaction():
        write()
        raise ChangeOfMindError
    assert found(store) == {"old": "tax"}
    assert stores.database.query("SELECT n FROM jots") == []
    with stores.transaction():
        write()
    assert found(store) == {"new": "kite"}
    assert stores.database.query("SELECT n FROM jots") == [{"n": 1}]


def test_a_row_that_was_rolled_back_is_seen_by_nobody_even_when_its_seq_is_used_again(stores, store):
    with pytest.raises(ChangeOfMindError), stores.transaction():
        store.add_texts(["kite"], ids=["secret"])
        assert found(store) == {"secret": "kite"}
        assert in_another_thread(lambda: found(store)) == {}
        raise ChangeOfMindError
    store.add_texts(["tax"], ids=["later"])
    assert found(store) == {"later": "tax"}


@pytest.mark.parametrize("deleted", [[], ["0"], list("0123456789")])
@pytest.mark.parametrize("cached_before", [True, False])
def test_a_snapshot_keeps_its_view_when_another_thread_moves_the_cache_on(stores, store, deleted, cached_before):
    def change():
        store.delete(deleted)
        store.add_texts(["kite"], ids=["new"])
        return found(store)

    before = dict.fromkeys("0123456789", "kite")
    store.add_texts(before.values(), ids=list(before))
    if cached_before:
        found(store)
    with stores.snapshot():
        stores.database.query("SELECT * FROM STATE_MEMORY")  # the snapshot begins at its first read
        after = in_another_thread(change)
        assert found(store) == before
    assert set(after) == {*before, "new"} - {*deleted}
    assert found(store) == after


@in_memory_too
def test_threads_that_write_roll_back_and_search_always_see_a_whole_state(stores, store, monkeypatch):
    monkeypatch.setattr(sqlite_cache, "RECENT_ROWS", 2)

    def work(seed):
        choose = random.Random(seed)
        for _ in range(15):
            pair = choose.randrange(8)
            with suppress(ChangeOfMindError), stores.transaction():
                text = choose.choice(["kite", "tax", "doomed kite"])
                store.add_texts([text], ids=[f"{pair}a"])
                assert found(store)[f"{pair}a"] == text
                store.add_texts([text], ids=[f"{pair}b"])
                if "doomed" in text:
                    raise ChangeOfMindError
            with stores.snapshot():
                rows = stores.database.query("SELECT id, text FROM FACT_MEMORY")
                texts = found(store)
            assert texts == {row["id"]: row["text"] for row in rows}
            assert all(texts[f"{id[0]}a"] == texts[f"{id[0]}b"] != "doomed kite" for id in texts)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


def test_a_unit_that_sqlite_gave_up_cannot_go_on_or_seem_to_commit(stores, store):
    with pytest.raises(StorageError, match="undid this whole transaction"), stores.transaction():
        store.add_texts(["kite"], ids=["a"])
        found(store)
        with suppress(StorageError), stores.database.cursor() as cursor:
            cursor.execute("INSERT OR ROLLBACK INTO FACT_MEMORY (id) VALUES (NULL)")  # as a full disk may
    store.add_texts(["tax"], ids=["b"])
    assert found(store) == {"b": "tax"}


def test_a_snapshot_refuses_to_write(stores, store):
    with pytest.raises(StorageError, match="only reads"), stores.snapshot():
        store.add_texts(["kite"])


def test_erasing_traces_inside_a_unit_happens_once_it_has_committed(stores, store, tmp_path):
    store.add_texts(["zanzibar"], ids=["a"])
    with stores.transaction():
        store.delete(["a"])
        stores.database.erase_traces()
    assert not any(b"zanzibar" in path.read_bytes() for path in tmp_path.glob("test.db*"))


def test_a_snapshot_checks_all_caches_in_two_statements_and_a_search_takes_one(stores):
    every = list(stores.get_all_vector_stores().values())
    for store in every[:4]:
        store.add_texts([f"kite {n}" for n in range(100)], ids=[str(n) for n in range(100)])
        store.rank("kite")
        store.add_texts(["red kite"], ids=["7"])
    with stores.snapshot(), statements(stores.database) as seen:
        assert [store.count() for store in every] == [100] * 4 + [0] * 6
        assert len(seen) == 2
        for store in every:
            assert len(store.rank("red kite", 3)) == min(3, store.count())
        assert len(seen) == 2 + 4


def test_reads_and_writes_by_id_take_one_statement_and_load_no_cache(stores, store):
    ids = [str(n) for n in range(200)]
    rows = store.embed_rows(["kite"] * 200, ids=ids)
    with stores.transaction(), statements(stores.database) as seen:
        store.add_rows(rows)
        assert len(store.get_by_ids(ids)) == len(list(store.rows(ids))) == 200
        assert store.delete(ids[1:])
    assert len(seen) == 4
    assert stores.database.cache.nbytes == 0


def test_opening_a_complete_database_takes_no_write_lock(stores, embeddings, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.01)
    stores.get_fact_store().add_texts(["kite"])
    with closing(sqlite3.connect(stores.database.path, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with connect_database(stores.database.path) as database:
            assert StoreManager(database, embeddings, "ana").get_fact_store().count() == 1


def test_opening_another_user_needs_no_database(stores):
    stores.database.close()
    assert stores.for_user("ben").get_all_vector_stores()["FACT_MEMORY"].user_id == "ben"


@pytest.mark.parametrize("limit", [("MAX_CACHE_BYTES", 60_000), ("MAX_CACHED_USERS", 4)])
def test_the_cache_is_bounded_and_a_huge_user_who_keeps_searching_stays_in_it(stores, store, monkeypatch, limit):
    monkeypatch.setattr(sqlite_cache, *limit)
    cache = stores.database.cache
    store.add_texts(["kite"] * 500)
    store.rank("kite")
    [huge] = cache.of_user("ana").values()
    assert huge.nbytes > 60_000
    for number in range(20):
        small = store.for_user(number)
        small.add_texts(["kite"], ids=[f"of {number}"])
        assert found(small) == {f"of {number}": "kite"}
        assert len(stores.for_user("ana").get_fact_store().rank("kite")) == 4
    assert list(cache.of_user("ana").values()) == [huge]
    assert cache.nbytes - huge.nbytes <= 60_000
    assert cache.of_user("19")
    assert not cache.of_user("0")
    assert found(store.for_user(0)) == {"of 0": "kite"}
