"""Checks, hints and solutions for lesson 02. Try the exercises before you read on."""

import json
import math
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from random import Random

import numpy as np
from sqlalchemy import Column, Engine, Index, MetaData, String, Table, Text, insert, select

from helpers.course.building import solution
from helpers.course.exercises import Case, Exercise

fetch_rows = solution("connection").fetch_rows
tables = solution("tables")


@contextmanager
def scratch_engine() -> Iterator[Engine]:
    engine = solution("connection").connect(":memory:")
    try:
        yield engine
    finally:
        engine.dispose()


def plan_of(answer: Callable, query: str) -> dict:
    """Create the student's table on SQLite, and say how a query on it would run."""
    with scratch_engine() as engine:
        for name in ("messages", "calls"):  # two tables, so that an index with a fixed name is refused
            answer(name).create(engine)
        plan = " ".join(row["detail"] for row in fetch_rows(engine, f"EXPLAIN QUERY PLAN {query}"))
    return {"index finds": sorted(re.findall(r"(\w+)=\?", plan)), "sorts afterwards": "TEMP B-TREE" in plan}


def found_by(*columns: str) -> dict:
    return {"index finds": sorted(columns), "sorts afterwards": False}


def altered(describe: Callable, *indexes: str, prefixed: bool = True, **types: String) -> Callable:
    """Return another answer: the same table with other indexes, each given as "a b c", or other column types."""

    def answer(name: str) -> Table:
        columns = [
            Column(old.name, types.get(old.name, old.type), nullable=old.nullable, primary_key=old.primary_key)
            for old in describe(name).columns
        ]
        prefix = name if prefixed else "my"
        others = [Index(f"{prefix}_{number}", *index.split()) for number, index in enumerate(indexes)]
        return Table(name, MetaData(), *columns, *others)

    return answer


# conversation_table

CONVERSATION_TABLE = Exercise(
    solution=tables.conversation_table,
    wrong=[
        altered(tables.conversation_table, "user_id thread_id seq"),
        altered(tables.conversation_table, "seq user_id thread_id", "user_id summary_id"),
        altered(tables.conversation_table, "user_id thread_id created_at", "user_id summary_id"),
        altered(tables.conversation_table, "user_id thread_id seq", "user_id summary_id", prefixed=False),
    ],
    also_right=[altered(tables.conversation_table, "thread_id user_id seq", "summary_id user_id seq")],
    observe=plan_of,
    hint='An index looks like Index(f"{name}_THREAD_IX", "first_column", "second_column"). '
    "The columns that a query tests for equality go first, and the one that it sorts by goes last.",
    cases=[
        Case(
            "SELECT * FROM messages WHERE user_id = 'ana' AND thread_id = 'plumes' ORDER BY seq",
            expect=found_by("user_id", "thread_id"),
            why="one thread, in order",
        ),
        Case(
            "SELECT * FROM messages WHERE user_id = 'ana' AND summary_id = 'sum_1'",
            expect=found_by("user_id", "summary_id"),
            why="the messages behind one summary",
        ),
    ],
)


# recent_messages


def recent_messages_of_any_user(engine: Engine, table: Table, user_id: str, thread_id: str, limit: int | None) -> list:
    query = select(table).where(table.c.thread_id == thread_id, table.c.summary_id.is_(None))
    return fetch_rows(engine, query.order_by(table.c.seq.desc()).limit(limit))[::-1]


def recent_messages_oldest(engine: Engine, table: Table, user_id: str, thread_id: str, limit: int | None) -> list:
    return tables.recent_messages(engine, table, user_id, thread_id)[:limit]


def recent_messages_with_like(engine: Engine, table: Table, user_id: str, thread_id: str, limit: int | None) -> list:
    query = select(table).where(table.c.user_id.like(user_id), table.c.thread_id.like(thread_id))
    query = query.where(table.c.summary_id.is_(None))
    return fetch_rows(engine, query.order_by(table.c.seq.desc()).limit(limit))[::-1]


def recent_messages_pasted(engine: Engine, table: Table, user_id: str, thread_id: str, limit: int | None) -> list:
    where = f"user_id = '{user_id}' AND thread_id = '{thread_id}' AND summary_id IS NULL"
    return fetch_rows(engine, f"SELECT * FROM {table.name} WHERE {where} ORDER BY seq DESC")[:limit][::-1]


def recent_messages_by_keywords(engine: Engine, table: Table, user_id: str, thread_id: str, limit: int | None) -> list:
    query = table.select().filter_by(user_id=user_id, thread_id=thread_id, summary_id=None)
    return sorted(fetch_rows(engine, query.order_by(-table.c.seq).limit(limit)), key=lambda row: row["seq"])


