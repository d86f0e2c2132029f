"""Checks, hints and solutions for lesson 06. Try the exercises before you read on."""

from collections.abc import Callable
from random import Random
from types import SimpleNamespace
from typing import Any

from sqlalchemy import insert, select

from helpers.course.building import scratch_stores, solution
from helpers.course.decisions.window import try_budgets
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost

context = solution("context")
connection = solution("connection")


def some_text(random: Random, longest: int) -> str:
    return "".join(random.choices("abcdef \n{}", k=random.randint(0, longest)))


# share_the_window


def share_the_window() -> dict[str, int]:
    return {"knowledge_base": 150, "personal": 55, "conversation": 115}


def giving(knowledge_base: int, personal: int, conversation: int) -> Callable:
    return lambda: {"knowledge_base": knowledge_base, "personal": personal, "conversation": conversation}


EXERCISES = [
    Exercise(
        solution=share_the_window,
        wrong=[giving(106, 106, 106), giving(0, 0, 320), giving(200, 100, 200)],
        also_right=[giving(200, 50, 70), giving(110, 70, 140)],
        observe=lambda answer, measure: try_budgets(answer())[measure],
        hint="For each practice question, find the part that holds its evidence most cheaply. Give each part what "
        "those questions need. A search does not always put the evidence first, so spend the rest where one more "
        "hit costs least.",
        cases=[
            Case("questions with evidence", expect=AtLeast(11), why="of 12 held-out questions"),
            Case("tokens", expect=AtMost(320), why="the three budgets together"),
        ],
    ),
]


# calculate_context_usage


def usage_capped_at_100(parts: dict[str, str], window: int) -> float:
    return min(100, context.calculate_context_usage(parts, window))


def usage_of_the_joined_text(parts: dict[str, str], window: int) -> float:
    return 100 * context.count_tokens("".join(parts.values())) / window


def usage_part_by_part(parts: dict[str, str], window: int) -> float:
    return sum(context.count_tokens(text) / window * 100 for text in parts.values())


# summarize_conversation


def compacting(answer: Callable, messages: list[str], keep_last: int) -> dict[str, Any]:
    """Compact a thread with a stand-in for the model, and report what it read and what became of the messages."""
    memory = solution("memory").MemoryManager(scratch_stores(), None, "")
    memory.write_conversational_memory([{"role": "user", "content": text} for text in messages], "chat")
    memory.write_conversational_memory([{"role": "user", "content": "In another thread."}], "other")
    sent = []

    def ask(messages: list[dict]) -> Any:
        sent.extend(message | {"content": message["content"].replace(ENDING, "...")} for message in messages)
        return SimpleNamespace(content="The gist.")

    memory.ask = ask
    summary_id = answer(memory, "chat", keep_last)
    stored = {hit.id: hit.text for hit in memory.stores.search("summary", "gist")}
    return {
        "sent": sent,
        "the returned id's summary": stored.get(summary_id, summary_id),
        "in the window": [row["content"] for row in memory.read_conversational_memory("chat")],
    }


ENDING = f"\n\n{context.SUMMARY_INSTRUCTION}"


def compacted(sent: str | None, left: list[str]) -> dict[str, Any]:
    messages = [{"role": "user", "content": f"{sent}..."}] if sent else []
    return {"sent": messages, "the returned id's summary": "The gist." if sent else None, "in the window": left}


def summarize_with(choose: Callable, role: str = "user") -> Callable:
    def summarize(memory: Any, thread_id: str, keep_last: int = 0) -> str | None:
        if not (older := choose(memory.read_conversational_memory(thread_id), keep_last)):
            return None
        reply = memory.ask([{"role": role, "content": context.transcript(older) + ENDING}])
        return context.write_summary(memory, reply.content, thread_id, older)

    return summarize


# expand_summary


def expanding(answer: Callable, rows: list[tuple[str, str | None, str]], summary_id: str) -> list[str]:
    """Store rows of (user, summary id, content), and expand a summary as Ana."""
    stores = scratch_stores("ana")
    memory = solution("memory").MemoryManager(stores, None, "")
    row = insert(stores.conversation).values(thread_id="chat", role="user")
    connection.write_all(stores.engine, [row.values(user_id=u, summary_id=s, content=c) for u, s, c in rows])
    with stores.engine.begin() as database:  # so that a query with no ORDER BY gets its rows in another order
        database.exec_driver_sql("PRAGMA reverse_unordered_selects = ON")
    return [row["content"] for row in answer(memory, summary_id)]


def expand_for_any_user(memory: Any, summary_id: str) -> list[dict]:
    table = memory.stores.conversation
    query = select(table).where(table.c.summary_id == summary_id).order_by(table.c.seq)
    return connection.fetch_rows(memory.stores.engine, query)


def expand_in_no_order(memory: Any, summary_id: str) -> list[dict]:
    query = select(memory.stores.conversation).filter_by(user_id=memory.stores.user_id, summary_id=summary_id)
    return connection.fetch_rows(memory.stores.engine, query)


