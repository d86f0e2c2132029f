"""Fact memory: short statements that can be corrected, and that strengthen with use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

from langchain_core.documents import Document

from ...checks import check_choice, check_count, check_name, check_text, check_time
from ...errors import InvalidInputError
from ...stamps import content_id
from ...stores.vectors import Filter, Row, Strategy, rank_stores
from ...text import one_line, wording
from ..base import Hit, Section, Statement, VectorMemory
from ..expiry import ExpiryMemory
from ..manager import SHARED_SCOPE, MemoryManager
from ..origins import Origin
from .history import NO_END, Fact, FactTable, ended
from .outdating import outdate_claims
from .strength import FIRST_STRENGTH, IMPORTANCE, recalled, score_parts, strength

When = datetime | date | str

FACTS_IN_A_PROMPT = 3
MIN_FACT_COSINE = 0.2  # below this, a fact is not worth a place in a prompt
PROFILE_FACTS = 300  # the newest that are read for one prompt; more would not fit
IMPORTANT = ("extreme", "high")
FACTS_TO_WEIGH = 20  # for one search, at least


class FactMemory(VectorMemory[Fact]):
    """A user's facts. Their table is the record, and the vector store is its index."""

    name = "fact"
    prefix = "fact"
    record_type = Fact
    in_prompts = "Fact memory is what you know about the user, as it stands now."
    place = 50
    time_key = "since"

    def __init__(self, memory: MemoryManager, expiries: ExpiryMemory) -> None:
        super().__init__(memory, memory.stores.get_fact_store())
        self.table = FactTable(memory)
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
        stamps = self._memory.stamps
        content = check_text(content, "The fact").strip()
        key = None if key is None else check_name(key, "key")
        origin = Origin.of(thread_id, message_ids)
        fact = Fact(
            id=content_id(self.prefix, key, content, stamps.new_id(self.prefix)),
            title=one_line(check_text(title or key or content, "title"), 60),
            content=content,
            type=check_name(type, "type"),
            importance=check_choice(importance, IMPORTANCE, "importance"),
            source=check_name(source, "source"),
            since=stamps.now() if since is None else check_time(since),
            expires_at=None if expires_at is None else check_time(expires_at),
            origins=(origin,),
            used_at=stamps.now(),
            strength_when_used=FIRST_STRENGTH,
            key="",
        )
        if since is not None and fact.expires_at and fact.expires_at <= fact.since:
            raise InvalidInputError(f"The fact would expire ({expires_at}) before it holds ({since}). Check the dates.")
        if key is not None and replaces is not None:
            raise InvalidInputError("Got both key and replaces. Give one: each says which fact is superseded.")
        entry = self._embed(fact)  # which is slow, so it comes before the transaction
        with self._memory.stores.transaction():
            fact = replace(fact, key=key or self._key_for(content, replaces))
            if since is None:
                fact = replace(fact, since=stamps.now())  # after any writer that this one has waited for
            kept = self._place(fact, entry)
            self._memory.origins.add([kept.id], origin)
        return kept.id

    def put(self, record: Fact) -> None:
        with self._memory.stores.transaction():
            self._place(record, self._embed(record), may_repeat=False)

    def _key_for(self, content: str, replaces: str | None) -> str:
        """A fact without a key joins the history in which these words were said before, or starts its own."""
        if replaces is not None:
            return self.get(replaces).key
        return self.table.key_of_wording(content) or content_id("key", wording(content))

    def _place(self, new: Fact, entry: Row, may_repeat: bool = True) -> Fact:
        """Put a fact in its place in time, which ends the one before it. A repeat only adds to the fact it repeats."""
        running = self.table.not_ended(new.since, [new.key])
        if may_repeat and (old := self._repeated(new, running)):
            importance = old.importance if new.importance == "mid" else new.importance  # "mid" is the default
            kept = replace(old, importance=importance, expires_at=new.expires_at or old.expires_at)
            if kept != old:
                self.table.save([kept])
                self.store.update_metadata({kept.id: {"importance": kept.importance}})
        else:
            later = [fact for fact in running if fact.since > new.since]
            kept = ended(new, later[0].since) if later else new
            self.table.save([ended(fact, new.since) for fact in running if fact not in later])
            self.table.insert([kept])
            self.store.add_rows([replace(entry, metadata=_details(kept))])
            if may_repeat and kept.holds_at(self._memory.stamps.now()):
                for corrected in running:
                    if corrected not in later:
                        outdate_claims(self._memory, corrected, new.content, new.origins[0])
        if kept.expires_at:
            self._expiries.set(kept.id, kept.expires_at)
        return kept

    def _repeated(self, new: Fact, running: list[Fact]) -> Fact | None:
        """Find the fact that `new` only repeats. A message that is read again must not undo a later correction."""
        origin = new.origins[0]
        read_before = [
            id for id, origin_id in self._memory.origins.naming(origin.message_ids) if origin_id == origin.id
        ]
        candidates = [fact for fact in self.table.with_ids(read_before) if fact.key == new.key]
        candidates += [fact for fact in running if fact.holds_at(new.since)]
        return next((fact for fact in candidates if wording(fact.content) == wording(new.content)), None)

    def update(
        self, id: str, *, title: str | None = None, importance: str | None = None, expires_at: When | None = None
    ) -> Fact:
        """Change how a fact is kept. To change what it says, write a new one with `replaces=id`."""
        with self._memory.stores.transaction():
            fact = self.get(id)
            if title is not None:
                fact = replace(fact, title=one_line(check_text(title, "title"), 60))
            if importance is not None:
                fact = replace(fact, importance=check_choice(importance, IMPORTANCE, "importance"))
            if expires_at is not None:
                fact = replace(fact, expires_at=check_time(expires_at))
                self._expiries.set(id, check_time(expires_at))
            self.table.save([fact])
            self.store.add_rows([self._embed(fact)])
            return self.get(id)

    def mark_used(self, hits: Sequence[Hit]) -> None:
        """Strengthen these facts. Nothing is embedded again."""
        if hits := [hit for hit in hits if hit.parts]:  # the others were only in the profile
            with self._memory.stores.transaction():
                facts = self._with_strength(self.table.with_ids([hit.id for hit in hits]))
                self.table.save([recalled(fact, self._memory.stamps.now()) for fact in facts])

    def _embed(self, fact: Fact) -> Row:
        words = fact.content if fact.title == one_line(fact.content, 60) else f"{fact.title}: {fact.content}"
        return self.store.embed_rows([fact.content], [_details(fact)], ids=[fact.id], embed_as=[words])[0]

    # Reading

    def _record(self, document: Document) -> Fact:
        fact: Fact = self._memory.get(str(document.id))  # which may be in a shared scope
        return fact

    def find_many(self, ids: Sequence[str]) -> dict[str, Fact]:
        return {fact.id: fact for fact in self._in_full(self.table.with_ids(ids))}

    def all(self, filter: Filter | None = None, *, on: When | None = None) -> list[Fact]:
        """Return the facts that hold now, or that held `on` a date."""
        moment = self._moment(on)
        facts = [fact for fact in self.table.not_ended(moment) if fact.holds_at(moment)]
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
        holding = [fact for fact in self.table.not_ended(moment, [self._key_of(key_or_id)]) if fact.holds_at(moment)]
        return next(iter(self._in_full(holding)), None)

    def _key_of(self, key_or_id: str) -> str:
        key_or_id = check_name(key_or_id, "key")
        named = self.table.with_ids([key_or_id]) if key_or_id.startswith(f"{self.prefix}_") else []
        return named[0].key if named else key_or_id

    def _with_strength(self, facts: Sequence[Fact]) -> list[Fact]:
        now = self._memory.stamps.now()
        return [replace(fact, strength=strength(fact, now)) for fact in facts]

    def _in_full(self, facts: Sequence[Fact]) -> list[Fact]:
        origins = self._memory.origins.of([fact.id for fact in facts])
        return [replace(fact, origins=tuple(origins[fact.id])) for fact in self._with_strength(facts)]

    def _moment(self, on: When | None) -> datetime:
        """A date without a time means the end of that day."""
        if on is None:
            return self._memory.stamps.now()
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
            ranked = rank_stores(list(scopes), query, depth, filter, strategy or self._memory.strategy)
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
        for fact in self._with_strength(self.table.not_ended(moment, relevance)):
            if fact.holds_at(moment) and (fact.id in matched or not exact):
                parts = score_parts(fact, relevance[fact.key], moment)
                about = _details(fact) | {"thread_id": matched.get(fact.id, {}).get("thread_id")}
                about |= {"access_count": fact.access_count, "strength": fact.strength}
                if self._memory.is_shared_scope and fact.source == "user":  # its reader is not the one who said it
                    about["source"] = self._memory.user_id.removeprefix(SHARED_SCOPE)
                hits.append(Hit(fact.id, fact.content, sum(parts.values()), about, parts))
        return hits

    def recall(self, query: str, k: int = FACTS_IN_A_PROMPT, *, strengthen: bool = True) -> list[Hit]:
        """Search on behalf of a prompt: only facts that are relevant enough, and each is strengthened."""
        hits = self.search(query, k, None, "vector", min_relevance=MIN_FACT_COSINE)
        if strengthen:
            self.mark_used(hits)
        return hits

    # Prompts

    def recalled_sections(self, query: str) -> list[Section]:
        """Return the profile: important facts, then those that bear on the query, then all others, newest first."""
        now = self._memory.stamps.now()
        facts = self.table.newest(now, PROFILE_FACTS)
        if len(facts) == PROFILE_FACTS:
            important = self.store.documents({"importance": {"$in": list(IMPORTANT)}})
            facts += self.table.with_ids([str(entry.id) for entry in important])
        standing = [Hit(fact.id, fact.content, 0.0, _details(fact)) for fact in facts if fact.holds_at(now)]
        relevant = self.recall(query, FACTS_TO_WEIGH, strengthen=False) if facts or self._memory.shared else []
        scored = {hit.id: hit for hit in relevant}
        first = [
            scored.get(hit.id, hit) for level in IMPORTANT for hit in standing if hit.metadata["importance"] == level
        ]
        hits: dict[str, Hit] = {}
        for hit in [*first, *relevant, *standing]:
            hits.setdefault(hit.id, hit)
        section = self.section(list(hits.values()))
        days = (check_time(hit.metadata["since"]).astimezone(self._memory.timezone).date() for hit in section.hits)
        return [replace(section, items=tuple(f"[{day}] {item}" for day, item in zip(days, section.items, strict=True)))]

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format facts for a prompt. Each is quoted, or a small model answers "My desk is 9C" as if it had a desk."""
        speakers = ("The user" if hit.metadata["source"] == "user" else hit.metadata["source"] for hit in hits)
        items = [f'{speaker} said: "{hit.text}"' for speaker, hit in zip(speakers, hits, strict=True)]
        return self._section("Fact memory", "What the user has told you, as it stands now.", hits, items)

    def outdated_messages(self, hits: Sequence[Hit]) -> set[str]:
        sources = self.table.sources({hit.metadata["key"] for hit in hits})
        served = {hit.id for hit in hits}
        superseded = {source_id for source_id, _, has_ended in sources if has_ended}
        return superseded - {source_id for source_id, fact_id, _ in sources if fact_id in served}

    # Forgetting

    def parts_of(self, ids: Sequence[str]) -> list[str]:
        """The fact that stands now takes its history with it. An earlier one, or one that has not begun, goes alone."""
        now = self._memory.stamps.now()
        standing = {fact.key for fact in self.table.with_ids(ids) if fact.since <= now < (fact.until or NO_END)}
        return [fact.id for fact in self.table.with_keys(standing) if fact.until and fact.until <= now]

    def stated_in(self, ids: Sequence[str]) -> list[Statement]:
        return self._statements({fact.id: fact.content for fact in self.table.with_ids(ids)})

    def remove(self, ids: Sequence[str]) -> list[str]:
        facts = self.table.with_ids(ids)
        self.table.delete(ids)
        self.store.delete(list(ids))
        now = self._memory.stamps.now()
        for planned in (fact for fact in facts if fact.since > now):  # the fact before it no longer ends then
            before = [fact for fact in self.table.not_ended(now, [planned.key]) if fact.until == planned.since]
            self.table.save([replace(fact, until=planned.until) for fact in before])
        return [fact.id for fact in facts]


def _details(fact: Fact) -> dict[str, Any]:
    about = {name: getattr(fact, name) for name in ("key", "title", "type", "importance", "source")}
    thread_id = fact.origins[0].thread_id if fact.origins else None
    return {**about, "since": fact.since.isoformat(), "thread_id": thread_id}
