"""Giving a thread back to a framework as Responses items, without whatever has been forgotten."""

import json
from typing import Any, NamedTuple

from ...retrieval.message import Message
from ..scope import Scope
from .ledger import Entry
from .writer import NO_RESULT

Json = dict[str, Any]


class Replayed(NamedTuple):
    """One item, and the entries that it was stored as."""

    item: Json
    entries: list[Entry]


def replay(scope: Scope, entries: list[Entry], limit: int | None = None, *, exact: bool = True) -> list[Replayed]:
    """Return the latest turns: enough for `limit` items. With `exact`, each item is as the framework gave it."""
    turns: list[list[Entry]] = []
    for entry in entries:
        if entry.kind == "user" or not turns:
            turns.append([])
        turns[-1].append(entry)
    replayed: list[Replayed] = []
    while turns and (limit is None or len(replayed) < limit):
        some = turns[-max((limit or 0) // 2, 1) :] if limit else turns[:]
        del turns[-len(some) :]
        ids = [id for turn in some for entry in turn for id in (entry.record_id, exact and entry.original_id) if id]
        records = scope.find_many(ids)
        replayed[:0] = [each for turn in some for each in _replay_turn(turn, records, exact)]
    return replayed


def _replay_turn(turn: list[Entry], records: dict[str, Any], exact: bool) -> list[Replayed]:
    """A server refuses an item that has an id but lacks its reasoning. So a turn is exact as a whole, or not at all."""
    is_exact = exact and all(entry.original_id in records for entry in turn if entry.original_id)
    replayed: list[Replayed] = []
    for entry in turn:
        record = records.get(str(entry.record_id))
        if record is None or getattr(record, "is_withheld", False):
            continue
        item = records[entry.original_id].value["item"] if is_exact and entry.original_id else _plain(entry, record)
        if replayed and entry.kind in ("call", "result") and replayed[-1].item == item:  # one item had them both
            replayed[-1].entries.append(entry)
        elif item:
            replayed.append(Replayed(item, [entry]))
    return replayed


def _plain(entry: Entry, record: Any) -> Json | None:
    if isinstance(record, Message):
        return {"role": record.role, "content": record.content} if record.role in ("user", "assistant") else None
    if entry.kind == "call":
        arguments = record.arguments if isinstance(record.arguments, str) else json.dumps(record.arguments)
        return {"type": "function_call", "call_id": record.call_id, "name": record.tool, "arguments": arguments or "{}"}
    if entry.kind == "result" and record.error != NO_RESULT:
        return {"type": "function_call_output", "call_id": record.call_id, "output": record.error or record.result}
    return None
