"""A chat with an agent, beside what the chat does to its context window and its memory."""

import threading
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from ..agent.loop import Agent
from ..agent.prompt import ContextUsage, build_prompt
from ..agent.results import AgentResult, Event
from ..checks import check_name, check_text
from ..errors import HelpersError, InvalidInputError, ModelError, NoModelError
from ..memory.checkpoints import PendingCall
from ..models.chat import Progress
from ..views.markup import Html, counted, dot, heading, join, muted, prose, tag
from ..views.results import LONG_CALL, pending_html
from ..views.trace import STAGES, title_of
from ..views.usage import usage_html
from .approval import ApprovalBox
from .changes import Snapshot
from .failures import failure_after_calls_html, no_model_html, unsent_prompt_html
from .own.chat import OwnChatPanel
from .own.turn import OwnAgent
from .panel import Pane, Panel, button, column, row, set_visible, update_panels
from .question import QuestionBox, run_in_background
from .thread import read_stored_thread
from .trace import TracePanel
from .transcript import ChatTurn, asides_html, bubble, transcript_html
from .watchlist import Watchlist, ids_shown_in

EARLIER_MESSAGES = 20  # shown from a thread that already has some, and added by each "Show earlier messages"
STOPPING = "Stopping. The turn ends as soon as the model's server, or a running tool, sends anything."
UNFINISHED = "This turn has no answer yet. Resume goes on with it, and repeats no call."


class StoppedError(HelpersError):
    """The user pressed Stop."""


