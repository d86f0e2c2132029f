"""Whole rows, metadata changes and scores by id."""

import numpy as np
import pytest

from helpers import FormatError, InvalidInputError
from helpers.stores.vectors import Row


@pytest.fixture
def bens(database, embeddings, user):
    return database.vector_store("notes", embeddings, user("ben"), embeddings.size)


@pytest.fixture
def notes(store, bens):
    bens.add_texts(["red kite"], ids=["kite"])
    details = [{"year": 2020, "by": "ana"}, {}, {}]
    texts, meant = ["red kite", "red wine", "W-2"], ["red kite", "red wine", "tax form"]
    store.add_texts(texts, details, ids=["kite", "wine", "tax"], embed_as=meant)
    return store


def test_metadata_changes_without_embedding_or_touching_another_user(notes, bens, embeddings, monkeypatch):
    monkeypatch.setattr(embeddings, "embed_documents", None)
    assert notes.update_metadata({"kite": {"year": 2026}, "tax": {"year": 2026}, "absent": {"year": 1}}) == 2
    assert notes.get_by_ids(["kite"])[0].metadata == {"year": 2026, "by": "ana"}
    assert notes.nearest("tax form", 1, {"year": 2026}) == {"tax": pytest.approx(1)}
    assert [row.embed_as for row in notes.rows(["tax"])] == ["tax form"]
    assert bens.get_by_ids(["kite"])[0].metadata == {}
    for changes in (["kite"], {"kite": 2026}):
        with pytest.raises(InvalidInputError):
            notes.update_metadata(changes)


def test_rows_carry_everything_to_another_store(notes, bens, database, user):
    assert [row.id for row in bens.rows(["tax", "kite"])] == ["kite"]
    bens.add_rows(list(notes.rows()))
    assert bens.documents() == notes.documents()
    assert {row.id: row.embed_as for row in bens.rows()} == {"kite": None, "wine": None, "tax": "tax form"}
    assert bens.nearest("tax form", 1) == {"tax": pytest.approx(1)}
    assert {user("ana"), user("ben")} <= set(database.vector_users("notes"))
    with pytest.raises(FormatError):
        bens.add_rows([Row("short", "text", {}, np.ones(3, np.float32))])


def test_scores_by_id_agree_with_the_rankings(notes, bens):
    def ranked(strategy):
        return pytest.approx({found.id: score for found, score in notes.rank("red kite", 2, strategy=strategy)})

    assert notes.nearest("red kite", 2) == ranked("vector")
    assert notes.matching("red kite", 2) == ranked("keyword")
    assert notes.similarity("red kite", ["wine", "kite", "absent"]) == ranked("vector")
    assert notes.nearest(" ", 2) == notes.matching("the", 2) == notes.nearest("kite", 0) == {}
    assert bens.similarity("wine", ["wine"]) == {}
