"""The solution of the build, as an agent: on a real `openai` client, against a scripted server."""

import re

import pytest
from openai import BadRequestError, OpenAI

from helpers.course.building import scratch_stores, solution
from tests.support.model_server import call, failure


@pytest.fixture
def agent(model_server):
    client = OpenAI(base_url=model_server.base_url, api_key="none", max_retries=0)
    memory = solution("memory").MemoryManager(scratch_stores(), client, "mock")
    return solution("agent").Agent(memory, solution("toolbox").Toolbox(memory), 1000, extract_entities=False)


def last_sent(asked):
    return asked.body["messages"][-1]["content"]


def offered(asked):
    """The tools of a request, less the three that every request must have."""
    names = [tool["function"]["name"] for tool in asked.body["tools"]]
    for name in ("store_memory", "search_memory", "forget_memory"):
        names.remove(name)
    return names


def test_the_model_reads_the_instructions_that_the_agent_was_given(agent, model_server):
    own = solution("agent").Agent(agent.memory, agent.toolbox, extract_entities=False, instructions="Be brief.")
    for each in (agent, own):
        each.call_agent("Hello", "chat")
    sent = [asked.body["messages"][0]["content"] for asked in model_server.requests]
    assert sent == [solution("agent").SYSTEM_PROMPT, "Be brief."]


def test_a_full_thread_compacts_and_the_model_can_expand_it(agent, model_server, capsys):
    talk = [{"role": "user", "content": f"Message {n}. " + "ice " * 35} for n in range(20)]
    agent.memory.write_conversational_memory(talk, "chat")
    model_server.script(
        "They talked about ice.",
        lambda asked: call("expand_summary", summary_id=re.search(r"sum_(\w+)", str(asked.body))[1]),  # no prefix
        "It was message 0.",
    )
    assert agent.call_agent("What came first?", "chat") == "It was message 0."
    assert "Message 0." not in str(model_server.requests[1].body)
    assert "Message 0." in last_sent(model_server.requests[2])
    full, compacted = map(int, re.findall(r"(\d+)% of 1000", capsys.readouterr().out))
    assert full >= 80 > compacted and len(agent.memory.read_conversational_memory("chat")) == 4


def test_a_long_result_is_offloaded_and_its_next_page_can_be_read(agent, model_server):
    @agent.toolbox.register_tool
    def list_runs() -> str:
        """List the runs."""
        return "a" * 500 + "b" * 100

    model_server.script(
        call("list_runs"),
        lambda asked: call("read_tool_log", log_id=re.search(r"log_[0-9a-f]{12}", last_sent(asked))[0], offset=500),
        "Done.",
    )
    agent.call_agent("List the runs.", "chat")
    _, cut, rest = model_server.requests
    assert "100 more characters" in last_sent(cut) and "read_tool_log" in offered(cut)
    assert last_sent(rest) == "b" * 100 and not model_server.refusals


def test_a_memory_tool_is_offered_only_when_it_has_something_to_do(agent, model_server):
    model_server.script("Ice.", call("summarize_and_store"), "About ice.", "Done.", "Ice.")
    for query in ("What are the main takeaways?", "Summarize this conversation.", "What came first?"):
        agent.call_agent(query, "chat")
    first, second, *_, last = model_server.requests
    assert offered(first) == []
    assert offered(second) == ["summarize_and_store"] and offered(last) == ["expand_summary"]


def test_what_was_said_in_one_thread_reaches_another_with_its_correction_last(agent, model_server):
    for thread_id, text in {"a": "My desk is in room 4.", "b": "Sorry, my desk has moved to room 9."}.items():
        agent.call_agent(text, thread_id)
    agent.call_agent("Which room is my desk in?", "c")
    system = model_server.requests[-1].body["messages"][0]["content"]
    assert system.endswith("- My desk is in room 4.\n- Sorry, my desk has moved to room 9.")
    assert agent.recall("Which room is my desk in?", "a")["personal"].count("room 4") == 0  # the thread shows it


def test_forgetting_reaches_every_store_and_keeps_the_rest(agent, model_server):
    model_server.script(call("store_memory", text="The door code is tulip."), "Tulip, noted.", "Nice.")
    agent.call_agent("Remember that my door code is tulip.", "chat")
    agent.call_agent("I keep bees.", "chat")
    agent.memory.write_entity("Door", "system", "its code is tulip")
    model_server.script("The door code is tulip.", call("forget_memory", words="door code"), "Tulip is forgotten.")
    summary_id = solution("context").summarize_conversation(agent.memory, "chat")
    agent.call_agent("Forget my door code, tulip.", "chat")

    stores = agent.memory.stores
    rows = [stores.engine.connect().execute(table.select()).all() for table in (stores.conversation, stores.tool_log)]
    assert "tulip" not in str([rows, [store.store for store in stores.vectors.values()]]).lower()
    assert agent.expand_summary(summary_id).endswith("user: I keep bees.\nassistant: Nice.")
    assert agent.search_memory("bees") == "I keep bees."


def test_forgetting_leaves_another_user_alone_and_says_that_nothing_matched(agent):
    agent.memory.write_conversational_memory([{"role": "user", "content": "I keep bees."}], "chat")
    agent.memory.stores.user_id = "ben"
    with pytest.raises(LookupError, match="nothing was forgotten"):
        agent.forget_memory("bees")
    agent.memory.stores.user_id = "ana"
    assert agent.search_memory("bees") == "I keep bees." and agent.memory.read_conversational_memory("chat")


def test_a_tools_error_goes_back_and_the_limit_ends_the_loop(agent, model_server):
    model_server.default = lambda asked: call("expand_summary", summary_id="sum_0")
    assert agent.call_agent("Go", "chat", max_iterations=2) == solution("agent").GAVE_UP
    assert len(model_server.requests) == 2 and "There is no summary 'sum_0'" in last_sent(model_server.requests[1])


@pytest.mark.parametrize(
    ("query", "reply", "error"),
    [
        ("Hi", failure(400, "No"), BadRequestError),
        ("Hi", "", ValueError),
        (" ", "OK", ValueError),
        ("a" * 9000, "OK", ValueError),
    ],
    ids=["refused", "empty answer", "blank question", "too long"],
)
def test_a_turn_that_fails_stores_no_message(agent, model_server, query, reply, error):
    model_server.script(reply)
    with pytest.raises(error):
        agent.call_agent(query, "chat")
    assert agent.memory.read_conversational_memory("chat") == []
