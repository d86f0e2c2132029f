"""From format 1 to format 2's links. Format 1 kept facts, entities, origins and expiry times on shelves of state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

from ...checks import check_time
from ...stamps import content_id
from ..entities.record import name_id
from ..expiry import Expiry
from ..facts.history import FACT, Fact, FactTable
from ..mail_records import Drafts, Meetings
from ..origins import Origin, ids_in
from ..scope import Scope
from ..state import State, StateMemory
from ..task_edits import TaskEdit, TaskEdits
from ..trash import Removed, Trash, Trashed, as_json
from .format_2 import fact_of

Json = Mapping[str, Any]


class Upgrade:
    """Converts one user's records."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._origins = scope.origins
        self._state = StateMemory(scope.stores, scope.stamps)
        self._facts = FactTable(scope.stores)
        self._kinds: dict[str, Any] = {kind.name: kind for kind in scope.kinds.values()}

    def run(self) -> None:
        kinds = self._kinds
        self._upgrade_entities()
        self._gather_links()
        self._upgrade_facts()
        for state in self._take("expiry"):
            kinds["expiry"].set(state.name, check_time(state.value["at"]))
        self._upgrade_tasks()
        self._upgrade_checkpoints()
        origins = [(job.id, Origin(job.thread_id, tuple(ids_in(job.payload)))) for job in kinds["job"].all()]
        origins += [(episode.id, Origin(episode.thread_id)) for episode in kinds["episode"].all()]
        origins += [(note.id, Origin(note.metadata.get("thread_id"))) for note in kinds["note"].store.documents()]
        self._add_missing([*origins, *self._mail_origins()])
        for state in self._take("trash"):
            self._upgrade_bundle(state.value)

    def _take(self, shelf: str) -> list[State]:
        """Remove a shelf of the state table, and return its values."""
        states = self._state.all(shelf)
        self._state.clear(shelf)
        return states

    def _add_missing(self, origins: Iterable[tuple[str, Origin]]) -> None:
        """Store origins for the records that have none yet."""
        new = {(id, origin.id): (id, origin) for id, origin in origins}
        known = {id for id, its in self._origins.of({id for id, _ in new}).items() if its}
        self._origins.insert(pair for pair in new.values() if pair[0] not in known)

    def _with_parts(self, ids: Iterable[str]) -> list[str]:
        return [each for id in ids for each in (id, *self._scope.made_of(id))]

    def _upgrade_entities(self) -> None:
        for state in self._take("entity"):
            if self._facts.newest_about(state.name, {}):  # an import leaves an entity that is already here as it is
                continue
            facts = list(_entity_facts(state.value))
            self._facts.insert(list({fact.id: fact for fact, _ in facts}.values()))
            self._add_missing((fact.id, origin) for fact, origins in facts for origin in origins)
            if not facts:  # a crash left its description
                self._kinds["entity"].store.delete([state.name])

    def _gather_links(self) -> None:
        """Put the links that were inside messages, summaries, workflows and the tool log in the table of origins."""
        kinds = self._kinds
        noted = {state.name: _origin(state.value) for state in self._take("origin")}
        covered = defaultdict(list)
        answer_to = {}
        for message in kinds["conversation"].all():
            covered[message.summary_id].append(message.id)
            if isinstance(request_id := message.metadata.get("to"), str) and request_id.startswith("msg_"):
                noted[message.id] = Origin(message.thread_id, (request_id[:255],))
                answer_to[request_id] = message.id
        for id, origin in noted.items():
            if id.startswith(("epi_", "flow_")):  # it has the answer's words, and named only the request
                noted[id] = origin.with_sources(answer_to[each] for each in origin.message_ids if each in answer_to)
        for summary in kinds["summary"].all():
            if summary.message_count and not covered[summary.id]:  # a crash left it, and it was never shown
                kinds["summary"].remove([summary.id])
            else:
                noted[summary.id] = Origin(summary.thread_id, tuple(covered[summary.id]))
        for workflow in kinds["workflow"].all():
            noted.setdefault(workflow.id, Origin(workflow.thread_id))
        for entry in kinds["tool_log"].all():
            quoted = self._with_parts(ids_in([entry.arguments, entry.result, entry.error]))
            noted[entry.id] = noted.get(entry.id, Origin(entry.thread_id)).with_sources(quoted)
        self._add_missing(noted.items())

    def _upgrade_facts(self) -> None:
        histories = self._take("fact")
        taken = {fact.key for fact in self._facts.with_keys([each.name for each in histories])}  # left as they are
        stored = [fact for history in histories if history.name not in taken for fact in history.value["facts"]]
        facts = list(map(FACT.validate_python, stored))
        self._facts.insert(facts)
        self._add_missing((fact.id, origin) for fact in facts for origin in fact.origins)
        index = self._kinds["fact"].store
        indexed = [str(entry.id) for entry in index.documents()]
        index.delete(sorted({*indexed} - {fact.id for fact in self._facts.with_ids(indexed)}))  # left by a crash

    def _mail_origins(self) -> Iterator[tuple[str, Origin]]:
        """Yield the drafts and meetings that a tool call wrote, each with the origin of that call."""
        written = {}
        for state in self._state.all(Drafts.shelf):
            written[f"Saved a draft to {state.value['to']}: {state.value['text']}"] = Drafts.id_for(state.name)
        for state in self._state.all(Meetings.shelf):
            for meeting in state.value["meetings"]:
                start, end = (datetime.fromisoformat(meeting[key]) for key in ("start", "end"))
                result = f"Booked: {meeting['title']}, {start:%A %Y-%m-%d, %H:%M} to {end:%H:%M}."
                written[result] = Meetings.id_for(start)
        for call in self._kinds["tool_log"].all() if written else []:
            if call.result in written:
                yield from ((written[call.result], origin) for origin in self._origins.of([call.id])[call.id])

    def _upgrade_tasks(self) -> None:
        edits = [_edit(state.value, state.thread_id) for state in self._take("jotting")]
        for edit, _ in edits:
            self._state.add(TaskEdits.shelf, edit.id, asdict(edit))
        self._add_missing((edit.id, origin) for edit, origin in edits)
        tasks = {(task.description, task.thread_id): task.id for task in self._kinds["task"].all()}
        self._add_missing((id, Origin(thread_id)) for (_, thread_id), id in tasks.items())
        if not tasks:
            return
        # A task's episode, and the tool calls that named the task, repeat what was written on it.
        quoting = [(each.id, tasks.get((each.task, each.thread_id))) for each in self._kinds["episode"].all()]
        quoting += [(id, task) for task in tasks.values() for id, _ in self._origins.naming([task]) if id[:4] == "log_"]
        for id, task_id in quoting:
            for origin in self._origins.of([id])[id] or [Origin()] if task_id else []:
                self._origins.drop([(id, origin.id)])
                self._origins.add(id, origin.with_sources(self._with_parts([str(task_id)])))

    def _upgrade_checkpoints(self) -> None:
        checkpoints = self._kinds["checkpoint"]
        for checkpoint in checkpoints.all():
            thread = self._kinds["conversation"].all(checkpoint.thread_id)
            if any(message.metadata.get("to") == checkpoint.id for message in thread):  # a crash left it
                checkpoints.delete(checkpoint.id)
                continue
            said = checkpoint.message_ids
            origins = [(checkpoint.record_id, Origin(checkpoint.thread_id, tuple(said)))]
            questions = [message.id for message in thread if message.id in said and message.role == "assistant"]
            origins += [(id, Origin(checkpoint.thread_id, tuple(said[: said.index(id)]))) for id in questions]
            self._add_missing(origins)

    def _upgrade_bundle(self, bundle: Json) -> None:
        origins: dict[str, list[Origin]] = defaultdict(list)
        for state in bundle["states"]:
            if state["shelf"] == "origin":
                origins[state["name"]].append(_origin(state["value"]))
        removed = []
        for id, record, its_origins in _records_in(bundle):
            stated = [*its_origins, *origins[id]] or [Origin(record.get("thread_id"))]
            request = [to] if isinstance(to := record.get("metadata", {}).get("to"), str) else []
            quoted = ids_in([record["arguments"], record["result"]]) if id.startswith("log_") else []
            removed.append(Removed(id, record, [origin.with_sources([*request, *quoted]) for origin in stated]))
        trashed = Trashed(bundle["id"], bundle["text"], check_time(bundle["erased_at"]))
        trash = Trash(self._scope, self._state, self._kinds["expiry"])
        if trashed not in trash.all():
            trash.keep(trashed, removed, {})


