"""Turns that overlap or are taken back: a cancelled one, a double submit, and a regenerated answer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import Agent, ModelError, NotFoundError
from tests.support.histories import said
from tests.support.model_server import call, failure

REFUND = call("refund", order="A1")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def agent(memory, llm, paid):
    def refund(order: str) -> str:
        """Pay the customer back."""
        paid.append(order)
        return "Paid."

    agent = Agent(memory, llm, extract_entities=False)
    agent.toolbox.register_tool(refund, approval=True)
    return agent


@pytest.mark.parametrize("late_reply", ["The old answer.", REFUND])
def test_cancelling_stops_that_turn_alone(agent, memory, model_server, late_reply):
    asked, answered = threading.Event(), threading.Event()
    model_server.script(lambda _: asked.set() or (answered.wait(30) and late_reply), call("search_memory"), "New.")
    pieces = []

    async def cancel_and_ask_again():
        old = asyncio.create_task(agent.acall_agent("Old?", "t", on_text=pieces.append))
        await asyncio.to_thread(asked.wait, 30)
        old.cancel()
        await asyncio.wait([old])
        return await agent.acall_agent("New?", "t", on_event=lambda event: event.kind == "tool_call" and answered.set())

    assert asyncio.run(cancel_and_ask_again()).status == "completed"  # which waits for the old turn's thread
    assert said(memory) == ["Old?", "New?", "New."] and pieces == []
    assert [(each.query, each.status) for each in memory.checkpoints.all()] == [("Old?", "paused")]


@pytest.mark.parametrize("how", ["message", "button"])
def test_a_no_after_a_double_submit_leaves_nothing_waiting(agent, memory, model_server, paid, how):
    together = threading.Barrier(2, timeout=30)
    model_server.script(*[lambda _: [together.wait(), REFUND][1]] * 2)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: agent.call_agent("Refund A1.", "t"), range(2)))
    assert all(result.pending for result in results)
    agent.call_agent("No, cancel that.", "t") if how == "message" else agent.deny("t", call_id=results[0].pending.id)
    assert memory.checkpoints.all() == paid == []
    assert [entry.status for entry in memory.tool_log.all()] == ["error", "error"]


def test_a_no_also_ends_a_duplicate_that_is_still_running(agent, memory, model_server):
    asked, denied = threading.Event(), threading.Event()
    model_server.script(lambda _: asked.set() or (denied.wait(30) and REFUND), REFUND)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(agent.call_agent, "Refund A1.", "t")
        asked.wait(30)
        agent.call_agent("Refund A1.", "t")
        agent.call_agent("No.", "t")
        denied.set()
    assert slow.result().pending is None and memory.checkpoints.all() == []


def test_the_last_answer_can_be_regenerated(memory, llm, model_server):
    agent = Agent(memory, llm)
    model_server.script("Quince.", {"facts": []}, "Medlar.")
    agent.call_agent("Name a fruit.", "t")
    assert agent.regenerate("t").answer == "Medlar."
    assert len(model_server.requests) == 3 and "Quince" not in model_server.requests[-1].text
    assert model_server.requests[-1].text.count("Name a fruit.") == 1
    assert said(memory) == ["Name a fruit.", "Medlar."] and memory.checkpoints.all() == []
    assert [each.text for each in memory.trash.all()] == ["Quince."]


def test_the_old_answer_stays_if_the_model_fails(agent, memory, model_server):
    with pytest.raises(NotFoundError, match="does not end with an answer"):
        agent.regenerate("t")
    model_server.script("Quince.", failure(400, "Refused"))
    agent.call_agent("Name a fruit.", "t")
    with pytest.raises(ModelError):
        agent.regenerate("t")
    assert said(memory) == ["Name a fruit.", "Quince."] and memory.checkpoints.all() == []
