"""Putting a workshop's notebook together from the lessons' cells."""

import re
from pathlib import Path
from typing import Any

from nbformat.v4 import new_markdown_cell, new_notebook

from ....errors import InvalidInputError
from ...building.pieces import find_piece
from ..notebooks import arrange, is_exercise, lesson_paths, piece_in, read_lesson
from ..pages import leave_out_answers
from .plan import Part, Plan

HEADING = re.compile(r"(?P<level>###?) (?:\d+\. )?(?P<title>.+)")
DIAGRAM = re.compile(r"^!\[.*\)$", re.MULTILINE)
# Going back to a cell needs ids that rise. These are above any lesson's, so that no advice names a lesson's cell.
FIRST_ID = 1000


def make_notebook(plan: Plan) -> Any:
    """Return the notebook of a plan, with a timetable, and with no outputs and no answers."""
    notebook = new_notebook()
    timetable = ["| Start | Minutes | Part | You write |", "|---|---|---|---|"]
    elapsed = 0
    for part in plan.parts:
        start = f"{elapsed // 60}:{elapsed % 60:02}"
        timing = f"**{start}, for {part.minutes} minutes.**"
        if part.lesson:
            [path] = lesson_paths([part.lesson])
            lesson = read_lesson(path)
            notebook.metadata = lesson.metadata
            cells = _cells_of(part, path, lesson, timing)
        else:
            cells = [new_markdown_cell(f"# Break\n{timing} {part.opening}".strip())]
        title = cells[0].source.partition("\n")[0].removeprefix("# ")
        pieces = ", ".join(f"`{name}`" for name in map(_to_write, cells) if name)
        timetable.append(f"| {start} | {part.minutes} | {title} | {pieces} |")
        notebook.cells += cells
        elapsed += part.minutes

    opening = "\n\n".join([f"# {plan.title}", plan.opening.strip(), "\n".join(timetable)])
    notebook.cells = [new_markdown_cell(opening), *notebook.cells, new_markdown_cell(plan.closing.strip())]
    for number, cell in enumerate(notebook.cells, start=FIRST_ID):
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs = []
            cell.execution_count = None
    return notebook


def _cells_of(part: Part, path: Path, lesson: Any, timing: str) -> list[Any]:
    """Return a new opening, the cells that set the lesson up, and the chosen sections."""
    leave_out_answers(lesson)
    first, *others = arrange(lesson).cells
    title = first.source.partition("\n")[0]
    source = f"The sections keep the numbers that they have in [the whole lesson]({path.name})."
    opening = [f"{title}\n{timing} {part.opening.strip()}", source, *DIAGRAM.findall(first.source)]
    chosen = _chosen(part, others)
    _check_names(part, "piece", part.write, [name for name in map(piece_in, chosen) if name])
    return [new_markdown_cell("\n\n".join(opening)), *(_given_or_set(part, cell) for cell in chosen)]


def _to_write(cell: Any) -> str | None:
    """Return the name of the piece or the exercise that a cell holds."""
    return re.findall(r"^def (\w+)", cell.source, re.MULTILINE)[0] if is_exercise(cell) else piece_in(cell)


def _given_or_set(part: Part, cell: Any) -> Any:
    """Return the cell, or the solution to read if the cell is for a piece that nobody writes today."""
    name = piece_in(cell)
    if not name or name in part.write:
        return cell
    solution = find_piece(name).answer().partition("\n")[2]
    summary = f"<b>Today, <code>{name}</code> is given to you.</b> Click to read it."
    return new_markdown_cell(f"<details><summary>{summary}</summary>\n\n```python\n{solution}\n```\n\n</details>")


def _chosen(part: Part, cells: list[Any]) -> list[Any]:
    """Return the cells before the first section, and those of the part's sections."""
    chosen = []
    sections: list[str] = []
    subsections: list[str] = []
    in_section = in_subsection = True
    for cell in cells:
        heading = HEADING.match(cell.source) if cell.cell_type == "markdown" else None
        if heading and heading["level"] == "##":
            sections.append(heading["title"])
            in_section = heading["title"] in part.sections
            in_subsection = True
        elif heading and in_section:
            subsections.append(heading["title"])
            in_subsection = heading["title"] not in part.without and not heading["title"].endswith("(optional)")
        if in_section and in_subsection:
            chosen.append(cell)
    _check_names(part, "heading", part.sections, sections)
    _check_names(part, "heading", part.without, subsections)
    return chosen


def _check_names(part: Part, kind: str, named: list[str], present: list[str]) -> None:
    for name in named:
        if name not in present:
            choices = ", ".join(f'"{each}"' for each in present)
            raise InvalidInputError(
                f'The plan names "{name}", which is not a {kind} of lesson {part.lesson}. Choose from: {choices}.'
            )
