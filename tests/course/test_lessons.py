"""Every lesson and the demo, from a fresh process, with the real embedding model and the shipped recordings."""

import ast
import inspect
import json
import os
import re
import subprocess
import sys
from copy import deepcopy

import pytest

from helpers.course.building.pieces import find_piece, pieces_of
from helpers.course.cli.notebooks import arrange, is_exercise, lesson_paths, piece_in, read_lesson
from helpers.course.cli.record import run_notebook
from helpers.course.exercises.catalogue import exercises_of
from helpers.paths import ROOT

LESSONS = lesson_paths()
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.name[:2])


@pytest.fixture
def environment(database_url):
    """A request with no recording fails the test. It never reaches a model."""
    return {**os.environ, "MEMORY_DATABASE": database_url, "MEMORY_RECORDINGS": "replay-only", "PYTHONPATH": str(ROOT)}


def printed(notebook):
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
    return "".join("".join(output.get("text", "")) for output in outputs)


def stub_in(cell):
    [function] = ast.parse(cell.source).body  # nothing else, or a mistake in it could reach the rest of the lesson
    return function


def doubled(path):
    """The lesson with each code cell run twice. The second time, an exercise or a piece holds its solution."""
    notebook, cells = arrange(read_lesson(path)), []
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        again = deepcopy(cell)
        if is_exercise(cell):
            solution = inspect.getsource(exercises_of(path.name[:2])[stub_in(cell).name].solution)
            again.source = f'@exercise("{path.name[:2]}")\n{solution}'
        elif piece := piece_in(cell):
            again.source = find_piece(piece).answer()
        cells += [cell, again]
    notebook.cells = cells
    return notebook


def without_exercises(path):
    """The lesson less its exercises and pieces. They store nothing, and checking them takes much of its time."""
    notebook = arrange(read_lesson(path))
    notebook.cells = [cell for cell in notebook.cells if not is_exercise(cell) and not piece_in(cell)]
    return notebook


@pytest.mark.lessons
@each_lesson
def test_lesson_runs_with_every_cell_doubled_and_its_solutions_in_place_and_then_again(path, tmp_path, environment):
    notebook = run_notebook(doubled(path), tmp_path, environment)
    assert "restart the kernel and run the lesson from the top" not in printed(notebook)  # a snapshot has failed
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert "No recording matches" not in json.dumps(notebook)  # in a warning or a tool's error, where it does not raise

    checked = [cell for cell in notebook.cells if is_exercise(cell) or piece_in(cell)]
    verdicts = ["".join(out.get("data", {}).get("text/plain", "") for out in cell.outputs) for cell in checked]
    assert all("is not written yet" in verdict for verdict in verdicts[::2]), verdicts
    assert all("passes all" in verdict for verdict in verdicts[1::2]), verdicts
    assert len(list((tmp_path / ".progress").iterdir())) == len(exercises_of(path.name[:2])) + len(
        pieces_of(path.name[:2])
    )

    second_visit = run_notebook(without_exercises(path), tmp_path, environment)  # a new kernel, on what the first left
    assert "No recording matches" not in json.dumps(second_visit)
    assert "restart the kernel" not in printed(second_visit)


@each_lesson
def test_exercises_pass_the_solution_and_fail_the_stub_and_a_wrong_answer(path):
    exercises = exercises_of(path.name[:2])
    stubs = [stub_in(cell) for cell in read_lesson(path).cells if is_exercise(cell)]
    assert [stub.name for stub in stubs] == list(exercises)
    assert len(stubs) <= 3 and len(stubs) + len(pieces_of(path.name[:2])) >= 2

    for stub, exercise in zip(stubs, exercises.values(), strict=True):
        assert [ast.unparse(decorator) for decorator in stub.decorator_list] == [f"exercise('{path.name[:2]}')"]
        stub.decorator_list, namespace = [], {}
        exec(f"from __future__ import annotations\n{ast.unparse(stub)}", namespace)
        untouched = namespace[stub.name]
        assert list(inspect.signature(untouched).parameters) == list(inspect.signature(exercise.solution).parameters)
        assert untouched.__doc__ and exercise.hint and all(case.why for case in exercise.cases), stub.name

        assert not any(outcome.passed for outcome in exercise.check(untouched)), stub.name
        assert any(outcome.passed for outcome in exercise.check(exercise.wrong_answers[0])), "it must be plausible"
        for seed in range(3):
            for answer in exercise.wrong_answers:
                assert not all(outcome.passed for outcome in exercise.check(answer, seed)), answer.__name__
            for answer in [exercise.solution, *exercise.also_right]:
                assert [vars(outcome) for outcome in exercise.check(answer, seed) if not outcome.passed] == []


