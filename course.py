"""Start here: `python course.py` builds the environment on first use, then opens the course in JupyterLab.

`python course.py --help` lists the other commands. This file needs only the standard library.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import platform
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
STAMP = VENV / "course-ready.txt"  # written last, so that an interrupted build is finished the next time
OFFLINE = ROOT / "offline"  # only on a stick: see helpers/course/cli/bundle
PACKAGES = ".[course]"
TEST_PACKAGES = ".[course,test]"  # `python course.py test` adds these
USUAL_PYTHON = "3.12"  # it has every wheel on every computer, so conda and uv are asked for it
FIRST_HELP = """The environment is not built yet. Once it is, --help lists every command.

  python course.py          builds it, and opens the course in JupyterLab
  python course.py setup    builds it, and fetches two small models, so that the lessons need no network
  python course.py doctor   checks this computer, and builds nothing"""


def supported_versions(computer: str, macos: int = 0) -> list[str]:
    """Return the versions of Python for which every package has a wheel, on a computer such as "linux-x86_64".

    `python -m tests.wheels` checks this against the package index.
    """
    if computer in ("linux-x86_64", "linux-aarch64", "win-amd64") or (computer == "macos-arm64" and macos >= 14):
        return ["3.11", "3.12", "3.13", "3.14"]
    if computer == "win-arm64":
        return ["3.12", "3.13", "3.14"]
    if computer in ("macos-arm64", "macos-x86_64") and macos >= 12:
        return ["3.11", "3.12", "3.13"] if macos >= 13 else ["3.11", "3.12"]
    return []


def versions_here() -> list[str]:
    """Return the supported versions of Python for this computer, as this Python was built for it."""
    if sys.platform == "darwin":  # one Python may be built for both kinds of Mac
        darwin = int(platform.release().partition(".")[0])  # some builds of Python are told a false version of macOS
        return supported_versions(f"macos-{platform.machine()}", macos=darwin - 9)
    return supported_versions(sysconfig.get_platform())


def is_supported() -> bool:
    """Return whether every package has a wheel for this Python."""
    is_usual_build = platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
    is_musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")  # as on Alpine Linux
    return is_usual_build and not is_musl and "{}.{}".format(*sys.version_info) in versions_here()


def can_build() -> bool:
    """Return whether this Python can make the environment. Debian's lacks ensurepip, until python3-venv is added."""
    return is_supported() and importlib.util.find_spec("ensurepip") is not None


def ask(python: list[str], question: str) -> str:
    """Return what a function of this file gives in another Python, or an empty string if that Python fails."""
    program = "import runpy, sys; print(runpy.run_path(sys.argv[1])[sys.argv[2]]())"
    try:
        answer = subprocess.run([*python, "-c", program, str(ROOT / "course.py"), question], capture_output=True)
    except OSError:
        return ""
    return "" if answer.returncode else answer.stdout.decode().strip()


def creation_command() -> list[str] | None:
    """Return a command that makes .venv with a supported Python: this one, another one here, or conda's or uv's."""
    if can_build():
        return [sys.executable, "-m", "venv", str(VENV)]
    for version in (USUAL_PYTHON, "3.13", "3.11", "3.14"):
        for python in ([f"python{version}"], ["py", f"-{version}"]):
            if shutil.which(python[0]) and ask(python, "can_build") == "True":
                return [*python, "-m", "venv", str(VENV)]
    for name in ("micromamba", "mamba", "conda"):
        if program := shutil.which(name):
            create = ["create", "--yes"] if name == "micromamba" else ["env", "create"]
            return [program, *create, "--prefix", str(VENV), "--file", str(ROOT / "environment.yml")]
    if program := shutil.which("uv"):
        return [program, "venv", "--seed", "--python", USUAL_PYTHON, str(VENV)]
    return None


def which_python_to_get() -> str:
    """Return why this Python cannot build the environment, and what to install."""
    if is_supported():
        return "This Python has no ensurepip module. On Debian or Ubuntu, install the package python3-venv."
    return (
        f"The course's packages have no wheels for this Python ({platform.python_implementation()} "
        f"{platform.python_version()}, {sysconfig.get_platform()}). Install 64-bit Python {USUAL_PYTHON} from "
        "python.org, or conda or uv, and run this again. The README lists the computers that the course runs on."
    )


