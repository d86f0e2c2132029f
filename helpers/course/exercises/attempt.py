"""The student's side of an exercise: write the function, run the cell, read the verdict."""

import inspect
import re
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from ...errors import InvalidInputError
from ..shell import current_shell
from .catalogue import exercises_of, find_exercise, lessons_with_exercises
from .checking import Answer, Exercise
from .progress import mark_done
from .report import Report


class Attempt:
    """The student's function, which can be called as usual, with help attached."""

    def __init__(self, exercise: Exercise, answer: Answer) -> None:
        update_wrapper(self, answer)
        self._exercise = exercise
        self._answer = answer

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._answer(*arguments, **options)

    def hint(self) -> None:
        print(f"{self._exercise.hint}\n\nStill stuck? Run {self._exercise.name}.solution()")

    def solution(self) -> None:
        print(inspect.getsource(self._exercise.solution), end="")


def exercise(lesson: str) -> Callable[[Answer], Attempt]:
    """`@exercise("06")` checks the function below it, each time that its cell runs. A wrong answer raises nothing."""
    if not isinstance(lesson, str):
        raise InvalidInputError('Give the lesson as two digits in quotes, as in @exercise("06").')

    def check(answer: Answer) -> Attempt:
        from IPython.display import display

        found = find_exercise(lesson, answer.__name__)
        report = Report(found, found.check(answer))
        display(report)
        if report.passed:
            try:
                mark_done(lesson, found.name)
            except OSError as error:
                print(f"Your progress was not saved ({error}). Set MEMORY_PROGRESS to a folder that you can write to.")
        return Attempt(found, answer)

    return check


def help_after_syntax_errors() -> None:
    """In a notebook, keep `hint()` within reach when an exercise's cell cannot be parsed, and so defines nothing."""
    shell = current_shell()
    if shell is None:
        return

    def after_cell(result: Any) -> None:
        if result is None or not isinstance(result.error_before_exec, SyntaxError):
            return
        found = re.search(r"""@exercise\(["'](\w+)""", result.info.raw_cell)
        if not found or found[1] not in lessons_with_exercises():
            return
        for name, about in exercises_of(found[1]).items():
            if re.search(rf"def\s+{name}\b", result.info.raw_cell):
                shell.user_ns.setdefault(name, Attempt(about, _not_written))
                print(f"Python could not read this cell, so nothing was checked. Stuck? Run {name}.hint()")

    shell.events.register("post_run_cell", after_cell)


def _not_written(*arguments: Any, **options: Any) -> Any:
    raise NotImplementedError("This function's cell has a syntax error. Correct it, and run that cell again.")
