"""Scoring an agent on what reaches its prompt, and on how many tokens that takes."""

import math
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from ..building.folder import folder_path, student_folder
from ..building.packages import stage
from ..building.pieces import FILES
from .agents import scratch_shop, store_exchange
from .story import Question, load_story

WINDOW = 2048  # tokens; a longer prompt fails, whatever it holds
PASSED = "passed"

_scores: dict[tuple[str, ...], list["Result"]] = {}  # by the lesson and the text of the student's files


@dataclass(frozen=True)
class Result:
    """How one question went. `new_tokens` are those after the start that it shares with the prompt before it."""

    question: str
    verdict: str
    tokens: int
    new_tokens: int

    @property
    def passed(self) -> bool:
        return self.verdict == PASSED


def story_agent(lesson: str) -> Any:
    """Return the student's agent as it is after a lesson, restarted after it has been through Ana's story."""
    story = load_story()
    shop = scratch_shop()
    make_agent = stage(lesson).make_agent
    programs = {}
    for exchange in story.exchanges:
        who = (exchange.user, exchange.device)
        if who not in programs:
            programs[who] = make_agent(shop, exchange.user)
        store_exchange(programs[who], exchange.said, exchange.thread, exchange.answer)

    agent = make_agent(shop, "ana")
    for earlier in (stage(number) for number in FILES if number <= lesson):
        if hasattr(earlier, "tell"):
            earlier.tell(agent, story)
    return agent


def score(lesson: str) -> list[Result]:
    """Return how the student's agent, as it is after a lesson, does on each question."""
    student_folder(lesson)
    key = (lesson, *(path.read_text(encoding="utf-8") for path in sorted(folder_path().glob("*.py"))))
    if key not in _scores:
        _scores[key] = _ask_all(story_agent(lesson))
    return _scores[key]


def _ask_all(agent: Any) -> list[Result]:
    results = []
    previous = ""
    for question in load_story().questions:
        prompt = "\n".join(agent.recall(question.text, question.thread).values())
        cached = commonprefix([previous, prompt])  # noqa: RUF071 (these are texts, and not paths)
        tokens = _count(prompt)
        results.append(Result(question.text, _verdict(question, prompt), tokens, tokens - _count(cached)))
        previous = prompt
    return results


def _verdict(question: Question, prompt: str) -> str:
    if _count(prompt) > WINDOW:
        return f"over budget: {_count(prompt):,} tokens, in a window of {WINDOW:,}"
    if shown := [text for text in question.never if text in prompt]:
        return f'"{shown[0]}" must not be in the prompt'
    if missing := [text for text in question.needs if text not in prompt]:
        return f'"{missing[0]}" is not in the prompt'
    return PASSED


def _count(text: str) -> int:
    return math.ceil(len(text) / 4)  # as `count_tokens` does in lesson 06
