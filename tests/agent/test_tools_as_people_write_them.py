"""Ordinary Python functions as tools: async ones, those that return tables, and those with awkward hints."""

from __future__ import annotations

import asyncio
import functools
import json
import sys
from typing import TYPE_CHECKING

import httpx2
import numpy as np
import pandas as pd
import pytest

from helpers import Agent, Extension, InvalidInputError, ToolContext, execute_tool
from tests.support.model_server import call

if TYPE_CHECKING:
    from nowhere import Session


def test_async_tools_can_share_one_http_client(toolbox, model_server):
    client = httpx2.AsyncClient(trust_env=False)
    loops = set()

    @toolbox.register_tool
    async def list_models() -> int:
        loops.add(asyncio.get_running_loop())
        return (await client.get(f"{model_server.url}/v1/models")).status_code

    assert [execute_tool(toolbox, "list_models").result for _ in range(4)] == ["200"] * 4
    assert len(loops) == 1


async def test_an_async_caller_s_tools_run_on_its_own_loop(memory, llm, toolbox, model_server):
    ours = asyncio.get_running_loop()

    @toolbox.register_tool
    async def same_loop() -> bool:
        return asyncio.get_running_loop() is ours

    model_server.script(call("same_loop"), "Yes.")
    result = await Agent(memory, llm, toolbox, extract_entities=False).acall_agent("Which loop?", "t")
    assert result.steps[0].result == "true"


def test_an_async_tool_that_exits_or_calls_another_leaves_the_loop_working(toolbox):
    @toolbox.register_tool
    async def inner() -> str:
        return "inner"

    @toolbox.register_tool
    async def outer() -> str:
        return execute_tool(toolbox, "inner").result

    @toolbox.register_tool
    async def leave() -> None:
        sys.exit("gone")

    assert execute_tool(toolbox, "leave").error == "SystemExit: gone"
    assert execute_tool(toolbox, "outer").result == "inner"


class Order:
    def __init__(self):
        self.number = "row-2500"


TABLE = pd.DataFrame({"name": [f"row-{number}" for number in range(5000)]})


@pytest.mark.parametrize(
    "value",
    [TABLE, TABLE["name"], {"found": TABLE}, np.array(TABLE["name"], str), Order()],
    ids=["table", "column", "table in a dict", "array", "object"],
)
def test_any_result_is_kept_whole(memory, toolbox, value):
    toolbox.register_tool(lambda: value, name="look_up")
    step = execute_tool(toolbox, "look_up")
    assert "row-2500" in step.result
    assert memory.get(step.log_id).result == step.result


def test_a_hint_that_no_schema_needs_is_not_evaluated(toolbox):
    def find(context: ToolContext, name: str, *, session: Session, **more: Session) -> Session:
        return [context.thread_id, name, session]

    toolbox.register_tool(functools.partial(find, session="open"))
    assert toolbox.get("find").schema["function"]["parameters"]["properties"] == {"name": {"type": "string"}}
    assert json.loads(execute_tool(toolbox, "find", {"name": "Ana"}, "t").result) == ["t", "Ana", "open"]


def test_a_hint_that_the_schema_needs_is_named_in_the_error(toolbox):
    def find(session: Session) -> str:
        return ""

    with pytest.raises(InvalidInputError, match="Session"):
        toolbox.register_tool(find)


def test_examples_help_to_find_a_tool(toolbox):
    toolbox.register_tool(lambda: "", name="tides", description="Give the tide table.")
    toolbox.register_tool(lambda: "", name="forecast", description="Look ahead.", examples=["Take an umbrella?"])
    assert [tool["function"]["name"] for tool in toolbox.retrieve("Do I need an umbrella?", 1)] == ["forecast"]


def test_an_extension_may_have_a_memory_of_its_own(memory, llm, model_server):
    class Counts(Extension):
        def __init__(self):
            self.memory = {}

        def after_turn(self, turn, answer):
            self.memory[turn.query] = answer

    counts = Counts()
    model_server.script("Hello.")
    Agent(memory, llm, extensions=[counts], extract_entities=False).call_agent("Hi", "t")
    assert counts.memory == {"Hi": "Hello."}
