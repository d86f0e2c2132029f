"""What users stored with a release opens whole, and still works. make_sample.py shows what the samples hold."""

import gzip
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from helpers import Agent, Toolbox, Worker, WorkingMemory, register_common_tools
from helpers.engine import MemoryEngine
from helpers.transfer import export_memory, import_memory
from tests.release.checks import assert_whole, database_of, export_of, id_of
from tests.release.sample import HANDBOOK, OLD_CHAT, USERS, VERSIONS, open_sample, read_everything
from tests.release.scripted import Scripted


@pytest.fixture(scope="module", params=VERSIONS, ids="format {}".format)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def imported(tmp_path_factory, version):
    """A new database, into which both exports were imported."""
    path = tmp_path_factory.mktemp("imported") / "memory.sqlite"
    for user in USERS:
        with open_sample(path, user) as memory:
            report = import_memory(memory, export_of(version, user))
        assert report.added > 0
        assert report.differing == 0
    return path


@pytest.fixture(params=["database", "export"])
def path(request, tmp_path, version):
    source = database_of(version) if request.param == "database" else request.getfixturevalue("imported")
    return shutil.copy(source, tmp_path)


@pytest.fixture
def ana(path):
    with open_sample(path, "ana") as memory:
        yield memory


def served(memory):
    return json.dumps(read_everything(memory), ensure_ascii=False)


def stored(memory):
    """All that the user has in the database, with the trash and the indexes."""
    export = Path("after.jsonl")
    export_memory(memory, export)
    lines = export.read_text(encoding="utf-8").split("\n")
    export.unlink()
    return json.dumps([json.loads(line) for line in lines if line], ensure_ascii=False)


def test_it_reads_as_it_did_at_the_first_opening_and_the_second(path, version):
    for user in (*USERS, *USERS):
        assert_whole(path, user, version)


def test_it_survives_a_further_export_and_import(ana, version):
    export_memory(ana, "again.jsonl")
    with open_sample("again.db", "ana") as memory:
        import_memory(memory, "again.jsonl")
    assert_whole("again.db", "ana", version)


def test_an_old_export_adds_nothing_to_the_memory_that_it_came_from(ana, path, version):
    import_memory(ana, export_of(version, "ana"))
    assert_whole(path, "ana", version)


@pytest.mark.parametrize("strategy", ["keyword", "hybrid"])
def test_search_finds_each_kind(ana, strategy):
    searches = [
        ("conversation", "Brompton", "bicycle"),
        ("conversation", "चावल", "दाल"),
        ("conversation", "ข้าวผัด", "กุ้ง"),
        ("fact", "चावल", "दाल"),
        ("fact", "ข้าวผัด", "กุ้ง"),
        ("fact", "office desk", "9C"),
        ("knowledge_base", "cabinet", "88-B"),
        ("entity", "oboe", "Marta"),
        ("summary", "locker", "7731-Q"),
        ("workflow", "freezer alarm", "freezer"),
        ("episode", "time on Mars", "Mars"),
        ("toolbox", "weigh core", "ice core"),
    ]
    for kind, query, wanted in searches:
        assert any(wanted in hit.text for hit in ana.search(query, kind, 3, strategy=strategy)), (kind, query)


def test_the_waiting_turn_takes_its_answer(ana):
    llm = Scripted("A cabin it is.")
    result = Agent(ana, llm, extensions=[WorkingMemory(ana)]).call_agent("A cabin, please.", "waiting")
    assert (result.status, result.answer) == ("completed", "A cabin it is.")
    assert [step.name for step in result.steps] == ["edit_task_notes", "ask_user"]
    assert "A cabin, please." in json.dumps(llm.requests[0].messages)
    assert ana.tasks.open()[0].notes.count("Cabins sell out.") == 1
    assert [each.thread_id for each in ana.checkpoints.all()] == ["paused"]


def test_the_paused_turn_makes_only_the_call_that_was_left(ana):
    llm = Scripted("It weighs 412 grams.")
    toolbox = Toolbox(ana, llm)
    register_common_tools(toolbox, offline=True)
    result = Agent(ana, llm, toolbox).resume("paused")
    assert result.status == "completed"
    assert [(entry.tool, entry.status) for entry in ana.tool_log.all("paused")] == [
        ("weigh_core", "ok"),
        ("get_current_time", "ok"),
    ]
    assert "K1 weighs 412 grams." in json.dumps(llm.requests[0].messages)


def test_the_queued_jobs_run(ana):
    choir = {"name": "Fjord Choir", "type": "organisation", "description": "meets weekly"}
    llm = Scripted(facts=[{"quote": "I rehearse with Fjord Choir", "fact": "I rehearse on Fridays."}], entities=[choir])
    assert Worker(ana, llm).run_pending() == 2
    assert "I rehearse on Fridays." in [fact.content for fact in ana.facts.all()]
    assert ana.entities.named("Fjord Choir").notes == ["meets weekly"]


def test_the_messages_that_stated_a_fact_in_the_trash_are_withheld_until_it_is_restored(ana):
    question = "What colour is my estate car?"
    assert "estate car is" not in str(ana.context(question, "car")) + str(ana.search(question, "conversation"))
    restore_all(ana)
    assert len(ana.conversation.recent("car")) == 4


def restore_all(memory):
    for each in memory.trash.all():
        memory.trash.restore(each.id)


