"""How long a user waits for the first word of each answer, in a short conversation with the configured model.

python -m benchmarks.first_word             as a chat does it: the prompts are warmed while the user types
python -m benchmarks.first_word --no-warm   as a plain program does it; this also runs on ae182e8

The agent has its default settings and the common tools. The conversation is model-written, and its user is fiction.
"""

import statistics
import time

import typer

from helpers import Agent, Toolbox, connect_llm, open_memory, register_common_tools

MESSAGES = (
    "Hello! I am Ines, and I teach geography in Braga.",
    "Name one river that my pupils could study. One sentence is enough.",
    "Can you get me the paper MemGPT?",
    "Thanks. Where did I say that I teach?",
)


def seconds_to_first_word(agent: Agent, message: str) -> tuple[float, float]:
    """Return the time to the first word, and to the end of the turn."""
    words: list[float] = []
    started = time.perf_counter()
    agent.call_agent(message, "chat", on_text=lambda _: words.append(time.perf_counter()), timeout=None)
    return words[0] - started, time.perf_counter() - started


def main(warm: bool = True) -> None:
    llm = connect_llm(timeout=3000)
    waits = []
    with open_memory(":memory:", "ines") as memory:
        toolbox = Toolbox(memory, llm)
        register_common_tools(toolbox, offline=True)
        agent = Agent(memory, llm, toolbox)
        for message in MESSAGES:
            started = time.perf_counter()
            if warm:
                agent.warm("chat")
            warming = time.perf_counter() - started
            first, whole = seconds_to_first_word(agent, message)
            waits.append(first)
            print(f"{warming:4.0f} s warming, {first:4.0f} s to the first word, {whole:4.0f} s in all", flush=True)
    print(f"The median wait for the first word is {statistics.median(waits):.0f} s.")


if __name__ == "__main__":
    typer.run(main)
