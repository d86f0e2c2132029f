"""Facts and episodes, as the model and the agent write them."""

from datetime import date

import pytest

from helpers import Agent
from helpers.agent.extensions.episodes import RecordEpisodes
from helpers.agent.extensions.learning import LearnFacts
from helpers.errors import ModelError
from helpers.memory.extracting import extract_facts
from helpers.retrieval.dates import resolve_dates
from tests.support.model_server import call


def quoting(facts):
    return {"facts": [{"quote": quote, "fact": fact} for quote, fact in facts.items()]}


def current(memory):
    return sorted(fact.content for fact in memory.facts.all())


@pytest.mark.parametrize(("action", "count"), [("Replace", 1), ("add", 2)])
def test_the_model_decides_what_is_superseded(memory, llm, model_server, action, count):
    memory.remember("The user drinks green tea.", importance="high")
    model_server.script(
        quoting({"gave up green tea": "The user gave up green tea."}),
        {"verdicts": [{"new": 1, "known": 1, "change": "gave up", "action": action}]},
    )
    [new] = extract_facts(memory, llm, "I gave up green tea")
    assert (len(memory.facts.all()), len(memory.facts.history(new.id))) == (count, 3 - count)
    assert new.importance == ("high" if count == 1 else "mid")


@pytest.mark.parametrize(("change", "allergies"), [("", ["Katzen", "Pollen"]), ("Irrtum", ["Katzen"])])
def test_one_of_several_is_replaced_only_when_the_model_finds_a_change(memory, llm, model_server, change, allergies):
    memory.remember("Ich bin allergisch gegen Pollen.")
    model_server.script(
        quoting({"allergisch gegen Katzen": "Ich bin allergisch gegen Katzen."}),
        {"verdicts": [{"new": 1, "known": 1, "count": "several", "change": change, "action": "replace"}]},
    )
    extract_facts(memory, llm, f"{change} Ich bin allergisch gegen Katzen.")
    assert current(memory) == [f"Ich bin allergisch gegen {each}." for each in allergies]


@pytest.mark.parametrize(("change", "kept"), [("", ["I am vegetarian."]), ("these days", [])])
def test_a_standing_fact_is_replaced_only_when_the_model_finds_a_change(memory, llm, model_server, change, kept):
    memory.remember("I am vegetarian.", importance="high")
    model_server.script(
        quoting({"eat no wheat": "I eat no wheat."}),
        {"verdicts": [{"new": 1, "known": 1, "count": "one", "change": change, "action": "replace"}]},
    )
    extract_facts(memory, llm, f"I eat no wheat {change}")
    assert current(memory) == [*kept, "I eat no wheat."]


def test_facts_of_one_message_do_not_supersede_each_other(memory, llm, model_server):
    model_server.script(quoting({"like green": "The user likes green tea.", "black tea": "The user likes black tea."}))
    assert len(extract_facts(memory, llm, "I like green and black tea")) == len(memory.facts.all()) == 2


def test_reading_an_old_message_again_does_not_undo_its_correction(memory, llm, model_server):
    first = {"text": "My desk is 4A", "thread_id": "t", "message_ids": ["msg_1"]}
    model_server.script(*[quoting({"desk is 4A": "The user's desk is 4A."})] * 2)
    [old] = extract_facts(memory, llm, **first)
    memory.remember("The user's desk is 9C.", replaces=old.id)
    assert extract_facts(memory, llm, **first) == []
    assert current(memory) == ["The user's desk is 9C."]


def test_recalled_text_does_not_multiply(memory, llm, model_server):
    agent = Agent(memory, llm, extract_entities=False, extensions=[LearnFacts()])
    for said in ["I own a kayak", *["ok"] * 10]:  # the answer and the extraction both keep echoing the fact
        model_server.script("You own a kayak.", quoting({"own a kayak": "The user owns a kayak."}))
        assert not agent.call_agent(said, "t").warnings  # the echo is the assistant's, so nothing of the user's is lost
    [fact] = memory.facts.all()
    assert (memory.facts.store.count(), len(fact.origins)) == (1, 1)
    assert fact.origins[0].message_ids == (memory.conversation.all("t")[0].id,)


def test_a_guessed_answer_is_not_a_fact(memory, llm, model_server):
    model_server.script({"facts": ["The user lives in London.", ""]})
    assert extract_facts(memory, llm, "Where do I live?") == []


def test_yesterday_is_the_day_before_the_message(memory, llm, model_server):
    model_server.script(quoting({"moved yesterday": "The user moved yesterday."}))
    [fact] = extract_facts(memory, llm, "I moved yesterday", said_at="2021-03-02")
    assert (fact.content, fact.since.date()) == ("The user moved on 2021-03-01.", date(2021, 3, 2))


@pytest.mark.parametrize(
    ("text", "resolved"),
    [
        ("Vegan since last month", "Vegan since 2021-02"),
        ("Left two weeks ago", "Left in the week of 2021-02-15"),
        ("Left 3 years ago, back next Tuesday", "Left in 2018, back on 2021-03-09"),
        ("Ill last Tuesday and the day before yesterday", "Ill on 2021-02-23 and on 2021-02-28"),
        (
            "Reads USA Today in their last year, and today's post",
            "Reads USA Today in their last year, and today's post",
        ),
    ],
)
def test_relative_dates(text, resolved):
    assert resolve_dates(text, date(2021, 3, 2)) == resolved


def test_json_is_recovered_from_prose_or_the_reply_is_reported(memory, llm, model_server):
    model_server.script('Sure! {"facts":["I own a cat"]} Done.', "I cannot help with that.")
    extract_facts(memory, llm, "I own a cat")
    with pytest.raises(ModelError, match="I cannot help"):
        extract_facts(memory, llm, "I own a dog")
    assert current(memory) == ["I own a cat"]


def test_a_turn_with_tools_becomes_an_episode(memory, llm, toolbox, model_server):
    @toolbox.register_tool
    def book_telescope() -> str:
        raise ValueError("no slot")

    agent = Agent(memory, llm, toolbox, extract_entities=False, extensions=[RecordEpisodes()])
    model_server.script("Hello.", call("book_telescope"), "It is full.")
    agent.call_agent("Hi", "t")
    agent.call_agent("Book the telescope", "t")
    [episode] = memory.episodes.all()
    assert (episode.task, episode.outcome) == ("Book the telescope", "It is full.")
    assert (episode.success, episode.steps, "no slot" in episode.summary) == (False, 1, True)


def test_the_message_behind_a_superseded_fact_is_not_recalled_nor_is_its_answer(memory, llm, model_server):
    agent = Agent(memory, llm, extract_entities=False)
    for room in ("4A", "9C"):
        model_server.script(f"So your desk is {room}.")
        agent.call_agent(f"My desk is {room}", room)
        said = [memory.conversation.all(room)[0].id]
        memory.remember(f"My desk is {room}", "desk", thread_id=room, message_ids=said)
    prompt = str(agent.what_if("Which desk is my desk?", "new").prompt)
    assert "user: My desk is 9C" in prompt and "4A" not in prompt
    assert "4A" in str(agent.what_if("Which desk is my desk?", "new", without=["fact"]).prompt)
