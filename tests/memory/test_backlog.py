"""`memory.learn`, and learning through `add`: each message once, in order, whatever fails."""

import asyncio
import re
import threading

import openai
import pytest
from langchain_openai import ChatOpenAI

from helpers import Agent, ModelError
from helpers.memory.learning.judge import Verdict
from tests.support.files import write
from tests.support.histories import assistant, said, talk, user
from tests.support.model_server import failure


def read_in(asked):
    return re.findall(r"^User: (.*)", asked.messages[-1]["content"], re.MULTILINE)


def extractor(asked):
    """Finds a fact in each message that starts with "I"."""
    return {"facts": [{"quote": text, "fact": text} for text in read_in(asked) if text.startswith("I ")]}


@pytest.fixture(autouse=True)
def _scripted_learning(monkeypatch, model_server):
    """A new home replaces the old one, and all else is added."""

    def compare(llm, known, new, standing):
        homes = tuple(at for at, text in enumerate(known) if "live" in text)
        return [Verdict("replace", homes) if homes and "live" in text else Verdict() for text in new]

    monkeypatch.setattr("helpers.memory.learning.learner.compare", compare)
    model_server.default = extractor


def facts(memory):
    return sorted(fact.content for fact in memory.facts.all())


def all_read(model_server):
    return [text for asked in model_server.requests for text in read_in(asked)]


@pytest.mark.every_database
def test_an_imported_chat_is_learnt_once_in_order_of_time_several_messages_to_a_call(memory, llm, model_server):
    later = ["I live in Oslo.", "I live in Rome.", "Hello.", "Fine.", "I keep bees."]
    memory.ingest([user(text, timestamp=f"2026-03-0{day}") for day, text in enumerate(later, 1)], thread_id="t")
    memory.add([user("I live in Lyon.", timestamp="2025-01-01")], "earlier")
    done = []
    report = memory.learn(llm, progress=lambda report: done.append((report.done, report.total)))
    assert all_read(model_server) == ["I live in Lyon.", *later]
    assert facts(memory) == ["I keep bees.", "I live in Rome."]
    assert done == [(1, 6), (5, 6), (6, 6)]
    assert (report.calls, report.usage.total_tokens, len(report.facts)) == (3, 54, 4)
    assert memory.learn(llm).calls == 0


@pytest.mark.parametrize("stop", [ModelError, KeyboardInterrupt])
def test_learning_goes_on_where_it_stopped(memory, open_as, llm, model_server, stop):
    def interrupt(report):
        if stop is KeyboardInterrupt:
            raise stop

    memory.add([user(f"I own {number} hats.") for number in range(6)], "t")
    model_server.script(extractor, *["No JSON"] * (stop is ModelError))
    with pytest.raises(stop):
        memory.learn(llm, progress=interrupt)
    assert open_as("ana").learn(llm).done == 2 and len(facts(memory)) == 6


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize("is_whole", [False, True])
def test_a_call_that_is_repeated_after_a_failure_stores_and_learns_once(memory, llm, model_server, before, is_whole):
    memory.add(talk(before), "t")
    messages = [*talk(before * is_whole), user("I keep bees."), assistant("Nice.")]
    model_server.script("No JSON")
    with pytest.raises(ModelError, match="The messages are stored"):
        memory.add(messages, "t", llm)
    assert [fact.content for fact in memory.add(messages, "t", llm).learnt.facts] == ["I keep bees."]
    assert len(said(memory)) == 2 * before + 2 and set(all_read(model_server)) == {"I keep bees."}


def test_a_trimmed_history_does_not_teach_an_old_fact_again(memory, llm):
    history = [user("I live in Oslo."), assistant("Good."), user("I live in Rome."), assistant("Fine."), *talk(4)]
    for end in range(2, len(history) + 1, 2):
        memory.add(history[:2] + history[2:end][-4:], "t", llm)
    assert facts(memory) == ["I live in Rome."]


def test_a_date_is_read_from_the_time_of_its_message(memory, llm):
    memory.add([user("I ran a marathon yesterday.", timestamp="2026-03-10T12:00")], "t", llm)
    assert re.search("2026-03-09|9 March", facts(memory)[0])


def test_the_agent_s_turns_are_not_learnt_again_unless_they_are_edited(memory, llm, model_server):
    model_server.script("Nice.")
    Agent(memory, llm).call_agent("I keep bees.", "t")
    assert memory.learn(llm).total == 0
    memory.conversation.update(memory.conversation.all("t")[0].id, "I keep goats.")
    assert memory.learn(llm).total == 1 and facts(memory) == ["I keep goats."]


def test_a_message_that_is_forgotten_meanwhile_is_left_out(memory, llm, model_server):
    ids = memory.add([user("I keep bees."), user("I keep goats.")], "t")
    model_server.script(lambda asked: memory.forget(ids[0]) and extractor(asked))
    memory.learn(llm)
    assert facts(memory) == ["I keep goats."]


def test_other_people_s_statements_are_not_the_user_s_facts(memory, llm):
    lines = ["[13/03/2026, 10:00:00] Rita: I keep bees.", "[13/03/2026, 10:01:00] Omar: I am allergic to nuts."]
    memory.ingest(write("_chat.txt", "\n".join(lines)))
    memory.ingest([user("I am alone in this channel.", name="Omar")], thread_id="channel")
    report = memory.learn(llm)
    assert (report.calls, report.other_speakers) == (0, ["Rita", "Omar"]) and "speaker=" in str(report)
    memory.learn(llm, speaker="Rita")
    assert facts(memory) == ["I keep bees."]


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI, ChatOpenAI])
@pytest.mark.parametrize("is_awaited", [False, True])
def test_the_application_s_own_model_serves(memory, model_server, kind, is_awaited):
    named = {"model": "mock"}
    llm = kind(base_url=model_server.base_url, api_key="none", **named if kind is ChatOpenAI else {})
    arguments = ([user("I keep bees.", name="bo"), assistant("Nice.")], "t", llm)
    options = {} if kind is ChatOpenAI else named
    added = asyncio.run(memory.aadd(*arguments, **options)) if is_awaited else memory.add(*arguments, **options)
    assert facts(memory) == ["I keep bees."] and added.learnt.usage.total_tokens == 18
    model_server.script(failure(400, "Refused"))
    if kind is openai.AsyncOpenAI:  # its connections belong to the event loop that has ended
        llm = kind(base_url=model_server.base_url, api_key="none")
    with pytest.raises(ModelError, match="learning stopped"):
        memory.add([user("I row.", name="bo")], "t", llm, **options)
    memory.forget_thread("t")
    assert facts(memory) == []


async def test_the_event_loop_runs_while_memory_works(memory, embeddings, monkeypatch):
    loop = asyncio.get_running_loop()
    embed = type(embeddings).embed_query
    answered = []

    def embed_when_the_loop_has_run(self, text):
        has_run = threading.Event()
        loop.call_soon_threadsafe(has_run.set)
        answered.append(has_run.wait(5))
        return embed(self, text)

    monkeypatch.setattr(type(embeddings), "embed_query", embed_when_the_loop_has_run)
    await memory.aadd([user("My locker is 4471."), assistant("Locker 4471.")], "t")
    assert "4471" in str(await memory.acontext("Which locker is mine?"))
    assert answered and all(answered)