@each_lesson
def test_nothing_in_a_lesson_depends_on_its_exercises(path):
    cells = [cell for cell in read_lesson(path).cells if cell.cell_type == "code"]
    code = [cell.source for cell in cells if not is_exercise(cell) and not piece_in(cell)]
    nodes = [node for source in code for node in ast.walk(ast.parse(source.removeprefix("%%build ")))]
    names = {getattr(node, field, None) for node in nodes for field in ("id", "name", "asname")}
    assert not names & exercises_of(path.name[:2]).keys()


@each_lesson
def test_lesson_ends_with_questions_a_live_prompt_a_recap_sources_and_the_next_lesson(path):
    questions, live, recap = [cell.source for cell in read_lesson(path).cells if cell.source.startswith("## ")][-3:]
    assert questions.startswith("## Check your understanding") and questions.count("<details>") >= 3
    assert live.startswith("## Try it live") and recap.startswith("## Recap")
    cells = [cell.source for cell in read_lesson(path).cells]
    recap = "\n".join(cells[cells.index(recap) :])
    reading = recap.partition("### Read next\n")[2].partition("Next: [")[0]
    assert len(re.findall(r"^(?:[-*]|\d\.) ", reading, re.MULTILINE)) in (2, 3), "list two or three sources to read"
    for following in LESSONS[LESSONS.index(path) + 1 :][:1]:
        assert re.search(rf"Next: \[.+\]\({following.name}\)", recap)


@each_lesson
def test_cell_ids_and_frames_are_up_to_date(path):
    assert read_lesson(path) == arrange(read_lesson(path)), f"Run: python course.py record {path.name[:2]} --no-run"


@each_lesson
def test_lesson_is_saved_whole_and_clean(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not [out for cell in code for out in cell["outputs"] if out.get("name") == "stderr" or "ename" in out]
    assert not re.search(r"/(home|Users|tmp|root)/|[A-Z]:\\Users", printed(notebook))

    prose = "\n".join("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "markdown")
    assert re.search(r"About \d+ minutes", prose) and "## Recap" in prose and "](diagrams/" in prose
    links = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [link for link in links if not (path.parent / link).exists()] == []


@pytest.mark.lessons
def test_demo_holds_the_five_turns(environment):
    command = [sys.executable, "-X", "utf8", "-m", "helpers", "demo"]
    demo = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    assert demo.returncode == 0, demo.stderr
    turns = demo.stdout.split("you> ")[1:]
    calls = [re.findall(r"call \| (\w+)", turn) for turn in turns]
    answers = [turn.partition("agent> ")[2] for turn in turns]

    assert calls == [
        ["arxiv_search_candidates"],
        ["fetch_and_save_paper_to_kb_db"],
        [],
        ["summarize_and_store"],
        ["expand_summary"],
    ]
    assert "2310.08560" in answers[0] and 'arxiv_id="2310.08560"' in turns[1]
    assert "6 of 8 messages are now behind a summary" in turns[3]
    assert "Can you get me the paper MemGPT?" in answers[4]
    assert all(answer.startswith("[replayed]") for answer in answers) and "WARNING" not in demo.stdout


@pytest.mark.parametrize(
    ("diagram", "drawn", "said"),
    [
        ("09_derived.svg", "five weeks ahead", "five weeks ahead"),
        ("13_prototype.svg", "out of Ben’s reach", "he cannot read or change hers"),
    ],
)
def test_a_diagram_agrees_with_its_lesson(diagram, drawn, said):
    [path] = lesson_paths([diagram[:2]])
    assert drawn in (path.parent / "diagrams" / diagram).read_text(encoding="utf-8")
    assert any(said in cell.source for cell in read_lesson(path).cells)


@pytest.mark.lessons
def test_a_skipped_turn_is_named_and_explained_in_the_new_process_too(tmp_path, environment):
    notebook = without_exercises(*lesson_paths(["07"]))
    sources = [cell.source for cell in notebook.cells]
    skipped = next(n for n, source in enumerate(sources) if 'call_agent("Summarize the conversation' in source)
    failing = next(n for n, source in enumerate(sources) if "run_program(program)" in source)
    notebook.cells = [*notebook.cells[:skipped], notebook.cells[failing]]
    notebook.cells[-1].metadata["tags"] = ["raises-exception"]
    shown = json.dumps(run_notebook(notebook, tmp_path, environment).cells[-1].outputs)
    assert "No recording matches" in shown and "If you skipped" in shown
    assert "the cell that starts with: print(agent.call_agent(" in shown
