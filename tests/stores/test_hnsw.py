"""The embedded store's HNSW index: near to exact, and never a reason for a wrong answer."""

import shutil
import sys
import warnings
from functools import partialmethod

import numpy as np
import pytest
from langchain_core.embeddings import FakeEmbeddings
from usearch.index import Index

from helpers import InvalidInputError, StorageError, connect_database, safe_create_index
from helpers.stores.sqlite import index as sqlite_index
from helpers.stores.sqlite.hnsw import Graph
from helpers.stores.sqlite.scan import quantize
from helpers.stores.vectors import Row

SIZE, DIMENSIONS = 1000, 32
VECTORS, QUERIES = np.split(np.random.default_rng(0).standard_normal((SIZE + 30, DIMENSIONS), np.float32), [SIZE])
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def view(database, user="ana"):
    return database.vector_store("points", FakeEmbeddings(size=DIMENSIONS), user, DIMENSIONS)


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """Several threads insert in an order of their own, so each run would get another graph, and another recall."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Index, "add", partialmethod(Index.add, threads=1))
        yield


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    with connect_database(folder / "test.db") as database:
        view(database).add_rows([Row(str(n), "", {"n": n, "odd": n % 2}, each) for n, each in enumerate(VECTORS)])
        report = safe_create_index(view(database))
    assert (report.kind, report.created) == ("hnsw", True)
    return folder


@pytest.fixture
def store(built, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    with connect_database(tmp_path / "test.db") as database:
        yield view(database)


@pytest.fixture
def file(store, tmp_path):
    [path] = tmp_path.glob("*-hnsw-*")
    return path


@pytest.fixture
def graph_searches(monkeypatch):
    calls, search = [], Graph.search
    monkeypatch.setattr(Graph, "search", lambda *arguments: calls.append(arguments) or search(*arguments))
    return calls


def nearest(store, vector, k=10, filter=None):
    return [found.id for found in store.similarity_search_by_vector(vector.tolist(), k, filter)]


def recall(store, rows=range(SIZE), filter=None):
    rows = np.array(rows)
    exact = [set(map(str, rows[np.argsort(-(VECTORS[rows] @ query))[:10]])) for query in QUERIES]
    return np.mean([len(ten & {*nearest(store, q, 10, filter)}) / 10 for ten, q in zip(exact, QUERIES, strict=True)])


def test_searches_use_the_index_and_find_nearly_what_a_scan_does(store, graph_searches):
    assert recall(store) >= 0.95 and len(graph_searches) == len(QUERIES)
    assert store.drop_index() and not store.drop_index()
    assert recall(store) == 1 and len(graph_searches) == len(QUERIES)


def test_the_effort_can_be_chosen(store, graph_searches):
    store.search_effort = 16
    nearest(store, QUERIES[0])
    assert graph_searches[0][-1] == 16
    store.search_effort = 0
    with pytest.raises(InvalidInputError, match="search_effort"):
        nearest(store, QUERIES[0])


@pytest.mark.parametrize(
    ("filter", "rows"),
    [({"odd": 1}, range(1, SIZE, 2)), ({"n": {"$lt": 50}}, range(50)), ({"n": {"$lt": 10}}, range(10))],
)
def test_filters_apply_before_the_best_are_chosen(store, filter, rows):
    assert recall(store, rows, filter) >= 0.95


def test_a_filter_that_passes_only_far_rows_still_finds_them(store):
    far = np.argsort(VECTORS @ QUERIES[0])[:200]
    assert nearest(store, QUERIES[0], 3, {"n": {"$in": far.tolist()}}) == [str(row) for row in far[:-4:-1]]


def test_changes_by_another_connection_show_at_once_and_the_next_call_indexes_them(store):
    first, second, third = nearest(store, QUERIES[0], 3)
    with connect_database(store.database.path) as database:
        view(database).add_rows([Row("new", "", {}, QUERIES[0]), Row(first, "", {}, -QUERIES[0])])
        view(database).delete([second])
        assert nearest(store, QUERIES[0], 2) == ["new", third]
        assert "2 rows added" in safe_create_index(view(database)).reason
    assert nearest(store, QUERIES[0], 2) == ["new", third] and nearest(store, -QUERIES[0], 1) == [first]
    assert not safe_create_index(store).created


def test_an_index_that_is_mostly_deleted_is_built_afresh(store, file):
    size = file.stat().st_size
    store.delete([str(row) for row in range(100, SIZE)])
    assert recall(store, range(100)) >= 0.95
    assert safe_create_index(store).created and file.stat().st_size < size / 5


@pytest.mark.parametrize("damage", [None, lambda data: data[:-99], lambda data: data[:-9999] + bytes(9999)])
def test_without_a_sound_file_searches_warn_once_and_are_exact_until_it_is_rebuilt(store, file, damage, graph_searches):
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert recall(store) == 1 and not graph_searches
    assert ["safe_create_index" in str(warning.message) for warning in caught] == [True]
    assert safe_create_index(store).created
    assert recall(store) >= 0.95 and graph_searches


def test_without_usearch_building_gives_the_command_and_searching_works(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "usearch.index", None)
    with pytest.raises(StorageError, match="pip install usearch"):
        safe_create_index(store)
    with pytest.warns(UserWarning, match="pip install usearch"):
        assert recall(store) == 1


def test_each_user_has_an_index_of_their_own_which_goes_with_their_rows(store, file, tmp_path):
    ben = view(store.database, "ben")
    assert safe_create_index(ben).kind == "exact"
    ben.add_rows([Row("his", "", {}, QUERIES[0])])
    assert safe_create_index(ben).created
    assert nearest(ben, QUERIES[0]) == ["his"] and "his" not in nearest(store, QUERIES[0])
    ben.clear()
    assert list(tmp_path.glob("*-hnsw-*")) == [file]


def test_erasing_traces_overwrites_deleted_vectors_and_keeps_the_index_good(store, file, graph_searches):
    for gone in (range(0, 60), range(60, 120)):
        assert all(quantize(VECTORS[[row]]).numbers.tobytes() in file.read_bytes() for row in gone)
        store.delete([str(row) for row in gone])
        store.database.erase_traces()
        assert not any(quantize(VECTORS[[row]]).numbers.tobytes() in file.read_bytes() for row in gone)
    assert recall(store, range(120, SIZE)) >= 0.95 and graph_searches


def test_erasing_very_many_vectors_removes_the_file(store, file, monkeypatch):
    monkeypatch.setattr(sqlite_index, "MAX_ERASED", 1)
    store.delete(["0", "1"])
    store.database.erase_traces()
    assert not file.exists()
    with pytest.warns(UserWarning, match="safe_create_index"):
        assert recall(store, range(2, SIZE)) == 1


def test_a_database_in_memory_stays_exact(tmp_path):
    with connect_database(":memory:") as database:
        (store := view(database)).add_rows([Row("a", "", {}, QUERIES[0])])
        assert safe_create_index(store).kind == "exact"
    assert list(tmp_path.iterdir()) == []
