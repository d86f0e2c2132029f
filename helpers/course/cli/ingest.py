"""Reading your own files into memory."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ...memory.manager import open_memory
from ...views import printable
from .options import DatabaseOption, User


def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders.", show_default=False)],
    user: User = None,
    database: DatabaseOption = None,
    source: Annotated[str | None, typer.Option(help="The name for passages to cite, in place of the path's.")] = None,
    column: Annotated[list[str] | None, typer.Option(help="A column to search. Repeat it; the default is all.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of text files, such as cp1250, if the guess is wrong.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, . or , for reading 1,234.")] = None,
    thread: Annotated[str | None, typer.Option(help="The thread for a chat history, in place of its name.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether a table's first row names its columns.")
    ] = None,
) -> None:
    """Read Markdown, text, PDF, HTML, CSV, JSON, Office files, notebooks and exported chats into memory.

    Only what has changed is read again. The exit status is 1 if any file failed.
    """
    options = {
        "columns": column or None,
        "encoding": encoding,
        "day_first": day_first,
        "decimal": decimal,
        "header": header,
    }
    with open_memory(database, user) as memory, progress_bar() as show:
        report = memory.ingest(
            paths, source=source, thread_id=thread, progress=lambda now: show(str(now), now.done, now.files), **options
        )
    say(report.summary(listed=100))
    if report.failed or not (report.new or report.replaced or report.unchanged):
        raise typer.Exit(1)


def say(text: str) -> None:
    """Print text that may hold any file's name, on any console."""
    print(printable(text).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, float], None]]:
    """Show a bar for work that can be stopped and continued. It is drawn only on a terminal, and goes at the end."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    screen = Console(stderr=True)
    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    try:
        with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
            task = bar.add_task("Starting", total=None)
            yield lambda text, done, total: bar.update(task, description=printable(text), completed=done, total=total)
    except KeyboardInterrupt:
        print("Stopped. What was stored is kept: run the same command to continue.", file=sys.stderr)
        raise typer.Exit(130) from None
