"""Lesson 12's part of the solution: what it measures, and what `CachingAgent` really sends."""

import pytest
from openai import OpenAI

from helpers.course.building import scratch_stores, solution
from helpers.course.scorecard.story import TOOLS

measuring = solution("measuring")


@pytest.fixture
def agent(model_server):
    client = OpenAI(base_url=model_server.base_url, api_key="none", max_retries=0)
    memory = solution("memory").MemoryManager(scratch_stores(), client, "mock")
    toolbox = solution("toolbox").Toolbox(memory)
    for tool in TOOLS:
        toolbox.register_tool(tool)
    tasks = solution("tasks").Tasks(memory)
    tasks.start_task("Write the report.")
    memory.write_personal("My cat is Pixel.")
    memory.write_personal("My bike is red.")
    return measuring.CachingAgent(memory, toolbox, extract_entities=False, extensions=[tasks])


def test_each_request_starts_as_the_last_one_did(agent, model_server):
    for query in ("Count the words in this text.", "Who is my cat?", "How many miles did my red bike go?"):
        agent.call_agent(query, "chat")
    first, second, third = (asked.body for asked in model_server.requests)
    assert first["tools"] == second["tools"] == third["tools"] and not model_server.refusals
    assert third["messages"][:3] == second["messages"][:-1]
    assert "Pixel" in second["messages"][-1]["content"] and "Pixel" not in str(third["messages"][:-1])


def test_the_parts_are_in_the_order_in_which_they_are_sent(agent):
    agent.call_agent("Hello", "chat")
    agent.memory.write_knowledge_base("A cat is a small animal.", "guide")
    parts = agent.recall("Who is my cat?", "chat")
    assert parts.keys() == solution("agent").Agent.recall(agent, "Who is my cat?", "chat").keys()

    sent = "\n".join(f"{message['role']}: {message['content']}" for message in agent.arrange(parts, "chat"))
    places = [sent.index(text) for name, text in parts.items() if text and name != "toolbox"]
    assert len(places) == 6 and places == sorted(places)
    assert list(parts).index("toolbox") < list(parts).index("conversation")


def test_a_large_toolbox_is_still_searched(agent, monkeypatch):
    whole = agent.choose_tools("Count the words.", has_summary=False)
    monkeypatch.setattr(measuring, "FEW_TOOLS", len(TOOLS) - 1)
    assert len(agent.choose_tools("Count the words.", has_summary=False)) == len(whole) - 2


def test_a_trace_names_the_step_that_lost_the_evidence(agent):
    agent.memory.write_personal("My cat is " + "so very " * 60 + "sleepy")
    assert measuring.trace(agent, "Who is my cat?", "Pixel") == "in the prompt"
    assert measuring.trace(agent, "Is my cat Tom?", "Tom") == "not stored"
    assert measuring.trace(agent, "Which pet?", "Pixel") == "not found"
    assert measuring.trace(agent, "Is my cat so very tired?", "sleepy") == "over budget"


def test_a_test_question_changes_no_memory_and_leaves_room_for_the_reply(agent, model_server):
    before = agent.recall("Who is my cat?", measuring.TEST_THREAD)
    assert measuring.reply_to(agent, "Who is my cat?") == "OK"
    assert agent.recall("Who is my cat?", measuring.TEST_THREAD) == before
    assert model_server.requests[0].body.keys() == {"model", "messages"}


def test_the_judge_sees_the_known_answer_only_when_it_compares(agent, model_server):
    model_server.script({"answer": "Tom", "verdict": "answers"}, {"match": "none", "verdict": "differs"})
    assert measuring.Judge(agent.memory).mark("Who is my cat?", "Pixel", "Tom.") == "wrong"
    assert ["Pixel" in str(asked.body) for asked in model_server.requests] == [False, True]


def test_an_error_bar_needs_marks():
    with pytest.raises(ValueError, match="at least one mark"):
        measuring.error_bar([])
