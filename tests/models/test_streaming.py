"""A reply's text, delivered as it arrives."""

import threading

import pytest

from helpers import InvalidInputError, ModelError, ModelTimeoutError, Usage
from helpers.course.models.recordings import RecordedModel
from tests.contract.records import schema
from tests.support.loopback import Response
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Say, failure
from tests.support.models import FunctionModel
from tests.support.streams import Stream, chunk, text_delta

KEY = "sk-not-a-real-key"
TOOLS = [schema("weather", "Forecast")]


@pytest.fixture
def llm(model_server, api):
    return model_server.connect(api=api, api_key=KEY)


@pytest.fixture
def pieces():
    return []


def says(api, text):
    return chunk(content=text) if api == "chat" else text_delta(text)


def test_text_calls_usage_and_a_cut_off_all_survive_streaming(llm, model_server, pieces):
    calls = (("weather", '{"a": "Porto"}'), ("weather", '{"a": "Faro"}'))
    model_server.script(Say("Olá 🚀 Ana", calls), Say("It beg", cut_off=True))
    reply = llm.chat("Rain?", TOOLS, on_text=pieces.append)
    assert pieces == ["Olá", " 🚀", " Ana"] and reply.text == "Olá 🚀 Ana"
    assert tuple((call.name, call.arguments) for call in reply.tool_calls) == calls
    assert (reply.usage, reply.cut_off) == (Usage(INPUT_TOKENS, OUTPUT_TOKENS), False)
    assert llm.chat("Rain?", on_text=pieces.append).cut_off


@pytest.mark.parametrize("broken", [False, True])
def test_text_arrives_early_and_a_stream_that_stops_short_is_an_error(llm, model_server, api, broken):
    heard, in_time = threading.Event(), []
    model_server.script(Stream([says(api, "It"), lambda: in_time.append(heard.wait(30))], broken))
    with pytest.raises(ModelError, match="broke off"):
        llm.chat("Rain?", on_text=lambda piece: heard.set())
    assert in_time == [True] and len(model_server.requests) == 1


def test_a_stream_that_stalls_times_out(model_server, api, pieces):
    release = threading.Event()
    model_server.script(Stream([says(api, "It"), lambda: release.wait(30)]))
    with pytest.raises(ModelTimeoutError):
        model_server.connect(api=api, timeout=0.2).chat("Rain?", on_text=pieces.append)
    release.set()


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("chat", {"error": {"message": f"Overloaded {KEY}"}}),
        ("responses", {"type": "error", "message": f"Overloaded {KEY}"}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": f"Overloaded {KEY}"}}}),
    ],
)
def test_a_failure_inside_a_stream_is_reported_without_the_key(llm, model_server, api, event, pieces):
    model_server.script(Stream([says(api, "It"), event]))
    with pytest.raises(ModelError, match=r"Overloaded \*\*\*"):
        llm.chat("Rain?", on_text=pieces.append)


def test_the_callbacks_own_error_is_not_blamed_on_the_server(llm):
    with pytest.raises(KeyError):
        llm.chat("Rain?", on_text={}.__getitem__)
    with pytest.raises(InvalidInputError, match="on_text"):
        llm.chat("Rain?", on_text=True)


def test_a_server_that_refuses_to_stream_is_not_asked_again(llm, model_server, pieces):
    model_server.script(failure(400, "Your organization must be verified to stream this model"), "It is wet.")
    llm.chat("Rain?", on_text=pieces.append)
    llm.chat("Rain?", on_text=pieces.append)
    assert pieces == ["It is wet.", "OK"]
    assert ["stream" in asked.body for asked in model_server.requests] == [True, False, False]


def test_a_server_that_ignores_the_wish_for_a_stream_is_understood(llm, model_server, pieces):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "It is wet."}]}]
    model_server.script(Response({"choices": [{"message": {"content": "It is wet."}}], "output": output}))
    assert llm.chat("Rain?", on_text=pieces.append).text == "It is wet." and pieces == ["It is wet."]


