"""Vectors as arrows, and what an approximate search gives up for its speed."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...views.markup import BLUE, RED
from ...widgets.figure import FAINT, INK, Plot, finish, label, new_axes


def plot_arrows(notes: Mapping[str, Sequence[float]], question: Sequence[float], dimensions: Sequence[str]) -> Plot:
    """Draw vectors of two dimensions as arrows, each with its angle to the question."""
    figure, axes = new_axes(3.8)
    arrows = [(f"{_degrees(vector, question):.0f}°  {label(note, 45)}", vector, BLUE) for note, vector in notes.items()]
    for name, (x, y), colour in [*arrows, ("the question", question, RED)]:
        axes.annotate("", (x, y), (0, 0), arrowprops={"arrowstyle": "-|>", "color": colour, "linewidth": 2})
        axes.annotate(name, (x, y), (6, 0), textcoords="offset points", va="center", color=INK, fontsize=12)
        axes.update_datalim([(0, 0), (x, y)])
    axes.autoscale_view()
    axes.set_aspect("equal", anchor="W")  # or the angles would be drawn wrong
    axes.set_xlabel(dimensions[0], color=INK, fontsize=12)
    axes.set_ylabel(dimensions[1], color=INK, fontsize=12)
    return finish(figure, "Each note's angle to the question.", "The smaller the angle, the nearer the note.")


def plot_recall(trials: Sequence[Mapping[str, float]]) -> Plot:
    """Draw the "recall" of each trial of an index against its "vectors compared", and mark its "groups opened"."""
    figure, axes = new_axes(3.4)
    points = [(trial["vectors compared"], trial["recall"]) for trial in trials]
    axes.plot(*zip(*points, strict=True), color=BLUE, linewidth=2.5, marker="o")
    for trial, point in zip(trials, points, strict=True):
        axes.annotate(f"{trial['groups opened']}", point, (6, -14), textcoords="offset points", color=INK, fontsize=12)
    axes.set_ylim(0, 1.05)
    axes.set_xlabel("vectors compared for each search", color=INK, fontsize=12)
    axes.set_ylabel("recall", color=INK, fontsize=12)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y", color=FAINT)
    return finish(figure, "Recall against work.", "Each point is marked with the number of groups that were opened.")


def _degrees(first: Sequence[float], second: Sequence[float]) -> float:
    cosine = np.dot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second))
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))
