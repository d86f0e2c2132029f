"""Talking to a model server: the `openai` client, its failures in plain words, and what both chat APIs share."""

import json
import logging
import re
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import httpx2

from ..checks import valid_unicode
from ..errors import ContextOverflowError, InvalidInputError, ModelError, ModelTimeoutError
from ..forks import ForkAware, keep_forever
from ..text import one_line
from .chat import ChatModel, Json, Progress, Reply, Request

if TYPE_CHECKING:
    import openai

logger = logging.getLogger(__name__)

OPENAI_URL = "https://api.openai.com/v1"
CONNECT_SECONDS = 5
LONGEST_PAUSE = 10  # seconds for a rate limit to pass; a class would rather hear of a longer wait than sit through it

ADVICE_BY_STATUS = {
    401: "Check {key}. {alternative}",
    403: "Check that this key may use this model.",
    404: "Check {model}, and that {url} ends in /v1.",
    429: "Wait a minute, or check the account's quota.",
}
# Where a list of models gives each one's window: on vLLM, OpenRouter, Groq, Mistral, and under "meta" on llama.cpp.
WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length", "n_ctx")
CHAT_SETTINGS = {"key": "OPENAI_API_KEY", "model": "MEMORY_MODEL", "url": "OPENAI_BASE_URL"}


class Server(ForkAware):
    """An OpenAI-compatible server. `setting_names` are the settings that its errors tell the user to check."""

    def __init__(
        self,
        base_url: str,
        api_key: str | None,
        timeout: float | None = None,
        retries: int = 2,
        setting_names: dict[str, str] = CHAT_SETTINGS,
    ) -> None:
        try:
            parts = urlsplit(base_url if isinstance(base_url, str) else "")
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # a malformed host or port
            usable = False
        if not usable:
            raise InvalidInputError("base_url must be an http(s) address, such as http://localhost:11434/v1.")
        self.base_url = base_url
        self.is_openai = parts.hostname == urlsplit(OPENAI_URL).hostname
        self.label = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # without credentials
        self.is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self.timeout = timeout or (300 if self.is_local else 60)  # a model on a laptop's CPU is slow
        self._api_key = api_key.strip() if api_key else None
        if self._api_key and not re.fullmatch(r"[!-~]+", self._api_key):
            raise InvalidInputError("The API key holds a space or a character outside ASCII. Copy it again.")
        self.retries = retries
        self.alternative = ""  # a sentence on how to do without this server, for when it cannot be used
        self._setting_names = setting_names

    @cached_property
    def client(self) -> "openai.OpenAI":
        """The `openai` client for this server."""
        import openai  # takes a second, which replayed lessons need not spend

        class HttpClient(openai.DefaultHttpxClient):
            def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
                try:
                    return super().send(request, **options)
                except httpx2.ReadTimeout:  # the client would retry this, and so wait as long twice more
                    raise _NoReplyError from None

        self.watch_forks()
        return openai.OpenAI(
            base_url=self.base_url,
            api_key=self._api_key or "none",
            timeout=openai.Timeout(self.timeout, connect=CONNECT_SECONDS),
            max_retries=self.retries,
            http_client=HttpClient(trust_env=not self.is_local),  # a proxy cannot reach our loopback
        )

    def after_fork_in_child(self) -> None:
        """Make a new client at the next request. On the parent's open connections, replies could be mixed up."""
        keep_forever(vars(self).pop("client", None))

    @cached_property
    def windows(self) -> dict[str, int | None]:
        """The models that the server offers, each with its window if the server gives that."""
        with self.explaining_errors(), short_pauses():
            return {model.id: _window_in(_as_json(model)) for model in self.client.models.list().data or []}

    def model_names(self) -> list[str]:
        """Return the names of the models that the server offers."""
        return sorted(self.windows)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn any failure of a request into a `ModelError`. The original is not chained, as it may quote the key."""
        import openai

        try:
            yield
        except ModelError as error:
            raise type(error)(self._safe(error)) from None
        except (_NoReplyError, openai.APITimeoutError) as error:
            seconds = CONNECT_SECONDS if isinstance(error.__cause__, httpx2.ConnectTimeout) else self.timeout
            advice = "Check the connection. For a slow chat model, pass a larger timeout to connect_llm()."
            raise ModelTimeoutError(f"{self.label} did not reply within {seconds:g} seconds. {advice}") from None
        except openai.APIConnectionError as error:
            raise ModelError(
                f"Cannot reach {self.label} ({self._safe(error.__cause__)}). Check that the server is running and "
                f"that you are online, or correct {self._setting_names['url']}. {self.alternative}".strip()
            ) from None
        except httpx2.HTTPError as error:  # while reading a body that the client had handed over as a stream
            raise ModelError(f"The reply from {self.label} broke off ({self._safe(error)}). Try again.") from None
        except openai.APIStatusError as error:
            raise self._refusal(error.status_code, self._safe(error.message)) from None
        except openai.APIError as error:  # reported inside a stream
            raise ModelError(f"{self.label} failed while replying: {self._safe(error.message)}. Try again.") from None
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise ModelError(
                f"The reply from {self.label} is not in OpenAI's format ({self._safe(error)}). "
                "Check that the base URL names an OpenAI-compatible API; most end in /v1."
            ) from None

    def _refusal(self, status: int, message: str) -> ModelError:
        failed = f"{self.label} refused the request: {message}."
        advice = ADVICE_BY_STATUS.get(status, "Check {model}, try again, and see the server log if it persists.")
        if self._setting_names == CHAT_SETTINGS:
            if re.search(r"context[ _](length|size|window)", message, re.IGNORECASE):
                return ContextOverflowError(f"{failed} Set MEMORY_CONTEXT_WINDOW to the window that the server has.")
            if "reasoning_effort" in message:
                advice = "This model takes tools only through Responses: set MEMORY_API=responses."
            elif "support tools" in message:
                advice = "Set MEMORY_TOOL_MODE=constrained, which works without tool support."
        advice = advice.format(alternative=self.alternative, **self._setting_names)
        return ModelError(f"{failed} {advice}".strip())

    def _safe(self, problem: object) -> str:
        return one_line(str(problem).replace(self._api_key, "***") if self._api_key else str(problem), 400)


def short_pauses() -> AbstractContextManager[Any]:
    """Return a context for one request, in which the client does not wait long for a rate limit to pass."""
    from openai.lib import rate_limit_retry_budget

    return rate_limit_retry_budget(LONGEST_PAUSE)


class _NoReplyError(Exception):
    """The server took the request, and then sent nothing in time."""


def _window_in(listed: Json) -> int | None:
    """Return the window in one entry of a server's list of models."""
    fields = listed | (listed.get("meta") or {})
    sizes = [fields.get(name) for name in WINDOW_FIELDS]
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


