"""Records and search hits as HTML."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from ..memory.entities.record import Entity
from ..memory.episode import Episode
from ..memory.facts.history import Fact
from ..memory.knowledge import Passage
from ..memory.origins import Origin
from ..memory.summary import Summary
from ..memory.tasks import Task
from ..memory.tools import ToolEntry, ToolLogEntry
from ..memory.workflow import Workflow
from ..retrieval.hits import Hit
from ..retrieval.message import Message
from ..text import one_line
from .markup import GREY, Html, card, chip, colour_of, dot, grid, isolated, join, muted, name_of, prose, tag, tint

KINDS: dict[type, str] = {
    Message: "conversation",
    Passage: "knowledge_base",
    Workflow: "workflow",
    ToolEntry: "toolbox",
    Entity: "entity",
    Summary: "summary",
    Fact: "fact",
    Episode: "episode",
    Task: "task",
    ToolLogEntry: "tool_log",
}
ROWS_SHOWN = 30
LONGEST_VALUE = 4000  # characters
WITHHELD_NOTE = "A fact from this message was forgotten, so it is in no prompt and no search."


def headline(record: Any) -> str:
    """Return what a record says, for a list."""
    match record:
        case Message():
            mark = "[withheld] " if record.is_withheld else ""
            return f"{mark}{record.speaker}: {isolated(record.content)}"
        case Workflow():
            return f"{isolated(record.query)} → {isolated(', '.join(record.steps) or record.outcome)}"
        case Entity():
            description = f": {isolated(record.description)}" if record.notes else ""
            return f"{isolated(record.name)} ({record.type}){description}"
        case Summary() | Task():
            return record.description
        case Fact():
            return record.content
        case Episode():
            return f"{isolated(record.task)} → {isolated(record.outcome)}"
        case ToolLogEntry():
            return f"{record.tool} → {isolated(record.error or record.result)}"
    return str(record.text)


def fields_of(record: Any) -> dict[str, Any]:
    """Return a record's fields by name."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def record_html(record: Any) -> Html:
    """Return one record as a card."""
    return fields_html(KINDS[type(record)], record.id, fields_of(record))


def fields_html(kind: str, id: str, values: Mapping[str, Any]) -> Html:
    """Return a card with a row for each field that holds something."""
    shown = {name: value_text(value) for name, value in values.items() if name != "id"}
    rows = [(muted(one_line(name_of(name), 30)), prose(_shortened(text))) for name, text in shown.items() if text]
    return card(chip(name_of(kind), colour_of(kind)), muted(id), grid(rows), colour=colour_of(kind))


def value_text(value: Any) -> str:
    """Return a field's value as text. An empty value gives an empty text."""
    if value is None or (isinstance(value, Mapping | list | tuple) and not value):
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, Mapping):
        return "\n".join(f"{key}: {isolated(_inline(inner))}" for key, inner in value.items())
    return "\n".join(map(_inline, value)) if isinstance(value, list | tuple) else str(value)


def _inline(value: Any) -> str:
    if isinstance(value, Origin):
        return ", ".join(filter(None, [value.thread_id, *value.message_ids]))
    nested = isinstance(value, Mapping | list | tuple)
    return json.dumps(value, ensure_ascii=False, default=str) if nested else value_text(value)


def _shortened(text: str) -> str:
    extra = len(text) - LONGEST_VALUE
    return f"{text[:LONGEST_VALUE]}… ({extra:,} more characters)" if extra > 0 else text


def records_html(records: Sequence[Any]) -> Html:
    """Return a table with a line for each record."""
    rows = [
        (join(dot(colour_of(KINDS[type(record)])), muted(record.id)), one_line(headline(record), 300))
        for record in records[:ROWS_SHOWN]
    ]
    return join(grid(rows), and_more(len(records)))


def hit_html(hit: Hit) -> Html:
    """Return one search hit as a card."""
    return fields_html("hit", hit.id, fields_of(hit))


def hits_html(hits: Sequence[Hit], colour: str = GREY, width: int = 300) -> Html:
    """Return a table of search hits, each with its score."""
    rows = [
        (
            score_html(hit.score, colour),
            join(
                one_line(hit.text, width),
                tag("div", muted(hit.id, f" · {hit.explain()}" if len(hit.parts) > 1 else None)),
            ),
        )
        for hit in hits[:ROWS_SHOWN]
    ]
    return join(grid(rows), and_more(len(hits)))


def score_html(score: float, colour: str) -> Html:
    """Return a score, over a bar that is full at 1."""
    filled = tag("div", style=f"height:5px;width:{100 * min(max(score, 0), 1):.0f}%;background-color:{colour}")
    return join(tag("b", f"{score:.3f}"), tag("div", filled, style=f"width:56px;background-color:{tint(GREY, 0.25)}"))


def and_more(total: int, shown: int = ROWS_SHOWN) -> Html | None:
    """Say how many rows were left out, if any were."""
    return muted(f"and {total - shown:,} more") if total > shown else None
