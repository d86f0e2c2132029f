"""The five-turn conversation that lesson 07 also holds. Only the questions are fixed: the model makes every choice."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from ...agent.loop import Agent
from ...agent.toolbox import Toolbox
from ...common_tools import register_common_tools
from ...models.connect import connect_llm
from ...paths import PACKAGE, ROOT
from ...views import printable, show_progress
from ..lessons import lesson_memory
from ..models.connect import lesson_llm

QUESTIONS = (
    "Can you get me the paper MemGPT?",
    "Can you save the content of the paper?",
    "What are the main takeaways from the paper?",
    "Summarize the conversation so far using your tool.",
    "What was my first question?",
)
THREAD = "research"


def demo(
    live: Annotated[bool, typer.Option("--live", help="Ask the local model itself, not its recordings.")] = False,
    online: Annotated[bool, typer.Option("--online", help="Use arXiv, not the catalogue. Needs a live model.")] = False,
    last_turn: Annotated[bool, typer.Option("--last-turn", hidden=True)] = False,
) -> None:
    """Watch an agent find a paper, save it, explain it, summarise the chat, and recall it after a restart."""
    with lesson_memory("DEMO", resume=last_turn) as memory:
        llm = connect_llm() if live else lesson_llm()
        toolbox = Toolbox(memory, llm)
        register_common_tools(toolbox, offline=not online)
        agent = Agent(memory, llm, toolbox, on_event=show_progress)
        for question in QUESTIONS[-1:] if last_turn else QUESTIONS[:-1]:
            print(f"\nyou> {question}", flush=True)
            print(f"agent> {printable(str(agent.call_agent(question, THREAD)))}", flush=True)
        messages = memory.conversation.all(THREAD)
    if last_turn:
        return

    print(f"\n{sum(m.summary_id is not None for m in messages)} of {len(messages)} messages are now behind a summary.")
    print("A new process takes over. All that it knows comes from the database.", flush=True)
    command = [sys.executable, "-m", PACKAGE.name, "demo", "--last-turn", *["--live"] * live, *["--online"] * online]
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    raise typer.Exit(subprocess.call(command, env={**os.environ, "PYTHONPATH": search_path}))
