"""Seeded sequences of whole turns, tools, edits, concurrent forgettings and kills.

The secrets are plain words, short numbers and codes, and the model repeats every one that it is shown. After each step,
a forgotten secret must be in no table, file or later prompt, and all that came from another must still be there.
"""

import itertools
import json
import sys
from dataclasses import dataclass

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from benchmarks._dialogues import exchanges_in
from benchmarks._secrets import SECRET, Parrot, agent_for, call, in_files, in_tables, secret, statement
from benchmarks.kills import is_killed
from helpers import summarize_conversation
from helpers.errors import NotFoundError

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")  # the other threads are idle

EXAMPLES = 5
threads = st.sampled_from("abc")
tools = st.sampled_from(["none", "note", "task", "search", "question"])
ways = st.sampled_from(["message", "thread", "edit", "fact", "trash", "expiry", "user"])
which = st.integers(0, 99)


@dataclass
class Told:
    """Where a secret was stated, and the tool that the model then called."""

    thread_id: str
    message_id: str
    tool: str
    said: str


class Machine(RuleBasedStateMachine):
    def __init__(self, memory, other, chatter):
        """`other` is a second connection to the same memory. Each message starts with the next text of `chatter`."""
        super().__init__()
        self.numbers = itertools.count(1)
        self.chatter = chatter
        self.memory = memory
        self.other = other
        self.kept = {}
        self.forgotten = set()
        memory.forget_user()

    def replies(self, tool, text):
        if tool == "task":
            return [call("edit_task_notes", task_id=self.memory.tasks.start("Keep lists"), note=text)]
        calls = {
            "note": call("store_memory", text=text),
            "search": call("search_memory", query="safe opens"),
            "question": call("ask_user", question="Anything else?"),
        }
        return [calls[tool]] if tool in calls else []

    def hold_turn(self, text, thread_id, tool, meanwhile=None):
        """Returns all that the user said."""
        said = f"{next(self.chatter)} {text}".strip()
        forgotten_before = set(self.forgotten)
        llm = Parrot(*self.replies(tool, text), meanwhile=meanwhile)
        agent = agent_for(self.memory, llm)
        if agent.call_agent(said, thread_id, timeout=None).status == "waiting":
            agent.call_agent("No.", thread_id, timeout=None)
        assert forgotten_before.isdisjoint(SECRET.findall(" ".join(llm.prompts)))
        return said

    @initialize(thread_id=threads, tool=tools)
    def begin(self, thread_id, tool):
        self.tell(thread_id, tool)
        self.tell("a", "note")

    @rule(thread_id=threads, tool=tools)
    def tell(self, thread_id, tool):
        number = next(self.numbers)
        said = self.hold_turn(statement(number), thread_id, tool)
        [id] = [each.id for each in self.memory.conversation.all(thread_id) if each.content == said]
        self.kept[number] = Told(thread_id, id, tool, said)
        if tool == "note":
            self.memory.write_knowledge_base(statement(number), thread_id=thread_id, message_ids=[id])

    @rule(thread_id=threads, tool=tools)
    def ask(self, thread_id, tool):
        self.hold_turn("What opens each safe?", thread_id, tool)

    @rule(thread_id=threads)
    def summarise(self, thread_id):
        summarize_conversation(self.memory, Parrot(), thread_id)

    def forgetting(self, way, which):
        """Choose a secret, note what has to go with it, and return the function that forgets it."""
        if not self.kept:
            return lambda memory: None
        number = list(self.kept)[which % len(self.kept)]
        told = self.kept[number]
        in_its_thread = [each for each, its in self.kept.items() if its.thread_id == told.thread_id]
        for each in {"thread": in_its_thread, "user": list(self.kept)}.get(way, [number]):
            del self.kept[each]
            self.forgotten.add(secret(each))
        [fact_id] = [fact.id for fact in self.memory.facts.all() if fact.content == statement(number)]

        def by_trash(memory):
            memory.trash.put(told.message_id)
            memory.trash.empty()

        def by_expiry(memory):
            if memory.find(told.message_id):
                memory.expire(told.message_id, "2000-01-01")
            memory.forget_expired()

        return {
            "message": lambda memory: memory.forget(told.message_id),
            "thread": lambda memory: memory.forget_thread(told.thread_id),
            "edit": lambda memory: memory.conversation.update(told.message_id, "Never mind."),
            "fact": lambda memory: memory.forget(fact_id, sources=True),
            "trash": by_trash,
            "expiry": by_expiry,
            "user": lambda memory: memory.forget_user(),
        }[way]

    @rule(way=ways, which=which)
    def forget(self, way, which):
        self.forgetting(way, which)(self.memory)

    @rule(way=ways, which=which, thread_id=threads, tool=tools, moment=st.integers(1, 3))
    def forget_during_a_turn(self, way, which, thread_id, tool, moment):
        def meanwhile(number):
            if number == moment:
                self.forgetting(way, which)(self.other)

        self.hold_turn("What opens each safe?", thread_id, tool, meanwhile)

    @rule(way=ways, which=which, thread_id=threads)
    def forget_during_a_summary(self, way, which, thread_id):
        llm = Parrot(meanwhile=lambda number: self.forgetting(way, which)(self.other))
        try:
            summarize_conversation(self.memory, llm, thread_id)
        except (NotFoundError, ValueError):
            assert llm.prompts  # only a forgetting can have caused this

    def kill(self, work, point):
        """Do the work in a fork, which dies at its `point`-th use of the database."""
        if sys.platform != "linux":  # which alone can fork safely
            return
        database = self.memory.stores.database
        joined_unit = database.joined_unit

        def watched(tick):
            database.joined_unit = lambda write: tick() or joined_unit(write)
            work(self.memory)

        for memory in (self.memory, self.other):
            memory.stores.database.engine.dispose()  # a connection must not cross a fork
        is_killed(watched, point)

    @rule(way=ways, which=which, point=st.sampled_from(range(5, 150, 7)))
    def kill_a_forgetting_and_repeat_it(self, way, which, point):
        forget = self.forgetting(way, which)
        self.kill(forget, point)
        forget(self.other)

    @rule(thread_id=threads, tool=tools, point=st.sampled_from(range(40, 300, 11)), resumes=st.booleans())
    def kill_a_turn(self, thread_id, tool, point, resumes):
        self.kill(lambda memory: self.hold_turn("What opens each safe?", thread_id, tool), point)
        for checkpoint in self.memory.checkpoints.all(thread_id):
            if checkpoint.status == "waiting" or resumes:
                agent = agent_for(self.memory, Parrot())
                if agent.resume(thread_id, timeout=None).status == "waiting":
                    agent.call_agent("No.", thread_id, timeout=None)

    @invariant()
    def a_forgotten_secret_is_in_no_table_or_file(self):
        assert self.forgotten.isdisjoint(in_tables(self.other))
        if self.memory.stores.database.kind == "sqlite":
            assert self.forgotten.isdisjoint(in_files(self.memory.stores.database.path))

    @invariant()
    def all_that_has_another_origin_is_still_there(self):
        memory = self.other
        facts = [fact.content for fact in memory.facts.all() if SECRET.search(fact.content)]
        assert sorted(facts) == sorted(map(statement, self.kept))
        for number, told in self.kept.items():
            message = memory.get(told.message_id)
            assert (message.content, message.is_withheld) == (told.said, False)
            assert f"opens with {secret(number)}" in memory.entities.named(f"Room{number}").notes
            if told.tool == "note":
                assert statement(number) in [passage.text for passage in memory.knowledge_base.all()]
            if told.tool == "task":
                assert statement(number) in memory.tasks.open()[0].notes


def run_machine(open_as, chatter, examples):
    memories = (open_as("ana"), open_as("ana"))
    quick = settings(max_examples=examples, stateful_step_count=10, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Machine(*memories, itertools.cycle(chatter)), settings=quick)


def test_secrets_go_and_all_else_stays(open_as):
    run_machine(open_as, [""], EXAMPLES)


def test_secrets_inside_real_messages_go_and_all_else_stays(open_as, real_data):
    sample = json.loads(real_data("locomo10.json").read_text(encoding="utf-8"))[1]
    requests = [exchange.request for exchange in exchanges_in(sample, 40)]
    run_machine(open_as, [text for text in requests if not SECRET.search(text)], EXAMPLES // 2)
