"""Fact memory: short statements that can be corrected, and that strengthen with use."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

from langchain_core.documents import Document

from ...checks import check_choice, check_count, check_name, check_text, check_time
from ...errors import InvalidInputError
from ...retrieval.dates import Period
from ...retrieval.hits import Hit
from ...stamps import content_id
from ...stores.database import SHARED_SCOPE
from ...stores.vectors import Filter, Row, Strategy, rank_stores
from ...text import contains_phrase, one_line, wording
from ..base import VectorMemory, not_found
from ..entities.record import describe_again
from ..expiry import ExpiryMemory
from ..origins import Sources
from ..scope import Scope
from ..sections import Section
from ..words import stems_in
from . import profile, timeline
from .history import NO_END, Fact, FactTable, ended, holding
from .profile import IMPORTANT
from .strength import FIRST_STRENGTH, IMPORTANCE, recalled, score_parts, strength

When = datetime | date | str

FACTS_IN_A_PROMPT = 3
MIN_FACT_COSINE = 0.2  # below this, a fact is not worth a place in a prompt
MATCHING_COSINE = 0.3  # of a fact that counts as a match for search_memory
FEW_FACTS = 20  # up to this many are all in the profile. Of more, only the important ones are.
RELATED_FACTS = 8
PAST_FACTS = 6
FACTS_TO_WEIGH = 20  # for one search, at least


class FactMemory(VectorMemory[Fact]):
    """A user's facts. Their table is the record, and the vector store is its index.

    A fact that has a subject is saved and forgotten here too. It is found and shown as a part of its entity.
    """

    name = "fact"
    prefix = "fact"
    record_type = Fact
    text_fields = ("title", "content")
    has_random_ids = True
    place = 50
    time_key = "since"

    def __init__(self, scope: Scope, expiries: ExpiryMemory) -> None:
        super().__init__(scope, scope.stores.get_fact_store())
        self.table = FactTable(scope.stores)
        self._expiries = expiries

    # Writing

    def write(
        self,
        content: str,
        key: str | None = None,
        importance: str = "mid",
        *,
        title: str | None = None,
        type: str = "general",
        source: str = "user",
        replaces: str | None = None,
        since: When | None = None,
        expires_at: When | None = None,
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> str:
        """Store a fact. It supersedes the one with the same `key`, or the one whose id is `replaces`.

        `since` is when it began to hold, by default now. A repeat returns the id of the fact that it repeats.
        """
        stamps = self._scope.stamps
        content = check_text(content, "The fact").strip()
        key = None if key is None else check_name(key, "key")
        sources = Sources.of(thread_id, message_ids)
        fact = Fact(
            id=content_id(self.prefix, key, content, stamps.new_id(self.prefix)),
            title=one_line(check_text(title or key or content, "title"), 60),
            content=content,
            type=check_name(type, "type"),
            importance=check_choice(importance, IMPORTANCE, "importance"),
            source=check_name(source, "source"),
            since=stamps.now() if since is None else check_time(since),
            expires_at=None if expires_at is None else check_time(expires_at),
            origins=(sources.origin,),
            used_at=stamps.now(),
            strength_when_used=FIRST_STRENGTH,
            key="",
        )
        if since is not None and fact.expires_at and fact.expires_at <= fact.since:
            raise InvalidInputError(f"The fact would expire ({expires_at}) before it holds ({since}). Check the dates.")
        if key is not None and replaces is not None:
            raise InvalidInputError("Got both key and replaces. Give one: each says which fact is superseded.")
        vectors = self.embed([fact])  # which is slow, so it comes before the transaction
        with self._scope.stores.transaction():
            fact = replace(fact, key=key or self._key_for(content, replaces))
            if since is None:
                fact = replace(fact, since=stamps.now())  # after any writer that this one has waited for
            [saved] = self._scope.save(self, [fact], sources, vectors)
        return saved.id

    def _key_for(self, content: str, replaces: str | None) -> str:
        """A fact without a key joins the history in which these words were said before, or starts its own."""
        if replaces is not None:
            return self.get(replaces).key
        return self.table.key_of_wording(content) or content_id("key", wording(content))

    def repeated_by(self, record: Fact) -> Fact | None:
        """A message that is read again must not undo a later correction, so it repeats the fact that it first gave."""
        [origin] = record.origins
        links = self._scope.origins.naming(origin.message_ids)
        for fact in self.table.with_ids([id for id, origin_id in links if origin_id == origin.id]):
            if fact.key == record.key and wording(fact.content) == wording(record.content):
                return fact
        return timeline.repeated(self.table, record)

    def embed(self, records: Sequence[Fact]) -> list[Row]:
        facts = [fact for fact in records if not fact.subject]
        contents = [fact.content for fact in facts]
        return self.store.embed_rows(contents, ids=[fact.id for fact in facts], embed_as=list(map(_found_by, facts)))

    def put(self, records: Sequence[Fact], vectors: Sequence[Row]) -> None:
        stored = {fact.id: fact for fact in self.table.with_ids([fact.id for fact in records])}
        entries = iter(vectors)
        for fact in records:
            old = stored.get(fact.id)
            if old is None:
                self._add(fact)
            else:
                self._change(old, fact)
            if not fact.subject:
                about = _details(fact)
                for entry in self.store.get_by_ids([fact.id] if old else []):
                    about["thread_id"] = entry.metadata.get("thread_id")
                self.store.add_rows([replace(next(entries), id=fact.id, metadata=about)])
            stored[fact.id] = fact
        describe_again(self._scope.stores, self.table, records, self._scope.stamps.now())

    def _add(self, new: Fact) -> None:
        """Put a fact in its place in time, which ends the one before it."""
        new, superseded = timeline.place(self.table, new)
        self.table.insert([new])
        self._set_expiry(new)
        for old in superseded:
            if old.said_again and (again := timeline.resumed(old, new, self._scope.stamps.new_id(self.prefix))):
                self._scope.origins.insert((again.id, origin) for origin in self._scope.origins.of([old.id])[old.id])
                self._scope.echoes.insert(each._replace(record_id=again.id) for each in self._scope.echoes.of([old.id]))
                self._scope.save(self, [again])
            elif not old.subject and new.holds_at(self._scope.stamps.now()) and not new.expires_at:
                self._end_retellings(old, new)

    def _change(self, old: Fact, new: Fact) -> None:
        self.table.save([new])
        if new.expires_at != old.expires_at:
            self._set_expiry(new)
            if new.expires_at:
                timeline.close_gaps(self.table, [new])
            else:
                self._expiries.remove(self._expiries.attached_to([new.id]))
                timeline.place(self.table, new)

    def _set_expiry(self, fact: Fact) -> None:
        if fact.expires_at:
            self._expiries.set(fact.id, fact.expires_at)

    def _end_retellings(self, old: Fact, new: Fact) -> None:
        """End what the old fact's message said of its entities, since a prompt would show that with no date."""
        said_again = {id for id, _ in self._scope.origins.naming(new.origins[0].message_ids if new.origins else ())}
        outdated = [fact for fact in self._retellings(old) if fact.id not in said_again and fact.type != "alias"]
        self._scope.save(self, [ended(fact, max(fact.since, new.since)) for fact in outdated])

    def _resume_retellings(self, old: Fact) -> None:
        """Undo `_end_retellings` for a fact that holds again. `old` still has the time at which it had ended."""
        if old.until and not old.subject:
            outdated = [fact for fact in self._retellings(old) if fact.until == max(fact.since, old.until)]
            unreplaced = [fact for fact in outdated if not self.table.not_ended(old.until, [fact.key])]
            self._scope.save(self, [replace(fact, until=None) for fact in unreplaced])

    def _retellings(self, fact: Fact) -> list[Fact]:
        """Return the facts about the entities that this one names, which came from its messages and nowhere else."""
        origins = self._scope.origins
        said_in = {id for origin in origins.of([fact.id])[fact.id] for id in origin.message_ids}
        siblings = self._in_full(self.table.with_ids([id for id, _ in origins.naming(said_in)]))
        return [
            sibling
            for sibling in siblings
            if sibling.subject and contains_phrase(fact.content, sibling.subject.name)
            if all(said_in.intersection(origin.message_ids) for origin in sibling.origins)
        ]

    def update(
        self, id: str, *, title: str | None = None, importance: str | None = None, expires_at: When | None = None
    ) -> Fact:
        """Change how a fact is kept. To change what it says, write a new one with `replaces=id`."""
        with self._scope.stores.transaction():
            fact = self.get(id)
            if title is not None:
                fact = replace(fact, title=one_line(check_text(title, "title"), 60))
            if importance is not None:
                fact = replace(fact, importance=check_choice(importance, IMPORTANCE, "importance"))
            if expires_at is not None:
                fact = replace(fact, expires_at=check_time(expires_at))
            self._scope.save(self, [fact])
            return self.get(id)

    def mark_used(self, hits: Sequence[Hit]) -> None:
        """Strengthen these facts. Nothing is embedded again."""
        if hits := [hit for hit in hits if hit.parts]:  # the others were only in the profile
            with self._scope.stores.transaction():
                facts = self._with_strength(self.table.with_ids([hit.id for hit in hits]))
                self.table.save([recalled(fact, self._scope.stamps.now()) for fact in facts])

    # Reading

    def _record(self, document: Document) -> Fact:
        id = str(document.id)
        fact: Fact | None = self._scope.find_many([id], shared=True).get(id)
        if fact is None:
            raise not_found(id)
        return fact

    def find_many(self, ids: Sequence[str]) -> dict[str, Fact]:
        return {fact.id: fact for fact in self._in_full(self.table.with_ids(ids))}

    def all(self, filter: Filter | None = None, *, on: When | None = None) -> list[Fact]:
        """Return the facts that hold now, or that held `on` a date."""
        moment = self._moment(on)
        facts = holding(self.table.not_ended(moment), moment)
        if filter:
            passing = {document.id for document in self.store.documents(filter)}
            facts = [fact for fact in facts if fact.id in passing]
        order = self.table.key_order()
        return self._in_full(sorted(facts, key=lambda fact: order.get(fact.key, 0)))

    def history(self, key_or_id: str) -> list[Fact]:
        """Return every fact that has held under a key, or in the place of the fact with this id, oldest first."""
        return self._in_full(self.table.with_keys([self._key_of(key_or_id)]))

    def current(self, key_or_id: str, on: When | None = None) -> Fact | None:
        """Return the fact of that history that holds now, or that held `on` a date."""
        moment = self._moment(on)
        facts = holding(self.table.not_ended(moment, [self._key_of(key_or_id)]), moment)
        return next(iter(self._in_full(facts)), None)

    def _key_of(self, key_or_id: str) -> str:
        key_or_id = check_name(key_or_id, "key")
        named = self.table.with_ids([key_or_id]) if key_or_id.startswith(f"{self.prefix}_") else []
        return named[0].key if named else key_or_id

    def _with_strength(self, facts: Sequence[Fact]) -> list[Fact]:
        now = self._scope.stamps.now()
        return [replace(fact, strength=strength(fact, now)) for fact in facts]

    def _in_full(self, facts: Sequence[Fact]) -> list[Fact]:
        origins = self._scope.origins.of([fact.id for fact in facts])
        return [replace(fact, origins=tuple(origins[fact.id])) for fact in self._with_strength(facts)]

    def _moment(self, on: When | None) -> datetime:
        """A date without a time means the end of that day."""
        if on is None:
            return self._scope.stamps.now()
        moment = check_time(on)
        is_a_day = str(on) in (f"{moment:%Y-%m-%d}", f"{moment:%Y%m%d}")
        return datetime.combine(moment, time.max, moment.tzinfo) if is_a_day else moment

    # Searching

    def search(
        self,
        query: str,
        k: int = 5,
        filter: Filter | None = None,
        strategy: Strategy | None = None,
        *,
        on: When | None = None,
        min_relevance: float = -1.0,
    ) -> list[Hit]:
        """Return the best facts that hold now, or held `on` a date. Words of a superseded fact find its successor."""
        k = check_count(k, "k", 0)
        moment = self._moment(on)
        scopes = {kind.store: kind for kind in (self, *self._in_shared_scopes())}
        depth = max(2 * k, FACTS_TO_WEIGH)
        while True:
            ranked = rank_stores(list(scopes), query, depth, filter, strategy or self._scope.strategy)
            matches = [each for each in ranked if sum(each.parts.values()) >= min_relevance]
            hits = []
            for store, kind in scopes.items():
                scored = [(each.document, sum(each.parts.values())) for each in matches if each.store is store]
                hits += kind._weigh(scored, moment, exact=bool(filter))
            if len(hits) >= k or len(matches) < depth:
                return sorted(hits, key=lambda hit: (-round(hit.score, 6), hit.text))[:k]
            depth *= 4  # long histories took up the places

    def _weigh(self, matches: list[tuple[Document, float]], moment: datetime, exact: bool) -> list[Hit]:
        """Return one hit for each key. With `exact`, the fact that holds must itself be among the matches."""
        relevance: dict[str, float] = defaultdict(lambda: -1.0)
        for document, score in matches:
            relevance[document.metadata["key"]] = max(relevance[document.metadata["key"]], score)
        matched = {document.id: document.metadata for document, _ in matches}
        hits = []
        for fact in self._with_strength(holding(self.table.not_ended(moment, relevance), moment)):
            if fact.id in matched or not exact:
                parts = score_parts(fact, relevance[fact.key], moment)
                about = _details(fact) | {"thread_id": matched.get(fact.id, {}).get("thread_id")}
                about |= {"access_count": fact.access_count, "strength": fact.strength}
                if self._scope.is_shared and fact.source == "user":  # its reader is not the one who said it
                    about["source"] = self._scope.user_id.removeprefix(SHARED_SCOPE)
                hits.append(Hit(fact.id, fact.content, sum(parts.values()), about, parts))
        return hits

    def recall(self, query: str, k: int = FACTS_IN_A_PROMPT, *, strengthen: bool = True) -> list[Hit]:
        """Search on behalf of a prompt: only facts that are relevant enough, and each is strengthened."""
        hits = self.search(query, k, None, "vector", min_relevance=self._scope.floor(MIN_FACT_COSINE))
        if strengthen:
            self.mark_used(hits)
        return hits

    # Prompts

    def standing(self) -> list[Hit]:
        """Return the facts that every prompt has, the most important first: all of them, while they are few."""
        now = self._scope.stamps.now()
        facts = self.table.newest(now, FEW_FACTS + 1)
        if len(facts) > FEW_FACTS:
            important = self.store.documents({"importance": {"$in": list(IMPORTANT)}})
            facts = self.table.not_ended(now, {entry.metadata["key"] for entry in important})[::-1]
            facts = [fact for fact in holding(facts, now) if fact.importance in IMPORTANT]
        in_order = sorted(holding(facts, now), key=lambda fact: -IMPORTANCE[fact.importance])
        return [Hit(fact.id, fact.content, 0.0, _details(fact)) for fact in in_order]

    def sections(self, query: str) -> tuple[Section, Section]:
        """Return the profile, and the other facts that bear on the query."""
        standing = self.standing()
        relevant = {hit.id: hit for hit in self.recall(query, FACTS_TO_WEIGH, strengthen=False)}
        important = [hit.id for hit in standing if hit.metadata["importance"] in IMPORTANT]
        important.sort(key=lambda id: id not in relevant)  # for a budget that cannot hold them all
        by_id = {hit.id: relevant.get(hit.id, hit) for hit in standing}
        by_need = dict.fromkeys([*important, *(id for id in relevant if id in by_id), *by_id])
        others = [hit for id, hit in relevant.items() if id not in by_id][:RELATED_FACTS]
        zone = self._scope.timezone
        return profile.profile([by_id[id] for id in by_need], zone), profile.related(others, zone)

    def past_section(self, hits: Sequence[Hit]) -> Section:
        """Format the facts that these have superseded."""
        return profile.past(self._earlier_versions(hits)[:PAST_FACTS], self._scope.timezone)

    def matching(self, query: str, k: int, period: Period | None = None) -> list[Hit]:
        """Return the facts that bear on a query, and then those that they superseded. `period` is when they held."""
        hits = self.search(query, k, None, "vector", min_relevance=self._scope.floor(MATCHING_COSINE))
        hits += self._earlier_versions(hits)
        return [hit for hit in hits if period is None or _held_in(hit, period)]

    def _earlier_versions(self, hits: Sequence[Hit]) -> list[Hit]:
        """Return the history of these facts: that of the first, from the latest back, and then that of the next."""
        now = self._scope.stamps.now()
        keys = list(dict.fromkeys(hit.metadata["key"] for hit in hits))
        facts = [fact for fact in self.table.with_keys(keys)[::-1] if fact.until and fact.until <= now]
        facts.sort(key=lambda fact: keys.index(fact.key))
        return [Hit(f.id, f.content, 0.0, _details(f) | {"until": f.until and f.until.isoformat()}) for f in facts]

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format facts for a prompt of your own."""
        return self._section(profile.TITLE, profile.GUIDE, hits, list(map(profile.quoted, hits)))

    def outdated_messages(self, hits: Sequence[Hit]) -> set[str]:
        """Return the ids of the messages that stated an earlier version of these facts, or that echo one."""
        served = {hit.id for hit in hits}
        now = self._scope.stamps.now()
        versions = self.table.with_keys({hit.metadata["key"] for hit in hits})
        earlier = [fact.id for fact in versions if fact.id not in served and fact.since <= now]
        if not earlier:
            return set()
        outdated = self._stated_in(earlier) - self._stated_in(served)
        echoes = self._scope.echoes.naming(earlier)
        still_true = stems_in(" ".join(hit.text for hit in hits), {echo.word for echo in echoes})
        return outdated | {echo.record_id for echo in echoes if echo.word not in still_true}

    def _stated_in(self, ids: Iterable[str]) -> set[str]:
        return {id for origins in self._scope.origins.of(ids).values() for each in origins for id in each.message_ids}

    # Forgetting

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """The fact that stands now takes its history with it, unless it was to expire. Any other fact goes alone."""
        now = self._scope.stamps.now()
        named = [fact for fact in self.table.with_ids(ids) if not fact.subject]
        standing = {fact.key for fact in named if fact.since <= now < (fact.until or NO_END) and not fact.expires_at}
        history = [fact for fact in self.table.with_keys(standing) if fact.until and fact.until <= now]
        return [fact.id for fact in history] + [
            each.id for fact in [*named, *history] for each in self._retellings(fact)
        ]

    def all_ids(self) -> list[str]:
        return self.table.ids()

    def is_statement(self, record: Fact) -> bool:
        return record.subject is None

    def remove(self, ids: Sequence[str]) -> list[str]:
        """Delete facts. Those of an entity count only as their entity, when it has no other."""
        facts = self.table.with_ids(ids)
        self.table.delete(ids)
        self.store.delete(list(ids))
        for old in timeline.close_gaps(self.table, facts):
            self._resume_retellings(old)
        emptied = describe_again(self._scope.stores, self.table, facts)
        return [fact.id for fact in facts if not fact.subject] + emptied


def _held_in(hit: Hit, period: Period) -> bool:
    until = check_time(hit.metadata.get("until") or NO_END)
    return check_time(hit.metadata["since"]) < period.end and period.start < until


def _found_by(fact: Fact) -> str:
    return fact.content if fact.title == one_line(fact.content, 60) else f"{fact.title}: {fact.content}"


def _details(fact: Fact) -> dict[str, Any]:
    about = {name: getattr(fact, name) for name in ("key", "title", "type", "importance", "source")}
    thread_id = fact.origins[0].thread_id if fact.origins else None
    return {**about, "since": fact.since.isoformat(), "thread_id": thread_id}
