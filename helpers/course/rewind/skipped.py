"""Naming the cell to run first, when one of a lesson's cells fails and an earlier one has not run."""

import json
import re
from collections.abc import Collection

from ...paths import ROOT

LESSON_CELL = re.compile(r"cell-(\d+)")
EXERCISE = re.compile(r"^(@exercise\(|%%build )", re.MULTILINE)
MOST_NAMED = 3


def explain_skips(lesson: str, between: range, finished: Collection[int]) -> str:
    """Return advice that names the code cells in this range that have not finished, or "" if there are none."""
    skipped = [place for number, place in _code_cells(lesson).items() if number in between and number not in finished]
    if not skipped:
        return ""
    lines = [f"This cell may need {'a cell' if len(skipped) == 1 else 'cells'} above it that you have not run:"]
    lines += [f"  {place}" for place in skipped[-MOST_NAMED:]]
    if len(skipped) > MOST_NAMED:
        lines.append(f"  and {len(skipped) - MOST_NAMED} earlier")
    lines.append('Choose "Run All Above Selected Cell" in the Run menu, and then run this cell again.')
    return "\n".join(lines)


def _code_cells(lesson: str) -> dict[int, str]:
    """Return where each of a lesson's code cells is, by its number. Nothing depends on the exercises."""
    paths = sorted((ROOT / "lessons").glob(f"{lesson}_*.ipynb"), key=lambda path: len(path.name))  # copies come last
    places = {}
    heading = ""
    for cell in json.loads(paths[0].read_text(encoding="utf-8"))["cells"] if paths else ():
        source = "".join(cell["source"])
        first_line = source.partition("\n")[0]
        found = LESSON_CELL.fullmatch(cell.get("id", ""))
        if cell["cell_type"] == "markdown" and re.match(r"##? ", source):
            heading = first_line.lstrip("# ")
        elif cell["cell_type"] == "code" and found and not EXERCISE.search(source):
            places[int(found[1])] = f'in "{heading}", the cell that starts with: {first_line}'
    return places
