"""Lesson 06: the size of each turn's prompt, with the compactions."""

from collections.abc import Sequence

import numpy as np

from ...views.markup import RED, colour_of, name_of
from ...widgets.figure import INK, Plot, add_legend, finish, new_axes


def plot_turns(prompts: Sequence[dict[str, int]], compacted: Sequence[bool], window: int, compact_at: int) -> Plot:
    """Draw the tokens of each part of each prompt, and mark the turns that began with a compaction."""
    figure, axes = new_axes(4.0)
    turns = np.arange(1, len(prompts) + 1)
    tops = np.zeros(len(prompts))
    for part in prompts[0]:
        sizes = [prompt[part] for prompt in prompts]
        if max(sizes) > 1:  # an empty toolbox is "[]", which takes one token
            axes.bar(turns, sizes, 0.7, bottom=tops, color=colour_of(part), label=name_of(part))
            tops = tops + sizes

    marked = np.array(compacted, dtype=bool)
    axes.scatter(turns[marked], tops[marked] + window * 0.05, 150, INK, marker="v", label="compaction")
    axes.axhline(window * compact_at / 100, color=RED, linestyle="--", label=f"{compact_at}% of the window")
    axes.set_ylim(0, max(window, tops.max()))
    axes.set_xticks(turns)
    axes.set_xlabel("turn", fontsize=12, color=INK)
    axes.set_ylabel("tokens", fontsize=12, color=INK)
    add_legend(figure)
    return finish(figure, "Tokens in each turn's prompt", f"The window has {window:,} tokens.")
