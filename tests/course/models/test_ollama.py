"""Installing, starting and stopping the local model, with a scripted `ollama` as the only one to be found."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import InvalidInputError, ModelError, connect_llm
from helpers.course.cli import model as command
from helpers.course.models import ollama as module
from helpers.course.models.catalogue import COURSE_MODELS, SMOLLM2, SMOLLM3
from helpers.course.models.convert import convert
from helpers.course.models.ollama import DEFAULT_MODEL, Ollama
from helpers.paths import ROOT
from helpers.settings import load_settings
from tests.support.hub import serve_hub, write_tiny_model
from tests.support.loopback import LoopbackServer, Response

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the scripted ollama needs a POSIX shell")


@pytest.fixture(autouse=True)
def ollama(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "ollama"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{ROOT}/tests/support/fake_ollama.py" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setattr(module, "sys", SimpleNamespace(prefix=str(tmp_path)))
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setenv("FAKE_OLLAMA_CALLS", str(tmp_path / "calls.jsonl"))
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMORY_OLLAMA_PORT", str(reserved.getsockname()[1]))
        if sys.platform != "linux":  # only Linux lets the server listen on a port that we still hold
            reserved.close()
        ollama = Ollama(load_settings())
        yield ollama
        ollama.stop()


@pytest.fixture
def hub(monkeypatch):
    """A Hub that serves both models' ready-made files."""
    with serve_hub(monkeypatch) as hub:
        for model in COURSE_MODELS.values():
            hub.add(model.gguf_repository, model.gguf_file, f"ready-made {model.name}".encode())
        monkeypatch.setattr(command.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**11))
        yield hub


def installed(ollama, name):
    """The Modelfile and the bytes that Ollama was given."""
    manifest = json.loads((ollama.home / "manifests" / name).read_text())
    return manifest["modelfile"], bytes.fromhex(manifest["file"])


def calls():
    return [json.loads(line) for line in Path("calls.jsonl").read_text().splitlines()]


def test_the_server_starts_once_on_loopback_and_stops(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "the-users-own")
    assert ollama.start() == ollama.start() == []
    (started,) = calls()
    assert started["OLLAMA_HOST"] == f"127.0.0.1:{load_settings().ollama_port}"
    assert (started["OLLAMA_NO_CLOUD"], started["OLLAMA_CONTEXT_LENGTH"]) == ("1", "8192")
    assert (ollama.stop(), ollama.stop(), ollama.running_models()) == (True, False, None)


def test_without_a_model_the_error_gives_the_command_and_nothing_starts():
    with pytest.raises(ModelError, match=r"`python course\.py model`"):
        connect_llm().chat("A question that nobody recorded")
    assert not Path("calls.jsonl").exists()


def test_the_courses_model_is_installed_once_and_then_started_on_demand(ollama, hub):
    command.model()
    command.model()
    assert [each["command"] for each in calls()].count("create") == 1
    assert not list((ollama.home / "download").iterdir())
    command.model(stop=True)
    assert ollama.running_models() is None
    assert connect_llm(live=True).chat("Who are you?").text == f"I am {DEFAULT_MODEL}"


def test_another_model_is_pulled_also_into_a_relative_folder(monkeypatch, capsys):
    monkeypatch.setenv("MEMORY_OLLAMA_HOME", "ollama")
    command.model("tiny")
    assert "MEMORY_MODEL=tiny" in capsys.readouterr().out
    assert connect_llm(model="tiny").chat("Who are you?").text == "I am tiny"


@pytest.mark.parametrize(("step", "message"), [("serve", r"server\.log"), ("create", "`ollama create .* failed")])
def test_a_failing_step_says_where_its_reason_is(hub, monkeypatch, step, message):
    monkeypatch.setenv("FAKE_OLLAMA_FAILS", step)
    with pytest.raises(ModelError, match=message):
        command.model()


def test_a_full_disk_is_noticed_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(command.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(ModelError, match="MEMORY_OLLAMA_HOME"):
        command.model()
    assert not hub.received


def test_a_missing_program_says_where_to_get_it(ollama):
    Path("bin/ollama").unlink()
    with pytest.raises(ModelError, match=r"ollama\.com"):
        ollama.start()


def test_another_program_on_the_port_is_noticed(monkeypatch):
    with LoopbackServer(lambda _: Response("<html>")) as other:
        monkeypatch.setenv("MEMORY_OLLAMA_PORT", str(other.port))
        with pytest.raises(ModelError, match="MEMORY_OLLAMA_PORT"):
            Ollama(load_settings()).start()


def test_a_process_that_inherited_the_servers_number_is_left_alone(ollama):
    ollama.home.mkdir()
    with subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE) as other:
        (ollama.home / f"server-{load_settings().ollama_port}.pid").write_text(str(other.pid))
        assert ollama.stop() is False and other.poll() is None


@pytest.mark.parametrize("model", [SMOLLM2, SMOLLM3], ids=lambda model: model.name)
def test_a_ready_made_file_is_installed_as_it_is_with_the_models_template(ollama, hub, model):
    command.model(f"{model.name}:latest")
    modelfile, file = installed(ollama, model.name)
    assert file == f"ready-made {model.name}".encode()
    assert model.template in modelfile and "repeat_penalty 1.0" in modelfile


@pytest.mark.parametrize("model", [SMOLLM2, SMOLLM3], ids=lambda model: model.name)
def test_a_file_that_the_hub_refuses_is_built_from_the_publishers_weights(ollama, hub, model, tmp_path):
    hub.files.clear()
    write_tiny_model(model, tmp_path / "weights")
    for path in (tmp_path / "weights").iterdir():
        hub.add(model.weights_repository, path.name, path.read_bytes())
    command.model(model.name)
    assert installed(ollama, model.name)[1].startswith(b"GGUF")
    assert not list((ollama.home / "download").iterdir())


def test_a_hub_that_serves_neither_points_to_the_file_option(hub):
    hub.files.clear()
    with pytest.raises(ModelError, match="smollm3-3b --file"):
        command.model(SMOLLM3.name)


def test_a_file_of_the_users_is_installed_and_kept(ollama, hub, tmp_path):
    write_tiny_model(SMOLLM3, tmp_path / "weights")
    convert(SMOLLM3, tmp_path / "weights", Path("my model.gguf"))
    for name in (SMOLLM3.name, "mine"):
        command.model(name, file=Path("my model.gguf"))
        modelfile, file = installed(ollama, name)
        assert file == Path("my model.gguf").read_bytes()
        assert ("TEMPLATE" in modelfile) == (name == SMOLLM3.name)
    with pytest.raises(InvalidInputError, match="holds a smollm3 model"):
        command.model(SMOLLM2.name, file=Path("my model.gguf"))
    assert not hub.received


@pytest.mark.parametrize("content", [None, b"", b"<html>Not found</html>", b"GGUF\x03\x00\x00\x00\x01"])
def test_a_file_that_is_no_gguf_is_refused_before_anything_starts(content):
    if content is not None:
        Path("model.gguf").write_bytes(content)
    with pytest.raises(InvalidInputError, match=r"model\.gguf cannot be read"):
        command.model(SMOLLM3.name, file=Path("model.gguf"))
    assert not Path("calls.jsonl").exists()


def test_a_model_without_ollama_says_why_it_was_needed(tmp_path, monkeypatch):
    (tmp_path / "ollama" / "manifests").mkdir(parents=True)
    monkeypatch.setattr("helpers.course.models.ollama.shutil.which", lambda *_, **__: None)
    with pytest.raises(ModelError, match=r"(?s)No recording.*Ollama is not installed"):
        connect_llm().chat("Something new")
