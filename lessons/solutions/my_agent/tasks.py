"""Lesson 08: tasks with notes, which outlast a thread and a process."""

from .extension import Extension
from .memory import section
from .toolbox import Tool


class Tasks(Extension):
    """Working memory: the task that is open, and the notes on how far it has come."""

    kind = "task"

    def tools(self) -> list[Tool]:
        return [self.start_task, self.add_note]

    def standing(self) -> str:
        return section("Working memory", "The open task, then its notes.", [each.text for each in self.records.all()])

    def start_task(self, goal: str) -> str:
        """Start a task that will take several steps."""
        self.records.add(goal)
        return "Started."

    def add_note(self, text: str) -> str:
        """Note down progress on the open task."""
        self.records.add(text)
        return "Noted."
