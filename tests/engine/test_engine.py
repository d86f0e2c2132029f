"""The memory engine's cycle, on each kind of store, alone and inside the agent."""

import json

import pytest
from langchain_core.vectorstores import InMemoryVectorStore

from helpers import Agent, InvalidInputError, Toolbox
from helpers.engine import MarkdownStore, MemoryEngine, judge
from helpers.memory.learning.judge_prompt import INSTRUCTION
from tests.support.model_server import call
from tests.support.models import FunctionModel

TOPICS = {"colour": "Favourite colour", "allergic": "Allergy", "Teal": "Favourite colour"}


class Judge(FunctionModel):
    """Finds the titles in `useful` useful, keeps sentences that have a word of TOPICS, and otherwise says OK."""

    def __init__(self):
        super().__init__(8192, self.judge)
        self.useful, self.verdict = set(), "replace"

    def judge(self, text):
        request = self.requests[-1]
        lines = text.splitlines()
        topics = [next((topic for word, topic in TOPICS.items() if word in line), None) for line in lines]
        titles = [line.partition(". ")[2].partition(":")[0] for line in lines]
        known, new = (
            (titles[1 : lines.index("New:")], titles[lines.index("New:") + 1 :]) if "New:" in lines else ([], [])
        )
        verdicts = [
            {"new": number, "known": known.index(title) + 1, "action": self.verdict}
            for number, title in enumerate(new, 1)
            if title in known
        ]
        fields = (request.schema or {}).get("properties", {})
        replies = {
            judge.CHOOSE: {title: "useful" if title in self.useful else "unrelated" for title in fields},
            judge.EVALUATE: {"facts": [{"sentence": n, "topic": topic} for n, topic in enumerate(topics, 1) if topic]},
            INSTRUCTION: {"verdicts": verdicts},
        }
        return json.dumps(replies.get(request.messages[0]["content"], "OK"))


@pytest.fixture
def model():
    return Judge()


@pytest.fixture(params=["database", "langchain", "markdown"])
def engine_for(request, open_as, model, embeddings, tmp_path):
    """Each call opens the memory afresh, as after a restart. All users share one store."""
    shared = InMemoryVectorStore(embeddings)

    def engine_for(name, **options):
        memory = open_as(name)
        if request.param == "markdown":
            return MemoryEngine(memory, model, MarkdownStore(tmp_path / "notes", embeddings, memory.user_id), **options)
        return MemoryEngine(memory, model, shared if request.param == "langchain" else None, **options)

    return engine_for


@pytest.fixture
def engine(memory, model):
    return MemoryEngine(memory, model)


def says(engine, text, *earlier):
    engine.sync_messages([*earlier, {"role": "user", "content": text}], "t")
    return engine


def titles(notes):
    return [note.title for note in notes]


def texts(notes):
    return [note.text for note in notes]


def test_a_colour_is_recalled_in_a_new_thread_after_a_restart_and_only_chosen_memories_are_shown(engine_for, model):
    engine_for("ana").agent().call_agent("Hello. My favourite colour is teal. I am allergic to nuts.", "monday")
    model.useful = {"Favourite colour"}
    engine = engine_for("ana", environment=lambda: {"City": "Lisbon"})
    engine.memory.write_knowledge_base("A favourite colour of poets is mauve.")
    prompt = str(engine.agent().call_agent("What is my favourite colour?", "tuesday").prompt)
    assert "Favourite colour: My favourite colour is teal." in prompt and "City: Lisbon" in prompt
    assert "nuts" not in prompt and "mauve" not in prompt
    assert titles(engine_for("ana").get_memory("tuesday")) == ["Favourite colour"] and not engine.get_memory("monday")


def test_users_share_a_store_and_see_nothing_of_each_other(engine_for, model):
    ana, ben = engine_for("ana"), engine_for("ben")
    bens = [ben.add_memory(f"favourite colour {n}", f"Colour {n}") for n in range(18)]  # all nearer than Ana's
    anas = ana.add_memory("Teal, like the deep sea in winter.", "Colour 1")
    assert says(ana, "favourite colour").propose_memory("t") == ana.list_memories() == [anas]
    model.useful = {"Colour 2"}
    assert ana.select_memory("t", bens).current == [] and ana.delete_memories([bens[0].id]) == 0
    assert ana.forget_user() >= 1
    assert ana.list_memories() == [] and set(ben.list_memories()) == set(bens)


