"""Checks and hints for lesson 05. Try them before you read on."""

import ast
import inspect
import json
from collections.abc import Callable
from random import Random
from typing import Any

from helpers.course.building import scratch_stores, solution
from helpers.course.decisions.tools import try_description
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost

toolbox = solution("toolbox")
Json = dict[str, Any]
Tool = Callable[..., Any]

WORDS = ["ice", "salt", "plume", "orbit", "moon", "probe", "ocean", "core", "vent", "ring"]


def new_toolbox() -> Any:
    return toolbox.Toolbox(solution("memory").MemoryManager(scratch_stores(), None, "no model"))


def new_tool(name: str, description: str = "", parameters: list[inspect.Parameter] | None = None) -> Tool:
    def tool() -> None: ...

    tool.__name__ = name
    tool.__doc__ = description
    vars(tool)["__signature__"] = inspect.Signature(parameters)
    return tool


# schema_of


def find_papers(query: str, k: int = 5) -> None: ...
def read_page(offset: int = 0, exact: bool = False) -> None: ...
def tell_time() -> None: ...


def parameters_in(answer: Tool, function: Tool) -> Json:
    """Return the two parts that the student writes. The properties are pairs, because their order reaches the model."""
    parameters = answer(function)["function"]["parameters"]
    return {"properties.items()": list(parameters["properties"].items()), "required": parameters["required"]}


def schema_with(is_required: Callable[[inspect.Parameter], bool]) -> Tool:
    def schema_of(function: Tool) -> Json:
        schema: Json = toolbox.schema_of(function)
        parameters = inspect.signature(function).parameters
        schema["function"]["parameters"]["required"] = [name for name in parameters if is_required(parameters[name])]
        return schema

    return schema_of


def any_function(random: Random) -> tuple[Tool]:
    required = random.randint(0, 3)
    parameters = []
    for position, name in enumerate(random.sample(WORDS, random.randint(1, 4))):
        hint = random.choice([str, int, float, bool])
        default = inspect.Parameter.empty if position < required else random.choice([hint(), hint(1), None])
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(inspect.Parameter(name, kind, default=default, annotation=hint))
    return (new_tool("tool", "", parameters),)


def described(required: list[str], **types: str) -> Json:
    return {"properties.items()": [(name, {"type": type}) for name, type in types.items()], "required": required}


SCHEMA_OF = Exercise(
    toolbox.schema_of,
    wrong=[schema_with(lambda each: each.default is each.empty or not each.default), schema_with(lambda each: True)],
    also_right=[schema_with(lambda each: each.default == inspect.Signature.empty)],
    observe=parameters_in,
    hint='Map each parameter.name to {"type": JSON_TYPES[parameter.annotation]}. A parameter is required if '
    "`parameter.default is parameter.empty`.",
    generate=any_function,
    cases=[
        Case(find_papers, expect=described(["query"], query="string", k="integer"), why="k has a default"),
        Case(read_page, expect=described([], offset="integer", exact="boolean"), why="0 and False are defaults too"),
        Case(tell_time, expect=described([]), why="no parameters"),
    ],
)

# run_call

ERROR = "Error, and a reason"


def result_of(answer: Tool, name: str, arguments: str) -> Any:
    """Run a call with one tool, `speed`. The wording of an error is free."""
    runs = []

    def speed(km: float, hours: float, whole: bool = False) -> float:
        runs.append(km)
        return round(km / hours) if whole else km / hours

    result = answer({"speed": speed}, name, arguments)
    if len(runs) > 1:
        raise ValueError("The tool ran more than once. A tool that pays a bill must not.")
    is_error = isinstance(result, str) and result.startswith("Error") and len(result) > len("Error: ")
    return ERROR if is_error else result


def run_with(parse: Callable[[str], Any], caught: type[Exception] = Exception) -> Tool:
    def run_call(tools: dict[str, Tool], name: str, arguments: str) -> str:
        try:
            return str(tools[name](**parse(arguments)))
        except caught as error:
            return f"Error in {name}: {error!r}"

    return run_call


def run_call_trusting_the_name(tools: dict[str, Tool], name: str, arguments: str) -> str:
    return str(run_with(json.loads)({name: tools[name]}, name, arguments))


