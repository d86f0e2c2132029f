"""The core's `Agent`, with checkpoints: its turns can pause, wait for a person, and go on in another process."""

import asyncio
from collections.abc import Callable
from typing import Any

from ..checks import check_count
from ..errors import NotFoundError
from ..memory.checkpoints import Checkpoint
from ..memory.entity import Entity, store_entities
from ..memory.extraction import Findings, Said, read, said_in_turn
from ..memory.full import MemoryManager, with_add_ons
from . import loop
from .runner import CheckpointedToolRunner
from .turn import AgentResult, Event, Listener, Turn

# What can be switched off. "earlier" stands for messages that are in other threads, or behind a summary.
MEMORY_KINDS = ("conversation", "summary", "task", "earlier", "fact", "entity", "episode", "workflow", "knowledge_base")

OnText = Callable[[str], object] | None


class Agent(loop.Agent):
    """A model, a memory and a toolbox, joined by the loop in `core/agent/loop.py`."""

    memory: MemoryManager

    def call_agent(
        self,
        query: str,
        thread_id: str,
        max_iterations: int = 10,
        *,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
    ) -> AgentResult:
        """Answer one message in a thread, within `max_iterations` rounds of model and tools, and `timeout` seconds.

        If the thread's turn is waiting, the message is the reply, and that turn goes on. A call that was waiting for
        approval is then denied. `on_text` gets the answer piece by piece.
        """
        max_iterations = check_count(max_iterations, "max_iterations")
        turn = self.new_turn(query, thread_id, timeout, on_text, on_event)
        reply = turn.query
        unfinished = self.memory.checkpoints.all(turn.thread_id)
        runner = None
        if any(map(_is_waiting, unfinished)):
            runner = self._take_over(turn, _is_waiting, lambda runner: runner.take_reply(reply))
        if runner is None:
            overtaken = [checkpoint for checkpoint in unfinished if checkpoint.has_failed and not checkpoint.rounds]
            runner = CheckpointedToolRunner(turn, self.toolbox, self.memory.checkpoints, overtaken)
        return self.run_turn(turn, runner, max_iterations)

    async def acall_agent(self, query: str, thread_id: str, max_iterations: int = 10, **options: Any) -> AgentResult:
        """Run `call_agent` in a worker thread. If it is cancelled, the turn pauses before its next step."""
        listener = options.pop("on_event", None)
        is_cancelled = False

        def watch(event: Event) -> None:
            if is_cancelled:
                self.pause(thread_id)
            elif listener:
                listener(event)

        try:
            return await super().acall_agent(query, thread_id, max_iterations, on_event=watch, **options)
        except asyncio.CancelledError:
            is_cancelled = True
            self.pause(thread_id)
            raise

    def pause(self, thread_id: str) -> bool:
        """Have a running turn, in any process, stop before its next step. Returns whether there was one."""
        return self.memory.checkpoints.ask_to_pause(thread_id)

    def resume(
        self,
        thread_id: str,
        max_iterations: int = 10,
        *,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
    ) -> AgentResult:
        """Go on with the thread's latest turn that was paused, killed or failed. No tool call is made again."""
        max_iterations = check_count(max_iterations, "max_iterations")
        turn = self.new_turn("(resumed)", thread_id, timeout, on_text, on_event)
        if runner := self._take_over(turn, lambda checkpoint: True, lambda runner: None):
            return self.run_turn(turn, runner, max_iterations)
        raise NotFoundError(f"Thread {thread_id!r} has no unfinished turn. start_up(memory) lists those that do.")

    def approve(self, thread_id: str, *, call_id: str | None = None, **options: Any) -> AgentResult:
        """Run the call that the thread's turn is waiting on, once, and go on. It works in any process.

        Pass `result.pending.id` as `call_id`, so that a second click cannot approve the next call. The other options
        are those of `resume`.
        """
        return self._decide(thread_id, call_id, lambda runner: runner.approve(), **options)

    def deny(self, thread_id: str, reason: str = "", *, call_id: str | None = None, **options: Any) -> AgentResult:
        """Refuse the call that the thread's turn is waiting on, tell the model why, and go on. See `approve`."""
        return self._decide(thread_id, call_id, lambda runner: runner.deny(reason), **options)

    def _decide(
        self,
        thread_id: str,
        call_id: str | None,
        decide: Callable[[CheckpointedToolRunner], None],
        max_iterations: int = 10,
        timeout: float | None = 600,
        on_text: OnText = None,
        on_event: Listener | None = None,
    ) -> AgentResult:
        max_iterations = check_count(max_iterations, "max_iterations")
        turn = self.new_turn("(resumed)", thread_id, timeout, on_text, on_event)
        if runner := self._take_over(turn, lambda each: each.pending_id and call_id in (None, each.pending_id), decide):
            return self.run_turn(turn, runner, max_iterations)
        raise NotFoundError(
            f"Thread {thread_id!r} has no such call waiting for approval. It may have been approved or denied already. "
            "start_up(memory) lists the turns that are waiting."
        )

    def _take_over(
        self, turn: Turn, is_wanted: Callable[[Checkpoint], object], then: Callable[[CheckpointedToolRunner], None]
    ) -> CheckpointedToolRunner | None:
        """Claim an unfinished turn and act on it, in one transaction. Of two callers, only one finds it waiting."""
        with self.memory.stores.transaction():
            checkpoint = self.memory.checkpoints.take_over(turn.thread_id, is_wanted)
            if checkpoint is None:
                return None
            runner = CheckpointedToolRunner(turn, self.toolbox, self.memory.checkpoints)
            runner.restore(checkpoint)
            then(runner)
            return runner

    def _extract(self, turn: Turn, answer: str) -> list[Entity]:
        """Read the turn once for entities and for each extension that `reads`, so that they share one model call."""
        wanted = {getattr(extension, "reads", "") for extension in self._extensions} & {"facts", "links"}
        if not wanted or (len(wanted) == 1 and not self._extracts_entities):
            return super()._extract(turn, answer)
        turn.findings = Findings([Said(turn.query, turn.thread_id)])  # if the call fails, nobody makes it again
        found = read(turn.llm, said_in_turn(turn), wanted | {"entities"} if self._extracts_entities else wanted)
        turn.findings = found
        return store_entities(self.memory, found.entities, found.text, **found.origin)

    def new_turn(
        self, query: str, thread_id: str, timeout: float | None, on_text: OnText, on_event: Listener | None
    ) -> Turn:
        """Start a turn's clock, and erase what has expired, so that it cannot be recalled."""
        turn = super().new_turn(query, thread_id, timeout, on_text, on_event)
        for memory in (self.memory, *self.memory.shared):
            with_add_ons(memory).expiries.forget_due(turn.deadline)
        return turn


def _is_waiting(checkpoint: Checkpoint) -> bool:
    return checkpoint.status == "waiting"
