"""Exporting the saved lessons as slides and as web pages."""

from pathlib import Path
from typing import Annotated

import typer

from ...errors import InvalidInputError
from ...paths import ROOT
from ...settings import load_settings
from ...views import printable
from ..grading.assignments import NAMES
from ..models.rehearsal import Rehearsal
from .checkout import course_folder
from .notebooks import arrange, lesson_paths, read_lesson


def slides(
    lessons: Annotated[list[str] | None, typer.Argument(help="Lesson numbers, such as 05. All by default.")] = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("export"),
) -> None:
    """Export the lessons, with their saved outputs, as slides and web pages that need no network."""
    from .pages import Site, leave_out_answers

    notebooks = {path: read_lesson(_as_presented(path)) for path in lesson_paths(lessons)}
    for path, notebook in notebooks.items():
        if left_out := leave_out_answers(notebook):
            print(printable(f"Left out of {path.name}: {', '.join(left_out)}."))
        arrange(notebook)
    docs = sorted(course_folder("docs").glob("*.md"))
    folder = course_folder("lessons/assignments")
    assignments = [folder / "README.md", *(folder / name / "README.md" for name in NAMES)]
    site = Site(ROOT, [*notebooks, *assignments, *docs])
    pages = {Path("index.html"): site.index(notebooks, {"Assignments": assignments, "Manual": docs})}
    for path, notebook in notebooks.items():
        pages[site.address(path)] = site.lesson(path, notebook)
        pages[site.address(path, ".slides.html")] = site.slides(path, notebook)
    pages |= {site.address(path): site.doc(path) for path in [*assignments, *docs]}
    try:
        for address, page in pages.items():
            (out / address).parent.mkdir(parents=True, exist_ok=True)
            (out / address).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InvalidInputError(f"Cannot write to {out}: {error.strerror}. Name another folder with --out.") from error
    print(f"Wrote {len(pages)} pages. Open {(out / 'index.html').resolve().as_uri()}")


def _as_presented(lesson: Path) -> Path:
    """The rehearsal's copy of a lesson, where one is in use, so that the slides agree with the notebook."""
    if (folder := load_settings().rehearsal) and (copy := Rehearsal(folder).lessons / lesson.name).exists():
        print(f"{lesson.name} is taken from your rehearsal.")
        return copy
    return lesson
