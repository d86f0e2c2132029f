"""The chat, the trace and the browser, with the student's agent after each lesson."""

import sys

import ipywidgets
import pytest
from openai import OpenAI

from helpers import InvalidInputError
from helpers.course import replies_of
from helpers.course.building.pieces import FILES
from helpers.course.building.scratch import WordCounts
from helpers.course.models import connect
from helpers.course.scorecard import agent_after, agents, scratch_shop, story_agent
from helpers.widgets import ChatPanel, MemoryBrowser, TracePanel, save_trace
from helpers.widgets.panel import update_panels
from tests.support.model_server import call
from tests.support.panels import all_text, as_text, click, controls, shown, type_in

BEES = "I keep bees on my roof."
QUESTION = "Where do I keep bees?"


@pytest.fixture(autouse=True)
def _own_agent(tmp_path, monkeypatch):
    """A `my_agent/` of the test's own, no recordings, and an embedder that counts words."""
    monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / ".progress"))
    monkeypatch.setattr(agents, "_embeddings", WordCounts)
    monkeypatch.setattr(connect, "DATA", tmp_path)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "my_agent"]:
        del sys.modules[name]


@pytest.fixture
def live(model_server, monkeypatch):
    """The scripted server, as the model that the settings name."""
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
    monkeypatch.setenv("MEMORY_MODEL", "mock")
    return model_server


def send(panel, text):
    type_in(panel, text)
    click(panel, "Send")


def whole_trace(turn):
    return as_text(TracePanel(turn)._repr_html_())


def why(turn, text):
    (reason,) = [reason for reason in turn.reading.reasons if reason.record.text == text]
    return reason.is_recalled, reason.why


@pytest.mark.parametrize("lesson", FILES)
def test_with_no_model_a_sentence_is_stored_and_a_new_thread_shows_whether_it_is_recalled(lesson):
    agent = agent_after(lesson)
    chat = ChatPanel(agent)
    send(chat, BEES)
    assert "No model answered" in shown(chat) and "python course.py model" in shown(chat)
    click(chat, "New thread")
    send(chat, QUESTION)
    assert "Error" not in shown(chat) and "Would be sent" in shown(chat)

    turn = chat.results[-1]
    is_recalled, reason = why(turn, BEES)
    assert (turn.thread_id, turn.answer) == ("chat-2", None) and reason in shown(chat)
    assert is_recalled == (lesson != "02") == (BEES in " ".join(turn.reading.parts.values()))
    assert ("similarity" in reason) == (lesson >= "03")
    assert "not answered" in whole_trace(turn) and BEES in shown(MemoryBrowser(agent))


@pytest.mark.parametrize("lesson", ["00", "02", "05", "07"])
def test_with_a_model_it_is_answered_and_the_trace_has_the_exact_prompt(lesson, live, capsys):
    chat = ChatPanel(agent_after(lesson), "roof")
    live.script("Lovely.", "On your roof.")
    chat.ask(BEES)
    turn = chat.ask(QUESTION)
    assert str(turn) == "On your roof." and "On your roof." in shown(chat) and "No model" not in shown(chat)
    assert turn.requests[0].messages == live.requests[-1].body["messages"]
    assert all(message["content"] in whole_trace(turn) for message in turn.requests[0].messages)
    assert [message.text for message in turn.messages] == [QUESTION, "On your roof."]
    assert "replayed" not in shown(chat) and capsys.readouterr().out == ""


def test_a_record_that_is_left_out_says_why():
    chat = ChatPanel(agent_after("07"))
    chat.ask(BEES)
    click(chat, "New thread")
    assert why(chat.ask("Any news?"), BEES) == (False, "Its similarity is 0.00, which is under MIN_SCORE (0.25).")

    chat = ChatPanel(agent_after("00"))
    for text in [BEES, *(f"Message {number}" for number in range(6))]:
        turn = chat.ask(text)
    assert why(turn, BEES) == (False, "It is not among the messages that are read, and no search looks for it.")


def test_the_trace_has_each_call_its_result_and_what_was_written(live, tmp_path):
    live.script(call("store_memory", text="Has three hives."), "I will remember.")
    turn = ChatPanel(agent_after("07")).ask("Remember my hives.")
    trace = TracePanel(turn)
    (steps,) = controls(trace, ipywidgets.Select)
    titles = ["1. Read memory", "2. Ask the model", "3. Call store_memory", "4. Ask the model", "5. Write memory"]
    assert [title for title, _ in steps.options] == titles
    steps.index = 2
    assert "Has three hives." in shown(trace) and "Noted." in shown(trace)
    steps.index = 4
    assert all(words in shown(trace) for words in ("tool log", "workflow", "personal Has three hives."))
    assert "Has three hives." in save_trace(turn, tmp_path / "trace.html").read_text(encoding="utf-8")
    with pytest.raises(InvalidInputError, match=r"ChatPanel\(agent\).ask"):
        TracePanel(turn.answer)


