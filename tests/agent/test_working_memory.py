"""Tasks, scratchpads, and the table of named values behind them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import Agent, InvalidInputError, NotFoundError, WorkingMemory, start_up
from tests.support.model_server import call


@pytest.fixture
def task(memory):
    return memory.tasks.start("Book a room", ["under 90 euros"], ["search", "compare", "book"], "trip")


def test_a_task_renders_compactly(memory, task):
    for number in range(9):
        memory.tasks.jot(task, f"offer {number}")
    memory.tasks.jot(task, "Hotel Sol is free", {"price": 80}, step_done=True)
    assert str(memory.tasks.note(task, "ask for a desk")).splitlines() == [
        f"{task}: Book a room",
        "Requirements: under 90 euros",
        "Notes: ask for a desk",
        "Plan: search (done); compare (now); book (later)",
        "Seen: offer 7; offer 8; Hotel Sol is free",
        "Values: price = 80",
    ]


def test_doing_it_all_twice_changes_nothing(memory, task):
    for _ in range(2):
        assert memory.tasks.start("Book a room", thread_id="trip") == task
        memory.tasks.jot(task, "found three", step_done=True)
        memory.tasks.note(task, "quiet")
    (only,) = memory.tasks.all()
    assert (only.notes, only.scratchpad.step, only.scratchpad.observations) == (["quiet"], 1, ["found three"])


def test_a_new_plan_keeps_the_steps_that_are_done(memory, task):
    assert memory.tasks.jot(task, step_done=True, plan=["phone"]).scratchpad.plan == ["search", "phone"]


def test_the_scratchpad_ends_with_its_task_and_leaves_an_episode(memory, task):
    memory.tasks.jot(task, "found three", {"pin": 1}, step_done=True)
    memory.tasks.note(task, "Sol is quiet.")
    memory.tasks.complete(task, "Booked Sol")
    done, (episode,) = memory.tasks.get(task), memory.episodes.all()
    assert (done.completed, str(done.scratchpad), done.notes, memory.tasks.open()) == (True, "", ["Sol is quiet."], [])
    assert (episode.task, episode.outcome, episode.steps, episode.success) == ("Book a room", "Booked Sol", 1, True)
    with pytest.raises(InvalidInputError, match="completed"):
        memory.tasks.note(task, "late")


def test_bad_input_is_refused(memory, task, open_as):
    with pytest.raises(InvalidInputError, match="list of strings"):
        memory.tasks.start("Pack", "socks")
    with pytest.raises(InvalidInputError, match="has no note"):
        memory.tasks.note(task, "new", replacing="never written")
    with pytest.raises(NotFoundError):
        open_as("ben").tasks.note(task, "mine now")


def test_the_model_edits_a_task_through_tools(memory, llm, model_server, task):
    model_server.script(
        call("edit_task_notes", task_id=task, note="two nights"),
        call("edit_task_notes", task_id=task, note="three nights", replacing="two nights"),
        call("record_step", task_id=task, observation="Sol is free", variables={"hotel": "Sol"}),
        call("complete_task", task_id=task, outcome="Booked"),
        call("start_task", description="Pack", plan=["socks"]),
    )
    agent = Agent(memory, llm, extract_entities=False, extensions=[WorkingMemory(memory)])
    assert [step.error for step in agent.call_agent("Go on", "another").steps] == [""] * 5
    prompts = [asked.messages[0]["content"] for asked in model_server.requests]
    assert "search (now)" in prompts[0] and "hotel = Sol" in prompts[3] and "## Task memory" not in prompts[4]
    assert memory.tasks.get(task).notes == ["three nights"] and memory.tasks.open()[0].thread_id == "another"


def test_start_up_loads_open_tasks_and_the_last_thread(memory, task, open_as):
    memory.write_conversational_memory("Old news", "user", "old")
    memory.write_conversational_memory("Find me a room", "user", "trip")
    found = start_up(open_as("ana"))
    assert (found.thread_id, [each.id for each in found.tasks]) == ("trip", [task])
    assert "Find me a room" in str(found) and "Old news" not in str(found)
    assert str(start_up(open_as("ben"))) == "Nothing is left from earlier."


def test_concurrent_changes_to_one_value_are_all_kept(open_as):
    states = [open_as("ana").state for _ in range(4)]

    def count(state):
        for _ in range(10):
            state.change("test", "n", lambda old: {"n": (old or {"n": 0})["n"] + 1})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, states))
    assert states[0].get("test", "n").value == {"n": 40} and open_as("ben").state.all() == []


def test_a_stale_swap_and_a_second_add_are_refused(memory):
    assert memory.state.add("test", "a", {"v": 1}) and not memory.state.add("test", "a", {"v": 2})
    seen = memory.state.get("test", "a")
    memory.state.put("test", "a", {"v": 3})
    assert not memory.state.swap(seen, {"v": 4}) and memory.state.get("test", "a").value == {"v": 3}


def test_another_users_working_memory_is_refused(memory, open_as, llm):
    with pytest.raises(InvalidInputError, match="wrong user"):
        Agent(open_as("ben"), llm, extensions=[WorkingMemory(memory)])
