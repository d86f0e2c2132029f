"""The scorecard, and the student's own words, with the real embedder and no chat model."""

from itertools import pairwise
from statistics import mean

import pytest

from helpers import InvalidInputError
from helpers.course.building import student_folder
from helpers.course.building.packages import refresh
from helpers.course.scorecard import score, scorecard, try_words

pytestmark = pytest.mark.lessons


def verdicts(lesson):
    return {result.question: result.verdict for result in score(lesson)}


def test_each_lesson_raises_the_score_until_lesson_12_cuts_the_cost():
    card = scorecard("13")
    *rising, cached, whole = card.passed.values()
    assert all(before < after for before, after in pairwise(rising)) and rising[-1] == cached == whole
    new_tokens = {lesson: mean(result.new_tokens for result in results) for lesson, results in card.results.items()}
    assert new_tokens["12"] < new_tokens["11"] / 2


def test_a_verdict_says_what_went_wrong():
    assert verdicts("00")["Who has my charger?"] == '"charger to Tomás" is not in the prompt'
    assert verdicts("01")["How much do I earn?"] == '"41,000" must not be in the prompt'
    assert verdicts("02")["What did we set out to test?"].startswith("over budget")


def test_it_scores_the_students_own_code():
    assert verdicts("00")["When is my talk?"] == "passed"
    path = student_folder("00") / "first_agent.py"
    path.write_text(path.read_text(encoding="utf-8").replace("[-RECENT:]", "[:RECENT]"), encoding="utf-8")
    refresh()
    assert verdicts("00")["When is my talk?"] != "passed"


@pytest.mark.parametrize(("lesson", "recalled"), [("02", [False, False]), ("07", [True, False])])
def test_own_words_show_what_another_thread_would_recall(lesson, recalled):
    trial = try_words(lesson, ["J'ai un chat, Mimi. My cat is old.", "I cycle to work."], "How is my cat?")
    assert [sentence["recalled"] for sentence in trial.sentences] == recalled


def test_a_blank_sentence_is_refused():
    with pytest.raises(InvalidInputError, match="list of sentences"):
        try_words("03", [" "], "Hello")
