"""The memory browser and snapshots, without a web browser."""

import ipywidgets
import pytest

from helpers import Agent, open_memory
from helpers.engine import MemoryEngine
from helpers.widgets import ChatPanel, MemoryBrowser, MemorySwitches, Snapshot, TracePanel, changes
from tests.contract.records import schema
from tests.support.panels import all_text, click, controls, find_button, forget, shown, type_in

WRITERS = {
    "conversation": lambda memory: memory.write_conversational_memory("red kite", "user", "t"),
    "knowledge_base": lambda memory: memory.write_knowledge_base("red kite"),
    "fact": lambda memory: memory.remember("red kite"),
    "episode": lambda memory: memory.episodes.write("Spot a bird", "red kite"),
    "task": lambda memory: memory.tasks.start("red kite"),
    "entity": lambda memory: memory.write_entity("Ana", "person", "red kite"),
    "workflow": lambda memory: memory.write_workflow("Spot a bird", ["look()"], "red kite"),
    "summary": lambda memory: memory.write_summary("red kite", "Birds", "t"),
    "toolbox": lambda memory: memory.write_toolbox(schema("spot", "Spot a bird"), "red kite"),
    "tool_log": lambda memory: memory.write_tool_log("spot", {}, "red kite", "t"),
    "instructions": lambda memory: memory.instructions.write("red kite"),
}


def listed(panel):
    lists = controls(panel, ipywidgets.Select)[1:]
    return [label for each in lists for label, _ in each.options]


def edit(panel, text):
    click(panel, "Edit")
    type_in(panel, text, ipywidgets.Textarea)
    click(panel, "Save")


def search_edit_and_forget(memory, kind):
    panel = MemoryBrowser(memory, kind, "kite")
    assert len(listed(panel)) == 1 and "red kite" in shown(panel)
    type_in(panel, "")
    edit(panel, "grey heron")
    assert "grey heron" in shown(MemoryBrowser(memory, kind))
    click(panel, "Forget")
    click(panel, "Cancel")
    assert listed(panel)
    click(panel, "Forget")
    click(panel, "Forget for good")
    assert "Error" not in shown(panel) and "heron" not in shown(panel)


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_can_be_searched_edited_and_forgotten(memory, kind):
    empty = Snapshot(memory)
    WRITERS[kind](memory)
    assert [(change.action, change.kind) for change in empty.changes()] == [("added", kind)]
    search_edit_and_forget(memory, kind)
    assert empty.changes() == []


def test_the_engines_notes_are_there_too(memory, llm):
    engine = MemoryEngine(memory, llm)
    engine.add_memory("red kite")
    search_edit_and_forget(memory, "engine")
    assert engine.list_memories() == []


def test_any_other_shelf_is_edited_as_json_that_keeps_its_shape(memory):
    memory.state.put("birds", "seen", {"count": 1})
    panel = MemoryBrowser(memory, "birds")
    edit(panel, "{")
    assert "not JSON" in shown(panel)
    for text, count in (('{"other": 2}', 1), ('{"count": 2}', 2)):
        type_in(panel, text, ipywidgets.Textarea)
        click(panel, "Save")
        assert memory.state.get("birds", "seen").value == {"count": count}


def test_an_edited_fact_keeps_its_history(memory):
    memory.remember("My desk is 4A", key="desk", importance="high")
    edit(panel := MemoryBrowser(memory, "fact"), "My desk is 9C")
    assert listed(panel) == ["My desk is 9C", "My desk is 4A (superseded)"]
    assert memory.facts.current("desk").importance == "high"


def test_a_summary_expands_to_its_messages(memory):
    said = memory.write_conversational_memory("My locker is 7731.", "user", "t")
    memory.write_summary("Lockers came up.", "Lockers", "t", [said])
    assert "My locker is 7731." in shown(MemoryBrowser(memory, "summary"))


def test_editing_a_record_that_has_gone_says_so(memory):
    (id,) = memory.write_knowledge_base("red kite")
    panel = MemoryBrowser(memory, "knowledge_base")
    memory.forget(id)
    click(panel, "Edit")
    assert "NotFoundError" in shown(panel)


def test_the_browser_shows_what_changed_since_it_was_opened(memory, open_as):
    kept, lost = memory.write_knowledge_base(["red kite", "tax form"])
    panel = MemoryBrowser(memory)
    memory.knowledge_base.update(kept, "grey heron")
    memory.forget(lost)
    open_as("ben").remember("Ben's secret")
    controls(panel, ipywidgets.Select)[0].value = "what changed"
    assert "text: now grey heron" in shown(panel) and f"removed {lost}" in shown(panel)
    assert all(old not in shown(panel) + panel._repr_html_() for old in ("red kite", "tax form"))
    assert "secret" not in shown(panel)
    click(panel, "Compare from now")
    assert "Nothing has changed" in shown(panel)


