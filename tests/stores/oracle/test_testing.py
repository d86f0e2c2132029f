"""`test --oracle` keeps away from the user's own tables."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import typer

from helpers.course.cli import test as command
from helpers.paths import ROOT
from tests.stores.oracle.recording import URL


def test_the_command_uses_and_drops_a_namespace_of_its_own(recorder, monkeypatch):
    prefixes = []

    def run_pytest(arguments, cwd, env):
        prefixes.append(env["MEMORY_NAMESPACE"])
        tables = ["LESSON_03_ORIGINS", f"{prefixes[0]}_LESSON_03_ORIGINS"]
        recorder.reply("FROM user_tables", [(name,) for name in tables])
        return 0

    monkeypatch.setenv("MEMORY_DATABASE", URL)
    monkeypatch.setattr(command.subprocess, "call", run_pytest)
    recorder.reply("banner_full", [("Oracle",)])
    with pytest.raises(typer.Exit):
        command.test(SimpleNamespace(args=[]), oracle=True)
    assert [call.sql for call in recorder.sent("^DROP")] == [f'DROP TABLE "{prefixes[0]}_LESSON_03_ORIGINS" PURGE']


def test_pytest_started_by_hand_takes_a_namespace_too(no_settings):
    program = "from tests.conftest import ORACLE_SETTINGS; assert ORACLE_SETTINGS['MEMORY_NAMESPACE']"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, env={**os.environ, "MEMORY_TEST_ORACLE": URL}, check=True)
