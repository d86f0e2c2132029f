"""Lesson 10: memories that search proposes and the model selects, and a block that the model edits itself."""

from .extension import Extension
from .memory import section


class Engine(Extension):
    """Memory that the model manages."""

    kind = "block"

    def append_to_block(self, line: str) -> str:
        self.records.add(line)
        return "Added."

    def standing(self) -> str:
        return section("Core memory", "Your own notes.", [line.text for line in self.records.all()])
