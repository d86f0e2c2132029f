"""Running one turn of your own agent, and noting what it reads, sends and writes."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from ...errors import InvalidInputError, NoModelError
from ...models.chat import Json
from .reasons import Reason, Search, explain
from .storage import Record, Storage

NO_ANSWER = "(no model answered)"  # stored where an agent's `remember` cannot do without an answer

_ONE_AT_A_TIME = threading.Lock()  # two panels may observe the same agent or client


@runtime_checkable
class OwnAgent(Protocol):
    """What a chat panel needs of an agent that is not the package's. docs/widgets.md lists what else it looks for."""

    def recall(self, query: str, thread_id: str) -> dict[str, str]:
        """Return the parts of the prompt by name, without calling a model."""

    def call_agent(self, query: str, thread_id: str) -> str:
        """Hold one turn, and return the answer."""


@dataclass(frozen=True)
class Reading:
    """What one call of `recall` gave, and why."""

    parts: dict[str, str]
    reasons: list[Reason]


@dataclass
class Request:
    """One request to the model, exactly as the agent made it."""

    messages: list[Json]
    tools: list[Json]
    reply: Json | None = None  # None if no model answered
    replayed: bool = False


@dataclass(repr=False)
class Turn:
    """What `ChatPanel.ask` returns for your own agent. `TracePanel` shows it."""

    query: str
    thread_id: str
    window: int | None = None  # in tokens, if the agent has one
    answer: str | None = None  # None if no model answered
    no_model: NoModelError | None = None  # of the request at which the turn stopped
    steps: list[Reading | Request] = field(default_factory=list)
    changes: list[tuple[str, Record]] = field(default_factory=list)  # each is "added", "changed" or "removed"
    quoted: set[Record] = field(default_factory=set)  # the stored records whose words it can show

    @property
    def reading(self) -> Reading:
        """The last reading of memory, from which the prompt was built."""
        return next((step for step in reversed(self.steps) if isinstance(step, Reading)), Reading({}, []))

    @property
    def requests(self) -> list[Request]:
        """The requests to the model, in order."""
        return [step for step in self.steps if isinstance(step, Request)]

    @property
    def replayed(self) -> bool:
        """Whether some of the model's replies came from recordings."""
        return any(request.replayed for request in self.requests)

    @property
    def messages(self) -> list[Record]:
        """The messages that the turn stored."""
        return [record for action, record in self.changes if action == "added" and record.kind == "conversation"]

    def __str__(self) -> str:
        answer = self.answer or NO_ANSWER
        return f"[replayed] {answer}" if self.replayed else answer

    def __repr__(self) -> str:
        return f"Turn({self.answer!r}, requests={len(self.requests)}, replayed={self.replayed})"


def run_turn(agent: Any, query: str, thread_id: str) -> Turn:
    """Hold one turn. With no model, store the user's message alone, so that a later turn can recall it."""
    storage = Storage(agent)
    turn = Turn(query, thread_id, getattr(agent, "window", None))
    with _ONE_AT_A_TIME:
        before = storage.everything()
        with _observing(agent, storage, turn, before):
            try:
                turn.answer = _check_answer(agent.call_agent(query, thread_id))
            except NoModelError as error:
                turn.no_model = error
                if not turn.reading.parts:  # it needed the model before it read memory
                    agent.recall(query, thread_id)
        if turn.no_model:
            turn.changes = _compare(before, storage.everything())
            _finish_without_a_model(agent, turn)
        after = storage.everything()
    turn.changes = _compare(before, after)
    shown = {reason.record for reason in turn.reading.reasons} | {record for _, record in turn.changes}
    turn.quoted = {record for record in after if record in shown or record.is_in_thread(thread_id)}
    return turn


def _check_answer(answer: object) -> str:
    if not isinstance(answer, str):
        raise InvalidInputError(f"call_agent returned {answer!r}. Make it return the answer as a string.")
    return answer


