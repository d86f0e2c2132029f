"""A database and an export of each released format open whole. The files in formats/ are never written again."""

import asyncio
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from helpers import Agent, WorkingMemory
from helpers.adapters.langgraph import LangGraphStore
from helpers.adapters.openai_agents import MemorySession
from helpers.engine import MemoryEngine
from helpers.mail import Calendar, Mailbox
from helpers.paths import PACKAGE, ROOT
from helpers.stamps import PinnedStamps
from helpers.stores.format import FORMAT_VERSION
from helpers.transfer import import_memory
from helpers.transfer.archive import read_lines
from tests.formats.sample import CORES, FOLDER, PICTURE, open_sample, refund, write_sample
from tests.support.models import FunctionModel

each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
LATEST = FOLDER / f"{FORMAT_VERSION}.jsonl"


def check_messages(memory):
    [summary] = memory.summaries.of_thread("monday")
    [first] = memory.expand_summary(summary.id)
    assert (summary.text, summary.description) == ("Ana gave her locker number.", "Locker number")
    assert (first.content, first.name, first.metadata) == ("My locker is 7731.", "Ana", {"mood": "fine"})
    assert first.timestamp == datetime(2026, 3, 2, 14, 30, 0, 250_000, UTC)
    assert memory.search("lockers", "conversation", k=1, strategy="keyword")[0].id == first.id
    assert (
        memory.search("雪", "conversation", k=1, strategy="keyword")[0].id == memory.conversation.recent("monday")[0].id
    )
    [workflow], [logged] = memory.workflows.all(), memory.tool_log.all("monday")
    assert (workflow.steps, workflow.outcome, workflow.success) == (["search"], "Found one.", False)
    assert (logged.arguments, logged.result, logged.call_id) == ({"zone": "UTC"}, "noon", "call_1")
    assert {summary.id, logged.id, workflow.id} <= memory.forgetting.plan([first.id]).ids.keys()


def check_knowledge(memory):
    [hit] = memory.search("methane", strategy="keyword", filter={"year": 2026})
    assert memory.search(hit.text, strategy="vector")[0].score == pytest.approx(1, abs=1e-3)
    assert memory.write_knowledge_base(hit.text, hit.metadata) == [hit.id]  # ids are still made in the same way
    assert memory.ingest(CORES, source="cores.csv").added == 0
    assert [fact.content for fact in memory.facts.history("locker")] == ["My locker is 7731.", "My locker is 12."]
    assert memory.search("locker", "fact")[0].metadata["importance"] == "high"
    cassini = memory.entities.named("the probe")
    assert (cassini.notes, cassini.attributes) == (["a spacecraft"], {"launch": "1997"})
    assert "Cassini orbited Saturn" in memory.entities.connections("Saturn").render()
    memory.trash.restore(pluto := memory.trash.all()[0].id)
    assert memory.get(pluto).text == "Pluto is a planet."
    memory.stamps.time = datetime(2100, 1, 2, tzinfo=UTC)
    assert memory.forget_expired() == 1 and memory.find(hit.id) is None


def check_work(memory):
    done, task = memory.tasks.all()
    assert done.completed and [episode.outcome for episode in memory.episodes.all()] == ["Ordered."]
    assert (task.notes, task.scratchpad.step, task.scratchpad.variables) == (["Ask Ben."], 1, {"degrees": -20})
    assert memory.tools.named("ask_user").schema["function"]["parameters"]["required"] == ["question"]
    assert (memory.instructions.current().text, memory.jobs.claim(60).kind) == ("Be brief.", "facts")

    memory.stamps.seed = "later"
    agent = Agent(memory, FunctionModel(8000), extract_entities=False, extensions=[WorkingMemory(memory)])
    result = agent.call_agent("At noon.", "tuesday")  # the turn that was waiting goes on
    assert [step.name for step in result.steps] == ["edit_task_notes", "ask_user"] and result.status == "completed"


def check_extensions(memory):
    engine = MemoryEngine(memory, FunctionModel())
    assert [note.text for note in engine.get_memory("monday")] == ["I drink tea."]
    assert len(engine.list_memories(replaced=True)) == 2
    assert LangGraphStore(memory).get(("ana", "food"), "likes").value == {"text": "olives"}
    assert (Mailbox(memory).all()[0].subject, Mailbox(memory).drafts()[0].text) == ("Saw", "Yes.")
    assert [meeting.title for meeting in Calendar(memory).meetings("2026-09-02")] == ["Saw training"]


