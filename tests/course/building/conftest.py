"""A folder of the student's own for each test, and a shell in which to run cells."""

import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from helpers.course.building.magic import load_ipython_extension


@pytest.fixture
def restart():
    """Forget the student's modules, as a new kernel has."""

    def restart():
        for name in [name for name in sys.modules if name.partition(".")[0] == "my_agent"]:
            del sys.modules[name]

    return restart


@pytest.fixture(autouse=True)
def _own_agent(tmp_path, monkeypatch, restart):
    monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / ".progress"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # a test changes a file twice in one second
    yield
    restart()


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    yield InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    InteractiveShell.clear_instance()


@pytest.fixture
def run(shell, capsys):
    """Run a cell as a notebook would, and return what it showed."""
    load_ipython_extension(shell)

    def run(cell):
        shell.run_cell(cell).raise_error()
        return capsys.readouterr().out

    return run
