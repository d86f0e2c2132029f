"""`memory.add` and `memory.ingest` read the same chat from every format."""

from datetime import UTC, datetime

import pytest
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict
from openai.types.responses import ResponseFunctionToolCall

from tests.support.histories import assistant, said, user

ARGUMENTS = {"flight": "TP12"}
USE = {"type": "tool_use", "id": "c1", "name": "gate", "input": ARGUMENTS}
LANGCHAIN = [
    SystemMessage("Be brief."),
    HumanMessage("Which gate?", id="1"),
    AIMessage([USE], id="2", tool_calls=[{"id": "c1", "name": "gate", "args": ARGUMENTS}]),
    ToolMessage("B120", tool_call_id="c1"),
    AIMessage([{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "It is B120."}], id="3"),
]
CHATS = {
    "responses": [
        user([{"type": "input_text", "text": "Which gate?"}]),
        {"type": "reasoning", "id": "rs_1", "summary": []},
        ResponseFunctionToolCall(type="function_call", call_id="c1", name="gate", arguments='{"flight": "TP12"}'),
        {"type": "function_call_output", "call_id": "c1", "output": "B120"},
        assistant([{"type": "output_text", "text": "It is B120.", "annotations": []}], type="message", id="msg_1"),
    ],
    "anthropic": [
        user("Which gate?"),
        assistant([ThinkingBlock(type="thinking", thinking="Hm.", signature="x"), ToolUseBlock(**USE)]),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "B120"}]}]),
        assistant([TextBlock(type="text", text="It is B120.")]),
    ],
    "langchain": LANGCHAIN,
    "langchain dicts": messages_to_dict(LANGCHAIN),
    "langchain dumps": [dumpd(message) for message in LANGCHAIN],
    "langchain shorthands": [("human", "Which gate?"), *LANGCHAIN[2:4], {"role": "ai", "content": "It is B120."}],
}


@pytest.mark.parametrize("format", CHATS)
def test_each_format_gives_messages_and_a_tool_log(memory, format):
    assert [len(memory.add(CHATS[format], "t")) for _ in range(2)] == [2, 0]
    assert said(memory) == ["Which gate?", "It is B120."]
    [call] = memory.tool_log.all()
    assert (call.tool, call.arguments, call.result, call.status) == ("gate", ARGUMENTS, "B120", "ok")


@pytest.mark.parametrize("format", ["responses", "anthropic", "langchain"])
def test_ingest_reads_the_same_formats(memory, format):
    memory.ingest(CHATS[format], thread_id="t")
    assert said(memory)[-4:] == ["Which gate?", '[called gate({"flight": "TP12"})]', "B120", "It is B120."]


def test_a_failed_call_and_a_search_on_the_server_are_logged(memory):
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": "TP12"}}
    memory.add([*LANGCHAIN[:3], ToolMessage("Offline", tool_call_id="c1", status="error"), search], "t")
    logged = [(call.tool, call.status, call.error) for call in memory.tool_log.all()]
    assert logged == [("gate", "error", "Offline"), ("web_search", "ok", "")]


@pytest.mark.parametrize(
    ("part", "mark"),
    [
        ({"type": "file", "file": {"filename": "menu.pdf", "file_data": "AAAA"}}, "[file menu.pdf]"),
        ({"type": "input_file", "file_id": "file-7"}, "[input_file file-7]"),
        (
            {"type": "input_image", "image_url": "https://example.com/a.png?key=1"},
            "[input_image https://example.com/a.png]",
        ),
        (
            {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
            "[image https://example.com/a.png]",
        ),
        ({"type": "document", "title": "Lease", "source": {"type": "base64", "data": "AAAA"}}, "[document Lease]"),
        ({"type": "file", "base64": "AAAA", "extras": {"filename": "a.csv"}}, "[file a.csv]"),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, "[image_url]"),
    ],
)
def test_an_attachment_leaves_its_name_and_not_its_bytes(memory, part, mark):
    memory.add([user([part]), HumanMessage([part])], "t")
    memory.ingest([user([part])], thread_id="t")
    assert said(memory) == [mark] * 3


@pytest.mark.parametrize("time", ["2026-03-02T12:00:00Z", 1772452800, 1772452800000])
def test_times_and_metadata_are_kept(memory, time):
    about = {"channel": "web", "to": "support"}
    memory.add([user("I ran.", timestamp=time, metadata=about), assistant("Far?"), user("Yes.")], "t")
    first, answer, last = memory.conversation.all("t")
    assert first.timestamp == answer.timestamp == datetime(2026, 3, 2, 12, tzinfo=UTC) != last.timestamp
    assert first.metadata == {"channel": "web", "app_to": "support"}


def test_an_exchange_with_the_same_exact_time_is_a_repeat(memory):
    for time in ("2026-03-02T12:00", "2026-03-02T12:01", "2026-03-02T12:01"):
        memory.add([user("yes", timestamp=time), assistant("Done.")], "t")
    assert len(said(memory)) == 4
