"""Bringing the add-ons' records from format 1 to format 2. `core/memory/upgrade.py` says how an upgrade runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ..checks import check_time
from .claims import Claim
from .expiry import Expiry
from .facts.history import FACT
from .mail_records import Drafts, Meetings
from .origins import Origin, ids_in
from .state import State
from .task_edits import TaskEdit, TaskEdits
from .trash import Removed, Trashed, adapter_for
from .upgrade import add_missing_origins, old_claims, old_origin, take_shelf

if TYPE_CHECKING:
    from .full import MemoryManager

Json = Mapping[str, Any]


def upgrade_add_ons(memory: "MemoryManager") -> None:
    """Move facts and expiry times into their tables, and give every derived record its origins."""
    _upgrade_facts(memory)
    for row in take_shelf(memory, "expiry"):
        memory.expiries.set(row["name"], check_time(row["value"]["at"]))
    _upgrade_tasks(memory)
    _upgrade_checkpoints(memory)
    origins = [(job.id, Origin(job.thread_id, tuple(ids_in(job.payload)))) for job in memory.jobs.all()]
    origins += [(episode.id, Origin(episode.thread_id)) for episode in memory.episodes.all()]
    notes = memory.stores.get_engine_store().documents()
    origins += [(str(note.id), Origin(note.metadata.get("thread_id"))) for note in notes]
    add_missing_origins(memory, [*origins, *_mail_origins(memory)])
    for row in take_shelf(memory, "trash"):
        _upgrade_bundle(memory, row["value"])


def _upgrade_facts(memory: "MemoryManager") -> None:
    rows = take_shelf(memory, "fact")
    table = memory.facts.table
    taken = {fact.key for fact in table.with_keys([row["name"] for row in rows])}  # an import leaves these as they are
    facts = [FACT.validate_python(fact) for row in rows if row["name"] not in taken for fact in row["value"]["facts"]]
    table.insert(facts)
    add_missing_origins(memory, ((fact.id, origin) for fact in facts for origin in fact.origins))
    indexed = [str(entry.id) for entry in memory.facts.store.documents()]
    memory.facts.store.delete(sorted({*indexed} - {fact.id for fact in table.with_ids(indexed)}))  # left by a crash


def _mail_origins(memory: "MemoryManager") -> Iterator[tuple[str, Origin]]:
    """Yield the drafts and meetings that a tool call wrote, each with the origin of that call."""
    written = {}
    for state in memory.state.all(Drafts.shelf):
        written[f"Saved a draft to {state.value['to']}: {state.value['text']}"] = Drafts.id_for(state.name)
    for state in memory.state.all(Meetings.shelf):
        for meeting in state.value["meetings"]:
            start, end = (datetime.fromisoformat(meeting[key]) for key in ("start", "end"))
            result = f"Booked: {meeting['title']}, {start:%A %Y-%m-%d, %H:%M} to {end:%H:%M}."
            written[result] = Meetings.id_for(start)
    for call in memory.tool_log.all() if written else []:
        if call.result in written:
            yield from ((written[call.result], origin) for origin in memory.origins.of([call.id])[call.id])


def _old_edit(row: Json) -> tuple[TaskEdit, Origin]:
    value = dict(row["value"])
    origin = Origin(row["thread_id"], (*value.pop("message_ids"), value["task_id"]))
    return TaskEdit(**value), origin


def _upgrade_tasks(memory: "MemoryManager") -> None:
    edits = [_old_edit(row) for row in take_shelf(memory, "jotting")]
    for edit, _ in edits:
        memory.state.add(TaskEdits.shelf, edit.id, asdict(edit))
    add_missing_origins(memory, ((edit.id, origin) for edit, origin in edits))
    tasks = {(task.description, task.thread_id): task.id for task in memory.tasks.all()}
    add_missing_origins(memory, ((id, Origin(thread_id)) for (_, thread_id), id in tasks.items()))
    if not tasks:
        return
    # A task's episode, and the tool calls that named the task, repeat what was written on it.
    quoting = [(each.id, tasks.get((each.task, each.thread_id))) for each in memory.episodes.all()]
    quoting += [link for id in tasks.values() for link in _calls_naming(memory, id)]
    for id, task_id in quoting:
        for origin in memory.origins.of([id])[id] or [Origin()] if task_id else []:
            memory.origins.drop([(id, origin.id)])
            extended = origin.with_sources(memory.cited_as([str(task_id)]))
            memory.origins.drop([(id, extended.id)])
            memory.origins.insert([(id, extended)])


def _calls_naming(memory: "MemoryManager", task_id: str) -> list[tuple[str, str]]:
    return [(id, task_id) for id, _ in memory.origins.naming([task_id]) if memory.kind_of(id) is memory.tool_log]


def _upgrade_checkpoints(memory: "MemoryManager") -> None:
    for checkpoint in memory.checkpoints.all():
        thread = memory.conversation.all(checkpoint.thread_id)
        if any(message.metadata.get("to") == checkpoint.id for message in thread):  # a crash left it
            memory.checkpoints.delete(checkpoint.id)
            continue
        said = checkpoint.message_ids
        origins = [(checkpoint.record_id, Origin(checkpoint.thread_id, tuple(said)))]
        questions = [message.id for message in thread if message.id in said and message.role == "assistant"]
        origins += [(id, Origin(checkpoint.thread_id, tuple(said[: said.index(id)]))) for id in questions]
        add_missing_origins(memory, origins)


def _upgrade_bundle(memory: "MemoryManager", bundle: Json) -> None:
    origins: dict[str, list[Origin]] = defaultdict(list)
    for state in bundle["states"]:
        if state["shelf"] == "origin":
            origins[state["name"]].append(old_origin(state["value"]))
    removed = []
    for id, record, its_origins in _old_records(memory, bundle):
        stated = [*its_origins, *origins[id]] or [Origin(record.get("thread_id"))]
        request = [to] if isinstance(to := record.get("metadata", {}).get("to"), str) else []
        quoted = ids_in([record["arguments"], record["result"]]) if id.startswith("log_") else []
        removed.append(Removed(id, record, [origin.with_sources([*request, *quoted]) for origin in stated]))
    named = [each for each in removed if each.id == bundle["id"]] or [Removed(bundle["id"], None, [Origin()])]
    others = {each.id: each for each in removed if each.id != bundle["id"]}
    trashed = Trashed(bundle["id"], bundle["text"], check_time(bundle["erased_at"]))
    if trashed not in memory.trash.all():
        memory.trash.keep(trashed, [named[0], *others.values()], {})


def _old_records(memory: "MemoryManager", bundle: Json) -> Iterator[tuple[str, Any, list[Origin]]]:
    """Yield the id, the JSON and the origins of all that a bundle held."""
    for record in [*bundle["records"], *bundle["notes"]]:
        yield record["id"], record, [old_origin(origin) for origin in record.get("origins", ())]
    for profile in bundle["profiles"]:
        for claim, origins in old_claims(profile):
            yield claim.id, adapter_for(Claim).dump_python(claim, mode="json"), origins
    tasks_first = sorted(bundle["states"], key=lambda state: state["shelf"] == "jotting")
    for state in tasks_first:
        match state["shelf"]:
            case "task" | "finished_task":
                yield state["name"], state["value"], []
            case "jobs":
                yield state["name"], state, [Origin(state["thread_id"], tuple(ids_in(state["value"]["payload"])))]
            case "checkpoint":
                yield f"turn_{state['name']}", state, [Origin(state["thread_id"], tuple(state["value"]["message_ids"]))]
            case "jotting":
                edit, origin = _old_edit(state)
                saved = State(TaskEdits.shelf, edit.id, asdict(edit), None, 1, check_time(state["updated_at"]))
                yield edit.id, adapter_for(State).dump_python(saved, mode="json"), [origin]
            case "expiry":
                [id] = memory.expiries.attached_to([state["name"]])
                expiry = Expiry(id, state["name"], check_time(state["value"]["at"]))
                yield id, adapter_for(Expiry).dump_python(expiry, mode="json"), []
