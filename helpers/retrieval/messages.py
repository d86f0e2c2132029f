"""Searching messages: find candidates in the index, weigh them with their surroundings, and fetch the winners."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ..stores.filters import both
from ..stores.vectors import Filter, best_ids, blend
from .dates import Period, periods_in
from .dialogue import DATE, KEYWORDS, NO_MATCH, TOLD_WITHIN, Match, weigh, without_names
from .hits import Hit
from .message_index import MessageIndex, message_of
from .rerank import RERANKER_SHARE, Reranker, rerank_depth, verdicts

Parts = dict[str, float]  # what each signal adds to a score

DEPTH = 100  # passages taken from each ranking
TOP_CANDIDATES = 30  # the best of them, which are weighed with the messages around them
READ_FOR_NAMES = 20  # keyword matches whose speakers are looked for in the query
MIN_MESSAGE_COSINE = 0.3  # below this, meaning alone does not earn an old message a place in a prompt
FEW_MESSAGES = 4  # the most that a prompt gets if none is that near, since the subject has probably not come up


def topic_of(index: MessageIndex, query: str) -> str | None:
    """Return the query without the names of speakers, or None if it names none. It is embedded at once."""
    store = index.store
    with index.snapshot(query):  # names are indexed with the text, so the best keyword matches have them
        entries = store.get_by_ids(list(store.matching(query, READ_FOR_NAMES)))
    topic = without_names(query, {entry.metadata["name"] for entry in entries if entry.metadata.get("name")})
    if topic:
        store.embeddings.embed_query(topic)
    return topic


@dataclass
class MessageSearch:
    """One hybrid search. Messages whose ids are in `skip` are never found."""

    index: MessageIndex
    query: str
    now: datetime
    filter: Filter | None = None
    skip: Collection[str] = ()
    topic: str | None = None  # the query without its speakers' names, which then gives half of the match by meaning
    _cosines: dict[str, float] = field(default_factory=dict)  # by entry, of those that were looked at
    _best_entry: dict[str, str] = field(default_factory=dict)  # by message
    _beside_near: set[str] = field(default_factory=set)  # the neighbours of messages that are near in meaning
    _floor_of: Callable[[float], float] = float

    def hits(self, k: int, reranker: Reranker | None = None) -> list[Hit]:
        """Return the `k` best messages."""
        depth = max(DEPTH, 2 * k) + len(self.skip)
        if reranker:  # it is slow, and must not hold a connection
            return self._fetch(self._hybrid(k, depth, reranker))
        with self.index.snapshot(self.query):
            return self._fetch(self._hybrid(k, depth, None))

    def _fetch(self, best: dict[str, Parts]) -> list[Hit]:
        return self.index.hits({id: (self._entry(id), parts) for id, parts in best.items()})

    def relevant_hits(self, k: int, floor: Callable[[float], float]) -> list[Hit]:
        """Return those of the `k` best messages that are worth a place in a prompt. See `Scope.floor`."""
        self._floor_of = floor
        has_room = k > TOP_CANDIDATES  # a prompt with room for many messages can afford a few doubtful ones
        hits = [hit for hit in self.hits(k) if self._is_relevant(hit) or (has_room and self._may_be_relevant(hit))]
        has_come_up = max(self._cosines.values(), default=0.0) >= floor(MIN_MESSAGE_COSINE)
        return hits if has_come_up else hits[:FEW_MESSAGES]

    def _is_relevant(self, hit: Hit) -> bool:
        """Say whether anything ties a hit to the query. A search always has a best hit, however poor."""
        return self._is_near(hit.id) or hit.id in self._beside_near or "keywords" in hit.parts or "date" in hit.parts

    def _may_be_relevant(self, hit: Hit) -> bool:
        """Say whether a hit is loosely near the query, and was said by the one whom the query asks about.

        "What car do I own?" is not very near to a message that mentions the car in passing.
        """
        return "speaker" in hit.parts and self._cosines.get(self._entry(hit.id), 0.0) >= self._floor_of(
            MIN_MESSAGE_COSINE / 2
        )

    def _is_near(self, id: str) -> bool:
        return self._cosines.get(self._entry(id), 0.0) >= self._floor_of(MIN_MESSAGE_COSINE)

    def _entry(self, id: str) -> str:
        """The passage that a message was found by."""
        return self._best_entry.get(id, id)

    def _hybrid(self, k: int, depth: int, reranker: Reranker | None) -> dict[str, Parts]:
        times = periods_in(self.query, self.now)
        meaning, keywords, dated = self._candidates(k, depth, times)
        own = self._by_message({entry: meaning.get(entry, 0) + keywords.get(entry, 0) for entry in meaning | keywords})
        matches = {id: (meaning.get(e, 0.0), keywords.get(e, 0.0), 0.0) for id, e in self._best_entry.items()}
        if reranker and k:
            # A reranker reads one message alone. As a part of the match, its verdict also reaches the neighbours.
            read = self._fetch(self._weighed(own, matches, dated, times, rerank_depth(k)))
            judged = dict(zip((hit.id for hit in read), verdicts(reranker, self.query, as_read(read)), strict=True))
            matches = {id: _reranked(matches.get(id, NO_MATCH), judged.get(id, 0.0)) for id in own | judged}
            own = {id: sum(match) for id, match in matches.items()}
        return self._weighed(own, matches, dated, times, k)

    def _weighed(
        self, own: Mapping[str, float], matches: Mapping[str, Match], dated: set[str], times: Sequence[Period], k: int
    ) -> dict[str, Parts]:
        """The best `k`, once the most promising are weighed with their surroundings. `own` sums each match."""
        prior = {**own, **{id: own[id] + DATE for id in dated & own.keys()}}
        windows = self.index.windows(best_ids(prior, max(TOP_CANDIDATES, k)))
        self._beside_near = {said.id for id, window in windows.items() if self._is_near(id) for said in window}
        scores = weigh(self.query, matches, windows, times)
        # Only the store can test a filter, so under one, a neighbour counts only if the store found it too.
        totals = {id: sum(score) for id, score in scores.items() if id in own or not (self.filter or id in self.skip)}
        # Other kinds of memory score on the scale of `blend`, and callers compare across kinds.
        top = sum(blend(max(self._cosines.values(), default=0.0), any(m[1] for m in matches.values())).values())
        scale = max(top, 0.01) / (max(totals.values(), default=0.0) or 1.0)
        return {
            id: {name: scale * value for name, value in scores[id]._asdict().items() if value}
            for id in best_ids(totals, k)
        }

    def _candidates(self, k: int, depth: int, times: Sequence[Period]) -> tuple[Parts, Parts, set[str]]:
        """What meaning and what keywords give to each entry, and the messages that were said at `times`."""
        store = self.index.store
        near: dict[str, float] = {}
        matching: dict[str, float] = {}
        filter = self.filter
        while True:
            latest = store.nearest(self.query, depth, filter)
            by_words = store.matching(self.query, depth, filter) if latest else {}
            near |= latest
            matching |= by_words
            if len(latest) < depth or len(set(map(message_of, near))) >= k + len(self.skip):
                break
            depth, filter = self.index.past_long_messages(latest, depth, filter)
        least_near = _floor(latest, depth)
        least_matching = min(by_words.values()) if len(by_words) == depth else 0.0
        dated: dict[str, float] = {}
        if times:
            spans = [{"timestamp": {"$gte": a.isoformat(), "$lt": (b + TOLD_WITHIN).isoformat()}} for a, b in times]
            then = both(self.filter, {"$or": spans})
            dated = store.nearest(self.query, TOP_CANDIDATES, then)
            near |= dated
            matching |= store.matching(self.query, TOP_CANDIDATES, then)
        self._cosines = self._not_skipped(near)
        meaning = _rescaled(self._cosines, least_near, 1 - KEYWORDS)
        if self.topic:
            on_topic = store.nearest(self.topic, depth, self.filter)
            by_topic = _rescaled(self._not_skipped(on_topic), _floor(on_topic, depth), 1 - KEYWORDS)
            meaning = {entry: (meaning.get(entry, 0) + by_topic.get(entry, 0)) / 2 for entry in meaning | by_topic}
        return meaning, _rescaled(self._not_skipped(matching), least_matching, KEYWORDS), set(map(message_of, dated))

    def _not_skipped(self, scores: dict[str, float]) -> dict[str, float]:
        return {e: score for e, score in scores.items() if message_of(e) not in self.skip} if self.skip else scores

    def _by_message(self, by_entry: Mapping[str, float]) -> dict[str, float]:
        worst_first = sorted(zip(by_entry.values(), by_entry, strict=True))
        self._best_entry = {message_of(entry): entry for _, entry in worst_first}
        return {id: by_entry[entry] for id, entry in self._best_entry.items() if id not in self.skip}


def as_read(hits: Sequence[Hit]) -> list[str]:
    """Return what a reranker reads of each hit, of any kind: the part that matched, after the name of its speaker."""
    names = [hit.metadata.get("name") if hit.id.startswith("msg_") else None for hit in hits]
    return [(f"{name}: " if name else "") + (hit.passage or hit.text) for name, hit in zip(names, hits, strict=True)]


def _reranked(match: Match, verdict: float) -> Match:
    return (1 - RERANKER_SHARE) * match[0], (1 - RERANKER_SHARE) * match[1], RERANKER_SHARE * verdict


def _floor(cosines: Mapping[str, float], depth: int) -> float:
    """Return the cosine that counts as no match: that of the last candidate, or 0 if every entry is a candidate."""
    return min(cosines.values()) if len(cosines) == depth else min([0.0, *cosines.values()])


def _rescaled(scores: Mapping[str, float], low: float, top: float) -> dict[str, float]:
    """From 0, for the last of the candidates, to `top` for the best. Two signals can then be added."""
    high = max(scores.values(), default=low)
    if high <= low:  # all are level, so each is the best
        return dict.fromkeys(scores, top if high > 0 else 0.0)
    return {id: top * (score - low) / (high - low) if score > low else 0.0 for id, score in scores.items()}
