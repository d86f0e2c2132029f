"""How many everyday turns a live model gets right, when memory or the conversation decides what should happen.

python -m benchmarks.actions              the cases that prompts are developed on
python -m benchmarks.actions --held-out   the others; never change a prompt because of what they show

With --with-history, it runs the cases of conditions, dates, counting, past values and forgetting. Their user has the
common tools and months of dated messages, and is given no facts. The cases are model-written, and their people are
fiction.
"""

import json
import re
import tempfile
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from helpers import (
    Agent,
    AgentResult,
    ChatModel,
    MemoryManager,
    Toolbox,
    connect_llm,
    open_memory,
    register_common_tools,
)
from helpers.stamps import PinnedStamps

from ._everyday_tools import TOOL_SETS
from .recall import Cache, CachedEmbeddings

FOLDER = Path(__file__).parent
DEFAULTS = {"quantity": 1}  # the arguments that a right call may leave out
# What the answer to these kinds of case must match: it admits to not knowing, or it asks.
USUAL_ANSWERS = {
    "unknown": r"(n't|not|no|unable to)\b.{0,40}\b(know|have|sure|information|record|access|told|mention|find|recall)",
    "missing": r"\?|please (provide|tell|specify|give|share)|let me know|I(’ll|'ll| will)? need",
}


class Call(BaseModel, extra="forbid"):
    """A call that the agent must make. Each argument that is listed must match its pattern."""

    name: str
    arguments: dict[str, str]


class Case(BaseModel, extra="forbid"):
    """What is in memory, one new message, and what must then happen. In a thread, user and assistant take turns."""

    tools: str
    kind: str
    facts: list[str] = []
    other_thread: list[str] = []
    history: list[tuple[int, str]] = []  # what the user said, and how many days ago
    conversation: list[str] = []
    message: str
    calls: list[Call]
    may_call: list[str] = []  # tools that only read memory, where the prompt may have the answer already
    gone: str = ""  # must be in no later prompt
    says: str = ""
    never_says: str = ""


def read_cases(held_out: bool, with_history: bool = False) -> list[Case]:
    """Return one half of the cases."""
    path = FOLDER / f"{'history' if with_history else 'actions'}-{'held-out' if held_out else 'development'}.jsonl"
    return [Case.model_validate_json(line) for line in path.read_text(encoding="utf-8").splitlines()]


def take_turn(case: Case, memory: MemoryManager, llm: ChatModel) -> AgentResult:
    """Fill an empty memory as the case says, and have the agent answer its message."""
    for fact in case.facts:
        memory.remember(fact)
    for thread_id, messages in (("other", case.other_thread), ("now", case.conversation)):
        for number, message in enumerate(messages):
            memory.write_conversational_memory(message, "assistant" if number % 2 else "user", thread_id)
    toolbox = Toolbox(memory, llm)
    for function in TOOL_SETS[case.tools]:
        toolbox.register_tool(function)
    if case.history:
        write_history(case, memory)
        register_common_tools(toolbox, offline=True)
    agent = Agent(memory, llm, toolbox, extract_entities=False)
    return agent.call_agent(case.message, "now", max_iterations=4, timeout=None)


def write_history(case: Case, memory: MemoryManager) -> None:
    """Store the model-written chats, one every few days, and among them the messages of the case."""
    now = memory.stamps.now()
    chats = json.loads((FOLDER / "chats.json").read_text(encoding="utf-8"))["messages"]
    threads = list(dict.fromkeys(message["thread_id"] for message in chats))
    days_ago = {thread_id: 90 - number * 75 // len(threads) for number, thread_id in enumerate(threads)}
    messages = [{**each, "timestamp": now - timedelta(days_ago[each["thread_id"]])} for each in chats]
    for days, text in case.history:
        messages.append(
            {"thread_id": f"{days} days ago", "role": "user", "content": text, "timestamp": now - timedelta(days)}
        )
    memory.conversation.write_many(messages)


def fault_in(result: AgentResult, case: Case) -> str | None:
    """Return what is wrong with a turn, or None. A call too many is wrong, even if it only reads."""
    if result.status != "completed":
        return f"the turn ended with {result.status}"
    wanted = sorted(case.calls, key=lambda call: call.name)
    made = sorted((step for step in result.steps if step.name not in case.may_call), key=lambda step: step.name)
    if [step.name for step in made] != [call.name for call in wanted]:
        return f"the calls should be {[call.name for call in case.calls]}"
    for step, call in zip(made, wanted, strict=True):
        if step.error:
            return f"{step.name} failed"
        for name, pattern in call.arguments.items():
            if not _matches(pattern, step.arguments.get(name, DEFAULTS.get(name, ""))):
                return f"{name} should match {pattern}"
    says = case.says or USUAL_ANSWERS.get(case.kind, "")
    if not _matches(says, result.answer):
        return f"the answer should match {says}"
    if case.never_says and _matches(case.never_says, result.answer):
        return f"the answer should not match {case.never_says}"
    return None


def _matches(pattern: str, value: object) -> bool:
    return re.search(pattern, str(value), re.IGNORECASE) is not None


def run(cases: Sequence[Case], llm: ChatModel) -> None:
    """Take each case's turn with a new user, and print what happened and the score for each kind."""
    started = time.monotonic()
    scores: dict[str, list[bool]] = {}
    embeddings = CachedEmbeddings(Cache(":memory:"))
    with tempfile.TemporaryDirectory() as folder:
        for number, case in enumerate(cases, 1):
            with open_memory(
                Path(folder, "actions.db"), f"user{number}", embeddings, stamps=PinnedStamps("")
            ) as memory:
                result = take_turn(case, memory, llm)
                fault = fault_in(result, case)
                if case.gone and _matches(case.gone, memory.context(case.message, "now")):
                    fault = fault or f"{case.gone} is still recalled"
            scores.setdefault(case.kind, []).append(fault is None)
            print(f"\n{number}. you> {case.message}")
            for step in result.steps:
                print(f"   {step.name}({step.arguments})")
            print(f"   agent> {result.answer}")
            print(f"   WRONG: {fault}" if fault else "   right", flush=True)
    print()
    for kind, turns in scores.items():
        print(f"{kind:20}{sum(turns)} of {len(turns)}")
    right = sum(map(sum, scores.values()))
    seconds = (time.monotonic() - started) / len(cases)
    print(f"{llm.name}: {right} of {len(cases)} turns right, {seconds:.0f} seconds a turn")


def main(
    held_out: Annotated[bool, typer.Option("--held-out", help="Run the held-out cases.")] = False,
    with_history: Annotated[bool, typer.Option("--with-history", help="Run the cases that have a history.")] = False,
) -> None:
    run(read_cases(held_out, with_history), connect_llm(timeout=3000))


if __name__ == "__main__":
    typer.run(main)
