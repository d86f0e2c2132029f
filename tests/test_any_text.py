"""Any text, in any script and however malformed, is stored and found again. So is any user or thread id."""

import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import Agent, InvalidInputError
from helpers.checks import check_text
from helpers.transfer import export_memory, import_memory
from tests.support.model_server import call

# Each text, with a part of it to search by.
TEXTS = [
    ("私は東京に住んでいます", "東京"),
    ("我的储物柜密码在抽屉里", "储物柜"),
    ("ฉันชอบกินมะม่วงมาก", "มะม่วง"),
    ("서울에서 연을 날렸다", "서울"),
    ("मेरी किताब मेज़ पर है", "किताब"),
    ("\u202bأنا أسكن في القاهرة\u202c", "القاهرة"),
    ("אני גר בירושלים", "בירושלים"),
    ("ВОЗДУШНЫЙ ЗМЕЙ", "змей"),
    (unicodedata.normalize("NFD", "Crème brûlée"), "brûlée"),
    ("launch day 🚀🚀", "🚀"),
    ("before\0after", "after"),
    ("broken\ud83dpair", "pair"),
    ('"C++" AND (NEAR/2 * ^x -y) %_\\', '"C++ AND ('),
]
IDS = [
    "ana",
    "Ana",
    "ana ",
    "ana\0",
    "ana\0b",
    "an_",
    "%",
    "a'\"; --",
    "../..",
    "東京",
    "🚀",
    "é",
    "e\u0301",
    "0",
    "x" * 255,
]


def test_each_script_is_found_by_a_part_of_it(memory):
    passages = memory.write_knowledge_base([text for text, _ in TEXTS])
    messages = [memory.write_conversational_memory(text, "user", "t") for text, _ in TEXTS]
    missed = [
        (kind, strategy, query)
        for kind, ids in (("knowledge_base", passages), ("conversation", messages))
        for strategy in ("keyword", "hybrid")
        for (_, query), id in zip(TEXTS, ids, strict=True)
        if id not in [hit.id for hit in memory.search(query, kind, k=3, strategy=strategy)]
    ]
    assert missed == []


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters() | st.sampled_from('\0\ud800\udc00"\\\n\u202e\uffff'), min_size=1).filter(str.strip))
def test_any_text_is_kept_and_found_in_every_kind(memory, text):
    memory.forget_user()
    kept = check_text(text, "text")
    assert memory.get(memory.write_conversational_memory(text, "user", "t", metadata={text: text})).content == kept
    assert memory.get(memory.write_tool_log("echo", {"text": text}, text, "t")).result == kept
    memory.write_knowledge_base(text, {"source": text})
    memory.remember(text)
    memory.write_summary(text, text, "t")
    memory.write_workflow(text, [text], text)
    for kind in ("conversation", "knowledge_base", "fact", "summary"):
        assert [hit.text.strip() for hit in memory.search(text, kind)] == [kept.strip()], kind
    assert memory.get(memory.search(text, "workflow")[0].id).query == kept
    assert len(memory.search(text, filter={"source": text})) == 1


def test_any_user_id_has_a_memory_of_its_own(open_as, user):
    memories = [open_as(id[: 255 - len(user(""))]) for id in IDS]
    for number, memory in enumerate(memories):
        memory.write_knowledge_base(f"locker {number}")
        memory.write_conversational_memory(f"locker {number}", "user", "t")
    for number, memory in enumerate(memories):
        for kind in ("knowledge_base", "conversation"):
            assert [hit.text for hit in memory.search("locker", kind)] == [f"locker {number}"], memory.user_id


def test_any_thread_id_is_a_thread_of_its_own(memory):
    for number, id in enumerate(IDS):
        memory.write_conversational_memory(f"locker {number}", "user", id)
    assert memory.conversation.threads() == IDS
    for number, id in enumerate(IDS):
        assert [message.content for message in memory.conversation.all(id)] == [f"locker {number}"]
        found = memory.search("locker", "conversation", filter={"thread_id": id})
        assert [hit.text for hit in found] == [f"locker {number}"], id


def test_any_text_and_any_thread_id_survive_a_turn_an_export_and_forgetting(memory, open_as, llm, model_server):
    def echo(text: str):
        """Repeat a text."""
        return text

    agent, text = Agent(memory, llm, extract_entities=False), " ".join(text for text, _ in TEXTS)
    agent.toolbox.register_tool(echo)
    for id in IDS:
        model_server.script(call("echo", text=text.replace("\ud83d", "\ufffd")), text)
        result = agent.call_agent(text, id)
        assert result.answer == result.steps[0].result == check_text(text, "text")
    export_memory(memory, "ana.jsonl")
    import_memory(copy := open_as("copy"), "ana.jsonl")
    assert copy.conversation.all() == memory.conversation.all()
    copy.forget_thread("ana\0")
    assert copy.conversation.threads() == [id for id in IDS if id != "ana\0"]


@pytest.mark.parametrize("id", ["", " ", "a\ud800", "x" * 256, None], ids=["empty", "blank", "half", "long", "none"])
def test_an_id_that_cannot_be_kept_exactly_is_refused_and_not_altered(memory, id):
    with pytest.raises(InvalidInputError, match="thread_id"):
        memory.write_conversational_memory("hi", "user", id)
