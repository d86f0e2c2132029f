"""Storing what a model has found in the user's messages: entities, the links between them, and facts."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from ...checks import MAX_NAME_LENGTH, check_text, check_time
from ...models.chat import ChatModel
from ...retrieval.dates import resolve_dates
from ...retrieval.hits import interleave
from ...retrieval.message import Message
from ..conversation import ConversationMemory
from ..entities.graph import EntityGraph
from ..entities.record import Entity, Relation
from ..facts.history import Fact
from ..facts.memory import FACTS_TO_WEIGH, FactMemory
from ..facts.profile import IMPORTANT
from ..facts.strength import IMPORTANCE
from ..origins import Origin, Sources
from ..scope import Scope
from .evidence import is_no_loss, named_in, stated_in
from .extraction import Findings, Said, Statement, read
from .judge import Verdict, compare, with_own_words

logger = logging.getLogger(__name__)

LEARNT = (
    "learnt_"  # before a message's id, it names an origin that marks the message. That ends if the message changes.
)

NEAREST = 4  # facts that each statement is compared with. Shown more, a small model ends one on another subject.


@dataclass(frozen=True)
class Learnt:
    """What was stored from some messages."""

    facts: list[Fact] = field(default_factory=list)  # those that are new
    entities: list[Entity] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)


class Learner:
    """Learns from one user's messages, in one model call, and one more for each message that states facts."""

    def __init__(
        self,
        scope: Scope,
        conversation: ConversationMemory,
        facts: FactMemory,
        entities: EntityGraph,
        worth_learning: str | None,
    ) -> None:
        self.worth_learning = None if worth_learning is None else check_text(worth_learning, "worth_learning")
        self._scope = scope
        self._conversation = conversation
        self._facts = facts
        self._entities = entities

    def said_in(self, message: Message) -> Said:
        """Return a stored message of the user's, with the assistant's message before it."""
        before = self._conversation.before(message)
        question = before if before and before.role == "assistant" and not before.is_withheld else None
        sources = Sources([message.id], message.thread_id, read={message.id: message.content})
        return Said(message.content, sources, message.timestamp, question)

    def learn(
        self,
        llm: ChatModel,
        said: Sequence[Said],
        wanted: Collection[str],
        source: str = "user",
        warn: Callable[[str], object] = logger.warning,
    ) -> Learnt:
        """Store the `wanted` ones of "entities", "links" and "facts" that these messages bear out."""
        found = read(llm, said, wanted, self.worth_learning)
        entities = self._store_entities(found)
        relations = self._store_relations(found)
        statements = []
        for statement in (each for each in found.facts if each.fact.strip()):
            if message := stated_in(statement, said):
                statements.append((statement, message))
            elif is_no_loss(statement, said):
                logger.info("The model took a fact from the assistant's words or from a question. It was not stored.")
            else:
                warn("The model offered a fact that the user's words do not bear out, so it was not stored.")
        facts: list[Fact] = []
        for each in said:  # one at a time, because a later message may correct an earlier one
            if its_own := [pair for pair in statements if pair[1] is each]:
                facts += [fact for fact, is_new in self.settle(llm, its_own, source) if is_new]
        if "facts" in wanted:
            self._mark(said)
        return Learnt(facts, entities, relations)

    def _mark(self, said: Sequence[Said]) -> None:
        """Note that these messages have been learnt from, so that `memory.learn` does not read them again."""
        with self._scope.stores.transaction():
            stored = self._conversation.find_many([id for each in said for id in each.sources[:1]]).values()
            for message in (each for each in stored if each.content in [one.text for one in said]):
                self._scope.origins.add(LEARNT + message.id, Origin(message.thread_id, (message.id,)))

    def _store_entities(self, found: Findings) -> list[Entity]:
        ids = []
        for mention in found.entities:
            if said := named_in(mention, found.said):
                about = (mention.name, mention.type, mention.description)
                ids.append(self._entities.write(*about, guessed_type=True, **said.origin))
        return list(self._entities.find_many(ids).values())

    def _store_relations(self, found: Findings) -> list[Relation]:
        """Store each link whose two ends are known entities that one message names."""
        relations = []
        for said in found.said if found.links else ():
            named = {entity.id for entity in self._entities.mentioned_in(said.text)}
            for link in found.links:
                ends = {entity.id for entity in map(self._entities.named, (link.subject, link.object)) if entity}
                if len(ends & named) == 2 and 0 < len(label := link.link.strip()) <= MAX_NAME_LENGTH:
                    relations.append(self._entities.relate(link.subject, label, link.object, **said.origin))
        return list(dict.fromkeys(relations))

    def settle(
        self, llm: ChatModel | None, statements: Sequence[tuple[Statement, Said]], source: str
    ) -> list[tuple[Fact, bool]]:
        """Add each statement, or let it replace, retract or repeat a fact. Returns each fact, and whether it is new.

        A retraction, such as "I no longer smoke", is stored too. It ends the old fact, and tells a prompt so.
        """
        table = self._facts.table
        dated = {}
        importance = {}
        for statement, said in statements:
            text = resolve_dates(statement.fact.strip(), self._local_day(said.said_at))
            dated[text] = said
            importance[text] = statement.importance
        keys = {text: table.key_of_wording(text) for text in dated}
        unheard = [text for text in dated if keys[text] is None]  # words that were said before have a history to join
        known = self._candidates(unheard) if llm else []
        new = [with_own_words(text, dated[text].text) for text in unheard]
        standing = [position for position, fact in enumerate(known) if fact.importance in IMPORTANT]
        judged = compare(llm, [fact.content for fact in known], new, standing) if llm else []
        verdicts = dict(zip(unheard, judged, strict=False))

        settled: dict[str, bool] = {}
        for text, said in dated.items():
            verdict = verdicts.get(text, Verdict())
            olds = table.with_ids([known[position].id for position in verdict.known])  # unless forgotten meanwhile
            if verdict.action == "ignore" and olds:
                self._confirm(olds[0], said, importance[text])
                settled.setdefault(olds[0].id, False)
                continue
            earlier = {fact.id for fact in table.with_keys([str(keys[text])])} if keys[text] else set()
            replaced: Sequence[Fact | None] = olds
            for old in replaced or [None]:
                is_ended = old is not None and verdict.action == "retract"
                id = self._facts.write(
                    text,
                    importance=_higher(importance[text], old.importance) if old and not is_ended else importance[text],
                    type="retraction" if is_ended else _type_after(old),
                    source=source,
                    replaces=old.id if old else None,
                    since=said.said_at,
                    **said.origin,
                )
                settled.setdefault(id, id not in earlier)
                if id in earlier:
                    self._raise_importance(id, importance[text])
        stored = self._facts.find_many(list(settled))
        return [(stored[id], is_new) for id, is_new in settled.items() if id in stored]

    def _confirm(self, fact: Fact, said: Said, importance: str) -> None:
        """Give a fact one more origin, since this message says it in other words. It may also matter more."""
        with self._scope.stores.transaction():
            self._scope.check(said.sources)
            if self._facts.table.with_ids([fact.id]):
                self._scope.origins.add(fact.id, said.sources.origin)
        self._raise_importance(fact.id, importance)

    def _raise_importance(self, id: str, importance: str) -> None:
        """A fact that is said again keeps the higher of its two importances."""
        with self._scope.stores.transaction():
            for fact in self._facts.table.with_ids([id]):
                if IMPORTANCE[importance] > IMPORTANCE[fact.importance]:
                    self._facts.update(id, importance=importance)

    def _candidates(self, statements: Sequence[str]) -> list[Fact]:
        """Return the user's current facts that are nearest to the statements, however far that is.

        No floor is safe: "I live in Lyon" and "I moved to Oslo" have a low cosine.
        """
        rankings = []
        for statement in statements:
            hits = self._facts.search(statement, FACTS_TO_WEIGH, strategy="vector")
            rankings.append([hit.id for hit in sorted(hits, key=lambda hit: -hit.parts["relevance"])][:NEAREST])
        ids = list(dict.fromkeys(interleave(rankings)))
        own = {fact.id: fact for fact in self._facts.table.with_ids(ids)}  # those of a shared scope cannot be changed
        return [own[id] for id in ids if id in own]

    def _local_day(self, said_at: datetime | str | None) -> date:
        """Return the user's date at that moment. A time with no zone, or a zone other than UTC, is local already."""
        moment = self._scope.stamps.now() if said_at is None else check_time(said_at)
        written = moment if said_at is None else datetime.fromisoformat(str(said_at))
        is_local = written.tzinfo is None or bool(written.utcoffset())
        return written.date() if is_local else moment.astimezone(self._scope.timezone).date()


def _higher(one: str, other: str) -> str:
    return max(one, other, key=IMPORTANCE.__getitem__)


def _type_after(old: Fact | None) -> str:
    return old.type if old and old.type != "retraction" else "general"
