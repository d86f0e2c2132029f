"""The files that were ingested: where each came from, and which passages and messages it gave."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..checks import check_text
from .conversation import ConversationMemory
from .forgetting import Forgetting
from .knowledge import KnowledgeBase, Passage, source_id
from .state import StateMemory

SHELF = "file"


@dataclass(frozen=True)
class IngestedFile:
    """One file or data set, and what it gave."""

    source: str  # the name that its passages cite
    path: str | None  # where it was read from; a data set has none
    digest: str | None  # of its bytes and the options; None until all of it is stored
    ids: list[str] = field(repr=False)
    threads: list[str] = field(repr=False)  # those that its chats went into
    # Short hashes of what each passage or message said, by thread and id. They identify forgotten text later.
    fingerprints: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    settled: list[str] = field(default_factory=list, repr=False)  # with no digest: the ids that await no writing

    def forgotten(self, stored: set[str]) -> set[str]:
        """Return the ids that were once stored and are gone now, given those that are still `stored`."""
        return set(self.ids if self.digest else self.settled) - stored


class FileMemory:
    """A user's ingested files."""

    def __init__(
        self,
        knowledge_base: KnowledgeBase,
        conversation: ConversationMemory,
        state: StateMemory,
        forgetting: Forgetting,
    ) -> None:
        self.knowledge_base = knowledge_base
        self.conversation = conversation
        self._forgetting = forgetting
        self._state = state

    def all(self) -> list[IngestedFile]:
        """Return every file that has been ingested."""
        return [IngestedFile(**state.value) for state in self._state.all(SHELF)]

    def forget(self, source: str) -> bool:
        """Erase what one file gave, and whatever quotes any version of it. Returns False if no file has that source."""
        id = source_id(check_text(source, "source"))
        with self._forgetting.erasing():
            if state := self._state.get(SHELF, id):
                self._forgetting.forget([self.knowledge_base.document_id(source), *state.value["ids"]])
            return self._state.delete(SHELF, id)

    def record(self, files: Iterable[IngestedFile]) -> None:
        """Store what is known of these files."""
        self._state.put_many(SHELF, {source_id(file.source): vars(file) for file in files})

    def stored(self, file: IngestedFile) -> set[str]:
        """Return which of a file's passages and messages are in memory now. Some may have been forgotten."""
        messages = {message.id for thread in file.threads for message in self.conversation.all(thread)}
        passages = self.passages([id for id in file.ids if id.startswith(self.knowledge_base.prefix)])
        return messages.intersection(file.ids) | passages.keys()

    def passages(self, ids: list[str]) -> dict[str, Passage]:
        """Return those of these passages that are in memory, by id."""
        documents = self.knowledge_base.store.get_by_ids(ids)
        return {str(found.id): Passage(str(found.id), found.page_content, found.metadata) for found in documents}

    def remove(self, ids: list[str]) -> None:
        """Remove what a newer version of a file no longer has. A message takes what was learnt from it."""
        passages = {id for id in ids if id.startswith(self.knowledge_base.prefix)}
        self.knowledge_base.remove_outdated(sorted(passages))
        if messages := [id for id in ids if id not in passages]:
            self._forgetting.forget(messages)
