"""Where a lesson keeps things, and a copy of them at one moment."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .files import Files
from .objects import Contents
from .tables import Tables


@dataclass(frozen=True)
class Place:
    """Where a lesson keeps things."""

    database: str = field(repr=False)  # a URL may hold a password
    namespace: str
    folder: Path

    @property
    def has_database(self) -> bool:
        return "://" in self.database or Path(self.database).exists()


@dataclass
class Snapshot:
    """A lesson at one moment."""

    tables: Tables = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    contents: Contents = field(default_factory=list)
