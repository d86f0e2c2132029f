"""`%%build NAME`: the cell in which a student writes one piece of `my_agent/`."""

import ast
from typing import Any

from ...errors import InvalidInputError
from ..exercises.progress import mark_done
from ..exercises.report import Report
from ..shell import current_shell, tell
from .definitions import functions_in
from .folder import is_own, keep_copy, read, save, student_folder, would_lose_edits
from .packages import find, refresh, student_module
from .pieces import FILES, Piece, find_piece, pieces_of, without_marks
from .trial import checks_of, try_piece
from .upgrade import upgrade_folder

REPLACE = "--replace"


def load_ipython_extension(shell: Any) -> None:
    """Turn on `%%build`, and from now on notice when a file of `my_agent/` changes."""
    shell.register_magic_function(build, "cell", "build")
    shell.events.register("pre_run_cell", _follow_files)  # IPython keeps one of each function


def prepare(lesson: str) -> None:
    """Bring the student's folder up to date, import it, and give each piece its `hint()` and `solution()`."""
    student_folder(lesson)
    for note in upgrade_folder():
        tell(note)
    student_module(lesson)
    refresh()
    for number in (number for number in FILES if number <= lesson):
        for piece in pieces_of(number).values():
            if function := find(vars(student_module(number)), piece.name):
                _add_help(function, piece)


def build(line: str, cell: str) -> None:
    """Check the function in this cell, and save it in my_agent/ if it passes. A wrong answer raises nothing."""
    from IPython.display import display

    words = line.split()
    piece = find_piece(" ".join(word for word in words if word != REPLACE))
    if not hasattr(find(vars(student_module(piece.lesson)), piece.name), "hint"):
        prepare(piece.lesson)
    if piece.name not in functions_in(read(piece.file)):
        raise InvalidInputError(f"my_agent/{piece.file} has no {piece.name}. Run the lesson from the top to get it.")
    first = piece.name.partition(".")[0]
    current_shell().user_ns[first] = getattr(student_module(piece.lesson), first)

    checks = checks_of(piece.lesson)[piece.name]
    try:
        function = _function_in(cell, piece)
        report = Report(checks, try_piece(piece, checks, function))
    except Exception as error:  # the `def` line itself can raise anything, through a default or an annotation
        print(f"Nothing was checked. {_explain(error)}\nStuck? Run {piece.name}.hint() in a new cell.")
    else:
        display(report)
        if report.passed:
            _save(piece, function, REPLACE in words)
            mark_done(piece.lesson, piece.name)
            return
    kept = "the version that you saved earlier" if is_own(piece) else f"the solution's {piece.name}"
    print(f"my_agent/{piece.file} uses {kept} until this cell passes.")


def _save(piece: Piece, function: str, replace: bool) -> None:
    if would_lose_edits(piece, function):
        if not replace:
            print(
                f"Not saved: my_agent/{piece.file} has another {piece.name}, which you may have edited by hand. "
                "It is kept, and your agent runs it.\n"
                f"To save this cell's instead, change the first line to: %%build {piece.name} {REPLACE}"
            )
            return
        print(f"The version that you edited by hand is in {keep_copy(piece.file)}.")
    save(piece, function)
    refresh()
    print(f"Saved in my_agent/{piece.file}. Your agent now runs your {piece.name}.")


def _add_help(function: Any, piece: Piece) -> None:
    def hint() -> None:
        print(f"{checks_of(piece.lesson)[piece.name].hint}\n\nStill stuck? Run {piece.name}.solution()")

    function.hint = hint
    function.solution = lambda: print(piece.answer())


def _follow_files(cell: Any) -> None:
    try:
        notes = refresh()
    except Exception as error:  # the student's file can raise anything, and their cell must still run
        notes = [f"This notebook still runs the earlier code of my_agent/. {_explain(error)}"]
    for note in notes:
        tell(note)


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
