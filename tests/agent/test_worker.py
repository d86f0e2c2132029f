"""The durable queue, and the worker that learns after the reply."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from helpers import Agent, InvalidInputError, NotFoundError, StorageError
from helpers.agent.extensions.worker import LearnLater, Worker
from helpers.paths import ROOT
from helpers.stamps import PinnedStamps

PORTO, LISBON = "I live in sunny Porto.", "I live in sunny Lisbon."
SAME_TOPIC = {"verdicts": [{"new": 1, "known": 1, "action": "replace"}]}  # one fact corrects another
WAIT = 120  # seconds after which a test that is stuck gives up


@pytest.fixture
def memory(open_as):
    return open_as("ana", stamps=PinnedStamps("seed"))


def later(memory, seconds):
    memory.stamps.time += timedelta(seconds=seconds)


def say(memory, llm, text, thread_id="t", kinds=()):
    return Agent(memory, llm, extract_entities=False, extensions=[LearnLater(*kinds)]).call_agent(text, thread_id)


def facts(memory):
    return [fact.content for fact in memory.facts.all()]


def test_the_reply_comes_first_and_the_worker_consolidates_in_order(memory, llm, model_server):
    for city in ["Porto", "Lisbon", "Lisbon"]:
        say(memory, llm, f"I live in sunny {city}.")
        later(memory, 1)
    assert (len(model_server.requests), facts(memory), len(memory.jobs.all("queued"))) == (3, [], 3)
    assert "Porto" not in str(memory.jobs.all())

    model_server.script({"facts": [PORTO]}, {"facts": [LISBON]}, SAME_TOPIC, {"facts": [LISBON]})
    assert Worker(memory, llm).run_pending() == 3
    assert [fact.content for fact in memory.facts.history(memory.facts.all()[0].id)] == [PORTO, LISBON]
    assert (facts(memory), memory.jobs.all()) == ([LISBON], [])


def test_entities_can_be_left_to_the_worker(memory, llm, model_server):
    say(memory, llm, "I met Priya.", kinds=["entities"])
    model_server.script({"entities": [{"name": "Priya", "type": "person", "description": "was met"}]})
    Worker(memory, llm).run_pending()
    assert [entity.name for entity in memory.entities.all()] == ["Priya"]


def test_a_job_is_queued_once_and_for_one_user(memory, open_as):
    assert memory.jobs.add("work", {"n": 1}) == memory.jobs.add("work", {"n": 1})
    assert len(open_as("ana").jobs.all()) == 1 and open_as("ben").jobs.claim(60) is None


def test_a_lease_keeps_others_out_until_it_runs_out(memory):
    memory.jobs.add("first")
    memory.jobs.add("second")
    held = memory.jobs.claim(60)
    later(memory, 59)
    assert memory.jobs.renew(held, 60)
    later(memory, 59)
    assert memory.jobs.claim(60) is None  # not even the second, which must not overtake
    later(memory, 1)
    taken = memory.jobs.claim(60)
    assert (taken.id, taken.attempts) == (held.id, 2)
    assert not (memory.jobs.renew(held, 60) or memory.jobs.fail(held, "late") or memory.jobs.finish(held))
    assert memory.jobs.finish(taken) and memory.jobs.claim(60).kind == "second"


def test_a_job_that_keeps_killing_its_worker_is_set_aside(memory):
    memory.jobs.add("fatal", max_attempts=2)
    memory.jobs.add("harmless")
    kinds = []
    for _ in range(3):
        kinds.append(memory.jobs.claim(60).kind)
        later(memory, 60)
    assert kinds == ["fatal", "fatal", "harmless"]
    assert "worker stopped" in memory.jobs.all("failed")[0].error


def test_retries_are_spaced_bounded_and_visible(memory, llm, model_server, caplog):
    say(memory, llm, "I live in sunny Porto.")
    worker, attempts = Worker(memory, llm, pause=5), []
    for seconds in [0, 4, 1, 9, 1, 1000]:
        later(memory, seconds)
        assert worker.run_pending() == 0  # the model says "OK", which is no JSON
        attempts.append(memory.jobs.all()[0].attempts)
    assert attempts == [1, 1, 2, 2, 3, 3]
    (failed,) = memory.jobs.all("failed")
    assert failed.error.startswith("ModelError") and "Attempt 3 of 3" in caplog.text

    memory.jobs.retry(failed.id)
    model_server.script({"facts": [PORTO]})
    assert (worker.run_pending(), facts(memory)) == (1, [PORTO])
    with pytest.raises(NotFoundError):
        memory.jobs.retry(failed.id)


def test_a_failed_job_does_not_hold_up_the_next(memory, llm):
    memory.jobs.add("fcats")
    memory.jobs.add("work")
    assert Worker(memory, llm, {"work": lambda *_: None}, pause=0).run_pending() == 1
    assert "Unknown kind of job 'fcats'" in memory.jobs.all("failed")[0].error


def test_an_interrupt_hands_the_job_back(memory, llm):
    def interrupted(*_):
        raise KeyboardInterrupt

    memory.jobs.add("work", max_attempts=1)
    with pytest.raises(KeyboardInterrupt):
        Worker(memory, llm, {"work": interrupted}).run_pending()
    assert memory.jobs.claim(60).attempts == 1


@pytest.mark.parametrize("bad", [{"lease": 0}, {"lease": "60"}, {"pause": -1}, {"pause": float("nan")}, {"llm": None}])
def test_bad_options_are_refused(memory, llm, bad):
    with pytest.raises(InvalidInputError):
        Worker(**{"memory": memory, "llm": llm, **bad})


def test_workers_never_take_the_same_job(memory, open_as, llm):
    for n in range(20):
        memory.jobs.add("work", {"n": n})
    done = []
    handlers = {"work": lambda memory, llm, job: done.append(job.payload["n"])}
    workers = [Worker(open_as("ana"), llm, handlers) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(Worker.run_pending, workers)) == 20
    assert done == list(range(20))


def test_the_thread_outlasts_a_storage_error_and_renews_its_lease(memory, llm, monkeypatch, caplog):
    renewed, claim, renew = threading.Event(), memory.jobs.claim, memory.jobs.renew

    def fail_once(lease):
        monkeypatch.setattr(memory.jobs, "claim", claim)
        raise StorageError("The disk is full.")

    monkeypatch.setattr(memory.jobs, "claim", fail_once)
    monkeypatch.setattr(memory.jobs, "renew", lambda *args: renew(*args) and renewed.set())
    with Worker(memory, llm, {"slow": lambda *_: renewed.wait(WAIT)}, lease=0.1, pause=0):
        memory.jobs.add("slow")
        assert renewed.wait(WAIT)
    assert memory.jobs.all() == [] and "disk is full" in caplog.text


FORGET = {
    "thread": lambda memory: memory.forget_thread("t"),
    "message": lambda memory: memory.forget(memory.conversation.all("t")[0].id),
    "user": lambda memory: memory.forget_user(),
}


@pytest.mark.parametrize("what", FORGET)
def test_forgetting_removes_queued_jobs(memory, llm, what):
    say(memory, llm, "I live in sunny Porto.")
    say(memory, llm, "Hello.", "other")
    FORGET[what](memory)
    assert [job.thread_id for job in memory.jobs.all()] == ([] if what == "user" else ["other"])


@pytest.mark.parametrize("what", FORGET)
@pytest.mark.parametrize("moment", ["while the model writes", "just before the fact is stored"])
def test_a_running_job_does_not_bring_back_what_was_forgotten(memory, llm, model_server, monkeypatch, what, moment):
    say(memory, llm, "I live in sunny Porto.")
    if moment == "while the model writes":
        model_server.script(lambda _: FORGET[what](memory) and {"facts": [PORTO]})
    else:
        model_server.script({"facts": [PORTO]})
        write = memory.facts.write
        monkeypatch.setattr(memory.facts, "write", lambda *a, **k: FORGET[what](memory) and write(*a, **k))
    assert Worker(memory, llm).run_pending() == 0
    assert (facts(memory), memory.facts.store.count(), memory.jobs.all()) == ([], 0, [])


CHILD = """
import sys
from helpers import connect_llm, open_memory
from helpers.agent.extensions.worker import Worker
from helpers.stamps import PinnedStamps
from tests.support.embeddings import BagOfWords

