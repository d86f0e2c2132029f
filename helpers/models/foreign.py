"""The models that an application has already: an `AsyncOpenAI` client, or a LangChain chat model."""

import json
from collections.abc import Iterator
from typing import Any

from ..errors import ModelError
from ..waiting import run_coroutine
from .chat import ChatModel, Reply, Request, ToolCall, Usage


class Blocking:
    """Makes an `AsyncOpenAI` client look like a plain one. Its requests run on the caller's event loop, if any."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> "Blocking":
        return Blocking(getattr(self._target, name))

    def __call__(self, **arguments: Any) -> Any:
        async def request() -> Any:
            return await self._target(**arguments)

        return run_coroutine(request())


class LangChainModel(ChatModel):
    """A LangChain chat model. A schema is asked for in the prompt, since not every provider can enforce one."""

    def __init__(self, model: Any, context_window: int) -> None:
        name = getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
        super().__init__(str(name), context_window)
        self.provider = "langchain"
        self._model = model

    def send(self, request: Request) -> Reply:
        model = self._model.bind_tools(request.tools) if request.tools else self._model
        try:
            # With no callbacks, this reply stays out of the stream of an agent that is running.
            message = model.invoke(list(_messages(request)), {"callbacks": [], "tags": ["nostream"]})
        except Exception as error:  # each provider has errors of its own, whose text may quote the key
            status = getattr(error, "status_code", None)
            cause = type(error).__name__ + (f", status {status}" if status else "")
            raise ModelError(f"{self.name} failed ({cause}). Call its invoke() to see why, and try again.") from None
        calls = tuple(ToolCall(call["id"], call["name"], json.dumps(call["args"])) for call in message.tool_calls)
        used = message.usage_metadata or {}
        return Reply(str(message.text), calls, Usage(used.get("input_tokens", 0), used.get("output_tokens", 0)))


def _messages(request: Request) -> Iterator[dict[str, Any]]:
    """Yield a request's messages. Some providers take only one system message, so the schema joins the first."""
    messages = [{key: value for key, value in each.items() if key != "reasoning_items"} for each in request.messages]
    if request.schema:
        instruction = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
        wish = f"Reply only with JSON that follows this schema: {json.dumps(request.schema)}"
        yield {"role": "system", "content": f"{instruction}\n\n{wish}".strip()}
    yield from messages
