"""Chat Completions and Responses, against a server on loopback."""

import threading
import traceback

import pytest
from pydantic import BaseModel

from helpers import ContextOverflowError, InvalidInputError, ModelError, ModelTimeoutError, Usage, connect_llm
from helpers.models import connect as core
from helpers.models.chat import ModelWrapper, Recalled
from tests.contract.records import schema
from tests.support.loopback import Response
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Say, call, failure

KEY = "sk-not-a-real-key"
QUESTION = {"role": "user", "content": "Rain?"}
TOOLS = [schema("weather", "Forecast")]


class Pets(BaseModel):
    names: list[str]


@pytest.fixture
def llm(model_server, api):
    return model_server.connect(api=api, api_key=KEY)


def test_a_question_gets_its_answer_and_its_cost(llm, model_server, api):
    model_server.script("Olá 🚀")
    reply = llm.chat("Rain?")
    assert (str(reply), reply.usage, reply.cut_off) == ("Olá 🚀", Usage(INPUT_TOKENS, OUTPUT_TOKENS), False)
    (asked,) = model_server.requests
    assert (asked.api, asked.messages, asked.max_tokens) == (api, [QUESTION], llm.reply_tokens)
    assert asked.headers["authorization"] == f"Bearer {KEY}" and "temperature" not in asked.body


def test_tool_calls_and_their_results_go_back_to_the_server(llm, model_server):
    model_server.script(Say("Looking.", (("weather", '{"a": "Porto"}'), ("weather", "{broken"))), "Yes.")
    reply = llm.chat([QUESTION], TOOLS)
    assert [each.arguments for each in reply.tool_calls] == ['{"a": "Porto"}', "{broken"]
    results = [{"role": "tool", "tool_call_id": each.id, "content": "wet"} for each in reply.tool_calls]
    assert llm.chat([QUESTION, reply.as_message(), *results], TOOLS).text == "Yes."
    assert (model_server.requests[1].tool_names, model_server.requests[1].tool_results) == (["weather"], ["wet"] * 2)


def test_the_mock_refuses_a_result_without_its_call(llm, model_server):
    with pytest.raises(ModelError, match="must follow the call"):
        llm.chat([QUESTION, {"role": "tool", "tool_call_id": "call_1", "content": "wet"}])
    model_server.refusals.clear()


def test_reasoning_goes_back_to_responses_only_and_nothing_is_stored(model_server):
    model_server.script(call("weather"))
    reply = model_server.connect(api="responses").chat([QUESTION], TOOLS)
    history = [QUESTION, reply.as_message(), {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "wet"}]
    for api in ("responses", "chat"):
        model_server.connect(api=api).chat(history, TOOLS)
    _, responses, chat = (asked.body for asked in model_server.requests)
    assert responses["store"] is False and responses["input"][1]["encrypted_content"] == "opaque"
    assert "opaque" not in repr(chat)


def test_a_reply_spent_on_reasoning_is_empty_and_marked_as_cut_off(llm, model_server):
    model_server.script(Say(cut_off=True))
    reply = llm.chat("Rain?")
    assert (reply.text, reply.cut_off) == ("", True)


def test_json_is_asked_for_by_schema_and_recovered_from_prose(llm, model_server):
    model_server.script('Sure {here}: ```json\n{"names": ["Rex"]}\n``` Done.', {"names": 3})
    assert llm.extract("Pets?", Pets) == Pets(names=["Rex"])
    assert model_server.requests[0].schema["required"] == ["names"]
    with pytest.raises(ModelError, match="Pets"):
        llm.extract("Pets?", Pets)


def test_examples_become_turns_and_a_json_schema_gives_a_dict(llm, model_server):
    shape = {"type": "object", "properties": {"names": {"type": "array"}}}
    model_server.script('{"other": 1} {"names": ["Rex"]}', {"other": 1})
    examples = {"A cat, Mo.": {"names": ["Mo"]}, "None.": '{"names": []}'}
    assert llm.extract("Rex.", shape, instruction="List pets.", examples=examples) == {"names": ["Rex"]}
    sent = [message["content"] for message in model_server.requests[0].messages]
    assert sent == ["List pets.", "A cat, Mo.", '{"names":["Mo"]}', "None.", '{"names": []}', "Rex."]
    with pytest.raises(ModelError, match="other"):
        llm.extract("Rex.", shape)


def test_what_was_recalled_reaches_a_wrapper_and_no_server(llm, model_server):
    seen = []

    class Listener(ModelWrapper):
        def send(self, request):
            seen.append(request.recalled)
            return self.inner.send(request)

    recalled = Recalled({"fact": ("a secret",)})
    Listener(llm).chat("Rain?", recalled=recalled, on_text=len)
    assert seen == [recalled]
    assert "a secret" not in repr(model_server.requests[0].body)


def test_one_call_goes_to_the_given_model_and_says_when_none_is_set(model_server):
    model_server.script("Yes.")
    llm = core.connect_llm(model_server.base_url)
    assert core.call_openai_chat("Rain?", llm=llm).text == "Yes."
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        core.call_openai_chat("Rain?")


