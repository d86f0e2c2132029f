"""Scoring searches and answers against what is known."""

import json

import pytest

from helpers import InvalidInputError
from helpers.evaluation import (
    Question,
    evaluate_retrieval,
    load_conversations,
    load_questions,
    no_memory,
    run_contest,
    whole_history,
    with_memory,
)
from tests.support.models import FunctionModel

TEXTS = ["The kite is red.", "The tax is due in June.", "A kite needs string, and wind, and a hill."]


@pytest.fixture
def ids(memory):
    return [memory.write_conversational_memory(text, "user", f"t{n}") for n, text in enumerate(TEXTS)]


def test_recall_is_the_mean_share_of_each_questions_evidence(memory, ids):
    questions = [
        Question("kite", ["KITE  is red", ids[2], "due in June"], category="kites"),
        Question("tax", "due in June", category="tax"),
    ]
    report = evaluate_retrieval(memory, questions, k=2, strategy="keyword")
    assert [outcome.ranks for outcome in report.outcomes] == [[1, 2, None], [1]]
    assert report.by_category() == pytest.approx({"kites": 2 / 3, "tax": 1})
    assert (report.recall, report.at(1).recall) == pytest.approx((5 / 6, 2 / 3))
    assert [miss.question.text for miss in report.misses] == ["kite"] and report.at(1).tokens == (4 + 6) / 2
    with pytest.raises(InvalidInputError, match="k=3"):
        report.at(3)


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([], "one or more"),
        (["kite"], "Question objects"),
        (Question("kite", "kite"), "a list"),
        ([Question("kite")], "no evidence"),
        ([Question("kite", "kite is blue")], "copy the words exactly"),
    ],
)
def test_questions_that_cannot_be_scored_are_refused(memory, ids, questions, message):
    with pytest.raises(InvalidInputError, match=message):
        evaluate_retrieval(memory, questions)


def test_a_reply_needs_a_whole_known_answer_and_no_stale_one():
    question = Question("When?", answers=["26 June", "June 26"], stale="12 June")
    replies = ["By JUNE 26.", "26 june", "June 260", "12 June, or 26 June", ""]
    assert [question.is_answered_by(reply) for reply in replies] == [True, True, False, False, False]
    assert not Question("Which sign?", answers="?!").is_answered_by("")


def test_an_answer_is_compared_as_whole_words_in_any_script():
    question = Question("What?", answers=["दाल", "東京"])
    assert [question.is_answered_by(reply) for reply in ["आज दाल है", "मेरा दिल", "我住在東京"]] == [True, False, True]


def test_the_sample_loads_once_and_each_piece_of_evidence_is_in_one_message(memory):
    assert load_conversations(memory) == load_conversations(memory)
    texts = [message.content for message in memory.conversation.all()]
    assert len(texts) == len(set(texts)) == 78
    for question in load_questions():
        assert question.answers and [sum(words in text for text in texts) for words in question.evidence] == [1]


@pytest.mark.parametrize("content", [None, "{", "[]", '{"questions": ["a"]}', '{"questions": [{"query": "a"}]}'])
def test_a_bad_file_is_named(tmp_path, content):
    if content:
        (tmp_path / "mine.json").write_text(content)
    with pytest.raises(InvalidInputError, match=r"mine\.json"):
        load_questions(tmp_path / "mine.json")


def test_one_bad_message_stores_none(memory, tmp_path):
    messages = [{"content": "Hi", "role": role, "thread_id": "t"} for role in ("user", "robot")]
    (tmp_path / "mine.json").write_text(json.dumps({"messages": messages}))
    with pytest.raises(InvalidInputError, match="Message 2"):
        load_conversations(memory, tmp_path / "mine.json")
    assert memory.conversation.all() == []


def test_contestants_differ_only_in_what_they_remember_and_store_nothing(memory, ids):
    llm = FunctionModel(4000, lambda text: "In June.")
    rivals = {"none": no_memory(llm), "all": whole_history(memory, llm), "agent": with_memory(memory, llm)}
    report = run_contest(rivals, [Question("When is the tax due?", answers="June"), Question("Kite?", answers="red")])

    systems, asked = zip(*([m["content"] for m in request.messages] for request in llm.requests), strict=True)
    assert [[text in system for text in TEXTS] for system in systems[::2]] == [
        [False, False, False],
        [True, True, True],
        [False, True, False],
    ]
    assert asked == asked[:2] * 3 and systems[2] == systems[3]  # so that a server reads the history once
    assert [(row["contestant"], row["right"], row["asked"]) for row in report.scores()] == [(n, 1, 2) for n in rivals]
    assert report.side_by_side()[1] == {"question": "Kite?", **dict.fromkeys(rivals, "✗ In June.")}
    assert [message.id for message in memory.conversation.all()] == ids


def test_a_history_that_overflows_is_cut_alike_for_every_question(memory):
    load_conversations(memory)
    llm = FunctionModel(1024, lambda text: "No.")
    ask = whole_history(memory, llm)
    ask("Why?")
    ask("Which kind of restaurant did you suggest for the lunch that I booked for the whole of my group in March?")
    short, long = (request.messages for request in llm.requests)
    assert short[0] == long[0] and llm.measure(long) <= llm.prompt_room
    assert "better than anyone" in short[0]["content"] and "Helena Duarte" not in short[0]["content"]


@pytest.mark.parametrize("rivals", [[print], {"a": "model"}, {"a": lambda question: "June"}])
def test_a_contestant_must_be_a_named_function_that_gives_a_reply(rivals):
    with pytest.raises(InvalidInputError):
        run_contest(rivals, [Question("When?", answers="June")])
