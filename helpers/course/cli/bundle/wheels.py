"""Gathering a wheel of everything that the course installs, for one kind of computer."""

import runpy
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from ....errors import HelpersError, InvalidInputError
from ....paths import ROOT

BUILD_TOOLS = ["hatchling", "editables"]  # pip would fetch these, to install the course itself


def kind_of(python: str) -> str:
    """Return the name under which `course.py` looks for the wheels of that Python."""
    program = "import runpy, sys; c = runpy.run_path(sys.argv[1]); assert c['is_supported'](); print(c['kind']())"
    try:
        command = [python, "-c", program, str(ROOT / "course.py")]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        raise InvalidInputError(f"{python} is not a supported Python. Give --python the path of one.") from None


def gather(python: str, folder: Path) -> None:
    """Have pip put the wheels in `folder`. For this environment's Python, they are of the versions installed here."""
    course = runpy.run_path(str(ROOT / "course.py"))
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", "--quiet"]
    pins = _installed() if kind_of(python) == course["kind"]() else []
    folder.mkdir(parents=True)
    constraints = folder.with_name(f"{folder.name}.txt")
    constraints.write_text("\n".join(pins), encoding="utf-8")
    places = ["--wheel-dir", str(folder), "--find-links", str(folder), "--constraint", str(constraints)]
    _run([*pip, "wheel", "--prefer-binary", *places, course["PACKAGES"], *BUILD_TOOLS])
    for wheel in folder.glob("memory_aware_agents-*.whl"):  # it is installed from its source
        wheel.unlink()


def _installed() -> list[str]:
    """Return pins for what pip installed from an index. Conda's builds may have versions that no index has."""
    return sorted(
        f"{package.name}=={package.version}"
        for package in metadata.distributions()
        if (package.read_text("INSTALLER") or "").strip() == "pip" and not package.read_text("direct_url.json")
    )


def _run(command: list[str]) -> None:
    if subprocess.call(command, cwd=ROOT):
        raise HelpersError("pip could not fetch the wheels; the reason is above. Check the connection, and try again.")
