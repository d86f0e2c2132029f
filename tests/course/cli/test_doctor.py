"""`doctor`, with a fake `docker` as the only program on PATH, and model servers on loopback."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from helpers.course.cli.doctor import basics, services
from helpers.course.cli.main import app
from helpers.course.models.rehearsal import Rehearsal, Rehearsed
from helpers.models.local.catalogue import DEFAULT_MODEL
from helpers.paths import ROOT
from helpers.settings import load_settings
from tests.stores.oracle.test_command import FakeDocker
from tests.support.caches import add_hub_model, add_ollama_model
from tests.support.loopback import LoopbackServer
from tests.support.model_server import failure

SECRET = "s3cr3t-never-shown"


@pytest.fixture(autouse=True)
def docker(tmp_path, monkeypatch, embeddings):
    """A computer with the embedding model, and nothing that is optional."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("MEMORY_DATABASE", str(tmp_path / "memory.db"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(services, "load_embeddings", lambda: embeddings)
    add_hub_model(tmp_path / "hub", load_settings().embedding_model)
    return lambda: FakeDocker(tmp_path / "bin")


def doctor():
    result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
    assert SECRET not in result.output and result.exit_code == ("FAIL" in result.output)
    return " ".join(result.output.split())


def test_what_is_optional_does_not_fail_and_nothing_is_created(tmp_path):
    shown = doctor()
    assert "Ready for the lessons" in shown and "ok Packages" in shown and "ok Database SQLite" in shown
    assert all(f"-- {subject}" in shown for subject in ("Reranking model", "Live chat model", "Docker Not installed"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bin", "hub"]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("MEMORY_EMBEDDING_MODEL", "other", "FAIL Embedding model other is not downloaded. Fix: Run `python course.py"),
        ("MEMORY_RECORDINGS", "off", "FAIL Live chat model"),
        ("MEMORY_REHEARSAL", "nowhere", "FAIL Recordings There is no rehearsal"),
        ("MEMORY_CONTEXT_WINDOW", SECRET, "FAIL Settings Bad setting. MEMORY_CONTEXT_WINDOW"),
        ("MEMORY_DATABASE", f"mysql://ana:{SECRET}@127.0.0.1/db", "FAIL Database The database is neither"),
        ("OPENAI_API_KEY", f"{SECRET} x", "FAIL Live chat model The API key holds a space"),
        ("TAVILY_API_KEY", SECRET, "ok Web search"),
    ],
)
def test_each_setting_is_checked_and_the_report_goes_on(monkeypatch, name, value, expected):
    monkeypatch.setenv(name, value)
    assert expected in (shown := doctor()) and "Docker" in shown


def test_a_key_is_tried_without_spending_a_token(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    assert "offers mock, and accepts the key" in doctor()
    assert [received.path for received in model_server.received] == ["/v1/models"]
    monkeypatch.setenv("MEMORY_MODEL", "moc")
    assert "does not list moc. Fix: Set MEMORY_MODEL to one of: mock" in doctor()


def test_a_refused_key_fails_unless_a_rehearsal_stands_in(monkeypatch, tmp_path):
    with LoopbackServer(lambda received: failure(401, f"Incorrect key: {SECRET}")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://ana:{SECRET}@127.0.0.1:{server.port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", SECRET)
        assert "FAIL Live chat model" in (shown := doctor()) and "Check OPENAI_API_KEY" in shown

        rehearsal = Rehearsal(tmp_path / "mine")
        rehearsal.begin(Rehearsed(model="mock", server=server.url, context_window=4096, tool_mode="native"))
        shutil.copytree(services.DATA / "recordings", rehearsal.recordings)
        monkeypatch.setenv("MEMORY_REHEARSAL", str(rehearsal.folder))
        assert "FAIL" not in (shown := doctor()) and "from your rehearsal of mock" in shown


def test_the_local_model_is_found_without_starting_it(tmp_path):
    assert "is not installed" in doctor()
    add_ollama_model(tmp_path / "ollama", DEFAULT_MODEL)
    assert f"ok Live chat model {DEFAULT_MODEL} is installed" in doctor()


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "memory.db").write_text(text := "Not a database. " * 20)
    assert "It is not a SQLite database" in doctor() and (tmp_path / "memory.db").read_text() == text


def test_a_broken_library_is_reported_without_what_it_quotes(monkeypatch):
    def broken():
        raise OSError(f"libtorch is damaged, says {SECRET}")

    monkeypatch.setenv("TAVILY_API_KEY", SECRET)
    monkeypatch.setattr(services, "load_embeddings", broken)
    assert "OSError: libtorch is damaged, says *** Fix: Run `python course.py setup --repair`" in doctor()


def test_an_unreadable_env_file_is_explained(tmp_path, monkeypatch):
    (tmp_path / "env").write_text(f"OPENAI_API_KEY={SECRET}", encoding="utf-16")  # as PowerShell's > writes it
    monkeypatch.setenv("MEMORY_ENV_FILE", str(tmp_path / "env"))
    assert "it is not in UTF-8" in doctor()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ({"info": [[0, "28.1"]]}, ("ok", "engine 28.1")),
        ({"info": [[1, "Cannot connect"]]}, ("--", "not running")),
        ({"compose": [[1, "unknown command"]]}, ("--", "`docker compose` does not work")),
    ],
)
def test_docker_is_described_and_never_required(docker, script, expected):
    (docker().folder / "script.json").write_text(json.dumps(script))
    finding = basics.check_docker()
    assert finding.status == expected[0] and expected[1] in finding.detail


def test_missing_and_unsuitable_packages_are_listed(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("""
        [project]
        name = "course"
        dependencies = ["numpy<1", "pytest", "absent-here; python_version < '3'"]
        optional-dependencies = {course = ["course[inner]"], inner = ["absent-too"], other = ["unwanted"]}
    """)
    monkeypatch.setattr(basics, "ROOT", tmp_path)
    status, _, detail, fix = basics.check_packages()
    assert status == "FAIL" and detail.endswith("must be <1; absent-too is missing.") and "--repair" in fix


def test_a_full_disk_fails(monkeypatch):
    monkeypatch.setattr(basics.shutil, "disk_usage", lambda path: SimpleNamespace(free=1e8))
    assert basics.check_disk().status == "FAIL"


@pytest.mark.parametrize("version", [(3, 9, 0), (3, 15, 0)])
@pytest.mark.parametrize(("programs", "status", "words"), [([], "FAIL", "Python 3.12"), (["uv"], "ok", "will use uv")])
def test_an_unsupported_python_fails_unless_another_can_be_had(monkeypatch, version, programs, status, words):
    monkeypatch.setattr(shutil, "which", lambda name: name if name in programs else None)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        finding = basics.check_python()
    assert finding.status == status and words in finding.detail + finding.fix


@pytest.mark.parametrize("state", ["not built yet", "Python does not start", "unfinished", "cannot be imported"])
def test_it_is_useful_without_a_working_environment_and_builds_none(tmp_path, state):
    course = tmp_path / "course"
    for name in ("course.py", "pyproject.toml", "helpers/course/cli/doctor/basics.py"):
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, course / name)
    if state == "Python does not start":
        (course / ".venv").mkdir()
    elif state != "not built yet":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", course / ".venv"], check=True)
    if state == "cannot be imported":
        program = "import course; course.STAMP.write_text(f'{course.fingerprint()} {course.PACKAGES}')"
        subprocess.run([sys.executable, "-c", program], cwd=course, check=True)

    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-S", course / "course.py", "doctor"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    shown = " ".join(result.stdout.split())
    assert result.returncode == 1 and state in shown and "python course.py setup" in shown, result.stderr
    assert "ok Python" in shown and "Docker" in shown and (course / ".venv").exists() == (state != "not built yet")
