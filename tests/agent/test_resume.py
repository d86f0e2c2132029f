"""A turn that was killed, paused, failed or waiting goes on, and never repeats a finished call."""

import asyncio
import os
import subprocess
import sys
import threading

import pytest

from helpers import Agent, ModelError, NotFoundError, StorageError, WorkingMemory, start_up
from helpers.agent.turn import Turn
from helpers.memory.checkpoints import CheckpointMemory
from helpers.paths import ROOT
from tests.support.model_server import Say, call, failure

BOTH = Say(calls=(("pay", '{"to": "Ben"}'), ("pay", '{"to": "Cy"}')))


@pytest.fixture
def paid():
    return []


@pytest.fixture
def new_agent(open_as, llm, paid):
    def pay(to: str):
        """Send money."""
        paid.append(to)
        return f"Paid {to}."

    def new_agent():
        memory = open_as("ana")
        agent = Agent(memory, llm, extract_entities=False, extensions=[WorkingMemory(memory)], tools_per_turn=9)
        agent.toolbox.register_tool(pay)
        return agent

    return new_agent


def said(agent):
    return [message.content for message in agent.memory.conversation.all("t")]


def pausing(agent):
    return lambda event: event.kind == "tool_result" and agent.pause("t")


def test_a_finished_turn_leaves_nothing_to_resume(new_agent, model_server):
    model_server.script(BOTH, "Done.")
    agent = new_agent()
    agent.call_agent("Pay them", "t")
    assert agent.memory.checkpoints.all() == [] and not agent.pause("t")
    with pytest.raises(NotFoundError, match="no unfinished turn"):
        agent.resume("t")


def test_a_paused_turn_makes_only_the_remaining_calls(new_agent, model_server, paid):
    model_server.script(BOTH, "Both are paid.")
    assert new_agent().call_agent("Pay them", "t", on_event=pausing(new_agent())).status == "paused"
    assert paid == ["Ben"]
    result = (agent := new_agent()).resume("t")
    assert (result.status, paid, len(result.steps), result.warnings) == ("completed", ["Ben", "Cy"], 2, [])
    assert model_server.requests[-1].tool_results == ["Paid Ben.", "Paid Cy."]
    assert said(agent) == ["Pay them", "Both are paid."] and len(agent.memory.workflows.all()[0].steps) == 2


KILLED = """
import os, sys
from helpers import Agent, connect_llm, open_memory
from tests.support.embeddings import BagOfWords

def pay(to: str):
    print(to, flush=True)
    return os._exit(9) if to == "Cy" else f"Paid {to}."

url, namespace, user, server = sys.argv[1:]
agent = Agent(open_memory(url, user, BagOfWords(), namespace=namespace), connect_llm(server, "mock"))
agent.toolbox.register_tool(pay)
agent.call_agent("Pay them", "t")
"""


