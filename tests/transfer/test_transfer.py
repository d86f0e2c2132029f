"""Export, import and re-embedding carry everything, and can be stopped at any point."""

import gzip
import json
from pathlib import Path

import pytest
from sqlalchemy import inspect
from typer.testing import CliRunner

from helpers import FormatError, InvalidInputError, open_memory
from helpers.course.cli import main, transfer
from helpers.memory import manager
from helpers.stores.format import PROBE
from helpers.transfer import export_memory, exporting, import_memory, reembed
from helpers.transfer.archive import read_header, read_lines, write_archive
from tests.support.everything import contents, fill
from tests.support.files import Counting, write


@pytest.fixture
def embeddings():
    return Counting(512)


def vectors(memory):
    stores = memory.stores.get_all_vector_stores()
    return {(name, r.id): r.vector.round(5).tolist() for name, store in stores.items() for r in store.rows()}


@pytest.mark.parametrize("name", ["ana.jsonl", "ana.jsonl.gz"])
def test_everything_moves_to_sqlite_and_back_and_nothing_is_embedded(memory, open_as, embeddings, name):
    open_as("ben").remember("Ben's secret")
    rows = export_memory(fill(memory), name)
    with open_memory("other.db", "ana", embeddings) as other:
        embeddings.batches.clear()
        assert import_memory(other, name).added == rows and embeddings.texts == []
        assert import_memory(other, name).added == 0
        assert export_memory(other, "back.jsonl") == rows
    import_memory(back := open_as("cleo"), "back.jsonl")
    assert contents(back) == contents(memory) and vectors(back) == vectors(memory)
    assert "secret" not in Path("back.jsonl").read_text(encoding="utf-8")
    assert [fact.content for fact in back.facts.history("desk")] == ["Desk 4A", "Desk 9C"]
    assert len(back.expand_summary(back.summaries.all()[0].id)) == 2 and back.ingest("notes.md").added == 0


def test_the_stores_list_every_table_that_has_users(embeddings):
    with open_memory("new.db", "ana", embeddings) as memory:
        schema = inspect(memory.stores.database.engine)
        owned = {t for t in schema.get_table_names() if {"user_id"} & {c["name"] for c in schema.get_columns(t)}}
        listed = {table.name for table in memory.stores.get_tables().values()}
        listed |= {store.table_name for store in memory.stores.get_all_vector_stores().values()}
    assert owned - listed <= {"VECTOR_INDEXES"}  # which only says where a rebuildable index is kept


def test_an_import_overwrites_nothing(memory):
    memory.remember("Desk 4A", key="desk")
    export_memory(memory, "old.jsonl")
    memory.remember("Desk 9C", key="desk")
    report = import_memory(memory, "old.jsonl")
    assert (report.added, report.differing, memory.facts.current("desk").content) == (0, 1, "Desk 9C")


def test_another_model_embeds_the_same_words_and_an_interrupted_import_continues(memory, embeddings):
    export_memory(fill(memory), "ana.jsonl")
    with open_memory("other.db", "ana", model := Counting(64)) as other:
        model.interrupt_after = 2
        with pytest.raises(KeyboardInterrupt):
            import_memory(other, "ana.jsonl")
        assert import_memory(other, "ana.jsonl").reembedded and contents(other) == contents(memory)
    assert set(model.texts) == set(embeddings.texts) and "Find wind" in model.texts


DAMAGE = {
    "cut off": lambda data: data[: data.rindex(b'{"rows"')],
    "not a JSON object": lambda data: data[:-30],
    "checksum": lambda data: data.replace(b"12 knots", b"13 knots"),
    "after its end": lambda data: data + data,
    "unpacked": lambda data: gzip.compress(data)[:-30],
    "header": lambda data: b"",
}


