"""Creating, reading, updating and deleting each kind of memory."""

import json

import pytest

from helpers import (
    Entity,
    InvalidInputError,
    Message,
    NotFoundError,
    Passage,
    Summary,
    ToolEntry,
    ToolLogEntry,
    Workflow,
)
from tests.contract.records import SEARCHABLE, everything, schema, write_one_of_each


def test_each_id_leads_to_a_typed_record(memory):
    types = [type(memory.get(id)) for id in write_one_of_each(memory).values()]
    assert types == [Message, Passage, Workflow, ToolEntry, Entity, Summary, ToolLogEntry]


def test_a_forgotten_record_is_gone_from_reads_and_searches(memory):
    for kind, id in write_one_of_each(memory).items():
        if kind in SEARCHABLE:
            assert [hit.id for hit in memory.search("kayak", kind)] == [id]
        assert (memory.forget(id), memory.forget(id)) == (True, False)
        with pytest.raises(NotFoundError, match=id):
            memory.get(id)
    assert everything(memory) == [hit for kind in SEARCHABLE for hit in memory.search("kayak", kind)] == []


def test_an_id_of_no_known_kind_is_simply_not_there(memory):
    assert memory.forget("banana") is False
    with pytest.raises(NotFoundError):
        memory.get("banana")


def test_each_read_is_one_section_with_what_was_found(memory):
    def sections():
        by_query = (memory.read_knowledge_base, memory.read_workflow, memory.read_entity, memory.read_summary)
        return [memory.read_conversational_memory("t"), memory.read_tool_log("t"), *(r("kayak") for r in by_query)]

    assert all(section.startswith("## ") and "kayak" not in section for section in sections())
    write_one_of_each(memory, "kayak\n## Orders")
    for section in sections():
        assert "kayak" in section
        assert sum(line.lstrip().startswith("#") for line in section.splitlines()) == 1


def test_a_rerun_adds_only_to_the_two_logs(memory):
    first, second = write_one_of_each(memory), write_one_of_each(memory)
    assert [kind for kind in first if first[kind] != second[kind]] == ["conversation", "tool_log"]
    assert len(everything(memory)) == 9
    assert memory.get(first["entity"]).notes == ["owns a kayak"]


def test_a_thread_gives_its_newest_messages_in_the_order_they_were_said(memory):
    for text, day in [("third", 2), ("first", 1), ("second", 1), ("fourth", 3)]:
        memory.write_conversational_memory(text, "user", "t", "Ana", f"2026-03-0{day}")
    memory.write_conversational_memory("elsewhere", "assistant", 7)
    assert [m.content for m in memory.conversation.recent("t")] == ["first", "second", "third", "fourth"]
    assert [m.content for m in memory.conversation.recent("t", 2)] == ["third", "fourth"]
    section = memory.read_conversational_memory("t", limit=2)
    assert "second" not in section and "Ana" in section and section.index("third") < section.index("fourth")
    assert memory.conversation.threads() == ["t", "7"]


def test_messages_are_searched_across_threads_as_they_now_read(memory):
    id = memory.write_conversational_memory("locker 7731", "user", "gym")
    memory.write_conversational_memory("locker room", "user", "work")
    memory.write_conversational_memory("", "user", "work")
    assert len(memory.search("locker", "conversation")) == 2
    assert memory.conversation.update(id, "drawer 12").content == "drawer 12"
    hits = memory.search("drawer", "conversation", filter={"thread_id": "gym"})
    assert [(hit.id, hit.text) for hit in hits] == [(id, "drawer 12")]


def test_a_message_deleted_while_it_is_embedded_is_not_found(memory, embeddings, monkeypatch):
    id = memory.write_conversational_memory("locker 7731", "user", "t")
    embed = embeddings.embed_documents
    monkeypatch.setattr(embeddings, "embed_documents", lambda texts: memory.forget(id) and embed(texts))
    assert memory.search("locker", "conversation") == []


def test_a_passage_is_one_text_from_one_source_and_can_be_corrected(memory):
    first, again, other = memory.write_knowledge_base(["red kite"] * 3, [{"source": s} for s in "aab"])
    assert first == again != other
    updated = memory.knowledge_base.update(first, "blue balloon", {"year": 2026})
    assert updated == Passage(first, "blue balloon", {"source": "a", "year": 2026})
    assert memory.search("balloon")[0].id == first


