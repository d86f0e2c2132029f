"""Checks, hints and solutions for lesson 09. Try the exercises before you read on."""

from random import Random

from helpers.course.exercises import Case, Exercise


def periods(facts: list[tuple[str, str]]) -> list[tuple]:
    in_order = sorted(facts)
    ends = [since for since, _ in in_order[1:]] + [None]
    return [(text, since, until) for (since, text), until in zip(in_order, ends, strict=False)]


def periods_in_order_of_arrival(facts: list[tuple[str, str]]) -> list[tuple]:
    ends = [since for since, _ in facts[1:]] + [None]
    return [(text, since, until) for (since, text), until in zip(facts, ends, strict=False)]


def periods_in_order_of_text(facts: list[tuple[str, str]]) -> list[tuple]:
    return periods_in_order_of_arrival(sorted(facts, key=lambda fact: fact[1]))


def periods_with_one_for_each_text(facts: list[tuple[str, str]]) -> list[tuple]:
    return list({period[0]: period for period in periods(facts)}.values())


def periods_by_next_date(facts: list[tuple[str, str]]) -> list[tuple]:
    return [(text, since, min((day for day, _ in facts if day > since), default=None)) for since, text in sorted(facts)]


def some_moves(rng: Random) -> tuple[list[tuple[str, str]]]:
    months = rng.sample(range(1, 13), rng.randint(2, 5))
    return ([(f"2026-{month:02}-{rng.randint(1, 28):02}", rng.choice(["2B", "4A", "7D", "9C"])) for month in months],)


def strength_on(today: int, recalls: list[int]) -> float:
    strength = 0.5
    last_used = 0
    for day in recalls:
        strength *= 0.5 ** ((day - last_used) / 30)  # it fades up to the recall
        strength += 0.3 * (1 - strength)
        last_used = day
    return strength * 0.5 ** ((today - last_used) / 30)


def strength_fading_only_at_the_end(today: int, recalls: list[int]) -> float:
    return (1 - 0.5 * 0.7 ** len(recalls)) * 0.5 ** ((today - max(recalls, default=0)) / 30)


def strength_in_whole_half_lives(today: int, recalls: list[int]) -> float:
    return strength_on(today // 30 * 30, [day // 30 * 30 for day in recalls])


def strength_with_one_recall_a_day(today: int, recalls: list[int]) -> float:
    return strength_on(today, sorted(set(recalls)))


def strength_day_by_day(today: int, recalls: list[int]) -> float:
    strength = 0.5
    for day in range(today + 1):
        if day > 0:
            strength *= 0.5 ** (1 / 30)
        strength = 1 - (1 - strength) * 0.7 ** recalls.count(day)
    return strength


def some_recalls(rng: Random) -> tuple[int, list[int]]:
    today = rng.randint(1, 120)
    return today, sorted(rng.choices(range(today + 1), k=rng.randint(0, 5)))


def after_forgetting(said_in: dict[str, list[str]], thread_id: str) -> dict[str, list[str]]:
    left = {fact: [thread for thread in threads if thread != thread_id] for fact, threads in said_in.items()}
    return {fact: threads for fact, threads in left.items() if threads}


def forgetting_all_that_the_thread_touched(said_in: dict[str, list[str]], thread_id: str) -> dict[str, list[str]]:
    return {fact: threads for fact, threads in said_in.items() if thread_id not in threads}


def forgetting_no_fact(said_in: dict[str, list[str]], thread_id: str) -> dict[str, list[str]]:
    return {fact: [thread for thread in threads if thread != thread_id] for fact, threads in said_in.items()}


def forgetting_similar_names_too(said_in: dict[str, list[str]], thread_id: str) -> dict[str, list[str]]:
    left = {fact: [thread for thread in threads if thread_id not in thread] for fact, threads in said_in.items()}
    return {fact: threads for fact, threads in left.items() if threads}


def forgetting_in_place(said_in: dict[str, list[str]], thread_id: str) -> dict[str, list[str]]:
    for fact, threads in list(said_in.items()):
        while thread_id in threads:
            threads.remove(thread_id)
        if not threads:
            del said_in[fact]
    return said_in


def some_origins(rng: Random) -> tuple[dict[str, list[str]], str]:
    threads = ["mon", "mon-2", "tue", "wed"]
    facts = rng.sample(["allergy", "cat", "code", "desk", "seminar"], rng.randint(2, 4))
    return {fact: rng.choices(threads, k=rng.randint(1, 3)) for fact in facts}, rng.choice(threads)


JAN, JUN = "2026-01-12", "2026-06-01"

EXERCISES = [
    Exercise(
        solution=periods,
        wrong=[periods_in_order_of_arrival, periods_in_order_of_text, periods_with_one_for_each_text],
        also_right=[periods_by_next_date],
        generate=some_moves,
        hint="Sort first: dates in this form sort as text. Then pair each fact with the date of the next.",
        cases=[
            Case([(JAN, "4A"), (JUN, "9C")], expect=[("4A", JAN, JUN), ("9C", JUN, None)], why="one correction"),
            Case(
                [(JUN, "9C"), (JAN, "4A")],
                expect=[("4A", JAN, JUN), ("9C", JUN, None)],
                why="the older fact arrives last",
            ),
            Case([(JAN, "4A")], expect=[("4A", JAN, None)], why="never corrected"),
            Case([], expect=[], why="nothing is known"),
        ],
    ),
    Exercise(
        solution=strength_on,
        wrong=[strength_fading_only_at_the_end, strength_in_whole_half_lives, strength_with_one_recall_a_day],
        also_right=[strength_day_by_day],
        generate=some_recalls,
        hint="For each recall, fade by the days since the last use, and then boost. Fade once more to reach today.",
        cases=[
            Case(60, [30], expect=0.2375, why="0.5 fades to 0.25, rises to 0.475, and fades again"),
            Case(30, [], expect=0.25, why="one half-life, and no recall"),
            Case(0, [0, 0], expect=0.755, why="two recalls at once"),
            Case(60, [30, 60], expect=0.46625, why="fading counts from the last recall"),
        ],
    ),
    Exercise(
        solution=after_forgetting,
        wrong=[forgetting_all_that_the_thread_touched, forgetting_no_fact, forgetting_similar_names_too],
        also_right=[forgetting_in_place],
        generate=some_origins,
        hint="Take two steps: remove the thread from every list, then drop the facts whose list is empty.",
        cases=[
            Case({"code": ["mon"], "desk": ["tue"]}, "mon", expect={"desk": ["tue"]}, why="said only there"),
            Case({"allergy": ["mon", "tue"]}, "mon", expect={"allergy": ["tue"]}, why="also said elsewhere"),
            Case({"code": ["mon", "mon"]}, "mon", expect={}, why="said twice, both times there"),
            Case({"cat": ["mon-2"]}, "mon", expect={"cat": ["mon-2"]}, why="a similar name is another thread"),
        ],
    ),
]
