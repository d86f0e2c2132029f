"""A hundred kills at random points. No write that returned is lost, and nothing half-made is ever served.

Each victim is a fork of this process, so it starts warm. It works until a timer on its processor time kills it, with
no chance to clean up, wherever it is: in Python, or inside SQLite.
"""

import gc
import itertools
import json
import os
import random
import signal
import sys
import traceback
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import event

from benchmarks import kills
from benchmarks._dialogues import exchanges_in
from benchmarks._secrets import Words, in_files, secret, statement, stored
from helpers import open_memory, summarize_conversation
from helpers.agent.extensions.worker import Worker
from helpers.files import ingest
from helpers.stamps import Stamps
from helpers.transfer import export_memory, import_memory
from tests.support.embeddings import BagOfWords
from tests.support.files import write
from tests.support.models import FunctionModel

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork: Windows has none, and macOS's is unsafe"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),  # the other threads are idle mock servers
]

KILLS = 25  # for each of the four kinds of work
ROWS = 6


class Writing:
    def step(self, memory, n):
        yield memory.write_conversational_memory(f"message {n}", "user", "t"), f"message {n}"
        yield memory.write_knowledge_base([f"passage {n}", f"twin {n}"])[0], f"passage {n}"
        yield memory.remember(f"desk {n}", key=f"desk {n // 1000}"), f"desk {n}"
        yield memory.write_tool_log("echo", {}, f"result {n}", "t"), f"result {n}"

    def check(self, memory, acknowledged):
        stored = {message.id: message.content for message in memory.conversation.all()}
        stored |= {entry.id: entry.result for entry in memory.tool_log.all()}
        stored |= {passage.id: passage.text for passage in memory.knowledge_base.all()}
        stored |= {fact.id: fact.content for now in memory.facts.all() for fact in memory.facts.history(now.id)}
        assert stored.items() >= dict(acknowledged).items()
        words = Counter(text.split()[0] for text in stored.values())
        assert words["passage"] == words["twin"] == len(memory.search("twin", k=9999, strategy="keyword"))


class Compacting:
    def step(self, memory, n):
        thread = f"t{n // 3000}"  # three victims in a row share one
        said = [{"content": f"message {n}.{part}", "role": "user", "thread_id": thread} for part in range(2)]
        yield from zip(memory.conversation.write_many(said), (message["content"] for message in said), strict=True)
        yield summarize_conversation(memory, FunctionModel(), thread, keep_last=1).id, "A summary."

    def check(self, memory, acknowledged):
        stored = {document.id: document.page_content for document in memory.summaries.store.documents()}
        stored |= {message.id: message.content for message in memory.conversation.all()}
        assert stored.items() >= dict(acknowledged).items()
        self.check_thread(memory, memory.conversation.threads()[-1])

    def finish(self, memory):
        for thread in memory.conversation.threads():
            self.check_thread(memory, thread)

    def check_thread(self, memory, thread):
        """Its summaries are whole, and with the messages in context they account for every message, once."""
        summaries = memory.summaries.of_thread(thread)
        assert set(memory.summaries.all({"thread_id": thread})) == set(summaries)
        behind = [memory.expand_summary(summary.id) for summary in summaries]
        assert list(map(len, behind)) == [summary.message_count for summary in summaries]
        assert [*itertools.chain(*behind), *memory.conversation.recent(thread)] == memory.conversation.all(thread)


class Ingesting:
    names = ("in/a.csv", "in/b.csv")

    def step(self, memory, n):
        for name in self.names:
            write("draft", "edition,row\n" + "".join(f"{n},{row}\n" for row in range(ROWS))).replace(name)
        memory.ingest("in")
        yield "version", n

    def check(self, memory, acknowledged):
        """Each file is there whole, in the acknowledged version or a later one."""
        for name in self.names if acknowledged else ():
            assert max(v for v, rows in self.versions(memory, name).items() if rows == ROWS) >= acknowledged[-1][1]

    def finish(self, memory):
        memory.ingest("in")
        for name in self.names:
            assert self.versions(memory, name) == {int(Path(name).read_text().split()[1].split(",")[0]): ROWS}

    def versions(self, memory, name):
        return Counter(passage.metadata["fields"]["edition"] for passage in memory.knowledge_base.all({"source": name}))


class BackgroundWork:
    def step(self, memory, n):
        self.work(memory)
        id = memory.write_conversational_memory(f"Code{n} works.", "user", "t")
        memory.jobs.add("facts", {"message_id": id}, "t", max_attempts=99)
        yield id, f"Code{n} works."

    def work(self, memory):
        llm = FunctionModel(4000, answer=lambda text: json.dumps({"facts": [text.splitlines()[0][6:]], "verdicts": []}))
        Worker(memory, llm).run_pending()

    def check(self, memory, acknowledged):
        """Each job is either still queued, or done once."""
        queued = {job.payload["message_id"] for job in memory.jobs.all()}
        learnt = Counter(fact.content for fact in memory.facts.all())
        assert all(id in queued or text in learnt for id, text in acknowledged) and set(learnt.values()) <= {1}

    def finish(self, memory):
        self.work(memory)
        assert memory.jobs.all() == []


