"""`MemorySession` in the real Agents SDK, against a loopback model."""

import agents
import openai
import pytest
from agents import Agent, Runner, SessionSettings, SQLiteSession, function_tool
from agents.memory import Session

from helpers import InvalidInputError
from helpers.adapters.openai_agents import MemorySession
from tests.support.everything import contents
from tests.support.histories import assistant, said, user
from tests.support.model_server import call

BEES = {"facts": [{"quote": "I keep bees", "fact": "I keep bees."}]}
ITEMS = [
    {"role": "system", "content": "Be brief."},
    user(
        [
            {"type": "input_text", "text": "Which gate?"},
            {"type": "input_image", "image_url": "data:image/png;base64,AA"},
        ]
    ),
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "gate", "arguments": '{"flight":"TP12"}'},
    {"type": "function_call_output", "call_id": "c1", "output": "B120"},
    {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "B120"}},
    {"type": "a_kind_of_next_year", "value": 1},
    {"type": "function_call_output", "call_id": "unknown", "output": "No call"},
    assistant([{"type": "output_text", "text": "It is B120.", "annotations": []}], type="message", id="msg_1"),
    user("yes"),
    user("yes"),
    assistant(""),
]


@function_tool
def gate(flight: str) -> str:
    """Look up a flight's gate."""
    return "B120"


@pytest.fixture
async def client(model_server):
    agents.set_tracing_disabled(True)  # or the SDK would send traces to OpenAI
    async with openai.AsyncOpenAI(base_url=model_server.base_url, api_key="none") as client:
        yield client


@pytest.fixture(params=["whole", "streamed"])
def run(request, client):
    async def run(session, text, tools=(gate,)):
        model = agents.OpenAIChatCompletionsModel("mock", client)
        agent = Agent(name="Assistant", instructions="Be kind.", model=model, tools=[*tools, *session.tools])
        options = {"session": session, "run_config": session.run_config}
        if request.param == "whole":
            return await Runner.run(agent, text, **options)
        result = Runner.run_streamed(agent, text, **options)
        assert [event async for event in result.stream_events()]
        return result

    return run


@pytest.mark.every_database
async def test_it_behaves_as_the_sdk_s_own_session_does(memory):
    ours = MemorySession(memory, "t")
    theirs = SQLiteSession("t")
    assert isinstance(ours, Session)

    async def both(method, *arguments):
        assert await getattr(ours, method)(*arguments) == await getattr(theirs, method)(*arguments), (method, arguments)

    await both("pop_item")
    for items in ([], ITEMS[:4], ITEMS[4:]):
        await both("add_items", items)
    for limit in (None, 0, 1, 3, 8, 100):
        await both("get_items", limit)
    for _ in range(8):
        await both("pop_item")
        await both("get_items")
    await both("add_items", ITEMS[4:])
    await both("get_items")
    assert await MemorySession(memory, "t", session_settings=SessionSettings(limit=2)).get_items() == ITEMS[-2:]
    assert await MemorySession(memory, "other").get_items() == []
    await both("clear_session")
    await both("get_items")
    assert said(memory) == memory.tool_log.all() == []
    theirs.close()


async def test_a_turn_with_a_tool_is_learnt_and_survives_a_restart(memory, open_as, model_server, client, run):
    model_server.script(call("gate", flight="TP12"), "It is B120.", BEES)
    await run(MemorySession(memory, "t", client, model="mock"), "I keep bees. Which gate is TP12?")
    assert said(memory) == ["I keep bees. Which gate is TP12?", "It is B120."]
    assert [(each.tool, each.result) for each in memory.tool_log.all()] == [("gate", "B120")]

    await run(MemorySession(open_as("ana"), "t"), "Thanks.")
    asked = model_server.requests[-1]
    assert [message["role"] for message in asked.messages[1:]] == ["user", "assistant", "tool", "assistant", "user"]
    await run(MemorySession(open_as("ana"), "another"), "Do I keep bees?")
    assert model_server.requests[-1].text.startswith("Be kind.") and "I keep bees." in model_server.requests[-1].text
    await run(MemorySession(open_as("ben"), "t"), "Do I keep any?")
    assert "bees" not in model_server.requests[-1].text


async def test_forgetting_reaches_an_answer_a_result_and_the_history(memory, model_server, run):
    secret = memory.remember("My locker code is 4471.")
    model_server.script(call("search_memory", query="locker code"), "It is 4471.")
    session = MemorySession(memory, "t")
    await run(session, "What opens my locker?")
    assert "4471" in model_server.requests[-1].tool_results[0]
    memory.forget(secret)
    assert "4471" not in str(contents(memory))
    await run(session, "Thanks.")
    assert "It is [forgotten]." in model_server.requests[-1].text


async def test_the_model_stores_and_forgets_with_its_tools(memory, model_server, run):
    model_server.script(call("store_memory", text="My gym code is 9035."), "Stored.")
    await run(MemorySession(memory, "t"), "Note my gym code, 9035.")
    [fact] = memory.facts.all()
    assert fact.origins[0].message_ids == (memory.conversation.all("t")[0].id,)
    model_server.script(call("forget_memory", wrong=1), call("forget_memory", words="gym code"), "Forgotten.")
    await run(MemorySession(memory, "later"), "Forget that my gym code is 9035.")
    assert "Bad arguments" in model_server.requests[-1].tool_results[0]
    assert "9035" not in str(memory.context("What is my gym code?")) and len(memory.trash.all()) == 1


async def test_a_run_that_waits_for_approval_goes_on_after_a_restart(memory, open_as, model_server, client):
    @function_tool(needs_approval=True)
    def refund() -> str:
        """Pay back."""
        return "Paid."

    agent = Agent(name="Assistant", model=agents.OpenAIChatCompletionsModel("mock", client), tools=[refund])
    model_server.script(call("refund"), "Done.")
    waiting = await Runner.run(agent, "Refund me.", session=MemorySession(memory, "t"))
    state = waiting.to_state()
    state.approve(waiting.interruptions[0])
    await Runner.run(agent, state, session=MemorySession(open_as("ana"), "t"))
    assert said(memory) == ["Refund me.", "Done."] and [each.result for each in memory.tool_log.all()] == ["Paid."]


async def test_a_failure_to_learn_keeps_the_answer_and_is_made_up_for(memory, model_server, client, run, caplog):
    session = MemorySession(memory, "t", client, model="mock")
    model_server.script("Nice.", "No JSON", "Bye.", BEES)
    assert (await run(session, "I keep bees.")).final_output == "Nice." and "Nothing was learnt" in caplog.text
    await run(session, "Bye.")
    assert [fact.content for fact in memory.facts.all()] == ["I keep bees."]


async def test_a_malformed_item_is_refused_by_its_number(memory):
    with pytest.raises(InvalidInputError, match="Message 2"):
        await MemorySession(memory, "t").add_items([user("Hi"), {"role": "wizard", "content": "Hi"}])
    assert said(memory) == []
