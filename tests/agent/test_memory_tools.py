"""The tools with which a model looks through its memory and forgets, and which tools a turn is offered."""

import re
from datetime import UTC, datetime

import pytest

from helpers import Agent, ModelError, Toolbox, ToolContext, execute_tool
from helpers.agent.prompt import ALWAYS_OFFERED
from helpers.stamps import PinnedStamps
from tests.support.everything import contents
from tests.support.model_server import call, failure

NOW = datetime(2026, 12, 30, 12, tzinfo=UTC)


@pytest.fixture
def memory(open_as):
    return open_as("ana", stamps=PinnedStamps("seed", NOW))


@pytest.fixture
def agent(memory, llm):
    return Agent(memory, llm, extract_entities=False)


@pytest.fixture
def run(agent):
    return lambda name, **arguments: execute_tool(agent.toolbox, name, arguments)


def say(memory, text, thread_id="old", day="2026-12-22", role="user"):
    return memory.write_conversational_memory(text, role, thread_id, timestamp=f"{day}T10:00")


def all_pages(run, name, **arguments):
    count = int(re.search(r"Page 1 of (\d+)\.", run(name, **arguments).result)[1])
    return [run(name, **arguments, page=page).result for page in range(1, count + 1)]


def ids_listed(pages):
    return [id for page in pages for id in re.findall(r"(?m)^(\w+_\w{16}):", page)]


# Which tools are offered


def with_tools(toolbox, count):
    for number in range(count):
        toolbox.register_tool(lambda city: "ok", name=f"tool_{number}", description=f"Handles topic{number}.")
    return toolbox


def test_the_memory_tools_are_offered_with_no_toolbox(agent, model_server):
    agent.call_agent("Hello", "t")
    assert sorted(model_server.requests[0].tool_names) == sorted(ALWAYS_OFFERED)


def test_a_toolbox_that_fits_is_offered_whole_and_alike_in_every_turn(memory, llm, toolbox, model_server):
    agent = Agent(memory, llm, with_tools(toolbox, 12), extract_entities=False)
    agent.call_agent("topic3, please", "t")
    agent.call_agent("Now topic9", "t")
    first, second = (asked.body["tools"] for asked in model_server.requests)
    assert first == second and len(first) == 12 + len(ALWAYS_OFFERED)


@pytest.mark.parametrize("as_decorator", [False, True])
def test_a_tool_can_be_offered_whatever_retrieval_finds(memory, llm, toolbox, model_server, as_decorator):
    def call_a_person() -> str:
        """Hand over to staff."""
        return "Called."

    if as_decorator:
        toolbox.register_tool(always=True)(call_a_person)
    else:
        toolbox.register_tool(call_a_person, always=True)
    Agent(memory, llm, with_tools(toolbox, 12), extract_entities=False, tools_per_turn=1).call_agent("topic3", "t")
    assert set(model_server.requests[0].tool_names) == {*ALWAYS_OFFERED, "call_a_person", "tool_3"}


def test_an_agent_without_memory_tools_gets_none_from_a_toolbox_that_it_shares(memory, llm, toolbox, model_server):
    Agent(memory, llm, with_tools(toolbox, 1))
    model_server.script(call("forget_memory", words="bees"))
    bees = memory.remember("I keep bees.")
    result = Agent(memory, llm, toolbox, extract_entities=False, memory_tools=False).call_agent("Hello", "t")
    assert model_server.requests[0].tool_names == ["tool_0"]
    assert result.steps[0].error and memory.find(bees)


# Searching and reading


def test_a_search_counts_its_matches_and_its_pages_show_each_once(memory, run):
    about_tax = [say(memory, f"Question {n} on tax. " + "It is long. " * 10, f"t{n}") for n in range(30)]
    about_tax.append(say(memory, "Your tax is due.", role="assistant"))
    say(memory, "Kites fly.")
    pages = all_pages(run, "search_memory", query="tax")
    assert len(pages) > 1 and sorted(ids_listed(pages)) == sorted(about_tax)
    assert all(page.startswith("31 matched, of which the user's messages are 30.") for page in pages)
    assert f"The last is page {len(pages)}" in run("search_memory", query="tax", page=len(pages) + 1).error


@pytest.mark.parametrize(
    ("period", "days"),
    [
        ("yesterday", ["12-29"]),
        ("Tuesday", ["12-29"]),
        ("the 22nd", ["12-22"]),
        ("22.12.2026", ["12-22"]),
        ("2026年12月22日", ["12-22"]),
        ("November", ["11-05"]),
        ("since November", ["11-05", "12-22", "12-29"]),
        ("between October and November", ["10-31", "11-05"]),
        ("from 2026-09-01 to 2026-10-31", ["09-30", "10-31"]),
        ("2026-11-05 to 2026-12-22", ["11-05", "12-22"]),
    ],
)
@pytest.mark.parametrize("query", ["", "tax"])
def test_a_search_keeps_to_its_period(memory, run, period, days, query):
    ids = {day: say(memory, "On tax.", day, f"2026-{day}") for day in ("09-30", "10-31", "11-05", "12-22", "12-29")}
    found = ids_listed([run("search_memory", query=query, period=period).result])
    assert sorted(found) == sorted(ids[day] for day in days)


def test_a_search_says_what_it_lacks(run):
    assert "Give a query" in run("search_memory").error
    assert "Cannot read the period 'whenever'" in run("search_memory", query="tax", period="whenever").error
    assert run("search_memory", query="tax").result == "Nothing was found."


