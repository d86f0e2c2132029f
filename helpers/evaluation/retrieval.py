"""Retrieval recall: does a search bring back the messages that hold the answer? No chat model is called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ..checks import check_count
from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..retrieval.hits import Hit
from ..text import estimate_tokens
from .questions import Question


@dataclass(frozen=True)
class Outcome:
    """What one search found for one question."""

    question: Question
    hits: list[Hit]
    ranks: list[int | None]  # for each piece of evidence, the place of the first hit that holds it, from 1

    @property
    def recall(self) -> float:
        return fmean(rank is not None for rank in self.ranks)


@dataclass(frozen=True, repr=False)
class RetrievalReport:
    """Holds the outcome of every question, and works out the recall."""

    k: int
    outcomes: list[Outcome]

    @property
    def recall(self) -> float:
        """The mean share of a question's evidence that is among its hits."""
        return fmean(outcome.recall for outcome in self.outcomes)

    @property
    def tokens(self) -> float:
        """Roughly what a question's hits, as whole messages, would cost in a prompt."""
        return fmean(sum(estimate_tokens(hit.text) for hit in outcome.hits) for outcome in self.outcomes)

    @property
    def misses(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.recall < 1]

    def by_category(self) -> dict[str, float]:
        categories = dict.fromkeys(outcome.question.category for outcome in self.outcomes)
        return {name: fmean(o.recall for o in self.outcomes if o.question.category == name) for name in categories}

    def at(self, k: int) -> "RetrievalReport":
        """The same searches, counting only their first `k` hits."""
        if check_count(k, "k") > self.k:
            raise InvalidInputError(f"These searches fetched {self.k} hits, not {k}. Evaluate again with k={k}.")
        cut = [Outcome(o.question, o.hits[:k], [r if r and r <= k else None for r in o.ranks]) for o in self.outcomes]
        return RetrievalReport(k, cut)

    def __repr__(self) -> str:
        return (
            f"recall@{self.k} {self.recall:.3f} (questions: {len(self.outcomes)}, tokens for each: {self.tokens:.0f})"
        )


def evaluate_retrieval(
    memory: MemoryManager, questions: Iterable[Question], k: int = 10, **search_options: Any
) -> RetrievalReport:
    """Search the conversations for each question. `strategy`, `rerank` and the like go to `memory.search`."""
    k = check_count(k, "k")
    questions = checked(questions, needing="evidence")
    texts = {message.id: _squeezed(message.content) for message in memory.conversation.all()}
    wanted = [[_holders(evidence, question, texts) for evidence in question.evidence] for question in questions]
    outcomes = []
    for question, holders in zip(questions, wanted, strict=True):
        hits = memory.search(question.text, "conversation", k, **search_options)
        outcomes.append(Outcome(question, hits, [_first_place(hits, ids) for ids in holders]))
    return RetrievalReport(k, outcomes)


def checked(questions: Iterable[Question], needing: str) -> list[Question]:
    """Return the questions as a list, having checked that each has the field that is needed."""
    questions = list(questions) if isinstance(questions, Iterable) else []
    if not questions or not all(isinstance(question, Question) for question in questions):
        raise InvalidInputError("Give a list of one or more Question objects, such as load_questions() returns.")
    if lacking := [question.text for question in questions if not getattr(question, needing)]:
        raise InvalidInputError(f"{lacking[0]!r} has no {needing}, so it cannot be scored. Add some, or leave it out.")
    return questions


def _holders(evidence: str, question: Question, texts: dict[str, str]) -> set[str]:
    """The messages that count as this evidence. A typing slip must not pass for a failure of the search."""
    words = _squeezed(evidence)
    if ids := {evidence} if evidence in texts else {id for id, text in texts.items() if words in text}:
        return ids
    raise InvalidInputError(
        f"None of the {len(texts)} stored messages holds {evidence!r}, the evidence for {question.text!r}. "
        "Load the conversations first, and copy the words exactly."
    )


def _first_place(hits: Sequence[Hit], ids: set[str]) -> int | None:
    return next((place for place, hit in enumerate(hits, 1) if hit.id in ids), None)


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())
