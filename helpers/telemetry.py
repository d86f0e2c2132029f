"""OpenTelemetry spans, named as the GenAI conventions ask. They do nothing until a program sets up an SDK."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace

CAPTURE_TEXT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"  # the variable that other GenAI libraries read
SWITCHED_ON = ("true", "span_only", "span_and_event")


@contextmanager
def span(operation: str, subject: str, attributes: Mapping[str, Any]) -> Iterator[trace.Span]:
    """Trace a block. Of an error only the type is recorded, since its message may quote the user."""
    with trace.get_tracer(__package__).start_as_current_span(
        f"{operation} {subject}".strip(),
        kind=trace.SpanKind.CLIENT if operation in ("chat", "retrieval") else trace.SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation} | {key: value for key, value in attributes.items() if value},
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except BaseException as error:
            fail(current, type(error).__name__)
            raise


def fail(current: trace.Span, error_type: str) -> None:
    """Mark a span as failed."""
    current.set_attribute("error.type", error_type)
    current.set_status(trace.StatusCode.ERROR)


def set_usage(current: trace.Span, input_tokens: int, output_tokens: int) -> None:
    """Record the tokens that a span's work used."""
    current.set_attributes({"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": output_tokens})


def set_text(current: trace.Span, name: str, value: Any) -> None:
    """Record something that may hold the user's words, but only if that has been switched on."""
    if _captures_text(current):
        current.set_attribute(name, value if isinstance(value, str) else json.dumps(value, default=str))


def set_messages(current: trace.Span, name: str, messages: Sequence[Mapping[str, Any]]) -> None:
    """Record Chat Completions messages in the layout of the conventions, if text has been switched on."""
    if _captures_text(current):
        set_text(current, name, [{"role": message["role"], "parts": _parts(message)} for message in messages])


def _captures_text(current: trace.Span) -> bool:
    return current.is_recording() and os.environ.get(CAPTURE_TEXT, "").lower() in SWITCHED_ON


def _parts(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": message.get("content")}]
    said = [{"type": "text", "content": message["content"]}] if message.get("content") else []
    calls = message.get("tool_calls") or []
    return said + [{"type": "tool_call", "id": call.get("id"), **call.get("function", {})} for call in calls]
