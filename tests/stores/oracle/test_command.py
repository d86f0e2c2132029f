"""`oracle up | status | down`, with a scripted `docker` as the only program on PATH."""

import json
import os
import re
import sys

import pytest
from dotenv import dotenv_values
from typer.testing import CliRunner

from helpers.course.cli import oracle as command
from helpers.errors import HelpersError
from helpers.paths import ROOT
from tests.stores.oracle.recording import PASSWORD, URL, failure

FAKE_DOCKER = """
import json, os, pathlib, sys
folder, line = pathlib.Path(__file__).parent, " ".join(sys.argv[1:])
with open(folder / "calls.jsonl", "a") as calls:
    print(json.dumps([line, {k: v for k, v in os.environ.items() if "ORACLE_" in k}]), file=calls)
script = json.loads((folder / "script.json").read_text())
replies = next((replies for words, replies in script.items() if words in line), [[0, ""]])
code, output = replies.pop(0) if len(replies) > 1 else replies[0]
(folder / "script.json").write_text(json.dumps(script))
print(output, file=sys.stderr if code else sys.stdout)
sys.exit(code)
"""


class FakeDocker:
    def __init__(self, folder):
        self.folder = folder
        program = folder / "fake_docker.py"
        program.write_text(FAKE_DOCKER)
        self.executable = folder / ("docker.bat" if os.name == "nt" else "docker")
        run = f'"{sys.executable}" -IS "{program}"'
        self.executable.write_text(f"@{run} %*" if os.name == "nt" else f'#!/bin/sh\nexec {run} "$@"\n')
        self.executable.chmod(0o755)
        self.script = {}
        self.reply("volume inspect", (1, "no such volume"))
        self.reply("container inspect", (0, "running starting"), (0, "running healthy"))

    def reply(self, words, *replies):
        """Exit codes and output for the commands that hold `words`. The last one repeats."""
        self.script[words] = replies
        (self.folder / "script.json").write_text(json.dumps(self.script))

    def calls(self, words=""):
        calls = map(json.loads, (self.folder / "calls.jsonl").read_text().splitlines())
        return [(line, variables) for line, variables in calls if words in line]


@pytest.fixture
def env_file(tmp_path, monkeypatch, recorder):
    path = tmp_path / ".env"
    monkeypatch.setattr(command, "ENV_FILE", path)
    recorder.reply(r"v\$version", [("a scripted banner",)])
    return path


@pytest.fixture(autouse=True)
def docker(tmp_path, monkeypatch, env_file):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(command, "POLL_SECONDS", 0)
    return FakeDocker(tmp_path / "bin")


def run(*arguments, answer=None):
    result = CliRunner().invoke(command.app, arguments, answer, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_up_makes_passwords_waits_logs_in_and_writes_the_setting(docker, env_file, recorder):
    output = run("up")
    saved = dotenv_values(env_file)
    password, admin = saved[command.APP_PASSWORD], saved[command.ADMIN_PASSWORD]
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9]{20,29}", password) and password != admin
    assert saved.pop("MEMORY_DATABASE") == f"oracle://course:{password}@127.0.0.1:1521/FREEPDB1"
    assert [variables for _, variables in docker.calls("up --detach")] == [saved]
    assert len(docker.calls("container inspect")) == 2
    assert recorder.pool_arguments["password"] == password
    assert "a scripted banner" in output and "overrides" not in output
    assert not re.search(f"{password}|{admin}", output + " ".join(line for line, _ in docker.calls()))
    assert os.name == "nt" or env_file.stat().st_mode & 0o077 == 0


def test_up_waits_for_the_listener_to_learn_of_the_service_but_not_for_ever(recorder, monkeypatch):
    recorder.fail(r"v\$version", "DPY-6001: scripted", times=2)
    assert "a scripted banner" in run("up")
    recorder.fail(r"v\$version", "DPY-6001: scripted")
    monkeypatch.setattr(command, "LISTENER_SECONDS", 0)
    with pytest.raises(HelpersError, match="DPY-6001"):
        run("up")


def test_up_again_changes_nothing(docker, env_file):
    run("up", "--port", "1600")
    before = env_file.read_bytes()
    docker.reply("volume inspect", (0, "[]"))
    run("up")
    assert env_file.read_bytes() == before and b":1600/" in before


def test_up_keeps_what_is_in_the_file(env_file):
    others = '\ufeffOPENAI_API_KEY=key # mine\r\nNOTE="two\r\nMEMORY_DATABASE=lines"\r\n\r\n'
    env_file.write_bytes(f"{others}export MEMORY_DATABASE=mine.db\r\nLAST=é".encode())
    assert "as a comment" in run("up")
    text = env_file.read_bytes().decode()
    assert text.startswith(f"{others}# export MEMORY_DATABASE=mine.db\r\nLAST=é\r\nMEMORY_ORACLE_")
    assert text.endswith("/FREEPDB1\r\n")


def test_up_says_when_the_environment_overrides_the_file(monkeypatch):
    monkeypatch.setenv("MEMORY_DATABASE", "mine.db")
    assert "overrides" in run("up")


