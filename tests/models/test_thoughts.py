"""What a server attaches to a reply goes back to it, and a model's thoughts are no part of its answer."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import Agent, ModelError, connect_llm
from helpers.models.server import _AnswerFilter, _without_thoughts
from tests.contract.records import schema
from tests.support.loopback import Response
from tests.support.model_server import Say, failure
from tests.support.streams import Stream, chunk, response_events

QUESTION = {"role": "user", "content": "Rain?"}
TOOLS = [schema("weather", "Forecast")]
SIGNATURE = {"google": {"thought_signature": "c2lnbg=="}}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}, "extra_content": SIGNATURE}
DETAILS = [{"type": "reasoning.text", "text": "Hm"}, {"type": "reasoning.encrypted", "data": "abc"}]
MESSAGE = {
    "role": "assistant",
    "content": "",
    "reasoning_content": "hahaha, look it up",
    "reasoning_details": DETAILS,
    "tool_calls": [CALL],
}
WHOLE = Response({"choices": [{"message": {**MESSAGE, "refusal": None, "annotations": [], "reasoning": None}}]})
STREAMED = Stream(
    [
        *(chunk(reasoning_content=piece) for piece in ("ha", "ha", "ha, look it up")),
        *(chunk(reasoning_details=[detail], reasoning_content=None) for detail in DETAILS),
        chunk(tool_calls=[{**CALL, "index": 0}]),
        chunk("tool_calls", tool_calls=[{"index": 0, "extra_content": SIGNATURE}]),
    ]
)


def history(reply):
    """The turn so far, after a trip through JSON, as a checkpoint makes."""
    results = [{"role": "tool", "tool_call_id": call.id, "content": "wet"} for call in reply.tool_calls]
    return json.loads(json.dumps([QUESTION, reply.as_message(), *results]))


@pytest.mark.parametrize("streamed", [False, True])
def test_attached_fields_go_back_to_their_model_and_to_no_other(llm, model_server, streamed):
    pieces = []
    model_server.script(STREAMED if streamed else WHOLE)
    reply = llm.chat([QUESTION], TOOLS, on_text=pieces.append if streamed else None)
    assert "look it up" not in f"{reply} {reply!r} {pieces}"
    assert llm.measure([reply.as_message()]) > llm.measure([{**reply.as_message(), "reasoning_items": []}])

    model_server.connect().chat(history(reply), TOOLS)
    assert model_server.requests[-1].messages[1] == MESSAGE
    for other in (connect_llm(model_server.base_url, "other"), model_server.connect(api="responses")):
        other.chat(history(reply), TOOLS)
        assert not any(word in json.dumps(model_server.requests[-1].body) for word in ("look it up", "signature"))


def test_an_agent_hands_attachments_back_and_stores_no_thought(memory, llm, model_server):
    agent = Agent(memory, llm, extract_entities=False)
    agent.toolbox.register_tool(lambda: "wet", name="weather", description="Forecast")
    model_server.script(WHOLE, "Maybe dry?</think>It is wet.")
    result = agent.call_agent("Rain?", "t")
    assert MESSAGE in model_server.requests[1].messages
    assert result.answer == "It is wet."
    assert [message.content for message in memory.conversation.all("t")] == ["Rain?", "It is wet."]


@pytest.mark.parametrize("status", [400, 422])
def test_a_field_that_the_server_will_not_take_back_is_left_out_from_then_on(llm, model_server, status):
    model_server.script(WHOLE, failure(status, "Property 'reasoning_content' is unsupported"))
    messages = history(llm.chat([QUESTION], TOOLS))
    assert [llm.chat(messages, TOOLS).text for _ in range(2)] == ["OK", "OK"]
    sent = [asked.messages[1] for asked in model_server.requests[1:]]
    assert ["reasoning_content" in message for message in sent] == [True, False, False]
    assert sent[-1]["tool_calls"] == [CALL]


def test_a_field_that_the_server_misses_is_not_taken_for_one_that_it_refuses(llm, model_server):
    missing = failure(400, "Missing reasoning_content in message 3")
    model_server.script(WHOLE, missing, missing)
    messages = history(llm.chat([QUESTION], TOOLS))
    with pytest.raises(ModelError, match="Missing reasoning_content"):
        llm.chat(messages, TOOLS)
    llm.chat(messages, TOOLS)
    assert model_server.requests[-1].messages[1] == MESSAGE


def said(text, **more):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **more}


def reasoning(number):
    return {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "opaque"}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("output", "text"),
    [
        ([said("Let me see.", phase="commentary"), said("It is wet.", phase="final_answer")], "It is wet."),
        ([said("It is wet."), reasoning(1), said("Take a coat.")], "It is wet.\n\nTake a coat."),
        (
            [
                reasoning(1),
                said("Let me see.", phase="commentary"),
                reasoning(2),
                {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"},
            ],
            "Let me see.",
        ),
    ],
    ids=["phases", "two messages", "commentary and a call"],
)
def test_responses_items_go_back_in_order_with_their_phase(model_server, output, text, streamed):
    llm, pieces = model_server.connect(api="responses"), []
    response = {"status": "completed", "output": output}
    model_server.script(Stream(response_events(response)) if streamed else Response(response))
    reply = llm.chat([QUESTION], TOOLS, on_text=pieces.append if streamed else None)
    assert reply.text == text
    assert "".join(pieces) == (text if streamed else "")
    llm.chat(history(reply), TOOLS)
    expected = [{**item, "content": item["content"][0]["text"]} if "content" in item else item for item in output]
    assert model_server.requests[1].body["input"][1 : len(output) + 1] == expected


@pytest.mark.parametrize("first", [Say("Yes."), Say(cut_off=True)], ids=["not encrypted", "led to nothing"])
def test_reasoning_that_responses_would_refuse_stays_behind(model_server, first):
    llm = model_server.connect(api="responses")
    model_server.script(first)
    assert llm.chat(history(llm.chat([QUESTION], [] if first.text else TOOLS))).text == "OK"


TEXTS = [
    ("Maybe 4A?</think>It is in 9C.", "It is in 9C."),
    ("Maybe 4A?\n</think>\n\nIt is in 9C.", "It is in 9C."),
    ("Maybe 4A? </think> It is in 9C.", "It is in 9C."),
    ("</think>9C", "9C"),
    ("Maybe 4A?</think>", ""),
    ("<think>4A?</think>\n<think>No.</think>9C", "9C"),
    (" <thinking>4A?</thinking> 9C", "9C"),
    ("[THINK]4A?[/THINK]9C", "9C"),
    ("<thought>4A?", ""),
    ("4A?</think>Thoughts end at </think>", "Thoughts end at </think>"),
    ("Thoughts end at `</think>`.", None),
    ("The tag </think> ends them.", None),
    ("Write <think>thoughts</think>First.", None),
    ('{"fact": "Ana typed x</think>Y"}', None),
]


@pytest.mark.parametrize(("text", "answer"), TEXTS)
def test_thoughts_are_dropped_and_a_mention_of_their_tag_is_not(model_server, api, text, answer):
    model_server.script(text)
    assert model_server.connect(api=api).chat("Desk?").text == (text if answer is None else answer)


@given(st.sampled_from([text for text, answer in TEXTS if answer is not None]), st.integers(1, 12))
def test_however_a_stream_is_cut_up_only_the_answer_is_let_through(text, size):
    answer = _AnswerFilter(in_thought=not text.lstrip().startswith(("<t", "[")))
    shown = "".join(answer.add(text[start : start + size]) for start in range(0, len(text), size))
    assert shown == _without_thoughts(text)


def test_a_draft_among_the_thoughts_is_not_extracted(llm, model_server):
    model_server.script('{"desk": "4A"}? No.</think>{"desk": "9C"}')
    assert llm.extract("Desk?", {"type": "object", "properties": {"desk": {}}}) == {"desk": "9C"}


def test_thoughts_in_a_list_of_parts_are_dropped(llm, model_server):
    parts = [{"type": "thinking", "text": "4A?"}, {"text": "No.", "thought": True}, {"type": "text", "text": "9C"}]
    model_server.script(Response({"choices": [{"message": {"content": parts}}]}))
    assert llm.chat("Desk?").text == "9C"


def test_a_model_that_has_omitted_the_opening_tag_never_streams_thoughts_again(llm, model_server, caplog):
    pieces = []
    model_server.script("Hm.</think>Hi.", "Maybe 4A? </think> It is in 9C.", Say("Maybe 4A, or", cut_off=True), "Yes.")
    llm.chat("Hello")
    assert [llm.chat("Desk?", on_text=pieces.append).text for _ in range(3)] == ["It is in 9C.", "", "Yes."]
    assert pieces == ["It", " is", " in", " 9C.", "Yes."]
    assert caplog.text.count("reasoning parser") == 1


@pytest.mark.parametrize("first", ["Maybe 4A?</think>9C", "9C"])
def test_a_reasoning_models_first_reply_is_held_back_until_it_shows_its_ways(model_server, first):
    llm, pieces = connect_llm(model_server.base_url, "deepseek-r1:8b"), []
    model_server.script(first, first.replace("9C", "Still 9C"))
    llm.chat("Desk?", on_text=pieces.append)
    llm.chat("Desk?", on_text=pieces.append)
    assert pieces == ["9C", "Still", " 9C"]
