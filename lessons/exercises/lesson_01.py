"""Checks, hints and solutions for lesson 01. Try the exercises before you read on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from typing import Any
from urllib.parse import quote

from sqlalchemy import Engine, column, create_engine, event, select, table, text
from sqlalchemy.exc import IntegrityError

from helpers.course.building import solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtMost

connect = solution("connection").connect
fetch_rows = solution("connection").fetch_rows
write_all = solution("connection").write_all

NOTES = [("ana", "Titan has lakes."), ("ana", "Enceladus has plumes."), ("o'neil", "Mimas has a crater.")]
INSERT = text("INSERT INTO notes VALUES (:user_id, :note)")


@contextmanager
def scratch_engine() -> Iterator[Engine]:
    engine = connect(":memory:")
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE notes (user_id TEXT NOT NULL, note TEXT NOT NULL)"))
        connection.execute(INSERT, [{"user_id": user_id, "note": note} for user_id, note in NOTES])
    try:
        yield engine
    finally:
        engine.dispose()


def watch_binds(engine: Engine) -> list[Any]:
    """Return a list that gains each value that reaches the driver as a bind variable."""
    values: list[Any] = []

    def note(parameters: Any, **_: Any) -> None:
        values.extend(parameters.values() if isinstance(parameters, dict) else parameters)

    event.listen(engine, "before_cursor_execute", note, named=True)
    return values


def some_user(random: Random) -> tuple[str]:
    odd_name = random.choice(["ANA", "an", "o'neil", ""]) + random.choice(["", "%", "_", "' --", '" OR "1', ":note"])
    return (random.choice(["ana", "o'neil", odd_name]),)


# connect


def connect_without_the_login(url: str) -> Engine:
    return create_engine("oracle+oracledb://") if url.startswith("oracle://") else connect(url)


def connect_always_in_memory(url: str) -> Engine:
    return connect(url if url.startswith("oracle://") else ":memory:")


def connect_with_a_sqlite_url(url: str) -> Engine:
    return connect(url) if url.startswith("oracle://") else create_engine(f"sqlite:///{url}")


class NotConnectingError(Exception):
    """Stops the engine just before it calls the driver, so that no server is needed."""


def would_open(answer: Callable, url: str) -> dict:
    engine = answer(url)
    if engine.name == "sqlite":
        return {"driver": "sqlite3", "file": engine.url.database}
    found = {"driver": engine.driver}

    def stop(cparams: dict, **_: Any) -> None:
        found.update({name: cparams.get(name) for name in ("user", "password", "dsn")})
        raise NotConnectingError

    event.listen(engine, "do_connect", stop, named=True)
    with suppress(NotConnectingError):
        engine.connect()
    return found


def some_url(random: Random) -> tuple[str]:
    number = random.randrange(1000)
    password = quote("".join(random.sample("ab12@/:%", 5)), safe="")
    return (random.choice([f"notes_{number}.db", f"oracle://user{number}:{password}@localhost:1521/FREEPDB1"]),)


ORACLE = {"driver": "oracledb", "user": "ana", "password": "example", "dsn": "localhost:1521/FREEPDB1"}

CONNECT = Exercise(
    solution=connect,
    wrong=[connect_without_the_login, connect_always_in_memory],
    also_right=[connect_with_a_sqlite_url],
    observe=would_open,
    generate=some_url,
    hint="Each gap is one line that returns create_engine(...). Oracle's needs connect_args=arguments. "
    'For SQLite, put the path after "sqlite:///".',
    cases=[
        Case("oracle://ana:example@localhost:1521/FREEPDB1", expect=ORACLE, why="what the engine would open"),
        Case("ana.db", expect={"driver": "sqlite3", "file": "ana.db"}, why="a SQLite file"),
    ],
)


# fetch_rows


def fetch_rows_as_tuples(engine: Engine, statement: Any, **binds: Any) -> list:
    return [tuple(row.values()) for row in fetch_rows(engine, statement, **binds)]


def fetch_rows_pasted(engine: Engine, statement: Any, **binds: Any) -> list[dict]:
    for name, value in binds.items():
        statement = statement.replace(f":{name}", repr(value))
    return fetch_rows(engine, statement)


def fetch_rows_of_text_only(engine: Engine, statement: Any, **binds: Any) -> list[dict]:
    statement = text(statement) if isinstance(statement, str) else statement
    return fetch_rows(engine, statement.bindparams(**binds))


def fetch_rows_with_asdict(engine: Engine, statement: Any, **binds: Any) -> list[dict]:
    statement = text(statement) if isinstance(statement, str) else statement
    with engine.begin() as connection:
        return [row._asdict() for row in connection.execute(statement, binds)]


def rows_fetched(answer: Callable, user_id: str, as_text: bool = True) -> dict | str:
    with scratch_engine() as engine:
        bound = watch_binds(engine)
        if as_text:
            rows = answer(engine, "SELECT note FROM notes WHERE user_id = :user_id ORDER BY note", user_id=user_id)
        else:
            rows = answer(engine, select(table("notes", column("note"))).where(column("user_id") == user_id))
    if not isinstance(rows, list):
        return f"a {type(rows).__name__}, and not a list"
    if rows and not isinstance(rows[0], dict):
        return f"Each row is a {type(rows[0]).__name__}. Use .mappings(), and make a dict of each row."
    return {"rows": rows, "the value is bound": user_id in bound}


def fetched(*notes: str) -> dict:
    return {"rows": [{"note": note} for note in notes], "the value is bound": True}


FETCH_ROWS = Exercise(
    solution=fetch_rows,
    wrong=[fetch_rows_as_tuples, fetch_rows_pasted, fetch_rows_of_text_only],
    also_right=[fetch_rows_with_asdict],
    observe=rows_fetched,
    generate=some_user,
    hint="Inside `with engine.connect() as connection:`, call connection.execute(statement, binds). "
    "Then apply dict() to each row of the result's .mappings().",
    cases=[
        Case("ana", expect=fetched("Enceladus has plumes.", "Titan has lakes."), why="a query for one user's notes"),
        Case("ben", expect=fetched(), why="no rows"),
        Case("o'neil", expect=fetched("Mimas has a crater."), why="an apostrophe"),
        Case("o'neil", False, expect=fetched("Mimas has a crater."), why="a query built in Python, as in lesson 02"),
    ],
)


# write_all


def write_all_committing_each(engine: Engine, statements: list) -> None:
    for statement in statements:
        write_all(engine, [statement])


def write_all_without_a_commit(engine: Engine, statements: list) -> None:
    with engine.connect() as connection:
        for statement in statements:
            connection.execute(statement)


def write_all_hiding_the_error(engine: Engine, statements: list) -> None:
    with suppress(IntegrityError):
        write_all(engine, statements)


def write_all_with_its_own_commit(engine: Engine, statements: list) -> None:
    with engine.connect() as connection:
        for statement in statements:
            connection.execute(statement)
        connection.commit()


def notes_afterwards(answer: Callable, new_notes: list[str | None]) -> dict:
    statements = [text("DELETE FROM notes WHERE user_id = 'ana'")]
    statements += [INSERT.bindparams(user_id="ana", note=note) for note in new_notes]
    with scratch_engine() as engine:
        try:
            answer(engine, statements)
            raised = False
        except IntegrityError:
            raised = True
        rows = fetch_rows(engine, "SELECT note FROM notes WHERE user_id = 'ana' ORDER BY note")
        return {"Ana's notes": [row["note"] for row in rows], "raised": raised}


def some_notes(random: Random) -> tuple[list[str | None]]:
    return (random.sample(["Rhea is icy.", "Dione has cliffs.", "Phoebe is dark.", None], random.randint(0, 3)),)


WRITE_ALL = Exercise(
    solution=write_all,
    wrong=[write_all_committing_each, write_all_without_a_commit, write_all_hiding_the_error],
    also_right=[write_all_with_its_own_commit],
    observe=notes_afterwards,
    generate=some_notes,
    hint="Open one `with engine.begin() as connection:` block. Inside it, loop over the statements, and pass each "
    "to connection.execute. Do not catch the error.",
    cases=[
        Case(
            ["Rhea is icy."],
            expect={"Ana's notes": ["Rhea is icy."], "raised": False},
            why="a DELETE of Ana's notes, then an INSERT for each new one",
        ),
        Case(
            ["Rhea is icy.", None],
            expect={"Ana's notes": ["Enceladus has plumes.", "Titan has lakes."], "raised": True},
            why="the table refuses None, and nothing is lost",
        ),
    ],
)


# Where each transaction ends


def plan_transactions(messages: list[dict]) -> list[list[dict]]:
    groups: list[list[dict]] = []
    exchanges = 0
    for message in messages:
        if message["role"] == "user":
            if exchanges % 5 == 0:  # five exchanges have at most 20 messages
                groups.append([])
            exchanges += 1
        groups[-1].append(message)
    return groups


def plan_one_transaction(messages: list[dict]) -> list[list[dict]]:
    return [messages]


def plan_one_for_each_message(messages: list[dict]) -> list[list[dict]]:
    return [[message] for message in messages]


def plan_groups_of_twenty(messages: list[dict]) -> list[list[dict]]:
    return [messages[start : start + 20] for start in range(0, len(messages), 20)]


def plan_nothing(messages: list[dict]) -> list[list[dict]]:
    return []


def plan_by_size(messages: list[dict]) -> list[list[dict]]:
    groups: list[list[dict]] = [[]]
    for message in messages:
        if message["role"] == "user" and len(groups[-1]) >= 18:
            groups.append([])
        groups[-1].append(message)
    return groups


def made_up_chat(random: Random) -> list[dict]:
    """Return 60 exchanges. Each has the user's message, up to two results of tools, and the answer."""
    roles = []
    for _ in range(60):
        roles += ["user", *["tool"] * random.randint(0, 2), "assistant"]
    return [{"role": role, "content": f"Message {number}"} for number, role in enumerate(roles)]


