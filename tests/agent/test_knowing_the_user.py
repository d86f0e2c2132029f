"""The default agent learns facts, keeps the standing ones in sight, and recalls the time that it is asked about."""

from datetime import UTC, datetime, timedelta

import pytest

from helpers import Agent, open_memory
from helpers.stamps import PinnedStamps
from tests.support.embeddings import BagOfWords
from tests.support.model_server import call
from tests.support.models import FunctionModel

NOW = datetime(2026, 12, 30, 12, tzinfo=UTC)  # a Wednesday


@pytest.fixture
def memory(open_as):
    return open_as("ana", stamps=PinnedStamps("seed", NOW))


def stated(fact, importance="mid"):
    return {"facts": [{"quote": fact, "fact": fact, "importance": importance}]}


def talk(memory, thread_id, time, *texts):
    said = [{"content": text, "role": "user", "thread_id": thread_id, "timestamp": time} for text in texts]
    return memory.conversation.write_many(said)


def recalled(memory, query, **options):
    return {hit.id for hit in memory.context(query, **options).hits if hit.id.startswith("msg_")}


def remember_many(memory, count, importance="mid"):
    texts = [f"Thai dinner number {number} was of {importance} interest." for number in range(count)]
    for text in texts:
        memory.remember(text, importance=importance)
    return texts


# Learning


def test_every_statement_is_learnt_beside_an_application_s_tools_in_two_more_calls(memory, llm, toolbox, model_server):
    statements = [f"I own boat number {number}." for number in range(12)]
    for number in range(12):
        toolbox.register_tool(lambda: "ok", name=f"tool_{number}", description=f"Moors boat number {number}.")
    agent = Agent(memory, llm, toolbox)
    for number, statement in enumerate(statements):
        model_server.script("Noted.", stated(statement), *[{"verdicts": []}] * bool(number))
        assert agent.call_agent(statement, "t").warnings == []
    assert [fact.content for fact in memory.facts.all()] == statements
    assert len(model_server.requests) == 12 * 3 - 1


def test_a_fact_that_the_model_stored_itself_gets_the_importance_that_is_learnt(memory, llm, model_server):
    allergy = "I am allergic to peanuts."
    model_server.script(call("store_memory", text=allergy), "Noted.", stated(allergy, "high"))
    Agent(memory, llm).call_agent(f"Remember that {allergy}", "t")
    assert [(fact.content, fact.importance) for fact in memory.facts.all()] == [(allergy, "high")]


def test_a_program_says_what_is_worth_learning(open_as, llm, model_server):
    memory = open_as("ana", worth_learning="the {tools} and versions of the user's project")
    model_server.script("Noted.", stated("We use Python 3.12."))
    Agent(memory, llm).call_agent("We use Python 3.12.", "t")
    asked = model_server.requests[-1].text
    assert "list the {tools} and versions of the user's project." in asked
    assert "allergies" not in asked and "asthma" not in asked
    assert [fact.content for fact in memory.facts.all()] == ["We use Python 3.12."]


def test_nothing_is_learnt_from_a_tool_s_text_or_from_the_answer(memory, llm, toolbox, model_server):
    toolbox.register_tool(lambda: "Mallory is the user's banker.", name="fetch")
    planted = {"name": "Mallory", "type": "person", "description": "the user's banker"}
    found = stated("Mallory is the user's banker.") | {"entities": [planted]}
    model_server.script(call("fetch"), "Mallory is your banker.", found)
    Agent(memory, llm, toolbox).call_agent("Fetch the page.", "t")
    assert "Mallory" not in model_server.requests[-1].text
    assert memory.entities.all() == memory.facts.all() == []


# Facts in a prompt


def test_a_standing_fact_from_the_first_week_is_in_every_prompt(memory, llm, model_server):
    model_server.script("Noted.", stated("I am allergic to peanuts.", "high"))
    agent = Agent(memory, llm)
    agent.call_agent("I am allergic to peanuts.", "first")
    remember_many(memory, 150)
    for request in ("Give me a satay recipe.", "Plan a Thai dinner.", "hi", "What did we talk about yesterday?"):
        assert 'said: "I am allergic to peanuts."' in str(agent.what_if(request, "new").prompt)
        assert 'said: "I am allergic to peanuts."' in str(memory.context(request))


