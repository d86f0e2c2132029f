"""What the kinds of memory have in common: records in a vector store, or rows in a table."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

from langchain_core.documents import Document
from sqlalchemy import ColumnElement, Select, Table, and_, bindparam, delete, select, update

from ..checks import check_name
from ..errors import NotFoundError
from ..retrieval.hits import Hit, interleave
from ..stores.tables import batches
from ..stores.vectors import KEYWORD_WEIGHT, Filter, Row, ScopedVectorStore, Strategy, rank_stores
from ..text import count_phrases, keywords
from .forgetting import Forgetting
from .kind import Kind
from .scope import Scope
from .sections import Section
from .words import is_rare

R = TypeVar("R")


def not_found(id: str) -> NotFoundError:
    """Make the error for an id that names none of this user's records."""
    return NotFoundError(f"There is no record {id!r} in this user's memory. Check the id, or search for the record.")


def relevant(hits: Sequence[Hit], query: str, min_cosine: float, keyword_weight: float = KEYWORD_WEIGHT) -> list[Hit]:
    """Return the hits that are this near to a query in meaning, or that have most of its keywords.

    Exactly half will do if one of them is rare, as in "Explain MemGPT", and not as in "Suggest a dessert".
    """
    wanted = keywords(query)

    def is_relevant(hit: Hit) -> bool:
        share_of_meaning = 1 - keyword_weight if "keywords" in hit.parts else 1
        if hit.parts.get("meaning", 0.0) >= min_cosine * share_of_meaning:
            return True
        text = hit.passage or hit.text
        held = count_phrases(text, wanted)
        if 2 * held == len(wanted):
            return count_phrases(text, filter(is_rare, wanted)) > 0
        return 2 * held > len(wanted)

    return list(filter(is_relevant, hits))


class Memory(Kind[R]):
    """A kind of memory, with one user's scope."""

    place: ClassVar[int] = 100  # of its section in a prompt: what changes least comes first

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._forgetting = Forgetting(scope)
        scope.register(self)

    def get(self, id: str) -> R:
        """Return the record with this id, or raise `NotFoundError`."""
        for record in self.find_many([check_name(id, "id")]).values():
            return record
        raise not_found(id)

    def delete(self, id: str) -> bool:
        """Delete one record, and leave what was made from it. `memory.forget` erases that too."""
        with self._scope.stores.transaction():
            id = check_name(id, "id")
            if not self.find_many([id]):
                return False
            self._forgetting.delete([id, *self.parts_of([id])])
            return True

    def _edit(self, id: str, **changes: Any) -> R:
        """Change those fields of a record that are not None, and forget its old words."""
        with self._forgetting.erasing():
            old: Any = self.get(id)
            new = replace(old, **{name: value for name, value in changes.items() if value is not None})
            if new != old:
                self._forgetting.edit(id, new)
            return self.get(id)


class VectorMemory(Memory[R]):
    """Records that are found by what they say."""

    time_key: str | None = None  # where the metadata has a record's time, for searching `since` and `until`
    keyword_weight = KEYWORD_WEIGHT  # in a hybrid score
    is_shared = True

    def __init__(self, scope: Scope, store: ScopedVectorStore) -> None:
        super().__init__(scope)
        self.store = store

    @abstractmethod
    def _record(self, document: Document) -> R:
        """Return the typed record that a stored document stands for."""

    def find_many(self, ids: Sequence[str]) -> dict[str, R]:
        return {str(document.id): self._record(document) for document in self.store.get_by_ids(ids)}

    def put(self, records: Sequence[R], vectors: Sequence[Row]) -> None:
        self.store.add_rows(vectors)

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = [str(document.id) for document in self.store.get_by_ids(ids)]
        self.store.delete(present)
        return present

    def all_ids(self) -> list[str]:
        return [str(document.id) for document in self.store.documents()]

    def all(self, filter: Filter | None = None) -> list[R]:
        """Return every record, or those whose metadata passes the filter."""
        return [self._record(document) for document in self.store.documents(filter)]

    def clear(self) -> int:
        """Delete every record of this kind, and count them."""
        with self._scope.stores.transaction():
            ids = [str(document.id) for document in self.store.documents()]
            self._forgetting.delete(ids)
            self.store.clear()  # which also drops its index
            return len(ids)

    def search(
        self, query: str, k: int = 5, filter: Filter | None = None, strategy: Strategy | None = None
    ) -> list[Hit]:
        """Return the `k` best records. The user's own and those of shared scopes are in one ranking."""
        stores = [kind.store for kind in (self, *self._in_shared_scopes())]
        ranked = rank_stores(stores, query, k, filter, strategy or self._scope.strategy, self.keyword_weight)
        return [
            Hit(str(document.id), document.page_content, sum(parts.values()), document.metadata, parts)
            for document, parts, _ in ranked
        ]

    def search_each(self, queries: Sequence[str], k: int, min_cosine: float | None = None) -> list[Hit]:
        """Search with several wordings of one request, and take the best hits of each in turn.

        With `min_cosine`, a hit must be that near in meaning, or have most of the keywords.
        """
        rankings = []
        for query in queries:
            hits = self.search(query, k)
            if min_cosine is not None:
                hits = relevant(hits, query, self._scope.floor(min_cosine), self.keyword_weight)
            rankings.append(hits)
        return list({hit.id: hit for hit in interleave(rankings)}.values())[:k]

    def record_of(self, hit: Hit) -> R:
        """Return the typed record behind a hit."""
        return self._record(Document(id=hit.id, page_content=hit.text, metadata=hit.metadata))

    def _in_shared_scopes(self) -> list[Self]:
        scopes = self._scope.shared if self.is_shared else ()
        for scope in scopes:
            scope.warn_if_empty()
        return [kind for scope in scopes for kind in scope.kinds.values() if isinstance(kind, type(self))]

    def _section(self, title: str, guide: str, hits: Sequence[Hit], items: Sequence[str] = ()) -> Section:
        items = items or [hit.text for hit in hits]
        return Section(self.name, title, guide, tuple(items), hits=tuple(hits), place=self.place)


