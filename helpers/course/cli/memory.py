"""Showing, searching and forgetting what is remembered about a user."""

from typing import Annotated, Any

import typer

from ...errors import InvalidInputError, NotFoundError
from ...memory.client import connect_memory
from ...memory.manager import MemoryManager, open_memory
from ...memory.mentions import with_words
from ...text import one_line
from ...transfer.stamp import connect_existing
from ...views import table
from .ingest import say
from .options import DatabaseOption, User

app = typer.Typer(help="Show, search and forget what is remembered about a user.", no_args_is_help=True)

SEARCHED = ("fact", "entity", "conversation", "knowledge_base")


@app.command()
def users(database: DatabaseOption = None) -> None:
    """List the users who have anything stored."""
    connect_existing(database).close()
    with connect_memory(database) as client:
        say("\n".join(client.users()) or "There are no users.")


@app.command()
def show(
    thread: Annotated[str | None, typer.Option(help="Show this thread's messages instead.")] = None,
    user: User = None,
    database: DatabaseOption = None,
) -> None:
    """Show a user's facts, entities, threads, files and trash."""
    with _open(database, user) as memory:
        memory.expire_due()
        if thread is not None:
            _show(f"Thread {thread}", memory.conversation.all(thread), "id", "timestamp", "speaker", "content")
            return
        say(f"The memory of {memory.user_id!r}")
        _show("Facts", memory.facts.all(), "id", "content")
        _show("Entities", memory.entities.all(), "id", "name", "type", "notes")
        _show("Threads", memory.list_threads(), "id", "updated_at", "message_count", "title")
        _show("Files", memory.files.all(), "source")
        _show("Trash", memory.trash.all(), "id", "erased_at", "text")


@app.command()
def search(
    query: Annotated[str, typer.Argument(help="What to look for.", show_default=False)],
    kind: Annotated[str | None, typer.Option(help=f"One kind of memory, in place of: {', '.join(SEARCHED)}.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most results of each kind.")] = 5,
    user: User = None,
    database: DatabaseOption = None,
) -> None:
    """Search a user's memory."""
    with _open(database, user) as memory:
        for each in [kind] if kind else SEARCHED:
            _show(each, memory.search(query, each, limit), "id", "score", "text")


@app.command()
def forget(
    id: Annotated[str | None, typer.Argument(help="A record's id, from show or search.", show_default=False)] = None,
    about: Annotated[str | None, typer.Option(help="Forget every record that has all of these words.")] = None,
    thread: Annotated[str | None, typer.Option(help="Forget a thread.")] = None,
    everything: Annotated[bool, typer.Option("--everything", help="Forget the user.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    user: User = None,
    database: DatabaseOption = None,
) -> None:
    """Erase records for good, with what was made from them. It first shows what will go, and asks."""
    if sum([id is not None, about is not None, thread is not None, everything]) != 1:
        raise InvalidInputError("Name one thing to forget: an id, --about WORDS, --thread THREAD or --everything.")
    with _open(database, user) as memory:
        if not everything:
            _show("These records will go", _going(memory, id, about, thread), "id", "text")
        if not yes:
            what = "everything" if everything else "them"
            typer.confirm(f"Erase {what} from the memory of {memory.user_id!a}, for good?", abort=True)
        if id is not None:
            memory.forget(id)
        elif about is not None:
            memory.forget_about(about)
        elif thread is not None:
            memory.forget_thread(thread)
        elif not memory.forget_user():
            raise _nothing_found(memory)
        say("Forgotten.")


def _going(memory: MemoryManager, id: str | None, about: str | None, thread: str | None) -> list[dict[str, str]]:
    if about is None:
        ids = list(memory.forgetting.plan([id] if id else [], thread).ids)
    else:
        ids = with_words(memory.scope, about, spare=["tool"])
        ids = list(memory.forgetting.plan(ids).ids)
    if not (records := memory.find_many(ids)):
        raise _nothing_found(memory)
    return [{"id": id, "text": memory.scope.text_of(id, record)} for id, record in records.items()]


def _nothing_found(memory: MemoryManager) -> NotFoundError:
    return NotFoundError(f"The memory of {memory.user_id!r} has no such record. Check the name, and --user.")


def _open(database: str | None, user: str | None) -> MemoryManager:
    connect_existing(database).close()  # so that a mistyped path leaves no new file
    return open_memory(database, user)


def _show(title: str, records: list[Any], *columns: str) -> None:
    say(f"\n{one_line(title)}\n{table(records, *columns, width=200)!r}")
