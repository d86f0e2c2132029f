"""The cell in which a student writes `my_agent`, and the checks of every piece."""

import ast
import inspect
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from helpers import InvalidInputError
from helpers.course.building import show_source, student_folder
from helpers.course.building.folder import draft, student_module
from helpers.course.building.magic import build, checks_of
from helpers.course.building.pieces import FILES, SOLUTION, find_piece, functions_in, pieces_of
from helpers.course.cli.notebooks import lesson_paths, piece_in, read_lesson
from helpers.course.exercises.progress import is_done

OFFLOAD = find_piece("offload")
MINE = OFFLOAD.answer().replace("page", "my_page")


@pytest.fixture(autouse=True)
def _own_agent(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / ".progress"))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "my_agent"]:
        del sys.modules[name]


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a cell as a notebook would, and return what it showed."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell.instance()
    shell.register_magic_function(build, "cell", "build")

    def run(cell):
        shell.run_cell(cell).raise_error()
        return capsys.readouterr().out

    yield run
    InteractiveShell.clear_instance()


def saved(name="context.py"):
    return (student_folder() / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("lesson", FILES)
def test_each_piece_has_checks_and_one_cell_with_its_frame(lesson):
    [path] = lesson_paths([lesson])
    cells = sorted(cell.source for cell in read_lesson(path).cells if piece_in(cell))
    assert cells and cells == sorted(piece.frame() for piece in pieces_of(lesson).values())
    assert checks_of(lesson).keys() == pieces_of(lesson).keys()


@pytest.mark.parametrize("piece", [p for n in FILES for p in pieces_of(n).values()], ids=lambda piece: piece.name)
def test_checks_pass_right_answers_and_fail_the_frame_and_wrong_ones(piece):
    checks = checks_of(piece.lesson)[piece.name]
    _, frame = draft(piece, functions_in(piece.frame().partition("\n")[2])[piece.name])
    assert checks.hint and checks.wrong_answers and all(case.why for case in checks.cases)
    assert all(isinstance(outcome.error, NotImplementedError) for outcome in checks.check(frame))
    for answer in checks.wrong_answers:
        assert not all(outcome.passed for outcome in checks.check(answer, seed=1)), inspect.getsource(answer)
    for answer in [checks.solution, *checks.also_right]:
        assert [vars(outcome) for outcome in checks.check(answer, seed=1) if not outcome.passed] == []


def test_an_untouched_frame_leaves_the_solution_in_use_and_says_so(run):
    shown = run(OFFLOAD.frame())
    assert "is not written yet" in shown and "uses the solution's offload" in shown
    assert saved() == (SOLUTION / "context.py").read_text(encoding="utf-8") and not is_done("06", "offload")
    assert run("print(offload('abc', 'log_1', 5))") == "abc\n"


def test_a_pass_is_saved_and_reaches_code_that_was_imported_before(run):
    imported_earlier = student_module("07").offload
    assert "Saved in my_agent/context.py" in run(MINE)
    assert "my_page" in saved() and is_done("06", "offload")
    assert "my_page" in imported_earlier.__code__.co_varnames
    assert "my_page" in show_source("my_agent/context.py", "offload").data


def test_a_method_reaches_objects_that_exist_already(run):
    agent = object.__new__(student_module("07").Agent)
    assert "passes all" in run(
        find_piece("Agent.remember").answer().replace("turn = ", "both = ").replace("(turn", "(both")
    )
    assert "both" in agent.remember.__code__.co_varnames
    assert "# <<<" not in functions_in(saved("agent.py"))["Agent.remember"]


@pytest.mark.parametrize(
    ("cell", "verdict"),
    [
        (OFFLOAD.frame(), "is not written yet"),
        (MINE.replace(">=", ">"), "checks."),
        (MINE + " +", "Python cannot read line"),
        (MINE + "\nprint(1)", "Only offload is saved"),
        (MINE.replace("def offload", "def other"), "must define offload"),
        (MINE.replace("size: int", "size: Whole"), "NameError"),
        (OFFLOAD.frame().replace("raise NotImplementedError", "while True: pass"), "Does every loop end?"),
    ],
    ids=["frame", "wrong", "syntax", "extra", "renamed", "annotation", "endless"],
)
def test_saved_work_outlives_a_cell_that_does_not_pass(run, cell, verdict):
    run(MINE)
    before = saved()
    shown = run(cell)
    assert verdict in shown and "the version that you saved earlier" in shown and saved() == before
    assert checks_of("06")["offload"].hint in run("offload.hint()")


def test_an_error_quotes_the_students_line_and_not_one_that_it_called(run):
    shown = run(find_piece("summarize_conversation").answer().replace("reply.content, thread_id", "older, thread_id"))
    assert "at: return write_summary(memory, older, thread_id, older)" in shown


def test_a_students_own_edits_and_files_are_kept(run):
    folder = student_folder("06")
    assert not (folder / "agent.py").exists()
    (folder / "notes.py").write_text("mine = 1\n", encoding="utf-8")
    (folder / "context.py").write_text(saved() + "\nLIMIT = 3  # añadido\n", encoding="utf-8")
    run(MINE)
    assert saved().endswith("LIMIT = 3  # añadido\n") and saved("notes.py") == "mine = 1\n"


def test_a_broken_file_or_a_wrong_name_is_explained():
    (student_folder() / "tables.py").write_text("def (", encoding="utf-8")
    with pytest.raises(InvalidInputError, match=r"line 1 of my_agent/tables\.py"):
        student_module("06")
    with pytest.raises(InvalidInputError, match=r"no piece called 'ofload'.*'offload'"):
        find_piece("ofload")
    with pytest.raises(InvalidInputError, match=r"has no function 'nothing'.*preview"):
        show_source("agent/prompt.py", "nothing")


def test_the_solution_imports_nothing_from_helpers():
    nodes = [node for path in SOLUTION.glob("*.py") for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports and not [line for line in imports if "helpers" in line]
