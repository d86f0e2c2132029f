"""IPython hooks that take a snapshot before each of a lesson's cells, and restore it when the student goes back.

The lesson's cells have the ids cell-00, cell-01 and so on, which JupyterLab sends with each run. Exercises, and cells
that the student adds, put nothing back. A front end that sends other ids, or none, has its cells numbered as they are
first run, and all but the exercises then count as the lesson's.
"""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import HelpersError
from ...stores.connect import connect_database
from ..models.client import REPLIES
from ..models.mismatch import NoRecordingError
from ..shell import tell
from .files import copy_files, restore_files
from .objects import copy_objects, restore_objects
from .own_work import OwnWork
from .skipped import EXERCISE, LESSON_CELL, explain_skips
from .snapshot import Place, Snapshot
from .tables import copy_tables, restore_tables

END = sys.maxsize  # stands for the cell after the furthest one that has run


class Timeline:
    """The snapshots of one lesson in one kernel. It starts in the middle of the cell that sets the lesson up."""

    def __init__(self, shell: Any, place: Place) -> None:
        self.place = place
        self._shell = shell
        self._before: dict[int, Snapshot] = {}  # by the cell's number
        self._sources: dict[int, str] = {}  # as each cell was last run
        self._numbers: dict[str, int] = {}  # of the cells that have no number of their own
        self._finished: set[int] = set()  # the cells that raised nothing when they last ran
        self._latest = Snapshot()  # whatever changes after it, and not in a cell of the lesson, is the student's
        self._own = OwnWork(place.folder)
        running = getattr(shell.displayhook.exec_result, "info", None)
        self._has_ids = bool(running and LESSON_CELL.fullmatch(running.cell_id or ""))
        self._number = self._number_of(running) if running else None  # of the running cell, if it is the lesson's
        self._first = self._last = self._number or 0
        self._has_snapshot = False
        with _reporting("Going back to this cell will not put the lesson's memory back."):
            self._latest = self._take()
            self._remember(running.raw_cell if running else "")
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    def stop(self) -> None:
        """Take the hooks out again."""
        self._shell.events.unregister("pre_run_cell", self._before_cell)
        self._shell.events.unregister("post_run_cell", self._after_cell)

    def _number_of(self, cell: Any) -> int | None:
        if EXERCISE.search(cell.raw_cell) or not cell.raw_cell.strip():
            return None
        if not self._has_ids:
            return self._numbers.setdefault(cell.cell_id or cell.raw_cell, len(self._numbers))
        found = LESSON_CELL.fullmatch(cell.cell_id or "")
        return int(found[1]) if found else None

    def _before_cell(self, cell: Any) -> None:
        number = self._number_of(cell)
        self._number = number if number is not None and number >= self._first else None
        self._has_snapshot = False
        with _reporting("The lesson's memory was not put back for this cell."):
            now = self._take()
            self._own.add(self._latest, now, self._before.values())
            self._latest = now
            if self._number is not None:
                self._travel_to(self._number, cell.raw_cell)
            self._remember(cell.raw_cell)

    def _travel_to(self, number: int, source: str) -> None:
        """Restore the lesson to how it was before this cell, unless the cell is simply the next one."""
        going_back = number <= self._last
        if going_back and not any(later > self._last for later in self._before):
            self._before[END] = self._latest
        if going_back or any(self._last < passed < number for passed in self._before):
            nearest = min((later for later in self._before if later >= number), default=None)
            if nearest is not None:
                self._go_to(self._before[nearest])
        if self._sources.get(number) != source or not self._can_go_forward:  # what followed may no longer follow
            self._before = {earlier: saved for earlier, saved in self._before.items() if earlier < number}
        self._last = number

    def _go_to(self, snapshot: Snapshot) -> None:
        note = self._own.set_aside(self._latest.tables, snapshot.tables)
        if self._restore(snapshot):
            tell(f"[rewound] The lesson's memory is now as it was just before this cell. {note}".strip())
        self._latest = self._take()

    @property
    def _can_go_forward(self) -> bool:
        """A server's tables cannot be made again with their text and vector indexes, so their cells must be run."""
        return "://" not in self.place.database

    def _remember(self, source: str) -> None:
        self._has_snapshot = True
        if self._number is not None:
            self._before[self._number] = self._latest
            self._sources[self._number] = source

    def _after_cell(self, result: Any) -> None:
        if not self._has_snapshot:
            return
        self._has_snapshot = False
        error = getattr(result, "error_in_exec", None)
        with _reporting("What this cell has stored was not undone."):
            if isinstance(error, NoRecordingError):
                self._restore(self._latest)
                tell("This cell has stored nothing.")
            if self._number is not None:
                now = self._take()
                self._own.give_up(self._latest, now)
                self._latest = now
                self._note_ending(self._number, error)

    def _note_ending(self, number: int, error: BaseException | None) -> None:
        """Note whether a cell of the lesson finished. If it failed, name the cells above that it may need."""
        if error is None:
            self._finished.add(number)
            return
        self._finished.discard(number)
        if self._has_ids and isinstance(error, Exception):
            lesson = self.place.namespace.removeprefix("LESSON_")
            if advice := explain_skips(lesson, range(self._first + 1, number), self._finished & self._before.keys()):
                tell(advice)

    def _variables(self) -> dict[str, Any]:
        hidden = self._shell.user_ns_hidden
        return {name: value for name, value in self._shell.user_ns.items() if name[0] != "_" and name not in hidden}

    def _take(self) -> Snapshot:
        variables = self._variables()
        contents = copy_objects([*variables.values(), *REPLIES.values()])
        snapshot = Snapshot({}, copy_files(self.place.folder, self._latest.files), variables, contents)
        if self.place.has_database:
            with connect_database(self.place.database, namespace=self.place.namespace) as database:
                snapshot.tables = copy_tables(database, self._latest.tables)
        return snapshot

    def _restore(self, snapshot: Snapshot) -> bool:
        """Put a snapshot back, and return whether that changed any table or file."""
        changed = False
        if self.place.has_database:
            with connect_database(self.place.database, namespace=self.place.namespace) as database:
                changed = restore_tables(database, snapshot.tables)
        restore_objects(snapshot.contents)
        self._shell.user_ns.update({n: value for n, value in snapshot.variables.items() if n not in self._own.names})
        return restore_files(self.place.folder, snapshot.files, self._own.files) or changed


@contextmanager
def _reporting(consequence: str) -> Iterator[None]:
    """Say in a line what went wrong, and let the student's cell run all the same."""
    try:
        yield
    except (HelpersError, OSError, sqlite3.Error) as error:
        tell(f"{consequence} {error} If a later cell fails, restart the kernel and run the lesson from the top.")