@pytest.mark.parametrize(
    ("words", "reply", "message"),
    [
        ("compose version", (1, "unknown command"), "Compose plugin"),
        ("info", (1, "no daemon"), "no daemon\nStart Docker Desktop"),
        ("volume inspect", (0, "[]"), "Lost passwords"),
        ("up --detach", (1, "Bind failed: port is already allocated"), "--port 1522"),
        ("up --detach", (1, "bind: address already in use"), "--port 1522"),
        ("up --detach", (1, "The name is already in use by container [x]"), "already in use by container"),
        ("container inspect", (0, "exited unhealthy"), "is exited. `docker logs"),
        ("container inspect", (0, "running unhealthy"), "is unhealthy"),
        ("container inspect", (0, "running starting"), "still starting"),
        ("container inspect", (1, "engine stopped"), "engine stopped"),
    ],
)
def test_a_failed_start_says_what_to_do_and_selects_nothing(docker, env_file, monkeypatch, words, reply, message):
    monkeypatch.setattr(command, "START_SECONDS", 0)
    docker.reply(words, reply)
    with pytest.raises(HelpersError, match=message):
        run("up")
    assert "MEMORY_DATABASE" not in dotenv_values(env_file)


def test_a_refused_login_selects_nothing_and_keeps_the_passwords(env_file, monkeypatch):
    def connect(**arguments):
        raise failure("ORA-01017: scripted")

    monkeypatch.setattr("oracledb.connect", connect)
    with pytest.raises(HelpersError, match="Lost passwords"):
        run("up")
    assert set(dotenv_values(env_file)) == {command.ADMIN_PASSWORD, command.APP_PASSWORD, command.PORT}


@pytest.mark.parametrize("fault", ["the container exits", "the user is missing"])
@pytest.mark.parametrize("history", ["never ready", "ready once", "ready once, then deselected"])
def test_starting_afresh_is_offered_only_if_no_login_has_ever_succeeded(docker, env_file, recorder, fault, history):
    if history != "never ready":
        run("up")
    if "deselected" in history:
        env_file.write_text(env_file.read_text().replace("MEMORY_DATABASE", "# MEMORY_DATABASE"))
    if fault == "the container exits":
        docker.reply("container inspect", (0, "exited unhealthy"))
    recorder.fail(r"v\$version", "ORA-01017: scripted")
    with pytest.raises(HelpersError) as caught:
        run("up")
    assert ("up --afresh" in str(caught.value)) == (history == "never ready")
    assert not docker.calls("--volumes")


def test_starting_afresh_asks_before_it_deletes_the_volume(docker):
    assert CliRunner().invoke(command.app, ["up", "--afresh"], "\n").exit_code == 1
    assert not docker.calls("compose.yaml")
    assert "Ready" in run("up", "--afresh", answer="y\n")
    assert [line.partition(".yaml ")[2] for line, _ in docker.calls("compose.yaml")] == [
        "down --volumes",
        "up --detach",
    ]


@pytest.mark.parametrize(("content", "message"), [("A=1".encode("utf-16"), "UTF-8"), (b"MEMORY_ORACLE_PORT=x", "'x'")])
def test_a_file_that_cannot_be_used_is_left_alone(env_file, content, message):
    env_file.write_bytes(content)
    with pytest.raises(HelpersError, match=message):
        run("up")
    assert env_file.read_bytes() == content


def test_without_docker_up_fails_and_status_still_checks_a_hosted_database(docker, env_file):
    docker.executable.unlink()
    with pytest.raises(HelpersError, match="not installed"):
        run("up")
    assert not env_file.exists()
    env_file.write_text(f"MEMORY_DATABASE={URL}")
    output = run("status")
    assert "not installed" in output and "a scripted banner" in output and PASSWORD not in output


def test_status_before_the_first_start(docker):
    docker.reply("container inspect", (1, "Error: No such container"))
    assert re.search("Container: not running\n.*does not select Oracle", run("status"))


def test_down_keeps_the_data_and_explains_the_setting(docker, env_file):
    assert "still selects" not in run("down")
    run("up")
    before = env_file.read_bytes()
    assert re.search("data is kept.*\n.*still selects it.*SQLite", run("down"))
    assert all(line.endswith("compose.yaml down") for line, _ in docker.calls(" down"))
    assert env_file.read_bytes() == before


def test_a_failed_stop_is_raised(docker):
    docker.reply(" down", (1, "cannot stop"))
    with pytest.raises(HelpersError, match="cannot stop"):
        run("down")


def test_the_compose_file_the_command_and_the_workflow_agree():
    compose = command.COMPOSE_FILE.read_text()
    for name in (command.CONTAINER, command.VOLUME, command.APP_USER):
        assert f": {name}\n" in compose
    assert set(re.findall(r"\$\{(\w+)", compose)) == {command.ADMIN_PASSWORD, command.APP_PASSWORD, command.PORT}
    assert re.search(r"image: \S+", compose)[0] + " " in (ROOT / ".github/workflows/oracle.yml").read_text()
