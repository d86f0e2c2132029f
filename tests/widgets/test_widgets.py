"""The chat, the trace and the switches, without a browser."""

import base64
import re
import subprocess
import sys
import threading

import ipywidgets
import pytest

from helpers import Agent, InvalidInputError
from helpers.course import lesson_llm
from helpers.course.models.recordings import RecordedModel
from helpers.paths import ROOT
from helpers.widgets import (
    ChatPanel,
    MemoryBrowser,
    MemorySwitches,
    Snapshot,
    TracePanel,
    plot_context,
    plot_embeddings,
    plot_entities,
    save_trace,
)
from helpers.widgets.panel import Pane
from tests.support.model_server import call
from tests.support.panels import as_text, click, controls, markup, shown, type_in
from tests.support.streams import Stream, chunk

MARKUP = "<img src=x onerror=alert(1)> $a$"


@pytest.fixture
def agent(memory, llm):
    agent = Agent(memory, llm, extract_entities=False)
    agent.toolbox.register_tool(lambda: MARKUP, name="weather", description="The forecast for rain.")
    return agent


@pytest.fixture
def result(agent, memory, model_server):
    memory.write_knowledge_base([f"Rain is wet. {MARKUP}", "Rain " + "falls " * 3000])
    model_server.script(call("weather"), f"It rains. {MARKUP}")
    return agent.call_agent(f"Is rain wet? {MARKUP}", "t")


def test_a_typed_message_streams_in_beside_its_context(agent, model_server):
    panel, midway, heard = ChatPanel(agent, "t"), [], threading.Event()
    for pane in controls(panel, Pane):
        pane.observe(lambda change: "It is ▌" in as_text(change.new) and heard.set(), "value")
    look = [lambda: heard.wait(30), lambda: midway.append(shown(panel))]
    model_server.script(Stream([chunk(content="It is"), *look, chunk("stop", content=" wet.")]))
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert "It is ▌" in midway[0] and str(panel.results[0].prompt.usage) in midway[0] and "80%" in midway[0]
    assert "It is wet." in shown(panel) and "▌" not in shown(panel) and "conversation 2 added" in shown(panel)
    assert "It is wet." in panel._repr_html_() and "It is wet." in shown(ChatPanel(agent, "t"))
    click(panel, "Step through")
    assert "Download as HTML" in shown(panel)


def test_stop_ends_the_answer_and_the_panel_goes_on(agent, model_server):
    panel = ChatPanel(agent, "t")
    model_server.script(Stream([lambda: click(panel, "Stop", wait=False), chunk("stop", content="It is wet.")]))
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert "was stopped" in shown(panel) and [m.role for m in agent.memory.conversation.all()] == ["user"]
    assert panel.ask("Again?").answer == "OK"


def test_a_missing_model_is_explained_in_the_panel(memory):
    panel = ChatPanel(Agent(memory, lesson_llm()), "t")
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert "python course.py model" in shown(panel) and "Traceback" not in shown(panel)


def test_an_unforeseen_error_shows_with_its_traceback(agent, monkeypatch):
    panel = ChatPanel(agent, "t")
    monkeypatch.setattr(agent, "call_agent", lambda *_, **__: 1 / 0)
    type_in(panel, "Rain?")
    click(panel, "Send")
    assert "ZeroDivisionError" in shown(panel) and "Traceback" in shown(panel)


def test_a_replayed_answer_is_marked(open_as, llm, tmp_path):
    panels = [ChatPanel(Agent(open_as(name), RecordedModel(llm, tmp_path / "r", "record"))) for name in ("ana", "ben")]
    for panel in panels:
        panel.ask("Rain?")
    assert ["replayed" in shown(panel) for panel in panels] == [False, True]


def test_the_trace_steps_through_a_turn(result):
    panel, pages = TracePanel(result), []
    for _ in result.trace[1:]:
        pages.append(shown(panel))
        click(panel, "Next →")
    by_kind = {event.kind: page for event, page in zip(result.trace, pages, strict=False)}
    best = result.trace[0].details["hits"]["knowledge_base"][0]
    for expected in (f"{best.score:.3f}", best.id, "deterministic", "outside the loop", "knowledge base: 1 item"):
        assert expected in by_kind["read"]
    assert "agent-triggered" in by_kind["tool_call"] and "in the loop, round 1" in by_kind["tool_call"]
    assert result.prompt.messages[0]["content"] in by_kind["model"] and "11 tokens in, 7 out" in by_kind["model"]
    assert result.steps[0].log_id in by_kind["tool_result"] and "Written: flow_" in shown(panel)


