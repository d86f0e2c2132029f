"""How many of the demo's five turns a live model gets right, for other papers in other words, or on real input.

python -m benchmarks.conversations                 three other papers, from the offline catalogue
python -m benchmarks.conversations --real FOLDER   MemGPT, with saved arXiv records, responses and the PDF
"""

import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer

from helpers import Agent, Toolbox, connect_llm, load_papers, open_memory, register_common_tools, show_progress
from helpers.course.cli.demo import QUESTIONS

from .arxiv_server import serve_arxiv

SEARCH, SAVE = "arxiv_search_candidates", "fetch_and_save_paper_to_kb_db"


@dataclass(frozen=True)
class Conversation:
    arxiv_id: str
    evidence: str  # a pattern that an answer from the paper matches, and that its title does not
    questions: tuple[str, ...]


MEMGPT = Conversation("2310.08560", r"context", QUESTIONS)
# Model-written, and kept apart from the requests that the prompts were developed on.
OTHERS = (
    Conversation(
        "2305.16291",
        r"skill",
        (
            "I'm looking for the Voyager paper about Minecraft.",
            "Great, put the full paper in the knowledge base.",
            "So what does it actually achieve?",
            "Our conversation is getting long, please summarise it.",
            "Which question did I open with?",
        ),
    ),
    Conversation(
        "2307.03172",
        r"start|beginning",
        (
            "Search arXiv for Lost in the Middle.",
            "Download and save that one.",
            "What is the central finding?",
            "Store a summary of everything we have said.",
            "Can you repeat the very first thing I asked?",
        ),
    ),
    Conversation(
        "2605.09052",
        r"orbiter|lander|conductivity|salinity",
        (
            "Is there a paper on probing Enceladus with electromagnetic induction?",
            "Keep a copy of the paper for me, please.",
            "Tell me what the authors propose.",
            "Now condense this conversation.",
            "What did I ask at the beginning?",
        ),
    ),
)


def take_turn(database: Path, conversation: Conversation, number: int, offline: bool) -> bool:
    """Ask one question, print what happens, and judge it by the demo's rule for that turn."""
    with open_memory(database, "ana") as memory:
        toolbox = Toolbox(memory, llm := connect_llm(timeout=3000))
        register_common_tools(toolbox, offline=offline)
        print(f"\nyou> {conversation.questions[number - 1]}", flush=True)
        agent = Agent(memory, llm, toolbox, on_event=show_progress)
        result = agent.call_agent(conversation.questions[number - 1], "research", timeout=None)
        print(f"agent> {result.answer}", flush=True)

        called = {step.name for step in result.steps if not step.error}
        saved = memory.knowledge_base.all({"arxiv_id": conversation.arxiv_id, "chunk": {"$gte": 1}})
        earlier = memory.conversation.all("research")[:-2]
    from_memory = not called & {SEARCH, SAVE} and re.search(conversation.evidence, result.answer, re.IGNORECASE)
    quoted = conversation.questions[0].rstrip(".?").casefold() in result.answer.casefold()
    rules = {
        1: SEARCH in called and conversation.arxiv_id in result.answer,
        2: SAVE in called and saved,
        3: from_memory,
        4: "summarize_and_store" in called and all(message.summary_id for message in earlier),
        5: "expand_summary" in called and quoted,
    }
    return bool(rules[number])


def hold(database: Path, conversation: Conversation, offline: bool) -> list[bool]:
    right = [take_turn(database, conversation, number, offline) for number in (1, 2, 3, 4)]
    with ProcessPoolExecutor(1, get_context("spawn")) as new_process:
        return [*right, new_process.submit(take_turn, database, conversation, 5, offline).result()]


def hold_on_real_input(database: Path, data: Path) -> list[bool]:
    records = load_papers(data / "arxiv-papers.jsonl", limit=1000)
    with open_memory(database, "ana") as memory:
        details = [{"source": f"abstract of arXiv:{r['arxiv_id']}", "title": r["title"]} for r in records]
        memory.write_knowledge_base([f"{r['title']}. {r['abstract']}" for r in records], details)
    with serve_arxiv(data, records) as address:
        os.environ.update(MEMORY_ARXIV_API_URL=f"{address}/api/query", MEMORY_ARXIV_PDF_URL=f"{address}/pdf")
        return hold(database, MEMGPT, offline=False)


def main(real: Annotated[Path | None, typer.Option(exists=True, file_okay=False)] = None) -> None:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        if real:
            scores = {MEMGPT.arxiv_id: hold_on_real_input(Path(folder, "real.db"), real)}
        else:
            scores = {each.arxiv_id: hold(Path(folder, f"{each.arxiv_id}.db"), each, offline=True) for each in OTHERS}
    print()
    for arxiv_id, turns in scores.items():
        print(arxiv_id, *("right" if right else "WRONG" for right in turns))
    total, seconds = 5 * len(scores), time.monotonic() - started
    print(f"{sum(map(sum, scores.values()))} of {total} turns right, {seconds / total:.0f} seconds a turn")


if __name__ == "__main__":
    typer.run(main)
