"""Chat histories become dated threads, and each chat keeps its thread however its file changes."""

import json
import zipfile
from datetime import UTC, datetime

import pytest

from helpers import InvalidInputError
from tests.support.files import write

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def said(memory, thread=None):
    return [f"{message.speaker}: {message.content}" for message in memory.conversation.all(thread)]


def node(parent, role, content, seconds=0, **more):
    content = content if isinstance(content, dict) else {"content_type": "text", "parts": [content]}
    time = None if seconds is None else NOON.timestamp() + seconds
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": time, **more}}


def chatgpt(id="c1", current="answer"):
    speech = {"content_type": "audio_transcription", "text": "Wind?"}
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://x"}
    answer = 'In \ue200entity\ue202["city","Porto","Portugal"]\ue201, 12 knots.\ue200cite\ue202turn0search1\ue201'
    mapping = {
        "answer": node("result", "assistant", answer, 2),  # before its parent, by the clock
        "root": {"parent": None, "message": None},
        "setup": node("root", "system", "Be brief.", None, metadata={"is_visually_hidden_from_conversation": True}),
        "question": node("setup", "user", {"content_type": "multimodal_text", "parts": [picture, speech]}),
        "thoughts": node("question", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}),
        "call": node("thoughts", "assistant", {"content_type": "code", "text": "wind()"}, None, recipient="python"),
        "result": node("call", "tool", {"content_type": "execution_output", "text": "12"}, 5),
        "retry": node("question", "assistant", "No idea.", 60),
    }
    return {"id": id, "title": "Wind", "create_time": NOON.timestamp(), "current_node": current, "mapping": mapping}


def claude(with_parents=True):
    def message(id, parent, sender, minute, **more):
        link = {"parent_message_uuid": parent} if with_parents else {}
        return {"uuid": id, "sender": sender, "created_at": f"2026-03-02T12:0{minute}:00.000000Z", **link, **more}

    blocks = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "tool_use", "name": "wind", "input": {}},
        {"type": "tool_result", "name": "wind", "content": [{"type": "text", "text": "12"}]},
        {"type": "text", "text": "12 knots."},
    ]
    attached = {
        "attachments": [{"file_name": "a.txt", "extracted_content": "Porto"}],
        "files": [{"file_name": "b.png"}],
    }
    messages = [
        message("q", "00000000-0000-4000-8000-000000000000", "human", 0, text="Wind?", content=[], **attached),
        message("a1", "q", "assistant", 1, text="No idea."),
        message("a2", "q", "assistant", 2, text="Hm. 12 knots.", content=blocks),
    ]
    return {"uuid": "c2", "name": "Wind", "chat_messages": messages}


def test_a_chatgpt_export_gives_the_branch_that_was_shown(memory):
    report = memory.ingest(write("conversations.json", json.dumps([chatgpt()])))
    assert said(memory, "conversations.json") == [
        "user: [image]\nWind?",
        "assistant: [called python(wind())]",
        "tool (python): 12",
        "assistant: In Porto, 12 knots.",
    ]
    first = memory.conversation.all()[0]
    assert (first.timestamp, first.metadata["title"], first.metadata["conversation_id"]) == (NOON, "Wind", "c1")
    assert "replaced answers" in report.warnings["conversations.json"][0]
    assert memory.knowledge_base.all() == []


def test_without_a_current_branch_the_newest_is_taken(memory):
    memory.ingest(write("one.json", json.dumps(chatgpt(current=None))))
    assert said(memory)[1:] == ["assistant: No idea."]


def test_a_claude_export_gives_its_newest_branch(memory):
    empty = {"uuid": "c0", "name": "", "chat_messages": []}
    memory.ingest(write("conversations.json", json.dumps([empty, claude()])))
    assert said(memory) == [
        "user: Wind?\n[file a.txt]\nPorto\n[file b.png]",
        "assistant: [called wind({})]",
        "tool (wind): 12",
        "assistant: 12 knots.",
    ]
    assert memory.conversation.all()[0].timestamp == NOON


def test_an_older_claude_export_is_read_in_its_order(memory):
    memory.ingest([claude(with_parents=False)])
    assert said(memory)[1:3] == ["assistant: No idea.", "assistant: [called wind({})]"]


