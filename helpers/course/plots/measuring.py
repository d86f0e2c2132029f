"""Lesson 12's plots: scores with their error bars, and evidence against the token budget."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from ...views.markup import BLUE
from ...widgets.figure import FAINT, INK, Plot, add_legend, finish, new_axes

ErrorBar = Callable[[Sequence[float]], tuple[float, float]]


def plot_error_bars(marks: Mapping[str, Sequence[float]], error_bar: ErrorBar) -> Plot:
    """Draw each method's mean mark as a dot, on the line that `error_bar` gives for its marks."""
    figure, axes = new_axes(0.7 + 0.4 * len(marks))
    for name, own in marks.items():
        axes.plot(error_bar(own), [name, name], color=BLUE, linewidth=3)
        axes.plot([fmean(own)], [name], "o", color=INK)
    axes.invert_yaxis()
    axes.margins(y=0.1)
    axes.set_xlim(-0.02, 1.02)
    axes.set_xlabel("share of the questions whose evidence is found", color=INK, size=12)
    axes.grid(axis="x", color=FAINT)
    return finish(figure, "Recall, with error bars.", "Each dot is a mean, and its line is the 95% interval.")


def plot_budgets(**methods: Mapping[int, float]) -> Plot:
    """Draw a line for each method, from its share of the evidence at each token budget."""
    figure, axes = new_axes(3.2)
    for (name, shares), marker in zip(methods.items(), "os^v", strict=False):
        axes.plot(list(shares), list(shares.values()), marker=marker, label=name)
    axes.set_ylim(0, 1.05)
    axes.set_xlabel("token budget", color=INK, size=12)
    axes.grid(axis="y", color=FAINT)
    add_legend(figure)
    return finish(figure, "The share of the evidence that reaches the prompt.", "Higher and further left is better.")
