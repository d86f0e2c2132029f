"""Writing the new items of a history as messages and tool calls, each linked to what it was made from."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from ...errors import InvalidInputError
from ...retrieval.message import WITHHELD
from ..conversation import ConversationMemory
from ..origins import Sources, ids_in
from ..scope import Scope
from ..tools import ToolLogEntry, ToolLogMemory
from .items import Item

NO_RESULT = "This call's result has not been added."
LOOK_BACK = 200  # the stored messages that a prompt may have had, and the calls that may wait for a result
RESERVED = ("to", "message_id", WITHHELD)  # keys of a message's metadata that have a meaning here

Shown = Mapping[str, str]  # by id, the text that a model saw of each record


@dataclass
class Seen:
    """What a framework's model really saw."""

    shown: Shown | None = None  # in its prompts. If that is not known, `add` guesses.
    quoted: dict[str, Shown] = field(default_factory=dict)  # in each tool's result, by the call's id


class Writer:
    """Writes one call's items to a thread, in order. Use it inside a transaction."""

    def __init__(self, scope: Scope, conversation: ConversationMemory, tool_log: ToolLogMemory, thread_id: str) -> None:
        self._scope = scope
        self._conversation = conversation
        self._tool_log = tool_log
        self._thread_id = thread_id
        logged = tool_log.recent(thread_id, LOOK_BACK)
        self._waiting = {entry.call_id: entry for entry in logged if entry.error == NO_RESULT}
        self._history = {message.id: message.content for message in conversation.recent(thread_id, LOOK_BACK)}
        self._history |= {entry.id: entry.result for entry in logged[-3:]}

    def sources(self, request: dict[str, str], recalled: Shown | None) -> Sources:
        """Return what an answer or a call was made from. In a long import, nothing counts as `recalled`."""
        history = list(self._history.items())
        shown = dict(history[-4:]) if recalled is None else {**dict(history[-LOOK_BACK:]), **recalled}
        return Sources(request, self._thread_id, read=request, shown=shown)

    def message(self, item: Item, time: datetime | None, sources: Sources | None = None) -> str:
        """Store what somebody said, and return its id."""
        metadata = {f"app_{key}" if key in RESERVED else key: value for key, value in item.metadata.items()}
        if item.id:
            metadata["message_id"] = item.id
        if sources:
            metadata["to"] = sources[0]
        write = self._conversation.write
        id = write(
            item.text, item.kind, self._thread_id, item.name, time, metadata, sources=() if sources is None else sources
        )
        self._history[id] = item.text
        return id

    def call(self, item: Item, sources: Sources) -> str:
        """Log a call without its result, which may come with a later `add`."""
        arguments = item.text
        with suppress(ValueError, RecursionError):  # the log keeps a model's raw text where that is not JSON
            arguments = json.loads(item.text, parse_constant=str)
        write = self._tool_log.write
        try:
            id = write(str(item.name), arguments, "", self._thread_id, "error", NO_RESULT, item.id, sources)
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {item.number}: {error} Nothing was stored.") from None
        self._waiting[item.id] = self._tool_log.get(id)
        return id

    def result(self, item: Item, quoted: Shown) -> str | None:
        """Give a waiting call its result, and return its id in the log. Returns None if no such call is waiting."""
        if (call := self._waiting.pop(item.id, None)) is None:
            return None
        entry = _with_result(call, item)
        mentioned = self._scope.find_many(ids_in(item.text), shared=True)
        borrowed = self._scope.borrowed("", Sources(quoted={**dict.fromkeys(mentioned, ""), **quoted}))
        if borrowed.lost:
            entry = self._tool_log.without(entry, borrowed.lost)
        self._scope.save(self._tool_log, [entry])
        self._scope.echoes.add(borrowed.echoes(entry.id))
        self._history[entry.id] = entry.result
        return entry.id


def _with_result(call: ToolLogEntry, item: Item) -> ToolLogEntry:
    if item.is_error:
        return replace(call, error=item.text or "The tool failed.")
    return replace(call, result=item.text, status="ok", error="")
