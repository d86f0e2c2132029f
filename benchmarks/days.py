"""How much of one day's conversation `memory.context` shows, when it is asked about that day, beside 60 facts."""

import json
from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from statistics import fmean
from typing import Any

from helpers import MemoryManager, open_memory
from helpers.evaluation import Question
from helpers.stamps import Stamps

from .locomo import DOWNLOAD, TOKENS, load, remember_observations
from .recall import Cache, CachedEmbeddings, data_file, options, print_table, share_in_context

FACTS = 60
QUESTIONS = {  # and how many days later each is asked
    "What did we talk about on {day:%A}?": 3,
    "What did we discuss yesterday?": 1,
    "Recap our conversation of {day.day} {day:%B %Y}.": 40,
}


class MovableClock(Stamps):
    moment = datetime(2022, 1, 1, tzinfo=UTC)

    def now(self) -> datetime:
        return self.moment


def shares(memory: MemoryManager, clock: MovableClock, sample: dict[str, Any]) -> dict[str, list[float]]:
    """Ask each question about each day of one conversation."""
    load(memory, sample)
    remember_observations(memory, sample, FACTS)
    days: defaultdict[date, list[str]] = defaultdict(list)
    for thread_id in memory.conversation.threads():
        for message in memory.conversation.all(thread_id):
            days[message.timestamp.date()].append(message.id)
    found = defaultdict(list)
    for day, ids in days.items():
        for question, days_later in QUESTIONS.items():
            clock.moment = datetime.combine(day + timedelta(days_later), time(12), UTC)
            found[question].append(share_in_context(memory, Question(question.format(day=day), ids), TOKENS, []))
    return found


def main(argv: list[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    samples = json.loads(data_file(arguments.data, "locomo10.json", DOWNLOAD).read_text(encoding="utf-8"))
    embeddings = CachedEmbeddings(Cache(arguments.cache))
    halves: defaultdict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for number, sample in enumerate(samples):
        clock = MovableClock()
        with open_memory(":memory:", "reader", embeddings, stamps=clock, timezone="UTC") as memory:
            for question, found in shares(memory, clock, sample).items():
                halves[question][number % 2].extend(found)

    rows = {}
    for question, (tuning, held_out) in halves.items():
        rows[question.format(day=date(2023, 5, 8))] = [fmean(tuning + held_out), fmean(tuning), fmean(held_out)]
    counts = [f"All {len(tuning + held_out)} days", f"Tuning half, {len(tuning)}", f"Held-out half, {len(held_out)}"]
    print_table([f"A day's messages in {TOKENS:,} tokens", *counts], rows)


if __name__ == "__main__":
    main()
