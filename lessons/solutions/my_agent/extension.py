"""What a further kind of memory is made of. It is given to you, and lessons 08 to 11 each build one on it."""

from typing import Any

from .memory import MemoryManager
from .stores import Hit, StoreManager
from .toolbox import Tool

MOST = 10_000  # records of one kind that are read


class Records:
    """One user's short texts of one kind, numbered in the order in which they were written."""

    def __init__(self, stores: StoreManager, kind: str) -> None:
        self.stores = stores
        self.kind = kind

    def all(self, **where: Any) -> list[Hit]:
        """Return the records whose metadata has these values, oldest first."""
        records = self.search("anything", MOST, **where)
        return sorted(records, key=lambda record: record.metadata["number"])

    def search(self, query: str, k: int, **where: Any) -> list[Hit]:
        """Return the `k` records that are nearest to a query, best first."""
        return self.stores.search(self.kind, query, k, **where)

    def add(self, text: str, **metadata: Any) -> str:
        """Store a text after all the others, and return its id."""
        number = 1 + max((record.metadata["number"] for record in self.all()), default=0)
        return self.stores.add(self.kind, f"{number} {text}", text, number=number, **metadata)

    def change(self, record: Hit, **metadata: Any) -> None:
        """Give a record new values in its metadata. Its text and its place in the order stay."""
        changed = {**record.metadata, **metadata}
        if record.id not in self.stores.vectors[self.kind].add_texts([record.text], [changed], ids=[record.id]):
            raise RuntimeError(f"The {self.kind} store refused the change to {record.id}. Check its metadata.")

    def delete(self, record: Hit) -> None:
        """Remove a record for good."""
        self.stores.vectors[self.kind].delete([record.id])


class Extension:
    """A kind of memory that is passed to `Agent`, which calls these methods in this order. Each one is optional."""

    kind: str  # its vector store, from VECTOR_TABLES in stores.py

    def __init__(self, memory: MemoryManager) -> None:
        self.memory = memory
        self.records = Records(memory.stores, self.kind)

    def tools(self) -> list[Tool]:
        """Return the tools that the model is offered on every turn."""
        return []

    def prepare(self, query: str) -> None:
        """Do what is needed before the prompt is built. It may call the model."""

    def standing(self) -> str:
        """Return the section that is in every prompt, whatever the request. It calls no model."""
        return ""

    def recall(self, query: str) -> str:
        """Return the section that bears on this request. It calls no model."""
        return ""

    def learn(self, query: str, answer: str) -> None:
        """Write what is worth keeping from a turn that has ended. It may call the model."""
