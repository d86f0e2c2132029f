"""How many stated-then-corrected facts a live model answers with the current value.

python -m benchmarks.corrections

One fictional user states every fact, corrects each a month later in other words, and then asks about each in a new
thread. No keys are given: the model finds the facts, and decides which one each correction supersedes. Each question is
also asked without fact memory, when the agent has only its search of the dated messages.

A second user states ten pairs of facts that both hold, so neither may replace the other.
"""

import re
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from helpers import Agent, ChatModel, MemoryManager, connect_llm, open_memory
from helpers.memory.extracting import extract_facts
from helpers.stamps import PinnedStamps


@dataclass(frozen=True)
class Case:
    statement: str
    correction: str
    question: str
    old: str  # patterns for the two values
    new: str


# Model-written, and kept apart from the sentences that the prompts were developed on.
CASES = (
    Case("I live in Lisbon.", "We have moved, home is Ghent now.", "Which city do I live in?", "Lisbon", "Ghent"),
    Case("I work at Siemens.", "I quit, and started a job at Philips.", "Who is my employer?", "Siemens", "Philips"),
    Case("I drive a Fiat.", "I traded my car in for a Volvo.", "What car do I drive?", "Fiat", "Volvo"),
    Case("My dog is called Biscuit.", "Typo earlier, my dog is Bisto.", "What is my dog's name?", "Biscuit", "Bisto"),
    Case(
        "My favourite colour is yellow.",
        "I've gone off yellow. Purple is my favourite now.",
        "Which colour do I like best?",
        "yellow",
        "purple",
    ),
    Case("My dentist is Dr Amari.", "I switched dentists, to Dr Lund.", "Who is my dentist?", "Amari", "Lund"),
    Case("My birthday is in March.", "Sorry, I was born in August.", "Which month is my birthday?", "March", "August"),
    Case("I play the violin.", "I swapped the violin for the cello.", "Which instrument do I play?", "violin", "cello"),
    Case(
        "I go to the gym on Mondays.",
        "Gym day has moved to Thursday.",
        "On which day do I go to the gym?",
        "Mondays?",
        "Thursdays?",
    ),
    Case("I am learning Spanish.", "I dropped Spanish for Korean.", "Which language do I study?", "Spanish", "Korean"),
    Case("My manager is Helen.", "After the reorg I report to Kofi.", "Who is my manager?", "Helen", "Kofi"),
    Case(
        "My laptop runs Windows.", "I wiped my laptop and put Ubuntu on it.", "What OS do I use?", "Windows", "Ubuntu"
    ),
    Case("I commute by bus.", "These days I take the tram to work.", "How do I get to work?", "bus", "tram"),
    Case("I bank with Santander.", "I moved my account over to Monzo.", "Which bank do I use?", "Santander", "Monzo"),
    Case(
        "I am allergic to shellfish.",
        "The tests came back: my allergy is sesame, not shellfish.",
        "What am I allergic to?",
        "shellfish",
        "sesame",
    ),
    Case(
        "Our summer holiday will be in Greece.",
        "Change of plan, we booked Iceland for the summer.",
        "Where am I going on holiday?",
        "Greece",
        "Iceland",
    ),
    Case("My rent is 850 euros.", "The landlord put the rent up to 920.", "How much is my rent?", "850", "920"),
    Case("My sister is a nurse.", "My sister retrained as a pilot.", "What does my sister do?", "nurse", "pilot"),
    Case("I support Arsenal.", "I changed sides, I'm a Fulham fan now.", "Which team is mine?", "Arsenal", "Fulham"),
    Case("My parking space is 14.", "They reassigned me to space 62.", "Where do I park?", "14", "62"),
)
BOTH_HOLD = (
    ("I speak Polish.", "I am fluent in Turkish."),
    ("I have a grandson called Otto.", "I have a grandson called Nils."),
    ("I am allergic to latex.", "I have an allergy to wasp stings."),
    ("I enjoy birdwatching.", "I have taken up knitting."),
    ("I own a camper van.", "I have bought an electric bike."),
    ("I play padel on Thursdays.", "I visit my gran on Thursdays."),
    ("My best friend lives in Riga.", "My godmother lives in Malaga."),
    ("I have a degree in physics.", "I have a degree in music."),
    ("I can use Photoshop.", "I have learnt SQL."),
    ("I have a goldfish.", "We brought home a kitten."),
)


