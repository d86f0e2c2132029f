"""Packing a stick and unpacking its models, with a small course, tiny models, and pip faked."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import course
from helpers import HelpersError, InvalidInputError, ModelError, StorageError
from helpers.course.cli import bundle as command
from helpers.course.cli.bundle import split_files, wheels
from helpers.course.cli.hub import cached_snapshot
from helpers.course.models.rehearsal import Rehearsal, Rehearsed
from helpers.models.hub import ONNX_MODEL, ONNX_REPOSITORIES, TOKENIZER, cached_onnx
from helpers.models.local.catalogue import DEFAULT_MODEL
from helpers.models.local.files import find_model
from helpers.paths import ROOT
from helpers.retrieval.rerank import RERANKING_MODEL
from helpers.settings import load_settings
from tests.support.caches import add_hub_model, add_ollama_model
from tests.support.files import write

PRIVATE = [".env", "notes.txt", "docker/.env", "lessons/memory.db", "lessons/memory.db-wal", "lessons/workspace/a.md"]
PUBLIC = [*command.FILES, "lessons/00_a.ipynb", "data/recordings/1.json"]


@pytest.fixture
def pip(monkeypatch):
    """Records its commands, and makes a wheel."""

    def call(arguments, **_):
        fake.commands.append(arguments)
        if "wheel" in arguments:
            fake.pins = Path(arguments[arguments.index("--constraint") + 1]).read_text().split()
            for name in ("numpy-1-py3-none-any.whl", "memory_aware_agents-1-py3-none-any.whl"):
                Path(arguments[arguments.index("--wheel-dir") + 1], name).write_text(name)
        return fake.code

    fake = SimpleNamespace(commands=[], code=0)
    monkeypatch.setattr(wheels.subprocess, "call", call)
    monkeypatch.setattr(wheels, "kind_of", lambda python: course.kind() if python == sys.executable else python)
    monkeypatch.setattr(wheels, "_installed", lambda: ["numpy==1"])
    return fake


@pytest.fixture
def stick(tmp_path, monkeypatch, pip):
    for name in PRIVATE + PUBLIC:
        (tmp_path / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "course" / name).write_text(name)
    monkeypatch.setattr(command, "ROOT", tmp_path / "course")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(split_files, "LARGEST_PIECE", 100)
    for name in (load_settings().embedding_model, RERANKING_MODEL, "private/model"):
        add_hub_model(tmp_path / "hub", name)
    for name in (DEFAULT_MODEL, "private"):
        add_ollama_model(tmp_path / "ollama", name)
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


def listing(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


def move_to_a_new_computer(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "new" / "hub"))
    monkeypatch.setenv("MEMORY_LOCAL_HOME", str(tmp_path / "new" / "models"))


def test_a_stick_has_the_course_and_nothing_private_and_suits_fat32(stick):
    command.bundle(stick)
    files = listing(stick / command.NAME)
    assert {name for name in files if not name.startswith("offline/")} == set(PUBLIC)
    assert [name for name in files if ".whl" in name] == [f"offline/wheels/{course.kind()}/numpy-1-py3-none-any.whl"]
    assert not [name for name in files if "private" in name or set(name) & set(':*?"<>|')]
    assert not any(path.is_symlink() for path in stick.rglob("*"))
    assert max(path.stat().st_size for path in stick.glob("*/offline/local/*")) == split_files.LARGEST_PIECE


def test_a_stick_has_the_assignments_but_no_answers_and_no_git_history(stick, tmp_path):
    for folder in ("lessons/assignments", "lessons/solutions", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / "course" / folder)
    for name in (".git/HEAD", "lessons/.git/HEAD", "my_agent/hybrid.py", "lessons/assignments/answers/a.py"):
        write(tmp_path / "course" / name, "An answer.")
    command.bundle(stick)
    files = listing(stick / command.NAME)
    for pattern in ("solutions/my_agent/*.py", "assignments/*/starter.py", "assignments/*/checks.py"):
        kept = {path.relative_to(ROOT).as_posix() for path in ROOT.glob(f"lessons/{pattern}")}
        assert kept and files >= kept
    answers = ("answers/", "tests/assignments/", ".git/", "my_agent/hybrid.py")
    assert [name for name in files if any(part in name for part in answers)] == []


def test_the_models_arrive_whole_on_another_computer(stick, tmp_path, monkeypatch):
    before = find_model(DEFAULT_MODEL, load_settings().local_home).read_bytes()
    command.bundle(stick)
    move_to_a_new_computer(tmp_path, monkeypatch)
    command.unpack(stick / command.NAME / "offline")
    assert before and find_model(DEFAULT_MODEL, load_settings().local_home).read_bytes() == before
    assert (cached_snapshot(RERANKING_MODEL) / "model.safetensors").read_text() == f"The weights of {RERANKING_MODEL}"


def test_onnx_files_are_packed_in_place_of_pytorchs(stick, tmp_path, monkeypatch):
    name = load_settings().embedding_model
    add_hub_model(tmp_path / "hub", ONNX_REPOSITORIES[name], [ONNX_MODEL, TOKENIZER])
    command.bundle(stick)
    move_to_a_new_computer(tmp_path, monkeypatch)
    command.unpack(stick / command.NAME / "offline")
    assert listing(cached_onnx(name)) == {ONNX_MODEL, TOKENIZER}


@pytest.mark.parametrize("harm", [Path.unlink, lambda piece: piece.write_text("x" * 100)], ids=["lost", "changed"])
def test_a_damaged_piece_is_noticed_and_leaves_no_half_model(stick, tmp_path, monkeypatch, harm):
    command.bundle(stick)
    harm(next(stick.rglob("*.gguf.1")))
    move_to_a_new_computer(tmp_path, monkeypatch)
    with pytest.raises(StorageError, match="damaged or missing"):
        command.unpack(stick / command.NAME / "offline")
    assert listing(tmp_path / "new" / "models") == set()


@pytest.mark.parametrize("size", [0, 1, 99, 100, 101, 200, 250])
def test_a_file_of_any_size_comes_back_the_same(tmp_path, monkeypatch, size):
    monkeypatch.setattr(split_files, "LARGEST_PIECE", 100)
    (tmp_path / "file").write_bytes(bytes(range(size)))
    checksum = split_files.pack(tmp_path / "file", tmp_path / "stick" / "file")
    split_files.unpack(tmp_path / "stick" / "file", tmp_path / "copy", size, checksum)
    assert (tmp_path / "copy").read_bytes() == bytes(range(size))


def test_packing_again_renews_the_course_and_keeps_other_computers_wheels(stick, tmp_path):
    command.bundle(stick, python=["win32-amd64-python3.13"])
    (tmp_path / "course" / "data" / "recordings" / "1.json").unlink()
    command.bundle(stick, chat_model=False)
    files = listing(stick)
    assert not [name for name in files if "1.json" in name or "gguf" in name]
    assert len([name for name in files if ".whl" in name]) == 2


def test_the_rehearsal_in_use_is_packed(stick, tmp_path, monkeypatch):
    Rehearsal(tmp_path / "mine").begin(Rehearsed(model="mock", server=None, context_window=4096, tool_mode="native"))
    monkeypatch.setenv("MEMORY_REHEARSAL", str(tmp_path / "mine"))
    command.bundle(stick)
    assert Rehearsal(stick / command.NAME / "rehearsal").read().model == "mock"


def test_the_wheels_are_those_of_a_students_install_in_the_versions_installed_here(pip, tmp_path):
    wheels.gather(sys.executable, tmp_path / "wheels")
    [command] = pip.commands
    assert ".[course]" in command and pip.pins == ["numpy==1"]


def test_a_failure_leaves_an_earlier_bundle_as_it_was(stick, pip, monkeypatch):
    command.bundle(stick, chat_model=False)
    before = listing(stick)
    monkeypatch.setattr(command.shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with pytest.raises(StorageError, match="--no-chat-model"):
        command.bundle(stick)
    pip.code = 1
    with pytest.raises(HelpersError, match="pip could not"):
        command.bundle(stick)
    assert listing(stick) == before


def test_a_place_or_a_model_that_will_not_do_is_refused_before_any_download(stick, pip, tmp_path, monkeypatch):
    (tmp_path / "home" / command.NAME).mkdir(parents=True)
    for place, reason in [("absent", "no folder"), ("course/lessons", "inside the course"), ("home", "not a bundle")]:
        with pytest.raises(InvalidInputError, match=reason):
            command.bundle(tmp_path / place)
    move_to_a_new_computer(tmp_path, monkeypatch)
    with pytest.raises(ModelError, match="setup"):
        command.bundle(stick)
    assert pip.commands == []


def test_a_python_is_asked_what_kind_it_is():
    assert wheels.kind_of(sys.executable) == course.kind()
    with pytest.raises(InvalidInputError, match="--python"):
        wheels.kind_of("no-such-python")
