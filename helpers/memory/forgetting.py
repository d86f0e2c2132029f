"""Forgetting, in one transaction. It has two rules.

1. Only structure deletes. A record goes if it was named, or was made only from what goes: see `origins.py`.
2. An echo loses its words, and stays: see `echoes.py`.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import delete, select

from ..stores.tables import batches
from .echoes import QUOTE, Echo
from .origins import Link, Origin
from .scope import Scope
from .words import stems_in, uncommon_stems

logger = logging.getLogger(__name__)

# By record, the words that it no longer brings. None stands for all. With QUOTE, it must not be quoted any more.
Lost = Mapping[str, Collection[str] | None]


@dataclass
class DeletionPlan:
    """What one act of forgetting will do."""

    ids: dict[str, None] = field(default_factory=dict)  # the records that go, each after its sources
    ended: dict[str, list[Origin]] = field(default_factory=lambda: defaultdict(list))  # origins, by their record
    # The messages that stay but are no longer recalled, each with the ids of the forgotten facts that it stated.
    withheld: dict[str, list[str]] = field(default_factory=dict)
    struck: dict[str, set[str]] = field(default_factory=dict)  # the records that stay, and the words that each loses
    echoes: set[Echo] = field(default_factory=set)  # those whose source no longer brings the word
    lost: dict[str, set[str] | None] = field(default_factory=dict)  # what those sources no longer bring
    spare: Collection[str] = ()  # the prefixes of kinds that are left alone

    def spares(self, id: str) -> bool:
        """Say whether a record is of a kind that is left alone."""
        return id.partition("_")[0] in self.spare


class Forgetting:
    """Plans and carries out every deletion. Its cost follows what it removes, because the links are indexed."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def forget(self, ids: Iterable[str] = (), thread_id: str | None = None, *, sources: bool = False) -> list[str]:
        """Erase records, or a thread, with all that came only from them. Returns the ids of what went."""
        with self.erasing():
            return self.carry_out(self.plan(ids, thread_id, sources=sources))

    def forget_thread(self, thread_id: str) -> int:
        """Erase a thread, and the values that programs keep for it. Returns how many records went."""
        stores = self._scope.stores
        state = stores.get_state_table()
        with self.erasing():
            removed = self.carry_out(self.plan(thread_id=thread_id))
            values = delete(state).where(state.c.user_id == stores.user_id, state.c.thread_id == thread_id)
            return len(removed) + stores.database.execute(values)

    def forget_user(self) -> int:
        """Empty every table and store for this user. Returns how many records went."""
        stores = self._scope.stores
        with self.erasing():
            self._reach_readers(dict.fromkeys(self._all_shared_ids()))
            stores.get_conversation_index().clear()  # copies, which are not counted
            removed = sum(store.clear() for store in stores.get_all_vector_stores().values())
            for name, table in stores.get_tables().items():
                rows = stores.database.execute(delete(table).where(table.c.user_id == stores.user_id))
                removed += rows if name in ("conversation", "tool_log", "state") else 0
            logger.info("User %r was forgotten: %d records", stores.user_id, removed)
            return removed

    def edit(self, id: str, new: Any) -> None:
        """Replace a record. What was made from its old words goes, and so do the echoes of those that it drops."""
        scope = self._scope
        with self.erasing():
            [(kind, _)] = scope.by_kind([id])
            self.carry_out(self.plan_edit(id, kind.text_of(new)))
            scope.save(kind, [new])

    def delete(self, ids: Sequence[str]) -> list[str]:
        """Delete these records alone. What was made from them can still be reached through their sources."""
        scope = self._scope
        with scope.stores.transaction():
            attached = [id for kind in scope.kinds.values() for id in kind.attached_to(ids)]
            scope.origins.drop((id, Origin().id) for id in ids)
            return self._remove([*ids, *attached])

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
        scope = self._scope
        plan = DeletionPlan(spare=spare)
        named = list(ids)
        named += [part for kind, its_ids in scope.by_kind(named) for part in kind.parts_of(its_ids)]
        statements = self._statements(named)
        if sources:
            named += [message_id for message_id, _, _ in statements]
        if thread_id is not None:
            named += [id for kind in scope.kinds.values() for id in kind.in_thread(thread_id)]
        self._follow(plan, named, [] if thread_id is None else scope.origins.in_thread(thread_id))
        for message_id, record_id, text in statements:
            self._withhold(plan, message_id, record_id, uncommon_stems(text))
        return self._finish(plan, {})

    def plan_edit(self, id: str, new_text: str = "") -> DeletionPlan:
        """Work out what giving a record these new words takes with it. Nothing is changed."""
        echoed = {echo.word for echo in self._echoes_anywhere(id)}
        return self._plan_from({id: echoed - stems_in(new_text, echoed)})

    def _plan_from(self, lost: Lost) -> DeletionPlan:
        """Plan for records that stay, or that are in another scope, and that have lost these words."""
        plan = DeletionPlan()
        self._follow(plan, [], self._scope.origins.naming(lost))
        return self._finish(plan, lost)

    def _finish(self, plan: DeletionPlan, lost: Lost) -> DeletionPlan:
        """Add the records that are left with no part, and then the echoes of all that goes."""
        emptied = [id for kind in self._scope.kinds.values() for id in kind.emptied_by(plan.ids)]
        self._follow(plan, emptied, [])
        self._strike(plan, {**lost, **dict.fromkeys(plan.ids)})
        return plan

    # Rule 1

    def _follow(self, plan: DeletionPlan, ids: Sequence[str], links: Sequence[Link]) -> None:
        """Add these records to the plan and end these origins, and then the origins that name them, and so on."""
        while ids or links:
            plan.ids.update(dict.fromkeys(ids))
            attached = [id for kind in self._scope.kinds.values() for id in kind.attached_to(ids) if id not in plan.ids]
            links = [*links, *self._scope.origins.naming(ids)]
            ids = attached + self._end(plan, [link for link in links if not plan.spares(link[0])])
            links = []

    def _end(self, plan: DeletionPlan, links: Sequence[Link]) -> list[str]:
        """End these origins, and return the ids of the records that have no other."""
        ending = set(links)
        orphans = []
        for id, origins in self._scope.origins.of(dict.fromkeys(id for id, _ in links)).items():
            ended = {origin.id for origin in plan.ended[id]}
            plan.ended[id] = [origin for origin in origins if origin.id in ended or (id, origin.id) in ending]
            if len(plan.ended[id]) == len(origins) and id not in plan.ids:
                orphans.append(id)
        return orphans

    def _statements(self, ids: Sequence[str]) -> list[tuple[str, str, str]]:
        """Return each message that one of these records restates, with the record's id and its text."""
        texts: dict[str, str] = {}
        for kind, its_ids in self._scope.by_kind(ids):
            records = kind.find_many(its_ids).items()
            texts |= {id: kind.text_of(record) for id, record in records if kind.is_statement(record)}
        return [
            (source_id, id, texts[id])
            for id, origins in self._scope.origins.of(texts).items()
            for origin in origins
            for source_id in origin.message_ids
            if source_id.startswith("msg_")
        ]

    def _withhold(self, plan: DeletionPlan, message_id: str, record_id: str, words: set[str]) -> None:
        """Take a message that stated a forgotten record out of recall, and deal with all else that was made from it."""
        scope = self._scope
        if message_id in plan.ids or record_id in plan.withheld.get(message_id, ()):
            return
        plan.withheld.setdefault(message_id, []).append(record_id)
        links = [link for link in scope.origins.naming([message_id]) if not plan.spares(link[0])]
        naming_it = {echo.record_id for echo in scope.echoes.naming([record_id]) if echo.word == QUOTE}
        going = set()
        losing = {}
        for kind, ids in scope.by_kind(id for id, _ in links):
            for id, record in kind.find_many(ids).items():
                if id.startswith("msg_"):  # its answer
                    self._withhold(plan, id, record_id, words)
                elif kind.retells_messages or id in naming_it:  # its workflow, say, or the call that stored the record
                    going.add(id)
                elif not (kind is scope.kind_of(record_id) and kind.is_statement(record)):  # another fact stays whole
                    losing[id] = words
        self._follow(plan, [], [link for link in links if link[0] in going])
        self._strike(plan, {message_id: words | {QUOTE}, **self._take(plan, losing)})

    # Rule 2

    def _strike(self, plan: DeletionPlan, lost: Lost) -> None:
        """Strike the words that only these records brought from their echoes, and then from the echoes of those."""
        while lost:
            for id, words in lost.items():
                known = plan.lost.get(id, set())
                plan.lost[id] = None if words is None or known is None else known | set(words)
            lost = self._take(plan, self._losers(plan, lost))

    def _losers(self, plan: DeletionPlan, lost: Lost) -> dict[str, set[str]]:
        """End the echoes of these words. Returns the records that have lost a word's last source, with those words."""
        scope = self._scope
        echoes = [echo for echo in scope.echoes.naming(lost) if not plan.spares(echo.record_id)]
        ended = [echo for echo in echoes if (words := lost[echo.source_id]) is None or echo.word in words]
        plan.echoes.update(ended)
        others = scope.echoes.of({echo.record_id for echo in ended} - plan.ids.keys())
        still_brought = {(echo.record_id, echo.word) for echo in others if echo not in plan.echoes}
        losing: dict[str, set[str]] = defaultdict(set)
        for id, word, _ in ended:
            if word == QUOTE or (id, word) not in still_brought:
                losing[id].add(word)

        # A tool's result has the words of what it quotes, and a summary has those of the answers that it covers.
        copies = [(id, source_id) for id, word, source_id in echoes if word == QUOTE]
        for source_id in lost.keys() & plan.struck.keys():
            copies += [(id, source_id) for id, _ in scope.origins.naming([source_id])]
        for id, source_id in copies:
            losing[id] |= set(lost[source_id] or ()) - {QUOTE}
        return losing

    def _take(self, plan: DeletionPlan, losing: Mapping[str, set[str]]) -> dict[str, set[str]]:
        """Add to the plan that these records lose these words. Returns the words that each has, and had not lost."""
        taken = {}
        staying = [id for id in losing if id not in plan.ids and not plan.spares(id)]
        records = self._scope.find_many(staying)
        for id in staying:
            words = losing[id] - plan.struck.get(id, set())
            if id in records:  # one that was deleted alone still passes the words on to its own echoes
                words &= {QUOTE} | stems_in(self._scope.text_of(id, records[id]), words)
            if words:
                plan.struck.setdefault(id, set()).update(words)
                taken[id] = words
        return taken

    # Carrying it out

    def carry_out(self, plan: DeletionPlan) -> list[str]:
        """Do what the plan says, in the caller's transaction. Returns the ids of the records that went."""
        scope = self._scope
        removed = self._remove(plan.ids)
        self.strike({id: words for id, words in plan.struck.items() if id not in plan.ids})
        self.withhold(plan.withheld)
        scope.unlink(plan.ids)
        scope.origins.drop((id, each.id) for id, ended in plan.ended.items() if id not in plan.ids for each in ended)
        left_over = [echo for echo in scope.echoes.of(plan.struck) if echo.word in plan.struck[echo.record_id]]
        scope.echoes.drop(echo for echo in {*plan.echoes, *left_over} if echo.record_id not in plan.ids)
        self._reach_readers(plan.lost)
        if removed or plan.struck:
            logger.info("User %r forgot: %s. Words were struck from: %s", scope.user_id, removed, list(plan.struck))
        return removed

    def strike(self, words: Mapping[str, Collection[str]]) -> None:
        """Store these records without these words."""
        for kind, ids in self._scope.by_kind(words):
            for id in ids:  # one at a time, because storing one can change another, as a note changes its task
                for record in kind.find_many([id]).values():
                    if struck := kind.without(record, words[id]):
                        self._scope.save(kind, [struck])
                    else:
                        self.delete([id])

    def withhold(self, reasons: Mapping[str, Sequence[str]], undo: bool = False) -> None:
        """Keep messages out of every prompt and search. `reasons` has the ids of the records that each stated."""
        for kind, ids in self._scope.by_kind(reasons):
            messages = kind.find_many(ids).values()
            self._scope.save(kind, [message.withheld_for(reasons[message.id], undo) for message in messages])

    def _remove(self, ids: Iterable[str]) -> list[str]:
        removed = [id for kind, its_ids in self._scope.by_kind(ids) for id in kind.remove(its_ids)]
        return list(dict.fromkeys(removed))

    # Shared scopes

    def _reach_readers(self, lost: Lost) -> None:
        """Apply both rules in the memory of each user who has read these shared records, and has no copy of them."""
        for reader in self.readers(lost):
            own = reader.find_many(lost)
            forgetting = Forgetting(reader)
            forgetting.carry_out(forgetting._plan_from({id: words for id, words in lost.items() if id not in own}))

    def _all_shared_ids(self) -> list[str]:
        """Return every id by which a reader can know a record of this scope."""
        kinds = [kind for kind in self._scope.kinds.values() if kind.is_shared and self._scope.is_shared]
        return [id for kind in kinds for id in kind.all_ids()]

    def _echoes_anywhere(self, id: str) -> list[Echo]:
        return [echo for scope in [self._scope, *self.readers([id])] for echo in scope.echoes.naming([id])]

    def readers(self, ids: Collection[str]) -> list[Scope]:
        """Open the scope of each user who has a link to one of these records. Only a shared scope has any."""
        stores = self._scope.stores
        user_ids = set()
        for name in ("origin", "echo") if self._scope.is_shared else ():
            c = stores.get_tables()[name].c
            for batch in batches(ids):
                rows = stores.database.query(select(c.user_id).distinct().where(c.source_id.in_(batch)))
                user_ids |= {row["user_id"] for row in rows}
        readers = map(self._scope.open_other, sorted(user_ids))
        return [reader for reader in readers if not reader.is_shared]

    # Traces

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """Run the block as one transaction, and then erase the traces of what it deleted.

        If the process dies between the two, the next forgetting or the next opening finishes the work.
        """
        stores = self._scope.stores
        with stores.transaction():
            unit = stores.database.joined_unit(write=True)
            if unit and stores.erase_traces not in unit.after_commit:  # once, however many forgettings it holds
                stores.format.begin_erasure()
                unit.after_commit.append(stores.erase_traces)
            yield
