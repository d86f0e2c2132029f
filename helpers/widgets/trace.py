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
from .own.turn import Turn
from .own.views import view_of_turn
from .panel import Pane, Panel, button, column, row, set_options, set_visible
from .steps import TraceView, view_of_result

Result = AgentResult | Turn  # of the package's agent, or of your own


class TracePanel(Panel):
    """Shows a turn one step at a time."""

    def __init__(self, results: Result | Sequence[Result]) -> None:
        """Open on one turn's result, or on the last of several."""
        super().__init__()
        self._results: list[Result] = []
        self._view: TraceView | None = None  # of the turn that is open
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

    def show(self, results: Result | Sequence[Result]) -> None:
        """Replace the turns on offer, and open the last."""
        given: Sequence[Any] = results if isinstance(results, list | tuple) else [results]
        self._results = [_check(each) for each in given]
        queries = [isolated(one_line(result.query, 60)) for result in self._results]
        turns = [(f"Turn {n + 1}: {query}", n) for n, query in enumerate(queries)]
        set_options(self._turns, turns, len(turns) - 1)
        set_visible(self._turns, len(turns) > 1)
        self._open_turn()
        self._update_copies()

    def _open_turn(self) -> None:
        view = self._view = None if self._turns.index is None else _view_of(self._results[self._turns.index])
        self._summary.show(view.summary if view else muted("There is no turn to show yet."))
        self._download.show(view and _download_link(view))
        steps = [(f"{step.indent}{n + 1}. {step.title}", n) for n, step in enumerate(view.steps if view else [])]
        set_options(self._steps, steps)
        self._steps.rows = min(max(len(steps), 2), 14)
        self._open_step()

    def _open_step(self) -> None:
        steps = self._view.steps if self._view else []
        number = self._steps.index
        self._back.disabled = not number
        self._next.disabled = number in (None, len(steps) - 1)
        if number is not None and number < len(steps):
            self._step.show(tag("div", steps[number].line), steps[number].details)
        else:
            self._step.show()

    def _move(self, by: int) -> None:
        self._steps.index = min(max(self._steps.index + by, 0), len(self._steps.options) - 1)

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        """Drop the turns that show one of these records. A result does not know its memory, so it cannot look there."""
        if not ids:
            return False
        kept = [each for each in self._results if _view_of(each).ids.isdisjoint(ids)]
        if len(kept) == len(self._results):
            return False
        self.show(kept)
        if not kept:
            self._summary.show(muted("This trace is hidden. It used a record that has been forgotten or edited."))
        return True

    def _static(self) -> Html:
        return self._view.html() if self._view else join(self._summary.content)

    def __repr__(self) -> str:
        return f"<TracePanel: {counted(len(self._steps.options), 'step')}>"


def _check(result: Any) -> Result:
    if isinstance(result, str):
        raise InvalidInputError(
            "An answer has no trace. For your own agent, pass what ChatPanel(agent).ask(...) returns."
        )
    return result if isinstance(result, Turn) else check_result(result)


def _view_of(result: Result) -> TraceView:
    return view_of_turn(result) if isinstance(result, Turn) else view_of_result(result)


def _download_link(view: TraceView) -> Html:
    address = f"data:text/html;base64,{base64.b64encode(view.page().encode()).decode()}"
    return Html(f'<a class="download" download="trace.html" href="{address}">Download as HTML</a>')


def save_trace(result: Result, path: str | os.PathLike[str]) -> Path:
    """Write a turn's trace as one HTML file that needs nothing else. It holds the whole prompt, so share with care."""
    page = _view_of(_check(result)).page()
    try:
        Path(path).write_text(page, encoding="utf-8")
    except (OSError, TypeError) as error:
        raise InvalidInputError(f"Cannot save the trace as {path} ({error}). Choose another path.") from None
    return Path(path)
