"""Finding the lessons, and the cell metadata that follows from their text."""

import re
from pathlib import Path
from typing import Any

from ...errors import InvalidInputError
from ..building.pieces import find_piece
from .checkout import course_folder

BEFORE_HEADING = re.compile(r"\n+(?=###? )")


def lesson_paths(numbers: list[str] | None = None) -> list[Path]:
    """The notebooks of the given lessons, or of all."""
    paths = {
        path.name[:2]: path for path in sorted(course_folder("lessons").glob("[0-9][0-9]_*.ipynb"), key=_copies_first)
    }
    wanted = {number.zfill(2) if number.isdecimal() else repr(number) for number in numbers or paths}
    if unknown := sorted(wanted - paths.keys()):
        raise InvalidInputError(f"There is no lesson {', '.join(unknown)}. Choose from {min(paths)} to {max(paths)}.")
    return [paths[number] for number in sorted(wanted)]


def read_lesson(path: Path) -> Any:
    """Read a notebook, or say why it cannot be read."""
    import nbformat

    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise InvalidInputError(f"{path.name} is damaged ({error}). Run `git restore lessons/{path.name}`.") from error


def is_exercise(cell: Any) -> bool:
    """Say whether a cell is one that the student fills in."""
    return cell.cell_type == "code" and re.search(r"^@exercise\(", cell.source, re.MULTILINE) is not None


def piece_in(cell: Any) -> str | None:
    """Return the name of the piece of `my_agent` that a `%%build` cell holds, or None for any other cell."""
    found = re.match(r"%%build +(\S+)", cell.source) if cell.cell_type == "code" else None
    return found[1] if found else None


def arrange(notebook: Any) -> Any:
    """Start a cell at each heading, number the cells, mark the exercises, and renew the build's frames."""
    notebook.cells = [part for cell in notebook.cells for part in _split_at_headings(cell)]
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number:02}"
        if name := piece_in(cell):
            cell.source = find_piece(name).frame()
        cell.metadata.pop("slideshow", None)
        if is_exercise(cell):  # so that Run All carries on, even past a syntax error
            cell.metadata["tags"] = sorted({*cell.metadata.get("tags", []), "raises-exception"})
    return notebook


def _copies_first(path: Path) -> int:
    """A student's `06_name-Copy1.ipynb` has a longer name than the lesson, and must not stand in for it."""
    return -len(path.name)


def _split_at_headings(cell: Any) -> list[Any]:
    from nbformat.v4 import new_markdown_cell

    if cell.cell_type != "markdown":
        return [cell]
    parts: list[str] = []
    for part in BEFORE_HEADING.split(cell.source):
        if parts and parts[-1].count("```") % 2:  # the heading is inside a code fence
            parts[-1] += f"\n{part}"
        else:
            parts.append(part)
    return [cell] if len(parts) == 1 else [new_markdown_cell(part) for part in parts]
