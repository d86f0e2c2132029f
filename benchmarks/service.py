"""The example web service under load, with an instant model: turns a second, and the 95th percentile.

Each row starts the service afresh on loopback, on a new SQLite file or in new PostgreSQL tables, which it drops
afterwards. Every user has one earlier message, and all share a handbook of 200 passages. Eight messages are under way
at a time. They go to the users and the processes in rotation, each in a new thread. About one in four asks for a
refund, which is then approved, so that turn takes two requests. The embedder is instant too. Times are wall times, so
run it on a quiet computer.

For PostgreSQL, set MEMORY_TEST_POSTGRES to the URL of a server on this computer.
"""

import argparse
import json
import multiprocessing
import os
import secrets
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import uvicorn

from examples.support_service import agent_with_tools, create_app
from helpers import MemoryManager, Reply, Request, ToolCall, connect_database, connect_memory

from .workload import PASSAGE_WORDS, InstantEmbeddings, InstantModel, Writer, fill_knowledge_base

CLIENTS = 8  # messages that are under way at any moment
HANDBOOK_PASSAGES = 200
REFUND = "Please refund my order."
LOOPBACK = ("127.0.0.1", "::1", "localhost")


class RefundingModel(InstantModel):
    """Calls the service's tool when it is asked for a refund."""

    def send(self, request: Request) -> Reply:
        if request.tools and request.messages[-1]["content"] == REFUND:
            return Reply("", (ToolCall("call_1", "refund", '{"order": "A1"}'),))
        return super().send(request)


def serve(listener: socket.socket, database: str, namespace: str) -> None:
    """Run the example service until this process is ended."""
    with connect_memory(database, InstantEmbeddings(), namespace=namespace) as client:
        app = create_app(client, RefundingModel("instant", 8192))
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=120)).run([listener])


@contextmanager
def running_service(database: str, namespace: str) -> Iterator[str]:
    """Start one process of the service on a free port, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small piece waits for the last one
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        process = multiprocessing.get_context("spawn").Process(target=serve, args=(listener, database, namespace))
        process.start()
    try:
        yield url
    finally:
        process.kill()
        process.join()


def hold_turn(http: httpx2.Client, thread_url: str, text: str) -> float:
    """Send a message, approve any call that it leads to, and return the seconds that this took."""
    start = time.perf_counter()
    result = json.loads(http.post(thread_url, content=text).raise_for_status().text.splitlines()[-1])
    if text == REFUND and result.get("pending"):
        result = http.post(f"{thread_url}/calls/{result['pending']['id']}/approve").raise_for_status().json()
    if result.get("status") != "completed":
        raise RuntimeError(f"A turn did not complete: {result}")
    return time.perf_counter() - start


def run_for(seconds: float, turns: Sequence[Callable[[], float]]) -> list[float]:
    """Hold these turns, `CLIENTS` at a time, and return their times. None begins after `seconds`."""
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(CLIENTS) as threads:
        times = threads.map(lambda turn: turn() if time.monotonic() < end else None, turns)
        return [taken for taken in times if taken is not None]


def measure(database: str, processes: int, users: int, options: argparse.Namespace) -> list[Any]:
    """Return one row's figures."""
    namespace = f"BENCH{secrets.token_hex(3)}"
    writer = Writer(seed=0)
    with ExitStack() as stack:
        stack.callback(stack.enter_context(connect_database(database, namespace=namespace)).drop_tables)
        with connect_memory(database, InstantEmbeddings(), namespace=namespace) as client:
            fill_knowledge_base(client.shared("handbook"), writer.texts(HANDBOOK_PASSAGES, PASSAGE_WORDS))
            urls = [stack.enter_context(running_service(database, namespace)) for _ in range(processes)]
            for number, text in enumerate(writer.questions(users)):
                give_history(client.user(f"user-{number}"), text)
        http = stack.enter_context(httpx2.Client(timeout=60, trust_env=False))
        for url in urls:
            hold_turn(http, f"{url}/users/warm-up/threads/t", REFUND)

        turns = []
        random = np.random.default_rng(0)
        for number, question in enumerate(writer.questions(options.turns)):
            thread_url = f"{urls[number % processes]}/users/user-{number % users}/threads/t{number}"
            turns.append(partial(hold_turn, http, thread_url, REFUND if random.random() < 0.25 else question))
        start = time.perf_counter()
        times = run_for(options.seconds, turns)
        rate = len(times) / (time.perf_counter() - start)
    median, slow = 1000 * np.percentile(times, [50, 95])
    return [len(times), f"{rate:.1f}", f"{median:.0f}", f"{slow:.0f}"]


def give_history(memory: MemoryManager, question: str) -> None:
    """Make a user one who has been here before: their tool is stored, and so is an earlier message."""
    with memory.stores.transaction():
        agent_with_tools(memory, RefundingModel("instant", 8192))
        memory.write_conversational_memory(question, "user", "earlier")
        memory.conversation.index()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2], choices=range(1, 9))
    parser.add_argument("--users", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--turns", type=int, default=1000, help="the most that are timed for one row")
    parser.add_argument("--seconds", type=float, default=10, help="after this, a row begins no more turns")
    options = parser.parse_args(arguments)
    if min(*options.users, options.turns, options.seconds) <= 0:
        parser.error("--users, --turns and --seconds must be above 0.")
    postgres = os.environ.get("MEMORY_TEST_POSTGRES")
    if postgres and not is_on_loopback(postgres):
        parser.error("MEMORY_TEST_POSTGRES must name a server on this computer, such as 127.0.0.1.")

    print("| Database | Processes | Users | Turns | Turns a second | Median (ms) | 95th percentile (ms) |")
    print("|---" * 7 + "|")
    for name, processes, users in product(["SQLite", "PostgreSQL"], options.processes, options.users):
        with tempfile.TemporaryDirectory() as folder:
            if database := postgres if name == "PostgreSQL" else str(Path(folder) / "service.db"):
                row = [name, processes, users, *measure(database, processes, users, options)]
                print(f"| {' | '.join(map(str, row))} |", flush=True)
    if not postgres:
        print("\nPostgreSQL was left out. Set MEMORY_TEST_POSTGRES to its URL.")


def is_on_loopback(url: str) -> bool:
    """Say whether the driver would connect to this computer."""
    from helpers.stores.postgres.connection import parse_url  # which needs the driver

    address = parse_url(url)
    return address.get("hostaddr", address.get("host")) in LOOPBACK


if __name__ == "__main__":
    main()