class ServedModel(ChatModel):
    """A chat model on a server. A reply is fetched whole, or as a stream if somebody is listening."""

    def __init__(
        self, server: Server, name: str, temperature: float | None = None, may_stream: bool = True, **limits: Any
    ) -> None:
        super().__init__(name, **limits)
        self.server = server
        self.provider = "openai" if server.is_openai else "openai_compatible"
        self.temperature = temperature  # sent only when it is set: newer models refuse it
        self._may_stream = may_stream
        self._omits_opening_tag: bool | None = None  # of its thoughts; None until a reply has shown it

    @abstractmethod
    def _create(self, request: Request, stream: bool) -> Any:
        """Make the request, and return the client's object for the reply or for its stream."""

    @abstractmethod
    def _read(self, whole: Json) -> Reply:
        """Return the reply that came in one piece."""

    @abstractmethod
    def _read_stream(self, events: Iterable[Json]) -> Iterator[Progress | str | Reply]:
        """Yield any progress, the pieces of text, and then the reply, unless the stream stops short of its end."""

    def send(self, request: Request) -> Reply:
        """Return the server's reply, without the model's thoughts."""
        in_thought = self._omits_opening_tag
        if in_thought is None:
            in_thought = MAY_OMIT_OPENING_TAG.search(self.name) is not None
        answer = _AnswerFilter(in_thought)
        # The callback runs out here, so that an error of its own is never blamed on the server.
        with closing(self._receive(request)) as arrivals:
            for arrival in arrivals:
                if isinstance(arrival, Reply):
                    return replace(arrival, text=self._answer_in(arrival, request))
                if isinstance(arrival, Progress):
                    if request.on_progress:
                        request.on_progress(arrival)
                elif request.on_text:
                    request.on_text(answer.add(arrival))
        raise ModelError(f"The reply from {self.server.label} broke off midway. Check the connection, and try again.")

    def _answer_in(self, reply: Reply, request: Request) -> str:
        """Return a reply's text without thoughts, and learn from it whether this model omits their opening tag."""
        if _end_of_unopened_thoughts(reply.text):
            if not self._omits_opening_tag:
                logger.warning("%s mixes its thoughts into its text. Turn on its server's reasoning parser.", self.name)
            self._omits_opening_tag = True
        elif request.schema is None:  # a schema can keep a model from thinking, so such a reply shows nothing
            if reply.cut_off and self._omits_opening_tag:
                return ""  # it was still thinking
            if not reply.cut_off and self._omits_opening_tag is None:
                self._omits_opening_tag = False
        return _without_thoughts(reply.text)

    def _receive(self, request: Request) -> Generator[Progress | str | Reply, None, None]:
        with self.server.explaining_errors():
            stream = self._open_stream(request)
            if stream is None:
                with short_pauses():
                    whole = self._create(request, stream=False)
                yield self._read(_as_json(whole))
                return
            with stream:
                if "event-stream" in stream.response.headers.get("content-type", ""):
                    yield from self._read_stream(map(_as_json, _until_broken(stream)))
                else:  # the server ignored the wish for a stream
                    yield self._read(_as_json(json.loads(stream.response.read())))

    def _wants_stream(self, request: Request) -> bool:
        return request.on_text is not None

    def _open_stream(self, request: Request) -> Any:
        """Return a stream, or None if nobody is listening or the server refuses to stream."""
        import openai

        if not (self._wants_stream(request) and self._may_stream):
            return None
        try:
            with short_pauses():
                return self._create(request, stream=True)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if not re.search(r"\bstream", error.message, re.IGNORECASE):
                raise
        self._may_stream = False
        return None


