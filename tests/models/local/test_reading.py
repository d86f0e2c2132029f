"""Warming the local model's prompts, and following it as it reads one."""

import json
import sys

import pytest
from jinja2 import Environment

from helpers import Agent, ModelError, connect_llm
from helpers.course import lesson_llm
from helpers.course.cli.reading import ShowsReading
from helpers.models.chat import Progress
from helpers.models.local.catalogue import SMOLLM3
from helpers.widgets import ChatPanel
from tests.contract.records import schema
from tests.support.panels import markup, wait_for_background
from tests.support.streams import Stream, chunk

TOOLS = [schema("weather", "Forecast")]
SYSTEM = {"role": "system", "content": "Be brief."}
QUESTION = {"role": "user", "content": "Rain?"}
NO_TOOL = json.dumps({"reason": "A question.", "actions": ["just reply"]})


@pytest.fixture
def llm(model_server, monkeypatch, tmp_path):
    """The local model, with a scripted server that is already running."""
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / f"{SMOLLM3.name}.gguf").touch()
    model_server.models = [SMOLLM3.name]
    monkeypatch.setenv("MEMORY_LOCAL_PORT", str(model_server.port))
    return connect_llm()


def after_reading(total, text):
    steps = [{**chunk(), "prompt_progress": {"total": total, "processed": read}} for read in (0, total)]
    return Stream([*steps, chunk("stop", content=text)])


def test_what_is_warmed_is_the_start_of_the_requests_that_follow(llm, model_server):
    llm.warm([SYSTEM], TOOLS)
    model_server.script(NO_TOOL)
    llm.chat([SYSTEM, QUESTION], TOOLS)
    examples, _, instructions, decision, answer = model_server.requests
    assert (examples.messages[:-1], instructions.messages) == (decision.messages[:-1], answer.messages[:-1])
    listed_tools = decision.messages[-1]["content"].partition("Memory:")[0]
    assert "weather" in listed_tools and examples.messages[-1]["content"].startswith(listed_tools)
    assert examples.max_tokens == instructions.max_tokens == 1


def test_a_model_behind_recordings_is_not_warmed(llm, model_server):
    lesson_llm().warm([SYSTEM])
    assert model_server.received == []


def test_an_agent_warms_the_start_of_its_next_prompt_and_stores_nothing(llm, model_server, memory):
    memory.remember("I keep bees.")
    memory.write_knowledge_base("Hello is a greeting.")
    memory.write_conversational_memory("It is windy.", "user", "t")
    agent = Agent(memory, llm, extract_entities=False)
    agent.warm("t")
    assert len(memory.conversation.all("t")) == 1
    model_server.script(NO_TOOL)
    agent.call_agent("Rain?", "t")
    examples, _, warmed, decision, answer = model_server.requests
    assert examples.messages[:-1] == decision.messages[:-1]
    assert answer.messages[0]["content"].startswith(warmed.messages[0]["content"])
    assert "I keep bees." in warmed.text and "It is windy." in warmed.text and "greeting" not in warmed.text


def test_a_chat_panel_warms_the_model_and_shows_its_progress(llm, model_server, memory):
    panel = ChatPanel(Agent(memory, llm, extract_entities=False))
    wait_for_background()
    assert [asked.max_tokens for asked in model_server.requests] == [1, 1, 1]
    shown = []
    panel._arriving.observe(lambda change: shown.append(change.new), "value")
    model_server.script(after_reading(1900, NO_TOOL), after_reading(40, "Wet."))
    assert panel.ask("Rain?").answer == "Wet."
    assert all(f"has read 0 of {total} tokens" in "".join(shown) for total in ("1,900", "40"))
    assert "has read" not in markup(panel)


def test_a_chat_panel_prepares_nothing_for_recordings(llm, model_server, memory):
    memory.write_conversational_memory("It is windy.", "user", "other")
    ChatPanel(Agent(memory, lesson_llm()))
    wait_for_background()
    assert model_server.received == [] and memory.conversation.index() == 1


def test_progress_is_reported_for_the_decision_and_for_the_answer(llm, model_server):
    model_server.script(after_reading(900, NO_TOOL), after_reading(40, "Wet."))
    seen = []
    llm.chat([QUESTION], TOOLS, on_progress=seen.append, on_text=seen.append)
    assert seen == [Progress(0, 900), Progress(900, 900), Progress(0, 40), Progress(40, 40), "Wet."]
    assert all(asked.body["return_progress"] for asked in model_server.requests)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_shows_the_progress(llm, model_server, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    model_server.script(Stream([{**chunk(), "prompt_progress": {"total": 1500, "processed": 128}}, chunk("stop")]))
    ShowsReading(llm).chat("Rain?")
    assert ("reading 128 of 1,500 tokens" in capsys.readouterr().err) == is_terminal


def test_a_request_of_a_stopped_turn_is_given_up(llm, model_server, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = ShowsReading(llm)
    model_server.script(lambda asked: shown.close() or after_reading(900, "Late."))
    with pytest.raises(ModelError, match="stopped"):
        shown.chat("Rain?")
    assert shown.chat("Rain?").text == "OK"


def test_the_template_has_the_instructions_the_tools_and_earlier_calls_and_turns_thinking_off():
    jinja = Environment()
    jinja.filters["tojson"] = json.dumps
    called = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": {"a": 1}}}]}
    prompt = jinja.from_string(SMOLLM3.template.read_text(encoding="utf-8")).render(
        messages=[SYSTEM, QUESTION, called, {"role": "tool", "content": "wet"}],
        tools=[{"function": {"name": "f"}}],
        add_generation_prompt=True,
    )
    assert "## Custom Instructions\n\nBe brief.\n\n### Tools" in prompt and '<tools>\n{"name":"f"}\n</tools>' in prompt
    assert prompt.endswith(
        "<|im_start|>user\nRain?<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n"
        '<tool_call>\n{"name": "f", "arguments": {"a":1}}\n</tool_call><|im_end|>\n'
        "<|im_start|>user\n<tool_response>\nwet\n</tool_response><|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n"
    )
