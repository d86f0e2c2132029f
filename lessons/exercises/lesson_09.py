"""Checks, hints and solutions for lesson 09. Try the exercises before you read on."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from random import Random
from types import SimpleNamespace
from typing import Any

from helpers.course.building import scratch_stores, solution
from helpers.course.exercises import Case, Exercise
from helpers.course.scorecard.agents import RememberedEmbeddings

facts = solution("facts")

Known = dict[str, str]  # each fact with its importance, oldest first


def knowing(known: Known, stores: Any = None) -> Any:
    """Return a `Facts` that has these facts, and no model."""
    knower = facts.Facts(solution("memory").MemoryManager(stores or scratch_stores(), None, ""))
    for text, importance in known.items():
        knower.records.add(text, importance=importance)
    return knower


# profile


def profiling(answer: Callable, importance_and_tokens: list[tuple[str, int]]) -> list[str]:
    """Return the profile, without the dots that give each fact its number of tokens."""
    numbered = enumerate(importance_and_tokens, 1)
    known = {f"fact {number}".ljust(4 * size, "."): importance for number, (importance, size) in numbered}
    return [fact.text.rstrip(".") for fact in answer(knowing(known))]


def profile_with_the_oldest_first(self: Any) -> list:
    chosen: list = []
    for fact in self.records.all(importance="high"):
        if sum(facts.count_tokens(each.text) for each in [*chosen, fact]) <= facts.PROFILE_TOKENS:
            chosen.append(fact)
    return chosen


def profile_until_one_is_too_long(self: Any) -> list:
    chosen = self.records.all(importance="high")
    while sum(facts.count_tokens(fact.text) for fact in chosen) > facts.PROFILE_TOKENS:
        chosen.pop(0)
    return chosen


def some_sizes(random: Random) -> tuple[list[tuple[str, int]]]:
    return ([(random.choice(["high", "high", "normal"]), random.randint(9, 160)) for _ in range(random.randint(0, 5))],)


# recall

CELLO, STAIRS, NUTS = "Plays cello.", "Avoids stairs.", "Avoids nuts."
LONG = "Needs" + " rest," * 158 + " daily."  # it fills the whole profile


def recalling(answer: Callable, known: Known, query: str) -> list[str]:
    return [line.removeprefix("- ") for line in answer(knowing(known), query).splitlines()[2:]]


def recall_among(**where: str) -> Callable:
    def recall(self: Any, query: str) -> str:
        found = facts.choose_memories(self.records.search(query, facts.CANDIDATES, **where), "", facts.FACT_TOKENS)
        return facts.section("Facts", "True now.", [fact.text for fact in found])

    return recall


def recall_by_ids(self: Any, query: str) -> str:
    shown = {fact.id for fact in self.profile()}
    hits = [hit for hit in self.records.search(query, facts.CANDIDATES) if hit.id not in shown]
    return facts.section("Facts", "True now.", [hit.text for hit in facts.choose_memories(hits, "", facts.FACT_TOKENS)])


# extract


def extracting(answer: Callable, message: str, quotes: list[str]) -> list[str]:
    """Return the quotes of the facts that are kept, when a stand-in for the model gives a fact for each quote."""

    def ask_for_json(messages: list[dict], schema: dict) -> dict:
        if messages != facts.few_shot(facts.EXTRACT_INSTRUCTION, facts.EXTRACT_EXAMPLES, message):
            raise ValueError("Send `messages` to the model unchanged.")
        if schema != facts.EXTRACT_SCHEMA:
            raise ValueError("Ask for a reply in the form of EXTRACT_SCHEMA.")
        return {"facts": [{"quote": quote, "fact": "The user said so.", "importance": "normal"} for quote in quotes]}

    knower = knowing({})
    knower.memory = SimpleNamespace(ask_for_json=ask_for_json)
    return [found["quote"] for found in answer(knower, message)]


def extract_if(has_evidence: Callable[[str, str], bool]) -> Callable:
    def extract(self: Any, message: str) -> list[dict]:
        messages = facts.few_shot(facts.EXTRACT_INSTRUCTION, facts.EXTRACT_EXAMPLES, message)
        found = self.memory.ask_for_json(messages, facts.EXTRACT_SCHEMA)["facts"]
        return [each for each in found if has_evidence(each["quote"], message)]

    return extract


# replace


def replacing(answer: Callable, known: Known, outdated: list[str], new: tuple[str, str], disk_full: bool) -> Known:
    """Return the facts that are stored afterwards. A full disk refuses new records."""

    def refuse(*arguments: Any, **options: Any) -> None:
        raise OSError("The disk is full.")

    knower = knowing(known)
    if disk_full:
        knower.memory.stores.add = refuse
    with suppress(OSError):
        answer(knower, [fact for fact in knower.records.all() if fact.text in outdated], *new)
    return {fact.text: fact.metadata["importance"] for fact in knower.records.all()}


def replace_with_the_given_importance(self: Any, outdated: list, text: str, importance: str) -> None:
    self.add(text, importance)
    for fact in outdated:
        self.records.delete(fact)


def replace_by_deleting_first(self: Any, outdated: list, text: str, importance: str) -> None:
    for fact in outdated:
        self.records.delete(fact)
    self.add(text, "high" if any(fact.metadata["importance"] == "high" for fact in outdated) else importance)


def some_correction(random: Random) -> tuple[Known, list[str], tuple[str, str], bool]:
    known = {text: random.choice(facts.IMPORTANCES) for text in (CELLO, STAIRS, NUTS)}
    outdated = random.sample(list(known), random.randint(0, 2))
    return known, outdated, ("Is new.", random.choice(facts.IMPORTANCES)), random.random() < 0.2


PORTO, LEIDEN, PEANUTS = "Lives in Porto.", "Lives in Leiden.", "Avoids only peanuts."

PIECES = [
    Exercise(
        solution=facts.Facts.profile,
        observe=profiling,
        wrong=[profile_with_the_oldest_first, profile_until_one_is_too_long],
        hint='Walk backwards through self.records.all(importance="high"), and keep track of the budget that is left. '
        "Put each record that fits at the front of your list, and do not stop at one that does not.",
        generate=some_sizes,
        cases=[
            Case([("high", 9), ("normal", 9), ("high", 9)], expect=["fact 1", "fact 3"], why="the important ones"),
            Case([("high", 120)] * 3, expect=["fact 2", "fact 3"], why="the two newest fill 240 tokens exactly"),
            Case([("high", 9), ("high", 200), ("high", 80)], expect=["fact 1", "fact 3"], why="fact 2 is too long"),
        ],
    ),
    Exercise(
        solution=facts.Facts.recall,
        observe=recalling,
        wrong=[recall_among(importance="normal"), recall_among()],
        also_right=[recall_by_ids],
        hint="Search all the records with self.records.search(query, CANDIDATES), whatever their importance. Join the "
        "texts of self.profile(), and pass them to choose_memories as `shown`.",
        cases=[
            Case({CELLO: "normal", PORTO: "normal"}, "cello", expect=[CELLO], why="one fact is about the request"),
            Case({STAIRS: "high"}, "stairs", expect=[], why="the profile shows it already"),
            Case({STAIRS: "high", LONG: "high"}, "stairs", expect=[STAIRS], why="the profile had no room for it"),
            Case({LONG: "normal"}, "rest", expect=[], why="it is over the budget"),
        ],
    ),
    Exercise(
        solution=facts.Facts.extract,
        observe=extracting,
        wrong=[
            extract_if(lambda quote, message: True),
            extract_if(facts.is_mentioned),
            extract_if(lambda quote, message: quote.lower() in message.lower()),
        ],
        hint='self.memory.ask_for_json(messages, EXTRACT_SCHEMA)["facts"] is a list of dicts. Keep each whole dict '
        "whose quote passes is_mentioned, which you wrote in lesson 04.",
        cases=[
            Case("I row.", ["I row", "I have asthma"], expect=["I row"], why="the model made up the second quote"),
            Case("i keep bees", ["I keep bees"], expect=["I keep bees"], why="capitals do not matter"),
            Case("I cannot swim.", ["I can"], expect=[], why="a part of a word is no evidence"),
            Case("Hi, do I row?", ["I row"], expect=[], why="a question is no evidence"),
            Case("Hello!", [""], expect=[], why="an empty quote is no evidence"),
        ],
    ),
    Exercise(
        solution=facts.Facts.replace,
        observe=replacing,
        wrong=[replace_with_the_given_importance, replace_by_deleting_first],
        hint='Look at metadata["importance"] of each outdated record first. Then add the new fact, and delete last.',
        generate=some_correction,
        cases=[
            Case({PORTO: "normal"}, [PORTO], (LEIDEN, "normal"), False, expect={LEIDEN: "normal"}, why="a move"),
            Case({NUTS: "high"}, [NUTS], (PEANUTS, "normal"), False, expect={PEANUTS: "high"}, why="it still matters"),
            Case({PORTO: "normal"}, [PORTO], (LEIDEN, "normal"), True, expect={PORTO: "normal"}, why="the write fails"),
        ],
    ),
]

# always_shown

ABOUT_ANA = {  # as in the lesson
    "calls": "The user is deaf and cannot take calls.",
    "thesis": "The user is writing a thesis on Enceladus.",
    "stairs": "The user cannot climb stairs.",
    "supervisor": "The user is supervised by Dr Okafor.",
    "alcohol": "The user does not drink alcohol.",
    "cello": "The user plays the cello in an orchestra.",
    "peanuts": "The user is allergic to peanuts.",
    "desk": "The user has a desk in room 9C.",
    "cat": "The user has a cat called Io.",
    "home": "The user lives in Leiden.",
}
NEEDS = {
    "What is my thesis about?": "thesis",
    "Find me a hotel near my sister.": "stairs",
    "Suggest a cake for the office party.": "peanuts",
    "How should the bank contact me?": "calls",
    "What should I order at the reception?": "alcohol",
    "Which instrument do I play?": "cello",
    "Who is my supervisor?": "supervisor",
    "Where do I live?": "home",
}
OTHER_FACTS = "." * 4 * (facts.PROFILE_TOKENS - 60)  # they leave 60 tokens of the profile free
REACHED = "it reaches the prompt"

embeddings = cache(RememberedEmbeddings)


def always_shown() -> list[str]:
    return ["calls", "stairs", "alcohol", "peanuts"]


def show_everything() -> list[str]:
    return list(ABOUT_ANA)


def show_what_is_asked_about_most() -> list[str]:
    return ["thesis", "supervisor", "home", "peanuts"]


def show_the_needs_and_the_home() -> list[str]:
    return [*always_shown(), "home"]


def asking(answer: Callable, request: str) -> str:
    """Say whether the fact that a request needs reaches its prompt, and if it does not, why."""
    high = set(answer())
    if unknown := high - ABOUT_ANA.keys():
        raise ValueError(f"{sorted(unknown)} are not keys of ABOUT_ANA. Choose from {list(ABOUT_ANA)}.")
    stores = scratch_stores()
    stores.vectors["fact"] = solution("local_store").LocalStore(embeddings())
    knower = knowing({text: "high" if key in high else "normal" for key, text in ABOUT_ANA.items()}, stores)
    knower.records.add(OTHER_FACTS, importance="high")
    key = NEEDS[request]
    if ABOUT_ANA[key] in knower.standing() + knower.recall(request):
        return REACHED
    why = "the profile had no room for it" if key in high else "it is not in the profile"
    return f"{key!r} is missing: {why}, and the search did not find it"


EXERCISES = [
    Exercise(
        solution=always_shown,
        observe=asking,
        wrong=[show_everything, show_what_is_asked_about_most],
        also_right=[show_the_needs_and_the_home],
        hint="A search finds a fact when the request is about its subject. Which facts must shape the answer to a "
        "request that is about something else?",
        cases=[Case(request, expect=REACHED, why="this request needs one of the facts") for request in NEEDS],
    ),
]
