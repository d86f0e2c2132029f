"""Copies of the tables of one namespace, and putting them back. No other table is read or written."""

import warnings
from sqlite3 import Cursor
from typing import Any, NamedTuple

from sqlalchemy import Connection, MetaData, Table, delete, insert, inspect, select, text
from sqlalchemy.exc import SAWarning

from ...stores.database import Database
from ...stores.namespaces import tables_of
from ...stores.sqlite.database import SQLiteDatabase

# Each table, and each index that was made by a statement of its own
ORACLE_OBJECTS = """SELECT nvl(i.table_name, o.object_name) AS table_name, o.object_type, o.object_name, o.last_ddl_time
FROM user_objects o LEFT JOIN user_indexes i ON o.object_type = 'INDEX' AND i.index_name = o.object_name
WHERE o.object_type = 'TABLE' OR (i.generated = 'N' AND i.constraint_index = 'NO')
ORDER BY o.object_type DESC, o.object_id"""


class OracleDdl(NamedTuple):
    """Oracle's own statements for a table. SQLAlchemy would lose a vector's size, and the kind of each index."""

    objects: list[Any]  # the rows of ORACLE_OBJECTS that they were read for
    table: str
    indexes: list[str]


class SavedTable(NamedTuple):
    """One table as it was."""

    definition: Any  # on SQLite, the statements that make it with its indexes and triggers; elsewhere a `Table`
    rows: list[Any]
    last_id: int | None = None  # of SQLite's AUTOINCREMENT
    ddl: OracleDdl | None = None


Tables = dict[str, SavedTable]


def copy_tables(database: Database, earlier: Tables) -> Tables:
    """Return the namespace's tables by name. One that has not changed shares its rows with the `earlier` copy."""
    if isinstance(database, SQLiteDatabase):
        with database.cursor(write=False) as cursor:
            tables = _read_sqlite(cursor, database.namespace)
    else:
        with database.transaction(write=False) as connection:
            tables = read_tables(connection, database.namespace)
            if database.kind == "oracle":
                tables = _with_oracle_ddl(connection, tables, earlier)
    for name, table in tables.items():
        if name in earlier and earlier[name].rows == table.rows:
            tables[name] = table._replace(rows=earlier[name].rows)
    return tables


def restore_tables(database: Database, saved: Tables) -> bool:
    """Make the namespace's tables what they were, and return whether any had changed."""
    if isinstance(database, SQLiteDatabase):
        with database.cursor() as cursor:
            return _restore_sqlite(cursor, database.namespace, saved)
    with database.transaction() as connection:
        return write_tables(connection, database.namespace, saved)


def _lessons_own(namespace: str, names: list[str]) -> list[str]:
    """Return the names of a lesson's tables: those of its namespace, and those that the student's agent has made."""
    students = tables_of(f"{namespace}_MY", names, nested=True)
    return sorted({*tables_of(namespace, names), *students})


# On a server


def read_tables(connection: Connection, namespace: str) -> Tables:
    """Read the namespace's tables through SQLAlchemy, with each one after those that it refers to."""
    names = _lessons_own(namespace, inspect(connection).get_table_names())
    metadata = MetaData()
    with warnings.catch_warnings(action="ignore", category=SAWarning):  # about types and indexes that it does not know
        metadata.reflect(connection, only=names, resolve_fks=False)
    return {table.name: SavedTable(table, _rows(connection, table)) for table in metadata.sorted_tables}


def _with_oracle_ddl(connection: Connection, tables: Tables, earlier: Tables) -> Tables:
    """Add each table's DDL. Oracle is slow to write it out, so an unchanged table keeps that of the earlier copy."""
    all_objects = connection.exec_driver_sql(ORACLE_OBJECTS).all()
    ask = text("SELECT DBMS_METADATA.GET_DDL(:kind, :name) AS ddl FROM dual")
    completed = {}
    for name, table in tables.items():
        objects = [row for row in all_objects if row.table_name.upper() == name.upper()]
        ddl = earlier[name].ddl if name in earlier else None
        if ddl is None or ddl.objects != objects:
            binds = [{"kind": row.object_type, "name": row.object_name} for row in objects]
            create, *indexes = [connection.execute(ask, each).scalar_one() for each in binds]
            ddl = OracleDdl(objects, create, indexes)
        completed[name] = table._replace(ddl=ddl)
    return completed


