"""What holds after a change is forgotten, expires, arrives out of order, or is said again."""

from datetime import timedelta
from itertools import permutations

import pytest

from benchmarks._secrets import Parrot, stored
from helpers import Agent
from helpers.errors import NotFoundError
from helpers.stamps import PinnedStamps

WEEK = timedelta(days=7)


@pytest.fixture
def clock():
    return PinnedStamps("in time")


@pytest.fixture
def memory(open_as, clock):
    return open_as("ana", stamps=clock)


def current(memory, key, on=None):
    return memory.facts.current(key, on).content


@pytest.mark.parametrize("pause", [timedelta(0), timedelta(hours=1)], ids=["at one moment", "an hour apart"])
@pytest.mark.parametrize(("forgotten", "room"), [("c", "2"), ("b", "3"), ("cb", "1"), ("bc", "1"), ("ac", "2")])
def test_an_attribute_has_the_last_value_that_is_left(memory, clock, pause, forgotten, room):
    for thread_id, value in zip("abc", "123", strict=True):
        memory.write_entity("Marta", "person", attributes={"room": value}, thread_id=thread_id)
        clock.time += pause
    for thread_id in forgotten:
        memory.forget_thread(thread_id)
    assert memory.entities.named("Marta").attributes == {"room": room}
    assert f"room: {room}" in memory.read_entity("Marta")


def test_what_a_correction_took_from_an_entity_returns_when_the_correction_is_forgotten(memory, clock):
    said = memory.write_conversational_memory("Marta is my manager.", "user", "a")
    memory.remember("Marta is my manager.", "manager", thread_id="a", message_ids=[said])
    memory.write_entity("Marta", "person", "the user's manager", thread_id="a", message_ids=[said])
    clock.time += WEEK
    memory.remember("Omar is my manager.", "manager", thread_id="b")
    assert memory.entities.named("Marta").notes == []
    memory.forget_thread("b")
    assert memory.entities.named("Marta").notes == ["the user's manager"]


READS = {
    "context": lambda memory: memory.context("What is the locker code?"),
    "context of its thread": lambda memory: memory.context("Hello", "t"),
    "search": lambda memory: [memory.search("locker code", kind) for kind in ("conversation", "knowledge_base")],
    "read": lambda memory: memory.read_conversational_memory("t") + memory.read_knowledge_base("locker code"),
    "threads": lambda memory: memory.list_threads(),
}


@pytest.mark.parametrize("read", READS)
def test_an_expired_message_or_passage_is_never_served(memory, clock, read):
    said = "The locker code is sunflower."
    for id in (memory.write_conversational_memory(said, "user", "t"), *memory.write_knowledge_base(said)):
        memory.expire(id, clock.time + WEEK)
    assert "sunflower" in str(READS[read](memory))
    clock.time += WEEK
    assert "sunflower" not in str(READS[read](memory))


def test_an_expired_record_is_not_served_by_its_id_or_to_a_reader(handbook, handbook_reader):
    first, second = handbook.write_knowledge_base(["The locker code is sunflower.", "The gate code is walnut."])
    handbook.expire(first, "2000-01-01")
    assert "sunflower" not in str(handbook_reader.context("What is the locker code?"))
    handbook.expire(second, "2000-01-01")
    with pytest.raises(NotFoundError):
        handbook_reader.get(second)


def test_expired_records_can_be_erased_inside_a_transaction(memory):
    memory.remember("The locker code is sunflower.", expires_at="2000-01-01")
    with memory.stores.transaction():
        assert memory.forget_expired() == 1
    assert "sunflower" not in stored(memory)
    assert not memory.stores.format.has_unfinished_erasure()


@pytest.mark.parametrize("set_later", [False, True])
def test_the_earlier_home_holds_again_when_a_passing_one_expires(memory, clock, set_later):
    memory.remember("I live in Lyon.", "home", since="2020-01-01")
    memory.remember("I live in Oslo.", "home", since="2024-01-01")
    id = memory.remember("I am staying in Rome.", "home", expires_at=None if set_later else clock.time + WEEK)
    if set_later:
        memory.expire(id, clock.time + WEEK)
    assert current(memory, "home") == "I am staying in Rome."
    clock.time += WEEK
    assert current(memory, "home") == "I live in Oslo."
    assert memory.forget_expired() == 1
    assert [fact.content for fact in memory.facts.history("home")] == ["I live in Lyon.", "I live in Oslo."]
    assert "Oslo" in str(memory.context("Where do I live?"))


def test_a_forgotten_move_gives_back_both_the_passing_home_and_the_lasting_one(memory, clock):
    memory.remember("I live in Oslo.", "home", since="2024-01-01")
    memory.remember("I am staying in Rome.", "home", expires_at=clock.time + WEEK)
    clock.time += timedelta(days=1)
    memory.remember("I live in Lyon.", "home", thread_id="move")
    memory.forget_thread("move")
    assert current(memory, "home") == "I am staying in Rome."
    clock.time += WEEK
    assert current(memory, "home") == "I live in Oslo."


HOMES = [("Oslo", "2024-01-01"), ("Oslo", "2026-01-01"), ("Lyon", "2025-01-01")]


@pytest.mark.parametrize("homes", list(permutations(HOMES)))
def test_a_home_that_was_stated_twice_holds_again_after_the_one_between(memory, homes):
    for city, since in homes:
        memory.remember(city, "home", since=since)
    assert [current(memory, "home", on) for on in ("2024-06-01", "2025-06-01", None)] == ["Oslo", "Lyon", "Oslo"]


@pytest.mark.parametrize("thread_id", ["the answer's", "another"])
@pytest.mark.parametrize("how", ["replaces", "key"])
def test_an_answer_that_repeated_a_corrected_fact_is_left_out_or_marked_as_past(memory, clock, thread_id, how):
    id = memory.remember("I am allergic to peanuts.", "allergy")
    llm = Parrot("You are allergic to peanuts.")
    Agent(memory, llm, extract_entities=False).call_agent("What am I allergic to?", "the answer's")
    clock.time += WEEK
    memory.remember("I am allergic to shellfish.", **{how: id if how == "replaces" else "allergy"})
    context = memory.context("What am I allergic to?", thread_id)
    with_peanuts = {section.title for section in context.sections if "peanuts" in section.render()}
    assert with_peanuts == (set() if thread_id == "another" else {"Conversation memory", "Past facts"})
    assert "shellfish" in str(context)


@pytest.mark.parametrize("key", [None, "password"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("My password is Tiger.", "My password is tiger."),
        ("My password is tiger.", "My password is TIGER."),
        ("Tiger", "tiger"),
    ],
)
def test_the_newer_spelling_holds(memory, key, old, new):
    memory.remember(old, key)
    id = memory.remember(new, key)
    assert current(memory, id) == new
    assert old not in stored(memory)


def test_a_fact_that_is_said_again_has_the_newer_expiry_or_none(memory, clock):
    id = memory.remember("I park in bay 9.", expires_at=clock.time + WEEK)
    memory.remember("I park in bay 9.", expires_at=clock.time + 2 * WEEK)
    clock.time += WEEK
    assert memory.forget_expired() == 0
    memory.remember("I park in bay 9.")
    clock.time += 2 * WEEK
    assert memory.forget_expired() == 0
    assert memory.get(id).expires_at is None
