"""What the commands that work on the course's own files share."""

import os
from pathlib import Path

from ...errors import InvalidInputError
from ...paths import ROOT


def course_folder(name: str) -> Path:
    """Return a folder of the course, or explain that this command needs a clone."""
    if not (ROOT / "course.py").exists() or not (ROOT / name).is_dir():
        raise InvalidInputError(f"This command needs the course's {name}/ folder. Run it in a clone of the course.")
    return ROOT / name


def default_environment(**settings: str) -> dict[str, str]:
    """This process's environment with only the given settings: no key, no `.env` and no database of the user's."""
    ours = ("MEMORY_", "OPENAI_", "TAVILY_")
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(ours)}
    return {**kept, "MEMORY_ENV_FILE": os.devnull, **settings}
