"""What is known of entities, as separate claims. Each has its own origins, so each can be forgotten alone."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import select, union_all

from ..stamps import content_id
from ..stores.tables import batches
from ..text import wording
from .base import TableMemory

NEWEST_SHOWN = 5  # notes, and relations, in an entity's description. Older ones stay in the table.

# A "mention" says only that the entity exists. A relation is a "to" claim at one end and a "from" claim at the other.
# An "outdated" claim repeated a fact that has since been corrected, and is no longer shown.
ClaimKind = Literal["mention", "note", "alias", "attribute", "to", "from", "outdated"]


@dataclass(frozen=True)
class Claim:
    """One thing that was said of an entity."""

    id: str
    entity_id: str
    name: str  # the entity's
    type: str  # the entity's
    kind: ClaimKind
    label: str  # an attribute's name, or a relation's
    value: str
    refers_to: str | None  # the id of an alias, or of the entity at a relation's other end
    created_at: datetime


def claim_id(entity_id: str, kind: str, label: str, value: str, refers_to: str | None) -> str:
    """Return the id that two claims share if one only repeats the other."""
    if kind == "note":  # an opening "is a" does not count
        value = re.sub(r"^(is )?((a|an|the) )?", "", wording(value))
    return content_id("claim", entity_id, kind, folded(label), refers_to or value)


def folded(name: str) -> str:
    """Return a name without its case and its odd spacing, for comparing it with others."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_id(name: str, *type: str) -> str:
    """Return the id of the first entity with this name. With a type, it is that of a later namesake."""
    return content_id("ent", folded(name), *type)


class ClaimMemory(TableMemory[Claim]):
    """The table of claims. Adding one costs the same however many its entity has."""

    name = "claim"
    prefix = "claim"
    record_type = Claim
    is_shared = True  # like their entities

    def of(self, entity_ids: Collection[str]) -> list[Claim]:
        """Return every claim about these entities, oldest first."""
        return [claim for batch in batches(entity_ids) for claim in self._records(self.table.c.entity_id.in_(batch))]

    def shown(self, entity_id: str) -> list[Claim]:
        """Return the claims that an entity's description needs: its aliases, its attributes, and the newest others."""
        c = self.table.c
        limits = {"alias": None, "attribute": None, "note": NEWEST_SHOWN, "to": NEWEST_SHOWN, "from": 1, "mention": 1}
        limits["outdated"] = 1  # so that an entity with no other claim stays
        parts = []
        for kind, limit in limits.items():
            newest = select(c.seq).where(self._mine(c.entity_id == entity_id, c.kind == kind))
            parts.append(select(newest.order_by(c.seq.desc()).limit(limit).subquery()))
        rows = self._database.query(select(self.table).where(c.seq.in_(union_all(*parts))).order_by(c.seq))
        return [Claim(**{name: row[name] for name in Claim.__dataclass_fields__}) for row in rows]

    def referring_to(self, ids: Collection[str], *kinds: ClaimKind) -> list[Claim]:
        """Return the aliases with these ids, or the relations that end at these entities."""
        c = self.table.c
        found = [claim for batch in batches(ids) for claim in self._records(c.refers_to.in_(batch))]
        return [claim for claim in found if claim.kind in kinds]

    def has_references(self) -> bool:
        """Say whether any entity has an alias or a relation."""
        any_one = select(self.table.c.id).where(self._mine(self.table.c.refers_to.is_not(None))).limit(1)
        return bool(self._database.query(any_one))

    def add(self, claims: Sequence[Claim], shown: Sequence[Claim]) -> None:
        """Add claims about one entity. An attribute replaces its old value, and a repeated note becomes the newest."""
        claims = list({claim.id: claim for claim in claims}.values())
        newest_note = [claim.id for claim in shown if claim.kind == "note"][-1:]
        labels = {folded(claim.label) for claim in claims if claim.kind == "attribute"}
        ids = {claim.id for claim in claims}
        stored = set(self._ids_among(list(ids))) if shown else set()
        moved = [claim.id for claim in claims if claim.kind == "note" and claim.id in stored - {*newest_note}]
        if any(claim.kind == "outdated" for claim in shown):  # one that is said again holds again
            moved += [claim.id for claim in self.find_many(list(stored)).values() if claim.kind == "outdated"]
        replaced = [c.id for c in shown if c.kind == "attribute" and folded(c.label) in labels and c.id not in ids]
        self.discard([*moved, *replaced])
        self._insert([vars(claim) for claim in claims if claim.id not in stored or claim.id in moved])

    def discard(self, ids: Sequence[str]) -> None:
        """Delete claims, and leave it to the caller to bring their entity's description up to date."""
        super().remove(ids)

    def outdate(self, claims: Sequence[Claim]) -> None:
        """Take these claims out of their entities' descriptions."""
        for batch in batches([claim.id for claim in claims]):
            self._update(self.table.c.id.in_(batch), kind="outdated")
        for entity_id in dict.fromkeys(claim.entity_id for claim in claims):
            self._memory.entities.refresh(entity_id)

    def change(self, entity_id: str, **values: Any) -> None:
        """Set a column in all of an entity's claims."""
        self._update(self.table.c.entity_id == entity_id, **values)

    def put(self, record: Claim) -> None:
        super().put(record)
        self._memory.entities.refresh(record.entity_id)

    def remove(self, ids: Sequence[str]) -> list[str]:
        """Delete claims, and return the ids of the entities that had no other."""
        entity_ids = dict.fromkeys(claim.entity_id for claim in self.find_many(ids).values())
        self.discard(ids)
        return [id for id in entity_ids if not self._memory.entities.refresh(id)]
