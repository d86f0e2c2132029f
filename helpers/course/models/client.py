"""The course's model behind a real `openai.OpenAI` client, so that code written for OpenAI runs with no key."""

import json
from collections.abc import Iterator
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import httpx2

from ...errors import InvalidInputError, NotFoundError
from ...models.chat import Decision, Json, OnText, Reply
from ...models.connect import connect_llm
from ...models.local.catalogue import DEFAULT_MODEL
from ..shell import current_shell, tell
from .connect import FollowingModel, lesson_llm

if TYPE_CHECKING:
    import openai

BASE_URL = "http://in-process.invalid/v1"  # no request ever goes there
PARAMETERS = {"model", "messages", "tools", "tool_choice", "response_format", "max_tokens", "max_completion_tokens"}
PARAMETERS |= {"stream", "stream_options", "temperature", "reasoning_effort"}
MESSAGE_FIELDS = ("role", "content", "tool_calls", "tool_call_id", "reasoning_items")
USE_OPENAI = "For the rest of the API, make a client with openai.OpenAI(), which needs a key."

REPLIES: "WeakKeyDictionary[openai.OpenAI, list[Reply]]" = WeakKeyDictionary()
_replayed_in_cell: list[str] = []  # the model of each such reply


def openai_client() -> "openai.OpenAI":
    """Return an `openai.OpenAI` client whose `chat.completions.create` is answered by the model of `lesson_llm()`.

    The settings are read at each request, so a key that is added later takes effect. A reply that came from a
    recording has the `system_fingerprint` "replayed".
    """
    import openai

    replies: list[Reply] = []
    configured = cache(partial(FollowingModel, None))  # it connects at the first request
    transport = httpx2.MockTransport(lambda request: _respond(request, configured(), replies))  # it uses no network
    http_client = httpx2.Client(transport=transport, trust_env=False)
    client = openai.OpenAI(base_url=BASE_URL, api_key="none", max_retries=0, http_client=http_client)
    REPLIES[client] = replies
    if shell := current_shell():
        shell.events.register("post_run_cell", _mark_replays)  # IPython keeps one of each function
    return client


def model_name() -> str:
    """Return the name to pass as `model=`: that of the configured model, or else of the keyless one."""
    return lesson_llm().name


def replies_of(client: "openai.OpenAI") -> list[Reply]:
    """Return every reply that a client from `openai_client()` has received, oldest first."""
    if client not in REPLIES:
        raise InvalidInputError("Only a client from openai_client() keeps its replies. Pass one of those.")
    return list(REPLIES[client])


def last_decision(client: "openai.OpenAI") -> Decision:
    """Return the latest decision step of a client from `openai_client()`, with its exact prompt and reply."""
    for reply in reversed(replies_of(client)):
        if reply.decision:
            return reply.decision
    raise NotFoundError("This client has had no decision step. Only the keyless model has one, when it is sent tools.")


def _mark_replays(result: Any) -> None:
    """Say under a cell that its replies were recorded, as code that is written for OpenAI would not."""
    if count := len(_replayed_in_cell):
        replies = "1 reply" if count == 1 else f"{count} replies"
        tell(f"[replayed] {replies} of {_replayed_in_cell[-1]} came from the recordings.")
    _replayed_in_cell.clear()


