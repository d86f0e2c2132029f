"""What a turn reports: its events while it runs, and its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..memory.checkpoints import PendingCall
from ..models.chat import Usage
from .prompt import Prompt
from .toolbox import Step

Status = Literal["completed", "max_iterations", "timeout", "paused", "waiting", "forgotten"]
EventKind = Literal[
    "read", "compact", "model", "decision", "aside", "tool_call", "tool_result", "answer", "write", "warning"
]


@dataclass(frozen=True)
class Event:
    """A moment in a turn, for a progress display or a trace.

    `details` depends on the kind. "read" has `hits`, by kind of memory; "read", "compact" and "model" have the
    `prompt`; "tool_call" has `name` and `arguments`; "tool_result" has the `step`; "answer" and "write" have `ids`.
    "decision" has a small model's `decision`. An "aside" says that the text streamed so far is not the answer.
    """

    kind: EventKind
    text: str
    replayed: bool = False  # the model's reply behind it came from a recording
    iteration: int = 0  # the round of the loop, from 1; 0 is outside the loop
    seconds: float = 0.0  # since the turn began
    usage: Usage = field(default_factory=Usage)  # the turn's tokens so far
    details: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def trigger(self) -> Literal["agent", "deterministic"]:
        """Whether the model chose this, or the harness does it regardless."""
        return "agent" if self.kind in ("tool_call", "tool_result") else "deterministic"


Listener = Callable[[Event], object]


@dataclass(frozen=True)
class Source:
    """A passage that the model was shown."""

    id: str
    source: str | None
    page: int | None
    text: str = field(repr=False)


@dataclass(frozen=True, repr=False)
class AgentResult:
    """How a turn ended: its answer, and what it took to get there."""

    answer: str
    status: Status
    steps: list[Step]
    usage: Usage  # of every model call in the turn, summaries and entity extraction included
    prompt: Prompt  # the last one that was built; `prompt.usage` shows how it fills the window
    replayed: bool  # some of the model's replies came from recordings
    warnings: list[str]  # what went wrong without spoiling the answer
    trace: list[Event] = field(default_factory=list)
    query: str = ""
    sources: list[Source] = field(default_factory=list)  # the passages that the last prompt quoted
    pending: PendingCall | None = None  # the call that the turn is waiting to have approved

    def __str__(self) -> str:
        return f"[replayed] {self.answer}" if self.replayed else self.answer

    def __repr__(self) -> str:
        steps = [str(step) for step in self.steps]
        return f"AgentResult({self.answer!r}, status={self.status!r}, steps={steps}, replayed={self.replayed})"


@dataclass(frozen=True)
class Ending:
    """How a turn ends, for good or for now, and what the user is told."""

    status: Status
    text: str
    pending: PendingCall | None = None
