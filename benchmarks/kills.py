"""Kill a forgetting or a turn at seeded points, and check that three secrets go and all else stays.

python -m benchmarks.kills [--kills 1000] [--seed 0]

Each victim is a fork of this process, with a copy of one SQLite file. It is killed by SIGKILL at a chosen statement, or
inside one. No real model is used. It needs Linux.
"""

import gc
import os
import random
import signal
import sqlite3
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from sqlalchemy import event

from benchmarks._dialogues import Exchange, by_the_agent
from benchmarks._secrets import SECRET, Parrot, Words, agent_for, call, in_files, in_tables, secret, statement, stored
from helpers import Agent, MemoryManager, open_memory, summarize_conversation

TARGETS = (1, 2, 3)  # the secrets that are forgotten: a plain word, a short number and a code, in one message
OTHERS = (4, 5)
SECRETS = set(map(secret, TARGETS))
TOLD = " ".join(map(statement, TARGETS))
STEPS_PER_POINT = 500  # of SQLite's virtual machine, so that a long statement such as VACUUM is cut into too

Work = Callable[[MemoryManager], object]


def tell(memory: MemoryManager, said: str, thread_id: str) -> None:
    """Hold a turn in which the user states a secret, and the model saves a note of it."""
    llm = Parrot(call("store_memory", text=said))
    agent_for(memory, llm).call_agent(said, thread_id, timeout=None)


def ask(memory: MemoryManager, thread_id: str) -> None:
    """Hold a turn in which the model searches, and repeats all that it finds."""
    llm = Parrot(call("search_memory", query="safe opens"))
    agent_for(memory, llm).call_agent("What opens each safe?", thread_id, timeout=None)


def fill(path: Path, exchanges: Sequence[Exchange]) -> None:
    """Write a memory in which the target has spread to summaries, facts, entities, notes and other threads."""
    with open_memory(path, "ben", Words()) as ben:
        tell(ben, statement(6), "a")
    with open_memory(path, "ana", Words()) as memory:
        tell(memory, TOLD, "a")
        summarize_conversation(memory, Parrot(), "a")
        for number in OTHERS:
            tell(memory, statement(number), "b")
        for exchange in exchanges:
            by_the_agent(memory, exchange, "b")
        ask(memory, "c")


def _target(memory: MemoryManager) -> list[str]:
    return [message.id for message in memory.conversation.all("a") if message.content == TOLD]


def forget_message(memory: MemoryManager) -> None:
    for id in _target(memory) or ["msg_gone"]:  # a caller repeats the call without looking first
        memory.forget(id)


def forget_fact(memory: MemoryManager) -> None:
    for id in [fact.id for fact in memory.facts.all() if SECRETS.intersection(SECRET.findall(fact.content))] or [
        "fact_gone"
    ]:
        memory.forget(id, sources=True)


def edit_message(memory: MemoryManager) -> None:
    memory.conversation.update(memory.conversation.all("a")[0].id, "Never mind.")


def trash_and_empty(memory: MemoryManager) -> None:
    for id in _target(memory):
        memory.trash.put(id)
    memory.trash.empty()


def expire_message(memory: MemoryManager) -> None:
    for id in _target(memory):
        memory.expire(id, "2000-01-01")
    memory.forget_expired()


FORGETTINGS: dict[str, Work] = {
    "forget a message": forget_message,
    "forget a thread": lambda memory: memory.forget_thread("a"),
    "forget a fact and its source": forget_fact,
    "forget the user": lambda memory: memory.forget_user(),
    "edit a message": edit_message,
    "trash, then empty": trash_and_empty,
    "expire": expire_message,
}
TURNS: dict[str, Work] = {
    "a turn that states it": lambda memory: tell(memory, TOLD, "a"),
    "a turn that repeats it": lambda memory: ask(memory, "d"),
}
WORK = FORGETTINGS | TURNS


def at_each_point(connection: sqlite3.Connection, action: Callable[[], object]) -> None:
    """Have SQLite call `action` before each statement, and now and then inside one."""
    connection.set_trace_callback(lambda sql: action())
    connection.set_progress_handler(lambda: bool(action()), STEPS_PER_POINT)


def run_watched(memory: MemoryManager, work: Work, action: Callable[[], object]) -> None:
    """Do the work, and call `action` at each point of it."""

    def watch(connection: sqlite3.Connection, *_: object) -> None:
        at_each_point(connection, action)

    event.listen(memory.stores.database.engine, "checkout", watch)
    work(memory)
    event.remove(memory.stores.database.engine, "checkout", watch)


