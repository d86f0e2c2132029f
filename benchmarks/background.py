"""How long a user waits for the reply, and for the memory, when facts are learnt on the hot path or by a worker.

python -m benchmarks.background [--turns 8]
"""

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from helpers import Agent, ChatModel, LearnFacts, LearnLater, Worker, connect_llm, open_memory

SYSTEM_PROMPT = "You are a calendar assistant. Acknowledge what the user says in one short sentence."
WARM_UP = "I keep my phone off during lectures."
# Model-written. The two ways take turns, and no message is sent twice, as a server would reuse its work on it.
MESSAGES = (
    "I work from home on Mondays.",
    "I teach statistics on Wednesday mornings.",
    "My office is on the third floor.",
    "My assistant is called Rui.",
    "I collect my daughter at five.",
    "I swim every Friday at noon.",
    "I travel to work by tram.",
    "My team has six people in it.",
)


def time_turn(database: Path, llm: ChatModel, message: str, background: bool) -> tuple[float, float | None]:
    """Seconds from sending the message until `call_agent` returns, and until a fact can be read, if one is found."""
    with open_memory(database, message) as memory, Worker(memory, llm):  # a new user each time
        learner = LearnLater() if background else LearnFacts()
        agent = Agent(memory, llm, system_prompt=SYSTEM_PROMPT, extract_entities=False, extensions=[learner])
        started = time.monotonic()
        agent.call_agent(message, "timed")
        replied = time.monotonic() - started
        while not memory.facts.all() and len(memory.jobs.all()) > len(memory.jobs.all("failed")):
            time.sleep(0.1)
        return replied, time.monotonic() - started if memory.facts.all() else None


def spread(seconds: list[float]) -> str:
    return f"{median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})" if seconds else "never"


def main(turns: Annotated[int, typer.Option(min=2, max=len(MESSAGES))] = len(MESSAGES)) -> None:
    llm = connect_llm()
    times: dict[str, list[tuple[float, float | None]]] = {"hot path": [], "worker": []}
    with tempfile.TemporaryDirectory() as folder:
        time_turn(database := Path(folder, "timed.db"), llm, WARM_UP, background=False)  # loads both models
        for number, message in enumerate(MESSAGES[:turns]):
            way = list(times)[number % 2]
            times[way].append(time_turn(database, llm, message, background=way == "worker"))
            print(way, message, times[way][-1], flush=True)

    print(f"\n{llm.name}: median (range)")
    for way, pairs in times.items():
        learnt = [(reply, fact) for reply, fact in pairs if fact is not None]
        print(f"{way}: reply {spread([reply for reply, _ in pairs])}; a fact from {len(learnt)} of {len(pairs)}")
        print(f"  readable {spread([fact for _, fact in learnt])} after the message")
        print(f"  readable {spread([fact - reply for reply, fact in learnt])} after the reply")


if __name__ == "__main__":
    typer.run(main)
