"""Switching kinds of memory off, to see what each one was doing for an answer."""

import threading
from collections.abc import Collection, Sequence
from typing import Self

import ipywidgets

from ..agent.loop import Agent
from ..agent.results import AgentResult, Event
from ..agent.system_prompt import MEMORY_KINDS
from ..checks import check_choice, check_name, check_text
from ..errors import InvalidInputError, NoModelError
from ..views.markup import AMBER, BLUE, Html, card, heading, join, muted, name_of, prose, tag
from ..views.results import result_html
from ..views.usage import usage_html
from .chat import check_agent
from .failures import no_model_html, unsent_prompt_html
from .panel import Pane, Panel, column, row
from .question import QuestionBox
from .watchlist import Watchlist, ids_shown_in


class MemorySwitches(Panel):
    """Asks one question twice: with all memory, and without the kinds that are switched off."""

    def __init__(self, agent: Agent, query: str = "", thread_id: str = "chat", without: Sequence[str] = ()) -> None:
        """`without` names the kinds of memory whose switches start off. Asking here stores nothing."""
        super().__init__()
        self._agent = check_agent(agent)
        self._thread_id = check_name(thread_id, "thread_id")
        names = [without] if isinstance(without, str) else without
        off = [check_choice(name, MEMORY_KINDS, "kind of memory") for name in names]
        self._watchlist = Watchlist(agent.memory)
        self.results: list[AgentResult] = []  # of the latest comparison: with all memory, and then without some
        self._busy = threading.Lock()
        self._switches = {
            kind: ipywidgets.ToggleButton(kind not in off, description=name_of(kind)) for kind in MEMORY_KINDS
        }
        self._box = QuestionBox("Ask both ways", self._guarded(self.compare), check_text(query, "query", blank=True))
        self._sides = Pane(), Pane()
        answers = row(*(column(side, css="main") for side in self._sides), css="split")
        hint = Pane()
        hint.show(muted("Click a kind of memory to switch it off, and ask again."))
        self._lay_out(hint, row(*self._switches.values()), row(*self._box.controls), self._problem, answers)

    def compare(self) -> Self:
        """Ask with all memory, and again without the kinds that are switched off."""
        query = check_text(self._box.text.value, "The question")
        off = [kind for kind, switch in self._switches.items() if not switch.value]
        if not off:
            raise InvalidInputError('Every kind of memory is on. Switch one off, or pass without=["conversation"].')
        if not self._busy.acquire(blocking=False):
            raise InvalidInputError("This panel is still answering. Wait for it.")
        try:
            self._box.button.disabled = True
            self.results = []
            self._watchlist = Watchlist(self._agent.memory)
            self._sides[1].show()
            self._answer_both(query, off)
        finally:
            self._box.button.disabled = False
            self._busy.release()
            self._update_copies()
        return self

    def _answer_both(self, query: str, off: list[str]) -> None:
        """Fill both sides. With no model, each shows its prompt, and the error is raised afterwards."""
        no_model = None
        for side, without in zip(self._sides, ([], off), strict=True):
            try:
                self.results.append(self._answer(side, query, without))
            except NoModelError as error:
                no_model = error
        if no_model:
            raise no_model

    def _explain(self, error: Exception) -> Html:
        return no_model_html(error) if isinstance(error, NoModelError) else super()._explain(error)

    def _answer(self, side: Pane, query: str, without: list[str]) -> AgentResult:
        title = heading(f"Without {', '.join(map(name_of, without))}" if without else "With all memory")
        colour = AMBER if without else BLUE
        pieces = []
        events: list[Event] = []

        def hear(piece: str) -> None:
            pieces.append(piece)
            side.show(title, card(prose("".join(pieces), " ▌"), colour=colour))

        hear("")
        try:
            result = self._agent.what_if(query, self._thread_id, without=without, on_text=hear, on_event=events.append)
        except NoModelError:
            side.show(title, unsent_prompt_html(events))
            raise
        except BaseException:
            side.show()
            raise
        finally:
            self._watchlist.add(id for event in events for id in ids_shown_in(event))
        side.show(title, result_html(result, colour), usage_html(result.prompt.usage))
        return result

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        if self._busy.locked() or not self._watchlist.is_outdated(ids):
            return False
        self.results = []
        self._watchlist = Watchlist(self._agent.memory)
        self._sides[0].show(muted("These answers used a record that has been forgotten or edited. Ask again."))
        self._sides[1].show()
        self._problem.show()
        return True

    def _static(self) -> Html:
        if not self.results:
            return muted("Run this cell in JupyterLab to ask with kinds of memory switched off.")
        half = "display:inline-block;vertical-align:top;box-sizing:border-box;width:50%;padding-right:16px"
        question = tag("div", tag("b", f"“{self.results[0].query}”"))
        return join(question, (tag("div", side.content, style=half) for side in self._sides))

    def __repr__(self) -> str:
        return f"<MemorySwitches: {' | '.join(repr(str(result)) for result in self.results) or 'not asked yet'}>"
