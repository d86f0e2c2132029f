"""What the vector store sends through the real `OracleVS`, and what it makes of the replies."""

import json
import warnings
from array import array
from decimal import Decimal

import oracledb
import pytest
from langchain_oracledb.vectorstores import DistanceStrategy, OracleVS
from langchain_oracledb.vectorstores.utils import output_type_string_handler

from helpers.errors import FormatError, StorageError
from helpers.stores.indexes import safe_create_index
from helpers.stores.oracle.statements import (
    ID_KEY,
    keyword_search_sql,
    pack_metadata,
    text_index_ddl,
    vector_index_ddl,
    vector_search_sql,
    vector_table_ddl,
)
from helpers.stores.vectors import CANDIDATES
from tests.stores.oracle.recording import Clob, Cursor, key, squeeze

MINE = """JSON_EXISTS(metadata, '$.memory_owner?(@ == $val0)' PASSING :value0 as "val0")"""
METADATA = {"id": "x", "n": 2, "f": 2.0, "yes": True, "none": None, "empty": "", "deep": {"z": [0.1, {}], "a": 10**50}}


def stored(id, metadata=None, user="ana"):
    """A JSON column as the driver returns it, with every number a Decimal."""
    column = {ID_KEY: json.dumps([user, id]), **pack_metadata(user, metadata or {})}
    return json.loads(json.dumps(column), parse_int=Decimal, parse_float=Decimal)


def index(name, type, subtype=None, status="VALID", opstatus=None):
    return (name, type, subtype, "CONTEXT" if type == "DOMAIN" else None, status, opstatus)


# Opening


def test_a_missing_table_is_created_as_the_lessons_show_without_embedding_anything(oracle, recorder, counting):
    recorder.fail("SELECT 1 FROM", "ORA-00942: scripted")
    store = oracle.vector_store("notes", counting, "ana", 3)
    assert [call.sql for call in recorder.sent("^CREATE")] == [
        vector_table_ddl("T_NOTES", 3),
        text_index_ddl("T_NOTES"),
    ]
    assert "embedding vector(3, FLOAT32)" in vector_table_ddl("T_NOTES", 3)
    assert "SYNC (ON COMMIT)" in text_index_ddl("T_NOTES")
    assert counting.seen == []
    assert type(store.oracle_vs) is OracleVS
    assert (store.oracle_vs.client, store.oracle_vs.embeddings) == (oracle.pool, counting)
    assert (store.oracle_vs.distance_strategy, store.keyword_search) == (DistanceStrategy.COSINE, "Oracle Text")


def test_opening_again_sends_no_ddl(oracle, recorder, counting):
    recorder.reply("user_indexes", [index("T_NOTES_TEXT_IX", "DOMAIN", opstatus="VALID")])
    oracle.vector_store("notes", counting, "ana", 3)
    assert not recorder.sent("^(CREATE|DROP)")


def test_losing_a_race_to_create_is_no_error(oracle, recorder, counting):
    recorder.fail("SELECT 1 FROM", "ORA-00942: scripted", times=1)
    recorder.fail("^CREATE", "ORA-00955: scripted")
    assert oracle.vector_store("notes", counting, "ana", 3).keyword_search == "Oracle Text"


@pytest.mark.parametrize("statement", ["^CREATE TABLE", "^CREATE INDEX"])
def test_any_other_failure_to_create_is_raised_with_its_fix(oracle, recorder, counting, statement):
    recorder.fail("SELECT 1 FROM", "ORA-00942: scripted")
    recorder.fail(statement, "ORA-01950: scripted")
    with pytest.raises(StorageError, match=r"ORA-01950.*quota"):
        oracle.vector_store("notes", counting, "ana", 3)


def test_a_failed_keyword_build_is_not_mistaken_for_a_race(oracle, recorder, counting):
    recorder.fail("^CREATE INDEX", "ORA-29855: scripted\nORA-00955: scripted")
    with pytest.raises(StorageError, match="ORA-29855"):
        oracle.vector_store("notes", counting, "ana", 3)


def test_a_table_of_another_dimension_is_refused(oracle, recorder, counting):
    recorder.dimensions = 768
    with pytest.raises(FormatError, match=r"768 dimensions.*gives 3"):
        oracle.vector_store("notes", counting, "ana", 3)


