"""`python -m my_agent`, copied to an empty folder, where it cannot import `helpers`."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from openai import OpenAI

from helpers.course.building import scratch_stores, solution, student_folder
from helpers.course.building.pieces import FILES
from helpers.course.building.scratch import WordCounts
from helpers.course.building.upgrade import upgrade_folder
from helpers.models.connect import OPENAI_MODEL
from helpers.models.local.catalogue import DEFAULT_MODEL
from helpers.settings import Settings
from tests.support.files import write
from tests.support.loopback import Response
from tests.support.model_server import call, failure

PROGRAM = "import runpy, sys; sys.modules['helpers'] = None; runpy.run_module('my_agent', run_name='__main__')"
SAMPLE = Path(__file__).parent / "building" / "samples" / "0.1.0.json"
MARTA = {"name": "Marta", "type": "person"}
after_each_lesson = pytest.mark.parametrize("chat", ["07", "13"], indirect=True)


@pytest.fixture
def chat(request, dead_end, monkeypatch, tmp_path):
    """`chat(typed, NAME=value)` runs the program with these settings. Its local model is a port of the test's."""
    monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / ".progress"))
    if lesson := getattr(request, "param", "13"):
        student_folder(lesson)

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


@pytest.fixture(autouse=True)
def _replies_fit_their_schemas(model_server):
    def reply(asked):
        fields = (asked.schema or {}).get("properties", {})
        return {name: field.get("enum", [[]])[-1] for name, field in fields.items()} or "OK"

    model_server.default = reply


def turns_sent(server):
    return [asked.body for asked in server.requests if asked.body.get("tools")]


def remembers_through_a_restart(chat, server, **settings):
    server.script(call("store_memory", text="The freezer code is 4471-K."), "I have saved it.")
    done = chat("Note my freezer code.\n", "first", **settings)
    assert (done.returncode, done.stderr) == (0, "") and "agent> I have saved it." in done.stdout

    server.requests.clear()
    chat("What is the freezer code?\n", "second", **settings)
    [sent] = turns_sent(server)
    assert "- The freezer code is 4471-K." in str(sent["messages"])
    return sent


@after_each_lesson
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


def test_a_call_that_a_small_model_writes_as_text_is_run_and_other_json_is_not(model_server):
    client = OpenAI(base_url=model_server.base_url, api_key="none", max_retries=0)
    memory = solution("memory").MemoryManager(scratch_stores(), client, "mock")
    memory.ask = partial(solution("models").ask_small_model, memory.ask)
    agent = solution("agent").Agent(memory, solution("toolbox").Toolbox(memory), extract_entities=False)
    model_server.script({"name": "store_memory", "arguments": {"text": "Likes tea."}}, MARTA)
    assert json.loads(agent.call_agent("Hello", "chat")) == MARTA and not model_server.refusals
    assert agent.search_memory("tea") == "Likes tea."


def test_the_local_models_port_is_the_courses(monkeypatch):
    monkeypatch.delenv("MEMORY_LOCAL_PORT", raising=False)
    assert solution("models").open_client().base_url.port == Settings.model_fields["local_port"].default


@pytest.mark.parametrize("chat", ["07"], indirect=True)
def test_lesson_07s_chat_goes_on_after_bad_replies_and_needs_no_later_file(chat, embedding_server):
    assert not [name for lesson, name in FILES.items() if lesson > "07" and Path("my_agent", name).exists()]
    embedding_server.script("", Response({"choices": []}), failure(400, "Too long"), "Hello.", "not JSON", "Bye.")
    done = chat("one\ntwo\nthree\nfour\nfive\n", OPENAI_BASE_URL=embedding_server.base_url)
    assert done.returncode == 0 and "agent> Hello." in done.stdout and "agent> Bye." in done.stdout
    assert done.stderr.count("There is no answer") == 3 and done.stderr.count("its entities are not") == 1


def test_the_whole_agent_goes_on_after_bad_replies_and_answers_before_it_learns(chat, embedding_server):
    embedding_server.script("", Response({"choices": []}), failure(400, "Too long"), "Hello.")
    embedding_server.default = "not JSON"
    done = chat("one\ntwo\nthree\nfour\n", OPENAI_BASE_URL=embedding_server.base_url)
    assert done.returncode == 0 and done.stderr.count("That turn failed") == 3
    assert "Entities did not learn" in done.stderr and "Rules did not learn" in done.stderr
    assert done.stdout.index("agent> Hello.") < done.stdout.index("not all its facts are")


@after_each_lesson
def test_a_request_to_forget_leaves_no_entity(chat, embedding_server):
    embedding_server.script(call("forget_memory", words="Marta"), "Done.", {"entities": [MARTA]})
    assert "agent> Done." in chat("Forget Marta.\n", OPENAI_BASE_URL=embedding_server.base_url).stdout
    assert len(embedding_server.requests) == 2


def test_commands_need_no_chat_model_and_the_next_start_picks_up_the_task(chat, embedding_server):
    settings = {"OPENAI_BASE_URL": embedding_server.base_url}
    done = chat("/start_task Write the report.\n/nothing here\n/prompt\n", "first", **settings)
    assert done.stderr.count("/prompt, /store_memory") == 2
    shown = chat("/prompt Where were we?\n", "second", **settings).stdout
    assert "Open task: Write the report." in shown and "[user] Where were we?" in shown
    assert not embedding_server.requests


@pytest.mark.parametrize("chat", [None], indirect=True)
@pytest.mark.parametrize("lesson", ["07", "13"])
def test_a_folder_that_the_last_release_saved_still_runs(chat, embedding_server, lesson):
    for name, text in json.loads(SAMPLE.read_text(encoding="utf-8"))["files"].items():
        write(name, text)
    student_folder(lesson)
    upgrade_folder()
    assert Path("my_agent/app.py").exists() == (lesson == "13")
    done = chat("Hello\n", OPENAI_BASE_URL=embedding_server.base_url)
    assert (done.returncode, done.stderr) == (0, "") and "agent> OK" in done.stdout


@pytest.mark.lessons
@after_each_lesson
def test_with_no_model_running_it_says_how_to_start_one(chat):
    done = chat("Hello\n")
    assert done.returncode == 1 and "model --start" in done.stderr and "Traceback" not in done.stderr


def test_stored_vectors_are_never_mixed_with_another_models(chat, model_server):
    write("my_agent.db-vectors/MY_SEMANTIC_MEMORY.json", "{}")
    done = chat("Hello\n", OPENAI_BASE_URL=model_server.base_url)
    assert done.returncode == 1 and "was made with text-embedding-3-small" in done.stderr
