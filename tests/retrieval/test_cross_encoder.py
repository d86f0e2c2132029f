"""The default reranker gives PyTorch's scores, without PyTorch."""

import sys

import pytest

from helpers import ModelError
from helpers.course.cli.doctor.services import check_reranker
from helpers.models.hub import model_folder
from helpers.retrieval.cross_encoder import FILES, BertCrossEncoder
from helpers.retrieval.rerank import RERANKING_MODEL, load_reranker
from helpers.settings import load_settings

QUESTION = "Where is the kite?"
TEXTS = ["The kite is in the shed.", "I flew it on Monday, and left the kite somewhere.", "Tea is at four."]


@pytest.mark.lessons
def test_it_runs_without_pytorch(monkeypatch):
    for module in ("torch", "sentence_transformers"):
        monkeypatch.setitem(sys.modules, module, None)
    assert load_reranker()(QUESTION, TEXTS) == pytest.approx([0.9995, 0.1986, 0], abs=0.002)  # as PyTorch gave them
    assert check_reranker(load_settings()).status == "ok"


@pytest.mark.lessons
def test_empty_foreign_and_overlong_texts_score_as_in_pytorch():
    library = pytest.importorskip("sentence_transformers", reason='needs PyTorch: pip install ".[local]"')
    folder = model_folder(RERANKING_MODEL, FILES)
    pairs = [(QUESTION, text) for text in [*TEXTS, " ", "Der Drachen 凧 🪁", "The kite is red. " * 200]]
    expected = library.CrossEncoder(str(folder)).predict(pairs, activation_fn=lambda logits: logits.sigmoid())
    assert BertCrossEncoder(folder).score(pairs) == pytest.approx(expected.tolist(), abs=0.002)


def test_damaged_files_say_what_to_delete(tmp_path):
    for name in FILES:
        (tmp_path / name).write_text("{}")
    with pytest.raises(ModelError, match="Delete"):
        BertCrossEncoder(tmp_path)
