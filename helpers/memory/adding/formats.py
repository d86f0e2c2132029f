"""Reading a message of Chat Completions, Responses, Anthropic or LangChain. `add` and `ingest` both come here."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, convert_to_openai_messages, messages_from_dict
from pydantic import BaseModel

from ...checks import check_name, check_text, check_time
from ...errors import InvalidInputError
from ...text import one_line

Json = Mapping[str, Any]

ROLES = {
    "user": "user",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
TIME_KEYS = ("timestamp", "created_at", "created")
THOUGHTS = ("reasoning", "thinking", "redacted_thinking")
NOT_SAID = (
    "reasoning",
    "compaction",
    "item_reference",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
)
CALL_BLOCKS = ("tool_call", "invalid_tool_call", "function_call", "tool_use")  # LangChain has these in `tool_calls` too
NO_ID = "__fake_id__"  # what the OpenAI Agents SDK gives every message of a Chat Completions model


@dataclass(frozen=True)
class Call:
    """A model's request to run a tool."""

    id: Any
    name: str
    arguments: Any  # JSON text, or its value


@dataclass(frozen=True)
class ChatMessage:
    """A message in the layout of Chat Completions, whichever format it came in."""

    role: str  # "user", "assistant", "system" or "tool"
    name: str | None
    text: str  # an attachment leaves a mark with its name, such as [file menu.pdf]
    bare_text: str  # the same with no names, such as [file]. Stored hashes are made from it, so it must not change.
    calls: list[Call] = field(default_factory=list)
    call_id: Any = None  # of the call that a tool's message answers
    is_error: bool = False
    id: str | None = None
    time: Any = None  # as it was given: see `read_time`
    metadata: Any = None


def read_message(item: Any, *, strict: bool = False) -> list[ChatMessage]:
    """Return the messages that one item of a history holds. With `strict`, a content that is not text is refused."""
    return [_message(each, strict) for each in _in_chat_layout(_as_mapping(_from_langchain(item)))]


def as_dict(item: Any) -> Any:
    """Return a LangChain message or an SDK's object as a dict. Anything else comes back as it is."""
    return _plain(_from_langchain(item)) if isinstance(item, BaseModel) else item


def read_time(value: Any) -> datetime:
    """Return the moment that a message gives as a datetime, as ISO 8601 text, or as seconds or milliseconds."""
    if not isinstance(value, int | float):
        return check_time(value)
    try:
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError(f"Cannot read the time {value!r}. Use seconds since 1970, or ISO 8601.") from None


def as_text(value: Any) -> str:
    """Return a text as it is, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


# The formats


def _from_langchain(item: Any) -> Any:
    """Return a LangChain message, or one of its shorthands, as a dict. Anything else comes back as it is."""
    try:
        match item:
            case dict({"type": str(), "data": dict()}) if "role" not in item:
                [item] = messages_from_dict([item])
            case {"role": "human" | "ai", **rest}:
                return {**rest, "role": "user" if item["role"] == "human" else "assistant"}
            case tuple([str(), _]) | {"lc": 1} | {"type": "human" | "ai" | "system" | "tool"} if "role" not in item:
                [item] = convert_to_messages([item])
        if not isinstance(item, BaseMessage):
            return item
        # The content goes round the converter, which refuses some attachments and drops the names of others.
        [converted] = convert_to_openai_messages([item.model_copy(update={"content": ""})], include_id=True)
    except (ValueError, KeyError, TypeError, NotImplementedError) as error:
        raise InvalidInputError(f"LangChain cannot read it: {one_line(str(error), 200)}") from None
    invalid = getattr(item, "invalid_tool_calls", [])
    calls = [{"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}} for call in invalid]
    calls = [*converted.get("tool_calls", []), *calls]
    content = item.content
    if calls and isinstance(content, list):
        content = [block for block in content if _type_of(block) not in CALL_BLOCKS]
    extras = {key: value for key, value in [*item.additional_kwargs.items(), *item] if key in ("metadata", *TIME_KEYS)}
    is_error = getattr(item, "status", None) == "error"
    return {**converted, **extras, "content": content, "tool_calls": calls, "is_error": is_error}


def _in_chat_layout(item: Json) -> Iterator[Json]:
    """Yield an item as Chat Completions messages. The other APIs keep calls and their results in other places."""
    kind = "" if "role" in item else _type_of(item)
    content = item.get("content")
    if kind.endswith("_call"):
        yield from _responses_call(item, kind)
    elif kind.endswith("_output"):
        yield {"role": "tool", "tool_call_id": item.get("call_id", item.get("id")), "content": item.get("output")}
    elif isinstance(content, list | tuple) and any(map(_tool_block, content)):
        yield from _split_at_results(item, [_plain(block) for block in content])
    elif kind not in NOT_SAID:
        yield item


def _responses_call(item: Json, kind: str) -> Iterator[Json]:
    """A tool that runs on the server, such as a web search, has its result in the call's own item."""
    id = item.get("call_id") or item.get("id")
    keys = ("arguments", "input", "action", "queries", "code", "operation")
    arguments = next((item[key] for key in keys if key in item), None)
    name = item.get("name") if kind == "function_call" else item.get("name", kind.removesuffix("_call"))
    yield {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]}
    if "call_id" not in item and kind != "function_call":
        result = item.get("error") or item.get("output") or item.get("outputs") or item.get("results")
        yield {"role": "tool", "tool_call_id": id, "content": as_text(result), "is_error": bool(item.get("error"))}


