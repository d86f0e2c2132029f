"""An entity, and how its facts become the one description that is searched and shown.

The `type` of an entity's fact says which part of the entity it is:

- "note", "alias" or "attribute". The `title` of an attribute is its name.
- "to" or "from": one end of a relation. The `title` is the link, and the `content` is the other entity's name.
- "mention", which says only that the entity exists.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from ...stamps import content_id
from ...stores.manager import StoreManager
from ...text import wording
from ..facts.history import Fact, FactTable, Subject
from ..facts.strength import FIRST_STRENGTH

# How many facts of each type a description has. Older ones stay in the table.
SHOWN = {"alias": None, "attribute": None, "note": 5, "to": 5, "from": 1}


@dataclass(frozen=True)
class Relation:
    """A link between two entities, which reads as a sentence."""

    subject: str  # an entity's name
    label: str
    object: str

    def __str__(self) -> str:
        return f"{self.subject} {self.label} {self.object}."


@dataclass(frozen=True)
class Entity:
    """A person, place, organisation or system, with all that is known of it."""

    id: str
    name: str
    type: str
    notes: list[str]
    updated_at: datetime
    attributes: dict[str, str] = field(default_factory=dict)
    aliases: list[str] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)  # in both directions

    @property
    def description(self) -> str:
        return "; ".join(self.notes)


def folded(name: str) -> str:
    """Return a name without its case and its odd spacing, for comparing it with others."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_id(name: str, *type: str) -> str:
    """Return the id of the first entity with this name. With a type, it is that of a later namesake."""
    return content_id("ent", folded(name), *type)


def fact_about(
    subject: Subject, id: str, time: datetime, type: str, title: str, content: str, refers_to: str | None
) -> Fact:
    """Make one fact of an entity. The values of one attribute share a key, so each supersedes the one before."""
    identity = "" if type == "attribute" else refers_to or wording(content)
    return Fact(
        id=id,
        key=content_id("key", subject.id, type, folded(title), identity),
        title=title,
        content=content,
        type=type,
        importance="mid",
        source="user",
        since=time,
        origins=(),
        used_at=time,
        strength_when_used=FIRST_STRENGTH,
        subject=subject,
        refers_to=refers_to,
    )


def entity_of(subject: Subject, facts: Sequence[Fact], updated_at: datetime) -> Entity:
    """Gather those of an entity's facts that have not been superseded."""
    entity = Entity(subject.id, subject.name, subject.type, [], updated_at)
    for fact in (fact for fact in facts if fact.until is None):
        match fact.type:
            case "note":
                entity.notes.append(fact.content)
            case "alias":
                entity.aliases.append(fact.content)
            case "attribute":
                entity.attributes[fact.title] = fact.content
            case "to":
                entity.relations.append(Relation(entity.name, fact.title, fact.content))
            case "from":
                entity.relations.append(Relation(fact.content, fact.title, entity.name))
    return entity


def describe_again(
    stores: StoreManager, table: FactTable, changed: Sequence[Fact], updated_at: datetime | None = None
) -> list[str]:
    """Describe the subjects of these facts afresh. Returns the ids of those that have no fact left, and are deleted."""
    store = stores.get_entity_store()
    emptied = []
    for id in dict.fromkeys(fact.subject.id for fact in changed if fact.subject):
        facts = table.newest_about(id, SHOWN)
        if facts and facts[0].subject:
            entity = entity_of(facts[0].subject, facts, updated_at or max(fact.since for fact in facts))
            store.add_texts([describe(entity)], [details_of(entity)], ids=[id])
        else:
            store.delete([id])
            emptied.append(id)
    return emptied


def describe(entity: Entity) -> str:
    """Return the text that an entity is found by, and shown as."""
    known = [
        *(f"also called {alias}" for alias in entity.aliases),
        *entity.notes,
        *(f"{name}: {value}" for name, value in entity.attributes.items()),
        *(f"{link.label} {link.object}" for link in entity.relations if link.subject == entity.name),
    ]
    return f"{entity.name} ({entity.type})" + (f": {'; '.join(known)}" if known else "")


def details_of(entity: Entity) -> dict[str, Any]:
    """Return the metadata of an entity's description."""
    more = {
        "attributes": list(entity.attributes.items()),  # as pairs, because Oracle's JSON type reorders keys
        "aliases": entity.aliases,
        "folded_aliases": [folded(alias) for alias in entity.aliases],
        "relations": [asdict(relation) for relation in entity.relations],
    }
    about = {"name": entity.name, "type": entity.type, "notes": entity.notes, "updated_at": entity.updated_at}
    return about | {name: value for name, value in more.items() if value}