def test_a_large_store_is_only_counted(memory, monkeypatch):
    monkeypatch.setattr(changes, "MOST_COMPARED", 1)
    before = Snapshot(memory)
    memory.write_knowledge_base(["red kite", "tax form"])
    assert repr(before.changes()) == "changed knowledge_base: 0 records → 2"


def test_a_second_click_on_forget_for_good_erases_nothing_more(memory):
    memory.write_knowledge_base(["red kite", "tax form"])
    panel = MemoryBrowser(memory, "knowledge_base")
    click(panel, "Forget")
    confirm = find_button(panel, "Forget for good")
    confirm.click()
    confirm.click()
    assert len(memory.knowledge_base.all()) == 1


def test_forget_says_what_goes_too_and_asks_again_if_that_has_grown(memory):
    said = memory.write_conversational_memory("I saw a kite.", "user", "t")
    memory.remember("Ana watches birds", thread_id="t", message_ids=[said])
    panel = MemoryBrowser(memory)
    click(panel, "Forget")
    assert "1 other record will be erased" in shown(panel) and "Ana watches birds" in shown(panel)
    memory.write_conversational_memory("A red one?", "assistant", "t", sources=[said])
    click(panel, "Forget for good")
    assert "A red one?" in shown(panel) and memory.facts.all()
    click(panel, "Forget for good")
    assert not memory.facts.all() and not memory.conversation.all()


@pytest.mark.parametrize("with_sources", [False, True])
def test_forgetting_a_fact_withholds_its_message_or_erases_it(memory, llm, with_sources):
    said = memory.write_conversational_memory("My locker is 7731.", "user", "t")
    memory.remember("The locker is 7731", thread_id="t", message_ids=[said])
    panel = MemoryBrowser(memory, "fact")
    click(panel, "Forget")
    assert "1 message will stay" in shown(panel)
    controls(panel, ipywidgets.Checkbox)[0].value = with_sources
    assert ("1 other record will be erased" in shown(panel)) == with_sources
    click(panel, "Forget for good")
    for other in (MemoryBrowser(memory, query="7731"), ChatPanel(Agent(memory, llm), "t")):
        assert ("in no prompt" in shown(other)) == ("My locker" in shown(other)) == (not with_sources)


def test_a_forgotten_task_takes_its_episode(memory):
    memory.tasks.complete(memory.tasks.start("Open locker 7731"), "Opened")
    panel = MemoryBrowser(memory, "task")
    click(panel, "Forget")
    assert "Open locker 7731 → Opened" in shown(panel)
    click(panel, "Forget for good")
    assert not memory.episodes.all()


OTHER_WRITERS = {
    "task": lambda memory, llm: memory.tasks.start("zebra7731"),
    "engine": lambda memory, llm: MemoryEngine(memory, llm).add_memory("zebra7731"),
    "langgraph": lambda memory, llm: memory.stores.get_langgraph_store().add_texts(["zebra7731"], ids=["item_1"]),
    "jobs": lambda memory, llm: memory.jobs.add("note", {"text": "zebra7731"}),
    "checkpoint": lambda memory, llm: memory.checkpoints.begin("request-1", "t", "zebra7731"),
    "trash": lambda memory, llm: memory.trash.put(memory.remember("zebra7731")),
    "instructions": lambda memory, llm: memory.instructions.write("zebra7731"),
    "birds": lambda memory, llm: memory.state.put("birds", "seen", {"name": "zebra7731"}),
}


@pytest.mark.parametrize("kind", OTHER_WRITERS)
def test_every_forget_erases_the_text_from_the_databases_files(embeddings, llm, tmp_path, kind):
    with open_memory(tmp_path / "own.db", "ana", embeddings) as memory:
        OTHER_WRITERS[kind](memory, llm)
        forget(MemoryBrowser(memory, kind))
        assert all(b"zebra7731" not in path.read_bytes() for path in tmp_path.glob("own.db*"))


def test_an_edited_summary_reaches_the_prompt(memory):
    memory.write_summary("The locker is 7731.", "Locker 7731", "t")
    edit(MemoryBrowser(memory, "summary"), "Lockers came up.")
    prompt = memory.read_summary(thread_id="t")
    assert "Lockers came up." in prompt and "7731" not in prompt


@pytest.mark.parametrize("kind", WRITERS)
def test_an_empty_edit_is_refused(memory, kind):
    WRITERS[kind](memory)
    before = Snapshot(memory)
    panel = MemoryBrowser(memory, kind)
    edit(panel, " ")
    assert "is empty" in shown(panel) and before.changes() == []