def environment_python() -> Path | None:
    """Return the Python in .venv, if there is one."""
    candidates = (VENV / "bin" / "python", VENV / "Scripts" / "python.exe", VENV / "python.exe")
    return next((path for path in candidates if path.exists()), None)


def fingerprint() -> str:
    """Return a hash that changes when the dependencies do, or when the folder moves."""
    return hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()


def is_unsupported(python: Path | None) -> bool:
    """Return whether this is a Python that starts, but that the course's packages cannot be installed for."""
    return python is not None and not failure_of(python, "pass") and ask([str(python)], "is_supported") != "True"


def create_environment(bundle: Path | None) -> None:
    """Make .venv, in place of any that is there. Leave nothing behind if that fails."""
    command = [sys.executable, "-m", "venv", str(VENV)] if bundle else creation_command()  # a bundle has no network
    if command is None:
        sys.exit(which_python_to_get())
    if VENV.exists():
        print("Replacing .venv, which was made by a Python that the course cannot use.", flush=True)
        try:
            shutil.rmtree(VENV)
        except OSError as error:
            sys.exit(f"Cannot remove {VENV}: {error}. Delete that folder, and run this again.")
    print(f"Building .venv with {Path(command[0]).name}. This happens once, and takes a few minutes.", flush=True)
    created = False
    try:
        if subprocess.call(command, cwd=ROOT, env={**os.environ, "CONDA_ALWAYS_YES": "true"}):
            sys.exit("The environment could not be created; the reason is above. Mend that, and run this again.")
        if is_unsupported(environment_python()):
            sys.exit(which_python_to_get())
        created = True
    finally:
        if not created:
            shutil.rmtree(VENV, ignore_errors=True)  # the next run would take it for a whole one


def install_packages(python: Path, packages: str, bundle: Path | None) -> None:
    """Install packages into .venv, from the bundle if there is one."""
    print("Installing the course's packages...", flush=True)
    # On an older computer, a package's newest version may have no wheel, and building it would need a compiler.
    pip = [str(python), "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary"]
    if bundle:
        pip += ["--no-index", *(f"--find-links={wheels.as_uri()}" for wheels in sorted(bundle.glob("wheels/*")))]
    if subprocess.call([*pip, "--quiet", "--editable", packages], cwd=ROOT):
        sys.exit("Installing failed; the reason is above. Run this again to resume, or delete .venv to start afresh.")
    STAMP.write_text(f"{fingerprint()} {packages}")


def is_ready(packages: str = PACKAGES) -> bool:
    """Return whether .venv was finished with these packages, for today's dependencies and in this folder."""
    enough = (f"{fingerprint()} {packages}", f"{fingerprint()} {TEST_PACKAGES}")
    return STAMP.exists() and STAMP.read_text() in enough


def prepare(bundle: Path | None = None, repair: bool = False, packages: str = PACKAGES) -> Path:
    """Build whatever is missing of the environment, and return its Python."""
    if not VENV.exists() or (not is_ready() and is_unsupported(environment_python())):
        create_environment(bundle)
    python = environment_python()
    if python is None:
        sys.exit(f"{VENV} has no working Python. Delete that folder, and run this again.")
    if repair or not is_ready(packages):
        install_packages(python, packages, bundle)
    if bundle and subprocess.call([str(python), "-m", "helpers", "unpack", str(bundle)], cwd=ROOT):
        sys.exit("The models could not be installed; the reason is above.")
    return python


def kind() -> str:
    """Return the name of this kind of computer and Python, which is what a set of wheels fits."""
    return f"{sys.platform}-{platform.machine().lower()}-python{sys.version_info[0]}.{sys.version_info[1]}"


def python_for(bundle: Path) -> list[str]:
    """Return the command for a Python that the bundle has wheels for: this one, or another that is installed."""
    kinds = sorted(path.name for path in bundle.glob("wheels/*"))
    if kind() in kinds:
        return [sys.executable]
    for computer, _, version in (name.partition("-python") for name in kinds):
        for command in ([f"python{version}"], ["py", f"-{version}"]):
            suits = kind().startswith(computer) and shutil.which(command[0])
            if suits and not subprocess.run([*command, "--version"], capture_output=True).returncode:
                return command
    sys.exit(
        f"This bundle installs on {', '.join(kinds)}, and this is {kind()}. Use such a Python, or copy the course "
        "without its offline folder, and run `python course.py` in the copy while you are online."
    )


