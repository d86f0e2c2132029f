"""Questions with known answers, and the file that holds them with their conversations."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..checks import check_text
from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..paths import DATA
from ..stamps import content_id
from ..text import contains_phrase, words

SAMPLE = DATA / "ana_spring.json"


@dataclass(frozen=True)
class Question:
    """A question with a known answer, and where the evidence for it is."""

    text: str
    evidence: Sequence[str] = ()  # for each message needed: its id, or a few words copied from it
    answers: Sequence[str] = ()  # a right reply holds one of these
    stale: Sequence[str] = ()  # and none of these, such as an answer that has since been corrected
    category: str = "all"

    def __post_init__(self) -> None:
        check_text(self.text, "A question")
        for name in ("evidence", "answers", "stale"):
            given = getattr(self, name)
            several = given if isinstance(given, list | tuple) else [given]
            object.__setattr__(self, name, tuple(check_text(each, f"The {name} of {self.text!r}") for each in several))

    def is_answered_by(self, reply: str) -> bool:
        """Whole words are compared, whatever their case. No model judges, so a right answer in other words fails."""
        return any(_holds(reply, each) for each in self.answers) and not any(_holds(reply, s) for s in self.stale)


def _holds(reply: str, answer: str) -> bool:
    phrase = " ".join(words(answer))
    return contains_phrase(" ".join(words(reply)), phrase) if phrase else answer in reply


def load_questions(path: str | os.PathLike[str] = SAMPLE) -> list[Question]:
    """The list under "questions" in a JSON file. Each has the fields of a `Question`."""
    try:
        return [Question(**fields) for fields in _read(path, "questions")]
    except TypeError as error:
        raise InvalidInputError(
            f'Cannot read a question in {path}: {error}. Write {{"text": ..., "evidence": [...], "answers": [...]}}.'
        ) from None


def load_conversations(memory: MemoryManager, path: str | os.PathLike[str] = SAMPLE) -> list[str]:
    """Store the list under "messages" in a JSON file, as `write_many` takes it. A second call adds nothing."""
    messages = enumerate(_read(path, "messages"))
    return memory.conversation.write_many({"id": content_id("msg", n, fields), **fields} for n, fields in messages)


def _read(path: str | os.PathLike[str], key: str) -> list[dict[str, Any]]:
    try:
        content = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"Cannot read {path}: {error}. Give the path of a JSON file.") from error
    items = content.get(key) if isinstance(content, dict) else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidInputError(f'{path} has no list of {key}. Write {{"{key}": [{{...}}, ...]}}, as in {SAMPLE.name}.')
    return items
