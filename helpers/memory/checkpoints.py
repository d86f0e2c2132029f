"""Checkpoints: how far each unfinished turn has come, so that another process can go on from there."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from ..checks import check_name
from ..errors import ForgottenError
from ..models.calls import describe_call, parse_arguments
from ..stores.vectors import Row
from .origins import Sources
from .state import State, StateKind
from .words import text_in


@dataclass(frozen=True)
class PendingCall:
    """A tool call that waits for the program's approval."""

    id: str
    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return describe_call(self.name, self.arguments)


@dataclass
class SavedRound:
    """One reply of the model's that called tools. The results are in the tool log."""

    message: dict[str, Any]
    log_ids: list[str] = field(default_factory=list)  # one for each call that has finished
    passage_ids: dict[str, list[str]] = field(default_factory=dict)  # those that each result quotes, by its log id


@dataclass
class Checkpoint:
    """An unfinished turn."""

    id: str  # that of the user's message
    thread_id: str
    query: str
    status: Literal["running", "paused", "waiting"] = "running"  # a turn that was killed still says "running"
    rounds: list[SavedRound] = field(default_factory=list)
    call_started: str | None = None  # when the next unfinished call began, if it has
    question: str = ""  # what the agent is waiting to be told
    replies: dict[str, str] = field(default_factory=dict)  # what it was told, by the log id of each question
    message_ids: list[str] = field(default_factory=list)  # the request, and those questions and replies
    pending_id: str | None = None  # set while the next call waits for approval
    approved: bool = False  # whether the program has approved the next call
    has_failed: bool = False  # an error ended it, so nobody is at work on it
    pause: bool = False  # somebody has asked it to pause
    owner: str = ""  # a token of the one caller that may go on with it
    version: int = field(default=1, compare=False, repr=False)  # of the stored value, as its owner last saw it

    @property
    def record_id(self) -> str:
        """Its id among records of all kinds, where its own id stands for the message."""
        return f"turn_{self.id}"

    @property
    def pending(self) -> PendingCall | None:
        """The call that waits for approval, if there is one."""
        if self.pending_id is None:
            return None
        latest = self.rounds[-1]
        function = latest.message["tool_calls"][len(latest.log_ids)]["function"]
        return PendingCall(self.pending_id, function["name"], parse_arguments(function["arguments"]) or {})


