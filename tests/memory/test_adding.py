"""`memory.add`, as somebody with a loop of their own calls it."""

import openai
import pytest
from openai.types.chat import ChatCompletionMessage

from helpers import InvalidInputError, ModelError, open_memory


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def said(memory):
    return [message.content for message in memory.conversation.all("t")]


CALL = {"id": "c1", "type": "function", "function": {"name": "get_gate", "arguments": '{"flight": "TP12"}'}}
WITH_A_TOOL = [
    {"role": "system", "content": "Be brief."},
    {"role": "developer", "content": "Be kind."},
    user([{"type": "text", "text": "Which gate?"}, {"type": "image_url", "image_url": {"url": "x"}}], name="ana"),
    ChatCompletionMessage(role="assistant", content=None, tool_calls=[CALL]),
    {"role": "tool", "tool_call_id": "c1", "content": "Gate B120"},
    ChatCompletionMessage(role="assistant", content="It is B120."),
]
TALK = [user("Hi"), assistant("Tea?"), user("yes"), assistant("Sure?"), user("yes"), assistant("Sure?"), user("yes")]


@pytest.mark.parametrize("way", ["at once", "growing", "one by one"])
def test_a_turn_with_a_tool_is_stored_once_with_its_origins(memory, way):
    ends = range(1, len(WITH_A_TOOL) + 1)
    batches = {
        "at once": [WITH_A_TOOL, WITH_A_TOOL],
        "growing": [WITH_A_TOOL[:end] for end in ends for _ in range(2)],
        "one by one": [[message] for message in WITH_A_TOOL],
    }
    ids = [id for batch in batches[way] for id in memory.add(batch, "t")]
    assert said(memory) == ["Which gate?\n[image_url]", "It is B120."]
    assert memory.get(ids[0]).name == "ana"
    [call] = memory.tool_log.all()
    assert (call.tool, call.arguments, call.result, call.status) == ("get_gate", {"flight": "TP12"}, "Gate B120", "ok")
    memory.forget(ids[0])
    assert said(memory) == memory.tool_log.all() == []


@pytest.mark.parametrize(
    "batches",
    [
        [TALK[:end] for end in range(1, 8)],
        [TALK[:1], TALK[:3], TALK[:5], TALK],
        [[message] for message in TALK],
        [TALK[:2], TALK[2:4], TALK[4:6], TALK[6:]],
        [TALK[:3], TALK[1:5], TALK[3:]],
    ],
    ids=["history", "history by turns", "new", "new by turns", "window"],
)
def test_nothing_is_doubled_or_lost(memory, batches):
    for batch in batches:
        memory.add(batch, "t")
    assert said(memory) == [message["content"] for message in TALK]


def test_a_repeated_yes_is_new_even_as_the_whole_thread(memory):
    for _ in range(3):
        memory.add([user("yes")], "t")
    assert said(memory) == ["yes"] * 3


def test_a_history_with_an_answer_written_again_adds_only_that(memory):
    memory.add(TALK[:4], "t")
    history = [*TALK[:3], assistant("Milk?")]
    memory.add(history, "t")
    memory.add([*history, user("no")], "t")
    assert said(memory) == ["Hi", "Tea?", "yes", "Sure?", "Milk?", "no"]


def test_a_history_does_not_bring_back_what_was_forgotten(memory):
    history = [*TALK[:2], user("My code is 4821"), assistant("4821, noted.")]
    memory.forget(memory.add(history, "t")[2])
    memory.add([*history, user("Bye")], "t")
    assert said(memory) == ["Hi", "Tea?", "Bye"]
    memory.forget_thread("t")
    assert len(memory.add(history, "t")) == 4


@pytest.mark.parametrize(
    "bad",
    [
        "Hi",
        {"content": "Hi"},
        {"role": "user", "text": "Hi"},
        user(7),
        user([{"type": "text", "text": 7}]),
        assistant(None, tool_calls=[{"id": "c1"}]),
        {"role": "tool", "content": "No id"},
        {"role": "tool", "tool_call_id": "unknown", "content": "No call"},
    ],
)
def test_bad_input_stores_nothing(memory, bad):
    with pytest.raises(InvalidInputError, match="Nothing was stored"):
        memory.add([*WITH_A_TOOL, bad], "t")
    assert said(memory) == memory.tool_log.all() == []
    assert len(memory.add(WITH_A_TOOL, "t")) == 2


def test_a_wrong_model_is_refused_before_anything_is_stored(memory):
    with pytest.raises(InvalidInputError, match="OpenAI client"):
        memory.add(TALK, "t", llm="gpt")
    assert said(memory) == []


def test_a_plain_client_learns_from_the_new_messages_alone(memory, model_server):
    client = openai.OpenAI(base_url=f"{model_server.url}/v1", api_key="none")
    marta = {"name": "Marta", "type": "person", "description": "a sister"}
    model_server.default = lambda asked: {"entities": [marta], "facts": ["My sister is Marta."]}
    memory.add([user("I like tea."), assistant("Good.")], "t")
    history = [user("I like tea."), assistant("Good."), user("My sister is Marta."), assistant("Noted.")]
    memory.add(history, "t", client, model="mock")
    count = len(model_server.requests)
    memory.add(history, "t", client, model="mock")
    assert len(model_server.requests) == count <= 2
    assert "I like tea" not in str(model_server.requests)
    assert [entity.name for entity in memory.entities.all()] == ["Marta"]
    assert "My sister is Marta." in str(memory.context("Who is my sister?"))
    memory.forget_thread("t")
    assert memory.facts.all() == memory.entities.all() == []


def test_add_learns_entities_and_keeps_the_messages_if_the_model_fails(embeddings, tmp_path, llm, model_server):
    model_server.script(
        {"facts": [], "entities": [{"name": "Oslo", "type": "place", "description": "home"}]}, "No JSON"
    )
    with open_memory(tmp_path / "ana.db", "ana", embeddings) as memory:
        with pytest.raises(ModelError, match="The messages are stored"):
            memory.add([user("I live in Oslo."), user("And Rome.")], "t", llm)
        assert said(memory) == ["I live in Oslo.", "And Rome."]
        assert [entity.name for entity in memory.entities.all()] == ["Oslo"]
