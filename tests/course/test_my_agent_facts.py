"""The solution's `facts.py`, inside the agent and with scripted replies."""

import json
from types import SimpleNamespace

import pytest
from openai import OpenAIError

from helpers.course.building import scratch_stores, solution

PORTO, LEIDEN = "The user lives in Porto.", "The user lives in Leiden."


class Chat:
    """An agent with facts, whose model answers "OK" and then gives the scripted replies."""

    def __init__(self):
        memory = solution("memory").MemoryManager(scratch_stores(), None, "no model")
        memory.ask = self.ask
        self.shown, self.replies, self.sent = [], [], []
        self.facts = solution("facts").Facts(memory, self.shown.append)
        toolbox = solution("toolbox").Toolbox(memory)
        self.agent = solution("agent").Agent(memory, toolbox, extract_entities=False, extensions=[self.facts])

    def ask(self, messages, **options):
        self.sent.append(messages)
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return SimpleNamespace(content=json.dumps(reply) if isinstance(reply, dict) else reply, tool_calls=None)

    def say(self, message, *replies):
        self.replies = ["OK", *replies]
        answer = self.agent.call_agent(message, "chat")
        assert self.replies == []
        return answer

    def known(self):
        return {fact.text: fact.metadata["importance"] for fact in self.facts.records.all()}


@pytest.fixture
def chat():
    return Chat()


def found(quote, fact, importance="normal"):
    return {"facts": [{"quote": quote, "fact": fact, "importance": importance}]}


def test_an_important_fact_is_in_the_prompt_of_an_unrelated_request_until_it_is_forgotten(chat):
    chat.say("I avoid stairs.", found("I avoid stairs", "The user avoids stairs.", "high"))
    assert "The user avoids stairs." in chat.agent.recall("Find a hotel", "new")["standing"]

    chat.agent.forget_memory("stairs")
    assert chat.agent.recall("Find a hotel", "new")["standing"] == ""


def test_a_fact_needs_a_quote_from_the_user_and_the_answer_is_not_read(chat):
    chat.say("Hello", found("OK", "The user is well.", "high"))
    assert chat.known() == {}
    assert chat.sent[-1][-1] == {"role": "user", "content": "Hello"}


def test_a_question_states_no_fact_and_costs_no_call(chat):
    chat.say("Where do I live?")
    assert len(chat.sent) == 1

    chat.say("I live in Porto, so where can I swim?", found("I swim", "The user swims."))
    chat.say("I live in Porto, so where can I swim?", found("I live in Porto", PORTO))
    assert list(chat.known()) == [PORTO]


@pytest.mark.parametrize(("action", "left"), [("replace", [LEIDEN]), ("add", [PORTO, LEIDEN])])
def test_the_judge_decides_whether_the_old_fact_stays(chat, action, left):
    chat.facts.add(PORTO, "normal")
    chat.say("I live in Leiden.", found("I live in Leiden", LEIDEN), {"reason": "", "action": action})
    assert list(chat.known()) == left


@pytest.mark.parametrize(("first", "second"), [("high", "normal"), ("normal", "high")])
def test_a_repeated_fact_needs_no_judge_and_keeps_the_higher_importance(chat, first, second):
    chat.facts.add(PORTO, first)
    chat.say("I live in Porto.", found("I live in Porto", PORTO, second))
    assert [(fact.text, fact.metadata["importance"]) for fact in chat.facts.records.all()] == [(PORTO, "high")]


@pytest.mark.parametrize(
    "reply",
    [
        '{"facts": [{"quo',
        None,
        "[]",
        {},
        {"facts": ["Leiden"]},
        {"facts": [{"quote": "Leiden"}]},
        found(None, LEIDEN),
        found("Leiden", None),
        found("Leiden", " "),
        found("Leiden", "Moved to Leiden.", "urgent"),
        OpenAIError("The server is busy."),
    ],
    ids=str,
)
def test_a_bad_extraction_loses_nothing_and_says_so(chat, reply):
    chat.facts.add(PORTO, "high")
    assert chat.say("I live in Leiden.", reply) == "OK"

    assert chat.known() == {PORTO: "high"}
    assert chat.agent.memory.read_conversational_memory("chat")[0]["content"] == "I live in Leiden."
    assert "Your message is stored, but not all its facts are" in chat.shown[-1]


@pytest.mark.parametrize("reply", ['{"reason": "A new', {}, OpenAIError("The server is busy.")], ids=str)
def test_a_bad_verdict_keeps_both_facts_and_says_so(chat, reply):
    chat.facts.add(PORTO, "normal")
    assert chat.say("I live in Leiden.", found("I live in Leiden", LEIDEN), reply) == "OK"

    assert list(chat.known()) == [PORTO, LEIDEN]
    assert "the judge gave no verdict" in chat.shown[0]
