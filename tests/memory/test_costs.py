"""Forgetting and writing cost what they touch, whatever else the memory holds.

Work is counted in steps of SQLite's virtual machine and in the bytes of statements, so no test depends on a clock.
"""

import json
from itertools import groupby
from pathlib import Path

import pytest
from sqlalchemy import event

from benchmarks._secrets import Parrot, Words, call
from helpers import Agent, open_memory
from helpers.memory import expiry, words


@pytest.fixture
def new_memory():
    """`new_memory()` has no file. Erasing traces, which rewrites a small one, is therefore not counted."""
    opened = []

    def new_memory():
        opened.append(open_memory(":memory:", "ana", Words()))
        return opened[-1]

    yield new_memory
    for memory in opened:
        memory.close()


def work_of(memory, action):
    steps = []
    statements = []

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(10), 10)
        connection.set_trace_callback(statements.append)

    event.listen(memory.stores.database.engine, "checkout", count)
    action()
    return sum(steps) + sum(len(sql) // 10 for sql, _ in groupby(statements))  # a trigger repeats its statement


def add_unrelated(memory, count):
    for number in range(count):
        id = memory.write_conversational_memory(f"Message {number}", "user", f"other {number}")
        origin = {"thread_id": f"other {number}", "message_ids": [id]}
        memory.remember(f"Fact {number}", **origin)
        memory.write_entity(f"Person {number}", "person", "a colleague", **origin)
        memory.write_tool_log("clock", {}, "noon", **origin)


@pytest.mark.parametrize("target", ["message", "fact", "thread", "file"])
def test_forgetting_costs_the_same_beside_ten_times_the_records(new_memory, target):
    Path("chat.json").write_text(json.dumps([{"role": "user", "content": f"Line {n}"} for n in range(10)]))

    def cost(others):
        memory = new_memory()
        add_unrelated(memory, others)
        memory.ingest("chat.json", thread_id="chat")
        message = memory.conversation.all("chat")[0]
        fact = memory.remember("Owns a kayak", thread_id="chat", message_ids=[message.id])
        memory.write_entity("Marta", "person", "rows", thread_id="chat", message_ids=[message.id])
        ways = {
            "message": lambda: memory.forget(message.id),
            "fact": lambda: memory.forget(fact),
            "thread": lambda: memory.forget_thread("chat"),
            "file": lambda: memory.files.forget(memory.files.all()[0].source),
        }
        return work_of(memory, ways[target])

    assert cost(40) < 1.15 * cost(4)


def add_expired(memory, count):
    for number in range(count):
        memory.remember(f"Fact {number}", expires_at="2000-01-01")
        memory.expire(memory.write_tool_log("clock", {}, "noon", "t"), "2000-01-01")


def test_ten_times_the_expired_records_cost_at_most_ten_times_as_much(new_memory):
    def cost(count):
        memory = new_memory()
        add_expired(memory, count)
        spent = work_of(memory, memory.forget_expired)
        assert memory.facts.store.count() == len(memory.tool_log.all()) == 0
        return spent

    assert cost(100) < 11 * cost(10)


def test_a_turn_erases_all_that_has_expired_before_it_reads(new_memory, monkeypatch):
    memory = new_memory()
    add_expired(memory, 10)
    monkeypatch.setattr(expiry, "BATCH", 4)
    llm = Parrot()
    assert Agent(memory, llm, extract_entities=False).call_agent("Hello", "t", timeout=60).status == "completed"
    assert "noon" not in llm.prompts[0]
    assert memory.forget_expired() == 0


WRITES = {
    "notes": lambda memory, n: memory.write_entity("Marta", "person", f"note {n}", thread_id="t"),
    "one note again": lambda memory, n: memory.write_entity("Marta", "person", "a colleague", thread_id=f"t{n}"),
    "values of an attribute": lambda memory, n: memory.write_entity("Marta", "person", attributes={"room": f"{n}"}),
    "facts": lambda memory, n: memory.remember(f"Desk {n}", "desk"),
    "one fact again": lambda memory, n: memory.remember("Desk 4A", "desk", thread_id=f"t{n}"),
}


@pytest.mark.parametrize("what", WRITES)
def test_one_more_entry_costs_the_same_after_ten_times_as_many(new_memory, what):
    def cost(earlier):
        memory = new_memory()
        for number in range(earlier):
            WRITES[what](memory, number)
        return work_of(memory, lambda: WRITES[what](memory, earlier))

    assert cost(100) < 1.15 * cost(10)


@pytest.mark.parametrize("way", ["recalled", "in the thread", "summarised", "searched for"])
def test_a_turn_reads_only_the_words_that_it_shows_of_a_long_message(new_memory, monkeypatch, way):
    distinct_words = words._distinct_words

    def characters_read(lines):
        memory = new_memory()
        filler = "".join(f"Line{number} of the paste. " for number in range(lines))
        id = memory.write_conversational_memory(f"The Room1 safe opens with walnut. {filler}", "user", "a")
        if way == "summarised":
            memory.write_summary("A safe opens with walnut.", "A safe opens with walnut", "a", [id])
        llm = Parrot(*[call("search_memory", query="Room1 safe opens")] * (way == "searched for"))
        sizes = []
        with monkeypatch.context() as patch:
            patch.setattr(words, "_distinct_words", lambda text: sizes.append(len(text)) or distinct_words(text))
            thread_id = "a" if way in ("in the thread", "summarised") else "b"
            agent = Agent(memory, llm, extract_entities=False)
            assert "walnut" in agent.call_agent("What opens the Room1 safe?", thread_id).answer
        memory.forget(id)
        assert memory.conversation.all(thread_id)[-1].content.endswith(" has [forgotten].")
        return sum(sizes)

    words.uncommon_stems("This loads the language's own words.")
    assert characters_read(12_000) < 1.2 * characters_read(3_000)


@pytest.mark.parametrize("way", ["agent", "add"])
def test_answers_that_all_repeat_one_number_add_the_same_links_each(new_memory, way):
    memory = new_memory()
    id = memory.write_conversational_memory("My ticket is 48213.", "user", "t")
    tables = [memory.stores.get_tables()[name] for name in ("origin", "echo")]
    totals = []
    for number in range(30):
        request, answer = f"Any news, part {number}?", "Ticket 48213 is still open."
        if way == "agent":
            Agent(memory, Parrot(answer), extract_entities=False).call_agent(request, "t")
        else:
            memory.add([{"role": "user", "content": request}, {"role": "assistant", "content": answer}], "t")
        totals.append(sum(len(memory.stores.database.query(table.select())) for table in tables))
    assert totals[29] - totals[19] == totals[19] - totals[9]
    memory.forget(id)
    assert "48213" not in repr(memory.conversation.all())
