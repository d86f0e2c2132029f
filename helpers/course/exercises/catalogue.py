"""Finding a lesson's exercises, which live in `lessons/exercises/lesson_NN.py`."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

from ...errors import InvalidInputError
from ...paths import ROOT
from .checking import Exercise

FOLDER = ROOT / "lessons" / "exercises"


def lessons_with_exercises() -> list[str]:
    """Return the numbers of the lessons that have exercises."""
    return sorted(path.stem.removeprefix("lesson_") for path in FOLDER.glob("lesson_*.py"))


def exercises_of(lesson: str) -> dict[str, Exercise]:
    """A lesson's exercises by name, in the lesson's order."""
    return {exercise.name: exercise for exercise in lesson_module(lesson).EXERCISES}


def lesson_module(lesson: str) -> ModuleType:
    """Run a lesson's file of exercises, and return it."""
    known = lessons_with_exercises()
    if not known:
        raise InvalidInputError("Exercises need the course's lessons/ folder. Run the lesson in a clone of the course.")
    if lesson not in known:
        raise InvalidInputError(f"There are no exercises for lesson {lesson!r}. Give one of {known}.")
    spec = spec_from_file_location(f"exercises_of_lesson_{lesson}", FOLDER / f"lesson_{lesson}.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def find_exercise(lesson: str, name: str) -> Exercise:
    """Return the exercise with this name, or raise an error that lists the right names."""
    exercises = exercises_of(lesson)
    if name not in exercises:
        names = " or ".join(exercises)
        raise InvalidInputError(f"Lesson {lesson} has no exercise called {name!r}. Name the function {names}.")
    return exercises[name]