def test_a_killed_turn_reports_the_call_that_was_cut_off(new_agent, model_server, paid, database_url, namespace, user):
    model_server.script(BOTH, "Check on Cy.")
    command = [sys.executable, "-c", KILLED, database_url, namespace, user("ana"), model_server.base_url]
    killed = subprocess.run(command, env={**os.environ, "PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert (killed.returncode, killed.stdout.split()) == (9, ["Ben", "Cy"]), killed.stderr

    agent = new_agent()
    assert "Pay them (running)" in str(start_up(agent.memory))
    result = agent.resume("t")
    assert paid == [] and [step.status for step in result.steps] == ["ok", "error"]
    assert 'pay(to="Cy")' in result.warnings[0] and "cut off" in model_server.requests[-1].tool_results[1]
    assert [entry.status for entry in agent.memory.tool_log.all()] == ["ok", "error"]


class Died(BaseException):
    pass


@pytest.mark.parametrize("saves", range(1, 4))  # before each of the two calls, and after the last
def test_dying_at_any_checkpoint_repeats_nothing(new_agent, model_server, paid, monkeypatch, saves):
    model_server.default = lambda asked: "Done." if asked.tool_results else BOTH
    save, left = CheckpointMemory.save, iter(range(saves - 1, -99, -1))

    def save_or_die(self, checkpoint):
        if next(left) == 0:
            raise Died
        return save(self, checkpoint)

    monkeypatch.setattr(CheckpointMemory, "save", save_or_die)
    with pytest.raises(Died):
        new_agent().call_agent("Pay them", "t")
    result = (agent := new_agent()).resume("t")
    assert (paid, result.warnings, said(agent)) == (["Ben", "Cy"], [], ["Pay them", "Done."])


def test_dying_after_the_answer_does_not_answer_twice(new_agent, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Turn, "result", lambda *_: 1 / 0)
        new_agent().call_agent("Hello", "t")
    assert start_up(new_agent().memory).unfinished == []


def test_a_turn_whose_model_failed_can_be_resumed(new_agent, model_server, paid):
    model_server.script(call("pay", to="Ben"), failure(401, "No."), "Paid.")
    with pytest.raises(ModelError):
        new_agent().call_agent("Pay Ben", "t")
    assert (new_agent().resume("t").answer, paid) == ("Paid.", ["Ben"])


def test_a_question_that_got_nowhere_is_overtaken_by_the_next(new_agent, model_server):
    model_server.script(failure(401, "No."))
    with pytest.raises(ModelError):
        (agent := new_agent()).call_agent("Hello", "t")
    agent.call_agent("Hello again", "t")
    assert agent.memory.checkpoints.all() == []


def test_a_waiting_turn_takes_the_next_message_as_its_reply(new_agent, model_server, paid):
    model_server.script(call("ask_user", question="Which friend?"), call("pay", to="Cy"), "Paid Cy.")
    waiting = new_agent().call_agent("Pay my friend", "t")
    assert (waiting.status, waiting.answer) == ("waiting", "Which friend?")
    assert "waiting to hear: Which friend?" in str(start_up(new_agent().memory))
    assert new_agent().resume("t").status == "waiting"

    result = (agent := new_agent()).call_agent("Cy", "t")
    assert (result.status, result.query, paid) == ("completed", "Pay my friend", ["Cy"])
    assert "The user replied: Cy" in model_server.requests[1].tool_results[0]
    assert said(agent) == ["Pay my friend", "Which friend?", "Cy", "Paid Cy."]


def test_a_turn_that_was_taken_over_stops(new_agent, model_server, paid):
    model_server.script(BOTH, "Done.")
    with pytest.raises(StorageError, match="Another caller"):
        new_agent().call_agent("Pay", "t", on_event=lambda e: e.kind == "tool_result" and new_agent().resume("t"))
    assert paid == ["Ben", "Cy"] and said(new_agent()) == ["Pay", "Done."]


def test_checkpoints_are_one_users_and_go_with_their_thread(new_agent, model_server, open_as):
    model_server.script(BOTH)
    (agent := new_agent()).call_agent("Pay them", "t", on_event=pausing(agent))
    assert open_as("ben").checkpoints.all() == [] and len(agent.memory.checkpoints.all()) == 1
    agent.memory.forget_thread("t")
    assert agent.memory.checkpoints.all() == []


async def test_turns_can_be_awaited_together(new_agent):
    agent = new_agent()
    results = await asyncio.gather(*(agent.acall_agent("Hello", thread) for thread in "ab"))
    assert [result.answer for result in results] == ["OK", "OK"]


def test_cancelling_an_awaited_turn_pauses_it(new_agent, model_server, paid):
    asked, cancelled = threading.Event(), threading.Event()
    model_server.script(lambda _: asked.set() or (cancelled.wait(30) and BOTH))
    agent = new_agent()

    async def cancel():
        turn = asyncio.create_task(agent.acall_agent("Pay them", "t"))
        await asyncio.to_thread(asked.wait, 30)
        turn.cancel()
        await asyncio.wait([turn])
        cancelled.set()

    asyncio.run(cancel())  # which waits for the turn's thread
    assert paid == [] and agent.memory.checkpoints.all()[0].status == "paused"
