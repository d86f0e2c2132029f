"""Tools: their schemas, their arguments, running them, and finding them."""

import enum
import functools
import json
import sys
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from helpers import InvalidInputError, ModelError, Toolbox, ToolContext, execute_tool


class Seat(enum.Enum):
    WINDOW = "window"
    AISLE = "aisle"


class Traveller(BaseModel):
    title: str
    age: int


class Tree(BaseModel):
    branches: list["Tree"]


def book(
    context: ToolContext,
    code: Annotated[str, Field(pattern=r"^[A-Z]{3}$")],
    travellers: list[Traveller],
    seat: Seat = Seat.WINDOW,
    meal: Literal["fish", "vegan"] | None = None,
):
    """Book a flight.

    Args:
        code: The airport,
            in three letters.
    """
    return [context.thread_id, code, travellers[0].age, seat.name, meal]


def add(a: int, b: int = 1):
    """Add two numbers."""
    return a + b


def parameters(toolbox, name):
    return toolbox.get(name).schema["function"]["parameters"]


def test_a_schema_comes_from_the_hints_and_the_docstring(toolbox):
    toolbox.register_tool(book)
    (schema,) = toolbox.memory.read_toolbox("flight")
    assert (schema["function"]["name"], schema["function"]["description"]) == ("book", "Book a flight.")
    assert parameters(toolbox, "book")["required"] == ["code", "travellers"]
    found = parameters(toolbox, "book")["properties"]
    assert list(found) == ["code", "travellers", "seat", "meal"]
    assert found["code"] == {"type": "string", "pattern": "^[A-Z]{3}$", "description": "The airport, in three letters."}
    assert found["travellers"]["items"]["properties"] == {"title": {"type": "string"}, "age": {"type": "integer"}}
    assert found["seat"] == {"type": "string", "enum": ["window", "aisle"], "default": "window"}
    assert found["meal"]["anyOf"] == [{"type": "string", "enum": ["fish", "vegan"]}, {"type": "null"}]


def test_arguments_are_converted_and_the_call_is_logged(toolbox):
    toolbox.register_tool(book)
    arguments = {"code": "LIS", "travellers": [{"title": "Dr", "age": "40"}], "seat": "aisle"}
    step = execute_tool(toolbox, "book", json.dumps(arguments), "trip", call_id="call_9")
    assert json.loads(step.result) == ["trip", "LIS", 40, "AISLE", None]
    entry = toolbox.memory.get(step.log_id)
    assert (entry.tool, entry.arguments, entry.result, entry.call_id) == ("book", arguments, step.result, "call_9")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"code": "Lisbon"}, "code"),
        ({"travellers": [{"title": "Dr"}]}, "travellers.0.age"),
        ({"seat": "roof"}, "seat"),
        ({"context": {"thread_id": "another"}}, "context"),
    ],
)
def test_a_bad_argument_is_named(toolbox, change, named):
    toolbox.register_tool(book)
    step = execute_tool(toolbox, "book", {"code": "LIS", "travellers": [{"title": "Dr", "age": 40}], **change})
    assert step.status == toolbox.memory.get(step.log_id).status == "error"
    assert named in step.error


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]"])
def test_arguments_that_are_no_object_are_logged_as_written(toolbox, arguments):
    toolbox.register_tool(add)
    step = execute_tool(toolbox, "add", arguments)
    assert step.error and toolbox.memory.get(step.log_id).arguments == arguments


def test_an_unknown_tool_is_answered_with_the_nearest(toolbox):
    toolbox.register_tool(add)
    assert "add" in execute_tool(toolbox, "sum_numbers").error


@pytest.mark.parametrize(("tool", "error"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: sys.exit(2), "SystemExit")])
def test_a_failing_tool_gives_an_error_step(toolbox, tool, error):
    toolbox.register_tool(tool, name="risky")
    assert error in execute_tool(toolbox, "risky").error