def test_a_failed_keyword_index_is_rebuilt(oracle, recorder, counting):
    recorder.reply("user_indexes", [index("T_NOTES_TEXT_IX", "DOMAIN", opstatus="FAILED")])
    oracle.vector_store("notes", counting, "ana", 3)
    ddl = [call.sql for call in recorder.sent("^(CREATE|DROP)")]
    assert ddl == ['DROP INDEX "T_NOTES_TEXT_IX" FORCE', text_index_ddl("T_NOTES")]


# Writing


def test_a_write_is_typed_and_has_one_commit(notes, recorder, counting):
    long = "é" * 40_000
    notes.add_texts([long, "", "short"], ids=["a", "b", "c"], embed_as=["first", "second", "third"])
    update, insert = recorder.one('^UPDATE "T_NOTES" .* WHERE id = :id$'), recorder.one('^INSERT INTO "T_NOTES"')
    assert recorder.verbs() == ["LOCK", "UPDATE", "INSERT", "COMMIT"]
    assert "batcherrors" not in update.options | insert.options  # with it, a refused row would not raise
    assert update.types == insert.types == {"embedding": oracledb.DB_TYPE_VECTOR, "metadata": oracledb.DB_TYPE_JSON}
    assert update.rows == insert.rows
    texts = {row["id"]: row["text"] for row in insert.rows}
    assert [texts[key("ana", id)] for id in "abc"] == [Clob(long), None, Clob("short")]
    assert insert.rows[0]["embedding"] == array("f", [0.6, 0.8, 0])
    assert counting.seen == ["first", "second", "third"]


@pytest.mark.parametrize(("length", "type"), [(1000, str), (1001, Clob)])
def test_only_long_text_costs_a_clob(notes, recorder, length, type):
    notes.add_texts(["x" * length])
    assert isinstance(recorder.one("^INSERT").binds["text"], type)


@pytest.mark.parametrize("counts", [[1, 0], [0, 1], [1, 1]])
def test_only_rows_that_were_not_updated_are_inserted(notes, recorder, monkeypatch, counts):
    monkeypatch.setattr(Cursor, "getarraydmlrowcounts", lambda _: counts)
    notes.add_texts(["one", "two"])
    missing = [row for row, count in zip(recorder.one("^UPDATE").rows, counts, strict=True) if not count]
    assert [call.rows for call in recorder.sent("^INSERT")] == ([missing] if missing else [])


def test_a_refused_row_raises_its_cause_and_commits_nothing(notes, recorder):
    recorder.fail("^INSERT", "ORA-12954: scripted", skip=1)
    with pytest.raises(StorageError, match=r"ORA-12954.*full"):
        notes.add_texts(["text"] * 501)
    assert recorder.verbs() == ["LOCK", "UPDATE", "INSERT", "UPDATE", "INSERT", "ROLLBACK"]
    assert [len(call.types) for call in recorder.sent("^(UPDATE|INSERT)")] == [2] * 4


def test_a_failed_commit_is_raised(notes, recorder):
    recorder.fail("COMMIT", "DPY-4011: scripted")
    with pytest.raises(StorageError, match="DPY-4011"):
        notes.add_texts(["text"])


def test_metadata_cannot_pose_as_the_owner_or_the_id(notes, recorder):
    claims = {"memory_owner": "ben", ID_KEY: "other", "memory_metadata": "{}"}
    notes.add_texts(["text"], [claims], ids=["a"])
    column = recorder.one("^INSERT").binds["metadata"]
    assert (column["memory_owner"], column[ID_KEY]) == ("ana", '["ana", "a"]')
    recorder.reply("WHERE id IN", [("text", column)])
    assert notes.get_by_ids(["a"])[0].metadata == claims


def test_deleting_is_scoped_counted_and_committed(notes, recorder):
    assert notes.delete(["a"]) is True
    call = recorder.one("^DELETE")
    assert call.sql == f'DELETE FROM "T_NOTES" WHERE id = :id AND {MINE}'
    assert call.binds == {"id": key("ana", "a"), "value0": "ana"}
    assert recorder.verbs() == ["LOCK", "DELETE", "COMMIT"]
    recorder.reply("^DELETE", rowcount=0)
    assert notes.delete(["a"]) is False


def test_clearing_and_counting_are_scoped(notes, recorder):
    recorder.reply("^DELETE", rowcount=7)
    recorder.reply("count", [(7,)])
    assert (notes.count(), notes.clear()) == (7, 7)
    assert [call.binds for call in recorder.sent('"T_NOTES"') if call.sql.endswith(MINE)] == [{"value0": "ana"}] * 2
    assert recorder.verbs() == ["SELECT", "LOCK", "DELETE", "COMMIT"]


