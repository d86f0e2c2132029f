"""A chat model on the local server, which starts at the first request that needs it."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import InvalidInputError
from ...text import TokenCounter
from ..chat import Json, Messages, Recalled, Reply, Request
from ..completions import ChatCompletionsModel
from ..server import Server
from .catalogue import CONTEXT_WINDOW, SMOLLM3
from .process import LocalServer

SMALL_REPLY_TOKENS = 400  # about a minute of writing on a slow laptop
WAIT_SECONDS = 600  # the server takes one request at a time, so a request may wait behind others
UNUSED_OPTIONS = ("strict", "reasoning_effort")  # it always enforces a schema, and its template decides on reasoning


class LocalModel(ChatCompletionsModel):
    """A model on this computer. Its server reads a prompt slowly, and then keeps it in a cache."""

    def __init__(
        self, local: LocalServer, name: str, window: int | None, timeout: float | None, count_tokens: TokenCounter
    ) -> None:
        window = window or CONTEXT_WINDOW
        if window > CONTEXT_WINDOW:
            raise InvalidInputError(
                f"The local server's window is {CONTEXT_WINDOW} tokens, not {window}. Lower context_window, or run a "
                "server of your own and pass its base_url."
            )
        super().__init__(
            Server(local.base_url, None, timeout or WAIT_SECONDS, retries=0),
            name,
            temperature=0,
            context_window=window,
            reply_tokens=min(SMALL_REPLY_TOKENS, window // 8) if name == SMOLLM3.name else None,
            count_tokens=count_tokens,
        )
        self.local = local

    def send(self, request: Request) -> Reply:
        self.local.start(self.name)
        return super().send(replace(request, strict=False, reasoning_effort=None))

    def warm(self, messages: Messages = (), tools: Sequence[Json] = (), recalled: Recalled | None = None) -> None:
        self.local.start(self.name)
        if messages:
            self.chat(messages, tools, max_tokens=1)

    @property
    def needs_warming(self) -> bool:
        return True

    def _wants_stream(self, request: Request) -> bool:
        return True  # its progress shows that the server is alive, however long the prompt is

    def _body(self, request: Request, stream: bool, refused: set[str]) -> Json:
        return super()._body(request, stream, refused) | {"extra_body": {"return_progress": stream}}
