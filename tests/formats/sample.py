"""A fictional memory with every kind of record. `python -m tests.formats.sample` saves it for a new format."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

from helpers import Agent, Reply, Toolbox, ToolCall, WorkingMemory, open_memory
from helpers.adapters.langgraph import LangGraphStore
from helpers.adapters.openai_agents import MemorySession
from helpers.engine import MemoryEngine
from helpers.mail import Calendar, Mail, Mailbox
from helpers.memory.adding.adder import Batch
from helpers.memory.adding.items import Item
from helpers.stamps import PinnedStamps
from helpers.stores.format import FORMAT_VERSION
from helpers.transfer import export_memory
from tests.release.scripted import Scripted, call
from tests.support.embeddings import BagOfWords
from tests.support.models import FunctionModel

FOLDER = Path(__file__).parent
CORES = [{"core": "K1", "salt": 4.5}]
PICTURE = {"role": "user", "content": [{"type": "input_image", "image_url": "https://example.com/core.png"}]}


def open_sample(path, user="ana"):
    return open_memory(path, user, BagOfWords(64), stamps=PinnedStamps("sample"))


class NotesThenAsks(FunctionModel):
    """Writes on a task, and then asks a question, which leaves its turn waiting."""

    def __init__(self, task_id):
        super().__init__(8000)
        self.calls = {"edit_task_notes": {"task_id": task_id, "note": "Ask Ben."}, "ask_user": {"question": "When?"}}

    def send(self, request):
        return Reply("", tuple(ToolCall(name, name, json.dumps(given)) for name, given in self.calls.items()))


def write_messages(memory):
    when = "2026-03-02T14:30:00.25"
    said = memory.write_conversational_memory("My locker is 7731.", "user", "monday", "Ana", when, {"mood": "fine"})
    memory.write_conversational_memory("Noted. " + "Snow 雪. " * 70, "assistant", "monday", metadata={"to": said})
    memory.write_summary("Ana gave her locker number.", "Locker number", "monday", [said])
    memory.write_tool_log("clock", {"zone": "UTC"}, "noon", "monday", call_id="call_1", message_ids=[said])
    memory.write_workflow("Find a paper", ["search"], "Found one.", False, "monday", [said])
    memory.remember("My locker is 7731.", "locker", thread_id="monday", message_ids=[said], since="2026-03-02")
    memory.conversation.index()


def write_knowledge(memory):
    [passage] = memory.write_knowledge_base("Titan has lakes of methane.", {"source": "notes", "year": 2026})
    memory.expire(passage, "2100-01-01")
    memory.ingest(CORES, source="cores.csv")
    memory.files.record(replace(file, path="lab/cores.csv") for file in memory.files.all())
    memory.remember("My locker is 12.", "locker", "high", since="2026-04-01")
    memory.write_entity("Cassini", "system", "a spacecraft", attributes={"launch": "1997"}, aliases=["the probe"])
    memory.write_entity("Saturn", "place")
    memory.entities.relate("Cassini", "orbited", "Saturn")
    memory.trash.put(memory.write_knowledge_base("Pluto is a planet.")[0])


def write_work(memory):
    memory.tasks.complete(memory.tasks.start("Order blades"), "Ordered.")
    task_id = memory.tasks.start("Cut the cores", ["Keep them cold"], ["Cool the saw", "Cut"], "tuesday")
    memory.tasks.jot(task_id, "The saw is cold.", {"degrees": -20}, step_done=True)
    Agent(memory, NotesThenAsks(task_id), extensions=[WorkingMemory(memory)]).call_agent("Plan it.", "tuesday")
    memory.instructions.write("Be brief.", "Too wordy.")
    memory.jobs.add("facts", {"message_id": memory.conversation.all("monday")[0].id}, "monday")


def write_extensions(memory):
    engine = MemoryEngine(memory, FunctionModel())
    engine.add_memory("I drink coffee.", "Drink")
    memory.state.put("engine", "monday", {"ids": [engine.add_memory("I drink tea.", "Drink").id]}, "monday")
    LangGraphStore(memory).put(("ana", "food"), "likes", {"text": "olives"})
    mailbox = Mailbox(memory)
    mailbox.save_draft(mailbox.receive(Mail("Ben", "ben@example.com", "Saw", "Is it free?")), "Yes.")
    Calendar(memory).schedule("Saw training", "2026-09-02", "10:00")


def write_since_format_2(memory):
    said = memory.write_conversational_memory("My bike is red.", "user", "friday")
    memory.trash.put(memory.remember("My bike is red.", thread_id="friday", message_ids=[said]))
    memory.add([{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}], "sunday")
    memory.adder.add(Batch([Item("other", "", number=1)], originals={1: {"type": "reasoning"}}), "sunday")
    memory.write_entity("Saturn", "system", "a rocket")
    memory.write_knowledge_base(["मुझे दाल पसंद है", "दिल"])
    toolbox = Toolbox(memory)
    toolbox.register_tool(refund, approval=True)
    Agent(memory, Scripted(call("refund", euros=40)), toolbox).call_agent("Pay it back.", "saturday")


def write_since_format_3(memory):
    memory.add([{"role": "user", "content": "My wifi password is sunflower."}], "wifi")
    memory.add([{"role": "user", "content": "My gym word is marigold."}], "gym")
    asked = {"role": "user", "content": "What are my wifi password and my gym word?"}
    memory.add([asked, {"role": "assistant", "content": "They are sunflower and marigold."}], "passwords")
    memory.trash.put(memory.conversation.all("gym")[0].id)
    for since in ("2024-01-01", "2026-01-01"):
        memory.remember("I live in Oslo.", "home", since=since)
    asyncio.run(MemorySession(memory, "session").add_items([PICTURE]))


def refund(euros: int) -> str:
    """Pay money back."""
    return f"Paid {euros} euros."


def write_sample(database, export):
    with open_sample(database, "ben") as ben:
        ben.write_knowledge_base("Io has volcanoes.")
    with open_sample(database) as memory:
        for write in (write_messages, write_knowledge, write_work, write_extensions, write_since_format_2):
            write(memory)
        write_since_format_3(memory)
        export_memory(memory, export)  # which refuses to write over a released one
        memory.stores.database.erase_traces()


if __name__ == "__main__":
    if (FOLDER / f"{FORMAT_VERSION}.sqlite").exists():
        raise SystemExit(
            f"Format {FORMAT_VERSION} has its sample, which must never change once it is released. Raise "
            f"FORMAT_VERSION. If the format is not released yet, delete {FOLDER / str(FORMAT_VERSION)}.* instead."
        )
    write_sample(FOLDER / f"{FORMAT_VERSION}.sqlite", FOLDER / f"{FORMAT_VERSION}.jsonl")
