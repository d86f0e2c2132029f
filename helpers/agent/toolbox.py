"""Tools: a Python function as a `Tool`, the `Toolbox` that finds tools by meaning, and `execute_tool`."""

import copy
import functools
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, overload

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from .. import telemetry
from ..checks import check_count, check_text
from ..errors import HelpersError, InvalidInputError, OutOfTimeError, ToolError
from ..memory.manager import MemoryManager
from ..memory.origins import Sources, ids_in
from ..memory.tools import ToolEntry, searchable_text
from ..models.calls import describe_call, parse_arguments
from ..models.chat import ChatModel, Json, json_schema
from ..retrieval.hits import Hit
from ..waiting import Deadline, run_coroutine

F = TypeVar("F", bound=Callable[..., Any])

AUGMENT_PROMPT = """Tool: {name}({parameters})
What it does: {description}

Describe in one or two plain sentences what this tool is useful for. Then write three different requests that a \
person might type, in everyday words, when they need it. Reply in JSON: {{"description": "...", "requests": ["..."]}}"""


@dataclass(frozen=True)
class ToolContext:
    """What the harness knows and the model must not choose. A parameter of this type is left out of the schema."""

    thread_id: str
    llm: ChatModel | None = None
    request_id: str | None = None  # the stored message that the agent is now answering
    sources: Sources = field(default_factory=Sources, repr=False)  # the turn's messages, and what the model has seen
    quoted: list[Hit] = field(default_factory=list, compare=False)  # a tool adds the records that its result quotes

    @property
    def message_ids(self) -> Sources:
        """The sources of this call. Pass them on to a write, and it is forgotten along with them."""
        return Sources([self.request_id] if self.request_id else [], self.thread_id).plus(self.sources)


