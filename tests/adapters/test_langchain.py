"""`MemoryMiddleware` in the real `create_agent`, against a loopback model."""

import asyncio

import openai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from helpers import InvalidInputError
from helpers.adapters.langchain import MemoryMiddleware
from tests.support.everything import contents
from tests.support.histories import said, talk, user
from tests.support.model_server import call

BEES = {"facts": [{"quote": "I keep bees", "fact": "I keep bees."}]}


def gate(flight: str) -> str:
    """Look up a flight's gate."""
    return "B120"


def config(thread_id="t", **more):
    return {"configurable": {"thread_id": thread_id, **more}}


@pytest.fixture
def model(model_server):
    own_pool = openai.DefaultAsyncHttpxClient()  # LangChain's is shared, and outlives a test's event loop
    return ChatOpenAI(model="mock", base_url=model_server.base_url, api_key="none", http_async_client=own_pool)


@pytest.fixture
def new_agent(model):
    def new_agent(memory, llm=None, others=(), **options):
        middleware = [MemoryMiddleware(memory, llm), *others]
        return create_agent(model, [gate], system_prompt="Be kind.", middleware=middleware, **options)

    return new_agent


@pytest.fixture(params=["invoke", "stream", "astream"])
def run(request):
    """`run(agent, text)` returns the text that the user is shown."""

    async def gather(stream):
        return [each async for each in stream]

    def run(agent, text, thread_id="t"):
        arguments = ({"messages": [user(text)]}, config(thread_id))
        if request.param == "invoke":
            return agent.invoke(*arguments)["messages"][-1].text
        stream = getattr(agent, request.param)(*arguments, stream_mode="messages")
        pieces = runner.run(gather(stream)) if request.param == "astream" else stream
        return "".join(piece.text for piece, _ in pieces if piece.type != "tool")

    with asyncio.Runner() as runner:
        yield run


@pytest.mark.parametrize("saves", [False, True])
def test_a_turn_with_a_tool_is_learnt_and_survives_a_restart(
    memory, open_as, model_server, model, new_agent, run, saves
):
    def roles():
        return [message["role"] for message in model_server.requests[-1].messages[1:]]

    model_server.script(call("gate", flight="TP12"), "It is B120.", BEES)
    options = {"checkpointer": InMemorySaver()} if saves else {}
    assert run(new_agent(memory, model, **options), "I keep bees. Which gate is TP12?") == "It is B120."
    assert [(each.tool, each.result) for each in memory.tool_log.all()] == [("gate", "B120")]

    run(new_agent(open_as("ana"), **options), "Thanks.")
    assert roles() == ["user", "assistant", "tool", "assistant", "user"]
    assert said(memory) == ["I keep bees. Which gate is TP12?", "It is B120.", "Thanks.", "OK"]
    run(new_agent(open_as("ana")), "Do I keep bees?", "another")
    assert model_server.requests[-1].text.startswith("Be kind.") and "I keep bees." in model_server.requests[-1].text
    assert roles() == ["user"] and len(memory.facts.all()) == 1


def test_forgetting_reaches_an_answer_a_result_and_the_history(memory, model_server, new_agent, run):
    secret = memory.remember("My locker code is 4471.")
    model_server.script(call("search_memory", query="locker code"), "It is 4471.")
    run(new_agent(memory), "What opens my locker?")
    assert "4471" in model_server.requests[-1].tool_results[0]
    memory.forget(secret)
    assert "4471" not in str(contents(memory))
    run(new_agent(memory), "Thanks.")
    assert "It is [forgotten]." in model_server.requests[-1].text


def test_the_model_stores_and_forgets_with_its_tools(memory, model_server, new_agent, run):
    model_server.script(call("store_memory", text="My gym code is 9035."), "Stored.")
    run(new_agent(memory), "Note my gym code, 9035.")
    assert memory.facts.all()[0].origins[0].message_ids == (memory.conversation.all("t")[0].id,)
    model_server.script(call("forget_memory", words="gym code"), "Forgotten.")
    run(new_agent(memory), "Forget that my gym code is 9035.", "later")
    assert "9035" not in str(memory.context("What is my gym code?")) and len(memory.trash.all()) == 1


def test_an_edit_from_an_earlier_checkpoint_leaves_the_old_branch(memory, model_server, new_agent):
    agent = new_agent(memory, checkpointer=InMemorySaver())
    agent.invoke({"messages": [user("Hello.")]}, config())
    before = agent.get_state(config()).config
    agent.invoke({"messages": [user("I live in Oslo.")]}, config())
    agent.invoke({"messages": [user("I live in Rome.")]}, before)
    assert said(memory) == ["Hello.", "OK", "I live in Rome.", "OK"] and "Oslo" not in model_server.requests[-1].text


def test_an_application_may_pass_its_own_history(memory, model_server, new_agent):
    history = talk(3)
    model_server.script(*(message["content"] for message in history[1::2]))
    for end in (1, 3, 5):
        new_agent(memory).invoke({"messages": history[:end]}, config())
    assert said(memory) == [message["content"] for message in history]
    assert len(model_server.requests[-1].messages) == 6


def test_memory_has_an_answer_as_another_middleware_left_it(memory, model_server, new_agent):
    model_server.script("Write to rita@example.com.")
    agent = new_agent(memory, others=[PIIMiddleware("email", apply_to_output=True)])
    shown = agent.invoke({"messages": [user("Whom do I ask?")]}, config())["messages"][-1].text
    assert said(memory)[1:] == [shown] and "rita" not in shown


def test_one_agent_serves_every_user_of_a_client(memory_client, model_server, new_agent):
    agent = new_agent(memory_client)
    agent.invoke({"messages": [user("I keep bees.")]}, config(user_id="ana"))
    agent.invoke({"messages": [user("What do I keep?")]}, config(user_id="ben"))
    assert "bees" not in model_server.requests[-1].text and said(memory_client.user("ana")) == ["I keep bees.", "OK"]
    for missing, given in (("user_id", config()), ("thread_id", {"configurable": {"user_id": "ana"}})):
        with pytest.raises(InvalidInputError, match=f"no {missing}"):
            agent.invoke({"messages": [user("Hi.")]}, given)
