"""Lesson 10's extension in the student's agent, against a scripted server."""

import pytest
from openai import OpenAI

from helpers.course.building import scratch_stores, solution
from tests.support.model_server import call

LINUX = "My laptop runs Linux."
REQUEST = "How do you install R?"
USEFUL = {"reason": "It matters.", "verdict": "useful"}
UNRELATED = {"reason": "It is not useful.", "verdict": "unrelated"}


@pytest.fixture
def engine(model_server):
    client = OpenAI(base_url=model_server.base_url, api_key="none", max_retries=0)
    return solution("engine").Engine(solution("memory").MemoryManager(scratch_stores(), client, "mock"))


@pytest.fixture
def agent(engine):
    toolbox = solution("toolbox").Toolbox(engine.memory)
    return solution("agent").Agent(engine.memory, toolbox, extract_entities=False, extensions=[engine])


def judge(asked):
    return USEFUL if LINUX in asked.body["messages"][-1]["content"] else UNRELATED


def test_only_a_selected_memory_joins_the_prompt(agent, model_server):
    for text in (LINUX, "Bees like clover."):
        agent.memory.write_personal(text)
    model_server.script(judge, judge, "Use apt.")
    assert agent.call_agent(REQUEST, "chat") == "Use apt."
    system = model_server.requests[-1].body["messages"][0]["content"]
    assert LINUX in system and "clover" not in system and not model_server.refusals


def test_the_model_cannot_reject_what_passed_the_threshold(agent, model_server):
    agent.memory.write_personal("Never install R.")
    agent.call_agent(REQUEST, "chat")
    [answering] = model_server.requests
    assert "Never install R." in answering.body["messages"][0]["content"]


def test_a_selection_is_for_one_request_and_ends_when_the_memory_is_forgotten(agent, engine, model_server):
    agent.memory.write_personal(LINUX)
    model_server.script(USEFUL)
    engine.prepare(REQUEST)
    assert LINUX in engine.recall(REQUEST) and engine.recall("Another request") == ""
    agent.forget_memory("Linux")
    assert engine.recall(REQUEST) == "" and len(model_server.requests) == 1


def test_a_full_block_tells_the_model_how_to_make_room(agent, engine, model_server):
    engine.append_to_block("x" * 195)
    model_server.script(
        call("append_to_block", line="Chapter three"),
        call("replace_in_block", old="x" * 195, new=""),
        call("append_to_block", line="Chapter three"),
        "Done.",
    )
    agent.call_agent("Keep this in core memory.", "chat")
    refused, *others = model_server.requests[-1].tool_results
    assert "200 characters" in refused and "replace_in_block" in refused and others == ["Replaced.", "Added."]
    assert "13 of 200 characters.\n- Chapter three" in agent.recall("Hello", "another thread")["standing"]


@pytest.mark.parametrize("old", ["", " ", "Chapter", "Appendix"])
def test_an_edit_that_names_no_single_line_changes_nothing(engine, old):
    engine.append_to_block("Chapter three")
    engine.append_to_block("Chapter four")
    with pytest.raises(LookupError, match=r"Copy one of these.*Chapter three"):
        engine.replace_in_block(old, "Part")
    assert engine.lines() == ["Chapter three", "Chapter four"]


def test_a_line_that_is_part_of_another_can_still_be_edited(engine):
    engine.append_to_block("Chapter three")
    engine.append_to_block("Chapter three is late")
    engine.replace_in_block("Chapter three", "")
    assert engine.lines() == ["Chapter three is late"]


def test_a_blank_line_is_refused_and_another_user_sees_no_block(engine):
    with pytest.raises(ValueError, match="empty"):
        engine.append_to_block(" \n")
    engine.append_to_block("Chapter\n## three")
    assert engine.lines() == ["Chapter ## three"]
    engine.memory.stores.user_id = "ben"
    assert engine.standing() == ""
