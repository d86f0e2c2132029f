"""Checking your own assignment, and grading a class's."""

import secrets
import shutil
from pathlib import Path
from typing import Annotated

import typer

from ...errors import InvalidInputError
from ..grading import reports
from ..grading.assignments import NAMES, Assignment, choose
from ..grading.running import Mark, run_checks
from ..grading.submissions import Submission, find_submissions
from .checkout import course_folder

TimeLimit = Annotated[int, typer.Option(min=1, max=3600, help="Seconds for each check.")]
CHOICES = ", ".join(NAMES)


def assignment(
    name: Annotated[str, typer.Argument(help=f"One of: {CHOICES}.")],
    seed: Annotated[int, typer.Option(help="Another seed gives other generated inputs.")] = 0,
    time_limit: TimeLimit = 20,
) -> None:
    """Start an assignment in your my_agent folder, or check your answer to it."""
    from ..building import student_folder
    from ..building.upgrade import upgrade_folder

    [chosen] = choose(course_folder("lessons/assignments"), [name])
    answer = student_folder() / chosen.file
    for note in upgrade_folder():
        print(note)
    if not answer.exists():
        shutil.copyfile(chosen.folder / "starter.py", answer)
        print(f"Read {chosen.folder / 'README.md'}\nWrite your answer in {answer}\nThen run this command again.")
        return
    mark = run_checks(chosen, Submission("you", answer.parent).code(), seed, time_limit, quiet=False)
    print(reports.feedback(mark))
    raise typer.Exit(0 if mark.percent == 100 else 1)


def grade(
    folder: Annotated[Path, typer.Argument(help="A folder or zip file, with a folder or zip file for each student.")],
    only: Annotated[list[str] | None, typer.Option(help=f"Grade this alone: {CHOICES}. May be repeated.")] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the generated inputs. A random one by default.")] = None,
    time_limit: TimeLimit = 20,
    out: Annotated[Path, typer.Option(help="A new folder for the marks and the feedback.")] = Path("grades"),
) -> None:
    """Grade a class's submissions, with no model. It runs their code with your rights: it is not a sandbox."""
    assignments = choose(course_folder("lessons/assignments"), only)
    submissions = find_submissions(folder.expanduser(), lambda name: print(f"Not a submission, so left out: {name}"))
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    out = out.expanduser()
    if out.resolve().is_relative_to(folder.expanduser().resolve()):
        raise InvalidInputError(f"{out} is among the submissions. Name a folder elsewhere with --out.")
    rows: list[reports.Row] = [["student", *(each.name for each in assignments), "notes", "feedback", "seed"]]
    try:
        if out.is_dir() and any(out.iterdir()):
            raise InvalidInputError(f"{out} is not empty, and may hold marks. Move it, or name another with --out.")
        (out / "feedback").mkdir(parents=True)
        print(f"Grading {len(submissions)} submissions with --seed {seed}.", flush=True)
        for number, submission in enumerate(submissions, start=1):
            marks = _marks(submission, assignments, seed, time_limit)
            file = f"feedback/{reports.feedback_name(number, submission.student)}"
            parts = [f"Feedback for {submission.student}, with --seed {seed}", *map(reports.feedback, marks)]
            (out / file).write_text("\n\n".join(parts) + "\n", encoding="utf-8")
            notes = " ".join(dict.fromkeys(mark.problem for mark in marks if mark.problem))
            rows.append([submission.student, *(mark.percent for mark in marks), notes, file, seed])
            reports.write_csv(out / "grades.csv", rows)  # each time, so that an interruption loses little
            scores = ", ".join(f"{mark.assignment} {mark.percent}" for mark in marks)
            print(f"{submission.student}: {scores}. {notes}".strip(), flush=True)
        reports.write_workbook(out / "grades.xlsx", rows)
    except OSError as error:
        raise InvalidInputError(f"Cannot write to {out}: {error.strerror}. Name another folder with --out.") from error
    print(f"Wrote grades.csv, grades.xlsx and feedback/ in {out.resolve()}")


def _marks(submission: Submission, assignments: list[Assignment], seed: int, seconds: int) -> list[Mark]:
    try:
        code = submission.code()
    except InvalidInputError as error:
        return [Mark(each.name, [], f"The submission was not run. {error}") for each in assignments]
    return [run_checks(each, code, seed, seconds) for each in assignments]