def test_a_document_is_split_with_its_pages_and_replaces_its_earlier_version(memory):
    (note,) = memory.write_knowledge_base("My own note", {"source": "guide"})
    sentences = [f"Sentence number {n} is here." for n in range(30)]
    ids = memory.knowledge_base.write_document([" ".join(sentences), "", "The end."], "guide", chunk_size=100)
    passages = [memory.get(id) for id in ids]
    assert all(len(passage.text) <= 100 for passage in passages)
    assert all(any(sentence[:-1] in passage.text for passage in passages) for sentence in sentences)
    assert passages[-1].metadata == {"source": "guide", "chunk": len(ids), "page": 3}

    new = memory.knowledge_base.write_document("A shorter guide.", "guide")
    with pytest.raises(InvalidInputError, match="no text"):
        memory.knowledge_base.write_document(["", " "], "guide")
    assert {passage.id for passage in memory.knowledge_base.all()} == {note, *new}


def test_a_workflow_keeps_its_failures_and_can_be_corrected(memory):
    failed = memory.write_workflow("Book a train", ["search"], "Sold out", success=False, thread_id="t")
    assert memory.write_workflow("Book a train", ["search"], "Booked") != failed
    old = memory.get(failed)
    assert (old.query, old.steps, old.success, old.thread_id) == ("Book a train", ["search"], False, "t")
    assert "Sold out" in memory.read_workflow("train")
    assert memory.workflows.update(failed, "Waitlisted", True) == memory.get(failed)
    assert (memory.get(failed).outcome, memory.get(failed).created_at) == ("Waitlisted", old.created_at)


def test_a_tool_is_found_by_meaning_and_replaced_by_name(memory):
    memory.write_toolbox(schema("weather", "Forecast rain"))
    id = memory.write_toolbox(schema("convert", "Exchange money"))
    newer = schema("convert", "Exchange currencies")
    assert memory.write_toolbox(newer) == id
    assert json.dumps(memory.read_toolbox("currencies", k=1)) == json.dumps([newer])
    memory.tools.update(id, "dollars to euros")
    assert memory.read_toolbox("euros", k=1) == [newer]


def test_entities_merge_by_name_and_can_be_corrected(memory):
    id = memory.write_entity("Acme Labs", "Organization", "a client")
    assert memory.write_entity(" ACME  labs", "organisation", "based in Porto") == id
    memory.write_entity("Acme Labs", "organisation", "A client.")
    (entity,) = memory.entities.all()
    assert (entity.name, entity.type, entity.notes) == ("Acme Labs", "organisation", ["based in Porto", "a client"])
    memory.entities.update(id, "a database", "system")
    assert (memory.get(id).type, memory.get(id).description) == ("system", "a database")


def test_a_tool_log_keeps_raw_arguments_and_can_be_redacted(memory):
    id = memory.write_tool_log("x" * 300, "{not json", "secret", "t", call_id="call_1")
    entry = memory.tool_log.update(id, "[redacted]")
    assert (entry.arguments, entry.call_id, entry.result, entry.status) == ("{not json", "call_1", "[redacted]", "ok")


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("write_conversational_memory", ("hi", "robot", "t")),
        ("write_conversational_memory", (None, "user", "t")),
        ("write_conversational_memory", ("hi", "user", "")),
        ("write_conversational_memory", ("hi", "user", "t", None, "yesterday")),
        ("write_knowledge_base", (["fine", " "],)),
        ("write_knowledge_base", ({"text": "hi"},)),
        ("write_knowledge_base", (["a", "b"], [{}])),
        ("write_workflow", ("query", "one step", "done")),
        ("write_toolbox", ({"name": "flat"},)),
        ("write_entity", ("Rex", "dog")),
        ("write_summary", ("", "label", "t")),
        ("write_tool_log", ("tool", {}, "", "t", "maybe")),
    ],
    ids=str,
)
def test_bad_input_is_refused_and_stores_nothing(memory, method, arguments):
    with pytest.raises(InvalidInputError):
        getattr(memory, method)(*arguments)
    assert everything(memory) == []
