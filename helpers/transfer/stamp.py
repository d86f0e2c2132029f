"""Opening a database without its embedding model, which may be gone, or behind a key."""

import os
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings

from ..errors import InvalidInputError, ModelError
from ..settings import load_settings
from ..stores.connect import connect_database
from ..stores.database import Database
from ..stores.format import PROBE, read_format

Location = str | os.PathLike[str] | None


class StampedEmbeddings(Embeddings):
    """Passes for the model that a database was stamped with. Rows can then be read, but not searched or added."""

    def __init__(self, stamp: dict[str, Any]) -> None:
        self.model_name = stamp["embedder"]
        self._probe: list[float] = stamp["probe"]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        if text != PROBE:
            raise ModelError(f"This memory was opened without {self.model_name}. To search it, use open_memory().")
        return self._probe


def stamp_of(database: Database) -> dict[str, Any]:
    """Return a database's format and embedding model, or raise an error if it holds no memory."""
    if (stamp := read_format(database)) is None:
        raise InvalidInputError(f"{database!r} holds no memory. Check the database and the namespace.")
    return stamp


def connect_existing(location: Location, namespace: str = "") -> Database:
    """As `connect_database`, except that a mistyped path leaves no new file."""
    named = load_settings().database.get_secret_value() if location is None else str(location)
    if "://" not in named and "@" not in named and not Path(named).expanduser().exists():
        raise InvalidInputError(f"There is no database {named}. Check the path, or MEMORY_DATABASE.")
    return connect_database(location, namespace=namespace)
