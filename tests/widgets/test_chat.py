"""The chat panel's sources, approvals and asides, and a thread that is opened again."""

import json
import re

import ipywidgets
import pytest

from helpers import Agent, ModelError, WorkingMemory
from helpers.course.models.recordings import RecordedModel
from helpers.errors import NoModelError
from helpers.models.chat import Decision, ModelWrapper, Reply
from helpers.stamps import PinnedStamps
from helpers.views.results import result_html
from helpers.widgets import ChatPanel, MemoryBrowser, MemorySwitches, TracePanel, approval
from tests.support.model_server import Say, call, failure
from tests.support.panels import all_text, as_text, click, controls, find_button, forget, markup, shown, type_in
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


def buttons(panel):
    return [each.description for each in controls(panel, ipywidgets.Button)]


@pytest.mark.parametrize(("decision", "outcome", "made"), [("Approve", "ran", ["A"]), ("Deny", "denied", [])])
def test_a_decided_call_is_shown_when_the_model_then_fails(agent, model_server, refunds, decision, outcome, made):
    model_server.script(call("refund", order="A"), failure(400, "Broken"), "That is settled.")
    panel = ChatPanel(agent, "t")
    panel.ask("Refund me")
    click(panel, decision)
    reopened = ChatPanel(agent, "t")
    assert "does not undo the calls" in shown(panel)
    for each in (panel, reopened):
        assert f'{outcome} refund(order="A")' in shown(each) and "Resume" in buttons(each)
        assert "waiting" not in shown(each) and "need approval" not in shown(each)
    click(reopened, "Resume")
    assert refunds == made
    for each in (panel, reopened):
        assert re.search(f"Refund me{outcome} refund.*That is settled", shown(each))
        assert "Resume" not in buttons(each) and "Broken" not in shown(each)


def test_a_call_that_the_program_approves_stops_waiting_in_the_panel(agent, model_server):
    model_server.script(call("refund", order="A"), "Refunded.")
    panel = ChatPanel(agent, "t")
    panel.ask("Refund me")
    assert "waiting" in shown(panel)
    agent.approve("t")
    ChatPanel(agent, "other").ask("Hello")
    assert 'ran refund(order="A")' in shown(panel) and "waiting" not in shown(panel)


def test_a_question_stops_waiting_once_it_has_its_reply(memory, llm, model_server):
    model_server.script(call("ask_user", question="Which order?"), "Thank you.")
    panel = ChatPanel(Agent(memory, llm, extract_entities=False, extensions=[WorkingMemory(memory)]), "t")
    panel.ask("Ask me which order")
    assert "waiting" in shown(panel)
    panel.ask("Order A")
    assert "waiting" not in shown(panel)


def test_calls_keep_their_places_when_the_clock_is_stopped(open_as, llm, model_server):
    agent = Agent(open_as("ana", stamps=PinnedStamps("lesson")), llm, extract_entities=False)
    agent.toolbox.register_tool(lambda city: "wet", name="weather", description="The forecast.")
    for city in ("Oslo", "Lyon"):
        model_server.script(call("weather", city=city), "Rain.")
        agent.call_agent(f"{city}?", "t")
    assert 'Oslo?ran weather(city="Oslo")Rain.Lyon?ran weather(city="Lyon")Rain.' in shown(ChatPanel(agent, "t"))


def test_a_call_that_ran_is_named_although_its_request_was_forgotten_meanwhile(agent, memory, model_server):
    def post(text: str) -> None:
        """Post a letter."""
        memory.forget(memory.conversation.all()[-1].id)

    agent.toolbox.register_tool(post)
    model_server.script(call("post", text="zebra7731"))
    panel = ChatPanel(agent, "t")
    panel.ask("Post zebra7731")
    assert "called post" in shown(panel) and "zebra7731" not in all_text(panel)


def test_a_call_that_was_cut_off_is_not_hidden(agent, model_server):
    class Killed(BaseException):
        pass

    def post() -> None:
        """Post a letter."""
        raise Killed

    agent.toolbox.register_tool(post)
    model_server.script(call("post"))
    with pytest.raises(Killed):
        agent.call_agent("Post it", "t", timeout=None)
    assert "may have taken effect" in shown(ChatPanel(agent, "t"))


def test_a_long_argument_does_not_hide_a_short_one(agent, model_server):
    agent.toolbox.register_tool(lambda note, amount: None, name="pay", description="Pay a bill.", approval=True)
    model_server.script(call("pay", note="word " * 1000, amount=950))
    panel = ChatPanel(agent, "t")
    panel.ask("Pay the bill")
    assert f'pay(amount=950, note="{"word " * 1000}")' in shown(panel)


def test_forgetting_a_summary_redraws_the_marks_and_the_bar(agent, memory):
    ids = [memory.write_conversational_memory("A long message. " * 20, "user", "t") for _ in range(4)]
    unsummarised = shown(ChatPanel(agent, "t"))
    memory.write_summary("Messages", "Messages", "t", ids)
    panel = ChatPanel(agent, "t")
    assert "summarised" in shown(panel)
    forget(MemoryBrowser(memory, "summary"))
    assert shown(panel) == unsummarised


class NotInstalled(ModelWrapper):
    def send(self, request):
        raise NoModelError("The local model is not installed. Run `python course.py model`.")


@pytest.fixture
def replaying(memory, open_as, llm, tmp_path):
    """An agent with one recording, and no live model."""
    Agent(open_as("ben"), RecordedModel(llm, tmp_path / "r", "record")).call_agent("Another question", "t")
    memory.write_conversational_memory("I keep bees.", "user", "t")
    return Agent(memory, RecordedModel(NotInstalled(llm), tmp_path / "r"), extract_entities=False)


def test_with_no_model_a_question_shows_its_prompt_and_can_be_answered_later(replaying, memory, llm):
    panel = ChatPanel(replaying, "t")
    type_in(panel, "What do I keep?")
    click(panel, "Send")
    assert re.search(r"What do I keep\?.*python course.py model.*would be sent.*I keep bees", shown(panel), re.DOTALL)
    assert "differs" not in shown(panel)
    replaying.llm = llm
    click(panel, "Resume")
    assert [message.content for message in memory.conversation.all()] == ["I keep bees.", "What do I keep?", "OK"]


def test_with_no_model_the_switches_show_both_prompts_until_their_text_is_forgotten(replaying, memory):
    switches = MemorySwitches(replaying, "What do I keep?", "t", ["conversation", "earlier"])
    click(switches, "Ask both ways")
    assert shown(switches).count("would be sent") == 2 and shown(switches).count("I keep bees") == 1
    chat = ChatPanel(replaying, "t")
    type_in(chat, "What do I keep?")
    click(chat, "Send")
    forget(MemoryBrowser(memory))
    assert "bees" not in all_text(switches) + all_text(chat)


def test_a_message_that_could_not_be_stored_goes_back_into_the_box(agent, monkeypatch):
    def fail(*arguments, **options):
        raise ModelError("The embedding server is down.")

    monkeypatch.setattr(agent, "call_agent", fail)
    panel = ChatPanel(agent, "t")
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert controls(panel, ipywidgets.Text)[0].value == "Rain?" and "is down" in shown(panel)