def expand_and_sort(memory: Any, summary_id: str) -> list[dict]:
    return sorted(expand_in_no_order(memory, summary_id), key=lambda row: row["seq"])


def some_rows(random: Random) -> tuple[list[tuple[str, str | None, str]], str]:
    ids = ["sum_1", "sum_2", None]
    rows = [(random.choice(["ana", "ben"]), random.choice(ids), f"m{random.randint(0, 99)}") for _ in range(8)]
    return rows, random.choice(["sum_1", "sum_2"])


# offload


def pointer(left: int, end: int, log_id: str = "log_1") -> str:
    return f"\n[{left} more characters: call read_tool_log with log_id {log_id} and offset {end}]"


def offload_with_an_empty_last_page(result: str, log_id: str, size: int, offset: int = 0) -> str:
    page = result[offset : offset + size]
    return page + pointer(len(result) - offset - size, offset + size, log_id) if len(page) == size else page


def offload_forgetting_the_offset(result: str, log_id: str, size: int, offset: int = 0) -> str:
    return context.offload(result[offset:], log_id, size)


def offload_from_the_rest(result: str, log_id: str, size: int, offset: int = 0) -> str:
    rest = result[offset + size :]
    return result[offset:][:size] + (pointer(len(rest), offset + size, log_id) if rest else "")


PIECES = [
    Exercise(
        solution=context.calculate_context_usage,
        wrong=[usage_capped_at_100, usage_of_the_joined_text],
        also_right=[usage_part_by_part],
        hint="Add up count_tokens(text) for each text in parts.values(). Multiply by 100, and divide by the window.",
        generate=lambda random: ({name: some_text(random, 30) for name in "abc"}, random.randint(5, 50)),
        cases=[
            Case({"instructions": "Be brief", "request": "Why?"}, 10, expect=30, why="three tokens of ten"),
            Case({"a": "x", "b": "y"}, 8, expect=25, why="each part is counted by itself"),
            Case({"request": "Tell me more"}, 2, expect=150, why="a prompt can overflow"),
            Case({}, 10, expect=0, why="an empty prompt"),
        ],
    ),
    Exercise(
        solution=context.summarize_conversation,
        observe=compacting,
        wrong=[
            summarize_with(lambda rows, keep: rows[:-keep]),
            summarize_with(lambda rows, keep: rows[: len(rows) - keep]),
            summarize_with(lambda rows, keep: rows[: max(len(rows) - keep, 0)], role="system"),
        ],
        also_right=[summarize_with(lambda rows, keep: rows[:-keep] if keep else rows)],
        hint="Count the rows to replace first: len(rows) - keep_last, but never below 0. rows[:-0] is an empty list. "
        'Then pass [{"role": "user", "content": prompt}] to memory.ask, and return '
        "write_summary(memory, reply.content, thread_id, older).",
        generate=lambda random: (
            [f"m{n}" for n in random.sample(range(99), random.randint(0, 6))],
            random.randint(0, 5),
        ),
        cases=[
            Case(["A", "B", "C"], 1, expect=compacted("user: A\nuser: B", ["C"]), why="the newest stays"),
            Case(["A", "B"], 0, expect=compacted("user: A\nuser: B", []), why="keep none"),
            Case(["A", "B"], 3, expect=compacted(None, ["A", "B"]), why="too few, so the model is not asked"),
        ],
    ),
    Exercise(
        solution=context.expand_summary,
        observe=expanding,
        wrong=[expand_for_any_user, expand_in_no_order],
        also_right=[expand_and_sort],
        hint="Start from select(table).where(...), with table.c.user_id == memory.stores.user_id, and a condition on "
        "table.c.summary_id. Order by table.c.seq. Run it with fetch_rows(memory.stores.engine, query).",
        generate=some_rows,
        cases=[
            Case(
                [("ana", "sum_1", "Hi"), ("ana", "sum_1", "Bye"), ("ana", None, "New")],
                "sum_1",
                expect=["Hi", "Bye"],
                why="Ana's marked messages, oldest first",
            ),
            Case([("ben", "sum_2", "Secret")], "sum_2", expect=[], why="Ana cannot read Ben's"),
            Case([("ana", "sum_1", "Hi")], "x' OR '1'='1", expect=[], why="the id is a value, and never SQL"),
        ],
    ),
    Exercise(
        solution=context.offload,
        wrong=[offload_with_an_empty_last_page, offload_forgetting_the_offset],
        also_right=[offload_from_the_rest],
        hint="The page ends at offset + size. If that is less than len(result), add "
        "pointer.format(left=..., log_id=..., end=...).",
        generate=lambda random: (some_text(random, 20), "log_7", random.randint(1, 8), random.randint(0, 10)),
        cases=[
            Case("abcdefgh", "log_1", 3, 0, expect="abc" + pointer(5, 3), why="the first page"),
            Case("abcdefgh", "log_1", 3, 3, expect="def" + pointer(2, 6), why="the second page"),
            Case("abcdefgh", "log_1", 4, 4, expect="efgh", why="a full last page has no pointer"),
        ],
    ),
]
