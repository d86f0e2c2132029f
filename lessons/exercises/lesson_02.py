"""Checks, hints and solutions for lesson 02. Try the exercises before you read on."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

from sqlalchemy import Column, Engine, Index, MetaData, String, Table, Text, insert, select

from helpers.course.building import solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtMost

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


# Two indexes for four queries


def choose_indexes() -> list[list[str]]:
    # The first also narrows any query on user_id to one user's rows. The rare query on tool would read every row.
    return [["user_id", "id"], ["tool"]]


def indexes_for_the_commonest_two() -> list[list[str]]:
    return [["user_id", "id"], ["user_id", "thread_id"]]


def indexes_with_the_user_last() -> list[list[str]]:
    return [["id", "user_id"], ["tool"]]


def indexes_for_every_query() -> list[list[str]]:
    return [["user_id", "id"], ["user_id", "thread_id"], ["tool"]]


def indexes_for_threads() -> list[list[str]]:
    return [["user_id", "thread_id", "id"], ["tool", "seq"]]


# The columns that each query tests for equality, and its share of all queries
WORKLOAD = {("user_id", "id"): 0.50, ("user_id", "thread_id"): 0.30, ("user_id",): 0.15, ("tool",): 0.05}
CALL = {"id": "log_7", "user_id": "user7", "thread_id": "thread0", "tool": "tool7"}
FILL_LOG = """WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1999)
              INSERT INTO calls SELECT n, 'log_' || n, 'user' || (n % 100), 'thread' || (n / 500), 'tool' || (n % 40)
              FROM numbers"""
ROWS = "rows read for each query, on average"
INDEXES = "indexes"


def rows_read(engine: Engine, columns: tuple[str, ...]) -> int:
    """Ask SQLite which of a query's columns it finds through an index, and count the rows that match those."""
    where = " AND ".join(f"{name} = :{name}" for name in columns)
    [step] = fetch_rows(engine, f"EXPLAIN QUERY PLAN SELECT * FROM calls WHERE {where}", **CALL)
    narrowed = " AND ".join(f"{name} = :{name}" for name in re.findall(r"(\w+)=\?", step["detail"])) or "1 = 1"
    return len(fetch_rows(engine, f"SELECT seq FROM calls WHERE {narrowed}", **CALL))


def cost_of(answer: Callable, measure: str) -> float | str:
    chosen = answer()
    names = ["seq", *CALL]
    if not all(index and set(index) <= set(names) for index in chosen):
        return f"Return a list of indexes. Each is a list of columns, chosen from {', '.join(names)}."
    if measure == INDEXES:
        return len(chosen)
    indexes = [Index(f"index_{number}", *index) for number, index in enumerate(chosen)]
    log = Table("calls", MetaData(), *(Column(name, Text) for name in names), *indexes)
    with scratch_engine() as engine:
        log.create(engine)
        with engine.begin() as connection:
            connection.exec_driver_sql(FILL_LOG)
        return round(sum(share * rows_read(engine, columns) for columns, share in WORKLOAD.items()), 1)


CHOOSE_INDEXES = Exercise(
    solution=choose_indexes,
    wrong=[indexes_for_the_commonest_two, indexes_with_the_user_last, indexes_for_every_query],
    also_right=[indexes_for_threads],
    observe=cost_of,
    hint="A query with no index reads all 2,000 rows, so even a rare one adds much to the average. "
    "An index helps every query that tests its first column. Which column do three of the queries share?",
    cases=[
        Case(ROWS, expect=AtMost(20), why="reading is quick"),
        Case(INDEXES, expect=AtMost(2), why="writing is quick"),
    ],
)

PIECES = [CONVERSATION_TABLE, RECENT_MESSAGES, TOOL_LOG_TABLE]
EXERCISES = [CHOOSE_INDEXES]
