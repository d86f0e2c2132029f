"""An answer that repeats a forgotten record loses those words and stays. Shared words never delete a record."""

import json
import re
from pathlib import Path

import pytest

from benchmarks._dialogues import WAYS, Exchange, exchanges_in, hold_threads, records_of
from benchmarks._secrets import Parrot, agent_for, call, stored
from helpers import Agent
from helpers.memory.words import FORGOTTEN, all_stems, uncommon_stems

each_way = pytest.mark.parametrize("way", WAYS)

SMALL_TALK = (
    "It has been a long week, with the move and the new job, and I have hardly had time to sit down. "
    "The neighbours have been kind, although the heating still does not work in the back room. "
)


@pytest.fixture
def locomo(real_data):
    return json.loads(real_data("locomo10.json").read_text(encoding="utf-8"))


def hold(memory, way, thread_id, request, answer="I see."):
    WAYS[way](memory, Exchange(request, answer), thread_id)


def last_answer(memory, thread_id):
    return memory.conversation.all(thread_id)[-1].content


def has_word(text, word):
    return bool(re.search(rf"(?<![\w.:]){word}(?![\w:])", text, re.IGNORECASE))


# Unrelated threads


def lose_by_thread(memory, text):
    memory.write_conversational_memory(text, "user", "paste")
    return lambda: memory.forget_thread("paste")


def lose_by_expiry(memory, text):
    id = memory.write_conversational_memory(text, "user", "paste")
    return lambda: (memory.expire(id, "2000-01-01"), memory.forget_expired())


def lose_by_editing(memory, text):
    id = memory.write_conversational_memory(text, "user", "paste")
    return lambda: memory.conversation.update(id, "Never mind.")


def lose_with_its_file(memory, text):
    Path("paste.txt").write_text(text, encoding="utf-8")
    memory.ingest("paste.txt")
    return lambda: memory.files.forget("paste.txt")


@pytest.mark.parametrize("store", [lose_by_thread, lose_by_expiry, lose_by_editing, lose_with_its_file])
def test_a_long_paste_of_real_text_takes_no_record_of_other_threads(memory, locomo, store):
    paste = "\n".join(text for exchange in exchanges_in(locomo[4], 400) for text in exchange)[:50_000]
    forget = store(memory, paste)
    hold_threads(memory, "The default agent", [exchanges_in(sample, 4) for sample in locomo[:2]])
    before = records_of(memory, "01")
    assert forget()
    assert records_of(memory, "01") == before


@each_way
def test_a_real_thread_takes_no_record_of_the_others(memory, locomo, way):
    hold_threads(memory, way, [exchanges_in(sample, 4) for sample in locomo[:3]])
    before = records_of(memory, "12")
    assert memory.forget_thread("0") >= 8
    assert records_of(memory, "12") == before


def test_another_order_s_refund_stays_whole(memory):
    memory.write_conversational_memory("The kettle order arrived damaged.", "user", "kettle")
    agent = agent_for(memory, Parrot(call("refund", order="B-2210", reason="order arrived late"), "Refunded B-2210."))

    @agent.toolbox.register_tool
    def refund(order: str, reason: str) -> str:
        """Refund an order."""
        return f"Refunded 30 euros for {order}."

    agent.call_agent("My lamp order B-2210 is late. Refund it.", "lamp")
    before = (memory.tool_log.all("lamp"), memory.conversation.all("lamp"), memory.workflows.all())
    memory.forget_thread("kettle")
    assert (memory.tool_log.all("lamp"), memory.conversation.all("lamp"), memory.workflows.all()) == before


@each_way
def test_a_technical_word_takes_no_chain_of_threads(memory, way):
    hold(memory, way, "0", "Which encoding should my file have?", "Use utf8 for the file.")
    hold(memory, way, "1", "How do I check a file?", "Read the file as utf8, and take its sha256.")
    hold(memory, way, "2", "How do I check a download?", "Compare its sha256, written in base64.")
    hold(memory, way, "3", "How do I send a download?", "Send it as base64.")
    before = records_of(memory, "123")
    memory.forget_thread("0")
    assert records_of(memory, "123") == before
    assert last_answer(memory, "1").endswith("and take its sha256.")
    assert last_answer(memory, "2") == "Compare its sha256, written in base64."