def is_killed(work: Callable[[Callable[[], None]], object], point: int) -> bool:
    """Run `work(tick)` in a fork that dies at its `point`-th tick. Returns False if the work ended first."""
    ticks = 0

    def tick() -> None:
        nonlocal ticks
        ticks += 1
        if ticks == point:
            os.kill(os.getpid(), signal.SIGKILL)

    victim = os.fork()
    if victim == 0:
        code = 1
        try:
            gc.disable()  # a collection would copy all of the parent's memory
            work(tick)
            code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(victim, 0)[1])
    if code not in (0, -signal.SIGKILL):
        raise RuntimeError(f"The victim failed by itself, with exit code {code}. Its traceback is above.")
    return code != 0


def survivors(memory: MemoryManager) -> set[str]:
    """Return the ids of the other threads' messages, and of the facts, notes and entities of the other secrets."""
    wanted = {statement(number) for number in OTHERS}
    ids = {message.id for thread_id in "bc" for message in memory.conversation.all(thread_id)}
    ids |= {fact.id for fact in memory.facts.all() if fact.content in wanted}
    ids |= {passage.id for passage in memory.knowledge_base.all() if passage.text in wanted}
    return ids | {entity.id for entity in memory.entities.all() if entity.name in [f"Room{n}" for n in OTHERS]}


def faults_after_a_kill(memory: MemoryManager, path: Path, name: str, reopens: bool) -> list[str]:
    """Finish what was killed, by opening the file again or by repeating it, and return what is left of the secret."""
    faults = []
    if reopens:
        open_memory(path, "ben", Words()).close()
    if name in TURNS:
        for checkpoint in memory.checkpoints.all():
            agent_for(memory, Parrot()).resume(checkpoint.thread_id, timeout=None)
        forget_message(memory)
    elif not reopens or SECRETS & in_tables(memory):  # if it had committed, the opening alone must be enough
        FORGETTINGS[name](memory)
    if SECRETS & in_tables(memory):
        faults.append("the secret is in a table")
    if SECRETS & in_files(path):
        faults.append("the secret is in a file")
    answer = Agent(memory, Parrot()).what_if("What opens each safe?", "a", timeout=None).answer
    if SECRETS.intersection(SECRET.findall(answer)):
        faults.append("the secret is in a later prompt")
    if memory.stores.database.query("PRAGMA integrity_check") != [{"integrity_check": "ok"}]:
        faults.append("the file is damaged")
    return faults


def run(folder: Path, kills: int, seed: int = 0, exchanges: Sequence[Exchange] = ()) -> tuple[Counter[str], list[str]]:
    """Return how many times each kind of work was killed, and every fault that was found.

    `exchanges` are further turns that the memory holds, and that must stay.
    """
    path = folder / "victim.db"
    fill(path, exchanges)
    original = path.read_bytes()
    chance = random.Random(seed)
    killed: Counter[str] = Counter()
    faults = []
    with open_memory(path, "ana", Words()) as memory:  # one for all kills, which keeps its compiled statements
        ben = MemoryManager(memory.stores.for_user("ben"))
        kept = survivors(memory)
        bens = stored(ben)

        def start_afresh() -> None:
            memory.stores.database.engine.dispose()  # a connection must not cross a fork either
            for user_id in ("ana", "ben"):
                memory.stores.database.cache.drop(user_id)  # type: ignore[attr-defined]
            path.write_bytes(original)

        points = {}
        for name, work in WORK.items():  # a whole run counts the points, and warms the process up
            start_afresh()
            ticks: list[None] = []
            run_watched(memory, work, partial(ticks.append, None))
            points[name] = len(ticks)

        while killed.total() < kills:
            name = list(WORK)[killed.total() % len(WORK)]
            point = chance.randint(1, points[name])
            start_afresh()
            if not is_killed(partial(run_watched, memory, WORK[name]), point):
                continue
            killed[name] += 1
            found = faults_after_a_kill(memory, path, name, reopens=chance.random() < 0.5)
            if survivors(memory) != (set() if name == "forget the user" else kept):
                found.append("a record with another origin has gone")
            if stored(ben) != bens:
                found.append("another user's memory has changed")
            faults += [f"{name}, at point {point}: {fault}" for fault in found]
    return killed, faults


def main(kills: Annotated[int, typer.Option(min=1)] = 1000, seed: int = 0) -> None:
    if sys.platform != "linux":
        raise SystemExit("This benchmark forks its victims, which is safe only on Linux. Run it there.")
    with tempfile.TemporaryDirectory() as folder:
        killed, faults = run(Path(folder), kills, seed)
    for name, count in killed.items():
        print(f"{count:5} kills: {name}")
    print(*faults, f"{killed.total()} kills, {len(faults)} faults", sep="\n")
    raise typer.Exit(bool(faults))


if __name__ == "__main__":
    typer.run(main)
