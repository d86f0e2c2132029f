"""The drafts and meetings that the email assistant's tools write. Here they join in forgetting."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from ..stores.vectors import Row
from .state import State, StateKind
from .words import strike


class Drafts(StateKind):
    """A user's drafts. Each is stored under the id of the mail that it answers."""

    name = "draft"
    prefix = "draft"
    shelf = "drafts"
    text_fields = ("text",)

    @staticmethod
    def id_for(mail_id: str) -> str:
        """Return the id of the draft that answers a mail."""
        return f"draft_{mail_id}"

    def id_of(self, record: State) -> str:
        return self.id_for(record.name)

    def _name_of(self, id: str) -> str:
        return id.removeprefix("draft_")


class Meetings(StateKind):
    """A user's meetings. One stored value holds a whole day, so a record here is a day with only that meeting in it."""

    name = "meeting"
    prefix = "meet"
    shelf = "calendar"

    @staticmethod
    def id_for(start: datetime | str) -> str:
        """Return the id of the meeting that starts at this time. Meetings never overlap."""
        return f"meet_{start if isinstance(start, str) else start.isoformat()}"

    def find_many(self, ids: Sequence[str]) -> dict[str, State]:
        days = self._state.get_many(self.shelf, list({self._name_of(id) for id in ids}))
        meetings = {self.id_for(each["start"]): (day, each) for day in days for each in day.value["meetings"]}
        return {id: replace(day, value={"meetings": [each]}) for id, (day, each) in meetings.items() if id in ids}

    def put(self, records: Sequence[State], vectors: Sequence[Row]) -> None:
        for record in records:
            day = self._state.get(self.shelf, record.name)
            meetings = [*(day.value["meetings"] if day else []), *record.value["meetings"]]
            by_start = {meeting["start"]: meeting for meeting in meetings}
            self._state.put(self.shelf, record.name, {"meetings": list(by_start.values())})

    def id_of(self, record: State) -> str:
        return self.id_for(record.value["meetings"][0]["start"])

    def all_ids(self) -> list[str]:
        return [self.id_for(each["start"]) for day in self._state.all(self.shelf) for each in day.value["meetings"]]

    def repeated_by(self, record: State) -> State | None:
        return record if self.find_many([self.id_of(record)]) else None

    def text_of(self, record: State) -> str:
        return str(record.value["meetings"][0]["title"])

    def without(self, record: State, words: Collection[str]) -> State:
        [meeting] = record.value["meetings"]
        return replace(record, value={"meetings": [meeting | {"title": strike(meeting["title"], words)}]})

    def remove(self, ids: Sequence[str]) -> list[str]:
        found = list(self.find_many(ids))
        for day in self._state.get_many(self.shelf, list({self._name_of(id) for id in found})):
            if kept := [each for each in day.value["meetings"] if self.id_for(each["start"]) not in found]:
                self._state.put(self.shelf, day.name, {"meetings": kept})
            else:
                self._state.delete(self.shelf, day.name)
        return found

    def _name_of(self, id: str) -> str:
        return id.removeprefix("meet_").partition("T")[0]
