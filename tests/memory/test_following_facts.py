"""Facts follow what people say. The model's replies are scripted, so these test what it is shown and what is stored."""

from datetime import UTC, datetime

import pytest

from helpers import (
    Agent,
    LearnFacts,
    LearnLater,
    LearnRelations,
    Worker,
    WorkingMemory,
    extract_entities,
    extract_facts,
    register_common_tools,
)
from helpers.memory.learning.judge import Verdict, compare
from helpers.stamps import PinnedStamps
from tests.support.model_server import call


def found(quote, fact, **more):
    return {"facts": [{"quote": quote, "fact": fact}], **more}


def verdicts(*rows):
    return {"verdicts": [dict(zip(("new", "known", "action"), row, strict=True)) for row in rows]}


def entity(name, type, description):
    return {"name": name, "type": type, "description": description}


def current(memory):
    return sorted(fact.content for fact in memory.facts.all())


def test_a_correction_that_shares_no_word_reaches_the_model(memory, llm, model_server):
    memory.remember("I live in Lyon.")
    model_server.script(found("moved to Oslo", "Moved to Oslo."), verdicts((1, "i live in Lyon", "replace")))
    [new] = extract_facts(memory, llm, "I moved to Oslo")
    assert "1. I live in Lyon." in model_server.requests[-1].text
    assert [fact.content for fact in memory.facts.history(new.id)] == ["I live in Lyon.", "Moved to Oslo."]


@pytest.mark.parametrize(
    ("text", "quote", "fact"),
    [
        ("NYC is home now", "nyc is home", "I live in New York City."),
        ("gym on weds, ok?", "gym on weds", "I train on Wednesdays."),
        ("Ich wohne in München.", "wohne in München", "I live in Munich."),
        ("我住在上海。", "住在上海", "I live in Shanghai."),
        ("मैं दिल्ली में रहता हूँ।", "दिल्ली में रहता", "I live in Delhi."),
        ("I live in NYC", "", "I live in NYC."),
    ],
)
def test_a_fact_may_be_in_other_words(memory, llm, model_server, text, quote, fact):
    model_server.script(found(quote, fact))
    assert [each.content for each in extract_facts(memory, llm, text)] == [fact]


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("Where do I live?", "do I live"),
        ("ok", "ok"),
        ("Nice day", "London"),
        ("My name is Bo.", "am"),
        ("My name is Bo.", "me is"),
        ("I live in NYC", ""),
        ("Wohne ich in London?", "wohne ich in London"),
    ],
)
def test_a_fact_without_evidence_is_dropped_with_a_warning(memory, llm, model_server, text, quote):
    model_server.script("Hm.", found(quote, "I live in London."))
    result = Agent(memory, llm, extensions=[LearnFacts()]).call_agent(text, "t")
    assert current(memory) == [] and "not stored" in result.warnings[0]


def test_a_name_that_is_only_asked_about_is_no_fact(memory, llm, model_server):
    model_server.script("A port.", found("Bergen", "Bergen is a city."))
    result = Agent(memory, llm).call_agent("Could you tell me a little about Bergen?", "t")
    assert current(memory) == result.warnings == []


def test_a_short_answer_is_read_with_its_question(memory, llm, model_server):
    history = [{"role": "assistant", "content": "Which plan are you on?"}, {"role": "user", "content": "The Pro one."}]
    model_server.script(found("The Pro one", "I am on the Pro plan."))
    memory.add(history, "t", llm)
    assert "Assistant: Which plan are you on?\nUser: The Pro one." in model_server.requests[-1].messages[-1]["content"]
    assert current(memory) == ["I am on the Pro plan."]


@pytest.mark.parametrize("later", [False, True])
def test_a_reply_to_ask_user_is_learnt_and_forgotten_with_that_reply(memory, llm, model_server, later):
    learner = LearnLater() if later else LearnFacts()
    agent = Agent(memory, llm, extract_entities=False, extensions=[WorkingMemory(memory), learner])
    model_server.script(call("ask_user", question="Which plan are you on?"), "Done.", *[{"facts": []}] * later)
    model_server.script(found("The Pro one", "I am on the Pro plan."))
    agent.call_agent("Renew it", "t")
    agent.call_agent("The Pro one.", "t")
    Worker(memory, llm).run_pending()
    assert "Which plan are you on?\nUser: The Pro one." in model_server.requests[-1].messages[-1]["content"]
    [reply] = [message.id for message in memory.conversation.all("t") if message.content == "The Pro one."]
    assert memory.facts.all()[0].origins[0].message_ids == (reply,)
    memory.forget(reply)
    assert current(memory) == []


