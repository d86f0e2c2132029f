"""Semantic memory for mail: how the user likes to meet, and how they write to each correspondent.

Each is a fact under a key. The key makes a correction supersede, and lets the fact be read with no search.
"""

from typing import Any, Literal, get_args

from ..checks import MAX_NAME_LENGTH, check_choice, check_text
from ..memory.facts.history import Fact
from ..memory.manager import MemoryManager
from ..text import one_line
from .mailbox import Mail

Aspect = Literal["time of day", "day of the week", "length", "place"]


class Habits:
    """`origin` is a `thread_id` and `message_ids`, so that forgetting those forgets the fact."""

    def __init__(self, memory: MemoryManager) -> None:
        self._memory = memory

    def save_preference(self, aspect: Aspect, preference: str, **origin: Any) -> str:
        key = f"meetings: {check_choice(aspect, get_args(Aspect), 'aspect')}"
        text = f"Meeting preference: {one_line(check_text(preference, 'The preference'), 300)}"
        return self._memory.remember(text, key, "high", type="preference", **origin)

    def save_tone(self, mail: Mail, tone: str, **origin: Any) -> str:
        text = f"Tone to use with {mail.name}: {one_line(check_text(tone, 'The tone'), 300)}"
        return self._memory.remember(text, _key("tone", mail), type="preference", **origin)

    def save_reply(self, mail: Mail, reply: str, **origin: Any) -> str:
        text = f"Your previous reply to {mail.name}: {one_line(reply, 500)}"
        return self._memory.remember(text, _key("reply", mail), "low", type="reply", source="assistant", **origin)

    def preferences(self) -> list[Fact]:
        return self._current(*(f"meetings: {aspect}" for aspect in get_args(Aspect)))

    def about(self, mail: Mail) -> list[Fact]:
        """What is known of writing to this mail's sender."""
        return self._current(_key("tone", mail), _key("reply", mail))

    def _current(self, *keys: str) -> list[Fact]:
        return [fact for key in keys if (fact := self._memory.facts.current(key))]


def is_about_a_sender(key: str) -> bool:
    """Say whether a fact's key is about writing to one person."""
    return key.startswith(("tone: ", "reply: "))


def _key(what: str, mail: Mail) -> str:
    """By address, as anyone can give any name."""
    return f"{what}: {mail.address.casefold()}"[:MAX_NAME_LENGTH]
