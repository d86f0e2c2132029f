"""What real model servers refuse. Both APIs are checked in the layout of Chat Completions."""

import json
import re
from dataclasses import dataclass

SHARED = {"model", "tools", "temperature"}
FIELDS = {
    "chat": SHARED | {"messages", "response_format", "max_tokens", "max_completion_tokens", "reasoning_effort"},
    "responses": SHARED | {"input", "text", "max_output_tokens", "store", "include", "reasoning"},
}
MESSAGE_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id"}
ATTACHED_FIELDS = {"reasoning_content", "reasoning_details", "extra_content"}  # some servers' own, on their messages


class RefusedError(Exception):
    """A real server would answer 400."""


def require(condition, message):
    if not condition:
        raise RefusedError(message)


@dataclass
class Asked:
    """One request to the model, whichever API carried it."""

    api: str
    body: dict
    headers: dict
    messages: list[dict]
    tools: list[dict]  # each with a name, a description and parameters
    schema: dict | None
    max_tokens: int

    @property
    def text(self):
        return "\n".join(message.get("content") or "" for message in self.messages)

    @property
    def tool_names(self):
        return [tool["name"] for tool in self.tools]

    @property
    def tool_results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def tokens(self):
        calls = [call["function"] for message in self.messages for call in message.get("tool_calls", [])]
        return (len(self.text) + sum(len(json.dumps(each)) for each in [*self.tools, *calls])) // 4


def read_request(api, body, headers):
    require(set(body) <= FIELDS[api], f"Unknown parameter: {sorted(set(body) - FIELDS[api])}")
    require(body.get("model"), "You must provide a model parameter")
    require(body.get("tools") != [], "'tools' must not be empty")
    tools = body.get("tools", [])
    require(all(tool.get("type") == "function" for tool in tools), "Missing required parameter: tools[].type")
    if api == "chat":
        require(all("function" in tool for tool in tools), "Missing required parameter: tools[].function")
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or 0
        return Asked(api, body, headers, body["messages"], [tool["function"] for tool in tools], schema, limit)
    limit = body.get("max_output_tokens", 16)
    require(limit >= 16, "max_output_tokens must be at least 16")
    schema = body.get("text", {}).get("format", {}).get("schema")
    return Asked(api, body, headers, _as_messages(body["input"]), tools, schema, limit)


def _as_messages(items):
    messages = []
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind = item.get("type", "message")
        if kind == "reasoning":
            require(item.get("encrypted_content"), "Items are not persisted when `store` is set to false")
            is_output = following.get("type") == "function_call" or following.get("role") == "assistant"
            require(is_output, "A reasoning item was provided without its required following item")
        elif kind == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        else:
            require(
                kind == "message" and set(item) <= {"type", "role", "content", "phase"}, f"Invalid input item: {item}"
            )
            require(item["role"] != "tool", "Invalid role: tool")
            messages.append({"role": item["role"], "content": item["content"]})
    return messages


def check_request(asked, window):
    require(asked.messages, "There must be at least one message")
    waiting = []
    for number, message in enumerate(asked.messages):
        role = message["role"]
        allowed = MESSAGE_FIELDS | ATTACHED_FIELDS if role == "assistant" else MESSAGE_FIELDS
        require(set(message) <= allowed, f"Unknown field in a message: {sorted(message)}")
        require(role in ("system", "user", "assistant", "tool"), f"Invalid role: {role}")
        require(role != "system" or number == 0, "The system message must be at the beginning")
        require(isinstance(message.get("content"), str) or message.get("tool_calls"), "content must be a string")
        if role == "tool":
            require(message["tool_call_id"] in waiting, "A tool result must follow the call that it answers")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, f"These tool calls have no result: {waiting}")
            waiting = [call["id"] for call in message.get("tool_calls", [])]
    require(not waiting, f"These tool calls have no result: {waiting}")

    require(len(asked.tools) <= 128, "There may be at most 128 tools")
    require(all(re.fullmatch(r"[\w-]{1,64}", tool.get("name", ""), re.ASCII) for tool in asked.tools), "Bad tool name")
    require(len(set(asked.tool_names)) == len(asked.tools), "Tool names must be unique")
    require(all(tool["parameters"]["type"] == "object" for tool in asked.tools), "parameters must be an object")
    require(asked.tokens + asked.max_tokens <= window, f"This model's maximum context length is {window} tokens")
