"""What students do to a notebook: running a cell twice, going back, skipping, and rewording."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from helpers.course.exercises import help_after_syntax_errors
from helpers.models.local.catalogue import DEFAULT_MODEL
from tests.support.files import write

LESSON = [
    """
from helpers import Agent
from helpers.course import lesson_folder, lesson_llm, lesson_memory
memory = lesson_memory("99")
folder = lesson_folder("99")
agent = Agent(memory, lesson_llm(), extract_entities=False, memory_tools=False)
answers = []
""",
    'answers.append(agent.call_agent("I study ice.", "chat"))',
    'answers.append(agent.call_agent("What do I study?", "chat"))',
    'answers.append(agent.call_agent("Thank you.", "chat"))',
    "memory.close()",
]


class Kernel:
    """A shell in this process, which is given each cell's id as JupyterLab gives it."""

    def __init__(self, shell, capsys):
        self.shell, self.capsys = shell, capsys

    def attempt(self, source, id=None):
        self.capsys.readouterr()
        self.result = self.shell.run_cell(source, cell_id=f"cell-{id:02}" if isinstance(id, int) else id)
        return self.capsys.readouterr().out

    def run(self, source, id=None):
        shown = self.attempt(source, id)
        assert self.result.success, shown
        return shown

    def cells(self, *numbers):
        return "".join(self.run(LESSON[number], number) for number in numbers)

    def said(self):
        return self.shell.ev("[m.content for m in memory.conversation.all('chat') if m.role == 'user']")


@pytest.fixture
def kernel(capsys, monkeypatch, tmp_path, embeddings):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell puts its own there
    monkeypatch.setattr("helpers.memory.manager.load_embeddings", lambda: embeddings)
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}})
    yield Kernel(InteractiveShell.instance(config=config), capsys)
    InteractiveShell.clear_instance()


@pytest.fixture
def recorded(kernel, model_server, monkeypatch, tmp_path):
    """The lesson has been recorded and has run to its end. There is no live model any more."""
    model_server.models = [DEFAULT_MODEL]
    monkeypatch.setattr("helpers.course.models.connect.DATA", tmp_path)
    with monkeypatch.context() as recording:
        recording.setenv("MEMORY_LOCAL_PORT", str(model_server.port))
        recording.setenv("MEMORY_RECORDINGS", "record")
        kernel.cells(0, 1, 2, 3, 4)
    return kernel


def test_any_cell_can_be_run_twice_and_in_any_order(recorded):
    assert "[rewound]" in recorded.cells(2, 2)
    assert recorded.said() == ["I study ice.", "What do I study?"]
    recorded.cells(1, 3)  # a jump over a cell that has run
    assert recorded.said() == ["I study ice.", "What do I study?", "Thank you."]
    recorded.cells(0, 0, 1, 1, 2)
    assert [str(answer) for answer in recorded.shell.ev("answers")] == ["[replayed] OK"] * 2


def test_a_reworded_question_gives_a_diff_and_stores_nothing_and_can_be_restored(recorded):
    shown = recorded.attempt(LESSON[2].replace("study", "research"), 2)
    assert "  - user: What do I study?\n  + user: What do I research?\n" in shown
    assert "python course.py model" in shown and "Traceback" not in shown and len(shown.splitlines()) < 12
    assert recorded.said() == ["I study ice."]
    recorded.cells(2, 3)


def test_a_skipped_cell_is_explained_and_can_be_made_up_for(recorded):
    recorded.run(LESSON[0] + "# changed, so that what follows counts as not yet run", 0)
    shown = recorded.attempt(LESSON[2], 2)
    assert "No recording matches" in shown and "If you skipped" in shown and recorded.said() == []
    recorded.cells(1, 2, 3)


def test_a_key_takes_effect_without_a_restart(recorded, model_server, monkeypatch):
    model_server.script("Glaciers.")
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
    recorded.run(LESSON[2].replace("study", "research"), 2)
    assert str(recorded.shell.ev("answers[-1]")) == "Glaciers."


def test_a_cell_says_when_the_openai_client_was_answered_from_recordings(recorded):
    recorded.run("from helpers.course import model_name, openai_client; client = openai_client()")
    ask = "client.chat.completions.create(model=model_name(), messages=answers[0].prompt.messages);"
    assert f"[replayed] 1 reply of {DEFAULT_MODEL}" in recorded.run(ask)
    assert "[replayed]" not in recorded.run("pass")


def test_exercises_and_the_students_own_cells_put_nothing_back(recorded):
    recorded.cells(1)
    recorded.run("answers = 'mine'", "a-new-cell")
    recorded.run("memory.write_conversational_memory('Hi', 'user', 'chat')", "another")
    recorded.run("answers = 'mine'", "a-new-cell")
    recorded.attempt('@exercise("99")\ndef stub(): ...', 1)
    assert recorded.said() == ["I study ice.", "Hi"]
    recorded.run("pass", 1)
    assert recorded.said() == [] and recorded.shell.ev("answers") == "mine"