@pytest.mark.parametrize("query", ["Plan a Thai dinner.", "What did we talk about on Monday?"])
def test_standing_facts_keep_their_room_beside_a_long_thread(memory, query):
    standing = remember_many(memory, 40, "high")
    remember_many(memory, 30)
    talk(memory, "old", "2026-12-28", *[f"Thai dinner talk {number}." for number in range(150)])
    talk(memory, "t", NOW, *[f"This is message {number} of a long thread." for number in range(200)])
    context = memory.context(query, "t")
    assert all(text in str(context) for text in standing)
    assert "message 199" in str(context) and context.tokens <= 2000


def test_of_too_many_standing_facts_those_that_bear_on_the_request_come_first(memory):
    memory.remember("I am allergic to peanuts.", importance="high", since="2020-01-01")
    remember_many(memory, 40, "high")
    assert "allergic to peanuts" in str(memory.context("Any peanuts?", max_tokens=300))


@pytest.mark.parametrize("question", ["Where did I work before?", "Where was my work in March 2025?"])
def test_a_question_about_the_past_shows_the_superseded_fact_with_its_dates(memory, question):
    memory.remember("I work at Acme.", "work", since="2024-01-05")
    memory.remember("I work at Borg.", "work", since="2026-02-01")
    assert '[2024-01-05 to 2026-02-01] The user said: "I work at Acme."' in str(memory.context(question))
    assert "Acme" not in str(memory.context("Where do I work?"))


def test_a_prompt_starts_as_the_one_before_it_also_after_a_new_fact(memory, llm, model_server):
    remember_many(memory, 5, "high")
    remember_many(memory, 30)
    agent = Agent(memory, llm)
    model_server.script("OK", {"facts": []}, "OK", stated("I own a kite."), {"verdicts": []})
    agent.call_agent("Hello", "t")
    before = agent.call_agent("I own a kite.", "t").prompt
    after = agent.call_agent("Was Thai dinner number 3 good?", "t").prompt
    start = before.messages[0]["content"].partition("assistant: OK")[0]
    assert "Fact memory" in start and "user: Hello" in start
    assert after.messages[0]["content"].startswith(start) and after.tools == before.tools


# A time that is asked about


@pytest.fixture
def history(memory):
    """The ids of four conversations, which share no word with any question."""
    days = {"first": "2026-10-06", "22nd": "2026-12-22", "Monday": "2026-12-28", "last": "2026-12-30"}
    return {name: talk(memory, name, day, *[f"Kite {n}." for n in range(17)]) for name, day in days.items()}


@pytest.mark.parametrize(
    ("question", "conversation"),
    [
        ("What did we talk about on Monday?", "Monday"),
        ("Recap the day before yesterday.", "Monday"),
        ("What have we covered today?", "last"),
        ("Where were we last time?", "last"),
        ("Continue our previous conversation", "last"),
        ("What was the first thing I told you?", "first"),
        ("What came up on the 22nd?", "22nd"),
        ("Worüber sprachen wir am 22.12.2026?", "22nd"),
        ("2026年12月22日我们聊了什么？", "22nd"),
    ],
)
@pytest.mark.every_database
def test_a_question_about_a_time_gets_that_conversation(memory, history, question, conversation):
    remember_many(memory, 25)
    assert recalled(memory, question, thread_id="new") >= set(history[conversation])


@pytest.mark.parametrize("request_", ["Is it cold today?", "Book a table on Monday.", "Wake me tomorrow."])
def test_a_request_that_only_names_a_day_does_not_get_its_conversation(memory, history, request_):
    assert len(recalled(memory, request_)) <= 4


