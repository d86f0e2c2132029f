"""Lesson 06: which questions still have their evidence, when each part of the window has a budget."""

from functools import cache
from itertools import accumulate

from ...errors import InvalidInputError
from ...papers.catalogue import notes
from ...paths import DATA
from ..building.packages import solution
from .cases import cases_of, ranked

PARTS = ("knowledge_base", "personal", "conversation")


@cache
def tokens_needed(question: str, evidence: str) -> dict[str, int | None]:
    """Return the smallest budget with which each part holds the evidence, or None for a part that never does."""
    needed: dict[str, int | None] = {}
    for part, items in _in_order_of_importance(question).items():
        totals = accumulate(solution("context").count_tokens(item) for item in items)
        needed[part] = next((total for item, total in zip(items, totals, strict=True) if evidence in item), None)
    return needed


def practice_needs() -> list[dict[str, str | int | None]]:
    """Return what each practice question needs."""
    questions = cases_of("window")["practice"]
    return [{"question": question, **tokens_needed(question, evidence)} for question, evidence in questions.items()]


def try_budgets(budgets: dict[str, int]) -> dict[str, int]:
    """Count the held-out questions whose evidence is in at least one part, and the tokens that were given out."""
    if not isinstance(budgets, dict) or budgets.keys() != set(PARTS) or min(budgets.values()) < 0:
        raise InvalidInputError(f"Return a dict with a number of tokens, 0 or more, for each of {', '.join(PARTS)}.")
    answered = 0
    for question, evidence in cases_of("window")["held_out"].items():
        needed = tokens_needed(question, evidence)
        answered += any(tokens is not None and tokens <= budgets[part] for part, tokens in needed.items())
    return {"questions with evidence": answered, "tokens": sum(budgets.values())}


def _in_order_of_importance(question: str) -> dict[str, list[str]]:
    messages = (DATA / "threads" / "thesis.txt").read_text(encoding="utf-8").splitlines()
    passages = solution("memory").chunk(notes("2310.08560"))
    return {
        "knowledge_base": [text for _, text in ranked(passages, question)],
        "personal": [text for _, text in ranked(messages[::2], question)],  # every other message is the user's
        "conversation": messages[::-1],
    }
