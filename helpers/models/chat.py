"""What every chat model looks like from outside. Messages and tools use the Chat Completions layout."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, overload

from pydantic import BaseModel, ValidationError

from .. import telemetry
from ..checks import check_count, valid_unicode
from ..errors import ContextOverflowError, InvalidInputError, ModelError
from ..text import TokenCounter, estimate_tokens, one_line

Json = dict[str, Any]
OnText = Callable[[str], object]
OnProgress = Callable[["Progress"], object]
Messages = str | Sequence[Json]  # a string is one message from the user
Examples = Mapping[str, object]  # texts, and the right reply to each
Shape = type[BaseModel] | Json  # a pydantic model, or a JSON Schema
M = TypeVar("M", bound=BaseModel)

MESSAGE_OVERHEAD = 5  # tokens that a chat template puts around each message
ASK_USER = "ask_user"  # the tool whose result is a question, and whose caller waits for the reply


@dataclass(frozen=True)
class Usage:
    """Tokens spent, as the server counted them."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # the part of the input that the server had read before, which is quicker and cheaper

    @property
    def total_tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True)
class Progress:
    """How far a server has got with a prompt, in tokens. Those that it had cached count as read."""

    read: int
    total: int


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run one tool."""

    id: str
    name: str
    arguments: str  # JSON text, as the model wrote it: it may be invalid


@dataclass(frozen=True)
class Recalled:
    """The memory that a prompt shows, as data, so that a model wrapper never has to parse the prompt."""

    kinds: Mapping[str, tuple[str, ...]]  # each kind of memory, and its items that are shown
    tool_examples: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by tool, requests that it is for


@dataclass(frozen=True)
class Request:
    """One request to a model, as `ChatModel.send` receives it."""

    messages: list[Json]
    tools: list[Json]
    schema: Json | None  # the JSON Schema that the reply must follow
    max_tokens: int
    on_text: OnText | None = field(default=None, compare=False, repr=False)  # takes each new piece of the reply's text
    recalled: Recalled | None = field(default=None, compare=False, repr=False)  # for wrappers; no server is sent it
    on_progress: OnProgress | None = field(default=None, compare=False, repr=False)  # called while the prompt is read
    strict: bool = False  # asks OpenAI to enforce the schema, which must then keep to its rules for strict mode
    reasoning_effort: str | None = None  # such as "none" or "low"; None leaves it to the server


@dataclass(frozen=True)
class Decision:
    """How a small model chose its action, in a request of its own, before it wrote a reply."""

    messages: list[Json]  # that request's exact prompt
    text: str  # the model's exact reply to it
    action: str  # a tool's name, or words that stand for calling none
    hint: str = ""  # a last message that was added to the agent's prompt, to have the model take that action


@dataclass(frozen=True)
class Reply:
    """What a model answered: text, tool calls, or both."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    cut_off: bool = False  # it stopped at the token limit
    replayed: bool = False  # it came from a recording
    reasoning: tuple[Json, ...] = field(default=(), repr=False)  # what the server attached and wants back; never shown
    decision: Decision | None = field(default=None, compare=False, repr=False)  # only a decision step sets it

    def as_message(self) -> Json:
        """Return this reply as the assistant's message, to append before the results of its tool calls."""
        message: Json = {"role": "assistant", "content": self.text}
        if self.tool_calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.tool_calls
            ]
        if self.reasoning:
            message["reasoning_items"] = list(self.reasoning)
        return message

    def __str__(self) -> str:
        calls = [f"{call.name}({call.arguments})" for call in self.tool_calls]
        return " ".join(filter(None, ["[replayed]" if self.replayed else "", self.text, *calls]))


