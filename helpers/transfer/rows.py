"""One user's rows, read and written in batches, from whichever tables and stores `StoreManager` lists."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Column, Table, UniqueConstraint, insert, select

from ..stores.manager import StoreManager
from ..stores.tables import BATCH
from ..stores.vectors import Row, ScopedVectorStore

Values = dict[str, Any]

# In these tables, the rows that share this column form one thing, such as a fact's history.
GROUPED_BY = {"fact": "fact_key", "claim": "entity_id"}


def portable_columns(table: Table) -> list[Column[Any]]:
    """All but the row's number and its owner, which the receiving side supplies."""
    return [column for column in table.columns if column.name not in ("seq", "user_id")]


def table_rows(stores: StoreManager) -> Iterator[tuple[str, Values]]:
    """Each row, with its table's name, in the order of writing. On SQLite they come from one snapshot."""
    with stores.database.transaction(write=False) as connection:
        for name, table in stores.get_tables().items():
            mine = select(*portable_columns(table)).where(table.c.user_id == stores.user_id).order_by(table.c.seq)
            for row in connection.execute(mine).yield_per(BATCH).mappings():
                yield name, dict(row)


def groups_in_use(stores: StoreManager) -> dict[str, set[str]]:
    """Return, by table, the keys of the facts and the ids of the entities that this user has."""
    groups = {}
    for name, column in GROUPED_BY.items():
        c = stores.get_tables()[name].c
        rows = stores.database.query(select(c[column]).distinct().where(c.user_id == stores.user_id))
        groups[name] = {row[column] for row in rows}
    return groups


def insert_missing(
    stores: StoreManager, name: str, rows: list[Values], taken: Mapping[str, set[str]] | None = None
) -> tuple[int, int]:
    """Add the rows whose keys are free, and whose groups are not `taken`. Returns how many were added and differ."""
    table = stores.get_tables()[name]
    unique = next(constraint for constraint in table.constraints if isinstance(constraint, UniqueConstraint))
    keys = [column.name for column in unique.columns if column.name != "user_id"]
    leading = [table.c[key].in_({row[key] for row in rows}) for key in keys[: 2 if name == "state" else 1]]
    candidates = select(*portable_columns(table)).where(table.c.user_id == stores.user_id, *leading)
    taken_here = (taken or {}).get(name, set())
    new = []
    differing = 0
    with stores.transaction(), stores.database.transaction() as connection:
        there = {tuple(row[key] for key in keys): dict(row) for row in connection.execute(candidates).mappings()}
        for row in rows:
            key = tuple(row[key] for key in keys)
            if key not in there and not (taken_here and row[GROUPED_BY[name]] in taken_here):
                there[key] = row
                new.append({**row, "user_id": stores.user_id})
            differing += there.get(key) != row
        if new:
            connection.execute(insert(table), new)
    return len(new), differing


def embed_again(store: ScopedVectorStore, rows: list[Row]) -> None:
    """Store rows with this store's own vectors for them. A workflow is found by its request, not by its text."""
    store.add_texts(
        [row.text for row in rows],
        [row.metadata for row in rows],
        ids=[row.id for row in rows],
        embed_as=[row.text if row.embed_as is None else row.embed_as for row in rows],
    )


def same_content(one: Row, other: Row) -> bool:
    """Say whether two rows differ in nothing but their vectors."""
    return (one.text, one.metadata, one.embed_as) == (other.text, other.metadata, other.embed_as)
