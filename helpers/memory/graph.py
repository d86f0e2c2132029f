"""Relations between entities, and walking them to reach what a question does not name."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..checks import check_count, check_text
from ..errors import InvalidInputError, NotFoundError
from ..text import contains_phrase, words
from .base import Section
from .claims import claim_id, folded, name_id
from .entity import MENTION, Entity, EntityMemory, Relation, tidy
from .origins import Origin

KEYWORD_MATCHES = 50  # entities that are checked for a name or an alias


@dataclass(frozen=True)
class Path:
    """A chain of relations, and the entity that it leads to."""

    relations: tuple[Relation, ...]  # one for each hop
    end: Entity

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
        origin = Origin.of(thread_id, message_ids)
        label = tidy(label, "label")
        with self._memory.stores.transaction():
            first = self._known(subject)
            second = self._known(object)
            if first.id == second.id:
                raise InvalidInputError(f"{subject!r} and {object!r} are one entity. Use an attribute or a note.")
            self.add_claims(first, [("to", label, second.name, second.id)], origin)
            self.add_claims(second, [("from", label, first.name, first.id)], origin)
        return Relation(first.name, label, second.name)

    def unrelate(self, subject: str, label: str, object: str) -> None:
        """Take a relation away. Both entities stay."""
        memory = self._memory
        with memory.stores.transaction():
            first = self._known(subject)
            second = self._known(object)
            for entity, kind, other in ((first, "to", second), (second, "from", first)):
                id = claim_id(entity.id, kind, tidy(label, "label"), other.name, other.id)
                for origin in memory.origins.of([id])[id]:
                    self.add_claims(entity, [MENTION], origin)
                memory.forgetting.delete([id])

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
            links = [claim for claim in self._memory.claims.of([path.end.id]) if claim.kind in ("to", "from")]
            for link in reversed(links):  # the newest first
                if link.refers_to in seen:
                    continue
                for other in self.find_many([str(link.refers_to)]).values():
                    seen.add(other.id)
                    subject, object = (link.name, link.value) if link.kind == "to" else (link.value, link.name)
                    queue.append(Path((*path.relations, Relation(subject, link.label, object)), other))
                    yield queue[-1]

    def connections(self, text: str, hops: int = 2, limit: int = 8) -> Section:
        """Format those paths for a prompt. One that another continues is left out."""
        paths = self.traverse(text, hops, limit)
        continued = {path.relations[:-1] for path in paths}
        items = [str(path) for path in paths if path.relations not in continued]
        return self._section("Connections", "How those named in the request are linked to others.", [], items)

    def recalled_sections(self, query: str) -> list[Section]:
        return [self.connections(query)] if self._memory.claims.has_references() else []
