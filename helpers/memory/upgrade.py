"""Bringing a database of format 1 up to format 2. Nobody needs to read this to understand the rest.

Each step takes one transaction for each user, and is harmless to repeat. So an upgrade that is killed goes on at the
next opening.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from sqlalchemy import delete, select

from ..checks import check_time
from ..stores.format import FORMAT_VERSION
from ..stores.manager import StoreManager
from .claims import Claim, claim_id, name_id
from .origins import Origin, ids_in

if TYPE_CHECKING:
    from .manager import MemoryManager

_upgrading = threading.local()


def upgrade_database(memory: "MemoryManager") -> None:
    """Run, for every user, the steps of `memory.UPGRADES` that this database has not had."""
    stores = memory.stores
    if stores.format.stamp["version"] < FORMAT_VERSION:
        stores.format.amend(version=FORMAT_VERSION, upgraded=[])  # first, so that an older package keeps out
    done = stores.format.stamp.get("upgraded", memory.UPGRADES)
    waiting = [name for name in memory.UPGRADES if name not in done]
    if not waiting or getattr(_upgrading, "is_running", False):
        return
    _upgrading.is_running = True  # opening each user's memory leads here again
    try:
        stores.database.rebuild_keyword_terms(list(stores.get_all_vector_stores()))
        for user_id in sorted(users_of(stores)):
            upgrade_user(type(memory)(stores.for_user(user_id)))
        stores.format.amend(upgraded=[*done, *waiting])
    finally:
        _upgrading.is_running = False


def upgrade_user(memory: "MemoryManager") -> None:
    """Convert whatever this user has in format 1."""
    with memory.stores.transaction():
        for step in memory.UPGRADES.values():
            step(memory)


def users_of(stores: StoreManager) -> set[str]:
    """Return the id of every user who has anything in the database."""
    database = stores.database
    rows = [row for table in stores.get_tables().values() for row in database.query(select(table.c.user_id).distinct())]
    with_vectors = [user for name in stores.get_all_vector_stores() for user in database.vector_users(name)]
    return {row["user_id"] for row in rows}.union(with_vectors)


def take_shelf(memory: "MemoryManager", shelf: str) -> list[dict[str, Any]]:
    """Remove a shelf of the state table, and return its rows."""
    state = memory.stores.get_state_table()
    chosen = (state.c.user_id == memory.user_id, state.c.shelf == shelf)
    rows = memory.stores.database.query(select(state).where(*chosen).order_by(state.c.seq))
    memory.stores.database.execute(delete(state).where(*chosen))
    return rows


def old_origin(stored: Mapping[str, Any]) -> Origin:
    """Read an origin as format 1 kept it."""
    return Origin(stored["thread_id"], tuple(stored["message_ids"]))


def add_missing_origins(memory: "MemoryManager", origins: Iterable[tuple[str, Origin]]) -> None:
    """Store origins for the records that have none yet."""
    new = {(id, origin.id): (id, origin) for id, origin in origins}
    known = {id for id, its in memory.origins.of({id for id, _ in new}).items() if its}
    memory.origins.insert(pair for pair in new.values() if pair[0] not in known)


def old_claims(profile: Mapping[str, Any]) -> Iterator[tuple[Claim, list[Origin]]]:
    """Yield the claims of an entity as format 1 kept it, each with its origins."""
    for old in profile["claims"]:
        refers_to = name_id(old["value"]) if old["kind"] in ("alias", "to", "from") else None
        statement = (old["kind"], old["label"], old["value"], refers_to)
        id = claim_id(profile["id"], *statement)
        time = check_time(profile["updated_at"])
        claim = Claim(id, profile["id"], profile["name"], profile["type"], *statement, time)
        yield claim, [old_origin(origin) for origin in old["origins"]]


def upgrade_core(memory: "MemoryManager") -> None:
    """Move entities' claims into their table, and gather every link between records in the table of origins."""
    _upgrade_entities(memory)
    noted = {row["name"]: old_origin(row["value"]) for row in take_shelf(memory, "origin")}
    covered = defaultdict(list)
    answer_to = {}
    for message in memory.conversation.all():
        covered[message.summary_id].append(message.id)
        if isinstance(request_id := message.metadata.get("to"), str) and request_id.startswith("msg_"):
            noted[message.id] = Origin(message.thread_id, (request_id[:255],))
            answer_to[request_id] = message.id
    for id, origin in noted.items():
        if id.startswith(("epi_", "flow_")):  # it has the answer's words, and named only the request
            noted[id] = origin.with_sources(answer_to[each] for each in origin.message_ids if each in answer_to)
    for summary in memory.summaries.all():
        if summary.message_count and not covered[summary.id]:  # a crash left it, and it was never shown
            memory.summaries.remove([summary.id])
        else:
            noted[summary.id] = Origin(summary.thread_id, tuple(covered[summary.id]))
    for workflow in memory.workflows.all():
        noted.setdefault(workflow.id, Origin(workflow.thread_id))
    for entry in memory.tool_log.all():
        quoted = ids_in([entry.arguments, entry.result, entry.error])
        behind_summaries = [message_id for id in quoted for message_id in covered.get(id, ())]
        origin = noted.get(entry.id, Origin(entry.thread_id))
        noted[entry.id] = origin.with_sources([*memory.cited_as(quoted), *quoted, *behind_summaries])
    add_missing_origins(memory, noted.items())


def _upgrade_entities(memory: "MemoryManager") -> None:
    for row in take_shelf(memory, "entity"):
        if memory.claims.shown(row["name"]):  # an import leaves an entity that is already here as it is
            continue
        claims = list(old_claims(row["value"]))
        memory.claims.add([claim for claim, _ in claims], [])
        add_missing_origins(memory, ((claim.id, origin) for claim, origins in claims for origin in origins))
        if not claims:  # a crash left its description
            memory.entities.store.delete([row["name"]])
