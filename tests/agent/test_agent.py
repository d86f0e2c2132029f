"""The loop, over both APIs: answers, tools, limits and failures."""

import threading

import pytest

from helpers import Agent, ContextOverflowError, InvalidInputError, ModelError, Toolbox, Usage
from helpers.agent.prompt import ALWAYS_OFFERED
from helpers.waiting import Deadline
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Say, call, failure


def add(a: int, b: int):
    """Add two numbers."""
    return a + b


@pytest.fixture
def events():
    return []


@pytest.fixture
def agent(memory, model_server, api, events):
    agent = Agent(memory, model_server.connect(api=api), extract_entities=False, on_event=events.append)
    agent.toolbox.register_tool(add)
    return agent


@pytest.fixture
def hang(monkeypatch):
    """A function that uses up the turn's time, and returns only when the test is over."""
    started, release = threading.Event(), threading.Event()
    monkeypatch.setattr(Deadline, "share_used", lambda _: float(started.is_set()))
    yield lambda asked=None: started.set() or (release.wait(30) and "Late.")
    release.set()


def said(memory):
    return [(message.role, message.content) for message in memory.conversation.all("t")]


def test_a_turn_is_stored_and_reaches_the_next_prompt_of_its_thread(agent, memory, model_server):
    model_server.script("Noted, 7731.")
    result = agent.call_agent("My locker is 7731", "t")
    assert (result.answer, result.status, result.steps, result.warnings) == ("Noted, 7731.", "completed", [], [])
    assert said(memory) == [("user", "My locker is 7731"), ("assistant", "Noted, 7731.")]
    agent.call_agent("Which locker?", "t")
    agent.call_agent("Hello", "another")
    first, second, elsewhere = (asked.text for asked in model_server.requests)
    assert first.count("My locker is 7731") == 1 and "Noted, 7731." in second and "7731" not in elsewhere


def test_every_kind_of_memory_is_read_and_only_this_users(agent, memory, open_as, model_server):
    memory.write_knowledge_base("A kayak floats well")
    memory.write_entity("Marta", "person", "rents a kayak")
    memory.write_workflow("Rent a kayak", ["phone_the_shop"], "Booked")
    summary = memory.write_summary("Text.", "label", "t")
    open_as("ben").write_knowledge_base("Ben's kayak leaks")
    agent.call_agent("Rent a kayak", "t")
    prompt = model_server.requests[0].text
    assert all(part in prompt for part in ("floats well", "Marta", "phone_the_shop", summary)) and "leaks" not in prompt


def test_tools_run_until_there_is_an_answer(agent, memory, model_server, events):
    both = Say(calls=(("add", '{"a": 1, "b": 2}'), ("add", '{"a": 3, "b": 4}')))
    model_server.script(both, call("add", a=3, b=7), "Ten.")
    result = agent.call_agent("Add 1, 2, 3 and 4", "t")
    assert (result.answer, result.steps[-1].name, result.steps[-1].arguments) == ("Ten.", "add", {"a": 3, "b": 7})
    assert model_server.requests[-1].tool_results == [e.result for e in memory.tool_log.all("t")] == ["3", "7", "10"]
    assert result.usage == Usage(3 * INPUT_TOKENS, 3 * OUTPUT_TOKENS)
    (workflow,) = memory.workflows.all()
    assert (workflow.query, len(workflow.steps), workflow.success) == ("Add 1, 2, 3 and 4", 3, True)
    kinds = [event.kind for event in events]
    assert kinds[:4] == ["read", "model", "tool_call", "tool_result"] and kinds[-2:] == ["answer", "write"]


def test_of_a_toolbox_that_does_not_fit_only_the_best_few_are_offered(agent, model_server):
    for number in range(60):
        agent.toolbox.register_tool(add, name=f"other_{number}", description=f"Handles topic{number}.")
    agent.call_agent("Add two numbers", "t")
    names = model_server.requests[0].tool_names
    assert {*ALWAYS_OFFERED, "add"} < set(names) and len(names) == 10


