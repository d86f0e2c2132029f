"""Notes, the engine's memories, and `Notes`, which keeps one user's in any LangChain vector store."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from ..checks import check_name
from ..errors import InvalidInputError
from ..stamps import content_id
from ..stores.vectors import ScopedVectorStore
from ..text import one_line
from .markdown import MarkdownStore

TITLE_WIDTH = 60
OwnStore = ScopedVectorStore | MarkdownStore  # opened for one user, and able to list what they hold

_HEADING = re.compile(r"#{1,6}[ \t]+(\S.*)\s*")


@dataclass(frozen=True)
class Note:
    """One of the engine's memories: something that the user said, under a title."""

    id: str
    title: str  # what it is about
    text: str
    metadata: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def replaced_by(self) -> str | None:
        """The id of the note that corrected this one, which is then kept but never proposed."""
        return str(self.metadata.get("replaced_by") or "") or None

    def __str__(self) -> str:
        untitled = self.title == one_line(self.text, TITLE_WIDTH)
        return self.text if untitled else f"{self.title}: {self.text}"


class Notes:
    """Stores differ in how they filter, so one that users share is searched whole, and the results are sifted."""

    def __init__(self, store: VectorStore, user_id: str, filter: Any = None) -> None:
        if not isinstance(store, VectorStore):
            raise InvalidInputError(
                f"store must be a LangChain VectorStore, not a {type(store).__name__}. "
                "For a folder, pass MarkdownStore(folder, embeddings, user_id)."
            )
        for method in ("get_by_ids", "delete"):
            if getattr(type(store), method) is getattr(VectorStore, method):
                raise InvalidInputError(f"{type(store).__name__} has no {method}(). Use a store that implements it.")
        if isinstance(store, OwnStore) and store.user_id != user_id:
            raise InvalidInputError(
                f"The store belongs to {store.user_id!r} and the memory to {user_id!r}. Open both for one user."
            )
        self._store = store
        self._user_id = user_id
        self._owner = {} if isinstance(store, OwnStore) else {"user_id": user_id}
        self._search_options = {} if filter is None else {"filter": filter}

    def add(self, title: str, text: str, metadata: dict[str, str]) -> Note:
        id = content_id("note", self._user_id, words(title), words(text))
        while self._store.get_by_ids([id]):  # it was said before, and has since been corrected or edited
            id = content_id("note", id)
        # The title goes into the text as a heading, so that every store embeds it.
        document = Document(f"# {title}\n\n{text}", id=id, metadata={**metadata, **self._owner})
        self._store.add_documents([document], ids=[id])
        return _note(document)

    def mark_replaced(self, old: Note, new: Note) -> None:
        for document in self._store.get_by_ids([old.id]):
            marked = Document(document.page_content, metadata={**document.metadata, "replaced_by": new.id})
            self._store.add_documents([marked], ids=[old.id])

    def get(self, ids: Sequence[str]) -> list[Note]:
        """This user's notes with these ids, in this order."""
        ids = list(dict.fromkeys(check_name(id, "A memory's id") for id in ids))
        found = {note.id: note for note in self._mine(self._store.get_by_ids(ids) if ids else [])}
        return [found[id] for id in ids if id in found]

    def search(
        self, query: str, k: int, wanted: Callable[[Note], bool] = lambda note: not note.replaced_by
    ) -> list[Note]:
        """Look four times as deep each time, until `k` of the results will do or the store has no more."""
        depth = 16
        while True:
            found = self._store.similarity_search(query, k=depth, **self._search_options)
            if len(notes := list(filter(wanted, self._mine(found)))) >= k or len(found) < depth:
                return notes[:k]
            depth *= 4

    def all(self) -> list[Note]:
        if isinstance(self._store, OwnStore):
            return self._mine(self._store.documents())
        return self.search("memory", sys.maxsize, lambda note: True)  # LangChain has no way to list a store

    def delete(self, ids: Sequence[str], with_history: bool = True) -> list[str]:
        """Delete those that are this user's, with the notes that they replaced, and return the ids."""
        doomed = [note.id for note in self.get(ids)]
        if not doomed:  # to some stores, an empty list means everything
            return []
        replaced = {note.id: note.replaced_by for note in self.all() if note.replaced_by} if with_history else {}
        while earlier := [id for id, successor in replaced.items() if successor in doomed and id not in doomed]:
            doomed += earlier
        self._store.delete(doomed)
        return doomed

    def _mine(self, documents: list[Document]) -> list[Note]:
        return [_note(document) for document in documents if self._owner.items() <= document.metadata.items()]


def words(text: str) -> list[str]:
    """What is left without case, spacing and the punctuation around words. "C++" and "-5" keep their signs."""
    return [bare for word in text.casefold().split() if (bare := word.strip(".,;:!?\"'“”‘’()。"))]


def _note(document: Document) -> Note:
    """A person's file may have its title in a heading, in its front matter, or nowhere."""
    text = document.page_content
    if heading := _HEADING.match(text):
        title = heading[1]
        text = text[heading.end() :] or heading[1]
    else:
        title = str(document.metadata.get("title") or "").strip() or text
    return Note(str(document.id), one_line(title, TITLE_WIDTH), text, dict(document.metadata))
