"""Checks, hints and solutions for lesson 10. Try the exercises before you read on."""

from collections.abc import Callable
from functools import cache
from random import Random
from types import SimpleNamespace
from typing import Any

import numpy as np

from helpers.course.building import scratch_stores, solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost
from helpers.models.embeddings import load_embeddings

engine = solution("engine")


def as_hits(scored: list[tuple[str, float]]) -> list[Any]:
    return [engine.Hit(text, text, {}, score) for text, score in scored]


# how_many

# Fictional memories, each with two requests for which it matters. They are model-written and model-labelled.
HELD_OUT = {
    "I am allergic to peanuts.": ["Suggest a Thai dish for me.", "Which snacks should I buy for the train?"],
    "I cannot climb stairs.": ["Find me a hotel in Porto.", "Should I rent the attic flat?"],
    "I teach on Tuesdays and Thursdays.": ["Suggest a day for my dentist appointment.", "When could I take a day off?"],
    "I have no driving licence.": ["How should I get to the observatory?", "Plan a weekend in the countryside."],
    "My daughter is three years old.": [
        "Choose a film for our family evening.",
        "Is this a good year for a long trek in Nepal?",
    ],
    "I get seasick.": ["What is the best way to reach Crete?", "Should I join the whale watching trip?"],
    "I do not drink alcohol.": ["What should I order at the pub?", "Which tour should I take in Bordeaux?"],
    "My laptop runs Linux.": ["How do I install the statistics program?", "Which printer should I buy?"],
    "I am saving up for a house.": ["Should I fly business class?", "Is a new phone a good idea?"],
    "I cannot tell red from green.": ["Pick a palette for my plots.", "How should the reviewers mark their changes?"],
    "My thesis is about the ice on Enceladus.": ["Which conference would suit me?", "Suggest a title for my talk."],
    "I work night shifts.": ["When should the plumber come?", "Find me a yoga class."],
}


@cache
def missed_requests() -> list[tuple[list[float], int]]:
    """For each request whose memory the threshold misses: the scores below it, and that memory's place among them."""
    embeddings = load_embeddings()
    memories = np.array(embeddings.embed_documents(list(HELD_OUT)))
    missed = []
    for number, requests in enumerate(HELD_OUT.values()):
        for scores in (np.array(embeddings.embed_documents(requests)) @ memories.T).tolist():
            below = sorted((score for score in scores if score < engine.MIN_SCORE), reverse=True)
            if scores[number] in below:
                missed.append((below, below.index(scores[number])))
    return missed


def on_held_out_requests(answer: Callable, measure: str) -> int:
    totals = {"memories found": 0, "model calls": 0}
    for scores, place in missed_requests():
        count = answer(list(scores))
        if not isinstance(count, int) or count < 0:
            raise ValueError(f"Return a whole number that is 0 or more, and not {count!r}.")
        totals["memories found"] += place < count
        totals["model calls"] += min(count, len(scores))
    return totals[measure]


def how_many(scores: list[float]) -> int:
    near_the_best = [score for score in scores if score >= scores[0] - 0.08]
    return min(len(near_the_best), 6)


def only_the_best(scores: list[float]) -> int:
    return 1


def every_memory(scores: list[float]) -> int:
    return len(scores)


def a_slightly_lower_threshold(scores: list[float]) -> int:
    return sum(score >= 0.2 for score in scores)


def always_four(scores: list[float]) -> int:
    return 4


EXERCISES = [
    Exercise(
        solution=how_many,
        observe=on_held_out_requests,
        wrong=[only_the_best, every_memory, a_slightly_lower_threshold],
        also_right=[always_four],
        hint="The scores of one request can all be low, so a second threshold does badly. Try a fixed number, or count "
        "the scores that are close to the best one.",
        cases=[
            Case("memories found", expect=AtLeast(10), why="of 18 that the threshold missed"),
            Case("model calls", expect=AtMost(75), why="for the 18 requests together"),
        ],
    ),
]


# select

LINUX, BIKE, TEA, CAT = "My laptop runs Linux.", "I cycle to the lab.", "I drink tea.", "My cat is Pixel."


