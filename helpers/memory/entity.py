"""Entity memory: one record for each person, place, organisation or system, and how a model finds them in a text."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from langchain_core.documents import Document
from pydantic import BaseModel, Field, field_validator

from ..checks import MAX_NAME_LENGTH, check_choice, check_name, check_text
from ..errors import InvalidInputError
from ..models.chat import ChatModel
from ..stores.vectors import Filter, Strategy
from ..text import STOP_WORDS, contains_phrase, escape_for_prompt, truncate_to_tokens, words
from .base import Hit, Section, VectorMemory
from .claims import Claim, ClaimKind, claim_id, folded, name_id
from .conversation import Message
from .origins import Origin, ids_in, repeats

if TYPE_CHECKING:
    from .manager import MemoryManager

ENTITY_TYPES = ("person", "place", "organisation", "system")

ClaimParts = tuple[ClaimKind, str, str, str | None]  # a claim's kind, label, value, and what it refers to
MENTION: ClaimParts = ("mention", "", "", None)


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


class EntityMemory(VectorMemory[Entity]):
    """A user's entities. Their claims are the record, and the vector store has a description of each to search."""

    name = "entity"
    prefix = "ent"
    record_type = Entity
    in_prompts = "Entity memory describes people, places, organisations and systems."
    place = 60
    time_key = "updated_at"

    def write(
        self,
        name: str,
        type: str,
        description: str = "",
        *,
        attributes: Mapping[str, str] | None = None,
        aliases: Sequence[str] = (),
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
        guessed_type: bool = False,
    ) -> str:
        """Add an entity, or add to what is known of it. It keeps the spelling that it first had.

        A person and a place can share a name. With `guessed_type`, any entity of that name is taken to be this one.
        """
        name = tidy(name, "name")
        type = _check_type(type)
        origin = Origin.of(thread_id, message_ids)
        if not isinstance(attributes or {}, Mapping) or not isinstance(aliases, list | tuple):
            raise InvalidInputError("attributes must be a dict and aliases a list: {'room': '4A'} and ['Mo'], say.")
        note = " ".join(check_text(description, "description", blank=True).split())
        statements: list[ClaimParts] = [("note", "", note, None)] if note else []
        aliases = [tidy(alias, "An alias") for alias in aliases]
        statements += [("alias", "", alias, name_id(alias)) for alias in aliases]
        for label, value in (attributes or {}).items():
            statements.append(("attribute", tidy(label, "An attribute"), tidy(value, f"Attribute {label!r}"), None))

        with self._memory.stores.transaction():
            namesakes = self._called(name)
            same_type = [entity for entity in namesakes if entity.type == type]
            entity = next(iter(same_type or (namesakes if guessed_type else [])), None)
            if entity is None:
                taken = {namesake.id for namesake in namesakes}  # one whose type was corrected has kept its id
                ids = [name_id(name), *(name_id(name, each) for each in (type, *ENTITY_TYPES))]
                id = next(id for id in ids if id not in taken)
                entity = Entity(id, name, type, [], self._memory.stamps.now())
            for alias in aliases:
                self._check_alias_is_free(alias, entity)
            self.add_claims(entity, statements or [MENTION], origin)
        return entity.id

    def add_claims(self, entity: Entity, statements: Sequence[ClaimParts], origin: Origin) -> None:
        """Store claims about an entity, in the caller's transaction."""
        memory = self._memory
        shown = memory.claims.shown(entity.id)
        if not shown and entity.notes:  # a program put this entity straight into the vector store
            memory.claims.add([self._claim(entity, ("note", "", note, None)) for note in entity.notes], [])
            shown = memory.claims.shown(entity.id)
        claims = [self._claim(entity, statement) for statement in statements]
        memory.origins.add([claim.id for claim in claims], origin)
        memory.claims.add(claims, shown)
        self.refresh(entity.id, memory.stamps.now())

    def _claim(self, entity: Entity, statement: ClaimParts) -> Claim:
        id = claim_id(entity.id, *statement)
        return Claim(id, entity.id, entity.name, entity.type, *statement, self._memory.stamps.now())

    def _check_alias_is_free(self, alias: str, entity: Entity) -> None:
        for owner in self._called(alias):
            if owner.id != entity.id:
                raise InvalidInputError(f"{alias!r} already names {owner.name}. Forget {owner.id}, or use another.")

    def refresh(self, id: str, updated_at: datetime | None = None) -> bool:
        """Describe an entity afresh from its claims. If it has none left, delete it and return False."""
        claims = self._memory.claims.shown(id)
        if not claims:
            self.store.delete([id])
            return False
        self.put(_entity(claims, updated_at or max(claim.created_at for claim in claims)))
        return True

    def put(self, record: Entity) -> None:
        self.store.add_texts([describe(record)], [_details(record)], ids=[record.id])

    def update(self, id: str, description: str | None = None, type: str | None = None) -> Entity:
        """Replace an entity's notes with one description, or correct its type."""
        memory = self._memory
        with memory.forgetting.erasing():
            old = self.get(id)
            if description is not None:
                note: ClaimParts = ("note", "", check_text(description, "description"), None)
                outdated = [claim.id for claim in memory.claims.of([id]) if claim.kind == "note"]
                memory.forgetting.forget_derived(outdated, keep_messages=True)
                memory.origins.drop_records(outdated)
                memory.claims.discard(outdated)
                self.add_claims(Entity(id, old.name, old.type, [], old.updated_at), [note], Origin())
            if type is not None:
                memory.claims.change(id, type=_check_type(type))
                self.refresh(id)
            return self.get(id)

    # Reading

    def _record(self, document: Document) -> Entity:
        """Return an entity as the vector store describes it, with only its newest notes and relations."""
        about = document.metadata
        return Entity(
            str(document.id),
            about["name"],
            about["type"],
            about["notes"],
            datetime.fromisoformat(about["updated_at"]),
            dict(about.get("attributes", [])),
            about.get("aliases", []),
            [Relation(**relation) for relation in about.get("relations", [])],
        )

    def _in_full(self, entities: Sequence[Entity]) -> list[Entity]:
        claims = defaultdict(list)
        for claim in self._memory.claims.of([entity.id for entity in entities]):
            claims[claim.entity_id].append(claim)
        return [_entity(claims[each.id], each.updated_at) if claims[each.id] else each for each in entities]

    def find_many(self, ids: Sequence[str]) -> dict[str, Entity]:
        return {entity.id: entity for entity in self._in_full(list(super().find_many(ids).values()))}

    def all(self, filter: Filter | None = None) -> list[Entity]:
        return self._in_full(super().all(filter))

    def record_of(self, hit: Hit) -> Entity:
        return self._in_full([super().record_of(hit)])[0]

    def search(
        self, query: str, k: int = 5, filter: Filter | None = None, strategy: Strategy | None = None
    ) -> list[Hit]:
        """Return the `k` best entities. Where shared scopes also describe one, its text has a line from each."""
        hits = super().search(query, k, filter, strategy)
        texts = {hit.id: [hit.text] for hit in hits}
        for scope in self._in_shared_scopes():
            for document in scope.store.get_by_ids(list(texts)):
                texts[str(document.id)].append(document.page_content)
        return [replace(hit, text="\n".join(dict.fromkeys(texts[hit.id]))) for hit in hits]

    def named(self, name: str, type: str | None = None) -> Entity | None:
        """Return the entity with this name or alias, whatever its case. `type` tells namesakes apart."""
        called = self._called(check_text(name, "name", blank=True))
        fitting = [entity for entity in called if type is None or entity.type == _check_type(type)]
        return next(iter(self._in_full(fitting[:1])), None)

    def _called(self, name: str) -> list[Entity]:
        ids = [name_id(name), *(name_id(name, type) for type in ENTITY_TYPES)]
        ids += [alias.entity_id for alias in self._memory.claims.referring_to(ids[:1], "alias")]
        return list(super().find_many(ids).values())

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format entities for a prompt."""
        guide = "People, places, organisations and systems mentioned before. Use them to tell who or what is meant."
        return self._section("Entity memory", guide, hits)

    # Forgetting

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the entities' claims, and the other ends of their relations."""
        claims = self._memory.claims
        return [claim.id for claim in [*claims.of(ids), *claims.referring_to(ids, "to", "from", "outdated")]]

    def cited_as(self, ids: Sequence[str], text: str | None = None) -> list[str]:
        claims = [claim for id in ids for claim in self._memory.claims.shown(id)]
        return [*ids, *(claim.id for claim in claims if text is None or repeats(text, claim.value or claim.name))]

    def has_changed(self, record: Entity, text: str) -> bool:
        lost = set(words(text)) - set(words(describe(record)))
        for kind in (self, *self._in_shared_scopes()):  # a hit has what each of these knows of the entity
            for stored in kind.store.get_by_ids([record.id]) if lost else []:
                lost -= set(words(f"{stored.page_content} {describe(kind.get(record.id))}"))
        return bool(lost)

    def clear(self) -> int:
        with self._memory.stores.transaction():
            claim_ids = self.parts_of([str(document.id) for document in self.store.documents()])
            self._memory.origins.drop_records(claim_ids)
            self._memory.claims.discard(claim_ids)
            return super().clear()