def test_calls_that_share_an_index_are_kept_apart(model_server, pieces):
    parts = [{"index": 0, "id": id, "function": {"name": "weather", "arguments": {"a": id}}} for id in "xy"]
    model_server.script(Stream([{"choices": []}, *(chunk(tool_calls=[part]) for part in parts), chunk("stop")]))
    reply = model_server.connect().chat("Rain?", TOOLS, on_text=pieces.append)
    assert [call.arguments for call in reply.tool_calls] == ['{"a": "x"}', '{"a": "y"}'] and pieces == []


@pytest.mark.parametrize("shared", [{"index": 0}, {}, {"index": 0, "id": ""}, {"index": 0, "id": "same"}], ids=str)
@pytest.mark.parametrize(
    ("parts", "calls"),
    [
        ([("a", '{"n": 1}'), ("b", '{"n": 2}')], [("a", '{"n": 1}'), ("b", '{"n": 2}')]),
        ([("a", '{"n": 1}'), ("a", '{"n": 2}')], [("a", '{"n": 1}'), ("a", '{"n": 2}')]),
        (
            [("a", ""), (None, '{"n": 1}'), ("a", ""), (None, '{"n"'), (None, ": 2}")],
            [("a", '{"n": 1}'), ("a", '{"n": 2}')],
        ),
        ([("a", '{"n": {}'), ("a", "}"), ("a", "")], [("a", '{"n": {}}')]),
        ([("a", ""), ("b", "")], [("a", "{}"), ("b", "{}")]),
    ],
    ids=["two tools", "one tool twice", "in pieces", "the name in every part", "no arguments"],
)
def test_calls_with_no_index_or_id_of_their_own_are_kept_apart(model_server, shared, parts, calls):
    deltas = [chunk(tool_calls=[{**shared, "function": {"name": name, "arguments": text}}]) for name, text in parts]
    model_server.script(Stream([*deltas, chunk("tool_calls")]))
    reply = model_server.connect().chat("Rain?", TOOLS, on_text=len)
    assert [(call.name, call.arguments) for call in reply.tool_calls] == calls
    assert len({call.id for call in reply.tool_calls}) == len(calls)


def test_a_model_that_knows_nothing_of_streaming_delivers_at_the_end(pieces):
    assert FunctionModel().chat("Rain?", on_text=pieces.append).text == "A summary." and pieces == ["A summary."]


def test_streaming_changes_no_recording_and_a_replay_comes_at_once(llm, model_server, tmp_path, pieces):
    model_server.default = "It is wet."
    RecordedModel(llm, tmp_path / "plain", "record").chat("Rain?")
    RecordedModel(llm, tmp_path / "streamed", "record").chat("Rain?", on_text=pieces.append)
    (plain,), (streamed,) = (tmp_path / "plain").iterdir(), (tmp_path / "streamed").iterdir()
    assert (plain.name, plain.read_text()) == (streamed.name, streamed.read_text())
    assert RecordedModel(llm, tmp_path / "plain", "replay-only").chat("Rain?", on_text=pieces.append).replayed
    assert pieces == ["It", " is", " wet.", "It is wet."]


def test_constrained_mode_streams_only_the_answer(model_server, pieces):
    llm = model_server.connect(tool_mode="constrained")
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "weather", "description": "Forecast", "parameters": parameters}}]
    model_server.script({"reason": "Because.", "actions": ["weather"]}, {"kind": "request"}, {"city": "Porto"})
    question = {"role": "user", "content": "Rain?"}
    reply = llm.chat([question], tools, on_text=pieces.append)
    assert reply.tool_calls and pieces == []

    model_server.script("I see rain.")
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "wet"}
    llm.chat([question, reply.as_message(), result], tools, on_text=pieces.append)
    assert "".join(pieces) == "I see rain." and len(pieces) > 1
