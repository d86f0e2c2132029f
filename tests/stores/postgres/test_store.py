"""What is particular to PostgreSQL. Behaviour that the databases share is in the contract suite."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from helpers import FormatError, StorageError, connect_database, create_tool_log_table, open_memory, safe_create_index
from helpers.stores.vectors import Row


@contextmanager
def statements_of(database):
    sent = []

    def record(connection, cursor, statement, binds, *_):
        sent.append((statement, binds))

    event.listen(database.engine, "before_cursor_execute", record)
    yield sent
    event.remove(database.engine, "before_cursor_execute", record)


def by_keyword(store, query):
    return [found.id for found, _ in store.rank(query, strategy="keyword")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.sets(st.text("\0\1\2aB é\\\"'{},%", min_size=1, max_size=4).filter(str.strip), min_size=1, max_size=8))
def test_awkward_texts_stay_distinct_and_sort_by_code_point(notes, texts):
    notes.clear()
    texts = sorted(texts)
    notes.add_texts(texts, [{"v": text} for text in texts], ids=texts)
    assert [(row.id, row.text, row.metadata["v"]) for row in notes.rows()] == [(text,) * 3 for text in texts]
    assert [found.id for found in notes.documents({"v": texts[0]})] == texts[:1]
    assert [found.id for found in notes.documents({"v": {"$gt": texts[0]}})] == texts[1:]


def test_users_whose_ids_differ_by_a_nul_are_apart_in_tables(postgres, postgres_url, embeddings):
    users = ["a", "a\0", "a\1\1", "B", "\0" * 255]
    for user in users:
        with open_memory(postgres_url, user, embeddings, namespace=postgres.namespace) as memory:
            assert memory.conversation.all() == []
            assert memory.get(memory.write_conversational_memory(user, "user", user)).content == user
    rows = postgres.query(f"SELECT user_id FROM {postgres.table_name('CONVERSATIONAL_MEMORY')} ORDER BY user_id")
    assert [row["user_id"] for row in rows] == sorted(users)


def test_the_longest_names_stay_distinct(postgres, postgres_url, embeddings):
    with connect_database(postgres_url, namespace=f"{postgres.namespace}_".ljust(40, "n")) as database:
        for _ in range(2):
            first, second = (database.vector_store("t" * 59 + end, embeddings, "ana", embeddings.size) for end in "ab")
            table = create_tool_log_table(database, "t" * 60)
        first.add_texts(["kite"])
        assert (first.count(), second.count(), safe_create_index(first).created) == (1, 0, True)
        assert len(database.query("SELECT 1 FROM pg_indexes WHERE tablename = :name", name=table.name)) == 3
        assert len(database.drop_tables()) == 3


def test_many_can_open_a_new_database_at_once(postgres, postgres_url, embeddings):
    def open_and_write(user):
        with open_memory(postgres_url, user, embeddings, namespace=postgres.namespace) as memory:
            memory.write_knowledge_base("kite")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(open_and_write, "abcd"))
    assert postgres.vector_users("SEMANTIC_MEMORY") == list("abcd")


def test_another_dimension_is_refused(postgres, notes, embeddings):
    with pytest.raises(FormatError, match=f"{embeddings.size} dimensions"):
        postgres.vector_store("notes", embeddings, "ana", 4)


def test_a_unit_that_carries_on_after_a_failed_statement_does_not_seem_to_commit(postgres, notes):
    with pytest.raises(StorageError, match="could not commit"), postgres.unit_of_work("ana"):
        notes.add_texts(["kite"])
        with pytest.raises(StorageError, match="missing"):
            postgres.query("SELECT 1 FROM nowhere")
    assert notes.count() == 0


def test_a_unit_that_reads_sees_one_snapshot_and_another_users_writer_does_not_wait(postgres, notes):
    with ThreadPoolExecutor(1) as other:
        with postgres.unit_of_work("ana", write=False):
            assert notes.count() == 0
            other.submit(notes.add_texts, ["kite"]).result()
            assert notes.count() == 0
        with postgres.unit_of_work("ben"):
            other.submit(notes.add_texts, ["wine"]).result()
    assert notes.count() == 2


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Two rovers landed", "ROVER"),
        ("Les cafés ferment", "cafe"),
        ("我住在东京附近", "东京"),
        ("ฉันชอบกินข้าวผัด", "ข้าว"),
        ("मुझे दाल पसंद है", "दाल"),
        ("Я живу в Москве", "москве"),
        ("<kite>ana@example.com", "kite"),
        ("launch 🚀", "🚀"),
    ],
)
def test_keywords_are_found_in_any_script(notes, text, query):
    notes.add_texts([text, "something else, दिल"], ids=["wanted", "other"])
    assert by_keyword(notes, query)[0] == "wanted"


def test_a_rare_word_wins_and_another_user_changes_no_score(notes):
    notes.add_texts(["Enceladus ocean", "Enceladus plume", "Enceladus flyby", "Flyby E21 went by"], ids=list("abcd"))
    before = notes.matching("Enceladus E21", 4)
    assert max(before, key=before.get) == "d"
    notes.for_user("ben").add_texts(["E21"] * 20)
    assert notes.matching("Enceladus E21", 4) == before


def test_a_text_with_more_words_than_a_tsvector_holds_is_stored_whole(notes):
    text = " ".join(f"w{number} " * 5 for number in range(80_000))
    notes.add_texts([text], ids=["long"], embed_as=["long"])
    assert notes.get_by_ids(["long"])[0].page_content == text
    assert by_keyword(notes, "w49999") == ["long"]


def test_a_filter_can_list_more_values_than_a_statement_has_binds(notes):
    notes.add_texts(["kite", "wine"], [{"n": 69_999}, {"n": -1}], ids=["a", "b"])
    assert [found.id for found in notes.documents({"n": {"$in": list(range(70_000))}})] == ["a"]


def test_a_hybrid_search_is_one_statement_and_another_user_costs_none(postgres, notes):
    notes.add_texts(["red kite", "tax form"])
    with statements_of(postgres) as sent:
        assert notes.for_user("ana").rank("kite", 1)[0][0].page_content == "red kite"
    assert len(sent) == 1


def test_a_search_of_a_table_without_statistics_reads_each_row_only_a_few_times(postgres, embeddings):
    def rows_read(step):
        own = step["Actual Rows"] * step["Actual Loops"] if "Relation Name" in step else 0
        return own + sum(map(rows_read, step.get("Plans", [])))

    store = postgres.vector_store("many", embeddings, "ana", 8)
    store.add_rows([Row(str(n), "red kite", {}, np.ones(8)) for n in range(300)])
    with statements_of(postgres) as sent:
        store.rank("red kite", strategy="keyword")
    [(sql, binds)] = sent
    with postgres.transaction(write=False) as connection:
        [report] = connection.exec_driver_sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", binds).scalar()
    assert rows_read(report["Plan"]) < 4 * 300


def test_a_search_through_the_index_still_fills_k(postgres, embeddings):
    vectors = np.random.default_rng(0).normal(size=(600, 8))
    store = postgres.vector_store("many", embeddings, "ana", 8)
    store.add_rows([Row(str(n), "", {"rare": n % 100 == 0}, vector) for n, vector in enumerate(vectors)])
    safe_create_index(store)
    with postgres.unit_of_work("ana"), postgres.transaction() as connection:
        # Make the planner choose the index, and make the index give up early, as both happen on a large table.
        connection.exec_driver_sql("SET LOCAL enable_sort = off; SET LOCAL hnsw.max_scan_tuples = 1")
        with statements_of(postgres) as sent:
            found = store.similarity_search_by_vector(vectors[0].tolist(), 6, {"rare": True})
        [(sql, binds)] = sent
        plan = "\n".join(connection.exec_driver_sql(f"EXPLAIN ANALYZE {sql}", binds).scalars())
    assert "hnsw_ix" in plan
    assert sorted(int(each.id) for each in found) == list(range(0, 600, 100)) and found[0].id == "0"


def test_erasing_traces_vacuums_and_a_thorough_one_rewrites_the_file(postgres, notes):
    def file_holds(word):
        postgres.execute("CHECKPOINT")
        file = "SELECT pg_read_binary_file(pg_relation_filepath(:table)) AS bytes"
        return word.encode() in postgres.query(file, table=notes.table_name)[0]["bytes"]

    notes.add_texts(["quokkaz", "kite"], ids=["a", "b"])
    notes.delete(["a"])
    assert file_holds("quokkaz")
    postgres.erase_traces()
    assert postgres.query("SELECT pg_stat_get_vacuum_count(CAST(:t AS regclass)) AS n", t=notes.table_name)[0]["n"] == 1
    postgres.erase_traces(thorough=True)
    assert file_holds("kite") and not file_holds("quokkaz")
    assert postgres.query("SHOW statement_timeout") == [{"statement_timeout": "2min"}]
