"""What a unit of work sends to Oracle, and what erasing traces does."""

import pytest

from helpers.errors import StorageError
from helpers.stores.database import SHARED_SCOPE
from helpers.stores.tables import create_tool_log_table

TEXT_INDEXES = [(table, f"{table}_TEXT_IX") for table in ("T_NOTES", "T_OTHERS", "U_NOTES")]


def use_every_method(store):
    store.add_texts(["long " * 1000], ids=["a"])
    store.update_metadata({"a": {"year": 2026}})
    store.get_by_ids(["a"])
    store.documents()
    store.count()
    list(store.rows())
    store.rank("kite")
    store.delete(["a"])
    store.clear()


def test_a_unit_has_one_connection_one_lock_and_one_commit(oracle, notes, recorder):
    with oracle.unit_of_work("ana"):
        oracle.execute("DELETE FROM messages")
        use_every_method(notes)
    verbs = recorder.verbs()
    assert (verbs[0], verbs[-1]) == ("LOCK", "COMMIT")
    assert not {"LOCK", "COMMIT", "ROLLBACK"} & set(verbs[1:-1])
    assert len(recorder.sent("^RELEASE")) == 1


def test_a_unit_that_fails_commits_nothing(oracle, notes, recorder):
    with pytest.raises(KeyError), oracle.unit_of_work("ana"):
        use_every_method(notes)
        raise KeyError
    assert "COMMIT" not in recorder.verbs() and recorder.verbs()[-1] == "ROLLBACK"


def test_a_unit_that_reads_takes_no_lock_and_refuses_a_write(oracle, notes, recorder):
    with oracle.unit_of_work("ana", write=False):
        notes.count()
        with pytest.raises(StorageError, match="only reads"):
            notes.clear()
    assert recorder.verbs() == ["SELECT", "COMMIT"]


def test_ddl_does_not_run_on_the_units_connection_which_it_would_commit(oracle, recorder):
    with oracle.unit_of_work("ana"):
        create_tool_log_table(oracle)
        assert len(recorder.sent("^RELEASE")) == len(recorder.sent("^CREATE")) > 0


def test_a_user_always_gets_the_same_bucket_and_the_id_is_not_sent(notes, recorder):
    ben = notes.for_user("ben")
    assert recorder.calls == []
    for store in (notes, ben, notes):
        store.clear()
    first, bens, again = (call.binds for call in recorder.sent('FROM "T_USER_LOCKS" .* FOR UPDATE WAIT 30$'))
    assert first == again != bens
    assert list(first) == ["bucket"] and 0 <= first["bucket"] < 1024


@pytest.mark.parametrize("lost_the_race", [False, True])
def test_the_first_lock_creates_its_table_before_anything_is_written(notes, recorder, lost_the_race):
    recorder.fail("FOR UPDATE", "ORA-00942: scripted", times=1)
    if lost_the_race:
        recorder.fail("^CREATE", "ORA-00955: scripted")
    notes.clear()
    assert recorder.verbs() == ["LOCK", "CREATE", "LOCK", "DELETE", "COMMIT"]


def test_a_shared_scope_locks_the_whole_table(notes, recorder):
    notes.for_user(f"{SHARED_SCOPE}handbook").clear()
    assert recorder.calls[0].sql == 'LOCK TABLE "T_USER_LOCKS" IN EXCLUSIVE MODE WAIT 30'


def test_nothing_is_written_without_the_lock(notes, recorder):
    recorder.fail("FOR UPDATE", "ORA-30006: scripted")
    with pytest.raises(StorageError, match="holds a lock"):
        notes.clear()
    assert recorder.verbs() == ["LOCK", "ROLLBACK"]


def optimized(oracle, recorder, **options):
    """The indexes that one call of `erase_traces` optimizes."""
    recorder.calls.clear()
    recorder.reply("user_indexes", TEXT_INDEXES)
    oracle.erase_traces(**options)
    return [call.binds["name"] for call in recorder.sent(r"CTX_DDL.OPTIMIZE_INDEX\(:name, 'FULL'\)")]


@pytest.mark.parametrize("change", ["delete", "clear", "replace"])
def test_erasing_traces_optimizes_the_keyword_indexes_that_words_have_left(oracle, notes, recorder, counting, change):
    oracle.erase_traces()
    oracle.vector_store("others", counting, "ana", 3).add_texts(["new"])
    recorder.reply("^UPDATE", rowcount=1)
    changes = {"delete": lambda: notes.delete(["a"]), "clear": notes.clear, "replace": lambda: notes.add_texts(["x"])}
    changes[change]()
    assert optimized(oracle, recorder) == ["T_NOTES_TEXT_IX"]
    assert optimized(oracle, recorder) == []


def test_erasing_traces_first_or_thoroughly_covers_the_namespace_and_no_other(oracle, notes, recorder):
    assert optimized(oracle, recorder) == ["T_NOTES_TEXT_IX", "T_OTHERS_TEXT_IX"]
    notes.clear()
    assert optimized(oracle, recorder, thorough=True) == ["T_NOTES_TEXT_IX", "T_OTHERS_TEXT_IX"]


def test_erasing_that_fails_is_finished_by_the_next_call(oracle, notes, recorder):
    oracle.erase_traces()
    notes.clear()
    recorder.fail("OPTIMIZE_INDEX", "DPY-4011: scripted", times=1)
    with pytest.raises(StorageError, match="DPY-4011"):
        optimized(oracle, recorder)
    assert optimized(oracle, recorder) == ["T_NOTES_TEXT_IX"]


def test_after_a_fork_the_child_opens_a_pool_and_leaves_the_parents_open(oracle, notes, recorder):
    parents = oracle.pool
    with pytest.raises(StorageError, match="only its parent"), pytest.MonkeyPatch.context() as patch:  # noqa: SIM117
        with oracle.unit_of_work("ana"):
            patch.setattr("os.getpid", lambda: -1)
            oracle.after_fork_in_child()
            assert oracle.joined_unit(write=True) is None
            assert notes.oracle_vs.client is oracle.pool is not parents
            recorder.calls.clear()
    oracle.close()
    assert recorder.calls == [] and not parents.closed and oracle.pool.closed
    recorder.borrowed -= 1  # the parent still has that connection
