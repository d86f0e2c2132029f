"""What every kind of memory shares: its part in forgetting and in the prompt, and two ways to store records."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from langchain_core.documents import Document
from sqlalchemy import ColumnElement, Select, Table, and_, bindparam, delete, insert, select, update

from ..checks import check_name
from ..errors import NotFoundError
from ..stores.tables import batches
from ..stores.vectors import KEYWORD_WEIGHT, Filter, ScopedVectorStore, Strategy, rank_stores
from ..text import count_phrases, escape_for_prompt, keywords

if TYPE_CHECKING:
    from .manager import MemoryManager

R = TypeVar("R")
T = TypeVar("T")


@dataclass(frozen=True)
class Hit:
    """One search result, of any kind."""

    id: str
    text: str
    score: float  # higher is better; only scores from one strategy can be compared
    metadata: dict[str, Any]
    parts: dict[str, float] = field(default_factory=dict)  # what each signal added to the score
    passage: str | None = None  # the part that matched, of a text too long to be indexed whole

    def explain(self) -> str:
        """Write the score as a sum, largest part first: `0.71 = 0.41 meaning + 0.30 keywords`."""
        parts = sorted(self.parts.items(), key=lambda part: -part[1])
        terms = " + ".join(f"{value:.2f} {name}" for name, value in parts)
        return f"{self.score:.2f} = {terms.replace('+ -', '- ')}"


@dataclass(frozen=True)
class Section:
    """One kind of memory as it appears in a prompt: a heading, a line on how to use it, and what was found."""

    kind: str
    title: str
    guide: str
    items: tuple[str, ...]
    newest_last: bool = False  # otherwise the best item is first; a tight budget drops from the other end
    hits: tuple[Hit, ...] = field(default=(), compare=False, repr=False)  # the record behind each item, if known
    place: int = field(default=100, compare=False, repr=False)  # a lower number comes earlier in the prompt

    def lines(self, items: Sequence[str]) -> Iterator[str]:
        """Yield the text that each of these items adds to a prompt, after those before it."""
        return map(bullet, items)

    def in_reading_order(self) -> Sequence[str]:
        """Return the items in the order in which a prompt shows them."""
        return self.items

    def render(self) -> "SectionText":
        """Return the section as Markdown."""
        found = "\n".join(self.lines(self.in_reading_order())) or "(nothing found)"
        text = SectionText(f"## {self.title}\n{self.guide}\n{found}")
        text.section = self
        return text


class SectionText(str):
    """A section's Markdown. It also keeps the section, so that nobody has to parse the text."""

    section: Section


def bullet(item: str) -> str:
    """Format stored text as a list item. It is escaped and indented, so it cannot pass for a heading or an item."""
    return "- " + escape_for_prompt(item).replace("\n", "\n  ")


def interleave(rankings: Sequence[Sequence[T]]) -> list[T]:
    """Return the first of each ranking, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*rankings)) if item is not None]


def not_found(id: str) -> NotFoundError:
    """Make the error for an id that names none of this user's records."""
    return NotFoundError(f"There is no record {id!r} in this user's memory. Check the id, or search for the record.")


class Statement(NamedTuple):
    """A message, and the record that says the same."""

    message_id: str
    record_id: str
    text: str  # the record's


