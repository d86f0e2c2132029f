"""Two kinds of memory that others write: the engine's notes, and LangGraph's items. Here they join in forgetting."""

from collections.abc import Sequence

from ..stores.vectors import Row, ScopedVectorStore
from .base import Memory
from .knowledge import Passage
from .scope import Scope


class DocumentKind(Memory[Passage]):
    """The documents of one vector store, each read as a text with metadata."""

    record_type = Passage
    text_fields = ("text",)

    def __init__(self, scope: Scope, store: ScopedVectorStore) -> None:
        super().__init__(scope)
        self.store = store

    def find_many(self, ids: Sequence[str]) -> dict[str, Passage]:
        documents = self.store.get_by_ids(ids)
        return {str(each.id): Passage(str(each.id), each.page_content, each.metadata) for each in documents}

    def all_ids(self) -> list[str]:
        return [str(document.id) for document in self.store.documents()]

    def embed(self, records: Sequence[Passage]) -> list[Row]:
        texts = [record.text for record in records]
        return self.store.embed_rows(texts, [each.metadata for each in records], ids=[each.id for each in records])

    def put(self, records: Sequence[Passage], vectors: Sequence[Row]) -> None:
        self.store.add_rows(vectors)

    def update(self, id: str, text: str) -> Passage:
        """Change a document's text."""
        return self._edit(id, text=text)

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = list(self.find_many(ids))
        self.store.delete(present)
        return present


class EngineNotes(DocumentKind):
    """The memory engine's notes, where it keeps them in the database."""

    name = "note"
    prefix = "note"

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the notes that these replaced, and those that those replaced, and so on."""
        found = list(ids)
        successors = list(ids)
        while successors:
            replaced = self.store.documents({"replaced_by": {"$in": successors}})
            successors = [str(note.id) for note in replaced if note.id not in found]
            found += successors
        return found[len(ids) :]

    def is_statement(self, record: Passage) -> bool:
        return True


class LangGraphItems(DocumentKind):
    """The items that LangGraph programs keep through the adapter."""

    name = "langgraph"
    prefix = "item"
