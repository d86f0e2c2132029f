"""Forgetting: follow the origins to all that was made from a record, delete it in one transaction, erase the traces."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy import delete, select

from ..errors import InvalidInputError
from .adding import ADDED
from .base import Statement, VectorMemory
from .origins import Link, Origin, repeats, words_of

if TYPE_CHECKING:
    from .manager import MemoryManager

USE_THE_PACKAGE = "Open this database with the whole package, which has the add-ons. Nothing was forgotten."


@dataclass
class DeletionPlan:
    """What one act of forgetting will do."""

    ids: dict[str, None] = field(default_factory=dict)  # the records that go, each after its sources
    ended: dict[str, list[Origin]] = field(default_factory=lambda: defaultdict(list))  # origins, by their record
    # The messages that stay but are no longer recalled, each with the ids of the forgotten facts that it stated.
    withheld: dict[str, list[str]] = field(default_factory=dict)
    spare: Collection[str] = ()  # the prefixes of kinds that are left alone

    def spares(self, id: str) -> bool:
        """Say whether a record is of a kind that is left alone."""
        return id.partition("_")[0] in self.spare


class Forgetting:
    """Plans and carries out every deletion. Its cost follows what it removes, because origins are indexed."""

    def __init__(self, memory: "MemoryManager") -> None:
        self._memory = memory

    def forget(self, ids: Iterable[str] = (), thread_id: str | None = None, *, sources: bool = False) -> list[str]:
        """Erase records, or a thread, with all that came only from them. Returns the ids of what went."""
        with self.erasing():
            return self.carry_out(self.plan(ids, thread_id, sources=sources))

    def forget_thread(self, thread_id: str) -> int:
        """Erase a thread, and the values that add-ons or programs keep for it. Returns how many records went."""
        stores = self._memory.stores
        state = stores.get_state_table()
        with self.erasing():
            removed = self.carry_out(self.plan(thread_id=thread_id))
            values = delete(state).where(state.c.user_id == stores.user_id, state.c.thread_id == thread_id)
            return len(removed) + stores.database.execute(values)

    def forget_user(self) -> int:
        """Empty every table and store of the format for this user. Returns how many records went."""
        stores = self._memory.stores
        with self.erasing():
            if self._memory.is_shared_scope:
                kinds = [kind for kind in self._memory.kinds if kind.is_shared and isinstance(kind, VectorMemory)]
                ids = [str(document.id) for kind in kinds for document in kind.store.documents()]
                self._reach_readers(self._memory.cited_as(ids))
            stores.get_conversation_index().clear()  # copies, which are not counted
            removed = sum(store.clear() for store in stores.get_all_vector_stores().values())
            for name, table in stores.get_tables().items():
                rows = stores.database.execute(delete(table).where(table.c.user_id == stores.user_id))
                removed += rows if name in ("conversation", "tool_log", "state") else 0
            return removed

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """Run the block as one transaction, and then erase the traces of what it deleted.

        If the process dies between the two, the next forgetting or the next opening finishes the work.
        """
        stores = self._memory.stores
        with stores.transaction():
            unit = stores.database.joined_unit(write=True)
            if unit and self.erase_traces not in unit.after_commit:  # once, however many forgettings it holds
                stores.format.begin_erasure()
                unit.after_commit.append(self.erase_traces)
            yield

    def erase_traces(self) -> None:
        """Remove what deleted records have left in this process and in the database's files."""
        self._memory.stores.embeddings.forget_queries()
        self._memory.stores.format.finish_erasures()

    # What has to go

    def plan(
        self,
        ids: Iterable[str] = (),
        thread_id: str | None = None,
        *,
        sources: bool = False,
        spare: Collection[str] = (),
    ) -> DeletionPlan:
        """Work out what forgetting these records, or this thread, takes with it. Nothing is changed.

        A message that stated a forgotten fact is withheld from recall. With `sources`, it is erased.
        """
        memory = self._memory
        plan = DeletionPlan(spare=spare)
        named = list(ids)
        named += [part for kind, its_ids in memory.by_kind(named) for part in kind.parts_of(its_ids)]
        statements = [each for kind, its_ids in memory.by_kind(named) for each in kind.stated_in(its_ids)]
        if sources:
            named += [statement.message_id for statement in statements]
        if thread_id is not None:
            named += [id for kind in memory.kinds for id in kind.in_thread(thread_id)]
        self._follow(plan, named, [] if thread_id is None else memory.origins.in_thread(thread_id))
        while statements:
            statement = statements.pop()
            is_withheld = statement.record_id in plan.withheld.get(statement.message_id, ())
            if statement.message_id not in plan.ids and not is_withheld:
                statements += self._withhold(plan, statement)
        return plan

    def _follow(self, plan: DeletionPlan, ids: Sequence[str], links: Sequence[Link]) -> None:
        """Add these records to the plan and end these origins, and then the origins that name them, and so on."""
        while ids or links:
            plan.ids.update(dict.fromkeys(ids))
            attached = [id for kind in self._memory.kinds for id in kind.attached_to(ids) if id not in plan.ids]
            links = [*links, *self._memory.origins.naming(ids)]
            ids = attached + self._end(plan, [link for link in links if not plan.spares(link[0])])
            links = []

    def _end(self, plan: DeletionPlan, links: Sequence[Link]) -> list[str]:
        """End these origins, and return the ids of the records that have no other."""
        ending = set(links)
        orphans = []
        for id, origins in self._memory.origins.of(dict.fromkeys(id for id, _ in links)).items():
            ended = {origin.id for origin in plan.ended[id]}
            plan.ended[id] = [origin for origin in origins if origin.id in ended or (id, origin.id) in ending]
            if len(plan.ended[id]) == len(origins) and id not in plan.ids:
                orphans.append(id)
        return orphans

    def _withhold(self, plan: DeletionPlan, statement: Statement) -> list[Statement]:
        """Take a message out of recall, and end what was made from it and repeats the fact.

        Returns the answers that were made from it, which have to be withheld in their turn.
        """
        memory = self._memory
        plan.withheld.setdefault(statement.message_id, []).append(statement.record_id)
        links = memory.origins.naming([statement.message_id])
        derived = memory.find_many(id for id, _ in links if id not in plan.ids)
        spared = (memory.conversation, memory.kind_of(statement.record_id))  # another fact of that message stays
        others = {id: record for id, record in derived.items() if memory.kind_of(id) not in spared}
        copies = {id for id, record in others.items() if repeats(statement.text, words_of(record))}
        copies |= {id for id in others if memory.kind_of(id) is memory.summaries}
        self._follow(plan, [], [link for link in links if link[0] in copies])
        return [statement._replace(message_id=id) for id in derived if memory.kind_of(id) is memory.conversation]

    # Removing it

    def carry_out(self, plan: DeletionPlan) -> list[str]:
        """Do what the plan says, in the caller's transaction. Returns the ids of the records that went."""
        memory = self._memory
        self._check_all_kinds_are_known(plan)
        removed = self._remove(plan.ids)
        memory.conversation.withhold(plan.withheld)
        memory.origins.drop_records(plan.ids)
        memory.origins.drop((id, each.id) for id, ended in plan.ended.items() if id not in plan.ids for each in ended)
        if memory.is_shared_scope:
            self._reach_readers(list(plan.ids))
        return removed

    def forget_derived(self, ids: Sequence[str], *, keep_messages: bool = False) -> None:
        """Erase what was made from these records, which stay. An edit calls this, in its own transaction."""
        plan = DeletionPlan(spare=[self._memory.conversation.prefix] if keep_messages else [])
        self._follow(plan, [], self._memory.origins.naming(ids))
        self.carry_out(plan)
        if self._memory.is_shared_scope:
            self._reach_readers(ids, keep_messages=keep_messages)

    def delete(self, ids: Sequence[str]) -> list[str]:
        """Delete these records alone. What was made from them can still be reached through their sources."""
        with self._memory.stores.transaction():
            attached = [id for kind in self._memory.kinds for id in kind.attached_to(ids)]
            self._memory.origins.drop((id, Origin().id) for id in ids)
            return self._remove([*ids, *attached])

    def _remove(self, ids: Iterable[str]) -> list[str]:
        removed = [id for kind, its_ids in self._memory.by_kind(ids) for id in kind.remove(its_ids)]
        return list(dict.fromkeys(removed))

    def _reach_readers(self, ids: Sequence[str], *, keep_messages: bool = False) -> None:
        """Erase what quotes these shared records in their readers' memories, unless a reader has its own copy."""
        for user_id in sorted(self._memory.origins.users_naming(ids) - {self._memory.user_id}):
            reader = type(self._memory)(self._memory.stores.for_user(user_id))
            own = reader.find_many(ids)
            if not reader.is_shared_scope:
                reader.forgetting.forget_derived([id for id in ids if id not in own], keep_messages=keep_messages)

    def _check_all_kinds_are_known(self, plan: DeletionPlan) -> None:
        """A copy of the core alone cannot delete an add-on's records, and must not seem to have done so."""
        stores = self._memory.stores
        if unknown := [id for id in plan.ids if not self._memory.can_remove(id)]:
            raise InvalidInputError(f"{unknown[0]} would have to go, and its kind is unknown. {USE_THE_PACKAGE}")
        if stores.format.stamp.get("upgraded") == ["core"]:
            state = stores.get_state_table()
            older = select(state.c.shelf).where(state.c.user_id == stores.user_id, state.c.shelf != ADDED)
            if stores.database.query(older.limit(1)):
                raise InvalidInputError(f"This user has records of an older format. {USE_THE_PACKAGE}")