MESSAGES = [
    ("ana", "plumes", "summarised", "sum_1"),
    ("ana", "plumes", "first", None),
    ("ana", "plumes", "second", None),
    ("ana", "thesis", "in another thread", None),
    ("ben", "budget", "Ben's salary", None),
    ("ana", "plumes", "third", None),
    ("o'neil", "budget", "O'Neil's budget", None),
]


def contents_read(answer: Callable, user_id: str, thread_id: str, limit: int | None) -> list[str] | str:
    with scratch_engine() as engine:
        table = tables.create_table(engine, tables.conversation_table("messages"))
        fields = ("user_id", "thread_id", "content", "summary_id")
        with engine.begin() as connection:
            connection.execute(insert(table).values(role="user"), [dict(zip(fields, m, strict=True)) for m in MESSAGES])
        rows = answer(engine, table, user_id, thread_id, limit)
    if not isinstance(rows, list) or any(set(row) != set(table.columns.keys()) for row in rows):
        return "Return a list of dicts with every column, as fetch_rows(engine, select(table)) does."
    return [row["content"] for row in rows]


def some_thread(random: Random) -> tuple[str, str, int | None]:
    user_id, thread_id, *_ = random.choice(MESSAGES)
    return user_id, thread_id, random.choice([None, 1, 2, 3, 9])


RECENT_MESSAGES = Exercise(
    solution=tables.recent_messages,
    wrong=[recent_messages_of_any_user, recent_messages_oldest, recent_messages_with_like, recent_messages_pasted],
    also_right=[recent_messages_by_keywords],
    observe=contents_read,
    generate=some_thread,
    hint="Give .where() three conditions, one of them with .is_(None). Add .order_by(table.c.seq.desc()).limit(limit), "
    "pass the query to fetch_rows, and reverse the list with [::-1].",
    cases=[
        Case("ana", "plumes", 2, expect=["second", "third"], why="the contents of the newest two, oldest first"),
        Case("ana", "plumes", None, expect=["first", "second", "third"], why="no limit, and no summarised message"),
        Case("o'neil", "budget", 5, expect=["O'Neil's budget"], why="Ben has a thread of the same name"),
        Case("%", "budget", 5, expect=[], why="a name is not a pattern"),
        Case("ana", "plumes", 0, expect=[], why="a limit of 0"),
    ],
)


# tool_log_table


def described(answer: Callable, looking_at: str) -> dict:
    """Describe some of the table's columns, or the plan of a query."""
    if looking_at.startswith("SELECT"):
        return plan_of(answer, looking_at)
    columns = answer("calls").columns
    return {name: kind_of(columns[name]) if name in columns else "missing" for name in looking_at.split(", ")}


def kind_of(column: Column) -> str:
    kind = repr(column.type)
    if isinstance(column.type, Text):
        kind = "Text"
    elif isinstance(column.type, String) and 64 <= (column.type.length or 0) <= 1000:
        kind = "String(64 to 1000)"
    return kind if column.nullable else f"{kind}, required"


NAMES = ["id", "user_id", "thread_id", "tool"]

TOOL_LOG_TABLE = Exercise(
    solution=tables.tool_log_table,
    wrong=[
        altered(tables.tool_log_table, "user_id id", result=String(255)),
        altered(tables.tool_log_table, "user_id id", user_id=Text()),
        altered(tables.tool_log_table, "user_id thread_id"),
    ],
    also_right=[altered(tables.tool_log_table, "id user_id", id=String(255))],
    observe=described,
    hint="Follow conversation_table. A name is Column(..., String(255), nullable=False), and long text is "
    "Column(..., Text). End with return Table(name, MetaData(), *columns, Index(...)).",
    cases=[
        Case("arguments, result", expect={"arguments": "Text", "result": "Text"}, why="text of any length, or none"),
        Case(", ".join(NAMES), expect=dict.fromkeys(NAMES, "String(64 to 1000), required"), why="short names"),
        Case(
            "SELECT * FROM calls WHERE user_id = 'ana' AND id = 'log_1'",
            expect=found_by("user_id", "id"),
            why="one call, by its id",
        ),
    ],
)


# Reading an Oracle plan


def full_scans(steps: list[dict]) -> list[str]:
    scans = [step for step in steps if step["operation"] == "TABLE ACCESS" and step["options"] == "FULL"]
    return [step["object_name"] for step in scans]


