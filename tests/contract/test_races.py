"""Processes that write the same things at the same moment. None fails, nothing is doubled and no update is lost."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from helpers import connect_memory, open_memory
from helpers.transfer.rows import insert_missing
from tests.support.embeddings import BagOfWords

PROCESSES = 3
ROUNDS = 12
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def put_values(memory, round, racer):
    names = [f"name {number}" for number in range(5)]
    memory.state.put_many(f"shelf {round}", {name: {"by": racer} for name in names[racer:] + names[:racer]})


def restore_messages(memory, round, racer):
    message = {"content": "hello", "role": "user", "thread_id": "t"}
    memory.conversation.write_many([{**message, "id": f"msg_{round}x{number}"} for number in range(5)])


def import_rows(memory, round, racer):
    row = {"shelf": "imported", "thread_id": None, "value": {}, "version": 1, "updated_at": NOON}
    insert_missing(memory.stores, "state", [{**row, "name": f"{round} {number}"} for number in range(5)])


def add_one(memory, round, racer):
    store = memory.stores.get_knowledge_base_store()
    with memory.stores.transaction():
        store.add_texts(["text"], ids=[f"number {store.count()}"])


def change_metadata(memory, round, racer):
    memory.stores.get_knowledge_base_store().update_metadata({"note": {f"key_{round}_{racer}": 1}})


def run_racer(work, racer, barrier, url, user_id, namespace):
    try:
        with open_memory(url, user_id, BagOfWords(), namespace=namespace) as memory:
            for round in range(ROUNDS):
                barrier.wait(120)
                work(memory, round, racer)
    except BaseException:
        barrier.abort()
        raise


@pytest.fixture
def race(database_url, user, namespace):
    """`race(work)` runs each round of `work` in several processes at once, as Ana. Close any memory first."""

    def race(work):
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        shared = (context.Barrier(PROCESSES), database_url, user("ana"), namespace)
        racers = [context.Process(target=run_racer, args=(work, racer, *shared)) for racer in range(PROCESSES)]
        for racer in racers:
            racer.start()
        for racer in racers:
            racer.join()
        assert [racer.exitcode for racer in racers] == [0] * PROCESSES

    return race


def test_putting_the_same_new_values_leaves_one_writers_set(race, open_as):
    race(put_values)
    memory = open_as("ana")
    for round in range(ROUNDS):
        states = memory.state.all(f"shelf {round}")
        assert [state.version for state in states] == [PROCESSES] * 5
        assert len({state.value["by"] for state in states}) == 1


def test_restoring_the_same_messages_stores_each_once(race, open_as):
    race(restore_messages)
    assert len(open_as("ana").conversation.all()) == 5 * ROUNDS


def test_importing_the_same_rows_stores_each_once(race, open_as):
    race(import_rows)
    assert len(open_as("ana").state.all("imported")) == 5 * ROUNDS


def test_what_a_transaction_read_stays_true_until_it_commits(race, open_as):
    race(add_one)
    assert open_as("ana").stores.get_knowledge_base_store().count() == PROCESSES * ROUNDS


def test_changes_to_one_documents_metadata_are_all_kept(race, open_as):
    with open_as("ana") as memory:
        memory.stores.get_knowledge_base_store().add_texts(["text"], ids=["note"])
    race(change_metadata)
    (note,) = open_as("ana").stores.get_knowledge_base_store().documents()
    assert len(note.metadata) == PROCESSES * ROUNDS


def test_a_quote_that_is_being_written_goes_when_its_shared_source_is_forgotten(database_url, namespace, user):
    with connect_memory(database_url, BagOfWords(), namespace=namespace) as client, ThreadPoolExecutor(1) as other:
        handbook = client.shared(user("handbook"))
        (passage,) = handbook.write_knowledge_base("The door code is 4711")
        ana = client.user(user("ana"), shared=[user("handbook")])
        finished = threading.Event()
        with ana.stores.transaction():
            ana.write_tool_log("search", {}, f"{passage}: The door code is 4711", "t")
            forgetting = other.submit(handbook.forget, passage)
            forgetting.add_done_callback(lambda _: finished.set())
            finished.wait(0.5)  # time for it to overtake this transaction, if no lock holds it back
        assert forgetting.result()
        assert [entry.result for entry in ana.tool_log.all()] == ["[forgotten]"]
