"""One ranking over several stores, and the views that let one process serve many users."""

import pytest

from helpers import InvalidInputError, StoreManager, open_memory
from helpers.stores.vectors import rank_stores


@pytest.fixture
def handbook(store, user):
    return store.for_user(user("handbook"))


def test_embedding_rows_stores_nothing_until_they_are_added(store):
    rows = store.embed_rows(["red kite", "tax form"], [{"n": 1}, {}], ids=["a", None], embed_as=["bird", "tax form"])
    assert [row.embed_as for row in rows] == ["bird", None]
    assert store.count() == 0
    store.add_rows(rows)
    assert [found.id for found in store.similarity_search("bird", 1)] == ["a"]
    assert store.get_by_ids([rows[1].id])[0].page_content == "tax form"


@pytest.mark.parametrize(
    ("strategy", "parts"), [("hybrid", ["meaning", "keywords"]), ("vector", ["meaning"]), ("keyword", ["keywords"])]
)
def test_several_stores_give_one_ranking_in_which_an_id_appears_once(store, handbook, strategy, parts):
    store.add_texts(["red kite", "tax form"], [{"by": "ana"}, {}], ids=["both", "tax"])
    handbook.add_texts(["red kite", "a kite string for sale"], ids=["both", "string"])
    ranking = rank_stores([store, handbook], "red kite", 2, strategy=strategy)
    assert [(ranked.document.id, ranked.store) for ranked in ranking] == [("both", store), ("string", handbook)]
    assert ranking[0].document.metadata == {"by": "ana"}
    assert list(ranking[0].parts) == parts


def test_a_filter_applies_to_every_store(store, handbook):
    for each in (store, handbook):
        each.add_texts(["red kite", "kite"], [{"year": 2020}, {"year": 2026}])
    ranking = rank_stores([store, handbook], "kite", 9, {"year": 2026})
    assert [ranked.document.page_content for ranked in ranking] == ["kite", "kite"]


@pytest.mark.parametrize("strategy", ["hybrid", "keyword"])
def test_a_tiny_store_and_a_large_one_score_as_one_store_would(store, handbook, user, strategy):
    own = {"mine": "refund policy for kites"}
    shared = {f"page{n}": f"policy page {'word ' * n}" for n in range(30)} | {"theirs": "refund policy for kites"}
    merged = store.for_user(user("merged"))
    for each, texts in ((store, own), (handbook, shared), (merged, own | shared)):
        each.add_texts(texts.values(), ids=list(texts))

    def scores(stores):
        ranking = rank_stores(stores, "refund policy", 40, strategy=strategy)
        return {ranked.document.id: sum(ranked.parts.values()) for ranked in ranking}

    apart = scores([store, handbook])
    assert apart["mine"] == pytest.approx(apart["theirs"])
    assert apart == pytest.approx(scores([merged]), abs=1e-5)


def test_empty_stores_and_empty_questions_find_nothing(store, handbook):
    handbook.add_texts(["red kite"], ids=["a"])
    assert [ranked.document.id for ranked in rank_stores([store, handbook], "kite", 3)] == ["a"]
    assert rank_stores([], "kite", 3) == rank_stores([handbook], " ", 3) == rank_stores([handbook], "kite", 0) == []


def test_another_users_stores_share_the_embedder_and_no_documents(database, embeddings, user):
    ana = StoreManager(database, embeddings, user("ana"))
    ana.get_fact_store().add_texts(["red kite"])
    ben = ana.for_user(user("ben"))
    assert ben.embeddings is ana.embeddings
    assert ben.get_fact_store().rank("kite") == []
    assert {store.user_id for store in ben.get_all_vector_stores().values()} == {user("ben")}
    assert ben.for_user(user("ana")).get_fact_store().count() == 1
    with pytest.raises(InvalidInputError, match="user_id"):
        ana.for_user("")


def test_portable_keywords_give_the_scores_of_sqlite_on_every_database(memory, embeddings):
    texts = ["Rovers land near the crater", "A rover, a rover and a café", "Flyby E21 of Enceladus", "Nothing else"]
    memory.stores.use_portable_keywords()
    with open_memory(":memory:", "ana", embeddings) as native:
        stores = [each.stores.get_knowledge_base_store() for each in (memory, native)]
        for store in stores:
            store.add_texts(texts, [{"n": n} for n in range(4)], ids=list("abcd"))
        for filter in (None, {"n": {"$gt": 0}}):
            ours, theirs = (store.matching("rover cafe E21", 9, filter) for store in stores)
            assert len(ours) == (2 if filter else 3) and ours == pytest.approx(theirs)
            ours, theirs = ({d.id: score for d, score in store.rank("rover cafe E21", 9, filter)} for store in stores)
            assert list(ours) == list(theirs) and ours == pytest.approx(theirs, abs=1e-5)
