"""Something fails in the middle of a turn. The error is clear, nothing earlier is lost, and the next turn works."""

import _thread
import itertools
import os
import signal
import sqlite3
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from helpers import Agent, ModelError, Reply, StorageError, ToolCall, open_memory
from helpers.stores.sqlite import database as sqlite
from tests.support.model_server import call
from tests.support.models import FunctionModel
from tests.support.streams import Stream, chunk

FIRST = "My locker is 7731."


def wind():
    """Give the wind speed."""
    return "12 knots"


class CallsOnce(FunctionModel):
    def send(self, request):
        answered = request.messages[-1]["role"] == "tool"
        return Reply("Windy.") if answered else Reply("", (ToolCall("call_1", "wind", "{}"),))


@pytest.fixture
def database_url(tmp_path):
    return str(tmp_path / "test.db")


def after_one_turn(memory, llm=None):
    agent = Agent(memory, llm or CallsOnce(8000), extract_entities=False)
    agent.toolbox.register_tool(wind)
    agent.call_agent(FIRST, "t")
    return agent


def assert_the_next_turn_works(agent):
    result = agent.call_agent("Are you there?", "t")
    assert result.status == "completed" and FIRST in str(result.prompt)
    assert [message.content for message in agent.memory.conversation.recent("t", 2)] == [result.query, result.answer]


@contextmanager
def room_for(size):
    """The system itself refuses to let any file grow past this size."""
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of files")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_disk_that_fills_at_any_point_of_a_turn(memory):
    agent, failures = after_one_turn(memory), 0
    for room in itertools.count(0, 30_000):
        memory.stores.database.engine.dispose()  # which empties the log, where a turn's writes go
        memory.conversation.threads()
        try:
            with room_for(room):
                agent.call_agent("How is the wind?", "t")
            break
        except StorageError as error:
            failures += 1
            assert "test.db" in str(error) and "space" in str(error)
        assert_the_next_turn_works(agent)
    assert failures >= 5 and memory.stores.database.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


def test_a_file_that_has_become_read_only(memory, monkeypatch):
    agent, database, connect = after_one_turn(memory), memory.stores.database, sqlite3.connect
    database.engine.dispose()
    database.path.chmod(0o444)
    with monkeypatch.context() as patch:
        if os.access(database.path, os.W_OK):  # an administrator: open it as SQLite would for anybody else
            read_only = f"{database.path.as_uri()}?mode=ro"
            patch.setattr(sqlite3, "connect", lambda _, *a, **options: connect(read_only, *a, uri=True, **options))
        with pytest.raises(StorageError, match=r"test\.db.*writable"):
            agent.call_agent("How is the wind?", "t")
    for path in Path().glob("test.db*"):
        path.chmod(0o644)
    assert_the_next_turn_works(agent)


def test_a_file_that_has_been_damaged(memory):
    agent, database = after_one_turn(memory), memory.stores.database
    database.engine.dispose()
    whole = database.path.read_bytes()
    database.path.write_bytes(damaged := whole[:8192] + b"?" * (len(whole) - 8192))
    with pytest.raises(StorageError, match=r"test\.db.*damaged.*Restore a copy"):
        agent.call_agent("How is the wind?", "t")
    memory.close()
    assert database.path.read_bytes() == damaged  # left as it was, for whoever tries to recover it

    database.path.write_bytes(whole)
    with open_memory(database.path, "ana", memory.stores.embeddings, namespace=database.namespace) as restored:
        assert_the_next_turn_works(Agent(restored, FunctionModel(8000), extract_entities=False))


@contextmanager
def interrupt_after(statements):
    """Ctrl-C takes effect when a call into C returns, and the slow ones here are SQLite's."""
    count = itertools.count(1)

    def watch(frame, event, function):
        is_sqlite = event == "c_return" and isinstance(function.__self__, sqlite3.Cursor | sqlite3.Connection)
        if is_sqlite and function.__name__ in ("execute", "executemany", "commit") and next(count) == statements:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)


def test_an_interrupt_at_any_statement_of_a_turn(memory, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 1)
    agent, kept = after_one_turn(memory), []
    for statements in itertools.count(1, 3):
        try:
            with interrupt_after(statements):
                agent.call_agent("How is the wind?", "t", timeout=None)
            break
        except KeyboardInterrupt as interrupt:
            kept.append(interrupt)  # as a notebook keeps the traceback, and with it whatever was left open
        assert_the_next_turn_works(agent)
    assert len(kept) >= 10


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores interrupts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_interrupt_while_the_model_is_thinking(memory, llm, model_server, interruptible):
    agent, release = after_one_turn(memory, llm), threading.Event()
    model_server.script(lambda _: _thread.interrupt_main() or (release.wait(30) and "Too late."))
    with pytest.raises(KeyboardInterrupt):
        agent.call_agent("How is the wind?", "t")
    release.set()
    assert_the_next_turn_works(agent)
    assert "Too late." not in [message.content for message in memory.conversation.all()]


@pytest.mark.parametrize("mid_reply", [False, True], ids=["between rounds", "in the middle of a reply"])
def test_a_model_server_that_dies(memory, llm, model_server, mid_reply):
    agent, alive, llm.server.retries = after_one_turn(memory, llm), model_server.respond, 0

    def die(event):
        if event.kind == "tool_result":
            model_server.respond = lambda _: Stream([chunk(content="It is")], broken=True) if mid_reply else None

    model_server.script(call("wind"))
    with pytest.raises(ModelError, match=model_server.base_url):
        agent.call_agent("How is the wind?", "t", on_event=die, on_text=len)
    assert memory.conversation.recent("t", 1)[0].content == "How is the wind?"

    model_server.respond = alive
    assert_the_next_turn_works(agent)
    assert [step.result for step in agent.resume("t").steps] == ["12 knots"] and len(memory.tool_log.all()) == 1


def test_a_tool_that_hangs(memory, llm, model_server, monkeypatch):
    agent, hanging, release = after_one_turn(memory, llm), threading.Event(), threading.Event()
    agent.toolbox.register_tool(lambda: hanging.set() or release.wait(60), name="wind")
    model_server.script(call("wind"))
    with monkeypatch.context() as patch:  # the time runs out as soon as the tool has started
        patch.setattr("helpers.waiting.Deadline.share_used", lambda _: float(hanging.is_set()))
        result = agent.call_agent("How is the wind?", "t", timeout=30)
    assert result.status == "timeout" and "30 seconds" in result.answer and "Gave up" in result.steps[0].error
    assert_the_next_turn_works(agent)  # while the tool still hangs
    release.set()
