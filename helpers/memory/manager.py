"""`MemoryManager`: one user's memory of every kind, behind one object."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any, ClassVar, Self, TypeVar

from langchain_core.embeddings import Embeddings

from ..checks import check_choice, check_name, check_timezone
from ..errors import InvalidInputError, ModelError
from ..models.chat import ChatModel
from ..models.connect import as_chat_model
from ..models.embeddings import load_embeddings
from ..settings import load_settings
from ..stamps import Stamps
from ..stores.connect import connect_database
from ..stores.database import SHARED_SCOPE
from ..stores.manager import StoreManager
from ..stores.vectors import STRATEGIES, Filter, Strategy
from .adding import add_messages
from .base import Hit, Kind, SectionText, not_found
from .claims import ClaimMemory
from .conversation import ConversationMemory, Message, Thread
from .entity import EntityMemory, extract_entities
from .forgetting import Forgetting
from .knowledge import KnowledgeBase, Metadata, passage_id
from .origins import Origin, Origins, as_read
from .summary import SummaryMemory
from .tools import ToolLogMemory, ToolMemory
from .upgrade import upgrade_core, upgrade_database
from .workflow import WorkflowMemory

K = TypeVar("K", bound=Kind[Any])

ADD_ON_PREFIXES = ("fact", "epi", "task", "jot", "turn", "job", "note", "item", "bin", "draft", "meet")


class MemoryManager:
    """One user's memory.

    `write_*` stores a record and returns its id. `read_*` gives a Markdown section for a prompt. For typed records,
    each kind is an attribute with `get`, `all`, `update` and `delete`: `memory.entities.all()`, for example.
    """

    UPGRADES: ClassVar[dict[str, Callable[[Any], None]]] = {"core": upgrade_core}  # each takes one user's memory

    def __init__(
        self,
        stores: StoreManager,
        *,
        strategy: Strategy = "hybrid",
        stamps: Stamps | None = None,
        shared: Sequence["MemoryManager"] = (),
        timezone: str | tzinfo = UTC,
    ) -> None:
        check_choice(strategy, STRATEGIES, "search strategy")
        self.stores = stores
        self.user_id = stores.user_id
        self.strategy = strategy
        self.stamps = stamps or Stamps()
        self.timezone = check_timezone(timezone)  # the user's, in which prompts give dates
        self.shared = tuple(shared)  # other memories that this one searches, and cannot change
        self.owns_database = True  # whether closing this memory closes the database
        self._is_checked = False  # by `warn_if_empty`
        self.origins = Origins(self)
        self.forgetting = Forgetting(self)
        self._kinds: dict[str, Kind[Any]] = {}
        self._open_kinds()
        upgrade_database(self)

    def _open_kinds(self) -> None:
        """Register the kinds of memory. A subclass adds its own after these."""
        stores = self.stores
        self.conversation = self.register(ConversationMemory(self))
        self.knowledge_base = self.register(KnowledgeBase(self, stores.get_knowledge_base_store()))
        self.workflows = self.register(WorkflowMemory(self, stores.get_workflow_store()))
        self.tools = self.register(ToolMemory(self, stores.get_toolbox_store()))
        self.entities = self.register(EntityMemory(self, stores.get_entity_store()))
        self.claims = self.register(ClaimMemory(self, stores.get_tables()["claim"]))
        self.summaries = self.register(SummaryMemory(self, stores.get_summary_store()))
        self.tool_log = self.register(ToolLogMemory(self, stores.get_tool_log_table()))

    def register(self, kind: K) -> K:
        """Make a kind of memory take part in prompts and in forgetting, in place of any with its prefix."""
        self._kinds[kind.prefix] = kind
        return kind

    @property
    def kinds(self) -> list[Kind[Any]]:
        """Every registered kind of memory."""
        return list(self._kinds.values())

    @property
    def is_shared_scope(self) -> bool:
        """Whether this memory is one that several users read."""
        return self.user_id.startswith(SHARED_SCOPE)

    def warn_if_empty(self) -> None:
        """Warn, once, if this shared scope holds nothing. Its name may have been mistyped."""
        if self._is_checked:
            return
        self._is_checked = True
        if not any(store.count() for store in self.stores.get_all_vector_stores().values()):
            name = self.user_id.removeprefix(SHARED_SCOPE)
            fix = f"Check its name, or fill it through client.shared({name!r})."
            warnings.warn(f"The shared scope {name!r} is empty. {fix}", stacklevel=2)

    # Conversational memory

    def write_conversational_memory(
        self,
        content: str,
        role: str,
        thread_id: str,
        name: str | None = None,
        timestamp: datetime | str | None = None,
        metadata: Metadata | None = None,
        *,
        sources: Sequence[str] = (),
    ) -> str:
        """Append a message to a thread. `timestamp` is when it was said; one without a zone is read as UTC."""
        return self.conversation.write(content, role, thread_id, name, timestamp, metadata, sources=sources)

    def read_conversational_memory(
        self, thread_id: str, limit: int | None = 50, *, skip: Collection[str] = ()
    ) -> SectionText:
        """Read the thread's newest unsummarised messages, in order, except those whose ids are in `skip`."""
        messages = [message for message in self.conversation.recent(thread_id, limit) if message.id not in skip]
        return self.conversation.section(messages).render()

    def list_threads(self, limit: int | None = None) -> list[Thread]:
        """List the threads, each with a title and the time of its latest message. The latest comes first."""
        return self.conversation.list_threads(limit)

    def add(self, messages: Sequence[Any], thread_id: str, llm: Any = None, *, model: str | None = None) -> list[str]:
        """Store OpenAI-format messages from a loop of your own, and return the ids of those that are new.

        Pass the whole history, or only what is new. With `llm`, a `ChatModel` or an `openai.OpenAI` client, memory
        also learns from each new turn. `model` names the client's model, and by default comes from the settings.
        """
        chat_model = None if llm is None else as_chat_model(llm, model)
        new = add_messages(self, messages, check_name(thread_id, "thread_id"))
        for request in new:
            if chat_model and request.role == "user":
                answers = [message for message in new if message.metadata.get("to") == request.id]
                try:
                    with as_read({message.id: message.content for message in [request, *answers]}):
                        self._learn(chat_model, [request, *answers])
                except ModelError as error:
                    raise type(error)(
                        f"The messages are stored, but learning stopped at {request.id}: {error}"
                    ) from None
        return [message.id for message in new]

    def _learn(self, llm: ChatModel, turn: Sequence[Message]) -> None:
        """Learn from a request and its answers. The core learns entities."""
        text = "\n".join(message.content for message in turn)
        extract_entities(self, llm, text, thread_id=turn[0].thread_id, message_ids=[message.id for message in turn])

    # The knowledge base

    def write_knowledge_base(
        self, text_or_texts: str | Iterable[str], metadata: Metadata | Sequence[Metadata] | None = None
    ) -> list[str]:
        """Store each text as a passage. For one long text, `knowledge_base.write_document` splits it first."""
        return self.knowledge_base.write(text_or_texts, metadata)

    def keep_statement(self, text: str, origin: Origin, llm: ChatModel | None = None) -> str:
        """Store what the model asked to have remembered, and return its id. The core keeps it as a passage."""
        with self.stores.transaction():
            stored = self.knowledge_base.find_many([passage_id(text, "note")])
            [id] = self.write_knowledge_base(text, {"source": "note"})
            if origin.message_ids and (not stored or self.origins.has_any(id)):  # or else a program wrote it too
                self.origins.add([id], origin)
        return id

    def read_knowledge_base(
        self, query: str, k: int = 3, *, also: Sequence[str] = (), min_cosine: float | None = None
    ) -> SectionText:
        """Read the `k` passages that best match the query, or `also` other wordings of it. See `search_each`."""
        return self.knowledge_base.section(self.knowledge_base.search_each([*also, query], k, min_cosine)).render()

    # Workflows

    def write_workflow(
        self,
        query: str,
        steps: Sequence[str],
        outcome: str,
        success: bool = True,
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> str:
        """Record the steps that a request took, and how it ended."""
        return self.workflows.write(query, steps, outcome, success, thread_id, message_ids)

    def read_workflow(self, query: str, k: int = 3, *, min_cosine: float | None = None) -> SectionText:
        """Read how the `k` most similar requests were handled. `min_cosine` leaves out those that are too unlike."""
        hits = self.workflows.search(query, k, strategy=None if min_cosine is None else "vector")
        return self.workflows.section([hit for hit in hits if min_cosine is None or hit.score >= min_cosine]).render()

    # The toolbox

    def write_toolbox(self, schema: Mapping[str, Any], text: str | None = None) -> str:
        """Store a tool's schema. `Toolbox.register_tool` does this for a Python function."""
        return self.tools.write(schema, text)

    def read_toolbox(self, query: str, k: int = 5) -> list[dict[str, Any]]:
        """Return the schemas of the `k` tools that best match the query, ready for a model's `tools` argument."""
        return [self.tools.record_of(hit).schema for hit in self.tools.search(query, k)]

    # Entities

    def write_entity(self, name: str, type: str, description: str = "", **details: Any) -> str:
        """Record a person, place, organisation or system. One that is already known gains a note.

        `entities.write` lists the other details, such as `attributes` and `aliases`.
        """
        return self.entities.write(name, type, description, **details)

    def read_entity(
        self, query: str, k: int = 3, *, also: Sequence[str] = (), min_cosine: float | None = None
    ) -> SectionText:
        """Read the `k` entities that best match the query, or `also` other wordings of it. See `search_each`."""
        return self.entities.section(self.entities.search_each([*also, query], k, min_cosine)).render()

    # Summaries

    def write_summary(self, text: str, description: str, thread_id: str, message_ids: Sequence[str] = ()) -> str:
        """Store a summary, and mark the messages that it stands in for."""
        return self.summaries.write(text, description, thread_id, message_ids)

    def read_summary(self, query: str = "", thread_id: str | None = None, k: int = 5) -> SectionText:
        """Read ids and one-line descriptions: a thread's summaries, or with no thread, the best matches."""
        return self.summaries.section(query, thread_id, k).render()

    def expand_summary(self, summary_id: str) -> list[Message]:
        """Return the messages behind a summary, word for word."""
        return self.summaries.expand(summary_id)

    # The tool log

    def write_tool_log(
        self,
        tool: str,
        arguments: Any,
        result: str,
        thread_id: str,
        status: str = "ok",
        error: str = "",
        call_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> str:
        """Log one tool call, with its whole result."""
        return self.tool_log.write(tool, arguments, result, thread_id, status, error, call_id, message_ids)

    def read_tool_log(self, thread_id: str, limit: int = 5) -> SectionText:
        """Read the thread's latest tool calls, a line each. `get(id).result` has a whole result."""
        return self.tool_log.section(thread_id, limit).render()

    # Records of any kind

    def search(
        self,
        query: str,
        kind: str = "knowledge_base",
        k: int = 5,
        *,
        filter: Filter | None = None,
        strategy: Strategy | None = None,
    ) -> list[Hit]:
        """Return the `k` best records of one kind."""
        hits: list[Hit] = self.searchable(kind).search(query, k, filter, strategy)
        return hits

    def searchable(self, name: str) -> Any:
        """Return the kind of memory with this name, which must be one that can be searched."""
        kinds = {kind.name: kind for kind in self.kinds if hasattr(kind, "search")}
        return kinds[check_choice(name, kinds, "kind of memory")]

    def get(self, id: str) -> Any:
        """Return the record with this id, of whatever kind, or raise `NotFoundError`."""
        if (record := self.find(id)) is None:
            raise not_found(id)
        return record

    def find(self, id: str) -> Any:
        """Return the record with this id, or None. It may be in a shared scope."""
        return self.find_many([check_name(id, "id")], shared=True).get(id)

    def find_many(self, ids: Iterable[str], *, shared: bool = False) -> dict[str, Any]:
        """Return the user's own records that have these ids, and with `shared` those of the shared scopes too."""
        found = {}
        for kind, its_ids in self.by_kind(ids):
            found.update(kind.find_many(its_ids))
            for scope in self.shared if shared and kind.is_shared else ():
                found.update(scope.find_many(id for id in its_ids if id not in found))
        return found

    def kind_of(self, id: str) -> Kind[Any] | None:
        """Return the kind of memory that an id belongs to, going by its prefix."""
        return self._kinds.get(check_name(id, "id").partition("_")[0])

    def by_kind(self, ids: Iterable[str]) -> list[tuple[Kind[Any], list[str]]]:
        """Group ids by their kind of memory. An id of no known kind is left out."""
        groups = defaultdict(list)
        for id in dict.fromkeys(ids):
            groups[id.partition("_")[0]].append(id)
        return [(kind, groups[prefix]) for prefix, kind in self._kinds.items() if prefix in groups]

    def cited_as(self, ids: Iterable[str], text: str | None = None) -> list[str]:
        """Return the sources to name for a text that quotes these records."""
        sources = []
        for kind, its_ids in self.by_kind(ids):
            sources += kind.cited_as(its_ids, text)
            for scope in self.shared if kind.is_shared else ():
                sources += scope.cited_as(its_ids, text)
        return list(dict.fromkeys(sources))

    def can_remove(self, id: str) -> bool:
        """Say whether an id is safe to forget here. That of an add-on which is not installed is not."""
        prefix = id.partition("_")[0]
        return prefix in self._kinds or prefix not in ADD_ON_PREFIXES

    # Forgetting

    def forget(self, id: str, *, sources: bool = False) -> bool:
        """Erase a record of any kind, and what was made from it. Returns False if this user has none with that id.

        The message that stated a forgotten fact is no longer recalled. With `sources`, it is erased too.
        """
        if self.shared and self.find(id) and not self.find_many([id]):  # it is a shared scope's
            return False
        return bool(self.forgetting.forget([check_name(id, "id")], sources=sources))

    def forget_thread(self, thread_id: str) -> int:
        """Erase a thread and what was learnt only from it, and return the number of records removed."""
        return self.forgetting.forget_thread(check_name(thread_id, "thread_id"))

    def forget_user(self) -> int:
        """Erase everything of this user's, and return the number of records removed."""
        return self.forgetting.forget_user()

    # Opening and closing

    @classmethod
    def open(
        cls,
        database: str | os.PathLike[str] | None = None,
        user_id: str | None = None,
        embeddings: Embeddings | None = None,
        *,
        namespace: str = "",
        strategy: Strategy = "hybrid",
        stamps: Stamps | None = None,
        timezone: str | tzinfo | None = None,
    ) -> Self:
        """Open one user's memory in a SQLite file or at a database's URL. What is left out comes from the settings."""
        settings = load_settings()
        user_id = check_user_id(settings.user if user_id is None else user_id)
        timezone = check_timezone(timezone or settings.timezone)
        connected = connect_database(database, namespace=namespace)
        try:
            stores = StoreManager(connected, load_embeddings() if embeddings is None else embeddings, user_id)
            return cls(stores, strategy=strategy, stamps=stamps, timezone=timezone)
        except BaseException:
            connected.close()
            raise

    def close(self) -> None:
        """Close the database, unless it is shared with other users."""
        if self.owns_database:
            self.stores.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"MemoryManager({self.stores.database!r}, user_id={self.user_id!r})"


open_memory = MemoryManager.open


def check_user_id(user_id: object) -> str:
    """Return a user's id fit for storage. It must not name a shared scope."""
    checked = check_name(user_id, "user_id")
    if checked.startswith(SHARED_SCOPE):
        raise InvalidInputError(f"{checked!a} names a shared scope, and not a user. Open it with client.shared(name).")
    return checked
