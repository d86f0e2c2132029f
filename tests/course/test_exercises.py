"""The exercise machinery: verdicts, help, progress, and answers that misbehave."""

import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import InvalidInputError
from helpers.course.cli.progress import progress
from helpers.course.exercises import Case, Exercise, exercise
from helpers.course.exercises.catalogue import find_exercise
from helpers.course.exercises.checking import same
from helpers.course.exercises.limits import AtLeast, AtMost
from helpers.course.exercises.progress import solved
from helpers.course.exercises.report import Report


@pytest.fixture(autouse=True)
def _own_exercises_and_progress(tmp_path, monkeypatch):
    monkeypatch.setattr("helpers.course.exercises.catalogue.FOLDER", Path(__file__).with_name("sample_exercises"))
    monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / "progress"))


def attempt(body):
    """Run the first sample exercise's cell, with this body."""
    notebook = {"exercise": exercise}
    exec(f'@exercise("00")\ndef tokens_sent(sizes):\n    {body}', notebook)
    return notebook["tokens_sent"]


RIGHT = "return sum(sum(sizes[: n + 1]) for n in range(len(sizes)))"


def test_a_wrong_answer_shows_input_expected_and_actual(capsys):
    attempt("return sum(sizes)")
    shown = capsys.readouterr().out
    assert "passes 2 of 24" in shown and "Input: sizes = [10, 20, 5]\n  Expected: 75\n  Actual: 35" in shown
    assert not solved()


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("raise NotImplementedError", "is not written yet"),
        ("pass", "Actual: None"),
        ("return 1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("import numpy; return numpy.array([1, 2])", "array([1, 2])"),
        ("while True: pass", "Does every loop end?"),
        ("while True:\n        try: sizes = sizes\n        except Exception: pass", "Does every loop end?"),
        ("f = lambda: f(); f()", "RecursionError"),
    ],
)
def test_no_answer_raises(body, shown, capsys, monkeypatch):
    monkeypatch.setattr("helpers.course.exercises.checking.MOST_STEPS", 20_000)
    tracer = sys.gettrace()
    attempt(body)
    assert shown in capsys.readouterr().out and sys.gettrace() is tracer and not solved()


def test_the_hint_and_then_the_solution_come_only_on_request(capsys):
    found, answer = find_exercise("00", "tokens_sent"), attempt("return 0")
    assert found.hint not in capsys.readouterr().out
    answer.hint()
    shown = capsys.readouterr().out
    assert found.hint in shown and "tokens_sent.solution()" in shown and "prompt += size" not in shown
    answer.solution()
    assert "prompt += size" in capsys.readouterr().out


def test_a_pass_is_remembered_and_the_function_can_still_be_called(capsys):
    assert attempt(RIGHT)([1, 1]) == 3
    attempt("return 0")  # experimenting afterwards takes nothing away
    progress()
    shown = capsys.readouterr().out
    assert "[x] tokens_sent" in shown and "\n1 of " in shown and "Next: FirstAgent.__init__, in lessons/00_" in shown


def test_progress_that_cannot_be_saved_is_reported(tmp_path, capsys):
    (tmp_path / "progress").write_text("a file is in the way")
    attempt(RIGHT)
    assert "Your progress was not saved" in capsys.readouterr().out


def test_a_mistaken_decorator_says_what_to_write():
    with pytest.raises(InvalidInputError, match="tokens_sent or newest"):
        exercise("00")(lambda sizes: 0)
    with pytest.raises(InvalidInputError, match="no exercises for lesson '99'"):
        exercise("99")(lambda sizes: 0)
    with pytest.raises(InvalidInputError, match="two digits in quotes"):
        exercise(6)


def first(items):
    return items.pop(0)


def test_an_answer_gets_copies_and_may_be_expected_to_raise():
    cases = [Case([1], expect=1), Case([], expect=IndexError), Case([], expect=KeyError), Case([1], expect=IndexError)]
    popping = Exercise(first, first, "", cases)
    for _ in range(2):
        assert [outcome.passed for outcome in popping.check(first)] == [True, True, False, False]


def test_the_report_escapes_everything_and_names_the_failing_line():
    def hostile(items):
        raise ValueError(items[0])

    tagged = Exercise(first, first, "", [Case(["<script>"], expect="<img>", why="<i>")])
    html = Report(tagged, tagged.check(hostile))._repr_html_()
    assert not any(tag in html for tag in ("<script>", "<img>", "<i>"))
    assert "ValueError: &lt;script&gt;" in html and "at: raise ValueError(items[0])" in html


def test_sameness_forgives_rounding_and_nothing_else():
    assert same([("a", 0.3)], (["a", np.float32(0.1) + 0.2],)) and same({"a": [1, 2]}, {"a": np.array([1, 2])})
    assert same(True, np.True_) and same({1, 2}, {2, 1})
    for expected, actual in [
        (1, True),
        (0.3, 0.31),
        ([1], [1, 2]),
        ({"a": 1}, {"a": 1, "b": 2}),
        (["a"], "a"),
        (0, None),
    ]:
        assert not same(expected, actual)


def test_a_decision_passes_within_its_limits_and_shows_the_students_figure():
    assert same({"found": AtLeast(8), "tokens": AtMost(1500)}, {"found": 8, "tokens": np.float32(1500)})
    assert not any(same(AtLeast(8), actual) for actual in (7.9, "9", None, float("nan")))
    assert not same(AtMost(1500), 1501)
    decision = Exercise(first, first, "", [Case([1234], expect=AtMost(1500))])
    assert "Expected: at most 1,500\n  Actual: 1234" in repr(Report(decision, decision.check(first)))


def numbers(random):
    return ([random.randrange(100) for _ in range(random.randrange(4))],)


def test_generated_cases_catch_an_answer_that_knows_only_the_fixed_ones():
    popping = Exercise(first, [first], "", [Case([1], expect=1)], generate=numbers)
    assert "passes all 21 checks" in repr(Report(popping, popping.check(first)))
    shown = repr(Report(popping, popping.check(lambda items: 1)))
    assert shown.count("✗ a random input") == 1 and "Input: items = []\n  Expected: raises IndexError" in shown


def test_the_seed_decides_the_generated_cases(monkeypatch):
    def drawn(seed=None):
        return [case.arguments for case in Exercise(first, first, "", [], generate=numbers).generated_cases(seed)]

    assert drawn() == drawn(0) != drawn(7)
    monkeypatch.setenv("MEMORY_SEED", "7")
    assert drawn() == drawn(7)
    with pytest.raises(InvalidInputError, match="must return a tuple"):
        Exercise(first, first, "", [], generate=lambda random: [1]).check(first)