def test_a_change_of_metadata_locks_the_user_and_keeps_the_rest(notes, recorder, counting):
    column = stored("a", {"year": 2020, "by": "ana"}) | {"memory_embed_as": "words"}
    recorder.reply("SELECT id, metadata", [(key("ana", "a"), column)])
    assert notes.update_metadata({"a": {"year": "soon"}}) == 1
    locked, update = recorder.one("^SELECT id, metadata"), recorder.one("^UPDATE")
    assert MINE in locked.sql and locked.binds == {"id0": key("ana", "a"), "value0": "ana"}
    assert update.binds["metadata"] == stored("a", {"year": "soon", "by": "ana"}) | {"memory_embed_as": "words"}
    assert (update.binds["id"], update.types) == (key("ana", "a"), {"metadata": oracledb.DB_TYPE_JSON})
    assert (recorder.verbs(), counting.seen) == (["LOCK", "SELECT", "UPDATE", "COMMIT"], [])


def test_rows_come_back_in_scoped_batches_as_they_were_written(notes, recorder):
    notes.add_texts(["text"], ids=["a"], embed_as=["words"])
    written = recorder.one("^INSERT").binds
    recorder.reply("SELECT id FROM", [(written["id"],)] * 501)
    recorder.reply("SELECT text, metadata, embedding", [("text", written["metadata"], written["embedding"])])
    assert [(row.id, row.text, row.embed_as) for row in notes.rows()] == [("a", "text", "words")] * 2
    assert [len(call.binds) for call in recorder.sent("^SELECT") if MINE in call.sql] == [1, 501, 2]
    assert notes.similarity("query", ["a"]) == {"a": pytest.approx(1)}


def test_the_users_of_a_table_are_listed(oracle, recorder):
    recorder.reply("SELECT DISTINCT", [("ben",), ("ana",)])
    assert oracle.vector_users("notes") == ["ana", "ben"]


def test_empty_lists_send_nothing(notes, recorder):
    assert (notes.add_texts([]), notes.get_by_ids([]), notes.delete([])) == ([], [], False)
    assert recorder.calls == []


# Reading


@pytest.mark.parametrize("read", [lambda store: store.get_by_ids(["a"]), lambda store: store.documents()])
def test_a_document_comes_back_exactly(notes, recorder, read):
    recorder.reply("SELECT text, metadata", [(None, stored("a", METADATA))])
    (document,) = read(notes)
    assert (document.id, document.page_content, repr(document.metadata)) == ("a", "", repr(METADATA))
    assert recorder.one("^SELECT").fetch_handler is output_type_string_handler


def test_many_ids_are_looked_up_in_batches(notes, recorder):
    notes.get_by_ids([str(number) for number in range(1001)])
    assert [len(call.binds) for call in recorder.sent("^SELECT")] == [501, 501, 2]  # each has the user as well


def test_a_search_without_an_index_is_one_exact_query_and_gives_similarities(notes, recorder):
    recorder.reply("vector_distance", [("near", stored("a"), 0.25), ("zeros", stored("b"), float("nan"))])
    assert [(found.id, score) for found, score in notes.rank("query", 2, strategy="vector")] == [("a", 0.75), ("b", 0)]
    call = recorder.one("^SELECT")
    assert call.sql == squeeze(vector_search_sql("T_NOTES", CANDIDATES, exact=True))
    assert f"WHERE {MINE} ORDER BY distance FETCH EXACT FIRST {CANDIDATES} ROWS ONLY" in call.sql
    assert call.binds == {"embedding": array("f", [0.6, 0.8, 0]), "value0": "ana"}


@pytest.mark.parametrize("index_was", ["built here", "already there"])
@pytest.mark.parametrize(("found", "ids"), [(CANDIDATES, ["approximate"]), (1, ["exact"])])
def test_an_exact_search_follows_only_if_the_index_gave_too_few(oracle, recorder, counting, index_was, found, ids):
    if index_was == "already there":
        recorder.reply("user_indexes", [index("THEIRS", "VECTOR", "NEIGHBOR_PARTITIONS_IVF")])
    store = oracle.vector_store("notes", counting, "ben", 3)
    if index_was == "built here":
        safe_create_index(store)
    recorder.reply("FETCH APPROX", [("text", stored("approximate"), 0.1)] * found)
    recorder.reply("FETCH EXACT", [("text", stored("exact"), 0.1)])
    assert [each.id for each in store.for_user("ana").similarity_search("query", 2, {"year": 2023})] == ids
    assert all(call.binds["value0"] == "ana" for call in recorder.sent("vector_distance"))
    assert all(MINE in call.sql and call.binds["value1"] == 2023 for call in recorder.sent("vector_distance"))
    assert not recorder.sent("VECTOR_INDEX_TRANSFORM.*FETCH EXACT")