def describe(entity: Entity) -> str:
    """Return the text that an entity is found by, and shown as."""
    known = [
        *(f"also called {alias}" for alias in entity.aliases),
        *entity.notes,
        *(f"{name}: {value}" for name, value in entity.attributes.items()),
        *(f"{link.label} {link.object}" for link in entity.relations if link.subject == entity.name),
    ]
    return f"{entity.name} ({entity.type})" + (f": {'; '.join(known)}" if known else "")


def _entity(claims: Sequence[Claim], updated_at: datetime) -> Entity:
    first = claims[0]
    entity = Entity(first.entity_id, first.name, first.type, [], updated_at)
    for claim in claims:
        match claim.kind:
            case "note":
                entity.notes.append(claim.value)
            case "alias":
                entity.aliases.append(claim.value)
            case "attribute":
                entity.attributes[claim.label] = claim.value
            case "to":
                entity.relations.append(Relation(entity.name, claim.label, claim.value))
            case "from":
                entity.relations.append(Relation(claim.value, claim.label, entity.name))
    return entity


def _details(entity: Entity) -> dict[str, Any]:
    more = {
        "attributes": list(entity.attributes.items()),  # as pairs, because Oracle's JSON type reorders keys
        "aliases": entity.aliases,
        "folded_aliases": [folded(alias) for alias in entity.aliases],
        "relations": [asdict(relation) for relation in entity.relations],
    }
    about = {"name": entity.name, "type": entity.type, "notes": entity.notes, "updated_at": entity.updated_at}
    return about | {name: value for name, value in more.items() if value}