class Tool:
    """A function with its schema, which comes from its type hints and its docstring."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        examples: Sequence[str] = (),
        approval: bool = False,
    ) -> None:
        if not callable(function):
            raise InvalidInputError(f"A tool must be a function, not {function!r}. Pass it without calling it.")
        if not isinstance(examples, list | tuple):
            raise InvalidInputError(f"examples is {examples!r}. Pass a list of requests that the tool is for.")
        source = function.func if isinstance(function, functools.partial) else function
        self.function = function
        self.name = name or getattr(source, "__name__", "")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise InvalidInputError(f"{self.name!r} cannot name a tool. Pass name= with 1-64 letters, digits, _ or -.")
        self.examples = tuple(check_text(example, "An example") for example in examples)
        self.needs_approval = bool(approval)
        self.always = False  # whether it is offered in every turn, whatever retrieval finds

        docs = docstring_parser.parse(inspect.getdoc(source) or "")
        self.description = " ".join((description or docs.description or self.name.replace("_", " ")).split())
        try:
            self._parameters = _parameters_of(function, source)
            self._arguments = self._arguments_model({p.arg_name: p.description for p in docs.params})
            schema = json_schema(self._arguments)
        except (AttributeError, NameError, SyntaxError, TypeError, ValueError, PydanticUserError) as error:
            raise InvalidInputError(
                f"Cannot describe the parameters of {self.name}: {str(error).splitlines()[0]} "
                "(use named parameters with JSON-like types: str, int, float, bool, lists, enums or pydantic models)."
            ) from None
        self.schema: Json = {
            "type": "function",
            "function": {"name": self.name, "description": self.description, "parameters": schema},
        }

    def calling(self, function: Callable[..., Any]) -> "Tool":
        """Return a copy of this tool that runs another function with the same parameters."""
        tool = copy.copy(self)
        tool.function = function
        return tool

    def _arguments_model(self, explained: Mapping[str, str | None]) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for parameter in self._parameters:
            if parameter.kind is parameter.VAR_POSITIONAL:
                raise TypeError(f"a model cannot fill *{parameter.name}")
            if parameter.annotation is ToolContext:
                continue
            hint = Any if parameter.annotation is parameter.empty else parameter.annotation
            # Fields go by aliases, so that a parameter may share a name with one of pydantic's own, such as `json`.
            about: Json = {"alias": parameter.name}
            if text := explained.get(parameter.name):
                about["description"] = " ".join(text.split())
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"field_{parameter.name}"] = (Annotated[hint, Field(**about)], default)
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    def check(self, arguments: Mapping[str, Any] | None) -> dict[str, Any]:
        """Validate a model's arguments, and return them converted to the hinted types."""
        if arguments is None:
            raise ToolError(f"The arguments for {self.name} are not a JSON object. Correct them, and call it again.")
        try:
            valid = self._arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Bad arguments for {self.name}. {problems}. Correct them, and call it again.") from None
        return {name.removeprefix("field_"): value for name, value in valid}

    def call(self, arguments: Mapping[str, Any] | None, context: ToolContext, *, approved: bool = False) -> Any:
        """Check the arguments, and run the function."""
        values = self.check(arguments)
        if self.needs_approval and not approved:
            raise ToolError(f"{self.name} was not run, because it needs the program's approval: see Agent.approve.")
        values |= {p.name: context for p in self._parameters if p.annotation is ToolContext}
        by_position = [values.pop(p.name) for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        result = self.function(*by_position, **values)
        return run_coroutine(result) if inspect.iscoroutine(result) else result


def _parameters_of(function: Callable[..., Any], source: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return the parameters that a call fills. Only their hints are evaluated, as the others may not be importable."""
    bound = function.keywords if isinstance(function, functools.partial) else {}  # not for the model to see or set
    source = inspect.unwrap(source)
    module = sys.modules.get(getattr(source, "__module__", ""))
    names = {"ToolContext": ToolContext, **getattr(source, "__globals__", vars(module) if module else {})}
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name not in bound and parameter.kind is not parameter.VAR_KEYWORD:
            hint = parameter.annotation
            for _ in range(2):  # a quoted hint is quoted once more by `from __future__ import annotations`
                hint = eval(hint, names) if isinstance(hint, str) else hint
            parameters.append(parameter.replace(annotation=hint))
    return parameters


class Enrichment(BaseModel):
    description: str
    requests: list[str] = Field(min_length=1, json_schema_extra={"minItems": 3, "maxItems": 3})


class Toolbox:
    """The functions that an agent may call. Their descriptions are kept in memory, and found by meaning."""

    def __init__(self, memory: MemoryManager, llm: ChatModel | None = None) -> None:
        self.memory = memory
        self.llm = llm
        self._tools: dict[str, Tool] = {}
        self._entries: dict[str, ToolEntry] = {}  # to put back, should the user's memory be emptied

    @overload
    def register_tool(self, function: F, *args: Any, **options: Any) -> F: ...

    @overload
    def register_tool(self, function: None = None, *args: Any, **options: Any) -> Callable[[F], F]: ...

    def register_tool(
        self,
        function: Callable[..., Any] | None = None,
        augment: bool = False,
        name: str | None = None,
        description: str | None = None,
        *,
        examples: Sequence[str] = (),
        approval: bool | None = None,
        always: bool = False,
    ) -> Callable[..., Any]:
        """Make a function available to the agent, in place of any tool of that name. Also works as a decorator.

        `examples` are requests that it is for. With `augment`, the model enriches the text that the tool is found by,
        once for each version of the tool. With `approval`, it never runs until the program approves that very call.
        A tool that replaces such a tool needs approval too, unless `approval` is False. With `always`, it is
        offered in every turn, whatever retrieval finds.
        """
        if function is None:
            options = {"augment": augment, "name": name, "description": description}
            return functools.partial(self.register_tool, **options, examples=examples, approval=approval, always=always)
        tool = Tool(function, name, description, examples, bool(approval))
        tool.always = bool(always)
        if approval is None and tool.name in self._tools:
            tool.needs_approval = self._tools[tool.name].needs_approval
        text = "\n".join([searchable_text(tool.schema), *tool.examples])
        stored = self.memory.tools.named(tool.name)
        is_current = stored and (stored.schema, stored.augmented) == (tool.schema, augment)
        if not stored or not is_current or not all(example in stored.text for example in tool.examples):
            text = "\n".join([text, *self._enrich(tool)]) if augment else text
            id = self.memory.tools.write(tool.schema, text, augment)
            stored = ToolEntry(id, tool.name, tool.schema, text, augment)
        self._tools[tool.name] = tool
        self._entries[tool.name] = stored
        return function

    def add(self, tool: Tool) -> None:
        """Make a tool callable without storing its description, so that no search finds it. A name in use is kept."""
        self._tools.setdefault(tool.name, tool)

    def _enrich(self, tool: Tool) -> list[str]:
        if self.llm is None:
            raise InvalidInputError(f"Augmenting {tool.name} needs a model. Use Toolbox(memory, llm=connect_llm()).")
        parameters = ", ".join(tool.schema["function"]["parameters"]["properties"])
        prompt = AUGMENT_PROMPT.format(name=tool.name, parameters=parameters, description=tool.description)
        added = self.llm.extract(prompt, Enrichment)
        return [added.description, *added.requests]

    def retrieve(self, query: str, k: int = 5) -> list[Json]:
        """Return the best `k` schemas. Unlike `memory.read_toolbox`, it skips tools that this process cannot run."""
        if self._entries and not self.memory.tools.store.count():
            self.memory.scope.save(self.memory.tools, list(self._entries.values()))
        return self.search(query, k)

    def search(self, query: str, k: int) -> list[Json]:
        """Do what `retrieve` does, but write nothing: it finds no tool if the user's memory has been emptied."""
        depth = check_count(k, "k", 0)
        while self._entries:
            names = [tool_name(schema) for schema in self.memory.read_toolbox(query, depth)]
            ours = [self._tools[name].schema for name in names if name in self._entries]
            if len(ours) >= min(k, len(self._entries)) or len(names) < depth:
                return ours[:k]
            depth *= 4  # another program's tools took up the places
        return []

    def get(self, name: str) -> Tool:
        """Return the tool with this name, or raise a `ToolError` that lists the nearest ones."""
        if name not in self._tools:
            nearest = ", ".join(map(tool_name, self.retrieve(name.replace("_", " ")))) or ", ".join(self._tools)
            raise ToolError(f"There is no tool called {name!r}. The nearest are: {nearest or 'none'}.")
        return self._tools[name]

    @property
    def names(self) -> list[str]:
        """The names of the tools that can be called."""
        return list(self._tools)

    @property
    def registered(self) -> list[str]:
        """The names of the tools that the program registered, without those that an agent added."""
        return list(self._entries)


def tool_name(schema: Json) -> str:
    """Return the name in a tool's schema."""
    return str(schema["function"]["name"])


@dataclass(frozen=True)
class Step:
    """One tool call, and how it went."""

    name: str
    arguments: dict[str, Any]
    result: str  # whole, even where the model saw only a preview
    error: str  # empty if the call succeeded
    log_id: str

    @property
    def status(self) -> str:
        return "error" if self.error else "ok"

    def __str__(self) -> str:
        return describe_call(self.name, self.arguments)


def execute_tool(
    toolbox: Toolbox,
    name: str,
    arguments: Mapping[str, Any] | str | None = None,
    thread_id: str = "default",
    *,
    call_id: str | None = None,
    context: ToolContext | None = None,
    deadline: Deadline | None = None,
    approved: bool = False,
    in_a_turn: bool = False,
) -> Step:
    """Run a tool with a dict of arguments, or a model's JSON text, and log the call.

    A failure is returned in the step, not raised, so that the model can act on it. A call that forgets something goes
    into the trash with it, and so does the request in `context`. `in_a_turn` leaves that to the end of the turn.
    """
    context = context or ToolContext(thread_id, toolbox.llm)
    known_name = name if name in toolbox.names else "unknown"  # a name that the model made up may be any text
    with telemetry.span(
        "execute_tool", known_name, {"gen_ai.tool.name": known_name, "gen_ai.tool.call.id": call_id}
    ) as span:
        step = _execute(toolbox, name, arguments, context, call_id, deadline, approved)
        telemetry.set_text(span, "gen_ai.tool.call.arguments", step.arguments)
        telemetry.set_text(span, "gen_ai.tool.call.result", step.error or step.result)
        if step.error:
            telemetry.fail(span, "tool_error")
    if not in_a_turn:
        trash_with_what_it_forgot(toolbox.memory, step, [*filter(None, [context.request_id]), step.log_id])
    return step


def _execute(
    toolbox: Toolbox,
    name: str,
    arguments: Mapping[str, Any] | str | None,
    context: ToolContext,
    call_id: str | None,
    deadline: Deadline | None,
    approved: bool,
) -> Step:
    log = functools.partial(log_call, toolbox.memory, name, arguments, context, call_id)
    try:
        call = functools.partial(toolbox.get(name).call, parse_arguments(arguments), context, approved=approved)
        value = (deadline or Deadline(None)).run(call)
        result = check_text(_as_text(value), "The tool's result", blank=True)
    except OutOfTimeError as error:
        return log(error=f"Gave up waiting, as {error}. The tool may still finish.")
    except HelpersError as error:
        return log(error=str(error) or type(error).__name__)
    except (Exception, SystemExit) as error:  # a tool is someone else's code: its failure must not end the turn
        return log(error=f"{type(error).__name__}: {error}")
    except KeyboardInterrupt:
        log(error="Interrupted by the user. The tool may still finish.")
        raise
    return log(result)


def trash_with_what_it_forgot(memory: MemoryManager, step: Step, ids: Sequence[str]) -> bool:
    """If a call forgot something, add these records to its bundle in the trash, since they may say what it was."""
    has_forgotten = step.name == "forget_memory" and not step.error
    return has_forgotten and any(memory.trash.add_to(bundle_id, ids) for bundle_id in ids_in(step.result))


def log_call(
    memory: MemoryManager,
    name: str,
    arguments: Mapping[str, Any] | str | None,
    context: ToolContext,
    call_id: str | None,
    result: str = "",
    error: str = "",
) -> Step:
    """Write a call to the tool log, and return it as a step."""
    parsed = parse_arguments(arguments)
    given = arguments if parsed is None else json.loads(_as_json(parsed))
    error = check_text(error[:100_000], "The tool's error", blank=True)
    status = "error" if error else "ok"
    sources = context.message_ids.plus(quoted={hit.id: hit.passage or hit.text for hit in context.quoted})
    with memory.stores.transaction():
        for id, record in memory.find_many(ids_in(given)).items():  # the call may have changed a task that it names
            if id in sources.shown and memory.kind_of(id) is memory.tasks:
                sources.shown[id] = context.sources.shown[id] = memory.scope.all_words_of(id, record)
        log_id = memory.write_tool_log(name, given, result, context.thread_id, status, error, call_id, sources)
        if context.quoted and result:  # the model must not see a record that was forgotten while the tool ran
            result = memory.tool_log.get(log_id).result
    return Step(name, parsed or {}, result, error, log_id)


def _as_text(value: Any) -> str:
    if hasattr(value, "iloc"):
        return str(_plain(value))
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    try:
        return to_json(value, fallback=_plain, inf_nan_mode="strings").decode()
    except ValueError:  # bytes that are not text, half a surrogate pair, or a value that contains itself
        return json.dumps(ascii(value))


def _plain(value: Any) -> Any:
    """Convert what JSON does not know. A table or an array must not go through str(), which leaves out its middle."""
    if hasattr(value, "iloc"):  # pandas
        return value.to_csv()
    for method in ("to_dicts", "to_pylist", "tolist", "to_list"):  # Polars, Arrow, NumPy and PyTorch, data sets
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Mapping):
        return dict(value)
    has_no_text = type(value).__str__ is object.__str__ and type(value).__repr__ is object.__repr__
    if has_no_text and hasattr(value, "__dict__"):
        return {name: item for name, item in vars(value).items() if not name.startswith("_")}
    return str(value)
