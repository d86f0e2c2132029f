"""Checking a piece in a copy of the student's package, so that their other changes cannot fail a right answer.

The copy has all that the student added, and the course's constants, from which the expected values follow. A piece
passes if it is right beside the student's versions of the course's functions, or beside the course's own.
"""

import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...errors import InvalidInputError
from ..exercises.catalogue import lesson_module
from ..exercises.checking import Answer, Exercise, Outcome
from .definitions import CONSTANTS, Definition, combine, fingerprints, join, split, with_function
from .folder import folder_path, read, solution_source
from .packages import REFERENCE, find, solution
from .pieces import SOLUTION, Piece


class Checks(Exercise):
    """The checks of a piece. A method's name includes its class."""

    @property
    def name(self) -> str:
        return self.solution.__qualname__


def checks_of(lesson: str) -> dict[str, Exercise]:
    """Return the checks of a lesson's pieces by name. They are the list `PIECES` in its file of exercises."""
    listed = getattr(lesson_module(lesson), "PIECES", ())
    checks = [Checks(**{field.name: getattr(each, field.name) for field in fields(each)}) for each in listed]
    return {each.name: each for each in checks}


def try_piece(piece: Piece, checks: Exercise, function: str) -> list[Outcome]:
    """Return how the source of a function does in the piece's checks. Nothing is saved."""
    cases = [*checks.cases, *checks.generated_cases()]

    def outcomes_in(files: dict[str, str]) -> list[Outcome]:
        with _as_solution(files):
            answer = _define(piece, with_function(files[piece.file], piece.name, function))
            observe = checks_of(piece.lesson)[piece.name].observe  # this one makes objects of the copy's classes
            return replace(checks, observe=observe).try_cases(answer, cases)

    with_theirs = _files(piece, lambda each: not isinstance(each.node, CONSTANTS))
    outcomes = outcomes_in(with_theirs)
    if all(outcome.passed or isinstance(outcome.error, NotImplementedError) for outcome in outcomes):
        return outcomes
    with_ours = _files(piece, lambda each: False)
    if with_ours == with_theirs:
        return outcomes
    return max(outcomes, outcomes_in(with_ours), key=lambda tried: sum(outcome.passed for outcome in tried))


def _files(piece: Piece, stays: Callable[[Definition], bool]) -> dict[str, str]:
    """Return the solution's files with the student's additions, and those of their edits that stay.

    The piece itself is the solution's, as a check may use it to prepare a case.
    """
    files = {path.name: solution_source(path.name) for path in SOLUTION.glob("*.py")}
    for name, source in files.items():
        with suppress(FileNotFoundError, InvalidInputError):  # a later lesson's file may be missing, or unfinished
            files[name] = _combined(source, read(name), stays)
    files[piece.file] = with_function(files[piece.file], piece.name, piece.source)
    return files


def _define(piece: Piece, source: str) -> Answer:
    """Run this source of the piece's file apart from the package's own module, and return the piece."""
    module = solution(piece.file.removesuffix(".py"))
    names = {"__name__": module.__name__, "__package__": module.__package__}
    label = f"<your {piece.name}>"
    linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)  # to quote a failing line
    exec(compile(source, label, "exec"), names)
    return find(names, piece.name)


def _combined(course: str, student: str, stays: Callable[[Definition], bool]) -> str:
    ours = split(course)
    names = fingerprints(ours)

    def keep(each: Definition) -> bool:
        return each.name.partition(" (")[0] not in names or stays(each)  # "MIN_SCORE (2)" sets MIN_SCORE again

    return join(combine(ours, split(student), keep))


@contextmanager
def _as_solution(files: dict[str, str]) -> Iterator[None]:
    """Make `solution` import these files, and beside them any other modules of the student's."""
    with TemporaryDirectory() as folder:
        for name, source in files.items():
            Path(folder, name).write_text(source, encoding="utf-8")
        token = REFERENCE.set(("my_agent_draft", [Path(folder), folder_path()]))
        try:
            yield
        finally:
            REFERENCE.reset(token)
