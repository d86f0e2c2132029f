"""Chat histories in the formats of the APIs: Chat Completions messages, Responses items, or Anthropic's blocks."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import groupby, takewhile
from typing import Any

from ..checks import check_name, check_text, check_time
from ..errors import InvalidInputError
from ..text import one_line
from . import limits
from .content import Chat
from .limits import UnreadableError, check_limit
from .normalise_values import sure_date
from .records import plain_fields

ROLES = {
    "user": "user",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
TIME_KEYS = ("timestamp", "created_at", "created")
ID_KEYS = ("conversation_id", "id", "uuid", "thread_id", "session_id")
# What a chat is made of. Any other value of a message or a conversation is kept as one of its `fields`.
MESSAGE_KEYS = {"role", "content", "name", "refusal", "tool_calls", "tool_call_id", "function_call", *TIME_KEYS}
ITEM_KEYS = {"type", "id", "status", "call_id", "arguments", "output"}  # of the Responses API
CONVERSATION_KEYS = {"messages", "title", *ID_KEYS}


def find_chats(items: list[Any]) -> list[Chat]:
    """Return the conversations in `items`, which may be messages, lists of them, or {"messages": [...]}."""
    if not items or _are_records(items):
        return []
    conversations = [items] if _is_chat(items) else items
    wrapped = [item if isinstance(item, Mapping) else {"messages": item} for item in conversations]
    lists: list[Any] = [conversation.get("messages") for conversation in wrapped]
    if not any(map(_is_chat, lists)):
        return []
    for number, messages in enumerate(lists, 1):
        if not isinstance(messages, list):
            raise UnreadableError(f'Conversation {number} has no list of "messages", as others do. Add or remove it.')
    check_limit(sum(map(len, lists)), limits.MAX_PASSAGES, "messages")
    return [
        read_chat(item, f" of conversation {number}" if lists[1:] else "", _others(item, CONVERSATION_KEYS))
        for number, item in enumerate(wrapped, 1)
    ]


def _are_records(items: list[Any]) -> bool:
    """Tell whether a list only resembles a chat: it has other fields, and no assistant or a role that no chat has."""
    if not _is_chat(items) or not any(_other_values(item).keys() - {"id"} for item in items if _has_role(item)):
        return False
    roles = {str(item["role"]).strip().lower() for item in items if isinstance(item, Mapping) and "role" in item}
    return "assistant" not in roles or not roles <= ROLES.keys()


def _other_values(item: Any) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        return {}
    is_api_item = "role" not in item or item.get("type") == "message"
    return _others(item, MESSAGE_KEYS | ITEM_KEYS if is_api_item else MESSAGE_KEYS)


def _others(item: Mapping[str, Any], known: set[str]) -> dict[str, Any]:
    return plain_fields({key: value for key, value in item.items() if key not in known})


def _is_chat(items: Any) -> bool:
    """Tell whether a list opens with messages. Accounts may have the role "user" too, so one must say something."""
    opening = takewhile(_has_role, items) if isinstance(items, list) else ()
    return any("content" in item or "tool_calls" in item for item in opening)


def _has_role(item: Any) -> bool:
    return isinstance(item, Mapping) and str(item.get("role")).strip().lower() in ROLES


def read_chat(conversation: Mapping[str, Any], where: str, fields: Mapping[str, Any] | None = None) -> Chat:
    """Return the chat in {"messages": [...]}. `where` goes into errors, to tell it from others in its file."""
    messages: list[dict[str, Any]] = []
    other_values = {}
    tools: dict[str, str] = {}  # the name of the tool behind each call id
    for number, item in enumerate(conversation["messages"], 1):
        try:
            said = [_message(message, tools) for message in _as_chat_messages(item)]
        except (InvalidInputError, RecursionError) as error:
            raise UnreadableError(f"Message {number}{where}: {error}") from None
        for message in said:
            if message["content"].strip():
                if others := {**(fields or {}), **_other_values(item)}:
                    other_values[len(messages)] = others
                messages.append(message)
    # A thread is read in order of time, so a message that gives none takes its neighbour's.
    time = next((message["timestamp"] for message in messages if message["timestamp"]), None)
    for message in messages:
        time = message["timestamp"] or time
        message["timestamp"] = time
    id = next((conversation[key] for key in ID_KEYS if conversation.get(key) is not None), None)
    return Chat(messages, _label(id), _label(conversation.get("title")), fields=other_values)


def _label(value: Any) -> str | None:
    return None if value is None else check_text(one_line(str(value), 255), "A title or an id", blank=True)


def _as_chat_messages(item: Any) -> Iterator[Mapping[str, Any]]:
    """Yield an item as Chat Completions messages. The other APIs keep calls and their results in other places."""
    if not isinstance(item, Mapping):
        raise InvalidInputError(f"It is a {type(item).__name__}. Use an object with a role and a content.")
    match item:
        case {"type": "function_call"}:
            yield {"role": "assistant", "tool_calls": [{"id": item.get("call_id"), "function": item}]}
        case {"type": "function_call_output"}:
            yield {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
        case {"type": "reasoning"}:
            return
        case {"content": [*blocks]} if any(map(_tool_block, blocks)):
            yield from _split_at_results(item, blocks)
        case _:
            yield item


def _tool_block(block: Any) -> str | None:
    """Return "call" or "result" for Anthropic's tool blocks, such as tool_use and web_search_tool_result."""
    kind = str(block.get("type")) if isinstance(block, Mapping) else ""
    if kind.endswith("tool_use"):
        return "call"
    return "result" if kind.endswith("tool_result") else None


