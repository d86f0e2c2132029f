"""Checks, hints and solutions for lesson 00. Try the exercises before you read on."""

from itertools import accumulate
from random import Random

from helpers.course.exercises import Case, Exercise


def tokens_sent(sizes: list[int]) -> int:
    total = prompt = 0
    for size in sizes:
        prompt += size
        total += prompt
    return total


def tokens_sent_once_each(sizes: list[int]) -> int:
    return sum(sizes)


def tokens_sent_accumulated(sizes: list[int]) -> int:
    return sum(accumulate(sizes))


def some_sizes(random: Random) -> tuple[list[int]]:
    return ([random.randint(1, 500) for _ in range(random.randint(2, 8))],)


def last_exchanges(history: list[dict], n: int) -> list[dict]:
    return history[-2 * n :] if n else []  # history[-0:] would be all of it


def last_exchanges_forgetting_zero(history: list[dict], n: int) -> list[dict]:
    return history[-2 * n :]


def last_exchanges_from_a_negative_start(history: list[dict], n: int) -> list[dict]:
    return history[len(history) - 2 * n :]


def last_exchanges_counting_from_the_start(history: list[dict], n: int) -> list[dict]:
    return history[max(0, len(history) - 2 * n) :]


def some_history(random: Random) -> tuple[list[dict], int]:
    numbers = range(random.randint(0, 4))
    history = [{"role": role, "content": f"Message {n}"} for n in numbers for role in ("user", "assistant")]
    return history, random.randint(0, 5)


HISTORY = [
    {"role": "user", "content": "I'm Ana."},
    {"role": "assistant", "content": "Hello!"},
    {"role": "user", "content": "I study ice."},
    {"role": "assistant", "content": "Nice."},
]

EXERCISES = [
    Exercise(
        solution=tokens_sent,
        wrong=tokens_sent_once_each,
        also_right=[tokens_sent_accumulated],
        generate=some_sizes,
        hint="Keep two running sums: the size of the prompt so far, and the total of all the prompts.",
        cases=[
            Case([10, 20, 5], expect=75, why="prompts of 10, 30 and 35"),
            Case([260], expect=260, why="one call"),
            Case([], expect=0, why="no calls"),
            Case([100] * 10, expect=5500, why="1,000 tokens of talk"),
        ],
    ),
    Exercise(
        solution=last_exchanges,
        wrong=[last_exchanges_forgetting_zero, last_exchanges_from_a_negative_start],
        also_right=[last_exchanges_counting_from_the_start],
        generate=some_history,
        hint="An exchange is two messages, and history[-4:] is the last four. What is history[-0:]?",
        cases=[
            Case(HISTORY, 1, expect=HISTORY[2:], why="the newest exchange"),
            Case(HISTORY, 3, expect=HISTORY, why="fewer than were asked for"),
            Case(HISTORY, 0, expect=[], why="no memory at all"),
        ],
    ),
]