COMMITS = "commits"
LOST = "messages that a crash can undo"
SPLIT = "exchanges that a crash can cut in half"


def worst_of_five_chats(answer: Callable, measure: str) -> int | str:
    figures = []
    for seed in range(5):
        chat = made_up_chat(Random(seed))
        groups = [group for group in answer(list(chat)) if group]
        if [message for group in groups for message in group] != chat:
            return "Return a list of lists that holds each message once, in its order."
        splits = sum(group[0]["role"] != "user" for group in groups)
        figures.append({COMMITS: len(groups), LOST: max(map(len, groups)), SPLIT: splits}[measure])
    return max(figures)


PLAN_TRANSACTIONS = Exercise(
    solution=plan_transactions,
    wrong=[plan_groups_of_twenty, plan_one_transaction, plan_one_for_each_message, plan_nothing],
    also_right=[plan_by_size],
    observe=worst_of_five_chats,
    hint='Go through the messages, and add each to the last group. Start a new group only at a "user" message, and '
    "only when the last group is large enough. About 180 messages must fit in 15 groups.",
    cases=[
        Case(SPLIT, expect=0, why="no message is stored without its answer"),
        Case(COMMITS, expect=AtMost(15), why="the import is quick"),
        Case(LOST, expect=AtMost(25), why="little has to be done again"),
    ],
)

PIECES = [CONNECT, FETCH_ROWS, WRITE_ALL]
EXERCISES = [PLAN_TRANSACTIONS]
