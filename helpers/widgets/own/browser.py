"""The memory browser for your own agent. It reads and searches, and changes nothing."""

from collections.abc import Collection
from typing import Any

import ipywidgets

from ...checks import check_choice, check_text
from ...text import one_line
from ...views.markup import GREY, Html, chip, colour_of, counted, grid, heading, join, muted, name_of, tag
from ...views.records import score_html, value_text
from ..panel import Pane, Panel, button, column, row, set_options
from .storage import Record, Storage

LISTED = 200
LISTED_IN_COPY = 8
LABELS = ("role", "log_id", "thread_id", "created_at")  # fields that are not repeated below a record
CANNOT = "This browser cannot edit or forget a record. Only your agent's own code changes its memory."


class OwnMemoryBrowser(Panel):
    """What `MemoryBrowser` gives for your own agent, its `MemoryManager` or its `StoreManager`."""

    def __init__(self, memory: Any, kind: str = "conversation", query: str = "") -> None:
        super().__init__()
        self._storage = Storage(memory)
        self._records: list[Record] = []
        self._counts: dict[str, int] = {}
        self._is_filling = False

        self._kinds = ipywidgets.Select(rows=max(len(self._storage.kinds), 2))
        self._query = ipywidgets.Text(check_text(query, "query", blank=True), continuous_update=False)
        self._list = Pane().add_class("records")
        refresh = button("Refresh")
        note = Pane()
        whose = f"Only the records of {self._storage.user_id!r} are shown. " if self._storage.user_id else None
        note.show(muted(whose, CANNOT))

        self._fill(check_choice(kind, self._storage.kinds, "kind of memory"))
        self._on_click(refresh, self.refresh)
        self._on_change(self._kinds, self.refresh)
        self._on_change(self._query, self.refresh)
        records = column(row(self._query, refresh), self._problem, self._list, css="wide")
        self._lay_out(row(column(self._kinds, css="menu"), records, css="split"), note)

    def refresh(self) -> None:
        """Read memory again."""
        if not self._is_filling:
            self._fill(self._kinds.value)
            self._update_copies()

    def _fill(self, kind: str) -> None:
        self._is_filling = True  # the list of stores changes several times on the way
        try:
            self._counts = {name: len(self._storage.read(name)) for name in self._storage.kinds}
            set_options(self._kinds, [(f"{name_of(name)}  ({n:,})", name) for name, n in self._counts.items()], kind)
            by = "meaning" if kind in self._storage.vectors else "its words"
            self._query.placeholder = f"Search this store by {by}, and press Enter"
            self._records = self._storage.read(kind, self._query.value.strip())
            self._list.show(self._listed(LISTED))
        finally:
            self._is_filling = False

    def _listed(self, most: int) -> Html:
        """Return the best or the last records, with those of each thread together."""
        if not self._records:
            return muted("Nothing matches." if self._query.value.strip() else "This store is empty.")
        is_ranked = self._records[0].score is not None
        threads: dict[str | None, list[Record]] = {}
        for record in self._records[:most] if is_ranked else self._records[-most:]:
            threads.setdefault(None if is_ranked else record.fields.get("thread_id"), []).append(record)
        tables = (join(name and heading(f"Thread: {name}"), grid(map(_row, each))) for name, each in threads.items())
        note = f"The {'best' if is_ranked else 'last'} {most} of {len(self._records):,} are listed."
        return join(muted(note) if len(self._records) > most else None, tables)

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        if not self._records or set(self._storage.read(self._kinds.value)).issuperset(self._records):
            return False
        self._is_filling = True
        self._query.value = ""  # it may have the words that were forgotten
        self._fill(self._kinds.value)
        return True

    def _static(self) -> Html:
        kind = self._kinds.value
        query = self._query.value.strip()
        stores = (chip(f"{name_of(k)} {n:,}", colour_of(k) if k == kind else GREY) for k, n in self._counts.items())
        title = heading(name_of(kind).capitalize(), f": “{query}”" if query else None)
        return join(tag("div", stores), title, self._listed(LISTED_IN_COPY))

    def __repr__(self) -> str:
        return f"<MemoryBrowser: {self._kinds.value}, {counted(len(self._records), 'record')}>"


def _row(record: Record) -> tuple[Html, Html]:
    fields = {name: value for name, value in record.fields.items() if name not in LABELS}
    about = " · ".join(f"{name_of(name)}: {one_line(value_text(value), 120)}" for name, value in fields.items())
    label = muted(record.fields.get("role") or record.fields.get("log_id") or record.id)
    if record.score is not None:
        label = score_html(record.score, colour_of(record.kind))
    return label, join(one_line(record.text, 1000), tag("div", muted(about)) if about else None)