def write_tables(connection: Connection, namespace: str, saved: Tables) -> bool:
    """Put back what `read_tables` read. A table that is still there keeps its definition, less any newer index."""
    now = read_tables(connection, namespace)
    changed = now.keys() != saved.keys() or any(now[name].rows != saved[name].rows for name in saved)
    for name, (table, *_) in reversed(now.items()):
        if name not in saved:
            table.drop(connection)
            continue
        older = {index.name for index in saved[name].definition.indexes}
        for index in table.indexes:
            if index.name not in older:
                index.drop(connection)
    if not changed:
        return False
    dropped = [table for name, table in saved.items() if name not in now]
    for table, _, _, ddl in dropped:
        if ddl:
            connection.exec_driver_sql(ddl.table)
        else:
            table.create(connection)
    for table, *_ in reversed(saved.values()):  # only now, because Oracle commits at each change of a definition
        connection.execute(delete(table))
    for table, rows, *_ in saved.values():
        if rows:
            connection.execute(insert(table), rows)
    for *_, ddl in dropped:  # last, because an IVF index is built from the rows
        for statement in ddl.indexes if ddl else ():
            connection.exec_driver_sql(statement)
    return True


def _rows(connection: Connection, table: Table) -> list[Any]:
    stored = [column for column in table.columns if column.computed is None]
    return [dict(row) for row in connection.execute(select(*stored).order_by(*table.primary_key)).mappings()]


# On SQLite, where making a table again from its own statements also restores its triggers, and resets our caches


def _read_sqlite(cursor: Cursor, namespace: str) -> Tables:
    schema = cursor.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid").fetchall()
    statements: dict[str, list[str]] = {}
    own = set(_lessons_own(namespace, [name for name, _ in schema]))
    for name, sql in schema:
        if name in own:
            statements.setdefault(name, []).append(sql)
    counts_ids = any(name == "sqlite_sequence" for name, _ in schema)
    last_ids = dict(cursor.execute("SELECT name, seq FROM sqlite_sequence")) if counts_ids else {}

    tables = {}
    for name, sql in statements.items():
        sql.sort(key=lambda statement: statement.startswith(("CREATE INDEX", "CREATE UNIQUE", "CREATE TRIGGER")))
        rows = []
        if sql[0].startswith("CREATE TABLE"):  # a view or a virtual table keeps its rows in other tables
            cursor.execute(f"SELECT {', '.join(_columns(cursor, name))} FROM {_quoted(name)}")
            columns = [column[0] for column in cursor.description]
            rows = [dict(zip(columns, row, strict=True)) for row in cursor]
        tables[name] = SavedTable(sql, rows, last_ids.get(name))
    return tables


def _restore_sqlite(cursor: Cursor, namespace: str, saved: Tables) -> bool:
    now = _read_sqlite(cursor, namespace)
    if now == saved:
        return False
    for name in _virtual_first(now):
        kind = "VIEW" if now[name].definition[0].startswith("CREATE VIEW") else "TABLE"
        cursor.execute(f"DROP {kind} IF EXISTS {_quoted(name)}")
    for name in _virtual_first(saved):
        (create, *_), rows, last_id, _ = saved[name]
        if cursor.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall():
            cursor.execute(f"DELETE FROM {_quoted(name)}")  # a virtual table has just made it
        else:
            cursor.execute(create)
        if rows:
            columns = _columns(cursor, name)
            marks = ", ".join("?" * len(columns))
            values = [tuple(row.values()) for row in rows]
            cursor.executemany(f"INSERT INTO {_quoted(name)} ({', '.join(columns)}) VALUES ({marks})", values)
        if last_id is not None:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = ?", (name,))
            cursor.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, last_id))
    for table in saved.values():
        for statement in table.definition[1:]:
            cursor.execute(statement)
    return True


def _virtual_first(tables: Tables) -> list[str]:
    return sorted(tables, key=lambda name: not tables[name].definition[0].startswith("CREATE VIRTUAL"))


def _columns(cursor: Cursor, table: str) -> list[str]:
    """Return the quoted names of a table's columns, without the generated ones."""
    return [_quoted(name) for (name,) in cursor.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
