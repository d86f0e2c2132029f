"""The table of facts. Those that share a key form a history, in which each one ends when the next begins."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, bindparam, delete, func, select, union_all, update

from ...stamps import content_id
from ...stores.manager import StoreManager
from ...stores.tables import batches
from ...text import wording
from ..origins import Origin

NO_END = datetime(9999, 12, 31, tzinfo=UTC)  # in place of NULL, so that an index finds what still holds
THE_USER = "-"  # in place of an entity's id


@dataclass(frozen=True)
class Subject:
    """The entity that a fact is about."""

    id: str
    name: str
    type: str


@dataclass(frozen=True, kw_only=True)
class Fact:
    """A short statement about the user, or about its `subject`, with the time during which it holds."""

    id: str
    key: str  # facts with one key supersede each other
    title: str
    content: str
    type: str  # any label, such as "preference". For an entity's fact, see `entities/record.py`.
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
    said_again: tuple[datetime, ...] = ()  # the times at which it was repeated, one for each day
    subject: Subject | None = None
    refers_to: str | None = None  # the id of an alias, or of the entity at a relation's other end

    def holds_at(self, moment: datetime) -> bool:
        """Say whether the fact had begun, and had neither been superseded nor expired, at this moment."""
        return self.since <= moment and all(end is None or moment < end for end in (self.until, self.expires_at))


FACT = TypeAdapter(Fact)


class FactTable:
    """One user's rows. The facts that it returns have no `origins` and no `strength` yet."""

    def __init__(self, stores: StoreManager) -> None:
        self._table = stores.get_tables()["fact"]
        self._database = stores.database
        self._user_id = stores.user_id

    def with_ids(self, ids: Collection[str]) -> list[Fact]:
        """Return the facts that have these ids."""
        return [fact for batch in batches(ids) for fact in self._facts(self._table.c.id.in_(batch))]

    def ids(self) -> list[str]:
        """Return the id of every fact, also of those about entities."""
        c = self._table.c
        return [row["id"] for row in self._database.query(select(c.id).where(c.user_id == self._user_id))]

    def with_keys(self, keys: Collection[str]) -> list[Fact]:
        """Return the whole history of these keys."""
        return [fact for batch in batches(keys) for fact in self._facts(self._table.c.fact_key.in_(batch))]

    def not_ended(self, moment: datetime, keys: Collection[str] | None = None) -> list[Fact]:
        """Return the facts that had not been superseded by this moment. An index spares reading the older ones."""
        c = self._table.c
        if keys is None:
            return self._facts(self._about_the_user(), c.held_until > moment)
        return [fact for batch in batches(keys) for fact in self._facts(c.fact_key.in_(batch), c.held_until > moment)]

    def newest(self, moment: datetime, limit: int) -> list[Fact]:
        """Return the latest facts that had not been superseded by this moment, the newest first."""
        c = self._table.c
        chosen = select(c.details).where(c.user_id == self._user_id, self._about_the_user(), c.held_until > moment)
        rows = self._database.query(chosen.order_by(c.seq.desc()).limit(limit))
        return list(map(_fact, rows))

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

    def ended_at(self, key: str, moment: datetime) -> list[Fact]:
        """Return the facts of a history that were superseded at exactly this moment."""
        c = self._table.c
        return self._facts(c.fact_key == key, c.held_until == moment)

    def about(self, subject_ids: Collection[str]) -> list[Fact]:
        """Return every fact about these entities, in the order of writing."""
        c = self._table.c
        return [fact for batch in batches(subject_ids) for fact in self._in_written_order(c.subject_id.in_(batch))]

    def newest_about(self, subject_id: str, limits: Mapping[str, int | None]) -> list[Fact]:
        """Return an entity's newest standing facts of each type, and one more, however many it has."""
        c = self._table.c
        its = select(c.seq).where(c.user_id == self._user_id, c.subject_id == subject_id)
        parts = [its.limit(1)]
        for type, limit in limits.items():
            parts.append(its.where(c.part == type, c.held_until == NO_END).order_by(c.seq.desc()).limit(limit))
        chosen = c.seq.in_(union_all(*(select(part.subquery()) for part in parts)))
        return list(map(_fact, self._database.query(select(c.details).where(chosen).order_by(c.seq))))

    def has_more_about(self, subject_id: str, count: int) -> bool:
        """Say whether an entity has more than so many facts, without reading them all."""
        c = self._table.c
        its = select(c.seq).where(c.user_id == self._user_id, c.subject_id == subject_id)
        return len(self._database.query(its.limit(count + 1))) > count

    def referring_to(self, ids: Collection[str]) -> list[Fact]:
        """Return the aliases with these ids, or the relations that end at these entities."""
        return [fact for batch in batches(ids) for fact in self._in_written_order(self._table.c.refers_to.in_(batch))]

    def has_references(self) -> bool:
        """Say whether any entity has an alias or a relation."""
        c = self._table.c
        any_one = select(c.id).where(c.user_id == self._user_id, c.refers_to.is_not(None)).limit(1)
        return bool(self._database.query(any_one))

    def insert(self, facts: Sequence[Fact]) -> None:
        """Store new facts."""
        self._database.insert(self._table, [{"user_id": self._user_id, "id": f.id, **row_of(f)} for f in facts])

    def save(self, facts: Sequence[Fact]) -> None:
        """Store changes to facts."""
        c = self._table.c
        if rows := [{"fact_id": fact.id, **row_of(fact)} for fact in facts]:
            statement = update(self._table).where(c.user_id == self._user_id, c.id == bindparam("fact_id"))
            with self._database.transaction() as connection:
                connection.execute(statement, rows)

    def delete(self, ids: Collection[str]) -> None:
        """Delete facts."""
        c = self._table.c
        for batch in batches(ids):
            self._database.execute(delete(self._table).where(c.user_id == self._user_id, c.id.in_(batch)))

    def _about_the_user(self) -> ColumnElement[bool]:
        return self._table.c.subject_id == THE_USER

    def _in_written_order(self, condition: ColumnElement[bool]) -> list[Fact]:
        rows = self._database.query(select(self._table).where(self._table.c.user_id == self._user_id, condition))
        return list(map(_fact, sorted(rows, key=lambda row: row["seq"])))

    def _facts(self, *conditions: ColumnElement[bool]) -> list[Fact]:
        """Return the matching facts in the order in which they began."""
        rows = self._database.query(select(self._table).where(self._table.c.user_id == self._user_id, *conditions))
        rows.sort(key=lambda row: (row["held_from"], row["held_until"], row["seq"]))
        return list(map(_fact, rows))


