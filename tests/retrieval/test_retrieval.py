"""The parts of ranking that need no database: passages, speakers, and the reranker's loading."""

import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ModelError
from helpers.retrieval import load_reranker
from helpers.retrieval.dialogue import asked_about
from helpers.retrieval.message_index import passages


@given(st.text(st.sampled_from("ab1 .?\n\t。-"), max_size=300), st.integers(5, 60))
def test_passages_fit_and_lose_nothing_but_spaces(text, size):
    parts = passages(text, size)
    assert all(part.strip() and len(part) <= size for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_passages_are_whole_sentences_and_a_list_number_ends_none():
    text = "First, feed the starter. 2. Mix the dough well. Then wait."
    assert passages(text, 30) == ["First, feed the starter.", "2. Mix the dough well.", "Then wait."]


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("Where do I live?", "user"),
        ("What did you recommend for my knee?", "assistant"),
        ("Which book have you already mentioned?", "assistant"),
        ("Which was the book you’ve mentioned?", "assistant"),
        ("Do you know where my keys are?", "user"),
        ("Remind me of the dish in our last chat, as I forget.", None),
        ("How high is Everest?", None),
    ],
)
def test_a_question_asks_for_the_words_of_one_role_or_of_neither(question, wanted):
    assert asked_about(question, [("user", None), ("assistant", None)]) == ({(wanted, None)} if wanted else set())


@pytest.mark.parametrize(("question", "name"), [("रीमा ने क्या कहा?", "रीमा"), ("小明说了什么", "小明")])
def test_a_speaker_is_recognised_in_any_script(question, name):
    speakers = [("user", "राम"), ("user", "रीमा"), ("user", "小明")]
    assert asked_about(question, speakers) == {("user", name)}


def test_a_name_in_the_question_outweighs_its_pronouns():
    speakers = [("user", "Ana Silva"), ("user", "Ben"), ("user", "!")]
    assert asked_about("What did I hear of Ana's benefits?", speakers) == {("user", "Ana Silva")}


@pytest.fixture
def cross_encoder(monkeypatch):
    """Stands in for sentence-transformers, which would take seconds to import."""
    library, logging = SimpleNamespace(), SimpleNamespace(disable_progress_bar=lambda: None)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    monkeypatch.setitem(sys.modules, "transformers.utils", SimpleNamespace(logging=logging))
    return library


def test_a_reranker_on_disk_is_loaded_once_and_without_the_network(cross_encoder):
    loads, model = [], SimpleNamespace(predict=lambda pairs, **_: [len(text) for _, text in pairs])
    cross_encoder.CrossEncoder = lambda name, **options: loads.append(options) or model
    reranker = load_reranker("on-disk")
    assert loads == []
    assert reranker("q", ["a", "abc"]) == reranker("q", ["b", "xyz"]) == [1, 3]
    assert loads == [{"local_files_only": True}]


def test_a_reranker_that_cannot_be_fetched_says_what_to_do(cross_encoder):
    def fail(name, **options):
        raise OSError("no connection")

    cross_encoder.CrossEncoder = fail
    with pytest.raises(ModelError, match=r"(?s)absent: no connection.*search without rerank"):
        load_reranker("absent")("q", ["a"])


def test_reranking_without_pytorch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match=r"\[local\]"):
        load_reranker("no-library")("q", ["a"])
