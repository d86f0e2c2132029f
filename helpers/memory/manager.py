"""`MemoryManager`: one user's memory of every kind, behind one object."""

import logging
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, tzinfo
from typing import TYPE_CHECKING, Any, Self

from langchain_core.embeddings import Embeddings

from .. import telemetry
from ..checks import check_choice, check_count, check_name, check_text, check_time, check_timezone
from ..errors import InvalidInputError
from ..models.connect import as_chat_model
from ..models.embeddings import load_embeddings
from ..retrieval.hits import Hit
from ..retrieval.message import Message
from ..settings import load_settings
from ..stamps import Stamps
from ..stores.connect import connect_database
from ..stores.database import SHARED_SCOPE
from ..stores.manager import StoreManager
from ..stores.vectors import STRATEGIES, Filter, Strategy
from ..waiting import in_worker_thread
from .adding.adder import Added, Adder, Batch
from .adding.aligning import Mode
from .adding.items import read_items
from .backlog import Backlog, LearningReport
from .base import not_found
from .checkpoints import CheckpointMemory
from .conversation import ConversationMemory, Thread
from .documents import EngineNotes, LangGraphItems
from .entities.graph import EntityGraph
from .episode import EpisodeMemory
from .expiry import ExpiryMemory
from .facts.memory import FactMemory
from .files import FileMemory
from .forgetting import Forgetting
from .instructions import InstructionMemory
from .jobs import JobQueue
from .kind import Kind
from .knowledge import KnowledgeBase, Metadata
from .learning.learner import Learner
from .mail_records import Drafts, Meetings
from .mentions import with_words
from .recaller import Recaller
from .scope import Scope
from .searching import Rerank, SearchStrategy, search
from .sections import Context, SectionText
from .state import StateMemory
from .summary import SummaryMemory
from .tasks import TaskMemory
from .tools import ToolLogMemory, ToolMemory
from .trash import Trash
from .upgrade import upgrade_database
from .words import RARE, stems_in, uncommon_stems
from .workflow import WorkflowMemory

if TYPE_CHECKING:
    from ..files.report import IngestReport

logger = logging.getLogger(__name__)

When = datetime | date | str

PATIENCE = 1.0  # seconds that a read waits for the traces of expired records to be erased


