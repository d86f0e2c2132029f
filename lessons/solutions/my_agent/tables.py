"""Lesson 02: the two relational tables, their indexes, and the query that reads a thread."""

from sqlalchemy import Column, DateTime, Engine, Identity, Index, Integer, MetaData, String, Table, Text, func, select

from .connection import Row, fetch_rows


def conversation_table(name: str) -> Table:
    """Describe the table of messages."""
    columns: list[Column] = [
        Column("seq", Integer, Identity(), primary_key=True),  # the order of writing
        Column("user_id", String(255), nullable=False),
        Column("thread_id", String(255), nullable=False),
        Column("role", String(16), nullable=False),
        Column("content", Text),
        Column("created_at", DateTime, server_default=func.current_timestamp()),
        Column("summary_id", String(64)),  # set once a summary stands in for this message
    ]
    # >>> Make `indexes`, a list with which neither of the lesson's two queries needs a full scan or a sort.
    indexes = [
        Index(f"{name}_THREAD_IX", "user_id", "thread_id", "seq"),
        Index(f"{name}_SUMMARY_IX", "user_id", "summary_id"),
    ]
    # <<<
    return Table(name, MetaData(), *columns, *indexes)


def tool_log_table(name: str) -> Table:
    """Describe the table of tool calls."""
    columns: list[Column] = [
        Column("seq", Integer, Identity(), primary_key=True),
        Column("created_at", DateTime, server_default=func.current_timestamp()),
    ]
    # >>> Return a Table with these columns and the other six, in which a user's call is found by its id with no scan.
    columns += [
        Column("id", String(64), nullable=False),
        Column("user_id", String(255), nullable=False),
        Column("thread_id", String(255), nullable=False),
        Column("tool", String(255), nullable=False),
        Column("arguments", Text),
        Column("result", Text),  # whole, however little of it the model was shown
    ]
    return Table(name, MetaData(), *columns, Index(f"{name}_ID_IX", "user_id", "id"))
    # <<<


def create_table(engine: Engine, table: Table) -> Table:
    """Create a table and its indexes if it is missing, and return it. Existing rows are kept."""
    table.create(engine, checkfirst=True)
    return table


def recent_messages(engine: Engine, table: Table, user_id: str, thread_id: str, limit: int | None = None) -> list[Row]:
    """Return the newest `limit` messages of a user's thread, oldest first. Summarised messages are left out."""
    # >>> Return whole rows, as dicts. None is from another user or thread, and none has a summary_id.
    query = select(table).where(table.c.user_id == user_id, table.c.thread_id == thread_id)
    query = query.where(table.c.summary_id.is_(None))
    query = query.order_by(table.c.seq.desc()).limit(limit)
    return fetch_rows(engine, query)[::-1]
    # <<<
