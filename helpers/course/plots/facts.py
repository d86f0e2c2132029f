"""Lesson 09: when each fact was true, and how facts fade."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from ...memory.facts.history import Fact
from ...views.markup import AMBER, BLUE, GREEN, PURPLE
from ...widgets.figure import FAINT, INK, Plot, add_legend, finish, label, new_axes


def plot_timeline(facts: Sequence[Fact], today: datetime) -> Plot:
    """Draw a bar for each fact, from its first day to its last. Facts with one key share a row."""
    figure, axes = new_axes(0.9 + 0.7 * len({fact.key for fact in facts}))
    for fact in facts:
        start = fact.since.toordinal()
        days = (fact.until or today).toordinal() - start
        colour = FAINT if fact.until else GREEN
        bar = axes.barh(fact.key, days, left=start, height=0.7, color=colour, alpha=0.6, edgecolor=INK)
        axes.bar_label(bar, [label(fact.content, 30)], label_type="center", fontsize=12, color=INK)
    changes = sorted({fact.since for fact in facts} | {today})
    axes.set_xticks([day.toordinal() for day in changes], [f"{day.day} {day:%b}" for day in changes])
    axes.invert_yaxis()
    return finish(figure, "When each fact was true", "A green fact is current, and a grey one was superseded.")


def plot_decay(strength: Callable[[int, str], float], importances: Iterable[str], days: int = 180) -> Plot:
    """Draw a curve of `strength(day, importance)` for each importance."""
    figure, axes = new_axes(3.4)
    axes.set_prop_cycle(color=[AMBER, BLUE, PURPLE, GREEN])
    for importance in importances:
        axes.plot([strength(day, importance) for day in range(days + 1)], linewidth=2.5, label=importance)
    axes.grid(color=FAINT)
    axes.set_xlabel("days with no recall", fontsize=12, color=INK)
    axes.set_ylabel("strength", fontsize=12, color=INK)
    add_legend(figure)
    return finish(figure, "Decay by importance", "A curve halves once in each of its half-lives.")
