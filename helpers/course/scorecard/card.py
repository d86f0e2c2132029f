"""The scorecard as a plot, with the questions whose verdict a lesson changed."""

from dataclasses import dataclass
from statistics import mean

from IPython.display import display

from ...views.markup import BLUE, GREEN
from ...views.tables import table
from ...widgets.figure import FAINT, INK, Plot, finish, new_axes
from ..building.folder import student_folder
from ..building.pieces import FILES
from .scoring import Result, score


@dataclass(frozen=True, repr=False)
class Scorecard:
    """The results of the student's agent after each lesson so far."""

    results: dict[str, list[Result]]

    @property
    def passed(self) -> dict[str, int]:
        """How many questions passed after each lesson."""
        return {lesson: sum(result.passed for result in results) for lesson, results in self.results.items()}

    def changes(self) -> list[dict[str, str]]:
        """Return the questions that the latest lesson won or lost."""
        *earlier, latest = self.results.values()
        if not earlier:
            return [{"question": result.question, "now": result.verdict} for result in latest if result.passed]
        pairs = zip(earlier[-1], latest, strict=True)
        changed = [(before, now) for before, now in pairs if before.passed != now.passed]
        return [{"question": now.question, "before": before.verdict, "now": now.verdict} for before, now in changed]

    def plot(self) -> Plot:
        """Draw the score and the cost after each lesson, with room for the lessons that are still to come."""
        lessons = list(self.results)
        total = len(self.results[lessons[-1]])
        figure, axes = new_axes(3.2)
        axes.remove()
        left, right = figure.subplots(1, 2)

        left.bar(list(FILES), total, color=FAINT, alpha=0.4)
        left.bar_label(left.bar(lessons, list(self.passed.values()), color=GREEN), color=INK)
        left.set_title(f"Questions passed, of {total}", color=INK, loc="left")

        sent = [round(mean(result.tokens for result in results)) for results in self.results.values()]
        new = [round(mean(result.new_tokens for result in results)) for results in self.results.values()]
        right.bar(list(FILES), 0)
        right.bar(lessons, sent, color=FAINT, label="sent")
        right.bar(lessons, new, color=BLUE, label="not in a cache")
        right.set_title("Tokens for each question", color=INK, loc="left")
        right.margins(y=0.25)
        right.legend(frameon=False, labelcolor=INK, ncols=2, loc="upper left")

        for each in (left, right):
            each.spines[:].set_visible(False)
            each.tick_params(length=0, colors=INK)
            each.set_xlabel("after lesson", color=INK)
        left.set_yticks([])
        title = f"After lesson {lessons[-1]}, your agent passes {self.passed[lessons[-1]]} of {total} questions."
        return finish(figure, title, f"A prompt has {sent[-1]:,} tokens on average, and {new[-1]:,} of them are new.")

    def _ipython_display_(self) -> None:
        display(self.plot())
        if changes := self.changes():
            display(table(changes))

    def __repr__(self) -> str:
        return f"<Scorecard: {self.passed}>"


def scorecard(lesson: str) -> Scorecard:
    """Score the student's agent as it is after each lesson up to this one, such as "03". No model is called."""
    student_folder(lesson)
    return Scorecard({number: score(number) for number in FILES if number <= lesson})
