"""Start here: `python course.py` builds the environment on first use, then opens the course in JupyterLab.

`python course.py --help` lists the other commands. This file needs only the standard library.
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
STAMP = VENV / "course-ready.txt"  # written last, so that an interrupted build is finished the next time
OFFLINE = ROOT / "offline"  # only on a stick: see helpers/course/cli/bundle
PACKAGES = ".[course,test]"
OLDEST_PYTHON = (3, 11)
CPU_TORCH = "https://download.pytorch.org/whl/cpu"
FIRST_HELP = """The environment is not built yet. Once it is, --help lists every command.

  python course.py          builds it, and opens the course in JupyterLab
  python course.py setup    builds it, and fetches two small models, so that the lessons need no network
  python course.py doctor   checks this computer, and builds nothing"""


def environment_python() -> Path | None:
    """Return the Python in .venv, if there is one."""
    candidates = (VENV / "bin" / "python", VENV / "Scripts" / "python.exe", VENV / "python.exe")
    return next((path for path in candidates if path.exists()), None)


def fingerprint() -> str:
    """Return a hash that changes when the dependencies do, or when the folder moves."""
    return hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()


def conda_recipe(folder: Path) -> Path:
    """Write environment.yml into `folder` as this computer needs it. Pip's part is left to `install_packages`.

    Only Linux takes PyTorch from conda. Elsewhere pip installs it, or leaves it out where it has no wheel.
    """
    recipe = (ROOT / "environment.yml").read_text(encoding="utf-8").partition("  - pip:")[0]
    lines = [line for line in recipe.splitlines(keepends=True) if sys.platform == "linux" or "pytorch" not in line]
    path = folder / "environment.yml"
    path.write_text("".join(lines), encoding="utf-8")
    return path


def creation_command(scratch: Path) -> list[str]:
    """Return the command that makes the environment: conda's if there is one, and otherwise venv's."""
    for name in ("micromamba", "mamba", "conda"):
        if program := shutil.which(name):
            create = ["create", "--yes"] if name == "micromamba" else ["env", "create"]
            return [program, *create, "--prefix", str(VENV), "--file", str(conda_recipe(scratch))]
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"This is Python {sys.version.split()[0]}, and the course needs 3.11 or later. Install that or conda.")
    print("No conda was found, so venv is used.", flush=True)
    return [sys.executable, "-m", "venv", str(VENV)]


def create_environment(bundle: Path | None) -> None:
    """Make .venv, or leave nothing behind if that fails."""
    print("Building the environment in .venv. This happens once, and takes a few minutes.", flush=True)
    created = False
    try:
        with tempfile.TemporaryDirectory() as scratch:
            # A bundle uses venv, because conda needs a network.
            command = [sys.executable, "-m", "venv", str(VENV)] if bundle else creation_command(Path(scratch))
            created = subprocess.call(command, cwd=ROOT, env={**os.environ, "CONDA_ALWAYS_YES": "true"}) == 0
    finally:
        if not created:
            shutil.rmtree(VENV, ignore_errors=True)  # the next run would take it for a whole one
    if not created:
        sys.exit("The environment could not be created; the reason is above. Mend that, and run this again.")


def install_packages(python: Path, bundle: Path | None) -> None:
    """Install the course's packages into .venv, from the bundle if there is one."""
    # On an older computer, a package's newest version may have no wheel, and building it would need a compiler.
    pip = [str(python), "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary"]
    # On Linux, the usual PyTorch brings several GB of CUDA. Conda environments already have the CPU build.
    index = os.environ.get("MEMORY_TORCH_INDEX", CPU_TORCH)
    torch = re.findall(r'"(torch[<>=][^";]*)"', (ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    wants_cpu_torch = index and sys.platform == "linux" and not (VENV / "conda-meta").exists()
    if bundle:
        pip += ["--no-index", *(f"--find-links={wheels.as_uri()}" for wheels in sorted(bundle.glob("wheels/*")))]
    elif wants_cpu_torch and subprocess.call([*pip, "--no-deps", "--retries", "1", "--index-url", index, *torch]):
        print("PyTorch's CPU build could not be had, so the default build is installed instead.", flush=True)
    if subprocess.call([*pip, "--quiet", "--editable", PACKAGES], cwd=ROOT):
        sys.exit("Installing failed; the reason is above. Run this again to resume, or delete .venv to start afresh.")
    STAMP.write_text(fingerprint())


def is_ready() -> bool:
    """Return whether .venv was finished, for these dependencies and in this folder."""
    return STAMP.exists() and STAMP.read_text() == fingerprint()


def prepare(bundle: Path | None = None, repair: bool = False) -> Path:
    """Build whatever is missing of the environment, and return its Python."""
    if not VENV.exists():
        create_environment(bundle)
    python = environment_python()
    if python is None:
        sys.exit(f"{VENV} has no working Python. Delete that folder, and run this again.")
    if repair or not is_ready():
        print("Installing the course's packages...", flush=True)
        install_packages(python, bundle)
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
            ready = prepare(Path(stick) if stick else None, repair=arguments[:2] == ["setup", "--repair"])
            command = [str(ready), "-m", "helpers", *arguments]
    except KeyboardInterrupt:
        sys.exit("\nStopped. Run this again to finish setting up.")
    path = os.pathsep.join([str(Path(command[0]).parent), str(VENV / "Library" / "bin"), os.environ.get("PATH", "")])
    return hand_over(command, ROOT, PATH=path, JUPYTER_PREFER_ENV_PATH="1")  # this environment's kernel, and no other


if __name__ == "__main__":
    sys.exit(main())