def full_scans_of_indexes_too(steps: list[dict]) -> list[str]:
    return [step["object_name"] for step in steps if "FULL" in (step["options"] or "")]


def full_scans_as_any_table_access(steps: list[dict]) -> list[str]:
    return [step["object_name"] for step in steps if step["operation"] == "TABLE ACCESS"]


def full_scans_by_options_alone(steps: list[dict]) -> list[str]:
    return [step["object_name"] for step in steps if step["options"] == "FULL"]


def step(operation: str, options: str | None = None, object_name: str | None = None) -> dict:
    """Return a made-up step, with names from Oracle's PLAN_TABLE reference. No server produced it."""
    return {"operation": operation, "options": options, "object_name": object_name}


SELECT = step("SELECT STATEMENT")
SORT = step("SORT", "ORDER BY")
SCAN = step("TABLE ACCESS", "FULL", "MESSAGES")
BY_ROWID = step("TABLE ACCESS", "BY INDEX ROWID", "MESSAGES")
RANGE_SCAN = step("INDEX", "RANGE SCAN", "MESSAGES_IX")
INDEX_SCAN = step("INDEX", "FULL SCAN", "MESSAGES_IX")


def some_steps(random: Random) -> tuple[list[dict]]:
    other_scan = step("TABLE ACCESS", "FULL", f"TABLE_{random.randrange(100)}")
    return ([SELECT, *random.sample([SORT, SCAN, other_scan, BY_ROWID, RANGE_SCAN, INDEX_SCAN], 3)],)


FULL_SCANS = Exercise(
    solution=full_scans,
    wrong=[full_scans_of_indexes_too, full_scans_as_any_table_access],
    also_right=[full_scans_by_options_alone],
    generate=some_steps,
    hint='Keep the steps whose operation is "TABLE ACCESS" and whose options are exactly "FULL".',
    cases=[
        Case([SELECT, SORT, SCAN], expect=["MESSAGES"], why="a full scan, then a sort"),
        Case([SELECT, BY_ROWID, RANGE_SCAN], expect=[], why="rows that are found through an index"),
        Case([SELECT, INDEX_SCAN], expect=[], why="an index is not a table"),
    ],
)


# The nearest vectors


def nearest_notes(vectors: dict[str, list[float]], target: list[float], k: int) -> list[str]:
    def distance(note: str) -> float:
        a = np.array(vectors[note])
        b = np.array(target)
        return 1 - a @ b / (np.linalg.norm(a) * np.linalg.norm(b))

    return sorted(vectors, key=distance)[:k]


def nearest_notes_by_dot_product(vectors: dict[str, list[float]], target: list[float], k: int) -> list[str]:
    return sorted(vectors, key=lambda note: 1 - np.array(vectors[note]) @ target)[:k]


def nearest_notes_by_euclidean_distance(vectors: dict[str, list[float]], target: list[float], k: int) -> list[str]:
    return sorted(vectors, key=lambda note: math.dist(vectors[note], target))[:k]


def nearest_notes_scaled_first(vectors: dict[str, list[float]], target: list[float], k: int) -> list[str]:
    scaled = {note: np.array(vector) / np.linalg.norm(vector) for note, vector in vectors.items()}
    return sorted(scaled, key=lambda note: scaled[note] @ target, reverse=True)[:k]


def some_vectors(random: Random) -> tuple[dict[str, list[float]], list[float], int]:
    dimensions = random.randint(2, 4)

    def vector() -> list[float]:
        length = random.choice([1, 10])
        return [round(length * random.uniform(-1, 1), 4) for _ in range(dimensions)]

    return {name: vector() for name in "abcde"}, vector(), random.randint(1, 6)


NOTES = {"thesis": [0.0, 0.1, 0.9], "haze": [0.2, 0.9, 0.0], "ocean": [0.9, 0.1, 0.0]}

NEAREST_NOTES = Exercise(
    solution=nearest_notes,
    wrong=[nearest_notes_by_dot_product, nearest_notes_by_euclidean_distance],
    also_right=[nearest_notes_scaled_first],
    generate=some_vectors,
    hint="Sort the names by cosine distance, smallest first. Dividing by both lengths leaves only the direction.",
    cases=[
        Case(NOTES, [1.0, 0.2, 0.0], 2, expect=["ocean", "haze"], why="nearest first"),
        Case({"long": [9.0, 9.0], "short": [0.1, 0.0]}, [1.0, 0.0], 1, expect=["short"], why="length is no advantage"),
        Case({"close": [1.0, 0.5], "far": [9.0, 0.0]}, [1.0, 0.0], 1, expect=["far"], why="only the angle counts"),
        Case({}, [1.0, 0.0], 3, expect=[], why="an empty memory"),
    ],
)


