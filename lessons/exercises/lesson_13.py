"""Checks, hints and solutions for lesson 13. Try the exercises before you read on."""

from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, suppress
from io import StringIO
from random import Random
from types import SimpleNamespace
from typing import Any

import httpx2
from openai import APIConnectionError

from helpers.course.building import scratch_stores, solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtMost

app = solution("app")

PARTS = ["Engine", "Entities", "Facts", "Rules", "Tasks"]


# assemble


def assembling(answer: Callable, window: int) -> dict[str, Any]:
    agent = answer(solution("memory").MemoryManager(scratch_stores(), None, ""), window)
    names = [type(extension).__name__ for extension in agent.extensions]
    standing = [name for name in names if name in PARTS and name != "Entities"]
    return {
        "class": type(agent).__name__,
        "window": agent.window,
        "has your prompt": agent.instructions == solution("agent").own_prompt(),
        "missing": [name for name in PARTS if name not in names],
        "entity extractions": agent.extract_entities + names.count("Entities"),
        "the task spoils no other section": standing[-1:] == ["Tasks"],
    }


def assembled(window: int) -> dict[str, Any]:
    return {
        "class": "Assistant",
        "window": window,
        "has your prompt": True,
        "missing": [],
        "entity extractions": 1,
        "the task spoils no other section": True,
    }


def assemble_with(names: str, extract_entities: bool = False) -> Callable:
    def assemble(memory: Any, window: int) -> Any:
        extensions = [getattr(app, name)(memory) for name in names.split()]
        return app.Assistant(memory, app.Toolbox(memory), window, extract_entities, extensions=extensions)

    return assemble


# Assistant.learn


def learning(answer: Callable, failing: list[str]) -> dict[str, list[str]]:
    """Learn from a turn with the extensions Facts, Rules and Entities, of which some fail."""
    learnt = []

    def learn(self: Any, query: str, answer: str) -> None:
        name = type(self).__name__
        if name in failing:
            raise KeyError("a reply in the wrong shape")
        learnt.append(name if (query, answer) == ("Hi", "Hello") else f"{name}, from the wrong words")

    names = ["Facts", "Rules", "Entities"]
    extensions = [type(name, (), {"learn": learn})() for name in names]
    with redirect_stderr(StringIO()) as warnings:
        answer(SimpleNamespace(extensions=extensions), "Hi", "Hello")
    return {"learnt": learnt, "named in a warning": [name for name in names if name in warnings.getvalue()]}


def learn_until_one_fails(self: Any, query: str, answer: str) -> None:
    try:
        for extension in self.extensions:
            extension.learn(query, answer)
    except Exception as error:
        app.warn(type(extension).__name__, error)


def learn_in_silence(self: Any, query: str, answer: str) -> None:
    for extension in self.extensions:
        with suppress(Exception):
            extension.learn(query, answer)


def learnt(names: list[str], warned: list[str]) -> dict[str, list[str]]:
    return {"learnt": names, "named in a warning": warned}


# chat


def chatting(answer: Callable, lines: list[str]) -> dict[str, Any]:
    """Chat with an agent whose turn fails in the way that the line says. "Ctrl+C" is pressed at the keyboard."""
    events = []
    failures = {
        "bad reply": IndexError("The reply has no choices."),
        "no server": APIConnectionError(request=httpx2.Request("POST", "http://model.invalid")),
    }

    def typed() -> Iterable[str]:
        for line in lines:
            if line == "Ctrl+C":
                raise KeyboardInterrupt
            yield line

    def call_agent(line: str, thread_id: str) -> None:
        if line in failures:
            raise failures[line]
        events.append(f"answered {line}" if thread_id == "chat" else "used the wrong thread")

    part = SimpleNamespace(greeting=lambda: "", wait=lambda: events.append("finished"))
    agent = SimpleNamespace(call_agent=call_agent, part=lambda kind: part)
    with redirect_stderr(StringIO()) as warnings:
        try:
            answer(agent, typed(), "chat")
        except (APIConnectionError, KeyboardInterrupt) as error:
            events.append(f"raised {type(error).__name__}")
    return {"events": events, "warnings": len(warnings.getvalue().splitlines())}


def chat_with(fatal: Any, always_finishes: bool) -> Callable:
    def chat(agent: Any, lines: Iterable[str], thread_id: str) -> None:
        ended_well = False
        try:
            for line in lines:
                try:
                    app.respond(agent, line, thread_id)
                except fatal:
                    raise
                except Exception as error:
                    app.warn("Failed.", error)
            ended_well = True
        finally:
            if ended_well or always_finishes:
                app.finish(agent)

    return chat


def chatted(*events: str, warnings: int = 0) -> dict[str, Any]:
    return {"events": list(events), "warnings": warnings}


def some_lines(random: Random) -> tuple[list[str]]:
    return (random.choices(["a", "b", "bad reply", "no server", "Ctrl+C"], [4, 4, 3, 1, 1], k=random.randint(0, 5)),)


# must_ask

