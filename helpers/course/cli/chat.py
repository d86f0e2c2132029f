"""A chat in the terminal, which remembers across restarts."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from ...agent.loop import Agent
from ...agent.results import AgentResult
from ...agent.startup import start_up
from ...agent.toolbox import Toolbox
from ...common_tools import register_common_tools
from ...errors import HelpersError
from ...memory.checkpoints import PendingCall
from ...memory.manager import open_memory
from ...models.connect import connect_llm
from ...views import printable, show_progress
from ...views.results import call_text, source_label, waiting_call
from .options import DatabaseOption, User
from .reading import ShowsReading, warm_in_background


def chat(
    thread: Annotated[str, typer.Option(help="The conversation to continue, or to start.")] = "chat",
    user: User = None,
    database: DatabaseOption = None,
) -> None:
    """Chat with an agent that remembers. /quit or Ctrl-D ends the chat, Ctrl-C stops a turn, and /resume goes on."""
    with open_memory(database, user) as memory:
        llm = ShowsReading(connect_llm())
        toolbox = Toolbox(memory, llm)
        register_common_tools(toolbox)
        agent = Agent(memory, llm, toolbox, on_event=show_progress)
        warm_in_background(agent, thread)  # while the user types
        print(f"Chatting with {llm.name} as {memory.user_id!r}, in the thread {thread!r}. Type /quit to leave.")
        print(printable(str(start_up(memory, thread))))

        failed = False
        while True:
            pending = waiting_call(memory, thread)
            if pending:
                print(f"\nThis call waits for your approval:\n  {printable(call_text(pending))}")
            line = _read_line("Type yes to approve it, or no or a reason to deny it> " if pending else "\nyou> ")
            if line in ("/quit", "/exit"):
                break
            try:
                with closing(llm):
                    result = _respond(agent, thread, line, pending)
                _print_result(result)
            except HelpersError as error:
                print(f"Error: {error}", file=sys.stderr)
                failed = True
            except KeyboardInterrupt:
                print("\nThat turn was stopped. Type /resume to go on with it.")
    if failed and not sys.stdin.isatty():
        raise typer.Exit(1)  # a script that pipes questions in should notice


def _respond(agent: Agent, thread: str, line: str, pending: PendingCall | None) -> AgentResult:
    """Run the turn that a typed line asks for."""
    if line == "/resume":
        return agent.resume(thread, on_text=_wait_for_the_answer)
    if pending is None:
        return agent.call_agent(line, thread, on_text=_wait_for_the_answer)
    if line.casefold() in ("y", "yes"):
        return agent.approve(thread, call_id=pending.id, on_text=_wait_for_the_answer)
    reason = "" if line.casefold() in ("n", "no") else line
    return agent.deny(thread, reason, call_id=pending.id, on_text=_wait_for_the_answer)


def _wait_for_the_answer(piece: str) -> None:
    """Print nothing yet. A terminal cannot take text back, and text that is not the answer comes again as an aside."""


def _print_result(result: AgentResult) -> None:
    if not result.pending:
        print(f"agent> {printable(str(result))}", flush=True)
    for label in dict.fromkeys(map(source_label, result.sources)):
        print(f"   source | {printable(label)}", flush=True)


def _read_line(prompt: str) -> str:
    line = ""
    try:
        while not line:
            line = input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        print()
        return "/quit"
    return line
