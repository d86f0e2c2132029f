"""Lesson 05: `Toolbox`, which stores tools as memories, finds the few that suit a request, and runs them."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from .memory import Json, MemoryManager, object_schema

Tool = Callable[..., Any]

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
AUGMENT_PROMPT = (
    "A tool is called {name}. {description}\n"
    "Write three short questions that this tool could answer, as a child would ask them: "
    "in everyday words, about real things, with no technical terms. Reply in JSON."
)
AUGMENT_SCHEMA = object_schema(requests={"type": "array", "items": {"type": "string"}, "minItems": 3, "maxItems": 3})


def schema_of(function: Tool) -> Json:
    """Describe a function to the model, from its name, its docstring and its typed parameters."""
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    if any(parameter.annotation not in JSON_TYPES for parameter in parameters):
        raise TypeError(f"Give each parameter of {function.__name__} one of the type hints str, int, float or bool.")
    # >>> Set `properties` to a dict such as {"days": {"type": "number"}}, and `required` to a list of the names that
    # >>> a call cannot leave out. Both keep the function's order. JSON_TYPES has the name of each Python type.
    properties = {parameter.name: {"type": JSON_TYPES[parameter.annotation]} for parameter in parameters}
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    # <<<
    arguments = {"type": "object", "properties": properties, "required": required}
    about = {"name": function.__name__, "description": inspect.getdoc(function) or "", "parameters": arguments}
    return {"type": "function", "function": about}


def run_call(tools: dict[str, Tool], name: str, arguments: str) -> str:
    """Run a call that the model wrote, and return its result. A failure becomes a text that starts with "Error"."""
    # >>> The arguments are JSON text, and must never run as code. The result is a string.
    # >>> Whatever the model sent, and whatever the tool does, this function must not raise.
    if name not in tools:
        return f"Error: there is no tool called {name}. Use one of the tools that you were offered."
    try:
        return str(tools[name](**json.loads(arguments)))
    except Exception as error:
        return f"Error: {type(error).__name__}: {error}"
    # <<<


class Toolbox:
    """The functions stay in this process. Their descriptions go in toolbox memory, to be searched by meaning."""

    def __init__(self, memory: MemoryManager) -> None:
        self.memory = memory
        self.tools: dict[str, Tool] = {}

    def register_tool(self, function: Tool, augment: bool = False) -> Tool:
        """Make a function available. With `augment`, the model adds example requests to be found by."""
        name = function.__name__
        description = schema_of(function)["function"]["description"]
        lines = [f"{name.replace('_', ' ')}: {description}"]
        prompt = AUGMENT_PROMPT.format(name=name, description=description)
        # >>> With `augment`, the tool must also be found by each request that the model writes in answer to `prompt`,
        # >>> sent as a user's message. Without it, no model is called. You have self.memory.ask_for_json.
        if augment:
            lines += self.memory.ask_for_json([{"role": "user", "content": prompt}], AUGMENT_SCHEMA)["requests"]
        # <<<
        self.memory.stores.add("toolbox", name, "\n".join(lines), name=name)
        self.tools[name] = function
        return function

    def retrieve(self, query: str, k: int = 3) -> list[Json]:
        """Return the schemas of the `k` tools that suit a request best."""
        # >>> The best comes first, and a tool that is not in self.tools is never offered. `register_tool` has put
        # >>> each description in the "toolbox" store of self.memory.stores, with the tool's name as metadata["name"].
        names = [hit.metadata["name"] for hit in self.memory.stores.search("toolbox", query, k)]
        return [schema_of(self.tools[name]) for name in names if name in self.tools]
        # <<<
