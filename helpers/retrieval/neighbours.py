"""The SQL that reads messages together with the messages around them."""

from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, DateTime, FromClause, Select, Table, bindparam, func, select, type_coerce

from .dialogue import NEIGHBOURS

LAST_SEQ = 2**31 - 1


@lru_cache(maxsize=16)  # building it takes longer than running it
def windows_statement(table: Table) -> Select[Any]:
    """Select the neighbours of each of the messages `ids`, of the user `owner`."""
    centre = table.alias("centre")
    near = table.alias("nearby")
    edge = table.alias("edge")
    owner: Any = bindparam("owner")

    def beside(other: FromClause) -> list[ColumnElement[bool]]:
        return [other.c.user_id == owner, other.c.embedded == 1, other.c.thread_id == centre.c.thread_id]

    def furthest(side: ColumnElement[bool], order: Any, steps: int, otherwise: int) -> ColumnElement[int]:
        outwards = select(edge.c.seq).where(*beside(edge), side).order_by(order).correlate(centre)
        return func.coalesce(outwards.offset(steps - 1).limit(1).scalar_subquery(), otherwise)

    first = furthest(edge.c.seq < centre.c.seq, edge.c.seq.desc(), -min(NEIGHBOURS), 0)
    last = furthest(edge.c.seq > centre.c.seq, edge.c.seq, max(NEIGHBOURS), LAST_SEQ)
    time = type_coerce(near.c.timestamp, DateTime)  # adding the zone to each would take longer than reading it
    length = func.coalesce(func.length(near.c.content), 0)
    columns = [centre.c.id.label("centre_id"), near.c.id, near.c.thread_id, near.c.role, near.c.name, time, length]
    chosen = [centre.c.user_id == owner, centre.c.id.in_(bindparam("ids", expanding=True))]
    within = [*beside(near), near.c.seq.between(first, last)]
    return select(*columns).where(*chosen, *within).order_by(centre.c.id, near.c.seq)