def test_only_the_current_fact_can_be_edited(memory):
    old = memory.remember("My desk is 4A", key="desk")
    panel = MemoryBrowser(memory, "fact")
    memory.remember("My desk is 9C", key="desk")
    edit(panel, "My desk is 4B")
    assert memory.facts.current("desk").content == "My desk is 9C"
    click(panel, "Refresh")
    assert old in shown(panel) and "Edit" not in [each.description for each in controls(panel, ipywidgets.Button)]


def test_editing_a_message_says_that_its_answer_goes(memory, llm):
    Agent(memory, llm, extract_entities=False).call_agent("Rain?", "t")
    panel = MemoryBrowser(memory)
    click(panel, "Edit")
    assert "1 other record will be erased" in shown(panel) and "assistant: OK" in shown(panel)
    click(panel, "Save")  # with the words as they were
    assert len(memory.conversation.all()) == 2
    edit(panel, "Snow?")
    assert [message.content for message in memory.conversation.all()] == ["Snow?"]


@pytest.mark.parametrize("erase", [forget, lambda panel: edit(panel, "Hello")], ids=["forget", "edit"])
def test_forgotten_text_leaves_every_open_panel(memory, llm, erase):
    agent = Agent(memory, llm, extract_entities=False)
    changed = MemoryBrowser(memory)
    chat = ChatPanel(agent, "t")
    chat.ask("My locker is zebra7731.")
    elsewhere = ChatPanel(agent, "other")
    trace = TracePanel(elsewhere.ask("Which is my locker?"))
    switches = MemorySwitches(agent, "Which locker?", "t", ["conversation"])
    controls(changed, ipywidgets.Select)[0].value = "what changed"
    browser = MemoryBrowser(memory, query="zebra7731")
    panels = [changed, chat, trace, browser]
    assert all("zebra7731" in all_text(panel) for panel in panels) and switches.compare().results
    erase(browser)
    assert not any("zebra7731" in all_text(panel) for panel in [*panels, elsewhere])
    assert not switches.results and find_button(elsewhere, "Step through").disabled


def test_what_changed_does_not_show_a_note_that_an_entity_has_lost(memory):
    said = memory.write_conversational_memory("Hello", "user", "t")
    memory.write_entity("Ana", "person", "A student")
    memory.write_entity("Ana", "person", "Has locker 7731", thread_id="t", message_ids=[said])
    before = Snapshot(memory)
    memory.forget(said)
    assert "A student" in before.changes()._repr_html_() and "7731" not in before.changes()._repr_html_()


def test_forgetting_a_file_lists_its_passages_and_erases_them(memory, tmp_path):
    (tmp_path / "birds.txt").write_text("The red kite nests in May.")
    memory.ingest(tmp_path / "birds.txt")
    panel = MemoryBrowser(memory, "file")
    click(panel, "Forget")
    assert "nests in May" in shown(panel)
    click(panel, "Forget for good")
    assert not memory.knowledge_base.all() and not memory.files.all() and "Error" not in shown(panel)


@pytest.mark.parametrize("kind", ["conversation", "fact"])
def test_a_long_store_lists_its_newest_records(memory, kind):
    texts = [f"Note {number}." for number in range(205)]
    for text in texts:
        if kind == "fact":
            memory.remember(text, key=text)
        else:
            memory.write_conversational_memory(text, "user", "t")
    panel = MemoryBrowser(memory, kind)
    assert [label.removeprefix("user: ") for label in listed(panel)] == texts[:4:-1]
    assert "The newest 200 of 205" in shown(panel)


@pytest.mark.parametrize("distraction", ["record", "store", "search", "refresh", "forget another"])
def test_an_unsaved_edit_is_kept(memory, distraction):
    kite, _, _ = (memory.write_conversational_memory(text, "user", "t") for text in ("kite", "tax form", "bus pass"))
    panel = MemoryBrowser(memory)
    stores, records = controls(panel, ipywidgets.Select)
    click(panel, "Edit")
    type_in(panel, "grey heron", ipywidgets.Textarea)
    {
        "record": lambda: setattr(records, "index", 1),
        "store": lambda: setattr(stores, "value", "fact"),
        "search": lambda: type_in(panel, "tax"),
        "refresh": lambda: click(panel, "Refresh"),
        "forget another": lambda: forget(MemoryBrowser(memory, query="bus pass")),
    }[distraction]()
    click(panel, "Save")
    assert memory.get(kite).content == "grey heron"


def test_an_edit_of_a_record_that_is_forgotten_elsewhere_closes_and_says_so(memory):
    memory.write_knowledge_base("Locker zebra7731")
    panel = MemoryBrowser(memory, "knowledge_base")
    click(panel, "Edit")
    type_in(panel, "My locker is zebra7731", ipywidgets.Textarea)
    forget(MemoryBrowser(memory, "knowledge_base"))
    assert "your edit is closed" in shown(panel) and "zebra7731" not in all_text(panel)
