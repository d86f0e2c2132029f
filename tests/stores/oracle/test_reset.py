"""What `reset NN` sends to Oracle."""

from helpers.course.cli import reset as command
from tests.stores.oracle.recording import PASSWORD, URL


def test_only_the_lessons_tables_are_dropped(recorder, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MEMORY_DATABASE", URL)
    monkeypatch.setattr(command, "ROOT", tmp_path)
    monkeypatch.setattr(command, "course_folder", lambda name: tmp_path / name)
    recorder.reply("user_tables", [("LESSON_03_NOTES",), ("LESSON_04_NOTES",), ("SEMANTIC_MEMORY",)])
    command.reset("03")
    assert [call.sql for call in recorder.sent("^DROP")] == ['DROP TABLE "LESSON_03_NOTES" PURGE']
    assert PASSWORD not in capsys.readouterr().out
