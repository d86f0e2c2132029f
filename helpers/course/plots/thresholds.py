"""Lesson 04: how well a threshold separates two groups of scores."""

import numpy as np

from ...views.markup import GREEN, GREY, RED
from ...widgets.figure import INK, Plot, add_legend, finish, new_axes

BIN = 0.05


def plot_scores(scores: dict[str, list[float]], threshold: float) -> Plot:
    """Draw a histogram of the relevant scores and one of the irrelevant scores, in that order, with the threshold."""
    figure, axes = new_axes(3.4)
    lowest = min(0, *(min(group) for group in scores.values()))
    bins = np.arange(np.floor(lowest / BIN) * BIN, 1 + BIN, BIN).tolist()
    axes.hist(list(scores.values()), bins, color=[GREEN, GREY], label=list(scores))
    axes.axvline(threshold, color=RED, linestyle="--", label=f"threshold {threshold}")
    axes.locator_params(axis="y", integer=True)
    axes.set_xlabel("score of the best passage", fontsize=12, color=INK)
    axes.set_ylabel("questions", fontsize=12, color=INK)
    add_legend(figure)
    return finish(figure, "Scores of the practice questions", "A question to the left of the line gets no passage.")