def test_what_the_student_put_in_lists_and_dicts_is_kept(recorded):
    recorded.cells(0)
    recorded.run("examples = {'a': 1, 'b': 2}; results = []", "mine")
    recorded.run("shots = {'ice': ['cold']}; answers.append('first')", 1)
    for _ in range(2):
        recorded.run("shots['later'] = []; answers.append('second')", 2)
    recorded.run("results.append(1); del examples['a']; shots['ice'].append('wet'); shots['salt'] = []", "mine too")
    recorded.run("answers.append('mine')", "and this")
    recorded.shell.ev("results").append(2)  # as a panel's callback does, in no cell
    recorded.run("shots['later'] = []; answers.append('second')", 2)
    assert recorded.shell.ev("results, examples") == ([1, 2], {"b": 2})
    assert recorded.shell.ev("shots") == {"ice": ["cold", "wet"], "salt": [], "later": []}
    assert recorded.shell.ev("answers") == ["first", "mine", "second"]


def test_a_chat_of_the_students_own_is_saved_and_the_lesson_still_replays(recorded, model_server, monkeypatch):
    assert "Your chat" not in recorded.cells(1, 1)
    model_server.script("Good luck.")
    with monkeypatch.context() as live:
        live.setenv("MEMORY_LOCAL_PORT", str(model_server.port))
        recorded.run("agent.call_agent('My exam is on Friday.', 'mine')", "mine")
    assert "Your chat is kept in workspace/my_chats/lesson_99_1.txt" in recorded.cells(1)
    chat = Path("workspace/my_chats/lesson_99_1.txt").read_text(encoding="utf-8")
    assert chat == "[mine] user: My exam is on Friday.\n\n[mine] assistant: Good luck.\n"
    recorded.cells(2, 3)


def test_a_cell_that_fails_names_the_one_that_was_skipped(kernel, monkeypatch, tmp_path):
    sources = [LESSON[0], "notes = []", "notes.append('ice')", "%%build chunk", "assert notes"]
    cells = [{"cell_type": "code", "id": f"cell-{n:02}", "source": source} for n, source in enumerate(sources)]
    write("lessons/99_a.ipynb", json.dumps({"cells": [{"cell_type": "markdown", "source": "## 1. Notes"}, *cells]}))
    monkeypatch.setattr("helpers.course.rewind.skipped.ROOT", tmp_path)
    kernel.cells(0)
    kernel.run(sources[1], 1)
    shown = kernel.attempt(sources[4], 4)
    assert """in "1. Notes", the cell that starts with: notes.append('ice')""" in shown
    assert "notes = []" not in shown and "%%build" not in shown
    kernel.run(sources[2], 2)
    assert "have not run" not in kernel.attempt("assert not notes", 4)


@pytest.mark.parametrize("ids", [(None, None, None), ("x", "y", "z")])
def test_other_front_ends_can_go_back_too(kernel, ids):
    say = "memory.write_conversational_memory('{}', 'user', 'chat')".format
    cells = list(zip([LESSON[0], say("one"), say("two")], ids, strict=True))
    for number in (0, 1, 2, 1, 2, 2):
        kernel.run(*cells[number])
    assert kernel.said() == ["one", "two"]


def test_only_what_is_the_lessons_is_put_back(kernel):
    kernel.cells(0)
    kernel.run("(folder / 'note.md').write_text('first'); (folder / 'mine.md').write_text('first')", 1)
    making = """
for table in ("LESSON_99_NEW", "LESSON_990_NEW", "OTHER"):
    memory.stores.database.execute(f"CREATE TABLE {table} (n INT)")
(folder / "note.md").write_text("second")
(folder / "deep").mkdir()
(folder / "deep" / "new.md").touch()
(folder / "link").symlink_to(folder.parent.parent.absolute() / "my_agent")
"""
    Path("my_agent").mkdir()
    kernel.run(making, 2)
    Path("my_agent/agent.py").write_text("my work")
    Path("workspace/lesson_99/mine.md").write_text("edited by hand")
    kernel.run("pass", 2)

    with closing(sqlite3.connect("memory.db")) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    assert "LESSON_99_NEW" not in tables and {"LESSON_990_NEW", "OTHER"} <= tables
    texts = {path.name: path.read_text() for path in Path("workspace/lesson_99").glob("*.md")}
    assert texts == {"note.md": "first", "mine.md": "edited by hand"} and not Path("workspace/lesson_99/deep").exists()
    assert Path("my_agent/agent.py").read_text() == "my work"


def test_an_open_database_in_the_folder_is_put_back_with_its_cache(kernel):
    kernel.cells(0)
    kernel.run("from helpers import open_memory; other = open_memory(folder / 'other.db')", 1)
    for word in ("ice", "snow"):
        kernel.run(f"other.write_knowledge_base('{word}'); found = [hit.text for hit in other.search('ice snow')]", 2)
        assert kernel.shell.ev("found") == [word]


def test_modules_and_their_namespaces_are_left_alone(kernel):
    kernel.cells(0)
    kernel.run("import builtins, sys, helpers; held = [globals(), vars(builtins), sys.modules]", 1)
    kernel.run("newer = 1", 2)
    kernel.run("assert newer == len([helpers])", 2)


def test_a_syntax_error_in_an_exercise_leaves_the_hint(kernel):
    help_after_syntax_errors()
    assert "Run pick_messages.hint()" in kernel.attempt('@exercise("00")\ndef pick_messages(messages)\n    return 0')
    assert "pick_messages.solution()" in kernel.run("pick_messages.hint()")
