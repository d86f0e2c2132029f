"""A turn as the trace panel sees it, so that the panel need not know which kind of agent held it."""

from dataclasses import dataclass
from html import escape

from ..agent.results import AgentResult
from ..text import one_line
from ..views.markup import BLUE, LINE, Html, card, fold, frame, join, prose, tag
from ..views.trace import PAGE, event_details, event_line, title_of, turn_summary
from .watchlist import ids_shown_in


@dataclass(frozen=True)
class TraceStep:
    """One step: its title for a list, its first line, and all the rest."""

    title: str
    line: Html
    details: Html
    indent: str = ""


@dataclass(frozen=True)
class TraceView:
    """One turn, ready to be shown."""

    query: str
    summary: Html
    answer: Html
    steps: list[TraceStep]
    ids: set[str]  # of the records whose words it can show

    def html(self) -> Html:
        """Return every step, each of which opens at a click."""
        folds = (fold(step.line, tag("div", step.details, style="padding:0 0 10px 18px")) for step in self.steps)
        rows = (tag("div", each, style=f"border-top:{LINE};padding:2px 0") for each in folds)
        return join(self.summary, self.answer, rows)

    def page(self) -> str:
        """Return a whole document, which loads nothing and runs no script."""
        title = escape(one_line(self.query, 60)).encode("utf-8", "replace").decode()
        return PAGE.format(title=title, body=frame(self.html()))


def view_of_result(result: AgentResult) -> TraceView:
    """Return a turn of the package's agent as the steps of a trace."""
    steps = []
    for number, event in enumerate(result.trace):
        indent = "\N{EM SPACE}" * bool(event.iteration)  # inside the loop; a list would drop ordinary spaces
        steps.append(TraceStep(title_of(event), event_line(event), event_details(result.trace, number), indent))
    ids = {id for event in result.trace for id in ids_shown_in(event)}
    return TraceView(result.query, turn_summary(result), card(prose(result.answer), colour=BLUE), steps, ids)
