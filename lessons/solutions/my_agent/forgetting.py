"""Deleting what a user asks the agent to forget. It is given to you, and lesson 07's tool calls it."""

from collections.abc import Callable

from sqlalchemy import delete, select

from .connection import fetch_rows, write_all
from .stores import StoreManager

Test = Callable[[str], bool]

MOST = 10_000  # texts of one store that are looked at


def forget(stores: StoreManager, is_unwanted: Test) -> int:
    """Delete each of this user's memories whose text passes the test, and return how many. Documents stay."""
    return _forget_vectors(stores, is_unwanted) + _forget_rows(stores, is_unwanted)


def _forget_vectors(stores: StoreManager, is_unwanted: Test) -> int:
    count = 0
    for kind in stores.vectors.keys() - {"knowledge_base", "toolbox"}:
        for hit in stores.search(kind, "anything", MOST):
            if not is_unwanted(hit.text):
                continue
            count += 1
            if kind == "summary":  # it keeps its id, which leads to the other messages behind it
                stores.vectors[kind].add_texts(["(forgotten)"], [hit.metadata], ids=[hit.id])
            else:
                stores.vectors[kind].delete([hit.id])
    return count


def _forget_rows(stores: StoreManager, is_unwanted: Test) -> int:
    messages, log = stores.conversation, stores.tool_log
    deletions = []
    latest_request_went: dict[str, bool] = {}  # by thread; its answer may repeat it in other words, and goes too
    for row in fetch_rows(stores.engine, select(messages).filter_by(user_id=stores.user_id).order_by("seq")):
        goes = is_unwanted(row["content"] or "")
        if row["role"] == "user":
            latest_request_went[row["thread_id"]] = goes
        if goes or latest_request_went.get(row["thread_id"]):
            deletions.append(delete(messages).filter_by(seq=row["seq"]))
    for row in fetch_rows(stores.engine, select(log).filter_by(user_id=stores.user_id)):
        if is_unwanted(f"{row['arguments']} {row['result']}"):
            deletions.append(delete(log).filter_by(seq=row["seq"]))
    write_all(stores.engine, deletions)
    return len(deletions)
