"""Forgetting and editing reach every copy, also one that is being made at that moment."""

from pathlib import Path

import pytest

from benchmarks._secrets import Parrot, agent_for, call, in_files, secret, statement, stored
from helpers import Agent, LearnLater, Toolbox, Worker, execute_tool, summarize_conversation
from helpers.engine import MemoryEngine
from helpers.errors import NotFoundError
from helpers.mail import Calendar, Mail, Mailbox
from helpers.mail.tools import calendar_tools, mail_tools

CODE = secret(1)
SAID = statement(1)
SEARCH = call("search_memory", query="safe opens")
WAYS = {
    "message": lambda memory, id: memory.forget(id),
    "thread": lambda memory, id: memory.forget_thread(memory.get(id).thread_id),
    "user": lambda memory, id: memory.forget_user(),
    "edit": lambda memory, id: memory.conversation.update(id, "Never mind."),
}


def turn(memory, said, thread_id, *replies, meanwhile=None):
    return agent_for(memory, Parrot(*replies, meanwhile=meanwhile)).call_agent(said, thread_id)


def first(memory, thread_id):
    return memory.conversation.all(thread_id)[0].id


def assert_gone(memory, word=CODE):
    assert word not in stored(memory)
    if memory.stores.database.kind == "sqlite":
        assert word not in in_files(memory.stores.database.path)


def prompts_of_a_later_turn(memory, thread_id="later"):
    llm = Parrot(SEARCH)
    agent_for(memory, llm).call_agent("What opens the Room1 safe?", thread_id)
    return " ".join(llm.prompts)


# While something is running


@pytest.mark.parametrize(
    ("way", "during"),
    [(way, "the answer") for way in WAYS] + [("message", "the call"), ("edit", "learning"), ("thread", "learning")],
)
def test_a_turn_writes_nothing_back_once_its_request_has_gone(memory, open_as, way, during):
    other = open_as("ana")
    moment = {"the call": 1, "the answer": 2, "learning": 3}[during]

    def forget(number):
        if number == moment:
            WAYS[way](other, first(other, "a"))

    turn(memory, SAID, "a", call("store_memory", text=SAID), meanwhile=forget)
    assert_gone(memory)
    assert memory.checkpoints.all() == []


@pytest.mark.parametrize("way", WAYS)
def test_no_fact_is_stored_if_its_request_goes_while_it_is_compared(memory, open_as, way):
    other = open_as("ana")
    memory.remember("I like tea.")
    turn(memory, SAID, "a", meanwhile=lambda number: number == 3 and WAYS[way](other, first(other, "a")))
    assert_gone(memory)


@pytest.mark.parametrize("way", ["message", "edit"])
def test_an_answer_is_kept_without_its_words_if_what_it_repeats_goes_meanwhile(memory, way):
    id = memory.write_conversational_memory(SAID, "user", "a")
    result = turn(memory, "What opens the Room1 safe?", "b", meanwhile=lambda number: WAYS[way](memory, id))
    assert CODE in result.answer
    assert memory.conversation.all("b")[-1].content == "Vault has [forgotten]."
    assert_gone(memory)


@pytest.mark.parametrize("kind", ["entity", "task", "passage"])
def test_an_answer_is_not_kept_if_a_part_of_a_record_goes_meanwhile(memory, kind):
    memory.write_entity("Room1", "place", "has a safe")
    task_id = memory.tasks.start("Open the Room1 safe")
    [passage_id] = memory.write_knowledge_base(SAID if kind == "passage" else "Nothing here.")
    if kind == "entity":
        memory.write_entity("Room1", "place", f"opens with {CODE}", thread_id="a")
    if kind == "task":
        execute_tool(agent_for(memory, Parrot()).toolbox, "edit_task_notes", {"task_id": task_id, "note": CODE}, "a")

    def forget(number):
        memory.knowledge_base.update(passage_id, "Ask at the desk.")
        memory.forget_thread("a")

    assert CODE in turn(memory, "What opens the Room1 safe?", "b", meanwhile=forget).answer
    assert_gone(memory)


def test_a_turn_can_replace_a_note_on_its_own_task(memory):
    id = memory.tasks.start("Open the safe")
    memory.tasks.note(id, f"Try {CODE}")
    result = turn(memory, "Drop that.", "a", call("edit_task_notes", task_id=id, note="Ask", replacing=f"Try {CODE}"))
    assert [step.status for step in result.steps] == ["ok"]
    assert memory.tasks.get(id).notes == ["Ask"]


