"""Each database records its format and its embedding model, and refuses to be opened with others."""

import secrets
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from sqlalchemy import Column, MetaData, Table, delete, insert, select, update

from ..errors import FormatError, StorageError
from .database import Database
from .tables import ID, JsonText, batches

FORMAT_VERSION = 3
READABLE_VERSIONS = (1, 2, 3)  # memory/upgrade/ brings an older one up to date

# Names can mislead, so we also keep what the model makes of one sentence. Changing it changes the format.
PROBE = "A memory is only useful if it can be found again."
SAME_MODEL = 0.99  # the cosine between two probes; hardware and precision move it a little


class Format:
    """A database's own table: its stamp, and notes of work that must be finished even after a crash."""

    def __init__(self, database: Database) -> None:
        self._database = database
        name = database.table_name("MEMORY_FORMAT")
        self._table = Table(name, MetaData(), Column("id", ID, primary_key=True), Column("details", JsonText))
        database.create_table(self._table)
        rows = self._rows()
        self.stamp: dict[str, Any] = rows.pop("format", {})  # `version`, `embedder` and `probe`; empty if it is new
        self._has_unfinished_erasure = bool(rows)

    def check(self, embeddings: Embeddings) -> int:
        """Stamp a new database, or check an existing one. Returns the number of dimensions of its vectors."""
        if not self.stamp:
            self._stamp_new({"version": FORMAT_VERSION, "embedder": _name(embeddings), "probe": _probe(embeddings)})
        if self.stamp["version"] not in READABLE_VERSIONS:
            raise FormatError(
                f"{self._database!r} is in format {self.stamp['version']}, and this package reads up to format "
                f"{FORMAT_VERSION}. Update the package, or choose another database. Nothing was changed."
            )
        _check_embedder(self._database, self.stamp, embeddings)
        if self._has_unfinished_erasure:
            try:
                self.finish_erasures()
            except StorageError as error:  # the records are gone, so the memory can still be used
                warnings.warn(f"An earlier erasure is still not finished. {error}", stacklevel=2)
        return len(self.stamp["probe"])

    def read_stamp(self) -> dict[str, Any]:
        """Read the stamp again, since another process may have changed it."""
        self.stamp = self._rows()["format"]
        return self.stamp

    def amend(self, **changes: Any) -> None:
        """Change some values of the stamp."""
        stamp = self.read_stamp() | changes
        self._database.execute(update(self._table).where(self._table.c.id == "format").values(details=stamp))
        self.stamp = stamp

    def begin_erasure(self) -> None:
        """Note, in the transaction that deletes some rows, that their traces have still to be erased."""
        self._database.execute(insert(self._table).values(id=f"erasure_{secrets.token_hex(8)}", details={}))

    def has_unfinished_erasure(self) -> bool:
        """Say whether some deleted rows may still have traces, because a process died before it had erased them."""
        return len(self._rows()) > 1

    def finish_erasures(self) -> None:
        """Erase the traces that deleted rows have left in the database's files, and then drop the notes."""
        notes = [id for id in self._rows() if id != "format"]
        self._database.erase_traces()
        for batch in batches(notes):
            self._database.execute(delete(self._table).where(self._table.c.id.in_(batch)))

    def _rows(self) -> dict[str, Any]:
        return {row["id"]: row["details"] for row in self._database.query(select(self._table))}

    def _stamp_new(self, stamp: dict[str, Any]) -> None:
        try:
            self._database.execute(insert(self._table).values(id="format", details=stamp))
        except StorageError:
            if "format" not in self._rows():  # otherwise another process has just stamped it
                raise
        self.stamp = self._rows()["format"]


def read_format(database: Database) -> dict[str, Any] | None:
    """Return the `version`, `embedder` and `probe` that a database was stamped with. A new one has none."""
    return Format(database).stamp or None


def same_vectors(probe: Sequence[float], other: Sequence[float]) -> bool:
    """Whether one model made both of these vectors of `PROBE`."""
    a = np.array(probe)
    b = np.array(other)
    return a.shape == b.shape and bool(a @ b >= SAME_MODEL * np.linalg.norm(a) * np.linalg.norm(b))


def _check_embedder(database: Database, stored: dict[str, Any], embeddings: Embeddings) -> None:
    name = _name(embeddings)
    if name == stored["embedder"] and getattr(embeddings, "identified_by_name", False):
        return  # which saves loading the model until something needs a vector
    before = stored["probe"]
    now = _probe(embeddings)
    if not same_vectors(before, now):
        raise FormatError(
            f"{database!r} was written with the embedding model {stored['embedder']} ({len(before)} dimensions), "
            f"and {name} ({len(now)} dimensions) gives different vectors. Open it with the first one (embeddings= or "
            "MEMORY_EMBEDDING_MODEL), or re-embed it into a new database with `python course.py reembed NEW.db "
            "--model NAME` or helpers.transfer.reembed(). Nothing was changed."
        )


def _name(embeddings: Embeddings) -> str:
    names = (getattr(embeddings, attribute, None) for attribute in ("model_name", "model"))
    return next((name for name in names if isinstance(name, str)), type(embeddings).__name__)


def _probe(embeddings: Embeddings) -> list[float]:
    return [round(float(number), 6) for number in embeddings.embed_documents([PROBE])[0]]
