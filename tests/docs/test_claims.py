"""The messages, commands, settings, limits and lesson sections that the manual quotes are the real ones."""

import ast
import re

import pytest

import helpers
from helpers.checks import MAX_DEPTH, MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from helpers.course.building.pieces import pieces_of
from helpers.course.cli.notebooks import lesson_paths, read_lesson
from helpers.course.exercises.catalogue import exercises_of
from helpers.files import limits
from helpers.files.formats import READERS
from helpers.paths import PACKAGE, ROOT
from helpers.settings import Settings
from tests.release.surface import commands
from tests.support.docs import PAGES, page


def test_every_public_name_is_in_the_manual():
    manual = "\n".join(path.read_text(encoding="utf-8") for path in PAGES)
    assert [name for name in helpers.__all__ if not re.search(rf"\b{name}\b", manual)] == []


def test_every_setting_is_in_the_example_file():
    listed = set(re.findall(r"^# (\w+)=", (ROOT / ".env.example").read_text(encoding="utf-8"), re.MULTILINE))
    assert listed == {
        field.validation_alias or f"MEMORY_{name.upper()}" for name, field in Settings.model_fields.items()
    }


def test_every_extension_and_limit_is_listed():
    values = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    stated = page("files").partition("## Limits")[2].replace(" MB", ",000,000")
    assert [
        value for value in (*values, MAX_DEPTH, MAX_NAME_LENGTH, MAX_TEXT_LENGTH) if f" {value:,}" not in stated
    ] == []
    assert [extension for extension in READERS if f"`{extension}`" not in page("files")] == []


def test_troubleshooting_quotes_real_messages():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in [ROOT / "course.py", *PACKAGE.rglob("*.py")]]
    texts = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    parts = [part.strip() for quoted in re.findall("“(.+?)”", page("troubleshooting")) for part in quoted.split("…")]
    assert len(parts) > 20
    assert [part for part in parts if part not in texts] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_commands_and_their_flags_exist(path):
    known = commands()
    for words, rest in re.findall(
        r"python (course\.py (?:oracle |memory )?[a-z]+)([^`#\n]*)", path.read_text(encoding="utf-8")
    ):
        command = known[words]
        assert command["passes_on"] or set(re.findall(r"--[\w-]+", rest)) <= {*command["flags"], "--help"}, (
            words,
            rest,
        )


def sections_of(lesson):
    prose = "\n".join(cell.source for cell in read_lesson(lesson_paths([lesson])[0]).cells)
    return dict(re.findall(r"^## (\d+)\. (.*?)(?=^## |\Z)", prose, re.MULTILINE | re.DOTALL))


def test_the_plans_name_real_sections_and_work_that_is_in_them():
    rows = re.findall(r"^\| \d:\d\d \| \d+ \| (\d\d) \|(.*)\|(.*)\|$", page("teaching"), re.MULTILINE)
    assert rows
    for lesson, run, work in rows:
        numbers = [int(number) for number in re.findall(r"\d+", run)]
        numbers = range(numbers[0], numbers[1] + 1) if " to " in run else numbers
        sections = sections_of(lesson)
        shown = "".join(sections[str(number)] for number in numbers)
        for name in re.findall(r"`([\w.]+)`", work):
            assert name in [*pieces_of(lesson), *exercises_of(lesson)], (lesson, name)
            assert f"%%build {name}\n" in shown or f"def {name}(" in shown, (lesson, name)


def test_the_misconceptions_point_at_real_sections():
    places = re.findall(r"(\d\d), sections? (\d+)(?: and (\d+))?", page("teaching"))
    assert places
    for lesson, *numbers in places:
        assert set(filter(None, numbers)) <= sections_of(lesson).keys(), (lesson, numbers)
