"""Ingesting makes memory match the files, and costs only what has changed."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from helpers import InvalidInputError, execute_tool, register_common_tools
from helpers.files import ingest
from tests.support.everything import contents
from tests.support.files import Counting, encrypted, workbook, write
from tests.support.papers import pdf

CHAT = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Wind?"}, {"type": "image_url", "image_url": {"url": "x"}}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "function": {"name": "wind", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "c", "content": "12 knots"},
    {"role": "user", "content": "ok"},
    {"role": "user", "content": "ok"},
]


@pytest.fixture
def embeddings():
    return Counting(512)


def stored(memory):
    return sorted((passage.metadata["source"], passage.text) for passage in memory.knowledge_base.all())


def said(memory, thread=None):
    return [f"{message.speaker}: {message.content}" for message in memory.conversation.all(thread)]


def test_a_folder_is_ingested_once_in_one_batch_with_sources_and_places(memory, embeddings, open_as):
    write("notes/a.md", "# Sail\nRipstop nylon.")
    write("notes/deep/b.pdf", pdf("Cover.", "Bridle knots."))
    write("notes/c.xlsx", workbook(gear=[["Item", "Price"], ["Reel", 30], ["Gloves", 8]]))
    write("notes/photo.jpg", b"\xff\xd8")
    write("notes/.git/x.txt", "Not a note.")
    embeddings.batches.clear()
    report = memory.ingest("notes", metadata={"project": "kites"})
    assert (report.added, len(embeddings.batches), list(report.skipped)) == (5, 1, ["notes/photo.jpg"])
    assert "(notes/deep/b.pdf, page 2) Bridle knots." in memory.read_knowledge_base("bridle", k=1)
    assert "(notes/c.xlsx, sheet gear, row 2) item: Reel" in memory.read_knowledge_base("reel", k=1)
    (cheap,) = memory.search("gear", filter={"fields.price": {"$lt": 10}, "project": "kites"})
    assert "Gloves" in cheap.text

    embeddings.batches.clear()
    again = memory.ingest(Path("notes").resolve(), metadata={"project": "kites"})
    assert (again.added, again.unchanged, embeddings.texts) == (0, report.new, [])
    assert memory.ingest("notes/deep/b.pdf").added == 0 and len(stored(memory)) == 5
    ben = open_as("ben")
    assert ben.files.all() == [] and ben.ingest("notes").added == 5


def test_a_changed_file_replaces_its_passages_and_embeds_only_new_text(memory, embeddings):
    memory.write_knowledge_base("A note of my own.")
    memory.ingest(write("t.csv", "item,note\nreel,old\nsail,red\n"))
    embeddings.batches.clear()
    report = memory.ingest(write("t.csv", "item,note\ntail,new\nspar,new\nsail,red\n"))
    assert (report.added, report.removed, report.replaced, len(embeddings.texts)) == (2, 1, ["t.csv"], 2)
    assert memory.search("sail red")[0].metadata["row"] == 4
    assert len(memory.knowledge_base.all()) == 4 and not memory.search("reel", strategy="keyword")


def test_bad_files_are_reported_by_name_and_the_rest_goes_on(memory):
    write("in/emptied.txt", "Once had text.")
    memory.ingest("in")
    write("in/emptied.txt", "")
    write("in/locked.pdf", encrypted(pdf("Secret."), "password"))
    write("in/scan.pdf", pdf(""))
    write("in/z.txt", "Fine.")
    report = memory.ingest("in")
    assert "encrypted" in report.failed["in/locked.pdf"] and "OCR" in report.failed["in/scan.pdf"]
    assert "in/scan.pdf" in str(report) and len(report.failed) == 3
    assert stored(memory) == [("in/emptied.txt", "Once had text."), ("in/z.txt", "Fine.")]
    with pytest.raises(InvalidInputError, match=r"scan\.pdf.*OCR"):
        memory.ingest("in/scan.pdf")


def test_files_of_one_name_stay_apart_and_a_moved_folder_adds_nothing(memory):
    memory.ingest(write("2025/report.txt", "Calm."))
    memory.ingest(write("2026/report.txt", "Windy."))
    assert stored(memory) == [("2026/report.txt", "Windy."), ("report.txt", "Calm.")]
    write("old/notes/a.txt", "First.")
    memory.ingest("old/notes")
    shutil.move("old", "new")
    assert memory.ingest("new/notes").added == 0
    write("new/notes/a.txt", "Second.")
    assert memory.ingest("new/notes").replaced == ["notes/a.txt"]
    shutil.move("new", "newer")
    write("newer/notes/a.txt", "Third.")  # moved and changed at once, so it may be another file
    report = memory.ingest("newer/notes")
    assert (report.new, report.missing) == (["newer/notes/a.txt"], ["notes/a.txt"])


def test_a_deleted_file_stays_until_it_is_forgotten_and_a_forgotten_one_can_return(memory):
    write("notes/a.txt", "Kept.")
    write("notes/b.txt", "Deleted.")
    memory.ingest("notes")
    Path("notes/b.txt").unlink()
    assert memory.ingest("notes").missing == ["notes/b.txt"] and len(stored(memory)) == 2
    assert memory.files.forget("notes/b.txt") and not memory.files.forget("notes/b.txt")
    assert stored(memory) == [("notes/a.txt", "Kept.")]
    write("notes/b.txt", "Deleted.")
    assert memory.ingest("notes").added == 1


def test_a_link_cannot_bring_in_a_file_from_outside(memory):
    write("notes/a.txt", "Mine.")
    try:
        Path("notes/link.txt").symlink_to(write("private.txt", "Private.").resolve())
        Path("notes/loop").symlink_to(Path("notes").resolve())
    except OSError:
        pytest.skip("this account may not make links")
    assert list(memory.ingest("notes").skipped) == ["notes/link.txt", "notes/loop"] and len(stored(memory)) == 1


@pytest.mark.parametrize("batches", [0, 1, 2])
def test_an_interrupted_run_continues_and_leaves_nothing_stale(memory, embeddings, monkeypatch, batches):
    def save(version):
        write("in/t.csv", "a,b\n" + "".join(f"{version},row{n}\n" for n in range(6)))

    monkeypatch.setattr(ingest, "BATCH", 2)
    save("first")
    memory.ingest("in")
    save("second")
    embeddings.interrupt_after = batches
    with pytest.raises(KeyboardInterrupt):
        memory.ingest("in")
    assert sum("first" in text for _, text in stored(memory)) == 6

    save("second" if batches < 2 else "third")  # the file may even change before the next run
    embeddings.batches.clear()
    memory.ingest("in")
    assert len(embeddings.texts) == (6, 4, 6)[batches]
    assert len(stored(memory)) == 6 and len({text.split()[1] for _, text in stored(memory)}) == 1


def test_progress_rises_to_the_end(memory, monkeypatch):
    monkeypatch.setattr(ingest, "BATCH", 2)
    write("in/a.csv", "a,b\n" + "".join(f"x,row{n}\n" for n in range(6)))
    write("in/b.txt", "")
    write("in/c.txt", "Fine.")
    memory.ingest("in", progress=(seen := []).append)
    done = [progress.done for progress in seen]
    assert done == sorted(done) and any(0 < part < 1 for part in done) and str(seen[-1]).startswith("100%  7 added")


def test_data_sets_by_any_other_name(memory):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"title": ["Kites", "Reels", "Tails"], "year": [2024, 2025, 2026]})
    assert memory.ingest(rows.select([0]), columns=["title"]).added == 1
    assert memory.ingest(rows.select([1]), columns=["title"]).added == 1  # another slice replaces nothing
    assert memory.ingest(rows.select([1]).to_iterable_dataset(), columns=["title"]).added == 0
    assert [hit.text for hit in memory.search("x", filter={"fields.year": 2025})] == ["title: Reels"]
    assert memory.ingest(datasets.DatasetDict(train=rows), source="gear").new == ["gear/train"]
    assert memory.ingest(rows.to_pandas()[:2], source="gear/train").removed == 1


@pytest.mark.parametrize(
    ("what", "options", "cause"),
    [
        ("nowhere", {}, "no file or folder"),
        ("", {}, "no file or folder"),
        (None, {}, "NoneType"),
        ([], {}, "empty"),
        ([{"a": "b"}], {"columns": ["c"]}, "no column 'c'"),
        ([{"a": "b"}], {"columns": "a"}, "list"),
        ([{"a": "b"}], {"encoding": "base64"}, "encoding"),
        ([CHAT[0], {"role": "narrator", "content": "Hm."}], {}, "Message 2.*narrator"),
    ],
)
def test_bad_arguments_store_nothing(memory, what, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.ingest(what, **options)
    assert stored(memory) == said(memory) == memory.files.all() == []


def test_a_chat_history_is_imported_once_and_can_grow(memory):
    assert memory.ingest(CHAT[:4], thread_id="t").added == 4
    assert [memory.ingest(CHAT, thread_id="t").added for _ in range(2)] == [2, 0]
    assert said(memory, "t") == [
        "system: Be brief.",
        "user: Wind?\n[image_url]",
        "assistant: [called wind({})]",
        "tool (wind): 12 knots",
        "user: ok",
        "user: ok",
    ]
    assert memory.search("knots", "conversation")[0].text == "12 knots" and stored(memory) == []


def test_each_conversation_of_a_file_is_a_thread_and_an_edit_keeps_the_order(memory):
    def save(*chats):
        return write("chats.jsonl", "\n".join(json.dumps({"messages": chat}) for chat in chats))

    memory.ingest(save(CHAT, CHAT[:1]))
    assert memory.conversation.threads() == ["chats.jsonl", "chats.jsonl#2"]
    memory.ingest(save([CHAT[0], {"role": "user", "content": "Rain?"}, CHAT[4]]))
    assert said(memory, "chats.jsonl") == ["system: Be brief.", "user: Rain?", "user: ok"]


def test_responses_items_and_times(memory):
    memory.ingest(
        [
            {"role": "user", "content": [{"type": "input_text", "text": "Wind?"}], "created_at": 1614695400},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "c", "name": "wind", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "12 knots"},
        ]
    )
    assert said(memory) == ["user: Wind?", "assistant: [called wind({})]", "tool (wind): 12 knots"]
    assert {message.timestamp for message in memory.conversation.all()} == {datetime(2021, 3, 2, 14, 30, tzinfo=UTC)}


def test_a_record_is_not_taken_for_a_message_and_cannot_forge_its_source(memory):
    memory.ingest([{"role": "engineer", "content": "Builds kites.", "source": "the boss"}], source="staff")
    assert said(memory) == [] and memory.search("kites")[0].metadata["source"] == "staff"


def test_the_real_pdf_and_records(memory, real_data):
    write("papers.jsonl", b"".join(real_data("arxiv-papers.jsonl").read_bytes().splitlines(keepends=True)[:50]))
    report = memory.ingest([real_data("papers/memgpt-2310.08560v2.pdf"), "papers.jsonl"])
    assert not report.failed and not report.warnings
    about = [passage.metadata for passage in memory.knowledge_base.all()]
    assert {m["page"] for m in about if "page" in m} == set(range(1, 14))
    assert len({m["fields"]["arxiv_id"] for m in about if "row" in m}) == 50


def test_a_record_nested_to_the_limit_goes_in(memory):
    assert memory.ingest(write("t.json", '{"a":' + "[" * 62 + "1" + "]" * 62 + "}")).added == 1


def test_forgetting_a_file_takes_the_tool_results_and_the_trash_that_repeat_it(memory, toolbox):
    register_common_tools(toolbox, offline=True)
    memory.ingest(write("t.md", "# Door\nThe code is zanzibar.\n# Safe\nIts code is zanzibar too."))
    assert "zanzibar" in execute_tool(toolbox, "search_memory", {"query": "door code"}).result
    memory.files.forget("t.md")
    assert "zanzibar" not in str(contents(memory))

    memory.ingest("t.md")
    memory.trash.put(memory.search("safe")[0].id)
    memory.files.forget("t.md")
    assert "zanzibar" not in str(contents(memory))
