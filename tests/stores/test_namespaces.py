"""Namespaces whose names start alike keep their tables apart."""

import secrets
from itertools import permutations

import pytest

from helpers import InvalidInputError, connect_database, open_memory, safe_create_index
from helpers.course.rewind.tables import copy_tables, restore_tables
from helpers.stores.namespaces import MARK, tables_of

pytestmark = pytest.mark.every_database


@pytest.fixture
def shop(namespace):
    return f"{namespace}_S{secrets.token_hex(2)}"


def store_a_note(database_url, namespace, embeddings):
    with open_memory(database_url, "ana", embeddings, namespace=namespace) as memory:
        memory.write_knowledge_base("Parcels ship on Mondays.")
        return memory.stores.database.all_tables()


@pytest.mark.parametrize(("dropped", "kept"), [*permutations(["", "_eu"]), *permutations(["", "_fact"])])
def test_dropping_a_namespace_leaves_exactly_the_other_tables(database_url, shop, embeddings, dropped, kept):
    before = store_a_note(database_url, shop + kept, embeddings)
    store_a_note(database_url, shop + dropped, embeddings)
    with connect_database(database_url, namespace=shop + dropped) as database:
        database.execute(f"CREATE TABLE {database.table_name('BY_HAND')} (n INT)")
        database.drop_tables()
        ours = shop.upper()
        assert [name for name in database.all_tables() if ours in name.upper()] == [
            name for name in before if ours in name.upper()
        ]


def test_a_namespace_that_has_only_tables_made_by_hand_is_kept(database_url, shop):
    with connect_database(database_url, namespace=f"{shop}_eu") as europe:
        europe.execute(f"CREATE TABLE {europe.table_name('ORDERS')} (n INT)")
        with connect_database(database_url, namespace=shop) as database:
            assert database.drop_tables() == []
            assert database.drop_tables(nested=True) == [europe.table_name("ORDERS")]


def test_a_namespace_without_a_mark_is_known_by_its_tables(database_url, shop, embeddings):
    store_a_note(database_url, f"{shop}_eu", embeddings)
    with connect_database(database_url, namespace=f"{shop}_eu") as europe:
        europe.execute(f"DROP TABLE {europe.table_name(MARK)}")
        europe.execute(f"CREATE TABLE {europe.table_name('ORDERS')} (n INT)")
    with connect_database(database_url, namespace=shop) as database:
        assert database.drop_tables() == []


def test_no_namespace_takes_a_table_of_the_empty_one(embeddings):
    tables = [name for name in store_a_note("shop.db", "", embeddings) if name != "sqlite_sequence"]
    for table in tables:
        words = table.split("_")
        for count in range(1, len(words)):
            assert tables_of("_".join(words[:count]), tables) == [], f"add {table} to PACKAGE_TABLES"
    with connect_database("shop.db") as database, pytest.raises(InvalidInputError, match="needs a namespace"):
        database.drop_tables()


def test_the_index_file_of_the_other_namespace_stays(embeddings, tmp_path):
    with open_memory("shop.db", "ana", embeddings, namespace="shop_eu") as memory:
        memory.write_knowledge_base(["Parcels ship on Mondays.", "Refunds take nine days."])
        safe_create_index(memory.stores.get_knowledge_base_store())
    with connect_database("shop.db", namespace="shop") as database:
        database.drop_tables()
    assert len(list(tmp_path.glob("*-hnsw-*"))) == 1


def test_rewinding_a_lesson_covers_the_students_tables_and_no_other_namespace(database_url, shop, embeddings):
    with connect_database(database_url, namespace=shop) as database:
        saved = copy_tables(database, {})
        before = store_a_note(database_url, f"{shop}_eu", embeddings)
        with connect_database(database_url, namespace=f"{shop}_MY") as students:
            students.execute(f"CREATE TABLE {students.table_name('NOTES')} (n INT)")
        assert restore_tables(database, saved)
        assert students.table_name("NOTES") not in database.all_tables()
        assert {name for name in before if shop.upper() in name.upper()} <= set(database.all_tables())
