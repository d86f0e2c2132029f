"""Facts and episodes: correcting, repeating, fading and ranking."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from helpers.errors import InvalidInputError, NotFoundError, StorageError
from helpers.stamps import PinnedStamps


@pytest.fixture
def clock():
    return PinnedStamps("facts")


@pytest.fixture
def memory(open_as, clock):
    return open_as("ana", stamps=clock)


def contents(facts):
    return [fact.content for fact in facts]


def served(memory, query, **options):
    return [hit.text for hit in memory.facts.search(query, **options)]


def test_a_fact_reads_back_whole_and_only_for_its_user(memory, open_as):
    id = memory.remember("Avoids peanuts 🥜", "diet", "extreme", title="Allergy", type="health", source="form")
    fact = open_as("ana").get(id)
    assert (fact.title, fact.content, fact.type, fact.source) == ("Allergy", "Avoids peanuts 🥜", "health", "form")
    assert (fact.importance, fact.access_count, fact.since) == ("extreme", 0, memory.stamps.now())
    assert [hit.id for hit in memory.search("allergy", "fact", filter={"type": "health"})] == [id]
    ben = open_as("ben")
    assert (ben.search("peanuts", "fact"), ben.facts.history("diet"), ben.forget(id)) == ([], [], False)


@pytest.mark.parametrize("strategy", ["vector", "keyword", "hybrid"])
def test_only_the_current_fact_is_served(memory, strategy):
    memory.remember("My desk is 4A", key="desk")
    memory.remember("My desk is now 9C", key="desk")
    for query in ("desk", "4A"):
        assert [hit.text for hit in memory.search(query, "fact", strategy=strategy)] == ["My desk is now 9C"]
    assert contents(memory.facts.history("desk")) == ["My desk is 4A", "My desk is now 9C"]


@pytest.mark.parametrize("failing", ["index", "timeline"])
def test_a_correction_happens_whole_or_not_at_all(memory, monkeypatch, failing):
    def fail(*_, **__):
        raise StorageError("The disk is full.")

    old = memory.remember("I drink tea")
    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(
            *{"index": (memory.facts.store, "add_rows"), "timeline": (memory.scope.origins, "insert")}[failing], fail
        )
        memory.remember("I gave up tea", replaces=old)
    assert served(memory, "gave up tea") == contents(memory.facts.history(old)) == ["I drink tea"]
    memory.remember("I gave up tea", replaces=old)
    assert served(memory, "tea") == ["I gave up tea"]
    assert contents(memory.facts.history(old)) == ["I drink tea", "I gave up tea"]


@pytest.mark.parametrize("key", [None, "boat"])
def test_a_repeat_is_one_record(memory, key):
    id = memory.remember("I own a kayak", key, "high")
    assert {memory.remember("I own a kayak", key), memory.remember("i own  a KAYAK.")} == {id}
    assert (len(memory.facts.history(id)), memory.facts.store.count(), memory.get(id).importance) == (1, 1, "high")


def test_an_old_value_can_become_true_again(memory):
    ids = [memory.remember(f"Lives in {city}", "home") for city in ("Faro", "Porto", "Faro")]
    assert len(set(ids)) == 3
    assert memory.facts.current("home").id == ids[2]


def test_what_held_on_a_date_whatever_the_order_of_writing(memory):
    for _ in range(2):  # a cell that is run twice
        for city, since in [("Porto", "2024-05-01T14:00"), ("Braga", "2026-01-10"), ("Faro", "2020-01-01")]:
            memory.remember(f"Lives in {city}", "home", since=since)
    memory.remember("Lives in Oslo", "home", since="2030-01-01")
    assert [fact.content[9:] for fact in memory.facts.history("home")] == ["Faro", "Porto", "Braga", "Oslo"]
    assert memory.facts.current("home").content == "Lives in Braga"
    assert memory.facts.current("home", on="2019-12-31") is None
    assert served(memory, "lives", on=date(2024, 5, 1)) == ["Lives in Porto"]
    assert contents(memory.facts.all(on=datetime(2024, 5, 1, 9, tzinfo=UTC))) == ["Lives in Faro"]


def test_a_long_history_does_not_crowd_out_other_facts(memory):
    for number in range(25):
        memory.remember(f"desk {number}", "desk")
    memory.remember("The lamp stands on a desk beside the window")
    assert len(served(memory, "desk", k=2)) == 2


def test_writers_on_separate_connections_lose_no_correction(open_as):
    def correct(memory):
        return [memory.remember(f"Desk {id(memory)} {number}", "desk") for number in range(5)]

    writers = [open_as("ana") for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        written = {id for ids in pool.map(correct, writers) for id in ids}
    history = writers[0].facts.history("desk")
    assert {fact.id for fact in history} == written and len(written) == 15
    assert all(earlier.until == later.since for earlier, later in pairwise(history))
    assert [fact.id for fact in writers[1].facts.all()] == [history[-1].id]


def test_recall_strengthens_without_embedding_and_disuse_weakens(memory, clock, embeddings, monkeypatch):
    used, idle, vital = (
        memory.remember("Rows a kayak"),
        memory.remember("Plays chess"),
        memory.remember("X", "x", "extreme"),
    )
    memory.scope.floor(0)  # which measures the embedder, once
    monkeypatch.setattr(embeddings, "embed_documents", None)
    memory.facts.search("kayak"), memory.facts.recall("kayak", strengthen=False)
    assert memory.get(used).access_count == 0
    assert [hit.id for hit in memory.facts.recall("kayak")] == [used]
    assert memory.facts.recall("volcano") == []
    clock.time += timedelta(days=30)
    assert memory.get(used).access_count == 1
    assert [memory.get(id).strength for id in (used, idle, vital)] == pytest.approx([0.325, 0.25, 0.5])


@pytest.mark.parametrize("signal", ["importance", "recency", "strength"])
def test_each_signal_breaks_a_tie_in_relevance(memory, signal):
    memory.remember("Likes apples", since="2020-01-01")
    pears = {"importance": {"importance": "high"}, "recency": {"since": "2026-08-01"}}.get(signal, {})
    memory.remember("Likes pears", **{"since": "2020-01-01", **pears})
    if signal == "strength":
        memory.facts.recall("pears")
    first, second = memory.facts.search("likes")
    assert (first.text, first.score) == ("Likes pears", pytest.approx(sum(first.parts.values())))
    assert first.parts[signal] > second.parts[signal]


def test_importance_does_not_lift_an_unrelated_fact(memory):
    memory.remember("Allergic to peanuts", importance="extreme")
    memory.remember("Owns a red kayak", importance="low", since="2001-01-01")
    assert served(memory, "kayak")[0] == "Owns a red kayak"


def test_an_update_reaches_filters(memory):
    id = memory.remember("Owns a kayak")
    assert memory.facts.update(id, importance="high", title="Boat").title == "Boat"
    assert [fact.id for fact in memory.facts.all({"importance": "high"})] == [id]


@pytest.mark.parametrize(
    "bad",
    [
        {"text": " "},
        {"importance": "urgent"},
        {"key": ""},
        {"since": "soon"},
        {"since": "2026-05-01", "expires_at": "2026-01-01"},
        {"key": "a", "replaces": "fact_1"},
        {"thread_id": "t", "message_ids": "msg_1"},
        {"message_ids": ["msg_1"]},
    ],
    ids=str,
)
def test_bad_input_stores_nothing(memory, bad):
    with pytest.raises(InvalidInputError):
        memory.remember(**{"text": "Owns a kayak", **bad})
    assert memory.facts.store.count() == 0


def test_replacing_an_unknown_fact_is_refused(memory):
    with pytest.raises(NotFoundError):
        memory.remember("Owns a kayak", replaces="fact_0123456789abcdef")


def test_an_episode_is_recalled_by_its_task_within_its_topic(memory):
    id = memory.episodes.write("Book the telescope", "No slot", False, 3, "Ask a month ahead.")
    assert memory.episodes.write("Book the telescope", "No slot", False, 3, "Ask a month ahead.") == id
    memory.episodes.write("Print a poster", "Telescope on it")
    memory.episodes.write("Book the telescope", "notify", topic="triage")
    [hit] = memory.episodes.recall("book a telescope again")
    assert hit.text == "Task: Book the telescope\nFailed after 3 steps: No slot\nAsk a month ahead."
    assert memory.episodes.record_of(hit) == memory.get(id)
    assert memory.episodes.update(id, outcome="Got one", success=True).success
    assert len(memory.search("telescope", "episode")) == 3


def test_words_are_not_taken_for_success_nor_none_for_an_expiry(memory):
    with pytest.raises(InvalidInputError, match="True or False"):
        memory.episodes.write("Book the telescope", "No slot", "no")
    with pytest.raises(InvalidInputError, match="time"):
        memory.expire(memory.remember("Owns a kayak"), None)