def _origin(stored: Json) -> Origin:
    return Origin(stored["thread_id"], tuple(stored["message_ids"]))


def _entity_facts(profile: Json) -> Iterator[tuple[Fact, list[Origin]]]:
    """Yield what was known of an entity, each fact with its origins."""
    entity = {"entity_id": profile["id"], "name": profile["name"], "type": profile["type"]}
    for old in profile["claims"]:
        refers_to = name_id(old["value"]) if old["kind"] in ("alias", "to", "from") else None
        id = content_id("fact", profile["id"], old["kind"], old["label"], old["value"])
        fact = fact_of({**old, **entity, "id": id, "refers_to": refers_to, "created_at": profile["updated_at"]})
        yield fact, [_origin(origin) for origin in old["origins"]]


def _edit(stored: Json, thread_id: str | None) -> tuple[TaskEdit, Origin]:
    value = dict(stored)
    origin = Origin(thread_id, (*value.pop("message_ids"), value["task_id"]))
    return TaskEdit(**value), origin


def _records_in(bundle: Json) -> Iterator[tuple[str, Any, list[Origin]]]:
    """Yield the id, the JSON and the origins of all that a bundle of the trash held."""
    for record in [*bundle["records"], *bundle["notes"]]:
        yield record["id"], record, [_origin(origin) for origin in record.get("origins", ())]
    for profile in bundle["profiles"]:
        for fact, origins in _entity_facts(profile):
            yield fact.id, as_json(fact), origins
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
                edit, origin = _edit(state["value"], state["thread_id"])
                saved = State(TaskEdits.shelf, edit.id, asdict(edit), None, 1, check_time(state["updated_at"]))
                yield edit.id, as_json(saved), [origin]
            case "expiry":
                expiry = Expiry(content_id("exp", state["name"]), state["name"], check_time(state["value"]["at"]))
                yield expiry.id, as_json(expiry), []
