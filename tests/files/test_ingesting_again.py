"""Ingesting again brings back nothing that was forgotten, and erases no conversation that an export leaves out."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.files.test_chats import A, B, chat, said, save
from tests.support.everything import contents
from tests.support.files import Counting, write

TABLE = "name,allergy\nRita,none\nOmar,walnuts\n"


@pytest.fixture
def embeddings():
    return Counting(512)


def forget_passages(memory, word):
    for passage in memory.knowledge_base.all():
        if word in passage.text:
            memory.forget(passage.id)


def has(memory, word):
    return word in str(contents(memory))


def test_a_forgotten_row_stays_forgotten_until_its_file_is(memory):
    memory.ingest(write("t.csv", TABLE))
    forget_passages(memory, "walnuts")
    report = memory.ingest("t.csv")
    assert (report.unchanged, report.forgotten) == (["t.csv"], {"t.csv": 1})
    for version in (TABLE.replace("Rita", "Ben,milk\nRita"), "name,allergy\nRita,none\n", TABLE):
        memory.ingest(write("t.csv", version))
        assert not has(memory, "walnuts") and has(memory, "Rita")
    memory.files.forget("t.csv")
    assert memory.ingest("t.csv").added == 2


def test_a_forgotten_row_that_may_be_back_in_other_words_is_reported(memory):
    memory.ingest(write("t.csv", TABLE))
    forget_passages(memory, "walnuts")
    assert "forget it again" in str(memory.ingest(write("t.csv", TABLE.replace("walnuts", "nuts"))))


def test_forgotten_prose_stays_out_when_an_edit_moves_the_borders_of_passages(memory):
    lines = [f"On day {n} we flew the kite until it was dark." for n in range(60)]
    lines[25] = "The door code is sunflower."
    memory.ingest(write("t.txt", " ".join(lines)))
    forget_passages(memory, "sunflower")
    kept = [line for line in lines if has(memory, line)]
    for opening in ("A new start that is long enough to move things. " * 3, "Shorter."):
        memory.ingest(write("t.txt", " ".join([opening, *lines])))
        assert [line for line in lines if has(memory, line)] == kept and has(memory, opening.strip())


def test_it_stays_forgotten_through_an_interrupted_run(memory, embeddings):
    memory.ingest(write("t.csv", TABLE))
    forget_passages(memory, "walnuts")
    embeddings.interrupt_after = 0
    with pytest.raises(KeyboardInterrupt):
        memory.ingest(write("t.csv", TABLE + "Ben,milk\n"))
    assert memory.ingest("t.csv").added == 1 and not has(memory, "walnuts")


def test_new_readers_leave_a_file_alone_if_they_could_bring_back_what_was_forgotten(memory):
    path = write("t.md", "# Home\n## Door\nThe code is sunflower.\n## Wifi\nAsk Ben.")
    memory.ingest(path)
    [file] = memory.files.all()
    memory.files.forget("t.md")
    ids = memory.knowledge_base.write(
        ["# Home\n## Door\nThe code is sunflower.", "## Wifi\nAsk Ben."], {"source": "t.md"}
    )
    memory.files.record([replace(file, ids=ids, digest=file.digest.partition(":")[0] + ":2", fingerprints={})])
    memory.forget(ids[1])
    assert "left as it is" in str(memory.ingest(path)) and not has(memory, "Ask Ben")


@pytest.mark.parametrize("after", [[A, B], [chat("New."), B, A], [B], [chat("Hello.", "I live in Porto."), B]])
def test_a_forgotten_thread_stays_forgotten(memory, after):
    save(memory, A, B)
    memory.forget_thread("h.json")
    save(memory, *after)
    save(memory, B, A)
    assert not has(memory, "Porto") and has(memory, "Mostly red")


def test_a_forgotten_message_stays_forgotten_in_a_list_that_grows(memory):
    messages = chat("My PIN is 1987 today.", "Thanks.", "Bye.")["messages"]
    memory.ingest(messages[:3], thread_id="t")
    memory.forget(memory.conversation.all("t")[1].id)
    memory.ingest(messages, thread_id="t")
    assert said(memory, "t") == ["system: Be brief.", "user: Thanks.", "user: Bye."]


@pytest.mark.parametrize(
    ("first", "next_export"),
    [(A, [B]), (A, [chat("New."), B]), (chat("Hi.", "I live in Porto.", id="a"), [chat("Hi.", id="c"), B])],
    ids=["absent", "another in its place", "another that opens alike"],
)
def test_a_conversation_that_the_next_export_lacks_is_kept_and_named(memory, first, next_export):
    save(memory, first, B)
    before = said(memory, "h.json")
    report = save(memory, *next_export)
    assert said(memory, "h.json") == before and report.removed == 0
    assert "were kept: h.json." in report.warnings["h.json"][0]
    memory.files.forget("h.json")
    assert said(memory) == []


@pytest.mark.parametrize("named", ["notes", "notes/new.txt"])
def test_the_old_version_of_a_renamed_file_is_reported(memory, named):
    memory.ingest(write("notes/old.txt", "The rent is 800.").parent)
    Path("notes/old.txt").unlink()
    write("notes/new.txt", "The rent is 900.")
    assert "still finds its old text, until you call files.forget('notes/old.txt')" in str(memory.ingest(named))