class MemoryManager:
    """One user's memory.

    `write_*` stores a record and returns its id. `read_*` gives a Markdown section for a prompt. For typed records,
    each kind is an attribute with `get`, `all`, `update` and `delete`: `memory.entities.all()`, for example.
    """

    def __init__(
        self,
        stores: StoreManager,
        *,
        strategy: Strategy = "hybrid",
        stamps: Stamps | None = None,
        shared: Sequence["MemoryManager"] = (),
        timezone: str | tzinfo = UTC,
        worth_learning: str | None = None,
    ) -> None:
        check_choice(strategy, STRATEGIES, "search strategy")
        self.stores = stores
        self.user_id = stores.user_id
        self.shared = tuple(shared)  # other memories that this one searches, and cannot change
        self.owns_database = True  # whether closing this memory closes the database
        scopes = [memory.scope for memory in shared]
        scope = Scope(stores, stamps or Stamps(), strategy, check_timezone(timezone), scopes, self._open_other)
        self.scope: Scope = scope  # what every kind is given
        self.forgetting = Forgetting(scope)
        self.state = StateMemory(stores, scope.stamps)

        self.conversation = ConversationMemory(scope)
        self.knowledge_base = KnowledgeBase(scope, stores.get_knowledge_base_store())
        self.workflows = WorkflowMemory(scope, stores.get_workflow_store())
        self.tools = ToolMemory(scope, stores.get_toolbox_store())
        self.expiries = ExpiryMemory(scope, stores.get_tables()["expiry"])
        self.facts = FactMemory(scope, self.expiries)
        self.entities = EntityGraph(scope, self.facts)
        self.summaries = SummaryMemory(scope, self.conversation)
        self.tool_log = ToolLogMemory(scope, stores.get_tool_log_table())
        self.episodes = EpisodeMemory(scope, stores.get_episode_store())
        self.tasks = TaskMemory(scope, self.state, self.episodes)
        self.checkpoints = CheckpointMemory(scope, self.state)
        self.jobs = JobQueue(scope, self.state)
        self.notes = EngineNotes(scope, stores.get_engine_store())
        self.items = LangGraphItems(scope, stores.get_langgraph_store())
        self.drafts = Drafts(scope, self.state)
        self.meetings = Meetings(scope, self.state)
        self.instructions = InstructionMemory(self.state, scope.stamps)

        self.files = FileMemory(self.knowledge_base, self.conversation, self.state, self.forgetting)
        self.trash = Trash(scope, self.state, self.expiries)
        self.learner = Learner(scope, self.conversation, self.facts, self.entities, worth_learning)
        self.recaller = Recaller(self)
        self.backlog = Backlog(scope, self.conversation, self.learner)
        parts = (self.conversation, self.tool_log, self.state, self.trash, self.backlog)
        self.adder = Adder(scope, *parts, self._likely_shown)
        upgrade_database(scope)

    @property
    def stamps(self) -> Stamps:
        """Where times and ids come from."""
        return self.scope.stamps

    @property
    def strategy(self) -> Strategy:
        """How searches rank, unless they say otherwise."""
        return self.scope.strategy

    @property
    def timezone(self) -> tzinfo:
        """The user's time zone, in which prompts give dates."""
        return self.scope.timezone

    @timezone.setter
    def timezone(self, timezone: str | tzinfo) -> None:
        self.scope.timezone = check_timezone(timezone)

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
        self.expire_due()
        messages = [message for message in self.conversation.recent(thread_id, limit) if message.id not in skip]
        return self.conversation.section(messages).render()

    def list_threads(self, limit: int | None = None) -> list[Thread]:
        """List the threads, each with a title and the time of its latest message. The latest comes first."""
        self.expire_due()
        return self.conversation.list_threads(limit)

    # The knowledge base

    def write_knowledge_base(
        self,
        text_or_texts: str | Iterable[str],
        metadata: Metadata | Sequence[Metadata] | None = None,
        *,
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> list[str]:
        """Store each text as a passage. For one long text, `knowledge_base.write_document` splits it first."""
        return self.knowledge_base.write(text_or_texts, metadata, thread_id=thread_id, message_ids=message_ids)

    def ingest(self, what: Any, **options: Any) -> "IngestReport":
        """Read a file, a folder, a data set or a chat history into memory. Only what has changed is embedded.

        The options are source, metadata, thread_id, progress, columns, header, encoding, day_first and decimal. See
        docs/files.md.
        """
        from ..files.ingest import ingest  # the readers load at their first use

        return ingest(self.files, what, **options)

    def read_knowledge_base(
        self, query: str, k: int = 3, *, also: Sequence[str] = (), min_cosine: float | None = None
    ) -> SectionText:
        """Read the `k` passages that best match the query, or `also` other wordings of it. See `search_each`."""
        self.expire_due()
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
        self.expire_due()
        hits = self.workflows.search(query, k, strategy=None if min_cosine is None else "vector")
        if min_cosine is not None:
            hits = [hit for hit in hits if hit.score >= self.scope.floor(min_cosine)]
        return self.workflows.section(hits).render()

    # The toolbox

    def write_toolbox(self, schema: Mapping[str, Any], text: str | None = None) -> str:
        """Store a tool's schema. `Toolbox.register_tool` does this for a Python function."""
        return self.tools.write(schema, text)

    def read_toolbox(self, query: str, k: int = 5) -> list[dict[str, Any]]:
        """Return the schemas of the `k` tools that best match the query, ready for a model's `tools` argument."""
        return [self.tools.record_of(hit).schema for hit in self.tools.search(query, k)]

    # Facts and entities

    def remember(self, text: str, key: str | None = None, importance: str = "mid", **details: Any) -> str:
        """Store a fact. It supersedes any with the same key. `facts.write` lists the other details."""
        return self.facts.write(text, key, importance, **details)

    def write_entity(self, name: str, type: str, description: str = "", **details: Any) -> str:
        """Record a person, place, organisation or system. One that is already known gains a note.

        `entities.write` lists the other details, such as `attributes` and `aliases`.
        """
        return self.entities.write(name, type, description, **details)

    def read_entity(
        self, query: str, k: int = 3, *, also: Sequence[str] = (), min_cosine: float | None = None
    ) -> SectionText:
        """Read the `k` entities that best match the query, or `also` other wordings of it. See `search_each`."""
        self.expire_due()
        return self.entities.section(self.entities.search_each([*also, query], k, min_cosine)).render()

    # Summaries

    def write_summary(self, text: str, description: str, thread_id: str, message_ids: Sequence[str] = ()) -> str:
        """Store a summary, and mark the messages that it stands in for."""
        return self.summaries.write(text, description, thread_id, message_ids)

    def read_summary(self, query: str = "", thread_id: str | None = None, k: int = 5) -> SectionText:
        """Read ids and one-line descriptions: a thread's summaries, or with no thread, the best matches."""
        self.expire_due()
        return self.summaries.section(query, thread_id, k).render()

    def expand_summary(self, summary_id: str) -> list[Message]:
        """Return the messages behind a summary, word for word."""
        self.expire_due()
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
        self.expire_due()
        return self.tool_log.section(thread_id, limit).render()

    # Memory for a loop of your own

    def context(
        self, query: str, thread_id: str | None = None, max_tokens: int = 2000, *, skip: Collection[str] = ()
    ) -> Context:
        """Recall what the agent would for this query, within `max_tokens`. Put `str(context)` in your own prompt.

        `skip` has the ids of the messages that your prompt shows anyway.
        """
        thread_id = None if thread_id is None else check_name(thread_id, "thread_id")
        query = check_text(query, "The query")
        self.expire_due()
        context = self.recaller.context(query, thread_id, check_count(max_tokens, "max_tokens"), skip)
        self.facts.mark_used([hit for hit in context.hits if self.kind_of(hit.id) is self.facts])
        return context

    def add(
        self, messages: Sequence[Any], thread_id: str, llm: Any = None, *, model: str | None = None, mode: Mode = "auto"
    ) -> Added:
        """Store the messages of a loop of your own, and return the ids of those that are new. See docs/reference.md.

        Pass the whole history, a trimmed one, or only what is new. With `llm`, memory also learns from the new
        messages. `mode` can say that they are the `"whole"` of what the user sees, or that all are `"new"`.
        """
        thread_id = check_name(thread_id, "thread_id")
        check_choice(mode, ("auto", "whole", "new"), "mode")
        items = read_items(messages)
        chat_model = None if llm is None else as_chat_model(llm, model)
        self.expire_due()
        added = self.adder.add(Batch(items, mode, len(messages) == 1, learns=llm is not None), thread_id)
        if added.left_out:
            warnings.warn(
                f"The messages numbered {added.left_out} were not stored, because they repeat or answer a forgotten "
                'message. If the user has said it again, add it with mode="new".',
                stacklevel=2,
            )
        if chat_model:
            added.learnt = self.backlog.learn(chat_model, only=added.to_learn)
        return added

    def learn(
        self,
        llm: Any,
        thread_id: str | None = None,
        *,
        model: str | None = None,
        speaker: str | None = None,
        progress: Callable[[LearningReport], object] | None = None,
    ) -> LearningReport:
        """Learn from every message of the user's that has not been learnt from. It is safe to repeat.

        `llm` is a `ChatModel`, a LangChain chat model, or an OpenAI client with its `model`. `speaker` is the user's
        name in imported group chats.
        """
        thread_id = None if thread_id is None else check_name(thread_id, "thread_id")
        speaker = None if speaker is None else check_name(speaker, "speaker")
        self.expire_due()
        return self.backlog.learn(as_chat_model(llm, model), thread_id, speaker, progress)

    async def aadd(self, messages: Sequence[Any], thread_id: str, llm: Any = None, **options: Any) -> Added:
        """Do what `add` does, without blocking the event loop."""
        return await in_worker_thread(self.add, messages, thread_id, llm, **options)

    async def acontext(
        self, query: str, thread_id: str | None = None, max_tokens: int = 2000, **options: Any
    ) -> Context:
        """Do what `context` does, without blocking the event loop."""
        return await in_worker_thread(self.context, query, thread_id, max_tokens, **options)

    async def alearn(self, llm: Any, thread_id: str | None = None, **options: Any) -> LearningReport:
        """Do what `learn` does, without blocking the event loop. `progress` is called in a worker thread."""
        return await in_worker_thread(self.learn, llm, thread_id, **options)

    def _likely_shown(self, request: str, answer: str) -> dict[str, str]:
        """Return the records that somebody else's prompt most likely had: `context`, and the nearest to the answer.

        A search for the answer finds its words by chance too. So such a record must have two of them, or a rare one.
        """
        if not (words := uncommon_stems(answer, request)):
            return {}
        rare = uncommon_stems(answer, request, RARE)
        nearest = {}
        for id, text in self._shown_for(answer, 300).items():
            shared = stems_in(text, words)
            if len(shared) > 1 or shared & rare:
                nearest[id] = text
        return self._shown_for(request, 2000) | nearest

    def _shown_for(self, query: str, tokens: int) -> dict[str, str]:
        sections = self.recaller.context(query, None, tokens).sections if query.strip() else ()
        return {id: text for section in sections for id, text in section.shown().items()}

    # Records of any kind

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
        self.expire_due()
        searched = self.searchable(kind)
        with self.traced_search(kind, query) as hits:
            hits += search(searched, self.entities, query, k, filter, strategy, since, until, rerank)
        return hits

    @contextmanager
    def traced_search(self, source: str, query: str) -> Iterator[list[Hit]]:
        """Trace and log a search. The block adds what it finds to the list."""
        hits: list[Hit] = []
        with telemetry.span("retrieval", source, {"gen_ai.data_source.id": source}) as span:
            telemetry.set_text(span, "gen_ai.retrieval.query.text", query)
            yield hits
            span.set_attribute("memory.record_ids", [hit.id for hit in hits])
        logger.info("User %r read from %s: %s", self.user_id, source, [hit.id for hit in hits])

    def searchable(self, name: str) -> Any:
        """Return the kind of memory with this name, which must be one that can be searched."""
        kinds = {kind.name: kind for kind in self.scope.kinds.values() if hasattr(kind, "search")}
        return kinds[check_choice(name, kinds, "kind of memory")]

    def get(self, id: str) -> Any:
        """Return the record with this id, of whatever kind, or raise `NotFoundError`."""
        self.expire_due()
        if (record := self.find(id)) is None:
            raise not_found(id)
        return record

    def find(self, id: str) -> Any:
        """Return the record with this id, or None. It may be in a shared scope."""
        return self.find_many([check_name(id, "id")], shared=True).get(id)

    def find_many(self, ids: Iterable[str], *, shared: bool = False) -> dict[str, Any]:
        """Return the user's own records that have these ids, and with `shared` those of the shared scopes too."""
        return self.scope.find_many(ids, shared=shared)

    def kind_of(self, id: str) -> Kind[Any] | None:
        """Return the kind of memory that an id belongs to, going by its prefix."""
        return self.scope.kind_of(id)

    # Forgetting

    def forget(self, id: str, *, sources: bool = False) -> bool:
        """Erase a record of any kind, and what was made from it. Returns False if this user has none with that id.

        The message that stated a forgotten fact is no longer recalled. With `sources`, it is erased too.
        """
        if self.shared and self.find(id) and not self.find_many([id]):  # it is a shared scope's
            return False
        return bool(self.forgetting.forget([check_name(id, "id")], sources=sources))

    def forget_about(self, words: str, dry_run: bool = False) -> list[Any]:
        """Erase every record that has all of these words, and what was made from those. Returns the records that go.

        With `dry_run`, nothing is changed. Copies in the trash go too, and are not listed.
        """
        with self.stores.snapshot() if dry_run else self.forgetting.erasing():
            plan = self.forgetting.plan(with_words(self.scope, check_text(words, "words"), spare=["tool"]))
            going = self.find_many(id for id in plan.ids if not id.startswith(("exp_", "bin_")))
            if not dry_run:
                self.forgetting.carry_out(plan)
            return list(going.values())

    def forget_thread(self, thread_id: str) -> int:
        """Erase a thread and what was learnt only from it, and return the number of records removed."""
        return self.forgetting.forget_thread(check_name(thread_id, "thread_id"))

    def forget_user(self) -> int:
        """Erase everything of this user's, and return the number of records removed."""
        return self.forgetting.forget_user()

    def expire(self, id: str, at: When) -> None:
        """Have a record forgotten from this time on."""
        with self.stores.transaction():
            if not self.find_many([check_name(id, "id")]):
                raise not_found(id)
            if self.kind_of(id) is self.facts:
                self.facts.update(id, expires_at=check_time(at))
            else:
                self.expiries.set(id, check_time(at))

    def forget_expired(self) -> int:
        """Erase what has expired, and old trash, and return the number removed. Every search does this first."""
        removed = self.expiries.forget_due()
        if not removed and self.stores.format.has_unfinished_erasure():
            self.stores.erase_traces()
        return removed

    def expire_due(self) -> None:
        """Erase what has expired, so that it cannot be served. Whoever began a transaction has done this before."""
        if not self.stores.database.joined_unit(write=False):
            for memory in (self, *self.shared):
                memory.expiries.forget_due(PATIENCE)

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
        worth_learning: str | None = None,
    ) -> Self:
        """Open one user's memory in a SQLite file or at a database's URL. What is left out comes from the settings.

        `worth_learning` says which facts a model should keep, in place of those about the user's own life.
        """
        settings = load_settings()
        user_id = check_user_id(settings.user if user_id is None else user_id)
        timezone = check_timezone(timezone or settings.timezone)
        connected = connect_database(database, namespace=namespace)
        try:
            stores = StoreManager(connected, load_embeddings() if embeddings is None else embeddings, user_id)
            return cls(stores, strategy=strategy, stamps=stamps, timezone=timezone, worth_learning=worth_learning)
        except BaseException:
            connected.close()
            raise

    def _open_other(self, user_id: str) -> Scope:
        return MemoryManager(self.stores.for_user(user_id), stamps=self.stamps).scope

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