def test_the_trash_restores_a_message_a_fact_and_an_entity(ana):
    restore_all(ana)
    assert ana.trash.all() == []
    said = [message.content for message in ana.conversation.all("pets")]
    assert said == ["Doctor Okafor treats my tortoise.", "A tortoise, good."]
    facts = {fact.content: fact for fact in ana.facts.all()}
    assert said[0] in facts
    assert said[0] in [note.text for note in MemoryEngine(ana, Scripted()).list_memories()]
    assert ana.entities.named("Doctor Okafor").notes == ["treats the tortoise"]
    history = ana.facts.history(facts["My estate car is turquoise."].id)
    assert [fact.content for fact in history] == ["My estate car is maroon.", "My estate car is turquoise."]
    assert ana.entities.named("Nordlys").notes == ["a coastal ship"]
    assert "Nordlys sails from Bergen." in map(str, ana.entities.named("Bergen").relations)
    assert "tortoise" in ana.search("tortoise", "conversation")[0].text


@pytest.mark.parametrize("restored", [False, True], ids=["in the trash", "restored"])
def test_what_was_in_the_trash_still_goes_with_its_thread(ana, restored):
    if restored:
        restore_all(ana)
    for thread_id in ("pets", "car", "ships"):
        ana.forget_thread(thread_id)
    left = stored(ana)
    assert [word for word in ("tortoise", "Okafor", "maroon", "turquoise", "coastal") if word in left] == []


def test_what_was_due_to_expire_does(ana):
    ana.stamps.time = datetime(2026, 9, 6, tzinfo=UTC)
    ana.forget_expired()
    assert len(ana.trash.all()) == 3
    ana.stamps.time = datetime(2026, 9, 10, tzinfo=UTC)
    ana.forget_expired()
    assert ana.trash.all() == []
    left = stored(ana)
    assert [word for word in ("6006-V", "1919-P", "tortoise") if word in left] == []
    assert "88-B" in left


def test_ingested_files_are_still_known(ana):
    Path("handbook.md").write_text(HANDBOOK, encoding="utf-8")
    Path("old_chat.json").write_text(json.dumps(OLD_CHAT), encoding="utf-8")
    ana.ingest("handbook.md")
    ana.ingest("old_chat.json", thread_id="imported")
    assert sum("88-B" in passage.text for passage in ana.knowledge_base.all()) == 1
    assert len(ana.conversation.all("imported")) == 2
    ana.files.forget("handbook.md")
    ana.files.forget("old_chat.json")
    left = stored(ana)
    assert [word for word in ("88-B", "Brompton") if word in left] == []


# What is forgotten, the words that must then be nowhere, and the words that must still be served.
FORGETTING = {
    "fact, note, answer, summary, quoting log": ("My locker code", ["7731-Q"], ["desk is 4A", "peanuts"]),
    "one note of an entity": ("Marta Silva plays", ["oboe"], ["supervises the thesis", '"C7"']),
    "entity and relation": ("Marta Silva supervises", ["thesis", "works at"], ["plays the oboe", '"C7"']),
    "stored note, log, workflow, episode": ("Note that the freezer", ["5150-Z"], ["88-B", "Mars/Gale"]),
    "note on a task": ("Put on the task", ["2468-F"], ["Bring the passport.", "night boat"]),
    "step of a task": ("I have compared", ["night boat"], ["2468-F", "Book the ferry"]),
    "outcome of a task": ("They are ordered", ["3030-S"], ["Book the ferry"]),
    "waiting turn": ("Check with me", ["Cabins sell out", "berth"], ["Weigh core K1", "Book the ferry"]),
    "queued jobs": ("I rehearse", ["Fjord Choir", '"message_id"'], ["peanuts"]),
    "Hindi": ("मुझे दाल", ["चावल"], ["ข้าวผัด"]),
    "thread monday": ("monday", ["7731-Q", "thesis", "desk is 4A"], ["peanuts", "now 9C", "plays the oboe"]),
    "thread tuesday": ("tuesday", ["now 9C", "oboe", "rainy"], ["peanuts", "7731-Q", "supervises the thesis"]),
    "thread trip notes": ("trip notes", ["2468-F"], ["Book the ferry", "night boat"]),
    "thread blades": ("blades", ["3030-S", "Order saw blades"], ["Book the ferry"]),
}


def forget(memory, case):
    target = FORGETTING[case][0]
    return memory.forget_thread(target) if case.startswith("thread") else memory.forget(id_of(memory, target))


@pytest.mark.parametrize("path", ["database"], indirect=True)
@pytest.mark.parametrize("case", FORGETTING)
def test_forgetting_reaches_what_was_derived_and_spares_the_rest(case, ana, path, version):
    _, gone, kept = FORGETTING[case]
    exported = gzip.decompress(export_of(version, "ana").read_bytes()).decode()
    before = json.dumps([json.loads(line) for line in exported.split("\n") if line], ensure_ascii=False)
    assert [word for word in gone if word not in before] == []
    assert forget(ana, case)
    left = stored(ana)
    assert [word for word in gone if word in left] == []
    still_served = served(ana)
    assert [word for word in kept if word not in still_served] == []
    assert_whole(path, "ben", version)


@pytest.mark.parametrize("path", ["export"], indirect=True)
def test_forgetting_reaches_as_far_after_an_import(ana):
    for case, (_, gone, _) in FORGETTING.items():
        assert forget(ana, case)
        left = stored(ana)
        assert [word for word in gone if word in left] == [], case


def test_a_fact_with_two_origins_goes_with_the_second(ana):
    [fact] = [fact for fact in ana.facts.all() if "peanuts" in fact.content]
    first, second = fact.origins
    ana.forget(first.message_ids[0])
    assert [origin.thread_id for origin in ana.get(fact.id).origins] == ["tuesday"]
    ana.forget(second.message_ids[0])
    assert ana.find(fact.id) is None


def test_forgetting_a_user_leaves_only_the_other(ana, path, version):
    ana.forget_user()
    assert [part for part, records in read_everything(ana).items() if records] == []
    assert export_memory(ana, "nothing.jsonl") == 0
    assert_whole(path, "ben", version)
