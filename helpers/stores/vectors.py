"""The vector store that each database implements: LangChain's interface, seen by one user."""

import copy
import math
import re
import uuid
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore
from numpy.typing import NDArray

from ..checks import check_choice, check_count, check_metadata, check_name, check_text
from ..errors import FormatError, InvalidInputError, ModelError
from ..text import keywords
from .filters import Condition, parse_filter
from .indexes import IndexKind, IndexReport

Vector = NDArray[np.float32]
Filter = Mapping[str, Any]
Strategy = Literal["hybrid", "vector", "keyword"]
STRATEGIES = ("hybrid", "vector", "keyword")
Scored = tuple[Document, float]  # a higher score is better

COMPOUND_NUMBER = re.compile(r"\d+(?:[-./:]\d+)+")
KEYWORD_WEIGHT = 0.3
CANDIDATES = 50  # how deep each ranking goes, before fusing and before ties are broken


@dataclass(frozen=True)
class Row:
    """A document together with its vector, as it is stored."""

    id: str
    text: str
    metadata: dict[str, Any]
    vector: Vector  # of length 1, so that a dot product is a cosine
    embed_as: str | None = None  # what was embedded, if not the text

    def with_metadata(self, changes: dict[str, Any]) -> "Row":
        """Return a copy that has these keys added to its metadata."""
        return replace(self, metadata={**self.metadata, **changes})


class Matches(NamedTuple):
    """What one search of one store found. A higher score is better."""

    scores: dict[str, float]  # by id
    documents: dict[str, Document]  # any that came with their scores; the ranker fetches the other winners

    @classmethod
    def of(cls, scored: Sequence[Scored]) -> "Matches":
        """Make matches of documents that came with their scores, which saves a second round trip to a server."""
        scores = {str(document.id): score for document, score in scored}
        return cls(scores, {str(document.id): document for document, _ in scored})


class Ranked(NamedTuple):
    """One result of `rank_stores`. Its score is the sum of its parts."""

    document: Document
    parts: dict[str, float]  # "meaning", "keywords" or both
    store: "ScopedVectorStore"


