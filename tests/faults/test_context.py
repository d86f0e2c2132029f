"""The context and the loop. The mock server fails any test that sends what a real one would refuse."""

import pytest

from helpers import Agent, summarize_conversation
from helpers.agent.compaction import INSTRUCTION
from tests.support.loopback import Response
from tests.support.model_server import Say, call
from tests.support.models import FunctionModel


def page(number: int):
    """Read a page."""
    return f"Page {number}. " + "word " * 80


def talk(memory, messages):
    said = [{"content": f"Message {n}. " + "word " * 38, "role": "user", "thread_id": "t"} for n in range(messages)]
    return memory.conversation.write_many(said)


def test_trimming_keeps_or_drops_calls_together_with_their_results(memory, model_server, api):
    agent = Agent(memory, model_server.connect(2048, api=api), extract_entities=False)
    agent.toolbox.register_tool(page)
    model_server.script(*[Say(calls=(("page", '{"number": 1}'), ("page", '{"number": 2}')))] * 8)
    assert agent.call_agent("Read on", "t").status == "completed"
    last = model_server.requests[-1]
    assert 0 < len(last.tool_results) == sum(len(message.get("tool_calls", [])) for message in last.messages) < 16


def test_an_interrupted_call_is_closed_with_an_error_before_the_model_sees_it(memory, llm, model_server):
    def stop():
        """Be interrupted."""
        raise KeyboardInterrupt

    agent = Agent(memory, llm, extract_entities=False)
    agent.toolbox.register_tool(stop)
    model_server.script(call("stop"))
    with pytest.raises(KeyboardInterrupt):
        agent.call_agent("Begin", "t")
    assert agent.call_agent("Something else", "t").status == agent.resume("t").status == "completed"
    assert model_server.requests[-1].tool_results[0].startswith("Error: Interrupted")


def test_a_history_of_ten_windows_is_summarised_in_pieces_that_fit(memory, model_server):
    talk(memory, 100)
    assert summarize_conversation(memory, model_server.connect(500), "t").message_count == 100
    read = "".join(asked.text for asked in model_server.requests)
    assert all(f"Message {n}." in read for n in range(100))


def test_tokens_spent_on_reasoning_do_not_count_as_context(memory, model_server):
    usage = {"prompt_tokens": 200, "completion_tokens": 900}
    model_server.default = Response({"choices": [{"message": {"content": "OK"}}], "usage": usage})
    agent = Agent(memory, model_server.connect(1000), system_prompt="Be brief.", extract_entities=False)
    assert [agent.call_agent(f"Question {n}", "t").usage.total_tokens for n in range(5)] == [1100] * 5
    assert memory.summaries.all() == []


def test_summaries_stay_small_round_after_round_even_if_the_model_only_echoes(memory):
    llm, said = FunctionModel(1000, answer=lambda text: text.removesuffix(INSTRUCTION)), []
    for _ in range(5):
        said += talk(memory, 20)
        assert llm.count_tokens(summarize_conversation(memory, llm, "t").text) <= 250
    assert [m.id for summary in memory.summaries.of_thread("t") for m in memory.expand_summary(summary.id)] == said


def test_tools_do_not_pile_up_past_what_a_server_takes(memory, model_server):
    agent = Agent(memory, model_server.connect(128_000), tools_per_turn=500, extract_entities=False)
    for _ in range(130):
        agent.toolbox.register_tool(page)
    assert len(memory.tools.all()) == 1
    for number in range(130):
        agent.toolbox.register_tool(page, name=f"page_{number}")
    agent.call_agent("Read a page", "t")
    assert len(model_server.requests[0].tools) == 128
