"""Running one assignment's checks on a copy of a student's code, in a process of its own.

This contains accidents. It is not a security sandbox: the code runs with the rights of whoever grades it.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from .assignments import Assignment
from .submissions import PACKAGE

MAX_MEMORY = 2_000_000_000
GRACE = 3  # seconds, after its own limit, in which the child says where it hung
START = 120  # seconds in which the child loads the checks, before any code of the student's runs
INHERITED = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")  # so no key or setting is passed on


Places = Sequence[tuple[str, int]]  # the file and the line of each running call, innermost first


@dataclass(frozen=True)
class Result:
    """What the child process says of one check. `note` is for the instructor."""

    share: float
    detail: str = ""
    places: Places = ()
    note: str = ""
    stopped: bool = False


@dataclass(frozen=True)
class Outcome:
    """How one check went. `share` is the part of its mark that was earned, from 0 to 1."""

    rule: str
    share: float = 0
    detail: str = ""


@dataclass(frozen=True)
class Mark:
    """How one assignment went. `problem` says why some checks did not run."""

    assignment: str
    outcomes: list[Outcome]
    problem: str = ""

    @property
    def percent(self) -> int:
        return round(100 * sum(outcome.share for outcome in self.outcomes) / (len(self.outcomes) or 1))


def run_checks(assignment: Assignment, code: dict[str, bytes], seed: int, seconds: float, quiet: bool = True) -> Mark:
    """Return the mark that `code` earns, with `seconds` for each check. What it prints is discarded if `quiet`."""
    if assignment.file not in code:
        return Mark(assignment.name, [], f"There is no {PACKAGE}/{assignment.file}.")
    rules = assignment.rules()
    results: dict[str, Result] = {}
    while waiting := [check for check in rules if check not in results]:  # a hang or a crash ends only its own check
        try:
            results |= _run_process(assignment, code, waiting, seed, seconds, quiet)
        except OSError as error:
            return Mark(assignment.name, [], f"The code could not be copied and run: {error.strerror}.")

    outcomes = []
    notes = []
    for check, rule in rules.items():
        result = results[check]
        place, line = _students_line(result.places, assignment, code)
        where = f"\n{'It was' if result.stopped else 'Raised'} in {place}: {line}" if place else ""
        outcomes.append(Outcome(rule, min(1.0, max(0.0, result.share)), result.detail + where))
        if result.note:
            notes.append(result.note + (f" It was in {place}." if place else ""))
    return Mark(assignment.name, outcomes, " ".join(dict.fromkeys(notes)))


def _run_process(
    assignment: Assignment, code: dict[str, bytes], checks: list[str], seed: int, seconds: float, quiet: bool
) -> dict[str, Result]:
    """Run checks on a new copy until they end or the process does, and return at least the first one's result."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Hypothesis mixes constants from loaded code into its inputs, except under a folder named "tests".
        # Here, therefore, one seed gives every student the same inputs.
        folder = Path(scratch, "tests")
        file = Path(scratch, "results.jsonl")
        _lay_out(folder, assignment, code)
        output = subprocess.DEVNULL if quiet else None
        child = Path(__file__).with_name("child.py")
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", child, file, str(seed), str(seconds), *checks],
            cwd=folder,
            env=_environment(scratch),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        ending = _watch(process, seconds, file)
        stack = _text_of(file.with_suffix(".stack"))
        started = _read_results(file)
    if stack:
        ending = _too_slow(seconds)
    places = [(path, int(line)) for path, line in re.findall(r'File "(.+)", line (\d+)', stack)]
    stopped = Result(0, ending, places, ending, stopped=True)
    return {check: started[check] or stopped for check in checks if check in started} or dict.fromkeys(checks, stopped)


def _students_line(places: Places, assignment: Assignment, code: dict[str, bytes]) -> tuple[str, str]:
    """Return the place and the text of the innermost line that the student wrote. The solution's are passed over."""
    for path, number in places:
        name = Path(path).as_posix().rpartition(f"/{PACKAGE}/")[2]
        lines = code.get(name, b"").decode("utf-8", errors="replace").split("\n")
        line = lines[number - 1].strip() if 0 < number <= len(lines) else ""
        if line and line not in _text_of(_solution(assignment) / name):
            return f"{name}, line {number}", line[:200]
    return "", ""


def _solution(assignment: Assignment) -> Path:
    return assignment.folder.parents[1] / "solutions" / PACKAGE


def _lay_out(folder: Path, assignment: Assignment, code: dict[str, bytes]) -> None:
    """Copy the checks, and the student's files over the course's own, which stand in for any that are missing."""
    assignments = assignment.folder.parent
    shutil.copytree(_solution(assignment), folder / PACKAGE, ignore=lambda *_: ["__pycache__"])
    for name, content in code.items():
        (folder / PACKAGE / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / PACKAGE / name).write_bytes(content)
    for file in [assignments / "checking.py", *assignment.folder.glob("*.py")]:
        shutil.copyfile(file, folder / file.name)
    (folder / "pytest.ini").touch()


def _environment(scratch: str) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    homes = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), scratch)
    switches = dict.fromkeys(("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTHONUTF8", "OMP_NUM_THREADS"), "1")
    return {**inherited, **homes, **switches, "PYTHONHASHSEED": "0"}


def _too_slow(seconds: float) -> str:
    return f"Stopped at the time limit of {seconds:g} seconds."


def _watch(process: subprocess.Popen, seconds: float, results: Path) -> str:
    """Wait for the process, end it and all that it started, and return how it ended."""
    deadline = time.monotonic() + START
    written = ""
    family: set[psutil.Process] = set()
    try:
        while process.poll() is None:
            if _text_of(results) != written:  # a check has started or ended
                written = _text_of(results)
                deadline = time.monotonic() + seconds + GRACE
            if time.monotonic() > deadline:
                return _too_slow(seconds)
            with suppress(psutil.Error):  # a process may end while it is being looked at
                child = psutil.Process(process.pid)
                alive = [child, *child.children(recursive=True)]
                family.update(alive)
                if sum(each.memory_info().rss for each in alive) > MAX_MEMORY:
                    return f"Stopped for using over {MAX_MEMORY / 1e9:g} GB of memory."
            time.sleep(0.05)
        return f"The process ended before the checks did, with exit code {process.returncode}."
    finally:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        for each in family:
            with suppress(psutil.Error):
                each.kill()
        process.kill()
        process.wait()


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _read_results(path: Path) -> dict[str, Result | None]:
    """Return the result of each check that started, or None for one that did not end."""
    results: dict[str, Result | None] = {}
    for line in _text_of(path).splitlines():
        with suppress(ValueError, KeyError, TypeError):  # a kill can cut a line short, and its check is then unfinished
            fields = json.loads(line)
            check = fields.pop("check")
            results[check] = Result(**fields) if fields else None
    return results
