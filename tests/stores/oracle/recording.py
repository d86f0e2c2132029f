"""Stand-ins for the driver. They record each call and give scripted replies. They run no SQL."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

import oracledb
from langchain_core.embeddings import Embeddings
from oracledb.errors import _Error
from sqlalchemy.dialects.oracle.base import RESERVED_WORDS

PASSWORD = "s3cret-Word"
URL = f"oracle://course:{PASSWORD}@db.invalid:1521/FREEPDB1"  # the driver is replaced, so this is never looked up


def failure(message):
    """A driver error. Tests choose the code; the words after it are their own, not Oracle's."""
    number = int(message[4:9]) if message.startswith("ORA-") else 0
    return oracledb.DatabaseError(_Error(message, code=number))


def squeeze(sql):
    return " ".join(sql.split())


@dataclass
class Clob:
    text: str
    connection: Any = field(default=None, compare=False)


@dataclass
class Call:
    sql: str  # or COMMIT, ROLLBACK or RELEASE
    rows: list[dict[str, Any]] = field(default_factory=list)  # the binds, once for each row
    types: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    fetch_handler: Any = None
    time_limit: int = 0

    @property
    def binds(self):
        (only,) = self.rows
        return only


@dataclass
class Reply:
    pattern: str
    rows: Any = ()  # tuples; or dicts, whose keys name the columns
    rowcount: int = 1
    error: Exception | None = None
    times: float = float("inf")
    skip: int = 0


class Recorder:
    def __init__(self):
        self.calls = []
        self.version = "23.26.2.0.0"
        self.dimensions = 3
        self.borrowed = 0
        self.pool_arguments = {}
        self._replies = []
        self.reply("", rowcount=1)
        self.reply("^UPDATE .* SET embedding", rowcount=0)
        self.reply("current_schema", [("COURSE",)])
        self.reply("SELECT 1.1 FROM DUAL", [("1.1",)])
        self.reply("local_transaction_id", error=failure("ORA-01031: scripted"))
        self.reply(r"SELECT count\(\*\)", [(0,)])

    def reply(self, pattern, rows=(), **details):
        """Script the reply to statements that match `pattern`. The newest script wins."""
        self._replies.insert(0, Reply(pattern, rows, **details))

    def fail(self, pattern, message, **details):
        self.reply(pattern, error=failure(message), **details)

    def record(self, call):
        self.calls.append(call)
        for reply in self._replies:
            if reply.times > 0 and re.search(reply.pattern, call.sql):
                if reply.skip:
                    reply.skip -= 1
                    continue
                reply.times -= 1
                if reply.error:
                    raise reply.error
                return reply

    def sent(self, pattern):
        return [call for call in self.calls if re.search(pattern, call.sql)]

    def one(self, pattern):
        (call,) = self.sent(pattern)
        return call

    def verbs(self):
        """The first word of each call that matters to a transaction. Taking a user's lock is LOCK."""
        calls = [call.sql for call in self.calls if call.sql != "RELEASE"]
        return ["LOCK" if sql.startswith("SELECT bucket") else sql.split()[0] for sql in calls]

    def connect(self, **arguments):
        return Connection(self)

    def create_pool(self, **arguments):
        self.pool_arguments = arguments
        return Pool(self)


class Pool(oracledb.ConnectionPool):
    def __init__(self, recorder):
        self.recorder = recorder
        self.closed = False

    def acquire(self):
        return Connection(self.recorder)

    def close(self, force=False):
        self.closed = True


class Connection(oracledb.Connection):
    _impl = None
    thin = True
    max_identifier_length = 128
    call_timeout = 1
    outputtypehandler = None
    version = property(lambda self: self.recorder.version)

    def __init__(self, recorder):
        self.recorder = recorder
        recorder.borrowed += 1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def cursor(self):
        return Cursor(self)

    def createlob(self, type, text):
        assert type is oracledb.DB_TYPE_CLOB
        return Clob(text, self)

    def commit(self):
        self.recorder.record(Call("COMMIT"))

    def rollback(self):
        self.recorder.record(Call("ROLLBACK"))

    def close(self):
        self.recorder.borrowed -= 1
        self.recorder.record(Call("RELEASE"))


class Cursor:
    arraysize = 100
    outputtypehandler = None
    description = None

    def __init__(self, connection):
        self.connection = connection
        self._types = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        pass

    def var(self, type, *_, **__):
        return SimpleNamespace(type=type, values=[[1]])  # as RETURNING fills it

    def setinputsizes(self, **types):
        self._types = types

    def execute(self, sql, binds=None, **named):
        self.executemany(sql, [dict(binds or named)])

    def executemany(self, sql, rows, **options):
        for binds in rows:
            check_binds(sql, binds, self._types)
            assert all(value.connection is self.connection for value in binds.values() if isinstance(value, Clob))
        recorder = self.connection.recorder
        handler = self.outputtypehandler or self.connection.outputtypehandler
        types, self._types = self._types, {}
        reply = recorder.record(Call(squeeze(sql), rows, types, options, handler, self.connection.call_timeout))
        self._counts = [reply.rowcount] * len(rows) if options.get("arraydmlrowcounts") else None
        self.rowcount = reply.rowcount
        self._rows = [tuple(map(as_fetched, row.values() if isinstance(row, dict) else row)) for row in reply.rows]
        if sql.split()[0].upper() == "SELECT":
            self.description = [Column(name, recorder.dimensions) for name in _column_names(sql, reply.rows)]

    def getarraydmlrowcounts(self):
        return self._counts

    def fetchall(self):
        rows, self._rows = self._rows, []
        return rows

    def fetchone(self):
        return self._rows.pop(0) if self._rows else None


class Column(tuple):
    def __new__(cls, name, dimensions):
        column = super().__new__(cls, (name.upper(), None, None, None, None, None, None))  # Oracle's case
        column.vector_dimensions = dimensions
        return column


def as_fetched(value):
    """A value as the real driver gives it: each number in a JSON column is a `Decimal`."""
    if isinstance(value, dict | list):
        return json.loads(json.dumps(value, default=float), parse_int=Decimal, parse_float=Decimal)
    return value


def _column_names(sql, rows):
    if rows and isinstance(rows[0], dict):
        return list(rows[0])
    selected = re.split(r"\sFROM\s", sql, flags=re.IGNORECASE)[0]
    return [re.findall(r"\w+", column)[-1] for column in re.sub(r"\([^()]*\)", "", selected).split(",")]


def check_binds(sql, binds, types):
    """What the driver or the server would refuse: a missing bind, a spare one, a reserved name, a final semicolon."""
    names = set(re.findall(r":(\w+)", re.sub(r"'[^']*'", "", sql)))
    assert names == set(binds) and names >= set(types), f"{sql} was given {list(binds)}"
    assert not {name.upper() for name in names} & RESERVED_WORDS
    assert not sql.rstrip().endswith(";") or sql.split()[0].lower() == "begin"


class CountingEmbeddings(Embeddings):
    """Every text is the vector (3, 4, 0)."""

    def __init__(self):
        self.seen = []

    def embed_documents(self, texts):
        self.seen += texts
        return [[3.0, 4.0, 0.0] for _ in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def key(user, id):
    """The primary key of a user's document."""
    return hashlib.sha256(json.dumps([user, id]).encode()).digest()[:8]
