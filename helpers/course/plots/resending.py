"""What it costs to send the earlier messages again with each request."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from ...views.markup import BLUE, GREEN, RED
from ...widgets.figure import FAINT, INK, Plot, add_legend, finish, new_axes


def plot_resending(prompts: Mapping[str, Sequence[int]], window: int) -> Plot:
    """Draw the tokens of each prompt, and their running total, for up to three ways to choose the messages."""
    figure, axes = new_axes(3.4)
    axes.remove()
    each, in_all = figure.subplots(1, 2)
    totals = []
    for (name, sizes), colour in zip(prompts.items(), (RED, BLUE, GREEN), strict=False):
        exchanges = range(1, len(sizes) + 1)
        each.plot(exchanges, sizes, color=colour, linewidth=2.5, label=name)
        in_all.plot(exchanges, list(accumulate(sizes)), color=colour, linewidth=2.5)
        totals.append(f"{sum(sizes):,} for {name}")
    each.axhline(window, color=INK, linestyle=":", label="the context window")

    for axes, title in ((each, "Tokens in each prompt"), (in_all, "Tokens sent so far")):
        axes.set_title(title, color=INK, loc="left")
        axes.set_xlabel("exchanges", color=INK, fontsize=12)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y", color=FAINT)
        axes.spines[:].set_visible(False)
        axes.tick_params(labelsize=12, length=0, colors=INK)
    add_legend(figure)
    return finish(figure, "The cost of resending.", f"The tokens sent in all are {', and '.join(totals)}.")
