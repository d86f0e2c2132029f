"""A summary stands in for messages, and never loses them."""

from dataclasses import replace

import pytest

from helpers import InvalidInputError, StorageError


@pytest.fixture
def ids(memory):
    texts = ["locker 7731", "  # two\r\nlines 🚀 ", "", "the latest"]
    return [memory.write_conversational_memory(text, "user", "t", "Ana", "2021-03-02T14:30") for text in texts]


def in_context(memory):
    return [message.id for message in memory.conversation.recent("t")]


def test_summarised_messages_leave_the_context_and_expand_word_for_word(memory, ids):
    before = memory.conversation.all("t")
    id = memory.write_summary("A long account.", "About a locker", "t", ids[:3])
    assert in_context(memory) == ids[3:]
    assert memory.expand_summary(id) == [replace(message, summary_id=id) for message in before[:3]]
    section = memory.read_summary(thread_id="t")
    assert id in section and "About a locker" in section and "A long account" not in section
    assert id not in memory.read_summary(thread_id="other")
    assert memory.search("locker", "conversation")[0].id == ids[0]


def test_writing_or_correcting_a_summary_again_keeps_one(memory, ids):
    id = memory.write_summary("First try.", "label", "t", ids)
    assert memory.write_summary("Second try.", "label", "t", ids[::-1]) == id
    memory.summaries.update(id, description="better\nlabel")
    assert [(s.text, s.description, s.message_count) for s in memory.summaries.all()] == [
        ("Second try.", "better label", 4)
    ]


@pytest.mark.parametrize("step", ["storing", "marking"])
def test_a_failure_at_either_step_loses_nothing(memory, ids, open_as, monkeypatch, step):
    def fail(*_, **__):
        raise StorageError("the connection was lost")

    monkeypatch.setattr(
        *((memory.summaries.store, "add_rows") if step == "storing" else (memory.conversation, "mark")), fail
    )
    with pytest.raises(StorageError):
        memory.write_summary("About a locker.", "label", "t", ids)

    restarted = open_as("ana")
    assert in_context(restarted) == ids
    assert (
        restarted.summaries.all() == restarted.summaries.of_thread("t") == restarted.search("locker", "summary") == []
    )
    id = restarted.write_summary("About a locker.", "label", "t", ids)
    assert [message.id for message in restarted.expand_summary(id)] == ids
    assert restarted.summaries.store.count() == 1


def test_messages_are_marked_all_together_or_not_at_all(memory, ids, monkeypatch):
    monkeypatch.setattr("helpers.stores.tables.BATCH", 2)
    first = memory.write_summary("First.", "label", "t", ids[:1])
    elsewhere = memory.write_conversational_memory("hi", "user", "other")
    for taken in (ids[0], elsewhere, "msg_unknown"):
        with pytest.raises(InvalidInputError, match="Nothing was marked"):
            memory.write_summary("Second.", "label", "t", [*ids[1:], taken])
    assert in_context(memory) == ids[1:]
    assert [document.id for document in memory.summaries.store.documents()] == [first]


def test_deleting_summaries_brings_their_messages_back(memory, ids):
    assert memory.forget(memory.write_summary("Text.", "label", "t", ids))
    assert in_context(memory) == ids
    memory.write_summary("Text.", "label", "t", ids)
    assert memory.summaries.clear() == 1
    assert in_context(memory) == ids


def test_forgetting_a_message_removes_the_summary_that_repeats_it(memory, ids):
    memory.write_summary("The locker is 7731.", "label", "t", ids)
    memory.search("locker", "conversation")
    memory.forget(ids[0])
    assert in_context(memory) == ids[1:]
    assert memory.summaries.store.count() == 0
    assert "7731" not in repr(memory.search("locker 7731", "conversation"))


def test_editing_a_message_removes_the_summary_of_its_old_wording(memory, ids):
    memory.write_summary("The locker is 7731.", "label", "t", ids)
    assert memory.conversation.update(ids[0], "locker 12").summary_id is None
    assert (in_context(memory), memory.summaries.store.count()) == (ids, 0)


def test_of_many_summaries_the_first_the_last_and_the_relevant_are_listed(memory):
    ids = []
    for topic in ("apples", "boats", "clouds", "drums", "eagles"):
        ids.append(memory.write_summary(topic, topic, "t", [memory.write_conversational_memory(topic, "user", "t")]))
    assert [summary.id for summary in memory.summaries.of_thread("t")] == ids
    section = memory.read_summary("boats", "t", k=3)
    assert [id for id in ids if id in section] == [ids[0], ids[1], ids[4]]
