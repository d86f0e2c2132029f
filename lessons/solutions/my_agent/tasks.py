"""Lesson 08: a task with notes, which outlasts a thread and a process."""

from .context import count_tokens
from .extension import Extension
from .memory import section
from .stores import Hit
from .toolbox import Tool

NOTE_TOKENS = 80  # the budget of the notes in the window


class Tasks(Extension):
    """Working memory: the one task that is open, and the notes on how far it has come."""

    kind = "task"

    def tools(self) -> list[Tool]:
        return [self.start_task, self.add_note, self.finish_task]

    def open_task(self) -> Hit | None:
        """Return the record of the open task, whose text is its goal, or None."""
        goals = self.records.all(part="goal")
        return goals[-1] if goals else None

    def require_task(self) -> Hit:
        """Return the record of the open task. With none, raise an error that tells the model what to do."""
        task = self.open_task()
        if task is None:
            raise LookupError("No task is open. Call start_task first.")
        return task

    def notes(self, task: Hit) -> list[Hit]:
        """Return the records of a task's notes, oldest first."""
        return self.records.all(task=task.id)

    def standing(self) -> str:
        """Return the section with the open task and its latest notes, or an empty string."""
        task = self.open_task()
        if task is None:
            return ""
        # >>> Set `shown` to the texts of the task's latest notes, oldest first: as many as fit in NOTE_TOKENS, by
        # >>> count_tokens. A note may correct an earlier one, so never show a note without all those that follow it.
        shown = [note.text for note in self.notes(task)]
        while sum(count_tokens(text) for text in shown) > NOTE_TOKENS:
            shown.pop(0)
        # <<<
        return section("Working memory", "The open task, then its latest notes.", [f"Task: {task.text}", *shown])

    def greeting(self) -> str:
        """Return what a program says when it starts, so that the user can carry on. It calls no model."""
        # >>> Return a line "Open task: GOAL", and under it a line "Last note: NOTE". Leave out what does not exist.
        task = self.open_task()
        if task is None:
            return ""
        lines = [f"Open task: {task.text}"]
        if notes := self.notes(task):
            lines.append(f"Last note: {notes[-1].text}")
        return "\n".join(lines)
        # <<<

    # The tools. Their docstrings are in every prompt, so they are short.

    def start_task(self, goal: str) -> str:
        """Start a task that will take several conversations."""
        if not goal.strip():
            raise ValueError("The goal is empty. Say what the task is.")
        task = self.open_task()
        if task is None:
            self.records.add(goal, part="goal")
        elif task.text != goal:
            raise ValueError(f"The task {task.text!r} is still open. Add a note to it, or finish it first.")
        return "Started."

    def add_note(self, text: str) -> str:
        """Note down progress on the open task."""
        if not 0 < count_tokens(text.strip()) <= NOTE_TOKENS:
            raise ValueError(f"A note must have 1 to {4 * NOTE_TOKENS} characters. Write one short sentence.")
        text = text.strip()
        # >>> Store the text with self.records.add, so that self.notes finds it for the open task. With no task open,
        # >>> raise LookupError. A call that is sent twice in a row must leave one note, but the work may return to
        # >>> an earlier state, and the last note must always be the latest news.
        task = self.require_task()
        notes = self.notes(task)
        if not notes or notes[-1].text != text:
            self.records.add(text, task=task.id)
        # <<<
        return "Noted."

    def finish_task(self, outcome: str) -> str:
        """Close the open task, when the user says that it is over."""
        task = self.require_task()
        episode = f'The task "{task.text}" ended: {outcome}'
        # >>> Keep the episode with self.memory.write_personal, and remove the task and its notes with
        # >>> self.records.delete. The process may die at any write. A second call must then be able to end the job,
        # >>> with the episode stored and no note left behind.
        self.memory.write_personal(episode)
        for note in self.notes(task):
            self.records.delete(note)
        self.records.delete(task)
        # <<<
        return "Finished."
