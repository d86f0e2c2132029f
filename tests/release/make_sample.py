"""Writes samples/2/, by holding turns with a scripted model. The people are fiction. It runs on that release:

    PYTHONPATH=/a/folder/with/the/release's/helpers:. python -P -m tests.release.make_sample

samples/1/ has the same turns, without those of `repeat_things` and `read_the_shared_scope`. The files stand for what
users have on their disks, so they are never written again.
"""

import json
import shutil
import tempfile
from contextlib import chdir
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from helpers import (
    Agent,
    LearnFacts,
    LearnLater,
    LearnRelations,
    RecordEpisodes,
    Reply,
    Toolbox,
    WorkingMemory,
    connect_memory,
    open_memory,
    register_common_tools,
)
from helpers.engine import MemoryEngine
from helpers.stamps import PinnedStamps
from helpers.transfer import export_memory
from tests.release.sample import FOLDER, HANDBOOK, HANDBOOK_SCOPE, OLD_CHAT, USERS, open_sample, read_everything
from tests.release.scripted import HashedWords, Scripted, call

VERSION = 2
DATABASE = "memory.sqlite"
START = datetime(2026, 9, 1, 9, 0, tzinfo=UTC)


class TickingStamps(PinnedStamps):
    """As with a real clock, no two things happen at the same moment."""

    def now(self):
        self.time += timedelta(milliseconds=1)
        return self.time


class AlsoLabels(Scripted):
    """Also tells the engine that the message is a fact, if the fields have a `topic`."""

    def send(self, request):
        if request.schema and '"sentence"' in json.dumps(request.schema):
            labels = [{"sentence": 1, "topic": self.fields["topic"]}] if "topic" in self.fields else []
            return Reply(json.dumps({"facts": labels}))
        return super().send(request)


def open_for_writing(user):
    return open_memory(DATABASE, user, HashedWords(), stamps=TickingStamps(f"writing {user}", START))


def turn(memory, thread_id, said, *replies, extensions=None, **fields):
    """Hold one turn, ten minutes after the last. `fields` are what the model extracts from it."""
    memory.stamps.time += timedelta(minutes=10)
    llm = AlsoLabels(*replies, **fields)
    toolbox = Toolbox(memory, llm)
    register_common_tools(toolbox, offline=True)
    if extensions is None:
        extensions = [
            WorkingMemory(memory),
            LearnFacts(),
            LearnRelations(),
            RecordEpisodes(),
            MemoryEngine(memory, llm),
        ]
    agent = Agent(memory, llm, toolbox, tools_per_turn=20, extensions=extensions)

    @toolbox.register_tool
    def weigh_core(core: str) -> str:
        """Weigh an ice core."""
        agent.pause(thread_id)
        return f"{core} weighs 412 grams."

    result = agent.call_agent(said, thread_id)
    assert not result.warnings and not llm.replies, result.warnings
    return result


def entity(name, type, description):
    return {"name": name, "type": type, "description": description}


def link(subject, label, object):
    return {"subject": subject, "link": label, "object": object}


def state(memory, thread_id, fact, answer="Noted.", **fields):
    """A turn in which the user says one fact."""
    turn(memory, thread_id, fact, answer, facts=[fact], **fields)


def replacing(old):
    return {"verdicts": [{"new": 1, "count": "one", "known": old, "action": "replace"}]}


def talk_about_herself(memory):
    state(memory, "monday", "My locker code is 7731-Q.", "Noted: 7731-Q.", topic="Locker")
    state(memory, "monday", "I am allergic to peanuts.")
    state(memory, "monday", "My office desk is 4A.", topic="Desk")
    marta = entity("Marta Silva", "person", "supervises the thesis")
    labs = entity("Polar Labs", "organisation", "an institute")
    works = link("Marta Silva", "works at", "Polar Labs")
    turn(memory, "monday", "Marta Silva supervises the thesis at Polar Labs.", entities=[marta, labs], links=[works])
    summary = "Ana gave her locker code, 7731-Q, and other details."
    turn(memory, "monday", "Sum up this chat.", call("summarize_and_store"), summary, "Summed up.")

    state(memory, "tuesday", "My office desk is now 9C.", topic="Desk", **replacing("My office desk is 4A."))
    state(memory, "tuesday", "I am allergic to peanuts.")
    turn(memory, "tuesday", "Marta Silva plays the oboe.", entities=[entity("Marta Silva", "person", "plays the oboe")])
    bergen = entity("Bergen", "place", "a rainy town")
    turn(
        memory, "tuesday", "Polar Labs is in Bergen.", entities=[bergen], links=[link("Polar Labs", "is in", "Bergen")]
    )
    memory.write_entity("Marta Silva", "person", aliases=["Marta"], attributes={"office": "C7"})

    state(memory, "languages", "मुझे दाल और चावल पसंद है।", "ठीक है।")
    state(memory, "languages", "ฉันชอบกินข้าวผัดกุ้ง", "รับทราบ")


