"""Connecting to a chat model: on OpenAI, on any server that speaks its API, or on this computer."""

import logging
from collections.abc import Sequence
from typing import Any

from ..checks import check_choice, check_count
from ..errors import InvalidInputError, ModelError
from ..settings import Api, Settings, ToolMode, load_settings
from ..text import TokenCounter, estimate_tokens
from .chat import ChatModel, Json, Reply
from .completions import ChatCompletionsModel
from .deciding import DecidingModel
from .foreign import Blocking, LangChainModel
from .local.catalogue import DEFAULT_MODEL
from .local.model import LocalModel
from .local.process import LocalServer
from .responses import ResponsesModel
from .server import OPENAI_URL, Server
from .spending import capped

logger = logging.getLogger(__name__)

OPENAI_MODEL = "gpt-6-luna"
LARGEST_WINDOW = 128_000  # unless more is asked for. Many models have more, and this bounds the cost of a turn
UNKNOWN_WINDOW = 4096  # what Ollama may give by default


def connect_llm(
    base_url: str | None = None,
    model: str | None = None,
    api_key: str | None = None,
    context_window: int | None = None,
    *,
    tool_mode: ToolMode | None = None,
    api: Api | None = None,
    timeout: float | None = None,
    count_tokens: TokenCounter = estimate_tokens,
) -> ChatModel:
    """Return a chat model. What is left out comes from the settings.

    A key or a `base_url` means that server. With neither, it is the local model, which must be installed.
    """
    settings = load_settings()
    server = find_server(settings, base_url, api_key, timeout)
    name = model or settings.model
    window = choose_window(settings, context_window)
    if server:
        llm = model_on(server, name, api or settings.api, window, count_tokens)
    else:
        llm = LocalModel(LocalServer(settings), name or DEFAULT_MODEL, window, timeout, count_tokens)
    llm_in_mode = in_tool_mode(capped(llm, settings), tool_mode or settings.tool_mode, is_local=not server)
    if isinstance(llm, LocalModel):
        llm.local.file_to_serve(llm.name)  # a missing model is reported now, and not at a user's first question
    return llm_in_mode


def call_openai_chat(
    messages: str | Sequence[Json], tools: Sequence[Json] | None = None, llm: ChatModel | None = None, **options: Any
) -> Reply:
    """Make one call to a chat model, by default the configured one. It keeps no memory. See `chat` for `options`."""
    return (llm or connect_llm()).chat(messages, tools or (), **options)


def as_chat_model(llm: Any, model: str | None = None) -> ChatModel:
    """Return a `ChatModel` as it is, or make one from an `OpenAI` or `AsyncOpenAI` client or a LangChain chat model."""
    if isinstance(llm, ChatModel):
        if model not in (None, llm.name):
            raise InvalidInputError(f"llm is {llm.name}, so it cannot be {model!r}. model= is for an OpenAI client.")
        return llm
    import openai

    settings = load_settings()
    if not isinstance(llm, openai.OpenAI | openai.AsyncOpenAI):
        return _from_langchain(llm, model, settings)
    is_async = isinstance(llm, openai.AsyncOpenAI)
    server = Server(str(llm.base_url), llm.api_key)
    server.client = Blocking(llm) if is_async else llm  # type: ignore[assignment]
    return model_on(server, model or settings.model, settings.api, settings.context_window, may_stream=not is_async)


def _from_langchain(llm: Any, model: str | None, settings: Settings) -> ChatModel:
    from langchain_core.language_models import BaseChatModel

    if not isinstance(llm, BaseChatModel):
        raise InvalidInputError(
            f"llm is a {type(llm).__name__}. Pass connect_llm(), an OpenAI client, or a LangChain chat model."
        )
    if model is not None:
        raise InvalidInputError(f"A LangChain model names its own model, so leave out model={model!r}.")
    window = (llm.profile or {}).get("max_input_tokens") or UNKNOWN_WINDOW
    return LangChainModel(llm, settings.context_window or min(window, LARGEST_WINDOW))


def find_server(
    settings: Settings, base_url: str | None = None, api_key: str | None = None, timeout: float | None = None
) -> Server | None:
    """Return the server that the arguments or the settings name, or None if there is no key and no address."""
    # The configured key goes to the configured server, and never to another that an argument names.
    if not api_key and settings.api_key and base_url in (None, settings.base_url or OPENAI_URL):
        api_key = settings.api_key.get_secret_value()
    base_url = base_url or settings.base_url
    if not base_url and not api_key:
        return None
    server = Server(base_url or OPENAI_URL, api_key, timeout)
    server.alternative = "Without OPENAI_API_KEY and OPENAI_BASE_URL, the local model is used."
    return server


def choose_window(settings: Settings, context_window: int | None) -> int | None:
    """Return the context window that the argument or the settings give, or None if neither gives one."""
    window = settings.context_window if context_window is None else context_window
    return None if window is None else check_count(window, "context_window", 256)


def model_on(
    server: Server,
    name: str | None,
    api: Api | None,
    window: int | None,
    count_tokens: TokenCounter = estimate_tokens,
    may_stream: bool = True,
) -> ChatModel:
    """Return a model on this server. OpenAI is reached through Responses, and others through Chat Completions."""
    if server.is_openai:
        api = api or "responses"
        name = name or OPENAI_MODEL
        window = window or LARGEST_WINDOW
    check_choice(api or "chat", ("responses", "chat"), "API")
    name = name or _only_model(server)
    kind = ResponsesModel if api == "responses" else ChatCompletionsModel
    window = window or _window_of(server, name)
    return kind(server, name, may_stream=may_stream, context_window=window, count_tokens=count_tokens)


def in_tool_mode(llm: ChatModel, mode: ToolMode | None, *, is_local: bool) -> ChatModel:
    """Return the model with a decision step if the mode is "constrained", which is the default for the local model."""
    is_smollm3 = llm.name.removesuffix(":latest") == DEFAULT_MODEL  # Ollama adds that tag
    usual = "constrained" if is_smollm3 and is_local else "native"
    if check_choice(mode or usual, ("native", "constrained"), "tool mode") == "native":
        return llm
    return DecidingModel(llm, writes_calls=is_smollm3)


def _only_model(server: Server) -> str:
    names = server.model_names()
    if len(names) != 1:
        offered = ", ".join(names[:20]) or "none"
        raise InvalidInputError(f"Choose a model with model= or MEMORY_MODEL. {server.label} offers: {offered}.")
    return names[0]


def _window_of(server: Server, name: str) -> int:
    """Return the window that the server gives for a model. Where it gives none, warn, and return a small one."""
    reason = f"{server.label} does not say how large the window of {name} is."
    try:
        if window := server.windows.get(name):
            return min(window, LARGEST_WINDOW)
    except ModelError as error:  # a server that cannot list its models may still answer
        reason = f"The window of {name} could not be looked up. {error}"
    logger.warning("%s A window of %d tokens is assumed. Set MEMORY_CONTEXT_WINDOW.", reason, UNKNOWN_WINDOW)
    return UNKNOWN_WINDOW
