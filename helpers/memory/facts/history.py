"""The table of facts. Those that share a key form a history, in which each one ends when the next begins."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from ...stamps import content_id
from ...stores.tables import batches
from ...text import wording
from ..manager import MemoryManager
from ..origins import Origin

NO_END = datetime(9999, 12, 31, tzinfo=UTC)  # in place of NULL, so that an index finds what still holds


@dataclass(frozen=True, kw_only=True)
class Fact:
    """A short statement, with the time during which it holds."""

    id: str
    key: str  # facts with one key supersede each other
    title: str
    content: str
    type: str  # any label, such as "preference"
    importance: str  # "low", "mid", "high" or "extreme"
    source: str  # who or what said so
    since: datetime  # when it began to hold
    until: datetime | None = None  # when it was superseded
    expires_at: datetime | None = None
    origins: tuple[Origin, ...]  # each place where it was said
    access_count: int = 0
    used_at: datetime  # when it was last recalled, or else stored
    strength_when_used: float
    strength: float = 0.0  # what is left of that now

    def holds_at(self, moment: datetime) -> bool:
        """Say whether the fact had begun, and had neither been superseded nor expired, at this moment."""
        return self.since <= moment and all(end is None or moment < end for end in (self.until, self.expires_at))


FACT = TypeAdapter(Fact)


class FactTable:
    """One user's rows. The facts that it returns have no `origins` and no `strength` yet."""

    def __init__(self, memory: MemoryManager) -> None:
        self._table = memory.stores.get_tables()["fact"]
        self._origins = memory.stores.get_tables()["origin"]
        self._database = memory.stores.database
        self._user_id = memory.user_id

    def with_ids(self, ids: Collection[str]) -> list[Fact]:
        """Return the facts that have these ids."""
        return [fact for batch in batches(ids) for fact in self._facts(self._table.c.id.in_(batch))]

    def with_keys(self, keys: Collection[str]) -> list[Fact]:
        """Return the whole history of these keys."""
        return [fact for batch in batches(keys) for fact in self._facts(self._table.c.fact_key.in_(batch))]

    def not_ended(self, moment: datetime, keys: Collection[str] | None = None) -> list[Fact]:
        """Return the facts that had not been superseded by this moment. An index spares reading the older ones."""
        c = self._table.c
        if keys is None:
            return self._facts(c.held_until > moment)
        return [fact for batch in batches(keys) for fact in self._facts(c.fact_key.in_(batch), c.held_until > moment)]

    def newest(self, moment: datetime, limit: int) -> list[Fact]:
        """Return the latest facts that had not been superseded by this moment, the newest first."""
        c = self._table.c
        chosen = select(c.details).where(c.user_id == self._user_id, c.held_until > moment)
        rows = self._database.query(chosen.order_by(c.seq.desc()).limit(limit))
        return [FACT.validate_python({**row["details"], "origins": ()}) for row in rows]

    def key_order(self) -> dict[str, int]:
        """Return a number for each key, which puts keys in the order in which they were first written."""
        c = self._table.c
        firsts = select(c.fact_key, func.min(c.seq).label("first_seq")).where(c.user_id == self._user_id)
        return {row["fact_key"]: row["first_seq"] for row in self._database.query(firsts.group_by(c.fact_key))}

    def key_of_wording(self, content: str) -> str | None:
        """Return the key under which these words were last said."""
        c = self._table.c
        said = select(c.fact_key).where(c.user_id == self._user_id, c.wording == _wording_id(content))
        return next((row["fact_key"] for row in self._database.query(said.order_by(c.seq.desc()).limit(1))), None)

    def sources(self, keys: Collection[str]) -> list[tuple[str, str, bool]]:
        """Return each source of these keys' facts, with the fact's id and whether it has been superseded."""
        c = self._table.c
        link = self._origins.c
        chosen = (c.user_id == self._user_id, c.fact_key.in_(keys), link.user_id == c.user_id, link.record_id == c.id)
        rows = self._database.query(select(link.source_id, c.id, c.held_until).where(*chosen)) if keys else []
        return [(row["source_id"], row["id"], row["held_until"] < NO_END) for row in rows]

    def insert(self, facts: Sequence[Fact]) -> None:
        """Store new facts."""
        if rows := [{"user_id": self._user_id, "id": fact.id, **_row(fact)} for fact in facts]:
            with self._database.transaction() as connection:
                connection.execute(insert(self._table), rows)

    def save(self, facts: Sequence[Fact]) -> None:
        """Store changes to facts."""
        c = self._table.c
        if rows := [{"fact_id": fact.id, **_row(fact)} for fact in facts]:
            statement = update(self._table).where(c.user_id == self._user_id, c.id == bindparam("fact_id"))
            with self._database.transaction() as connection:
                connection.execute(statement, rows)

    def delete(self, ids: Collection[str]) -> None:
        """Delete facts."""
        c = self._table.c
        for batch in batches(ids):
            self._database.execute(delete(self._table).where(c.user_id == self._user_id, c.id.in_(batch)))

    def _facts(self, *conditions: ColumnElement[bool]) -> list[Fact]:
        """Return the matching facts in the order in which they began."""
        rows = self._database.query(select(self._table).where(self._table.c.user_id == self._user_id, *conditions))
        rows.sort(key=lambda row: (row["held_from"], row["held_until"], row["seq"]))
        return [FACT.validate_python({**row["details"], "origins": ()}) for row in rows]


def ended(fact: Fact, moment: datetime) -> Fact:
    """Return the fact as superseded at this moment, unless it had ended before."""
    return replace(fact, until=min(fact.until or moment, moment))


def _wording_id(content: str) -> str:
    return content_id("words", wording(content))


def _row(fact: Fact) -> dict[str, Any]:
    return {
        "fact_key": fact.key,
        "wording": _wording_id(fact.content),
        "held_from": fact.since,
        "held_until": fact.until or NO_END,
        "details": FACT.dump_python(fact, mode="json", exclude={"origins", "strength"}),
    }
