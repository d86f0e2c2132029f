"""Serving memory to an MCP client, which starts this command and talks to it over standard input and output."""

import sys
import threading
from contextlib import ExitStack
from functools import cache
from typing import Annotated

import typer

from ...memory.manager import MemoryManager, open_memory
from .options import DatabaseOption


def mcp(
    user: Annotated[str | None, typer.Option(help="Whose memory to serve, in place of MEMORY_USER.")] = None,
    database: DatabaseOption = None,
) -> None:
    """Serve one user's memory over the Model Context Protocol, with search, remember, forget and restore."""
    try:
        from ...adapters.mcp import create_server
    except ImportError as error:
        sys.exit(f"Error: {error}")

    opened = ExitStack()
    open_once = cache(lambda: opened.enter_context(open_memory(database, user)))
    lock = threading.Lock()

    def get_memory() -> MemoryManager:
        """Open the memory at the first tool call. That may download a model, which a handshake cannot wait for."""
        with lock:
            return open_once()

    with opened:
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        create_server(get_memory).run("stdio")  # the SDK sends every line but its own to standard error