def test_tool_errors_go_back_to_the_model(agent, memory, model_server):
    agent.toolbox.register_tool(lambda: 1 / 0, name="divide")
    model_server.script(call("divide"), call("invented"), call("add", a="x"), Say(calls=(("add", "{"),)), "Sorry.")
    result = agent.call_agent("Try", "t")
    assert (result.status, [step.status for step in result.steps]) == ("completed", ["error"] * 4)
    assert all(s.error in shown for s, shown in zip(result.steps, model_server.requests[-1].tool_results, strict=True))
    assert memory.workflows.all()[0].success is False


def test_at_the_limit_the_reply_says_that_it_could_not_finish(agent, memory, model_server):
    model_server.script(*(call("add", a=number, b=1) for number in range(9)))
    result = agent.call_agent("Count for ever", "t", max_iterations=3)
    assert (result.status, len(result.steps), len(model_server.requests)) == ("max_iterations", 3, 3)
    assert "could not finish" in result.answer and said(memory)[-1] == ("assistant", result.answer)
    assert memory.workflows.all()[0].success is False


def test_a_slow_model_ends_the_turn(agent, model_server, hang):
    model_server.script(hang)
    result = agent.call_agent("Think hard", "t")
    assert result.status == "timeout" and "could not finish" in result.answer


@pytest.mark.parametrize("max_iterations", [1, 10])
def test_a_slow_tool_ends_the_turn_and_is_logged(agent, memory, model_server, hang, max_iterations):
    agent.toolbox.register_tool(hang, name="hang")
    model_server.script(Say(calls=(("hang", "{}"), ("add", '{"a": 1, "b": 2}'))))
    assert "could not finish" in agent.call_agent("Wait", "t", max_iterations).answer
    assert [entry.status for entry in memory.tool_log.all()] == ["error", "error"]
    assert len(model_server.requests) == 1


def test_the_time_limit_is_measured_on_the_clock(agent, model_server):
    assert agent.call_agent("Hurry", "t", timeout=1e-9).status == "timeout"
    assert model_server.requests == []


def test_after_an_interrupted_tool_the_thread_goes_on(agent, memory, model_server):
    @agent.toolbox.register_tool
    def slow():
        raise KeyboardInterrupt

    model_server.script(call("slow"))
    with pytest.raises(KeyboardInterrupt):
        agent.call_agent("Start", "t")
    assert memory.tool_log.all()[0].status == "error"
    assert agent.call_agent("Again", "t").status == "completed"


@pytest.mark.parametrize("reply", [failure(401, "No"), Say(), Say(cut_off=True)], ids=["refused", "empty", "cut off"])
def test_when_the_model_fails_the_question_and_the_steps_are_kept(agent, memory, model_server, reply):
    model_server.script(call("add", a=1, b=2), reply)
    with pytest.raises(ModelError):
        agent.call_agent("Add", "t")
    assert said(memory) == [("user", "Add")] and memory.workflows.all()[0].success is False


@pytest.mark.parametrize(
    ("reply", "warning"),
    [(Say("It beg", cut_off=True), "cut off"), (Say('{"name": "add", "arguments": {}}'), "parser")],
)
def test_a_doubtful_answer_comes_with_a_warning(agent, model_server, reply, warning):
    model_server.script(reply)
    result = agent.call_agent("Add", "t")
    assert result.answer == reply.text and warning in result.warnings[0]


def test_bad_arguments_are_refused_before_anything_is_stored(memory, llm, open_as):
    agent = Agent(memory, llm)
    for change in [{"query": " "}, {"thread_id": None}, {"max_iterations": 0}, {"timeout": -1}]:
        with pytest.raises(InvalidInputError):
            agent.call_agent(**{"query": "Hi", "thread_id": "t", **change})
    with pytest.raises(ContextOverflowError):
        agent.call_agent("word " * 9000, "t")
    with pytest.raises(InvalidInputError, match="wrong user"):
        Agent(memory, llm, Toolbox(open_as("ben")))
    assert memory.conversation.all() == []