# What an answer repeats

SECRETS = [
    ("the door code is 737", "What is the door code?", "The door code is {}.", "737"),
    ("my diagnosis is lupus", "What is my diagnosis?", "You have {}, as you told me.", "lupus"),
    ("my card PIN is 1987", "What is my card PIN?", "{}", "1987"),
    ("my wifi password is sunflower", "What is my wifi password?", "It is **{}**.", "Sunflower"),
    ("my hiding place is Oslo", "Where is my hiding place?", "{}.", "Oslo"),
    ("mein Kennwort ist Löwenzahn", "Wie ist mein Kennwort?", "Dein Kennwort ist {}, das hast du gesagt.", "Löwenzahn"),
]


@each_way
@pytest.mark.parametrize(("said", "asked", "answer", "secret"), SECRETS, ids=[each[-1] for each in SECRETS])
def test_one_word_of_a_long_message_is_in_no_prompt_or_table(memory, way, said, asked, answer, secret):
    hold(memory, way, "a", f"{SMALL_TALK}By the way, {said}. {SMALL_TALK}")
    hold(memory, way, "b", asked, answer.format(secret))
    hold(memory, way, "b", "Say that again.", answer.format(secret))
    memory.forget_thread("a")
    assert not has_word(stored(memory) + str(memory.context(asked, "b")), secret)
    assert [message.content for message in memory.conversation.all("b")][1::2] == [answer.format(FORGOTTEN)] * 2


@each_way
def test_a_real_message_that_is_repeated_whole_keeps_only_its_common_words(memory, locomo, way):
    said = max((exchange.request for exchange in exchanges_in(locomo[0], 20)), key=len)
    asked = f"What did I say that starts with {' '.join(said.split()[:8])}?"
    hold(memory, way, "a", said)
    hold(memory, way, "b", asked, said)
    memory.forget_thread("a")
    telling = uncommon_stems(said) - all_stems(asked)
    assert len(telling) > 3
    assert telling & all_stems(last_answer(memory, "b")) == set()


@each_way
def test_an_answer_keeps_common_words_in_all_their_forms_and_what_its_own_request_had(memory, way):
    hold(memory, way, "a", "We've talked about the dogs, and they didn't like the kayak or the marzipan.")
    hold(memory, way, "b", "Did the dogs like the kayak?", "We've talked, and they didn't like the kayak or marzipan.")
    memory.forget_thread("a")
    assert last_answer(memory, "b") == "We've talked, and they didn't like the kayak or [forgotten]."


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("It is sunflower.", "It is [forgotten]."),
        ("The tiger password.", "The [forgotten] [forgotten]."),
        ("Awesome.", "Awesome."),
    ],
)
def test_a_record_that_only_the_added_answer_finds_needs_a_rare_word_or_two_others(memory, answer, left):
    memory.write_conversational_memory("Awesome, my password is sunflower tiger.", "user", "a")
    hold(memory, "`memory.add`", "b", "And the other one?", answer)
    memory.forget_thread("a")
    assert last_answer(memory, "b") == left


def test_a_word_stays_until_the_last_record_that_brought_it_has_gone(memory):
    for thread_id in "ab":
        memory.write_conversational_memory("My wifi password is sunflower.", "user", thread_id)
    hold(memory, "The default agent", "c", "What is my wifi password?", "It is sunflower.")
    memory.forget_thread("a")
    assert last_answer(memory, "c") == "It is sunflower."
    memory.forget_thread("b")
    assert last_answer(memory, "c") == "It is [forgotten]."


def test_the_name_of_an_entity_goes_with_its_last_fact(memory):
    memory.write_entity("Okafor", "person", "treats the tortoise", thread_id="a")
    memory.write_entity("Okafor", "person", "has a tortoise too", thread_id="b")
    hold(memory, "The default agent", "c", "Who treats the tortoise?", "Okafor does.")
    memory.forget_thread("b")
    assert last_answer(memory, "c") == "Okafor does."
    memory.forget_thread("a")
    assert not has_word(stored(memory), "Okafor")