def use_tools(memory):
    search = call("search_memory", query="locker code", kind="conversation")
    assert "7731-Q" in turn(memory, "lookup", "Look up the locker.", search, "I have looked.").steps[0].result
    note = call("store_memory", text="The freezer alarm is 5150-Z.")
    turn(memory, "freezer", "Note that the freezer alarm is 5150-Z.", note, "Stored.")
    turn(memory, "clock", "What time is it on Mars?", call("get_current_time", timezone="Mars/Gale"), "I cannot tell.")


def work_on_tasks(memory):
    start = call("start_task", description="Book the ferry", requirements=["under 90 euros"], plan=["compare", "pay"])
    turn(memory, "trip", "Open a task for the ferry.", start, "Opened.")
    [task] = memory.tasks.open()
    note = call("edit_task_notes", task_id=task.id, note="The booking pin is 2468-F.")
    turn(memory, "trip notes", "Put on the task that the booking pin is 2468-F.", note, "Added.")
    step = call("record_step", task_id=task.id, observation="The night boat is cheapest.", variables={"euros": "64"})
    turn(memory, "trip", "I have compared them.", step, "Next, pay.")
    memory.tasks.note(task.id, "Bring the passport.")

    turn(memory, "blades", "Open a task for blades.", call("start_task", description="Order saw blades"), "Opened.")
    done = call("complete_task", task_id=memory.tasks.open()[-1].id, outcome="Ordered as batch 3030-S.")
    turn(memory, "blades", "They are ordered as batch 3030-S.", done, "Closed.")

    both = call("edit_task_notes", task_id=task.id, note="Cabins sell out.").tool_calls
    both += call("ask_user", question="Cabin or deck?").tool_calls
    assert turn(memory, "waiting", "Check with me about the berth.", Reply("", both)).status == "waiting"
    both = call("weigh_core", core="K1").tool_calls + call("get_current_time").tool_calls
    assert turn(memory, "paused", "Weigh core K1, and give the time.", Reply("", both)).status == "paused"
    turn(memory, "later", "I rehearse with Fjord Choir on Fridays.", extensions=[LearnLater("facts", "entities")])


def fill_the_trash(memory):
    vet = entity("Doctor Okafor", "person", "treats the tortoise")
    state(memory, "pets", "Doctor Okafor treats my tortoise.", "A tortoise, good.", entities=[vet], topic="Vet")
    forget = call("forget_memory", memory_id=memory.conversation.all("pets")[0].id)
    turn(memory, "tidying", "Forget what I said about the vet.", forget, "Forgotten.")

    state(memory, "car", "My estate car is maroon.")
    state(memory, "car", "My estate car is turquoise.", **replacing("My estate car is maroon."))
    memory.trash.put(next(fact.id for fact in memory.facts.all() if "turquoise" in fact.content))

    ferry = entity("Nordlys", "system", "a coastal ship")
    sails = link("Nordlys", "sails from", "Bergen")
    turn(memory, "ships", "Nordlys sails from Bergen.", entities=[ferry], links=[sails])
    memory.trash.put(memory.entities.named("Nordlys").id)


