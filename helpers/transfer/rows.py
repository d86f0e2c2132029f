"""One user's rows, read and written in batches, from whichever tables and stores `StoreManager` lists."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Column, Table, UniqueConstraint, insert, select

from ..memory.facts.history import THE_USER
from ..stores.manager import StoreManager
from ..stores.tables import BATCH
from ..stores.vectors import Row, ScopedVectorStore

Values = dict[str, Any]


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


def groups_in_use(stores: StoreManager) -> set[str]:
    """Return the keys of the facts and the ids of the entities that this user has."""
    c = stores.get_tables()["fact"].c
    rows = stores.database.query(select(c.fact_key, c.subject_id).distinct().where(c.user_id == stores.user_id))
    return set(map(_group_of, rows))


def _group_of(fact_row: Values) -> str:
    """The rows of one group form one thing: a fact's history, or an entity."""
    return str(fact_row["fact_key"] if fact_row["subject_id"] == THE_USER else fact_row["subject_id"])


def insert_missing(stores: StoreManager, name: str, rows: list[Values], taken: Collection[str] = ()) -> tuple[int, int]:
    """Add the rows whose keys are free, and whose groups are not `taken`. Returns how many were added and differ."""
    table = stores.get_tables()[name]
    unique = next(constraint for constraint in table.constraints if isinstance(constraint, UniqueConstraint))
    keys = [column.name for column in unique.columns if column.name != "user_id"]
    leading = [table.c[key].in_({row[key] for row in rows}) for key in keys[: 2 if name == "state" else 1]]
    candidates = select(*portable_columns(table)).where(table.c.user_id == stores.user_id, *leading)
    new = []
    differing = 0
    with stores.transaction(), stores.database.transaction() as connection:
        there = {tuple(row[key] for key in keys): dict(row) for row in connection.execute(candidates).mappings()}
        for row in rows:
            key = tuple(row[key] for key in keys)
            if key not in there and not (name == "fact" and _group_of(row) in taken):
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
