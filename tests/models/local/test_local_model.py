"""Installing, starting and stopping the local model, with a scripted program in place of llama.cpp's server."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import InvalidInputError, ModelError, connect_llm
from helpers.course import lesson_llm
from helpers.course.cli import model as command
from helpers.models.local import install, process
from helpers.models.local.catalogue import SMOLLM3
from helpers.models.local.convert import convert
from helpers.models.local.files import find_model
from helpers.models.local.process import LocalServer
from helpers.paths import ROOT
from helpers.settings import load_settings
from tests.support.caches import add_hub_model, add_ollama_model
from tests.support.hub import serve_hub, write_tiny_model
from tests.support.loopback import LoopbackServer, Response

REAL_PROGRAM = process.PROGRAM


@pytest.fixture(autouse=True)
def local(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "PROGRAM", ROOT / "tests" / "support" / "fake_local_server.py")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMORY_LOCAL_PORT", str(reserved.getsockname()[1]))
        if sys.platform != "linux":  # only Linux lets the server listen on a port that we still hold
            reserved.close()
        local = LocalServer(load_settings())
        local.home.mkdir()
        yield local
        local.stop()


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """A Hub that serves the ready-made file."""
    with serve_hub(monkeypatch) as hub:
        hub.add(SMOLLM3.gguf_repository, SMOLLM3.gguf_file, b"ready-made")
        monkeypatch.setattr(install.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**11))
        yield hub


@pytest.fixture
def weights(tmp_path):
    write_tiny_model(SMOLLM3, tmp_path / "weights")
    return tmp_path / "weights"


@pytest.fixture
def own_file(weights):
    convert(SMOLLM3, weights, Path("my model.gguf"))
    return Path("my model.gguf")


def installed(local, name=SMOLLM3.name):
    return find_model(name, local.home).read_bytes()


def starts(local):
    """The arguments of each server that was started."""
    return (local.home / "starts.txt").read_text().splitlines()


def test_the_model_is_installed_once_started_on_demand_and_stopped(local, hub):
    command.model()
    command.model()
    assert (installed(local), len(hub.received), local.running_model()) == (b"ready-made", 1, None)
    assert not list((local.home / "download").iterdir())
    assert connect_llm().chat("Who are you?").text == f"I am {SMOLLM3.name}"
    assert starts(local)[0].endswith(f"8192 {SMOLLM3.template}")
    assert (local.stop(), local.stop(), local.running_model()) == (True, False, None)


def test_callers_that_need_it_at_the_same_moment_share_one_server(local):
    command.model()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: LocalServer(load_settings()).start(SMOLLM3.name), range(4)))
    assert len(starts(local)) == 1 and local.stop()


def test_a_lesson_that_misses_its_recordings_says_how_to_get_a_model(local):
    with pytest.raises(ModelError, match=r"(?s)No recording.*`python course\.py model`"):
        lesson_llm().chat("A question that nobody recorded")
    assert not list(local.home.iterdir())


def test_a_model_without_its_library_says_what_to_install(monkeypatch):
    command.model()
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    for attempt in (connect_llm, command.model):
        with pytest.raises(ModelError, match=r"pip install .*\[llama\]"):
            attempt()


def test_a_file_of_the_users_is_copied_and_served_with_its_own_template(local, hub, own_file, capsys):
    command.model(file=own_file, start=True)
    command.model("mine", file=own_file)
    assert "MEMORY_MODEL=mine" in capsys.readouterr().out
    assert installed(local) == installed(local, "mine") == own_file.read_bytes()
    assert connect_llm(model="mine").chat("Who are you?").text == "I am mine"
    assert starts(local)[1].endswith("mine.gguf 8192") and not hub.received


@pytest.mark.parametrize("folder", ["ollama", "models"])
def test_a_model_in_an_ollama_folder_is_used_where_it_is(local, hub, tmp_path, folder):
    add_ollama_model(tmp_path / folder, SMOLLM3.name)
    command.model(start=True)
    assert str(tmp_path / folder / "blobs") in starts(local)[0] and not hub.received


@pytest.mark.parametrize("ready_made", [True, False])
def test_files_in_the_hubs_cache_are_not_downloaded_again(local, hub, tmp_path, weights, own_file, ready_made):
    hub.files.clear()
    files = {SMOLLM3.gguf_file: own_file} if ready_made else {path.name: path for path in weights.iterdir()}
    add_hub_model(tmp_path / "hub", SMOLLM3.gguf_repository if ready_made else SMOLLM3.weights_repository, files)
    for cached in (tmp_path / "hub").glob("*/snapshots/*/*"):
        cached.write_bytes(files[cached.name].read_bytes())
    command.model()
    assert installed(local) == own_file.read_bytes()


def test_a_file_that_the_hub_refuses_is_built_from_the_publishers_weights(local, hub, weights):
    hub.files.clear()
    for path in weights.iterdir():
        hub.add(SMOLLM3.weights_repository, path.name, path.read_bytes())
    command.model()
    assert installed(local).startswith(b"GGUF") and not list((local.home / "download").iterdir())


def test_a_hub_that_serves_neither_points_to_the_file_option(hub):
    hub.files.clear()
    with pytest.raises(ModelError, match="model --file"):
        command.model()


def test_a_full_disk_is_noticed_before_the_download(hub, monkeypatch):
    monkeypatch.setattr(install.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(ModelError, match="MEMORY_LOCAL_HOME"):
        command.model()
    assert not hub.received


@pytest.mark.parametrize("content", [None, b"", b"<html>Not found</html>", b"GGUF\x03\x00\x00\x00\x01"])
def test_a_file_that_is_no_gguf_is_refused(local, content):
    if content is not None:
        Path("model.gguf").write_bytes(content)
    with pytest.raises(InvalidInputError, match=r"model\.gguf cannot be read"):
        command.model(file=Path("model.gguf"))
    assert not list(local.home.iterdir())


def test_a_name_with_no_file_or_that_is_a_path_is_refused(own_file):
    with pytest.raises(InvalidInputError, match=r"--file.*OPENAI_BASE_URL"):
        command.model("qwen3:8b")
    with pytest.raises(InvalidInputError, match="cannot name"):
        command.model("../mine", file=own_file)


def test_the_real_server_refuses_a_damaged_model_and_its_log_is_named(local, monkeypatch):
    pytest.importorskip("xllamacpp", reason="it has no wheel for this computer")
    monkeypatch.setattr(process, "PROGRAM", REAL_PROGRAM)
    with pytest.raises(ModelError, match=local.log_file.name):
        command.model(start=True)
    assert "failed to load model" in local.log_file.read_text()


@pytest.mark.parametrize("reply", ["<html>", {"data": [{"id": "another"}]}], ids=["a web page", "another model"])
def test_another_program_on_the_port_is_noticed(monkeypatch, reply):
    command.model()
    with LoopbackServer(lambda _: Response(reply)) as other:
        monkeypatch.setenv("MEMORY_LOCAL_PORT", str(other.port))
        with pytest.raises(ModelError, match="MEMORY_LOCAL_PORT"):
            connect_llm().chat("Hi")


def test_a_process_that_inherited_the_servers_number_is_left_alone(local):
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as other:
        local.log_file.with_suffix(".pid").write_text(str(other.pid))
        assert local.stop() is False and other.poll() is None
