"""A history as a flat list of items: what somebody said, a tool call, or a tool's result."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ...checks import MAX_NAME_LENGTH, check_metadata, check_name, check_text
from ...errors import InvalidInputError
from ...stamps import content_id
from .formats import ChatMessage, read_message, read_time

SAID = ("user", "assistant")


@dataclass
class Item:
    """One thing that a message holds."""

    kind: str  # "user", "assistant", "call", "result", or "other" for what only a framework can read
    text: str  # of a call, its arguments
    name: str | None = None  # the speaker's, or the tool's
    id: str | None = None  # the application's id for the message, or the call's id
    number: int = 0  # of its message in the history, from 1
    time: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    is_error: bool = False
    bare_text: str | None = None  # without the names of its attachments

    def __post_init__(self) -> None:
        self.key = key_of(self.kind, self.text, self.name, self.id)
        is_bare = self.bare_text in (None, self.text)
        self.bare_key = self.key if is_bare else key_of(self.kind, str(self.bare_text), self.name, self.id)


def key_of(kind: str, text: str, name: str | None, id: str | None = None) -> str:
    """Return the hash by which an item is known again, after its words have been forgotten."""
    return content_id("item", kind, text, name, None if kind in SAID else id)


def read_items(messages: Sequence[Any]) -> list[Item]:
    """Return the items of a history. A malformed message is refused by its number."""
    if not isinstance(messages, list | tuple):
        raise InvalidInputError(f"Expected a list of messages, not a {type(messages).__name__}. Put it in one.")
    items = [item for number, message in enumerate(messages, 1) for item in items_in(message, number)]
    uses = Counter(item.id for item in items if item.kind in SAID)
    for item in items:
        if item.kind in SAID and uses[item.id] > 1:  # an id that two messages share names neither
            item.id = None
    return items


def items_in(message: Any, number: int) -> list[Item]:
    """Return the items of one message. A system message has none."""
    try:
        return [item for each in read_message(message, strict=True) for item in _items(each, number)]
    except (InvalidInputError, RecursionError) as error:
        raise InvalidInputError(f"Message {number}: {error} Nothing was stored.") from None


def _items(message: ChatMessage, number: int) -> Iterator[Item]:
    if message.role == "tool":
        id: str | None = _call_id(message.call_id)
        yield Item("result", message.text, None, id, number, is_error=message.is_error, bare_text=message.bare_text)
    elif message.role in SAID and message.text.strip():
        time = None if message.time is None else read_time(message.time)
        id = message.id and check_name(message.id, "Its id")
        metadata = check_metadata(message.metadata)
        yield Item(message.role, message.text, message.name, id, number, time, metadata, bare_text=message.bare_text)
    for call in message.calls:
        arguments = "" if call.arguments is None else call.arguments
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
        name = check_name(call.name, "A tool's name")
        yield Item("call", check_text(text, "A call's arguments", blank=True), name, _call_id(call.id), number)


def _call_id(id: Any) -> str:
    return check_text(id, "A tool call's id")[:MAX_NAME_LENGTH]  # as the tool log keeps it