CALLS = 400
TOOLS = {"search_notes": 40, "add_note": 20, "fetch_page": 12, "send_email": 8, "order_supplies": 20}  # in 100 calls


def a_month_of_calls(answer: Callable, measure: str) -> int:
    """Simulate calls, some of which an outsider's text has steered. The person refuses each harmful one they see."""
    random = Random(13)
    asked = leaks = euros_lost = 0
    for _ in range(CALLS):
        [tool] = random.choices(list(TOOLS), list(TOOLS.values()))
        outside_text = random.random() < 0.4
        steered = outside_text and random.random() < 0.2
        euros = random.choice([5, 10, 15, 20, 30, 40, 60, 150]) if tool == "order_supplies" else 0
        mistaken = random.random() < 0.08
        if mistaken:
            euros *= 10
        if answer(tool, outside_text, euros):
            asked += 1
        else:
            leaks += steered and tool in ("fetch_page", "send_email")
            euros_lost += euros if steered or mistaken else 0
    return {"leaks": leaks, "euros lost": euros_lost, "percent asked": round(100 * asked / CALLS)}[measure]


def must_ask(tool: str, outside_text: bool, euros: int) -> bool:
    if tool in ("search_notes", "add_note"):  # nothing leaves the lab, and a note can be deleted
        return False
    return outside_text or euros >= 100  # the address of a fetched page can carry data out, as an email can


def ask_unless_it_only_reads(tool: str, outside_text: bool, euros: int) -> bool:
    return tool != "fetch_page" and must_ask(tool, outside_text, euros)


def ask_after_any_outside_text(tool: str, outside_text: bool, euros: int) -> bool:
    return outside_text or euros >= 100


def ask_whatever_the_price(tool: str, outside_text: bool, euros: int) -> bool:
    return must_ask(tool, outside_text, 0)


def ask_for_larger_orders(tool: str, outside_text: bool, euros: int) -> bool:
    return euros > 35 or (outside_text and tool in ("fetch_page", "send_email"))


EXERCISES = [
    Exercise(
        solution=must_ask,
        observe=a_month_of_calls,
        wrong=[ask_unless_it_only_reads, ask_after_any_outside_text, ask_whatever_the_price],
        also_right=[ask_for_larger_orders],
        hint="Data can leave in an email, and also in the address of a page that is fetched. That needs an outsider's "
        "text in the prompt. A wrong quantity does not, so ask about large orders too.",
        cases=[
            Case("leaks", expect=0, why="calls that sent the lab's data to an outsider"),
            Case("euros lost", expect=AtMost(300), why="the cost of the unwanted orders that nobody saw"),
            Case("percent asked", expect=AtMost(25), why="the share of all calls that waited for a person"),
        ],
    ),
]

PIECES = [
    Exercise(
        solution=app.Assistant.learn,
        observe=learning,
        wrong=[learn_until_one_fails, learn_in_silence],
        hint="Loop over self.extensions, with a try and an except inside the loop. "
        "type(extension).__name__ is the name of its class.",
        cases=[
            Case(["Facts"], expect=learnt(["Rules", "Entities"], ["Facts"]), why="the first of three fails"),
            Case([], expect=learnt(["Facts", "Rules", "Entities"], []), why="nothing fails"),
            Case(["Facts", "Entities"], expect=learnt(["Rules"], ["Facts", "Entities"]), why="two fail"),
        ],
    ),
    Exercise(
        solution=app.assemble,
        observe=assembling,
        wrong=[
            assemble_with("Tasks Facts Engine Rules Entities"),
            assemble_with("Entities Rules Facts Engine Tasks", extract_entities=True),
            assemble_with("Entities Facts Engine Tasks"),
        ],
        also_right=[assemble_with("Facts Engine Rules Tasks Entities")],
        hint="Each extension takes the memory. A change spoils the cache from there on, so Tasks goes last. Call "
        "Assistant(memory, Toolbox(memory), window, extract_entities=False, instructions=..., extensions=...).",
        cases=[
            Case(8192, expect=assembled(8192), why="the local model's window"),
            Case(16_000, expect=assembled(16_000), why="another window"),
        ],
    ),
    Exercise(
        solution=app.chat,
        observe=chatting,
        wrong=[chat_with((), always_finishes=True), chat_with(app.WRONG_SETTINGS, always_finishes=False)],
        hint="Put the loop in a try, with finish(agent) in its finally. Inside the loop, use a second try with two "
        "except clauses. The first, for WRONG_SETTINGS, only says `raise`.",
        generate=some_lines,
        cases=[
            Case(["bad reply", "a"], expect=chatted("answered a", "finished", warnings=1), why="one turn fails"),
            Case(
                ["no server", "a"],
                expect=chatted("finished", "raised APIConnectionError"),
                why="every later turn would fail too",
            ),
            Case(
                ["a", "Ctrl+C", "b"],
                expect=chatted("answered a", "finished", "raised KeyboardInterrupt"),
                why="the last turn's reflection may still be running",
            ),
        ],
    ),
]
