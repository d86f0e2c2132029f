"""A view of each kind of memory."""

from dataclasses import replace
from typing import Any

from ..errors import InvalidInputError
from ..memory.forgetting import DeletionPlan
from ..memory.manager import MemoryManager
from ..stores.vectors import ScopedVectorStore
from ..text import one_line
from ..views.markup import AMBER, Html, card, fold, grid, heading, join, muted, prose
from ..views.records import WITHHELD_NOTE, fields_of, headline, value_text
from .kind_view import Entry, KindView, gone
from .state_views import STATE_VIEWS, StateView, TrashView

MATCHES = 20  # for one search
BOOKKEEPING = ("bin", "engine", "finished_task", "task_edit")  # shelves of `memory.state` that other views stand for


class RecordView(KindView):
    """A kind of memory with `all`, `get` and `update`."""

    def __init__(self, memory: MemoryManager, kind: str, records: Any, editable: str) -> None:
        super().__init__(memory, kind)
        self.records = records
        self.editable = editable

    def entry(self, record: Any) -> Entry:
        """Return the entry for one record."""
        return Entry(record.id, headline(record), fields_of(record))

    def entries(self) -> list[Entry]:
        return [self.entry(record) for record in self.records.all()]

    def search(self, query: str) -> list[Entry]:
        if not hasattr(self.records, "search"):
            return super().search(query)
        hits = self.records.search(query, MATCHES)
        own = self.records.find_many([hit.id for hit in hits])  # a shared scope's records cannot be changed from here
        return [replace(self.entry(own[hit.id]), score=hit.score) for hit in hits if hit.id in own]

    def draft(self, entry: Entry) -> str:
        return str(getattr(self.records.get(entry.id), self.editable or ""))

    def plan_edit(self, entry: Entry) -> DeletionPlan:
        return self.memory.forgetting.plan_edit(entry.id)

    def edit(self, entry: Entry, text: str) -> str:
        return str(self.records.update(entry.id, **{self.editable or "": text}).id)


class MessageView(RecordView):
    """Messages. An edit also forgets the answer."""

    def search(self, query: str) -> list[Entry]:
        """Search the index, and then the withheld messages, which are in no index but can still be erased here."""
        withheld = [entry for entry in KindView.search(self, query) if entry.fields.get("withheld")]
        return super().search(query) + withheld

    def entry(self, record: Any) -> Entry:
        entry = super().entry(record)
        return replace(entry, fields={**entry.fields, "withheld": True}) if record.is_withheld else entry

    def more(self, entry: Entry) -> Html | None:
        return card(WITHHELD_NOTE, colour=AMBER) if entry.fields.get("withheld") else None


class PassageView(RecordView):
    """The knowledge base, which may be too large to read just for counting."""

    def count(self) -> int:
        return int(self.records.store.count())


class EntityView(RecordView):
    """Entities. An edit replaces the notes, and keeps the attributes and relations."""

    def plan_edit(self, entry: Entry) -> DeletionPlan:
        return self.memory.forgetting.plan(self.memory.entities.note_ids(entry.id))


class SummaryView(RecordView):
    """Summaries, each of which expands to its messages."""

    def edit(self, entry: Entry, text: str) -> str:
        """Replace the description too. It is what prompts show, so the old words would live on there."""
        return self.memory.summaries.update(entry.id, text, description=one_line(text)).id

    def more(self, entry: Entry) -> Html:
        messages = self.memory.expand_summary(entry.id)
        rows = [(muted(value_text(m.timestamp)), one_line(m.speaker, 30), prose(m.content)) for m in messages]
        return fold(f"Expand: the {len(messages)} original messages", grid(rows))