def tidy(name: str, what: str) -> str:
    """Check a name or a label, and return it with single spaces."""
    return " ".join(check_name(name, what).split())


def _spelt_as_ours(type: str) -> str:
    return str(type).strip().lower().replace("organization", "organisation")


def _check_type(type: str) -> str:
    return check_choice(_spelt_as_ours(type), ENTITY_TYPES, "entity type")


# Entity extraction

INSTRUCTION = (
    "List the people, places, organisations and systems that each text calls by a proper name. Describe each in a "
    "few words from the text. Reply in JSON."
)
# Two made-up examples. Without the second, a small model finds entities in every text.
EXAMPLES = {
    "Maya Chen moved our files to Dropbox.": [
        {"name": "Maya Chen", "type": "person", "description": "moved the files"},
        {"name": "Dropbox", "type": "system", "description": "holds the files"},
    ],
    "Can you save the report?\nThe report is saved.": [],
}
# What an agent's own answers often start with, as in "Paper saved". A model takes these for names.
COMMON_NOUNS = ("assistant", "document", "file", "knowledge base", "memory", "note", "paper", "summary", "tool", "user")
DETERMINERS = "a|an|the|this|these|those|my|your|our|their"


class Mention(BaseModel):
    # The limits steer servers that enforce a schema. Others may stray, and one stray must not lose the rest.
    name: str = Field(json_schema_extra={"maxLength": 60})
    type: str = Field(json_schema_extra={"enum": list(ENTITY_TYPES)})
    description: str = Field(json_schema_extra={"maxLength": 120})

    @field_validator("name", "description")
    @classmethod
    def without_quotation_marks(cls, text: str) -> str:
        return text.strip(" '\"")


