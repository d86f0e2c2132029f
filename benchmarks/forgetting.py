"""Forget five of ten unrelated threads of LoCoMo's text, and count what the other five lose, and what it costs."""

import json
import re
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import event

from helpers import MemoryManager, open_memory
from helpers.memory.words import FORGOTTEN

from ._dialogues import WAYS, exchanges_in, hold_threads, records_of
from .locomo import DOWNLOAD
from .recall import Cache, CachedEmbeddings, data_file, options

HALVES = {"even": ["0", "2", "4", "6", "8"], "odd": ["1", "3", "5", "7", "9"]}
STEPS_PER_TICK = 100  # of SQLite's virtual machine


class Outcome(NamedTuple):
    """What one forgetting did."""

    removed: int  # records
    steps: int  # of SQLite's virtual machine, without erasing the traces
    others: int  # the records of the threads that were kept
    others_deleted: int
    words: int  # in the answers of the threads that were kept
    words_struck: int


def forget_and_count(memory: MemoryManager, forgotten: Sequence[str], kept: Sequence[str]) -> Outcome:
    """Forget some threads, and compare the others with what they were."""
    others = records_of(memory, kept)
    everything = records_of(memory, [*forgotten, *kept])
    words = len(re.findall(r"\w+", _answers(memory, kept)))
    steps = _steps_of(memory, lambda: [memory.forget_thread(id) for id in forgotten])
    gone = everything - memory.find_many(everything).keys()
    return Outcome(len(gone), steps, len(others), len(gone & others), words, _answers(memory, kept).count(FORGOTTEN))


def _answers(memory: MemoryManager, thread_ids: Sequence[str]) -> str:
    messages = [message for id in thread_ids for message in memory.conversation.all(id)]
    return " ".join(message.content for message in messages if message.role == "assistant")


def _steps_of(memory: MemoryManager, work: Callable[[], object]) -> int:
    ticks: list[None] = []

    def watch(connection: sqlite3.Connection, *_: object) -> None:
        connection.set_progress_handler(lambda: ticks.append(None), STEPS_PER_TICK)

    event.listen(memory.stores.database.engine, "checkout", watch)
    with memory.stores.transaction():  # whose commit erases the traces
        work()
        steps = STEPS_PER_TICK * len(ticks)
    event.remove(memory.stores.database.engine, "checkout", watch)
    return steps


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--turns", type=int, nargs="+", default=[12, 36], help="in each thread; one run for each")
    arguments = parser.parse_args(argv)
    samples = json.loads(data_file(arguments.data, "locomo10.json", DOWNLOAD).read_text(encoding="utf-8"))
    embeddings = CachedEmbeddings(Cache(arguments.cache))
    columns = ["Through", "Turns in a thread", "Forgotten", "Records removed", "Steps for each"]
    columns += ["Others' records deleted", "Words of their answers struck"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for way in WAYS:
        for count in arguments.turns:
            with TemporaryDirectory() as folder:
                with open_memory(Path(folder, "all.db"), "reader", embeddings) as memory:
                    hold_threads(memory, way, [exchanges_in(sample, count) for sample in samples])
                for half, other_half in (("even", "odd"), ("odd", "even")):
                    copy = shutil.copy(Path(folder, "all.db"), Path(folder, f"{half}.db"))
                    with open_memory(copy, "reader", embeddings) as memory:
                        outcome = forget_and_count(memory, HALVES[half], HALVES[other_half])
                    print(f"| {way} | {count} | The {half} five | {_cells(outcome)} |", flush=True)


def _cells(outcome: Outcome) -> str:
    deleted = f"{outcome.others_deleted} of {outcome.others}"
    struck = f"{outcome.words_struck} of {outcome.words:,} ({outcome.words_struck / outcome.words:.2%})"
    return f"{outcome.removed} | {outcome.steps // outcome.removed} | {deleted} | {struck}"


if __name__ == "__main__":
    main()
