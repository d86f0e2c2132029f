"""The process that runs an assignment's checks with pytest: `python child.py RESULTS SEED SECONDS CHECK...`.

It is run by its path, so it does not load the package. It appends a line to RESULTS as each check starts and ends, so
after a hang or a crash the grader knows which check it was, and which are still to run.
"""

import faulthandler
import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import psutil
import pytest

MAX_DETAIL = 1500


class ForbiddenImportError(ImportError):
    """The answer imports the course's package, which has the answers."""


class NoHelpers:
    """An import hook that refuses `helpers`."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if name == "helpers":
            raise ForbiddenImportError("An answer may import nothing from helpers.")


class Recorder:
    """A pytest plugin that gives each check its time, and writes down how it went."""

    def __init__(self, results: Path, seconds: float, stack: TextIO) -> None:
        self.results = results
        self.seconds = seconds
        self.stack = stack

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._write(check=item.name)
        # This says where the code hung. It also ends this process if the grader itself has been killed.
        faulthandler.dump_traceback_later(self.seconds, file=self.stack, exit=True)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo) -> None:
        if call.excinfo and call.when != "teardown":  # a skip is an exception too, and earns nothing
            error = call.excinfo.value
            places = [(frame.filename, frame.lineno) for frame in reversed(traceback.extract_tb(error.__traceback__))]
            share = getattr(error, "share", 0)
            self._write(check=item.name, share=share, detail=explain(error), places=places, note=note_on(error))
        elif call.when == "call":
            self._write(check=item.name, share=1)

    def _write(self, **result: Any) -> None:
        with self.results.open("a", encoding="utf-8") as file:
            file.write(json.dumps(result) + "\n")


def explain(error: BaseException) -> str:
    """Return the error, and the generated input that Hypothesis noted."""
    message = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
    return "\n".join(line[:MAX_DETAIL] for line in [message, *getattr(error, "__notes__", [])[:2]])


def note_on(error: BaseException) -> str:
    """Return a note for the instructor, if the error says that the code could not even be loaded."""
    if isinstance(error, SyntaxError):
        return f"Python cannot read {Path(error.filename or '').name}, line {error.lineno}: {error.msg}."
    return f"{str(error).rstrip('.')}."[:MAX_DETAIL] if isinstance(error, ImportError) else ""


def main(results: str, seed: str, seconds: str, *checks: str) -> None:
    """Run these checks of checks.py, and then end, with whatever the student's code left running."""
    os.environ["MEMORY_SEED"] = seed
    sys.path.insert(0, os.getcwd())
    sys.meta_path.insert(0, NoHelpers())
    chosen = [f"checks.py::{check}" for check in checks]
    options = ["--noconftest", "--config-file=pytest.ini", "--assert=plain", "--capture=no"]
    unwanted = [f"-pno:{plugin}" for plugin in ("terminal", "cacheprovider", "faulthandler", "logging", "warnings")]
    with Path(results).with_suffix(".stack").open("w", encoding="utf-8") as stack:
        code = pytest.main([*chosen, *options, *unwanted], plugins=[Recorder(Path(results), float(seconds), stack)])
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(code)  # a normal exit would wait for the student's threads


if __name__ == "__main__":
    main(*sys.argv[1:])