@pytest.mark.parametrize("way", ["message", "edit"])
def test_a_tool_s_result_is_not_logged_if_its_request_goes_while_it_runs(memory, way):
    agent = agent_for(memory, Parrot(call("open_safe", code=CODE)))

    @agent.toolbox.register_tool
    def open_safe(code: str) -> str:
        """Open a safe."""
        WAYS[way](memory, first(memory, "a"))
        return f"Opened with {code}."

    assert agent.call_agent(SAID, "a").status == "forgotten"
    assert_gone(memory)


@pytest.mark.parametrize("way", ["message", "edit", "fact"])
def test_a_summary_is_refused_if_a_message_changes_while_it_is_written(memory, way):
    id = memory.write_conversational_memory(SAID, "user", "a")
    fact = memory.remember(SAID, thread_id="a", message_ids=[id])
    change = WAYS.get(way, lambda memory, id: memory.forget(fact))
    with pytest.raises((NotFoundError, ValueError)):
        summarize_conversation(memory, Parrot(meanwhile=lambda number: change(memory, id)), "a")
    assert memory.summaries.all() == []


@pytest.mark.parametrize("way", ["message", "edit"])
def test_the_engine_and_the_worker_store_nothing_from_what_goes_meanwhile(memory, way):
    def forget(thread_id, moment):
        return lambda number: number == moment and WAYS[way](memory, first(memory, thread_id))

    MemoryEngine(memory, Parrot(meanwhile=forget("a", 2))).agent().call_agent(SAID, "a")
    Agent(memory, Parrot(), extract_entities=False, extensions=[LearnLater()]).call_agent(SAID, "b")
    assert Worker(memory, Parrot(meanwhile=forget("b", 1))).run_pending() == 0
    assert_gone(memory)


# Every origin


@pytest.mark.parametrize("way", ["message", "edit"])
def test_the_reply_to_a_question_takes_all_that_came_after_it(memory, way):
    assert turn(memory, "Open the safe.", "a", call("ask_user", question="Which code?")).status == "waiting"
    turn(memory, CODE, "a", call("store_memory", text=SAID))
    assert CODE in repr(memory.episodes.all())
    WAYS[way](memory, memory.conversation.all("a")[2].id)
    assert_gone(memory)
    assert [message.content for message in memory.conversation.all("a")][:2] == ["Open the safe.", "Which code?"]


def test_a_waiting_turn_goes_with_its_request_and_with_what_its_question_repeats(memory):
    turn(memory, SAID, "a", call("ask_user", question=f"Is {CODE} right?"))
    turn(memory, "Open the Room1 safe.", "b", call("ask_user", question=f"Shall I try {CODE}?"))
    memory.forget(first(memory, "a"))
    assert_gone(memory)
    assert memory.checkpoints.all() == []


def test_an_answer_takes_its_episode_and_workflow_and_leaves_what_the_user_said(memory):
    turn(memory, statement(2), "a", call("get_current_time"), f"Also try {CODE}.")
    memory.forget(memory.conversation.all("a")[1].id)
    assert_gone(memory)
    assert [fact.content for fact in memory.facts.all()] == [statement(2)]
    assert memory.entities.named("Room2").notes == [f"opens with {secret(2)}"]


@pytest.mark.parametrize("way", WAYS)
def test_what_repeats_it_in_other_threads_goes_too(memory, way):
    task_id = memory.tasks.start("Open a safe")
    turn(memory, SAID, "a")
    turn(memory, "What opens the Room1 safe?", "b", SEARCH)
    turn(memory, "Say that again.", "b", call("edit_task_notes", task_id=task_id, note=f"Use {CODE}"))
    turn(memory, "Plan the Room1 safe.", "c", call("start_task", description=f"Dial {CODE}"))
    turn(memory, "Save the Room1 code.", "d", call("store_memory", text=f"It is {CODE}"))
    summarize_conversation(memory, Parrot(), "b")
    WAYS[way](memory, first(memory, "a"))
    assert_gone(memory)
    if way != "user":
        assert [message.role for message in memory.conversation.all("b")] == ["user", "assistant"] * 2
        assert [task.description for task in memory.tasks.all()] == ["Open a safe", "Dial [forgotten]"]


