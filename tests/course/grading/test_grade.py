"""The commands `grade` and `assignment`, on a small stand-in for the real assignments."""

import csv
from pathlib import Path

import openpyxl
import psutil
import pytest
from typer.testing import CliRunner

from helpers import InvalidInputError
from helpers.course.cli import checkout, main
from helpers.course.grading import running
from tests.support.files import write

CHECKS = '''
import importlib, os

def test_first():
    """It can be imported."""
    importlib.import_module("my_agent.{name}")

def test_second():
    """It doubles the seed."""
    seed = int(os.environ["MEMORY_SEED"])
    assert importlib.import_module("my_agent.{name}").double(seed) == 2 * seed, f"Wrong for {{seed}}."
'''
RIGHT = "from .given import TWO\ndef double(n): return TWO * n"


@pytest.fixture(autouse=True)
def _small_course(tmp_path, monkeypatch):
    monkeypatch.setattr(checkout, "ROOT", tmp_path / "course")
    write("course/course.py", "")
    write("course/lessons/solutions/my_agent/__init__.py", "")
    write("course/lessons/solutions/my_agent/given.py", "TWO = 2")
    write("course/lessons/assignments/checking.py", "")
    for name in ("erasing", "hybrid"):
        write(f"course/lessons/assignments/{name}/checks.py", CHECKS.format(name=name))
        write(f"course/lessons/assignments/{name}/starter.py", "def double(n): raise NotImplementedError")


def run(*arguments):
    return CliRunner().invoke(main.app, arguments, catch_exceptions=False)