class ScopedVectorStore(VectorStore):
    """One user's documents in one table. Checks and ranking live here; a subclass supplies the SQL."""

    portable_keywords = False  # score keywords in Python, as every database then does alike. It reads every document.

    def __init__(self, table_name: str, embeddings: Embeddings, user_id: str, dimensions: int) -> None:
        self.table_name = table_name
        self.user_id = check_name(user_id, "user_id")
        self.dimensions = check_count(dimensions, "dimensions")
        self._embeddings = embeddings

    @property
    def embeddings(self) -> Embeddings:
        """The model that turns this store's texts and queries into vectors."""
        return self._embeddings

    def for_user(self, user_id: str) -> Self:
        """Return another user's view of the same table. No SQL is run."""
        view = copy.copy(self)
        view.user_id = check_name(user_id, "user_id")
        return view

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        embed_as: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Store texts, replacing any that have the same id. `embed_as` gives other words to be found by."""
        rows = self.embed_rows(texts, metadatas, ids=ids, embed_as=embed_as)
        if rows:
            self._upsert(_last_of_each_id(rows))
        return [row.id for row in rows]

    def embed_rows(
        self,
        texts: Iterable[str],
        metadatas: Sequence[Mapping[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        embed_as: Sequence[str] | None = None,
    ) -> list[Row]:
        """Check and embed texts, and return a row for each, ready for `add_rows`. Nothing is stored.

        Embedding is slow, so do it before a transaction begins. Other writers then do not have to wait for it.
        """
        texts = [check_text(text, "A document's text", blank=True) for text in _several(texts, "texts")]
        for what, values in {"metadatas": metadatas, "ids": ids, "embed_as": embed_as}.items():
            if values is not None and len(values) != len(texts):
                raise InvalidInputError(f"Got {len(values)} {what} for {len(texts)} texts. Give one for each.")
        if not texts:
            return []
        given_ids = ids or [None] * len(texts)
        row_ids = [str(uuid.uuid4()) if id in (None, "") else check_name(id, "A document's id") for id in given_ids]
        checked_metadatas = [check_metadata(metadata) for metadata in metadatas or [{}] * len(texts)]
        to_embed = [check_text(text, "embed_as", blank=True) for text in embed_as] if embed_as else texts
        vectors = self._unit_vectors(self.embeddings.embed_documents(to_embed), len(texts))
        embedded_as = [None if embedded == text else embedded for embedded, text in zip(to_embed, texts, strict=True)]
        return list(map(Row, row_ids, texts, checked_metadatas, vectors, embedded_as))

    def add_rows(self, rows: Sequence[Row]) -> None:
        """Store rows that already have their vectors, replacing any that have the same id."""
        if not rows:
            return
        ids = [check_name(row.id, "A document's id") for row in rows]
        texts = [check_text(row.text, "A document's text", blank=True) for row in rows]
        metadatas = [check_metadata(row.metadata) for row in rows]
        embedded_as = [row.embed_as and check_text(row.embed_as, "embed_as", blank=True) for row in rows]
        vectors = self._unit_vectors([row.vector for row in rows], len(rows))
        self._upsert(_last_of_each_id(map(Row, ids, texts, metadatas, vectors, embedded_as)))

    def update_metadata(self, changes: Mapping[str, Mapping[str, Any]]) -> int:
        """Add to the metadata of documents, `{id: {key: value}}`, and count those that exist. Nothing is embedded."""
        if not isinstance(changes, Mapping):
            raise InvalidInputError("update_metadata() needs a dict of dicts, such as {id: {'year': 2026}}.")
        checked = {check_name(id, "A document's id"): check_metadata(keys) for id, keys in changes.items()}
        return self._update_metadata(checked) if checked else 0

    def rows(self, ids: Sequence[str] | None = None) -> Iterator[Row]:
        """Return all of this user's rows, or those with these ids, with their vectors, reading a page at a time."""
        return self._rows(None if ids is None else _checked_ids(ids))

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """Return the documents with these ids, in this order. Ids that are not there are left out."""
        wanted = _checked_ids(ids)
        found = {document.id: document for document in self._get(wanted)} if wanted else {}
        return [found[id] for id in wanted if id in found]

    def documents(self, filter: Filter | None = None) -> list[Document]:
        """Return every document of this user's that passes the filter, ordered by id."""
        return sorted(self._select(_parse(filter)), key=lambda document: str(document.id))

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        """Delete by id, and say whether anything was there."""
        if ids is None or isinstance(ids, str):
            raise InvalidInputError("delete() needs a list of ids. To remove all of this user's documents: clear().")
        return bool(ids) and self._delete([check_name(id, "A document's id") for id in ids]) > 0

    def rank(self, query: str, k: int = 4, filter: Filter | None = None, strategy: Strategy = "hybrid") -> list[Scored]:
        """Return the best `k` documents by meaning, by keywords or by both. A higher score is better."""
        ranking = rank_stores([self], query, k, filter, strategy)
        return [(ranked.document, sum(ranked.parts.values())) for ranked in ranking]

    # Scores by id, in no order. A ranking of your own can weigh many candidates, and fetch only the winners.

    def nearest(self, query: str, k: int, filter: Filter | None = None) -> dict[str, float]:
        """Return the cosine similarities of the `k` nearest documents."""
        query, k, condition = _checked_search(query, k, filter)
        return self._nearest(self._embed(query), k, condition).scores if k and query.strip() else {}

    def matching(self, query: str, k: int, filter: Filter | None = None) -> dict[str, float]:
        """Return the keyword scores of the `k` best matches. They are above 0, and have no fixed scale."""
        query, k, condition = _checked_search(query, k, filter)
        words = keywords(query)
        match = self._matching_by_scan if self.portable_keywords else self._matching
        return self._exact_first(query, match(words, k, condition, [self])).scores if k and words else {}

    def _exact_first(self, query: str, matches: Matches) -> Matches:
        """Double the score of a document that has the query's version or date whole: 3.1.4 has the words of 3.4.1."""
        numbers = COMPOUND_NUMBER.findall(query)
        if not numbers:
            return matches
        documents = self._fetch(list(matches.scores), matches.documents)
        held = {id: set(COMPOUND_NUMBER.findall(document.page_content)) for id, document in documents.items()}
        scores = {
            id: score * 2 ** len(held.get(id, set()).intersection(numbers)) for id, score in matches.scores.items()
        }
        return Matches(scores, documents)

    def similarity(self, query: str, ids: Sequence[str]) -> dict[str, float]:
        """Return the cosine similarities of these documents. Ids that are not there are left out."""
        query = check_text(query, "The query", blank=True)
        wanted = _checked_ids(ids)
        return self._similarity(self._embed(query), wanted) if wanted and query.strip() else {}

    # LangChain's searches

    def similarity_search(self, query: str, k: int = 4, filter: Filter | None = None, **kwargs: Any) -> list[Document]:
        """Return the `k` documents that are nearest in meaning."""
        return [document for document, _ in self.rank(query, k, filter, "vector")]

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: Filter | None = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """Return documents with their cosine *distance*, as `OracleVS` gives them: lower is nearer."""
        return [(document, 1 - score) for document, score in self.rank(query, k, filter, "vector")]

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, filter: Filter | None = None, **kwargs: Any
    ) -> list[Document]:
        """Return the `k` documents that are nearest to a vector."""
        [vector] = self._unit_vectors([embedding], 1)
        with self._snapshot():
            nearest = self._nearest(vector, check_count(k, "k"), _parse(filter))
            best = best_ids(nearest.scores, k)
            documents = self._fetch(best, nearest.documents)
        return [documents[id] for id in best if id in documents]

    def _matching_by_scan(
        self, words: list[str], k: int, condition: Condition | None, corpus: Sequence["ScopedVectorStore"]
    ) -> Matches:
        """Do what `_matching` does with no index, by reading every document. The scores are those of SQLite."""
        from .sqlite.bm25 import score_texts

        own = self._select(None)
        others = [document.page_content for store in corpus if store is not self for document in store._select(None)]
        allowed = {document.id for document in (own if condition is None else self._select(condition))}
        scores = score_texts(words, [document.page_content for document in own] + others)
        scored = [pair for pair in zip(own, scores, strict=False) if pair[1] > 0 and pair[0].id in allowed]
        return Matches.of(best_first(scored)[:k])

    def _fetch(self, ids: list[str], in_hand: dict[str, Document]) -> dict[str, Document]:
        """Return the documents with these ids, reading only those that are not in hand already."""
        missing = [id for id in ids if id not in in_hand]
        fetched = self._get(missing) if missing else []
        return {id: in_hand[id] for id in ids if id in in_hand} | {str(found.id): found for found in fetched}

    def _select_relevance_score_fn(self) -> Any:
        return lambda distance: min(1.0, max(0.0, 1 - distance))

    def _embed(self, query: str) -> Vector:
        vector: Vector = self._unit_vectors([self.embeddings.embed_query(query)], 1)[0]
        return vector

    def _unit_vectors(self, embedded: Sequence[Sequence[float] | Vector], expected: int) -> Vector:
        """Check vectors, and scale each to length 1."""
        sizes = {len(vector) for vector in embedded} - {self.dimensions}
        if sizes:
            raise FormatError(
                f"{self.table_name} holds vectors of {self.dimensions} numbers, but the embedding model gave "
                f"{sizes.pop()}. Use the model that the table was made with, or a new database."
            )
        vectors = np.asarray(embedded, dtype=np.float32)
        if len(vectors) != expected or not np.isfinite(vectors).all():
            raise ModelError("The embedding model gave missing or non-finite vectors. Check the model, and try again.")
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors / np.where(lengths == 0, 1, lengths)).astype(np.float32, copy=False)

    @classmethod
    def from_texts(
        cls, texts: list[str], embedding: Embeddings, metadatas: list[dict[str, Any]] | None = None, **kwargs: Any
    ) -> Self:
        """Make a store that holds these texts. It needs `database=`, and takes `name=`, `user_id=` and `ids=`."""
        if "database" not in kwargs:
            raise InvalidInputError("from_texts() needs a database. Pass database=connect_database(...).")
        name = kwargs.get("name", "DOCUMENTS")
        user_id = kwargs.get("user_id", "default")
        store: Self = kwargs["database"].vector_store(name, embedding, user_id, len(embedding.embed_query(name)))
        store.add_texts(texts, metadatas, ids=kwargs.get("ids"))
        return store

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.table_name}, user_id={self.user_id!r}, dimensions={self.dimensions})"

    # What a database supplies. Every one of these is confined to `self.user_id` inside its SQL.

    @abstractmethod
    def count(self) -> int:
        """Return how many documents this user has."""

    @abstractmethod
    def clear(self) -> int:
        """Delete all of this user's documents, and return how many there were."""

    @abstractmethod
    def create_index(self, kind: IndexKind) -> IndexReport:
        """Build a vector index if there is none, and report on it. See `safe_create_index`."""

    @abstractmethod
    def _upsert(self, rows: list[Row]) -> None:
        """Write all of the rows, replacing any that have the same id, or raise."""

    @abstractmethod
    def _update_metadata(self, changes: dict[str, dict[str, Any]]) -> int:
        """Read, change and write in one transaction, so that no other writer's change is lost."""

    @abstractmethod
    def _rows(self, ids: list[str] | None) -> Iterator[Row]:
        """Read the rows with these ids, or all rows."""

    @abstractmethod
    def _get(self, ids: list[str]) -> list[Document]:
        """Read the documents with these ids, in any order."""

    @abstractmethod
    def _select(self, condition: Condition | None) -> list[Document]:
        """Read the documents that meet the condition, in any order."""

    @abstractmethod
    def _delete(self, ids: list[str]) -> int:
        """Delete the rows with these ids, and return how many there were."""

    @abstractmethod
    def _nearest(self, vector: Vector, k: int, condition: Condition | None) -> Matches:
        """Find the `k` nearest documents, scored by cosine similarity."""

    @abstractmethod
    def _matching(
        self, words: list[str], k: int, condition: Condition | None, corpus: Sequence["ScopedVectorStore"]
    ) -> Matches:
        """Find the `k` documents that best match any of the words, with scores above 0.

        `corpus` is all the stores that are being ranked together, this one included. Their scores must be comparable.
        """

    # A database may have better ways to do these three.

    def _snapshot(self) -> AbstractContextManager[object]:
        """Make the reads in the block see one state of the table."""
        return nullcontext()

    def _candidates(
        self,
        vector: Vector | None,
        words: list[str],
        k: int,
        condition: Condition | None,
        corpus: Sequence["ScopedVectorStore"],
    ) -> tuple[Matches, Matches]:
        """Search by meaning if there is a vector, and by keywords if there are any."""
        by_meaning = Matches({}, {}) if vector is None else self._nearest(vector, k, condition)
        by_words = self._matching(words, k, condition, corpus) if words else Matches({}, {})
        return by_meaning, by_words

    def _similarity(self, vector: Vector, ids: list[str]) -> dict[str, float]:
        return {row.id: float(row.vector @ vector) for row in self._rows(ids)}