@pytest.mark.parametrize(
    ("said", "asked", "answer", "word"),
    [
        (
            "I swim on Mondays, teach on Fridays, and my gym password is quokka.",
            "What is my gym password?",
            "Your gym password is quokka. Keep it safe, and never share it with anybody.",
            "quokka",
        ),
        ("我的保险箱密码是蓝色大象跳舞", "告诉我", "好的你说过它是蓝色大象跳舞请保管好", "蓝色大象"),
    ],
    ids=["a plain word", "no spaces"],
)
def test_an_answer_goes_with_the_phrase_that_it_repeats_also_at_second_hand(memory, said, asked, answer, word):
    id = memory.write_conversational_memory(said, "user", "a")
    turn(memory, asked, "a", answer)
    memory.write_summary("Earlier talk.", "Earlier talk", "a", [id])
    Agent(memory, Parrot(answer), extract_entities=False, without=["earlier"]).call_agent("Again?", "a")
    memory.forget(id)
    assert word not in stored(memory)


def test_an_answer_goes_with_what_a_tool_only_handed_back(memory):
    id = memory.write_conversational_memory(SAID, "user", "a")
    agent = agent_for(memory, Parrot(call("dial", code=CODE)))

    @agent.toolbox.register_tool
    def dial(code: str) -> str:
        """Dial a code."""
        return f"Dialled {code}."

    assert CODE in agent.call_agent("Open the Room1 safe.", "b").answer
    memory.forget(id)
    assert_gone(memory)


@pytest.mark.parametrize("source", ["message", "fact", "passage"])
def test_an_answer_from_a_loop_of_your_own_goes_with_the_record_that_has_its_code(memory, source):
    writes = {
        "message": lambda: memory.add([{"role": "user", "content": SAID}], "a")[0],
        "fact": lambda: memory.remember(SAID),
        "passage": lambda: memory.write_knowledge_base(SAID)[0],
    }
    id = writes[source]()
    asked = "What opens the Room1 safe?"
    assert CODE in str(memory.context(asked, "b"))
    dial = {"id": "1", "function": {"name": "dial", "arguments": f'{{"code": "{CODE}"}}'}}
    reply = {"role": "assistant", "content": f"It is {CODE}.", "tool_calls": [dial]}
    memory.add(
        [{"role": "user", "content": asked}, reply, {"role": "tool", "tool_call_id": "1", "content": "Open."}], "b"
    )
    memory.forget(id)
    assert_gone(memory)
    assert [message.content for message in memory.conversation.all("b")] == [asked, "It is [forgotten]."]


def test_an_answer_that_repeats_nothing_stays(memory):
    turn(memory, SAID, "a", "I have written that down for you.")
    turn(memory, "I like green tea.", "a", "I have written that down for you.")
    memory.forget(first(memory, "a"))
    assert [message.role for message in memory.conversation.all("a")] == ["user", "assistant"]


def test_an_answer_goes_with_the_message_behind_a_summary_s_label(memory):
    ids = [memory.write_conversational_memory(text, "user", "a") for text in (SAID, "Hello there.")]
    summarize_conversation(memory, Parrot(), "a")
    Agent(memory, Parrot(), extract_entities=False, without=["earlier"]).call_agent("Well?", "a")
    memory.forget(ids[1])
    assert CODE in memory.conversation.all("a")[-1].content
    memory.forget(ids[0])
    assert_gone(memory)


def test_an_answer_goes_with_what_a_tool_found_before_the_turn_was_resumed(memory):
    fact = memory.remember(SAID)
    options = {"extract_entities": False, "without": ["fact"]}
    toolbox = agent_for(memory, Parrot()).toolbox
    Agent(memory, Parrot(SEARCH, call("ask_user", question="Now?")), toolbox, **options).call_agent("Look.", "b")
    assert CODE in Agent(memory, Parrot(), toolbox, **options).call_agent("Go on.", "b").answer
    memory.forget(fact)
    assert_gone(memory)


def test_a_draft_and_a_meeting_go_with_their_request_and_come_back_from_the_trash(memory):
    mailbox = Mailbox(memory)
    mail_id = mailbox.receive(Mail("Ben", "ben@example.com", "Safe", "What is the code?"))
    lunch = Calendar(memory).schedule("Lunch", "2099-01-05", "12:00")
    toolbox = Toolbox(memory)
    for tool in [*mail_tools(memory), *calendar_tools(memory)]:
        toolbox.register_tool(tool)
    booking = call("schedule_meeting", title=f"Try {CODE}", day="2099-01-05", start="10:00")
    llm = Parrot(call("draft_reply", mail_id=mail_id, text=CODE), booking)
    Agent(memory, llm, toolbox, extract_entities=False).call_agent(SAID, "a")
    before = (mailbox.drafts(), Calendar(memory).meetings())
    assert list(map(len, before)) == [1, 2]
    id = first(memory, "a")
    memory.trash.put(id)
    memory.trash.restore(id)
    assert (mailbox.drafts(), Calendar(memory).meetings()) == before
    memory.forget(id)
    assert_gone(memory)
    assert (len(mailbox.all()), Calendar(memory).meetings()) == (1, [lunch])


