"""How further kinds of memory join in a turn."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from ..memory.sections import Section
from .turn import Turn

TurnView = Turn  # what an extension is given. It reads the turn, and leaves changing it to the loop.


class Extension:
    """Adds to an agent's turns. Pass one as `Agent(..., extensions=[...])`, and override only what it needs."""

    learns: ClassVar[str] = ""  # what it adds to the agent's one call of extraction: "facts" or "links"
    examples: ClassVar[Mapping[str, Sequence[str]]] = {}  # by the name of a tool, requests that it is for

    def tools(self) -> Sequence[Callable[..., Any]]:
        """Return functions to register when the agent is built."""
        return ()

    def instructions(self, text: str) -> str:
        """Return the system prompt, changed or as it is. Called once a turn."""
        return text

    def sections(self, turn: TurnView) -> Sequence[Section]:
        """Return sections for the prompt. Called once before the loop, and again after each round of tool calls."""
        return ()

    def after_turn(self, turn: TurnView, answer: str) -> None:
        """Learn from a completed turn, whose answer has been stored. A `ModelError` here becomes a warning."""
