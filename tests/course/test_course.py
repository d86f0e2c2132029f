"""`course.py` building its environment, with every program that it runs faked."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import course


class Computer:
    def __init__(self):
        self.programs, self.commands = [], []
        self.failing = self.interrupted = None  # a word in the command that does so

    def which(self, name):
        return name if name in self.programs else None

    def call(self, command, **_):
        self.commands.append(command)
        if "pip" not in command:
            (course.VENV / "bin").mkdir(parents=True, exist_ok=True)
            (course.VENV / "bin" / "python").touch()
            if "--prefix" in command:
                (course.VENV / "conda-meta").mkdir()
                self.recipe = Path(command[-1]).read_text()
        if self.interrupted in command:
            raise KeyboardInterrupt
        return int(self.failing in command)

    def ran(self, word):
        return sum(word in command for command in self.commands)


@pytest.fixture(autouse=True)
def computer(tmp_path, monkeypatch):
    computer = Computer()
    for name in ("pyproject.toml", "environment.yml"):
        (tmp_path / name).write_bytes((course.ROOT / name).read_bytes())
    for name in ("STAMP", "VENV", "OFFLINE", "ROOT"):
        monkeypatch.setattr(course, name, tmp_path / getattr(course, name).relative_to(course.ROOT))
    monkeypatch.setattr(course, "subprocess", computer)
    monkeypatch.setattr(course.shutil, "which", computer.which)
    monkeypatch.setattr(course, "sys", SimpleNamespace(**vars(sys) | {"platform": "linux", "argv": ["course.py"]}))
    return computer


@pytest.mark.parametrize("program", ["micromamba", "mamba", "conda"])
def test_conda_is_used_where_it_is_found(computer, program):
    computer.programs = [program]
    course.prepare()
    create, install = computer.commands
    assert create[0] == program and "--editable" in install
    assert "pytorch-cpu" in computer.recipe


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_only_linux_asks_conda_for_pytorch(computer, platform):
    computer.programs = ["conda"]
    course.sys.platform = platform
    course.prepare()
    assert "python=" in computer.recipe
    assert "pytorch" not in computer.recipe
    assert computer.ran("--editable") == 1


def test_without_conda_venv_is_used_with_the_cpu_build_of_torch(computer):
    course.prepare()
    create, torch, install = computer.commands
    assert "venv" in create and "--editable" in install
    assert "--prefer-binary" in install
    assert course.CPU_TORCH in torch and torch[-1].startswith("torch>=")


def test_a_missing_cpu_build_does_not_stop_the_install(computer):
    computer.failing = "--index-url"
    assert course.prepare().exists() and course.STAMP.exists()


def test_packages_are_installed_again_only_when_the_dependencies_change(computer):
    course.prepare()
    course.prepare()
    assert computer.ran("--editable") == 1
    (course.ROOT / "pyproject.toml").write_text('"torch>=3"')
    course.prepare()
    assert (computer.ran("venv"), computer.ran("--editable")) == (1, 2)


@pytest.mark.parametrize("trouble", ["failing", "interrupted"])
@pytest.mark.parametrize("step", ["venv", "--editable"])
def test_a_broken_set_up_is_finished_by_the_next_run(computer, step, trouble):
    setattr(computer, trouble, step)
    with pytest.raises(SystemExit, match="this again"):
        course.main()
    assert course.VENV.exists() == (step == "--editable") and not course.STAMP.exists()
    setattr(computer, trouble, None)
    course.prepare()
    assert course.STAMP.exists() and computer.ran(step) == 2


def test_an_old_python_is_told_what_it_needs(computer):
    course.sys.version_info = (3, 9)
    with pytest.raises(SystemExit, match=r"3\.11"):
        course.prepare()
    assert computer.commands == []


def test_a_folder_without_python_is_not_deleted():
    course.VENV.mkdir()
    with pytest.raises(SystemExit, match="Delete that folder"):
        course.prepare()
    assert course.VENV.exists()


@pytest.mark.parametrize(("typed", "passed"), [([], ["lab"]), (["test", "-x"], ["test", "-x"])])
def test_the_command_is_handed_to_the_package(computer, monkeypatch, typed, passed):
    def execvpe(program, command, environment):
        assert environment["PATH"].startswith(str(course.VENV))
        sys.exit(computer.call(command))

    monkeypatch.setattr(course, "os", SimpleNamespace(**vars(os) | {"name": "posix", "execvpe": execvpe}))
    course.sys.argv += typed
    with pytest.raises(SystemExit):
        course.main()
    assert computer.commands[-1] == [str(course.VENV / "bin" / "python"), "-m", "helpers", *passed]


def test_help_builds_nothing(computer, capsys):
    course.sys.argv += ["--help"]
    assert course.main() == 0 and "doctor" in capsys.readouterr().out and computer.commands == []


def test_a_repair_installs_again(computer):
    course.prepare()
    course.prepare(repair=True)
    assert computer.ran("--editable") == 2


@pytest.fixture
def copy(tmp_path_factory, monkeypatch):
    """Makes the course's folder a stick, and gives the place for a student's copy."""
    (course.OFFLINE / "wheels" / course.kind()).mkdir(parents=True)
    (course.OFFLINE / "models.json").write_text("{}")
    (course.ROOT / "course.py").write_text("as shipped")
    monkeypatch.setenv("MEMORY_COURSE_FOLDER", str(copy := tmp_path_factory.mktemp("home") / "my course"))
    return copy


def test_from_a_stick_the_course_is_copied_once_and_run_in_the_copy(copy, monkeypatch):
    handed = []
    monkeypatch.setattr(course, "hand_over", lambda *arguments, **variables: handed.append((*arguments, variables)))
    course.main()
    assert sorted(path.name for path in copy.parent.rglob("*")) == [
        "course.py",
        "environment.yml",
        "my course",
        "pyproject.toml",
    ]
    (copy / "course.py").write_text("my work")
    course.main()
    assert (copy / "course.py").read_text() == "my work" and not course.VENV.exists()
    assert handed == [([sys.executable, "course.py", "lab"], copy, {"MEMORY_BUNDLE": str(course.OFFLINE)})] * 2


def test_installing_from_a_stick_uses_no_index_and_no_conda(computer, copy):
    computer.programs = ["conda"]
    course.prepare(course.OFFLINE)
    create, install, unpack = computer.commands
    assert "venv" in create and "--no-index" in install and unpack[-2:] == ["unpack", str(course.OFFLINE)]


def test_a_stick_for_another_python_finds_it_or_says_what_it_needs(computer, copy):
    wheels = course.OFFLINE / "wheels" / course.kind()
    wheels.rename(wheels.with_name(course.kind().rpartition(".")[0] + ".99"))
    with pytest.raises(SystemExit, match=r"installs on .*python3\.99, and this is"):
        course.main()
    computer.programs, computer.run = ["python3.99"], lambda *_, **__: SimpleNamespace(returncode=0)
    assert course.python_for(course.OFFLINE) == ["python3.99"] and not copy.exists()


def test_an_unfinished_stick_and_a_folder_in_the_way_are_refused(copy):
    copy.mkdir()
    with pytest.raises(SystemExit, match="MEMORY_COURSE_FOLDER"):
        course.main()
    (course.OFFLINE / "models.json").unlink()
    with pytest.raises(SystemExit, match="not finished"):
        course.main()