def _tool_block(block: Any) -> str | None:
    """Return "call" or "result" for Anthropic's tool blocks, such as tool_use and web_search_tool_result."""
    kind = _type_of(block)
    if kind.endswith("tool_use"):
        return "call"
    return "result" if kind.endswith("tool_result") else None


def _split_at_results(item: Json, blocks: list[Any]) -> Iterator[Json]:
    """Yield each result as a tool's message. Anthropic puts it in the user's, though the user did not say it."""
    for is_result, run in groupby(blocks, lambda block: _tool_block(block) == "result"):
        group = list(run)
        if not is_result:
            calls = [{"id": block.get("id"), "function": block} for block in group if _tool_block(block)]
            yield {**item, "content": [block for block in group if not _tool_block(block)], "tool_calls": calls}
            continue
        for block in group:
            about = {"role": "tool", "name": block.get("name"), "tool_call_id": block.get("tool_use_id")}
            yield {
                **item,
                **about,
                "content": block.get("content"),
                "is_error": block.get("is_error"),
                "tool_calls": [],
            }


# One message


def _message(item: Json, strict: bool) -> ChatMessage:
    if (role := ROLES.get(str(item.get("role")).strip().lower())) is None:
        raise InvalidInputError(f"Its role is {item.get('role')!r}. Use one of: {', '.join(ROLES)}.")
    if strict and "content" not in item and role != "assistant":
        raise InvalidInputError(f'It has only the keys {list(item)}. Put its text under "content".')
    pieces = list(_pieces([item.get("content"), item.get("refusal")], strict and role != "tool"))
    is_old_result = item["role"] == "function"  # before calls had ids
    return ChatMessage(
        role=role,
        name=check_name(item["name"], "Its name") if item.get("name") else None,
        text=check_text("\n".join(text for text, _ in pieces if text), "Its content", blank=True),
        bare_text="\n".join(bare for _, bare in pieces if bare),
        calls=_calls(item),
        call_id=item.get("name") if is_old_result else item.get("tool_call_id"),
        is_error=bool(item.get("is_error")),
        id=None if item.get("id") in (None, "", NO_ID) else str(item["id"]),
        time=next((item[key] for key in TIME_KEYS if item.get(key)), None),
        metadata=item.get("metadata"),
    )


def _calls(item: Json) -> list[Call]:
    given = item.get("tool_calls") or []
    if not given and (old_call := item.get("function_call")):
        given = [{"id": _as_mapping(old_call).get("name"), "function": old_call}]
    calls = []
    for call in map(_plain, given if isinstance(given, list | tuple) else [given]):
        tool = _plain(call.get("function") or call.get("custom") or call) if isinstance(call, Mapping) else None
        if not isinstance(tool, Mapping) or not tool.get("name"):
            raise InvalidInputError('A tool call has no name. It looks like {"function": {"name": ...}}.')
        arguments = next((tool[key] for key in ("arguments", "input", "args") if tool.get(key) is not None), None)
        calls.append(Call(call.get("id"), str(tool["name"]), arguments))
    return calls


def _pieces(content: Any, strict: bool) -> Iterator[tuple[str, str]]:
    """Yield the text of each part of a content, with and without the name of its attachment."""
    content = _plain(content)
    if isinstance(content, list | tuple):
        for part in content:
            yield from _pieces(part, strict)
        return
    if isinstance(content, Mapping) and "type" in content:
        kind = str(content["type"])
        said = _said_in(content)
        if not said and "text" not in kind:
            yield "" if kind in THOUGHTS else _mark(kind, content), f"[{kind}]"
            return
        if said and (name := content.get("title")) and kind in ("document", "text-plain"):
            yield f"[{kind} {one_line(str(name), 255)}]", ""
        content = said
    if strict and content is not None:
        check_text(content, "Its content", blank=True)
    yield as_text(content), as_text(content)


def _said_in(part: Json) -> Any:
    match part:
        case {"type": "document", "source": {"type": "text", "data": text}}:
            return text
        case {"type": "web_search_result", "title": title, "url": url}:
            return f"{title} ({url})"
    return part.get("text") or part.get("refusal")


def _mark(kind: str, part: Json) -> str:
    """Return what stands for an attachment: its type, and its name or address. Its bytes are never stored."""
    found = dict(part)
    for inner in (part.get(key) for key in (kind, "source", "extras", "metadata")):
        found |= inner if isinstance(inner, Mapping) else {}
    addresses = [str(found.get(key)) for key in ("url", "image_url", "file_url")]
    names = [found.get(key) for key in ("filename", "title", "name")]
    names += [url.partition("?")[0] for url in addresses if "://" in url[:12]]  # a query may hold a signature
    name = next(filter(None, [*names, found.get("file_id")]), None)
    return f"[{kind} {one_line(str(name), 255)}]" if name else f"[{kind}]"


def _type_of(block: Any) -> str:
    return str(block.get("type", "") if isinstance(block, Mapping) else getattr(block, "type", ""))


def _plain(value: Any) -> Any:
    return value.model_dump(exclude_none=True) if isinstance(value, BaseModel) else value


def _as_mapping(value: Any) -> Json:
    plain = _plain(value)
    if not isinstance(plain, Mapping):
        raise InvalidInputError(f"It is a {type(value).__name__}. Use an object with a role and a content.")
    return plain