class ChatPanel(Panel):
    """Holds a streaming chat in one thread, and shows each turn's context window, steps and changes to memory."""

    def __new__(cls, agent: Agent | OwnAgent, thread_id: str = "chat") -> Any:
        """Give an agent that you wrote yourself a panel of its own."""
        if isinstance(agent, OwnAgent) and not isinstance(agent, Agent):
            return OwnChatPanel(agent, thread_id)
        return super().__new__(cls)

    def __init__(self, agent: Agent, thread_id: str = "chat") -> None:
        super().__init__()
        self._agent = check_agent(agent)
        self._memory = agent.memory
        self._thread_id = check_name(thread_id, "thread_id")
        self.results: list[AgentResult] = []
        self._turns: list[ChatTurn] = []
        self._thread = read_stored_thread(self._memory, self._thread_id)  # as it was last drawn
        self._unshown_ids = [message.id for message in self._thread.messages[:-EARLIER_MESSAGES]]
        self._watchlist = Watchlist(self._memory)  # of the records that its turns show
        self._busy = threading.Lock()
        self._stopping = threading.Event()

        self._past = Pane()
        self._arriving = Pane()
        self._context = Pane()
        self._steps = Pane()
        self._changes = Pane()
        self._earlier = button("Show earlier messages")
        self._approval = ApprovalBox(lambda *decision: self._guarded(partial(self._decide, *decision))())
        self._resume = button("Resume", "primary")
        why_resume = Pane()
        why_resume.show(muted(UNFINISHED))
        self._unfinished = row(self._resume, why_resume)
        self._box = QuestionBox("Send", self._guarded(self._send))
        self._stop = button("Stop")
        self._step_through = button("Step through")
        self._trace = TracePanel([])
        next_steps = (self._problem, self._unfinished, self._approval.widget)
        bubbles = column(self._earlier, self._past, self._arriving, *next_steps)
        self._transcript = column(bubbles, css="transcript")
        self._side = column(self._context, self._steps, self._changes, css="side")
        controls = row(*self._box.controls, self._stop, self._step_through)

        self._on_click(self._earlier, self._show_earlier)
        self._resume.on_click(lambda _: self._start_to_resume())
        self._on_click(self._stop, self._ask_to_stop)
        self._on_click(self._step_through, lambda: self._show_trace(self._trace.widget.layout.display == "none"))
        self._set_busy(False)
        self._show_trace(False)
        self._show_thread()
        self._show_thread_usage()
        self._lay_out(row(column(self._transcript, self._trace.widget, controls, css="main"), self._side, css="split"))
        if agent.llm.needs_warming:  # the local model reads its fixed prompts while the user types
            run_in_background(self._guarded(partial(agent.warm, self._thread_id)))

    def ask(self, query: str) -> AgentResult:
        """Run one turn, as if it had been typed."""
        query = check_text(query, "The message")
        return self._run(partial(self._agent.call_agent, query, self._thread_id), query)

    def _send(self) -> None:
        if self._busy.locked() or not (query := self._box.take()):
            return
        stored_before = self._memory.conversation.recent(self._thread_id, 1)
        try:
            self.ask(query)
        except Exception:
            if self._thread.messages[-1:] == stored_before:  # it failed before it was stored, so it goes back
                self._box.text.value = query
            raise

    def _start_to_resume(self) -> None:
        if self._unfinished.layout.display != "none":  # or this is the second click of a double click
            set_visible(self._unfinished, False)
            run_in_background(self._guarded(lambda: self._run(partial(self._agent.resume, self._thread_id))))

    def _decide(self, pending: PendingCall, reason: str | None) -> None:
        if reason is None:
            self._run(partial(self._agent.approve, self._thread_id, call_id=pending.id))
        else:
            self._run(partial(self._agent.deny, self._thread_id, reason, call_id=pending.id))

    # One turn

    def _run(self, call: Callable[..., AgentResult], query: str | None = None) -> AgentResult:
        if not self._busy.acquire(blocking=False):
            raise InvalidInputError("This panel is still answering. Wait for it, or press Stop.")
        try:
            self._stopping.clear()
            self._set_busy(True)
            self._show_trace(False)
            set_visible(self._side, True)
            self._step_through.disabled = True  # the trace would hide the answer, and any error
            self._approval.show(None)
            self._problem.show()
            set_visible(self._unfinished, False)
            return self._take_turn(call, query)
        finally:
            self._busy.release()
            self._arriving.show()
            self._set_busy(False)
            update_panels()  # the agent may have forgotten something
            self._update_copies()

    def _take_turn(self, call: Callable[..., AgentResult], query: str | None) -> AgentResult:
        turn = ChatTurn(Watchlist(self._memory))
        self._turns.append(turn)
        self._past.show(self._past.content, query and bubble("user", prose(query)))
        self._show_arriving()
        self._steps.show()
        self._changes.show()
        before = Snapshot(self._memory)
        try:
            turn.result = call(on_text=self._hear_text, on_event=self._hear_event, on_progress=self._hear_progress)
            self.results.append(turn.result)
            return turn.result
        finally:
            changes = before.changes()
            self._changes.show(heading("What it changed in memory"), changes.brief())
            turn.watchlist.add(changes.shown_ids())
            latest = self._memory.conversation.recent(self._thread_id, 2)
            turn.last_message_id = next((each.id for each in reversed(latest) if each.id != turn.answer_id), None)
            turn.has_ended = True
            self._show_thread()

    def _hear_text(self, piece: str) -> None:
        self._stop_if_asked()
        self._turns[-1].text += piece
        self._show_arriving()

    def _hear_progress(self, progress: Progress) -> None:
        turn = self._turns[-1]
        if not turn.has_ended and not turn.text:
            self._stop_if_asked()
            self._show_arriving(progress)

    def _hear_event(self, event: Event) -> None:
        turn = self._turns[-1]
        if event.kind == "model":
            request = self._memory.conversation.recent(self._thread_id, 1)  # it is stored by now, but no event names it
            turn.watchlist.add(message.id for message in request)
            self._stop_if_asked()
        if event.kind == "aside":
            turn.text = ""
        turn.events.append(event)
        turn.watchlist.add(ids_shown_in(event))
        if event.kind in ("model", "tool_call"):  # by now its message is stored, and so is each earlier call
            self._show_transcript()
        if prompt := event.details.get("prompt"):
            self._show_usage("Context window", prompt.demand if event.kind == "compact" else prompt.usage)
        shown = [each for each in turn.events if each.kind not in ("tool_result", "aside")]
        self._steps.show(heading("This turn"), (_step(each) for each in shown))
        self._show_arriving()

    def _ask_to_stop(self) -> None:
        if self._busy.locked():
            self._stopping.set()
            self._stop.disabled = True
            self._show_arriving()
            self._agent.pause(self._thread_id)  # a reply with no text must not go on to run its tools

    def _stop_if_asked(self) -> None:
        if self._stopping.is_set():
            raise StoppedError("The answer was stopped. Your message is stored, and the answer is not.")

    # What the panel shows

    def _explain(self, error: Exception) -> Html:
        if isinstance(error, NoModelError):
            events = [event for turn in self._turns[-1:] if not turn.is_outdated for event in turn.events]
            return join(no_model_html(error), unsent_prompt_html(events))
        if isinstance(error, ModelError) and self._thread.has_calls_but_no_answer:
            return failure_after_calls_html(error)
        return super()._explain(error)

    def _show_transcript(self) -> None:
        """Draw the messages and the calls, from what memory holds now."""
        self._thread = read_stored_thread(self._memory, self._thread_id)
        unshown = set(self._unshown_ids)
        self._unshown_ids = [message.id for message in self._thread.messages if message.id in unshown]
        count = len(self._unshown_ids)
        notice = tag("div", muted(f"{counted(count, 'earlier message')} not shown"), style="margin-bottom:8px")
        self._past.show(notice if count else None, transcript_html(self._thread, self._turns, set(self._unshown_ids)))
        set_visible(self._earlier, count)

    def _show_thread(self) -> None:
        """Draw the transcript, what the thread waits for, and the traces."""
        self._show_transcript()
        if self._turns and not self._turns[-1].has_ended:  # the running turn is not one to resume
            return
        self._approval.show(self._thread.pending)
        set_visible(self._unfinished, self._thread.can_resume)
        self._show_trace(False)
        current = [turn for turn in self._turns if not turn.is_outdated]
        self._watchlist = Watchlist(self._memory)
        for turn in reversed(current):
            self._watchlist.include(turn.watchlist)
        traced = [turn.result for turn in current if turn.result]
        self._trace.show(traced)
        self._step_through.disabled = not traced

    def _show_earlier(self) -> None:
        self._unshown_ids = self._unshown_ids[:-EARLIER_MESSAGES]
        self._show_thread()

    def _show_arriving(self, progress: Progress | None = None) -> None:
        turn = self._turns[-1]
        doing = title_of(turn.events[-1]) if turn.events else "Read memory"
        if progress and progress.read < progress.total:
            doing = f"The model has read {progress.read:,} of {progress.total:,} tokens"
        content = prose(turn.text, " ▌") if turn.text else muted(f"{doing}…")
        stopping = tag("div", tag("b", STOPPING)) if self._stopping.is_set() else None
        self._arriving.show(asides_html(turn), bubble("assistant", content, stopping))

    def _show_thread_usage(self) -> None:
        """Show the room that the stored thread takes. The rest of a prompt depends on the next message."""
        sections = self._memory.recaller.read_thread("", self._thread_id, ())
        usage = build_prompt(self._agent.llm, "", "", sections).demand
        parts = {section.kind: usage.parts[section.kind] for section in sections}
        self._show_usage("Context window: this thread alone, so far", ContextUsage(parts, usage.window))

    def _show_usage(self, title: str, usage: ContextUsage) -> None:
        self._context.show(muted(title), usage_html(usage))

    def _show_trace(self, is_shown: bool) -> None:
        """Put the trace in the transcript's place, or the other way round. Below it, it would be off the screen."""
        set_visible(self._trace.widget, is_shown)
        set_visible(self._transcript, not is_shown)
        needs_room = len(str(self._thread.pending or "")) > LONG_CALL
        set_visible(self._side, not (is_shown or needs_room))
        self._step_through.description = "Back to the chat" if is_shown else "Step through"

    def _set_busy(self, is_busy: bool) -> None:
        # Both buttons stay in their places, or a double click on Send would land on Stop.
        self._box.button.disabled = is_busy
        self._stop.disabled = not is_busy

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        if self._busy.locked():  # the turn checks when it ends
            return False
        has_changed = self._thread != read_stored_thread(self._memory, self._thread_id)
        if not (has_changed or self._watchlist.is_outdated(ids)):
            return False
        current = [turn for turn in self._turns if not turn.is_outdated]
        first = next((n for n, turn in enumerate(current) if turn.watchlist.is_outdated(ids)), len(current))
        outdated = current[first:]  # a later turn's prompt can quote an earlier turn
        for turn in outdated:
            turn.is_outdated = True
        if outdated:
            self._steps.show(muted("The last turn's steps are hidden. It used a record that was forgotten or edited."))
            self._changes.show()
        self._problem.show()  # it may quote a prompt, or tell of a turn that has since gone on
        self._show_thread()
        self._show_thread_usage()
        return True

    def _static(self) -> Html:
        transcript = self._past.content or muted("Run this cell in JupyterLab to chat with the agent.")
        waiting = self._thread.pending and pending_html(self._thread.pending)
        unfinished = muted("This turn has no answer yet.") if self._thread.can_resume else None
        side = (pane.content for pane in (self._context, self._steps, self._changes))
        half = "display:inline-block;vertical-align:top;box-sizing:border-box"
        return join(
            tag("div", transcript, waiting, unfinished, style=f"{half};width:58%;padding-right:20px"),
            tag("div", side, style=f"{half};width:42%"),
        )

    def __repr__(self) -> str:
        return f"<ChatPanel: thread {self._thread_id!r}, {counted(len(self.results), 'turn')}>"


def check_agent(agent: Agent) -> Agent:
    """Return the argument, having checked that it is an agent."""
    if not isinstance(agent, Agent):
        raise InvalidInputError(f"Expected an Agent, not a {type(agent).__name__}. Pass Agent(memory, llm).")
    return agent


def _step(event: Event) -> Html:
    chosen = muted(" agent-triggered") if event.trigger == "agent" else None
    return tag("div", dot(STAGES[event.kind][1]), title_of(event), chosen, style="font-size:14.5px")