def test_the_zip_of_an_export_is_read_and_other_archives_are_skipped(memory):
    with zipfile.ZipFile(write("in/export.zip", b""), "w") as archive:
        archive.writestr("conversations-000.json", json.dumps([chatgpt("a")]))
        archive.writestr("conversations-001.json", json.dumps([chatgpt("b", "retry")]))
        archive.writestr("user.json", json.dumps({"email": "ana@example.com"}))
    with zipfile.ZipFile(write("in/photos.zip", b""), "w") as archive:
        archive.writestr("a.jpg", "")
    report = memory.ingest("in")
    assert memory.conversation.threads() == ["in/export.zip", "in/export.zip#2"]
    assert (list(report.skipped), report.failed) == (["in/photos.zip"], {})


@pytest.mark.parametrize("damage", [{"root": {"parent": "answer"}}, {"call": {"parent": "root", "message": {"a": 1}}}])
def test_a_damaged_export_is_refused_by_conversation(memory, damage):
    damaged = chatgpt()
    damaged["mapping"] |= damage
    with pytest.raises(InvalidInputError, match="Conversation 2"):
        memory.ingest([chatgpt(), damaged])
    assert said(memory) == []


def test_a_chat_in_an_unknown_layout_is_named(ingested):
    turns = [{"from": "human", "value": "Wind?"}, {"from": "gpt", "value": "12 knots."}]
    assert "unknown layout" in ingested("t.json", json.dumps([{"conversations": turns}]))[1]


def test_anthropic_tool_blocks(memory):
    call = {"type": "tool_use", "id": "t1", "name": "wind", "input": {"town": "Porto"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "12 knots"}
    failure = {**result, "is_error": True, "content": [{"type": "text", "text": "Offline"}]}
    memory.ingest(
        [
            {"role": "assistant", "content": [{"type": "text", "text": "I will look."}, call]},
            {"role": "user", "content": [result, failure, {"type": "text", "text": "Thanks."}]},
        ]
    )
    assert said(memory) == [
        'assistant: I will look.\n[called wind({"town": "Porto"})]',
        "tool (wind): 12 knots",
        "tool (wind): [error]\nOffline",
        "user: Thanks.",
    ]


def chat(*texts, **more):
    opening = {"role": "system", "content": "Be brief."}
    return {"messages": [opening, *({"role": "user", "content": text} for text in texts)], **more}


def save(memory, *chats):
    return memory.ingest(write("h.json", json.dumps(chats)))


def ids(memory):
    return {message.id for message in memory.conversation.all()}


A = chat("I live in Porto.")
B = chat("I fly kites.", "Mostly red ones.")


@pytest.mark.parametrize(
    ("before", "after", "added", "removed"),
    [
        ([A, B], [chat("New."), A, B], 2, 0),
        ([A, B], [B, A], 0, 0),
        ([A, B], [chat("New."), chat("I fly kites.", "Mostly red ones.", "And blue."), A], 3, 0),
        ([A, B], [chat("I fly kites.", "Mostly green ones."), A], 1, 1),
        ([A] * 30, [B] + [A] * 30, 3, 0),
        ([chat(str(n)) for n in range(30)], [chat(str(n), "More.") for n in reversed(range(30))], 30, 0),
    ],
    ids=["new first", "reordered", "grown", "edited", "twins", "all grown"],
)
def test_a_chat_is_known_by_its_id_or_content_and_not_by_its_place(memory, before, after, added, removed):
    save(memory, *before)
    old = ids(memory)
    report = save(memory, *after)
    assert (report.added, report.removed) == (added, removed)
    assert len(old - ids(memory)) == removed
    threads = [[message.content for message in memory.conversation.all(t)] for t in memory.conversation.threads()]
    assert sorted(threads) == sorted([message["content"] for message in one["messages"]] for one in after)


def test_an_id_keeps_its_thread_when_all_else_changes(memory):
    save(memory, chat("One.", id="a"), chat("Two.", id="b"))
    save(memory, chat("One.", id="b"), chat("Three.", id="a"))
    assert said(memory, "h.json")[1:] == ["user: Three."]


def test_a_chat_is_still_known_after_one_of_its_messages_was_forgotten(memory):
    save(memory, A, B)
    memory.forget(memory.conversation.all("h.json#2")[0].id)
    old = ids(memory)
    assert save(memory, B, A).removed == 0
    assert ids(memory) == old
