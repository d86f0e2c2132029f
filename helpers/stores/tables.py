"""The relational tables, defined once for both databases."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import (
    Column,
    DateTime,
    Dialect,
    Identity,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.dialects import oracle, sqlite
from sqlalchemy.schema import CreateIndex, CreateTable

from ..checks import MAX_NAME_LENGTH, check_choice
from .database import Database

NAME = String(MAX_NAME_LENGTH)  # on Oracle, VARCHAR2(255 CHAR)
ID = String(64)
BATCH = 500  # values in one IN list; databases limit them

T = TypeVar("T")


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Yield the items in lists that are short enough for one statement."""
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch


class LongText(TypeDecorator[str]):
    """Text of any length, a CLOB on Oracle. Oracle stores '' as NULL, so NULL reads back as ''."""

    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> str:
        return value or ""


class JsonText(TypeDecorator[Any]):
    """JSON kept as text, which preserves the order of keys and the types of numbers on both databases."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return json.loads(value) if value else {}


class UtcTime(TypeDecorator[datetime]):
    """A moment, stored in UTC without a zone. Oracle's DATE would drop the fraction of a second; TIMESTAMP keeps it."""

    impl = DateTime
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> Any:
        return dialect.type_descriptor(oracle.TIMESTAMP() if dialect.name == "oracle" else DateTime())

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def create_conversational_history_table(database: Database, name: str = "CONVERSATIONAL_MEMORY") -> Table:
    """Create the table of messages if it is missing, and return it."""
    name = database.table_name(name)
    return _create(
        database,
        name,
        *_row_identity(name),
        Column("thread_id", NAME, nullable=False),
        Column("role", String(16), nullable=False),
        Column("name", NAME),  # the speaker's
        Column("content", LongText),
        Column("timestamp", UtcTime, nullable=False),  # when it was said
        Column("metadata", JsonText),
        Column("created_at", UtcTime, nullable=False),  # when it was stored
        Column("summary_id", ID),  # set once a summary stands in for this message
        Column("embedded", Integer, nullable=False),  # 1 once a search by meaning can find it
        Index(f"{name}_THREAD_IX", "user_id", "thread_id", "timestamp"),
        Index(f"{name}_SUMMARY_IX", "user_id", "summary_id", "thread_id", "timestamp"),
        Index(f"{name}_EMBEDDED_IX", "user_id", "embedded", "thread_id", "seq"),
    )


def create_tool_log_table(database: Database, name: str = "TOOL_LOG_MEMORY") -> Table:
    """Create the table of tool calls if it is missing, and return it."""
    name = database.table_name(name)
    return _create(
        database,
        name,
        *_row_identity(name),
        Column("thread_id", NAME, nullable=False),
        Column("call_id", NAME),  # the model's own id for the call
        Column("tool", NAME, nullable=False),
        Column("arguments", JsonText),
        Column("result", LongText),  # whole, however little of it the model was shown
        Column("status", String(16), nullable=False),
        Column("error", LongText),
        Column("created_at", UtcTime, nullable=False),
        Index(f"{name}_THREAD_IX", "user_id", "thread_id", "created_at"),
    )


def create_tables(database: Database) -> dict[str, Table]:
    """Create every table of the stored format that is missing, and return them all by their short names.

    They are all here, so that `forget_user` and an export never miss one.
    """
    return {
        "conversation": create_conversational_history_table(database),
        "tool_log": create_tool_log_table(database),
        "origin": _create_origin_table(database),
        "echo": _create_echo_table(database),
        "state": _create_state_table(database),
        "fact": _create_fact_table(database),
        "expiry": _create_expiry_table(database),
    }


def _create_origin_table(database: Database) -> Table:
    name = database.table_name("ORIGINS")
    return _create(
        database,
        name,
        Column("seq", Integer, Identity(), primary_key=True),
        Column("user_id", NAME, nullable=False),
        Column("record_id", NAME, nullable=False),
        Column("origin_id", ID, nullable=False),  # the rows of one origin share this
        Column("thread_id", NAME),
        Column("source_id", NAME, nullable=False),
        UniqueConstraint("user_id", "record_id", "origin_id", "source_id", name=f"{name}_UQ"),
        Index(f"{name}_SOURCE_IX", "source_id", "user_id"),
        Index(f"{name}_THREAD_IX", "user_id", "thread_id"),
    )


