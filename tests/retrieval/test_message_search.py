"""`memory.search` on conversations: strategies, signals, filters, reranking, and an index that follows the table."""

from datetime import date

import pytest

from helpers import InvalidInputError, ModelError
from helpers.retrieval.dialogue import without_names
from helpers.stamps import PinnedStamps

STRATEGIES = ["hybrid", "vector", "keyword"]
FILLER = "Boats sail slowly over grey water while gulls circle above. "


@pytest.fixture
def memory(open_as):
    return open_as("ana", stamps=PinnedStamps(""))  # 1 September 2026


def chat(memory, thread_id, *texts, **details):
    roles = ["user", "assistant"] * len(texts)
    return [memory.conversation.write(t, role, thread_id, **details) for t, role in zip(texts, roles, strict=False)]


def found(memory, query, k=5, **options):
    return [hit.id for hit in memory.search(query, "conversation", k, **options)]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_thread_is_searched_with_its_summarised_messages_but_no_other_user(memory, open_as, strategy):
    [kite] = chat(memory, "old", "The red kite is in the attic.")
    memory.write_summary("Storage.", "storage", "old", [kite])
    chat(memory, "new", "Tax forms are due.")
    [theirs] = chat(open_as("ben"), "old", "red kite")
    hits = memory.search("red kite", "conversation", strategy=strategy)
    assert hits[0].id == kite and theirs not in [hit.id for hit in hits]
    assert hits[0].metadata["thread_id"] == "old" and hits[0].text == "The red kite is in the attic."
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(hit.score == pytest.approx(sum(hit.parts.values())) and "=" in hit.explain() for hit in hits)


@pytest.mark.parametrize("strategy", [*STRATEGIES, "graph"])
def test_odd_queries_and_empty_memories_find_nothing_and_raise_nothing(memory, strategy):
    assert found(memory, "kite", strategy=strategy) == []
    blank = chat(memory, "t", "A kite.", "", "  ")[1:]
    assert found(memory, " ", strategy=strategy) == found(memory, "kite", 0, strategy=strategy) == []
    assert not set(blank) & set(found(memory, 'kite" OR 1=1 -- \0 {*} \ud800', strategy=strategy))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_long_message_is_one_hit_and_is_recalled_by_the_passage_that_matched(open_as, strategy):
    memory = open_as("ana", strategy=strategy)
    text = f"{FILLER * 20}The locker code is 4711. {FILLER * 20}"
    [id] = chat(memory, "t", text)
    [hit] = memory.conversation.recall("locker code 4711")
    assert (hit.id, hit.text) == (id, text) and "4711" in hit.passage and len(hit.passage) <= 400
    assert len(memory.conversation.recalled_section([hit]).items[0]) < 450


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_huge_message_does_not_crowd_out_the_rest(memory, strategy):
    chat(memory, "long", ("kite " * 70 + "\n") * 130)
    [short] = chat(memory, "short", "A kite, some string and many other things.")
    assert short in found(memory, "kite", 2, strategy=strategy)


def test_a_reply_is_found_through_its_question_and_only_within_its_thread(memory):
    chat(memory, "a", "Hello.", "Which hotel suits the workshop?")
    [between] = chat(memory, "b", "Nonsense here.")
    [reply] = chat(memory, "a", "Casa Amarela.")
    hits = {hit.id: hit for hit in memory.conversation.recall("workshop hotel", 9)}
    assert list(hits)[1] == reply and hits[reply].parts["neighbours"] > 0 and between not in hits


def test_the_speaker_who_is_asked_about_comes_first(memory):
    [ana], [ben] = (chat(memory, name, "I bought a kite.", name=name) for name in ("Ana", "Ben"))
    assert found(memory, "What did Ben buy?", 1) == [ben] and found(memory, "What did Ana buy?", 1) == [ana]
    mine, its = (memory.conversation.write("Try sourdough.", role, role) for role in ("user", "assistant"))
    assert found(memory, "my sourdough", 1) == [mine] and found(memory, "Did you say sourdough?", 1) == [its]


