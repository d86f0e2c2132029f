"""The solution's `tasks.py`, inside the agent and with no model."""

import json

import pytest

from helpers.course.building import scratch_stores, solution


def make_agent(stores):
    memory = solution("memory").MemoryManager(stores, None, "no model")
    extensions = [solution("tasks").Tasks(memory)]
    return solution("agent").Agent(memory, solution("toolbox").Toolbox(memory), extensions=extensions)


@pytest.fixture
def agent():
    return make_agent(scratch_stores())


def call(agent, tool, **arguments):
    return solution("toolbox").run_call(agent.toolbox.tools, tool, json.dumps(arguments))


def shown(agent):
    return agent.recall("Hello", "another thread")["standing"]


def test_a_new_agent_picks_up_the_task_and_another_user_does_not(agent):
    call(agent, "start_task", goal="Book the trip.")
    call(agent, "add_note", text="The hotel is next.")

    restarted = make_agent(agent.memory.stores)
    assert restarted.extensions[0].greeting() == "Open task: Book the trip.\nLast note: The hotel is next."
    assert shown(restarted).endswith("- Task: Book the trip.\n- The hotel is next.")

    restarted.memory.stores.user_id = "ben"
    assert restarted.extensions[0].greeting() == shown(restarted) == ""


def test_a_second_task_cannot_displace_the_open_one(agent):
    assert call(agent, "start_task", goal="Book the trip.") == call(agent, "start_task", goal="Book the trip.")
    assert "'Book the trip.' is still open" in call(agent, "start_task", goal="Paint the kitchen.")
    assert [record.text for record in agent.extensions[0].records.all()] == ["Book the trip."]


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("start_task", {"goal": " "}, "Say what the task is"),
        ("add_note", {"text": "Done."}, "Call start_task first"),
        ("add_note", {"text": " "}, "Write one short sentence"),
        ("add_note", {"text": "long " * 70}, "Write one short sentence"),
        ("finish_task", {"outcome": "Done."}, "Call start_task first"),
    ],
)
def test_a_bad_call_stores_nothing_and_tells_the_model_what_to_do(agent, tool, arguments, advice):
    assert advice in call(agent, tool, **arguments)
    assert agent.extensions[0].records.all() == []


def test_a_long_task_keeps_its_goal_and_its_latest_note_in_a_small_section(agent):
    call(agent, "start_task", goal="Book the trip.")
    for number in range(30):
        call(agent, "add_note", text=f"Hotel number {number} is full.")

    assert "Book the trip." in shown(agent) and shown(agent).endswith("Hotel number 29 is full.")
    assert solution("context").count_tokens(shown(agent)) < 120


def test_a_finished_task_leaves_only_its_episode(agent):
    call(agent, "start_task", goal="Book the trip.")
    call(agent, "add_note", text="The hotel is next.")
    call(agent, "finish_task", outcome="It cost 270 euros.")

    assert agent.extensions[0].records.all() == []
    assert "270 euros" in agent.search_memory("trip cost")


def test_the_notes_of_a_forgotten_task_do_not_join_the_next_one(agent):
    call(agent, "start_task", goal="Book the trip.")
    call(agent, "add_note", text="The hotel is next.")
    agent.forget_memory("trip")
    call(agent, "start_task", goal="Book the trip.")

    assert shown(agent).endswith("- Task: Book the trip.")
