"""What an exercise is, and how an answer to it is checked."""

import math
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from random import Random
from types import FrameType
from typing import Any

from ...errors import InvalidInputError

Answer = Callable[..., Any]
MOST_STEPS = 1_000_000  # counted rather than timed, so that a slow computer gives the same verdict
GENERATED_CASES = 20


class Case:
    """Arguments, and what they should give. To expect an exception, give its class. `why` names the rule tried."""

    generated = False

    def __init__(self, *arguments: Any, expect: Any, why: str = "") -> None:
        self.arguments = arguments
        self.expect = expect
        self.why = why

    @property
    def expects_error(self) -> bool:
        return isinstance(self.expect, type) and issubclass(self.expect, Exception)


@dataclass(frozen=True)
class Outcome:
    """What an answer did with one case. `line` is the line of the answer that raised `error`."""

    case: Case
    actual: Any = None
    error: BaseException | None = None
    line: str = ""

    @property
    def passed(self) -> bool:
        if isinstance(self.error, NotImplementedError):  # which is a kind of RuntimeError
            return False
        if self.case.expects_error:
            return isinstance(self.error, self.case.expect)
        return self.error is None and same(self.case.expect, self.actual)


@dataclass(frozen=True)
class Exercise:
    """A function for the student to write, named after its `solution`.

    `wrong` is a mistake, or a list of them, that the checks must catch. `also_right` are other answers that must pass.
    `generate` draws the arguments of one more case, whose expected value is whatever the solution gives.

    Where a return value does not tell enough, `observe(answer, *arguments)` calls the answer itself, with a scratch
    database or a counting function, say, and returns what is compared.
    """

    solution: Answer
    wrong: Answer | Sequence[Answer]
    hint: str
    cases: Sequence[Case]
    observe: Callable[..., Any] | None = None
    generate: Callable[[Random], tuple[Any, ...]] | None = None
    also_right: Sequence[Answer] = ()

    @property
    def name(self) -> str:
        return self.solution.__name__

    @property
    def wrong_answers(self) -> list[Answer]:
        return [self.wrong] if callable(self.wrong) else list(self.wrong)

    def check(self, answer: Answer, seed: int | str | None = None) -> list[Outcome]:
        """Try an answer on the fixed cases, and then on generated ones. The default seed is `MEMORY_SEED`, or 0."""
        return self.try_cases(answer, [*self.cases, *self.generated_cases(seed)])

    def try_cases(self, answer: Answer, cases: Sequence[Case]) -> list[Outcome]:
        """Return what an answer does with each of these cases."""
        outcomes: list[Outcome] = []
        for case in cases:
            if (
                case.generated and outcomes and isinstance(outcomes[-1].error, EndlessLoop)
            ):  # each further try would take as long
                outcomes.append(Outcome(case, error=outcomes[-1].error))
            else:
                outcomes.append(self._try(answer, case))
        return outcomes

    def generated_cases(self, seed: int | str | None = None) -> list[Case]:
        """Return the cases that `generate` draws with this seed."""
        if self.generate is None:
            return []
        if seed is None:
            seed = os.environ.get("MEMORY_SEED") or 0
        random = Random(f"{self.name} {seed}")
        cases = []
        for _ in range(GENERATED_CASES):
            arguments = self.generate(random)
            if not isinstance(arguments, tuple):
                raise InvalidInputError(f"The generator of {self.name} must return a tuple, such as (items,).")
            right = self._try(self.solution, Case(*arguments, expect=None))
            case = Case(*arguments, expect=type(right.error) if right.error else right.actual, why="a random input")
            case.generated = True
            cases.append(case)
        return cases

    def _try(self, answer: Answer, case: Case) -> Outcome:
        arguments = deepcopy(case.arguments)  # an answer may change them
        try:
            with _step_limit(answer):
                actual = self.observe(answer, *arguments) if self.observe else answer(*arguments)
        except (Exception, SystemExit, EndlessLoop) as error:
            return Outcome(case, error=error, line=_failing_line(answer, error))
        return Outcome(case, actual)


def same(expected: Any, actual: Any) -> bool:
    """Equality that forgives rounding, and a tuple in place of a list."""
    if type(expected).__module__ == "numpy":
        expected = expected.tolist()
    if type(actual).__module__ == "numpy":
        actual = actual.tolist()
    if isinstance(expected, bool) or isinstance(actual, bool):
        return expected is actual
    if isinstance(expected, Real):
        return isinstance(actual, Real) and math.isclose(expected, actual, rel_tol=1e-9, abs_tol=1e-4)
    if isinstance(expected, Mapping):
        same_keys = isinstance(actual, Mapping) and expected.keys() == actual.keys()
        return same_keys and all(same(value, actual[key]) for key, value in expected.items())
    if isinstance(expected, list | tuple):
        return isinstance(actual, list | tuple) and len(expected) == len(actual) and all(map(same, expected, actual))
    return (expected == actual) is True


class EndlessLoop(BaseException):
    """Not an `Exception`, so that the answer's own `except Exception` cannot catch it."""


@contextmanager
def _step_limit(answer: Answer) -> Iterator[None]:
    """Stop an answer that never ends. Only the notebook's own code counts, and not the libraries that it calls."""
    notebook = getattr(answer, "__globals__", None)
    steps = 0

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal steps
        if frame.f_globals is not notebook:
            return None
        frame.f_trace_opcodes = True  # `while True: pass` never reaches a new line
        steps += 1
        if steps > MOST_STEPS:
            raise EndlessLoop(f"stopped after {MOST_STEPS:,} steps. Does every loop end?")
        return count

    debugger = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(debugger)


def _failing_line(answer: Answer, error: BaseException) -> str:
    """Return the answer's own line that raised, and not one in a function that it called."""
    if not (code := getattr(answer, "__code__", None)):
        return ""
    own = range(code.co_firstlineno, max(line or 0 for *_, line in code.co_lines()) + 1)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if frame.filename == code.co_filename and frame.lineno in own]
    return (lines[-1] or "") if lines else ""
