"""What memory keeps about tools: their schemas, found by meaning, and a log of every call."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from langchain_core.documents import Document

from ..checks import MAX_NAME_LENGTH, check_choice, check_count, check_metadata, check_name, check_text
from ..errors import InvalidInputError
from ..stamps import content_id
from ..stores.vectors import Row
from ..text import one_line
from .base import ThreadMemory, VectorMemory
from .echoes import QUOTE
from .origins import Sources, ids_in
from .sections import Section
from .words import FORGOTTEN, strike, text_in


@dataclass(frozen=True)
class ToolEntry:
    """A tool as memory knows it. The function itself stays in `Toolbox`."""

    id: str
    name: str
    schema: dict[str, Any]  # what the model is shown
    text: str  # what is embedded
    augmented: bool


class ToolMemory(VectorMemory[ToolEntry]):
    """A user's tool schemas."""

    name = "toolbox"
    prefix = "tool"
    record_type = ToolEntry
    keyword_weight = 0.1  # requests are wordy and descriptions short, so one shared word is often chance
    is_shared = False

    def _record(self, document: Document) -> ToolEntry:
        about = document.metadata
        schema = json.loads(about["schema"])
        return ToolEntry(str(document.id), about["name"], schema, document.page_content, about["augmented"])

    def write(self, schema: Mapping[str, Any], text: str | None = None, augmented: bool = False) -> str:
        """Store a tool under its name, replacing an earlier version. It is found by `text`, or by its description."""
        schema = check_metadata(schema)
        function = schema.get("function")
        if not isinstance(function, dict) or not function.get("name"):
            raise InvalidInputError('A tool schema looks like {"type": "function", "function": {"name": ...}}.')
        text = searchable_text(schema) if text is None else check_text(text, "text")
        entry = ToolEntry(content_id(self.prefix, function["name"]), function["name"], schema, text, augmented)
        self._scope.save(self, [entry])
        return entry.id

    def embed(self, records: Sequence[ToolEntry]) -> list[Row]:
        rows = []
        for tool in records:
            # The schema is kept as a string because Oracle's JSON type reorders keys, and prompts should not vary.
            about = {"name": tool.name, "schema": json.dumps(tool.schema), "augmented": tool.augmented}
            vector = self._scope.stores.embeddings.embed_tool(tool.text)
            rows.append(Row(tool.id, tool.text, about, np.array(vector, np.float32)))
        return rows

    def named(self, name: str) -> ToolEntry | None:
        """Return the tool with this name, if there is one."""
        id = content_id(self.prefix, name)
        return self.find_many([id]).get(id)

    def update(self, id: str, text: str) -> ToolEntry:
        """Change the words that a tool is found by."""
        old = self.get(id)
        return self.get(self.write(old.schema, text, old.augmented))


def searchable_text(schema: Mapping[str, Any]) -> str:
    """Return a tool's name, as separate words, and its description."""
    function = schema["function"]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", function["name"].replace("_", " "))  # get_weather, or getWeather
    return f"{name}: {function.get('description', '')}"


@dataclass(frozen=True)
class ToolLogEntry:
    """One tool call, with its whole result."""

    id: str
    thread_id: str
    call_id: str | None
    tool: str
    arguments: Any  # a dict, or the model's raw text where that was not JSON
    result: str
    status: str  # "ok" or "error"
    error: str
    created_at: datetime


class ToolLogMemory(ThreadMemory[ToolLogEntry]):
    """The tool log. It has every result whole, so that a prompt needs only a preview and an id."""

    name = "tool_log"
    prefix = "log"
    record_type = ToolLogEntry
    text_fields = ("arguments", "result", "error")
    has_random_ids = True
    place = 25
    time_column = "created_at"

    def write(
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
        """Log a call. It goes with any of these messages, and loses its result with any record whose id it gives."""
        scope = self._scope
        sources = Sources.of(check_name(thread_id, "thread_id"), message_ids)
        # The name and the call id come from a model, which may invent them: shorten them rather than lose the entry.
        entry = ToolLogEntry(
            id=scope.stamps.new_id(self.prefix),
            thread_id=str(sources.thread_id),
            call_id=check_text(call_id, "call_id", blank=True)[:MAX_NAME_LENGTH] if call_id else None,
            tool=check_text(tool, "tool")[:MAX_NAME_LENGTH],
            arguments=check_metadata({"arguments": arguments})["arguments"],
            result=check_text(result, "result", blank=True),
            status=check_choice(status, ("ok", "error"), "status"),
            error=check_text(error, "error", blank=True),
            created_at=scope.stamps.now(),
        )
        with scope.stores.transaction():
            mentioned = scope.find_many(ids_in([entry.arguments, entry.result, entry.error]), shared=True)
            scope.save(self, [entry], sources.plus(quoted=dict.fromkeys(mentioned, "") | sources.quoted))
        return entry.id

    def update(self, id: str, result: str) -> ToolLogEntry:
        """Replace a logged result, to redact it for instance. Whatever repeats the old result loses its words."""
        return self._edit(id, result=check_text(result, "result", blank=True))

    def put(self, records: Sequence[ToolLogEntry], vectors: Sequence[Row]) -> None:
        self._upsert([vars(entry) for entry in records])

    def insert(self, records: Sequence[ToolLogEntry], vectors: Sequence[Row]) -> None:
        self._insert([vars(entry) for entry in records])

    def written_in(self, record: ToolLogEntry) -> str:
        return text_in(record.arguments)

    def without(self, record: ToolLogEntry, words: Collection[str]) -> ToolLogEntry:
        """A result that quotes a forgotten record goes as a whole, since it has that record's common words too."""
        if QUOTE in words:
            record = replace(record, result=record.result and FORGOTTEN, error=record.error and FORGOTTEN)
        return replace(record, **{name: strike(getattr(record, name), words) for name in self.text_fields})

    def made_of(self, ids: Sequence[str]) -> dict[str, list[str]]:
        quoted = defaultdict(list)
        for echo in self._scope.echoes.of(ids):
            if echo.word == QUOTE:
                quoted[echo.record_id].append(echo.source_id)
        return quoted

    def recent(self, thread_id: str, limit: int) -> list[ToolLogEntry]:
        """Return the thread's latest calls, oldest first."""
        return self._records(self._in_thread(thread_id), newest=check_count(limit, "limit"))

    def section(self, thread_id: str, limit: int = 5) -> Section:
        """Format the thread's latest calls for a prompt, a line each."""
        entries = self.recent(thread_id, limit)
        items = tuple(f"{e.id}: {e.tool}, {e.status}: {one_line(e.error or e.result)}" for e in entries)
        guide = "The latest tool calls of this thread. Call read_tool_log with an id for a whole result."
        return Section(self.name, "Tool log memory", guide, items, newest_last=True)
