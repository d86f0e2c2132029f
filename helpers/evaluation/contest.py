"""A contest of answers: the same model and questions, with no memory, the whole history, or the agent's recall."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean
from typing import Any

from ..agent.loop import Agent
from ..agent.prompt import build_prompt
from ..agent.results import AgentResult
from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..memory.sections import Section, fit_section
from ..models.chat import ChatModel, ModelWrapper, Reply, Request
from .questions import Question
from .retrieval import checked

# Every contestant is told the same. Short replies are quick, and cannot hit the answer by listing guesses.
INSTRUCTIONS = (
    "Answer the user in one short sentence, from the messages below. If they do not say, say you do not know."
)
REMINDER = "Reply in one short sentence."
THREAD = "contest"
QUESTION_TOKENS = 60  # kept free of history, so that each question gets the same history and a server can reuse it

Contestant = Callable[[str], Reply | AgentResult]  # a question -> its answer


@dataclass(frozen=True)
class Attempt:
    """One contestant's answer to one question."""

    contestant: str
    question: Question
    answer: str
    prompt_tokens: int  # as the server counted them, whether or not it could reuse its work on them
    replayed: bool

    @property
    def right(self) -> bool:
        return self.question.is_answered_by(self.answer)


@dataclass(frozen=True)
class ContestReport:
    """Holds every attempt of a contest, and adds up the scores."""

    attempts: list[Attempt]

    def scores(self) -> list[dict[str, Any]]:
        """A row for each contestant."""
        by_name = {name: list(its) for name, its in groupby(self.attempts, lambda attempt: attempt.contestant)}
        return [
            {
                "contestant": name,
                "right": sum(attempt.right for attempt in attempts),
                "asked": len(attempts),
                "prompt tokens": round(fmean(attempt.prompt_tokens for attempt in attempts)),
                "replayed": any(attempt.replayed for attempt in attempts),
            }
            for name, attempts in by_name.items()
        ]

    def side_by_side(self) -> list[dict[str, str]]:
        """A row for each question, with every contestant's answer and its mark."""
        rows: dict[Question, dict[str, str]] = {}
        for attempt in self.attempts:
            row = rows.setdefault(attempt.question, {"question": attempt.question.text})
            row[attempt.contestant] = f"{'✓' if attempt.right else '✗'} {attempt.answer}"
        return list(rows.values())


def run_contest(contestants: Mapping[str, Contestant], questions: Iterable[Question]) -> ContestReport:
    """Ask each contestant every question in turn, so that a server can reuse the start that its prompts share."""
    questions = checked(questions, needing="answers")
    if not isinstance(contestants, Mapping) or not all(map(callable, contestants.values())):
        raise InvalidInputError("Give contestants by name, such as {'no memory': no_memory(llm)}.")
    return ContestReport([_attempt(name, ask, question) for name, ask in contestants.items() for question in questions])


def _attempt(name: str, ask: Contestant, question: Question) -> Attempt:
    reply = ask(question.text)
    if not isinstance(reply, Reply | AgentResult):
        raise InvalidInputError(f"{name} gave a {type(reply).__name__}. Return llm.chat(...), or an agent's result.")
    answer = reply.text if isinstance(reply, Reply) else reply.answer
    return Attempt(name, question, answer.strip(), reply.usage.input_tokens, reply.replayed)


def no_memory(llm: ChatModel) -> Contestant:
    """The question alone. What it gets right can be guessed, and so says nothing of memory."""
    return _reading(llm, INSTRUCTIONS, [])


def whole_history(memory: MemoryManager, llm: ChatModel) -> Contestant:
    """Every message of every thread goes in the prompt, with dates. If they overflow, the oldest are left out."""
    items = memory.conversation.section(memory.conversation.all()).items
    guide = "All earlier messages, oldest first. If two disagree, the later holds."
    history = Section("conversation", "Earlier messages", guide, items, newest_last=True)
    instructions = _dated(memory)
    room = llm.prompt_room - llm.count_tokens(instructions) - QUESTION_TOKENS
    return _reading(llm, instructions, [fit_section(history, room, llm.count_tokens)])


def with_memory(memory: MemoryManager, llm: ChatModel) -> Contestant:
    """The agent, in a new thread. It stores nothing, so one question cannot help with the next."""
    agent = Agent(memory, _Reminded(llm), system_prompt=_dated(memory))
    return lambda question: agent.what_if(question, THREAD)


def _dated(memory: MemoryManager) -> str:
    return f"{INSTRUCTIONS} Today is {memory.stamps.now():%Y-%m-%d}."


def _reading(llm: ChatModel, instructions: str, sections: list[Section]) -> Contestant:
    return lambda question: _Reminded(llm).chat(build_prompt(llm, instructions, question, sections).messages)


class _Reminded(ModelWrapper):
    """A small model forgets instructions that are far above the question. This comes after it, unseen by the search."""

    def send(self, request: Request) -> Reply:
        *earlier, last = request.messages
        reminded = {**last, "content": f"{last['content']} {REMINDER}"}
        return self.inner.send(replace(request, messages=[*earlier, reminded]))
