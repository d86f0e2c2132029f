"""What each message wrote on a task. A task outlives its threads, so forgetting one must undo only its part."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..stamps import content_id
from ..stores.vectors import Row
from .origins import Sources
from .state import State, StateKind, Value

OPEN = "task"
DONE = "finished_task"  # a shelf of its own, so that a turn never reads the finished ones


@dataclass(frozen=True)
class TaskEdit:
    """The notes, observations and variables that one tool call added to a task."""

    task_id: str
    notes: list[str] = field(default_factory=list)
    observations: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return content_id("jot", asdict(self))

    def undo(self, task: Value) -> None:
        """Take this edit out of a stored task."""
        pad = task["scratchpad"]
        task["notes"] = [note for note in task["notes"] if note not in self.notes]
        pad["observations"] = [seen for seen in pad["observations"] if seen not in self.observations]
        pad["variables"] = dict(pair for pair in pad["variables"].items() if pair not in self.variables.items())

    def redo(self, task: Value) -> None:
        """Put this edit back into a stored task."""
        pad = task["scratchpad"]
        task["notes"] += [note for note in self.notes if note not in task["notes"]]
        if not task["completed"]:  # otherwise its scratchpad has ended
            pad["observations"] += [seen for seen in self.observations if seen not in pad["observations"]]
            pad["variables"] = self.variables | pad["variables"]


class TaskEdits(StateKind):
    """A user's task edits. Forgetting one undoes it."""

    name = "task_edit"
    prefix = "jot"
    shelf = "task_edit"
    text_fields = ("notes", "observations", "variables")

    def record(self, edit: TaskEdit, sources: Sources) -> None:
        """Have an edit undone when its sources go. Call it in the transaction that changes the task."""
        self._scope.save(self, [self.new(edit.id, asdict(edit))], sources.plus([edit.task_id]))

    def repeated_by(self, record: State) -> State | None:
        return record if self.find_many([record.name]) else None

    def is_statement(self, record: State) -> bool:
        return True

    def put(self, records: Sequence[State], vectors: Sequence[Row]) -> None:
        self.remove([record.name for record in records])  # an earlier wording leaves the task
        super().put(records, vectors)
        for record in records:
            edit = TaskEdit(**record.value)
            self._apply(edit.task_id, edit.redo)

    def remove(self, ids: Sequence[str]) -> list[str]:
        for state in self.find_many(ids).values():
            edit = TaskEdit(**state.value)
            self._apply(edit.task_id, edit.undo)
        super().remove(ids)
        return []  # an edit does not count as a record

    def _apply(self, task_id: str, change: Callable[[Value], None]) -> None:
        for shelf in (OPEN, DONE):
            if task := self._state.get(shelf, task_id):
                change(task.value)
                self._state.swap(task, task.value)
