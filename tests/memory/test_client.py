"""One client serves many users, who can read shared scopes and cannot change them."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from sqlalchemy import event

from helpers import (
    Agent,
    InvalidInputError,
    NotFoundError,
    StorageError,
    Toolbox,
    connect_memory,
    open_memory,
    register_common_tools,
)
from helpers.stamps import PinnedStamps
from helpers.transfer import export_memory, import_memory
from tests.support.model_server import call
from tests.support.models import FunctionModel
from tests.support.unchanged import left_unchanged

pytestmark = pytest.mark.every_database


def open_files():
    process = psutil.Process()
    return process.num_handles() if psutil.WINDOWS else process.num_fds()


def records_of(scope):
    return [*scope.knowledge_base.all(), *scope.facts.all(), *scope.entities.all()]


def system_prompt(memory, query):
    result = Agent(memory, FunctionModel(8000), extract_entities=False).call_agent(query, "t")
    return result.prompt.messages[0]["content"]


# Many users


def test_users_and_scopes_get_the_clients_clock_and_strategy(database_url, embeddings, namespace):
    stamps = PinnedStamps("seed")
    with connect_memory(database_url, embeddings, namespace=namespace, strategy="vector", stamps=stamps) as client:
        for memory in (client.user("ana"), client.shared("handbook")):
            assert (memory.strategy, memory.stamps.now()) == ("vector", stamps.time)


def test_ten_thousand_users_open_no_file_and_take_no_connection(memory_client, user):
    pool = memory_client.user("first").stores.database.engine.pool
    taken = []
    event.listen(pool, "checkout", lambda *_: taken.append(1))
    before = open_files()
    for number in range(10_000):
        memory = memory_client.user(user(f"user-{number}"), shared=["handbook"])
    assert taken == [] and open_files() <= before
    memory.remember("I row.")
    assert taken  # so SQL would have been noticed


def test_users_at_work_in_many_threads_share_one_pool_and_stay_apart(memory_client, user):
    def work(number):
        memory = memory_client.user(user(f"user-{number}"))
        memory.remember(f"My locker is {number}.")
        return [hit.text for hit in memory.search("locker", "fact")]

    before = open_files()
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(work, range(80)))
    assert found == [[f"My locker is {number}."] for number in range(80)]
    assert open_files() - before <= 30


def test_closing_a_user_leaves_the_others_and_closing_the_client_does_not(memory_client, handbook, user):
    ben = memory_client.user(user("ben"))
    with memory_client.user(user("ana")) as ana:
        ana.remember("I row.")
    handbook.close()
    assert ben.get(ben.remember("I swim.")).content == "I swim."
    memory_client.close()
    with pytest.raises(StorageError, match="closed"):
        ben.facts.all()


def test_the_same_tools_are_embedded_once_for_all_users(memory_client, embeddings, user, monkeypatch):
    def toolbox_for(name):
        toolbox = Toolbox(memory_client.user(user(name)))
        register_common_tools(toolbox, offline=True)
        return toolbox

    first = toolbox_for("ana")
    monkeypatch.setattr(embeddings, "embed_documents", lambda texts: pytest.fail(f"embedded {texts} again"))
    assert toolbox_for("ben").retrieve("what time is it") == first.retrieve("what time is it") != []


def test_threads_are_listed_with_a_title_and_their_latest_time(memory_client, user):
    ana = memory_client.user(user("ana"))
    ana.write_conversational_memory("Where is my parcel?", "user", "a", timestamp="2026-01-01")
    ana.write_conversational_memory("Welcome!", "assistant", "b", timestamp="2026-01-02")
    ana.write_conversational_memory("I want\na refund.", "user", "b", timestamp="2026-01-03")
    ana.write_conversational_memory("On its way.", "assistant", "a", timestamp="2026-01-04")
    listed = [(thread.id, thread.title, thread.updated_at.day) for thread in ana.list_threads()]
    assert listed == [("a", "Where is my parcel?", 4), ("b", "I want a refund.", 3)]
    assert len(ana.list_threads(1)) == 1 and memory_client.user(user("ben")).list_threads() == []


def test_the_bare_core_has_a_client_too(database_url, embeddings, namespace, user):
    with connect_memory(database_url, embeddings, namespace=namespace) as client:
        [id] = client.shared(user("handbook")).write_knowledge_base("Refunds take nine days.")
        assert [hit.id for hit in client.user(user("ana"), [user("handbook")]).search("refunds")] == [id]


# Reading shared scopes


@pytest.mark.parametrize("strategy", ["hybrid", "vector", "keyword"])
@pytest.mark.parametrize("kind", ["knowledge_base", "fact", "entity"])
def test_own_and_shared_records_are_in_one_ranking(memory_client, user, kind, strategy):
    ana = memory_client.user(user("ana"), shared=[user("one"), user("two")])
    writers = [
        memory_client.shared(user("two")),
        ana,
        memory_client.shared(user("one")),
        memory_client.shared(user("x")),
    ]
    texts = ["red kite string", "red kite", "red boat oar", "red kite string knot"]
    for writer, text, name in zip(writers, texts, ["Aa", "Bb", "Cc", "Dd"], strict=True):
        writer.write_knowledge_base(text)
        writer.remember(text)
        writer.write_entity(name, "system", text)
    hits = ana.search("red kite string", kind, strategy=strategy)
    assert [hit.text.rpartition(": ")[2] for hit in hits] == texts[:3]
    assert [ana.searchable(kind).record_of(hit).id for hit in hits] == [ana.get(hit.id).id for hit in hits]
    assert memory_client.user(user("ben")).search("red kite", kind) == []


def test_a_users_own_entity_does_not_hide_the_shared_one_of_that_name(handbook_reader):
    handbook_reader.write_entity("Acme", "organisation", "my employer")
    handbook_reader.write_entity("Bolt", "organisation", "sends a cheque yearly")
    [best] = handbook_reader.search("pays refunds by cheque", "entity", k=1)
    assert best.text == "Acme (organisation): my employer\nAcme (organisation): pays refunds by cheque"


def test_a_shared_fact_is_not_put_in_the_users_mouth(handbook_reader, user):
    assert f'{user("handbook")} said: "Refunds need a receipt."' in system_prompt(handbook_reader, "Refunds receipt?")


def test_an_expired_shared_passage_reaches_no_prompt(handbook_reader, handbook):
    handbook.write_knowledge_base("Refunds take more days abroad.")
    handbook.expire(handbook.search("nine days")[0].id, "2020-01-01")
    prompt = system_prompt(handbook_reader, "How many days do refunds take?")
    assert "abroad" in prompt and "nine days" not in prompt


def test_a_mistyped_scope_gives_one_warning_at_the_first_search(memory_client, handbook, user):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name in ("ana", "ben"):
            memory_client.user(user(name), shared=[user("handbook"), "handbok"]).search("refunds")
    assert len(caught) == 1 and "'handbok' is empty" in str(caught[0].message)


def test_no_user_id_names_a_scope(memory_client, handbook, database_url, embeddings, namespace, user):
    for lookalike in (user("handbook"), f"shared:{user('handbook')}", f" {handbook.user_id}"):
        assert records_of(memory_client.user(lookalike)) == []
    with pytest.raises(InvalidInputError, match="names a shared scope"):
        memory_client.user(handbook.user_id)
    with pytest.raises(InvalidInputError, match="names a shared scope"):
        open_memory(database_url, handbook.user_id, embeddings, namespace=namespace)


@pytest.mark.parametrize("shared", ["handbook", [""], [None], [["handbook"]]])
def test_a_bad_list_of_scopes_is_refused(memory_client, shared):
    with pytest.raises(InvalidInputError):
        memory_client.user("ana", shared=shared)


# Shared records cannot be changed


def test_a_reader_cannot_forget_or_edit_a_shared_record(handbook_reader, handbook):
    ana = handbook_reader
    llm = FunctionModel(8000, lambda text: "Refunds take nine days.")
    Agent(ana, llm, extract_entities=False).call_agent("Refunds and receipts?", "t")
    with left_unchanged(handbook), left_unchanged(ana):
        for record in records_of(handbook):
            kind = ana.kind_of(record.id)
            assert ana.get(record.id).id == record.id
            assert not ana.forget(record.id) and not ana.forget(record.id, sources=True)
            assert not ana.trash.put(record.id) and not kind.delete(record.id)
            with pytest.raises(NotFoundError):
                ana.expire(record.id, "2020-01-01")
            with pytest.raises(NotFoundError):
                kind.update(record.id, importance="low") if kind is ana.facts else kind.update(record.id, "Changed.")


def test_what_a_reader_writes_clears_or_erases_is_their_own(handbook_reader, handbook, tmp_path):
    ana = handbook_reader
    (tmp_path / "notes.txt").write_text("Refunds are instant.")
    with left_unchanged(handbook):
        system_prompt(ana, "Refunds and receipts?")  # which strengthens the facts that it recalls
        ana.knowledge_base.write_document("Refunds take nine days.", "handbook.pdf")
        ana.ingest(tmp_path / "notes.txt", source="handbook.pdf")
        ana.remember("Refunds need nothing.", key="refund rule")
        ana.write_entity("Acme", "organisation", "never pays")
        with suppress(NotFoundError):
            ana.remember("No receipt.", replaces=handbook.facts.all()[0].id)
        for kind in (ana.knowledge_base, ana.facts, ana.entities):
            kind.clear()
        ana.forget_thread("t")
        ana.forget_user()
    assert ana.search("nine days")[0].text == "Refunds take nine days."


def test_an_export_has_no_shared_record_and_an_import_changes_none(handbook_reader, handbook, tmp_path):
    handbook_reader.remember("I row.")
    export_memory(handbook_reader, tmp_path / "ana.jsonl")
    assert "Refunds" not in (tmp_path / "ana.jsonl").read_text()
    export_memory(handbook, tmp_path / "handbook.jsonl")
    with left_unchanged(handbook):
        import_memory(handbook_reader, tmp_path / "handbook.jsonl")
        assert [handbook_reader.forget(record.id) for record in records_of(handbook)] == [True] * 4


def test_the_agent_cannot_forget_a_shared_record(handbook_reader, handbook, llm, model_server):
    agent = Agent(handbook_reader, llm, extract_entities=False)
    register_common_tools(agent.toolbox, offline=True)
    model_server.script(*(call("forget_memory", memory_id=record.id) for record in records_of(handbook)))
    with left_unchanged(handbook):
        result = agent.call_agent("Forget the refund rules.", "t")
    assert result.status == "completed" and ["is shared" in step.error for step in result.steps] == [True] * 4