database, namespace, user, url = sys.argv[1:]
memory = open_memory(database, user, BagOfWords(), namespace=namespace, stamps=PinnedStamps("child"))
Worker(memory, connect_llm(url, "mock", context_window=8192)).run_pending()
"""


def test_a_killed_workers_job_is_finished_by_the_next(memory, llm, model_server, database_url, namespace):
    """The kill comes when the job has found two facts, and is asking the model to compare them with the old one."""
    memory.remember(PORTO)
    say(memory, llm, "I keep bees, and I live in sunny Lisbon.")
    found, halfway, killed = {"facts": ["I keep bees.", LISBON]}, threading.Event(), threading.Event()
    model_server.script(found, lambda _: halfway.set() or (killed.wait(WAIT) and "Too late."))
    command = [sys.executable, "-c", CHILD, database_url, namespace, memory.user_id, model_server.base_url]
    with subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(ROOT)}) as child:
        reached = halfway.wait(WAIT)
        child.kill()
    killed.set()
    assert reached and facts(memory) == [PORTO]

    model_server.script(found, {"verdicts": [{"new": 2, "known": 1, "action": "replace"}]})
    worker = Worker(memory, llm)
    assert (worker.run_pending(), len(memory.jobs.all("running"))) == (0, 1)
    later(memory, 60)
    assert (worker.run_pending(), memory.jobs.all()) == (1, [])
    assert facts(memory) == [LISBON, "I keep bees."]