def test_a_replayed_answer_is_marked_and_stays_when_a_later_request_has_no_model(model_server, monkeypatch):
    with monkeypatch.context() as recording:
        recording.setenv("MEMORY_RECORDINGS", "record")
        recording.setattr(connect.LocalModel, "send", lambda _, request: model_server.connect().send(request))
        recording.setenv("MEMORY_TOOL_MODE", "native")
        model_server.script("Lovely.")
        ChatPanel(agent_after("07")).ask(BEES)

    monkeypatch.setenv("MEMORY_TOOL_MODE", "native")
    agent = agent_after("07")
    agent.extract_entities = True
    chat = ChatPanel(agent)
    turn = chat.ask(BEES)
    assert str(turn) == "[replayed] Lovely." and replies_of(agent.memory.client)[0].replayed
    assert "Lovely.replayed" in shown(chat) and "replayed" in whole_trace(turn)
    assert "A request after the answer had no model" in shown(chat)
    assert len(agent.memory.read_conversational_memory("chat")) == 2


def test_a_full_thread_with_no_model_for_its_summary_still_stores_the_sentence():
    agent = agent_after("07")
    agent.memory.write_conversational_memory([{"role": "assistant", "content": "ice " * 400}] * 9, "chat")
    turn = ChatPanel(agent).ask(BEES)
    assert [message.text for message in turn.messages] == [BEES] and turn.reading.parts["request"] == BEES


def test_a_broken_piece_is_named_and_the_message_goes_back_in_the_box(monkeypatch):
    agent = agent_after("07")
    before = dict(vars(agent))
    chat = ChatPanel(agent)
    monkeypatch.setattr(sys.modules["my_agent.agent"], "choose_memories", lambda *_: None)
    send(chat, BEES)
    assert "TypeError" in shown(chat) and "stopped in Agent.find_personal" in shown(chat)
    assert "of my_agent/agent.py" in shown(chat) and controls(chat, ipywidgets.Text)[0].value == BEES
    assert vars(agent) == before | {"thread_id": "chat"} and "search" not in vars(agent.memory.stores)
    with pytest.raises(TypeError):
        chat.ask(BEES)


def test_an_agent_on_openais_own_client_is_observed_too(model_server):
    agent = agent_after("00")
    agent.client = OpenAI(base_url=model_server.base_url, api_key="none", max_retries=0)
    agent.model = "mock"
    turn = ChatPanel(agent).ask("<b>Hello</b>")
    assert turn.requests[0].reply["content"] == turn.answer == "OK"
    assert "<b>Hello" not in TracePanel(turn)._repr_html_().replace("<b>&lt;", "")


def test_the_browser_shows_one_users_threads_tool_log_and_vectors():
    shop = scratch_shop()
    ana, ben = (agent_after("07", shop, user) for user in ("ana", "ben"))
    for agent, text in ((ana, BEES), (ana, "My tax is due."), (ben, "Ben keeps wasps.")):
        agent.memory.write_conversational_memory([{"role": "user", "content": text}], text.split()[1])
        agent.memory.write_tool_log("chat", "note", "{}", text)

    for kind in ("conversation", "tool_log", "personal"):
        browser = MemoryBrowser(ana.memory, kind)
        assert BEES in shown(browser) and "wasps" not in all_text(browser)
    assert "Thread: tax" in shown(MemoryBrowser(ana)) and "cannot edit or forget" in shown(browser)
    type_in(browser, "tax due")
    assert shown(browser).index("My tax is due.") < shown(browser).index(BEES)
    controls(browser, ipywidgets.Select)[0].value = "conversation"
    assert "My tax is due." in shown(browser) and BEES not in shown(browser)
    with pytest.raises(InvalidInputError, match="personal"):
        MemoryBrowser(ana, "diary")


def test_what_the_agent_forgets_leaves_the_open_panels():
    agent = agent_after("07")
    chat = ChatPanel(agent)
    chat.ask(BEES)
    click(chat, "New thread")
    chat.ask("What do I keep on my balcony?")
    browser = MemoryBrowser(agent, "personal")
    assert BEES in all_text(chat) and BEES in all_text(browser)
    agent.forget_memory("bees")
    update_panels()
    assert "bees" not in all_text(chat) + all_text(browser) and "balcony" in shown(chat)


def test_the_users_latest_words_are_listed_before_the_standing_sections():
    agent = story_agent("11")
    chat = ChatPanel(agent)
    chat.ask(BEES)
    click(chat, "New thread")
    reasons = chat.ask(QUESTION).reading.reasons
    assert reasons[0].record.text == BEES and "It is read whatever the request." in [each.why for each in reasons]


def test_a_memory_that_the_model_selects_is_recalled_and_an_offered_tool_is_named(live):
    agent = agent_after("10")
    agent.memory.write_personal(BEES)
    live.script({"reason": "Honey is a gift.", "verdict": "useful"}, "Honey.")
    turn = ChatPanel(agent).ask("Suggest a gift.")
    assert why(turn, BEES) == (True, 'Its similarity is 0.00, and your agent put its words in the part "recalled".')
    offered = {each.record.text.partition(":")[0] for each in turn.reading.reasons if "agent offered" in each.why}
    assert offered == {"store memory", "search memory", "forget memory"}