def test_a_damaged_export_imports_nothing(memory, open_as):
    export_memory(fill(memory), "ana.jsonl")
    whole, ben = Path("ana.jsonl").read_bytes(), open_as("ben")
    empty = contents(ben)
    for cause, damage in DAMAGE.items():
        with pytest.raises(InvalidInputError, match=cause):
            import_memory(ben, write("bad.jsonl", damage(whole)))
    with pytest.raises(FormatError, match="version 99"):
        import_memory(ben, write("bad.jsonl", whole.replace(b'"version": 1', b'"version": 99', 1)))

    header, lines = read_header(Path("ana.jsonl")), [line for _, line in read_lines(Path("ana.jsonl"))]
    for line, change in [(0, {"timestamp": "soon"}), (0, {"role": None}), (0, {"user_id": "x"}), (-1, {"vector": ""})]:
        write_archive(Path("bad.jsonl"), header, [*lines, {**lines[line], "row": lines[line]["row"] | change}])
        with pytest.raises(InvalidInputError, match=f"line {len(lines) + 2}"):
            import_memory(ben, "bad.jsonl")
    assert contents(ben) == empty
    assert import_memory(ben, write("windows.jsonl", b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"))).added


def test_a_failed_export_leaves_the_earlier_one(memory, monkeypatch):
    def interrupted(stores):
        yield {}
        raise KeyboardInterrupt

    earlier = write("out/ana.jsonl", "earlier")
    with pytest.raises(InvalidInputError, match="exists"):
        export_memory(memory, earlier)
    monkeypatch.setattr(exporting, "_lines", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export_memory(memory, earlier, overwrite=True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


def test_reembedding_copies_every_user_and_survives_an_interruption(embeddings):
    model = Counting(64)
    with open_memory("old.db", "ana", embeddings) as ana, open_memory("old.db", "ben", embeddings) as ben:
        ben.write_knowledge_base("Only a passage.")
        before = contents(fill(ana)), vectors(ana)
        with pytest.raises(FormatError, match=r"bag-of-words-512.*bag-of-words-64.*reembed"):
            open_memory("old.db", "ana", model)

        model.interrupt_after = 6
        with pytest.raises(KeyboardInterrupt):
            reembed("old.db", "new.db", model)
        assert (contents(ana), vectors(ana)) == before and "Ripstop nylon." in model.texts

        ana.files.forget("notes.md")  # what is erased meanwhile must not live on in the copy
        reembed("old.db", "new.db", model)
        for old in (ana, ben):
            with open_memory("new.db", old.user_id, model) as new:
                assert contents(new) == contents(old) and new.stores.dimensions == 64
    assert model.texts.count("Find wind") == 1 and set(model.texts) == set(embeddings.texts) >= {PROBE}

    for taken in ("old.db", "new.db"):
        with pytest.raises(InvalidInputError, match="already holds memory"):
            reembed("old.db", taken, model)


def test_the_commands(embeddings, monkeypatch):
    def run(command, status=0):
        result = CliRunner().invoke(main.app, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    monkeypatch.setattr(manager, "load_embeddings", lambda: embeddings)
    monkeypatch.setattr(transfer, "load_embeddings", lambda name: Counting(64))
    write("in/a.csv", "item,due\nkite,01/02/2026\n")
    assert "Added 1 " in run("ingest in --user ana --day-first")
    write("in/b.json", "{")
    assert "in/b.json: It is not JSON" in run("ingest in --user ana --day-first", status=1)
    assert "Exported 2 rows" in run("export ana.jsonl --user ana")
    assert json.loads(Path("ana.jsonl").read_bytes().splitlines()[0])["user_id"] == "ana"
    assert "Added 2 of 2 rows to the memory of 'ana'" in run("import ana.jsonl --database other.db")
    assert "MEMORY_NAMESPACE=SMALL" in run("reembed --database other.db --namespace SMALL --model small")
    with open_memory("other.db", "ana", Counting(64), namespace="SMALL") as memory:
        assert memory.search("kite")[0].text == "item: kite\ndue: 2026-02-01"
    with pytest.raises(InvalidInputError, match=r"no database typo\.db"):
        run("export x.jsonl --database typo.db")