# Edits


def test_a_file_takes_the_calls_and_answers_that_quote_an_earlier_version(memory):
    Path("safes.txt").write_text(SAID)
    memory.ingest("safes.txt")
    assert CODE in turn(memory, "What opens the Room1 safe?", "a", SEARCH).answer
    Path("safes.txt").write_text("Ask at the desk.")
    memory.ingest("safes.txt")
    memory.files.forget(memory.files.all()[0].source)
    assert_gone(memory)


def test_an_expanded_summary_goes_with_any_of_its_messages_even_after_an_edit(memory):
    ids = [memory.write_conversational_memory(text, "user", "a") for text in (SAID, "Hello.")]
    summary = summarize_conversation(memory, Parrot("A chat."), "a")
    toolbox = agent_for(memory, Parrot()).toolbox
    assert CODE in execute_tool(toolbox, "expand_summary", {"summary_id": summary.id}, "b").result
    memory.conversation.update(ids[1], "Goodbye.")
    memory.forget(ids[0])
    assert_gone(memory)


def test_an_edit_takes_the_old_value_from_facts_answers_and_summaries(memory):
    turn(memory, SAID, "a", call("store_memory", text=SAID))
    summarize_conversation(memory, Parrot(), "a")
    memory.conversation.update(first(memory, "a"), statement(2))
    assert_gone(memory)
    assert [message.content for message in memory.conversation.recent("a")] == [statement(2)]


def test_a_workflow_that_differs_only_in_its_last_words_goes_with_them(memory):
    for thread_id, ending in (("a", "nothing"), ("b", CODE)):
        memory.write_workflow("Open it", ["dial"], "It took long. " * 20 + ending, thread_id=thread_id)
    memory.forget_thread("b")
    assert_gone(memory)


def test_a_forgetting_inside_a_transaction_erases_its_traces_at_the_commit(memory):
    id = memory.remember(SAID)
    with memory.stores.transaction():
        memory.forget(id)
    assert_gone(memory)


# A forgotten fact


@pytest.mark.parametrize("kind", ["facts", "knowledge_base"])
def test_the_message_that_stated_a_forgotten_fact_or_note_is_not_recalled(memory, kind):
    turn(memory, SAID, "a", call("store_memory", text=SAID))
    memory.write_knowledge_base(SAID, {"source": "note"}, thread_id="a", message_ids=[first(memory, "a")])
    turn(memory, "What opens the Room1 safe?", "b", SEARCH)
    summarize_conversation(memory, Parrot(), "a")
    memory.forget(getattr(memory, kind).all()[0].id)
    assert [thread_id for thread_id in "abc" if CODE in prompts_of_a_later_turn(memory, thread_id)] == []
    assert memory.conversation.all("a")[0].content == SAID


def test_the_caller_can_have_that_message_erased_too(memory):
    turn(memory, SAID, "a")
    memory.forget(memory.facts.all()[0].id, sources=True)
    assert_gone(memory)


def test_what_quotes_only_the_answer_to_that_message_is_not_recalled_either(memory):
    id = memory.write_conversational_memory(SAID, "user", "a")
    fact = memory.remember(SAID, thread_id="a", message_ids=[id])
    answer = memory.write_conversational_memory(f"It is {CODE}.", "assistant", "a", metadata={"to": id})
    memory.write_conversational_memory(f"Still {CODE}.", "assistant", "b", sources=[answer])
    memory.write_tool_log("search_memory", {}, f"{answer}: It is {CODE}.", "b")
    memory.forget(fact)
    assert CODE not in prompts_of_a_later_turn(memory, "b") + repr(memory.tool_log.all())


def test_a_queued_job_does_not_learn_a_forgotten_fact_again(memory):
    id = memory.write_conversational_memory(SAID, "user", "a")
    memory.jobs.add("facts", {"message_id": id}, "a")
    memory.forget(memory.remember(SAID, thread_id="a", message_ids=[id]))
    assert Worker(memory, Parrot()).run_pending() == 1
    assert memory.facts.all() == []