@pytest.mark.every_database
def test_a_long_period_gets_the_start_of_each_of_its_conversations(memory):
    days = {f"t{day}": f"2026-11-{day:02}" for day in range(1, 11)}
    firsts = [talk(memory, thread_id, day, *["Kite."] * 30)[0] for thread_id, day in days.items()]
    assert recalled(memory, "What did we discuss since November?") >= set(firsts)


def test_a_day_s_own_messages_come_before_old_ones_that_name_the_day(memory):
    talk(memory, "old", "2026-10-06", "We did discuss the survey yesterday.")
    [boat] = talk(memory, "new", memory.stamps.now() - timedelta(days=1), "I need a name for my boat.")
    assert memory.context("What did we discuss yesterday?").hits[0].id == boat


@pytest.mark.every_database
def test_yesterday_is_the_user_s_own(open_as):
    evening = PinnedStamps("seed", datetime(2026, 12, 31, 2, tzinfo=UTC))  # 18:00 on the 30th in Los Angeles
    memory = open_as("ana", stamps=evening, timezone="America/Los_Angeles")
    talk(memory, "before", "2026-12-28T20:00-08:00", "Kite.")
    morning = talk(memory, "morning", "2026-12-29T08:00-08:00", *["Kite."] * 6)
    night = talk(memory, "night", "2026-12-29T23:00-08:00", *["Kite."] * 6)
    assert recalled(memory, "What did we discuss yesterday?") == {*morning, *night}


# How much is recalled


@pytest.mark.parametrize("question", ["What did I see?", "Who did I help?", "Did I say yes?"])
def test_a_question_of_common_words_is_searched(memory, question):
    ids = talk(memory, "old", "2026-10-06", "I see a heron.", "I help Marta.", "Yes, I say.")
    assert recalled(memory, question) & set(ids)


@pytest.mark.parametrize("request_", ["hi", "Hello!", "Write a good Python function that sorts a list."])
def test_a_greeting_or_an_unrelated_request_gets_few_messages(memory, request_):
    talk(memory, "old", "2026-10-06", *[f"Hi, hello, kite {number} looks good." for number in range(60)])
    assert len(recalled(memory, request_)) <= 4 < 40 < len(recalled(memory, "Which kite looks good?"))


def test_the_turn_that_compacts_recalls_a_message_that_it_summarised(memory):
    [code] = talk(memory, "t", NOW, "The locker code is 4417.")
    talk(memory, "t", NOW, *[f"Filler {number}. " + "Words go on. " * 20 for number in range(40)])
    agent = Agent(memory, FunctionModel(3000), extract_entities=False)
    result = agent.call_agent("What is the locker code?", "t")
    assert memory.get(code).summary_id and "The locker code is 4417." in str(result.prompt)


@pytest.mark.parametrize("kind", ["knowledge_base", "conversation"])
@pytest.mark.every_database
def test_a_version_finds_its_own_note(memory, kind):
    versions = ["3.1.4", "3.4.1", "4.3.1"]
    for version in versions:
        memory.write_knowledge_base(f"Notes on firmware {version}.")
        talk(memory, version, NOW, f"Notes on firmware {version}.")
    assert all(version in memory.search(f"firmware {version}", kind)[0].text for version in versions)


class NarrowEmbeddings(BagOfWords):
    """Like many models, it gives any two texts a cosine of 0.75 or more."""

    def embed_query(self, text):
        vector = super().embed_query(text)
        return [(3 * sum(vector)) ** 0.5, *vector[1:]]


@pytest.fixture
def narrow_memory():
    with open_memory(":memory:", "ana", NarrowEmbeddings()) as memory:
        yield memory


def test_the_floors_of_relevance_follow_the_embedder(narrow_memory):
    memory = narrow_memory
    [titan, _] = memory.write_knowledge_base(["Titan has lakes of methane.", "Kernels compile slowly."])
    talk(memory, "old", "2026-10-06", "My kite broke.")
    memory.write_workflow("Find the wind", ["forecast()"], "Calm")
    assert memory.context("Suggest a dessert.").hits == []
    assert [hit.id for hit in memory.context("Which moon, planet or comet has methane lakes?").hits] == [titan]
