"""Forgetting takes nothing that has another origin, and no write or turn is lost for resembling another."""

import pytest

from benchmarks._secrets import Parrot, agent_for, call
from helpers.engine import MemoryEngine

UNLIKE = [
    ("uses C++", "uses C#"),
    ("owes $50", "owes €50"),
    ("scored -5", "scored 5"),
    ("has the code aB3", "has the code Ab3"),
    ("needs 5 mW", "needs 5 MW"),
    ("likes दाल", "likes दिल"),
    ("is in room A", "is in room \N{CYRILLIC CAPITAL LETTER A}"),
]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_note_from_two_threads_stays_until_both_have_gone(memory, order):
    for thread_id in "ab":
        agent_for(memory, Parrot(call("store_memory", text="Avoids nuts."))).call_agent("I avoid nuts.", thread_id)
        memory.write_knowledge_base("Likes tea.", thread_id=thread_id)
    memory.forget_thread(order[0])
    assert [fact.content for fact in memory.facts.all()] == ["Avoids nuts."]
    assert [passage.text for passage in memory.knowledge_base.all()] == ["Likes tea."]
    memory.forget_thread(order[1])
    assert memory.facts.all() == memory.knowledge_base.all() == []


@pytest.mark.parametrize("years", [[2099], [2098, 2099], [2099, 2098]])
def test_a_planned_fact_goes_alone_and_today_s_no_longer_ends(memory, years):
    today = memory.remember("Desk 4A", "desk")
    for id in [memory.remember(f"Desk of {year}", "desk", since=f"{year}-01-01") for year in years]:
        memory.forget(id)
    assert [fact.id for fact in memory.facts.history("desk")] == [today]
    assert memory.facts.current("desk", on="2100-01-01").id == today


def test_statements_that_differ_only_in_symbols_case_or_script_are_all_kept(memory):
    engine = MemoryEngine(memory, Parrot())
    for number, pair in enumerate(UNLIKE):
        for text in pair:
            memory.write_entity(f"Person {number}", "person", text)
            memory.remember(text, f"key {number}")
            engine.add_memory(text, f"Title {number}")
        assert memory.entities.named(f"Person {number}").notes == list(pair)
        assert [fact.content for fact in memory.facts.history(f"key {number}")] == list(pair)
    assert [note.text for note in engine.list_memories()] == [second for _, second in UNLIKE]


def test_a_plain_repeat_adds_nothing(memory):
    for text in ("Plays the oboe.", "plays  the oboe", "PLAYS THE OBOE!"):
        memory.write_entity("Marta", "person", text)
        memory.remember(text, "hobby")
    assert memory.entities.named("Marta").notes == ["Plays the oboe."]
    assert len(memory.facts.history("hobby")) == 1


def test_a_person_and_a_place_can_share_a_name(memory):
    person = memory.write_entity("Florence", "person", "a nurse")
    place = memory.write_entity("Florence", "place", "a city")
    assert memory.write_entity("florence", "place", "on the Arno") == place != person
    memory.forget(person)
    assert [(each.type, each.notes) for each in memory.entities.all()] == [("place", ["a city", "on the Arno"])]


def test_a_namesake_whose_type_was_corrected_is_not_merged_with_the_next(memory):
    memory.write_entity("Florence", "person", "a nurse")
    memory.entities.update(memory.write_entity("Florence", "place", "a server"), type="system")
    memory.write_entity("Florence", "place", "a city")
    found = {entity.type: entity.notes for entity in memory.entities.all()}
    assert found == {"person": ["a nurse"], "system": ["a server"], "place": ["a city"]}


def test_a_quick_turn_leaves_the_checkpoint_of_a_slower_one_in_its_thread(memory):
    def overtake(number):
        agent_for(memory, Parrot("Quick.")).call_agent("A quick one.", "t")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        agent_for(memory, Parrot(meanwhile=overtake)).call_agent("A slow one.", "t", timeout=None)
    result = agent_for(memory, Parrot("Slow.")).resume("t")
    assert (result.query, result.answer) == ("A slow one.", "Slow.")


def test_keyword_search_tells_words_apart_by_their_vowel_marks(memory):
    memory.write_knowledge_base(["दिल", "मुझे दाल और चावल पसंद है"])
    assert [hit.text for hit in memory.search("दाल", strategy="keyword")] == ["मुझे दाल और चावल पसंद है"]
