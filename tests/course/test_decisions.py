"""The trials behind the decisions of lessons 04 to 06. Their verdicts are tested with the lessons' exercises."""

from collections.abc import Callable
from itertools import permutations

import pytest

from helpers import InvalidInputError
from helpers.course.building import scratch_stores, solution
from helpers.course.cli.notebooks import lesson_paths, read_lesson
from helpers.course.decisions.cases import cases_of
from helpers.course.decisions.passages import try_settings
from helpers.course.decisions.tools import CONVERTERS, try_description
from helpers.course.decisions.window import try_budgets
from helpers.papers.catalogue import notes
from helpers.paths import DATA


@pytest.mark.parametrize("decision", ["passages", "window"])
def test_each_answer_is_in_the_texts_and_no_held_out_question_is_practised(decision):
    texts = notes("2310.08560") + (DATA / "threads" / "thesis.txt").read_text(encoding="utf-8")
    practice, held_out = cases_of(decision)["practice"], cases_of(decision)["held_out"]
    assert not practice.keys() & held_out.keys()
    assert [answer for answer in (practice | held_out).values() if answer and answer not in texts] == []


def test_a_description_competes_with_the_converters_as_the_lesson_stores_them():
    [cell] = [cell for cell in read_lesson(*lesson_paths(["05"])).cells if "def converter(" in cell.source]
    names = {"Callable": Callable, "permutations": permutations}
    exec(cell.source, names)
    stores = scratch_stores()
    toolbox = solution("toolbox").Toolbox(solution("memory").MemoryManager(stores, None, ""))
    for function in names["converters"]:
        toolbox.register_tool(function)
    assert sorted(hit.text for hit in stores.search("toolbox", "any", 100)) == sorted(CONVERTERS)


@pytest.mark.parametrize(
    ("trial", "arguments", "advice"),
    [
        (try_settings, (0.3, 400), "before the threshold"),
        (try_description, (None,), "as a string"),
        (try_budgets, ({"personal": 320},), "for each of knowledge_base"),
        (try_budgets, ({"knowledge_base": 500, "personal": -300, "conversation": 120},), "0 or more"),
    ],
)
def test_an_answer_of_the_wrong_form_is_explained(trial, arguments, advice):
    with pytest.raises(InvalidInputError, match=advice):
        trial(*arguments)
