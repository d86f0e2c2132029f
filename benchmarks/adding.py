"""The cost of memory.add as a history grows, and what the two adapters add to it. Needs no chat model."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median
from typing import Any

from agents.run_config import CallModelData, ModelInputData
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda

from helpers import MemoryManager, open_memory
from helpers.adapters.langchain import MemoryMiddleware
from helpers.adapters.openai_agents import MemorySession

TURNS = 15
TOPICS = ["kites", "bread", "glaciers", "violins", "taxes", "bees", "trains"]
NOTHING: Any = None  # in place of the framework's agent and model, which the adapters never look at

Turn = Callable[[MemoryManager, list[dict[str, str]]], Awaitable[object]]


def exchange(number: int) -> list[dict[str, str]]:
    topic = TOPICS[number % len(TOPICS)]
    return [
        {"role": "user", "content": f"What should I know about {topic} for project {number}?"},
        {"role": "assistant", "content": f"For project {number}, start with a short book on {topic}, and take notes."},
    ]


async def add_whole(memory: MemoryManager, history: list[dict[str, str]]) -> None:
    memory.add(history, "t")


async def add_new(memory: MemoryManager, history: list[dict[str, str]]) -> None:
    memory.add(history[-2:], "t")


async def plain_loop(memory: MemoryManager, history: list[dict[str, str]]) -> None:
    memory.context(history[-2]["content"])
    memory.add(history, "t")


async def with_session(memory: MemoryManager, history: list[dict[str, str]]) -> None:
    """Make the calls that the SDK's runner makes in one turn."""
    session = MemorySession(memory, "t")
    items: list[Any] = [*await session.get_items(), history[-2]]
    await session.add_items(history[-2:-1])
    await session.recall(CallModelData(ModelInputData(items, None), NOTHING, None))
    parts = [{"type": "output_text", "text": history[-1]["content"], "annotations": []}]
    await session.add_items([{"type": "message", "id": f"msg_{len(history)}", "role": "assistant", "content": parts}])


async def with_middleware(memory: MemoryManager, history: list[dict[str, str]]) -> None:
    """Make the calls that an agent with no checkpointer makes in one turn."""
    middleware = MemoryMiddleware(memory)
    question = HumanMessage(history[-2]["content"], id=f"q{len(history)}")
    answer = AIMessage(history[-1]["content"], id=f"a{len(history)}")

    def turn(_: object) -> None:
        request = ModelRequest(model=NOTHING, messages=[question], state={"messages": [question]})
        middleware.wrap_model_call(request, lambda _: ModelResponse([answer]))
        middleware.after_agent({"messages": [question, answer]}, None)

    RunnableLambda(turn).invoke(None, {"configurable": {"thread_id": "t"}})


async def measure(turns: list[Turn], messages: int) -> list[float]:
    """Return the median milliseconds of CPU for each way to hold one more turn. They take turns, to share any noise."""
    history = [message for number in range(messages // 2) for message in exchange(number)]
    seconds: list[list[float]] = [[] for _ in turns]
    with tempfile.TemporaryDirectory() as folder:
        memories = [open_memory(Path(folder) / f"{at}.db", "ana") for at in range(len(turns))]
        for memory in memories:
            memory.add(history, "t")
            memory.conversation.index()
        for number in range(TURNS):
            history += exchange(messages + number)
            for turn, memory, its_seconds in zip(turns, memories, seconds, strict=True):
                start = time.process_time()
                await turn(memory, history)
                its_seconds.append(time.process_time() - start)
        for memory in memories:
            assert len(memory.conversation.all("t")) == len(history)
            memory.close()
    return [1000 * median(each) for each in seconds]


async def main() -> None:
    whole, new, plain, session, middleware = await measure(
        [add_whole, add_new, plain_loop, with_session, with_middleware], 200
    )
    long_whole, long_new = await measure([add_whole, add_new], 2000)
    print(f"Milliseconds of CPU for one more exchange, the median of {TURNS}")
    for name, short, long in (("the whole history", whole, long_whole), ("only the exchange", new, long_new)):
        print(f"add, given {name}: {short:.0f} at 200 messages, {long:.0f} at 2,000 ({long / short:.1f} times)")
    print(f"context and add, at 200 messages: {plain:.0f}")
    for name, cost in (("MemorySession", session), ("MemoryMiddleware", middleware)):
        print(f"{name}: {cost:.0f} ({cost / plain - 1:+.0%})")


if __name__ == "__main__":
    asyncio.run(main())