# A JSON filter


def json_filter(wanted: dict[str, str]) -> tuple[str, dict[str, str]]:
    conditions = []
    binds = {}
    for number, (key, value) in enumerate(wanted.items()):
        if not key.isidentifier():
            raise ValueError(f"{key!r} cannot be a key of a filter. Use letters, digits and underscores.")
        conditions.append(f"JSON_VALUE(metadata, '$.{key}') = :value{number}")
        binds[f"value{number}"] = value
    return " AND ".join(conditions), binds


def json_filter_pasted(wanted: dict[str, str]) -> tuple[str, dict[str, str]]:
    json_filter(wanted)  # which checks the keys
    escaped = {key: value.replace("'", "''") for key, value in wanted.items()}
    return " AND ".join(f"JSON_VALUE(metadata, '$.{key}') = '{value}'" for key, value in escaped.items()), {}


def json_filter_with_like(wanted: dict[str, str]) -> tuple[str, dict[str, str]]:
    condition, binds = json_filter(wanted)
    return condition.replace(" = ", " LIKE "), binds


def json_filter_with_or(wanted: dict[str, str]) -> tuple[str, dict[str, str]]:
    condition, binds = json_filter(wanted)
    return condition.replace(" AND ", " OR "), binds


def json_filter_trusting_keys(wanted: dict[str, str]) -> tuple[str, dict[str, str]]:
    return " AND ".join(f"JSON_VALUE(metadata, '$.{key}') = :v_{key}" for key in wanted), {
        f"v_{key}": value for key, value in wanted.items()
    }


def json_filter_with_named_binds(wanted: dict[str, str]) -> tuple[str, dict[str, str]]:
    if not all(re.fullmatch(r"\w+", key) for key in wanted):
        raise ValueError("A key is not a plain name.")
    return json_filter_trusting_keys(wanted)


LABELLED = {
    "ocean": {"topic": "enceladus", "author": "ana"},
    "lakes": {"topic": "titan", "author": "ana"},
    "crater": {"topic": "mimas", "author": "o'neil"},
    "plumes": {"topic": "enceladus", "author": "o'neil"},
    "memo": {},
}


def filtered(answer: Callable, wanted: dict[str, str]) -> dict:
    """Run the condition on SQLite, which is given a function with the name of Oracle's."""
    condition, binds = answer(wanted)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.create_function("JSON_VALUE", 2, lambda column, path: json.loads(column).get(path[2:].strip('"')))
        connection.execute("CREATE TABLE notes (note, metadata)")
        connection.executemany("INSERT INTO notes VALUES (?, ?)", [(n, json.dumps(m)) for n, m in LABELLED.items()])
        rows = connection.execute(f"SELECT note FROM notes WHERE {condition} ORDER BY note", binds).fetchall()
    return {"finds": [note for (note,) in rows], "values are bound": set(wanted.values()) <= set(binds.values())}


def some_filter(random: Random) -> tuple[dict[str, str]]:
    values = {"topic": ["enceladus", "titan", "Titan", "mim_s"], "author": ["ana", "o'neil", "%"]}
    return ({key: random.choice(values[key]) for key in random.sample(list(values), random.randint(1, 2))},)


def finds(*notes: str) -> dict:
    return {"finds": list(notes), "values are bound": True}


JSON_FILTER = Exercise(
    solution=json_filter,
    wrong=[json_filter_with_like, json_filter_pasted, json_filter_with_or, json_filter_trusting_keys],
    also_right=[json_filter_with_named_binds],
    observe=filtered,
    generate=some_filter,
    hint="For each key, write JSON_VALUE(metadata, '$.key') = :value0, with a new number each time, and put the value "
    "in the dictionary under that name. Join the conditions with AND. key.isidentifier() tests a key.",
    cases=[
        Case({"topic": "enceladus"}, expect=finds("ocean", "plumes"), why="one condition"),
        Case({"topic": "enceladus", "author": "o'neil"}, expect=finds("plumes"), why="every condition must hold"),
        Case({"topic": "%"}, expect=finds(), why="a value is not a pattern"),
        Case({"topic') OR ('1": "1"}, expect=ValueError, why="a key that holds SQL"),
    ],
)

PIECES = [CONVERSATION_TABLE, RECENT_MESSAGES, TOOL_LOG_TABLE]
EXERCISES = [FULL_SCANS, NEAREST_NOTES, JSON_FILTER]