def _create_echo_table(database: Database) -> Table:
    name = database.table_name("ECHOES")
    return _create(
        database,
        name,
        Column("seq", Integer, Identity(), primary_key=True),
        Column("user_id", NAME, nullable=False),
        Column("record_id", NAME, nullable=False),
        Column("word", ID, nullable=False),
        Column("source_id", NAME, nullable=False),  # the record that brought the word
        UniqueConstraint("user_id", "record_id", "word", "source_id", name=f"{name}_UQ"),
        Index(f"{name}_SOURCE_IX", "source_id", "user_id"),
    )


def _create_state_table(database: Database) -> Table:
    name = database.table_name("STATE_MEMORY")
    return _create(
        database,
        name,
        Column("seq", Integer, Identity(), primary_key=True),
        Column("user_id", NAME, nullable=False),
        Column("shelf", ID, nullable=False),
        Column("name", NAME, nullable=False),
        Column("thread_id", NAME),
        Column("value", JsonText),
        Column("version", Integer, nullable=False),
        Column("updated_at", UtcTime, nullable=False),
        UniqueConstraint("user_id", "shelf", "name", name=f"{name}_NAME_UQ"),
        Index(f"{name}_THREAD_IX", "user_id", "thread_id"),
    )


def _create_fact_table(database: Database) -> Table:
    name = database.table_name("FACTS")
    return _create(
        database,
        name,
        *_row_identity(name),
        Column("fact_key", NAME, nullable=False),
        Column("wording", ID, nullable=False),  # a hash that two statements share if one repeats the other
        Column("held_from", UtcTime, nullable=False),
        Column("held_until", UtcTime, nullable=False),  # the year 9999, until the fact is superseded
        Column("subject_id", ID, nullable=False),  # an entity's id, or "-" for the user
        Column("part", String(16), nullable=False),  # of an entity, such as "note" or "alias"; otherwise "-"
        Column("refers_to", ID),  # the id of an alias, or of the entity at a relation's other end
        Column("details", JsonText),
        Index(f"{name}_SUBJECT_IX", "user_id", "subject_id", "part", "held_until", "seq"),
        Index(f"{name}_REFERS_IX", "user_id", "refers_to"),
        Index(f"{name}_KEY_IX", "user_id", "fact_key", "held_until"),
        Index(f"{name}_WORDS_IX", "user_id", "wording"),
    )


def _create_expiry_table(database: Database) -> Table:
    name = database.table_name("EXPIRIES")
    return _create(
        database,
        name,
        *_row_identity(name),
        Column("record_id", NAME, nullable=False),
        Column("due_at", UtcTime, nullable=False),
        Index(f"{name}_DUE_IX", "user_id", "due_at"),
    )


def _create(database: Database, name: str, *parts: Any) -> Table:
    table = Table(name, MetaData(), *parts)
    database.create_table(table)
    return table


def _row_identity(table_name: str) -> list[Any]:
    return [
        Column("seq", Integer, Identity(), primary_key=True),  # the order of writing, which breaks ties in time
        Column("id", ID, nullable=False),
        Column("user_id", NAME, nullable=False),
        UniqueConstraint("user_id", "id", name=f"{table_name}_ID_UQ"),
    ]


def table_ddl(table: Table, kind: str) -> str:
    """The statements that create `table` on "sqlite" or "oracle". No connection is needed."""
    dialect = {"sqlite": sqlite, "oracle": oracle}[check_choice(kind, ("sqlite", "oracle"), "database")].dialect()
    indexes = sorted(table.indexes, key=lambda index: str(index.name))
    statements: list[CreateTable | CreateIndex] = [CreateTable(table), *map(CreateIndex, indexes)]
    ddl = "\n".join(f"{str(statement.compile(dialect=dialect)).strip()};" for statement in statements)
    return ddl.replace("\t", "    ").replace(" \n", "\n")
