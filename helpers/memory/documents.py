"""Two kinds of memory that others write: the engine's notes, and LangGraph's items. Here they join in forgetting."""

from collections.abc import Sequence

from ..stores.vectors import ScopedVectorStore
from .base import Kind, Statement
from .knowledge import Passage
from .manager import MemoryManager


class DocumentKind(Kind[Passage]):
    """The documents of one vector store, each read as a text with metadata."""

    record_type = Passage

    def __init__(self, memory: MemoryManager, store: ScopedVectorStore) -> None:
        super().__init__(memory)
        self.store = store

    def find_many(self, ids: Sequence[str]) -> dict[str, Passage]:
        documents = self.store.get_by_ids(ids)
        return {str(each.id): Passage(str(each.id), each.page_content, each.metadata) for each in documents}

    def put(self, record: Passage) -> None:
        self.store.add_texts([record.text], [record.metadata], ids=[record.id])

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = list(self.find_many(ids))
        self.store.delete(present)
        return present


class EngineNotes(DocumentKind):
    """The memory engine's notes, where it keeps them in the database."""

    name = "note"
    prefix = "note"
    in_prompts = "Current memory, if there is any, has notes in the user's own words."

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the notes that these replaced, and those that those replaced, and so on."""
        found = list(ids)
        successors = list(ids)
        while successors:
            replaced = self.store.documents({"replaced_by": {"$in": successors}})
            successors = [str(note.id) for note in replaced if note.id not in found]
            found += successors
        return found[len(ids) :]

    def stated_in(self, ids: Sequence[str]) -> list[Statement]:
        return self._statements({id: note.text for id, note in self.find_many(ids).items()})


class LangGraphItems(DocumentKind):
    """The items that LangGraph programs keep through the adapter."""

    name = "langgraph"
    prefix = "item"