class CheckpointMemory(StateKind):
    """A user's checkpoints."""

    name = "checkpoint"
    prefix = "turn"
    shelf = "checkpoint"
    has_random_ids = True

    def all(self, thread_id: str | None = None) -> list[Checkpoint]:
        """Return the turns that have not finished, oldest first. One that is running right now is among them."""
        return [_checkpoint(state) for state in self._state.all(self.shelf, thread_id)]

    def begin(self, request_id: str, thread_id: str, query: str) -> Checkpoint:
        """Store the first checkpoint of a turn, in the transaction that has its request. So that needs no check."""
        checkpoint = Checkpoint(request_id, thread_id, query, message_ids=[request_id], owner=secrets.token_hex(8))
        self._state.insert(self.shelf, request_id, _value(checkpoint), thread_id)
        self._scope.origins.insert([(checkpoint.record_id, Sources([request_id], thread_id).origin)])
        return checkpoint

    def insert(self, records: Sequence[State], vectors: Sequence[Row]) -> None:
        for record in records:
            self._state.insert(self.shelf, record.name, record.value, record.thread_id)

    def link(self, checkpoint: Checkpoint, sources: Sources) -> None:
        """Note what the turn's latest round was made from. Raise `ForgottenError` if it relies on what has gone."""
        borrowed = self._scope.borrowed(text_of_round(checkpoint.rounds[-1].message), sources)
        if borrowed.lost:
            raise ForgottenError("A call repeats something that has just been forgotten, so it was not made.")
        self._scope.echoes.add(borrowed.echoes(checkpoint.record_id))

    def link_reply(self, checkpoint: Checkpoint) -> None:
        """Have a checkpoint go with any of its messages, now that it has one more."""
        self._scope.origins.drop_records([checkpoint.record_id])
        self._scope.origins.add(checkpoint.record_id, Sources(checkpoint.message_ids, checkpoint.thread_id).origin)

    def take_over(self, thread_id: str, is_wanted: Callable[[Checkpoint], object]) -> Checkpoint | None:
        """Claim the thread's latest such turn. An earlier owner that is still at work stops at its next step."""
        while wanted := [each for each in self.all(check_name(thread_id, "thread_id")) if is_wanted(each)]:
            claimed = replace(wanted[-1], owner=secrets.token_hex(8), pause=False, has_failed=False)
            if self.is_answered(claimed):  # an import has brought it back, and its calls must not run again
                self.delete(claimed.id)
            elif self._save_if_unchanged(claimed):
                return claimed
        return None

    def is_answered(self, checkpoint: Checkpoint) -> bool:
        """Say whether the turn's answer has been stored."""
        derived = [id for id, _ in self._scope.origins.naming([checkpoint.id])]
        messages = self._scope.find_many(id for id in derived if id.startswith("msg_"))
        return any(message.metadata.get("to") == checkpoint.id for message in messages.values())

    def save(self, checkpoint: Checkpoint) -> Checkpoint | None:
        """Store the progress, unless the turn has another owner or has been removed. Returns what is now stored."""
        while not self._save_if_unchanged(checkpoint):
            state = self._state.get(self.shelf, checkpoint.id)
            stored = _checkpoint(state) if state else None
            if stored is None or stored.owner != checkpoint.owner:
                return stored
            checkpoint.pause = checkpoint.pause or stored.pause  # the only change that others make
            checkpoint.version = stored.version
        return checkpoint

    def _save_if_unchanged(self, checkpoint: Checkpoint) -> bool:
        """Compare and swap: store a checkpoint only if nobody has written since it was read."""
        is_saved = self._state.put_if_version(self.shelf, checkpoint.id, _value(checkpoint), checkpoint.version)
        checkpoint.version += is_saved
        return is_saved

    def ask_to_pause(self, thread_id: str) -> bool:
        """Have a thread's running turns stop before their next step. Returns whether there were any."""
        while True:
            running = [each for each in self.all(check_name(thread_id, "thread_id")) if each.status == "running"]
            if all(each.pause or self._save_if_unchanged(replace(each, pause=True)) for each in running):
                return bool(running)

    def finish(self, checkpoint: Checkpoint) -> bool:
        """Remove the checkpoint of a turn that has its answer, unless somebody has changed it meanwhile."""
        is_removed = self._state.delete_if_version(self.shelf, checkpoint.id, checkpoint.version)
        if is_removed:
            self._scope.unlink([checkpoint.record_id])
        return is_removed

    def delete(self, id: str) -> bool:
        """Give up on a turn. Its messages and its tool log stay."""
        with self._scope.stores.transaction():
            self._scope.unlink([f"turn_{id}"])
            return self._state.delete(self.shelf, id)

    def id_of(self, record: State) -> str:
        return f"turn_{record.name}"

    def text_of(self, record: State) -> str:
        rounds = [text_of_round(round["message"]) for round in record.value["rounds"]]
        return text_in([record.value["query"], record.value["question"], record.value["replies"], rounds])

    def without(self, record: State, words: Collection[str]) -> None:
        """A call must never run with other arguments than the model wrote, so the turn cannot go on."""
        return None

    def _name_of(self, id: str) -> str:
        return id.removeprefix("turn_")


def text_of_round(message: dict[str, Any]) -> str:
    """Return what the model wrote in a reply that calls tools."""
    arguments = [call["function"]["arguments"] for call in message["tool_calls"]]
    return text_in([message["content"], [parse_arguments(each) or each for each in arguments]])


def _value(checkpoint: Checkpoint) -> dict[str, Any]:
    return {name: value for name, value in asdict(checkpoint).items() if name != "version"}


def _checkpoint(state: State) -> Checkpoint:
    rounds = [SavedRound(**round) for round in state.value["rounds"]]
    return replace(Checkpoint(**state.value), rounds=rounds, version=state.version)
