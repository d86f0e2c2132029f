"""Spans and log lines say what happened, and hold none of the user's words unless that is switched on."""

import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from helpers import Agent, ModelError
from helpers.telemetry import CAPTURE_TEXT
from tests.support.model_server import call, failure


@pytest.fixture
def spans(monkeypatch):
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.delenv(CAPTURE_TEXT, raising=False)
    return exporter.get_finished_spans


@pytest.fixture
def turn(memory, llm, model_server):
    def turn():
        model_server.script(call("search_memory", query="sunflower", kind="fact"), "It is sunflower.")
        Agent(memory, llm, extract_entities=False).call_agent("Is my password sunflower?", "t")

    return turn


def test_a_turn_is_one_trace_under_the_conventions(spans, turn):
    turn()
    *children, root = spans()
    assert (root.name, root.attributes["gen_ai.conversation.id"]) == ("invoke_agent", "t")
    assert {span.name for span in children} >= {"retrieval memory", "chat mock", "execute_tool search_memory"}
    assert {span.context.trace_id for span in children} == {root.context.trace_id}
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in children) == 22
    names = {name for span in spans() for name in span.attributes if name.startswith("gen_ai.")}
    assert names <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert not any("sunflower" in span.to_json() for span in spans())


def test_text_is_recorded_once_it_is_switched_on(spans, turn, monkeypatch):
    monkeypatch.setenv(CAPTURE_TEXT, "true")
    turn()
    with_text = {span.name.split()[0] for span in spans() if "sunflower" in span.to_json()}
    assert with_text == {"retrieval", "chat", "execute_tool"}


def test_a_failure_gives_its_type_and_not_its_message(spans, llm, model_server):
    model_server.script(failure(400, "Cannot read sunflower"))
    with pytest.raises(ModelError):
        llm.chat("sunflower")
    [span] = spans()
    assert span.attributes["error.type"] == "ModelError" and not span.status.is_ok and "sunflower" not in span.to_json()


def test_the_log_has_the_ids_of_what_was_read_written_and_forgotten(memory, turn, caplog):
    with caplog.at_level(logging.INFO, "helpers"):
        fact = memory.remember("My password is sunflower.")
        turn()
        memory.forget(fact)
    assert {line.split()[2].strip(":") for line in caplog.messages if fact in line} == {"wrote", "read", "forgot"}
    assert all(message.id in caplog.text for message in memory.conversation.all()) and "sunflower" not in caplog.text