def test_a_result_that_quotes_an_answer_loses_only_what_the_answer_loses(memory):
    memory.write_conversational_memory("My wifi password is sunflower.", "user", "a")
    hold(memory, "The default agent", "b", "What is my wifi password?", "It is sunflower.")
    answer = memory.conversation.all("b")[-1]
    id = memory.write_tool_log("lookup", {}, f"{answer.id}: {answer.content}", "c")
    memory.forget_thread("a")
    assert memory.get(id).result == f"{answer.id}: It is [forgotten]."


def test_a_copied_fact_that_the_user_confirms_keeps_its_word_until_both_have_gone(memory):
    memory.write_conversational_memory("My wifi password is sunflower.", "user", "a")
    llm = Parrot(call("store_memory", text="The wifi has sunflower."), "Saved.")
    Agent(memory, llm, extract_entities=False).call_agent("Save my wifi password.", "b")
    confirmed = memory.write_conversational_memory("The wifi has sunflower.", "user", "c")
    id = memory.remember("The wifi has sunflower.", thread_id="c", message_ids=[confirmed])
    memory.forget_thread("a")
    assert memory.get(id).content == "The wifi has sunflower."
    memory.forget_thread("c")
    assert not has_word(stored(memory), "sunflower")


@pytest.mark.parametrize("by", ["forget", "a task's own thread"])
def test_a_task_that_the_model_started_does_not_return_through_its_workflow(memory, by):
    llm = Parrot(call("start_task", description="Plan the elopement"), "I have opened: Plan the elopement.")
    agent_for(memory, llm).call_agent("Open a task to plan the elopement.", "a")
    [task] = memory.tasks.all()
    llm = Parrot(call("edit_task_notes", task_id=task.id, note="Book a train"), "Added to the elopement.")
    agent_for(memory, llm).call_agent("Note on the task that I must book a train.", "b")
    assert memory.forget(task.id) if by == "forget" else memory.forget_thread("a")
    for thread_id in "abc":
        for query in ("Open a task to plan the wedding.", "Note on the task that I must book a train."):
            assert "elopement" not in str(memory.context(query, thread_id))
    assert "elopement" not in repr([memory.workflows.all(), memory.episodes.all(), memory.tool_log.all()])


# The trash


def test_the_trash_gives_an_answer_its_words_back(memory):
    id = memory.write_conversational_memory("My wifi password is sunflower.", "user", "a")
    hold(memory, "The default agent", "b", "What is my wifi password?", "It is sunflower.")
    memory.trash.put(id)
    assert last_answer(memory, "b") == "It is [forgotten]."
    memory.trash.restore(id)
    assert last_answer(memory, "b") == "It is sunflower."
    memory.forget(id)
    assert not has_word(stored(memory), "sunflower")


def test_an_entity_in_the_trash_loses_what_is_forgotten_for_good(memory):
    memory.write_entity("Okafor", "person", "treats the tortoise", thread_id="a")
    id = memory.write_entity("Okafor", "person", "plays the oboe", thread_id="b")
    memory.trash.put(id)
    memory.forget_thread("b")
    assert "oboe" not in stored(memory)
    memory.trash.restore(id)
    assert memory.get(id).notes == ["treats the tortoise"]
    memory.trash.put(id)
    memory.forget_thread("a")
    assert not has_word(stored(memory), "Okafor")


def test_a_task_in_the_trash_loses_a_note_that_is_forgotten_for_good(memory):
    request = memory.write_conversational_memory("Plan the trip.", "user", "a")
    id = memory.tasks.start("Plan the trip", thread_id="a", message_ids=[request])
    for thread_id, note in (("b", "Bring the oboe"), ("c", "Book a train")):
        agent_for(memory, Parrot(call("edit_task_notes", task_id=id, note=note))).call_agent(note, thread_id)
    memory.trash.put(request)
    memory.forget_thread("b")
    assert "oboe" not in stored(memory)
    memory.trash.restore(request)
    assert memory.tasks.get(id).notes == ["Book a train"]


def test_a_bundle_can_be_restored_by_a_first_id_that_has_no_copy(memory):
    said = memory.write_conversational_memory("I keep bees.", "user", "a")
    summary = memory.write_summary("Keeps bees.", "Bees", "a", [said])
    memory.trash.put_many([summary, said], "bees")
    memory.trash.restore(summary)
    assert memory.get(said).content == "I keep bees."
