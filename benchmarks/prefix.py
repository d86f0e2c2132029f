"""How much of a turn's prompt is the same as the start of the turn before, so that a model server can reuse it.

python -m benchmarks.prefix          twenty turns of a model-written chat; needs no chat model
python -m benchmarks.prefix --live   also times how long the configured model takes to read the first four
"""

import json
import time
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path

import typer

from helpers import Agent, ChatModel, connect_llm, estimate_tokens, load_papers, open_memory

from .workload import InstantModel

TURNS, LIVE_TURNS = 20, 4
Messages = list[dict[str, str]]


def prompts(llm: ChatModel) -> list[Messages]:
    """What the agent would send at each turn of one long thread, with the catalogue in its knowledge base."""
    chat = json.loads(Path(__file__).with_name("chats.json").read_text(encoding="utf-8"))["messages"][: 2 * TURNS]
    sent = []
    with open_memory(":memory:") as memory:
        memory.write_knowledge_base([f"{paper['title']}. {paper['summary']}" for paper in load_papers()])
        agent = Agent(memory, InstantModel("instant", llm.context_window, llm.reply_tokens))
        for message in chat:
            if message["role"] == "user":
                sent.append(agent.what_if(message["content"], "one").prompt.messages)
            memory.write_conversational_memory(message["content"], message["role"], "one")
    return sent


def with_results_first(messages: Messages) -> Messages:
    """The other usual order: instructions, search results, and then the conversation."""
    instructions, *sections = messages[0]["content"].split("\n\n## ")
    sections.sort(key=lambda section: section.startswith("Conversation memory"))
    return [{"role": "system", "content": "\n\n## ".join([instructions, *sections])}, *messages[1:]]


def reuse(sent: list[Messages]) -> str:
    texts = ["\n".join(message["content"] for message in messages) for messages in sent]
    same = sum(estimate_tokens(commonprefix(pair)) for pair in pairwise(texts))  # noqa: RUF071
    total, turns = sum(map(estimate_tokens, texts[1:])), len(texts) - 1
    return f"{same / total:.0%} reusable; of {total // turns} tokens a turn, {(total - same) // turns} are new"


def seconds_to_read(llm: ChatModel, messages: Messages) -> str:
    started = time.perf_counter()
    tokens = llm.chat(messages, max_tokens=1).usage.input_tokens
    return f"{tokens} tokens in {time.perf_counter() - started:.0f} s"


def main(live: bool = False) -> None:
    llm = connect_llm()
    ours = prompts(llm)
    for order, sent in {"conversation first (ours)": ours, "results first": [*map(with_results_first, ours)]}.items():
        print(f"{order}: {reuse(sent)}", flush=True)
        if live:
            print("  " + "; ".join(seconds_to_read(llm, messages) for messages in sent[:LIVE_TURNS]), flush=True)


if __name__ == "__main__":
    typer.run(main)