def any_call(random: Random) -> tuple[str, str]:
    values = {"hours": random.randint(0, 5), "km": random.randint(1, 900), "whole": random.random() < 0.5}
    good = json.dumps(values)
    arguments = random.choice([good, good, good, good[:-1], good.replace("km", "miles"), str(values)])
    return random.choice(["speed"] * 5 + WORDS[:1]), arguments


RUN_CALL = Exercise(
    toolbox.run_call,
    wrong=[
        run_with(eval),
        run_with(lambda arguments: eval(arguments, {"true": True, "false": False})),
        run_with(ast.literal_eval),
        run_with(json.loads, caught=ValueError),
        run_call_trusting_the_name,
    ],
    also_right=[run_with(json.loads), run_with(json.JSONDecoder().decode)],
    observe=result_of,
    hint="json.loads gives a dict, and ** turns that into arguments. Look the tool up and call it inside one try, and "
    'return str() of the result. For any Exception, return "Error: " and what it says.',
    generate=any_call,
    cases=[
        Case("speed", '{"km": 90, "hours": 2}', expect="45.0", why="a good call, answered as text"),
        Case("speed", '{"hours": 2, "km": 90, "whole": true}', expect="45", why="JSON's true, in another order"),
        Case("speed", '{"km": 45 * 2, "hours": 2}', expect=ERROR, why="Python code must not run"),
        Case("pace", "{}", expect=ERROR, why="no such tool"),
        Case("speed", '{"km": 90', expect=ERROR, why="broken JSON"),
        Case("speed", "[90, 2]", expect=ERROR, why="JSON that is not an object"),
        Case("speed", '{"miles": 90}', expect=ERROR, why="the wrong arguments"),
        Case("speed", '{"km": 90, "hours": 0}', expect=ERROR, why="the tool raises"),
    ],
)

# Toolbox.retrieve


def offered(answer: Tool, tools: list[str], removed: list[str], query: str, k: int) -> list[str]:
    """Register tools with these names, take the functions of some away again, and name those that are retrieved."""
    box = new_toolbox()
    schemas = {}
    for name in tools:
        schemas[name] = toolbox.schema_of(box.register_tool(new_tool(name)))
    for name in removed:
        del box.tools[name]
    found = answer(box, query, k)
    if any(schema not in schemas.values() for schema in found):
        raise ValueError("Return a list with schema_of(function) for each tool.")
    return [schema["function"]["name"] for schema in found]


def retrieve_trusting_the_store(self: Any, query: str, k: int = 3) -> list[Json]:
    hits = self.memory.stores.search("toolbox", query, k)
    return [toolbox.schema_of(self.tools[hit.metadata["name"]]) for hit in hits]


def retrieve_in_order_of_registering(self: Any, query: str, k: int = 3) -> list[Json]:
    names = {hit.metadata["name"] for hit in self.memory.stores.search("toolbox", query, k)}
    return [toolbox.schema_of(function) for name, function in self.tools.items() if name in names]


def retrieve_with_get(self: Any, query: str, k: int = 3) -> list[Json]:
    functions = [self.tools.get(hit.metadata["name"]) for hit in self.memory.stores.search("toolbox", query, k)]
    return [toolbox.schema_of(function) for function in functions if function]


def any_request(random: Random) -> tuple[list[str], list[str], str, int]:
    tools = ["_".join(random.sample(WORDS, size)) for size in random.sample([1, 2, 3, 5], 4)]
    return tools, random.sample(tools, random.randint(0, 1)), " ".join(random.sample(WORDS, 3)), random.randint(1, 4)


TOOLS = ["melt_ice", "weigh_salt", "weigh_ice"]
RETRIEVE = Exercise(
    toolbox.Toolbox.retrieve,
    wrong=[retrieve_trusting_the_store, retrieve_in_order_of_registering],
    also_right=[retrieve_with_get],
    observe=offered,
    hint='self.memory.stores.search("toolbox", query, k) gives the hits. self.tools maps each name to its function. '
    "Skip a name that it lacks, and return schema_of each of the others.",
    generate=any_request,
    cases=[
        Case(TOOLS, [], "weigh salt", 1, expect=["weigh_salt"], why="the nearest tool"),
        Case(TOOLS, [], "melt ice ice", 2, expect=["melt_ice", "weigh_ice"], why="at most k"),
        Case(TOOLS, [], "weigh ice ice", 2, expect=["weigh_ice", "melt_ice"], why="the best comes first"),
        Case(TOOLS[:2], ["melt_ice"], "melt ice", 2, expect=["weigh_salt"], why="stored, but its function is gone"),
    ],
)

