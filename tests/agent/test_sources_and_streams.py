"""A result lists the passages that its prompt quoted, and the text streamed since the last aside is its answer."""

import json
import threading

import pytest

from helpers import Agent, ModelError, ToolContext, WorkingMemory
from helpers.agent.memory_tools import memory_tools
from tests.support.model_server import Say, call
from tests.support.streams import Stream, chunk


def refund(order: str):
    """Refund an order."""
    return "Refunded."


def agent_for(memory, llm, **options):
    agent = Agent(memory, llm, extract_entities=False, extensions=[WorkingMemory(memory)], tools_per_turn=12, **options)
    agent.toolbox.register_tool(refund, approval=True)
    for function in memory_tools(memory):
        agent.toolbox.register_tool(function)
    return agent


# Sources


def assert_exact(result, *memories):
    passages = [passage for memory in memories for passage in memory.knowledge_base.all()]
    quoted = {passage.id for passage in passages if passage.text[:70] in str(result.prompt)}
    assert sorted(source.id for source in result.sources) == sorted(quoted)


def test_sources_have_their_document_and_page(handbook_reader, handbook, llm):
    handbook_reader.write_knowledge_base("Refunds for kites take a few days.")
    result = agent_for(handbook_reader, llm).call_agent("How many days do refunds take?", "t")
    first = result.sources[0]
    assert (first.source, first.page, first.text) == ("handbook.pdf", 2, "Refunds take nine days.")
    assert (None, None) in [(source.source, source.page) for source in result.sources]
    assert_exact(result, handbook_reader, handbook)
    assert agent_for(handbook_reader, llm).what_if("Refunds?", "t", without=["knowledge_base"]).sources == []


@pytest.fixture
def long_pages(memory):
    memory.knowledge_base.write_document([f"Rule {n} on refunds. " + "Keep the box. " * 45 for n in range(6)], "rules")


def test_a_passage_that_did_not_fit_is_no_source(memory, model_server, long_pages):
    result = agent_for(memory, model_server.connect(1500)).call_agent("Refunds?", "t")
    assert 0 < len(result.sources) < 3
    assert_exact(result, memory)


@pytest.mark.parametrize(("window", "expected"), [(16_000, 4), (3000, 3)])
def test_passages_in_a_tool_result_count_as_far_as_it_is_shown(memory, model_server, long_pages, window, expected):
    model_server.script(call("search_memory", query="refunds", kind="knowledge_base"))
    result = agent_for(memory, model_server.connect(window), without=["knowledge_base"]).call_agent("Look it up", "t")
    assert len(result.sources) == expected
    assert_exact(result, memory)


def test_a_result_that_the_model_has_not_seen_gives_no_source_until_it_has(handbook_reader, llm, model_server):
    search = call("search_memory", query="refunds", kind="knowledge_base")
    model_server.script(Say(calls=search.calls + call("refund", order="A1").calls))
    assert agent_for(handbook_reader, llm, without=["knowledge_base"]).call_agent("Go on", "t").sources == []
    result = agent_for(handbook_reader, llm, without=["knowledge_base"]).approve("t")
    assert [(source.source, source.page) for source in result.sources] == [("handbook.pdf", 2)]


def test_a_tool_of_ones_own_can_name_its_sources(handbook_reader, llm, model_server):
    def look_up(context: ToolContext):
        context.quoted.extend(handbook_reader.search("refunds", k=1))
        return {"days": 9}

    agent = agent_for(handbook_reader, llm, without=["knowledge_base"])
    agent.toolbox.register_tool(look_up)
    model_server.script(call("look_up"))
    assert [source.page for source in agent.call_agent("Go on", "t").sources] == [2]


# Streaming


class Screen:
    """Shows streamed text as a chat would: an aside moves what has been streamed out of the answer's place."""

    def __init__(self):
        self.pieces = []
        self.asides = []
        self.options = {"on_text": self.pieces.append, "on_event": self.on_event}

    def on_event(self, event):
        if event.kind == "aside":
            assert event.text == self.text
            self.asides.append(event.text)
            self.pieces.clear()

    @property
    def text(self):
        return "".join(self.pieces)


@pytest.mark.parametrize(
    ("then", "status"),
    [
        (call("search_memory", query="parcel"), "completed"),
        (call("ask_user", question="Which order?"), "waiting"),
        (call("refund", order="A1"), "waiting"),
    ],
)
def test_text_that_comes_with_a_call_is_an_aside(memory, model_server, api, then, status):
    model_server.script(Say("Let me see. ", then.calls), "\n It is  on its way.\n")
    agent = agent_for(memory, model_server.connect(api=api))
    screen = Screen()
    result = agent.call_agent("My parcel?", "t", **screen.options)
    assert (result.status, screen.text, screen.asides) == (status, result.answer, ["Let me see."])
    if status == "waiting":
        screen = Screen()
        result = (
            agent.approve("t", **screen.options) if result.pending else agent.call_agent("A1", "t", **screen.options)
        )
    assert screen.text == result.answer == "It is  on its way." and len(screen.pieces) > 1


def test_the_notice_of_too_many_rounds_is_streamed(memory, llm, model_server):
    model_server.default = lambda asked: Say("Again.", call("search_memory", query="parcel").calls)
    screen = Screen()
    result = agent_for(memory, llm).call_agent("My parcel?", "t", 2, **screen.options)
    assert (result.status, screen.text, screen.asides) == ("max_iterations", result.answer, ["Again."] * 2)


def test_after_a_time_out_the_model_streams_nothing_more(memory, llm):
    ended = threading.Event()
    wrote_late = threading.Event()

    def send(request):
        request.on_text("It is")
        turn_deadline.seconds = 1e-9
        ended.wait(30)
        request.on_text(" late")
        wrote_late.set()

    def start(*arguments):
        nonlocal turn_deadline
        turn = Agent._new_turn(agent, *arguments)
        turn_deadline = turn.deadline
        return turn

    turn_deadline = None
    llm.send = send
    agent = agent_for(memory, llm)
    agent._new_turn = start
    screen = Screen()
    result = agent.call_agent("My parcel?", "t", **screen.options)
    ended.set()
    assert wrote_late.wait(30)
    assert (result.status, screen.text, screen.asides) == ("timeout", result.answer, ["It is"])


def test_a_stream_that_breaks_is_set_aside(memory, llm, model_server):
    model_server.script(Stream([chunk(content="It is")], broken=True))
    screen = Screen()
    with pytest.raises(ModelError):
        agent_for(memory, llm).call_agent("My parcel?", "t", **screen.options)
    assert (screen.text, screen.asides) == ("", ["It is"])


def test_the_constrained_mode_streams_the_answer_and_none_of_its_choices(memory, model_server):
    def reply(asked):
        properties = (asked.schema or {}).get("properties", {})
        if "actions" in properties:
            return {"reason": "Because.", "actions": ["refund"]}
        return json.dumps({"order": "A1"}) if properties else "It is refunded."

    model_server.default = reply
    agent = Agent(memory, model_server.connect(tool_mode="constrained"), extract_entities=False)
    agent.toolbox.register_tool(refund, approval=True)
    screen = Screen()
    result = agent.call_agent("Refund order A1", "t", **screen.options)
    assert (result.pending.arguments, screen.text, screen.asides) == ({"order": "A1"}, result.answer, [])
    screen = Screen()
    assert agent.approve("t", **screen.options).answer == screen.text == "It is refunded."
    assert len(screen.pieces) > 1 and screen.asides == []
