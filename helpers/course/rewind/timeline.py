"""IPython hooks that take a snapshot before each of a lesson's cells, and restore it when the student goes back.

The lesson's cells have the ids cell-00, cell-01 and so on, which JupyterLab sends with each run. Exercises, and cells
that the student adds, put nothing back. A front end that sends other ids, or none, has its cells numbered as they are
first run, and all but the exercises then count as the lesson's.
"""

import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import HelpersError
from ...stores.connect import connect_database
from ..models.client import REPLIES
from ..models.mismatch import NoRecordingError
from ..shell import tell
from .files import Files, copy_files, differences, restore_files
from .objects import Contents, copy_objects, restore_objects
from .tables import Tables, copy_tables, restore_tables

LESSON_CELL = re.compile(r"cell-(\d+)")
EXERCISE = re.compile(r"^(@exercise\(|%%build )", re.MULTILINE)
END = sys.maxsize  # stands for the cell after the furthest one that has run


@dataclass(frozen=True)
class Place:
    """Where a lesson keeps things."""

    database: str = field(repr=False)  # a URL may hold a password
    namespace: str
    folder: Path

    @property
    def has_database(self) -> bool:
        return "://" in self.database or Path(self.database).exists()


@dataclass
class Snapshot:
    """A lesson at one moment."""

    tables: Tables = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    contents: Contents = field(default_factory=list)


class Timeline:
    """The snapshots of one lesson in one kernel. It starts in the middle of the cell that sets the lesson up."""

    def __init__(self, shell: Any, place: Place) -> None:
        self.place = place
        self._shell = shell
        self._before: dict[int, Snapshot] = {}  # by the cell's number
        self._sources: dict[int, str] = {}  # as each cell was last run
        self._numbers: dict[str, int] = {}  # of the cells that have no number of their own
        self._latest = Snapshot()
        self._files_left: Files = copy_files(place.folder, {})  # as the last cell left them
        self._own_files: set[Path] = set()  # what the student has changed outside the lesson's cells, which stays
        self._own_names: set[str] = set()
        running = getattr(shell.displayhook.exec_result, "info", None)
        self._has_ids = bool(running and LESSON_CELL.fullmatch(running.cell_id or ""))
        self._number = self._number_of(running) if running else None  # of the running cell, if it is the lesson's
        self._first = self._last = self._number or 0
        self._has_snapshot = False
        with _reporting("Going back to this cell will not put the lesson's memory back."):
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
            self._own_files |= differences(copy_files(self.place.folder, self._files_left), self._files_left)
            if self._number is not None:
                self._travel_to(self._number, cell.raw_cell)
            self._remember(cell.raw_cell)

    def _travel_to(self, number: int, source: str) -> None:
        """Restore the lesson to how it was before this cell, unless the cell is simply the next one."""
        going_back = number <= self._last
        if going_back and not any(later > self._last for later in self._before):
            self._before[END] = self._take()
        if going_back or any(self._last < passed < number for passed in self._before):
            nearest = min((later for later in self._before if later >= number), default=None)
            if nearest is not None and self._restore(self._before[nearest]):
                tell("[rewound] The lesson's memory is now as it was just before this cell.")
        if self._sources.get(number) != source or not self._can_go_forward:  # what followed may no longer follow
            self._before = {earlier: saved for earlier, saved in self._before.items() if earlier < number}
        self._last = number

    @property
    def _can_go_forward(self) -> bool:
        """A server's tables cannot be made again with their text and vector indexes, so their cells must be run."""
        return "://" not in self.place.database

    def _remember(self, source: str) -> None:
        self._latest = self._take()
        self._has_snapshot = True
        if self._number is not None:
            self._before[self._number] = self._latest
            self._sources[self._number] = source

    def _after_cell(self, result: Any) -> None:
        if not self._has_snapshot:
            return
        self._has_snapshot = False
        with _reporting("What this cell has stored was not undone."):
            if isinstance(getattr(result, "error_in_exec", None), NoRecordingError):
                self._restore(self._latest)
                tell("This cell has stored nothing.")
            self._files_left = copy_files(self.place.folder, self._latest.files)
            files = differences(self._files_left, self._latest.files)
            before = self._latest.variables
            names = {name for name, value in self._variables().items() if before.get(name, self) is not value}
            if self._number is None:
                self._own_names |= names
            else:
                self._own_names -= names
                self._own_files -= files

    def _variables(self) -> dict[str, Any]:
        hidden = self._shell.user_ns_hidden
        return {name: value for name, value in self._shell.user_ns.items() if name[0] != "_" and name not in hidden}

    def _take(self) -> Snapshot:
        variables = self._variables()
        contents = copy_objects([*variables.values(), *REPLIES.values()])
        snapshot = Snapshot({}, copy_files(self.place.folder, self._files_left), variables, contents)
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
        self._shell.user_ns.update({n: value for n, value in snapshot.variables.items() if n not in self._own_names})
        return restore_files(self.place.folder, snapshot.files, self._own_files) or changed


@contextmanager
def _reporting(consequence: str) -> Iterator[None]:
    """Say in a line what went wrong, and let the student's cell run all the same."""
    try:
        yield
    except (HelpersError, OSError, sqlite3.Error) as error:
        tell(f"{consequence} {error} If a later cell fails, restart the kernel and run the lesson from the top.")
