"""Lesson 09: facts with an importance, and the profile that is in every prompt."""

from .extension import Extension
from .memory import section


class Facts(Extension):
    """Semantic memory: what is true of the user now."""

    kind = "fact"

    def add(self, text: str, importance: str) -> None:
        self.records.add(text, importance=importance)

    def standing(self) -> str:
        facts = [fact.text for fact in self.records.all(importance="high")]
        return section("Profile", "What always matters about the user.", facts)
