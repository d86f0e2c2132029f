"""The checks that need no working environment. `course.py` runs this file alone when the package cannot be imported.

So it has no relative import, needs only the standard library, and suits a Python that is too old for the course.
"""

from __future__ import annotations

import os
import platform
import runpy
import shutil
import subprocess
import sys
import textwrap
from importlib import metadata
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple  # noqa: UP035

ROOT = Path(__file__).resolve().parents[4]
OK = "ok"
OPTIONAL = "--"
FAIL = "FAIL"
GIGABYTES_TO_BUILD = 3
GIGABYTES_TO_RUN = 0.5
DOCKER_SECONDS = 10


class Finding(NamedTuple):
    """One line of the report."""

    status: str
    subject: str
    detail: str
    fix: str = ""  # empty where the detail is an error of the package's, which names its own fix


def check_python() -> Finding:
    """Check that the course can use this Python, or can find another. `course.py` decides both."""
    course = runpy.run_path(str(ROOT / "course.py"))
    found = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    if course["can_build"]() or (in_environment() and course["is_supported"]()):
        return Finding(OK, "Python", found)
    if command := course["creation_command"]():
        return Finding(OK, "Python", f"{found}. The course cannot use that one, and will use {Path(command[0]).name}.")
    return Finding(FAIL, "Python", f"{found}.", course["which_python_to_get"]())


def in_environment() -> bool:
    """Return whether this is the Python in the course's .venv."""
    return Path(sys.prefix).resolve() == (ROOT / ".venv").resolve()


def check_disk(needed: float = GIGABYTES_TO_RUN) -> Finding:
    """Check that the course's folder can be written, and has this many gigabytes free."""
    if not os.access(ROOT, os.W_OK):
        return Finding(FAIL, "Disk", f"{ROOT} is read-only.", "Copy the course to a folder that you can write to.")
    if (free := shutil.disk_usage(ROOT).free / 1e9) < needed:
        detail = f"{free:.1f} GB free, and {needed:g} are needed."
        return Finding(FAIL, "Disk", detail, "Free some space, or move the course to another disk.")
    return Finding(OK, "Disk", f"{free:.0f} GB free")


def course_requirements(markers: dict[str, str] | None = None) -> list[Any]:
    """Return what pyproject.toml asks a student to install: on this computer, or on one that has these markers."""
    import tomllib

    from packaging.requirements import Requirement

    def wanted(lines: list[str]) -> Iterator[Any]:
        for requirement in map(Requirement, lines):
            if requirement.name == project["name"]:
                for extra in sorted(requirement.extras):
                    yield from wanted(project["optional-dependencies"][extra])
            elif not requirement.marker or requirement.marker.evaluate(markers):
                yield requirement

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return list(wanted([*project["dependencies"], f"{project['name']}[course]"]))


def check_packages() -> Finding:
    """Check the installed packages against the versions in pyproject.toml."""
    repair = "Run `python course.py setup --repair`."
    try:
        requirements = course_requirements()
    except ImportError as error:
        return Finding(FAIL, "Packages", f"{error.name} is missing.", repair)
    problems = []
    for requirement in requirements:
        try:
            if not requirement.specifier.contains(found := metadata.version(requirement.name), prereleases=True):
                problems.append(f"{requirement.name} is {found}, and must be {requirement.specifier}")
        except metadata.PackageNotFoundError:
            problems.append(f"{requirement.name} is missing")
    if problems:
        return Finding(FAIL, "Packages", "; ".join(problems) + ".", repair)
    return Finding(OK, "Packages", f"all {len(requirements)} are installed, in versions that the course accepts")


def check_docker() -> Finding:
    """Check Docker, which is optional. If the course's Oracle is selected and down, the database check says so."""

    def lacking(detail: str, fix: str) -> Finding:
        return Finding(OPTIONAL, "Docker", f"{detail} Only `python course.py oracle up` needs it.", fix)

    if not (docker := shutil.which("docker")):
        return lacking("Not installed.", "Get it from https://docs.docker.com/get-docker/.")

    def ask(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([docker, *arguments], capture_output=True, errors="replace", timeout=DOCKER_SECONDS)

    start = "Start Docker Desktop or the docker service, and check that your account may use it."
    try:
        if ask("compose", "version").returncode:
            return lacking("`docker compose` does not work.", "Install Docker's Compose plugin.")
        engine = ask("info", "--format", "{{.ServerVersion}}")
    except (OSError, subprocess.TimeoutExpired):
        return lacking("It does not answer.", start)
    if engine.returncode or not engine.stdout.strip():
        return lacking("Its engine is not running.", start)
    return Finding(OK, "Docker", f"engine {engine.stdout.strip()}, with Compose")


def report(findings: Iterable[Finding]) -> int:
    """Print each finding as it comes, and return the exit code."""
    width = max(60, min(shutil.get_terminal_size().columns, 120))
    failures = 0
    for status, subject, detail, fix in findings:
        failures += status == FAIL
        label = f"{status:<6}{subject:<17}"
        for text in filter(None, [detail, fix and f"{'Fix' if status == FAIL else 'If you want it'}: {fix}"]):
            lines = textwrap.wrap(text, width - len(label), break_long_words=False, break_on_hyphens=False)
            print(label + f"\n{' ' * len(label)}".join(lines), flush=True)
            label = " " * len(label)
    if failures:
        print(f"\n{failures} to mend. docs/troubleshooting.md has more.")
    else:
        print(f"\nReady for the lessons. Lines marked {OPTIONAL} are optional.")
    return 1 if failures else 0


def without_the_package(problem: str, fix: str) -> Iterator[Finding]:
    """Yield the findings that need no environment, with the reason why there is none."""
    yield check_python()
    yield Finding(FAIL, "Environment", f"{problem} Models, the database and keys are checked once it works.", fix)
    if in_environment():
        yield check_packages()
    yield check_disk(GIGABYTES_TO_RUN if in_environment() else GIGABYTES_TO_BUILD)
    yield check_docker()


if __name__ == "__main__":
    sys.exit(report(without_the_package(*sys.argv[1:])))
