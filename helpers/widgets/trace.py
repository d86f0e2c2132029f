"""Stepping through a turn, and saving it as a page."""

import base64
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import ipywidgets

from ..agent.results import AgentResult
from ..errors import InvalidInputError
from ..text import one_line
from ..views.markup import Html, counted, isolated, join, muted, tag
from ..views.results import check_result
from ..views.trace import event_details, event_line, title_of, trace_html, trace_page, turn_summary
from .panel import Pane, Panel, button, column, row, set_options, set_visible
from .watchlist import ids_shown_in


class TracePanel(Panel):
    """Shows a turn one step at a time."""

    def __init__(self, results: AgentResult | Sequence[AgentResult]) -> None:
        """Open on one turn's result, or on the last of several."""
        super().__init__()
        self._results: list[AgentResult] = []
        self._turns = ipywidgets.Dropdown()
        self._steps = ipywidgets.Select()
        self._back = button("← Back")
        self._next = button("Next →", "primary")
        self._summary = Pane()
        self._download = Pane()
        self._step = Pane()
        self._lay_out(
            self._summary,
            row(self._back, self._next, self._turns, self._download),
            self._problem,
            row(column(self._steps, css="menu"), column(self._step, css="wide"), css="split"),
        )
        self._on_change(self._turns, self._open_turn)
        self._on_change(self._steps, self._open_step)
        self._on_click(self._back, lambda: self._move(-1))
        self._on_click(self._next, lambda: self._move(1))
        self.show(results)

    def show(self, results: AgentResult | Sequence[AgentResult]) -> None:
        """Replace the turns on offer, and open the last."""
        given: Sequence[Any] = results if isinstance(results, list | tuple) else [results]
        self._results = [check_result(each) for each in given]
        queries = [isolated(one_line(result.query, 60)) for result in self._results]
        turns = [(f"Turn {n + 1}: {query}", n) for n, query in enumerate(queries)]
        set_options(self._turns, turns, len(turns) - 1)
        set_visible(self._turns, len(turns) > 1)
        self._open_turn()
        self._update_copies()

    @property
    def _result(self) -> AgentResult | None:
        return None if self._turns.index is None else self._results[self._turns.index]

    def _open_turn(self) -> None:
        result = self._result
        self._summary.show(turn_summary(result) if result else muted("There is no turn to show yet."))
        self._download.show(result and _download_link(result))
        # The steps inside the loop are indented. A list would drop ordinary spaces.
        events = enumerate(result.trace if result else [])
        steps = [("\N{EM SPACE}" * bool(event.iteration) + f"{n + 1}. {title_of(event)}", n) for n, event in events]
        set_options(self._steps, steps)
        self._steps.rows = min(max(len(steps), 2), 14)
        self._open_step()

    def _open_step(self) -> None:
        trace = self._result.trace if self._result else []
        number = self._steps.index
        self._back.disabled = not number
        self._next.disabled = number in (None, len(trace) - 1)
        if number is not None and number < len(trace):
            self._step.show(tag("div", event_line(trace[number])), event_details(trace, number))
        else:
            self._step.show()

    def _move(self, by: int) -> None:
        self._steps.index = min(max(self._steps.index + by, 0), len(self._steps.options) - 1)

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        """Drop the turns that show one of these records. A result does not know its memory, so it cannot look there."""
        if not ids:
            return False
        kept = [each for each in self._results if not any(id in ids for e in each.trace for id in ids_shown_in(e))]
        if len(kept) == len(self._results):
            return False
        self.show(kept)
        if not kept:
            self._summary.show(muted("This trace is hidden. It used a record that has been forgotten or edited."))
        return True

    def _static(self) -> Html:
        return trace_html(self._result) if self._result else join(self._summary.content)

    def __repr__(self) -> str:
        return f"<TracePanel: {counted(len(self._steps.options), 'step')}>"


def _download_link(result: AgentResult) -> Html:
    address = f"data:text/html;base64,{base64.b64encode(trace_page(result).encode()).decode()}"
    return Html(f'<a class="download" download="trace.html" href="{address}">Download as HTML</a>')


def save_trace(result: AgentResult, path: str | os.PathLike[str]) -> Path:
    """Write a turn's trace as one HTML file that needs nothing else. It holds the whole prompt, so share with care."""
    page = trace_page(check_result(result))
    try:
        Path(path).write_text(page, encoding="utf-8")
    except (OSError, TypeError) as error:
        raise InvalidInputError(f"Cannot save the trace as {path} ({error}). Choose another path.") from None
    return Path(path)
