"""Lesson 03: `StoreManager`, the one place that knows which tables and vector stores exist."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.vectorstores import VectorStore
from sqlalchemy import Engine

from .tables import conversation_table, create_table, tool_log_table

# Opens the vector store with a given table name. As in OracleVS, a filter is a dict and a score is a cosine distance.
OpenStore = Callable[[str], VectorStore]

VECTOR_TABLES = {
    "knowledge_base": "SEMANTIC_MEMORY",
    "workflow": "WORKFLOW_MEMORY",
    "toolbox": "TOOLBOX_MEMORY",
    "entity": "ENTITY_MEMORY",
    "summary": "SUMMARY_MEMORY",
    "personal": "PERSONAL_MEMORY",  # the user's own words, from every thread; lesson 07 searches them
    # Lessons 08 to 11 each fill one of these.
    "task": "TASK_MEMORY",
    "fact": "FACT_MEMORY",
    "block": "BLOCK_MEMORY",
    "rule": "RULE_MEMORY",
}


@dataclass(frozen=True)
class Hit:
    """One result of a search. The score is a cosine similarity, so higher is better."""

    id: str
    text: str
    metadata: dict[str, Any]
    score: float


class StoreManager:
    """Creates whichever stores are missing, and reads and writes the vector stores for one user."""

    def __init__(self, engine: Engine, open_store: OpenStore, user_id: str, prefix: str = "") -> None:
        self.engine = engine
        self.user_id = user_id
        # >>> Afterwards self.conversation and self.tool_log are tables that exist, and self.vectors[kind] is a store.
        self.conversation = create_table(engine, conversation_table(prefix + "CONVERSATIONAL_MEMORY"))
        self.tool_log = create_table(engine, tool_log_table(prefix + "TOOL_LOG_MEMORY"))
        self.vectors = {kind: open_store(prefix + name) for kind, name in VECTOR_TABLES.items()}
        # <<<

    def make_id(self, kind: str, key: str) -> str:
        """Return an id that depends only on the user, the kind and the key, so writing twice makes no duplicate."""
        digest = hashlib.sha256(json.dumps([self.user_id, kind, key]).encode()).hexdigest()
        return f"{kind[:3]}_{digest[:12]}"

    def add(self, kind: str, key: str, text: str, **metadata: Any) -> str:
        """Store a text for this user, replacing any with the same key, and return its id."""
        id = self.make_id(kind, key)
        # >>> Afterwards this kind's store holds the text under `id`, and its metadata has the true "id" and "user_id".
        # >>> If the store has refused the text, the caller gets a RuntimeError.
        metadata = {**metadata, "id": id, "user_id": self.user_id}
        if id not in self.vectors[kind].add_texts([text], [metadata], ids=[id]):
            raise RuntimeError(f"The {kind} store refused {id}, so it was not saved. Check its text and metadata.")
        # <<<
        return id

    def search(self, kind: str, query: str, k: int = 3, **where: Any) -> list[Hit]:
        """Return this user's `k` nearest texts, best first. `where` gives values that their metadata must have."""
        # >>> Return a list of Hit. No other user's text may appear or take up a place, whatever `where` says.
        filter = {**where, "user_id": self.user_id}
        found = self.vectors[kind].similarity_search_with_score(query, k=k, filter=filter)
        return [Hit(doc.metadata["id"], doc.page_content, doc.metadata, 1 - distance) for doc, distance in found]
        # <<<