@pytest.mark.parametrize(
    ("timezone", "said_at"),
    [
        ("UTC", "2026-03-02T19:30-08:00"),
        ("America/Los_Angeles", None),
        ("America/Los_Angeles", "2026-03-03T03:30Z"),
        ("America/Los_Angeles", "2026-03-02"),
    ],
)
def test_tomorrow_is_the_users_tomorrow(open_as, llm, model_server, timezone, said_at):
    memory = open_as("ana", timezone=timezone, stamps=PinnedStamps("seed", datetime(2026, 3, 3, 3, 30, tzinfo=UTC)))
    model_server.script(found("exam is tomorrow", "My exam is tomorrow."))
    [fact] = extract_facts(memory, llm, "My exam is tomorrow", said_at=said_at)
    assert fact.content == "My exam is on 2026-03-03."


def test_store_memory_corrects_a_fact(memory, llm, model_server):
    agent = Agent(memory, llm, extract_entities=False)
    register_common_tools(agent.toolbox, offline=True)
    model_server.script(call("store_memory", text="My desk is 4A"), "Noted.")
    model_server.script(call("store_memory", text="My desk is now 9C"), verdicts((1, 1, "replace")), "Noted.")
    agent.call_agent("Remember that my desk is 4A", "a")
    agent.call_agent("Remember that my desk is now 9C", "b")
    recalled = str(memory.context("Which is my desk?").sections)
    assert current(memory) == ["My desk is now 9C"] and memory.knowledge_base.all() == []
    assert "9C" in recalled and "user: Remember that my desk is 4A" not in recalled


@pytest.mark.parametrize(
    ("old", "new", "about", "stale"),
    [
        ("My sister Marta lives in Porto.", "Marta moved to Leeds.", entity("Marta", "person", "is in Porto"), "Porto"),
        ("I live in Lyon.", "I moved to Oslo.", entity("Lyon", "place", "the user's home"), "home"),
        ("Marta is a nurse.", "Marta is a pilot.", entity("Marta", "person", "works as a nurse"), "nurse"),
    ],
)
def test_an_entity_stops_repeating_a_corrected_value(memory, llm, model_server, old, new, about, stale):
    memory.write_entity("Marta", "person", "the user's sister")
    agent = Agent(memory, llm, extensions=[LearnFacts()])
    model_server.script("Noted.", found(old, old, entities=[about]))
    model_server.script("Noted.", found(new, new), verdicts((1, 1, "replace")))
    agent.call_agent(old, "a")
    assert stale in memory.read_entity(old)
    agent.call_agent(new, "b")
    assert stale not in memory.read_entity(old) and "the user's sister" in memory.read_entity("Marta")
    memory.write_entity(**about)  # it holds again
    assert stale in memory.read_entity(old)


def test_a_second_allergy_holds_beside_the_first(memory, llm, model_server):
    memory.remember("I am allergic to nuts.")
    model_server.script(found("allergic to cats", "I am allergic to cats."), verdicts((1, 1, "add")))
    extract_facts(memory, llm, "I am allergic to cats")
    assert current(memory) == ["I am allergic to cats.", "I am allergic to nuts."]


def test_a_retraction_ends_a_fact_and_a_paraphrase_only_adds_an_origin(memory, llm, model_server):
    smoking = memory.remember("I smoke.", importance="extreme", thread_id="a")
    model_server.script(found("a smoker", "I am a smoker."), verdicts((1, 1, "ignore")))
    assert extract_facts(memory, llm, "I am a smoker", thread_id="b") == []
    assert [origin.thread_id for origin in memory.get(smoking).origins] == ["a", "b"]
    model_server.script(found("I quit", "I no longer smoke."), verdicts((1, 1, "retract")))
    [ending] = extract_facts(memory, llm, "I quit")
    assert (current(memory), ending.type, ending.importance) == (["I no longer smoke."], "retraction", "mid")


def test_stray_verdicts_lose_nothing(llm, model_server):
    strays = [
        (1, 9, "replace"),
        (1, "invented", "replace"),
        (2, "", "ignore"),
        (7, 1, "replace"),
        (3, 1, "merge"),
        (4, 1, "replace"),
    ]
    model_server.script(verdicts(*strays, (5, 1, "replace")))
    assert compare(llm, ["old"], list("abcde")) == [*[Verdict()] * 3, Verdict("replace", (0,)), Verdict()]


