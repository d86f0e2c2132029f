"""The course's model behind a real OpenAI client."""

import json

import openai
import pytest
from pydantic import BaseModel

from helpers import InvalidInputError, ModelError, NotFoundError
from helpers.course import last_decision, model_name, openai_client, replies_of
from helpers.course.models.recordings import RecordedModel
from helpers.models.deciding import DecidingModel
from helpers.models.local.catalogue import SMOLLM3
from tests.contract.records import schema
from tests.support.model_server import call

RAIN = [{"role": "user", "content": "Rain?"}]
TOOLS = [schema("weather", "Tell the weather.")]


@pytest.fixture
def client():
    return openai_client()


@pytest.fixture
def configured(client, model_server, monkeypatch):
    """The settings name a server, but only since the client was made."""
    keyless = model_name()
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.connect().server.base_url)
    return lambda **options: client.chat.completions.create(**{"model": keyless, "messages": RAIN, **options})


def test_a_server_that_is_added_later_gets_the_requests(client, configured, model_server):
    model_server.script(call("weather"), "Wet.")
    first = configured(tools=TOOLS).choices[0]
    assert type(client) is openai.OpenAI and first.finish_reason == "tool_calls"
    result = {"role": "tool", "tool_call_id": first.message.tool_calls[0].id, "content": "rain"}
    second = configured(messages=[*RAIN, first.message, result], tools=TOOLS)
    assert second.choices[0].message.content == "Wet." and second.system_fingerprint is None
    assert len(replies_of(client)) == len(model_server.requests) == 2
    with pytest.raises(NotFoundError, match="no decision step"):
        last_decision(client)


def test_a_stream_gives_the_text_the_calls_and_the_usage(client, configured, model_server):
    model_server.script("It is wet today.", call("weather"))
    *chunks, last = configured(stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "It is wet today."
    assert last.usage.total_tokens > 0
    with client.chat.completions.stream(model=model_name(), messages=RAIN, tools=TOOLS) as stream:
        assert stream.get_final_completion().choices[0].message.tool_calls[0].function.name == "weather"


def test_a_schema_reaches_the_model(client, configured, model_server):
    class Forecast(BaseModel):
        wet: bool

    model_server.script('{"wet": true}')
    parsed = client.chat.completions.parse(model=model_name(), messages=RAIN, response_format=Forecast, max_tokens=9)
    assert parsed.choices[0].message.parsed == Forecast(wet=True)


def test_recordings_come_first_with_the_decision_step(client, llm, model_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_MODEL", SMOLLM3.name)
    monkeypatch.setattr("helpers.course.models.connect.DATA", tmp_path)
    llm.name, llm.reply_tokens = SMOLLM3.name, 400
    model_server.script(json.dumps({"actions": ["just reply"]}), "Wet.")
    DecidingModel(RecordedModel(llm, tmp_path / "recordings", "record")).chat(RAIN, TOOLS)

    response = client.chat.completions.create(model=model_name(), messages=RAIN, tools=TOOLS)
    assert (response.choices[0].message.content, response.system_fingerprint) == ("Wet.", "replayed")
    assert last_decision(client).action == "just reply" and "Rain?" in last_decision(client).messages[-1]["content"]


@pytest.mark.parametrize("stream", [False, True])
def test_our_errors_arrive_as_they_are(client, monkeypatch, stream):
    monkeypatch.setenv("MEMORY_RECORDINGS", "replay-only")
    with pytest.raises(ModelError, match="No recording matches"):
        list(client.chat.completions.create(model=model_name(), messages=RAIN, stream=stream))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 2}, "does not take n"),
        ({"temperature": 1}, "temperature"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"messages": "Hi"}, "must be a list"),
        ({"tools": [{"name": "weather"}]}, "Each tool"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
    ],
)
def test_nothing_is_ignored_without_a_word(configured, options, message):
    with pytest.raises(InvalidInputError, match=message):
        configured(**options)


@pytest.mark.parametrize("strict", [True, False])
def test_strict_and_the_reasoning_effort_are_sent_as_written(configured, model_server, monkeypatch, api, strict):
    monkeypatch.setenv("MEMORY_API", api)
    shape = {"name": "reply", "schema": {"type": "object"}, "strict": strict}
    tool = {"type": "function", "function": {**TOOLS[0]["function"], "strict": strict}}
    configured(tools=[tool], response_format={"type": "json_schema", "json_schema": shape}, reasoning_effort="none")
    [asked] = model_server.requests
    sent = asked.body["text"]["format"] if api == "responses" else asked.body["response_format"]["json_schema"]
    effort = asked.body["reasoning"]["effort"] if api == "responses" else asked.body["reasoning_effort"]
    assert (sent.get("strict", False), asked.tools[0]["strict"], effort) == (strict, strict, "none")
