"""What rewinding a lesson sends to Oracle. The server's catalogue is stood in for by a table as SQLAlchemy reads it."""

import json
from array import array
from types import SimpleNamespace

import pytest
from sqlalchemy import Column, Index, MetaData, Table
from sqlalchemy.dialects.oracle import CLOB, JSON, RAW, VECTOR

from helpers.course.rewind import tables as rewind

METADATA = {"page": 3, "score": 0.1, "nested": [{"year": 2026}], "seen": True}
TABLE_DDL = 'CREATE TABLE "T_NOTES" ("ID" RAW(16), "TEXT" CLOB, "METADATA" JSON, "EMBEDDING" VECTOR(3, FLOAT32))'
INDEX_DDL = 'CREATE INDEX "T_NOTES_TEXT_IX" ON "T_NOTES" ("TEXT") INDEXTYPE IS "CTXSYS"."CONTEXT"'


def objects(changed_at):
    parts = [("TABLE", "T_NOTES"), ("INDEX", "T_NOTES_TEXT_IX")]
    return [
        {"table_name": "T_NOTES", "object_type": kind, "object_name": name, "last_ddl_time": changed_at}
        for kind, name in parts
    ]


@pytest.fixture
def catalogue(monkeypatch, recorder):
    """The names of the tables that exist."""
    names = ["t_notes"]

    def reflect(metadata, connection, only, resolve_fks):
        for name in only:
            columns = {"text": CLOB, "metadata": JSON, "embedding": VECTOR}
            key = Column("id", RAW(16), primary_key=True)
            Table(name, metadata, key, *map(Column, columns, columns.values()), Index("t_notes_text_ix", "text"))

    monkeypatch.setattr(MetaData, "reflect", reflect)
    monkeypatch.setattr(rewind, "inspect", lambda connection: SimpleNamespace(get_table_names=lambda: names))
    recorder.reply("FROM t_notes", [(b"key", "Ice floats.", METADATA, array("f", [1, 0, 0]))])
    recorder.reply("FROM user_objects", objects("noon"))
    recorder.reply("GET_DDL", [(INDEX_DDL,)])
    recorder.reply("GET_DDL", [(TABLE_DDL,)], times=1)
    return names


def test_numbers_in_json_are_written_back(oracle, recorder, catalogue):
    saved = rewind.copy_tables(oracle, {})
    recorder.reply("FROM t_notes", [])
    assert rewind.restore_tables(oracle, saved)
    assert recorder.one("^INSERT").binds["metadata"] == json.dumps(METADATA)


def test_a_dropped_table_is_made_again_by_oracles_own_statements(oracle, recorder, catalogue):
    saved = rewind.copy_tables(oracle, {})
    catalogue.clear()
    assert rewind.restore_tables(oracle, saved)
    create, insert, index = [call.sql for call in recorder.sent("^(CREATE|INSERT)")]
    assert (create, index) == (TABLE_DDL, INDEX_DDL) and insert.startswith("INSERT INTO t_notes")


def test_the_statements_are_read_again_only_after_a_table_has_changed(oracle, recorder, catalogue):
    saved = rewind.copy_tables(oracle, rewind.copy_tables(oracle, {}))
    assert len(recorder.sent("GET_DDL")) == 2
    recorder.reply("FROM user_objects", objects("one o'clock"))
    rewind.copy_tables(oracle, saved)
    assert len(recorder.sent("GET_DDL")) == 4