def test_all_learning_takes_two_model_calls(memory, llm, model_server):
    memory.remember("I live in Lyon.")
    reply = {
        "facts": [{"quote": "moved to Oslo", "fact": "I live in Oslo."}, {"quote": "I row", "fact": "I row."}],
        "entities": [entity("Marta", "person", "a friend"), entity("Oslo", "place", "a city")],
        "links": [{"subject": "Marta", "link": "lives in", "object": "Oslo"}],
    }
    model_server.script("Noted.", reply, verdicts((1, 1, "replace"), (2, 0, "add")))
    agent = Agent(memory, llm, extensions=[LearnFacts(), LearnRelations()])
    assert agent.call_agent("I moved to Oslo, where Marta lives. I row.", "t").warnings == []
    assert len(model_server.requests) == 1 + 2
    assert current(memory) == ["I live in Oslo.", "I row."]
    assert list(map(str, memory.entities.named("Marta").relations)) == ["Marta lives in Oslo."]


def test_a_number_and_a_record_s_id_are_no_entities(memory, llm, model_server):
    names = ["52", "Fact fact_0123456789abcdef", "Face ID"]
    model_server.script({"entities": [entity(name, "system", "") for name in names]})
    text = "Face ID works. The order is number 52. Fact fact_0123456789abcdef was stored."
    assert [each.name for each in extract_entities(memory, llm, text)] == ["Face ID"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("I went over to coins.", 'I collect coins. (Said: "I went over to coins.")'),
        ("i collect coins", "I collect coins."),
        ("I went over to coins. " + "It is a long story. " * 20, "I collect coins."),
    ],
    ids=["other words", "the same words", "a long message"],
)
def test_the_judge_sees_the_users_own_words_where_they_add_something(memory, llm, model_server, text, shown):
    memory.remember("I collect stamps.")
    model_server.script(found("coins", "I collect coins."), verdicts((1, "I collect stamps.", "replace")))
    extract_facts(memory, llm, text)
    assert model_server.requests[-1].body["messages"][-1]["content"].endswith(f"New:\n1. {shown}")
    assert current(memory) == ["I collect coins."]


@pytest.mark.parametrize(
    ("statement", "action"),
    [
        ("I got that wrong, I'm allergic to walnuts.", "replace"),
        ("Das war falsch, ich bin gegen Walnüsse allergisch.", "replace"),
        ("我说错了，我对核桃过敏。", "replace"),
        ("मुझसे गलती हुई, मुझे अखरोट से एलर्जी है।", "replace"),
        ("Actually, I am also allergic to shellfish.", "add"),
        ("Sorry, I forgot to say that I am allergic to eggs too.", "add"),
    ],
)
def test_no_list_of_words_overrules_the_judge(memory, llm, model_server, statement, action):
    old = "I am allergic to peanuts."
    memory.remember(old)
    verdict = {"new": 1, "count": "several", "known": old, "old": "peanuts", "change": statement[:4], "action": action}
    model_server.script(found(statement, statement), {"verdicts": [verdict]})
    extract_facts(memory, llm, statement)
    assert current(memory) == ([statement] if action == "replace" else sorted([old, statement]))


@pytest.mark.parametrize(("action", "verdict"), [("retract", Verdict("retract", (1,))), ("ignore", Verdict())])
def test_the_old_value_alone_can_end_a_fact_but_not_drop_a_statement(llm, model_server, action, verdict):
    model_server.script({"verdicts": [{"new": 1, "known": "", "old": "rabbit", "action": action}]})
    assert compare(llm, ["I row.", "I keep a rabbit."], ["My rabbit died."]) == [verdict]


def test_the_judge_fits_a_small_window(model_server):
    model_server.script(verdicts((1, "I row.", "retract")))
    assert compare(model_server.connect(1024), ["I row."], ["I stopped rowing."]) == [Verdict("retract", (0,))]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Send marta the report, and keep the paper in Zotero.", ["Zotero", "Marta"]),
        ("ask john about zotero", ["Zotero", "John"]),
        ("Ask John about the Paper Mill.", ["Paper", "John"]),
    ],
)
def test_a_common_word_without_its_capital_is_no_entity(memory, llm, model_server, text, names):
    offered = ["Paper", "Report", "Zotero", "Marta", "John"]
    model_server.script({"entities": [entity(name, "system", "") for name in offered]})
    assert {each.name for each in extract_entities(memory, llm, text)} == set(names)
