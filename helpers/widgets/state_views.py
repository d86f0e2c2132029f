"""Views of the shelves of `memory.state`."""

import json

from ..errors import InvalidInputError
from ..memory.state import State
from ..views.markup import Html, fold, grid, join, muted, prose
from ..views.records import fields_of, value_text
from .kind_view import Entry, KindView, gone


class StateView(KindView):
    """One shelf of `memory.state`. Its values are edited as JSON."""

    editable: str | None = "value"

    def entries(self) -> list[Entry]:
        return [self.entry(state) for state in self.memory.state.all(self.kind)]

    def entry(self, state: State) -> Entry:
        """Return the entry for one value."""
        return Entry(state.name, f"{state.name}: {value_text(state.value)}", {**state.value, "thread": state.thread_id})

    def draft(self, entry: Entry) -> str:
        return json.dumps(self._state(entry).value, indent=2, ensure_ascii=False)

    def edit(self, entry: Entry, text: str) -> str:
        state = self._state(entry)
        try:
            value = json.loads(text)
        except ValueError as error:
            raise InvalidInputError(f"That is not JSON ({error}). Mend it, and save again.") from None
        if not isinstance(value, dict) or value.keys() != state.value.keys():
            raise InvalidInputError(
                f"The value must keep its keys: {', '.join(state.value)}. Change only their values."
            )
        with self.memory.forgetting.erasing():
            if self.entry(state) != entry or not self.memory.state.swap(state, value):
                raise InvalidInputError(
                    f"{entry.id} has changed since it was opened. Press Refresh, and edit it again."
                )
        return entry.id

    def record_ids(self, entry: Entry) -> list[str]:
        """Return no id. A program chooses its values' names, so a name may be the id of an unrelated record."""
        return []

    def forget(self, entry: Entry, sources: bool = False) -> None:
        with self.memory.forgetting.erasing():
            super().forget(entry)
            self.memory.state.delete(self.kind, entry.id)

    def _state(self, entry: Entry) -> State:
        state = self.memory.state.get(self.kind, entry.id)
        if state is None:
            raise gone(entry)
        return state


class JobView(StateView):
    """The worker's queue."""

    def record_ids(self, entry: Entry) -> list[str]:
        return [entry.id]


class ReadOnlyStateView(StateView):
    """A shelf whose values must agree with other records, and so cannot be edited."""

    editable = None


class CheckpointView(ReadOnlyStateView):
    """The turns that have not finished."""

    def record_ids(self, entry: Entry) -> list[str]:
        return [each.record_id for each in self.memory.checkpoints.all() if each.id == entry.id]


class FileView(ReadOnlyStateView):
    """The files that were ingested. Forgetting one takes all that it gave."""

    def record_ids(self, entry: Entry) -> list[str]:
        return [entry.id, *entry.fields["ids"]]

    def forget(self, entry: Entry, sources: bool = False) -> None:
        self.memory.files.forget(entry.fields["source"])


class TrashView(KindView):
    """What the agent has been told to forget, and can still be restored. Its words are not shown."""

    def entries(self) -> list[Entry]:
        bundles = [item for item in self.memory.state.all("bin") if item.name == item.value["bundle"]]
        return [
            Entry(item.name, item.value["id"], {"record": item.value["id"], "erased_at": item.value["erased_at"]})
            for item in bundles
        ]


class InstructionView(StateView):
    """Standing instructions. An edit adds a version."""

    editable = "text"

    def entry(self, state: State) -> Entry:
        current = self.memory.instructions.current(state.name)
        return Entry(state.name, f"{state.name}: {current.text}", fields_of(current))

    def draft(self, entry: Entry) -> str:
        return str(entry.fields["text"])

    def edit(self, entry: Entry, text: str) -> str:
        self.memory.instructions.write(text, "Edited in the browser", entry.id, based_on=entry.fields["version"])
        return entry.id

    def more(self, entry: Entry) -> Html:
        versions = self.memory.instructions.history(entry.id)
        return fold("Every version", grid((str(v.version), join(prose(v.text), muted(v.reason))) for v in versions))


STATE_VIEWS = {"instructions": InstructionView, "file": FileView, "checkpoint": CheckpointView, "jobs": JobView}
