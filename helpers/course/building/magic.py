"""`%%build NAME`: the cell in which a student writes one piece of `my_agent/`."""

import ast
from dataclasses import fields

from ...errors import InvalidInputError
from ..exercises.catalogue import lesson_module
from ..exercises.checking import Exercise
from ..exercises.progress import mark_done
from ..exercises.report import Report
from .folder import draft, find, is_own, save, student_module
from .pieces import Piece, find_piece, functions_in, without_marks


class Checks(Exercise):
    """The checks of a piece. A method's name includes its class."""

    @property
    def name(self) -> str:
        return self.solution.__qualname__


def checks_of(lesson: str) -> dict[str, Exercise]:
    """Return the checks of a lesson's pieces by name. They are the list `PIECES` in its file of exercises."""
    listed = getattr(lesson_module(lesson), "PIECES", ())
    checks = [Checks(**{field.name: getattr(each, field.name) for field in fields(each)}) for each in listed]
    return {each.name: each for each in checks}


def build(line: str, cell: str) -> None:
    """Check the function in this cell, and save it in my_agent/ if it passes. A wrong answer raises nothing."""
    from IPython import get_ipython
    from IPython.display import display

    piece = find_piece(line.strip())
    checks = checks_of(piece.lesson)[piece.name]
    names = vars(student_module(piece.lesson))
    function = find(names, piece.name)
    if function:
        function.hint = lambda: print(f"{checks.hint}\n\nStill stuck? Run {piece.name}.solution()")
        function.solution = lambda: print(piece.answer())
        first = piece.name.partition(".")[0]
        get_ipython().user_ns[first] = names[first]

    try:
        source, answer = draft(piece, _function_in(cell, piece))
    except Exception as error:  # the `def` line itself can raise anything, through a default or an annotation
        print(f"Nothing was checked. {_explain(error)}\nStuck? Run {piece.name}.hint() in a new cell.")
    else:
        report = Report(checks, checks.check(answer))
        display(report)
        if report.passed:
            save(piece, source)
            mark_done(piece.lesson, piece.name)
            print(f"Saved in my_agent/{piece.file}. Your agent now runs your {piece.name}.")
            return
    kept = "the version that you saved earlier" if is_own(piece) else f"the solution's {piece.name}"
    print(f"my_agent/{piece.file} uses {kept} until this cell passes.")


def _function_in(cell: str, piece: Piece) -> str:
    """Return the source of the cell's one function. Anything beside it would be lost, so that is refused."""
    cell = "\n" + cell  # for the line with %%build, so that line numbers match the editor's
    body = ast.parse(cell, "<cell>").body
    compile(cell, "<cell>", "exec")  # finds what parsing does not, such as a `return` outside the function
    functions = functions_in(cell)
    if piece.name not in functions:
        raise InvalidInputError(f"This cell must define {piece.name}. Keep the first lines as the lesson gave them.")
    if len(body) > 1 or (isinstance(body[0], ast.ClassDef) and len(body[0].body) > 1):
        raise InvalidInputError(f"Only {piece.name} is saved. Put imports and helpers in it, and tests in a new cell.")
    return without_marks(functions[piece.name])


def _explain(error: Exception) -> str:
    if isinstance(error, SyntaxError) and error.filename == "<cell>":
        return f"Python cannot read line {error.lineno}: {error.msg}.\n    {(error.text or '').strip()}"
    if isinstance(error, IndentationError):
        return "Indent the method's `def` by four spaces, as the rest of its class is."
    return str(error) if isinstance(error, InvalidInputError) else f"{type(error).__name__}: {error}"
