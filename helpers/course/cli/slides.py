"""Exporting the decks as slides, and the saved lessons and the manual as web pages."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...errors import InvalidInputError
from ...paths import ROOT
from ...settings import load_settings
from ...views import printable
from ..grading.assignments import NAMES
from ..models.rehearsal import Rehearsal
from .checkout import course_folder
from .notebooks import lesson_paths, read_lesson


def slides(
    lessons: Annotated[list[str] | None, typer.Argument(help="Lesson numbers, such as 05. All by default.")] = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("export"),
    check: Annotated[bool, typer.Option("--check", help="Check the decks, and write nothing.")] = False,
) -> None:
    """Export the decks, and the lessons with their saved outputs, as slides and web pages that need no network."""
    from .pages import Site, read_deck

    notebooks = {path: _without_answers(path) for path in lesson_paths(lessons)}
    decks = {path: course_folder("lessons/decks") / f"{path.name[:2]}.md" for path in notebooks}
    if check:
        _check(notebooks, decks)
        return
    for path in [path for path, deck in decks.items() if not deck.exists()]:
        print(f"{path.name} has no deck, so it is exported as a page alone.")
        del decks[path]
    docs = sorted(course_folder("docs").glob("*.md"))
    folder = course_folder("lessons/assignments")
    assignments = [folder / "README.md", *(folder / name / "README.md" for name in NAMES)]
    site = Site(ROOT, [*notebooks, *assignments, *docs])
    pages = {Path("index.html"): site.index(notebooks, decks, {"Assignments": assignments, "Manual": docs})}
    for path, notebook in notebooks.items():
        pages[site.address(path)] = site.lesson(path, notebook)
    for path, deck in decks.items():
        pages[site.address(deck)] = site.deck(deck, read_deck(deck, notebooks[path]))
    pages |= {site.address(path): site.doc(path) for path in [*assignments, *docs]}
    try:
        for address, page in pages.items():
            (out / address).parent.mkdir(parents=True, exist_ok=True)
            (out / address).write_text(page, encoding="utf-8")
    except OSError as error:
        raise InvalidInputError(f"Cannot write to {out}: {error.strerror}. Name another folder with --out.") from error
    print(f"Wrote {len(pages)} pages. Open {(out / 'index.html').resolve().as_uri()}")


def _check(notebooks: dict[Path, Any], decks: dict[Path, Path]) -> None:
    from .pages import Site, faults_of, read_deck

    faults = []
    for path, deck in decks.items():
        if not deck.exists():
            faults.append(f"{path.name} has no deck. Write lessons/decks/{deck.name}.")
            continue
        deck_slides = read_deck(deck, notebooks[path])
        Site(ROOT, []).deck(deck, deck_slides)  # raises if a picture is missing
        faults += faults_of(deck, deck_slides)
    if faults:
        raise InvalidInputError("\n".join(faults))
    print(f"No fault was found in {', '.join(deck.name for deck in decks.values())}.")


def _without_answers(lesson: Path) -> Any:
    from .pages import leave_out_answers

    notebook = read_lesson(_as_presented(lesson))
    if left_out := leave_out_answers(notebook):
        print(printable(f"Left out of {lesson.name}: {', '.join(left_out)}."))
    return notebook


def _as_presented(lesson: Path) -> Path:
    """The rehearsal's copy of a lesson, where one is in use, so that the slides agree with the notebook."""
    if (folder := load_settings().rehearsal) and (copy := Rehearsal(folder).lessons / lesson.name).exists():
        print(f"{lesson.name} is taken from your rehearsal.")
        return copy
    return lesson
