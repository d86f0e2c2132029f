"""`MemoryMiddleware`: a user's memory in an agent that LangChain's `create_agent` makes."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from ..checks import check_count
from ..errors import InvalidInputError
from ..memory.adding.adder import Added
from ..memory.adding.items import items_in, read_items
from ..memory.adding.replaying import replay
from ..memory.adding.writer import Seen, Shown
from ..memory.client import MemoryClient
from ..memory.manager import MemoryManager
from ..models.calls import parse_arguments
from ..waiting import in_worker_thread
from .bridge import Bridge, check_memory, tools_of

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import StructuredTool
    from langgraph.config import get_config
except ImportError as error:
    raise ImportError("MemoryMiddleware needs LangChain. In the course's folder: pip install '.[langchain]'") from error

QUOTED = "memory_quoted"  # in the artifact of a memory tool's message


class MemoryMiddleware(AgentMiddleware):
    """Stores each turn, puts what memory recalls in each prompt, and adds the memory tools. With `llm`, it learns.

    The run's `configurable` names its `thread_id`, and for a client its `user_id`. A run that brings no earlier
    messages is given about `history` of the thread's latest, so the agent needs no checkpointer.
    """

    def __init__(
        self,
        memory: MemoryManager | MemoryClient,
        llm: Any = None,
        *,
        thread_id: str | None = None,
        model: str | None = None,
        max_tokens: int = 2000,
        history: int = 50,
    ) -> None:
        anybody = memory.user("anybody") if isinstance(memory, MemoryClient) else memory  # to describe the tools
        check_memory(anybody, thread_id or "any")
        self._memory = memory
        self._thread_id = thread_id
        self._history = check_count(history, "history", 0)
        self._bridge = Bridge(llm, model, max_tokens)
        self.tools = [self._as_tool(tool.schema["function"]) for tool in tools_of(anybody)]

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        """Recall before the model is asked, and store its reply."""
        with_memory, shown = self._before(request)
        response = handler(with_memory)
        self._add([*_this_turn(request.state["messages"]), *response.result], shown)
        return response

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        """Do what `wrap_model_call` does, without blocking the event loop."""
        with_memory, shown = await in_worker_thread(self._before, request)
        response = await handler(with_memory)
        await in_worker_thread(self._add, [*_this_turn(request.state["messages"]), *response.result], shown)
        return response

    def after_agent(self, state: Any, runtime: Any) -> None:
        """Store whatever a tool or another middleware has changed since the last reply, and learn."""
        added = self._add(_this_turn(state["messages"]))
        self._bridge.end_turn(*self._whose(), added.to_learn)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        """Do what `after_agent` does, without blocking the event loop."""
        await in_worker_thread(self.after_agent, state, runtime)

    def _whose(self) -> tuple[MemoryManager, str]:
        """Return the memory and the thread of the current run."""
        configured = get_config().get("configurable", {})
        thread_id = configured.get("thread_id", self._thread_id)
        user_id = configured.get("user_id")
        if thread_id is None or (user_id is None and isinstance(self._memory, MemoryClient)):
            name = "thread_id" if thread_id is None else "user_id"
            raise InvalidInputError(
                f'This run has no {name}. Pass {{"configurable": {{"{name}": ...}}}} as its config.'
            )
        memory = self._memory.user(str(user_id)) if isinstance(self._memory, MemoryClient) else self._memory
        return memory, check_memory(memory, str(thread_id))

    def _before(self, request: ModelRequest) -> tuple[ModelRequest, Shown]:
        """Store the history first, so that a branch which the user has left is not recalled."""
        memory, thread_id = self._whose()
        state = request.state["messages"]
        turn = _this_turn(state)
        self._add(state if len(turn) == 1 else turn)
        has_history = any(isinstance(message, AIMessage) for message in state[: -len(turn)])
        messages = [*([] if has_history else self._earlier(memory, thread_id, state)), *request.messages]
        asked = [item.text for message in turn[:1] for item in items_in(message, 1) if item.kind == "user"]
        said = sum(isinstance(message, HumanMessage | AIMessage) and bool(message.content) for message in messages)
        text, shown = self._bridge.recall(memory, thread_id, "\n".join(asked), said)
        return request.override(messages=messages, system_message=_with_text(request.system_message, text)), shown

    def _add(self, messages: Sequence[Any], shown: Shown | None = None) -> Added:
        memory, thread_id = self._whose()
        results = [each for each in messages if isinstance(each, ToolMessage) and isinstance(each.artifact, dict)]
        seen = Seen(shown, {each.tool_call_id: each.artifact.get(QUOTED, {}) for each in results})
        return memory.adder.add(
            self._bridge.batch(read_items(messages), is_single=len(messages) == 1, seen=seen), thread_id
        )

    def _earlier(self, memory: MemoryManager, thread_id: str, state: Sequence[AnyMessage]) -> list[AnyMessage]:
        """Return the stored turns that come before the run's own messages."""
        entries = memory.adder.ledgers.read(thread_id)[0].entries
        own = {message.id for message in state}
        start = next((at for at, entry in enumerate(entries) if entry.id and entry.id in own), len(entries))
        return _as_messages([each.item for each in replay(memory.scope, entries[:start], self._history, exact=False)])

    def _as_tool(self, schema: dict[str, Any]) -> StructuredTool:
        def run(**arguments: Any) -> tuple[str, dict[str, Shown]]:
            memory, thread_id = self._whose()
            shown = self._bridge.shown_again(memory, thread_id)
            result, quoted = self._bridge.run_tool(memory, thread_id, schema["name"], arguments, shown)
            return result, {QUOTED: quoted}

        async def arun(**arguments: Any) -> tuple[str, dict[str, Shown]]:
            return await in_worker_thread(run, **arguments)

        return StructuredTool(
            name=schema["name"],
            description=schema["description"],
            args_schema=schema["parameters"],
            func=run,
            coroutine=arun,
            response_format="content_and_artifact",
        )


def _this_turn(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    """Return the user's latest message, and all that follows it."""
    requests = [at for at, message in enumerate(messages) if isinstance(message, HumanMessage)]
    return messages[requests[-1] if requests else 0 :]


def _with_text(system: SystemMessage | None, text: str) -> SystemMessage | None:
    if not text or system is None:
        return SystemMessage(text) if text else system
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{text}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": text}]})


def _as_messages(items: list[dict[str, Any]]) -> list[AnyMessage]:
    """Convert Responses items. A server refuses a call that has no result, so each is given with its own."""
    messages: list[AnyMessage] = []
    calls = {}
    for item in items:
        if "role" in item:
            messages.append(HumanMessage(item["content"]) if item["role"] == "user" else AIMessage(item["content"]))
        elif item["type"] == "function_call":
            arguments = parse_arguments(item["arguments"]) or {}
            calls[item["call_id"]] = {"id": item["call_id"], "name": item["name"], "args": arguments}
        elif call := calls.pop(item["call_id"], None):
            messages += [AIMessage("", tool_calls=[call]), ToolMessage(item["output"], tool_call_id=call["id"])]
    return messages
