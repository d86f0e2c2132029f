"""Check that the course installs from wheels alone, on each computer and Python that the README names.

Run it by hand after changing a dependency. It needs a network, and uv on PATH, which resolves for other computers:

    python -m tests.wheels
"""

import os
import shutil
import subprocess
import sys

import course
from helpers.course.cli.doctor.basics import course_requirements

# As course.py names it, its version of macOS, and as uv names it
COMPUTERS = [
    ("linux-x86_64", 0, "x86_64-manylinux_2_28"),
    ("linux-aarch64", 0, "aarch64-manylinux_2_28"),
    ("win-amd64", 0, "x86_64-pc-windows-msvc"),
    ("win-arm64", 0, "aarch64-pc-windows-msvc"),
    ("macos-arm64", 12, "aarch64-apple-darwin"),
    ("macos-arm64", 13, "aarch64-apple-darwin"),
    ("macos-arm64", 14, "aarch64-apple-darwin"),
    ("macos-x86_64", 12, "x86_64-apple-darwin"),
    ("macos-x86_64", 13, "x86_64-apple-darwin"),
]


def requirements(computer: str, macos: int, version: str) -> list[str]:
    """Return what a student's install asks for there. Markers are applied here, as uv knows no `platform_release`."""
    system, _, machine = computer.partition("-")
    markers = {
        "sys_platform": {"linux": "linux", "win": "win32", "macos": "darwin"}[system],
        "platform_machine": machine.upper() if system == "win" else machine,
        "platform_release": f"{macos + 9}.6.0" if macos else "10",
        "python_version": version,
    }
    return [str(requirement).partition(";")[0] for requirement in course_requirements(markers)]


def problem(computer: str, macos: int, target: str, version: str) -> str:
    """Return why the install would fail there, or an empty string."""
    command = ["uv", "pip", "compile", "-", "--quiet", "--only-binary", ":all:", "--no-python-downloads"]
    command += ["--python-platform", target, "--python-version", version]
    environment = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": f"{macos or 14}.0"}
    wanted = "\n".join(requirements(computer, macos, version))
    result = subprocess.run(command, input=wanted, env=environment, capture_output=True, text=True)
    return result.stderr.strip() if result.returncode else ""


def main() -> int:
    if not shutil.which("uv"):
        sys.exit("This check needs uv on PATH. Install it: pip install uv")
    failures = 0
    for computer, macos, target in COMPUTERS:
        for version in course.supported_versions(computer, macos):
            reason = problem(computer, macos, target, version)
            failures += bool(reason)
            print(f"{'FAIL' if reason else 'ok':<6}{computer:<15}{macos or '':<4}Python {version} {reason}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
