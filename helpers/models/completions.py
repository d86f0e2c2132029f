"""The Chat Completions API, which nearly every model server speaks."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import ModelError
from .chat import Json, Progress, Reply, Request, ToolCall, Usage, by_name
from .server import ServedModel, Server, read_json

logger = logging.getLogger(__name__)

# Any other field is the server's own attachment, such as DeepSeek's reasoning_content or Gemini's thought signature.
MESSAGE_FIELDS = ("role", "content", "refusal", "tool_calls", "function_call", "annotations", "audio")
CALL_FIELDS = ("id", "index", "type", "function")


class ChatCompletionsModel(ServedModel):
    """A model behind `/chat/completions`. It learns what its server refuses, and then leaves that out."""

    def __init__(self, server: Server, name: str, temperature: float | None = None, **limits: Any) -> None:
        super().__init__(server, name, temperature, **limits)
        # OpenAI has dropped max_tokens, and Ollama ignores its successor without a word.
        self._refused = {"max_tokens"} if server.is_openai else set()

    def _create(self, request: Request, stream: bool) -> Any:
        import openai

        avoidable = {"max_tokens"}
        if request.tools and not request.reasoning_effort:
            avoidable.add("reasoning_effort")
        for message in request.messages:
            attached = self._attached_to(message)
            avoidable.update(attached["fields"], *attached["calls"].values())

        refused = self._refused
        while True:
            try:
                reply = self.server.client.chat.completions.create(**self._body(request, stream, refused))
                break
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = (avoidable - refused).intersection(re.findall(r"\w+", error.message))
                if not named:
                    raise
                refused = refused | named
        if "reasoning_effort" in refused - self._refused:
            logger.warning("%s takes tools only with reasoning off. For both, set MEMORY_API=responses.", self.name)
        self._refused = refused  # a change is kept only once it has worked
        return reply

    def _body(self, request: Request, stream: bool, refused: set[str]) -> Json:
        limit_field = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        messages = [self._for_server(message, refused) for message in request.messages]
        body: Json = {"model": self.name, "messages": messages, limit_field: request.max_tokens}
        if request.tools:
            body["tools"] = by_name(request.tools)
            if "reasoning_effort" in refused:
                body["reasoning_effort"] = "none"
        if request.schema:
            schema: Json = {"name": "reply", "schema": request.schema}
            if request.strict:
                schema["strict"] = True
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.reasoning_effort:
            body["reasoning_effort"] = request.reasoning_effort
        if self.temperature is not None:
            body["temperature"] = self.temperature
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def _for_server(self, message: Json, refused: set[str]) -> Json:
        """Return a message with the server's attachments put back where they were."""
        attached = self._attached_to(message)
        sent = _without(message, ["reasoning_items"]) | _without(attached["fields"], refused)
        if message.get("tool_calls"):
            sent["tool_calls"] = [
                _well_formed(call) | _without(attached["calls"].get(call.get("id"), {}), refused)
                for call in message["tool_calls"]
            ]
        return sent

    def _attached_to(self, message: Json) -> Json:
        """Return what this model attached to a message and to its calls. Another model would refuse it."""
        own = (item for item in message.get("reasoning_items", ()) if item.get("model") == self.name)
        return next(own, {"fields": {}, "calls": {}})

    def _read(self, whole: Json) -> Reply:
        if error := whole.get("error"):  # gateways can report a failure with status 200
            raise ModelError(f"{self.name} failed to reply: {error}. Try again.")
        choice = whole["choices"][0]
        message = choice["message"]
        calls = [_CallDraft().add(call) for call in message.get("tool_calls") or []]
        attached = _merge({}, _without(message, MESSAGE_FIELDS))
        return self._reply(_text(message), calls, attached, whole.get("usage"), choice.get("finish_reason"))

    def _read_stream(self, events: Iterable[Json]) -> Iterator[Progress | str | Reply]:
        pieces = []
        calls: list[_CallDraft] = []
        attached: Json = {}
        usage = finish_reason = None
        for chunk in events:
            usage = chunk.get("usage") or usage  # it comes last, in a chunk with no choices
            if progress := chunk.get("prompt_progress"):  # llama.cpp sends this when it is asked to
                yield Progress(progress["processed"], progress["total"])
            for choice in chunk.get("choices") or []:
                finish_reason = choice.get("finish_reason") or finish_reason
                delta = choice.get("delta") or {}
                for part in delta.get("tool_calls") or []:
                    _draft_for(part, calls).add(part)
                _merge(attached, _without(delta, MESSAGE_FIELDS))
                pieces.append(_text(delta))
                yield pieces[-1]
        if finish_reason or (usage and not chunk.get("choices")):
            yield self._reply("".join(pieces), calls, attached, usage, finish_reason)

    def _reply(
        self, text: str, drafts: list["_CallDraft"], attached: Json, usage: Json | None, finish_reason: str | None
    ) -> Reply:
        calls: dict[str, ToolCall] = {}
        attached_to_calls = {}
        for draft in drafts:
            if draft.may_be_repeat and not draft.arguments:
                continue
            call_id = draft.id or f"call_{len(calls) + 1}"
            while call_id in calls:  # each result must name exactly one call
                call_id += "_"
            calls[call_id] = ToolCall(call_id, draft.name or "unnamed", draft.arguments or "{}")
            if draft.attached:
                attached_to_calls[call_id] = draft.attached
        attachment = {"model": self.name, "fields": attached, "calls": attached_to_calls}
        usage = usage or {}
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        return Reply(
            text=text,
            tool_calls=tuple(calls.values()),
            usage=Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0, cached or 0),
            cut_off=finish_reason == "length",
            reasoning=(attachment,) if attached or attached_to_calls else (),
        )


