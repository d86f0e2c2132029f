"""Lesson 04: what a chunk size and a threshold put in the prompt, for questions with and without an answer."""

from statistics import mean

from ...errors import InvalidInputError
from ...papers.catalogue import notes
from ..building.packages import solution
from .cases import cases_of, ranked

PASSAGES = 3  # as in `read_knowledge_base`


def best_scores(size: int) -> dict[str, list[float]]:
    """Return the score of each practice question's best passage, for those that the notes answer and the others."""
    scores: dict[str, list[float]] = {"answered by the notes": [], "off topic": []}
    for question, answer in cases_of("passages")["practice"].items():
        score, _ = _search(question, size)[0]
        scores["answered by the notes" if answer else "off topic"].append(score)
    return scores


def try_settings(size: int, threshold: float, questions: str = "practice") -> dict[str, int]:
    """Search the notes on MemGPT for the "practice" or the "held_out" questions, and count what reaches the prompt."""
    found = 0
    misled = 0
    tokens = []
    for question, answer in cases_of("passages")[questions].items():
        sent = " ".join(text for score, text in _search(question, size) if score >= threshold)
        if answer:
            found += answer in sent
            tokens.append(solution("context").count_tokens(sent))
        elif sent:
            misled += 1
    return {"answers found": found, "off topic, with a passage": misled, "tokens": round(mean(tokens))}


def _search(question: str, size: int) -> list[tuple[float, str]]:
    if size < 1:
        raise InvalidInputError(f"The size is {size}. Give a number of characters, such as 400, before the threshold.")
    return ranked(solution("memory").chunk(notes("2310.08560"), size), question)[:PASSAGES]
