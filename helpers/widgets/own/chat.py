"""A chat with your own agent, beside what each message makes it store, recall and send."""

import threading
import traceback
from collections.abc import Collection
from itertools import count

from ...checks import check_name, check_text
from ...errors import InvalidInputError
from ...views.markup import Html, counted, fold, join, muted, problem, prose, tag, verbatim
from ..panel import Pane, Panel, button, column, row, set_visible, update_panels
from ..question import QuestionBox
from ..trace import TracePanel
from ..transcript import bubble
from .storage import Record, Storage
from .turn import NO_ANSWER, OwnAgent, Turn, run_turn
from .views import brief_html, marks, no_model_html

MESSAGES_SHOWN = 20
INVITATION = "Type a sentence of your own. What your agent stores, recalls and sends appears here, even with no model."
HIDDEN = "The last turn is hidden. It used a record that was forgotten or edited."


class OwnChatPanel(Panel):
    """What `ChatPanel` gives for your own agent."""

    def __init__(self, agent: OwnAgent, thread_id: str = "chat") -> None:
        super().__init__()
        self._agent = agent
        self._storage = Storage(agent)
        self._first_thread = self._thread_id = check_name(thread_id, "thread_id")
        self.results: list[Turn] = []
        self._current: list[Turn] = []  # those that quote nothing forgotten
        self._messages: list[Record] = []  # of the thread, as it was last drawn
        self._busy = threading.Lock()

        self._past = Pane()
        self._brief = Pane()
        self._trace = TracePanel([])
        self._box = QuestionBox("Send", self._guarded(self._send))
        self._new_thread = button("New thread")
        self._step_through = button("Step through")
        self._transcript = column(column(self._past, self._problem), css="transcript")
        self._chat = row(column(self._transcript, css="main"), column(self._brief, css="brief"), css="split")
        self._on_click(self._new_thread, self._start_a_thread)
        self._on_click(self._step_through, lambda: self._show_trace(self._trace.widget.layout.display == "none"))
        self._draw()
        self._lay_out(self._chat, self._trace.widget, row(*self._box.controls, self._new_thread, self._step_through))

    def ask(self, query: str) -> Turn:
        """Run one turn, as if it had been typed. With no model, the turn's `answer` is None."""
        query = check_text(query, "The message")
        if not self._busy.acquire(blocking=False):
            raise InvalidInputError("This panel is still answering. Wait for it.")
        try:
            self._show_waiting(query)
            turn = run_turn(self._agent, query, self._thread_id)
            self.results.append(turn)
            self._current.append(turn)
            return turn
        finally:
            self._busy.release()
            self._box.button.disabled = self._new_thread.disabled = False
            self._draw()
            update_panels()  # the agent may have forgotten something
            self._update_copies()

    def _send(self) -> None:
        if self._busy.locked() or not (query := self._box.take()):
            return
        stored_before = self._messages
        try:
            self.ask(query)
        except Exception:
            if self._messages == stored_before:  # it failed before it was stored, so it goes back
                self._box.text.value = query
            raise

    def _start_a_thread(self) -> None:
        used = {self._thread_id, *(each.fields.get("thread_id") for each in self._storage.read("conversation"))}
        names = (f"{self._first_thread}-{number}" for number in count(2))
        self._thread_id = next(name for name in names if name not in used)
        self._draw()

    # What the panel shows

    def _draw(self) -> None:
        """Draw the thread from what memory holds now, and the last turn beside it."""
        stored = self._storage.read("conversation")
        self._messages = [message for message in stored if message.is_in_thread(self._thread_id)]
        last = self.results[-1] if self.results and self.results[-1].thread_id == self._thread_id else None
        is_hidden = last is not None and not any(turn is last for turn in self._current)
        if last is None or is_hidden:
            self._past.show(self._title(stored), self._bubbles())
            self._brief.show(muted(HIDDEN if is_hidden else INVITATION))
        else:
            self._past.show(self._title(stored), self._bubbles(), _unstored(last), no_model_html(last))
            self._brief.show(brief_html(last))
        self._trace.show(self._current)
        self._step_through.disabled = not self._current
        self._show_trace(False)

    def _title(self, stored: list[Record]) -> Html:
        title = f"Thread: {self._thread_id}"
        if any("thread_id" not in message.fields for message in stored):
            title = "This agent keeps one conversation, and has no threads."
        if (unshown := len(self._messages) - MESSAGES_SHOWN) > 0:
            title += f" ({counted(unshown, 'earlier message')} not shown)"
        return tag("div", muted(title), style="margin-bottom:8px")

    def _bubbles(self) -> Html:
        footers = {turn.messages[-1]: marks(turn) for turn in self.results if turn.messages and turn.answer}
        return join(
            bubble(message.fields.get("role", ""), prose(message.text), tag("div", footers.get(message)))
            for message in self._messages[-MESSAGES_SHOWN:]
            if message.text != NO_ANSWER
        )

    def _show_waiting(self, query: str) -> None:
        self._box.button.disabled = self._new_thread.disabled = self._step_through.disabled = True
        self._show_trace(False)
        self._problem.show()
        self._brief.show()
        self._past.show(
            self._bubbles(), bubble("user", prose(query)), bubble("assistant", muted("Your agent is working…"))
        )

    def _show_trace(self, is_shown: bool) -> None:
        set_visible(self._trace.widget, is_shown)
        set_visible(self._chat, not is_shown)
        self._step_through.description = "Back to the chat" if is_shown else "Step through"

    def _explain(self, error: Exception) -> Html:
        """Return the error, with the last line of the agent's own code that ran."""
        packages = {each.__module__.partition(".")[0] for each in type(self._agent).__mro__}
        place = None
        for frame, line in traceback.walk_tb(error.__traceback__):
            module = frame.f_globals.get("__name__", "")
            if module.partition(".")[0] in packages:
                file = "this notebook" if module == "__main__" else f"{module.replace('.', '/')}.py"
                place = f"Your agent stopped in {frame.f_code.co_qualname}, at line {line} of {file}."
        if place is None:
            return super()._explain(error)
        advice = " If the fault is in that function, or in what it was given, mend it and send your message again."
        whole = fold("Traceback", verbatim("".join(traceback.format_exception(error))))
        return join(problem(error), tag("div", tag("b", place), advice), whole)

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        if self._busy.locked() or not (self._messages or self._current):
            return False
        stored = set(self._storage.everything())
        kept = [turn for turn in self._current if turn.quoted <= stored]
        if len(kept) == len(self._current) and stored.issuperset(self._messages):
            return False
        self._current = kept
        self._draw()
        return True

    def _static(self) -> Html:
        if not self.results:
            return join(self._past.content, muted("Run this cell in JupyterLab to chat with your agent."))
        half = "display:inline-block;vertical-align:top;box-sizing:border-box;width:50%"
        return join(
            tag("div", self._past.content, style=f"{half};padding-right:20px"),
            tag("div", self._brief.content, style=half),
        )

    def __repr__(self) -> str:
        return f"<ChatPanel: thread {self._thread_id!r}, {counted(len(self.results), 'turn')}>"


def _unstored(turn: Turn) -> Html | None:
    """Return the bubbles of a turn that stored no message, such as one that forgot something."""
    if turn.messages:
        return None
    answer = turn.answer and bubble("assistant", prose(turn.answer), tag("div", marks(turn)))
    return join(bubble("user", prose(turn.query)), answer, tag("div", muted("These messages were not stored.")))