# Toolbox.register_tool


def registered(answer: Tool, description: str, augment: bool, model_says: list[str]) -> Json:
    """Register a tool called `melt`, with a stand-in for the model that writes these requests."""
    prompt = toolbox.AUGMENT_PROMPT.format(name="melt", description=description)
    calls = []

    def ask_for_json(messages: list[Json], schema: Json) -> Json:
        if messages != [{"role": "user", "content": prompt}] or schema != toolbox.AUGMENT_SCHEMA:
            raise ValueError('Pass [{"role": "user", "content": prompt}] and AUGMENT_SCHEMA to ask_for_json.')
        calls.append(messages)
        return {"requests": list(model_says)}

    box = new_toolbox()
    box.memory.ask_for_json = ask_for_json
    answer(box, new_tool("melt", description), augment)
    [hit] = box.memory.stores.search("toolbox", "melt", 2)
    return {"found by": hit.text, "model calls": len(calls)}


def register_with(combine: Callable[[str, list[str]], list[str]], always_asks: bool = False) -> Tool:
    def register_tool(self: Any, function: Tool, augment: bool = False) -> None:
        lines = [f"melt: {function.__doc__}"]
        prompt = toolbox.AUGMENT_PROMPT.format(name="melt", description=function.__doc__)
        if augment or always_asks:
            reply = self.memory.ask_for_json([{"role": "user", "content": prompt}], toolbox.AUGMENT_SCHEMA)
            lines = combine(lines[0], reply["requests"]) if augment else lines
        self.memory.stores.add("toolbox", "melt", "\n".join(lines), name="melt")

    return register_tool


REGISTER_TOOL = Exercise(
    toolbox.Toolbox.register_tool,
    wrong=[register_with(lambda own, new: new), register_with(lambda own, new: [own, *new], always_asks=True)],
    also_right=[register_with(lambda own, new: [own, "\n".join(new)])],
    observe=registered,
    hint='If `augment` is true, call self.memory.ask_for_json([{"role": "user", "content": prompt}], AUGMENT_SCHEMA). '
    'Its reply is {"requests": [...]}, so extend `lines` with those.',
    generate=lambda random: (random.choice(WORDS), random.random() < 0.7, random.sample(WORDS, 3)),
    cases=[
        Case(
            "Melts.", True, ["A?", "B?"], expect={"found by": "melt: Melts.\nA?\nB?", "model calls": 1}, why="augment"
        ),
        Case("Melts.", False, ["A?"], expect={"found by": "melt: Melts.", "model calls": 0}, why="no model otherwise"),
    ],
)

# describe_owlt


def describe_owlt() -> str:
    return (
        "Signal delay at the speed of light. How long until a rover hears our command? "
        "How old is the light that we see from a planet? Why is there a lag when we talk to a probe?"
    )


DESCRIBE_OWLT = Exercise(
    describe_owlt,
    wrong=[
        lambda: "One-way light time for a range in AU.",
        lambda: "One-way light time for a range in AU. How long does it take for the sun to come out after a cloud?",
        lambda: "Space, planets, Mars, Sun",
        lambda: describe_owlt() * 2,
    ],
    also_right=[
        lambda: "Work out how long light or a radio signal takes to travel between planets.",
        lambda: "How long light or a radio message takes to arrive from space: the lag when we call a probe.",
    ],
    observe=lambda answer, measure: try_description(answer())[measure],
    hint="Think of who needs this number: somebody who sends a command to a probe, or looks through a telescope. "
    "Use their words, such as delay, message and radio. Words such as sunlight attract the requests of `sunrise`.",
    cases=[
        Case("offered when needed", expect=AtLeast(9), why="it is among the best three, for 10 requests that need it"),
        Case("first when not needed", expect=AtMost(0), why="it comes first, for 8 requests that need another tool"),
        Case("tokens", expect=AtMost(50), why="the description is short"),
    ],
)

PIECES = [SCHEMA_OF, RUN_CALL, RETRIEVE, REGISTER_TOOL]
EXERCISES = [DESCRIBE_OWLT]
