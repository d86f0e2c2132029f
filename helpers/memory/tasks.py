"""Working memory: the tasks in hand, each with a scratchpad that lasts only as long as the task does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..checks import check_metadata, check_name, check_text
from ..errors import InvalidInputError, NotFoundError
from ..retrieval.hits import Hit
from ..stamps import content_id
from ..stores.vectors import Row
from ..text import one_line
from .base import Memory
from .episode import EpisodeMemory
from .origins import Sources
from .scope import Scope
from .sections import Section
from .state import StateMemory, Value
from .task_edits import DONE, OPEN, TaskEdit, TaskEdits

OBSERVATIONS_SHOWN = 3


@dataclass(frozen=True)
class Scratchpad:
    """A task's plan, and what has been found out so far. It ends with the task."""

    plan: list[str] = field(default_factory=list)
    step: int = 0  # the index in the plan of the step in hand
    observations: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        """A line for each part that has anything in it, and only the latest observations."""
        marks = ["done"] * self.step + ["now"] + ["later"] * len(self.plan)
        lines = {
            "Plan": [f"{step} ({mark})" for step, mark in zip(self.plan, marks, strict=False)],
            "Seen": self.observations[-OBSERVATIONS_SHOWN:],
            "Values": [f"{name} = {value}" for name, value in self.variables.items()],
        }
        return "\n".join(_listed(label, items) for label, items in lines.items() if items)


@dataclass(frozen=True)
class Task:
    """A piece of work that takes several messages."""

    id: str
    description: str
    requirements: list[str]
    thread_id: str | None
    notes: list[str] = field(default_factory=list)
    completed: bool = False
    scratchpad: Scratchpad = field(default_factory=Scratchpad)

    def __str__(self) -> str:
        details = {"Requirements": self.requirements, "Notes": self.notes}
        lines = [f"{self.id}: {one_line(self.description, 300)}", *(_listed(*d) for d in details.items() if d[1])]
        return "\n".join(filter(None, [*lines, str(self.scratchpad)]))


