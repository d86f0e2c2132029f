"""Random sequences of operations by three users, against a model made of dicts. The sequences are seeded."""

import itertools
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from helpers import summarize_conversation
from helpers.transfer import export_memory, import_memory
from tests.support.models import FunctionModel

USERS, THREADS = ("ana", "Ana", "ana%"), ("t", "T")
users, threads = st.sampled_from(USERS), st.sampled_from(THREADS)
words = st.sampled_from(["kite", "reel", "東京"])  # few, so that users often store the same thing under the same id
index = st.integers(0, 99)


@dataclass
class Model:
    """What one user's memory should hold."""

    messages: dict = field(default_factory=dict)  # id: (thread, content), in the order of writing
    summaries: dict = field(default_factory=dict)  # id: the ids of its messages
    passages: dict = field(default_factory=dict)  # id: text
    facts: dict = field(default_factory=dict)  # key: content

    def in_context(self, thread):
        hidden = set(itertools.chain(*self.summaries.values()))
        return [id for id, (where, _) in self.messages.items() if where == thread and id not in hidden]

    def drop_summaries_of(self, id):
        self.summaries = {summary: ids for summary, ids in self.summaries.items() if id not in (summary, *ids)}

    def forget(self, id):
        known = id in self.messages or id in self.summaries or id in self.passages
        self.drop_summaries_of(id)
        self.messages.pop(id, None)
        self.passages.pop(id, None)
        return known


class Machine(RuleBasedStateMachine):
    def __init__(self, connections):
        super().__init__()
        self.connections, self.models = connections, {user: Model() for user in USERS}
        for user in USERS:
            self.memory(user).forget_user()

    def memory(self, user):
        """Each user has two open memories, as with two notebooks, and they take turns."""
        self.connections[user].reverse()
        return self.connections[user][0]

    @rule(
        user=users, thread=threads, contents=st.lists(st.text(max_size=8), min_size=1, max_size=3), then=st.booleans()
    )
    def say(self, user, thread, contents, then):
        for content in contents:
            id = self.memory(user).write_conversational_memory(content, "user", thread)
            self.models[user].messages[id] = (thread, content)
        if then:
            self.summarise(user, thread, 0)

    @rule(user=users, thread=threads, keep=st.integers(0, 1))
    def summarise(self, user, thread, keep):
        older = self.models[user].in_context(thread)[: -keep or None]
        summary = summarize_conversation(self.memory(user), FunctionModel(), thread, keep)
        assert bool(summary) == bool(older)
        if summary:
            self.models[user].summaries[summary.id] = older

    @rule(user=users, text=words)
    def store(self, user, text):
        [id] = self.memory(user).write_knowledge_base(text)
        self.models[user].passages[id] = text

    @rule(user=users, key=st.sampled_from(["desk", "gate"]), content=words)
    def remember(self, user, key, content):
        self.memory(user).remember(content, key)
        self.models[user].facts[key] = content

    @rule(user=users, which=index, content=st.text(max_size=8))
    def edit(self, user, which, content):
        if ids := list((model := self.models[user]).messages):
            self.memory(user).conversation.update(id := ids[which % len(ids)], content)
            model.messages[id] = (model.messages[id][0], content)
            model.drop_summaries_of(id)

    @rule(user=users, which=index)
    def forget_anybodys_record(self, user, which):
        if ids := [id for model in self.models.values() for id in (*model.summaries, *model.messages, *model.passages)]:
            assert self.memory(user).forget(id := ids[which % len(ids)]) == self.models[user].forget(id)

    @rule(user=users, thread=threads)
    def forget_thread(self, user, thread):
        self.memory(user).forget_thread(thread)
        for id in [id for id, (where, _) in self.models[user].messages.items() if where == thread]:
            self.models[user].forget(id)

    @rule(user=users, returns=st.booleans())
    def leave(self, user, returns):
        export_memory(self.memory(user), "left.jsonl", overwrite=True)
        self.memory(user).forget_user()
        if returns:
            import_memory(self.memory(user), "left.jsonl")
        else:
            self.models[user] = Model()

    @invariant()
    def each_user_has_their_own_records_and_no_others(self):
        for user, model in self.models.items():
            memory = self.memory(user)
            assert [(m.id, (m.thread_id, m.content)) for m in memory.conversation.all()] == list(model.messages.items())
            assert {hit.id: hit.text for hit in memory.search("kite", k=9, strategy="vector")} == model.passages
            assert {fact.key: fact.content for fact in memory.facts.all()} == model.facts

    @invariant()
    def summaries_expand_to_exactly_what_was_written(self):
        for user, model in self.models.items():
            memory = self.memory(user)
            expanded = {s.id: [(m.id, m.content) for m in memory.expand_summary(s.id)] for s in memory.summaries.all()}
            assert expanded == {s: [(id, model.messages[id][1]) for id in ids] for s, ids in model.summaries.items()}
            for thread in THREADS:
                assert [message.id for message in memory.conversation.recent(thread)] == model.in_context(thread)


@pytest.fixture
def connections(open_as):
    return {user: [open_as(user), open_as(user)] for user in USERS}


def test_memory_agrees_with_the_model(connections):
    run_state_machine_as_test(lambda: Machine(connections), settings=settings(max_examples=10, stateful_step_count=30))
