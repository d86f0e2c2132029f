"""A turn's result as HTML, and what both chats say of its sources and of a call that waits for approval."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any

from ..agent.results import AgentResult, Source
from ..errors import InvalidInputError
from ..memory.checkpoints import PendingCall
from ..memory.manager import MemoryManager
from ..text import one_line
from .markup import AMBER, BLUE, PURPLE, RED, Html, card, chip, counted, fold, join, muted, prose, tag, verbatim

LONG_CALL = 300  # characters


def check_result(result: AgentResult) -> AgentResult:
    """Return the argument, having checked that it is a turn's result."""
    if not isinstance(result, AgentResult):
        raise InvalidInputError(f"Expected what agent.call_agent() returns, not a {type(result).__name__}.")
    return result


def result_html(result: AgentResult, colour: str = BLUE) -> Html:
    """Return a card with the answer, or with the call that waits for approval."""
    if result.pending:
        advice = f'Call agent.approve(thread_id, call_id="{result.pending.id}"), or agent.deny(thread_id, reason).'
        return card(pending_html(result.pending), muted(advice), footer_html(result), colour=colour)
    return card(prose(result.answer), footer_html(result), colour=colour)


def footer_html(result: AgentResult) -> Html:
    """Return what goes below an answer: its marks, its sources and its warnings."""
    sources = (fold(muted(source_label(each)), prose(muted(one_line(each.text, 600)))) for each in result.sources)
    return join(
        tag("div", marks(result), style="margin-top:4px"),
        tag("div", muted("Sources that the model was shown:"), sources) if result.sources else None,
        (card(warning, colour=AMBER) for warning in result.warnings),
    )


def marks(result: AgentResult) -> Html:
    """Show how an answer came about: from a recording or not, with which tools, and at what cost."""
    return join(
        chip("replayed", PURPLE) if result.replayed else None,
        chip(result.status, AMBER if result.status == "waiting" else RED) if result.status != "completed" else None,
        (chip(step.name, RED if step.error else AMBER) for step in result.steps),
        muted(counted(result.usage.total_tokens, "token")),
    )


def source_label(source: Source) -> str:
    """Name a passage by its source and page. One that has no source is named by its id."""
    name = one_line(str(source.source or source.id), 200)
    return name if source.page is None else f"{name}, page {one_line(str(source.page))}"


def pending_html(pending: PendingCall) -> Html:
    """Return a card with the whole of a call that waits for approval."""
    length = len(call_text(pending))
    size = muted(f" It has {length:,} characters.") if length > LONG_CALL else None
    call = tag("div", verbatim(call_html(pending.name, pending.arguments)), css_class="call")
    return card(tag("b", "This call waits for your approval."), size, call, colour=AMBER)


def call_html(name: str, arguments: Mapping[str, Any], width: int | None = None) -> Html:
    """Write a call, with each value whole or cut to `width`. Long values come last, where they cannot hide others."""
    values = {key: _visible(json.dumps(value, ensure_ascii=False)) for key, value in arguments.items()}
    parts: list[str] = []
    for key in sorted(values, key=lambda key: max(len(values[key]), LONG_CALL)):
        value = one_line(values[key], width) if width else values[key]
        parts += [", " if parts else "", f"{_visible(key)}=", value]
    return join(tag("b", _visible(name)), "(", parts, ")")


def call_text(pending: PendingCall) -> str:
    """Write a call exactly, as plain text."""
    return _visible(str(pending))


def _visible(text: str) -> str:
    """Escape invisible characters, because some would change the order of the others."""
    hidden = ("Cc", "Cf", "Zl", "Zp")
    return "".join(json.dumps(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)


def waiting_call(memory: MemoryManager, thread_id: str) -> PendingCall | None:
    """Return the call that a thread is waiting to have approved. Unlike `agent.resume`, it never runs a turn."""
    calls = [checkpoint.pending for checkpoint in memory.checkpoints.all(thread_id) if checkpoint.pending]
    return calls[-1] if calls else None