def copy_from_stick() -> Path:
    """Return the student's own copy of the course, made if it is missing. A stick cannot hold an environment."""
    if not (OFFLINE / "models.json").exists():
        sys.exit("This bundle was not finished. Make it again with `python course.py bundle`.")
    copy = Path(os.environ.get("MEMORY_COURSE_FOLDER") or "~/memory-aware-agents").expanduser().absolute()
    elsewhere = "Set the environment variable MEMORY_COURSE_FOLDER to a new folder on this computer."
    if not copy.exists():
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
                draft = Path(folder, "course")
                skipped = shutil.ignore_patterns(OFFLINE.name, "._*", Path(folder).name)
                shutil.copytree(ROOT, draft, ignore=skipped, copy_function=shutil.copyfile)
                for inside, _, _ in os.walk(draft):  # the stick may be read-only, and its copy must not be
                    os.chmod(inside, 0o755)
                draft.rename(copy)
        except OSError as error:
            sys.exit(f"Cannot copy the course to {copy}: {error}. {elsewhere}")
    if not (copy / "course.py").exists() or (copy / OFFLINE.name).exists():
        sys.exit(f"{copy} is there already, and is not a working copy of the course. {elsewhere}")
    print(f"Your copy of the course is {copy}. Once it is installed, run `python course.py` there.", flush=True)
    return copy


def diagnose() -> list[str]:
    """Return the command for `doctor`. It builds nothing, and checks what it can if the package cannot start."""
    basics = str(ROOT / "helpers" / "course" / "cli" / "doctor" / "basics.py")
    python = environment_python()
    afresh = "Delete the folder .venv, and run `python course.py setup`."
    if not VENV.exists():
        return [sys.executable, basics, "It is not built yet.", "Run `python course.py setup`."]
    if python is None or failure_of(python, "pass"):
        return [sys.executable, basics, "Its Python does not start.", afresh]
    if not is_ready() and is_unsupported(python):
        return [sys.executable, basics, "A Python that the course cannot use made it.", "Run `python course.py setup`."]
    if not is_ready():
        return [str(python), basics, "It is unfinished, moved or out of date.", "Run `python course.py setup`."]
    if failure := failure_of(python, "import helpers.course.cli.main"):
        repair = f"Undo any edit to helpers/, and run `python course.py setup --repair`. If that fails: {afresh}"
        return [str(python), basics, f"The package cannot be imported ({failure}).", repair]
    return [str(python), "-m", "helpers", *sys.argv[1:]]


def failure_of(python: Path, program: str) -> str:
    """Run a program, and return the last line of its error, or an empty string if it works."""
    try:
        result = subprocess.run([str(python), "-c", program], cwd=ROOT, capture_output=True, errors="replace")
    except OSError as error:
        return str(error)
    last_line = result.stderr.strip().rpartition("\n")[2]
    return (last_line or "it crashed") if result.returncode else ""


def hand_over(command: list[str], folder: Path, **variables: str) -> int:
    """Run a command in place of this process, and return its exit code where that is not possible."""
    environment = {**os.environ, "PYTHONUTF8": "1", **variables}
    os.chdir(folder)
    if os.name == "posix":
        os.execvpe(command[0], command, environment)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command to handle
    return subprocess.call(command, env=environment)


def main() -> int:
    """Prepare the environment, and pass the command line on to the package."""
    arguments = sys.argv[1:] or ["lab"]
    if arguments[0] in ("--help", "-h") and not is_ready():
        print(FIRST_HELP)
        return 0
    try:
        if (OFFLINE / "wheels").is_dir():
            python = python_for(OFFLINE)
            return hand_over([*python, "course.py", *arguments], copy_from_stick(), MEMORY_BUNDLE=str(OFFLINE))
        stick = os.environ.pop("MEMORY_BUNDLE", None)
        if arguments[0] == "doctor":
            command = diagnose()
        else:
            repair = arguments[:2] == ["setup", "--repair"]
            packages = TEST_PACKAGES if arguments[0] == "test" and not stick else PACKAGES
            ready = prepare(Path(stick) if stick else None, repair, packages)
            command = [str(ready), "-m", "helpers", *arguments]
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run this again to finish setting up.")
    path = os.pathsep.join([str(Path(command[0]).parent), str(VENV / "Library" / "bin"), os.environ.get("PATH", "")])
    return hand_over(command, ROOT, PATH=path, JUPYTER_PREFER_ENV_PATH="1")  # this environment's kernel, and no other


if __name__ == "__main__":
    sys.exit(main())
