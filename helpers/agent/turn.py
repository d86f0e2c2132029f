"""One turn in progress: what it has done so far, what it reports, and how an extension joins in."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..memory.base import Hit, Section
from ..memory.manager import MemoryManager
from ..memory.origins import RECORD_ID, NewWords, ids_in, repeats
from ..memory.tools import call_source
from ..models.chat import ChatModel, Json, ModelWrapper, Reply, Request, ToolCall, Usage
from ..text import escape_for_prompt, one_line
from ..waiting import Deadline
from .prompt import ContextUsage, Exchange, Prompt, pointer, preview, preview_tokens
from .toolbox import Step, ToolContext, parse_arguments

logger = logging.getLogger(__name__)

LONGEST_COMPARED = 20_000  # characters of a tool's result that an answer is compared with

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


@dataclass(frozen=True)
class PendingCall:
    """A tool call that waits for the program's approval."""

    id: str
    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return str(Step(self.name, self.arguments, "", "", ""))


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


class MeteredModel(ModelWrapper):
    """The model as one turn sees it: held to the turn's deadline, with every call counted."""

    def __init__(self, inner: ChatModel, deadline: Deadline) -> None:
        super().__init__(inner)
        self.deadline = deadline
        self.usage = Usage()
        self.replayed = False

    def send(self, request: Request) -> Reply:
        reply = self.deadline.run(lambda: self.inner.send(request))
        self.usage += reply.usage
        self.replayed |= reply.replayed
        return reply


@dataclass
class Round:
    """One reply of the model's that called tools, and the steps that have come of it so far."""

    message: Json
    steps: list[Step] = field(default_factory=list)
    replayed: bool = False
    sources: Sequence[str] = ()  # of what the calls' arguments took from memory

    @property
    def calls_left(self) -> list[Json]:
        return list(self.message["tool_calls"][len(self.steps) :])


class TurnView(Protocol):
    """The turn in progress, as an extension sees it."""

    memory: MemoryManager
    query: str
    thread_id: str
    request_id: str | None  # the stored question; None until it is stored, and in `what_if`
    iteration: int  # the round of the loop, from 1; 0 outside it
    without: frozenset[str]  # the kinds of memory that are switched off
    writes: bool  # False in `what_if`, which must leave memory as it is
    messages: dict[str, str]  # the turn's own, by id: the request, questions and replies, the answer
    findings: Any  # what one model call found for all the extensions that learn, if the agent made such a call

    @property
    def steps(self) -> list[Step]:
        """The tool calls so far."""

    @property
    def source_ids(self) -> list[str]:
        """The `message_ids` for a record that is made from the whole turn: its messages, calls and answer."""

    @property
    def llm(self) -> MeteredModel:
        """The agent's model. Calls through it count towards the turn's usage and time limit."""

    def emit(self, kind: EventKind, text: str, replayed: bool = False, **details: Any) -> None:
        """Add an event to the trace."""

    def warn(self, text: str) -> None:
        """Report a failure that does not spoil the answer."""


class Extension:
    """Adds to an agent's turns. Pass one as `Agent(..., extensions=[...])`, and override only what it needs."""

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


def request_ids(turn: TurnView) -> list[str]:
    """Return the `message_ids` for a record that is made from the request alone."""
    return [turn.request_id] if turn.request_id else []


