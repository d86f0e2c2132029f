"""A forked child has its own connections, and leaves its parent's as they were."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading

import pytest

from helpers import StorageError, connect_database
from helpers.forks import ForkSafeLock
from helpers.paths import ROOT
from helpers.stores.sqlite import database as sqlite

pytestmark = [
    pytest.mark.every_database,
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork: Windows has none, and macOS's is unsafe"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
PATIENCE = 60  # seconds, after which a child counts as hung


@pytest.fixture
def fork():
    """`fork(work)` starts a child. It returns a function that waits for what `work` returned or raised."""
    children = []

    def fork(work):
        context = multiprocessing.get_context("fork")
        results, sender = context.Pipe(duplex=False)

        def run():
            try:
                sender.send(work())
            except Exception as error:
                sender.send(error)

        children.append(context.Process(target=run))
        children[-1].start()
        return lambda: results.recv() if results.poll(PATIENCE) else pytest.fail("the child hung")

    yield fork
    for child in children:
        child.kill()
        child.join()


def said(memory):
    return [message.content for message in memory.conversation.all("chat")]


def say(memory, text):
    memory.write_conversational_memory(text, "user", "chat")


def test_workers_read_only_their_own_users_messages(memory_client, user, fork):
    names = ["ana", "ben", "cy"]
    for name in names:
        say(memory_client.user(user(name)), f"I am {name}.")

    def read_as(name):
        return {text for _ in range(80) for text in said(memory_client.user(user(name)))}

    workers = [fork(lambda name=name: read_as(name)) for name in names]
    assert read_as("ana") == {"I am ana."}
    assert [worker() for worker in workers] == [{f"I am {name}."} for name in names]


def test_a_child_that_closes_the_database_leaves_the_parents_session(postgres_url, fork):
    with connect_database(postgres_url) as database:
        session = database.query("SELECT pg_backend_pid()")

        def use_and_close():
            own = database.query("SELECT pg_backend_pid()")
            database.close()
            gc.collect()
            return own

        assert fork(use_and_close)()[0] != session[0]
        assert database.query("SELECT pg_backend_pid()") == session


def test_a_childs_writes_survive_its_parent_closing_the_database(open_as, fork):
    memory = open_as("ana")
    say(memory, "One.")
    written, closed = (multiprocessing.get_context("fork").Event() for _ in range(2))

    def write():
        say(memory, "Two.")
        written.set()
        closed.wait(PATIENCE)
        say(memory, "Three.")

    child = fork(write)
    assert written.wait(PATIENCE)
    memory.close()
    closed.set()
    assert child() is None
    assert said(open_as("ana")) == ["One.", "Two.", "Three."]


def test_forking_while_other_threads_write_and_search(memory_client, user, fork):
    ana, ben = (memory_client.user(user(name)) for name in ("ana", "ben"))
    ana.write_knowledge_base("Ice floats.")
    stop, written = threading.Event(), []

    def keep_busy():
        while not stop.is_set():
            with ben.stores.transaction():
                say(ben, f"Note {len(written)}.")
                ana.search("ice", "knowledge_base")
            written.append(f"Note {len(written)}.")

    def work(number):
        say(ana, f"Child {number}.")
        return [hit.text for hit in ana.search("ice", "knowledge_base")]

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        children = [fork(lambda number=number: work(number)) for number in range(5)]
    finally:
        stop.set()
        thread.join()
    assert [child() for child in children] == [["Ice floats."]] * 5
    assert len(said(ana)) == 5 and said(ben) == written


def test_a_child_is_not_part_of_the_transaction_that_it_was_forked_in(memory, fork, database_kind):
    with memory.stores.transaction():
        say(memory, "Not committed yet.")
        seen = fork(lambda: said(memory))()
    if database_kind == "sqlite":
        assert isinstance(seen, StorageError) and "forked during a transaction" in str(seen)
    else:
        assert seen == []
    assert said(memory) == ["Not committed yet."]
    assert fork(lambda: said(memory))() == ["Not committed yet."]


LEAVING = """
import os, sys
from helpers import connect_database

database = connect_database(os.environ["URL"], namespace=sys.argv[1])
table = database.table_name("FORKED_" + sys.argv[2])
database.execute(f"CREATE TABLE {table} (n INT)")
with database.unit_of_work("ana"):
    database.execute(f"INSERT INTO {table} VALUES (1)")
    if os.fork():
        os.wait()
        database.execute(f"INSERT INTO {table} VALUES (2)")
    elif sys.argv[2] == "exit":
        sys.exit()
print([row["n"] for row in database.query(f"SELECT n FROM {table} ORDER BY n")])
"""


@pytest.mark.parametrize("way", ["exit", "end"])
def test_a_child_that_leaves_its_parents_transaction_neither_commits_it_nor_undoes_it(database_url, namespace, way):
    environment = {**os.environ, "URL": database_url, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", LEAVING, namespace, way]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == "[1, 2]\n", done.stderr
    assert "only its parent can commit" in done.stderr if way == "end" else done.stderr == ""


def test_a_fork_does_not_wait_for_ever_for_a_transaction_on_sqlite(monkeypatch, fork):
    monkeypatch.setattr(sqlite, "FORK_WAIT_SECONDS", 0.01)
    begun, forked = threading.Event(), threading.Event()
    with connect_database("test.db") as database:

        def hold():
            with database.unit_of_work("ana"):
                database.execute("CREATE TABLE NOTES (n INT)")
                begun.set()
                forked.wait(PATIENCE)

        thread = threading.Thread(target=hold)
        thread.start()
        begun.wait(PATIENCE)
        refusal = fork(lambda: connect_database("test.db").banner())()
        forked.set()
        thread.join()
        assert "forked during a transaction" in str(refusal) and database.all_tables() == ["NOTES"]


def test_a_child_gets_its_own_copy_of_a_database_in_memory(fork):
    with connect_database(":memory:") as database:
        database.execute("CREATE TABLE OLD (n INT)")

        def add_a_table():
            database.execute("CREATE TABLE NEW (n INT)")
            return database.all_tables()

        assert fork(add_a_table)() == ["NEW", "OLD"] and database.all_tables() == ["OLD"]


def test_a_lock_that_another_thread_holds_is_free_in_the_child(fork):
    lock = ForkSafeLock()
    holder = threading.Thread(target=lock.__enter__)
    holder.start()
    holder.join()

    def take():
        with lock:
            return "taken"

    assert fork(take)() == "taken"


def test_a_child_talks_to_the_model_server_through_a_client_of_its_own(llm, fork):
    parents = llm.server.client
    assert fork(lambda: llm.server.client is parents or llm.server.model_names())() == llm.server.model_names()
    assert llm.server.client is parents


EMBEDDING = """
import os, signal, sys
from helpers import load_embeddings

before = load_embeddings().embed_query("A red kite.")
if not os.fork():
    signal.alarm(60)
    sys.exit(load_embeddings().embed_query("A red kite.") != before)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.lessons
def test_a_child_can_use_the_embedding_model_that_its_parent_loaded_and_then_end():
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", EMBEDDING], env=environment, check=True)
