"""OpenAI's Responses API, which its reasoning models need for tools. The server is asked to store nothing."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import ModelError
from .chat import Json, Reply, Request, ToolCall, Usage, by_name
from .server import ServedModel

FEWEST_OUTPUT_TOKENS = 16  # the API refuses a lower limit
# Any other field of a message or a call is the server's own attachment, such as a message's phase.
ITEM_FIELDS = ("id", "type", "status", "role", "content", "call_id", "name", "arguments")


class ResponsesModel(ServedModel):
    """A model behind `/responses`."""

    def _create(self, request: Request, stream: bool) -> Any:
        body: Json = {
            "model": self.name,
            "input": [item for message in request.messages for item in _as_items(message)],
            "max_output_tokens": max(request.max_tokens, FEWEST_OUTPUT_TOKENS),
            "store": False,
        }
        if request.tools:
            # Strict mode is the default here, and forbids optional arguments. So it is off unless a tool asks for it.
            body["tools"] = [{"type": "function", "strict": False, **t["function"]} for t in by_name(request.tools)]
            body["include"] = ["reasoning.encrypted_content"]  # to hand back with the results, as nothing is stored
        if request.schema:
            schema = {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": request.strict}
            body["text"] = {"format": schema}
        if request.reasoning_effort:
            body["reasoning"] = {"effort": request.reasoning_effort}
        if self.temperature is not None:
            body["temperature"] = self.temperature
        if stream:
            body["stream"] = True
        return self.server.client.responses.create(**body)

    def _read(self, whole: Json) -> Reply:
        if error := whole.get("error"):
            raise ModelError(f"{self.name} failed to reply: {error['message']}. Try again.")
        items = [returned for item in whole["output"] or [] if (returned := _to_return(item))]
        messages = [item for item in items if item["type"] == "message"]
        answers = [message for message in messages if message.get("phase") != "commentary"] or messages
        calls = [item for item in items if item["type"] == "function_call"]
        usage = whole.get("usage") or {}
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
        return Reply(
            text="\n\n".join(message["content"] for message in answers),
            tool_calls=tuple(ToolCall(call["call_id"], call["name"], call["arguments"]) for call in calls),
            usage=Usage(usage.get("input_tokens") or 0, usage.get("output_tokens") or 0, cached or 0),
            cut_off=whole.get("status") == "incomplete",
            reasoning=tuple(items) if any(map(_has_attachment, items)) else (),
        )

    def _read_stream(self, events: Iterable[Json]) -> Iterator[str | Reply]:
        finished = []
        is_commentary = False  # a remark on the way, which an answer replaces
        has_text = False
        separator = ""
        for event in events:
            match event["type"]:
                case "response.output_item.added":
                    is_commentary = event["item"].get("phase") == "commentary"
                case "response.output_text.delta" | "response.refusal.delta" if not is_commentary:
                    yield separator + event["delta"]
                    has_text = True
                    separator = ""
                case "response.output_item.done":
                    finished.append(event["item"])
                    separator = "\n\n" if has_text else ""
                case "response.completed" | "response.incomplete" | "response.failed":
                    output = event["response"].get("output") or finished  # not every server repeats the items
                    yield self._read({**event["response"], "output": output})
                case "error":
                    raise ModelError(f"{self.name} failed while replying: {event['message']}. Try again.")


def _to_return(item: Json) -> Json | None:
    """Return an output item in the form that the server takes back, or None if it would not take it."""
    attached = {name: value for name, value in item.items() if name not in ITEM_FIELDS and value is not None}
    if item["type"] == "function_call":
        call_id = item.get("call_id") or item["id"]
        arguments = item.get("arguments") or "{}"
        return {"type": "function_call", "call_id": call_id, "name": item["name"], "arguments": arguments, **attached}
    if item["type"] == "message":
        text = "".join(part.get("refusal") or part.get("text") or "" for part in item.get("content") or [])
        return {"type": "message", "role": "assistant", "content": text, **attached} if text else None
    if item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
        return {name: value for name, value in item.items() if value is not None}
    return None


def _has_attachment(item: Json) -> bool:
    return item["type"] == "reasoning" or not item.keys() <= set(ITEM_FIELDS)


def _as_items(message: Json) -> list[Json]:
    """Return one message in the Chat Completions layout as Responses items, in the order that the server gave."""
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    calls = {
        call["id"]: {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls") or []
    }
    items = []
    for item in message.get("reasoning_items", []):
        if item.get("type") in ("reasoning", "message"):
            items.append(item)
        elif item.get("call_id") in calls:  # the caller may have changed a call, or left it out
            items.append(item | calls.pop(item["call_id"]))
    if message.get("content") and not any(item["type"] == "message" for item in items):
        items.append({"role": message["role"], "content": message["content"]})
    items += calls.values()
    while items and items[-1].get("type") == "reasoning":  # the server refuses reasoning that led to nothing
        items.pop()
    return items
