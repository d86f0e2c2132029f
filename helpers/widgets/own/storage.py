"""Reading what your own agent has stored. It calls none of the agent's functions, so a broken one cannot mislead it."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Engine, Table, select
from sqlalchemy.exc import SQLAlchemyError

from ...errors import StorageError

MOST = 10_000  # records of one vector store that are read
UNSHOWN = ("id", "user_id", "seq", "content", "written")  # columns and metadata that are left out of the fields


@dataclass(frozen=True)
class Record:
    """A message, a tool call or a text in a vector store. Two are equal if they have the same id and words."""

    kind: str
    id: str
    text: str
    fields: dict[str, Any] = field(default_factory=dict, compare=False)
    score: float | None = field(default=None, compare=False)

    def is_in_thread(self, thread_id: str) -> bool:
        """Say whether this is a message of a thread. An agent that has no threads has one conversation."""
        return self.kind == "conversation" and self.fields.get("thread_id", thread_id) == thread_id


class Storage:
    """One user's records, found from an agent, its `MemoryManager` or its `StoreManager`."""

    def __init__(self, owner: Any) -> None:
        memory = getattr(owner, "memory", owner)
        self._holder = getattr(memory, "stores", memory)
        self.vectors: dict[str, Any] = getattr(self._holder, "vectors", {})
        self.stores: Any = self._holder if self.vectors else None
        self.user_id: str | None = getattr(self._holder, "user_id", None)
        messages = getattr(self._holder, "conversation", getattr(self._holder, "table", None))
        tables = {"conversation": messages, "tool_log": getattr(self._holder, "tool_log", None)}
        self._tables = {kind: table for kind, table in tables.items() if isinstance(table, Table)}

    @property
    def is_found(self) -> bool:
        """Whether the owner keeps its records in one of the ways that this class can read."""
        has_tables = bool(self._tables) and isinstance(getattr(self._holder, "engine", None), Engine)
        return has_tables or isinstance(getattr(self._holder, "messages", None), list)

    @property
    def kinds(self) -> list[str]:
        """The names of the stores."""
        return [*(self._tables or ["conversation"]), *self.vectors]

    def everything(self) -> list[Record]:
        """Return the records of every store."""
        return [record for kind in self.kinds for record in self.read(kind)]

    def read(self, kind: str, query: str = "") -> list[Record]:
        """Return a store's records, oldest first, or else those that a search finds, best first."""
        try:
            if kind in self.vectors:
                return self._read_vectors(kind, query)
            records = [_record(kind, number, row) for number, row in enumerate(self._rows(kind), 1)]
        except SQLAlchemyError as error:
            cause = getattr(error, "orig", error)
            raise StorageError(
                f"Cannot read the {kind} store ({cause}). Make the agent and the panel again."
            ) from error
        words = query.casefold().split()
        return [each for each in records if all(word in f"{each.text} {_values(each)}".casefold() for word in words)]

    def _rows(self, kind: str) -> list[dict[str, Any]]:
        if kind not in self._tables:
            return list(getattr(self._holder, "messages", []))
        table = self._tables[kind]
        query = select(table).order_by(*table.primary_key)
        if "user_id" in table.c:
            query = query.where(table.c.user_id == self.user_id)
        with self._holder.engine.connect() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def _read_vectors(self, kind: str, query: str) -> list[Record]:
        search = self.vectors[kind].similarity_search_with_score  # a vector store has no other way to list its texts
        records = []
        for document, distance in search(query or "anything", k=MOST, filter={"user_id": self.user_id}):
            metadata = document.metadata
            record = Record(
                kind, metadata["id"], document.page_content, _shown(metadata), 1 - distance if query else None
            )
            records.append((metadata.get("number", metadata.get("written", 0)), record))
        if not query:
            records.sort(key=lambda pair: (pair[0], pair[1].text))
        return [record for _, record in records]


def _record(kind: str, number: int, row: dict[str, Any]) -> Record:
    id = f"{kind} {row.get('seq', number)}"
    if kind == "tool_log":
        text = f"{row['tool']}({row['arguments'] or ''}) → {row['result'] or ''}"
        return Record(kind, id, text, {"thread_id": row["thread_id"], "log_id": row["id"]})
    return Record(kind, id, row["content"] or "", _shown(row))


def _shown(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in UNSHOWN and value is not None}


def _values(record: Record) -> str:
    return " ".join(map(str, record.fields.values()))
