"""Forgetting and writing cost what they touch, whatever else the memory holds.

Work is counted in steps of SQLite's virtual machine and in the bytes of statements, so no test depends on a clock.
"""

import json
from itertools import groupby
from pathlib import Path

import pytest
from sqlalchemy import event

from benchmarks._secrets import Parrot, Words
from helpers import Agent, open_memory
from helpers.memory import expiry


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