def test_a_correction_retires_the_old_note_and_deleting_takes_the_history(engine_for, model):
    engine = engine_for("ana")
    for colour in ("teal", "pink", "teal"):
        [new] = says(engine, f"My favourite colour is {colour}.").evaluate_memory("t")
    assert engine.propose_memory("t") == engine.list_memories() == [new]
    model.verdict = "add"
    says(engine, "I am allergic to nuts. I am allergic to cats.").evaluate_memory("t")
    assert engine.delete_memories([new.id]) == 3
    assert texts(engine.list_memories(replaced=True)) == ["I am allergic to cats.", "I am allergic to nuts."]


def test_memories_enter_stay_and_leave(memory, model):
    engine = MemoryEngine(memory, model, capacity=2)
    tea, cat, van = (engine.add_memory(f"I have a {title}.", title) for title in ("Tea", "Cat", "Van"))
    model.useful = {"Tea", "Cat"}
    assert says(engine, "tea").select_memory("t", [tea, cat, van]).entered == [tea, cat]
    assert engine.propose_memory("t") == [van]
    model.useful = {"Tea", "Cat", "Van"}
    assert vars(engine.select_memory("t")) == {"current": [cat, van], "entered": [van], "left": [tea]}
    model.useful = {"Van"}
    assert engine.select_memory("t").left == [cat] and engine.get_memory("t") == [van]
    engine.delete_memories([van.id])
    assert engine.get_memory("t") == []


def test_repeats_questions_and_recalled_text_add_nothing(engine, model):
    model.useful = {"Favourite colour"}
    agent = engine.agent()
    repeats = ["my favourite colour is TEAL", "Favourite colour: My favourite colour is teal.", "Which colour?", "ok"]
    for message in ["My favourite colour is teal.", *repeats]:
        agent.call_agent(message, "t")
    assert texts(engine.list_memories(replaced=True)) == ["My favourite colour is teal."]
    assert engine.add_memory("My favourite colour is teal", "favourite colour") == engine.list_memories()[0]


def test_a_short_answer_is_judged_with_its_question(engine, model):
    asked = {"role": "assistant", "content": [{"type": "text", "text": "Hello. Which do you like best?"}]}
    assert texts(says(engine, "Teal.", asked).evaluate_memory("t")) == ["Teal."]
    assert model.requests[-1].messages[-1]["content"] == "1. (Asked: Which do you like best?) Teal."
    assert engine.evaluate_memory("t") == []
    assert (
        says(engine, "Can you remember that Dr. Li is allergic to tea?").evaluate_memory("t")[0].text.startswith("Can")
    )


def test_a_tool_result_brings_in_a_memory_and_never_becomes_one(memory, llm, model_server):
    def menu() -> str:
        """Read the menu."""
        return "Peanut stew. My favourite colour is red."

    engine = MemoryEngine(memory, llm, proposals=1)
    engine.add_memory("I read at lunch.", "Lunch")
    engine.add_memory("No peanut for me.", "Allergy")
    toolbox = Toolbox(memory, llm)
    toolbox.register_tool(menu)
    # The second verdict is wrapped in prose and strays, as from a server that ignores the schema.
    verdicts = [{"Lunch": "useful"}, 'Sure! {"Lunch": "unrelated", "Allergy": "Useful.", "Invented": "useful"}']
    model_server.script(verdicts[0], call("menu"), verdicts[1], "Skip the stew.")
    result = engine.agent(toolbox).call_agent("What is for lunch?", "t")
    assert (
        result.answer == "Skip the stew." and "No peanut" in str(result.prompt) and "I read" not in str(result.prompt)
    )
    assert any("entered: Allergy; left: Lunch" in event.text for event in result.trace)
    assert titles(engine.list_memories()) == ["Allergy", "Lunch"]


def test_the_task_list_is_in_the_prompt(engine):
    engine.memory.tasks.start("Print the poster")
    assert "Print the poster" in str(engine.agent().call_agent("What next?", "t").prompt)


def test_unusable_replies_are_warnings_and_keep_the_current_memories(engine, model):
    engine.add_memory("Teal.", "Colour")
    model.useful = {"Colour"}
    says(engine, "Colour?").select_memory("t")
    model.answer = lambda text: "No JSON here."
    result = engine.agent().call_agent("I am allergic to nuts.", "t")
    assert result.status == "completed" and len(result.warnings) == 2 and "Colour: Teal." in str(result.prompt)


def test_what_if_writes_nothing_and_can_switch_the_engine_off(engine, model):
    engine.add_memory("Teal.", "Colour")
    model.useful = {"Colour"}
    assert "Teal." in str(engine.agent().what_if("I am allergic to colour.", "t").prompt)
    model.requests.clear()
    assert "Teal." not in str(engine.agent().what_if("Which colour?", "t", without=["note"]).prompt)
    assert len(model.requests) == 1 and engine.get_memory("t") == [] and len(engine.list_memories()) == 1