@dataclass
class _CallDraft:
    """A tool call, which a stream delivers in parts."""

    index: int | None = None
    may_be_repeat: bool = False  # it began with only the previous call's name, which some servers put in every part
    id: str = ""
    name: str = ""
    arguments: str = ""
    attached: Json = field(default_factory=dict)

    def add(self, part: Json) -> "_CallDraft":
        function = part.get("function") or {}
        arguments = function.get("arguments") or ""  # some servers send an object here, or nothing
        self.id = self.id or str(part.get("id") or "")
        self.name = self.name or _name_in(part)
        self.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        _merge(self.attached, _without(part, CALL_FIELDS))
        return self


def _draft_for(part: Json, drafts: list[_CallDraft]) -> _CallDraft:
    """Return the call that a part continues, or a new one. Some servers give every call one index, and no id."""
    part_id = part.get("id")
    name = _name_in(part)
    may_be_repeat = False
    for draft in reversed(drafts):
        if draft.index != part.get("index") or (part_id and draft.id not in ("", part_id)):
            continue
        names_another_tool = draft.name not in ("", name)
        if not name or not (names_another_tool or _is_object(draft.arguments)):
            return draft
        may_be_repeat = name == draft.name
        break
    drafts.append(_CallDraft(part.get("index"), may_be_repeat))
    return drafts[-1]


def _name_in(part: Json) -> str:
    function = part.get("function") or {}
    return str(function.get("name") or "").strip()


def _merge(whole: Json, part: Json) -> Json:
    """Add one streamed part of an attachment to `whole`, and return that. Text and lists arrive in pieces."""
    for key, value in part.items():
        known = whole.get(key)
        if isinstance(value, dict) and isinstance(known, dict):
            _merge(known, value)
        elif isinstance(value, str | list) and isinstance(known, type(value)):
            if value != known or key.startswith("reasoning"):  # a label or a signature may come in every part
                whole[key] += value
        elif value is not None:
            whole[key] = value
    return whole


def _well_formed(call: Json) -> Json:
    """Return a call that a server accepts in a history. Its result still tells the model what was wrong with it."""
    function = call["function"]
    name = re.sub(r"[^\w-]", "_", function["name"], flags=re.ASCII)[:64]
    arguments = function["arguments"] if _is_object(function["arguments"]) else "{}"
    return {**call, "function": {"name": name, "arguments": arguments}}


def _is_object(text: str) -> bool:
    return text.rstrip().endswith("}") and isinstance(read_json(text), dict)


def _without(fields: Json, names: Iterable[str]) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _text(message: Json) -> str:
    """Return a message's text. Most servers send a string, and some a list of parts, which may include thoughts."""
    content = message.get("content") or message.get("refusal") or ""
    if not isinstance(content, list):
        return str(content)
    said = [part for part in content if part.get("type") not in ("thinking", "reasoning") and not part.get("thought")]
    return "".join(part.get("text", "") for part in said)