def write_by_program(memory):
    Path("handbook.md").write_text(HANDBOOK, encoding="utf-8")
    Path("old_chat.json").write_text(json.dumps(OLD_CHAT), encoding="utf-8")
    memory.ingest("handbook.md")
    memory.ingest("old_chat.json", thread_id="imported")
    memory.files.record(replace(file, path=f"lab/{file.source}") for file in memory.files.all())
    memory.expire(memory.write_knowledge_base("The visitor pass is 6006-V.", {"source": "desk"})[0], "2026-09-05")
    memory.remember("My parking bay is 1919-P.", "parking", "low", expires_at="2026-09-05")
    memory.instructions.write("Be brief.")
    memory.instructions.write("Be brief. Write in English.", "Mixed languages.")


def repeat_things(memory):
    """Hold turns whose answers and calls repeat a record of another thread. Format 2 deleted them with that record."""
    state(memory, "bike", "My bike padlock word is marigold 4471.")
    turn(memory, "asks", "What is my bike padlock word?", "It is marigold 4471, so keep it safe.")
    turn(memory, "asks", "Say that again.", "Once more: marigold 4471.")
    search = call("search_memory", query="bike padlock word")
    turn(memory, "searches", "Look up my bike padlock word.", search, "I found marigold 4471 for you.")
    note = call("store_memory", text="The spare key is under marigold 4471.")
    turn(memory, "copies", "Save where the spare key is, by my bike padlock word.", note, "Saved.")
    start = call("start_task", description="Change marigold 4471")
    turn(memory, "plans", "Open a task on my bike padlock word.", start, "Opened.")
    done = call("complete_task", task_id=memory.tasks.open()[-1].id, outcome="No longer marigold 4471")
    turn(memory, "plans", "The bike padlock word is changed.", done, "Closed.")

    memory.write_entity("Ingrid Holm", "person", "runs the library")
    memory.write_entity("Ingrid Holm", "person", attributes={"pager": "8812"}, thread_id="pagers")
    turn(memory, "pages", "How do I reach Ingrid Holm?", "Ingrid Holm has pager 8812 at the library.")

    Path("tides.md").write_text("The harbour gate opens with 7755.", encoding="utf-8")
    memory.ingest("tides.md")
    turn(memory, "harbour", "What opens the harbour gate?", "You can use 7755 there.")
    Path("tides.md").write_text("The harbour gate is now left open.", encoding="utf-8")
    memory.ingest("tides.md")

    asked = {"role": "user", "content": "Which number was on my bike padlock?"}
    memory.add([asked, {"role": "assistant", "content": "The number was 4471."}], "own loop")


def read_the_shared_scope():
    stamps = TickingStamps("writing the shared scope", START + timedelta(days=1))
    with connect_memory(DATABASE, HashedWords(), stamps=stamps) as client:
        lab = client.shared(HANDBOOK_SCOPE)
        lab.write_entity("Cold Store", "place", "keeps samples")
        lab.write_entity("Cold Store", "place", "has keypad 9031", thread_id="keypads")
        lab.write_knowledge_base("The Cold Store alarm stops with 6620.")
        ana = client.user("ana", shared=[HANDBOOK_SCOPE])
        turn(ana, "cold", "Which keypad and alarm has Cold Store?", "Press 9031, and then 6620.")


def talk_as_ben(memory):
    """Ben uses Ana's thread id, and names a person whom she knows."""
    state(memory, "monday", "My locker code is 1200-B.", topic="Locker")
    state(memory, "monday", "I am allergic to peanuts.")
    turn(memory, "monday", "Marta Silva owes me lunch.", entities=[entity("Marta Silva", "person", "owes lunch")])


def write_samples():
    with open_for_writing("ben") as ben:
        talk_as_ben(ben)
    with open_for_writing("ana") as ana:
        for write in (talk_about_herself, use_tools, repeat_things, write_by_program, fill_the_trash, work_on_tasks):
            write(ana)
    read_the_shared_scope()
    folder = FOLDER / str(VERSION)
    folder.mkdir()
    for user in USERS:
        with open_sample(DATABASE, user) as memory:
            export_memory(memory, folder / f"{user}.jsonl.gz")
            reads = json.dumps(read_everything(memory), indent=1, ensure_ascii=False)
            (folder / f"{user}.json").write_text(reads + "\n", encoding="utf-8")
            memory.stores.database.erase_traces()
    shutil.copy(DATABASE, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_samples()
