"""Noticing that a record which a panel shows has since been forgotten or edited."""

from collections.abc import Iterable
from typing import Any

from ..agent.results import Event
from ..memory.manager import MemoryManager
from ..memory.origins import ids_in


class Watchlist:
    """Some records, and what they said when they were shown."""

    def __init__(self, memory: MemoryManager, ids: Iterable[str] = ()) -> None:
        self._memory = memory
        self._wordings: dict[str, tuple[object, ...]] = {}
        self.add(ids)

    def add(self, ids: Iterable[str]) -> None:
        """Watch these records too, with their parts: an entity's facts, for example."""
        new = [id for id in ids if id not in self._wordings]
        found = self._memory.find_many(
            [*new, *(part for id in new for part in self._memory.scope.made_of(id))], shared=True
        )
        self._wordings = {id: _wording(record) for id, record in found.items()} | self._wordings

    def include(self, other: "Watchlist") -> None:
        """Watch another list's records too, as that list saw them."""
        self._wordings = self._wordings | other._wordings

    def is_outdated(self, known_ids: Iterable[str] = ()) -> bool:
        """Say whether any of the records has gone, has other words now, or is among `known_ids`."""
        then = self._wordings
        now = self._memory.find_many(then, shared=True)
        return any(id in then for id in known_ids) or any(id not in now or _wording(now[id]) != then[id] for id in then)


def _wording(record: Any) -> tuple[object, ...]:
    """Return the fields that only an edit or a forgetting changes. Others, such as a strength, change with use."""
    return tuple(getattr(record, name, None) for name in ("content", "text", "result", "is_withheld"))


def ids_shown_in(event: Event) -> list[str]:
    """Return the ids of the records whose words an event of a trace can show."""
    ids = [*event.details.get("ids", ()), *(hit.id for hits in event.details.get("hits", {}).values() for hit in hits)]
    if prompt := event.details.get("prompt"):
        ids += [hit.id for section in prompt.sections for hit in section.hits]
        ids += ids_in(prompt.messages)
    if step := event.details.get("step"):
        ids += [step.log_id, *ids_in(step.result)]
    return ids