class ChatModel(ABC):
    """A model that replies to messages. To adapt another provider, subclass this and write `send`."""

    provider = "custom"  # as traces name it

    def __init__(
        self,
        name: str,
        context_window: int,
        reply_tokens: int | None = None,
        count_tokens: TokenCounter = estimate_tokens,
    ) -> None:
        self.name = name
        self.context_window = check_count(context_window, "context_window", 256)
        self.reply_tokens = reply_tokens or _room_for_a_reply(context_window)
        self.count_tokens = count_tokens

    @abstractmethod
    def send(self, request: Request) -> Reply:
        """Get one reply. The request is known to fit the window. Calling `request.on_text` is optional."""

    def warm(self, messages: Messages = (), tools: Sequence[Json] = (), recalled: Recalled | None = None) -> None:  # noqa: B027 (most models need none)
        """Have the local model read the start of a prompt now, so that a request that starts alike is answered sooner.

        It returns when the prompt has been read, so call it in a thread. For any other model it does nothing.
        """

    @property
    def prompt_room(self) -> int:
        """The tokens that a prompt should keep within: the window, less the reply and 5% for miscounting."""
        return int(self.context_window * 0.95) - self.reply_tokens

    def measure(self, messages: Sequence[Json], tools: Sequence[Json] = ()) -> int:
        """Return the tokens that these messages and tool schemas take up."""
        texts = [_as_text(message.get(part) or "") for message in messages for part in ("content", "tool_calls")]
        for message in messages:  # thoughts that go back to the server as text take up room too
            attached = [item.get("fields", {}) for item in message.get("reasoning_items", ())]
            texts += [_as_text(fields.get("reasoning_content") or fields.get("reasoning") or "") for fields in attached]
        return sum(map(self.count_tokens, [*texts, *map(_as_text, tools)])) + MESSAGE_OVERHEAD * len(messages)

    def chat(
        self,
        messages: Messages,
        tools: Sequence[Json] = (),
        *,
        schema: Json | None = None,
        max_tokens: int | None = None,
        on_text: OnText | None = None,
        on_progress: OnProgress | None = None,
        recalled: Recalled | None = None,
        strict: bool = False,
        reasoning_effort: str | None = None,
    ) -> Reply:
        """Send messages, or one question. A request that would overflow is refused: servers may cut it silently.

        `on_text` is called with each new piece of the reply's text as it arrives. The pieces add up to `reply.text`.
        Before that, the local model calls `on_progress` as it reads the prompt.
        """
        if on_text is not None and not callable(on_text):
            raise InvalidInputError(f"on_text must be a function that takes a piece of text, not {on_text!r}.")
        if on_progress is not None and not callable(on_progress):
            raise InvalidInputError(f"on_progress must be a function that takes a Progress, not {on_progress!r}.")
        messages = _as_messages(messages)
        max_tokens = self.reply_tokens if max_tokens is None else check_count(max_tokens, "max_tokens")
        size = self.measure(messages, tools)
        if size + max_tokens > self.context_window:
            raise ContextOverflowError(
                f"The prompt takes about {size} tokens and the reply up to {max_tokens}, but the window of "
                f"{self.name} is {self.context_window}. Shorten the prompt, or raise context_window if the "
                "model has more."
            )
        messages = [_sendable(message) for message in messages]
        request = Request(
            messages,
            list(tools),
            schema,
            max_tokens,
            recalled=recalled,
            on_progress=on_progress,
            strict=strict,
            reasoning_effort=reasoning_effort,
        )
        about = {"gen_ai.provider.name": self.provider, "gen_ai.request.model": self.name}
        with telemetry.span("chat", self.name, {**about, "gen_ai.request.max_tokens": max_tokens}) as span:
            telemetry.set_messages(span, "gen_ai.input.messages", messages)
            reply = self.send(request) if on_text is None else self._send_streaming(request, on_text)
            telemetry.set_usage(span, reply.usage.input_tokens, reply.usage.output_tokens)
            telemetry.set_messages(span, "gen_ai.output.messages", [reply.as_message()])
        return reply

    def _send_streaming(self, request: Request, on_text: OnText) -> Reply:
        """Send a request, and deliver at the end any text that `send` did not stream, such as a recording's."""
        pieces: list[str] = []

        def deliver(piece: str) -> None:
            if piece:
                pieces.append(piece)
                on_text(piece)

        reply = self.send(replace(request, on_text=deliver))
        delivered = "".join(pieces)
        if reply.text.startswith(delivered):
            deliver(reply.text[len(delivered) :])
        return reply

    @overload
    def extract(
        self, messages: Messages, shape: type[M], *, instruction: str | None = None, examples: Examples | None = None
    ) -> M: ...

    @overload
    def extract(
        self, messages: Messages, shape: Json, *, instruction: str | None = None, examples: Examples | None = None
    ) -> Json: ...

    def extract(
        self, messages: Messages, shape: Shape, *, instruction: str | None = None, examples: Examples | None = None
    ) -> Any:
        """Ask for JSON of a given shape, and return it. `instruction` and `examples` go first, as in `few_shot`.

        A pydantic model gives a validated instance. A JSON Schema gives a dict with at least one of its properties;
        check the values yourself, because some servers do not enforce a schema.
        """
        return self.extract_with_reply(few_shot(instruction, examples or {}, messages), shape)[0]

    def extract_with_reply(self, messages: Messages, shape: Shape) -> tuple[Any, Reply]:
        """Return what `extract` would, and the reply that it came from."""
        reply = self.chat(messages, schema=shape if isinstance(shape, dict) else json_schema(shape))
        for found in _json_objects(reply.text):  # a model may quote the schema, or an example, before its answer
            if not isinstance(shape, dict):
                with suppress(ValidationError):
                    return shape.model_validate(found), reply
            elif found != shape and (not shape.get("properties") or found.keys() & shape["properties"].keys()):
                return found, reply
        wanted = "JSON" if isinstance(shape, dict) else f"{shape.__name__} JSON"
        cut_off = f"It was cut off at {self.reply_tokens} tokens. Give it less text, or a larger context_window."
        raise ModelError(
            f"{self.name} did not reply with the {wanted} that was asked for, but with "
            f"{one_line(reply.text)!r}. "
            + (cut_off if reply.cut_off else "Try again, or use a server that supports JSON Schema replies.")
        )

    @property
    def needs_warming(self) -> bool:
        """Whether `warm` does anything."""
        return False

    def __repr__(self) -> str:
        return f"<{self.name}, window of {self.context_window} tokens>"


