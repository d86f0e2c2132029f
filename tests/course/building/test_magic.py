"""The cell in which a student writes `my_agent`, and the checks of every piece."""

import ast
import inspect
import tomllib

import pytest

from helpers import HelpersError, InvalidInputError
from helpers.course.building import run_program, show_source, student_folder
from helpers.course.building.definitions import functions_in
from helpers.course.building.packages import student_module
from helpers.course.building.pieces import FILES, SOLUTION, find_piece, pieces_of
from helpers.course.building.trial import checks_of, try_piece
from helpers.course.cli.notebooks import lesson_paths, piece_in, read_lesson
from helpers.course.exercises.progress import solved
from helpers.course.models.mismatch import NoRecordingError
from helpers.paths import ROOT

OFFLOAD = find_piece("offload")
MINE = OFFLOAD.answer().replace("page", "my_page")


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
    frame = functions_in(piece.frame().partition("\n")[2])[piece.name]
    assert checks.hint and checks.wrong_answers and all(case.why for case in checks.cases)
    assert all(isinstance(outcome.error, NotImplementedError) for outcome in try_piece(piece, checks, frame))
    for answer in checks.wrong_answers:
        assert not all(outcome.passed for outcome in checks.check(answer, seed=1)), inspect.getsource(answer)
    for answer in [checks.solution, *checks.also_right]:
        assert [vars(outcome) for outcome in checks.check(answer, seed=1) if not outcome.passed] == []


def test_an_untouched_frame_leaves_the_solution_in_use_and_says_so(run):
    shown = run(OFFLOAD.frame())
    assert "is not written yet" in shown and "uses the solution's offload" in shown
    assert saved() == (SOLUTION / "context.py").read_text(encoding="utf-8") and not solved()
    assert run("print(offload('abc', 'log_1', 5))") == "abc\n"


def test_a_pass_is_saved_and_reaches_code_that_was_imported_before(run):
    imported_earlier = student_module("07").offload
    assert "Saved in my_agent/context.py" in run(MINE)
    assert "my_page" in saved() and solved() == {"offload"}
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


def edit(name, old, new):
    assert old in saved(name)
    (student_folder() / name).write_text(saved(name).replace(old, new), encoding="utf-8")


@pytest.mark.parametrize("solved_first", [True, False])
def test_an_edit_by_hand_outlives_the_cell_until_the_student_says_otherwise(run, restart, solved_first):
    if solved_first:
        run(MINE)
    edit("context.py", "    end = offset + size", "    end = offset + size  # by hand")
    restart()
    assert "It is kept" in run(MINE) and "# by hand" in saved() and "offload" in solved()
    assert "my_agent/.earlier/context_1.py" in run(MINE.replace("%%build offload", "%%build offload --replace"))
    assert "# by hand" not in saved() and "# by hand" in saved(".earlier/context_1.py")
    assert "Saved in" in run(MINE.replace("my_page", "part")) and "my_page" not in saved()


@pytest.mark.parametrize(
    ("piece", "file", "old", "new"),
    [
        ("Agent.fit_window", "context.py", "COMPACT_AT = 80", "COMPACT_AT = 60"),
        ("MemoryManager.write_entity", "memory.py", "MAX_NOTES = 3", "MAX_NOTES = 3\nMAX_NOTES = 5"),
        ("MemoryManager.extract_entities", "memory.py", "Ines moved to Lima.", "Ines flew to Lima."),
        ("calculate_context_usage", "context.py", "len(text) / 4", "len(text) / 3"),
    ],
)
def test_a_right_answer_passes_whatever_else_the_student_changed(run, piece, file, old, new):
    edit(file, old, new)
    assert "passes all" in run(find_piece(piece).answer()) and new in saved(file)


def test_a_piece_can_use_a_method_an_attribute_and_a_module_that_the_student_added(run):
    (student_folder() / "floors.py").write_text("def at_least(score, floor):\n    return score >= floor\n")
    method = "    def is_good(self, hit):\n        return at_least(hit.score, self.floor)\n\n"
    edit("memory.py", "    def ask(", f"{method}    def ask(")
    edit("memory.py", "self.model = model", "self.model = model\n        self.floor = MIN_SCORE")
    edit("memory.py", "import json\n", "import json\nfrom .floors import at_least\n")
    cell = find_piece("MemoryManager.read_knowledge_base").answer()
    assert "passes all" in run(cell.replace("hit.score >= MIN_SCORE", "self.is_good(hit)"))
    assert "passes all" not in run(cell.replace("hit.score >= MIN_SCORE", "not self.is_good(hit)"))


def test_a_file_that_changes_under_a_running_notebook_takes_effect_or_asks_for_a_restart(run):
    student_module("07")
    run("from my_agent.context import offload, count_tokens")
    edit("context.py", "math.ceil(len(text) / 4)", "twice(LABEL)\n\n\ndef twice(n):\n    return 2 * n")
    assert run("print(count_tokens('a'))").endswith("now runs the new code.\n160\n")
    edit("context.py", "LABEL = 80", "LABEL = 40")
    assert "restart the kernel" in run("pass") and run("pass") == ""
    edit("context.py", "LABEL = 40", "LABEL = (")
    assert "of my_agent/context.py" in run("pass")


def test_a_syntax_error_in_the_file_of_a_running_lesson_names_the_file(run):
    cell = find_piece("Agent.remember").answer()
    run(cell)
    edit("agent.py", "def use_tool(", "def use_tool((")
    for action in (lambda: run(cell), lambda: show_source("my_agent/agent.py", "Agent.compact")):
        with pytest.raises(InvalidInputError, match=r"line \d+ of my_agent/agent\.py"):
            action()


def test_a_hint_is_there_before_its_cell_has_run(run):
    run("from helpers.course.building import start_build; start_build('04'); from my_agent.memory import chunk")
    assert checks_of("04")["chunk"].hint in run("chunk.hint()")
    assert "def write_entity" in run("MemoryManager.write_entity.solution()")


def test_a_piece_can_be_the_first_cell_after_a_restart(shell, capsys):
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"]["build"]["targets"]
    [startup] = [file for file, to in wheel["wheel"]["shared-data"].items() if to.startswith("etc/ipython/startup/")]
    shell.safe_execfile(ROOT / startup, shell.user_ns, raise_exceptions=True)
    shell.run_cell(MINE).raise_error()
    assert "Saved in my_agent/context.py" in capsys.readouterr().out


def test_a_new_process_passes_on_its_whole_error():
    assert run_program("print('añadido')") == "añadido\n"
    with pytest.raises(NoRecordingError, match=r"^No recording matches this\.\nGo back\.\nOr get a model\.$"):
        run_program(r"raise ValueError('No recording' ' matches this.\nGo back.\nOr get a model.')")
    with pytest.raises(HelpersError, match="ZeroDivisionError"):
        run_program("1 / 0")
