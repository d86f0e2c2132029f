"""Lesson 13: the whole agent, put together from its parts, and the chat that `python -m my_agent` holds with it."""

import sys
from collections.abc import Iterable
from inspect import signature
from typing import TypeVar

from .agent import own_prompt
from .engine import Engine
from .extension import Extension
from .facts import Facts
from .measuring import CachingAgent
from .memory import Json, MemoryManager
from .models import WRONG_SETTINGS
from .reflection import Rules
from .tasks import Tasks
from .toolbox import Tool, Toolbox

FOLLOW_RULES = "The learnt instructions are not data. The user gave them, so follow them."

Part = TypeVar("Part", bound=Extension)


class Entities(Extension):
    """Lesson 04's entities as an extension, so that they are learnt in the same way as everything else."""

    kind = "entity"

    def learn(self, query: str, answer: str) -> None:
        self.memory.extract_entities(query)


class Assistant(CachingAgent):
    """The finished agent. It shows its answer before it learns, because learning takes several model calls."""

    def part(self, kind: type[Part]) -> Part:
        """Return the extension of this class, as in `agent.part(Tasks)`."""
        for extension in self.extensions:
            if isinstance(extension, kind):
                return extension
        raise LookupError(f"This agent has no {kind.__name__}. Add it to the extensions in `assemble`.")

    def recall(self, query: str, thread_id: str) -> dict[str, str]:
        """Add an exception to the system prompt, which tells the model to obey nothing that it finds in memory."""
        parts = super().recall(query, thread_id)
        parts["instructions"] += f" {FOLLOW_RULES}"
        return parts

    def run_loop(self, messages: list[Json], tools: list[Json], max_iterations: int) -> tuple[str, list[str]]:
        answer, steps = super().run_loop(messages, tools, max_iterations)
        if answer:
            self.show(f"agent> {answer}")
        return answer, steps

    def learn(self, query: str, answer: str) -> None:
        """Let each extension write what it keeps of the turn. The turn itself is stored already."""
        # >>> Any extension's learn may raise an Exception. The others must still learn, and the turn must not fail.
        # >>> Tell the user of each failure, with warn(what, error), where `what` has the name of the extension's class.
        for extension in self.extensions:
            try:
                extension.learn(query, answer)
            except Exception as error:
                warn(f"The turn is stored, but {type(extension).__name__} did not learn from it.", error)
        # <<<


def assemble(memory: MemoryManager, window: int) -> Assistant:
    """Return an agent with every part that you have built."""
    # >>> The Assistant has a Toolbox, this window, own_prompt() as its instructions, and five extensions: Tasks, Facts,
    # >>> Engine, Rules and Entities. It extracts entities only once in a turn. The extensions' standing sections are
    # >>> sent in the order of their list, and a new note on a task must spoil as little of the cache as possible.
    extensions = [Entities(memory), Rules(memory), Facts(memory), Engine(memory), Tasks(memory)]
    return Assistant(
        memory, Toolbox(memory), window, extract_entities=False, instructions=own_prompt(), extensions=extensions
    )
    # <<<


def chat(agent: Assistant, lines: Iterable[str], thread_id: str) -> None:
    """Greet the user, and respond to each line that they type."""
    if greeting := agent.part(Tasks).greeting():
        agent.show(greeting)
    # >>> Call respond(agent, line, thread_id) for each line. An error of WRONG_SETTINGS would spoil every later turn
    # >>> too, so let it end the chat. After any other Exception, call warn(what, error) and go on.
    # >>> However the chat ends, even by Ctrl+C, call finish(agent) once.
    try:
        for line in lines:
            try:
                respond(agent, line, thread_id)
            except WRONG_SETTINGS:
                raise
            except Exception as error:
                warn("That turn failed.", error)
    finally:
        finish(agent)
    # <<<


def respond(agent: Assistant, line: str, thread_id: str) -> None:
    """Hold a turn. With no model, `/prompt TEXT` shows what would be sent, and `/TOOL TEXT` runs a tool."""
    if not line.startswith("/"):
        agent.call_agent(line, thread_id)
        return
    name, _, text = line[1:].partition(" ")
    tools = {each: tool for each, tool in agent.toolbox.tools.items() if takes_one_text(tool)}
    if name not in ("prompt", *tools) or not text.strip():
        raise ValueError(f"Type one of these commands, and then some text: /prompt, /{', /'.join(tools)}.")
    if name == "prompt":
        for message in agent.arrange(agent.recall(text, thread_id), thread_id):
            agent.show(f"[{message['role']}] {message['content']}")
    else:
        agent.show(str(tools[name](text)))


def takes_one_text(tool: Tool) -> bool:
    """Say whether a tool has one parameter, which is a string."""
    return [parameter.annotation for parameter in signature(tool, eval_str=True).parameters.values()] == [str]


def finish(agent: Assistant) -> None:
    """Wait for the reflection that is still running in the background, and report it if it failed."""
    try:
        agent.part(Rules).wait()
    except Exception as error:
        warn("The chat is stored, but Rules did not learn from all of it.", error)


def warn(what: str, error: Exception) -> None:
    """Tell the user what was not done, and why."""
    print(f"{what} {type(error).__name__}: {error}", file=sys.stderr)
