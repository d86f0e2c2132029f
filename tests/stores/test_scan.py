"""Reading rounded vectors first must never change what the exact scan finds."""

import sys

import numpy as np
import pytest
from langchain_core.embeddings import FakeEmbeddings

from helpers import connect_database
from helpers.stores.sqlite.cache import PRESCAN_FROM
from helpers.stores.sqlite.scan import prescan, quantize
from helpers.stores.vectors import Row, best_ids


def unit(matrix):
    return (matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-12)).astype(np.float32)


SHAPES = {
    "spread out": lambda noise: noise,
    "a few near twins": lambda noise: np.where(np.arange(len(noise))[:, None] % 20, noise, noise[0] + 0.01 * noise),
    "all alike": lambda noise: 1 + 0.01 * noise,
    "one huge number": lambda noise: noise + 30 * np.eye(1, noise.shape[1]),
    "some zeros": lambda noise: noise * (np.arange(len(noise))[:, None] % 3 != 1),
}


@pytest.mark.parametrize(("shape", "installed"), [*((shape, True) for shape in SHAPES), ("spread out", False)])
def test_the_scan_finds_what_a_plain_product_does(shape, installed, monkeypatch):
    if not installed:
        monkeypatch.setitem(sys.modules, "numkong", None)
        monkeypatch.setattr("helpers.stores.sqlite.cache.CAN_PRESCAN", False)
    random = np.random.default_rng(0)
    matrix = unit(SHAPES[shape](random.standard_normal((PRESCAN_FROM + 900, 48))))
    draws = random.random(len(matrix))
    with connect_database(":memory:") as database:
        store = database.vector_store("points", FakeEmbeddings(size=48), "ana", 48)
        store.add_rows([Row(str(n), "", {"draw": draws[n]}, vector) for n, vector in enumerate(matrix)])
        for share_allowed in (1, 0.3, 0.001):
            allowed = draws < share_allowed
            for vector in matrix[[0, 2, 20, 4995]]:
                found = store.similarity_search_by_vector(vector.tolist(), 10, {"draw": {"$lt": share_allowed}})
                rows = [int(document.id) for document in found]
                assert allowed[rows].all()
                assert matrix[rows] @ vector == pytest.approx(-np.sort(-matrix[allowed] @ vector)[:10], abs=2e-6)


def test_few_rows_are_scored_in_full():
    matrix = unit(np.random.default_rng(0).standard_normal((PRESCAN_FROM, 48)))
    rows, _ = prescan([matrix], [quantize(matrix)], matrix[0], 10, np.ones(len(matrix), bool))
    assert 10 <= len(rows) < 100


def test_scores_that_differ_only_by_rounding_are_ordered_by_id():
    scores = {"c": 0.5000001, "b": 0.5, "a": 0.4999999, "z": 0.9, "y": 0.1}
    assert [best_ids(scores, k) for k in (0, 2, 9)] == [[], ["z", "a"], list("zabcy")]