def rank_stores(
    stores: Sequence[ScopedVectorStore],
    query: str,
    k: int,
    filter: Filter | None = None,
    strategy: Strategy = "hybrid",
    keyword_weight: float = KEYWORD_WEIGHT,
) -> list[Ranked]:
    """Return the best `k` documents of several stores in one ranking, by meaning, by keywords or by both.

    The stores must share an embedding model. An id that several of them find is taken from the first of those, with
    the best of their scores.
    """
    query, k, condition = _checked_search(query, k, filter)
    check_choice(strategy, STRATEGIES, "search strategy")
    if not stores or not k or not query.strip():
        return []
    vector = stores[0]._embed(query) if strategy in ("hybrid", "vector") else None
    words = keywords(query) if strategy != "vector" else []
    depth = max(k, CANDIDATES)

    cosines: dict[str, float] = {}
    keyword_scores: dict[str, float] = {}
    documents: dict[str, Document] = {}
    found_in: dict[str, ScopedVectorStore] = {}
    with ExitStack() as snapshots:
        for store in stores:
            snapshots.enter_context(store._snapshot())
            by_scan = bool(words) and store.portable_keywords
            by_meaning, by_words = store._candidates(vector, [] if by_scan else words, depth, condition, stores)
            if by_scan:
                by_words = store._matching_by_scan(words, depth, condition, stores)
            cosines = _best_of(cosines, by_meaning.scores)
            by_words = store._exact_first(query, by_words)
            keyword_scores = _best_of(keyword_scores, by_words.scores)
            documents |= _without(by_meaning.documents | by_words.documents, found_in)
            found_in = dict.fromkeys(by_meaning.scores | by_words.scores, store) | found_in

        parts = weigh(_top(cosines, depth), _top(keyword_scores, depth), keyword_weight)
        best = best_ids(add_up(parts), k)
        for store in stores:
            documents |= store._fetch([id for id in best if found_in[id] is store], documents)
    return [
        Ranked(documents[id], {name: scores[id] for name, scores in parts.items()}, found_in[id])
        for id in best
        if id in documents
    ]


