"""Recording lessons against any server, and presenting them without it."""

import shutil
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from helpers import Agent, HelpersError, InvalidInputError, ModelError, connect_llm
from helpers.course import lesson_llm
from helpers.course.cli import pages, slides
from helpers.course.cli import rehearse as command
from helpers.course.cli.pages import read_deck
from helpers.course.models.rehearsal import Rehearsal
from helpers.paths import ROOT
from helpers.stamps import PinnedStamps
from tests.support.model_server import ModelServer, call, failure

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def folder(model_server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("MEMORY_CONTEXT_WINDOW", "6000")
    monkeypatch.setenv("MEMORY_TOKEN_LEDGER", str(tmp_path / "tokens.sqlite"))
    return tmp_path / "mine"


@pytest.fixture
def recording(folder, monkeypatch):
    """Starts a rehearsal, and leaves the settings as a lesson finds them during one."""

    def start():
        Rehearsal(folder).begin(command._configured_model())
        monkeypatch.setenv("MEMORY_REHEARSAL", str(folder))
        monkeypatch.setenv("MEMORY_RECORDINGS", "record")

    return start


def leave_the_server_behind(monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "MEMORY_CONTEXT_WINDOW", "MEMORY_API", "MEMORY_RECORDINGS"):
        monkeypatch.delenv(name, raising=False)


def test_a_conversation_with_tools_replays_with_no_server_and_no_key(
    recording, folder, open_as, model_server, monkeypatch, api
):
    def converse(user):
        agent = Agent(open_as(user, stamps=PinnedStamps("")), lesson_llm())
        agent.toolbox.register_tool(lambda: "Rain", name="weather")
        return str(agent.call_agent("The weather?", "t"))

    monkeypatch.setenv("MEMORY_API", api)  # Responses also hands reasoning items back
    recording()
    model_server.script(call("weather"), "Wet.")
    assert converse("ana") == "Wet."
    leave_the_server_behind(monkeypatch)
    model_server.received.clear()
    assert converse("ben") == "[replayed] Wet." and model_server.received == []
    assert not any(KEY in file.read_text() for file in folder.rglob("*.json"))
    with pytest.raises(ModelError, match="not in the rehearsal"):
        lesson_llm().chat("Something new")


def test_a_new_question_goes_live_and_one_setting_makes_everything_live(recording, model_server, monkeypatch):
    recording()
    lesson_llm().chat("Rehearsed")
    monkeypatch.delenv("MEMORY_RECORDINGS")
    assert lesson_llm().chat("Rehearsed").replayed and not lesson_llm().chat("New").replayed
    assert not lesson_llm().chat("New").replayed  # a question from the class is not written down
    assert not connect_llm().chat("Rehearsed").replayed
    assert not connect_llm(model_server.base_url).chat("Rehearsed").replayed
    monkeypatch.setenv("MEMORY_RECORDINGS", "off")
    assert not lesson_llm().chat("Rehearsed").replayed


def test_another_server_never_answers_in_the_rehearsed_models_name(recording, monkeypatch):
    recording()
    with ModelServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.base_url)
        with pytest.raises(ModelError, match="not in the rehearsal"):
            lesson_llm().chat("New")
    assert other.received == []


def test_a_folder_that_holds_anything_else_is_refused(recording, folder, monkeypatch):
    recording()
    monkeypatch.setenv("MEMORY_MODEL", "larger")
    with pytest.raises(InvalidInputError, match=r"a rehearsal of mock .* now give larger"):
        recording()
    with pytest.raises(InvalidInputError, match="other files"):
        Rehearsal(folder.parent).begin(command._configured_model())


def test_a_missing_or_damaged_rehearsal_is_named(folder, monkeypatch):
    monkeypatch.setenv("MEMORY_REHEARSAL", str(folder))
    with pytest.raises(InvalidInputError, match="no rehearsal in"):
        lesson_llm()
    folder.mkdir()
    (folder / "model.json").write_text("{}")
    with pytest.raises(InvalidInputError, match="damaged"):
        lesson_llm()