def _respond(request: httpx2.Request, configured: FollowingModel, replies: list[Reply]) -> httpx2.Response:
    configured.follow()
    if request.url.path == "/v1/models":
        listed = {"id": configured.name, "object": "model", "context_window": configured.context_window}
        return httpx2.Response(200, json={"object": "list", "data": [listed]})
    if request.url.path != "/v1/chat/completions":
        raise InvalidInputError(f"This client answers chat.completions only, and not {request.url.path}. {USE_OPENAI}")
    body = json.loads(request.read())
    _check(body)
    # The keyless model's name stands for whichever model is configured now.
    llm = configured if body["model"] in (DEFAULT_MODEL, configured.name) else connect_llm(model=body["model"])
    response_format = body.get("response_format") or {"type": "text"}

    def ask(on_text: OnText | None = None) -> Reply:
        reply = llm.chat(
            [_plain(message) for message in body["messages"]],
            () if body.get("tool_choice") == "none" else body.get("tools") or (),
            schema=_schema(response_format),
            strict=bool((response_format.get("json_schema") or {}).get("strict")),
            reasoning_effort=body.get("reasoning_effort"),
            max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
            on_text=on_text,
        )
        replies.append(reply)
        if reply.replayed and current_shell():
            _replayed_in_cell.append(llm.name)
        return reply

    head = {"id": f"chatcmpl-{len(replies) + 1}", "created": 0, "model": llm.name}
    if not body.get("stream"):
        return httpx2.Response(200, json=_completion(head, ask()))

    pieces: SimpleQueue[str | None] = SimpleQueue()
    whole: Future[Reply] = Future()

    def ask_and_stream() -> None:
        try:
            whole.set_result(ask(pieces.put))
        except Exception as error:  # it is raised again where the stream is read
            whole.set_exception(error)
        pieces.put(None)

    Thread(target=ask_and_stream, daemon=True).start()
    chunks = _chunks(head, iter(pieces.get, None), whole, (body.get("stream_options") or {}).get("include_usage"))
    events = (f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks)
    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=events)


def _check(body: Json) -> None:
    """Refuse what would otherwise be ignored without a word."""
    refused = sorted(name for name, value in body.items() if name not in PARAMETERS and value is not None)
    if body.get("temperature"):
        refused.append("a temperature above 0")
    if body.get("tool_choice") not in (None, "auto", "none"):
        refused.append('a tool_choice other than "auto" or "none"')
    if refused:
        raise InvalidInputError(f"This client does not take {' or '.join(refused)}. Leave that out. {USE_OPENAI}")
    if not isinstance(body["messages"], list) or not all(isinstance(message, dict) for message in body["messages"]):
        raise InvalidInputError('messages must be a list like [{"role": "user", "content": "Hi"}].')
    for tool in body.get("tools") or ():
        if not (isinstance(tool, dict) and isinstance(tool.get("function"), dict) and "name" in tool["function"]):
            raise InvalidInputError('Each tool must look like {"type": "function", "function": {"name": ..., ...}}.')


def _plain(message: Json) -> Json:
    """Return a message in one form, so that a dict and the client's own object match the same recording."""
    return {"content": ""} | {name: message[name] for name in MESSAGE_FIELDS if message.get(name)}


def _schema(response_format: Json) -> Json | None:
    if response_format.get("type") == "text":
        return None
    if response_format.get("type") == "json_object":
        return {"type": "object"}
    schema: Json | None = (response_format.get("json_schema") or {}).get("schema")
    if not schema:
        raise InvalidInputError(
            'response_format must look like {"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}.'
        )
    return schema


def _completion(head: Json, reply: Reply) -> Json:
    message = reply.as_message()
    if reply.tool_calls and not reply.text:
        message["content"] = None
    reason = "tool_calls" if reply.tool_calls else "length" if reply.cut_off else "stop"
    return head | {
        "object": "chat.completion",
        "system_fingerprint": "replayed" if reply.replayed else None,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "total_tokens": reply.usage.total_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        },
    }


def _chunks(head: Json, pieces: Iterator[str], whole: Future[Reply], with_usage: Any) -> Iterator[Json]:
    """Yield a chunk for each piece of text, and then one with the tool calls and the reason for stopping."""
    head = head | {"object": "chat.completion.chunk"}
    role = {"role": "assistant"}  # only in the first chunk
    for piece in pieces:
        yield head | {"choices": [{"index": 0, "delta": role | {"content": piece}, "finish_reason": None}]}
        role = {}
    completion = _completion(head, whole.result())
    head["system_fingerprint"] = completion["system_fingerprint"]
    [choice] = completion["choices"]
    calls = [call | {"index": index} for index, call in enumerate(choice["message"].get("tool_calls", ()))]
    delta = role | {"tool_calls": calls or None}
    yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": choice["finish_reason"]}]}
    if with_usage:
        yield head | {"choices": [], "usage": completion["usage"]}
