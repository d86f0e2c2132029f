"""What a turn, or any other code, changed in memory."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from ..memory.manager import MemoryManager
from ..text import one_line
from ..views.markup import AMBER, GREEN, RED, Html, chip, colour_of, dot, fold, frame, grid, join, muted, name_of, tag
from ..views.records import ROWS_SHOWN, and_more, value_text
from ..views.terminal import printable
from .kind_view import Entry, KindView
from .record_views import views_of

MOST_COMPARED = 5000  # a larger store is only counted
DRIFTING = ("strength",)  # fields that change with the clock alone
COLOURS = {"added": GREEN, "changed": AMBER, "removed": RED}


@dataclass(frozen=True)
class Change:
    """One record that was added, changed or removed. Old words are left out, as they may have been forgotten."""

    action: Literal["added", "changed", "removed"]
    kind: str
    id: str
    text: str
    fields: tuple[str, ...] = ()  # each as "name: now value". Numbers also have their old value.


class Changes(list[Change]):
    """A list of changes, which a notebook shows as a table."""

    def brief(self) -> Html:
        """Return a line for each kind of memory."""
        tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for change in self:
            tallies[change.kind][change.action] += 1
        lines = [
            tag(
                "div",
                dot(colour_of(kind)),
                f"{name_of(kind)} ",
                (chip(f"{n} {a}", COLOURS[a]) for a, n in tally.items()),
            )
            for kind, tally in tallies.items()
        ]
        return join(lines, fold(muted("Each change"), self.html(80))) if self else self.html()

    def shown_ids(self) -> list[str]:
        """Return the ids of the records whose words `html` shows."""
        return [change.id for change in self[:ROWS_SHOWN] if change.id and change.action != "removed"]

    def html(self, width: int = 200) -> Html:
        """Return a row for each change, with at most `width` characters of its text."""
        rows = [
            [
                join(
                    chip(f"{name_of(change.kind)} {change.action}", COLOURS[change.action]),
                    one_line(change.text, width),
                    (tag("div", muted(field)) for field in change.fields),
                )
            ]
            for change in self[:ROWS_SHOWN]
        ]
        return join(grid(rows), and_more(len(self))) if self else muted("Nothing has changed.")

    def _repr_html_(self) -> str:
        return frame(self.html())

    def __repr__(self) -> str:
        return printable("\n".join(f"{c.action} {c.kind}: {one_line(c.text)}" for c in self)) or "Nothing has changed."


class Snapshot:
    """Memory as it is now, to compare with later."""

    def __init__(self, memory: MemoryManager) -> None:
        self._memory = memory
        self._contents = {kind: _contents(view) for kind, view in views_of(memory).items()}

    def changes(self) -> Changes:
        """Return what has been added, changed or removed since the snapshot was taken."""
        then = self._contents
        now = Snapshot(self._memory)._contents
        return Changes(c for kind in now | then for c in _compare(kind, then.get(kind, {}), now.get(kind, {})))


Contents = dict[str, Entry] | int


def _contents(view: KindView) -> Contents:
    count = view.count()
    return count if count > MOST_COMPARED else {entry.id: entry for entry in view.entries()}


def _compare(kind: str, old: Contents, new: Contents) -> list[Change]:
    if isinstance(old, int) or isinstance(new, int):
        before, after = (each if isinstance(each, int) else len(each) for each in (old, new))
        return [Change("changed", kind, "", f"{before:,} records → {after:,}")] if before != after else []
    added = [Change("added", kind, id, entry.text) for id, entry in new.items() if id not in old]
    changed = [Change("changed", kind, id, new[id].text, _differences(old[id], new[id])) for id in new if id in old]
    removed = [Change("removed", kind, id, id) for id in old if id not in new]
    return [*added, *(change for change in changed if change.fields), *removed]


def _differences(old: Entry, new: Entry) -> tuple[str, ...]:
    def describe(name: str) -> str:
        before = old.fields.get(name)
        after = one_line(value_text(new.fields.get(name)), 80) or "none"
        return f"{value_text(before)} → {after}" if isinstance(before, int | float) else f"now {after}"

    names = [n for n in old.fields | new.fields if n not in DRIFTING and old.fields.get(n) != new.fields.get(n)]
    return tuple(f"{name_of(name)}: {describe(name)}" for name in names)