def selecting(answer: Callable, query: str, verdicts: dict[str, str]) -> dict[str, Any]:
    """Select with a stand-in for the model, which gives each memory this verdict."""
    asked = []

    def ask_for_json(messages: list[dict], schema: dict) -> dict[str, str]:
        question = messages[-1]["content"]
        if messages != engine.few_shot(engine.SELECT, engine.SELECT_EXAMPLES, question):
            raise ValueError("The messages must have SELECT, then SELECT_EXAMPLES, then the question.")
        if schema != engine.SELECT_SCHEMA:
            raise ValueError("The schema must be SELECT_SCHEMA.")
        asked.append(question)
        verdict = next(said for text, said in verdicts.items() if text.split()[-1] in question)
        return {"reason": "It may or may not be useful.", "verdict": verdict}

    selector = engine.Engine(SimpleNamespace(stores=None, ask_for_json=ask_for_json))
    chosen = answer(selector, query, as_hits([(text, 0.2) for text in verdicts]))
    return {"asked": asked, "selected": [hit.text for hit in chosen]}


def select_with(is_useful: Callable[[dict], bool], tidy: Callable[[str], str] = engine.one_line) -> Callable:
    def select(self: Any, query: str, candidates: list) -> list:
        questions = [f"Request: {tidy(query)}\nMemory: {tidy(hit.text)}" for hit in candidates]
        prompts = [engine.few_shot(engine.SELECT, engine.SELECT_EXAMPLES, question) for question in questions]
        replies = [self.memory.ask_for_json(prompt, engine.SELECT_SCHEMA) for prompt in prompts]
        return [hit for hit, reply in zip(candidates, replies, strict=True) if is_useful(reply)]

    return select


def some_verdicts(random: Random) -> tuple[str, dict[str, str]]:
    texts = random.sample([LINUX, BIKE, TEA, CAT], random.randint(1, 4))
    return f"Request {random.randint(0, 99)}", {text: random.choice(["useful", "unrelated"]) for text in texts}


# propose


def proposing(answer: Callable, scores: list[float]) -> list[float]:
    """Return the scores of the candidates, when a search gives these."""
    hits = as_hits([(f"Memory {number}", score) for number, score in enumerate(scores)])
    stores = SimpleNamespace(search=lambda kind, query, k: hits[:k])
    return [hit.score for hit in answer(engine.Engine(SimpleNamespace(stores=stores)), "Why?")]


def propose_cut_too_early(self: Any, query: str) -> list:
    hits = self.memory.stores.search("personal", query, engine.PROPOSALS)
    return [hit for hit in hits if hit.score < engine.MIN_SCORE]


def propose_the_best(self: Any, query: str) -> list:
    return self.memory.stores.search("personal", query, engine.PROPOSALS)


def some_scores(random: Random) -> tuple[list[float]]:
    return (sorted((random.randint(0, 50) / 100 for _ in range(random.randint(0, 8))), reverse=True),)


# append_to_block and replace_in_block

LONG = "x" * (engine.BLOCK_SIZE - len(TEA))  # with TEA, it fills the block exactly


def editing(answer: Callable, block: list[str], *arguments: str) -> dict[str, Any]:
    editor = engine.Engine(SimpleNamespace(stores=scratch_stores()))
    for line in block:
        editor.records.add(line)
    try:
        result = answer(editor, *arguments)
    except ValueError as error:
        result = "ValueError(FULL)" if str(error) == engine.FULL else repr(error)
    return {"result": result, "block": editor.lines()}


def appending(answer: Callable, block: list[str], line: str) -> dict[str, Any]:
    return editing(answer, block, line)


def replacing(answer: Callable, block: list[str], old: str, new: str) -> dict[str, Any]:
    return editing(answer, block, old, new)


def gives(result: str, *block: str) -> dict[str, Any]:
    return {"result": result, "block": list(block)}


def append_and_then_measure(self: Any, line: str) -> str:
    if line not in self.lines():
        self.records.add(line)
    if len("".join(self.lines())) > engine.BLOCK_SIZE:
        raise ValueError(engine.FULL)
    return "Added."


def append_refusing_a_repeat_when_full(self: Any, line: str) -> str:
    if len("".join([*self.lines(), line])) > engine.BLOCK_SIZE:
        raise ValueError(engine.FULL)
    return engine.Engine.append_to_block(self, line)


def replace_by_deleting_first(self: Any, old: str, new: str) -> str:
    record = self.find_line(old)
    self.records.delete(record)
    if line := record.text.replace(old, new):
        self.append_to_block(line)
    return "Replaced."


def replace_by_appending_first(self: Any, old: str, new: str) -> str:
    record = self.find_line(old)
    if line := record.text.replace(old, new):
        self.append_to_block(line)
    self.records.delete(record)
    return "Replaced."