def test_a_search_has_a_fact_s_history_with_its_dates(memory, run):
    memory.remember("I work at Acme.", "work", since="2024-01-05")
    memory.remember("I work at Borg.", "work", since="2026-02-01")
    found = run("search_memory", query="work").result
    assert "true since 2026-02-01: I work at Borg." in found
    assert "true from 2024-01-05 to 2026-02-01: I work at Acme." in found
    then = run("search_memory", query="work", period="2025-06-01").result
    assert "Acme" in then and "Borg" not in then


def test_conversations_are_listed_a_page_at_a_time_with_the_latest_first(memory, open_as, run):
    say(open_as("ben"), "Not Ana's.", "bens")
    for day in range(1, 26):
        say(memory, f"Subject {day}", f"t{day}", f"2026-12-{day:02}")
    first, second = all_pages(run, "list_conversations")
    assert first.splitlines()[:2] == [
        "Conversations: 25. Page 1 of 2.",
        "thread_id 't25', Friday 2026-12-25, 1 messages: Subject 25",
    ]
    assert re.findall(r"thread_id 't(\d+)'", first + second) == [str(day) for day in range(25, 0, -1)]
    assert "no conversation 'bens'" in run("read_conversation", thread_id="bens").error


def test_a_conversation_is_read_in_order_with_its_long_and_its_summarised_messages(memory, run):
    texts = [f"Part {number}." + " More." * 200 + " The end." for number in range(5)]
    ids = [say(memory, text) for text in texts]
    memory.write_summary("Two parts.", "Parts", "old", ids[:2])
    pages = all_pages(run, "read_conversation", thread_id="old")
    assert ids_listed(pages) == ids and all(text in "".join(pages) for text in texts)


def test_a_listed_title_goes_when_its_conversation_is_forgotten(memory, run):
    say(memory, "My gym code is 4417.")
    assert "4417" in run("list_conversations").result and "4417" in run("read_conversation", thread_id="old").result
    memory.forget_thread("old")
    assert "4417" not in str(contents(memory))


# Forgetting


@pytest.fixture
def gym(memory):
    """The ids of what memory has on the gym code. It also has things to keep."""
    said = say(memory, "My gym code is 4417.")
    say(memory, "The gym opens at six.")
    memory.remember("I keep bees.")
    return [said, memory.remember("My gym code is 4417.", thread_id="old", message_ids=[said])]


def assert_one_bundle(memory, gym, request):
    assert memory.find_many(gym) == {} and memory.tool_log.all() == memory.workflows.all() == []
    assert [message.content for message in memory.conversation.all()] == ["The gym opens at six."]
    assert "4417" not in str(memory.context("What is my gym code?", "t"))
    [bundle] = memory.trash.all()
    memory.trash.restore(bundle.id)
    assert set(memory.find_many(gym)) == set(gym) and memory.trash.all() == []
    assert [message.content for message in memory.conversation.all("t")][:1] == request


@pytest.mark.parametrize("words", ["gym code", "the Gym Codes", "4417"])
def test_what_is_forgotten_and_the_request_are_one_bundle(memory, agent, model_server, gym, words):
    model_server.script(call("forget_memory", words=words), "I have forgotten 4417.")
    result = agent.call_agent("Forget my gym code, 4417.", "t")
    assert (result.status, result.steps[0].error, result.warnings) == ("completed", "", [])
    assert_one_bundle(memory, gym, ["Forget my gym code, 4417."])


def test_emptying_the_trash_leaves_no_word_of_it(memory, agent, model_server, gym):
    model_server.script(call("forget_memory", words="4417"), "I have forgotten 4417.")
    agent.call_agent("Forget my gym code, 4417.", "t")
    memory.trash.empty()
    assert "4417" not in str(contents(memory))


def test_a_resumed_turn_joins_the_bundle_too(memory, agent, llm, model_server, gym):
    model_server.script(call("forget_memory", words="gym code"), failure(400, "No"), "It is forgotten.")
    with pytest.raises(ModelError):
        agent.call_agent("Forget my gym code, 4417.", "t")
    assert Agent(memory, llm, extract_entities=False).resume("t").answer == "It is forgotten."
    assert_one_bundle(memory, gym, ["Forget my gym code, 4417."])


@pytest.mark.parametrize("request_", [[], ["Forget my gym code, 4417."]])
def test_a_call_from_a_loop_of_one_s_own_joins_the_bundle_too(memory, agent, gym, request_):
    ids = [memory.write_conversational_memory(text, "user", "t") for text in request_]
    context = ToolContext("t", request_id=next(iter(ids), None))
    step = execute_tool(agent.toolbox, "forget_memory", {"words": "4417"}, context=context)
    assert step.result.startswith("Forgot 2 memories.")
    assert_one_bundle(memory, gym, request_)


@pytest.mark.parametrize("arguments", [{}, {"words": "the"}, {"words": "gym zebra"}, {"memory_id": "fact_12"}])
def test_a_call_that_names_nothing_fails_and_forgets_nothing(memory, agent, model_server, gym, arguments):
    model_server.script(call("forget_memory", **arguments), "Hm.")
    assert agent.call_agent("The gym zebra is nice.", "t").steps[0].error
    assert set(memory.find_many(gym)) == set(gym) and memory.trash.all() == []
    assert len(memory.conversation.all("t")) == 2


def test_another_user_s_toolbox_forgets_nothing_of_this_one(memory, open_as, llm, gym):
    ben = open_as("ben")
    assert execute_tool(Agent(ben, llm, Toolbox(ben)).toolbox, "forget_memory", {"words": "gym code"}).error
    assert set(memory.find_many(gym)) == set(gym)
