"""A cap on the tokens that live models may use. The count is in a file, so every notebook and process shares it."""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import ModelError, ModelTimeoutError
from ..settings import Settings
from .chat import ChatModel, ModelWrapper, Reply, Request, Usage

MARGIN = 1.25  # on the size of a prompt, which is an estimate until the server has counted it
NOT_SENT = "This request was not sent"
TABLE = "CREATE TABLE IF NOT EXISTS requests (id INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT, input INT, output INT)"


class Ledger:
    """A row for each request: at first the most that it could use, and then what it did use."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()

    def reserve(self, model: str, most: Usage, cap: int) -> int:
        """Set tokens aside for a request, and return its row. Two processes cannot both take the last of them."""
        with self._transaction() as ledger:
            [(used,)] = ledger.execute("SELECT coalesce(sum(input + output), 0) FROM requests")
            if used + most.total_tokens > cap:
                raise ModelError(
                    f"{NOT_SENT}: it could use {most.total_tokens:,} tokens (a prompt of up to "
                    f"{most.input_tokens:,} and a reply of up to {most.output_tokens:,}), and {used:,} of the cap of "
                    f"{cap:,} are used. Raise MEMORY_TOKEN_CAP, or start a new count with "
                    "`python course.py tokens --reset`."
                )
            row = (model, most.input_tokens, most.output_tokens)
            return ledger.execute("INSERT INTO requests (model, input, output) VALUES (?, ?, ?)", row).lastrowid or 0

    def settle(self, id: int, used: Usage) -> None:
        with self._transaction() as ledger:
            row = (used.input_tokens, used.output_tokens, id)
            ledger.execute("UPDATE requests SET input = ?, output = ? WHERE id = ?", row)

    def by_model(self) -> dict[str, Usage]:
        if not self.path.exists():
            return {}
        with self._transaction() as ledger:
            rows = ledger.execute("SELECT model, sum(input), sum(output) FROM requests GROUP BY model ORDER BY model")
            return {model: Usage(read, written) for model, read, written in rows}

    def total(self) -> Usage:
        return sum(self.by_model().values(), Usage())

    def reset(self) -> None:
        with self._transaction() as ledger:
            ledger.execute("DELETE FROM requests")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as ledger:
                ledger.execute("BEGIN IMMEDIATE")
                ledger.execute(TABLE)
                yield ledger
                ledger.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise ModelError(
                f"Cannot keep the count of tokens in {self.path}: {error}. Set MEMORY_TOKEN_LEDGER to a new file, "
                "in a folder that you can write to."
            ) from error


class CappedModel(ModelWrapper):
    """Refuses a request that could take the count past `cap`."""

    def __init__(self, inner: ChatModel, ledger: Ledger, cap: int) -> None:
        super().__init__(inner)
        self.ledger = ledger
        self.cap = cap

    def send(self, request: Request) -> Reply:
        schema = self.count_tokens(json.dumps(request.schema)) if request.schema else 0
        prompt = self.measure(request.messages, request.tools) + schema
        id = self.ledger.reserve(self.name, Usage(math.ceil(prompt * MARGIN), request.max_tokens), self.cap)
        streamed: list[str] = []

        def listen(piece: str) -> None:
            streamed.append(piece)
            if request.on_text:
                request.on_text(piece)

        try:
            reply = self.inner.send(replace(request, on_text=listen) if request.on_text else request)
        except ModelError as error:
            if not streamed and not isinstance(error, ModelTimeoutError):  # otherwise the server may charge in full
                self.ledger.settle(id, Usage())
            raise
        uncounted = Usage(prompt, self.measure([reply.as_message()]))  # some servers report no usage
        self.ledger.settle(id, reply.usage if reply.usage.total_tokens else uncounted)
        return reply


def capped(llm: ChatModel, settings: Settings) -> ChatModel:
    """Return the model under `MEMORY_TOKEN_CAP`, or as it is if there is no cap."""
    if settings.token_cap is None:
        return llm
    return CappedModel(llm, Ledger(settings.token_ledger), settings.token_cap)
