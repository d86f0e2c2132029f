"""Relations between entities, and walking them to reach what a question does not name."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ...checks import check_count, check_text
from ...errors import InvalidInputError, NotFoundError
from ...retrieval.hits import Hit
from ...text import contains_phrase, words
from ..origins import Sources
from ..sections import Section
from .memory import MENTION, EntityMemory, tidy
from .record import Entity, Relation, folded, name_id

KEYWORD_MATCHES = 50  # entities that are checked for a name or an alias


@dataclass(frozen=True)
class Path:
    """A chain of relations, and the entity that it leads to."""

    relations: tuple[Relation, ...]  # one for each hop
    end: Entity
    facts: tuple[str, ...] = field(default=(), compare=False, repr=False)  # the ids behind the relations

    def __str__(self) -> str:
        return " ".join(map(str, self.relations))


class EntityGraph(EntityMemory):
    """Entity memory, with relations."""

    def relate(
        self, subject: str, label: str, object: str, *, thread_id: str | None = None, message_ids: Sequence[str] = ()
    ) -> Relation:
        """Link two known entities, so that the three parts read as a sentence: "Marta", "works at", "Acme".

        Where two entities share a name, give the id in its place.
        """
        sources = Sources.of(thread_id, message_ids)
        label = tidy(label, "label")
        with self._scope.stores.transaction():
            first = self._known(subject)
            second = self._known(object)
            if first.id == second.id:
                raise InvalidInputError(f"{subject!r} and {object!r} are one entity. Use an attribute or a note.")
            self._state(first, [("to", label, second.name, second.id)], sources)
            self._state(second, [("from", label, first.name, first.id)], sources)
        return Relation(first.name, label, second.name)

    def unrelate(self, subject: str, label: str, object: str) -> None:
        """Take a relation away. Both entities stay."""
        with self._scope.stores.transaction():
            first = self._known(subject)
            second = self._known(object)
            for entity, type, other in ((first, "to", second), (second, "from", first)):
                key = self._fact(entity, (type, tidy(label, "label"), other.name, other.id), Sources()).key
                for fact in self._facts.history(key):
                    for origin in fact.origins:
                        self._state(entity, [MENTION], Sources(origin.message_ids, origin.thread_id))
                    self._forgetting.delete([fact.id])

    def _known(self, name: str) -> Entity:
        for entity in [*self._called(check_text(name, "name")), *map(self._record, self.store.get_by_ids([name]))]:
            return entity
        raise NotFoundError(f"No entity is called {name!r}. Add it first, with write_entity(name, type).")

    def mentioned_in(self, text: str) -> list[Entity]:
        """Return the entities whose name or alias is in `text`, in the order in which it names them."""
        text = folded(check_text(text, "text", blank=True))
        first_words = words(text)[:100]  # these are tried as names, since keyword search skips "Will"
        phrases = {" ".join(first_words[at : at + size]) for at in range(len(first_words)) for size in (1, 2, 3)}
        ids = [*map(name_id, phrases), *(hit.id for hit in self.search(text, KEYWORD_MATCHES, None, "keyword"))]
        found = []
        for entity in self.find_many(ids).values():
            names = [folded(name) for name in (entity.name, *entity.aliases) if contains_phrase(text, folded(name))]
            if names:
                found.append((min(map(text.find, names)), entity))
        return [entity for _, entity in sorted(found, key=lambda pair: (pair[0], pair[1].name))]

    def traverse(self, text: str, hops: int = 2, limit: int = 20) -> list[Path]:
        """Return paths along relations from the entities that `text` names, the shortest first."""
        paths = self._walk(self.mentioned_in(text), check_count(hops, "hops"))
        return list(islice(paths, check_count(limit, "limit")))

    def _walk(self, starts: Sequence[Entity], hops: int) -> Iterator[Path]:
        """Yield a shortest path to each entity within `hops`, breadth first. A relation is followed either way."""
        queue = deque(Path((), start) for start in starts)
        seen: set[str] = set()
        while queue and len(queue[0].relations) < hops:
            path = queue.popleft()
            seen.add(path.end.id)  # only now, so that a relation between two of the starts is reported too
            links = [fact for fact in self._facts.table.about([path.end.id]) if fact.type in ("to", "from")]
            for link in reversed(links):  # the newest first
                if link.until or link.refers_to in seen:
                    continue
                for other in self.find_many([str(link.refers_to)]).values():
                    seen.add(other.id)
                    subject, object = (
                        (path.end.name, link.content) if link.type == "to" else (link.content, path.end.name)
                    )
                    relation = Relation(subject, link.title, object)
                    queue.append(Path((*path.relations, relation), other, (*path.facts, link.id)))
                    yield queue[-1]

    def connections(self, text: str, hops: int = 2, limit: int = 8) -> Section:
        """Format those paths for a prompt. One that another continues is left out."""
        paths = self.traverse(text, hops, limit) if self._facts.table.has_references() else []
        continued = {path.relations[:-1] for path in paths}
        items = [str(path) for path in paths if path.relations not in continued]
        hits = [Hit(path.facts[-1], f"{path.relations[-1].label} {path.end.name}", 0.0, {}) for path in paths]
        section = self._section("Connections", "How those named in the request are linked to others.", [], items)
        return replace(section, also_shown=tuple(hits))
