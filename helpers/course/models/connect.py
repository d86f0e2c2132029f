"""The lessons' chat model: that of `connect_llm`, behind the course's recordings or those of a rehearsal."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

from ...models.chat import ChatModel, Json, Messages, ModelWrapper, Recalled, Reply, Request
from ...models.connect import choose_window, connect_llm, find_server, in_tool_mode, model_on
from ...models.local.catalogue import DEFAULT_MODEL
from ...models.local.model import UNUSED_OPTIONS, LocalModel
from ...models.local.process import LocalServer
from ...models.spending import capped
from ...paths import DATA
from ...settings import Settings, load_settings
from ...text import estimate_tokens
from .recordings import RecordedModel
from .rehearsal import AbsentModel, Rehearsal


def lesson_llm(context_window: int | None = None) -> ChatModel:
    """Return the chat model for a lesson. It follows the settings, so a key that is added later needs no restart.

    With no key and no base URL, the course's recordings answer, and the local model takes any other request. With
    one, that server answers, live. `MEMORY_REHEARSAL` puts a rehearsal's recordings in front of its own model.
    """
    return FollowingModel(context_window)


class FollowingModel(ModelWrapper):
    """Stands for whichever model the settings name at the time of each request."""

    def __init__(self, context_window: int | None) -> None:
        self._window = context_window
        self._settings = load_settings()
        super().__init__(_connect(self._settings, context_window))

    @wraps(ChatModel.chat)
    def chat(self, *arguments: Any, **options: Any) -> Reply:
        self.follow()  # first, so that the request is made for the new model's limits
        return super().chat(*arguments, **options)

    def send(self, request: Request) -> Reply:
        self.follow()
        return self.inner.send(request)

    def warm(self, messages: Messages = (), tools: Sequence[Json] = (), recalled: Recalled | None = None) -> None:
        self.follow()
        self.inner.warm(messages, tools, recalled)

    def follow(self) -> None:
        """Connect again if the settings have changed."""
        settings = load_settings()
        if settings != self._settings:
            super().__init__(_connect(settings, self._window))
            self._settings = settings


def _connect(settings: Settings, context_window: int | None) -> ChatModel:
    if settings.recordings == "off":
        return connect_llm(context_window=context_window)
    if settings.rehearsal:
        return _rehearsed(Rehearsal(settings.rehearsal), settings, context_window)
    if find_server(settings):
        return connect_llm(context_window=context_window)
    llm = _local_model(settings, settings.model or DEFAULT_MODEL, choose_window(settings, context_window))
    recorded = RecordedModel(llm, DATA / "recordings", settings.recordings, ignored=UNUSED_OPTIONS)
    return in_tool_mode(recorded, settings.tool_mode, is_local=True)


def _rehearsed(rehearsal: Rehearsal, settings: Settings, context_window: int | None) -> ChatModel:
    """Return the rehearsed model behind its recordings. No other server answers in its name."""
    rehearsed = rehearsal.read()
    window = rehearsed.context_window if context_window is None else context_window
    server = find_server(settings)
    if rehearsed.server is None:
        llm = _local_model(settings, rehearsed.model, window)
    elif server and server.label == rehearsed.server:
        llm = capped(model_on(server, rehearsed.model, settings.api, window), settings)
    else:
        llm = AbsentModel(rehearsed.model, window)
    recorded = RecordedModel(llm, rehearsal.recordings, settings.recordings)
    return in_tool_mode(recorded, rehearsed.tool_mode, is_local=rehearsed.server is None)


def _local_model(settings: Settings, name: str, window: int | None) -> ChatModel:
    """Return the local model. It need not be installed as long as recordings answer for it."""
    return capped(LocalModel(LocalServer(settings), name, window, None, estimate_tokens), settings)
