"""The chat panel's sources, approvals and asides, and a thread that is opened again."""

import json
import re

import ipywidgets
import pytest

from helpers import Agent
from helpers.models.chat import Decision, ModelWrapper, Reply
from helpers.views.results import result_html
from helpers.widgets import ChatPanel, TracePanel, approval
from tests.support.model_server import Say, call
from tests.support.panels import all_text, as_text, click, controls, find_button, markup, shown, type_in
from tests.support.streams import Stream, chunk


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def agent(memory, llm, refunds):
    def refund(order: str) -> None:
        """Refund an order."""
        refunds.append(order)

    agent = Agent(memory, llm, extract_entities=False)
    agent.toolbox.register_tool(refund, approval=True)
    return agent


def test_an_answer_lists_its_sources_with_their_pages(agent, memory):
    memory.write_knowledge_base("Rain is wet.", {"source": "<b>weather.pdf", "page": 3})
    panel = ChatPanel(agent)
    result = panel.ask("Is rain wet?")
    for html in (markup(panel), panel._repr_html_(), result_html(result)):
        assert "<b>weather.pdf, page 3" in as_text(html)


def test_a_waiting_call_is_shown_exactly_and_runs_once_it_is_approved(agent, model_server, refunds):
    order = "<img src=x>\u202e" + "7" * 500
    model_server.script(call("refund", order=order), "Refunded.")
    panel = ChatPanel(agent, "t")
    result = panel.ask("Refund me")
    reopened = ChatPanel(agent, "t")
    for html in (markup(panel), markup(reopened), reopened._repr_html_(), result_html(result)):
        assert f"refund(order={json.dumps(order)})" in as_text(html) and "<img" not in html
    assert not refunds and len(model_server.requests) == 1
    click(reopened, "Approve")
    assert refunds == [order] and "Refunded." in shown(reopened)
    assert "waits for your approval" not in shown(reopened) + shown(panel)


def test_a_denial_gives_the_model_its_reason(agent, model_server, refunds):
    model_server.script(call("refund", order="A"), "I will not.")
    panel = ChatPanel(agent, "t")
    panel.ask("Refund me")
    controls(panel, ipywidgets.Text)[0].value = "Wrong order"
    click(panel, "Deny")
    assert not refunds and "Wrong order" in model_server.requests[-1].text and "I will not." in shown(panel)


def test_a_double_click_does_not_approve_the_next_call(agent, model_server, refunds, monkeypatch):
    monkeypatch.setattr(approval, "DOUBLE_CLICK_SECONDS", 3600)
    model_server.script(call("refund", order="A"), call("refund", order="B"))
    panel = ChatPanel(agent, "t")
    panel.ask("Refund both")
    click(panel, "Approve")
    click(panel, "Approve")
    assert refunds == ["A"] and 'refund(order="B")' in shown(panel)


def test_text_on_the_way_to_a_tool_call_is_marked(agent, model_server):
    agent.toolbox.register_tool(lambda: "wet", name="weather", description="The forecast.")
    model_server.script(Say("Let me look.", call("weather").calls), "It rains.")
    panel = ChatPanel(agent, "t")
    result = panel.ask("Rain?")
    assert re.search(r"Let me look\.not the answer.*It rains\.", shown(panel))
    assert "Not the answer" in TracePanel(result)._repr_html_()


def test_the_trace_shows_a_decision_with_its_exact_prompt(memory, llm):
    class Deciding(ModelWrapper):
        def send(self, request):
            asked = [{"role": "user", "content": "Choose <one> action."}]
            return Reply("Hello.", decision=Decision(asked, '{"action": "answer"}', "answer", "Now answer."))

    result = ChatPanel(Agent(memory, Deciding(llm), extract_entities=False)).ask("Hi")
    text = as_text(TracePanel(result)._repr_html_())
    assert all(part in text for part in ("Decide: answer", "Choose <one> action.", '{"action"', "Now answer."))


def test_stop_shows_at_once_and_no_tool_runs_after_it(agent, model_server):
    calls = []
    seen = []
    agent.toolbox.register_tool(lambda: calls.append(1), name="weather", description="The forecast.")
    panel = ChatPanel(agent, "t")

    def press_stop_and_then_reply(asked):
        click(panel, "Stop", wait=False)
        seen.append(shown(panel))
        return call("weather")

    model_server.script(press_stop_and_then_reply)
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert "Stopping" in seen[0] and not calls and "was stopped" in shown(panel)
    assert agent.resume("t").status == "completed" and calls == [1]


def test_a_turn_whose_request_is_forgotten_meanwhile_leaves_no_text(agent, memory, model_server):
    agent.toolbox.register_tool(lambda: "wet", name="weather", description="The forecast.")
    panel = ChatPanel(agent, "t")
    panel.ask("Hello")

    def forget_and_then_reply(asked):
        memory.forget(memory.conversation.all()[-1].id)
        return call("weather")

    model_server.script(forget_and_then_reply)
    assert panel.ask("My locker is zebra7731").status == "forgotten"
    assert "so I have stopped" in shown(panel) and "zebra7731" not in all_text(panel)
    assert "Turn 2" not in all_text(panel)


def test_a_reopened_thread_shows_its_size_its_summaries_and_its_earlier_messages(agent, memory):
    ids = [memory.write_conversational_memory(f"Message {number}.", "user", "t") for number in range(45)]
    for start in range(0, 30, 5):
        memory.write_summary("Numbers", "Numbers", "t", ids[start : start + 5])
    panel = ChatPanel(agent, "t")
    text = shown(panel)
    assert int(re.search(r"(\d+) of 8,192 tokens", text)[1]) > agent.llm.count_tokens("Message 44." * 15)
    assert "25 earlier messages not shown" in text and text.count("summarised") == 5 and "Message 24." not in text
    click(panel, "Show earlier messages")
    click(panel, "Show earlier messages")
    assert "Message 0." in shown(panel) and "not shown" not in shown(panel)


def test_a_double_click_on_send_cannot_land_on_stop(agent, model_server):
    panel = ChatPanel(agent, "t")
    before = controls(panel, ipywidgets.Button)
    midway = []
    look = [lambda: midway.extend(controls(panel, ipywidgets.Button))]
    model_server.script(Stream([*look, chunk("stop", content="Wet.")]))
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert midway == before and find_button(panel, "Stop").disabled
