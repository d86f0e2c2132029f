"""`memory.search`: what every kind of memory gains on top of its own ranking. See docs/search.md."""

from dataclasses import replace
from datetime import date, datetime
from typing import Literal, Protocol

from ..checks import check_choice, check_count, check_text, check_time
from ..errors import InvalidInputError
from ..retrieval.hits import Hit
from ..retrieval.messages import as_read
from ..retrieval.rerank import RERANKER_SHARE, Reranker, load_reranker, rerank_depth, verdicts
from ..stores.filters import both
from ..stores.vectors import STRATEGIES, Filter, Strategy
from ..text import contains_phrase
from .conversation import ConversationMemory
from .entities.graph import EntityGraph
from .entities.record import folded

SearchStrategy = Strategy | Literal["graph"]
Rerank = bool | Reranker
When = datetime | date | str

GRAPH_SHARE = 0.5  # of the score of a record that names what the question names. The rest is meaning.
PER_HOP = 0.8  # what is left of that share after each relation followed
GRAPH_DEPTH = 50  # records looked at for each name


class Searchable(Protocol):
    """What a kind of memory needs for `memory.search` to work on it."""

    @property
    def time_key(self) -> str | None:
        """The key in a record's metadata that holds its time."""

    def search(self, query: str, k: int, filter: Filter | None, strategy: Strategy | None) -> list[Hit]: ...


def search(
    records: Searchable,
    entities: EntityGraph,
    query: str,
    k: int = 5,
    filter: Filter | None = None,
    strategy: SearchStrategy | None = None,
    since: When | None = None,
    until: When | None = None,
    rerank: Rerank = False,
) -> list[Hit]:
    """Return the `k` best of these records, with a time span, the entity graph or a reranker if they are asked for."""
    query = check_text(query, "The query", blank=True)
    k = check_count(k, "k", 0)
    if strategy is not None:
        check_choice(strategy, (*STRATEGIES, "graph"), "search strategy")
    if not isinstance(rerank, bool) and not callable(rerank):
        raise InvalidInputError(f"rerank is {rerank!r}. Use True, or load_reranker(name) for another model.")
    filter = both(filter, _between(records.time_key, since, until))
    reranker = load_reranker() if rerank is True else rerank or None
    if isinstance(records, ConversationMemory) and (strategy or records.strategy) == "hybrid":
        return records.search(query, k, filter, "hybrid", reranker=reranker)
    depth = rerank_depth(k) if reranker else k
    if strategy == "graph":
        hits = _by_graph(records, entities, query, depth, filter)
    else:
        hits = records.search(query, depth, filter, strategy)
    return (_reranked(hits, query, reranker) if reranker else hits)[:k]


def _between(key: str | None, since: When | None, until: When | None) -> Filter | None:
    """A filter for times from `since` up to, but not including, `until`. ISO text in UTC sorts as its times do."""
    bounds = {test: check_time(when) for test, when in (("$gte", since), ("$lt", until)) if when is not None}
    if not bounds:
        return None
    if key is None:
        raise InvalidInputError(
            "These records have no time of their own, so since and until do not apply. "
            "Store a date in their metadata, and use filter={'date': {'$gte': '2026-03-01'}}."
        )
    if len(bounds) == 2 and bounds["$gte"] >= bounds["$lt"]:
        raise InvalidInputError(f"since ({since}) must be before until ({until}), which is not included.")
    return {key: {test: moment.isoformat() for test, moment in bounds.items()}}


def _by_graph(records: Searchable, entities: EntityGraph, query: str, k: int, filter: Filter | None) -> list[Hit]:
    """Records that name an entity in the question, or one that is a relation or two away from it."""
    routes = [(entity, 0, entity.name) for entity in entities.mentioned_in(query)]
    routes += [(path.end, len(path.relations), str(path)) for path in entities.traverse(query)]
    depth = max(k, GRAPH_DEPTH)
    near = records.search(query, 2 * depth, filter, "vector") if routes else []
    meaning = {hit.id: hit.score for hit in near}
    least = min(meaning.values(), default=0.0)
    found: dict[str, Hit] = {}
    for entity, hops, route in routes:  # the nearest first
        names = (entity.name, *entity.aliases)
        for hit in [*records.search(" ".join(names), depth, filter, "keyword"), *near]:
            if hit.id not in found and any(contains_phrase(folded(hit.text), folded(name)) for name in names):
                parts = {
                    f"graph ({route})": GRAPH_SHARE * PER_HOP**hops,
                    "meaning": (1 - GRAPH_SHARE) * meaning.get(hit.id, least),
                }
                found[hit.id] = _scored(hit, parts)
    return _best_first(list(found.values()))[:k]


def _reranked(hits: list[Hit], query: str, reranker: Reranker) -> list[Hit]:
    kept = (1 - RERANKER_SHARE) / (max((abs(hit.score) for hit in hits), default=0.0) or 1.0)
    rescored = []
    for hit, verdict in zip(hits, verdicts(reranker, query, as_read(hits)), strict=True):
        parts = {name: kept * value for name, value in hit.parts.items()}
        rescored.append(_scored(hit, {**parts, "reranker": RERANKER_SHARE * verdict}))
    return _best_first(rescored)


def _scored(hit: Hit, parts: dict[str, float]) -> Hit:
    return replace(hit, score=sum(parts.values()), parts=parts)


def _best_first(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-round(hit.score, 6), hit.id))