def check_since_format_2(memory):
    [said] = memory.conversation.all("friday")
    assert said.is_withheld
    memory.trash.restore(memory.trash.all()[-1].id)
    assert memory.conversation.recent("friday")[0].id == said.id
    assert memory.add([{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}], "sunday") == []
    assert memory.entities.named("Saturn", "system").notes == ["a rocket"]
    assert [hit.text for hit in memory.search("दाल", strategy="keyword")] == ["मुझे दाल पसंद है"]
    memory.stamps.seed = "approving"
    agent = Agent(memory, FunctionModel(8000), extract_entities=False)
    agent.toolbox.register_tool(refund, approval=True)
    assert [step.result for step in agent.approve("saturday").steps] == ["Paid 40 euros."]


def check_since_format_3(memory):
    def answer():
        return memory.conversation.all("passwords")[-1].content

    assert answer() == "They are sunflower and [forgotten]."
    memory.trash.restore(memory.trash.all()[-1].id)
    memory.forget_thread("wifi")
    assert answer() == "They are [forgotten] and marigold."
    memory.stamps.seed = "moving"
    memory.remember("I live in Lyon.", "home", since="2025-01-01")
    assert memory.facts.current("home").content == "I live in Oslo."
    assert asyncio.run(MemorySession(memory, "session").get_items()) == [PICTURE]


def check_whole(memory, version):
    check_messages(memory)
    if version >= 3:
        check_since_format_3(memory)
    if version >= 2:
        check_since_format_2(memory)
    for check in (check_extensions, check_work, check_knowledge):
        check(memory)


@each_format
def test_a_released_database_opens_whole(version, tmp_path):
    path = shutil.copy(FOLDER / f"{version}.sqlite", tmp_path)
    with open_sample(path) as ana, open_sample(path, "ben") as ben:
        check_whole(ana, version)
        assert [passage.text for passage in ben.knowledge_base.all()] == ["Io has volcanoes."]


@each_format
def test_a_released_export_imports_whole(version, open_as):
    memory = open_as("ana", stamps=PinnedStamps("sample"))  # with another embedder, so its texts are embedded again
    report = import_memory(memory, FOLDER / f"{version}.jsonl")
    assert report.added == report.rows
    check_whole(memory, version)


def fields_of(value, path):
    """The dotted names in a JSON value. Those that a user or a tool chooses are the same in each sample."""
    if isinstance(value, dict):
        return {path}.union(*(fields_of(item, f"{path}.{key}") for key, item in value.items()))
    return {path}.union(*(fields_of(item, path) for item in value)) if isinstance(value, list) else {path}


def layout(database, export):
    """Every table's columns, and the fields of every kind of row."""
    with closing(sqlite3.connect(database)) as connection:
        sql = "SELECT t.name || ' ' || c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        names = {name for (name,) in connection.execute(sql)}
    for _, line in read_lines(export):
        if line.get("store") == "TOOLBOX_MEMORY":
            line["row"]["metadata"]["schema"] = None  # which follows the tool's signature
        names |= fields_of(line["row"], line["row"].get("shelf") or line.get("table") or line["store"])
    return names


def test_what_is_written_today_has_the_layout_of_the_latest_sample(tmp_path):
    """If this fails, the stored format has changed. docs/format.md says what to do."""
    write_sample("today.db", tmp_path / "today.jsonl")
    released = layout(shutil.copy(LATEST.with_suffix(".sqlite"), tmp_path), LATEST)
    assert layout("today.db", tmp_path / "today.jsonl") == released


def test_the_latest_sample_and_the_manual_have_every_table_store_and_shelf():
    lines = [line for _, line in read_lines(LATEST)]
    shelves = {line["row"]["shelf"] for line in lines if line.get("table") == "state"}
    source = "\n".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    assert shelves >= set(re.findall(r'(?:SHELF| shelf) = "(\w+)"', source))
    with open_sample(":memory:") as memory:
        tables, stores = memory.stores.get_tables(), memory.stores.get_all_vector_stores()
    assert {line.get("table") or line["store"] for line in lines} == {*tables, *stores}
    manual = (ROOT / "docs" / "format.md").read_text(encoding="utf-8")
    assert [name for name in (*shelves, *stores, *(t.name for t in tables.values())) if f"`{name}`" not in manual] == []
