"""The memory browser: search, open, edit and forget the records of any store."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

import ipywidgets

from ..checks import check_choice, check_text
from ..errors import InvalidInputError
from ..memory.forgetting import DeletionPlan
from ..memory.manager import MemoryManager
from ..text import one_line
from ..views.markup import (
    AMBER,
    GREY,
    RED,
    Html,
    card,
    chip,
    colour_of,
    counted,
    grid,
    heading,
    isolated,
    join,
    muted,
    name_of,
    tag,
)
from ..views.records import and_more, fields_html, score_html
from .changes import Snapshot
from .kind_view import Entry, KindView, oldest_first
from .own.browser import OwnMemoryBrowser
from .own.storage import Storage
from .panel import Pane, Panel, button, column, row, set_options, set_visible, update_panels
from .preview import preview_html
from .record_views import views_of
from .state_views import StateView
from .watchlist import Watchlist

LISTED = 200
LISTED_IN_COPY = 8
CHANGES = "what changed"  # the last item in the list of stores

Mode = Literal["reading", "editing", "forgetting"]


@dataclass(frozen=True)
class OpenEdit:
    """The record that is being edited, the search that found it, and the text that the edit started from."""

    kind: str
    id: str
    query: str
    original: str


class MemoryBrowser(Panel):
    """Shows every store of a memory, and lets you search, edit and forget its records."""

    def __new__(cls, memory: Any, kind: str = "conversation", query: str = "") -> Any:
        """Give an agent that you wrote yourself, or its memory, a browser of its own."""
        is_the_packages = isinstance(getattr(memory, "memory", memory), MemoryManager)
        if not is_the_packages and Storage(memory).is_found:
            return OwnMemoryBrowser(memory, kind, query)
        return super().__new__(cls)

    def __init__(self, memory: MemoryManager, kind: str = "conversation", query: str = "") -> None:
        """Open on one kind of memory, with the results of a search if there is a `query`."""
        super().__init__()
        self._memory = memory
        self._snapshot = Snapshot(memory)
        self._views = views_of(memory)
        self._entries: list[Entry] = []
        self._counts: dict[str, int] = {}
        self._watchlist = Watchlist(memory)
        self._is_filling = False
        self._mode: Mode = "reading"
        self._editing: OpenEdit | None = None
        self._plan = DeletionPlan()  # what the user has been told will go

        self._kinds = ipywidgets.Select()
        self._query = ipywidgets.Text(check_text(query, "query", blank=True), continuous_update=False)
        self._query.placeholder = "Search this store, and press Enter"
        self._list = ipywidgets.Select(rows=6)
        self._draft = ipywidgets.Textarea(rows=3, continuous_update=False)
        self._with_sources = ipywidgets.Checkbox(description="Also erase the messages that stated it", indent=False)
        self._status = Pane()
        self._warning = Pane().add_class("warning")
        self._record = Pane()
        actions = {
            "Refresh": self.refresh,
            "Edit": lambda: self._enter("editing"),
            "Forget": lambda: self._enter("forgetting"),
            "Compare from now": self._compare_from_now,
            "Save": self._save,
            "Forget for good": self._forget,
            "Cancel": self._close_edit,
        }
        styles = {"Save": "primary", "Forget for good": "danger"}
        self._buttons = {label: button(label, styles.get(label, "")) for label in actions}

        self._fill(check_choice(kind, self._views, "kind of memory"))
        for label, action in actions.items():
            self._on_click(self._buttons[label], action)
        self._on_change(self._kinds, lambda: self._move(self.refresh))
        self._on_change(self._query, lambda: self._move(lambda: self._fill(self._kinds.value)))
        self._on_change(self._list, lambda: self._move(self._open))
        self._on_change(self._with_sources, lambda: self._enter(self._mode))
        self._arrange()

    def _arrange(self) -> None:
        """Lay the panel out. The buttons that confirm have a row of their own, out of reach of a double click."""
        buttons = self._buttons
        search = row(self._query, buttons["Refresh"])
        offers = row(buttons["Edit"], buttons["Forget"], buttons["Compare from now"], self._status)
        confirmations = row(buttons["Save"], buttons["Forget for good"], buttons["Cancel"], self._with_sources)
        below = (self._problem, self._draft, self._warning, confirmations, self._record)
        records = column(search, offers, self._list, *below, css="wide")
        self._lay_out(row(column(self._kinds, css="menu"), records, css="split"))

    def refresh(self) -> None:
        """Read memory again."""
        self._fill(self._kinds.value, self._list.value)
        self._update_copies()

    # Listing and opening

    def _move(self, go: Callable[[], None]) -> None:
        """Go to another store, search or record, unless that would drop an edit that has not been saved."""
        if self._is_filling:
            return
        edit = self._editing
        if edit is None or self._draft.value == edit.original:
            self._editing = None
            go()
            return
        self._is_filling = True
        self._query.value = edit.query
        self._fill(edit.kind, edit.id)
        if self._editing:
            self._problem.show(card("Your edit is not saved yet. Press Save or Cancel first.", colour=AMBER))

    def _fill(self, kind: str, id: str | None = None) -> None:
        self._is_filling = True  # the lists change several times on the way
        try:
            self._views = views_of(self._memory)
            self._counts = {name: view.count() for name, view in self._views.items()}
            stores = [(f"{name_of(name)}  ({count:,})", name) for name, count in self._counts.items()]
            set_options(self._kinds, [*stores, (f"Δ {CHANGES}", CHANGES)], kind)
            self._kinds.rows = len(stores) + 1
            self._entries = []  # if the search fails, no record of another store stays open
            self._entries = _in_listed_order(self._find(), id)
            self._watchlist = Watchlist(self._memory, [entry.id for entry in self._entries[:LISTED]])
        finally:
            set_options(self._list, [(_label(entry), entry.id) for entry in self._entries[:LISTED]], id)
            self._is_filling = False
            self._open()

    def _find(self) -> list[Entry]:
        if self._kinds.value == CHANGES:
            return []
        query = self._query.value.strip()
        return self._view.search(query) if query else self._view.entries()

    @property
    def _view(self) -> KindView:
        return self._views[self._kinds.value]

    @property
    def _entry(self) -> Entry:
        entry: Entry = self._entries[self._list.index]
        return entry

    def _open(self) -> None:
        self._enter("editing" if self._keeps_edit() else "reading")
        self._query.disabled = self._kinds.value == CHANGES
        self._status.show(_unlisted_note(self._entries))
        is_a_record = self._list.index is not None
        set_visible(self._buttons["Edit"], is_a_record and self._view.can_edit(self._entry))
        set_visible(self._buttons["Forget"], is_a_record)
        set_visible(self._buttons["Compare from now"], self._kinds.value == CHANGES)
        if self._kinds.value == CHANGES:
            changes = self._snapshot.changes()
            self._watchlist = Watchlist(self._memory, changes.shown_ids())
            self._record.show(muted("Since this browser was opened, or reset:"), changes.html())
        elif is_a_record:
            entry = self._entry
            self._record.show(fields_html(self._view.kind, entry.id, entry.fields), self._view.more(entry))
        else:
            self._record.show(muted("Nothing matches." if self._query.value.strip() else "This store is empty."))

    def _compare_from_now(self) -> None:
        self._snapshot = Snapshot(self._memory)
        self._open()

    # Editing and forgetting

    def _keeps_edit(self) -> bool:
        """Say whether an edit is still open. It closes if its record changes, as it may hold forgotten words."""
        edit = self._editing
        if edit is None:
            return False
        is_open = (self._kinds.value, self._list.value) == (edit.kind, edit.id)
        if is_open and self._view.draft(self._entry) == edit.original:
            return True
        self._problem.show(card("The record was changed or forgotten meanwhile, so your edit is closed.", colour=AMBER))
        return False

    def _close_edit(self) -> None:
        self._editing = None
        self._open()

    def _enter(self, mode: Mode) -> None:
        """Show the controls of one mode. Before an edit or a Forget, say what it will erase."""
        if mode != self._mode:
            self._draft.value = self._view.draft(self._entry) if mode == "editing" else ""
            edit = OpenEdit(self._kinds.value, self._list.value, self._query.value, self._draft.value)
            self._editing = edit if mode == "editing" else None
        self._mode = mode
        if mode == "reading":
            self._with_sources.value = False
            self._warning.show()
        else:
            self._draft.placeholder = f"The new {self._view.editable}"
            self._warn()
        for label in ("Edit", "Forget"):
            self._buttons[label].disabled = mode != "reading"
        set_visible(self._list, self._entries and mode == "reading")  # the warning needs its room
        set_visible(self._draft, mode == "editing")
        set_visible(self._buttons["Save"], mode == "editing")
        set_visible(self._buttons["Forget for good"], mode == "forgetting")
        set_visible(self._buttons["Cancel"], mode != "reading")
        set_visible(self._with_sources, mode == "forgetting" and (self._plan.withheld or self._with_sources.value))

    def _make_plan(self) -> DeletionPlan:
        if self._mode == "editing":
            return self._view.plan_edit(self._entry)
        return self._memory.forgetting.plan(self._view.record_ids(self._entry), sources=self._with_sources.value)

    def _warn(self) -> None:
        self._plan = self._make_plan()
        self._watchlist.add([*self._plan.ids, *self._plan.withheld])
        own_id = next(iter(self._view.record_ids(self._entry)), "")
        preview = preview_html(self._memory, self._plan, own_id)
        if self._mode == "editing":
            self._warning.show(card("If you save this edit:", preview, colour=AMBER))
        else:
            question = tag("b", "Forget “", one_line(self._entry.text, 80), "”? It cannot be undone.")
            self._warning.show(card(question, preview, colour=RED))

    def _check_plan(self) -> None:
        """Refuse to erase more than the user has been told of."""
        if not self._make_plan().ids.keys() <= self._plan.ids.keys():
            self._warn()
            raise InvalidInputError("More has been made from this record meanwhile. Read the list, and press again.")

    def _save(self) -> None:
        if self._mode != "editing":  # this is the second click of a double click
            return
        entry = self._entry
        text = self._draft.value
        if not text.strip():
            raise InvalidInputError("The new text is empty. Write something, or press Cancel and then Forget.")
        if text == self._view.draft(entry):
            self._close_edit()
            return
        self._check_plan()
        id = self._view.edit(entry, text)
        self._finish(id)

    def _forget(self) -> None:
        if self._mode != "forgetting":  # this is the second click of a double click
            return
        with self._memory.forgetting.erasing():
            self._check_plan()
            self._view.forget(self._entry, self._with_sources.value)
        self._finish()

    def _finish(self, id: str | None = None) -> None:
        erased = {*self._plan.ids, *self._plan.withheld, *self._view.record_ids(self._entry)}
        if id is not None and id != self._entry.id:  # a new fact has superseded the old one, which is still there
            erased = set()
        self._editing = None
        self._start_again(id)
        update_panels(erased)

    def _start_again(self, id: str | None) -> None:
        """List the whole store again. The search is cleared, because it may have the words that were forgotten."""
        self._is_filling = True
        self._query.value = ""
        self._editing = self._editing and replace(self._editing, query="")
        self._fill(self._kinds.value, id)

    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        view = self._views.get(self._kinds.value)
        has_lost_a_value = isinstance(view, StateView) and view.count() < self._counts[view.kind]
        if not (has_lost_a_value or self._watchlist.is_outdated(ids)):
            return False
        self._start_again(self._list.value)
        return True

    def _static(self) -> Html:
        kind = self._kinds.value
        query = self._query.value.strip()
        stores = (chip(f"{name_of(k)} {n:,}", colour_of(k) if k == kind else GREY) for k, n in self._counts.items())
        rows = [
            (muted(entry.id) if entry.score is None else score_html(entry.score, colour_of(kind)), one_line(entry.text))
            for entry in self._entries[:LISTED_IN_COPY]
        ]
        title = heading(name_of(kind).capitalize(), f": “{query}”" if query else None)
        return join(
            tag("div", stores), title, grid(rows), and_more(len(self._entries), LISTED_IN_COPY), self._record.content
        )

    def __repr__(self) -> str:
        return f"<MemoryBrowser: {self._kinds.value}, {counted(len(self._entries), 'record')}>"


def _in_listed_order(entries: list[Entry], open_id: str | None) -> list[Entry]:
    """Where not all entries can be listed, put the newest first, and keep the open one among them."""
    if len(entries) <= LISTED:
        return entries
    newest_first = oldest_first(entries)[::-1]
    too_old = {entry.id for entry in newest_first[LISTED:]}
    if open_id in too_old:
        return sorted(newest_first, key=lambda entry: entry.id != open_id)
    return newest_first


def _unlisted_note(entries: list[Entry]) -> Html | None:
    if len(entries) <= LISTED:
        return None
    listed = f"The newest {LISTED}" if entries[0].time else str(LISTED)
    return muted(f"{listed} of {len(entries):,} are listed. Search for the others.")


def _label(entry: Entry) -> str:
    score = "" if entry.score is None else f"{entry.score:.2f}  "
    return score + (isolated(one_line(entry.text, 160)) or "(empty)")