def grade(*options):
    run("grade", "class", "--only", "erasing", "--only", "hybrid", "--seed", "21", *options)
    with open("grades/grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def doing(statement):
    return f"import os, subprocess, sys, threading, time, pytest\ndef double(n):\n    {statement}\n    return 2 * n"


def test_a_hang_that_prints_costs_only_the_unfinished_checks_of_its_own_assignment(capfd):
    write("class/ana/my_agent/erasing.py", doing("while True: print('again' * 100)"))
    write("class/ana/my_agent/hybrid.py", RIGHT)
    row = grade("--time-limit", "5")["ana"]
    assert (row["erasing"], row["hybrid"], row["seed"]) == ("50", "100", "21")
    assert row["notes"] == "Stopped at the time limit of 5 seconds. It was in erasing.py, line 3."
    assert "again" not in capfd.readouterr().out


def test_a_hang_costs_one_check_and_is_placed_in_the_students_own_code():
    given = "import time\nTWO = 2\ndef wait(): time.sleep(60)"
    write("course/lessons/solutions/my_agent/given.py", given)
    hangs = "def test_hang():\n    importlib.import_module('my_agent.erasing').hang()\n\ndef test_first"
    write(
        "course/lessons/assignments/erasing/checks.py", CHECKS.format(name="erasing").replace("def test_first", hangs)
    )
    write("class/ana/my_agent/given.py", given)
    write("class/ana/my_agent/erasing.py", f"{RIGHT}\nfrom .given import wait\ndef hang(): wait()")
    row = grade("--time-limit", "2")["ana"]
    assert row["erasing"] == "67" and "It was in erasing.py, line 4." in row["notes"]


def test_a_submission_that_misbehaves_costs_only_its_own_marks(monkeypatch):
    monkeypatch.setattr(running, "MAX_MEMORY", 150_000_000)
    answers = {
        "a crash": (doing("os._exit(0)"), "50", "ended before the checks did"),
        "an exit": ("import sys; sys.exit(0)", "0", "SystemExit"),
        "a skip": (doing("pytest.skip('later')"), "50", "Raised in erasing.py, line 3"),
        "a typo": ("def double(n)", "0", "SyntaxError"),
        "borrowed": (doing("import helpers.text"), "50", "may import nothing from helpers"),
        "greedy": (doing("hoard = b'x' * 160_000_000; time.sleep(30)"), "50", "GB of memory"),
        "own conftest": ("def double(n): return 0", "50", "Wrong for 21."),
        "right": (RIGHT, "100", "[pass] It doubles the seed."),
    }
    for student, (code, _, _) in answers.items():
        write(f"class/{student}/my_agent/erasing.py", code)
    for place in ("conftest.py", "my_agent/conftest.py"):
        write(f"class/own conftest/{place}", "def pytest_pyfunc_call(): return True")
    write("class/damaged.zip", "")
    rows = grade()
    for student, (_, mark, told) in answers.items():
        assert rows[student]["erasing"] == mark, student
        assert told in Path("grades", rows[student]["feedback"]).read_text(encoding="utf-8"), student
    assert rows["damaged"]["erasing"] == "0" and "cannot be read" in rows["damaged"]["notes"]
    assert "Python cannot read erasing.py, line 1" in rows["a typo"]["notes"]
    assert "nothing from helpers. It was in erasing.py, line 3." in rows["borrowed"]["notes"]
    assert rows["right"]["notes"] == "There is no my_agent/hybrid.py."


def test_code_runs_on_a_copy_with_no_key_and_leaves_nothing_running(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    steps = [
        "assert 'OPENAI_API_KEY' not in os.environ",
        "os.remove(__file__)",
        "threading.Thread(target=time.sleep, args=[60]).start()",
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'], start_new_session=True)",
        f"print(child.pid, file=open({str(tmp_path / 'pid')!r}, 'w'), flush=True)",
    ]
    write("class/ana/my_agent/erasing.py", doing("; ".join(steps)))
    assert grade()["ana"]["erasing"] == "100"
    assert [path.name for path in Path("class/ana/my_agent").iterdir()] == ["erasing.py"]
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_names_stay_text():
    plain = ["Núñez, José", "O'Neil; Mary", "李雷", "May Lee", "s1234567"]
    convertible = ["=1+1", "+44", "-2", "@SUM(A1)", " =A1", "007", "1e5", "TRUE", "March 3", "#NAME"]
    for name in plain + convertible:
        write(f"class/{name}/my_agent/other.py", "")
    rows = grade()
    assert set(rows) == {*plain, *(f"'{name}" for name in convertible)}
    assert Path("grades/grades.csv").read_bytes().startswith(b'\xef\xbb\xbf"student","erasing"')
    assert len(list(Path("grades/feedback").iterdir())) == len(rows)
    cells = openpyxl.load_workbook("grades/grades.xlsx").active["A"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} == {(name, "s") for name in plain + convertible}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["absent"], "There is no absent"),
        (["empty"], "is empty"),
        (["notes.txt"], "as a folder or a zip file"),
        (["class/ana"], "one student's work"),
        (["class", "--only", "erase"], "Choose from: erasing"),
        (["class", "--out", "class/marks"], "among the submissions"),
        (["class", "--out", "course"], "is not empty"),
        (["class", "--out", "notes.txt"], "Cannot write to"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, reason):
    write("class/ana/my_agent/erasing.py", RIGHT)
    write("notes.txt", "")
    Path("empty").mkdir()
    with pytest.raises(InvalidInputError, match=reason):
        run("grade", *arguments)


def test_the_graders_own_my_agent_is_not_the_one_that_is_marked(tmp_path, monkeypatch):
    write("checkout/my_agent/__init__.py", "")  # as doing lesson 01 leaves it, in a folder that Python searches
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "checkout"))
    monkeypatch.setattr(running, "INHERITED", (*running.INHERITED, "PYTHONPATH"))
    write("class/ana/my_agent/erasing.py", RIGHT)
    run("grade", "class", "--only", "erasing")
    with next(Path("grades").glob("*.csv")).open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert float(row["erasing"]) == 100


def test_a_student_gets_the_starter_once_and_then_the_checks(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / "progress"))
    answer = Path("my_agent/erasing.py")
    assert "Write your answer" in run("assignment", "erasing").stdout and "NotImplemented" in answer.read_text()
    answer.write_text("def double(n): return 0")
    checked = run("assignment", "erasing", "--seed", "4")
    assert checked.exit_code == 1 and "erasing: 50 of 100" in checked.stdout and "Wrong for 4." in checked.stdout
    assert answer.read_text() == "def double(n): return 0"
