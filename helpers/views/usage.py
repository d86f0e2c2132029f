"""The context window as a bar."""

from ..agent.prompt import COMPACT_AT, ContextUsage
from .markup import GREY, RED, Html, colour_of, dot, frame, join, muted, name_of, tag, tint


class UsageBar:
    """A context window's usage, shown as a bar in a notebook and as a line elsewhere."""

    def __init__(self, usage: ContextUsage) -> None:
        self._usage = usage

    def _repr_html_(self) -> str:
        return frame(tag("div", usage_html(self._usage), style="max-width:760px"))

    def __repr__(self) -> str:
        return f"{self._usage}: " + ", ".join(f"{name} {tokens}" for name, tokens in _parts(self._usage))


def usage_bar(usage: ContextUsage) -> UsageBar:
    """Show the context window as a bar, with a colour for each part."""
    return UsageBar(usage)


def usage_html(usage: ContextUsage) -> Html:
    """Return the total, the bar with the line at which compaction starts, and a key."""
    keys = (
        tag("span", dot(colour_of(name)), f"{name_of(name)} ", tag("b", f"{tokens:,}"), " ", style=_KEY)
        for name, tokens in _parts(usage)
    )
    return join(tag("div", tag("b", str(usage))), _bar(usage), tag("div", keys))


_KEY = "display:inline-block;margin-right:14px;white-space:nowrap;font-size:14px"


def _bar(usage: ContextUsage) -> Html:
    full = max(usage.window, usage.tokens)
    blocks = (
        tag("div", style=f"float:left;height:26px;width:{100 * tokens / full:.2f}%;background-color:{colour_of(name)}")
        for name, tokens in _parts(usage)
    )
    track = f"height:26px;border-radius:6px;overflow:hidden;background-color:{tint(GREY, 0.2)}"
    before_line = f"width:{COMPACT_AT * usage.window / full:.1f}%;border-right:2px dashed {RED};box-sizing:border-box"
    label = tag("div", muted(f"compacts at {COMPACT_AT}%"), style="padding:27px 6px 0 0;text-align:right")
    return join(
        tag("div", blocks, style=f"{track};margin-top:4px"),
        tag("div", label, style=f"{before_line};margin:-26px 0 4px;position:relative"),
    )


def _parts(usage: ContextUsage) -> list[tuple[str, int]]:
    return [(name, tokens) for name, tokens in usage.parts.items() if tokens]
