"""What the student has done outside the lesson's cells, in a cell of their own or in a panel. Going back keeps it."""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from .files import differences
from .objects import carry_edits, copy_objects
from .snapshot import Snapshot
from .tables import Tables

Row = dict[str, Any]
MESSAGE = {"thread_id", "role", "content"}  # the columns of a table of messages


class OwnWork:
    """The student's variables, files, edits to objects, and rows, found by comparing snapshots."""

    def __init__(self, folder: Path) -> None:
        self.names: set[str] = set()
        self.files: set[Path] = set()
        self._objects: dict[int, Any] = {}  # the containers that the student made, by id
        self._rows: set[tuple[str, str]] = set()  # each as text, with its table's name
        self._messages: list[str] = []
        self._folder = folder
        self._chat_file: Path | None = None

    def add(self, before: Snapshot, after: Snapshot, others: Iterable[Snapshot]) -> None:
        """Note what the student changed between two snapshots, and make the same edits to objects in the others."""
        self.names |= _assigned(before, after)
        self.files |= differences(before.files, after.files)
        for name, table in after.tables.items():
            earlier = before.tables[name].rows if name in before.tables else []
            if len(table.rows) > len(earlier):
                known = set(map(repr, earlier))
                self._rows |= {(name, row) for row in map(repr, table.rows) if row not in known}
                self._messages += (_messages_in(table.rows) - _messages_in(earlier)).elements()

        known_objects = {id(container) for container, _ in before.contents}
        self._objects |= {id(each): each for each, _ in after.contents if id(each) not in known_objects}
        plain = {id(container) for container, _ in copy_objects(after.variables.values(), with_memory=False)}
        carry_edits(before.contents, after.contents, plain | self._objects.keys(), [each.contents for each in others])

    def give_up(self, before: Snapshot, after: Snapshot) -> None:
        """Stop keeping the variables and files that one of the lesson's cells has since replaced."""
        self.names -= _assigned(before, after)
        self.files -= differences(before.files, after.files)

    def set_aside(self, now: Tables, wanted: Tables) -> str:
        """If going to `wanted` removes rows of the student's, save their messages, and return what to tell them.

        The rows cannot stay in the tables, as they would reach the lesson's prompts, and no recording would match.
        """
        names = {name for name, _ in self._rows}
        leaving = _rows_in(now, names) - _rows_in(wanted, names)
        if not leaving & self._rows:
            return ""
        note = "What you stored outside the lesson's cells is no longer in that memory."
        if self._messages:
            self._chat_file = self._chat_file or self._new_file()
            self._chat_file.write_text("\n".join(self._messages), encoding="utf-8")
            note += f" Your chat is kept in {self._chat_file.relative_to(self._folder.parents[1]).as_posix()}."
        return note

    def _new_file(self) -> Path:
        """The file is outside the lesson's folder, so that neither going back nor `reset` removes it."""
        chats = self._folder.with_name("my_chats")
        chats.mkdir(parents=True, exist_ok=True)
        paths = (chats / f"{self._folder.name}_{number}.txt" for number in count(1))
        return next(path for path in paths if not path.exists())


def _assigned(before: Snapshot, after: Snapshot) -> set[str]:
    missing = object()
    return {name for name, value in after.variables.items() if before.variables.get(name, missing) is not value}


def _messages_in(rows: list[Row]) -> Counter[str]:
    messages = [row for row in rows if row.keys() >= MESSAGE]
    return Counter(f"[{row['thread_id']}] {row['role']}: {row['content']}\n" for row in messages)


def _rows_in(tables: Tables, names: set[str]) -> set[tuple[str, str]]:
    return {(name, repr(row)) for name in names & tables.keys() for row in tables[name].rows}
