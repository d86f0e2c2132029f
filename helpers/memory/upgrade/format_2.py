"""From format 2 to format 3.

Format 2 kept what was known of entities apart from facts, as claims. It also counted whatever an answer repeated among
its sources, so that forgetting that record deleted the answer. Claims become facts, and those sources become echoes.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Column, Integer, MetaData, Table, delete, select

from ...checks import check_time
from ...stores.database import Database
from ...stores.manager import StoreManager
from ...stores.tables import ID, NAME, JsonText, LongText, UtcTime
from ..echoes import QUOTE, Echo
from ..entities.record import fact_about
from ..facts.history import FACT, THE_USER, Fact, Subject, row_of
from ..forgetting import Forgetting
from ..origins import RECORD_ID, Link, Origin, Sources, ids_in
from ..scope import Scope, words_from_prompt
from ..state import State, StateMemory
from ..trash import TrashItems
from ..words import all_stems, stems_in, text_in, uncommon_stems

Json = Mapping[str, Any]

FACT_COLUMNS = {"fact_key": NAME, "wording": ID, "held_from": UtcTime, "held_until": UtcTime, "details": JsonText}
CLAIM_COLUMNS = {
    **dict.fromkeys(("entity_id", "name", "type", "kind", "refers_to"), NAME),
    **dict.fromkeys(("label", "value"), LongText),
    "created_at": UtcTime,
}
OLD_TABLES: dict[str, tuple[str, Json]] = {
    "fact": ("FACT_HISTORY", FACT_COLUMNS),
    "claim": ("ENTITY_CLAIMS", CLAIM_COLUMNS),
}

RENAMED = {"claim": "fact", "call": "log"}

MADE_BY_A_TURN = ("msg", "log", "flow", "epi", "turn")
MADE_BY_A_TOOL = ("fact", "doc", "task", "jot", "draft", "meet")
MADE_FROM_ITS_CALLS = ("flow", "epi")


# Statements


def old_tables(database: Database) -> dict[str, Table]:
    """Return those of format 2's two tables of statements that this database has, by their names in an export."""
    present = database.all_tables()
    tables = {}
    for name, (table_name, types) in OLD_TABLES.items():
        if database.table_name(table_name) in present:
            columns: list[Any] = [
                Column(*each) for each in {"seq": Integer, "id": ID, "user_id": NAME, **types}.items()
            ]
            tables[name] = Table(database.table_name(table_name), MetaData(), *columns)
    return tables


def old_statements(stores: StoreManager) -> Iterator[dict[str, Any]]:
    """Yield this user's rows of those tables, each as a row of today's table of facts."""
    for name, table in old_tables(stores.database).items():
        for row in stores.database.query(select(table).where(table.c.user_id == stores.user_id).order_by(table.c.seq)):
            yield as_fact_row(name, {column: row[column] for column in row if column not in ("seq", "user_id")})


def as_fact_row(table_name: str, row: Json) -> dict[str, Any]:
    """Convert a row of the table "fact" or "claim"."""
    if table_name == "fact":
        return {"subject_id": THE_USER, "part": THE_USER, "refers_to": None, **row}
    fact = fact_of(row)
    return {"id": fact.id, **row_of(fact)}


def fact_of(claim: Json) -> Fact:
    """Convert a claim. One that was outdated had lost its kind, and becomes a note that has ended."""
    subject = Subject(claim["entity_id"], claim["name"], claim["type"])
    time = check_time(claim["created_at"])
    type = "note" if claim["kind"] == "outdated" else claim["kind"]
    words = (claim["label"] or "", claim["value"] or "")
    fact = fact_about(subject, _renamed(claim["id"]), time, type, *words, claim["refers_to"])
    return replace(fact, until=time) if claim["kind"] == "outdated" else fact


def move_statements(stores: StoreManager) -> None:
    """Move this user's facts and claims into today's table. The old tables stay, empty."""
    rows = [{**row, "user_id": stores.user_id} for row in old_statements(stores)]
    stores.database.insert(stores.get_tables()["fact"], rows)
    for table in old_tables(stores.database).values():
        stores.database.execute(delete(table).where(table.c.user_id == stores.user_id))


