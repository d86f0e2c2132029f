"""Procedural memory: a user's standing instructions, with every version that they have had."""

import difflib
from dataclasses import asdict, dataclass
from datetime import datetime

from ..checks import check_count, check_text, check_time
from ..errors import InvalidInputError, NotFoundError
from ..stamps import Stamps
from .state import StateMemory, Value

SHELF = "instructions"
DEFAULT_NAME = "assistant"
MAX_INSTRUCTIONS = 8000  # characters; they go into every prompt whole


@dataclass(frozen=True)
class Instructions:
    """One version. Version 0 is the empty text that everyone starts with."""

    version: int = 0
    text: str = ""
    reason: str = ""  # the feedback that led to it
    previous: int = 0  # the version that a rollback returns to
    created_at: datetime | None = None


class InstructionMemory:
    """Versions are only ever added. Each `name` has a history of its own, so triage and replies can differ."""

    def __init__(self, state: StateMemory, stamps: Stamps) -> None:
        self._state = state
        self._stamps = stamps

    def current(self, name: str = DEFAULT_NAME) -> Instructions:
        return self._versions(name)[-1]

    def history(self, name: str = DEFAULT_NAME) -> list[Instructions]:
        """Every version that was written, oldest first."""
        return self._versions(name)[1:]

    def get(self, version: int, name: str = DEFAULT_NAME) -> Instructions:
        versions = self._versions(name)
        if check_count(version, "version", 0) >= len(versions):
            raise NotFoundError(f"The {name!r} instructions have no version {version}. Use 0 to {len(versions) - 1}.")
        return versions[version]

    def write(
        self, text: str, reason: str = "", name: str = DEFAULT_NAME, *, based_on: int | None = None
    ) -> Instructions:
        """Make `text` the current version, unless it is already.

        With `based_on`, the write is refused if that version is no longer current, so that no other change is lost.
        """
        text = check_text(text, "The instructions", blank=True).strip()
        if len(text) > MAX_INSTRUCTIONS:
            raise InvalidInputError(
                f"The instructions have {len(text)} characters, and the limit is {MAX_INSTRUCTIONS}, as they go into "
                "every prompt. Shorten them, and keep reference text in the knowledge base."
            )
        return self._append(name, text, check_text(reason, "The reason", blank=True), based_on)

    def rollback(self, version: int | None = None, name: str = DEFAULT_NAME) -> Instructions:
        """Bring back a version's text as a new version. By default, undo the latest change that is not yet undone."""
        current = self.current(name)
        if version is None and not current.text and not current.previous:
            raise InvalidInputError(f"The {name!r} instructions have no change to undo. See history(), or write some.")
        old = self.get(current.previous if version is None else version, name)
        return self._append(name, old.text, f"Rollback to version {old.version}", current.version, old.previous)

    def diff(self, old: int | None = None, new: int | None = None, name: str = DEFAULT_NAME) -> str:
        """A unified diff between two versions: by default, what the latest one changed."""
        after = self.current(name) if new is None else self.get(new, name)
        before = self.get(max(after.version - 1, 0) if old is None else old, name)
        labels = f"version {before.version}", f"version {after.version}"
        return "\n".join(difflib.unified_diff(before.text.splitlines(), after.text.splitlines(), *labels, lineterm=""))

    def delete(self, name: str = DEFAULT_NAME) -> bool:
        """Erase these instructions with their whole history."""
        return self._state.delete(SHELF, name)

    def _append(
        self, name: str, text: str, reason: str, based_on: int | None, previous: int | None = None
    ) -> Instructions:
        def with_version(stored: Value | None) -> Value | None:
            *_, latest = versions = _versions(stored)
            if based_on not in (None, latest.version):
                raise InvalidInputError(
                    f"This change is based on version {based_on} of the {name!r} instructions, but version "
                    f"{latest.version} is now current. Nothing was changed. Try again."
                )
            if text == latest.text:
                return stored
            undo_to = latest.version if previous is None else previous
            added = Instructions(latest.version + 1, text, reason, undo_to, self._stamps.now())
            return {"versions": [asdict(version) for version in [*versions[1:], added]]}

        return _versions(self._state.change(SHELF, name, with_version))[-1]

    def _versions(self, name: str) -> list[Instructions]:
        state = self._state.get(SHELF, name)
        return _versions(state.value if state else None)


def _versions(value: Value | None) -> list[Instructions]:
    stored = value["versions"] if value else []
    return [Instructions(), *(Instructions(**each | {"created_at": check_time(each["created_at"])}) for each in stored)]
