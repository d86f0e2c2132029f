"""A folder that the first release wrote, under today's solution and under one that has changed much more."""

import json
import shutil
from pathlib import Path

import pytest

from helpers.course.building import folder, pieces, trial, upgrade
from helpers.course.building.definitions import fingerprints, functions_in, join, split
from helpers.course.building.magic import prepare
from helpers.course.building.packages import student_module
from helpers.course.building.pieces import FILES, SOLUTION, pieces_of
from helpers.course.cli.progress import progress
from helpers.course.exercises.catalogue import exercises_of, lessons_with_exercises
from tests.support.files import write

SAMPLE = json.loads((Path(__file__).parent / "samples" / "0.1.0.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def _used_folder():
    for name, text in SAMPLE["files"].items():
        write(name, text)


@pytest.fixture
def change(monkeypatch, tmp_path):
    """`change(file, old, new)` edits a copy of the solution, which the course then uses."""
    copy = shutil.copytree(SOLUTION, tmp_path / "solution")
    for module in (folder, pieces, trial, upgrade):
        monkeypatch.setattr(module, "SOLUTION", copy)

    def change(file, old, new):
        source = (copy / file).read_text(encoding="utf-8") if old else ""
        assert old in source
        (copy / file).write_text(source.replace(old, new), encoding="utf-8")

    return change


def mine(name):
    return Path("my_agent", name).read_text(encoding="utf-8")


def assert_own_work_is_whole():
    for name, cell in SAMPLE["cells"].items():
        file = next(FILES[lesson] for lesson in FILES if name in pieces_of(lesson))
        assert functions_in(mine(file))[name] == functions_in(SAMPLE["files"][f"my_agent/{file}"])[name], cell
    assert "# añadido a mano" in mine("context.py") and student_module("04").MIN_SCORE == 0.3
    assert hasattr(student_module("05").Toolbox, "count") and mine("notes.py") == SAMPLE["files"]["my_agent/notes.py"]


def test_the_folder_works_with_todays_solution_and_keeps_the_students_work(capsys):
    prepare(max(FILES))
    assert "a new StoreManager.add" in capsys.readouterr().out
    assert_own_work_is_whole()
    for name in ("__main__.py", "tables.py", "local_store.py"):
        assert mine(name) == (SOLUTION / name).read_text(encoding="utf-8")
    for path in SOLUTION.glob("*.py"):
        assert (
            fingerprints(split(path.read_text(encoding="utf-8"))).keys() <= fingerprints(split(mine(path.name))).keys()
        )


def test_an_old_cell_does_not_overwrite_an_old_edit(run):
    assert "It is kept" in run(SAMPLE["cells"]["offload"]) and "# añadido a mano" in mine("context.py")
    assert "Saved in" in run(SAMPLE["cells"]["fetch_rows"])


def test_progress_is_kept_when_an_exercise_moves_or_goes(capsys):
    Path(".progress/04-chunk").rename(".progress/09-chunk")
    Path(".progress/02-since_dropped").touch()
    progress()
    shown = capsys.readouterr().out
    assert all(f"[x] {name}" in shown for name in SAMPLE["cells"]) and "course: since_dropped" in shown
    names = [name for lesson in lessons_with_exercises() for name in [*pieces_of(lesson), *exercises_of(lesson)]]
    assert len(names) == len(set(names)), "progress is kept by name, so two exercises cannot share one"


def test_new_files_functions_methods_and_given_code_arrive(change, capsys):
    change("dates.py", "", "def today():\n    return 'Monday'\n")
    change("context.py", "import math\n", "import math\n\nfrom .dates import today\n")
    change("context.py", "def transcript(", "def dated(text):\n    return f'{today()} {text}'\n\n\ndef transcript(")
    change("context.py", "len(text) / 4", "len(text) / 2")
    change("toolbox.py", "    def retrieve(", "    def names(self):\n        return []\n\n    def retrieve(")
    prepare("07")
    assert student_module("06").dated("a") == "Monday a" and student_module("06").count_tokens("abcd") == 2
    assert hasattr(student_module("05").Toolbox, "names")
    assert_own_work_is_whole()
    assert "Your own code is kept, and the earlier file is in my_agent/.earlier/context_1.py" in capsys.readouterr().out
    assert mine(".earlier/context_1.py") == SAMPLE["files"]["my_agent/context.py"]

    before = mine("context.py")
    prepare("07")
    assert "context.py" not in capsys.readouterr().out and mine("context.py") == before
    change("context.py", "len(text) / 2", "len(text) / 3")  # and once more, from the folder's own record
    prepare("07")
    assert student_module("06").count_tokens("abcdef") == 2


def test_what_both_changed_stays_the_students_and_they_are_told(change, capsys):
    change("memory.py", "MIN_SCORE = 0.25", "MIN_SCORE = 0.2")
    change("context.py", "end = offset + size", "end = size + offset")
    prepare("07")
    assert_own_work_is_whole()
    told = capsys.readouterr().out
    assert "a new MIN_SCORE, and my_agent/memory.py keeps yours" in told and "a new StoreManager.add" in told
    assert "a new offload" not in told  # theirs still passes its checks, and their `add` does not
    prepare("07")
    told = capsys.readouterr().out
    assert "MIN_SCORE" not in told and "a new StoreManager.add" in told

    write("my_agent/context.py", mine("context.py").partition("def offload")[0])
    prepare("07")
    assert "end = size + offset" in mine("context.py") and "offload" not in capsys.readouterr().out


def test_what_the_course_drops_goes_unless_the_students_code_uses_it(change):
    change("context.py", "LABEL = 80  # how many characters of a summary go in the window\n", "")
    change("context.py", "from textwrap import shorten\n", "")
    change("context.py", "shorten(hit.text, LABEL)", "hit.text")
    change("memory.py", "import re\n", "")
    prepare("07")
    assert "LABEL = 80" in mine("context.py") and "shorten" not in mine("context.py")
    assert student_module("04").chunk("Ice. Salt.", 4) == ["Ice.", "Salt."]


def test_a_solved_piece_that_the_course_drops_stays(change, capsys):
    change("connection.py", "def fetch_rows(", "def read_rows(")
    prepare("07")
    assert "my_result" in mine("connection.py") and "no longer uses fetch_rows" in capsys.readouterr().out


def test_a_file_of_the_students_with_the_name_of_a_new_one_loses_nothing(change):
    change("notes.py", "", "def note():\n    return 1\n")
    prepare("07")
    assert "MY_LABEL = 2 * LABEL" in mine("notes.py") and "def note" in mine("notes.py")


def test_a_file_that_cannot_be_read_or_combined_is_left_alone(change, capsys):
    change("toolbox.py", "    def retrieve(", "    def names(self):\n        return []\n\n    def retrieve(")
    with_tabs = mine("toolbox.py").replace("    ", "\t")
    write("my_agent/toolbox.py", with_tabs)
    write("my_agent/agent.py", "def (")
    prepare("04")
    assert "cannot be combined" in capsys.readouterr().out
    assert (mine("toolbox.py"), mine("agent.py")) == (with_tabs, "def (")


def test_splitting_a_module_loses_no_line():
    source = (
        '#!x\n"""Doc."""\na = 1; b = 2\n\n# c\n@d\nclass E:\n    # f\n    g: int\n\n    # h\nclass I: ...\na = 3\n# j\n'
    )
    assert join(split(source)) == source and {"a", "a (2)", "E.g", "I"} <= fingerprints(split(source)).keys()
