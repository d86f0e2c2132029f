"""Format 2 deleted an answer with the record that it repeated. After the upgrade, it only loses those words."""

import shutil

import pytest

from benchmarks._secrets import stored
from helpers import connect_memory
from helpers.stamps import PinnedStamps
from helpers.transfer import import_memory, reembed
from tests.release.checks import database_of, export_of, id_of
from tests.release.sample import HANDBOOK_SCOPE, READ_AT, open_sample
from tests.release.scripted import HashedWords

REPEATING = ("asks", "searches", "copies", "plans", "own loop")


@pytest.fixture(params=["database", "export", "re-embedded"])
def path(request):
    if request.param == "export":
        with open_sample("memory.db", "ana") as memory:
            import_memory(memory, export_of(2, "ana"))
    elif request.param == "re-embedded":
        reembed(shutil.copy(database_of(2), "old.db"), "memory.db", HashedWords())
    else:
        shutil.copy(database_of(2), "memory.db")
    return "memory.db"


@pytest.fixture
def ana(path):
    with open_sample(path, "ana") as memory:
        yield memory


def answers(memory, thread_id):
    return [message.content for message in memory.conversation.all(thread_id) if message.role == "assistant"]


def words_in(memory, *words):
    rows = stored(memory)
    return [word for word in words if f" {word}" in rows or f"'{word}'" in rows]


def records_of(memory, thread_ids):
    made_there = [id for thread_id in thread_ids for id, _ in memory.scope.origins.in_thread(thread_id)]
    messages = [message.id for thread_id in thread_ids for message in memory.conversation.all(thread_id)]
    return set(memory.find_many([*made_there, *messages]))


@pytest.mark.parametrize("by", ["thread", "message"])
def test_answers_calls_facts_and_tasks_of_other_threads_lose_the_words_and_stay(ana, by):
    before = records_of(ana, REPEATING)
    assert ana.forget_thread("bike") if by == "thread" else ana.forget(id_of(ana, "My bike padlock word"))
    assert words_in(ana, "marigold", "4471") == []
    assert records_of(ana, REPEATING) == before
    assert answers(ana, "asks") == [
        "It is [forgotten] [forgotten], so keep it safe.",
        "Once more: [forgotten] [forgotten].",
    ]
    assert answers(ana, "own loop") == ["The number was [forgotten]."]
    assert [entry.result for entry in ana.tool_log.all("searches")] == ["[forgotten]"]
    assert ana.tool_log.all("copies")[0].result.startswith("Stored as")
    assert "The spare key is under [forgotten] [forgotten]." in [fact.content for fact in ana.facts.all()]


def test_the_words_stay_while_their_first_source_does(ana):
    before = records_of(ana, ["bike", *REPEATING[1:]])
    ana.forget_thread("asks")
    assert ana.find_many(before).keys() == before
    assert answers(ana, "searches") == ["I found marigold 4471 for you."]


def test_an_answer_loses_one_attribute_of_an_entity_and_keeps_the_rest(ana):
    ana.forget_thread("pagers")
    assert answers(ana, "pages") == ["Ingrid Holm has [forgotten] [forgotten] at the library."]
    assert words_in(ana, "8812") == []


def test_an_answer_loses_what_an_earlier_version_of_a_file_said(ana):
    ana.files.forget("tides.md")
    assert answers(ana, "harbour") == ["You can use [forgotten] there."]


@pytest.mark.parametrize("path", ["database", "re-embedded"], indirect=True)
def test_an_answer_loses_each_part_of_a_shared_scope_by_itself(path):
    with connect_memory(path, HashedWords(), stamps=PinnedStamps("reading", READ_AT)) as client:
        lab = client.shared(HANDBOOK_SCOPE)
        lab.forget_thread("keypads")
        assert answers(client.user("ana"), "cold") == ["Press [forgotten], and then 6620."]
        lab.forget_user()
        assert answers(client.user("ana"), "cold") == ["Press [forgotten], and then [forgotten]."]
