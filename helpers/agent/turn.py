"""One turn in progress: what it has done and seen so far, and what it reports."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import ForgottenError, ModelError, OutOfTimeError
from ..memory.checkpoints import PendingCall
from ..memory.manager import MemoryManager
from ..memory.origins import Sources
from ..memory.recalling import pointer
from ..memory.words import text_in
from ..models.chat import ChatModel, Json, ModelWrapper, OnProgress, Reply, Request, Usage
from ..retrieval.hits import Hit
from ..text import escape_for_prompt, one_line, truncate_to_tokens
from ..waiting import CANCELLED, Deadline
from .prompt import ContextUsage, Exchange, Prompt, preview, preview_tokens
from .results import AgentResult, Event, EventKind, Listener, Source, Status
from .toolbox import Step, ToolContext

logger = logging.getLogger(__name__)


class MeteredModel(ModelWrapper):
    """The model as one turn sees it: held to the turn's deadline, with every call counted."""

    def __init__(self, inner: ChatModel, deadline: Deadline) -> None:
        super().__init__(inner)
        self.deadline = deadline
        self.usage = Usage()
        self.replayed = False
        self.on_progress: OnProgress | None = None

    def send(self, request: Request) -> Reply:
        request = replace(request, on_progress=self.on_progress) if self.on_progress else request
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

    @property
    def calls_left(self) -> list[Json]:
        return list(self.message["tool_calls"][len(self.steps) :])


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
        self.writes = True  # False in `what_if`, which must leave memory as it is
        self.learns = True  # False in `regenerate`, whose request has been learnt from
        self.cancelled = CANCELLED.get(threading.Event())
        self.barred_tools: set[str] = set()  # memory tools that only another agent has added to the toolbox
        self.iteration = 0  # the round of the loop, from 1; 0 outside it
        self.request_id: str | None = None  # the stored question; None until it is stored, and in `what_if`
        self.messages: dict[str, str] = {}  # the turn's own, by id: the request, questions and replies, the answer
        self.instructions = ""  # the system prompt
        self.rounds: list[Round] = []
        self.replies: dict[str, str] = {}  # what the user said to a question, by the log id of the question
        self.shown: dict[str, str] = {}  # by id, what the model has seen of each record
        self.quoted: dict[str, list[Hit]] = {}  # the records in each tool result, by its log id
        self.prompt = Prompt([], [], ContextUsage({}, 1), ContextUsage({}, 1))  # the latest one
        self.trace: list[Event] = []
        self._listeners = listeners
        self._streamed = ""

    @property
    def steps(self) -> list[Step]:
        return [step for round in self.rounds for step in round.steps]

    @property
    def sources(self) -> Sources:
        """What a text of the model's is made from: the turn's messages, and all that its prompts have shown."""
        given = " ".join([self.instructions, *(tool["function"]["name"] for tool in self.prompt.tools)])
        return Sources(self.messages, self.thread_id, read=self.messages, shown=self.shown, given=given)

    @property
    def source_ids(self) -> Sources:
        """The `message_ids` for a record that is made from the whole turn: its messages, calls and answer."""
        return Sources([*self.messages, *(step.log_id for step in self.steps)], self.thread_id, read=self.messages)

    def add_round(self, reply: Reply) -> None:
        """Note that the model has asked for tools. Any text that came with its calls is not the answer."""
        self.set_aside()
        self.rounds.append(Round(reply.as_message(), replayed=reply.replayed))

    def tool_context(self) -> ToolContext:
        """Return the context for the next call, which names all that the call was made from."""
        return ToolContext(self.thread_id, self.llm, self.request_id, self.sources)

    def add_step(self, step: Step, quoted: Sequence[Hit] = ()) -> None:
        """Note that the next call of the latest round has been dealt with. The model will see its result."""
        self.rounds[-1].steps.append(step)
        self.quoted[step.log_id] = list(quoted)
        seen = truncate_to_tokens(step.error or step.result, preview_tokens(self.llm), self.llm.count_tokens)
        self.shown[step.log_id] = text_in([step.arguments, seen])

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
        """Add an event to the trace."""
        event = Event(kind, text, replayed, self.iteration, self.deadline.elapsed(), self.llm.usage, details)
        self.trace.append(event)
        for listener in self._listeners:
            listener(event)
        if kind == "warning" and not self._listeners:
            logger.warning(text)

    def warn(self, text: str) -> None:
        """Report a failure that does not spoil the answer."""
        self.emit("warning", text)

    @contextmanager
    def as_warning(self, what: str, *errors: type[Exception]) -> Iterator[None]:
        """Report a failure in the block as a warning, where the turn can do without what the block makes."""
        errors = (ModelError, OutOfTimeError, ForgottenError, *errors)
        try:
            yield
        except errors as error:
            self.warn(f"{what}: {error}")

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
            sources=self._passages(),
            pending=pending,
        )

    def _passages(self) -> list[Source]:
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
