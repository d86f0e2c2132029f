"""`MarkdownStore`: a LangChain vector store whose record is a folder of Markdown files, one memory a file."""

import logging
import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore

from ..checks import check_count, check_metadata, check_name, check_text
from ..errors import InvalidInputError
from ..forks import ForkSafeLock
from ..stamps import content_id
from .folder import MAX_FILE_BYTES, Folder, is_named_for
from .front_matter import ID_KEY, Page, parse, render

logger = logging.getLogger(__name__)


class MarkdownStore(VectorStore):
    """Every call reads the folder first, so a person's edits, additions and deletions show at once.

    Each user has a folder of their own inside `folder`: `store.path`. Vectors are kept in this process only.
    """

    def __init__(self, folder: str | os.PathLike[str], embeddings: Embeddings, user_id: str = "default") -> None:
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder) or not hasattr(embeddings, "embed_query"):
            raise InvalidInputError(
                f"MarkdownStore needs a path and an embedding model, not {folder!r} and a {type(embeddings).__name__}. "
                "Use MarkdownStore('notes', memory.stores.embeddings, memory.user_id)."
            )
        self.user_id = check_name(user_id, "user_id")
        self._folder = Folder(Path(folder), self.user_id)
        self.path = self._folder.path
        self._lock = ForkSafeLock()
        self._parsed: dict[bytes, Page] = {}
        self._files: dict[str, tuple[str, Page]] = {}  # each id's file name and contents
        self._problems: dict[str, str] = {}
        self._index = InMemoryVectorStore(embeddings)

    @property
    def embeddings(self) -> Embeddings:
        return self._index.embeddings

    def sync(self) -> dict[str, str]:
        """Read the folder, and return what is wrong with which file. Each problem is also logged, once."""
        with self._lock:
            contents, problems = self._folder.read()
            self._parsed = {data: self._parsed.get(data) or parse(data) for data in contents.values()}
            pages = {name: self._parsed[data] for name, data in contents.items()}
            problems |= {name: page.problem for name, page in pages.items() if page.problem}
            for name, problem in problems.items() - self._problems.items():
                logger.warning("%s: %s", name, problem)
            self._files = _by_id(pages)
            self._problems = problems
            return dict(problems)

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Write a file for each text. An id that is already here keeps its file."""
        texts = [check_text(text, "A memory's text") for text in _listed(texts, "texts")]
        for what, values in {"metadatas": metadatas, "ids": ids}.items():
            if values is not None and len(values) != len(texts):
                raise InvalidInputError(f"Got {len(values)} {what} for {len(texts)} texts. Give one for each.")
        names = [check_name(id or str(uuid.uuid4()), "A memory's id") for id in ids or [None] * len(texts)]
        entries = zip(names, texts, metadatas or [{}] * len(texts), strict=True)
        files = {id: (text, _checked_file(id, text, metadata)) for id, text, metadata in entries}
        with self._lock:
            self.sync()
            for id, (text, data) in files.items():
                self._folder.write(self._files[id][0] if id in self._files else self._folder.new_name(id, text), data)
        return names

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        with self._lock:
            self.sync()
            return [self._document(id) for id in dict.fromkeys(_listed(ids, "ids")) if id in self._files]

    def documents(self) -> list[Document]:
        """Every memory, ordered by id."""
        with self._lock:
            self.sync()
            return [self._document(id) for id in sorted(self._files)]

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        """Delete these memories' files, and say whether any was there."""
        with self._lock:
            self.sync()
            names = [self._files[id][0] for id in _listed(ids, "ids") if id in self._files]
            for name in names:
                self._folder.remove(name)
            self.sync()  # so that no copy stays in this process
            self._index.delete([id for id in self._index.store if id not in self._files])
            return bool(names)

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return [document for document, _ in self.similarity_search_with_score(query, k, **kwargs)]

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: Callable[[Document], bool] | None = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """Documents with their cosine distance, as in our other stores: lower is nearer."""
        query = check_text(query, "The query", blank=True)
        k = check_count(k, "k", 0)
        if filter is not None and not callable(filter):
            raise InvalidInputError(f"filter must be a function, not {filter!r}. Try lambda document: ...")
        with self._lock:
            self.sync()
            self._embed_changes()
            passes = filter and (lambda indexed: filter(self._document(str(indexed.id))))
            found = self._index.similarity_search_with_score(query, k, filter=passes) if query.strip() else []
            return [(self._document(str(indexed.id)), 1 - similarity) for indexed, similarity in found]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda distance: min(1.0, max(0.0, 1 - distance))

    def _embed_changes(self) -> None:
        wanted = {id: f"{page.metadata.get('title', '')}\n{page.text}".strip() for id, (_, page) in self._files.items()}
        self._index.delete([id for id, indexed in self._index.store.items() if wanted.get(id) != indexed["text"]])
        if missing := [Document(text, id=id) for id, text in wanted.items() if id not in self._index.store]:
            self._index.add_documents(missing)

    def _document(self, id: str) -> Document:
        _, page = self._files[id]
        return Document(page.text, id=id, metadata=deepcopy(page.metadata))

    @classmethod
    def from_texts(
        cls, texts: list[str], embedding: Embeddings, metadatas: list[dict[str, Any]] | None = None, **kwargs: Any
    ) -> Self:
        """LangChain's shortcut. It needs `folder=`, and takes `user_id=` and `ids=`."""
        store = cls(kwargs.get("folder", ""), embedding, kwargs.get("user_id", "default"))
        store.add_texts(texts, metadatas, ids=kwargs.get("ids"))
        return store

    def __repr__(self) -> str:
        return f"MarkdownStore({str(self.path.parent)!r}, user_id={self.user_id!r})"


def _by_id(pages: dict[str, Page]) -> dict[str, tuple[str, Page]]:
    """A file with no id gets one from its name. So does a copy of a file, which would otherwise hide the original."""
    files: dict[str, tuple[str, Page]] = {}
    for name, page in sorted(pages.items(), key=lambda named: not is_named_for(named[0], named[1].id or "")):
        id = page.id or content_id("note", name)
        while id in files:
            id = content_id("note", name, id)
        if page.text:
            files[id] = (name, page)
    return files


def _checked_file(id: str, text: str, metadata: dict[str, Any]) -> bytes:
    if ID_KEY in (metadata := check_metadata(metadata)):
        raise InvalidInputError(f"The metadata key {ID_KEY!r} holds a file's id. Rename the key, and pass ids=.")
    if len(data := render(id, text, metadata)) > MAX_FILE_BYTES:
        raise InvalidInputError(f"A memory of {len(data):,} bytes is over the limit of {MAX_FILE_BYTES:,}. Split it.")
    return data


def _listed(values: Iterable[str] | None, what: str) -> list[str]:
    if values is None or isinstance(values, str):
        raise InvalidInputError(f"{what} must be a list, not {type(values).__name__}. Put them in square brackets.")
    return list(values)
