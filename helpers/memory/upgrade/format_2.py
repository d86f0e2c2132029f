"""From format 2 to format 3.

Format 2 kept what was known of entities apart from facts, as claims. It also counted whatever an answer repeated among
its sources, so that forgetting that record deleted the answer. Claims become facts, and those sources become echoes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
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
from ..origins import Origin, ids_in
from ..scope import Scope
from ..state import StateMemory
from ..trash import TrashItems
from ..words import stems_in, uncommon_stems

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

MADE_BY_A_TURN = ("msg", "log", "flow", "epi", "turn")
MADE_BY_A_TOOL = ("fact", "doc", "task", "jot", "draft", "meet")
MADE_FROM_ITS_CALLS = ("flow", "epi")


# Statements


def old_tables(database: Database) -> dict[str, Table]:
    """Return those of format 2's two tables of statements that this database has, by their names in an export."""
    present = {name.upper() for name in database.all_tables()}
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
    return f"fact_{id.removeprefix('claim_')}" if id.startswith("claim_") else id


# Links


class Upgrade:
    """Converts one user's links and trash."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._state = StateMemory(scope.stores, scope.stamps)
        c = scope.stores.get_conversational_table().c
        rows = scope.stores.database.query(select(c.id, c.seq, c.thread_id, c.role).where(c.user_id == scope.user_id))
        self._messages = {row["id"]: row for row in rows}

    def run(self) -> None:
        scope = self._scope
        c = scope.stores.get_tables()["origin"].c
        linked = scope.stores.database.query(select(c.record_id).distinct().where(c.user_id == scope.user_id))
        for old_id, origins in scope.origins.of(row["record_id"] for row in linked).items():
            id = _renamed(old_id)
            converted = [self._convert(id, origin) for origin in origins]
            if (id, converted) != (old_id, origins):
                scope.origins.drop_records([old_id])
                for origin in converted:
                    scope.origins.add(id, origin)
        self._upgrade_trash()

    def _convert(self, id: str, origin: Origin) -> Origin:
        """Return an origin with only what its record was made from. The other sources are stored as echoes."""
        kind = id.partition("_")[0]
        sources = [_renamed(source) for source in origin.message_ids]
        if kind in (*MADE_FROM_ITS_CALLS, "bin"):
            sources = [
                source.replace("call_", "log_", 1) if source.startswith("call_") else source for source in sources
            ]
        could_echo = len(sources) > (kind != "log") and kind in MADE_BY_A_TURN + MADE_BY_A_TOOL
        record = self._scope.find_many([id] if could_echo else []).get(id)
        request_id = self._request_of(record, sources, origin) if record else None
        if record is None or (request_id is None and kind != "log"):
            return Origin(origin.thread_id, tuple(sources))
        own = [source for source in sources if self._is_made_from(kind, source, request_id)]
        self._store_echoes(id, record, own, [source for source in sources if source not in own])
        return Origin(origin.thread_id, tuple(own))

    def _request_of(self, record: Any, sources: list[str], origin: Origin) -> str | None:
        """Return the user's message whose turn made a record. A program's own write may have none."""
        id = getattr(record, "metadata", {}).get("to", sources[0])
        message = self._messages.get(id) if isinstance(id, str) else None
        is_a_request = message and (message["thread_id"], message["role"]) == (origin.thread_id, "user")
        return id if is_a_request and id not in ids_in(getattr(record, "result", "")) else None

    def _is_made_from(self, kind: str, source: str, request_id: str | None) -> bool:
        prefix = source.partition("_")[0]
        if message := self._messages.get(source):
            request = self._messages.get(request_id)
            in_its_thread = request is not None and message["thread_id"] == request["thread_id"]
            return in_its_thread and (kind in MADE_BY_A_TOOL or message["seq"] >= self._messages[request_id]["seq"])
        if prefix == "log":
            return kind in MADE_FROM_ITS_CALLS
        if prefix in ("task", "jot"):
            return kind == "epi" or (kind, prefix) == ("jot", "task")
        return prefix not in ("file", "call") and self._scope.kind_of(source) is None  # an id from another system

    def _store_echoes(self, id: str, record: Any, own: list[str], others: list[str]) -> None:
        """A source that cannot be read, such as one in a shared scope, is taken to have brought the remaining words."""
        scope = self._scope
        others = [source.replace("call_", "log_", 1) if source.startswith("call_") else source for source in others]
        texts = {source: scope.text_of(source, found) for source, found in scope.find_many([*own, *others]).items()}
        words = uncommon_stems(scope.kinds[id.partition("_")[0]].written_in(record)) if others else set()
        words -= stems_in(" ".join(texts.get(source, "") for source in own if source.startswith("msg_")), words)
        brought = {source: stems_in(texts[source], words) for source in others if source in texts}
        remaining = words.difference(*brought.values())
        has_unknown_passage = any(source.startswith("doc_") and source not in texts for source in others)
        for source in others:
            if source not in texts and (has_unknown_passage or not source.startswith("file_")):
                brought[source] = remaining
        echoes = [Echo(id, word, source) for source, its_words in brought.items() for word in its_words]
        quoted = others if id.startswith("log_") else []
        scope.echoes.add([*echoes, *(Echo(id, QUOTE, source) for source in quoted)])

    def _upgrade_trash(self) -> None:
        for item in self._state.all(TrashItems.shelf):
            value = dict(item.value)
            if value["id"].startswith("claim_"):
                value["id"] = _renamed(value["id"])
                value["record"] = value["record"] and FACT.dump_python(fact_of(value["record"]), mode="json")
            if value.get("withheld") == {} and value["id"].startswith(("fact_", "doc_")):
                value["withheld"] = self._withhold(item.name, value["id"])  # which format 1 did not do
            if value != item.value:
                self._state.put(item.shelf, item.name, value)

    def _withhold(self, item_id: str, record_id: str) -> dict[str, list[str]]:
        """Take the messages that stated a record in the trash out of recall, with their answers."""
        origins = self._scope.origins
        stated = [id for origin in origins.of([item_id])[item_id] for id in origin.message_ids if id in self._messages]
        answers = [id for id, _ in origins.naming(stated) if id in self._messages]
        reasons = {id: [record_id] for id in [*stated, *answers]}
        Forgetting(self._scope).withhold(reasons)
        return reasons
