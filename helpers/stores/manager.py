"""`StoreManager`: the one place that knows which tables and vector stores exist."""

import copy
from array import array
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Self

from langchain_core.embeddings import Embeddings
from sqlalchemy import Table

from ..checks import check_name
from ..errors import InvalidInputError
from .database import Database
from .floors import unrelated_level
from .format import Format
from .tables import create_tables
from .vectors import ScopedVectorStore

VECTOR_TABLES = {
    "knowledge_base": "SEMANTIC_MEMORY",
    "workflow": "WORKFLOW_MEMORY",
    "toolbox": "TOOLBOX_MEMORY",
    "entity": "ENTITY_MEMORY",
    "summary": "SUMMARY_MEMORY",
    "fact": "FACT_MEMORY",
    "episode": "EPISODE_MEMORY",
}
ALL_VECTOR_TABLES = (*VECTOR_TABLES.values(), "CONVERSATION_INDEX", "ENGINE_MEMORY", "LANGGRAPH_MEMORY")
RECENT_QUERIES = 128  # how many query vectors are kept, for all users together
RECENT_TOOLS = 1024  # and how many vectors of tool descriptions


class StoreManager:
    """Creates whichever stores are missing, and hands each one out, scoped to one user."""

    def __init__(self, database: Database, embeddings: Embeddings, user_id: str = "default") -> None:
        if not all(hasattr(embeddings, method) for method in ("embed_documents", "embed_query")):
            raise InvalidInputError(
                f"embeddings needs embed_documents() and embed_query(), which a {type(embeddings).__name__} lacks. "
                "Pass a LangChain Embeddings object, such as load_embeddings()."
            )
        self.database = database
        self.user_id = check_name(user_id, "user_id")
        self.format = Format(database)
        self.dimensions = self.format.check(embeddings)
        self.embeddings = _RecentQueries(embeddings)
        self._tables = create_tables(database)
        self._tables_as_opened = {
            name: database.vector_store(name, self.embeddings, self.user_id, self.dimensions)
            for name in ALL_VECTOR_TABLES
        }
        self._stores: dict[str, ScopedVectorStore] = {}

    def for_user(self, user_id: str) -> Self:
        """Return another user's stores. They share this database, its tables and the embedder, so no SQL is run."""
        stores = copy.copy(self)
        stores.user_id = check_name(user_id, "user_id")
        stores._stores = {}
        return stores

    def _store(self, name: str) -> ScopedVectorStore:
        """Return this user's view of a vector table, which is made at its first use."""
        if name not in self._stores:
            self._stores.setdefault(name, self._tables_as_opened[name].for_user(self.user_id))
        return self._stores[name]

    def use_portable_keywords(self) -> None:
        """Score keywords in Python from now on, so that every database ranks alike. Each search reads every record."""
        for store in [*self._tables_as_opened.values(), *self._stores.values()]:
            store.portable_keywords = True

    def transaction(self) -> AbstractContextManager[None]:
        """Commit all the writes in the block, or none. This user's other transactions wait meanwhile."""
        return self.database.unit_of_work(self.user_id)

    def snapshot(self) -> AbstractContextManager[None]:
        """Run all the reads in the block in one transaction, which saves round trips."""
        tables = [store.table_name for store in self._tables_as_opened.values()]
        return self.database.unit_of_work(self.user_id, write=False, vector_tables=tables)

    def erase_traces(self) -> None:
        """Remove what deleted records have left in this process and in the database's files."""
        self.embeddings.forget_queries()
        self.format.finish_erasures()

    def get_conversational_table(self) -> Table:
        """Return the table of messages."""
        return self._tables["conversation"]

    def get_tool_log_table(self) -> Table:
        """Return the table of tool calls."""
        return self._tables["tool_log"]

    def get_state_table(self) -> Table:
        """Return the table of named JSON values."""
        return self._tables["state"]

    def get_tables(self) -> dict[str, Table]:
        """Return the relational tables, by kind of memory."""
        return dict(self._tables)

    def get_knowledge_base_store(self) -> ScopedVectorStore:
        """Return the store of passages and notes."""
        return self._store("SEMANTIC_MEMORY")

    def get_workflow_store(self) -> ScopedVectorStore:
        """Return the store of the steps that answered earlier requests."""
        return self._store("WORKFLOW_MEMORY")

    def get_toolbox_store(self) -> ScopedVectorStore:
        """Return the store of tool descriptions."""
        return self._store("TOOLBOX_MEMORY")

    def get_entity_store(self) -> ScopedVectorStore:
        """Return the store of people, places and things."""
        return self._store("ENTITY_MEMORY")

    def get_summary_store(self) -> ScopedVectorStore:
        """Return the store of summaries of conversations."""
        return self._store("SUMMARY_MEMORY")

    def get_fact_store(self) -> ScopedVectorStore:
        """Return the store of facts about the user."""
        return self._store("FACT_MEMORY")

    def get_episode_store(self) -> ScopedVectorStore:
        """Return the store of past attempts and their outcomes."""
        return self._store("EPISODE_MEMORY")

    def get_all_vector_stores(self) -> dict[str, ScopedVectorStore]:
        """Return every vector store, by its table's name without the namespace: those of the kinds, and the rest."""
        return {name: self._store(name) for name in ALL_VECTOR_TABLES}

    def get_conversation_index(self) -> ScopedVectorStore:
        """Return the embedded copies of the messages, for searching them. The table remains the record."""
        return self._store("CONVERSATION_INDEX")

    def get_engine_store(self) -> ScopedVectorStore:
        """Return the store that the memory engine uses, unless it is given another store."""
        return self._store("ENGINE_MEMORY")

    def get_langgraph_store(self) -> ScopedVectorStore:
        """Return the store of the items that LangGraph programs keep through the adapter."""
        return self._store("LANGGRAPH_MEMORY")


class _RecentQueries(Embeddings):
    """Remembers the vectors of recent queries, because a turn asks several stores the same question.

    It does the same for tools, because a service registers the same ones for every user.
    """

    def __init__(self, model: Embeddings) -> None:
        self._model = model
        self._unrelated: float | None = None
        self._embed_query = lru_cache(RECENT_QUERIES)(lambda text: tuple(model.embed_query(text)))
        self.embed_tool = lru_cache(RECENT_TOOLS)(lambda text: array("f", model.embed_documents([text])[0]))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._model.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return list(self._embed_query(text))

    def floor(self, cosine: float) -> float:
        """Return the cosine that means, for this model, what `cosine` means for the default one."""
        if self._unrelated is None:
            self._unrelated = unrelated_level(self._model)
        return self._unrelated + cosine * (1 - self._unrelated)

    def forget_queries(self) -> None:
        """Drop the remembered queries, which may hold text that is being forgotten."""
        self._embed_query.cache_clear()
        self.embed_tool.cache_clear()
