"""Checks, hints and solutions for lesson 12. Try the exercises before you read on."""

import random
from collections import Counter

from helpers.course.exercises import Case, Exercise


def reciprocal_rank(hits: list[str], evidence: set[str]) -> float:
    for place, hit in enumerate(hits, 1):
        if hit in evidence:
            return 1 / place
    return 0.0


def reciprocal_ranks_added(hits: list[str], evidence: set[str]) -> float:
    return sum(1 / place for place, hit in enumerate(hits, 1) if hit in evidence)


def fuse_ranks(rankings: list[list[str]]) -> list[str]:
    totals: dict[str, float] = {}
    for ranking in rankings:
        for place, text in enumerate(ranking, 1):
            totals[text] = totals.get(text, 0) + 1 / (60 + place)
    return sorted(totals, key=lambda text: -totals[text])


def fuse_by_best_place(rankings: list[list[str]]) -> list[str]:
    places = sorted((place, text) for ranking in rankings for place, text in enumerate(ranking))
    return list(dict.fromkeys(text for _, text in places))


def recall_within(hits: list[tuple[str, int]], evidence: set[str], budget: int) -> float:
    found = 0
    for id, tokens in hits:
        budget -= tokens
        if budget < 0:
            break
        found += id in evidence
    return found / len(evidence)


def recall_of_each_that_fits(hits: list[tuple[str, int]], evidence: set[str], budget: int) -> float:
    return sum(id in evidence and tokens <= budget for id, tokens in hits) / len(evidence)


def reciprocal_rank_of_the_last(hits: list[str], evidence: set[str]) -> float:
    return min((1 / rank for rank, hit in enumerate(hits, 1) if hit in evidence), default=0.0)


def reciprocal_rank_by_max(hits: list[str], evidence: set[str]) -> float:
    return max((1 / (hits.index(each) + 1) for each in evidence if each in hits), default=0)


def some_hits(rng: random.Random) -> tuple:
    return rng.sample(IDS, rng.randint(0, 8)), set(rng.sample(IDS, rng.randint(1, 3)))


def totals_of(rankings: list[list[str]], constant: int = 60) -> Counter[str]:
    totals: Counter[str] = Counter()
    for ranking in rankings:
        totals.update({text: 1 / (constant + rank) for rank, text in enumerate(ranking, 1)})
    return totals


def fuse_without_the_constant(rankings: list[list[str]]) -> list[str]:
    return [text for text, _ in totals_of(rankings, 0).most_common()]


def fuse_by_votes(rankings: list[list[str]]) -> list[str]:
    return [text for text, _ in Counter(text for ranking in rankings for text in ranking).most_common()]


def fuse_with_other_ties(rankings: list[list[str]]) -> list[str]:
    totals = totals_of(rankings)
    return sorted(totals, key=lambda text: (totals[text], text), reverse=True)


def some_rankings(rng: random.Random) -> tuple:
    """Rankings in which no two texts have the same total, so that only one order is right."""
    while True:
        rankings = [rng.sample(IDS[:7], rng.randint(1, 6)) for _ in range(rng.randint(2, 3))]
        totals = totals_of(rankings)
        if len({round(total, 9) for total in totals.values()}) == len(totals):
            return (rankings,)


def recall_skipping_large_hits(hits: list[tuple[str, int]], evidence: set[str], budget: int) -> float:
    found = 0
    for id, tokens in hits:
        if tokens <= budget:
            budget -= tokens
            found += id in evidence
    return found / len(evidence)


def recall_by_running_total(hits: list[tuple[str, int]], evidence: set[str], budget: int) -> float:
    taken = {id for n, (id, _) in enumerate(hits, 1) if sum(tokens for _, tokens in hits[:n]) <= budget}
    return len(taken & evidence) / len(evidence)


def some_budget(rng: random.Random) -> tuple:
    hits = [(id, 10 * rng.randint(1, 6)) for id in rng.sample(IDS, rng.randint(0, 8))]
    return hits, set(rng.sample(IDS, rng.randint(1, 5))), 10 * rng.randint(0, 20)


IDS = list("abcdefghij")
HITS = [("a", 30), ("b", 50), ("c", 10)]

EXERCISES = [
    Exercise(
        solution=reciprocal_rank,
        wrong=[reciprocal_ranks_added, reciprocal_rank_of_the_last],
        also_right=[reciprocal_rank_by_max],
        generate=some_hits,
        hint="`enumerate(hits, 1)` counts from 1. Return as soon as you meet some evidence.",
        cases=[
            Case(["a", "b", "c"], {"b"}, expect=0.5, why="the evidence is second"),
            Case(["a", "b", "c"], {"a", "c"}, expect=1.0, why="only the earliest counts"),
            Case(["a", "b"], {"z"}, expect=0.0, why="the evidence was missed"),
        ],
    ),
    Exercise(
        solution=fuse_ranks,
        wrong=[fuse_by_best_place, fuse_without_the_constant, fuse_by_votes],
        also_right=[fuse_with_other_ties],
        generate=some_rankings,
        hint="Keep a dict of totals, and add to it from each ranking. Then sort its keys by their totals.",
        cases=[
            Case([["a", "b"], ["b"]], expect=["b", "a"], why="two searches agree on b"),
            Case([["a", "b", "c"], ["d", "c"], ["a"]], expect=["a", "c", "d", "b"], why="two low ranks beat one high"),
            Case(
                [["a", "b", "c"], ["d", "e", "f", "c"], ["a"], ["d"], ["d", "e"]],
                expect=["d", "a", "e", "c", "b", "f"],
                why="between texts that are in equally many rankings, the ranks decide",
            ),
            Case([["b", "a"], []], expect=["b", "a"], why="one search found nothing"),
        ],
    ),
    Exercise(
        solution=recall_within,
        wrong=[recall_of_each_that_fits, recall_skipping_large_hits],
        also_right=[recall_by_running_total],
        generate=some_budget,
        hint="Take each hit's tokens from the budget, whether or not it is evidence. Divide by all of the evidence.",
        cases=[
            Case(HITS, {"a", "c"}, 80, expect=0.5, why="a and b use up the budget"),
            Case(HITS, {"a", "c"}, 90, expect=1.0, why="an exact fit"),
            Case(HITS, {"c"}, 45, expect=0.0, why="b does not fit, so we stop there"),
            Case(HITS, {"a", "z"}, 500, expect=0.5, why="evidence that was never found still counts"),
        ],
    ),
]