def _split_at_results(item: Mapping[str, Any], blocks: list[Any]) -> Iterator[Mapping[str, Any]]:
    """Yield each result as a tool's message. Anthropic puts it in the user's, though the user did not say it."""
    for is_result, run in groupby(blocks, lambda block: _tool_block(block) == "result"):
        group = list(run)
        if not is_result:
            calls = [{"id": block.get("id"), "function": block} for block in group if _tool_block(block)]
            yield {**item, "content": [block for block in group if not _tool_block(block)], "tool_calls": calls}
            continue
        for block in group:
            result = ["[error]" if block.get("is_error") else None, block.get("content")]
            about = {"role": "tool", "name": block.get("name"), "tool_call_id": block.get("tool_use_id")}
            yield {**item, **about, "content": result}


def _message(item: Mapping[str, Any], tools: dict[str, str]) -> dict[str, Any]:
    """Return a message as it is stored. Its id follows from these values in this order, so neither may change."""
    if (role := ROLES.get(str(item.get("role")).strip().lower())) is None:
        raise InvalidInputError(f"Its role is {item.get('role')!r}. Use one of: {', '.join(ROLES)}.")
    lines = [_text(item.get("content")), _text(item.get("refusal"))]
    calls = item.get("tool_calls") or ([{"function": item["function_call"]}] if item.get("function_call") else [])
    for call in calls if isinstance(calls, list) else [calls]:
        function = (call.get("function") or call.get("custom")) if isinstance(call, Mapping) else None
        if not isinstance(function, Mapping) or not function.get("name"):
            raise InvalidInputError('A tool call has no name. It looks like {"function": {"name": ...}}.')
        tools[str(call.get("id"))] = function["name"]
        lines.append(f"[called {function['name']}({_as_text(function.get('arguments') or function.get('input'))})]")
    name = item.get("name") or (role == "tool" and tools.get(str(item.get("tool_call_id"))))
    return {
        "role": role,
        "name": check_name(name, "Its name") if name else None,
        "content": check_text("\n".join(filter(None, lines)), "Its content", blank=True),
        "timestamp": next((_time(item[key]) for key in TIME_KEYS if item.get(key)), None),
    }


def _text(content: Any) -> str:
    """Return what was said. An image, a sound or a file leaves only a mark, such as [image_url]."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, Mapping) and "type" in content:
        said = content.get("text") or content.get("refusal")
        match content:
            case {"type": "document", "source": {"type": "text", "data": text}}:
                said = text
            case {"type": "web_search_result", "title": title, "url": url}:
                said = f"{title} ({url})"
        return _as_text(said) if said or "text" in str(content["type"]) else f"[{content['type']}]"
    return _as_text(content)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _time(value: Any) -> datetime:
    if not isinstance(value, int | float):
        return check_time(sure_date(str(value)) or value)
    try:
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)  # milliseconds, or seconds
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError(f"Cannot read the time {value!r}. Use seconds since 1970, or ISO 8601.") from None
