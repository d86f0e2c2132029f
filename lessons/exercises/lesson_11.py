"""Checks, hints and solutions for lesson 11. Try the exercises before you read on."""

import random
import re

from helpers.course.exercises import Case, Exercise


def pick_examples(scored: list[tuple[str, float]], k: int, floor: float) -> list[str]:
    best = sorted(scored, key=lambda pair: pair[1], reverse=True)[:k]
    return [text for text, score in reversed(best) if score >= floor]


def pick_examples_best_first(scored: list[tuple[str, float]], k: int, floor: float) -> list[str]:
    best = sorted(scored, key=lambda pair: pair[1], reverse=True)[:k]
    return [text for text, score in best if score >= floor]


def lost_rules(old: str, new: str) -> list[str]:
    return [rule for rule in old.splitlines() if rule not in new.splitlines()]


def lost_rules_by_substring(old: str, new: str) -> list[str]:
    return [rule for rule in old.splitlines() if rule not in new]


def may_take(job: dict, now: float) -> bool:
    return job["status"] != "failed" and job["due_at"] <= now and job["attempts"] < 3


def may_take_if_queued(job: dict, now: float) -> bool:
    return job["status"] == "queued" and job["due_at"] <= now and job["attempts"] < 3


def pick_examples_unsorted(scored: list[tuple[str, float]], k: int, floor: float) -> list[str]:
    return [text for text, score in scored if score >= floor][:k][::-1]


def pick_examples_by_negative_slice(scored: list[tuple[str, float]], k: int, floor: float) -> list[str]:
    rising = sorted(scored, key=lambda pair: pair[1])
    return [text for text, score in rising[-k:] if score >= floor]  # [-0:] is the whole list


def pick_examples_floor_first(scored: list[tuple[str, float]], k: int, floor: float) -> list[str]:
    similar = sorted((score, text) for text, score in scored if score >= floor)
    return [text for _, text in similar[max(len(similar) - k, 0) :]]


def some_scores(rng: random.Random) -> tuple:
    scores = [percent / 100 for percent in rng.sample(range(100), rng.randint(1, 7))]  # no two are equal
    scored = [(f"mail {number}", score) for number, score in enumerate(scores)]
    return scored, rng.randint(0, 4), rng.choice([0.3, *scores])


def lost_rules_sorted(old: str, new: str) -> list[str]:
    return sorted(set(old.splitlines()) - set(new.splitlines()))


def lost_rules_by_pattern(old: str, new: str) -> list[str]:
    return [rule for rule in old.splitlines() if not re.search(f"^{rule}$", new, re.MULTILINE)]


def lost_rules_with_a_set(old: str, new: str) -> list[str]:
    kept = set(new.split("\n"))
    return [rule for rule in old.split("\n") if rule and rule not in kept]


def some_rules(rng: random.Random) -> tuple:
    rules = ["Be brief", "Be brief with Tom", "Sign as Ana (PhD)", "No emojis", "Prices in $", "Ask: is it urgent?"]
    return tuple("\n".join(rng.sample(rules, rng.randint(1, 5))) for _ in range(2))


def may_take_four_times(job: dict, now: float) -> bool:
    return job["status"] != "failed" and job["due_at"] <= now and job["attempts"] <= 3


def may_take_any_queued(job: dict, now: float) -> bool:
    return job["status"] == "queued" or may_take(job, now)


def may_take_step_by_step(job: dict, now: float) -> bool:
    if job["attempts"] >= 3 or now < job["due_at"]:
        return False
    return job["status"] in ("queued", "running")


def some_job(rng: random.Random) -> tuple:
    status = rng.choice(["queued", "running", "failed"])
    now = rng.randint(10, 500)
    return {"status": status, "due_at": now + rng.choice([-9, -1, 0, 1]), "attempts": rng.randint(0, 3)}, now


SCORED = [("outage", 0.35), ("pitch", 0.7), ("payslip", 0.1), ("sale", 0.5)]

EXERCISES = [
    Exercise(
        solution=pick_examples,
        wrong=[pick_examples_best_first, pick_examples_unsorted, pick_examples_by_negative_slice],
        also_right=[pick_examples_floor_first],
        generate=some_scores,
        hint="Sort by score and keep the best k. Then drop those below the floor, and reverse the list.",
        cases=[
            Case(SCORED, 2, 0.3, expect=["sale", "pitch"], why="the best two, with the best last"),
            Case(SCORED, 3, 0.6, expect=["pitch"], why="only one is similar enough"),
            Case(SCORED, 9, 0.35, expect=["outage", "sale", "pitch"], why="a score at the floor counts"),
            Case(SCORED, 0, 0.3, expect=[], why="no examples wanted"),
        ],
    ),
    Exercise(
        solution=lost_rules,
        wrong=[lost_rules_by_substring, lost_rules_sorted, lost_rules_by_pattern],
        also_right=[lost_rules_with_a_set],
        generate=some_rules,
        hint="Split both texts into lines. `rule in new` would also find a rule inside a longer one.",
        cases=[
            Case("Be brief\nSign as Ana", "Sign as Ana\nNo emojis", expect=["Be brief"], why="one rule was dropped"),
            Case("Be brief\nSign as Ana", "Sign as Ana\nBe brief", expect=[], why="order does not matter"),
            Case("Be brief", "Be brief only with Tom", expect=["Be brief"], why="a reworded rule is another rule"),
            Case("Sign as Ana (PhD)", "Sign as Ana (PhD)", expect=[], why="a rule is plain text, and not a pattern"),
            Case("No emojis\nBe brief", "", expect=["No emojis", "Be brief"], why="lost rules keep their order"),
            Case("", "Be brief", expect=[], why="the first version"),
        ],
    ),
    Exercise(
        solution=may_take,
        wrong=[may_take_if_queued, may_take_four_times, may_take_any_queued],
        also_right=[may_take_step_by_step],
        generate=some_job,
        hint="A job that says 'running' may belong to a dead worker. What tells you so?",
        cases=[
            Case({"status": "queued", "due_at": 0, "attempts": 0}, 10, expect=True, why="a new job"),
            Case({"status": "running", "due_at": 60, "attempts": 1}, 10, expect=False, why="another worker holds it"),
            Case({"status": "running", "due_at": 60, "attempts": 1}, 60, expect=True, why="its lease has run out"),
            Case({"status": "queued", "due_at": 15, "attempts": 1}, 10, expect=False, why="pausing before a retry"),
            Case({"status": "running", "due_at": 60, "attempts": 3}, 90, expect=False, why="no attempts are left"),
            Case({"status": "failed", "due_at": 0, "attempts": 1}, 90, expect=False, why="set aside for a person"),
        ],
    ),
]