def test_the_key_that_is_looked_up_is_the_users_and_the_one_that_oraclevs_uses(notes, recorder):
    notes.get_by_ids(["a"])
    notes.oracle_vs.get_by_ids(['["ana", "a"]'])
    ours, theirs = recorder.sent("^SELECT")
    assert MINE in ours.sql and ours.binds == {"id0": key("ana", "a"), "value0": "ana"}
    assert theirs.binds == {"id1": key("ana", "a").hex().upper()}


def test_keywords_are_escaped_bound_and_scoped(notes, recorder):
    recorder.reply("CONTAINS", [("text", stored("a"), 12)])
    ((found, score),) = notes.rank(f"NEAR({{x}}) 100% not_this Rovers café {'y' * 300}", 4, strategy="keyword")
    assert (found.id, score) == ("a", 12.0)
    call = recorder.one("^SELECT")
    assert call.sql == keyword_search_sql("T_NOTES", CANDIDATES) and MINE in call.sql
    assert call.binds == {
        "words": "DEFINEMERGE((({near}), ($x), ({100}), ({not}), ($rovers), ({café})), OR, ADD)",
        "value0": "ana",
    }


def test_a_query_with_no_usable_word_sends_nothing(notes, recorder):
    assert notes.rank(f"the ?! {'y' * 300}", strategy="keyword") == []
    assert recorder.calls == []


def test_without_oracle_text_there_is_one_warning_and_keywords_still_work(oracle, recorder, counting):
    recorder.fail("CTXSYS.CONTEXT", "ORA-29833: scripted")
    with warnings.catch_warnings(record=True, action="always") as caught:
        store, _ = (oracle.vector_store(name, counting, "ana", 3) for name in ("notes", "others"))
    assert ["no Oracle Text" in str(warning.message) for warning in caught] == [True]
    assert "no Oracle Text" in store.keyword_search
    recorder.reply("SELECT text", [("Mars", stored("a")), ("A Mars rover", stored("b")), ("Marshes", stored("c"))])
    assert [found.id for found, _ in store.rank("mars rover", strategy="keyword")] == ["b", "a"]
    recorder.reply("SELECT text", [("Mars", stored("a")), ("Mars", stored("b")), ("Flyby E21", stored("rare"))])
    assert [found.id for found, _ in store.rank("mars e21", strategy="keyword")] == ["rare", "a", "b"]
    assert not recorder.sent("CONTAINS")


@pytest.mark.parametrize(
    "operation",
    [
        lambda store: store.count(),
        lambda store: store.clear(),
        lambda store: store.documents(),
        lambda store: store.get_by_ids(["a"]),
        lambda store: store.delete(["a"]),
        lambda store: store.add_texts(["text"]),
        lambda store: store.rank("query", strategy="vector"),
        lambda store: store.rank("query", strategy="keyword"),
        safe_create_index,
    ],
)
def test_every_operation_explains_a_failure_and_refuses_a_closed_database(notes, oracle, recorder, operation):
    recorder.fail("T_NOTES", "ORA-00942: scripted")
    with pytest.raises(StorageError, match=r"ORA-00942: scripted\. The table is missing"):
        operation(notes)
    oracle.close()
    with pytest.raises(StorageError, match="is closed"):
        operation(notes)


# Filters


def test_values_are_filed_by_type_so_that_no_comparison_converts():
    packed = pack_metadata("ana", {"a": [2, "2", True, None, [3], {"b": 4}], "c": {"d": ""}, "no-key": 1, "e": 1e300})
    assert packed["numbers"] == {"a": [2], "e": [1e125]}
    assert packed["strings"] == {"a": ["=2"], "c": {"d": ["="]}}
    assert repr(packed["booleans"]) == "{'a': [1]}"


def comparison(path, operator, number):
    return f"""JSON_EXISTS(metadata, '$.{path}?(@ {operator} $val{number})' PASSING :value{number} as "val{number}")"""