def holding(facts: Sequence[Fact], moment: datetime) -> list[Fact]:
    """Return those of these facts that hold at a moment, one for each key.

    A fact that will expire does not end the one before it. It only stands in front of it for a time.
    """
    in_time = sorted((fact for fact in facts if fact.holds_at(moment)), key=lambda f: (f.since, bool(f.expires_at)))
    latest = {fact.key: fact for fact in in_time}
    return [fact for fact in facts if latest.get(fact.key) is fact]


def ended(fact: Fact, moment: datetime) -> Fact:
    """Return the fact as superseded at this moment, unless it had ended before."""
    return replace(fact, until=min(fact.until or moment, moment))


def _wording_id(content: str) -> str:
    return content_id("words", wording(content))


def _fact(row: Mapping[str, Any]) -> Fact:
    return FACT.validate_python({**row["details"], "origins": ()})


def row_of(fact: Fact) -> dict[str, Any]:
    """Return a fact's columns, apart from its id and its user."""
    return {
        "fact_key": fact.key,
        "wording": content_id("words", fact.key, fact.content) if fact.subject else _wording_id(fact.content),
        "held_from": fact.since,
        "held_until": fact.until or NO_END,
        "subject_id": fact.subject.id if fact.subject else THE_USER,
        "part": fact.type if fact.subject else THE_USER,
        "refers_to": fact.refers_to,
        "details": FACT.dump_python(fact, mode="json", exclude={"origins", "strength"}),
    }
