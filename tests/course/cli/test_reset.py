"""`reset NN` clears one lesson, and nothing else."""

import pytest

from helpers import InvalidInputError, connect_database, open_memory
from helpers.course.cli import reset as command
from helpers.course.lessons import lesson_folder


@pytest.fixture(autouse=True)
def _course(tmp_path, monkeypatch):
    """A course folder, with this process working where a notebook does."""
    (tmp_path / "lessons").mkdir()
    monkeypatch.chdir(tmp_path / "lessons")
    monkeypatch.setattr(command, "ROOT", tmp_path)
    monkeypatch.setattr(command, "course_folder", lambda name: tmp_path / name)


def test_every_user_and_table_of_the_lesson_goes_and_the_rest_stays(database_url, embeddings, user, monkeypatch):
    monkeypatch.setenv("MEMORY_DATABASE", database_url)
    cleared = [("LESSON_03", "ana"), ("LESSON_03", "ben"), ("LESSON_03_MY", "ana")]
    kept = [("LESSON_03_SECOND", "ana"), ("LESSON_04", "ana"), ("LESSON_030", "ana"), ("", "ana")]
    for namespace, name in cleared + kept:
        with open_memory(None, user(name), embeddings, namespace=namespace) as memory:
            memory.write_knowledge_base("Titan has lakes.")
    with connect_database(namespace="LESSON_03") as database:
        by_hand = f"CREATE TABLE {database.table_name('NOTES')} (note VARCHAR(20))"
        database.execute(by_hand)

    command.reset("3")

    for namespace, name in cleared + kept:
        with open_memory(None, user(name), embeddings, namespace=namespace) as memory:
            assert len(memory.knowledge_base.all()) == ((namespace, name) in kept), namespace
    with connect_database(namespace="LESSON_03") as database:
        database.execute(by_hand)  # which would fail if it were still there


def test_the_lessons_files_and_indexes_go_and_others_stay(embeddings, tmp_path):
    indexes = {}
    for lesson in ("03", "04"):
        (lesson_folder(lesson) / "note.md").write_text("Titan has lakes.")
        with open_memory(None, "ana", embeddings, namespace=f"LESSON_{lesson}") as memory:
            memory.write_knowledge_base(["Titan has lakes.", "Io has volcanoes."])
            memory.stores.get_knowledge_base_store().create_index("hnsw")
        [indexes[lesson]] = set(tmp_path.glob("lessons/*-hnsw-*")) - set(indexes.values())

    command.reset("03")

    assert list(tmp_path.glob("lessons/*-hnsw-*")) == [indexes["04"]]
    assert [note.parent.name for note in tmp_path.rglob("note.md")] == ["lesson_04"]


def test_on_a_shared_database_only_ones_own_namespace_is_cleared(embeddings, monkeypatch):
    for student in ("ANA", "BEN"):
        monkeypatch.setenv("MEMORY_NAMESPACE", student)
        open_memory(None, "ana", embeddings, namespace="LESSON_03").close()
    command.reset("03")
    with connect_database() as database:
        names = [row["name"] for row in database.query("SELECT name FROM sqlite_master WHERE name LIKE '%LESSON%'")]
    assert names and all("ANA_LESSON_03" in name for name in names)


def test_the_demo_is_found_where_commands_work(embeddings, tmp_path, capsys):
    open_memory(tmp_path / "memory.db", "ana", embeddings, namespace="LESSON_DEMO").close()
    command.reset("demo")
    assert "tables named LESSON_DEMO_*" in capsys.readouterr().out


def test_a_lesson_that_never_ran_makes_no_database(tmp_path, capsys):
    command.reset("05")
    assert "stored nothing" in capsys.readouterr().out and not list(tmp_path.rglob("*.db"))


@pytest.mark.parametrize("lesson", ["99", "", "../03", "all", "0%"])
def test_only_a_lesson_can_be_named(lesson):
    with pytest.raises(InvalidInputError, match="no lesson"):
        command.reset(lesson)


def test_a_lessons_folder_starts_empty_unless_it_is_resumed():
    (lesson_folder("10") / "note.md").touch()
    assert len(list(lesson_folder("10", resume=True).iterdir())) == 1 and not list(lesson_folder("10").iterdir())
    with pytest.raises(InvalidInputError, match="does not name a lesson"):
        lesson_folder("10/../..")
