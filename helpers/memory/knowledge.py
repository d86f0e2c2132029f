"""The knowledge base, or semantic memory: passages of documents, found by meaning."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from langchain_core.documents import Document

from ..checks import check_count, check_metadata, check_text
from ..errors import InvalidInputError
from ..retrieval.hits import Hit
from ..stamps import content_id
from ..stores.vectors import Row
from ..text import one_line
from .base import VectorMemory
from .echoes import QUOTE
from .origins import Sources
from .sections import Section

if TYPE_CHECKING:
    from langchain_text_splitters import TextSplitter

Metadata = Mapping[str, Any]

CHUNK_SIZE = 700  # characters; the default embedding model reads about 1,000


@dataclass(frozen=True)
class Passage:
    """A short text in the knowledge base, often one chunk of a document."""

    id: str
    text: str
    metadata: dict[str, Any]


def passage_id(text: str, source: object) -> str:
    """Return a passage's id. The same text from the same source always has the same one."""
    return content_id("doc", text, source)


def source_id(source: str) -> str:
    """Return the id of one of a user's own documents."""
    return content_id("file", source)


def splitter(chunk_size: int = CHUNK_SIZE) -> "TextSplitter":
    """Make a chunker. It cuts at paragraphs if it can, then sentences, lines and words, and overlaps by a tenth."""
    from langchain_text_splitters import RecursiveCharacterTextSplitter  # slow to import, and seldom needed

    return RecursiveCharacterTextSplitter(
        separators=["\n\n", ". ", ".\n", "。", "\n", " ", ""],
        keep_separator="end",
        chunk_size=check_count(chunk_size, "chunk_size", 20),
        chunk_overlap=chunk_size // 10,
    )


