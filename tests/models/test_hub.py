"""Where the default models' files come from, and that their ONNX files give PyTorch's results."""

import subprocess
import sys
from hashlib import sha1

import huggingface_hub
import numpy as np
import pytest

from helpers import ModelError, load_embeddings
from helpers.course.cli import lab
from helpers.models import hub
from helpers.models.embeddings import LocalEmbeddings
from helpers.paths import ROOT
from tests.support.caches import add_hub_model
from tests.support.loopback import LoopbackServer, Response

NAME = "sentence-transformers/all-MiniLM-L6-v2"
REPOSITORY = hub.ONNX_REPOSITORIES[NAME]
ONNX_FILES = [hub.ONNX_MODEL, hub.TOKENIZER]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.fixture
def server(cache, monkeypatch):
    """A Hub on loopback, which has the files of the repositories in `server.has`, and answers `server.otherwise`."""

    def respond(received):
        if any(received.path.startswith(f"/{repository}/") for repository in server.has):
            return Response(
                "weights", headers={"X-Repo-Commit": "a" * 40, "ETag": sha1(received.path.encode()).hexdigest()}
            )
        return server.otherwise

    download = huggingface_hub.hf_hub_download
    with LoopbackServer(respond) as server:
        server._server.RequestHandlerClass = with_head(server._server.RequestHandlerClass)
        server.has, server.otherwise = [], Response("", 404)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(
            "huggingface_hub.hf_hub_download", lambda *names: download(*names, endpoint=server.url, token=False)
        )
        yield server


def with_head(handler):
    return type("Handler", (handler,), {"do_HEAD": handler.do_GET})


def test_the_files_are_downloaded_once(server):
    server.has = [REPOSITORY]
    folder = hub.onnx_folder(NAME)
    assert [(folder / file).read_text() for file in ONNX_FILES] == ["weights"] * 2
    server.received.clear()
    assert hub.onnx_folder(NAME) == folder
    assert server.received == []


def test_pytorchs_files_on_disk_are_used_without_the_network_if_pytorch_is_there(server, cache, monkeypatch):
    server.has = [REPOSITORY]
    add_hub_model(cache, NAME)
    monkeypatch.setattr(hub, "find_spec", lambda name: object())
    assert (hub.onnx_folder(NAME), server.received) == (None, [])
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    assert hub.onnx_folder(NAME).is_dir()


def test_setup_fetches_the_onnx_files_beside_pytorchs(server, cache, monkeypatch, embeddings):
    server.has = [REPOSITORY]
    add_hub_model(cache, NAME)
    monkeypatch.setattr(lab, "load_embeddings", lambda: embeddings)
    monkeypatch.setattr(lab, "load_reranker", lambda: lambda query, texts: [1])
    lab.setup()
    assert hub.cached_onnx(NAME).is_dir()


def test_other_models_and_a_hub_with_no_onnx_file_are_left_to_pytorch(server, tmp_path):
    assert [hub.onnx_folder(name) for name in ("someone/other", str(tmp_path))] == [None, None]
    assert server.received == []
    assert hub.onnx_folder(NAME) is None


def test_a_failed_download_is_explained(server):
    server.otherwise = Response("Sign in to the wifi", 403)
    with pytest.raises(ModelError, match="your connection"):
        hub.onnx_folder(NAME)


def test_damaged_files_are_named(cache):
    add_hub_model(cache, REPOSITORY, ONNX_FILES)
    with pytest.raises(ModelError, match=r"Delete .*models--Xenova"):
        LocalEmbeddings(NAME).embed_query("kite")


@pytest.mark.lessons
def test_the_default_model_gives_the_vectors_that_pytorch_gives():
    library = pytest.importorskip("sentence_transformers", reason="PyTorch has no wheel for this computer")
    texts = ["A red kite.", "", "Zoë\n\tदाल 日本語 🚀", "The tax form.", "wind and rain " * 200, "[SEP] [PAD]"]
    assert hub.cached_onnx(NAME) or hub.download_onnx(NAME)
    expected = hub.load_with_pytorch(
        NAME, lambda offline: library.SentenceTransformer(NAME, local_files_only=offline), ""
    )
    np.testing.assert_allclose(LocalEmbeddings(NAME).embed_documents(texts), expected.encode(texts), atol=1e-5)
    assert load_embeddings().embed_documents([]) == []


@pytest.mark.lessons
def test_a_search_imports_no_pytorch_and_uses_no_network():
    assert hub.cached_onnx(NAME) or hub.download_onnx(NAME)
    program = """
import os, sys, helpers
used = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and used.append(event))
with helpers.open_memory(":memory:") as memory:
    memory.write_knowledge_base(["A red kite.", "The tax form."])
    best = memory.search("Something that flies")[0]
print(best.text, used, "torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "A red kite. [] False 1\n"
