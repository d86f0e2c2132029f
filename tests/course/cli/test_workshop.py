"""The workshop's notebook: how it is put together, and that the course's own plan replays."""

import ast
import builtins
import json
import os
import re
from copy import deepcopy
from itertools import pairwise

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from helpers import InvalidInputError
from helpers.course.cli import workshop as command
from helpers.course.cli.notebooks import piece_in, read_lesson
from helpers.course.cli.record import run_notebook
from helpers.course.cli.workshop import notebook as making
from helpers.course.cli.workshop.plan import read_plan
from helpers.paths import ROOT

LESSONS = ROOT / "lessons"
PLAN = """
title = "A talk"
opening = "Welcome."
closing = "Goodbye."
[[parts]]
minutes = 65
[[parts]]
lesson = "04"
minutes = 20
opening = "We skipped the stores."
sections = ["Kept"]
without = ["Left out"]
write = ["chunk"]
"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    """`make(plan)` runs the command on one small lesson, and returns the notebook that it wrote."""
    cells = [
        new_markdown_cell("# 04 · Small\n**About 60 minutes.**\n\n![A picture](diagrams/a.svg)"),
        new_code_cell("set_up()", outputs=[new_output("stream", text="old")], execution_count=1),
        new_markdown_cell("## 1. Skipped\n### Inside it"),
        new_code_cell("skipped()"),
        new_markdown_cell("## 2. Kept"),
        new_code_cell("## a comment"),
        new_markdown_cell("### Left out"),
        new_code_cell("left_out()"),
        new_markdown_cell("### Plans (optional)"),
        new_code_cell("optional()"),
        new_markdown_cell("### Build: chunks"),
        new_code_cell("%%build chunk\ndef chunk(text): return my_answer"),
        new_markdown_cell("## Recap"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "04_small.ipynb")
    monkeypatch.setattr(making, "lesson_paths", lambda numbers: [tmp_path / "04_small.ipynb"])
    monkeypatch.setattr(command, "course_folder", lambda name: tmp_path)

    def run(plan, **options):
        (tmp_path / "workshop.toml").write_text(plan, encoding="utf-8")
        command.workshop(**options)
        return read_lesson(tmp_path / "workshop.ipynb")

    return run


@pytest.fixture(scope="module")
def plan():
    return read_plan(LESSONS / "workshop.toml")


@pytest.fixture(scope="module")
def workshop(plan):
    return making.make_notebook(plan)


def test_the_notebook_has_the_set_up_and_the_chosen_sections_with_their_times(make):
    notebook = make(PLAN)
    sources = [cell.source for cell in notebook.cells]
    assert [source.partition("\n")[0] for source in sources] == [
        *["# A talk", "# Break", "# 04 · Small", "set_up()", "## 2. Kept", "## a comment"],
        *["### Build: chunks", "%%build chunk", "Goodbye."],
    ]
    assert "| 1:05 | 20 | 04 · Small | `chunk` |" in sources[0]
    assert "**1:05, for 20 minutes.** We skipped the stores." in sources[2] and "](diagrams/a.svg)" in sources[2]
    assert "About 60" not in sources[2] and "my_answer" not in sources[7] and notebook.cells[3].outputs == []
    assert [cell.id for cell in notebook.cells] == [f"cell-{number}" for number in range(1000, 1009)]


def test_a_piece_that_is_not_set_shows_its_solution(make):
    cells = make(PLAN.replace('write = ["chunk"]', "")).cells
    assert "`chunk`" not in cells[0].source and not any(map(piece_in, cells))
    assert "<code>chunk</code> is given" in cells[7].source and "def chunk(" in cells[7].source
    assert "NotImplementedError" not in cells[7].source and "%%build" not in cells[7].source


def test_a_notebook_that_may_hold_work_is_replaced_only_when_asked(make, tmp_path):
    (tmp_path / "workshop.ipynb").write_text("my work")
    with pytest.raises(InvalidInputError, match="--replace"):
        make(PLAN)
    assert (tmp_path / "workshop.ipynb").read_text() == "my work"
    assert make(PLAN, replace=True).cells[-1].source == "Goodbye."


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"Kept"', '"Gone"', '"Gone", which is not a heading of lesson 04. Choose from: "Skipped", "Kept"'),
        ('"Left out"', '"Inside it"', '"Inside it", which is not a heading'),
        ('"chunk"', '"section"', '"section", which is not a piece of lesson 04. Choose from: "chunk"'),
        ("without", "witout", "parts.1.witout"),
        ("65", "0", "parts.0.minutes"),
        ('lesson = "04"', "", "Part 2 of"),
        ('"A talk"', "A talk", "is not TOML"),
    ],
)
def test_a_bad_plan_is_explained(make, right, wrong, message):
    with pytest.raises(InvalidInputError, match=re.escape(message)):
        make(PLAN.replace(right, wrong))


def test_a_missing_plan_is_explained(tmp_path):
    with pytest.raises(InvalidInputError, match="Cannot read the plan"):
        command.workshop(tmp_path / "gone.toml")


def test_the_courses_plan_takes_three_hours_and_its_links_lead_somewhere(plan, workshop):
    assert sum(part.minutes for part in plan.parts) == 180
    prose = "\n".join(cell.source for cell in workshop.cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert links and [link for link in links if not (LESSONS / link).exists()] == []
    assert not re.search(r"^#+ (.*\(optional\)|Check your understanding|Read next)", prose, re.MULTILINE)


def test_no_part_uses_a_name_from_another_part_or_from_a_section_that_is_left_out(workshop):
    starts = [place for place, cell in enumerate(workshop.cells) if re.match(r"# (\d\d ·|What next)", cell.source)]
    assert len(starts) > 2
    for start, end in pairwise(starts):
        cells = workshop.cells[start:end]
        code = "\n".join(cell.source for cell in cells if cell.cell_type == "code" and not piece_in(cell))
        nodes = list(ast.walk(ast.parse(code)))
        used = {node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        fields = ("id", "name", "asname", "arg")
        defined = {getattr(node, field, None) for node in nodes if node not in used for field in fields}
        given = {"display", *dir(builtins), *(name.partition(".")[0] for name in map(piece_in, cells) if name)}
        assert {node.id for node in used} - defined - given == set(), cells[0].source


@pytest.mark.lessons
def test_the_workshop_runs_in_one_kernel_from_the_recordings(workshop, tmp_path):
    environment = {**os.environ, "MEMORY_DATABASE": str(tmp_path / "memory.db"), "MEMORY_RECORDINGS": "replay-only"}
    notebook = run_notebook(deepcopy(workshop), tmp_path, environment)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    shown = json.dumps(outputs)
    assert "[replayed]" in shown and "No recording matches" not in shown
    assert "restart the kernel" not in shown and "[rewound]" not in shown
