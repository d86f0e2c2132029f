"""The core's `MemoryManager`, with the add-ons installed."""

import os
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, ClassVar

from langchain_core.embeddings import Embeddings

from ..agent.recall import Context, context
from ..checks import check_count, check_name, check_text, check_time
from ..errors import ForgottenError, InvalidInputError
from ..models.chat import ChatModel
from ..retrieval.messages import DialogueMemory
from ..retrieval.records import Rerank, SearchStrategy, search
from ..stamps import Stamps
from ..stores.vectors import Filter, Strategy
from . import manager
from .base import Hit, not_found
from .checkpoints import CheckpointMemory
from .client import MemoryClient
from .conversation import Message
from .documents import EngineNotes, LangGraphItems
from .episode import EpisodeMemory
from .expiry import ExpiryMemory
from .extraction import Said
from .facts.memory import FactMemory
from .files import FileMemory
from .graph import EntityGraph
from .instructions import InstructionMemory
from .jobs import JobQueue
from .mail_records import Drafts, Meetings
from .origins import Origin
from .state import StateMemory
from .tasks import TaskMemory
from .trash import Trash
from .upgrade_more import upgrade_add_ons

if TYPE_CHECKING:
    from ..files.report import IngestReport

When = datetime | date | str


class MemoryManager(manager.MemoryManager):
    """One user's memory: the core's kinds, and facts, relations, episodes, tasks, files, jobs and the trash."""

    UPGRADES: ClassVar[dict[str, Callable[[Any], None]]] = {**manager.MemoryManager.UPGRADES, "addons": upgrade_add_ons}

    conversation: DialogueMemory
    entities: EntityGraph

    def _open_kinds(self) -> None:
        super()._open_kinds()
        stores = self.stores
        self.state = StateMemory(stores, self.stamps)
        self.conversation = self.register(DialogueMemory(self))
        self.entities = self.register(EntityGraph(self, stores.get_entity_store()))
        self.expiries = self.register(ExpiryMemory(self, stores.get_tables()["expiry"]))
        self.facts = self.register(FactMemory(self, self.expiries))
        self.episodes = self.register(EpisodeMemory(self, stores.get_episode_store()))
        self.tasks = self.register(TaskMemory(self, self.state, self.episodes))
        self.checkpoints = self.register(CheckpointMemory(self, self.state))
        self.jobs = self.register(JobQueue(self, self.state))
        self.register(EngineNotes(self, stores.get_engine_store()))
        self.register(LangGraphItems(self, stores.get_langgraph_store()))
        self.register(Drafts(self, self.state))
        self.register(Meetings(self, self.state))
        self.instructions = InstructionMemory(self.state, self.stamps)
        self.files = FileMemory(self, self.state)
        self.trash = Trash(self, self.state, self.expiries)

    def remember(self, text: str, key: str | None = None, importance: str = "mid", **details: Any) -> str:
        """Store a fact. It supersedes any with the same key. `facts.write` lists the other details."""
        return self.facts.write(text, key, importance, **details)

    def _learn(self, llm: ChatModel, turn: Sequence[Message]) -> None:
        from .facts.learning import learn_from_turn  # which imports this module

        learn_from_turn(self, llm, turn)

    def keep_statement(self, text: str, origin: Origin, llm: ChatModel | None = None) -> str:
        """Store what the model asked to have remembered, as a fact. With `llm`, it replaces any that it corrects."""
        from .facts.learning import settle

        said = Said(check_text(text, "text").strip(), origin.thread_id, origin.message_ids)
        for fact, _ in settle(self, llm, {said.text: said}, source="assistant"):
            return fact.id
        raise ForgottenError("The fact was forgotten while it was being stored. Store it again if it is still wanted.")

    def context(self, query: str, thread_id: str | None = None, max_tokens: int = 2000) -> Context:
        """Recall what the agent would for this query, within `max_tokens`. Put `str(context)` in your own prompt."""
        thread_id = None if thread_id is None else check_name(thread_id, "thread_id")
        found = context(self, check_text(query, "The query"), thread_id, check_count(max_tokens, "max_tokens"))
        self.facts.mark_used([hit for hit in found.hits if self.kind_of(hit.id) is self.facts])
        return found

    def ingest(self, what: Any, **options: Any) -> "IngestReport":
        """Read a file, a folder, a data set or a chat history into memory. Only what has changed is embedded.

        The options are source, metadata, thread_id, progress, columns, header, encoding, day_first and decimal. See
        docs/files.md.
        """
        from ..files.ingest import ingest  # the readers load at their first use

        return ingest(self.files, what, **options)

    def search(
        self,
        query: str,
        kind: str = "knowledge_base",
        k: int = 5,
        *,
        filter: Filter | None = None,
        strategy: SearchStrategy | None = None,
        since: When | None = None,
        until: When | None = None,
        rerank: Rerank = False,
    ) -> list[Hit]:
        """Return the `k` best records of one kind. See docs/search.md for strategies, filters and reranking."""
        return search(self.searchable(kind), self.entities, query, k, filter, strategy, since, until, rerank)

    def expire(self, id: str, at: When) -> None:
        """Have `forget_expired` erase a record from this time on."""
        with self.stores.transaction():
            if not self.find_many([check_name(id, "id")]):
                raise not_found(id)
            if self.kind_of(id) is self.facts:
                self.facts.update(id, expires_at=check_time(at))
            else:
                self.expiries.set(id, check_time(at))

    def forget_expired(self) -> int:
        """Erase what has expired, and old trash, and return the number removed. The agent does this at each turn."""
        removed = self.expiries.forget_due()
        if not removed and self.stores.format.has_unfinished_erasure():
            self.forgetting.erase_traces()
        return removed


open_memory = MemoryManager.open


def with_add_ons(memory: manager.MemoryManager) -> MemoryManager:
    """Return the memory, having checked that it is not the bare core's."""
    if not isinstance(memory, MemoryManager):
        raise InvalidInputError("This needs the add-ons. Use the package's open_memory, and not the core's.")
    return memory


def connect_memory(
    database: str | os.PathLike[str] | None = None,
    embeddings: Embeddings | None = None,
    *,
    namespace: str = "",
    strategy: Strategy = "hybrid",
    stamps: Stamps | None = None,
) -> MemoryClient[MemoryManager]:
    """Connect once for all users, with one pool and one embedding model. What is left out comes from the settings."""
    first = MemoryManager.open(database, embeddings=embeddings, namespace=namespace, strategy=strategy, stamps=stamps)
    return MemoryClient(first)