class ModelWrapper(ChatModel):
    """A model that adds something to another one, and shares its name and limits."""

    def __init__(self, inner: ChatModel) -> None:
        super().__init__(inner.name, inner.context_window, inner.reply_tokens, inner.count_tokens)
        self.inner = inner
        self.provider = inner.provider

    def warm(self, messages: Messages = (), tools: Sequence[Json] = (), recalled: Recalled | None = None) -> None:
        self.inner.warm(messages, tools, recalled)

    @property
    def needs_warming(self) -> bool:
        return self.inner.needs_warming


def few_shot(instruction: str | None, examples: Examples, text: Messages) -> list[Json]:
    """Return an instruction, worked examples as chat turns, and then the real text.

    Only the end varies, so a server can reuse its work on the rest. A reply that is not a string is written as JSON.
    """
    messages: list[Json] = [{"role": "system", "content": instruction}] if instruction else []
    for example, reply in examples.items():
        if not isinstance(reply, str):
            reply = json.dumps(reply, separators=(",", ":"))  # with spaces, a small model adds stray quotation marks
        messages.append({"role": "user", "content": example})
        messages.append({"role": "assistant", "content": reply})
    return [*messages, *_as_messages(text)]


def json_schema(shape: type[BaseModel]) -> Json:
    """Return a pydantic model's JSON Schema as chat models like it: with no references, and no titles to pay for."""
    schema = shape.model_json_schema()
    definitions = schema.pop("$defs", {})

    def tidy(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [tidy(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            if name in within:
                raise InvalidInputError(f"The type {name} contains itself, which a model cannot be shown. Flatten it.")
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return tidy(definitions[name] | rest, (*within, name))
        tidied = {}
        for key, value in node.items():
            if key in ("properties", "patternProperties"):  # their keys are names, which may well be "title"
                tidied[key] = {name: tidy(inner, within) for name, inner in value.items()}
            elif key in ("default", "enum", "const", "examples"):  # these hold values, and not schemas
                tidied[key] = value
            elif key != "title":
                tidied[key] = tidy(value, within)
        return tidied

    return dict(tidy(schema, ()))


def by_name(tools: Sequence[Json]) -> list[Json]:
    """Return tools in a stable order. They start a server's prompt, and it can reuse only an unchanged start."""
    return sorted(tools, key=lambda tool: str(tool.get("function", {}).get("name")))


def find_json(text: str) -> Json | None:
    """Return the first JSON object in `text`. Models like to put prose or a code fence around it."""
    return next(_json_objects(text), None)


def writes_a_call(text: str, tools: Sequence[str]) -> bool:
    """Return whether `text` holds a call that the server failed to parse, as JSON, XML or a Python list."""
    called = re.findall(r'"name"\s*:\s*"([\w-]+)"|<function=([\w-]+)>|\A\s*\[([\w-]+)\(', text)
    return any("".join(groups) in tools for groups in called)


def _json_objects(text: str) -> Iterator[Json]:
    decoder = json.JSONDecoder(strict=False)
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            yield found


def _room_for_a_reply(window: int) -> int:
    """Return an eighth of the window, and 1,024 tokens or more unless it is tiny. A model's reasoning counts too."""
    if window < 4096:
        return window // 8
    return min(max(window // 8, 1024), 16_000)


def _as_messages(given: Messages) -> list[Json]:
    messages = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
    if not messages or not all(isinstance(message, dict) and "role" in message for message in messages):
        raise InvalidInputError('messages must be a string, or a list like [{"role": "user", "content": "Hi"}].')
    return messages


def _sendable(message: Json) -> Json:
    content = message.get("content")
    return {**message, "content": valid_unicode(content)} if isinstance(content, str) else message


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