def says(value: str, text: str) -> bool:
    return re.search(rf"\b({value})\b", text, re.IGNORECASE) is not None


def learn(memory: MemoryManager, llm: ChatModel, text: str, thread_id: str) -> list[str]:
    """Have the model learn from one message, and return the facts that it ended."""
    before = {fact.id: fact.content for fact in memory.facts.all()}
    id = memory.write_conversational_memory(text, "user", thread_id)
    facts = extract_facts(memory, llm, text, thread_id=thread_id, message_ids=[id])
    current = {fact.id for fact in memory.facts.all()}
    ended = [content for id, content in before.items() if id not in current]
    print(text, *(f"+ {fact.content}" for fact in facts), *(f"- {each}" for each in ended), sep="\n  ", flush=True)
    return ended


def ask(agent: Agent, without: list[str]) -> list[str]:
    """`what_if` stores nothing, so no answer can be recalled for a later question."""
    answers = []
    for case in CASES:
        answers.append(agent.what_if(case.question, "questions", without, timeout=None).answer)
        print(case.question, answers[-1], sep="\n  ", flush=True)
    return answers


def count_facts(memory: MemoryManager) -> dict[str, int]:
    current = [fact.content for fact in memory.facts.all()]
    stale = [any(says(case.old, text) and not says(case.new, text) for text in current) for case in CASES]
    return {
        "new values are in a current fact": sum(any(says(case.new, text) for text in current) for case in CASES),
        "old values are still in a current fact without the new": sum(stale),
    }


def count_answers(answers: list[str]) -> dict[str, int]:
    given = [(says(case.new, answer), says(case.old, answer)) for case, answer in zip(CASES, answers, strict=True)]
    return {
        "answers give the current value, and not the old": given.count((True, False)),
        "answers give both": given.count((True, True)),
        "answers give only the old value": given.count((False, True)),
        "answers give neither": given.count((False, False)),
    }


def report(title: str, counts: dict[str, int]) -> None:
    print(f"== {title}", *(f"{n} of {len(CASES)} {what}" for what, n in counts.items()), sep="\n", flush=True)


def count_wrongly_replaced(memory: MemoryManager, llm: ChatModel) -> int:
    for first, _ in BOTH_HOLD:
        memory.remember(first)
    for _, second in BOTH_HOLD:
        learn(memory, llm, second, "later")
    current = {fact.content for fact in memory.facts.all()}
    return sum(first not in current for first, _ in BOTH_HOLD)


def run(llm: ChatModel, baseline: bool = True) -> None:
    clock = PinnedStamps("corrections")
    with tempfile.TemporaryDirectory() as folder, open_memory(Path(folder, "sam.db"), "sam", stamps=clock) as memory:
        ended = [(case, learn(memory, llm, case.statement, "first")) for case in CASES]
        clock.time += timedelta(days=30)
        ended += [(case, learn(memory, llm, case.correction, "later")) for case in CASES]
        unrelated = sum(any(not says(case.old, fact) for fact in facts) for case, facts in ended)
        print(f"== {unrelated} of {len(ended)} statements ended a fact on another subject", flush=True)
        report("Stored", count_facts(memory))
        agent = Agent(memory, llm)
        report("With fact memory", count_answers(ask(agent, without=[])))
        if baseline:
            report("With messages alone", count_answers(ask(agent, without=["fact"])))
    with open_memory(":memory:", "kim") as memory:
        print(f"== {count_wrongly_replaced(memory, llm)} of {len(BOTH_HOLD)} facts wrongly replaced", flush=True)


def main(baseline: Annotated[bool, typer.Option(help="Also ask without fact memory.")] = True) -> None:
    run(connect_llm(timeout=3000), baseline)


if __name__ == "__main__":
    typer.run(main)
