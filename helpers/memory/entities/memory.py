"""Entity memory: one record for each person, place, organisation or system."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from langchain_core.documents import Document

from ...checks import check_choice, check_name, check_text
from ...errors import InvalidInputError
from ...retrieval.hits import Hit
from ...stamps import content_id
from ...stores.vectors import Filter, Row, Strategy
from ..base import VectorMemory
from ..facts.history import Fact, Subject
from ..facts.memory import FactMemory
from ..origins import Sources
from ..scope import Scope
from ..sections import Section
from .record import SHOWN, Entity, Relation, describe, describe_again, details_of, entity_of, fact_about, name_id

ENTITY_TYPES = ("person", "place", "organisation", "system")

Part = tuple[str, str, str, str | None]  # of an entity: a fact's type, title, content, and what it refers to
MENTION: Part = ("mention", "", "", None)


class EntityMemory(VectorMemory[Entity]):
    """A user's entities. Their facts are the record, and the vector store has a description of each to search."""

    name = "entity"
    prefix = "ent"
    record_type = Entity
    place = 60
    time_key = "updated_at"

    def __init__(self, scope: Scope, facts: FactMemory) -> None:
        super().__init__(scope, scope.stores.get_entity_store())
        self._facts = facts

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
        sources = Sources.of(thread_id, message_ids)
        if not isinstance(attributes or {}, Mapping) or not isinstance(aliases, list | tuple):
            raise InvalidInputError("attributes must be a dict and aliases a list: {'room': '4A'} and ['Mo'], say.")
        note = " ".join(check_text(description, "description", blank=True).split())
        statements: list[Part] = [("note", "", note, None)] if note else []
        aliases = [tidy(alias, "An alias") for alias in aliases]
        statements += [("alias", "", alias, name_id(alias)) for alias in aliases]
        for label, value in (attributes or {}).items():
            statements.append(("attribute", tidy(label, "An attribute"), tidy(value, f"Attribute {label!r}"), None))

        with self._scope.stores.transaction():
            namesakes = self._called(name)
            same_type = [entity for entity in namesakes if entity.type == type]
            entity = next(iter(same_type or (namesakes if guessed_type else [])), None)
            if entity is None:
                taken = {namesake.id for namesake in namesakes}  # one whose type was corrected has kept its id
                ids = [name_id(name), *(name_id(name, each) for each in (type, *ENTITY_TYPES))]
                id = next(id for id in ids if id not in taken)
                entity = Entity(id, name, type, [], self._scope.stamps.now())
            for alias in aliases:
                self._check_alias_is_free(alias, entity)
            self._state(entity, statements or [MENTION], sources)
        return entity.id

    def _state(self, entity: Entity, parts: Sequence[Part], sources: Sources) -> None:
        """Save facts about an entity, in the caller's transaction."""
        if entity.notes and not self._facts.table.newest_about(entity.id, {}):  # a program wrote to the vector store
            notes = [self._fact(entity, ("note", "", note, None), Sources()) for note in entity.notes]
            self._scope.save(self._facts, notes, Sources())
        by_key = {fact.key: fact for fact in (self._fact(entity, part, sources) for part in parts)}
        saved = self._scope.save(self._facts, list(by_key.values()), sources)
        if repeated := [fact for fact in saved if fact.type == "note" and fact.id != by_key[fact.key].id]:
            self._facts.table.delete([fact.id for fact in repeated])  # a note that is said again becomes the newest
            self._facts.table.insert(repeated)
            describe_again(self._scope.stores, self._facts.table, repeated, self._scope.stamps.now())

    def _fact(self, entity: Entity, part: Part, sources: Sources) -> Fact:
        stamps = self._scope.stamps
        id = content_id(self._facts.prefix, entity.id, part, stamps.new_id(self.prefix))
        fact = fact_about(Subject(entity.id, entity.name, entity.type), id, stamps.now(), *part)
        return replace(fact, origins=(sources.origin,))

    def _check_alias_is_free(self, alias: str, entity: Entity) -> None:
        for owner in self._called(alias):
            if owner.id != entity.id:
                raise InvalidInputError(f"{alias!r} already names {owner.name}. Forget {owner.id}, or use another.")

    def embed(self, records: Sequence[Entity]) -> list[Row]:
        details = list(map(details_of, records))
        return self.store.embed_rows(map(describe, records), details, ids=[entity.id for entity in records])

    def update(self, id: str, description: str | None = None, type: str | None = None) -> Entity:
        """Replace an entity's notes with one description, or correct its type."""
        with self._forgetting.erasing():
            old = self.get(id)
            if description is not None:
                note = self._fact(old, ("note", "", check_text(description, "description"), None), Sources())
                [kept] = self._scope.save(self._facts, [note], Sources())
                self._forgetting.forget(each for each in self.note_ids(id) if each != kept.id)
            if type is not None:
                subject = Subject(id, old.name, _check_type(type))
                self._scope.save(
                    self._facts, [replace(fact, subject=subject) for fact in self._facts.table.about([id])]
                )
            return self.get(id)

    def note_ids(self, id: str) -> list[str]:
        """Return the ids of the facts that are an entity's notes."""
        return [fact.id for fact in self._facts.table.about([id]) if fact.type == "note"]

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
        facts = defaultdict(list)
        for fact in self._facts.table.about([entity.id for entity in entities]):
            facts[fact.subject and fact.subject.id].append(fact)
        return [
            entity_of(Subject(each.id, each.name, each.type), facts[each.id], each.updated_at)
            if facts[each.id]
            else each
            for each in entities
        ]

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
        aliases = [fact for fact in self._facts.table.referring_to(ids[:1]) if fact.type == "alias"]
        ids += [alias.subject.id for alias in aliases if alias.subject]
        return list(super().find_many(ids).values())

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format entities for a prompt."""
        guide = "People, places, organisations and systems mentioned before. Use them to tell who or what is meant."
        return self._section("Entity memory", guide, hits)

    # Forgetting

    def text_of(self, record: Entity) -> str:
        return describe(record)

    def made_of(self, ids: Sequence[str]) -> dict[str, list[str]]:
        return {id: [fact.id for fact in self._facts.table.newest_about(id, SHOWN)] for id in ids}

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """Return the entities' facts, and the other ends of their relations."""
        other_ends = [fact for fact in self._facts.table.referring_to(ids) if fact.type != "alias"]
        return [fact.id for fact in [*self._facts.table.about(ids), *other_ends]]

    def without_parts(self, record: Entity) -> Entity | None:
        return None if self._facts.table.has_more_about(record.id, 0) else record

    def emptied_by(self, ids: Collection[str]) -> list[str]:
        table = self._facts.table
        going = table.with_ids([id for id in ids if id.startswith(f"{self._facts.prefix}_")])
        counts = Counter(fact.subject.id for fact in going if fact.subject)
        return [id for id, count in counts.items() if not table.has_more_about(id, count)]

    def all_ids(self) -> list[str]:
        ids = super().all_ids()
        return [*ids, *self.parts_of(ids)]

    def clear(self) -> int:
        with self._scope.stores.transaction():
            ids = [str(document.id) for document in self.store.documents()]
            self._forgetting.delete(self.parts_of(ids))
            super().clear()
            return len(ids)


def tidy(name: str, what: str) -> str:
    """Check a name or a label, and return it with single spaces."""
    return " ".join(check_name(name, what).split())


def spelt_as_ours(type: str) -> str:
    """Return an entity type in lower case, and in British spelling."""
    return str(type).strip().lower().replace("organization", "organisation")


def _check_type(type: str) -> str:
    return check_choice(spelt_as_ours(type), ENTITY_TYPES, "entity type")