def _renamed(id: str) -> str:
    """Return today's id for a claim, or for a tool call, which had an id apart from its entry in the log."""
    prefix, _, digits = id.partition("_")
    return f"{RENAMED[prefix]}_{digits}" if prefix in RENAMED and RECORD_ID.fullmatch(id) else id


# Links


@dataclass(frozen=True)
class Repeater:
    """A record whose origin named both what it was made from and what it only repeated."""

    id: str
    record: Any
    made_from: list[str]
    repeated: list[str]


class Upgrade:
    """Converts one user's links and trash."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._state = StateMemory(scope.stores, scope.stamps)
        c = scope.stores.get_conversational_table().c
        rows = scope.stores.database.query(select(c.id, c.seq, c.thread_id, c.role).where(c.user_id == scope.user_id))
        self._messages = {row["id"]: row for row in rows}
        self._repeaters: list[Repeater] = []

    def run(self, up_to_date: Collection[Link]) -> None:
        origins = self._scope.origins
        waiting = dict.fromkeys(link[0] for link in origins.all() if link not in up_to_date)
        for old_id, old in origins.of(waiting).items():
            id = _renamed(old_id)
            new = [origin if (old_id, origin.id) in up_to_date else self._convert(id, origin) for origin in old]
            if (id, new) != (old_id, old):
                origins.drop_records([old_id])
                for origin in new:
                    origins.add(id, origin)
        for repeater in self._repeaters:
            if repeater.id.startswith("log_"):
                self._store_quotes(repeater)
        for repeater in self._repeaters:  # only now, since a word is traced through what a tool's result quotes
            self._store_echoes(repeater)
        self._upgrade_trash()

    def _convert(self, id: str, origin: Origin) -> Origin:
        """Return an origin with only what its record was made from, and note the other sources."""
        kind = id.partition("_")[0]
        sources = [_renamed(source) for source in origin.message_ids]
        could_repeat = len(sources) > (kind != "log") and kind in MADE_BY_A_TURN + MADE_BY_A_TOOL
        record = self._scope.find_many([id] if could_repeat else []).get(id)
        request = self._request_of(record, sources, origin) if record else None
        if record is None or (request is None and kind != "log"):
            return Origin(origin.thread_id, tuple(sources))
        own = [source for source in sources if self._is_made_from(kind, source, request, sources[0])]
        if repeated := [source for source in sources if source not in own]:
            self._repeaters.append(Repeater(id, record, own, repeated))
        return Origin(origin.thread_id, tuple(own))

    def _request_of(self, record: Any, sources: list[str], origin: Origin) -> Json | None:
        """Return the row of the user's message whose turn made a record. A program's own write may have none."""
        first = next((source for source in sources if not source.startswith(("task_", "jot_"))), None)
        id = getattr(record, "metadata", {}).get("to", first)
        message = self._messages.get(id) if isinstance(id, str) else None
        if message is None or message["role"] != "user" or id in ids_in(getattr(record, "result", "")):
            return None
        ends_a_task = sources[0].startswith("task_")  # which any thread can do
        return message if ends_a_task or message["thread_id"] == origin.thread_id else None

    def _is_made_from(self, kind: str, source: str, request: Json | None, first_source: str) -> bool:
        prefix = source.partition("_")[0]
        if message := self._messages.get(source):
            if request is None or message["thread_id"] != request["thread_id"]:
                return False
            return kind in MADE_BY_A_TOOL or bool(message["seq"] >= request["seq"])
        if prefix == "log" and request and kind in MADE_FROM_ITS_CALLS:  # a call of its own turn
            return any(request["id"] in each.message_ids for each in self._scope.origins.of([source])[source])
        if prefix in ("task", "jot"):
            return (kind == "epi" and first_source.startswith("task_")) or (kind, prefix) == ("jot", "task")
        return prefix != "file" and self._scope.kind_of(source) is None  # an id from another system

    def _texts(self, ids: list[str]) -> dict[str, str]:
        return {id: self._scope.text_of(id, found) for id, found in self._scope.find_many(ids, shared=True).items()}

    def _store_quotes(self, call: Repeater) -> None:
        """Link a call to what its result quotes. That is every source but those which only its arguments repeat."""
        entry = call.record
        named = ids_in([entry.arguments, entry.result, entry.error])
        in_arguments = all_stems(text_in(entry.arguments))
        in_outcome = all_stems(text_in([entry.result, entry.error])) - in_arguments
        only_repeated = set()
        for id, text in self._texts(call.repeated).items():
            words = uncommon_stems(text)
            if id not in named and words & in_arguments and not words & in_outcome:
                only_repeated.add(id)
        self._scope.echoes.add(Echo(call.id, QUOTE, id) for id in call.repeated if id not in only_repeated)

    def _store_echoes(self, repeater: Repeater) -> None:
        """Store the echoes that a write would have today, if its prompt had shown the records that it repeats."""
        scope = self._scope
        text = scope.kinds[repeater.id.partition("_")[0]].written_in(repeater.record)
        read = self._texts([id for id in repeater.made_from if id in self._messages])
        sources = Sources(read=read, shown=self._texts(repeater.repeated))
        borrowed = scope.borrowed(text, sources)
        for id, words in words_from_prompt(text, sources).items():
            for word in words & borrowed.lost:  # its source is withheld
                borrowed.sources.setdefault(word, []).append(id)

        # A source that has been replaced, such as an old version of a file, is taken to have brought the other words.
        unread = [id for id in repeater.repeated if id not in sources.shown]
        if not any(id.startswith("doc_") for id in unread):
            unread = [id for id in unread if not id.startswith("file_")]
        remaining = uncommon_stems(text) - borrowed.sources.keys() if unread else set()
        for word in remaining - stems_in(" ".join(read.values()), remaining):
            borrowed.sources[word] = [id for id in unread if id.startswith("file_")] or unread
        scope.echoes.add(borrowed.echoes(repeater.id))

    def _upgrade_trash(self) -> None:
        items = self._state.all(TrashItems.shelf)
        for item in items:
            value = dict(item.value)
            if value["id"].startswith("claim_"):
                value["id"] = _renamed(value["id"])
                value["record"] = value["record"] and FACT.dump_python(fact_of(value["record"]), mode="json")
            if value["id"].startswith("ent_") and self._link_to_claims(item, items):
                value["record"] = None
            if value.get("withheld") == {} and value["id"].startswith(("fact_", "doc_")):  # as format 1 left it
                value["withheld"] = self._withhold([each for each in items if _is_in_history(each, item)])
            if value != item.value:
                self._state.put(item.shelf, item.name, value)

    def _link_to_claims(self, entity: State, items: list[State]) -> bool:
        """Give an entity in the trash the origins of its claims, in place of a copy of them. Says if it has any."""
        origins = self._scope.origins
        id = entity.value["id"]
        bundle = [item for item in items if item.value["bundle"] == entity.value["bundle"]]
        claims = [item for item in bundle if _subject_of(item.value["record"] or {}) == id]
        if claims:
            origins.drop_records([entity.name])
        for claim in claims:
            for origin in origins.of([claim.name])[claim.name]:
                sources = [id if each == _renamed(claim.value["id"]) else each for each in origin.message_ids]
                origins.add(entity.name, Origin(origin.thread_id, tuple(sources)))
        return bool(claims)

    def _withhold(self, items: list[State]) -> dict[str, list[str]]:
        """Take the messages that stated these records of the trash out of recall, with their answers."""
        origins = self._scope.origins
        reasons: dict[str, list[str]] = {}
        for item in items:
            sources = [id for origin in origins.of([item.name])[item.name] for id in origin.message_ids]
            stated = [id for id in sources if id in self._messages]
            answers = [id for id, _ in origins.naming(stated) if id in self._messages]
            for id in [*stated, *answers]:
                reasons.setdefault(id, []).append(item.value["id"])
        Forgetting(self._scope).withhold(reasons)
        return reasons


def _subject_of(copy: Json) -> str | None:
    """Return the id of the entity that a claim is about, whether or not it has been converted."""
    return copy.get("entity_id") or (copy.get("subject") or {}).get("id")


def _is_in_history(item: State, first: State) -> bool:
    """Say whether an item of the trash is a bundle's first, or an earlier version of that fact."""
    key = (first.value["record"] or {}).get("key")
    has_its_key = key is not None and (item.value["record"] or {}).get("key") == key
    return item.name == first.name or (item.value["bundle"] == first.name and has_its_key)
