"""`memory.add`: storing the messages of somebody else's loop, which come in OpenAI's Chat Completions format."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from typing import Any

from pydantic import BaseModel

from ..checks import MAX_NAME_LENGTH, check_choice, check_name, check_text
from ..errors import InvalidInputError
from ..retrieval.message import Message
from ..stamps import content_id
from .conversation import ConversationMemory
from .origins import Sources
from .scope import Scope
from .state import StateMemory
from .tools import ToolLogEntry, ToolLogMemory

ROLES = ("system", "developer", "user", "assistant", "tool")
ADDED = "added"  # the shelf of the state table that has, for each thread, a fingerprint of each item that was added
NO_RESULT = "This call's result has not been added."
LOOK_BACK = 200  # the stored messages, and tool calls, among which a new item's request or call is looked for
RECALLED_FOR = 20  # the latest answers of one call whose prompts are worked out. More than that is an import.

Guess = Callable[[str, str], dict[str, str]]  # from a request and its answer, the records that the prompt had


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


# Storing


class Adder:
    """Stores what is new in a history, all of it or nothing."""

    def __init__(
        self, scope: Scope, conversation: ConversationMemory, tool_log: ToolLogMemory, state: StateMemory, guess: Guess
    ) -> None:
        self._scope = scope
        self._conversation = conversation
        self._tool_log = tool_log
        self._state = state
        self._guess = guess

    def add(self, messages: Sequence[Any], thread_id: str) -> list[Message]:
        """Return the messages that were new."""
        items = _read(messages)
        given = [item.fingerprint for item in items]
        _, count = _overlap(self._seen(thread_id), given, is_single=len(messages) == 1)
        recalled = self._recalled(items, count, thread_id)  # searching is slow, so it comes before the transaction
        with self._scope.stores.transaction():
            seen = self._seen(thread_id)
            start, count = _overlap(seen, given, is_single=len(messages) == 1)
            if count == len(items):
                return []
            ids = self._store(items[:count], items[count:], thread_id, recalled)
            self._state.put(ADDED, thread_id, {"seen": seen[:start] + given}, thread_id)
            stored = self._conversation.find_many(ids)
        return [stored[id] for id in ids]

    def _seen(self, thread_id: str) -> list[str]:
        """Return the thread's fingerprints. They outlast a forgotten message, so a history cannot bring that back."""
        if state := self._state.get(ADDED, thread_id):
            return list(state.value["seen"])
        return [Item(each.role, each.content, each.name).fingerprint for each in self._conversation.all(thread_id)]

    def _recalled(self, items: list[Item], first_new: int, thread_id: str) -> dict[Item, dict[str, str]]:
        """Return, for the latest answers and calls, the records that their prompts most likely had."""
        stored = [each.content for each in self._conversation.recent(thread_id, LOOK_BACK) if each.role == "user"]
        request = stored[-1] if stored else ""
        answers = []
        for number, item in enumerate(items):
            if item.kind == "user":
                request = item.text
            elif item.kind != "result" and number >= first_new:
                answers.append((item, request))
        return {item: self._guess(request, item.text) for item, request in answers[-RECALLED_FOR:]}

    def _store(
        self, old: list[Item], new: list[Item], thread_id: str, recalled: dict[Item, dict[str, str]]
    ) -> list[str]:
        """Store the new items, and return the messages' ids. An answer or a call is made from the request before it."""
        recent = self._conversation.recent(thread_id, LOOK_BACK)
        logged = self._tool_log.recent(thread_id, LOOK_BACK)
        waiting = {entry.call_id: entry for entry in logged if entry.error == NO_RESULT}
        request = dict([(each.id, each.content) for each in recent if each.role == "user"][-1:])
        history = [*((each.id, each.content) for each in recent), *((entry.id, entry.result) for entry in logged[-3:])]
        ids = []
        for item in new:
            shown = dict(history[-LOOK_BACK:]) | recalled[item] if item in recalled else dict(history[-4:])
            sources = Sources(request, thread_id, read=request, shown=shown)
            if item.kind == "user":
                ids.append(self._conversation.write(item.text, "user", thread_id, item.name))
                request = {ids[-1]: item.text}
                history.append((ids[-1], item.text))
            elif item.kind == "assistant":
                about = {"to": next(iter(request))} if request else {}
                write = self._conversation.write
                ids.append(write(item.text, "assistant", thread_id, item.name, metadata=about, sources=sources))
                history.append((ids[-1], item.text))
            elif item.kind == "call":
                waiting[item.call_id] = self._log_call(item, thread_id, sources)
            elif call := waiting.pop(item.call_id, None):
                self._scope.save(self._tool_log, [replace(call, result=item.text, status="ok", error="")])
                history.append((call.id, item.text))
            elif not any(each.call_id == item.call_id for each in old):  # or else the call has been forgotten
                raise InvalidInputError(
                    f"A tool message answers the call {item.call_id!r}, but no such call is waiting for its result. "
                    "Put the assistant's message with that call before it. Nothing was stored."
                )
        return ids

    def _log_call(self, call: Item, thread_id: str, sources: Sources) -> ToolLogEntry:
        """Log a call without its result, which may come with a later `add`."""
        arguments = call.text
        with suppress(ValueError):  # the log keeps a model's raw text where that is not JSON
            arguments = json.loads(call.text, parse_constant=str)
        id = self._tool_log.write(str(call.name), arguments, "", thread_id, "error", NO_RESULT, call.call_id, sources)
        return self._tool_log.get(id)
