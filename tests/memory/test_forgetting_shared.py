"""What a shared scope forgets also leaves its readers' tool logs and answers."""

from pathlib import Path

import pytest

from benchmarks._secrets import Parrot, agent_for, call, secret, statement, stored

CODE = secret(1)


@pytest.fixture
def ana(handbook_reader):
    return handbook_reader


def look_it_up(memory):
    result = agent_for(memory, Parrot(call("search_memory", query="Room1 safe"))).call_agent("Room1 safe?", "t")
    assert CODE in result.answer
    assert result.warnings == []


def ingest(memory, text):
    Path("safes.txt").write_text(text)
    memory.ingest("safes.txt")
    return memory.files.all()[0].source


@pytest.mark.parametrize("way", ["passage", "file", "edited file", "scope"])
def test_a_passage_leaves_its_readers(handbook, ana, way):
    source = ingest(handbook, statement(1))
    look_it_up(ana)
    if way == "edited file":
        ingest(handbook, "Ask at the desk.")
        assert [entry.result for entry in ana.tool_log.all()] == ["[forgotten]"]
    if way == "passage":
        handbook.forget(handbook.files.all()[0].ids[0])
    elif way == "scope":
        handbook.forget_user()
    else:
        handbook.files.forget(source)
    assert CODE not in stored(ana)
    assert [message.content for message in ana.conversation.all()] == ["Room1 safe?", "Vault has [forgotten]."]


@pytest.mark.parametrize("way", ["thread", "scope"])
def test_a_fact_and_one_note_of_an_entity_leave_their_readers(handbook, ana, way):
    handbook.write_entity("Room1", "place", "has a safe")
    handbook.write_entity("Room1", "place", f"opens with {CODE}", thread_id="setup")
    look_it_up(ana)
    if way == "scope":
        handbook.remember(statement(1))
        look_it_up(ana)
        handbook.forget_user()
    else:
        handbook.forget_thread("setup")
    assert CODE not in stored(ana)


def test_a_reader_s_own_file_of_the_same_name_is_another_file(handbook, ana):
    ingest(handbook, statement(1))
    look_it_up(ana)
    ana.files.forget(ingest(ana, "My own notes."))
    assert CODE in ana.tool_log.all()[0].result


def test_an_answer_about_an_entity_that_both_know_goes_with_the_shared_note(handbook, ana):
    ana.write_entity("Room1", "place", "is my office")
    handbook.write_entity("Room1", "place", f"opens with {CODE}", thread_id="setup")
    look_it_up(ana)
    handbook.forget_thread("setup")
    assert CODE not in stored(ana)
    assert ana.entities.named("Room1").notes == ["is my office"]
