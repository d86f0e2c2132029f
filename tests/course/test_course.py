"""`course.py` building its environment, with every program that it runs faked."""

import os
import sys
from types import SimpleNamespace

import pytest

import course
from tests.wheels import COMPUTERS


class Computer:
    def __init__(self):
        self.programs, self.commands = [], []
        self.suitable = []  # the other Pythons that have every wheel
        self.failing = self.interrupted = None  # a word in the command that does so

    def which(self, name):
        return name if name in self.programs else None

    def call(self, command, **_):
        self.commands.append(command)
        if "pip" not in command:
            (course.VENV / "bin").mkdir(parents=True, exist_ok=True)
            (course.VENV / "bin" / "python").touch()
            self.suitable.append(str(course.VENV / "bin" / "python"))
        if self.interrupted in command:
            raise KeyboardInterrupt
        return int(self.failing in command)

    def run(self, command, **_):
        """Another Python is asked about itself."""
        return SimpleNamespace(returncode=0, stdout=str(command[0] in self.suitable).encode(), stderr="")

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
    monkeypatch.setattr(course.sysconfig, "get_platform", lambda: "linux-x86_64")
    return computer


def test_a_supported_python_builds_the_environment_and_installs_only_what_the_lessons_need(computer):
    computer.programs = ["conda", "uv"]
    course.prepare()
    create, install = computer.commands
    assert create[:3] == [sys.executable, "-m", "venv"]
    assert install[-2:] == ["--editable", ".[course]"] and "--prefer-binary" in install


def test_the_test_command_adds_what_the_tests_need_once(computer, monkeypatch):
    monkeypatch.setattr(course, "hand_over", lambda *_, **__: 0)
    for typed in ("demo", "test", "demo", "test"):
        course.sys.argv[1:] = [typed]
        course.main()
    assert [command[-1] for command in computer.commands[1:]] == [".[course]", ".[course,test]"]


@pytest.mark.parametrize(
    ("programs", "chosen"),
    [
        (["python3.12", "python3.13", "conda"], "python3.13"),  # this 3.12 is a 32-bit build, say
        (["py", "conda"], "py"),
        (["micromamba", "uv"], "micromamba"),
        (["mamba"], "mamba"),
        (["conda"], "conda"),
        (["python3.12", "uv"], "uv"),
    ],
)
def test_a_python_that_is_too_new_finds_one_that_will_do(computer, programs, chosen):
    course.sys.version_info = (3, 15, 0)
    computer.programs, computer.suitable = programs, ["python3.13", "py"]
    course.prepare()
    create, install = computer.commands
    assert create[0] == chosen and "--editable" in install


@pytest.mark.parametrize("version", [(3, 9), (3, 15)])
def test_with_no_python_that_will_do_nothing_is_built(computer, version):
    course.sys.version_info = version
    with pytest.raises(SystemExit, match=r"Install 64-bit Python 3\.12"):
        course.prepare()
    assert computer.commands == [] and not course.VENV.exists()


@pytest.mark.parametrize(
    ("machine", "darwin", "is_supported"),
    [("x86_64", "24.1", False), ("arm64", "22.6", False), ("arm64", "25.0", True)],
)
def test_python_3_14_suits_only_some_macs(monkeypatch, machine, darwin, is_supported):
    course.sys.platform, course.sys.version_info = "darwin", (3, 14, 0)
    monkeypatch.setattr(course.platform, "machine", lambda: machine)
    monkeypatch.setattr(course.platform, "release", lambda: darwin)
    assert course.is_supported() == is_supported


def test_a_python_without_ensurepip_is_told_which_package_to_add(computer, monkeypatch):
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    with pytest.raises(SystemExit, match="python3-venv"):
        course.prepare()
    assert computer.commands == []


def test_an_environment_of_an_unsupported_python_is_replaced_once_there_is_a_better_one(computer):
    (course.VENV / "bin").mkdir(parents=True)
    for name in ("bin/python", "left-over"):
        (course.VENV / name).touch()
    assert "cannot use made it" in " ".join(course.diagnose())
    course.sys.version_info = (3, 15, 0)
    with pytest.raises(SystemExit, match="Install 64-bit"):
        course.prepare()
    assert (course.VENV / "left-over").exists()
    course.sys.version_info = (3, 11, 0)
    course.prepare()
    assert course.is_ready() and not (course.VENV / "left-over").exists()


def test_conda_is_asked_for_the_python_that_suits_every_computer():
    assert f"python={course.USUAL_PYTHON}\n" in (course.ROOT / "environment.yml").read_text()
    assert all(course.USUAL_PYTHON in course.supported_versions(name, macos) for name, macos, _ in COMPUTERS)


def test_packages_are_installed_again_only_when_the_dependencies_change(computer):
    course.prepare()
    course.prepare()
    assert computer.ran("--editable") == 1
    (course.ROOT / "pyproject.toml").write_text('"numpy>=3"')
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
