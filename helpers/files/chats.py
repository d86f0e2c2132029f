"""Finding chat histories in JSON. `memory/adding/formats.py` reads their messages."""

from collections.abc import Mapping
from datetime import datetime
from itertools import takewhile
from typing import Any

from ..checks import check_name, check_text
from ..errors import InvalidInputError
from ..memory.adding.formats import ROLES, TIME_KEYS, ChatMessage, as_dict, as_text, read_message, read_time
from ..text import one_line
from . import limits
from .content import Chat
from .limits import UnreadableError, check_limit
from .normalise_values import sure_date
from .records import plain_fields

ID_KEYS = ("conversation_id", "id", "uuid", "thread_id", "session_id")
# What a chat is made of. Any other value of a message or a conversation is kept as one of its `fields`.
MESSAGE_KEYS = {
    "role",
    "content",
    "name",
    "refusal",
    "tool_calls",
    "tool_call_id",
    "function_call",
    "is_error",
    *TIME_KEYS,
}
ITEM_KEYS = {"type", "id", "status", "call_id", "arguments", "output"}  # of the Responses API
CONVERSATION_KEYS = {"messages", "title", *ID_KEYS}


def find_chats(items: list[Any]) -> list[Chat]:
    """Return the conversations in `items`, which may be messages, lists of them, or {"messages": [...]}."""
    items = [as_dict(item) for item in items]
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
    texts = {}
    tools: dict[str, str] = {}  # the name of the tool behind each call id
    for number, item in enumerate(conversation["messages"], 1):
        try:
            said = [_as_stored(message, tools) for message in read_message(item)]
        except (InvalidInputError, RecursionError) as error:
            raise UnreadableError(f"Message {number}{where}: {error}") from None
        for message, text in said:
            if message["content"].strip():
                if others := {**(fields or {}), **_other_values(item)}:
                    other_values[len(messages)] = others
                if text.strip() and text != message["content"]:
                    texts[len(messages)] = text
                messages.append(message)
    # A thread is read in order of time, so a message that gives none takes its neighbour's.
    time = next((message["timestamp"] for message in messages if message["timestamp"]), None)
    for message in messages:
        time = message["timestamp"] or time
        message["timestamp"] = time
    id = next((conversation[key] for key in ID_KEYS if conversation.get(key) is not None), None)
    return Chat(messages, _label(id), _label(conversation.get("title")), fields=other_values, texts=texts)


def _label(value: Any) -> str | None:
    return None if value is None else check_text(one_line(str(value), 255), "A title or an id", blank=True)


def _as_stored(message: ChatMessage, tools: dict[str, str]) -> tuple[dict[str, Any], str]:
    """Return a message, and its text with the names of attachments.

    Its id follows from its values in this order, so neither may change.
    """
    tools.update({str(call.id): call.name for call in message.calls})
    error = ["[error]"] if message.is_error else []
    calls = [f"[called {call.name}({as_text(call.arguments)})]" for call in message.calls]
    name = message.name or (message.role == "tool" and tools.get(str(message.call_id)))

    def content(text: str) -> str:
        return check_text("\n".join(filter(None, [*error, text, *calls])), "Its content", blank=True)

    stored = {
        "role": message.role,
        "name": check_name(name, "Its name") if name else None,
        "content": content(message.bare_text),
        "timestamp": None if message.time is None else _time(message.time),
    }
    return stored, content(message.text)


def _time(value: Any) -> datetime:
    """A file may spell a date in any way that has one reading."""
    return read_time(value if isinstance(value, int | float) else sure_date(str(value)) or value)
