"""Choosing the course's chat model: the core's servers, plus the local model, recordings, rehearsals and the cap."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

from ...checks import check_choice
from ...errors import InvalidInputError
from ...models import connect as core
from ...models.chat import ChatModel, Json, ModelWrapper, Reply, Request
from ...models.server import Server
from ...paths import DATA
from ...settings import Api, Settings, ToolMode, load_settings
from ...text import TokenCounter, estimate_tokens
from .catalogue import SMOLLM3, course_model
from .deciding import DecidingModel
from .ollama import CONTEXT_WINDOW, DEFAULT_MODEL, LocalModel, Ollama
from .recordings import RecordedModel
from .rehearsal import AbsentModel, Rehearsal
from .spending import CappedModel, Ledger

LOCAL_REPLY_TOKENS = 400  # about a minute of writing on a slow laptop
RECORDING_SECONDS = 7200  # how long a request that is being recorded may wait in the local server's queue


def connect_llm(
    base_url: str | None = None,
    model: str | None = None,
    api_key: str | None = None,
    context_window: int | None = None,
    *,
    tool_mode: ToolMode | None = None,
    api: Api | None = None,
    live: bool = False,
    timeout: float | None = None,
    count_tokens: TokenCounter = estimate_tokens,
) -> ChatModel:
    """Return a chat model. What is left out comes from the settings.

    A key or a `base_url` means that server, live: OpenAI through Responses, any other through Chat Completions.
    With neither, the local model answers, behind its recordings unless `live` is set. `MEMORY_REHEARSAL` puts the
    model of a rehearsal, behind its own recordings, in place of the configured one. A model that starts with no
    key and no name follows the settings, so a key that is added later needs no restart.
    """
    settings = load_settings()
    connect = partial(_connect, base_url, model, api_key, context_window, tool_mode, api, live, timeout, count_tokens)
    if base_url or model or api_key or live or _find_server(settings):
        return connect(settings)
    return FollowingModel(connect, settings)


class FollowingModel(ModelWrapper):
    """Stands for whichever model the settings name at the time of each request."""

    def __init__(self, connect: Callable[[Settings], ChatModel], settings: Settings) -> None:
        super().__init__(connect(settings))
        self._connect = connect
        self._settings = settings

    @wraps(ChatModel.chat)
    def chat(self, *arguments: Any, **options: Any) -> Reply:
        self._follow()  # first, so that the request is made for the new model's limits
        return super().chat(*arguments, **options)

    def send(self, request: Request) -> Reply:
        self._follow()
        return self.inner.send(request)

    def _follow(self) -> None:
        settings = load_settings()
        if settings != self._settings:
            super().__init__(self._connect(settings))
            self._settings = settings


def _connect(
    base_url: str | None,
    model: str | None,
    api_key: str | None,
    context_window: int | None,
    tool_mode: ToolMode | None,
    api: Api | None,
    live: bool,
    timeout: float | None,
    count_tokens: TokenCounter,
    settings: Settings,
) -> ChatModel:
    replaying = not live and settings.recordings != "off"
    server = _find_server(settings, base_url, api_key, timeout)
    recordings = None if server else DATA / "recordings"
    rehearsed = None
    if replaying and settings.rehearsal and not (base_url or model or api_key):
        rehearsal = Rehearsal(settings.rehearsal)
        rehearsed = rehearsal.read()
        recordings = rehearsal.recordings
        settings = settings.model_copy(update=rehearsed.model_dump(exclude={"server"}))
        server = server if server and server.label == rehearsed.server else None

    model = model or settings.model
    window = core.choose_window(settings, context_window)
    if server:
        llm = core.model_on(server, model, api or settings.api, window, count_tokens)
    elif rehearsed and rehearsed.server:
        llm = AbsentModel(rehearsed.model, window or rehearsed.context_window, count_tokens=count_tokens)
    else:
        llm = _local_model(settings, model or DEFAULT_MODEL, window or CONTEXT_WINDOW, timeout, count_tokens)
    if settings.token_cap is not None and not isinstance(llm, AbsentModel):
        llm = CappedModel(llm, Ledger(settings.token_ledger), settings.token_cap)
    if replaying and recordings:
        llm = RecordedModel(llm, recordings, settings.recordings)

    usual = "constrained" if course_model(llm.name) and not server else "native"
    mode = check_choice(tool_mode or settings.tool_mode or usual, ("native", "constrained"), "tool mode")
    if mode == "native":
        return llm
    return DecidingModel(llm, writes_calls=course_model(llm.name) is SMOLLM3)


def configured_server() -> Server | None:
    """Return the server that the settings name, or None if they leave it to the local model."""
    return _find_server(load_settings())


def _find_server(
    settings: Settings, base_url: str | None = None, api_key: str | None = None, timeout: float | None = None
) -> Server | None:
    server = core.find_server(settings, base_url, api_key, timeout)
    if server:
        server.alternative = "Without OPENAI_API_KEY and OPENAI_BASE_URL, the local model is used."
    return server


def _local_model(
    settings: Settings, name: str, window: int, timeout: float | None, count_tokens: TokenCounter
) -> ChatModel:
    if window > CONTEXT_WINDOW:
        raise InvalidInputError(
            f"The local server's window is {CONTEXT_WINDOW} tokens, not {window}. Lower context_window, or run a "
            "server of your own and pass its base_url."
        )
    if settings.recordings == "record":
        timeout = RECORDING_SECONDS
    reply_tokens = min(LOCAL_REPLY_TOKENS, window // 8) if course_model(name) else None
    return LocalModel(
        Ollama(settings), name, timeout, context_window=window, reply_tokens=reply_tokens, count_tokens=count_tokens
    )


def call_openai_chat(
    messages: str | Sequence[Json], tools: Sequence[Json] | None = None, llm: ChatModel | None = None
) -> Reply:
    """Make one call to a chat model, which is the configured or the local one by default. The call keeps no memory."""
    return core.call_openai_chat(messages, tools, llm or connect_llm())
