"""`python -m my_agent`, copied to an empty folder, where it cannot import `helpers`."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers.course.building import solution
from helpers.course.building.pieces import SOLUTION
from helpers.course.building.scratch import WordCounts
from helpers.models.connect import OPENAI_MODEL
from helpers.models.local.catalogue import DEFAULT_MODEL
from helpers.settings import Settings
from tests.support.files import write
from tests.support.loopback import Response
from tests.support.model_server import call, failure

PROGRAM = "import runpy, sys; sys.modules['helpers'] = None; runpy.run_module('my_agent', run_name='__main__')"


@pytest.fixture
def chat(dead_end):
    """`chat(typed, NAME=value)` runs the program with these settings. Its local model is a port of the test's."""
    shutil.copytree(SOLUTION, "my_agent")

    def chat(typed, thread_id="chat", **settings):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MEMORY_")}
        environment |= {"MEMORY_LOCAL_PORT": str(dead_end.port), "HF_HUB_OFFLINE": "1", **settings}
        command = [sys.executable, "-c", PROGRAM, thread_id]
        return subprocess.run(command, input=typed, env=environment, capture_output=True, text=True)

    return chat


@pytest.fixture
def embedding_server(model_server):
    chat_api = model_server.respond

    def with_embeddings(received):
        if received.path != "/v1/embeddings":
            return chat_api(received)
        vectors = WordCounts().embed_documents(received.body["input"])
        return Response({"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]})

    model_server.respond = with_embeddings
    return model_server


def remembers_through_a_restart(chat, server, **settings):
    server.script(call("store_memory", text="The freezer code is 4471-K."), "I have saved it.")
    done = chat("Note my freezer code.\n", "first", **settings)
    assert (done.returncode, done.stderr) == (0, "") and "agent> I have saved it." in done.stdout

    server.requests.clear()
    chat("What is the freezer code?\n", "second", **settings)
    assert "- The freezer code is 4471-K." in server.requests[0].body["messages"][0]["content"]
    return server.requests[0].body


def test_one_server_can_chat_and_embed(chat, embedding_server):
    settings = {"OPENAI_BASE_URL": embedding_server.base_url, "OPENAI_API_KEY": "none", "MEMORY_MODEL": "mock"}
    sent = remembers_through_a_restart(chat, embedding_server, **settings)
    assert sent["model"] == "mock" and "reasoning_effort" not in sent


def test_settings_come_from_a_file_and_the_default_model_gets_tools_with_reasoning_off(chat, embedding_server):
    write(".env", f'\ufeffOPENAI_BASE_URL={embedding_server.base_url}\nOPENAI_API_KEY="made-up"\nMEMORY_MODEL=\n')
    assert "agent> OK" in chat("Hello\n").stdout
    sent = embedding_server.requests[0].body
    assert (sent["model"], sent["reasoning_effort"]) == (OPENAI_MODEL, "none") and sent["tools"]
    assert embedding_server.received[-1].headers["authorization"] == "Bearer made-up"


@pytest.mark.lessons
def test_with_no_key_it_uses_the_local_model_and_embeds_by_itself(chat, model_server):
    sent = remembers_through_a_restart(chat, model_server, MEMORY_LOCAL_PORT=str(model_server.port))
    assert sent["model"] == DEFAULT_MODEL


def test_the_local_models_port_is_the_courses(monkeypatch):
    monkeypatch.delenv("MEMORY_LOCAL_PORT", raising=False)
    assert solution("models").open_client().base_url.port == Settings.model_fields["local_port"].default


def test_the_chat_goes_on_after_bad_replies(chat, embedding_server):
    embedding_server.script("", Response({"choices": []}), failure(400, "Too long"), "Hello.", "not JSON", "Bye.")
    done = chat("one\ntwo\nthree\nfour\nfive\n", OPENAI_BASE_URL=embedding_server.base_url)
    assert done.returncode == 0 and "agent> Hello." in done.stdout and "agent> Bye." in done.stdout
    assert done.stderr.count("There is no answer") == 3 and done.stderr.count("its entities are not") == 1


def test_with_no_model_running_it_says_how_to_start_one(chat):
    done = chat("Hello\n")
    assert done.returncode == 1 and "model --start" in done.stderr and "Traceback" not in done.stderr


def test_stored_vectors_are_never_mixed_with_another_models(chat, model_server):
    write("my_agent.db-vectors/MY_SEMANTIC_MEMORY.json", "{}")
    done = chat("Hello\n", OPENAI_BASE_URL=model_server.base_url)
    assert done.returncode == 1 and "was made with text-embedding-3-small" in done.stderr
