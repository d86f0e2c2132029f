"""Taking out of a notebook what an instructor would not want to hand out: answers, and tracebacks."""

import ast
import re
from typing import Any

from ...building.pieces import find_piece
from ...rewind.skipped import LESSON_CELL
from ..notebooks import is_exercise, piece_in

NOT_WRITTEN = "is not written yet"


def leave_out_answers(notebook: Any) -> list[str]:
    """Remove added cells, the answers to exercises, printed solutions and tracebacks, and return a note on each."""
    notes = []
    has_ids = any(LESSON_CELL.fullmatch(cell.get("id", "")) for cell in notebook.cells)
    for cell in list(notebook.cells):
        if has_ids and not LESSON_CELL.fullmatch(cell.get("id", "")):
            notes += ["a cell that you added"] if cell.source.strip() else []
            notebook.cells.remove(cell)
        elif is_exercise(cell) or piece_in(cell):
            notes += _clear_answer(cell)
        elif cell.cell_type == "code" and ".solution()" in cell.source:
            notes.append("a cell that prints a solution")
            notebook.cells.remove(cell)
        elif cell.cell_type == "code":
            notes += [f"a traceback ({output.ename})" for output in cell.outputs if output.output_type == "error"]
            cell.outputs = [output for output in cell.outputs if output.output_type != "error"]
    return notes


def _clear_answer(cell: Any) -> list[str]:
    """Give an exercise its stub back, or a piece its frame, and return a note if that took anything out."""
    piece = piece_in(cell)
    blank = find_piece(piece).frame() if piece else _stub(cell.source)
    if cell.source.strip() == blank and (not cell.outputs or NOT_WRITTEN in str(cell.outputs)):
        return []
    name = re.search(r"def\s+(\w+)", cell.source)
    cell.source = blank
    cell.outputs = []
    return [f"your answer to {name[1] if name else 'an exercise'}"]


def _stub(source: str) -> str:
    """Return an exercise's decorator, signature and docstring, with no body."""
    lines = source.splitlines()
    try:
        function = next(node for node in ast.parse(source).body if getattr(node, "decorator_list", None))
    except (SyntaxError, StopIteration):
        kept = re.findall(r"^@exercise\(.*\n(?:def .*)?", source, re.MULTILINE)[:1]
    else:
        assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        first = function.body[0]
        end = first.end_lineno if ast.get_docstring(function) else first.lineno - 1
        kept = lines[function.decorator_list[0].lineno - 1 : end]
    return "\n".join([*kept, "    raise NotImplementedError"])