def some_block(random: Random) -> list[str]:
    return [letter * random.randint(30, 65) for letter in "abc"[: random.randint(1, 3)]]


def some_line(random: Random) -> tuple[list[str], str]:
    block = some_block(random)
    return block, random.choice([block[0], "z" * random.randint(1, 150)])


def some_edit(random: Random) -> tuple[list[str], str, str]:
    block = some_block(random)
    return block, random.choice(block), random.choice(["", block[0], "z" * random.randint(1, 180)])


PIECES = [
    Exercise(
        solution=engine.Engine.select,
        observe=selecting,
        wrong=[
            select_with(lambda reply: "useful" in str(reply)),
            select_with(lambda reply: reply["verdict"] == "useful", tidy=str),
        ],
        also_right=[select_with(lambda reply: reply["verdict"] != "unrelated")],
        hint='For each hit, the question is f"Request: {one_line(query)}\\nMemory: {one_line(hit.text)}". Send '
        'few_shot(SELECT, SELECT_EXAMPLES, question), and keep the hit if reply["verdict"] is "useful".',
        generate=some_verdicts,
        cases=[
            Case(
                "Install R.",
                {LINUX: "useful", TEA: "unrelated"},
                expect={
                    "asked": [f"Request: Install R.\nMemory: {LINUX}", f"Request: Install R.\nMemory: {TEA}"],
                    "selected": [LINUX],
                },
                why="one question for each candidate",
            ),
            Case("Install R.", {}, expect={"asked": [], "selected": []}, why="no candidates, so no model call"),
            Case(
                "Install\nR.",
                {"I drink\ntea.": "unrelated"},
                expect={"asked": [f"Request: Install R.\nMemory: {TEA}"], "selected": []},
                why="a text with a line break must not add a line to the question",
            ),
        ],
    ),
    Exercise(
        solution=engine.Engine.propose,
        observe=proposing,
        wrong=[propose_cut_too_early, propose_the_best],
        hint="First keep the hits whose score is below MIN_SCORE. Then take the first PROPOSALS of those.",
        generate=some_scores,
        cases=[
            Case([0.6, 0.3, 0.2, 0.15, 0.1, 0.05], expect=[0.2, 0.15, 0.1], why="the best three that were missed"),
            Case([0.25, 0.24], expect=[0.24], why="a score of exactly MIN_SCORE passes the threshold"),
            Case([], expect=[], why="a new user"),
        ],
    ),
    Exercise(
        solution=engine.Engine.append_to_block,
        observe=appending,
        wrong=[append_and_then_measure, append_refusing_a_repeat_when_full],
        hint="If the line is in self.lines(), do nothing. Otherwise add up the lengths of the lines and of the new "
        "one, and compare with BLOCK_SIZE before you store anything.",
        generate=some_line,
        cases=[
            Case([CAT], TEA, expect=gives("Added.", CAT, TEA), why="there is room"),
            Case([LONG], TEA, expect=gives("Added.", LONG, TEA), why="it fits exactly"),
            Case([LONG], CAT, expect=gives("ValueError(FULL)", LONG), why="a refused line is not stored"),
            Case([LONG, TEA], TEA, expect=gives("Added.", LONG, TEA), why="a repeat needs no room"),
        ],
    ),
    Exercise(
        solution=engine.Engine.replace_in_block,
        observe=replacing,
        wrong=[replace_by_deleting_first, replace_by_appending_first],
        hint="List the other lines. If `line` is not empty and not among them, check that it fits beside them, and "
        "add it. Delete the record last, so that an error leaves it in place.",
        generate=some_edit,
        cases=[
            Case([TEA, CAT], "tea", "milk", expect=gives("Replaced.", CAT, "I drink milk."), why="one word changes"),
            Case([TEA, CAT], TEA, "", expect=gives("Replaced.", CAT), why="nothing is left of the line"),
            Case([TEA, CAT], TEA, CAT, expect=gives("Replaced.", CAT), why="the block has the new line already"),
            Case([TEA], "tea", "tea", expect=gives("Replaced.", TEA), why="an edit that changes nothing"),
            Case([LONG, TEA], "tea", "gin", expect=gives("Replaced.", LONG, "I drink gin."), why="the old line's room"),
            Case([LONG, TEA], "tea", "milk", expect=gives("ValueError(FULL)", LONG, TEA), why="the old line is kept"),
        ],
    ),
]