def test_a_trace_is_saved_as_one_page_that_loads_nothing(result, tmp_path):
    page = save_trace(result, tmp_path / "turn.html").read_text(encoding="utf-8")
    assert result.prompt.messages[0]["content"] in as_text(page)
    assert not re.search(r"<(img|script|link|iframe)", page)
    assert base64.b64encode(page.encode()).decode() in markup(TracePanel(result))
    with pytest.raises(InvalidInputError, match="another path"):
        save_trace(result, tmp_path / "missing" / "turn.html")


def test_switches_ask_both_ways_and_store_nothing(agent, memory, model_server):
    memory.write_conversational_memory("I am Ana.", "user", "t")
    model_server.default = lambda asked: "You are Ana." if "I am Ana." in asked.text else "No idea."
    panel, before = MemorySwitches(agent, "Who am I?", "t"), Snapshot(memory)
    click(panel, "Ask both ways")
    assert "Switch one off" in shown(panel) and not model_server.requests
    (switch,) = [each for each in controls(panel, ipywidgets.ToggleButton) if each.description == "conversation"]
    switch.value = False
    click(panel, "Ask both ways")
    for text in (shown(panel), as_text(panel._repr_html_())):
        assert re.search("With all memory.*You are Ana.*Without conversation.*No idea", text)
    assert before.changes() == [] and "Switch one off" not in shown(panel)


def test_stored_text_is_escaped_in_every_panel(agent, result, memory, model_server):
    model_server.default = MARKUP
    chat = ChatPanel(agent, "t")
    chat.ask(MARKUP)
    switches = MemorySwitches(agent, MARKUP, "t", ["conversation"]).compare()
    browsers = [MemoryBrowser(memory, kind) for kind in ("conversation", "workflow", "tool_log")]
    for panel in (chat, TracePanel(result), switches, *browsers):
        for html in (markup(panel), panel._repr_html_()):
            assert MARKUP in as_text(html) and "<img" not in html and "$a$" not in html


def test_the_context_plot_stacks_each_turn_and_marks_compactions(memory, model_server):
    agent = Agent(memory, model_server.connect(1024), extract_entities=False)
    results = [agent.call_agent(f"Message {number}. " + "word " * 70, "t") for number in range(9)]
    (axes,) = plot_context(results).figure.axes
    heights = [sum(bar.get_height() for bar in turn) for turn in zip(*axes.containers, strict=True)]
    assert heights == [result.prompt.usage.tokens for result in results]
    compacted = [n for n, result in enumerate(results, 1) if any(event.kind == "compact" for event in result.trace)]
    assert compacted and [x for x, _ in axes.collections[0].get_offsets()] == compacted


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_map_joins_a_query_to_its_nearest_records(memory, tmp_path):
    memory.write_knowledge_base(["red kite", "red kite nest", "tax form", r"costs $\bad{ and $5 記憶"])
    plot = plot_embeddings(memory, query="kite")
    key = [text.get_text() for text in plot.figure.legends[0].texts]
    assert key[:4] == ["knowledge base", "query: kite", "red kite", "red kite nest"]
    plot.save(tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_the_graph_shows_entities_and_relations(memory):
    memory.write_entity("Ana", "person")
    assert plot_entities(memory)._repr_png_()
    memory.write_entity("Porto", "place")
    memory.write_entity("Oracle", "system")
    memory.entities.relate("Ana", "lives in", "Porto")
    labels = {text.get_text() for text in plot_entities(memory, limit=2).figure.axes[0].texts}
    assert labels - {""} == {"Ana", "Porto", "lives in"}


def test_bad_input_is_refused_with_advice(agent, memory):
    for attempt in (
        lambda: ChatPanel(memory),
        lambda: ChatPanel(agent).ask(" "),
        lambda: TracePanel("an answer"),
        lambda: MemoryBrowser(agent),
        lambda: MemoryBrowser(memory, "facts"),
        lambda: MemorySwitches(agent, "Hi", without=["everything"]),
        lambda: plot_context([]),
        lambda: plot_embeddings(memory),
        lambda: plot_entities(memory),
    ):
        with pytest.raises(InvalidInputError):
            attempt()


def test_records_hits_and_lists_of_them_get_rich_displays_in_ipython():
    program = """
from IPython.core.interactiveshell import InteractiveShell
show = InteractiveShell.instance().display_formatter.format
from helpers import Hit, Passage
from helpers.views import register_displays
hit, passage = Hit("doc_1", "<i>", 0.5, {}), Passage("doc_1", "<i>", {})
assert "text/html" not in show(hit)[0]
register_displays()
assert all("&lt;i&gt;" in show(each)[0]["text/html"] for each in (hit, passage, [hit], [passage]))
assert all("text/html" not in show(each)[0] for each in ([], [1], [hit, 1]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
