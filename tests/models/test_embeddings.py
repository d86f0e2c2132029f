"""Embedding models: those on an OpenAI-compatible server, and the local one without its libraries."""

import sys

import pytest

from helpers import FormatError, InvalidInputError, ModelError, load_embeddings, open_memory
from helpers.models.remote_embeddings import BATCH, MAX_TOKENS
from tests.support.embeddings import BagOfWords
from tests.support.loopback import LoopbackServer, Response

KEY = "sk-very-secret"
BUSY = Response({"error": {"message": "busy"}}, 429, {"retry-after-ms": "1"})


def vectors(received):
    """In reverse order, which the format allows."""
    found = BagOfWords(32, received.body["model"]).embed_documents(received.body["input"])
    return Response({"data": [{"index": index, "embedding": vector} for index, vector in enumerate(found)][::-1]})


@pytest.fixture
def server():
    with LoopbackServer(vectors) as server:
        yield server


@pytest.fixture
def remote(server):
    return load_embeddings("small", base_url=f"{server.url}/v1", api_key=KEY)


def test_texts_go_in_batches_and_their_vectors_return_in_order(server, remote):
    texts = [f"note {number}" for number in range(BATCH + 2)]
    assert remote.embed_documents(texts) == BagOfWords(32, "small").embed_documents(texts)
    assert remote.embed_documents([]) == []
    assert [(sent.path, len(sent.body["input"])) for sent in server.received] == [
        ("/v1/embeddings", BATCH),
        ("/v1/embeddings", 2),
    ]


def test_nothing_empty_or_too_long_is_sent(server, remote):
    remote.embed_documents([" ", "word " * 100_000])
    assert [len(text) for text in server.received[0].body["input"]] == [1, 4 * MAX_TOKENS]


def test_the_settings_choose_the_server_and_another_model_on_it_is_noticed(server, monkeypatch):
    monkeypatch.setenv("MEMORY_EMBEDDING_BASE_URL", server.url)
    monkeypatch.setenv("MEMORY_EMBEDDING_MODEL", "small")
    with open_memory("remote.db") as memory:
        memory.write_knowledge_base(["tax form", "red kite"])
        assert memory.search("kite", strategy="vector")[0].text == "red kite"
    with pytest.raises(FormatError, match=r"small.*large"):
        open_memory("remote.db", embeddings=load_embeddings("large"))


def test_a_key_goes_only_to_its_own_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("MEMORY_EMBEDDING_API_KEY", KEY)
    monkeypatch.setenv("MEMORY_EMBEDDING_BASE_URL", f"{server.url}/mine")
    load_embeddings("small").embed_query("kite")
    load_embeddings("small", base_url=f"{server.url}/other").embed_query("kite")
    assert [sent.headers["authorization"] for sent in server.received] == [f"Bearer {KEY}", "Bearer none"]


def test_a_busy_server_is_tried_three_times(server, remote):
    server.respond = lambda received: BUSY if len(server.received) < 3 else vectors(received)
    assert len(remote.embed_query("kite")) == 32
    server.respond = lambda received: BUSY
    with pytest.raises(ModelError, match="Wait a minute"):
        remote.embed_query("kite")
    assert len(server.received) == 6


@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (Response({"error": {"message": f"bad key {KEY}"}}, 401), "MEMORY_EMBEDDING_API_KEY"),
        (Response({"error": {"message": "no such model"}}, 404), "MEMORY_EMBEDDING_MODEL"),
        (Response({"data": [{"index": 0, "embedding": [1.0]}]}), "one vector for each of 2"),
        (Response({"data": [{"embedding": ["x"]}] * 2}), "not in OpenAI's format"),
        (Response("<html>Sign in to the wifi</html>"), "not in OpenAI's format"),
        (None, "Cannot reach .* correct MEMORY_EMBEDDING_BASE_URL"),
    ],
)
def test_a_failure_names_its_fix_and_not_the_key(server, remote, response, advice):
    server.respond, remote.server.retries = lambda received: response, 0
    with pytest.raises(ModelError, match=advice) as caught:
        remote.embed_documents(["red", "kite"])
    assert KEY not in f"{caught.value} {remote!r}"


@pytest.mark.parametrize("options", [{"model_name": 7}, {"base_url": "localhost"}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(InvalidInputError):
        load_embeddings(**options)


def test_without_pytorch_the_local_model_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match=r"pip install .*\[local\]"):
        load_embeddings("never-loaded").embed_query("kite")


def test_a_server_that_takes_ten_texts_gets_smaller_batches_from_then_on(server, remote):
    too_many = Response({"error": {"message": "batch size is invalid"}}, 400)
    server.respond = lambda received: too_many if len(received.body["input"]) > 10 else vectors(received)
    texts = [f"note {number}" for number in range(25)]
    assert remote.embed_documents(texts) == BagOfWords(32, "small").embed_documents(texts)
    server.received.clear()
    remote.embed_documents(texts)
    assert max(len(sent.body["input"]) for sent in server.received) <= 10


def test_one_refused_text_is_an_error_and_does_not_shrink_later_batches(server, remote):
    refused = Response({"error": {"message": "not allowed"}}, 400)
    server.respond = lambda received: refused if "bad" in received.body["input"] else vectors(received)
    with pytest.raises(ModelError, match="not allowed"):
        remote.embed_documents(["red", "kite", "tax", "bad"])
    remote.embed_documents(["red", "kite", "tax", "form"])
    assert len(server.received[-1].body["input"]) == 4
