"""Which exercises have passed: an empty file for each, so that two notebooks never write the same one."""

import os
from pathlib import Path

from ...paths import ROOT


def progress_folder() -> Path:
    """Return the folder that has one empty file for each solved exercise."""
    return Path(os.environ.get("MEMORY_PROGRESS") or ROOT / ".progress")


def mark_done(lesson: str, name: str) -> None:
    """Note that an exercise is solved."""
    progress_folder().mkdir(parents=True, exist_ok=True)
    (progress_folder() / f"{lesson}-{name}").touch()


def solved() -> set[str]:
    """Return the names of the solved exercises. One stays solved if the course moves it to another lesson."""
    return {path.name.partition("-")[2] for path in progress_folder().glob("[0-9][0-9]-*")}