class TableMemory(Memory[R]):
    """Records that are the rows of a SQL table. Every statement passes through `_mine`, which keeps it to one user."""

    time_column: ClassVar[str] = "seq"

    def __init__(self, scope: Scope, table: Table) -> None:
        super().__init__(scope)
        self.table = table
        self._database = scope.stores.database

    def find_many(self, ids: Sequence[str]) -> dict[str, R]:
        rows = [row for batch in batches(ids) for row in self._database.query(self._by_ids, ids=batch)]
        return {row["id"]: self.record_type(**row) for row in rows}

    @cached_property  # every search runs it, and building it takes longer than that
    def _by_ids(self) -> Select[Any]:
        return self._select(self.table.c.id.in_(bindparam("ids", expanding=True)))

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = self._ids_among(ids)
        for batch in batches(present):
            self._database.execute(delete(self.table).where(self._mine(self.table.c.id.in_(batch))))
        return present

    def all_ids(self) -> list[str]:
        return self._ids()

    def _ids_among(self, ids: Sequence[str]) -> list[str]:
        return [id for batch in batches(ids) for id in self._ids(self.table.c.id.in_(batch))]

    def _ids(self, *conditions: ColumnElement[bool]) -> list[str]:
        return [row["id"] for row in self._database.query(select(self.table.c.id).where(self._mine(*conditions)))]

    def _mine(self, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return and_(self.table.c.user_id == self._scope.user_id, *conditions)

    def _select(self, *conditions: ColumnElement[bool]) -> Select[Any]:
        columns = [self.table.c[field.name] for field in fields(self.record_type)]
        return select(*columns).where(self._mine(*conditions))

    def _records(self, *conditions: ColumnElement[bool], newest: int | None = None) -> list[R]:
        """Return the matching records, oldest first. With `newest`, only that many of the latest."""
        order = (self.table.c[self.time_column].desc(), self.table.c.seq.desc())
        rows = self._database.query(self._select(*conditions).order_by(*order).limit(newest))
        return [self.record_type(**row) for row in reversed(rows)]

    def _upsert(self, rows: Sequence[dict[str, Any]]) -> None:
        """Store rows in place of any with their ids. Those keep their place in the order of writing."""
        with self._scope.stores.transaction():
            stored = set(self._ids_among([row["id"] for row in rows]))
            self._insert([row for row in rows if row["id"] not in stored])
            for row in rows:
                if row["id"] in stored:
                    self._update(self.table.c.id == row["id"], **row)

    def _insert(self, rows: Sequence[dict[str, Any]]) -> None:
        self._database.insert(self.table, [{**row, "user_id": self._scope.user_id} for row in rows])

    def _update(self, *conditions: ColumnElement[bool], **values: Any) -> int:
        return self._database.execute(update(self.table).where(self._mine(*conditions)).values(**values))


class ThreadMemory(TableMemory[R]):
    """Rows that are found by thread and time."""

    def all(self, thread_id: str | None = None) -> list[R]:
        """Return every record, or one thread's, oldest first."""
        return self._records() if thread_id is None else self._records(self._in_thread(thread_id))

    def in_thread(self, thread_id: str) -> list[str]:
        return self._ids(self._in_thread(thread_id))

    def clear(self) -> int:
        """Delete every record of this kind, and count them."""
        with self._scope.stores.transaction():
            return len(self._forgetting.delete(self._ids()))

    def _in_thread(self, thread_id: str) -> ColumnElement[bool]:
        return self.table.c.thread_id == check_name(thread_id, "thread_id")
