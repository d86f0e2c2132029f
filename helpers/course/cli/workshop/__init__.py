"""One notebook for a workshop, made from the sections of the lessons that a plan names."""

from pathlib import Path
from typing import Annotated

import typer

from ....errors import InvalidInputError
from ..checkout import course_folder
from .plan import read_plan


def workshop(
    plan: Annotated[Path | None, typer.Option(help="Your own plan, in the form of lessons/workshop.toml.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the notebook, and what was typed in it.")] = False,
) -> None:
    """Write lessons/workshop.ipynb: three hours, made from sections of the lessons."""
    import nbformat

    from .notebook import make_notebook

    lessons = course_folder("lessons")
    notebook = make_notebook(read_plan(plan or lessons / "workshop.toml"))
    target = lessons / "workshop.ipynb"  # beside the lessons, so that their links and their database are its own too
    if target.exists() and not replace:
        raise InvalidInputError(
            f"{target} is there already, and may hold your work. Rename it, or add --replace. my_agent/ is kept."
        )
    try:
        nbformat.write(notebook, target)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {target}: {error.strerror}. Mend that, and run this again.") from error
    print(f"Wrote {target}. Run `python course.py`, and open it from the list of files.")