def test_what_cannot_be_sent_never_reaches_the_server(llm, model_server):
    with pytest.raises(ContextOverflowError, match="8192"):
        llm.chat("word " * 6000)
    with pytest.raises(ContextOverflowError):
        llm.chat("Rain?", [schema("large", "word " * 6000)])
    with pytest.raises(InvalidInputError):
        llm.chat(["Rain?"])
    assert model_server.received == []


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (failure(401, f"Incorrect API key: {KEY}"), "Check OPENAI_API_KEY.*the local model"),
        (failure(404, "No such model"), "MEMORY_MODEL"),
        (failure(429, "Slow down"), "quota"),
        (Response({"error": {"code": "insufficient_quota"}}, 429, {"retry-after-ms": "1"}), "quota"),
        (failure(500, f"Crashed on {KEY}"), "server log"),
        (failure(400, "The maximum context length is 4096"), "MEMORY_CONTEXT_WINDOW"),
        (failure(400, "Function tools with reasoning_effort are not supported"), "MEMORY_API=responses"),
        (failure(400, "mock does not support tools"), "MEMORY_TOOL_MODE=constrained"),
        (Response("<html>Welcome</html>"), "OpenAI's format"),
        (Response({"error": {"message": f"No credit on {KEY}"}}), "No credit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_says_what_to_do_and_hides_the_key(llm, model_server, reply, advice):
    model_server.default = reply
    with pytest.raises(ModelError, match=advice) as caught:
        llm.chat("Rain?")
    assert KEY not in "".join(traceback.format_exception(caught.value)) + repr(llm)
    assert len(model_server.requests) <= 3


def test_a_passing_failure_is_retried(llm, model_server):
    model_server.script(failure(503, "Busy"), "Yes.")
    assert llm.chat("Rain?").text == "Yes."


def test_a_limit_that_will_not_pass_soon_is_reported_at_once(llm, model_server):
    model_server.script(Response({"error": {"message": "Slow down"}}, 429, {"retry-after": "60"}))
    with pytest.raises(ModelError, match="quota"):
        llm.chat("Rain?")
    assert len(model_server.requests) == 1


def test_tools_are_listed_by_name_whatever_their_rank(llm, model_server):
    llm.chat("Rain?", [schema("weather", "Forecast"), schema("clock", "Time")])
    assert model_server.requests[0].tool_names == ["clock", "weather"]


def test_a_tiny_reply_limit_is_accepted(llm):
    assert llm.chat("Rain?", max_tokens=4).text == "OK"


def test_an_unreachable_server_is_named_without_its_password(dead_end):
    llm = connect_llm(f"http://ana:hunter2@127.0.0.1:{dead_end.port}/v1", "mock", context_window=4096)
    llm.server.retries = 0
    with pytest.raises(ModelError, match=f"Cannot reach {dead_end.url}/v1") as caught:
        llm.chat("Rain?")
    assert "hunter2" not in str(caught.value)


def test_a_silent_server_times_out(model_server, api):
    release = threading.Event()
    model_server.script(lambda _: release.wait(30) and "Late.")
    llm = model_server.connect(api=api, timeout=0.05)
    with pytest.raises(ModelTimeoutError, match=r"0\.05 seconds"):
        llm.chat("Rain?")
    release.set()
    assert len(model_server.requests) <= 1  # nobody sits through the wait a second time


def test_a_loosely_compatible_server_is_understood(model_server):
    calls = [{"function": {"name": "weather", "arguments": {"a": "Porto"}}}, {"function": {"name": ""}}]
    message = {"content": [{"type": "text", "text": "Looking."}], "tool_calls": calls}
    model_server.script(Response({"choices": [{"message": message}]}))
    reply = model_server.connect().chat("Rain?", TOOLS)
    assert (reply.text, reply.usage) == ("Looking.", Usage())
    assert [each.arguments for each in reply.tool_calls] == ['{"a": "Porto"}', "{}"]
    assert len({each.id for each in reply.tool_calls}) == 2 and all(each.name for each in reply.tool_calls)


@pytest.mark.parametrize(
    ("listed", "window"),
    [
        ({"max_model_len": 32_768}, 32_768),
        ({"context_length": 1_000_000}, 128_000),
        ({"meta": {"n_ctx": 16_384, "n_ctx_train": 65_536}}, 16_384),
        ({"meta": {"n_ctx_train": 65_536}}, None),
        ({"context_window": "large"}, None),
    ],
    ids=str,
)
def test_the_window_is_the_one_that_the_server_lists(model_server, caplog, listed, window):
    model_server.listed = listed
    llm = connect_llm(model_server.base_url)
    assert llm.context_window == (window or 4096) and llm.reply_tokens >= 1024
    assert ("MEMORY_CONTEXT_WINDOW" in caplog.text) == (window is None)
    assert connect_llm(model_server.base_url, context_window=5000).context_window == 5000


def test_a_server_with_no_list_of_models_is_still_used(model_server, caplog):
    respond = model_server.respond
    model_server.respond = lambda received: respond(received) if received.body else failure(404, "Not found")
    assert connect_llm(model_server.base_url, "mock").chat("Rain?").text == "OK"
    assert "MEMORY_CONTEXT_WINDOW" in caplog.text


def test_cached_tokens_are_reported_and_add_up(llm, model_server, api):
    details = {"cached_tokens": 64}
    usage = {"prompt_tokens": 90, "prompt_tokens_details": details}
    if api == "responses":
        usage = {"input_tokens": 90, "input_tokens_details": details}
    model_server.script(Response({"choices": [{"message": {"content": "Yes."}}], "output": [], "usage": usage}))
    spent = llm.chat("Rain?").usage
    assert (spent + spent, spent.total_tokens) == (Usage(180, 0, 128), 90)


def test_warming_a_remote_model_sends_nothing(model_server):
    model_server.connect(tool_mode="constrained").warm("Rain?", TOOLS)
    assert model_server.received == []
