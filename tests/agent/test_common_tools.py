"""The clock, web search and memory tools."""

import pytest

from helpers import Toolbox, execute_tool, register_common_tools
from helpers.stamps import PinnedStamps
from tests.support.loopback import LoopbackServer, Response

KEY = "tvly-not-a-real-key"
PAGE = {"url": "https://example.org/kites", "title": "Kites", "content": "The kite festival is in May."}


@pytest.fixture
def tools(toolbox):
    register_common_tools(toolbox, offline=True)
    return toolbox


@pytest.fixture
def tavily(toolbox, monkeypatch):
    with LoopbackServer() as server:
        monkeypatch.setenv("MEMORY_TAVILY_URL", f"{server.url}/search")
        monkeypatch.setenv("TAVILY_API_KEY", KEY)
        register_common_tools(toolbox)
        yield server


def test_web_search_needs_a_key_and_the_network(toolbox, monkeypatch):
    names = register_common_tools(toolbox)
    assert "search_web" not in names
    monkeypatch.setenv("TAVILY_API_KEY", KEY)
    assert register_common_tools(toolbox, offline=True) == names
    assert register_common_tools(toolbox) == [*names, "search_web"]
    assert len(toolbox.memory.tools.all()) == len(names) + 1


def test_web_search_stores_what_it_finds_once(tavily, toolbox):
    tavily.respond = lambda _: Response({"results": [PAGE, {**PAGE, "content": " "}, {**PAGE, "content": None}]})
    for _ in range(2):
        assert PAGE["url"] in execute_tool(toolbox, "search_web", {"query": "kites"}).result
    assert (tavily.received[0].body["query"], tavily.received[0].headers["authorization"]) == ("kites", f"Bearer {KEY}")
    (passage,) = toolbox.memory.knowledge_base.all()
    assert (passage.text, passage.metadata["source"]) == (PAGE["content"], PAGE["url"])


@pytest.mark.parametrize("reply", [Response({"detail": KEY}, 401), Response(KEY), Response({}), None])
def test_a_failed_web_search_does_not_show_the_key(tavily, toolbox, reply):
    tavily.respond = lambda _: reply
    step = execute_tool(toolbox, "search_web", {"query": "kites"})
    assert step.error and KEY not in repr(toolbox.memory.get(step.log_id))


def test_a_web_query_that_is_too_long_is_not_blamed_on_the_key(tavily, toolbox):
    assert "Shorten it" in execute_tool(toolbox, "search_web", {"query": "kites " * 80}).error
    assert tavily.received == []
    tavily.respond = lambda _: Response({"detail": "Bad query"}, 400)
    assert "KEY" not in execute_tool(toolbox, "search_web", {"query": "k"}).error


def test_the_clock_follows_the_memorys_own(open_as):
    toolbox = Toolbox(open_as("ana", stamps=PinnedStamps("clock")))
    register_common_tools(toolbox)
    assert "09:00" in execute_tool(toolbox, "get_current_time").result
    assert "18:00" in execute_tool(toolbox, "get_current_time", {"timezone": "Asia/Tokyo"}).result
    for zone in ("Mars/Olympus", "Europe", ""):
        assert repr(zone) in execute_tool(toolbox, "get_current_time", {"timezone": zone}).error


def test_a_note_can_be_stored_found_and_forgotten(tools, memory):
    stored = execute_tool(tools, "store_memory", {"text": "Ana owns a kayak."})
    (note,) = memory.facts.all()
    message = memory.write_conversational_memory("My kayak is red", "user", "another thread")
    found = execute_tool(tools, "search_memory", {"query": "kayak"}).result
    assert note.id in stored.result and note.id in found and message in found
    assert note.id not in execute_tool(tools, "search_memory", {"query": "kayak", "kind": "knowledge_base"}).result
    assert [execute_tool(tools, "forget_memory", {"memory_id": note.id}).status for _ in "12"] == ["ok", "error"]
    assert memory.facts.all() == []


def test_the_model_cannot_forget_its_tools_or_its_log(tools, memory):
    for id in (memory.tools.all()[0].id, memory.write_tool_log("tool", {}, "result", "t")):
        assert execute_tool(tools, "forget_memory", {"memory_id": id}).error
        assert memory.get(id)


def test_a_thread_can_be_summarised_and_expanded(tools, memory, model_server):
    assert execute_tool(tools, "summarize_and_store", thread_id="t").status == "ok"
    assert model_server.requests == []
    memory.write_conversational_memory("My locker is 7731", "user", "t", timestamp="2021-03-02T14:30")
    stored = execute_tool(tools, "summarize_and_store", thread_id="t")
    (summary,) = memory.summaries.all()
    assert summary.id in stored.result and memory.conversation.recent("t") == []
    expanded = execute_tool(tools, "expand_summary", {"summary_id": summary.id}).result
    assert "My locker is 7731" in expanded and "2021-03-02 14:30" in expanded


def test_ids_of_another_user_lead_nowhere(tools, open_as):
    ben = open_as("ben")
    summary, log = ben.write_summary("Private.", "label", "t"), ben.write_tool_log("tool", {}, "Private.", "t")
    assert summary in execute_tool(tools, "expand_summary", {"summary_id": summary}).error
    assert log in execute_tool(tools, "read_tool_log", {"log_id": log}).error


def test_a_log_is_read_from_an_offset_within_it(tools, memory):
    id = memory.write_tool_log("tool", {}, "0123456789", "t")
    assert execute_tool(tools, "read_tool_log", {"log_id": id, "offset": 7}).result == "789"
    assert all(execute_tool(tools, "read_tool_log", {"log_id": id, "offset": offset}).error for offset in (-1, 10))