class Mentions(BaseModel):
    entities: list[Mention] = Field(json_schema_extra={"maxItems": 5})


def extract_entities(
    memory: "MemoryManager", llm: ChatModel, text: str, *, thread_id: str | None = None, message_ids: Sequence[str] = ()
) -> list[Entity]:
    """Have the model name the entities in `text`, store them merged with those already known, and return them."""
    text = truncate_to_tokens(escape_for_prompt(text), min(llm.prompt_room // 2, 4000), llm.count_tokens)
    examples = {example: json.dumps({"entities": entities}) for example, entities in EXAMPLES.items()}
    found = llm.extract(text, Mentions, instruction=INSTRUCTION, examples=examples)
    return store_entities(memory, found.entities, text, thread_id=thread_id, message_ids=message_ids)


def _is_name(name: str, text: str) -> bool:
    """Models invent names, and offer numbers and common nouns. A name must be in the text, and be used as one."""
    if ids_in(name) or re.search(rf"{re.escape(name)}(?<= ID)(?: is|:)? \W?\w*\d", text):
        return False  # a record's id, or the label of one, as in "the order ID is 52"
    is_proper = any(map(str.isalpha, name)) and not name.islower()
    is_common = name.casefold().removeprefix("the ").rstrip("s0123456789 #") in COMMON_NOUNS
    in_lower_case = re.search(rf"\b(?i:{DETERMINERS}) {re.escape(name.lower())}s?\b", text)  # as in "the paper"
    is_used_as_common = in_lower_case and name != name.lower()  # many scripts have no case
    return is_proper and name.casefold() in text.casefold() and not is_common and not is_used_as_common


def store_entities(memory: "MemoryManager", mentions: Sequence[Mention], text: str, **origin: Any) -> list[Entity]:
    """Store the mentions that `text` bears out, and return their entities. `origin` has the thread and messages."""
    usable = [each for each in mentions if _spelt_as_ours(each.type) in ENTITY_TYPES]
    sound = [each for each in usable if 1 < len(each.name) <= MAX_NAME_LENGTH and _is_name(each.name, text)]
    if not sound:
        return []
    with memory.stores.transaction():
        stated = Origin.of(origin.get("thread_id"), origin.get("message_ids", ()))
        messages = list(memory.conversation.find_many(stated.message_ids).values())
        ids = []
        for mention in sound:
            unused = _unused_answers(mention, messages)
            sources = [id for id in stated.message_ids if id not in unused]
            details: dict[str, Any] = {"thread_id": stated.thread_id, "message_ids": sources, "guessed_type": True}
            ids.append(memory.write_entity(mention.name, mention.type, mention.description, **details))
        return list(memory.entities.find_many(ids).values())


def _unused_answers(mention: Mention, messages: Sequence[Message]) -> list[str]:
    """Return the ids of the answers that added nothing to what the user said. The entity must not go with those."""
    said = " ".join(message.content for message in messages if message.role == "user")
    if not contains_phrase(said, mention.name):
        return []
    added = set(words(mention.description)) - set(words(said)) - STOP_WORDS
    return [each.id for each in messages if each.role == "assistant" and not added.intersection(words(each.content))]