@pytest.mark.parametrize(
    ("filter", "sql", "values"),
    [
        ({"a": ""}, comparison("strings.a", "==", 1), ["="]),
        ({"a": "'); --"}, comparison("strings.a", "==", 1), ["='); --"]),
        ({"a": False}, comparison("booleans.a", "==", 1), [0]),
        ({"a.b": {"$gte": 1.5}}, comparison("numbers.a.b", ">=", 1), [1.5]),
        ({"memory_owner": "ben"}, comparison("strings.memory_owner", "==", 1), ["=ben"]),
        ({"a": {"$ne": 1}}, f"( NOT ({comparison('numbers.a', '==', 1)}) )", [1]),
        (
            {"a": {"$in": [1, "x"]}},
            f"({comparison('numbers.a', '==', 1)} OR {comparison('strings.a', '==', 2)})",
            [1, "=x"],
        ),
        ({"a": {"$in": []}}, "NOT (JSON_EXISTS(metadata, '$.memory_owner'))", []),
        ({"a": {"$nin": []}}, "JSON_EXISTS(metadata, '$.memory_owner')", []),
    ],
)
def test_a_filter_is_bound_and_only_narrows_the_users_rows(notes, recorder, filter, sql, values):
    notes.documents(filter)
    call = recorder.one("^SELECT")
    assert call.sql == f'SELECT text, metadata FROM "T_NOTES" WHERE ({MINE} AND ({sql}))'
    assert repr(list(call.binds.values())) == repr(["ana", *values])


# Vector indexes

HNSW, IVF = "INMEMORY NEIGHBOR GRAPH", "NEIGHBOR PARTITIONS"


@pytest.mark.parametrize(("asked", "kind"), [("auto", "hnsw"), ("hnsw", "hnsw"), ("ivf", "ivf")])
def test_an_index_is_built_as_the_lessons_show(notes, recorder, asked, kind):
    recorder.reply("ROWNUM = 1", [(1,)])
    report = safe_create_index(notes, asked)
    assert (report.kind, report.created) == (kind, True)
    assert recorder.one("(?i)^create vector index.*DISTANCE COSINE").sql == vector_index_ddl("T_NOTES", kind)


def test_only_the_building_of_an_index_has_no_time_limit(oracle, recorder, counting):
    safe_create_index(oracle.vector_store("notes", counting, "ana", 3))
    assert [call.time_limit for call in recorder.sent("(?i)^create")] == [0, 0]
    with pytest.raises(KeyError), oracle.ddl_cursor() as cursor:
        raise KeyError
    assert cursor.connection.call_timeout > 0


def test_without_a_vector_pool_auto_builds_ivf_and_hnsw_fails(notes, recorder):
    recorder.reply("ROWNUM = 1", [(1,)])
    recorder.fail(HNSW, "ORA-51962: scripted")
    assert str(safe_create_index(notes)).startswith("T_NOTES: IVF index built (the server has no vector pool")
    with pytest.raises(StorageError, match="vector pool"):
        safe_create_index(notes, "hnsw")


def test_another_failure_does_not_fall_back(notes, recorder):
    recorder.fail(HNSW, "ORA-01031: scripted")
    with pytest.raises(StorageError, match="ORA-01031"):
        safe_create_index(notes)
    assert not recorder.sent(IVF)


def test_ivf_waits_for_rows(notes, recorder):
    report = safe_create_index(notes, "ivf")
    assert (report.kind, report.created, recorder.sent(IVF)) == ("exact", False, [])


@pytest.mark.parametrize(
    ("asked", "status", "kind", "reason"),
    [
        ("auto", "VALID", "ivf", "already"),
        ("hnsw", "VALID", "ivf", "DROP INDEX"),
        ("auto", "UNUSABLE", "exact", "DROP"),
    ],
)
def test_an_existing_index_is_reported_and_kept(notes, recorder, asked, status, kind, reason):
    recorder.reply("user_indexes", [index("THEIRS", "VECTOR", "NEIGHBOR_PARTITIONS_IVF", status)])
    report = safe_create_index(notes, asked)
    assert (report.kind, report.created) == (kind, False) and reason in report.reason
    assert not recorder.sent("(?i)^(create|drop)")


def test_losing_a_race_to_build_reports_the_winners_index(notes, recorder):
    recorder.fail(HNSW, "ORA-01408: scripted")
    recorder.reply("user_indexes", [index("THEIRS", "VECTOR", "INMEMORY_NEIGHBOR_GRAPH_HNSW")], skip=1)
    report = safe_create_index(notes)
    assert (report.kind, report.created) == ("hnsw", False)
