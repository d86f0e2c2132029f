"""Saying beforehand what a Forget or an edit will take with it."""

from typing import Any

from ..memory.facts.history import Fact
from ..memory.forgetting import DeletionPlan
from ..memory.manager import MemoryManager
from ..text import one_line
from ..views.markup import Html, chip, colour_of, counted, grid, heading, join, name_of, tag
from ..views.records import KINDS, ROWS_SHOWN, and_more, headline


def preview_html(memory: MemoryManager, plan: DeletionPlan, own_id: str) -> Html:
    """List the records that go, apart from the one with `own_id`, and the messages that are no longer recalled."""
    others = memory.find_many(id for id in plan.ids if id != own_id and memory.kind_of(id) is not memory.expiries)
    withheld = memory.find_many(plan.withheld)
    going = _listed(memory, f"{counted(len(others), 'other record')} will be erased:", others)
    staying = _listed(memory, f"{counted(len(withheld), 'message')} will stay, but no longer be recalled:", withheld)
    return join(going or tag("div", "No other record will be erased."), staying)


def _listed(memory: MemoryManager, title: str, records: dict[str, Any]) -> Html | None:
    rows = []
    for id, record in list(records.items())[:ROWS_SHOWN]:
        kind = getattr(memory.kind_of(id), "name", "record")
        rows.append((chip(name_of(kind), colour_of(kind)), one_line(_words(id, record), 160)))
    return join(heading(title), grid(rows), and_more(len(records))) if records else None


def _words(id: str, record: Any) -> str:
    if isinstance(record, Fact) and record.subject:
        return f"{record.subject.name}: {record.title} {record.content or record.type}"
    return headline(record) if type(record) in KINDS else id
