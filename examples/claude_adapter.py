"""A chat model of your own: an adapter for Anthropic's Messages API, and one turn with a tool.

It needs `pip install anthropic`, and ANTHROPIC_API_KEY in the environment. It leaves out streaming, and does not send
thinking blocks back, which a model that thinks between tool calls may require.
"""

import json

import anthropic

from helpers import (
    Agent,
    ChatModel,
    ModelError,
    ModelTimeoutError,
    Reply,
    Request,
    Toolbox,
    ToolCall,
    Usage,
    open_memory,
)


class Claude(ChatModel):
    def __init__(self, name: str, context_window: int = 100_000) -> None:
        super().__init__(name, context_window)
        self.client = anthropic.Anthropic(timeout=60)

    def send(self, request: Request) -> Reply:
        system = [m["content"] for m in request.messages if m["role"] == "system"]
        if request.schema:
            system.append(f"Reply with JSON that follows this schema: {json.dumps(request.schema)}")
        tools = [as_tool(tool["function"]) for tool in request.tools]
        try:
            reply = self.client.messages.create(
                model=self.name,
                max_tokens=request.max_tokens,
                system="\n\n".join(system) or anthropic.omit,
                messages=[as_turn(m) for m in request.messages if m["role"] != "system"],
                tools=tools or anthropic.omit,
            )
        except anthropic.APITimeoutError as error:
            raise ModelTimeoutError(f"{self.name} did not reply in time. Try again.") from error
        except anthropic.APIError as error:
            raise ModelError(f"{self.name} failed: {error}") from error
        return Reply(
            text="".join(block.text for block in reply.content if block.type == "text"),
            tool_calls=tuple(
                ToolCall(b.id, b.name, json.dumps(b.input)) for b in reply.content if b.type == "tool_use"
            ),
            usage=Usage(reply.usage.input_tokens, reply.usage.output_tokens),
            cut_off=reply.stop_reason == "max_tokens",
        )


def as_tool(function: dict) -> dict:
    return {"name": function["name"], "description": function["description"], "input_schema": function["parameters"]}


def as_turn(message: dict) -> dict:
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [result]}
    blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": message["role"], "content": blocks}


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


with open_memory("ana.db", user_id="ana") as memory:
    llm = Claude("claude-opus-5-5")
    toolbox = Toolbox(memory, llm)
    toolbox.register_tool(add)
    result = Agent(memory, llm, toolbox).call_agent("What is 19 + 23?", "sums")
    print(result.answer)