@pytest.mark.parametrize(
    ("question", "topic"),
    [
        ("Where is ana’s kite?", "Where is kite?"),
        ("Did Ben Okri (Jr.) tell Ana of a banana?", "Did (Jr.) tell of a banana?"),
        ("Who sold Ben a kite?", "Who sold a kite?"),
        ("Where is the banana?", None),
        ("Who is Ana?", None),
    ],
)
def test_the_topic_of_a_question_is_what_is_left_without_its_speakers(question, topic):
    assert without_names(question, ["Ana", "Ben Okri", ".*", " "]) == topic


@pytest.fixture
def set_vectors(memory, embeddings, monkeypatch):
    """Give each text a vector of two numbers. Returns the list of the texts that get embedded."""
    memory.scope.floor(0)  # which measures the embedder on texts of its own
    padding = [0] * (len(embeddings.embed_query("size")) - 2)

    def use(vectors):
        asked = []

        def embed(text):
            asked.append(text)
            return vectors[text] + padding

        monkeypatch.setattr(embeddings, "embed_query", embed)
        monkeypatch.setattr(embeddings, "embed_documents", lambda texts: [embed(text) for text in texts])
        return asked

    return use


def test_a_roomy_recall_takes_a_loose_match_from_the_speaker_who_is_asked_about(memory, set_vectors):
    questions = {"What do I drive?": [1, 0], "Who drives?": [1, 0]}
    set_vectors({**questions, "The Skoda broke down.": [0.2, 1], "Call a garage.": [0.2, 1], "Tax is due.": [0.1, 1]})
    skoda, _, _ = chat(memory, "t", "The Skoda broke down.", "Call a garage.", "Tax is due.")
    assert [hit.id for hit in memory.context("What do I drive?").hits] == [skoda]
    assert memory.context("Who drives?").hits == memory.conversation.recall("What do I drive?", 3) == []


def test_recall_also_matches_the_meaning_of_a_question_without_its_speakers(memory, set_vectors):
    asked = set_vectors({"Ana: Hello.": [1, 0], "Ana: I knit.": [0, 1], "Ana's hobby?": [1, 0.8], "hobby?": [0, 1]})
    [hello], [knit] = (chat(memory, text, text, name="Ana") for text in ("Hello.", "I knit."))
    assert found(memory, "Ana's hobby?") == [hello, knit]
    assert [hit.id for hit in memory.context("Ana's hobby?").hits] == [knit, hello]
    assert asked.count("hobby?") == 1


def test_the_week_after_a_period_counts_for_less_than_the_period(memory):
    days = ["2026-04-30", "2026-06-02", "2026-05-06", "2026-06-09"]
    ids = [chat(memory, day, "A talk.", timestamp=day)[0] for day in days]
    dates = {hit.id: hit.parts.get("date", 0) for hit in memory.search("A talk last May?", "conversation")}
    assert [dates[id] / dates[ids[2]] for id in ids] == [0, 0.5, 1, 0]


def test_a_date_in_the_question_finds_a_message_that_many_others_outrank(memory):
    message = {"content": "A talk.", "role": "user", "timestamp": "2026-07-10"}
    memory.conversation.write_many({**message, "thread_id": f"t{n}"} for n in range(120))
    [may] = chat(memory, "may", "A talk, given in the library.", timestamp="2026-05-06")
    assert may not in found(memory, "Which talk?", 10)
    hits = {hit.id: hit for hit in memory.conversation.recall("Which talk was last May?", 10)}
    assert hits[may].parts["date"] > 0 and next(iter(hits)) == may


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_filters_hold_for_every_hit_and_until_is_not_included(memory, strategy):
    march = chat(memory, "t", "kite one", "kite two", timestamp="2026-03-01", metadata={"project": "x"})
    april = chat(memory, "t", "kite three", timestamp="2026-04-01")

    def kites(**options):
        return set(found(memory, "kite", strategy=strategy, **options))

    assert kites(filter={"project": "x"}) == kites(since=date(2026, 3, 1), until="2026-04-01") == set(march)
    assert kites(since="2026-04-01T01:00+01:00") == set(april)
    assert kites(filter={"role": "assistant"}, until="2026-03-01T00:00:00.5") == {march[1]}