class Kind(ABC, Generic[R]):
    """One kind of memory. Once `MemoryManager.register` has it, it takes part in forgetting and in prompts."""

    name: ClassVar[str]
    prefix: ClassVar[str]  # of its records' ids
    record_type: ClassVar[Any]  # a dataclass
    is_shared: ClassVar[bool] = False  # whether the readers of a shared scope see its records
    in_prompts: ClassVar[str] = ""  # what the system prompt says of it, if it has a section that can be switched off
    place: ClassVar[int] = 100  # of its section in a prompt: what changes least comes first

    def __init__(self, memory: "MemoryManager") -> None:
        self._memory = memory

    @abstractmethod
    def find_many(self, ids: Sequence[str]) -> dict[str, R]:
        """Return the records that have these ids. An id with no record is left out."""

    @abstractmethod
    def put(self, record: R) -> object:
        """Store a whole record as it is."""

    @abstractmethod
    def remove(self, ids: Sequence[str]) -> list[str]:
        """Delete these records and nothing else. Returns the ids that count as forgotten records."""

    def get(self, id: str) -> R:
        """Return the record with this id, or raise `NotFoundError`."""
        for record in self.find_many([check_name(id, "id")]).values():
            return record
        raise not_found(id)

    def delete(self, id: str) -> bool:
        """Delete one record, and leave what was made from it. `memory.forget` erases that too."""
        with self._memory.stores.transaction():
            id = check_name(id, "id")
            if not self.find_many([id]):
                return False
            self._memory.forgetting.delete([id, *self.parts_of([id])])
            return True

    def _statements(self, texts: Mapping[str, str]) -> list[Statement]:
        """Return the messages that these records were made from, for `stated_in`. `texts` maps ids to texts."""
        return [
            Statement(source_id, id, texts[id])
            for id, origins in self._memory.origins.of(texts).items()
            for origin in origins
            for source_id in origin.message_ids
            if self._memory.kind_of(source_id) is self._memory.conversation
        ]

    # What a kind can add to forgetting.

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the ids of what goes too when a caller names these records, such as a fact's history."""
        return []

    def attached_to(self, ids: Collection[str]) -> list[str]:
        """Return the ids of this kind's records that exist only for those, such as their expiry times."""
        return []

    def in_thread(self, thread_id: str) -> list[str]:
        """Return the ids of the records that make up a thread. What was only learnt there has an origin instead."""
        return []

    def stated_in(self, ids: Sequence[str]) -> list[Statement]:
        """Return where these records were stated. Once they are forgotten, those messages must not be recalled."""
        return []

    def cited_as(self, ids: Sequence[str], text: str | None = None) -> list[str]:
        """Return the sources to name for a text that quotes these records: in full, unless `text` shows otherwise."""
        return list(ids)

    def has_changed(self, record: R, text: str) -> bool:
        """Say whether a record no longer says all of this text, which a model was shown a moment ago."""
        return False

    # What a kind can add to a prompt.

    def recalled_sections(self, query: str) -> list[Section]:
        """Search for what bears on a request. It runs once a turn, and must not write."""
        return []

    def thread_sections(self, thread_id: str) -> list[Section]:
        """Read what a tool may change during a turn. It runs for each round, and must not write."""
        return []

    def outdated_messages(self, hits: Sequence[Hit]) -> set[str]:
        """Return the ids of the messages that these recalled records have corrected."""
        return set()

    def mark_used(self, hits: Sequence[Hit]) -> None:
        """Note that a turn has recalled these records."""


class VectorMemory(Kind[R]):
    """Records that are found by what they say."""

    time_key: str | None = None  # where the metadata has a record's time, for searching `since` and `until`
    keyword_weight = KEYWORD_WEIGHT  # in a hybrid score
    is_shared = True

    def __init__(self, memory: "MemoryManager", store: ScopedVectorStore) -> None:
        super().__init__(memory)
        self.store = store

    @abstractmethod
    def _record(self, document: Document) -> R:
        """Return the typed record that a stored document stands for."""

    def find_many(self, ids: Sequence[str]) -> dict[str, R]:
        return {str(document.id): self._record(document) for document in self.store.get_by_ids(ids)}

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = [str(document.id) for document in self.store.get_by_ids(ids)]
        self.store.delete(present)
        return present

    def all(self, filter: Filter | None = None) -> list[R]:
        """Return every record, or those whose metadata passes the filter."""
        return [self._record(document) for document in self.store.documents(filter)]

    def clear(self) -> int:
        """Delete every record of this kind, and count them."""
        with self._memory.stores.transaction():
            ids = [str(document.id) for document in self.store.documents()]
            self._memory.forgetting.delete(ids)
            self.store.clear()  # which also drops its index
            return len(ids)

    def search(
        self, query: str, k: int = 5, filter: Filter | None = None, strategy: Strategy | None = None
    ) -> list[Hit]:
        """Return the `k` best records. The user's own and those of shared scopes are in one ranking."""
        stores = [kind.store for kind in (self, *self._in_shared_scopes())]
        ranked = rank_stores(stores, query, k, filter, strategy or self._memory.strategy, self.keyword_weight)
        return [
            Hit(str(document.id), document.page_content, sum(parts.values()), document.metadata, parts)
            for document, parts, _ in ranked
        ]

    def search_each(self, queries: Sequence[str], k: int, min_cosine: float | None = None) -> list[Hit]:
        """Search with several wordings of one request, and take the best hits of each in turn.

        With `min_cosine`, a hit must be that near in meaning, or have half of the keywords.
        """
        rankings = []
        for query in queries:
            hits = self.search(query, k)
            wanted = keywords(query)
            rankings.append([hit for hit in hits if min_cosine is None or self._is_relevant(hit, wanted, min_cosine)])
        return list({hit.id: hit for hit in interleave(rankings)}.values())[:k]

    def _is_relevant(self, hit: Hit, wanted: Sequence[str], min_cosine: float) -> bool:
        share_of_meaning = 1 - self.keyword_weight if "keywords" in hit.parts else 1
        if hit.parts.get("meaning", 0.0) >= min_cosine * share_of_meaning:
            return True
        return 0 < len(wanted) <= 2 * count_phrases(hit.text, wanted)

    def record_of(self, hit: Hit) -> R:
        """Return the typed record behind a hit."""
        return self._record(Document(id=hit.id, page_content=hit.text, metadata=hit.metadata))

    def _in_shared_scopes(self) -> list[Self]:
        scopes = self._memory.shared if self.is_shared else ()
        for scope in scopes:
            scope.warn_if_empty()
        return [kind for scope in scopes for kind in scope.kinds if isinstance(kind, type(self))]

    def _section(self, title: str, guide: str, hits: Sequence[Hit], items: Sequence[str] = ()) -> Section:
        items = items or [hit.text for hit in hits]
        return Section(self.name, title, guide, tuple(items), hits=tuple(hits), place=self.place)


