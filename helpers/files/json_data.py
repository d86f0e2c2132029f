"""JSON, JSON Lines and Python objects, which hold either records or chats."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from ..checks import MAX_DEPTH
from ..text import one_line
from . import limits
from .chat_exports import find_exported_chats, is_exported_chat
from .chats import find_chats
from .content import Content, Options
from .decoding import decode, unfenced
from .limits import UnreadableError, check_limit
from .records import add_records
from .slack import find_slack_chats

_NEXT = re.compile(r"\S")
_ASSISTANT = re.compile(r"\b(role|sender|author|from|speaker): (assistant|model|gpt|bot|ai)$", re.I | re.MULTILINE)


def read_json(data: bytes, options: Options, content: Content) -> None:
    """Add one value or many, whatever the extension says: .json files often hold JSON Lines, and the reverse."""
    text = unfenced(decode(data, options.encoding, content.warnings))
    check_limit(sum(map(text.count, ",[{")), limits.MAX_CELLS, "values")  # roughly, and before they take up memory
    values = take(_values(text))
    if all(isinstance(value, list) and is_exported_chat(next(iter(value), None)) for value in values):
        values = [[chat for value in values for chat in value]]  # a large export comes as several lists
    if len(values) == 1 and not options.columns and (chats := find_slack_chats(values[0], content)):
        content.chats += chats
        return
    add_items(_unwrapped(values[0]) if len(values) == 1 else values, options, content)


def add_items(items: list[Any], options: Options, content: Content) -> None:
    """Add the items as chats if they are chats, and otherwise as records."""
    check_limit(len(items), limits.MAX_PASSAGES, "records")
    if not options.columns and (chats := find_exported_chats(items, content.warnings) or find_chats(items)):
        content.chats += chats
        if names := dict.fromkeys(name for chat in chats for fields in chat.fields.values() for name in fields):
            content.warnings.append(
                f"It was read as a chat. These values are in each message's metadata, under fields, and are not "
                f"searched: {one_line(', '.join(names))}. To store records instead, name their columns."
            )
    else:
        add_records(dict(enumerate(items, 1)), options, content, typed=True)
        if not options.columns and any(_ASSISTANT.search(part.text) for part in content.parts):
            content.warnings.append(
                "It looks like a chat in an unknown layout, and was stored as records. "
                "To get threads, convert it to lists of messages with a role and a content."
            )


def take(items: Iterable[Any]) -> list[Any]:
    """Return all of the items, or enough of an endless stream for `add_items` to refuse it."""
    return list(islice(items, limits.MAX_PASSAGES + 1))


def _values(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while start := _NEXT.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise UnreadableError(
                f"It is not JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
                "Look there for a comment, a trailing comma, single quotes or a cut-off end."
            ) from None
        except RecursionError:
            raise UnreadableError(f"It nests over {MAX_DEPTH} levels deep, which is the limit. Flatten it.") from None
        except ValueError:
            raise UnreadableError("It holds a number of thousands of digits. Put that in quotes.") from None
        yield value


def _unwrapped(value: Any) -> list[Any]:
    """Return the records of a lone value. In {"count": 2, "items": [...]}, they are the items, then the rest."""
    if isinstance(value, list):
        return value
    if isinstance(value, Mapping) and not is_exported_chat(value) and not find_chats([value]):
        lists = [key for key, item in value.items() if item and isinstance(item, list) and isinstance(item[0], Mapping)]
        if len(lists) == 1:
            rest = {key: item for key, item in value.items() if key != lists[0]}
            items = value[lists[0]]
            return items if not rest or is_exported_chat(items[0]) or find_chats(items) else [*items, rest]
    return [value]
