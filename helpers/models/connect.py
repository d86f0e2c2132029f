"""Connecting to a chat model on OpenAI, or on any server that speaks its API."""

from collections.abc import Sequence
from typing import Any

from ..checks import check_choice, check_count
from ..errors import InvalidInputError
from ..settings import Api, Settings, load_settings
from ..text import TokenCounter, estimate_tokens
from .chat import ChatModel, Json, Reply
from .completions import ChatCompletionsModel
from .responses import ResponsesModel
from .server import OPENAI_URL, Server

OPENAI_MODEL = "gpt-6-luna"
OPENAI_WINDOW = 128_000  # less than it has, which bounds the cost of a turn
UNKNOWN_WINDOW = 4096  # what Ollama and llama.cpp may give by default


def connect_llm(
    base_url: str | None = None,
    model: str | None = None,
    api_key: str | None = None,
    context_window: int | None = None,
    *,
    api: Api | None = None,
    timeout: float | None = None,
    count_tokens: TokenCounter = estimate_tokens,
) -> ChatModel:
    """Return a chat model on OpenAI, or on the server at `base_url`. What is left out comes from the settings."""
    settings = load_settings()
    server = find_server(settings, base_url, api_key, timeout)
    if server is None:
        raise InvalidInputError(
            "No chat model is set. For OpenAI, pass api_key= or set OPENAI_API_KEY. For another server, pass "
            "base_url= or set OPENAI_BASE_URL, such as http://localhost:11434/v1 for Ollama."
        )
    window = choose_window(settings, context_window)
    return model_on(server, model or settings.model, api or settings.api, window, count_tokens)


def call_openai_chat(
    messages: str | Sequence[Json], tools: Sequence[Json] | None = None, llm: ChatModel | None = None, **options: Any
) -> Reply:
    """Make one call to a chat model, by default the configured one. It keeps no memory. See `chat` for `options`."""
    return (llm or connect_llm()).chat(messages, tools or (), **options)


def as_chat_model(llm: Any, model: str | None = None) -> ChatModel:
    """Return a `ChatModel` as it is, or make one that sends its requests through an `openai.OpenAI` client."""
    if isinstance(llm, ChatModel):
        if model not in (None, llm.name):
            raise InvalidInputError(f"llm is {llm.name}, so it cannot be {model!r}. model= is for an OpenAI client.")
        return llm
    import openai

    if not isinstance(llm, openai.OpenAI):
        raise InvalidInputError(f"llm is a {type(llm).__name__}. Pass connect_llm(), or an openai.OpenAI client.")
    settings = load_settings()
    server = Server(str(llm.base_url), llm.api_key, retries=0)  # the client does its own retrying
    server.client = llm
    return model_on(server, model or settings.model, settings.api, settings.context_window, estimate_tokens)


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
    return Server(base_url or OPENAI_URL, api_key, timeout)


def choose_window(settings: Settings, context_window: int | None) -> int | None:
    """Return the context window that the argument or the settings give, or None if neither gives one."""
    window = settings.context_window if context_window is None else context_window
    return None if window is None else check_count(window, "context_window", 256)


def model_on(
    server: Server, name: str | None, api: Api | None, window: int | None, count_tokens: TokenCounter
) -> ChatModel:
    """Return a model on this server. OpenAI is reached through Responses, and others through Chat Completions."""
    if server.is_openai:
        api = api or "responses"
        name = name or OPENAI_MODEL
        window = window or OPENAI_WINDOW
    check_choice(api or "chat", ("responses", "chat"), "API")
    kind = ResponsesModel if api == "responses" else ChatCompletionsModel
    return kind(server, name or _only_model(server), context_window=window or UNKNOWN_WINDOW, count_tokens=count_tokens)


def _only_model(server: Server) -> str:
    names = server.model_names()
    if len(names) != 1:
        offered = ", ".join(names[:20]) or "none"
        raise InvalidInputError(f"Choose a model with model= or MEMORY_MODEL. {server.label} offers: {offered}.")
    return names[0]