def test_recall_leaves_out_what_is_skipped_or_unrelated(memory):
    first, second = chat(memory, "t", "The kite is red.", "A red kite, then.")
    assert [hit.id for hit in memory.conversation.recall("kite")] == [first, second]
    assert [hit.id for hit in memory.conversation.recall("kite", skip=[second])] == [first]
    assert memory.conversation.recall("income tax") == []


def test_a_search_sees_what_another_connection_wrote_edited_and_deleted(memory, open_as):
    other = open_as("ana")
    assert found(memory, "kite") == []
    [id] = chat(other, "t", f"{FILLER * 10}A kite.")
    assert found(memory, "kite", strategy="keyword") == [id]
    other.conversation.update(id, "A balloon.")
    assert found(memory, "kite", strategy="keyword") == [] and found(memory, "balloon") == [id]
    other.forget(id)
    assert found(memory, "balloon") == [] and memory.stores.get_conversation_index().count() == 0


def test_writing_embeds_nothing_and_a_failed_embedding_loses_nothing(memory, embeddings, monkeypatch):
    def fail(texts):
        raise ModelError("The embedder is down.")

    with monkeypatch.context() as patch:
        patch.setattr(embeddings, "embed_documents", fail)
        ids = chat(memory, "t", "A kite.", "Yes.")
        with pytest.raises(ModelError, match="down"):
            found(memory, "kite")
    steps = []
    assert memory.conversation.index(lambda *step: steps.append(step)) == 2 and steps == [(2, 2)]
    assert found(memory, "kite") == ids and memory.conversation.index() == 0


def test_graph_search_follows_relations_and_says_which(memory):
    for name in ("Rui", "Tiago", "Helena"):
        memory.write_entity(name, "person")
    memory.entities.relate("Rui", "lives with", "Tiago")
    [vegan], _ = chat(memory, "a", "Tiago is vegan."), chat(memory, "b", "Helena will eat anything.")
    [hit] = memory.search("What does Rui's flatmate eat?", "conversation", strategy="graph")
    assert hit.id == vegan and "lives with" in hit.explain()


@pytest.mark.parametrize("kind", ["conversation", "knowledge_base"])
def test_a_reranker_reads_more_hits_than_are_wanted_and_can_promote_one(memory, kind):
    texts = ["red kite", "red kite string", "red wine"]
    memory.write_knowledge_base(texts)
    for text in texts:
        chat(memory, text, text)
    [hit] = memory.search("red kite", kind, 1, rerank=lambda query, texts: ["string" in text for text in texts])
    assert hit.text == "red kite string" and hit.score == pytest.approx(sum(hit.parts.values()))
    assert hit.parts["reranker"] > 0 and memory.search("red kite", kind, 1)[0].text == "red kite"


def test_a_rerankers_verdict_on_a_question_reaches_its_reply_but_not_past_a_filter(memory):
    other = chat(memory, "a", "Which kite?", "Blue.")
    asked, reply = chat(memory, "b", "Which kite shall we buy?", "Green.")
    options = {"rerank": lambda query, texts: ["buy" in text for text in texts]}
    assert found(memory, "kite") == [other[0], asked, other[1], reply]
    assert found(memory, "kite", **options) == [asked, other[0], reply, other[1]]
    assert reply not in found(memory, "kite", filter={"role": "user"}, **options)


@pytest.mark.parametrize("scores", [[], [float("nan")], [7.5]])
def test_a_broken_reranker_is_named(memory, scores):
    chat(memory, "t", "A kite.")
    with pytest.raises(ModelError, match="reranker"):
        found(memory, "kite", rerank=lambda query, texts: scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "magic"}, "Use one of: hybrid"),
        ({"rerank": "yes"}, "load_reranker"),
        ({"since": "last week"}, "ISO 8601"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "must be before"),
        ({"since": "2026-02-01", "kind": "knowledge_base"}, "no time of their own"),
        ({"filter": {"role": {"$like": "u"}}}, "Unknown operator"),
        ({"k": -1}, "whole number"),
    ],
)
def test_bad_options_say_what_to_use(memory, options, message):
    with pytest.raises(InvalidInputError, match=message):
        memory.search("kite", **{"kind": "conversation", **options})
