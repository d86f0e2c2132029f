"""Entities' attributes, aliases and relations, and walking the graph that they make."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers.errors import InvalidInputError, NotFoundError
from helpers.memory.extracting import extract_relations


@pytest.fixture
def entities(memory):
    memory.write_entity("Marta Silva", "person", aliases=["Mo"])
    for name, type in [("Acme", "organisation"), ("Bergen", "place"), ("Norway", "place")]:
        memory.write_entity(name, type)
    for link in [("Mo", "works at", "acme"), ("Acme", "is in", "Bergen"), ("Bergen", "is in", "Norway")]:
        memory.entities.relate(*link)
    return memory.entities


def test_an_alias_leads_to_the_entity_and_a_new_attribute_replaces_the_old(entities):
    entities.write("MO", "person", "a friend", attributes={"room": "4A", "role": "tutor"})
    entities.write("Marta Silva", "person", attributes={"room": "9C"})
    marta = entities.named("mo")
    assert (marta.name, marta.notes, marta.attributes) == ("Marta Silva", ["a friend"], {"role": "tutor", "room": "9C"})
    with pytest.raises(InvalidInputError, match="already names Marta Silva"):
        entities.write("Moses", "person", aliases=["Mo"])
    assert len(entities.all()) == 4


def test_names_are_found_as_whole_words(entities):
    entities.write("Will", "person")
    assert [e.name for e in entities.mentioned_in("Is Will with Mo's team at ACME?")] == ["Will", "Marta Silva", "Acme"]
    assert entities.mentioned_in("More acmes") == entities.mentioned_in("") == []


def test_two_hops_reach_what_search_misses(entities):
    question = "Which city is Marta Silva based in?"
    assert "Bergen" not in " ".join(hit.text for hit in entities.search(question, 5) if hit.score > 0.1)
    assert [path.end.name for path in entities.traverse(question)] == ["Acme", "Bergen"]
    assert entities.connections(question).items == ("Marta Silva works at Acme. Acme is in Bergen.",)


def test_relations_are_followed_backwards_and_a_cycle_ends(entities):
    entities.relate("Mo", "was born in", "Norway")
    assert sorted(path.end.name for path in entities.traverse("Norway", hops=9)) == ["Acme", "Bergen", "Marta Silva"]
    assert len(entities.traverse("Norway", hops=9, limit=1)) == 1


def test_a_relation_is_stored_once_and_can_be_removed(entities):
    entities.relate("Marta Silva", "Works at", "Acme")
    assert len(entities.named("Mo").relations) == 1
    entities.unrelate("Mo", "works at", "Acme")
    assert entities.traverse("Mo") == [] and len(entities.named("Acme").relations) == 1
    with pytest.raises(NotFoundError, match="Zeus"):
        entities.relate("Mo", "knows", "Zeus")


def test_forgetting_an_entity_takes_its_name_out_of_its_neighbours(entities, memory):
    assert memory.forget(entities.named("Acme").id)
    assert "Acme" not in repr([entities.store.documents(), memory.state.all()])
    assert len(entities.all()) == 3


def test_writers_on_separate_connections_lose_no_note(open_as):
    writers = [open_as("ana") for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: writers[n % 3].write_entity("Marta", "person", f"note {n}"), range(15)))
    assert sorted(writers[0].entities.named("Marta").notes) == sorted(f"note {n}" for n in range(15))


def test_the_model_links_only_entities_that_the_text_names(entities, memory, llm, model_server):
    links = [("Mo", "lives in", "Bergen"), ("Mo", "knows", "Zeus"), ("Mo", "loves", "Norway"), ("Mo", "is", "Mo")]
    model_server.script({"links": [dict(zip(("subject", "link", "object"), link, strict=True)) for link in links]})
    assert list(map(str, extract_relations(memory, llm, "Mo lives in Bergen"))) == ["Marta Silva lives in Bergen."]
    assert extract_relations(memory, None, "Mo is asleep") == []  # one name needs no model
