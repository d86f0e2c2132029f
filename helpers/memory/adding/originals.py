"""Exact copies of a framework's items, which it needs back as it gave them: with their ids, parts and reasoning.

A copy quotes its records, so it goes as a whole when one of them is forgotten, edited or loses a word.
"""

from collections.abc import Collection

from ..state import State, StateKind


class Originals(StateKind):
    """A user's copies."""

    name = "original"
    prefix = "raw"
    shelf = "original"
    text_fields = ("item",)
    has_random_ids = True

    def written_in(self, record: State) -> str:
        """Only an item that has no record, such as the model's reasoning, needs echoes of its own."""
        return self.text_of(record) if record.value["is_alone"] else ""

    def all_ids(self) -> list[str]:
        """The others go with their records, so a search for words need not name them."""
        return [state.name for state in self._state.all(self.shelf) if state.value["is_alone"]]

    def without(self, record: State, words: Collection[str]) -> None:
        return None

    def attached_to(self, ids: Collection[str]) -> list[str]:
        names = [original_id(id) for id in ids if id.startswith(("msg_", "log_"))]
        return list(self.find_many([*names, *(original_id(id, "result") for id in ids if id.startswith("log_"))]))


def original_id(record_id: str, kind: str = "") -> str:
    """Return the id of the copy that belongs to a record. A call and its result share a record."""
    return f"raw_{record_id}_result" if kind == "result" else f"raw_{record_id}"
