"""Tool calls with a checkpoint before and after each. No call is made twice, and a turn can wait for a person."""

import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import Any

from ..errors import ForgottenError, StorageError
from ..memory.checkpoints import Checkpoint, PendingCall, SavedRound, text_of_round
from ..memory.scope import words_from_prompt
from ..memory.tools import ToolLogEntry
from ..models.calls import describe_call, parse_arguments
from ..models.chat import ASK_USER, Json
from ..retrieval.hits import Hit
from .results import Ending
from .toolbox import Step, Toolbox, ToolContext, execute_tool, log_call
from .turn import Round, Turn

CUT_OFF = "The call was cut off, and may or may not have taken effect. It was not repeated. Check before trying again."
NOT_RUN = "This call was not run, because {}. Call it again only if it is still wanted."


class ToolRunner:
    """Runs one turn's calls, from its start or from a checkpoint."""

    def __init__(self, turn: Turn, toolbox: Toolbox, overtaken: Sequence[Checkpoint] = ()) -> None:
        """`overtaken` are earlier questions that failed at once. They are dropped when this turn has its answer."""
        self.turn = turn
        self.toolbox = toolbox
        self._checkpoints = turn.memory.checkpoints
        self._overtaken = overtaken
        self._checkpoint = Checkpoint("", turn.thread_id, turn.query)  # until `begin` or `restore`

    def begin(self) -> None:
        """Store the first checkpoint. Call it in the transaction that stores the request."""
        self._checkpoint = self._checkpoints.begin(str(self.turn.request_id), self.turn.thread_id, self.turn.query)

    def run_calls(self) -> Ending | None:
        """Make the calls that have not been made. Between any two, the turn can stop for now."""
        checkpoint = self._checkpoint
        while self.turn.rounds and not self._open_question() and (call := self._next_call()):
            if self.turn.cancelled.is_set():
                break
            if self._follows_a_question():
                self._skip(call, "it came after a question to the user")
                continue
            if call["function"]["name"] in self.turn.barred_tools:
                self.turn.add_step(self._log_error(call, "This agent has no such tool."))
                continue
            if self._needs_approval(call):
                return self._wait_for_approval(call)
            checkpoint.call_started = self.turn.memory.stamps.now().isoformat()
            self._save()
            if checkpoint.pause:
                checkpoint.call_started = None
                break
            self._run_call(call, checkpoint.approved)
            checkpoint.call_started = None
            checkpoint.approved = False
        if self.turn.cancelled.is_set():
            return self.pause()
        if question := self._open_question():
            return self._wait_for_reply(question)
        if self.turn.rounds:
            self._save()
        return self.pause() if checkpoint.pause else None

    def pause(self) -> Ending:
        """Stop the turn here, so that it can be resumed."""
        self._checkpoint.status = "paused"
        self._save()
        return Ending("paused", "I have paused this request.")

    def _run_call(self, call: Json, approved: bool) -> None:
        """Make one call, and add its step to the turn."""
        turn = self.turn
        name = call["function"]["name"]
        arguments = parse_arguments(call["function"]["arguments"]) or {}
        turn.emit("tool_call", describe_call(name, arguments), turn.rounds[-1].replayed, name=name, arguments=arguments)
        context = turn.tool_context()
        options: dict[str, Any] = {"call_id": call["id"], "context": context, "deadline": turn.deadline}
        options |= {"approved": approved, "in_a_turn": True}
        step = execute_tool(self.toolbox, name, call["function"]["arguments"], **options)
        turn.shown |= context.sources.shown
        turn.add_step(step, context.quoted)
        turn.emit("tool_result", turn.outcome(step), step=step)

    def finish(self) -> None:
        """Remove the checkpoint. Call it in the transaction that stores the answer."""
        if not self._checkpoints.finish(self._checkpoint):
            self._save()  # which only the turn's owner gets past
            self._checkpoints.delete(self._checkpoint.id)
        for checkpoint in self._overtaken:
            self._checkpoints.finish(checkpoint)

    def fail(self) -> None:
        """Keep the checkpoint as it was last stored, so that the turn can be resumed."""
        with self.turn.memory.stores.transaction():
            for stored in self._checkpoints.all(self.turn.thread_id):
                if stored.owner == self._checkpoint.owner:
                    stored.has_failed = True
                    self._checkpoints.save(stored)

    def give_up(self) -> None:
        """Remove the checkpoint of a turn that cannot go on."""
        self._checkpoints.delete(self._checkpoint.id)

    def _next_call(self) -> Json | None:
        return next(iter(self.turn.rounds[-1].calls_left), None)

    def _skip(self, call: Json, reason: str) -> None:
        self.turn.add_step(self._log_error(call, NOT_RUN.format(reason)))
        self._save()

    def _log_error(self, call: Json, error: str) -> Step:
        function = call["function"]
        context = self.turn.tool_context()
        return log_call(self.turn.memory, function["name"], function["arguments"], context, call["id"], error=error)

    def _save(self) -> None:
        turn = self.turn
        checkpoint = self._checkpoint
        new_rounds = turn.rounds[len(checkpoint.rounds) :]
        has_echoes = any(words_from_prompt(text_of_round(round.message), turn.sources) for round in new_rounds)
        has_new_message = list(turn.messages) != checkpoint.message_ids
        checkpoint.rounds = [self._saved(round) for round in turn.rounds]
        checkpoint.replies = dict(turn.replies)
        checkpoint.message_ids = list(turn.messages)
        with turn.memory.stores.transaction() if has_echoes or has_new_message else nullcontext():
            stored = self._checkpoints.save(checkpoint)
            if stored is None or has_new_message:
                turn.memory.scope.check(turn.sources)  # the checkpoint may have gone with a forgotten request
            if stored is checkpoint and has_echoes:
                self._checkpoints.link(checkpoint, turn.sources)
            if stored is checkpoint and has_new_message:
                self._checkpoints.link_reply(checkpoint)
            if stored is not checkpoint and (stored or self._checkpoints.is_answered(checkpoint)):
                raise StorageError(
                    f"Another caller has resumed this turn of thread {turn.thread_id!r}, so it stops here. "
                    "Look for its answer in the thread."
                )
            if stored is None and (checkpoint.approved or checkpoint.status == "waiting"):
                raise ForgottenError("This turn's checkpoint has been removed, so it cannot wait or use an approval.")

    def _saved(self, round: Round) -> SavedRound:
        memory = self.turn.memory
        saved = SavedRound(round.message, [step.log_id for step in round.steps])
        for log_id in saved.log_ids:
            quoted = [hit.id for hit in self.turn.quoted.get(log_id, [])]
            if ids := [id for id in quoted if memory.kind_of(id) is memory.knowledge_base]:
                saved.passage_ids[log_id] = ids
        return saved

    # Asking the user

    def _follows_a_question(self) -> bool:
        """Say whether the next call was written before the model could know the reply to a question of its own."""
        round = self.turn.rounds[-1]
        made = round.message["tool_calls"][: len(round.steps)]
        return any(call["function"]["name"] == ASK_USER for call in made)

    def _open_question(self) -> Step | None:
        last = self.turn.steps[-1] if self.turn.steps else None
        is_open = last and last.name == ASK_USER and not last.error and last.log_id not in self.turn.replies
        return last if is_open else None

    def _wait_for_reply(self, question: Step) -> Ending:
        turn = self.turn
        if self._checkpoint.status != "waiting":
            self._checkpoint.status = "waiting"
            self._checkpoint.question = question.result
            with turn.memory.stores.transaction():
                self._store_message(question.result, "assistant", turn.sources)
                turn.memory.scope.origins.drop_records([question.log_id])  # the log has the question too
                turn.memory.scope.origins.add(question.log_id, turn.sources.origin)
                self._save()
        turn.finish_stream(question.result)
        turn.emit("answer", question.result, turn.llm.replayed, ids=list(turn.messages)[-1:])
        return Ending("waiting", question.result)

    def take_reply(self, text: str) -> None:
        """Give a waiting turn the user's next message. It answers a question, and never approves a call."""
        self._store_message(text, "user")
        if self._checkpoint.pending_id:
            self.deny(f"The user wrote instead: {text}", all_waiting=True)
            return
        for question in self.turn.steps[-1:]:
            self.turn.replies[question.log_id] = text
        self._stop_waiting()

    def _store_message(self, text: str, role: str, sources: Sequence[str] = ()) -> None:
        id = self.turn.memory.write_conversational_memory(text, role, self.turn.thread_id, sources=sources)
        self.turn.messages[id] = self.turn.memory.conversation.get(id).content

    def _stop_waiting(self) -> None:
        self._checkpoint.status = "running"
        self._checkpoint.question = ""
        self._checkpoint.pending_id = None
        self._save()

    # Approval

    def _needs_approval(self, call: Json) -> bool:
        if self._checkpoint.approved or self._checkpoint.pending_id:
            return not self._checkpoint.approved
        try:
            tool = self.toolbox.get(call["function"]["name"])
            if tool.needs_approval:
                tool.check(parse_arguments(call["function"]["arguments"]))
        except Exception:  # a tool's own validators may raise anything
            return False  # `execute_tool` will report this same error, so nobody need be asked
        return tool.needs_approval

    def _wait_for_approval(self, call: Json) -> Ending:
        checkpoint = self._checkpoint
        checkpoint.status = "waiting"
        checkpoint.pending_id = checkpoint.pending_id or f"approval-{secrets.token_hex(8)}"
        function = call["function"]
        pending = PendingCall(checkpoint.pending_id, function["name"], parse_arguments(function["arguments"]) or {})
        checkpoint.question = f"I need approval to call {pending}."
        self._save()
        return Ending("waiting", checkpoint.question, pending)

    def approve(self) -> None:
        """Let the waiting call run, once."""
        for call in self.turn.rounds[-1].calls_left[:1]:
            self.toolbox.get(call["function"]["name"])  # an approval must not be spent where the tool is missing
        self._checkpoint.approved = True
        self._stop_waiting()

    def deny(self, reason: str, all_waiting: bool = False) -> None:
        """Tell the model that the waiting call was refused. The calls that it had planned after it are not made."""
        self._end_duplicates(all_waiting)
        refused, *later = self.turn.rounds[-1].calls_left
        self.turn.add_step(self._log_error(refused, f"This call was denied, so it was not run. {reason}".strip()))
        for call in later:
            self._skip(call, "an earlier call was denied")
        self._stop_waiting()

    def _end_duplicates(self, all_waiting: bool) -> None:
        """End the thread's other turns that wait for the same call, or are on their way to it after a double submit."""
        turn = self.turn
        for other in self._checkpoints.all(turn.thread_id):
            if other.id == self._checkpoint.id:
                continue
            if (call := other.pending) and (all_waiting or _is_same(call, self._checkpoint.pending)):
                context = ToolContext(turn.thread_id, request_id=other.id)
                log_call(turn.memory, call.name, call.arguments, context, None, error=NOT_RUN.format("it was denied"))
                self._checkpoints.delete(other.id)
            elif other.status == "running" and other.query == turn.query and not other.approved:
                self._checkpoints.delete(other.id)

    # Resuming

    def restore(self, checkpoint: Checkpoint) -> None:
        """Bring the turn to where a checkpoint left it, and close any call that was under way."""
        turn = self.turn
        memory = turn.memory
        self._checkpoint = checkpoint
        messages = memory.conversation.find_many(checkpoint.message_ids)
        turn.query = checkpoint.query
        turn.request_id = checkpoint.id
        turn.messages.update({id: messages[id].content for id in checkpoint.message_ids if id in messages})
        turn.replies = dict(checkpoint.replies)

        log = {entry.id: entry for entry in memory.tool_log.all(checkpoint.thread_id)}
        for saved in checkpoint.rounds:
            steps = [_step(log[id]) if id in log else _forgotten_step(id) for id in saved.log_ids]
            turn.rounds.append(Round(saved.message))
            for step in steps:
                passages = memory.find_many(saved.passage_ids.get(step.log_id, []), shared=True).values()
                turn.add_step(step, [Hit(each.id, each.text, 0.0, each.metadata) for each in passages])
        if checkpoint.call_started and (call := self._next_call()):
            self._close(call, list(log.values()), datetime.fromisoformat(checkpoint.call_started))
        if checkpoint.status == "paused":
            checkpoint.status = "running"
        self._save()

    def _close(self, call: Json, log: list[ToolLogEntry], started: datetime) -> None:
        """The process may have died just after logging the result. Otherwise nobody knows how far the tool got."""
        known = {step.log_id for step in self.turn.steps}
        new = [entry for entry in log if entry.created_at >= started and entry.id not in known]
        logged = [entry for entry in new if (entry.call_id, entry.tool) == (call["id"], call["function"]["name"])]
        step = _step(logged[0]) if logged else self._log_error(call, CUT_OFF)
        self.turn.add_step(step)
        self._checkpoint.call_started = None
        self._checkpoint.approved = False
        if step.error:
            self.turn.warn(f"{step}: {step.error}")


def _is_same(one: PendingCall, other: PendingCall | None) -> bool:
    return other is not None and (one.name, one.arguments) == (other.name, other.arguments)


def _step(entry: ToolLogEntry) -> Step:
    arguments = entry.arguments if isinstance(entry.arguments, dict) else {}
    return Step(entry.tool, arguments, entry.result, entry.error, entry.id)


def _forgotten_step(log_id: str) -> Step:
    return Step("a tool", {}, "", "It was forgotten.", log_id)