class TableMemory(Kind[R]):
    """Records that are the rows of a SQL table. Every statement passes through `_mine`, which keeps it to one user."""

    time_column: ClassVar[str] = "seq"

    def __init__(self, memory: "MemoryManager", table: Table) -> None:
        super().__init__(memory)
        self.table = table
        self._database = memory.stores.database

    def find_many(self, ids: Sequence[str]) -> dict[str, R]:
        rows = [row for batch in batches(ids) for row in self._database.query(self._by_ids, ids=batch)]
        return {row["id"]: self.record_type(**row) for row in rows}

    @cached_property  # every search runs it, and building it takes longer than that
    def _by_ids(self) -> Select[Any]:
        return self._select(self.table.c.id.in_(bindparam("ids", expanding=True)))

    def put(self, record: R) -> None:
        self._insert([vars(record)])

    def remove(self, ids: Sequence[str]) -> list[str]:
        present = self._ids_among(ids)
        for batch in batches(present):
            self._database.execute(delete(self.table).where(self._mine(self.table.c.id.in_(batch))))
        return present

    def _ids_among(self, ids: Sequence[str]) -> list[str]:
        return [id for batch in batches(ids) for id in self._ids(self.table.c.id.in_(batch))]

    def _ids(self, *conditions: ColumnElement[bool]) -> list[str]:
        return [row["id"] for row in self._database.query(select(self.table.c.id).where(self._mine(*conditions)))]

    def _mine(self, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return and_(self.table.c.user_id == self._memory.user_id, *conditions)

    def _select(self, *conditions: ColumnElement[bool]) -> Select[Any]:
        columns = [self.table.c[field.name] for field in fields(self.record_type)]
        return select(*columns).where(self._mine(*conditions))

    def _records(self, *conditions: ColumnElement[bool], newest: int | None = None) -> list[R]:
        """Return the matching records, oldest first. With `newest`, only that many of the latest."""
        order = (self.table.c[self.time_column].desc(), self.table.c.seq.desc())
        rows = self._database.query(self._select(*conditions).order_by(*order).limit(newest))
        return [self.record_type(**row) for row in reversed(rows)]

    def _insert(self, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            with self._database.transaction() as connection:
                connection.execute(insert(self.table), [{**row, "user_id": self._memory.user_id} for row in rows])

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
        with self._memory.stores.transaction():
            return len(self._memory.forgetting.delete(self._ids()))

    def _in_thread(self, thread_id: str) -> ColumnElement[bool]:
        return self.table.c.thread_id == check_name(thread_id, "thread_id")