class Later(Stamps):
    """A clock that is moved on after each kill, so that a dead worker's lease has run out."""

    hours = 0

    def now(self):
        return super().now() + timedelta(hours=self.hours)


def work_until_killed(work, memory, first, seconds):
    """Returns what the victim had acknowledged. A line reaches the file only after its write has returned."""
    memory.stores.database.engine.dispose()  # a connection must not cross a fork
    if not (victim := os.fork()):
        try:
            gc.disable()  # a collection would copy all of the parent's memory
            with open("acknowledged", "w", buffering=1) as file:
                signal.setitimer(signal.ITIMER_PROF, seconds)
                for n in itertools.count(first):
                    for each in work.step(memory, n):
                        file.write(json.dumps(each) + "\n")
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1]) == -signal.SIGPROF
    return [tuple(json.loads(line)) for line in Path("acknowledged").read_text().splitlines()]


@pytest.mark.parametrize("kind", [Writing, Compacting, Ingesting, BackgroundWork])
def test_kills_lose_no_acknowledged_write(kind, monkeypatch):
    monkeypatch.setattr(ingest, "BATCH", 3)
    Path("in").mkdir()
    work, chance, clock, embeddings = kind(), random.Random(kind.__name__), Later(), BagOfWords(128)
    with open_memory("test.db", "ana", embeddings, stamps=clock) as memory:
        acknowledged = [each for n in range(2) for each in work.step(memory, n)]  # which also warms everything up
        for clock.hours in range(1, KILLS + 1):
            acknowledged += work_until_killed(work, memory, 1000 * clock.hours, chance.uniform(0.01, 0.08))
            work.check(memory, acknowledged)

    clock.hours += 1
    with open_memory("test.db", "ana", embeddings, stamps=clock) as memory:
        if hasattr(work, "finish"):
            work.finish(memory)
        work.check(memory, acknowledged)
        assert memory.stores.database.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


def test_a_sample_of_the_benchmark_s_kills_leaves_no_secret_and_takes_nothing_else(tmp_path):
    killed, faults = kills.run(tmp_path, 3 * len(kills.WORK))
    assert (killed.keys(), faults) == (kills.WORK.keys(), [])


def test_kills_take_nothing_from_a_real_conversation(tmp_path, real_data):
    sample = json.loads(real_data("locomo10.json").read_text(encoding="utf-8"))[0]
    killed, faults = kills.run(tmp_path, len(kills.WORK), seed=1, exchanges=exchanges_in(sample, 6))
    assert (killed.keys(), faults) == (kills.WORK.keys(), [])


def kill_before(start, work):
    """Do the work on Ana's memory, in a fork that is killed just before the first statement that starts like this."""

    def watched(tick):
        def trace(connection, *_):
            connection.set_trace_callback(lambda sql: sql.startswith(start) and tick())

        with open_memory("test.db", "ana", Words()) as memory:
            event.listen(memory.stores.database.engine, "checkout", trace)
            work(memory)

    assert kills.is_killed(watched, point=1)


@pytest.mark.parametrize("start", ['DELETE FROM "FACT_MEMORY"', "COMMIT", "VACUUM", "PRAGMA wal_checkpoint"])
def test_a_forgetting_that_was_killed_finishes_when_it_is_repeated(start):
    with open_memory("test.db", "ana", Words()) as memory:  # which stays open, so its log is not emptied by a close
        id = memory.remember(statement(1))
        memory.stores.database.engine.dispose()
        kill_before(start, lambda victim: victim.forget(id))
        memory.forget(id)
        assert secret(1) not in stored(memory)
        assert in_files(Path("test.db")) == set()


def test_the_next_opening_erases_the_traces_that_a_kill_left():
    with open_memory("test.db", "ana", Words()) as memory:
        id = memory.remember(statement(1))
    kill_before("VACUUM", lambda victim: victim.forget(id))
    assert in_files(Path("test.db")) == {secret(1)}
    with open_memory("test.db", "ben", Words()):
        assert in_files(Path("test.db")) == set()


@pytest.mark.parametrize("store", ["WORKFLOW_MEMORY", "FACT_MEMORY", "EPISODE_MEMORY"])
def test_what_a_killed_import_has_stored_goes_with_its_thread(store):
    with open_memory("old.db", "ana", Words()) as memory:
        kills.tell(memory, statement(1), "a")
        export_memory(memory, "ana.jsonl")
    kill_before(f'INSERT OR REPLACE INTO "{store}"', lambda victim: import_memory(victim, "ana.jsonl"))
    with open_memory("test.db", "ana", Words()) as memory:
        assert secret(1) in stored(memory)
        memory.forget_thread("a")
        assert secret(1) not in stored(memory)