def test_a_relative_folder_is_the_same_for_notebooks_and_commands():
    assert Rehearsal(Path("rehearsal")).folder == ROOT / "rehearsal"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_a_rehearsal_wherever_it_is(recording):
    recording()
    lesson_llm().chat("Hi")
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_the_command_records_a_lesson_once_and_slides_show_its_replies(
    folder, model_server, tmp_path, monkeypatch, capsys
):
    lesson = tmp_path / command.lesson_paths(["00"])[0].name
    cells = [
        new_markdown_cell("# Title"),
        new_code_cell("from helpers.course import lesson_llm\nprint(lesson_llm().chat('Hi'))"),
    ]
    nbformat.write(new_notebook(cells=cells), lesson)
    monkeypatch.setattr(command, "lesson_paths", lambda numbers: [lesson])
    model_server.script("Hello from my own model")

    command.rehearse(["00"], folder)
    assert f"{lesson.stem} 11 7 replays in all 11 7" in " ".join(capsys.readouterr().out.split())
    assert len(model_server.requests) == 1 == len(list((folder / "recordings").iterdir()))

    monkeypatch.setenv("MEMORY_REHEARSAL", str(folder))
    no_manual = {"docs": tmp_path / "docs"}
    monkeypatch.setattr(pages, "read_deck", lambda deck, notebook: read_deck(tmp_path / "deck.md", notebook))
    (tmp_path / "deck.md").write_text("# Title\n{{output: lesson_llm}}", encoding="utf-8")
    monkeypatch.setattr(slides, "course_folder", lambda name: no_manual.get(name, ROOT / name))
    slides.slides(["00"], tmp_path / "export")
    page = tmp_path / "export" / "lessons" / "decks" / "00.html"
    assert "[replayed] Hello from my own model" in page.read_text(encoding="utf-8")


@pytest.fixture
def rehearse(folder, monkeypatch):
    """`rehearse(*questions)` has a lesson for each function, which asks what it returns. They run in this process."""

    def run(question, _, environment):
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            try:
                return lesson_llm().chat(question(), max_tokens=100).text
            except ModelError as error:
                raise command.RunFailedError(f"ModelError: {error}") from None

    def rehearse(*questions, cap=None):
        runs = {f"0{n}": lambda *given, ask=ask: run(ask, *given) for n, ask in enumerate(questions)}
        monkeypatch.setattr(command, "_runs", lambda *_: runs)
        command.rehearse(None, folder, cap)

    return rehearse


def test_the_cap_stops_a_rehearsal_and_a_second_run_pays_only_for_the_rest(rehearse, model_server, capsys):
    lessons = (lambda: "A", lambda: "B", lambda: "C")
    with pytest.raises(HelpersError, match=r"not complete: 01 failed"):
        rehearse(*lessons, cap=120)
    assert "18 of the cap of 120" in capsys.readouterr().out and len(model_server.requests) == 1
    rehearse(*lessons, cap=1000)
    assert [asked.text for asked in model_server.requests] == ["A", "B", "C"]


def test_a_lesson_that_would_not_replay_is_reported_and_the_rest_are_recorded(rehearse, capsys):
    with pytest.raises(HelpersError, match="00 failed"):
        rehearse(iter("AB").__next__, lambda: "C")
    shown = capsys.readouterr().out
    assert "changes from run to run" in shown and shown.count("replays") == 1


def test_a_refused_key_stops_at_the_first_lesson(rehearse, model_server, capsys):
    model_server.default = failure(401, f"Incorrect key {KEY}")
    with pytest.raises(HelpersError, match="00 failed"):
        rehearse(lambda: "A", lambda: "B")
    shown = capsys.readouterr().out
    assert "Check OPENAI_API_KEY" in shown and KEY not in shown and len(model_server.requests) == 1