class KnowledgeBase(VectorMemory[Passage]):
    """A user's passages."""

    name = "knowledge_base"
    prefix = "doc"
    record_type = Passage
    text_fields = ("text",)
    place = 90

    def _record(self, document: Document) -> Passage:
        return Passage(str(document.id), document.page_content, document.metadata)

    def embed(self, records: Sequence[Passage]) -> list[Row]:
        texts = [passage.text for passage in records]
        return self.store.embed_rows(texts, [each.metadata for each in records], ids=[each.id for each in records])

    def repeated_by(self, record: Passage) -> Passage | None:
        return record if self.find_many([record.id]) else None

    def all_ids(self) -> list[str]:
        sources = {str(passage.metadata.get("source")) for passage in self.all()}
        return [*super().all_ids(), *map(self.document_id, sources)]

    def is_statement(self, record: Passage) -> bool:
        return True

    def document_id(self, source: str) -> str:
        """Return the id that stands for a whole document in echoes, once the version that was shown is replaced."""
        if self._scope.is_shared:  # a reader may have another document of the same name
            return content_id("file", source, self._scope.user_id)
        return source_id(source)

    def write(
        self,
        texts: str | Iterable[str],
        metadata: Metadata | Sequence[Metadata] | None = None,
        *,
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> list[str]:
        """Store each text as one passage. The same text with the same `source` is stored only once."""
        if isinstance(texts, Mapping | bytes) or not isinstance(texts, Iterable):
            raise InvalidInputError(f"Expected a string or a list of strings, not {type(texts).__name__}.")
        passages = [texts] if isinstance(texts, str) else list(texts)
        passages = [check_text(text, f"Text {number}") for number, text in enumerate(passages, 1)]
        each: Sequence[Any] = metadata if isinstance(metadata, list | tuple) else [metadata] * len(passages)
        if len(each) != len(passages):
            raise InvalidInputError(f"Got {len(each)} metadata for {len(passages)} texts. Give one dict, or one each.")
        details = [check_metadata(one) for one in each]
        ids = [passage_id(text, one.get("source")) for text, one in zip(passages, details, strict=True)]
        sources = Sources.of(thread_id, message_ids)
        records = {id: Passage(id, text, about) for id, text, about in zip(ids, passages, details, strict=True)}
        self._scope.save(self, list(records.values()), sources if sources.thread_id else None)
        return ids

    def write_document(
        self, pages: str | Sequence[str], source: str, metadata: Metadata | None = None, chunk_size: int = CHUNK_SIZE
    ) -> list[str]:
        """Split a long text, or a list of pages, into passages that replace any earlier ones from `source`."""
        split = splitter(chunk_size).split_text
        shared = {**check_metadata(metadata), "source": check_text(source, "source")}
        texts: list[str] = []
        details: list[Metadata] = []
        for number, page in enumerate([pages] if isinstance(pages, str) else pages, 1):
            for chunk in split(check_text(page, f"Page {number}", blank=True)):
                texts.append(chunk)
                where = {"chunk": len(texts)} if isinstance(pages, str) else {"chunk": len(texts), "page": number}
                details.append(shared | where)
        if not texts:
            raise InvalidInputError(f"{source} has no text to store. If it is a scan, run OCR on it first.")
        ids = self.write(texts, details)  # the new version goes in before the old one leaves
        earlier = self.all({"source": source, "chunk": {"$gte": 1}})
        self.remove_outdated(sorted({passage.id for passage in earlier} - set(ids)))
        return list(dict.fromkeys(ids))

    def remove_outdated(self, ids: Sequence[str]) -> None:
        """Delete passages that a newer version has replaced, and the tool results that quote them.

        An answer keeps the words that it took from them, until the whole document is forgotten.
        """
        if not ids:
            return
        with self._scope.stores.transaction():
            passages = self.find_many(ids).values()
            documents = {each.id: self.document_id(str(each.metadata.get("source"))) for each in passages}
            for scope in [self._scope, *self._forgetting.readers(documents)]:
                echoes = [echo for echo in scope.echoes.naming(documents) if echo.word != QUOTE]
                scope.echoes.drop(echoes)
                scope.echoes.add(echo._replace(source_id=documents[echo.source_id]) for echo in echoes)
            self._forgetting.carry_out(self._forgetting.plan(ids))

    def write_changed(self, passages: Sequence[Passage]) -> int:
        """Store passages, and embed only those whose text is new. Returns how many those were."""
        rows = {row.id: row for row in self.store.rows([passage.id for passage in passages])}
        new = []
        moved = []
        for passage in passages:
            if (row := rows.get(passage.id)) is None or row.text != passage.text:
                new.append(passage)
            elif row.metadata != passage.metadata:  # now on another page, say
                moved.append(replace(row, metadata=check_metadata(passage.metadata)))
        self.store.add_rows(moved)
        return len(self._scope.save(self, new))

    def update(self, id: str, text: str | None = None, metadata: Metadata | None = None) -> Passage:
        """Change a passage's text, or add to its metadata. It keeps its id."""
        if text is None:
            self.store.update_metadata({self.get(id).id: check_metadata(metadata)})
            return self.get(id)
        with self._scope.stores.transaction():
            return self._edit(
                id, text=check_text(text, "text"), metadata=self.get(id).metadata | check_metadata(metadata)
            )

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format passages for a prompt, each with its source."""
        guide = "Saved passages that may bear on the request. Answer from those that do, and name their source."
        return self._section("Knowledge base memory", guide, hits, [_with_source(hit) for hit in hits])


def _with_source(hit: Hit) -> str:
    title = hit.metadata.get("title")
    source = hit.metadata.get("source")
    repeats_title = isinstance(title, str) and hit.text.removeprefix("title: ").lstrip("# ").startswith(title)
    places = [f"{key} {hit.metadata[key]}" for key in ("page", "sheet", "row") if hit.metadata.get(key)]
    labels = [one_line(str(label)) for label in (not repeats_title and title, source, *places) if label]
    return f"({', '.join(labels)}) {hit.text}" if labels else hit.text