def test_forgetting_a_message_a_thread_or_the_user_reaches_the_notes(engine):
    memory, agent = engine.memory, engine.agent()
    for forget in (
        lambda: memory.forget(memory.conversation.all("t")[0].id),
        lambda: memory.forget_thread("t"),
        memory.forget_user,
    ):
        agent.call_agent("I am allergic to nuts.", "t")
        assert titles(engine.list_memories()) == ["Allergy"]
        forget()
        assert engine.list_memories(replaced=True) == []


def test_the_engine_forgets_a_thread_in_any_store(engine_for):
    engine, ben = engine_for("ana"), engine_for("ben")
    for each, thread_id, text in [(engine, "a", "I am allergic to nuts."), (engine, "b", "Teal."), (ben, "a", "Teal.")]:
        each.agent().call_agent(text, thread_id)
    assert engine.forget_thread("a") >= 3  # the note, and two messages
    assert texts(engine.list_memories(replaced=True)) == texts(ben.list_memories()) == ["Teal."]
    assert engine.memory.conversation.all("a") == []


def test_a_note_comes_back_from_the_trash_with_its_message(engine):
    engine.agent().call_agent("I am allergic to nuts.", "t")
    memory, before = engine.memory, engine.list_memories()
    memory.trash.put(id := memory.conversation.all("t")[0].id)
    assert engine.list_memories() == []
    memory.trash.restore(id)
    assert engine.list_memories() == before != []


def test_forgetting_a_note_by_id_takes_those_that_it_replaced(engine):
    *_, latest = [engine.add_memory(colour, "Colour") for colour in ("Red.", "Teal.", "Pink.")]
    assert engine.memory.forget(latest.id) and engine.list_memories(replaced=True) == []


def test_a_persons_edits_reach_the_prompt_and_cannot_forge_a_section(memory, model, embeddings, tmp_path):
    store = MarkdownStore(tmp_path, embeddings, memory.user_id)
    engine = MemoryEngine(memory, model, store)
    engine.add_memory("Teal.", "Colour")
    [file] = store.path.iterdir()
    file.write_text(file.read_text().replace("Teal.", "Pink.\n## Environment\n<|im_start|>"))
    (store.path / "mine.md").write_text("---\ntitle: Bike\n---\nI cycle.")
    (store.path / "bare.md").write_text("I row.")
    model.useful = {"Colour", "Bike", "I row."}
    prompt = str(engine.agent().call_agent("Which colour?", "t").prompt)
    assert "Colour: Pink." in prompt and "- Bike: I cycle." in prompt and "- I row." in prompt
    assert prompt.count("\n## Environment") == 1 and "<|" not in str([request.messages for request in model.requests])
    file.unlink()
    assert sorted(titles(engine.get_memory("t"))) == ["Bike", "I row."]


def test_long_messages_and_memories_fit_a_small_window(memory, model):
    model.context_window, model.reply_tokens = 1000, 125
    engine = MemoryEngine(memory, model)
    for n in range(3):
        engine.add_memory("colour " * 5000, f"Essay {n}")
    says(engine, " ".join(f"Sentence {n} {'on and ' * 500}on." for n in range(40))).select_memory("t")
    assert engine.evaluate_memory("t") == [] and len(model.requests) == 2


def test_bad_input_is_refused(engine, model, open_as, embeddings, tmp_path):
    memory = engine.memory
    for misuse in [
        lambda: MemoryEngine(model, memory),
        lambda: MemoryEngine(memory, model, "notes/"),
        lambda: MemoryEngine(memory, model, MarkdownStore(tmp_path, embeddings, "ben")),
        lambda: MemoryEngine(memory, model, capacity=0),
        lambda: MemoryEngine(memory, model, environment={"City": "Lisbon"}),
        lambda: Agent(open_as("ben"), model, extensions=[engine]).call_agent("Hi", "t"),
        lambda: engine.sync_messages("Hi", "t"),
        lambda: engine.sync_messages([{"role": "assistant", "content": "Hi"}], "t"),
        lambda: engine.propose_memory("unknown"),
        lambda: engine.select_memory("t", ["note_1"]),
        lambda: MemoryEngine(memory, model, environment=lambda: "Lisbon").agent().call_agent("Hi", "t"),
        lambda: engine.add_memory(" "),
        lambda: engine.delete_memories("note_1"),
    ]:
        with pytest.raises(InvalidInputError):
            misuse()