def _until_broken(stream: Iterable[Any]) -> Iterator[Any]:
    """Yield events until the connection is lost, which `send` reports. It is not retried, as text has been shown."""
    import openai

    try:
        yield from stream
    except openai.APITimeoutError:
        raise
    except openai.APIConnectionError:
        return


def _as_json(received: Any) -> Json:
    """Return what a server sent as plain data. Half of a character is replaced, as it could not be sent back."""
    fields = received if isinstance(received, dict) else received.to_dict(warnings=False)
    mended: Json = json.loads(valid_unicode(json.dumps(fields, ensure_ascii=False)))
    return mended


def read_json(text: str) -> Any:
    """Return the value that `text` spells in JSON, or None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


# A server with no reasoning parser leaves the model's thoughts at the start of its text, between tags like these.
THOUGHT_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
# Some chat templates write the opening tag themselves, so the reply has only the closing one.
MAY_OMIT_OPENING_TAG = re.compile(r"\br1\b|qwq|qwen3|think|reason", re.IGNORECASE)
_ANY_CLOSING_TAG = "|".join(map(re.escape, THOUGHT_TAGS.values()))
_CLOSING_TAG = re.compile(_ANY_CLOSING_TAG)
_MENTIONED_TAG = re.compile(rf"""[ `"'(](?:{_ANY_CLOSING_TAG})(?:[`"'.,)]| [a-z])""")  # in quotes, or in mid-sentence


def _without_thoughts(text: str) -> str:
    if end := _end_of_unopened_thoughts(text):
        text = text[end:].lstrip()
    while opening := next((tag for tag in THOUGHT_TAGS if text.lstrip().startswith(tag)), None):
        text = text.partition(THOUGHT_TAGS[opening])[2].lstrip()
    return text


def _end_of_unopened_thoughts(text: str) -> int:
    """Return where thoughts with no opening tag end, or 0. An answer that only mentions a tag has none."""
    closing = _CLOSING_TAG.search(text)
    if not closing or any(tag in text[: closing.start()] for tag in THOUGHT_TAGS):
        return 0
    if _MENTIONED_TAG.match(text, max(closing.start() - 1, 0)) or read_json(text) is not None:
        return 0
    return closing.end()


class _AnswerFilter:
    """Takes the pieces of a streamed text, and holds them back until the thoughts are over."""

    def __init__(self, in_thought: bool) -> None:
        self._in_thought = in_thought
        self._answering = False
        self._held = ""

    def add(self, piece: str) -> str:
        """Return the text that may be shown now."""
        if self._answering:
            return piece
        self._held += piece
        newest = self._held[-len(piece) - len("</thinking>") :]  # a tag may be split between pieces
        if self._in_thought and not _CLOSING_TAG.search(newest):
            return ""
        answer = _without_thoughts(self._held)
        self._in_thought = self._held.lstrip().startswith(tuple(THOUGHT_TAGS)) and not _CLOSING_TAG.search(self._held)
        if any(tag.startswith(answer.lstrip()) for tag in THOUGHT_TAGS):  # it may yet turn out to be an opening tag
            return ""
        self._answering = True
        return answer
