"""The checks of my_agent/erasing.py. Run them with `python course.py assignment erasing`."""

from collections.abc import Callable

from checking import Database, expect, expect_error, generated, two_ids, yours
from hypothesis import example
from hypothesis import strategies as st
from sqlalchemy import insert

sizes = st.integers(1, 4)


def filled(users: list[str], threads: list[str], size: int) -> Database:
    """Return a database in which each thread of each user has `size` records in every store."""
    database = Database()
    for user in users:
        stores = database.stores(user)
        for thread in threads:
            owner = {"user_id": user, "thread_id": thread}
            with database.engine.begin() as connection:
                for number in range(size):
                    summary_id = stores.make_id("summary", f"{thread} 0") if number else None
                    message = {"role": "user", "content": f"Message {number}", "summary_id": summary_id}
                    call = {"id": f"log_{number}", "tool": "search", "arguments": "{}", "result": "Found."}
                    connection.execute(insert(stores.conversation), owner | message)
                    connection.execute(insert(stores.tool_log), owner | call)
                    for kind in stores.vectors:
                        stores.add(kind, f"{thread} {number}", f"Note {number}", thread_id=thread)
    return database


def erases(database: Database, erase: Callable[[], object], is_target: Callable[[dict], bool]) -> None:
    """Fail unless `erase` deletes the target records, and changes no others."""
    others = [record for record in database.contents() if not is_target(record)]
    erase()
    after = database.contents()
    left = [record for record in after if is_target(record)]
    assert not left, f"Records that should be gone are still stored: {len(left)}. The first is {left[0]}"
    lost = [record for record in others if record not in after]
    assert not lost, f"Records that should be kept were deleted or changed: {len(lost)}. The first is {lost[0]}"


def erases_user(database: Database, stores: object) -> None:
    erases(database, lambda: yours("erasing").erase_user(stores), lambda record: record["user_id"] == stores.user_id)


def erases_thread(database: Database, user: str, thread: str) -> None:
    def is_target(record: dict) -> bool:
        of_threads = any(word in record["store"] for word in ("CONVERSATION", "TOOL_LOG", "SUMMARY"))
        return of_threads and record["user_id"] == user and record["thread_id"] == thread

    erases(database, lambda: yours("erasing").erase_thread(database.stores(user), thread), is_target)


def test_user() -> None:
    """erase_user empties both tables and every vector store, summarised messages included."""
    database = filled(["ana"], ["monday", "tuesday"], 2)
    erases_user(database, database.stores("ana"))


@generated(users=two_ids, size=sizes)
@example(users=["ana", "ben"], size=1)
@example(users=["an_", "ana"], size=1)
@example(users=["ana", "Ana"], size=1)
@example(users=["x' OR '1'='1", "ana"], size=1)
def test_other_users(users: list[str], size: int) -> None:
    """erase_user changes nothing of another user's, however alike their ids are."""
    database = filled(users, ["monday"], size)
    erases_user(database, database.stores(users[0]))


def test_added_store() -> None:
    """erase_user also empties a store that was added to stores.vectors later."""
    database = filled(["ana"], ["monday"], 1)
    stores = database.stores("ana")
    stores.vectors["diary"] = database.open_store("DIARY")
    stores.add("diary", "monday", "A private note")
    erases_user(database, stores)


@generated(most_hits=st.integers(1, 5), size=st.integers(6, 12))
def test_many_records(most_hits: int, size: int) -> None:
    """Both functions find every record, even if a search returns fewer than it was asked for."""
    database = filled(["ana"], ["monday", "tuesday"], size)
    for store in database.vectors.values():
        store._most_hits = most_hits
    erases_thread(database, "ana", "monday")
    erases_user(database, database.stores("ana"))


@generated(size=sizes)
def test_counts(size: int) -> None:
    """erase_user returns each store's count, and zeros when it is run again."""
    stores = filled(["ana", "ben"], ["monday"], size).stores("ana")
    names = ["conversation", "tool_log", *stores.vectors]
    expect("The first call's counts.", yours("erasing").erase_user(stores), dict.fromkeys(names, size))
    expect("The second call's counts.", yours("erasing").erase_user(stores), dict.fromkeys(names, 0))


def test_failure() -> None:
    """If a store is down, erase_user raises its error, and a second call finishes the work."""
    for kind in Database().stores("ana").vectors:
        database = filled(["ana", "ben"], ["monday"], 2)
        stores = database.stores("ana")
        stores.vectors[kind]._is_down = True
        expect_error(f"With {kind} down, erase_user", ConnectionError, yours("erasing").erase_user, stores)
        stores.vectors[kind]._is_down = False
        erases_user(database, stores)


@generated(threads=two_ids, size=sizes)
@example(threads=["monday", "tuesday"], size=2)
@example(threads=["%", "monday"], size=1)
def test_thread(threads: list[str], size: int) -> None:
    """erase_thread deletes the thread's messages, tool calls and summaries, and nothing else."""
    erases_thread(filled(["ana"], threads, size), "ana", threads[0])


@generated(users=two_ids)
def test_same_thread_name(users: list[str]) -> None:
    """erase_thread keeps another user's thread of the same name."""
    erases_thread(filled(users, ["chat"], 2), users[0], "chat")


@generated(size=sizes)
def test_thread_counts(size: int) -> None:
    """erase_thread returns its three counts, which are zeros for an unknown thread."""
    stores = filled(["ana"], ["monday", "tuesday"], size).stores("ana")
    names = ["conversation", "tool_log", "summary"]
    expect("For 'sunday'.", yours("erasing").erase_thread(stores, "sunday"), dict.fromkeys(names, 0))
    expect("For 'monday'.", yours("erasing").erase_thread(stores, "monday"), dict.fromkeys(names, size))


def test_blank_thread() -> None:
    """erase_thread refuses a blank thread id with ValueError, and deletes nothing."""
    database = filled(["ana"], ["monday"], 1)
    before = database.contents()
    for blank in ("", "  "):
        expect_error(
            f"The thread id {blank!r}", ValueError, yours("erasing").erase_thread, database.stores("ana"), blank
        )
    expect("What is stored.", database.contents(), before)
