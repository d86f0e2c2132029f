"""`forget_about` takes every record that has some words, and what was made from those."""

import pytest

from helpers import InvalidInputError
from tests.support.everything import contents

# For each kind, a way to store a text in it.
WRITERS = {
    "message": lambda memory, text: memory.write_conversational_memory(text, "user", "t"),
    "passage": lambda memory, text: memory.write_knowledge_base(text)[0],
    "fact": lambda memory, text: memory.remember(text),
    "entity": lambda memory, text: memory.write_entity(text.rstrip("."), "person"),
    "workflow": lambda memory, text: memory.write_workflow("Look it up", [f"search({text})"], "Found."),
    "tool call": lambda memory, text: memory.write_tool_log("search", {"query": text}, "Found.", "t"),
    "tool result": lambda memory, text: memory.write_tool_log("search", {}, text, "t"),
    "summary": lambda memory, text: memory.write_summary(text, "A chat", "t"),
    "episode": lambda memory, text: memory.episodes.write(text, "It went well."),
    "task": lambda memory, text: memory.tasks.start(text),
}


def holds(memory, word):
    return word.casefold() in str(contents(memory)).casefold()


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_record_of_any_kind_goes_and_its_like_stays(memory, write):
    named = write(memory, "Walk Zorro's dog.")
    other = write(memory, "Walk Marta's dog.")
    assert named in [record.id for record in memory.forget_about("zorro")]
    assert memory.find(other) and not holds(memory, "Zorro")


def test_a_dry_run_lists_the_same_records_and_changes_nothing(memory):
    for write in WRITERS.values():
        write(memory, "Walk Zorro's dog.")
    before = contents(memory)
    listed = [record.id for record in memory.forget_about("Zorro", dry_run=True)]
    assert contents(memory) == before and len(listed) >= len(WRITERS)
    assert [record.id for record in memory.forget_about("Zorro")] == listed
    assert memory.forget_about("Zorro") == []


@pytest.mark.parametrize(
    ("words", "goes", "stays"),
    [
        ("Max", "Max's birthday is in May.", "The maximum is ten."),
        ("gym code", "The codes of my gym changed.", "The gym opens at six."),
        ("the code 4417", "Code: 4417.", "Code: 44170."),
        ("München", "Ich wohne in MÜNCHEN.", "Ich wohne in Bonn."),
        ("花生", "我对花生过敏。", "我喜欢花。"),
    ],
)
def test_a_record_must_have_all_of_the_words_in_some_form(memory, words, goes, stays):
    ids = memory.write_knowledge_base([goes, stays])
    assert [record.id for record in memory.forget_about(words)] == ids[:1]


def test_the_words_with_which_a_prompt_describes_a_record_are_not_its_own(memory):
    WRITERS["workflow"](memory, "kites")
    assert memory.forget_about("request") == memory.forget_about("steps") == []


def test_what_was_made_from_a_record_goes_without_having_the_words(memory):
    said = memory.write_conversational_memory("Zorro bit me.", "user", "t")
    memory.write_conversational_memory("How painful!", "assistant", "t", sources=[said])
    memory.remember("I was bitten.", thread_id="t", message_ids=[said])
    assert len(memory.forget_about("Zorro")) == 3
    assert memory.conversation.all() == memory.facts.all() == []


def test_a_superseded_fact_goes_and_its_successor_stays(memory):
    memory.remember("I work at Acme.", "work", since="2024-01-05")
    memory.remember("I work at Borg.", "work")
    memory.forget_about("Acme")
    assert [fact.content for fact in memory.facts.history("work")] == ["I work at Borg."]


def test_an_entity_that_only_mentions_the_words_loses_that_note(memory):
    memory.write_entity("Marta", "person", "is a nurse")
    memory.write_entity("Marta", "person", "owns Zorro")
    memory.write_entity("Zorro", "person", "barks")
    memory.entities.relate("Marta", "walks", "Zorro")
    memory.forget_about("Zorro")
    assert [(entity.name, entity.notes) for entity in memory.entities.all()] == [("Marta", ["is a nurse"])]
    assert not holds(memory, "Zorro") and not holds(memory, "barks")


@pytest.mark.parametrize("kind", ["message", "passage", "fact", "entity"])
def test_a_copy_in_the_trash_goes_and_is_not_listed(memory, kind):
    memory.trash.put(WRITERS[kind](memory, "Walk Zorro's dog."))
    memory.trash.put(other := WRITERS[kind](memory, "Walk Marta's dog."))
    assert memory.forget_about("Zorro") == []
    assert [each.id for each in memory.trash.all()] == [other] and not holds(memory, "Zorro")


def test_other_users_and_shared_scopes_keep_theirs(handbook_reader, handbook, open_as):
    ben = open_as("ben")
    bens = ben.remember("Refunds annoy me.")
    assert handbook_reader.forget_about("refunds") == []
    assert ben.find(bens) and len(handbook.knowledge_base.all()) == 2


@pytest.mark.parametrize("words", ["", "  ", "the", "?!", None])
def test_words_that_name_nothing_are_refused(memory, words):
    memory.remember("The end.")
    with pytest.raises(InvalidInputError):
        memory.forget_about(words)
    assert len(memory.facts.all()) == 1