def _top(scores: dict[str, float], k: int) -> dict[str, float]:
    return scores if len(scores) <= k else {id: scores[id] for id in best_ids(scores, k)}


def _best_of(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    return first | second | {id: max(first[id], second[id]) for id in first.keys() & second.keys()}


def _without(by_id: dict[str, Any], taken: Mapping[str, object]) -> dict[str, Any]:
    return {id: value for id, value in by_id.items() if id not in taken} if taken else by_id


def best_first(scored: Iterable[Scored], digits: int = 6) -> list[Scored]:
    """Sort by score. Ties go by id, so that every database gives the same order."""
    return sorted(scored, key=lambda pair: (-round(pair[1], digits), pair[0].id))


def best_ids(scores: Mapping[str, float], k: int) -> list[str]:
    """Return the ids of the `k` highest scores, in the order of `best_first`."""
    lowest = sorted(scores.values())[-k] if 0 < k < len(scores) else -math.inf
    contenders = [id for id, score in scores.items() if score >= lowest - 1e-6]  # rounding is slow, so few are rounded
    return sorted(contenders, key=lambda id: (-round(scores[id], 6), id))[:k]


def blend(similarity: float, match: float, weight: float = KEYWORD_WEIGHT) -> dict[str, float]:
    """Return the two parts of a hybrid score, from a cosine similarity and a keyword match between 0 and 1."""
    return {"meaning": (1 - weight) * similarity, "keywords": weight * match}


def weigh(
    cosines: dict[str, float], keyword_scores: dict[str, float], weight: float = KEYWORD_WEIGHT
) -> dict[str, dict[str, float]]:
    """Return the parts of the hybrid scores, as `{"meaning": {id: part}, "keywords": {id: part}}`.

    Keyword scores are scaled so that the best match has 1. A document that only the keywords found is taken to be as
    similar as the last one that the vectors found. If only one search found anything, its scores stay as they are.
    """
    if not keyword_scores:
        return {"meaning": cosines}
    if not cosines:
        return {"keywords": keyword_scores}
    least_similar = min(cosines.values())
    best_match = max(keyword_scores.values()) or 1.0
    ids = cosines | keyword_scores
    return {
        "meaning": {id: (1 - weight) * cosines.get(id, least_similar) for id in ids},
        "keywords": {id: weight * (keyword_scores.get(id, 0.0) / best_match) for id in ids},
    }


def add_up(parts: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return each document's total, from the parts that `weigh` gives."""
    totals, *others = parts.values()
    for scores in others:
        totals = {id: total + scores[id] for id, total in totals.items()}
    return totals


def _last_of_each_id(rows: Iterable[Row]) -> list[Row]:
    return list({row.id: row for row in rows}.values())


def _checked_ids(ids: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(check_name(id, "A document's id") for id in _several(ids, "ids")))


def _checked_search(query: str, k: int, filter: Filter | None) -> tuple[str, int, Condition | None]:
    return check_text(query, "The query", blank=True), check_count(k, "k", 0), _parse(filter)


def _several(values: Iterable[str], what: str) -> Iterable[str]:
    if isinstance(values, str):  # which would be read a letter at a time
        raise InvalidInputError(f"{what} must be a list, not one string. Put it in square brackets.")
    return values


def _parse(filter: Filter | None) -> Condition | None:
    return None if filter is None or filter == {} else parse_filter(filter)
