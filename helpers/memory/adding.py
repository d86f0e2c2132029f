"""`memory.add`: storing the messages of somebody else's loop, which come in OpenAI's Chat Completions format."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from sqlalchemy import delete, insert, select

from ..checks import MAX_NAME_LENGTH, check_choice, check_name, check_text
from ..errors import InvalidInputError
from ..stamps import content_id
from .base import VectorMemory
from .conversation import Message
from .origins import codes_in, repeats
from .tools import ToolLogEntry, call_source

if TYPE_CHECKING:
    from .manager import MemoryManager

ROLES = ("system", "developer", "user", "assistant", "tool")
ADDED = "added"  # the shelf of the state table that has, for each thread, a fingerprint of each item that was added
NO_RESULT = "This call's result has not been added."
LOOK_BACK = 200  # the stored messages, and tool calls, among which a new item's request or call is looked for
CODE_SOURCES = 20  # the most records that one answer or call is linked to by its codes


@dataclass(frozen=True)
class Item:
    """One thing that a message holds: its text, a tool call, or a tool's result."""

    kind: str  # "user", "assistant", "call" or "result"
    text: str  # of a call, its arguments
    name: str | None = None  # the speaker's, or the tool's
    call_id: str | None = None

    @property
    def fingerprint(self) -> str:
        return content_id("item", *astuple(self))


def add_messages(memory: "MemoryManager", messages: Sequence[Any], thread_id: str) -> list[Message]:
    """Store what is new in `messages`, all of it or nothing, and return the new messages."""
    items = _read(messages)
    given = [item.fingerprint for item in items]
    with memory.stores.transaction():
        seen = _load_seen(memory, thread_id)
        start, count = _overlap(seen, given, is_single=len(messages) == 1)
        if count == len(items):
            return []
        ids = _store(memory, items[:count], items[count:], thread_id)
        _save_seen(memory, thread_id, seen[:start] + given)
        stored = memory.conversation.find_many(ids)
    return [stored[id] for id in ids]


# Reading the format


def _read(messages: Sequence[Any]) -> list[Item]:
    if not isinstance(messages, list | tuple):
        raise InvalidInputError(f"Expected a list of messages, not a {type(messages).__name__}. Put it in one.")
    items = []
    for number, message in enumerate(messages, 1):
        try:
            items += _items_in(_as_mapping(message))
        except InvalidInputError as error:
            raise InvalidInputError(f"Message {number}: {error} Nothing was stored.") from None
    return items


def _items_in(message: Mapping[str, Any]) -> list[Item]:
    role = check_choice(message.get("role", ""), ROLES, "role")
    if role in ("system", "developer"):
        return []
    if "content" not in message and role != "assistant":
        raise InvalidInputError(f'It has only the keys {list(message)}. Put its text under "content".')
    content = message.get("content")
    text = _text_of(message.get("refusal") if content is None else content)
    if role == "tool":
        return [Item("result", text, call_id=_call_id(message.get("tool_call_id")))]
    name = check_name(message["name"], "name") if message.get("name") else None
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list | tuple):
        raise InvalidInputError(f"tool_calls is a {type(calls).__name__}. Use a list.")
    said = [Item(role, text, name)] if text.strip() else []
    return said + [_call(_as_mapping(call)) for call in calls]


def _text_of(content: Any) -> str:
    """Return the text of a message's content. A part that has none, such as an image, leaves its type in brackets."""
    if not isinstance(content, list | tuple):
        return check_text("" if content is None else content, "content", blank=True)
    texts = []
    for part in map(_as_mapping, content):
        kind = check_name(part.get("type"), "A part's type")
        text = part.get("text", part.get("refusal", f"[{kind}]"))
        texts.append(check_text(text, "A part's text", blank=True))
    return "\n".join(texts)


def _call(call: Mapping[str, Any]) -> Item:
    tool = _as_mapping(call.get("function") or call.get("custom"))
    arguments = tool.get("arguments", tool.get("input", ""))
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
    return Item("call", text, check_name(tool.get("name"), "A tool's name"), _call_id(call.get("id")))


def _call_id(id: Any) -> str:
    return check_text(id, "A tool call's id")[:MAX_NAME_LENGTH]  # as the tool log keeps it


def _as_mapping(value: Any) -> Mapping[str, Any]:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    if not isinstance(value, Mapping):
        raise InvalidInputError(f"Got a {type(value).__name__}, where OpenAI's format has a dict or an SDK object.")
    return value


# Telling the new from the old


def _overlap(seen: list[str], given: list[str], is_single: bool) -> tuple[int, int]:
    """Return where in `seen` the given items start, and how many of them have been added before.

    A single message is always new, because people repeat a "yes". So is a lone exchange, once the thread has others.
    """
    shared = 0
    while shared < min(len(seen), len(given)) and seen[shared] == given[shared]:
        shared += 1
    if shared == len(seen) and not is_single:  # the whole history
        return 0, shared
    for start in range(max(len(seen) - len(given) + 1, 1), len(seen) - 1):
        if seen[start] == given[0] and seen[start:] == given[: len(seen) - start]:  # its start has been dropped
            return start, len(seen) - start
    if shared >= 2 and len(given) > 2:  # the history, with a later message changed
        return 0, shared
    return len(seen), 0


