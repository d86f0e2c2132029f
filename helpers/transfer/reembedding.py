"""Changing the embedding model. Everything is copied to a new place, so the original is never at risk."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby

from langchain_core.embeddings import Embeddings
from sqlalchemy import delete

from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..memory.state import StateMemory
from ..memory.upgrade import oldest_format, scopes_of, upgrade_user, users_of
from ..memory.upgrade.format_2 import old_statements
from ..stamps import Stamps
from ..stores.connect import connect_database
from ..stores.database import Database
from ..stores.format import FORMAT_VERSION, read_format
from ..stores.manager import StoreManager
from ..stores.tables import batches
from ..stores.vectors import ScopedVectorStore
from .rows import embed_again, insert_missing, same_content, table_rows
from .stamp import Location, StampedEmbeddings, connect_existing, stamp_of

# While a copy is unfinished, it holds one value of this user's. Only such a copy may be written over.
MARKER = "(unfinished re-embedding)"


def reembed(
    database: Location,
    to: Location,
    embeddings: Embeddings,
    *,
    namespace: str = "",
    to_namespace: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> int:
    """Copy every user's memory to a new database or namespace, with vectors from `embeddings`.

    The old model is not needed. Running it again after an interruption continues. Returns the number of vectors.
    """
    with connect_existing(database, namespace) as old:
        stamped = StampedEmbeddings(stamp_of(old))
        version = oldest_format(stamp_of(old))
        users = users_of(StoreManager(old, stamped))
        total = sum(store.count() for user in users for store in _vector_stores(StoreManager(old, stamped, user)))
        with connect_database(to, namespace=namespace if to_namespace is None else to_namespace) as new:
            leftovers = _users_of_unfinished_copy(new)
            marker = StateMemory(StoreManager(new, embeddings, MARKER), Stamps())
            marker.put("reembed", "from", {"embedder": stamped.model_name})
            done = 0
            for user in sorted((users | leftovers) - {MARKER}):
                for count in _mirror(StoreManager(old, stamped, user), StoreManager(new, embeddings, user)):
                    done += count
                    if progress:
                        progress(done, max(done, total))
            if version < FORMAT_VERSION:
                for scope in scopes_of(MemoryManager(StoreManager(new, embeddings)).scope, users):
                    upgrade_user(scope, version)
            marker.clear()
    return done


def _vector_stores(stores: StoreManager) -> list[ScopedVectorStore]:
    return list(stores.get_all_vector_stores().values())


def _users_of_unfinished_copy(database: Database) -> set[str]:
    stamp = read_format(database)
    users = users_of(StoreManager(database, StampedEmbeddings(stamp))) if stamp else set()
    if users and MARKER not in users:
        raise InvalidInputError(
            f"{database!r} already holds memory, and re-embedding needs an empty place. "
            "Name a new file or namespace. Nothing was changed."
        )
    return users


def _mirror(old: StoreManager, new: StoreManager) -> Iterator[int]:
    """Make one user's copy match the original, which may have changed since an earlier try. Yields rows done."""
    for table in new.get_tables().values():
        new.database.execute(delete(table).where(table.c.user_id == new.user_id))
    all_rows = chain(table_rows(old), (("fact", row) for row in old_statements(old)))
    for name, rows in groupby(all_rows, key=lambda pair: pair[0]):
        for batch in batches(row for _, row in rows):
            insert_missing(new, name, batch)
    for original, copy in zip(_vector_stores(old), _vector_stores(new), strict=True):
        yield from _mirror_store(original, copy)


def _mirror_store(original: ScopedVectorStore, copy: ScopedVectorStore) -> Iterator[int]:
    unwanted = {row.id for row in copy.rows()}
    for batch in batches(original.rows()):
        there = {row.id: row for row in copy.rows([row.id for row in batch])}
        embed_again(copy, [row for row in batch if row.id not in there or not same_content(row, there[row.id])])
        unwanted -= there.keys()
        yield len(batch)
    copy.delete(sorted(unwanted))