class FactView(RecordView):
    """Facts, each followed by those that it superseded. An edit supersedes a fact, and never overwrites it."""

    def entry(self, record: Any) -> Entry:
        entry = super().entry(record)
        is_superseded = record.until and record.until <= self.memory.stamps.now()
        return replace(entry, text=f"{entry.text} (superseded)") if is_superseded else entry

    def entries(self) -> list[Entry]:
        return [self.entry(fact) for now in self.records.all() for fact in reversed(self.records.history(now.key))]

    def can_edit(self, entry: Entry) -> bool:
        current = self.memory.facts.current(entry.id)
        return current is not None and current.id == entry.id

    def plan_edit(self, entry: Entry) -> DeletionPlan:
        return DeletionPlan()

    def edit(self, entry: Entry, text: str) -> str:
        kept = {name: entry.fields[name] for name in ("importance", "type", "expires_at")}
        if not self.can_edit(entry):
            raise InvalidInputError(f"{entry.id} is no longer the current fact. Press Refresh, and edit that one.")
        return self.memory.remember(text, replaces=entry.id, **kept)

    def more(self, entry: Entry) -> Html | None:
        rows = [(muted("since ", value_text(fact.since)), fact.content) for fact in self.records.history(entry.id)]
        return join(heading("History"), grid(rows)) if len(rows) > 1 else None


class TaskView(RecordView):
    """Tasks. An edit adds a note to an open one."""

    def can_edit(self, entry: Entry) -> bool:
        return not entry.fields["completed"]

    def draft(self, entry: Entry) -> str:
        return ""

    def plan_edit(self, entry: Entry) -> DeletionPlan:
        return DeletionPlan()

    def edit(self, entry: Entry, text: str) -> str:
        return self.memory.tasks.note(entry.id, text).id


class DocumentView(KindView):
    """A vector store that a layer above `MemoryManager` writes."""

    def __init__(self, memory: MemoryManager, kind: str, store: ScopedVectorStore) -> None:
        super().__init__(memory, kind)
        self.store = store

    def count(self) -> int:
        return self.store.count()

    def entries(self) -> list[Entry]:
        return [self._entry(document) for document in self.store.documents()]

    def search(self, query: str) -> list[Entry]:
        return [self._entry(document, score) for document, score in self.store.rank(query, MATCHES)]

    def _entry(self, document: Any, score: float | None = None) -> Entry:
        return Entry(document.id, document.page_content, {**document.metadata, "text": document.page_content}, score)


class EngineNoteView(DocumentView):
    """The memory engine's notes."""

    editable = "text"

    def plan_edit(self, entry: Entry) -> DeletionPlan:
        return self.memory.forgetting.plan_edit(entry.id)

    def edit(self, entry: Entry, text: str) -> str:
        if not self.store.get_by_ids([entry.id]):
            raise gone(entry)
        return self.memory.notes.update(entry.id, text).id


def check_memory(memory: MemoryManager) -> MemoryManager:
    """Return the argument, having checked that it is a memory."""
    if not isinstance(memory, MemoryManager):
        raise InvalidInputError(f"Expected a MemoryManager, not a {type(memory).__name__}. Pass open_memory().")
    return memory


def views_of(memory: MemoryManager) -> dict[str, KindView]:
    """Return a view of each usual kind, and of any other store or shelf that holds something."""
    check_memory(memory)
    views: list[KindView] = [
        MessageView(memory, "conversation", memory.conversation, "content"),
        PassageView(memory, "knowledge_base", memory.knowledge_base, "text"),
        FactView(memory, "fact", memory.facts, "content"),
        RecordView(memory, "episode", memory.episodes, "outcome"),
        TaskView(memory, "task", memory.tasks, "note"),
        EntityView(memory, "entity", memory.entities, "description"),
        RecordView(memory, "workflow", memory.workflows, "outcome"),
        SummaryView(memory, "summary", memory.summaries, "text"),
        RecordView(memory, "toolbox", memory.tools, "text"),
        RecordView(memory, "tool_log", memory.tool_log, "result"),
    ]
    others = [
        EngineNoteView(memory, "engine", memory.stores.get_engine_store()),
        DocumentView(memory, "langgraph", memory.stores.get_langgraph_store()),
        TrashView(memory, "trash"),
    ]
    views += [view for view in others if view.count()]
    taken = {*BOOKKEEPING, *(view.kind for view in views)}
    for shelf in sorted({state.shelf for state in memory.state.all()} - taken):
        views.append(STATE_VIEWS.get(shelf, StateView)(memory, shelf))
    return {view.kind: view for view in views}
