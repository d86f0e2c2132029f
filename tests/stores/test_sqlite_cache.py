"""The cache behind SQLite's searches must give the answers of a fresh read, whoever wrote last."""

import math
import random

import pytest

from helpers import connect_database
from helpers.stores.sqlite import cache as sqlite_cache
from helpers.stores.sqlite.bm25 import terms

WORDS = ["kite", "kites", "red", "tax", "form", "wine", "train", "moon"]


@pytest.fixture
def open_store(tmp_path, embeddings):
    with connect_database(tmp_path / "test.db") as database:
        yield lambda user="ana": database.vector_store("notes", embeddings, user, embeddings.size)


def uncached_answers(store, *question):
    """The answers of a second opening of the file, which has a cache of its own."""
    with connect_database(store.database.path) as database:
        return answers(database.vector_store("notes", store.embeddings, store.user_id, store.dimensions), *question)


def answers(store, query, filter):
    return store.count(), store.documents(filter), store.matching(query, 999, filter), store.nearest(query, 999, filter)


@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_the_cache_agrees_with_a_fresh_one(open_store, monkeypatch, seed):
    monkeypatch.setattr(sqlite_cache, "BLOCK_ROWS", 8)
    monkeypatch.setattr(sqlite_cache, "RECENT_ROWS", 4)
    choose, cached = random.Random(seed), open_store()
    writers = [cached, open_store(), open_store("ben")]
    for _ in range(120):
        writer, ids = choose.choice(writers), [str(choose.randrange(90)) for _ in range(choose.choice([1, 1, 2, 12]))]
        texts = [" ".join(choose.choices(WORDS, k=choose.randrange(6))) for _ in ids]
        match choose.choices(["add", "delete", "update", "clear"], [30, 8, 8, 1])[0]:
            case "add":
                writer.add_texts(texts, [{"n": choose.randrange(4)} for _ in ids], ids=ids)
            case "delete":
                writer.delete(ids)
            case "update":
                writer.update_metadata({id: {"n": choose.randrange(4)} for id in ids})
            case "clear":
                writer.clear()
        if choose.random() < 0.3:
            cached.count()  # it learns of rows that may be gone before their vectors are read
            continue
        question = " ".join(choose.sample(WORDS, 2)), choose.choice([None, {"n": {"$gte": 2}}, {"n": {"$ne": 1}}])
        found, expected = answers(cached, *question), uncached_answers(cached, *question)
        assert found[:2] == expected[:2]
        assert found[2:] == tuple(pytest.approx(scores, abs=1e-6) for scores in expected[2:])


def test_more_deletions_than_the_log_holds_are_noticed(open_store):
    ana, ben = open_store(), open_store("ben")
    ana.add_texts(["red kite"] * 10, ids=list("abcdefghij"))
    assert len(ana.matching("kite", 99)) == 10
    open_store().delete(["a"])
    ben.add_texts(["tax"] * 1100)
    ben.clear()
    assert sorted(ana.matching("kite", 99)) == list("bcdefghij")
    assert ana.database.query("SELECT count(*) AS n FROM NOTES_DELETIONS") == [{"n": 1000}]


def test_a_search_after_a_change_reads_only_what_is_new(open_store, monkeypatch):
    store, read, stack = open_store(), [], sqlite_cache.stack
    monkeypatch.setattr(sqlite_cache, "stack", lambda blobs, *more: read.append(len(blobs)) or stack(blobs, *more))
    ids = store.add_texts(["red kite"] * 100)
    for change in (store.count, lambda: store.add_texts(["tax"], ids=ids[:1]), lambda: store.delete(ids[1:3])):
        change()
        store.rank("kite")
    assert read == [100, 1]


def test_an_interrupted_search_leaves_the_next_one_right(open_store, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    store = open_store()
    store.add_texts(["red kite"], ids=["a"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sqlite_cache, "Postings", interrupt)
        store.rank("kite")
    store.add_texts(["kite"], ids=["b"])
    assert sorted(store.matching("kite", 5)) == ["a", "b"]


def test_keyword_scores_are_bm25_over_this_users_documents_alone(open_store):
    open_store("ben").add_texts(["kite"] * 5)
    store = open_store()
    store.add_texts(["kite kites red", "red wine", "tax"], ids=["a", "b", "c"])

    def bm25(count, holders, length):
        rarity = math.log(1 + (3 - holders + 0.5) / (holders + 0.5))
        return rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length / 2))

    assert store.matching("red kite", 5) == pytest.approx({"a": bm25(2, 1, 3) + bm25(1, 2, 3), "b": bm25(1, 2, 2)})


def test_stored_terms_never_change_and_do_not_depend_on_the_rest_of_the_text():
    assert terms("Rovers landed").tolist() == [3498588407, 2818627032]
    plain = "".join(f"a{chr(code)}B" for code in range(128))
    assert terms(f"{plain} é").tolist() == terms(f"{plain} e").tolist()
