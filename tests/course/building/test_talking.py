"""The student's own sentence in lesson 00, with a model and with none."""

import pytest

from helpers import InvalidInputError
from helpers.course import model_name, openai_client
from helpers.course.building import solution
from helpers.course.talking import talk
from tests.support.model_server import failure


@pytest.fixture
def start(tmp_path):
    return lambda: solution("first_agent").FirstAgent(openai_client(), model_name(), tmp_path / "messages.json")


@pytest.fixture
def server(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model_server.url}/v1")
    monkeypatch.setenv("MEMORY_MODEL", "mine")
    return model_server


@pytest.mark.parametrize("sentence", ["I keep bees.", '我喜欢 "{moons}" \\ 🌙'])
def test_with_no_model_a_sentence_is_stored_and_is_in_the_prompt_after_a_restart(start, sentence, capsys):
    talk(start(), sentence)
    assert "python course.py model" in capsys.readouterr().out.splitlines()[-1]
    talk(start(), "What did I say?")
    assert f"conversation | user: {sentence}\n" in capsys.readouterr().out


def test_with_a_model_the_answer_is_shown_and_stored_once(start, server, capsys):
    server.script("How nice!")
    talk(start(), "I keep bees.")
    assert capsys.readouterr().out.endswith("The answer: How nice!\n")
    assert [message["content"] for message in start().messages] == ["I keep bees.", "How nice!"]


def test_a_recorded_answer_is_marked(start, capsys):
    talk(start(), "I am learning to play the cello.")
    assert "The answer: [replayed] " in capsys.readouterr().out


def test_a_refusal_is_reported_and_the_sentence_is_kept(start, server, capsys):
    server.script(failure(401, "Wrong key"))
    talk(start(), "I keep bees.")
    assert "The model did not answer." in capsys.readouterr().out
    assert start().messages[0]["content"] == "I keep bees."


@pytest.mark.parametrize("message", ["", " ", None])
def test_an_empty_message_is_refused(start, message):
    with pytest.raises(InvalidInputError, match="Give a sentence"):
        talk(start(), message)
    assert start().messages == []