class Turn:
    """The state of one turn. The loop changes it; it runs nothing by itself."""

    def __init__(
        self,
        memory: MemoryManager,
        llm: ChatModel,
        query: str,
        thread_id: str,
        deadline: Deadline,
        without: frozenset[str],
        listeners: Sequence[Listener],
        on_text: Callable[[str], object] | None,
    ) -> None:
        self.memory = memory
        self.llm = MeteredModel(llm, deadline)
        self.query = query
        self.thread_id = thread_id
        self.deadline = deadline
        self.without = without
        self.on_text = on_text
        self.writes = True
        self.iteration = 0
        self.request_id: str | None = None
        self.messages: dict[str, str] = {}  # the turn's own, by id: the request, questions and replies, the answer
        self.findings: Any = None
        self.rounds: list[Round] = []
        self.replies: dict[str, str] = {}  # what the user said to a question, by the log id of the question
        self.repeated: list[str] = []  # the sources of what the tool calls' arguments took from memory
        self.shown: dict[str, Hit] = {}  # every record that the model has seen
        self.read: dict[str, str] = {}  # the text of each, for `as_read`
        self.quoted: dict[str, list[Hit]] = {}  # the records in each tool result, by its log id
        self.prompt = Prompt([], [], ContextUsage({}, 1), ContextUsage({}, 1))  # the latest one
        self.trace: list[Event] = []
        self._listeners = listeners
        self._streamed = ""

    @property
    def steps(self) -> list[Step]:
        return [step for round in self.rounds for step in round.steps]

    @property
    def source_ids(self) -> list[str]:
        return [*self.messages, *self.repeated, *(call_source(step.log_id) for step in self.steps)]

    def sources_repeated_in(self, text: str) -> list[str]:
        """Return the sources for whatever this text of the model's has taken from memory, or from a tool's result.

        An answer that gives the user's door code must be forgotten along with the message that stated the code.
        """
        known = " ".join(self.messages.values())
        results = {step.log_id: step.result[:LONGEST_COMPARED] for step in self.steps}
        calls = [id for id, result in results.items() if repeats(text, result, known)]
        from_memory = self._calls_that_drew_on_memory()
        known += " " + " ".join(result for id, result in results.items() if id not in from_memory)  # fresh news
        new_words = NewWords(text, known)
        repeated = [hit for hit in self.shown.values() if new_words.repeat(hit.text)]
        ids = [hit.id for hit in repeated if not _is_the_agents(hit) or new_words.repeat(hit.text, codes_only=True)]
        second_hand = [hit.id for hit in repeated if _is_the_agents(hit)] + [id for id in calls if id in from_memory]
        ids += self.memory.origins.behind(second_hand, text, known)
        return [*self.memory.cited_as(ids, text), *map(call_source, calls)]

    def _calls_that_drew_on_memory(self) -> set[str]:
        """Return the log ids of the calls whose arguments or results repeat or name some record."""
        return {
            step.log_id
            for round in self.rounds
            for step in round.steps
            if round.sources or self.quoted.get(step.log_id) or ids_in([step.arguments, step.result[:LONGEST_COMPARED]])
        }

    def add_round(self, reply: Reply) -> None:
        """Note that the model has asked for tools. Any text that came with its calls is not the answer."""
        self.set_aside()
        sources = self.sources_repeated_in(" ".join([reply.text, *map(_values_in, reply.tool_calls)]))
        self.rounds.append(Round(reply.as_message(), replayed=reply.replayed, sources=sources))
        self.repeated = list(dict.fromkeys([*self.repeated, *sources]))

    def tool_context(self) -> ToolContext:
        """Return the context for the next call, which names all that the call was made from."""
        later_messages = [id for id in self.messages if id != self.request_id]
        return ToolContext(self.thread_id, self.llm, self.request_id, (*later_messages, *self.rounds[-1].sources))

    def add_step(self, step: Step, quoted: Sequence[Hit] = ()) -> None:
        """Note that the next call of the latest round has been dealt with."""
        self.rounds[-1].steps.append(step)
        self.quoted[step.log_id] = list(quoted)
        self.show(quoted)

    def show(self, hits: Sequence[Hit]) -> None:
        """Note that the model sees these records."""
        self.shown.update({hit.id: hit for hit in hits})
        self.read.update({hit.id: hit.text for hit in hits})

    def outcome(self, step: Step) -> str:
        """Return what the model is told of a step."""
        if step.log_id in self.replies:
            return f"Asked: {step.result}\nThe user replied: {self.replies[step.log_id]}"
        return f"Error: {step.error}" if step.error else step.result or "Done, with no output."

    def exchanges(self) -> list[Exchange]:
        """Return the calls and their results, as messages for the model."""
        exchanges = []
        for round in self.rounds:
            whole = [round.message]
            short = [round.message]
            is_cut = False
            for call, step in zip(round.message["tool_calls"], round.steps, strict=False):
                outcome = self.outcome(step)
                shown = preview(outcome, step.log_id, self.llm)
                shortened = min(shown, pointer(step.log_id, 0, len(outcome)), key=len)
                if step.log_id in self.replies:  # the tool log does not have the reply, so it is never left out
                    shortened = shown
                    shown = escape_for_prompt(outcome)
                whole.append({"role": "tool", "tool_call_id": call["id"], "content": shown})
                short.append({**whole[-1], "content": shortened})
                is_cut |= step.name == "read_tool_log" or self.llm.count_tokens(outcome) > preview_tokens(self.llm)
            exchanges.append(Exchange(whole, short, is_cut))
        return exchanges

    # Reporting

    def stream(self, piece: str) -> None:
        """Pass a piece of the model's text to `on_text`. White space waits, as an answer has none at its ends."""
        if self.on_text and self.deadline.share_used() < 1:  # a call that was given up on may still be writing
            sent = len(self._streamed.strip())
            self._streamed += piece
            if new := self._streamed.strip()[sent:]:
                self.on_text(new)

    def set_aside(self) -> None:
        """Report that the text which has been streamed so far is not the answer."""
        if streamed := self._streamed.strip():
            self.emit("aside", streamed)
        self._streamed = ""

    def finish_stream(self, answer: str) -> None:
        """Make what was streamed since the last aside equal to the answer."""
        if self.on_text and self._streamed.strip() != answer:
            self.set_aside()
            self._streamed = answer
            self.on_text(answer)

    def emit(self, kind: EventKind, text: str, replayed: bool = False, **details: Any) -> None:
        event = Event(kind, text, replayed, self.iteration, self.deadline.elapsed(), self.llm.usage, details)
        self.trace.append(event)
        for listener in self._listeners:
            listener(event)
        if kind == "warning" and not self._listeners:
            logger.warning(text)

    def warn(self, text: str) -> None:
        self.emit("warning", text)

    def result(self, answer: str, status: Status, pending: PendingCall | None = None) -> AgentResult:
        """Sum the turn up."""
        self.finish_stream(answer)
        return AgentResult(
            answer=answer,
            status=status,
            steps=self.steps,
            usage=self.llm.usage,
            prompt=self.prompt,
            replayed=self.llm.replayed,
            warnings=[event.text for event in self.trace if event.kind == "warning"],
            trace=self.trace,
            query=self.query,
            sources=self._sources(),
            pending=pending,
        )

    def _sources(self) -> list[Source]:
        """Return the passages in the latest prompt. It may show only the start of a tool's result, or none of it."""
        hits = [hit for section in self.prompt.sections for hit in section.hits]
        results = [message["content"] for message in self.prompt.messages if message["role"] == "tool"]
        as_one_line = " ".join(" ".join(results).split())
        for step in self.steps:
            for hit in self.quoted.get(step.log_id, []):
                opening = one_line(hit.text, 60).removesuffix("…")
                if opening in as_one_line or escape_for_prompt(step.result) in results:
                    hits.append(hit)
        passages = {hit.id: hit for hit in hits if self.memory.kind_of(hit.id) is self.memory.knowledge_base}
        return [
            Source(id, hit.metadata.get("source"), hit.metadata.get("page"), hit.text) for id, hit in passages.items()
        ]


def _values_in(call: ToolCall) -> str:
    """Return a call's arguments without their names, and without the ids of records, which say nothing themselves."""
    arguments = parse_arguments(call.arguments)
    return RECORD_ID.sub("", call.arguments if arguments is None else str(list(arguments.values())))


def _is_the_agents(hit: Hit) -> bool:
    """An agent uses the same phrases again and again, so what counts is where its earlier text came from."""
    return hit.metadata.get("role") == "assistant" or "outcome" in hit.metadata