def _finish_without_a_model(agent: Any, turn: Turn) -> None:
    if turn.messages:  # it was answered and stored, and only a later request, such as an extraction, had no model
        turn.answer = next((each.text for each in turn.messages if each.fields.get("role") == "assistant"), None)
    elif any(action == "removed" and record.kind in ("conversation", "personal") for action, record in turn.changes):
        return  # the words of a request to forget would bring back what it forgot
    elif hasattr(agent, "run_loop"):  # its `remember` may need the model
        agent.memory.write_conversational_memory([{"role": "user", "content": turn.query}], turn.thread_id)
    else:
        agent.remember(turn.query, NO_ANSWER, turn.thread_id)


def _compare(before: list[Record], after: list[Record]) -> list[tuple[str, Record]]:
    old = {record.id: record for record in before}
    new = {record.id: record for record in after}
    changes = []
    for id, record in new.items():
        if id not in old:
            changes.append(("added", record))
        elif (record.text, record.fields) != (old[id].text, old[id].fields):
            changes.append(("changed", record))
    return changes + [("removed", record) for id, record in old.items() if id not in new]


# Observing: for the length of a turn, a few of the agent's methods are wrapped in functions that take notes.


@contextmanager
def _observing(agent: Any, storage: Storage, turn: Turn, stored: list[Record]) -> Iterator[None]:
    memory = getattr(agent, "memory", agent)
    min_score = getattr(sys.modules.get(type(memory).__module__), "MIN_SCORE", None)
    searches: list[Search] = []

    def search(method: Callable[..., Any], kind: str, query: str, *more: Any, **options: Any) -> Any:
        hits = method(kind, query, *more, **options)
        searches.append(Search(kind, query, list(hits)))
        return hits

    def recall(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        parts = method(*arguments, **options)
        if not (isinstance(parts, dict) and all(isinstance(text, str) for text in parts.values())):
            raise InvalidInputError(f"recall returned {parts!r:.300}. Make it return a dict whose values are strings.")
        reasons = explain(searches, stored, parts, turn.query, turn.thread_id, min_score)
        if turn.steps and isinstance(turn.steps[-1], Reading):  # it reads twice in a row
            turn.steps.pop()
        turn.steps.append(Reading(dict(parts), reasons))
        return parts

    def create(method: Callable[..., Any], **options: Any) -> Any:
        request = Request([_plain(each) for each in options["messages"]], list(options.get("tools") or ()))
        turn.steps.append(request)
        response = method(**options)
        request.reply = {} if options.get("stream") else _plain(response.choices[0].message)
        request.replayed = getattr(response, "system_fingerprint", None) == "replayed"
        return response

    with ExitStack() as wrapped:
        wrapped.enter_context(_wrapping(agent, "recall", recall))
        if storage.stores:
            wrapped.enter_context(_wrapping(storage.stores, "search", search))
        if hasattr(agent, "show"):  # the panel shows what it would print
            wrapped.enter_context(_wrapping(agent, "show", lambda *_: None))
        for client in {owner.client for owner in (agent, memory) if hasattr(owner, "client")}:
            wrapped.enter_context(_wrapping(client.chat.completions, "create", create))
        yield


@contextmanager
def _wrapping(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send this thread's calls of a method to `wrapper`, with the method as the first argument."""
    method = getattr(owner, name)
    is_attribute = name in vars(owner)
    thread = threading.current_thread()

    def observed(*arguments: Any, **options: Any) -> Any:
        if threading.current_thread() is not thread:  # work in the background is no part of the turn
            return method(*arguments, **options)
        return wrapper(method, *arguments, **options)

    setattr(owner, name, observed)
    try:
        yield
    finally:
        if is_attribute:
            setattr(owner, name, method)
        else:
            vars(owner).pop(name, None)


def _plain(message: Any) -> Json:
    """Return a copy of a message, which may be a dict or the `openai` client's own object."""
    return message.model_dump(exclude_none=True) if hasattr(message, "model_dump") else dict(message)
