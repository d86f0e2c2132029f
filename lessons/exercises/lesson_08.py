"""Checks, hints and solutions for lesson 08. Try the exercises before you read on."""

from random import Random

from helpers.course.exercises import Case, Exercise


def newest_that_fit(observations: list[str], limit: int) -> list[str]:
    kept: list[str] = []
    for observation in reversed(observations):
        limit -= len(observation)
        if limit < 0:
            break
        kept.insert(0, observation)
    return kept


def oldest_that_fit(observations: list[str], limit: int) -> list[str]:
    return newest_that_fit(observations[::-1], limit)[::-1]


def newest_with_gaps(observations: list[str], limit: int) -> list[str]:
    kept: list[str] = []
    for observation in reversed(observations):
        if len("".join(kept)) + len(observation) <= limit:
            kept.insert(0, observation)
    return kept


def newest_below_the_limit(observations: list[str], limit: int) -> list[str]:
    return newest_that_fit(observations, limit - 1)


def newest_but_at_least_one(observations: list[str], limit: int) -> list[str]:
    return newest_that_fit(observations, limit) or observations[-1:]


def newest_by_dropping_the_oldest(observations: list[str], limit: int) -> list[str]:
    while sum(map(len, observations)) > limit:
        observations.pop(0)
    return observations


def some_observations(rng: Random) -> tuple[list[str], int]:
    seen = ["ok", "full", "free", "60 euros", "no desk", "the train is late"]
    return rng.choices(seen, k=rng.randint(1, 7)), rng.randint(0, 35)


def what_to_do(steps: list[str], progress: dict[str, str], harmless: set[str]) -> list[str]:
    actions = []
    for step in steps:
        if progress.get(step) == "finished":
            actions.append("skip")
        elif progress.get(step) == "started" and step not in harmless:
            actions.append("report")
        else:
            actions.append("run")
    return actions


def what_to_do_repeating(steps: list[str], progress: dict[str, str], harmless: set[str]) -> list[str]:
    return ["skip" if progress.get(step) == "finished" else "run" for step in steps]


def what_to_do_reporting_every_doubt(steps: list[str], progress: dict[str, str], harmless: set[str]) -> list[str]:
    return what_to_do(steps, progress, set())


def what_to_do_redoing_harmless_steps(steps: list[str], progress: dict[str, str], harmless: set[str]) -> list[str]:
    return what_to_do(steps, {step: mark for step, mark in progress.items() if step not in harmless}, harmless)


def what_to_do_if_only_search_is_harmless(steps: list[str], progress: dict[str, str], harmless: set[str]) -> list[str]:
    return what_to_do(steps, progress, {"search"})


def what_to_do_by_table(steps: list[str], progress: dict[str, str], harmless: set[str]) -> list[str]:
    actions = {("finished", True): "skip", ("finished", False): "skip", ("started", False): "report"}
    return [actions.get((progress.get(step, ""), step in harmless), "run") for step in steps]


def some_crash(rng: Random) -> tuple[list[str], dict[str, str], set[str]]:
    steps = rng.sample(["search", "read", "check", "book", "pay", "mail", "print"], rng.randint(2, 6))
    reached = rng.randrange(len(steps))
    progress = dict.fromkeys(steps[:reached], "finished")
    progress[steps[reached]] = rng.choice(["started", "started", "finished"])
    return steps, progress, {step for step in steps if rng.random() < 0.5}


STEPS = ["search", "pay", "mail"]

EXERCISES = [
    Exercise(
        solution=newest_that_fit,
        wrong=[oldest_that_fit, newest_with_gaps, newest_below_the_limit, newest_but_at_least_one],
        also_right=[newest_by_dropping_the_oldest],
        generate=some_observations,
        hint="Walk the list backwards, taking each length from the limit. Stop at the first that does not fit.",
        cases=[
            Case(["full", "dear", "free"], 8, expect=["dear", "free"], why="the newest, in their order"),
            Case(["full", "free"], 100, expect=["full", "free"], why="everything fits"),
            Case(["ok", "far too long", "free"], 8, expect=["free"], why="stop at the first that does not fit"),
            Case(["ok", "far too long"], 8, expect=[], why="even the newest does not fit"),
            Case([], 8, expect=[], why="nothing seen yet"),
        ],
    ),
    Exercise(
        solution=what_to_do,
        wrong=[
            what_to_do_repeating,
            what_to_do_reporting_every_doubt,
            what_to_do_redoing_harmless_steps,
            what_to_do_if_only_search_is_harmless,
        ],
        also_right=[what_to_do_by_table],
        generate=some_crash,
        hint='Only a step that is "started" is in doubt. `progress.get(step)` is None for one that never began.',
        cases=[
            Case(
                STEPS,
                {"search": "finished", "pay": "started"},
                {"search"},
                expect=["skip", "report", "run"],
                why="the payment may have gone through",
            ),
            Case(STEPS, {"search": "started"}, {"search"}, expect=["run"] * 3, why="a search can be repeated"),
            Case(STEPS, dict.fromkeys(STEPS, "finished"), {"search"}, expect=["skip"] * 3, why="nothing is left"),
            Case(["mail"], {"mail": "started"}, {"mail"}, expect=["run"], why="`harmless` says what is safe"),
        ],
    ),
]
