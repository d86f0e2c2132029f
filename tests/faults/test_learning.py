"""Updating and extracting facts: contradictions, repeats, dates, and replies that are not quite JSON."""

import pytest

from helpers import Agent, ModelError, StorageError
from helpers.agent.extensions.learning import LearnFacts
from helpers.memory.extracting import extract_facts
from tests.support.model_server import Say

SAME_TOPIC = {"verdicts": [{"new": 1, "known": 1, "action": "replace"}]}


def current(memory):
    return [fact.content for fact in memory.facts.all()]


def test_a_contradiction_stores_the_new_fact_and_keeps_the_old_or_changes_nothing(memory, llm, model_server):
    def contradict():
        model_server.script({"facts": ["I sold my red bike."]}, SAME_TOPIC)
        extract_facts(memory, llm, "I sold my red bike.")

    def refuse(*_):
        raise StorageError("The disk is full.")

    old = memory.remember("I ride a red bike.")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(memory.facts.table, "insert", refuse)
        contradict()
    assert current(memory) == ["I ride a red bike."]
    contradict()
    assert [fact.content for fact in memory.facts.history(old)] == ["I ride a red bike.", *current(memory)]
    assert current(memory) == ["I sold my red bike."]


def test_an_outdated_fact_reaches_no_prompt_beside_the_current_one(memory, llm):
    memory.remember("My gate is B12.", key="gate")
    memory.remember("My gate is C40.", key="gate")
    prompt = str(Agent(memory, llm).what_if("Which is my gate?", "t").prompt)
    assert "C40" in prompt and "B12" not in prompt


def test_saying_a_fact_again_neither_deletes_nor_doubles_it(memory, llm, model_server):
    ids = {memory.remember("I play the oboe.") for _ in range(2)}
    model_server.script({"facts": ["I play the oboe"]})
    assert extract_facts(memory, llm, "As I said, I play the oboe") == []
    assert [fact.id for fact in memory.facts.all()] == list(ids) and memory.facts.store.count() == 1


def test_a_recalled_fact_is_not_learnt_again_however_often_the_model_repeats_it(memory, llm, model_server):
    memory.remember("I play the oboe.")
    model_server.default = lambda asked: {"facts": ["The oboe is my instrument."]} if asked.schema else "Your oboe!"
    agent = Agent(memory, llm, extract_entities=False, extensions=[LearnFacts()])
    for _ in range(10):
        agent.call_agent("ok", "t")
    assert current(memory) == ["I play the oboe."]


def test_yesterday_in_an_imported_message_is_the_day_before_it_was_said(memory, llm, model_server):
    memory.ingest([{"role": "user", "content": "I graduated yesterday.", "timestamp": "2020-03-01T09:00:00Z"}])
    [said] = memory.conversation.all()
    model_server.script({"facts": [said.content]})
    [fact] = extract_facts(memory, llm, said.content, said_at=said.timestamp)
    assert "2020-02-29" in fact.content


@pytest.mark.parametrize(
    "wrapping",
    ["Of course: @ Anything else?", "```json\n@\n```", 'For {"type": "object"}, I get {this}: @'],
    ids=["prose", "fence", "other braces"],
)
def test_json_is_recovered_from_whatever_surrounds_it(memory, llm, model_server, wrapping):
    model_server.script(wrapping.replace("@", '{"facts": ["I keep bees."]}'))
    assert [fact.content for fact in extract_facts(memory, llm, "I keep bees.")] == ["I keep bees."]


@pytest.mark.parametrize(
    ("reply", "cause"), [("Bees, I think.", "Bees, I think"), (Say('{"facts": ["I ke', cut_off=True), "cut off")]
)
def test_a_reply_with_no_usable_json_is_reported_and_not_taken_for_no_facts(memory, llm, model_server, reply, cause):
    model_server.script(reply)
    with pytest.raises(ModelError, match=cause):
        extract_facts(memory, llm, "I keep bees.")