@pytest.mark.parametrize(
    "value", [b"\xff", float("nan"), {1, 2}, object(), "\ud83d", None], ids=lambda v: type(v).__name__
)
def test_any_result_can_be_logged(toolbox, value):
    toolbox.register_tool(lambda: value, name="odd")
    step = execute_tool(toolbox, "odd")
    assert step.status == "ok" and step.result == toolbox.memory.get(step.log_id).result != ""


async def test_an_async_tool_runs_inside_a_running_loop(toolbox):
    @toolbox.register_tool
    async def double(n: int, /, json: bool = False):
        return 2 * n

    assert execute_tool(toolbox, "double", {"n": 4, "json": True}).result == "8"


def test_what_a_partial_has_bound_is_hidden_from_the_model(toolbox):
    def fetch(page: str, token: str):
        return f"{page} {token == 'hunter2'}"

    toolbox.register_tool(functools.partial(fetch, token="hunter2"))
    assert list(parameters(toolbox, "fetch")["properties"]) == ["page"]
    assert execute_tool(toolbox, "fetch", {"page": "home"}).result == "home True"
    assert execute_tool(toolbox, "fetch", {"page": "home", "token": "other"}).error


def test_what_cannot_be_described_is_refused(toolbox):
    def spread(*numbers: int): ...
    def climb(tree: Tree): ...
    def opaque(toolbox: Toolbox): ...

    for function in (spread, climb, opaque, lambda: None, "add"):
        with pytest.raises(InvalidInputError):
            toolbox.register_tool(function)
    assert toolbox.names == toolbox.memory.tools.all() == []


def test_a_changed_function_replaces_its_entry(toolbox):
    for _ in range(3):
        assert toolbox.register_tool(add) is add

    @toolbox.register_tool(name="add", description="Join two words.")
    def join(a: str, b: str):
        return a + b

    (entry,) = toolbox.memory.tools.all()
    assert entry.schema["function"]["description"] == "Join two words."
    assert execute_tool(toolbox, "add", {"a": "x", "b": "y"}).result == "xy"


def test_only_the_best_tools_that_this_process_can_run_are_retrieved(memory):
    earlier, now = Toolbox(memory), Toolbox(memory)
    earlier.register_tool(add, name="gone", description="rain forecast")
    for topic in ("money", "trains", "rain", "music"):
        now.register_tool(add, name=f"about_{topic}", description=topic)
    assert [schema["function"]["name"] for schema in now.retrieve("rain forecast", k=1)] == ["about_rain"]


def test_augmenting_changes_what_is_embedded_and_happens_once(toolbox, model_server):
    model_server.script("Sure! " + json.dumps({"description": "Totals.", "requests": ["tally my receipts"]}) + " Done.")
    toolbox.register_tool(book)
    toolbox.register_tool(add, augment=True)
    Toolbox(toolbox.memory, toolbox.llm).register_tool(add, augment=True)
    assert len(model_server.requests) == 1
    best = toolbox.memory.search("tally receipts", "toolbox", strategy="vector")[0]
    assert best.metadata["name"] == "add" and best.score > 0.3
    assert toolbox.retrieve("tally receipts", 1)[0]["function"]["description"] == "Add two numbers."

    toolbox.register_tool(add)
    assert "receipts" not in toolbox.memory.tools.named("add").text


def test_augmenting_needs_a_model_that_answers_in_json(toolbox, model_server):
    with pytest.raises(InvalidInputError, match="needs a model"):
        Toolbox(toolbox.memory).register_tool(add, augment=True)
    model_server.script("I would rather not.")
    with pytest.raises(ModelError, match="rather not"):
        toolbox.register_tool(add, augment=True)
    assert toolbox.names == toolbox.memory.tools.all() == []


def test_tools_outlive_forgetting_the_user(toolbox, memory):
    toolbox.register_tool(lambda: "noon", name="clock", description="Tell the time.")
    memory.forget_user()
    assert [schema["function"]["name"] for schema in toolbox.retrieve("the time")] == ["clock"]
