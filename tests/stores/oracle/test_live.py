"""What only a real server can confirm. Behaviour that SQLite shares is in the contract suite."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import oracledb
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from helpers import open_memory
from helpers.errors import FormatError, StorageError
from helpers.stores.connect import connect_database
from helpers.stores.indexes import safe_create_index
from helpers.stores.oracle import connection as oracle_connection
from helpers.stores.oracle import vectors as oracle_vectors
from helpers.stores.oracle.connection import parse_address
from helpers.stores.oracle.statements import TEXT_OPERATORS, vector_search_sql
from helpers.stores.tables import create_conversational_history_table
from tests.support.relay import Relay

URL = os.environ.get("MEMORY_TEST_ORACLE", "")
pytestmark = pytest.mark.skipif(not URL, reason="needs a live Oracle: run `python course.py test --oracle`")

EMBEDDINGS = DeterministicFakeEmbedding(size=8)
LONG = "Ünïcode 🚀 " * 20_000


@pytest.fixture
def live():
    with connect_database(URL, namespace=f"L{uuid.uuid4().hex[:8]}") as database:
        yield database
        database.drop_tables(nested=True)


@pytest.fixture
def ana(live):
    return live.vector_store("notes", EMBEDDINGS, "ana", 8)


def ids(store, query):
    return [found.id for found, _ in store.rank(query, strategy="keyword")]


def test_the_banner_and_a_plain_connection(live):
    assert "Oracle" in live.banner()
    with oracledb.connect(**live.connect_arguments()) as connection:
        connection.ping()


def test_a_wrong_password_is_explained():
    address = parse_address(URL)
    with pytest.raises(StorageError, match=r"ORA-01017.*Check the user"):
        connect_database(f"oracle://nobody_{uuid.uuid4().hex[:8]}:wrong@{address.dsn}")


def test_long_empty_and_awkward_values_survive_an_insert_and_an_update(ana):
    metadata = {"f": 2.0, "huge": 1e300, "tiny": 1e-300, "big": 10**50, "": None, "k" * 300: "", "long": LONG}
    for texts in ([LONG, "", "short"], ["", "short", LONG]):
        ana.add_texts(texts, [metadata] * 3, ids=["a", "b", "c"])
        found = ana.get_by_ids(["a", "b", "c"])
        assert [(each.page_content, repr(each.metadata)) for each in found] == [(t, repr(metadata)) for t in texts]


def test_several_long_values_fit_in_one_row(live):
    with open_memory(URL, "ana", EMBEDDINGS, namespace=live.namespace.rpartition("_")[2]) as memory:
        entry = memory.get(memory.write_tool_log("tool", {"text": LONG}, LONG, "trip", "error", LONG))
    assert (entry.arguments, entry.result, entry.error) == ({"text": LONG}, LONG, LONG)


def test_filters_keep_types_apart(ana):
    values = {"int": 2, "text": "2", "true": True, "one": 1, "empty": "", "list": [5, "2"], "null": None}
    ana.add_texts(list(values), [{"_v": value} for value in values.values()], ids=list(values))
    for wanted, expected in [(2, {"int"}), ("2", {"text", "list"}), (True, {"true"}), ("", {"empty"})]:
        assert {each.id for each in ana.documents({"_v": wanted})} == expected
        assert {each.id for each in ana.documents({"_v": {"$ne": wanted}})} == set(values) - expected


def test_a_refused_row_leaves_none_of_its_batch(live, ana, monkeypatch):
    monkeypatch.setattr(oracle_vectors, "BATCH_SIZE", 2)
    live.execute(f'ALTER TABLE "{ana.table_name}" ADD CHECK (text IS NOT NULL)')
    with pytest.raises(StorageError, match="ORA-02290"):
        ana.add_texts(["one", "two", "", "four", "five"], ids=list("abcde"))
    assert ana.count() == 0


def test_writers_can_race_for_one_id(ana):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: ana.add_texts([f"version {number}"], ids=["a"]), range(12)))
    assert ana.count() == 1


def test_a_users_writing_units_take_turns_and_a_failed_one_leaves_nothing(live, ana):
    def add_one(_):
        with live.unit_of_work("ana"):
            ana.add_texts(["text"], ids=[str(ana.count())])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(12)))
    with pytest.raises(KeyError), live.unit_of_work("ana"):
        ana.clear()
        raise KeyError
    assert ana.count() == 12


def test_a_rare_keyword_outranks_a_common_one(ana):
    ana.add_texts([f"Enceladus note {number}" for number in range(20)])
    ana.add_texts(["Flyby E21"], ids=["rare"])
    assert ids(ana, "Enceladus E21")[0] == "rare"


def test_erasing_traces_removes_deleted_words_from_the_keyword_index(live, ana):
    if not live.has_oracle_text:
        pytest.skip("this server has no Oracle Text")
    tokens = f'SELECT token_text FROM "DR${ana.table_name}_TEXT_IX$I"'
    ana.add_texts(["quokka", "kite"], ids=["a", "b"])
    assert {"token_text": "QUOKKA"} in live.query(tokens)
    ana.delete(["a"])
    live.erase_traces()
    assert {"token_text": "QUOKKA"} not in live.query(tokens)


def test_a_statement_that_waits_for_a_lock_is_cancelled(live, ana, monkeypatch):
    ana.add_texts(["one"])
    monkeypatch.setattr(oracle_connection, "STATEMENT_SECONDS", 3)
    delete = f'DELETE FROM "{ana.table_name}"'
    with connect_database(URL) as hurried, live.cursor(write=False) as holder:
        holder.execute(delete)
        with pytest.raises(StorageError, match=r"DPY-4024|DPY-4011"):
            hurried.execute(delete)
        assert hurried.banner()


def test_a_vector_of_zeros_scores_zero(live, embeddings, monkeypatch):
    monkeypatch.setattr(embeddings, "embed_query", lambda text: [float(len(text))] * embeddings.size)
    store = live.vector_store("zeros", embeddings, "ana", embeddings.size)
    store.add_texts(["", "kite"], ids=["a", "b"])
    ranked = store.rank("kite", strategy="vector")
    assert [(found.id, round(score, 3)) for found, score in ranked] == [("b", 1), ("a", 0)]


def test_another_dimension_is_refused(live, ana):
    with pytest.raises(FormatError, match="8 dimensions"):
        live.vector_store("notes", DeterministicFakeEmbedding(size=4), "ana", 4)


def test_oracle_text_sees_each_commit_stems_words_and_ignores_operators(live, ana):
    if not live.has_oracle_text:
        pytest.skip("this server has no Oracle Text")
    ana.add_texts(["Two rovers landed near the crater"], ids=["a"])
    assert ids(ana, "rover") == ids(ana, "near") == ids(ana, "NOT crater} ACCUM {%") == ["a"]
    assert all(ids(ana, f"{word} rover") == ["a"] for word in TEXT_OPERATORS)
    ana.add_texts(["A telescope"], ids=["a"])
    assert (ids(ana, "rover"), ids(ana, "telescope")) == ([], ["a"])


@pytest.mark.parametrize("kind", ["hnsw", "ivf"])
def test_an_index_is_built_once_used_and_kept_up_to_date(live, ana, kind):
    live.vector_store("notes", EMBEDDINGS, "ben", 8).add_texts([f"note {number}" for number in range(1000)])
    ana.add_texts(["one", "two"], ids=["a", "b"])
    try:
        report = safe_create_index(ana, kind)
    except StorageError as error:
        if "ORA-51962" in str(error):
            pytest.skip("this server has no vector pool")
        raise
    again = safe_create_index(ana)
    assert (report.kind, report.created, again.kind, again.created) == (kind, True, kind, False)

    sql = vector_search_sql(ana.table_name, 3).replace(":embedding", "TO_VECTOR('[1,0,0,0,0,0,0,0]')")
    assert kind.upper() in "\n".join(live.explain(sql.replace(":value0", "'ben'")))

    ana.add_texts(["three", "changed"], ids=["c", "a"])
    ana.delete(["b"])
    assert [found.id for found in ana.similarity_search("changed", 5)] == ["a", "c"]  # among 1,000 of Ben's


def test_an_empty_table_can_be_indexed_and_then_filled(ana):
    assert safe_create_index(ana).kind in ("hnsw", "exact")
    ana.add_texts(["one"], ids=["a"])
    assert [found.id for found in ana.similarity_search("one")] == ["a"]


def test_a_plan_names_its_table_and_dropping_removes_it(live):
    create_conversational_history_table(live)
    table = create_conversational_history_table(live)
    assert table.name in "\n".join(live.explain(f'SELECT content FROM "{table.name}"'))
    assert (live.drop_tables(), live.drop_tables()) == ([table.name], [])


@pytest.mark.parametrize("lose", [Relay.cut, Relay.silence])
def test_the_call_after_a_lost_connection_succeeds(lose):
    dsn, params = parse_address(URL).dsn, oracledb.ConnectParams()
    if "/" in dsn:
        params.parse_connect_string(dsn)
    if params.host not in ("127.0.0.1", "localhost") or params.protocol != "tcp":
        pytest.skip("needs a server on this computer, without TLS")
    login = URL.rpartition("@")[0]
    with (
        Relay((params.host, params.port)) as relay,
        connect_database(f"{login}@127.0.0.1:{relay.port}/{params.service_name}") as database,
    ):
        before = database.banner()
        lose(relay)
        assert database.banner() == before
