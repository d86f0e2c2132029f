"""Exporting, importing and re-embedding."""

from pathlib import Path
from typing import Annotated

import typer

from ... import transfer
from ...errors import InvalidInputError
from ...memory.manager import MemoryManager, open_memory
from ...models.embeddings import load_embeddings
from ...settings import load_settings
from ...stores.manager import StoreManager
from ...transfer.archive import read_header
from ...transfer.stamp import StampedEmbeddings, connect_existing, stamp_of
from .ingest import progress_bar, say
from .options import DatabaseOption, User


def export(
    file: Annotated[Path, typer.Argument(help="Where to write: NAME.jsonl, or NAME.jsonl.gz.", show_default=False)],
    user: User = None,
    database: DatabaseOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write all of one user's memory to a file. No model is needed."""
    with connect_existing(database) as connected:
        user = load_settings().user if user is None else user
        memory = MemoryManager(StoreManager(connected, StampedEmbeddings(stamp_of(connected)), user))
        rows = transfer.export_memory(memory, file, overwrite=overwrite)
    say(f"Exported {rows:,} rows of {user!r} to {file}." + ("" if rows else " Is that the right --user?"))


def import_(
    file: Annotated[Path, typer.Argument(help="A file that `export` wrote.", show_default=False)],
    user: Annotated[str | None, typer.Option(help="Whose memory it becomes, in place of the exported user's.")] = None,
    database: DatabaseOption = None,
) -> None:
    """Add an export to a memory, on SQLite or Oracle. Nothing that is already there is overwritten."""
    exported_user = read_header(file.expanduser()).get("user_id")
    with open_memory(database, exported_user if user is None else user) as memory, progress_bar() as show:
        report = transfer.import_memory(memory, file, progress=lambda done, total: show("Importing", done, total))
    say(f"Added {report.added:,} of {report.rows:,} rows to the memory of {memory.user_id!r}.")
    if report.reembedded and report.added:
        say("The export came from another embedding model, so its texts were embedded again.")
    if report.differing:
        say(f"{report.differing:,} were here already with other content, and were left as they are.")


def reembed(
    to: Annotated[str | None, typer.Argument(help="A new SQLite file.", show_default=False)] = None,
    model: Annotated[str | None, typer.Option(help="The new model, in place of MEMORY_EMBEDDING_MODEL.")] = None,
    database: DatabaseOption = None,
    namespace: Annotated[
        str, typer.Option(help="Copy to this new namespace. With no file, in the same database.")
    ] = "",
) -> None:
    """Copy every user's memory, with vectors from another embedding model. The original is only read."""
    if not (to or namespace):
        raise InvalidInputError("Name a place for the copy: a new file such as new.db, or a --namespace.")
    with progress_bar() as show:
        vectors = transfer.reembed(
            database,
            to or database,
            load_embeddings(model),
            to_namespace=namespace,
            progress=lambda done, total: show("Embedding", done, total),
        )
    settings = {
        "MEMORY_DATABASE": to and ("the URL that you gave" if "://" in to else to),  # a URL holds a password
        "MEMORY_NAMESPACE": namespace and "_".join(filter(None, (load_settings().namespace, namespace))),
        "MEMORY_EMBEDDING_MODEL": model,
    }
    say(f"Copied the memory, with {vectors:,} new vectors. The original is as it was. To use the copy, set in .env:")
    say("\n".join(f"  {name}={value}" for name, value in settings.items() if value))
