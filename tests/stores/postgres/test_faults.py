"""A server that restarts, and connections that are cut. No write that returned is lost, and the next call works."""

import itertools
import math
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import StorageError, open_memory
from tests.support.postgres import PROGRAMS, PostgresServer
from tests.support.relay import Relay

pytestmark = pytest.mark.skipif(
    not PROGRAMS, reason="starts a PostgreSQL server: set MEMORY_TEST_POSTGRES_BIN to its programs, as .ci/run does"
)


@pytest.fixture(scope="module")
def server():
    with PostgresServer() as server:
        yield server


def write_pair(memory, text):
    """Write to a table and to a vector store in one transaction."""
    with memory.stores.transaction():
        memory.write_conversational_memory(text, "user", "t")
        memory.write_knowledge_base(text)


def stored_pairs(memory):
    messages = sorted(message.content for message in memory.conversation.all())
    assert messages == sorted(passage.text for passage in memory.knowledge_base.all()), (
        "half of a transaction is stored"
    )
    return set(messages)


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_restart_under_load_loses_no_write_that_returned(server, embeddings, mode):
    acknowledged = []
    successes = queue.Queue()
    failures = queue.Queue()
    finished = threading.Event()

    def keep_writing(memory, writer):
        for number in itertools.count():
            try:
                write_pair(memory, f"{writer} {number}")
                acknowledged.append(f"{writer} {number}")
                successes.put(None)
            except StorageError as error:
                failures.put(error)
                finished.wait(0.05)
            if finished.is_set():
                return

    def wait_for_writes():
        for _ in range(successes.qsize() + 20):
            successes.get(timeout=60)

    with open_memory(server.url, mode, embeddings) as memory, ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(keep_writing, memory, writer) for writer in "abcd"]
        try:
            wait_for_writes()
            server.stop(mode)
            assert server.password not in str(failures.get(timeout=60))
            server.start()
            wait_for_writes()
        finally:
            finished.set()
        for writer in writers:
            writer.result()  # any error but a StorageError is raised here
        assert stored_pairs(memory) >= set(acknowledged)


def test_the_first_call_after_a_restart_works(server, embeddings):
    with open_memory(server.url, "idle", embeddings) as memory:
        write_pair(memory, "before")
        server.stop()
        server.start()
        write_pair(memory, "after")
        assert stored_pairs(memory) == {"before", "after"}


def test_a_cut_at_any_point_of_a_transaction_stores_all_of_it_or_none(server, embeddings):
    outcomes = set()
    with Relay(("127.0.0.1", server.port)) as relay:
        url = server.url.replace(f":{server.port}/", f":{relay.port}/")
        with open_memory(url, "cut", embeddings) as memory:
            for packets in itertools.count():
                relay.cut_after = packets
                try:
                    write_pair(memory, f"text {packets}")
                    returned = True
                except StorageError as error:
                    assert "may have been stored" in str(error)
                    returned = False
                was_cut = relay.cut_after == math.inf
                relay.cut_after = math.inf
                write_pair(memory, f"next {packets}")  # which also needs the lock that the cut transaction held
                outcomes.add((returned, f"text {packets}" in stored_pairs(memory)))
                if not was_cut:
                    break
    # A write that failed and yet is stored lost only the reply to its commit.
    assert outcomes == {(True, True), (False, False), (False, True)}


def test_a_unit_whose_connection_is_cut_cannot_carry_on_with_a_new_one(server, embeddings):
    with Relay(("127.0.0.1", server.port)) as relay:
        url = server.url.replace(f":{server.port}/", f":{relay.port}/")
        with open_memory(url, "stubborn", embeddings) as memory:
            with pytest.raises(StorageError), memory.stores.transaction():
                write_pair(memory, "first")
                relay.cut()
                for text in ("second", "third"):
                    with pytest.raises(StorageError):
                        write_pair(memory, text)
            assert stored_pairs(memory) == set()
