"""Checks, hints and solutions for lesson 12. Try the exercises before you read on."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from random import Random
from statistics import fmean, quantiles
from types import SimpleNamespace
from typing import Any

from helpers.course.building import solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost

measuring = solution("measuring")
error_bar = measuring.error_bar


# error_bar


@dataclass(frozen=True, repr=False)
class About:
    """Equal to any number within a margin, because each way of drawing gives slightly different ends."""

    value: float
    margin: float

    def __eq__(self, actual: object) -> bool:
        return isinstance(actual, Real) and abs(float(actual) - self.value) <= self.margin

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"about {self.value}"


def drawn_means(marks: list[float]) -> list[float]:
    random = Random(1)
    return [fmean([random.choice(marks) for _ in marks]) for _ in range(measuring.DRAWS)]


def bar_with(outside: int) -> Callable:
    """Leave this many fortieths of the means outside each end."""

    def error_bar(marks: list[float]) -> tuple[float, float]:
        cuts = quantiles(drawn_means(marks), n=40)
        return cuts[outside - 1], cuts[-outside]

    return error_bar


def bar_of_all_means(marks: list[float]) -> tuple[float, float]:
    return min(drawn_means(marks)), max(drawn_means(marks))


def bar_without_replacement(marks: list[float]) -> tuple[float, float]:
    mean = fmean(Random(0).sample(marks, len(marks)))
    return mean, mean


# is_better

TRIALS = 50
QUESTIONS = 100
CHANCES = {"are useless": (0.07, 0.07), "really help": (0.15, 0.03)}  # that a question is gained, and that it is lost


def percent_accepted(answer: Callable, changes_that: str) -> int:
    """Simulate some changes of one kind, each tested on new questions."""
    random = Random(changes_that)
    gained, lost = CHANCES[changes_that]
    unchanged = (1 - gained - lost) / 2
    accepted = 0
    for _ in range(TRIALS):
        pairs = random.choices([(0, 1), (1, 0), (0, 0), (1, 1)], [gained, lost, unchanged, unchanged], k=QUESTIONS)
        accepted += bool(answer([before for before, _ in pairs], [after for _, after in pairs]))
    return 100 * accepted // TRIALS


def is_better(before: list[int], after: list[int]) -> bool:
    differences = [new - old for old, new in zip(before, after, strict=True)]
    low, _ = error_bar(differences)
    return low > 0


def better_if_the_mean_is_higher(before: list[int], after: list[int]) -> bool:
    return sum(after) > sum(before)


def better_if_nothing_is_lost(before: list[int], after: list[int]) -> bool:
    return all(new >= old for old, new in zip(before, after, strict=True))


def better_by_a_sign_test(before: list[int], after: list[int]) -> bool:
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    return sum(after) - sum(before) > 1.65 * changed**0.5


def better_by_a_margin(before: list[int], after: list[int]) -> bool:
    return fmean(after) - fmean(before) > 0.065


# Judge.mark


def marking(answer: Callable, known: str | None, declines: bool, agrees: bool) -> dict[str, Any]:
    """Mark a reply of which the judge would say these two things."""
    calls = []

    def judge_declines(question: str, reply: str) -> bool:
        calls.append("declines")
        return {("the question", "the reply"): declines}[question, reply]

    def judge_agrees(known: str, reply: str) -> bool:
        calls.append("agrees")
        return {("tea", "the reply"): agrees}[known, reply]

    judge = SimpleNamespace(declines=judge_declines, agrees=judge_agrees)
    return {"mark": answer(judge, "the question", known, "the reply"), "calls": calls}


def mark_every_decline_alike(self: Any, question: str, known: str | None, reply: str) -> str:
    if self.declines(question, reply):
        return "declined"
    if known is None:
        return "invented"
    return "right" if self.agrees(known, reply) else "wrong"


def mark_agreement_first(self: Any, question: str, known: str | None, reply: str) -> str:
    if known is not None and self.agrees(known, reply):
        return "right"
    return measuring.Judge.mark(self, question, known, reply)


def marked(mark: str, *calls: str) -> dict[str, Any]:
    return {"mark": mark, "calls": list(calls)}


# cacheable_messages


def says(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


def with_the_other_parts_empty(answer: Callable, parts: dict[str, str], history: list[dict]) -> list[dict]:
    empty = dict.fromkeys((*measuring.STEADY, *measuring.RECALLED), "")
    return answer(empty | {"toolbox": "[]", "conversation": "user: ..."} | parts, history)


def messages_with_memory_last(parts: dict[str, str], history: list[dict]) -> list[dict]:
    last = measuring.join(parts[name] for name in ("request", *measuring.RECALLED))
    return [*measuring.cacheable_messages(parts, history)[:-1], says("user", last)]


def messages_with_whole_rows(parts: dict[str, str], history: list[dict]) -> list[dict]:
    system, request = measuring.cacheable_messages(parts, [])
    return [system, *history, request]


def some_parts(random: Random) -> tuple[dict[str, str], list[dict]]:
    sections = random.sample([*measuring.STEADY[1:], *measuring.RECALLED], random.randint(0, 5))
    rows = [{"seq": n, **says(("user", "assistant")[n % 2], f"m{n}")} for n in range(2 * random.randint(0, 2))]
    return {name: f"{name} {random.randint(0, 99)}" for name in ("request", "instructions", *sections)}, rows


# cacheable_tools


def offering(answer: Callable, own: list[str], first: list[str], second: list[str]) -> dict[str, Any]:
    """Offer tools in two turns, for which lesson 07 chose the `first` and the `second`."""

    def schemas(names: list[str]) -> list[dict]:
        return [{"type": "function", "function": {"name": name}} for name in names]

    turns = [answer(schemas(chosen), schemas(own)) for chosen in (first, second)]
    return {
        "first turn, sorted": sorted(schema["function"]["name"] for schema in turns[0]),
        "second turn is identical": turns[0] == turns[1],
    }


def offered(names: list[str], identical: bool) -> dict[str, Any]:
    return {"first turn, sorted": names, "second turn is identical": identical}


def tools_with(few: int, reverse: bool = False) -> Callable:
    def cacheable_tools(chosen: list[dict], own: list[dict]) -> list[dict]:
        rest = [schema for schema in own if schema not in chosen] if len(own) <= few else []
        return sorted(chosen + rest, key=str, reverse=reverse)

    return cacheable_tools


def tools_with_the_chosen_first(chosen: list[dict], own: list[dict]) -> list[dict]:
    return chosen + [schema for schema in measuring.cacheable_tools(chosen, own) if schema not in chosen]


def some_tools(random: Random) -> tuple[list[str], list[str], list[str]]:
    own = random.sample(MANY, random.randint(3, len(MANY)))
    return own, [*random.sample(own, 2), "store_memory"], [*random.sample(own, 2), "store_memory"]


MANY = list("abcdefghi")
ASKED = {"instructions": "Be brief.", "request": "Why?"}
EXCHANGE = [says("user", "Hi"), says("assistant", "Hello")]

EXERCISES = [
    Exercise(
        solution=is_better,
        observe=percent_accepted,
        wrong=[better_if_the_mean_is_higher, better_if_nothing_is_lost],
        also_right=[better_by_a_sign_test, better_by_a_margin],
        hint="Most questions get the same mark both times, and say nothing about the change. Subtract each old mark "
        "from the new one, and ask whether the error_bar of those differences lies above 0.",
        cases=[
            Case("are useless", expect=AtMost(10), why="the percentage of useless changes that you accept"),
            Case("really help", expect=AtLeast(60), why="the percentage of helpful changes that you accept"),
        ],
    ),
]

PIECES = [
    Exercise(
        solution=error_bar,
        wrong=[bar_without_replacement, bar_of_all_means, bar_with(outside=2)],
        also_right=[bar_with(outside=1)],
        hint="rng.choices(marks, k=len(marks)) draws one test set, in which a mark can come up several times. "
        "Sort the DRAWS means. Leave out the lowest 2.5% and the highest 2.5%, and return the ends of the rest.",
        cases=[
            Case([1, 0] * 18, expect=(About(0.33, 0.04), About(0.67, 0.04)), why="half of 36 questions are right"),
            Case([1] * 9 + [0], expect=(About(0.7, 0.05), 1.0), why="a mean cannot be higher than the highest mark"),
            Case(list(range(40)), expect=(About(15.9, 0.42), About(23.1, 0.42)), why="2.5% lie beyond each end"),
            Case([1, 1, 1], expect=(1.0, 1.0), why="if all marks are equal, so are all draws"),
        ],
    ),
    Exercise(
        solution=measuring.Judge.mark,
        observe=marking,
        wrong=[mark_every_decline_alike, mark_agreement_first],
        hint="Call self.declines(question, reply) once, first. That settles the mark if `known` is None, or if "
        "the reply declines. Only otherwise call self.agrees(known, reply).",
        cases=[
            Case("tea", False, True, expect=marked("right", "declines", "agrees"), why="the known answer"),
            Case("tea", False, False, expect=marked("wrong", "declines", "agrees"), why="another answer"),
            Case("tea", True, False, expect=marked("declined", "declines"), why="there was an answer to find"),
            Case("tea", True, True, expect=marked("declined", "declines"), why='"I do not know if it is tea"'),
            Case(None, True, False, expect=marked("right", "declines"), why="there was nothing to know"),
            Case(None, False, False, expect=marked("invented", "declines"), why="an answer where there is none"),
        ],
    ),
    Exercise(
        solution=measuring.cacheable_messages,
        observe=with_the_other_parts_empty,
        wrong=[messages_with_memory_last, messages_with_whole_rows],
        hint="The system message joins the STEADY parts. Each row of the history gives a role and a content. "
        'One last user message joins the RECALLED parts and parts["request"].',
        generate=some_parts,
        cases=[
            Case(
                ASKED | {"standing": "## Profile", "personal": "## Personal"},
                EXCHANGE,
                expect=[says("system", "Be brief.\n\n## Profile"), *EXCHANGE, says("user", "## Personal\n\nWhy?")],
                why="one steady section, and one that was recalled",
            ),
            Case(ASKED, [], expect=[says("system", "Be brief."), says("user", "Why?")], why="nothing was recalled"),
            Case(
                ASKED,
                [{"seq": seq, **message} for seq, message in enumerate(EXCHANGE)],
                expect=[says("system", "Be brief."), *EXCHANGE, says("user", "Why?")],
                why="a row has more columns than a message may have",
            ),
        ],
    ),
    Exercise(
        solution=measuring.cacheable_tools,
        observe=offering,
        wrong=[tools_with_the_chosen_first, tools_with(few=100), tools_with(few=measuring.FEW_TOOLS - 1)],
        also_right=[tools_with(few=measuring.FEW_TOOLS, reverse=True)],
        hint="Start from `chosen`, and add `own` if it is short enough. A dict by name removes the repeats. "
        "Return its values in the order of the sorted names.",
        generate=some_tools,
        cases=[
            Case(
                ["a", "b", "c"],
                ["b", "store_memory"],
                ["c", "store_memory"],
                expect=offered(["a", "b", "c", "store_memory"], True),
                why="a small toolbox is offered whole",
            ),
            Case(MANY[:-1], ["a"], ["b"], expect=offered(MANY[:-1], True), why="exactly FEW_TOOLS are still few"),
            Case(MANY, ["a", "b"], ["b", "a"], expect=offered(["a", "b"], True), why="the same tools, ranked anew"),
            Case(MANY, ["a"], ["b"], expect=offered(["a"], False), why="a large toolbox is still searched"),
        ],
    ),
]
