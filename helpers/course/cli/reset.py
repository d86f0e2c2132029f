"""Clearing what one lesson has stored."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from ...errors import StorageError
from ...paths import ROOT
from ...settings import load_settings
from ...stores.connect import connect_database
from ..lessons import folder_of, namespace_of
from .checkout import course_folder
from .notebooks import lesson_paths


def reset(lesson: Annotated[str, typer.Argument(help="A lesson's number, such as 05, or `demo`.")]) -> None:
    """Clear one lesson's memory: its tables, for every user, and its files. Your notebooks and progress stay."""
    number = "DEMO" if lesson.lower() == "demo" else lesson_paths([lesson])[0].name[:2]
    places = [course_folder("lessons"), ROOT]  # where a notebook works, and where a command does
    cleared = []
    for location in _databases(places):
        with connect_database(location, namespace=f"{namespace_of(number)}_MY") as students:
            tables = students.drop_tables(nested=True)
        with connect_database(location, namespace=namespace_of(number)) as database:
            tables += database.drop_tables()
        if tables:
            cleared.append(f"Dropped {len(tables)} tables named {database.namespace}_* from {location or 'Oracle'}.")
    for folder in (place / folder_of(number) for place in places):
        if folder.exists():
            _remove(folder)
            cleared.append(f"Removed {folder}.")
    if not cleared:
        print(f"Lesson {number.lower()} has stored nothing.")
        return
    print(*cleared, "If the lesson is open, restart its kernel and run it from the top.", sep="\n")


def _databases(places: list[Path]) -> list[Path | None]:
    """The files that MEMORY_DATABASE means in those places, or None for a server. No file is created."""
    location = load_settings().database.get_secret_value()
    if "://" in location:
        return [None]
    files = {(place / Path(location).expanduser()).resolve() for place in places}
    return [*sorted(file for file in files if file.exists())]


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except OSError as error:
        raise StorageError(
            f"Cannot remove {folder}: {error.strerror or error}. Shut down the lesson's kernel, and run this again."
        ) from error
