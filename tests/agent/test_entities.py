"""Entities, as the model extracts them."""

import pytest

from helpers import Agent, extract_entities
from tests.support.model_server import failure


def mentions(*found):
    return {"entities": [dict(zip(("name", "type", "description"), each, strict=True)) for each in found]}


def test_a_turn_ends_by_merging_its_entities(memory, model_server, api):
    agent = Agent(memory, model_server.connect(api=api))
    model_server.script("Noted.", mentions(("Marta", "person", "a colleague")))
    model_server.script("Noted.", mentions(("MARTA", "Person", "lives in Porto"), ("Porto", "place", "a city")))
    agent.call_agent("Marta is my colleague", "t")
    agent.call_agent("Marta lives in Porto", "t")
    found = {entity.name: entity.notes for entity in memory.entities.all()}
    assert found == {"Marta": ["a colleague", "lives in Porto"], "Porto": ["a city"]}


def test_invented_names_common_nouns_and_unknown_types_are_dropped(memory, llm, model_server):
    strays = [("Zeus", "person", ""), ("office", "place", ""), ("Rex", "dog", ""), (" ", "person", "")]
    model_server.script(mentions(*strays, ("東京", "place", "a city")))
    assert [entity.name for entity in extract_entities(memory, llm, "Rex is at the office in 東京")] == ["東京"]
    assert len(memory.entities.all()) == 1


@pytest.mark.parametrize("reply", ["Not JSON", failure(400, "No")], ids=["prose", "refused"])
def test_a_failed_extraction_does_not_lose_the_answer(memory, llm, model_server, reply):
    model_server.script("Noted.", reply)
    result = Agent(memory, llm).call_agent("Marta is my colleague", "t")
    assert (result.status, len(result.warnings)) == ("completed", 1)
    assert memory.conversation.all("t")[-1].content == "Noted."


def test_a_long_text_is_cut_to_the_window(memory, model_server):
    assert extract_entities(memory, model_server.connect(1000), "word " * 5000) == []