class TaskMemory(Memory[Task]):
    """A user's tasks."""

    name = "task"
    prefix = "task"
    record_type = Task
    text_fields = ("description", "requirements", "notes", "scratchpad")
    place = 30

    def __init__(self, scope: Scope, state: StateMemory, episodes: EpisodeMemory) -> None:
        super().__init__(scope)
        self._state = state
        self._episodes = episodes
        self.edits = TaskEdits(scope, state)

    def start(
        self,
        description: str,
        requirements: Sequence[str] = (),
        plan: Sequence[str] = (),
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> str:
        """Open a task. If this thread already has it open, it is left as it is."""
        sources = Sources.of(thread_id, message_ids)
        id = content_id(self.prefix, check_text(description, "description"), sources.thread_id)
        scratchpad = Scratchpad(_texts(plan, "plan"))
        task = Task(id, description, _texts(requirements, "requirements"), sources.thread_id, scratchpad=scratchpad)
        with self._scope.stores.transaction():
            if not self._state.get(OPEN, id):
                self._scope.save(self, [task], sources)
        return id

    def get(self, id: str) -> Task:
        for task in self.find_many([check_name(id, "id")]).values():
            return task
        raise NotFoundError(f"There is no task {id!r} in this user's memory. tasks.all() lists them.")

    def find_many(self, ids: Sequence[str]) -> dict[str, Task]:
        return {state.name: _task(state.value) for shelf in (DONE, OPEN) for state in self._state.get_many(shelf, ids)}

    def put(self, records: Sequence[Task], vectors: Sequence[Row]) -> None:
        for task in records:
            self._state.put(DONE if task.completed else OPEN, task.id, asdict(task), task.thread_id)

    def open(self) -> list[Task]:
        """Return the tasks that are not completed, oldest first."""
        return [_task(state.value) for state in self._state.all(OPEN)]

    def all(self) -> list[Task]:
        """Return the completed tasks, and then the open ones."""
        tasks = [*(_task(state.value) for state in self._state.all(DONE)), *self.open()]
        return list({task.id: task for task in tasks}.values())

    def note(self, id: str, text: str, replacing: str | None = None) -> Task:
        """Add a note, or put it in the place of an earlier one. Notes outlast the scratchpad."""
        text = check_text(text, "A note")

        def noted(task: Task) -> Task:
            if replacing is not None and replacing not in task.notes and text not in task.notes:
                raise InvalidInputError(f"{id} has no note {replacing!r}. Its notes are: {task.notes}.")
            notes = [text if note == replacing else note for note in task.notes]
            return replace(task, notes=list(dict.fromkeys([*notes, text])))

        return self._change(id, noted)

    def jot(
        self,
        id: str,
        observation: str | None = None,
        variables: Mapping[str, Any] | None = None,
        *,
        step_done: bool = False,
        plan: Sequence[str] | None = None,
    ) -> Task:
        """Write on a task's scratchpad. A new `plan` replaces the steps that are not yet done."""
        seen = [] if observation is None else [check_text(observation, "observation")]
        values = check_metadata(variables)

        def jotted(task: Task) -> Task:
            old = task.scratchpad
            repeat = bool(seen) and old.observations[-1:] == seen  # as when a cell is run twice
            step = min(old.step + (step_done and not repeat), len(old.plan))
            steps = old.plan if plan is None else [*old.plan[:step], *_texts(plan, "plan")]
            observations = old.observations if repeat else old.observations + seen
            return replace(task, scratchpad=Scratchpad(steps, step, observations, old.variables | values))

        return self._change(id, jotted)

    def complete(self, id: str, outcome: str, success: bool = True, *, sources: Sequence[str] = ()) -> Task:
        """Close a task. Its scratchpad goes, and an episode records how it went. `sources` are the outcome's."""
        with self._scope.stores.transaction():
            task = self.get(id)
            if task.completed:
                return task
            parts = [id, *self.parts_of([id])]
            origin: dict[str, Any] = {"thread_id": task.thread_id, "sources": Sources(parts).plus(sources)}
            notes = " ".join(task.notes)
            self._episodes.write(task.description, outcome, success, task.scratchpad.step, notes, **origin)
            done = replace(task, completed=True, scratchpad=Scratchpad())
            self._scope.save(self, [done])
            self._state.delete(OPEN, id)
            return done

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = list(self.find_many(ids))
        for shelf in (OPEN, DONE):
            self._state.delete_many(shelf, present)
        return present

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the edits that were made to these tasks."""
        return [id for id, _ in self._scope.origins.naming(ids) if self._scope.kind_of(id) is self.edits]

    def all_ids(self) -> list[str]:
        return [task.id for task in self.all()]

    def without_parts(self, record: Task) -> Task:
        value = asdict(record)
        for edit in self.edits.find_many(self.parts_of([record.id])).values():
            TaskEdit(**edit.value).undo(value)
        return _task(value)

    def text_of(self, record: Task) -> str:
        return f"{self.written_in(record)}\n{record}"  # a prompt shows it with labels

    def written_in(self, record: Task) -> str:
        return super().text_of(record)

    def made_of(self, ids: Sequence[str]) -> dict[str, list[str]]:
        return {id: self.parts_of([id]) for id in ids}

    def is_statement(self, record: Task) -> bool:
        return True

    def section(self, thread_id: str | None = None) -> Section:
        """Format the open tasks for a prompt: this thread's first, and the newest first."""
        tasks = sorted(self.open(), key=lambda task: task.thread_id == thread_id)[::-1]
        hits = tuple(Hit(task.id, str(task), 0.0, {}) for task in tasks)
        guide = "The open tasks, and how far each has come."
        return Section(self.name, "Task memory", guide, tuple(map(str, tasks)), hits=hits, place=self.place)

    def _change(self, id: str, edit: Callable[[Task], Task]) -> Task:
        value = self._state.change(OPEN, id, lambda old: old and asdict(edit(_task(old))))
        if value is None:
            raise InvalidInputError(f"The task {self.get(id).id} is completed. Start it again to go on with it.")
        return _task(value)


def _task(value: Value) -> Task:
    return replace(Task(**value), scratchpad=Scratchpad(**value["scratchpad"]))


def _texts(values: Sequence[str], what: str) -> list[str]:
    if not isinstance(values, list | tuple):
        raise InvalidInputError(f"{what} must be a list of strings, not {type(values).__name__}. Use square brackets.")
    return [check_text(value, f"An item of {what}") for value in values]


def _listed(label: str, items: Sequence[str]) -> str:
    return f"{label}: {'; '.join(one_line(item, 200) for item in items)}"