def _load_seen(memory: "MemoryManager", thread_id: str) -> list[str]:
    """Return the thread's fingerprints. They outlast a forgotten message, so a history cannot bring that back."""
    state = memory.stores.get_state_table()
    for row in memory.stores.database.query(select(state.c.value).filter_by(**_key(memory, thread_id))):
        return list(row["value"]["seen"])
    return [Item(each.role, each.content, each.name).fingerprint for each in memory.conversation.all(thread_id)]


def _save_seen(memory: "MemoryManager", thread_id: str, seen: list[str]) -> None:
    state = memory.stores.get_state_table()
    key = _key(memory, thread_id)
    row = {**key, "thread_id": thread_id, "value": {"seen": seen}, "version": 1, "updated_at": memory.stamps.now()}
    memory.stores.database.execute(delete(state).filter_by(**key))
    memory.stores.database.execute(insert(state).values(row))


def _key(memory: "MemoryManager", thread_id: str) -> dict[str, str]:
    return {"user_id": memory.user_id, "shelf": ADDED, "name": thread_id}


# Storing


def _store(memory: "MemoryManager", old: list[Item], new: list[Item], thread_id: str) -> list[str]:
    """Store the new items, and return the messages' ids. Each answer and call has the request before it as a source."""
    request = [each.id for each in memory.conversation.recent(thread_id, LOOK_BACK) if each.role == "user"][-1:]
    logged = memory.tool_log.recent(thread_id, LOOK_BACK)
    waiting = {entry.call_id: entry for entry in logged if entry.error == NO_RESULT}
    of_request = {id for id, _ in memory.origins.naming(request)}
    results = {entry.id: entry.result for entry in logged if entry.id in of_request}
    ids = []
    for item in new:
        if item.kind == "user":
            ids.append(memory.conversation.write(item.text, "user", thread_id, item.name))
            request = ids[-1:]
            results = {}
        elif item.kind == "assistant":
            repeated = [call_source(id) for id, result in results.items() if repeats(item.text, result)]
            repeated += _sources_of_codes(memory, item.text, thread_id, request)
            about = {"to": request[0]} if request else {}
            write = memory.conversation.write
            ids.append(write(item.text, "assistant", thread_id, item.name, metadata=about, sources=repeated))
        elif item.kind == "call":
            sources = [*request, *_sources_of_codes(memory, item.text, thread_id, request)]
            waiting[item.call_id] = _log_call(memory, item, thread_id, sources)
        elif call := waiting.pop(item.call_id, None):
            results[_log_result(memory, call, item.text)] = item.text
        elif not any(each.call_id == item.call_id for each in old):  # or else the call has been forgotten
            raise InvalidInputError(
                f"A tool message answers the call {item.call_id!r}, but no such call is waiting for its result. Put "
                "the assistant's message with that call before it. Nothing was stored."
            )
    return ids


def _sources_of_codes(memory: "MemoryManager", text: str, thread_id: str, request: list[str]) -> list[str]:
    """Return the records that hold a code which the model gave, and which was not in the request.

    We did not see the model's prompt, but that is where such a code most likely came from.
    """
    if not (codes := codes_in(text)):
        return []
    codes -= codes_in(" ".join(message.content for message in memory.conversation.find_many(request).values()))
    if not codes:
        return []
    query = " ".join(sorted(codes))
    hits = memory.conversation.already_indexed(query)
    for kind in memory.kinds:
        if isinstance(kind, VectorMemory) and kind.in_prompts:
            hits += kind.search(query, strategy="keyword")
    texts = {hit.id: hit.text for hit in hits}
    texts |= {message.id: message.content for message in memory.conversation.recent(thread_id, LOOK_BACK)}
    holding = [id for id, its_text in texts.items() if codes & codes_in(its_text)]
    return memory.cited_as(holding[:CODE_SOURCES], query)


def _log_call(memory: "MemoryManager", call: Item, thread_id: str, sources: list[str]) -> ToolLogEntry:
    """Log a call without its result, which may come with a later `add`."""
    arguments = call.text
    with suppress(ValueError):  # the log keeps a model's raw text where that is not JSON
        arguments = json.loads(call.text, parse_constant=str)
    id = memory.write_tool_log(str(call.name), arguments, "", thread_id, "error", NO_RESULT, call.call_id, sources)
    return memory.tool_log.get(id)


def _log_result(memory: "MemoryManager", call: ToolLogEntry, result: str) -> str:
    """Replace a waiting call's entry with one that has the result, and return its id."""
    sources = [id for origin in memory.origins.of([call.id])[call.id] for id in origin.message_ids]
    memory.origins.drop_records([call.id])
    memory.tool_log.remove([call.id])
    return memory.write_tool_log(call.tool, call.arguments, result, call.thread_id, "ok", "", call.call_id, sources)
