"""Opening, reopening and sharing a database."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete

from helpers import (
    FormatError,
    InvalidInputError,
    StorageError,
    StoreManager,
    create_conversational_history_table,
    create_tool_log_table,
)
from helpers.stores import format
from tests.contract.records import SEARCHABLE, everything, write_one_of_each
from tests.support.embeddings import BagOfWords


def test_everything_is_there_after_reopening(memory, open_as):
    write_one_of_each(memory)
    before = everything(memory)
    memory.close()
    again = open_as("ana")
    assert everything(again) == before
    assert all(again.search("kayak", kind) for kind in SEARCHABLE)


def test_a_closed_memory_says_so(memory):
    memory.close()
    for use in (memory.conversation.threads, memory.knowledge_base.all):
        with pytest.raises(StorageError, match="closed"):
            use()


def test_an_open_memory_sees_what_another_writes_and_deletes(memory, open_as):
    other = open_as("ana")
    (kite,) = other.write_knowledge_base("red kite")
    assert [hit.id for hit in memory.search("red")] == [kite]
    other.forget(kite)
    (wine,) = other.write_knowledge_base("red wine")
    assert [hit.id for hit in memory.search("red")] == [wine]


def test_eight_threads_can_write_and_search_at_once(memory):
    def work(thread):
        for number in range(20):
            memory.write_conversational_memory(str(number), "user", thread)
        (id,) = memory.write_knowledge_base(f"note {thread}")
        return id in [hit.id for hit in memory.search("note", k=8)]

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(work, range(8)))
    for thread in range(8):
        assert [message.content for message in memory.conversation.all(thread)] == list(map(str, range(20)))


def test_threads_that_describe_one_entity_lose_no_note(memory):
    notes = [f"fact {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as threads:
        (id,) = set(threads.map(lambda note: memory.write_entity("Marta", "person", note), notes))
    assert sorted(memory.get(id).notes) == notes


@pytest.mark.parametrize("other", [BagOfWords(4), BagOfWords(salt="-v2")], ids=["another size", "the same size"])
def test_another_embedder_is_refused_by_name(memory, open_as, embeddings, other):
    memory.write_knowledge_base("red kite")
    with pytest.raises(FormatError, match=f"{embeddings.model_name} .*{other.model_name} .*re-embed"):
        open_as("ana", embeddings=other)
    assert open_as("ana").search("kite")


def test_the_same_embedder_is_accepted_under_another_name(memory, open_as):
    memory.write_knowledge_base("red kite")
    renamed = BagOfWords()
    renamed.model_name = "a-copy"
    assert open_as("ana", embeddings=renamed).search("kite")


def test_another_format_is_refused(memory, open_as):
    memory.stores.format.amend(version=format.FORMAT_VERSION + 1)
    try:
        with pytest.raises(FormatError, match=f"in format {format.FORMAT_VERSION + 1}.*reads up to format"):
            open_as("ana")
    finally:  # on a server, other tests share these tables
        memory.stores.format.amend(version=format.FORMAT_VERSION)


def test_the_store_manager_hands_out_the_documented_tables(database, embeddings, user):
    stores = StoreManager(database, embeddings, user("ana"))
    assert stores.get_conversational_table().name == database.table_name("CONVERSATIONAL_MEMORY")
    assert stores.get_tool_log_table().name == database.table_name("TOOL_LOG_MEMORY")
    for kind in ("knowledge_base", "workflow", "toolbox", "entity", "summary", "fact", "episode"):
        store = getattr(stores, f"get_{kind}_store")()
        assert store.table_name == database.table_name(f"{kind.replace('knowledge_base', 'semantic')}_MEMORY")


def test_creating_a_table_again_keeps_its_rows(memory, database):
    write_one_of_each(memory)
    create_conversational_history_table(database)
    create_tool_log_table(database)
    assert len(everything(memory)) == 7


def test_a_failed_transaction_changes_nothing(memory, database):
    id, table = memory.write_conversational_memory("hi", "user", "t"), memory.conversation.table
    with pytest.raises(StorageError), database.transaction() as connection:
        connection.execute(delete(table).where(table.c.id == id))
        connection.exec_driver_sql("SELECT nothing FROM nowhere")
    assert memory.get(id).content == "hi"


def test_a_table_name_cannot_carry_sql(database):
    with pytest.raises(InvalidInputError, match="cannot name a table"):
        create_tool_log_table(database, 'x"; DROP TABLE y')
