"""Lesson 11: instructions that are learnt from feedback, by reflecting in the background."""

from .extension import Extension
from .memory import section


class Rules(Extension):
    """Procedural memory: how the user wants things done."""

    kind = "rule"

    def add(self, text: str) -> None:
        self.records.add(text)

    def standing(self) -> str:
        return section("Learnt instructions", "Follow these.", [rule.text for rule in self.records.all()])
