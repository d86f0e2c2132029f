"""Approximate vector indexes, which trade a little recall for speed on large tables."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..checks import check_choice

if TYPE_CHECKING:
    from .vectors import ScopedVectorStore

IndexKind = Literal["auto", "hnsw", "ivf"]


@dataclass(frozen=True)
class IndexReport:
    """What now serves a table's vector searches, and why."""

    table: str
    kind: Literal["hnsw", "ivf", "exact"]  # "exact" means no index: every vector is compared
    created: bool
    reason: str

    def __str__(self) -> str:
        what = "exact scan" if self.kind == "exact" else f"{self.kind.upper()} index"
        return f"{self.table}: {what}{' built' if self.created else ''} ({self.reason})"


def safe_create_index(store: "ScopedVectorStore", kind: IndexKind = "auto") -> IndexReport:
    """Give `store` a cosine vector index if it has none, and report what it has. It is safe to run again.

    On Oracle, "auto" builds HNSW where the server has a vector pool, and IVF where it has not.
    On SQLite, it builds HNSW for this user's rows, in a file beside the database. Rows written later are found by
    an exact scan until the next call adds them.
    """
    check_choice(kind, ("auto", "hnsw", "ivf"), "index kind")
    return store.create_index(kind)
