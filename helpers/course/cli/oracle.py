"""`python course.py oracle up | status | down`: the course's Oracle database, in Docker."""

import io
import os
import re
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable
from typing import Annotated
from urllib.parse import quote

import typer
from dotenv import dotenv_values
from dotenv.parser import parse_stream
from rich.console import Console
from rich.text import Text

from ...errors import InvalidInputError, StorageError
from ...paths import ROOT
from ...settings import load_settings
from ...stores.connect import connect_database
from ...stores.oracle.errors import has_code

ENV_FILE = ROOT / ".env"
COMPOSE_FILE = ROOT / "docker" / "compose.yaml"

# These names are also in the compose file.
CONTAINER = "memory-aware-agents-oracle"
VOLUME = "memory-aware-agents-oracle-data"
APP_USER = "course"
ADMIN_PASSWORD = "MEMORY_ORACLE_ADMIN_PASSWORD"
APP_PASSWORD = "MEMORY_ORACLE_APP_PASSWORD"
PORT = "MEMORY_ORACLE_PORT"

START_SECONDS: float = 15 * 60
LISTENER_SECONDS: float = 90  # a database announces itself to its listener about once a minute
POLL_SECONDS: float = 3

# The image sets itself up only while its volume is empty, so starting again cannot mend a first start that failed.
START_AFRESH = (
    "No login from this folder has succeeded yet. A first start that fails leaves a database without its user, and "
    "starting again does not mend it. Run `python course.py oracle up --afresh` to delete it and make a new one. "
    "If it holds memories from another copy of the course, see Lost passwords in docs/oracle.md instead."
)

app = typer.Typer(help="Run Oracle Database Free in Docker.", no_args_is_help=True)
console = Console(markup=False, highlight=False, soft_wrap=True)


@app.command()
def up(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The port on this computer; 1521 at first.")
    ] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="First delete the database, after asking.")] = False,
) -> None:
    """Start the database, wait until it is ready, and make it the course's database."""
    _check_docker()
    if afresh:
        typer.confirm(f"Delete the Docker volume {VOLUME}, and every memory in it?", abort=True)
        _stop_container("--volumes")
    values = _container_settings(port)
    _save(values)  # before the first start, which fixes the passwords for good
    console.print("Starting Oracle. The first start downloads the image and takes several minutes.")
    with console.status("Starting the container") as spinner:
        _start_container(values, lambda line: spinner.update(Text(line)))
        _wait_until_healthy(lambda line: spinner.update(Text(line)))

    url = f"oracle://{APP_USER}:{quote(values[APP_PASSWORD], safe='')}@127.0.0.1:{values[PORT]}/FREEPDB1"
    console.print(f"Ready on port {values[PORT]}: {_first_login(url)}")
    before = _saved().get("MEMORY_DATABASE")
    _save({"MEMORY_DATABASE": url})
    console.print(f"MEMORY_DATABASE in {ENV_FILE} selects it. Memories in other databases stay where they are.")
    if before and before != url:
        console.print("The earlier value is still in that file, as a comment.")
    if load_settings().database.get_secret_value() != url:
        console.print("Another MEMORY_DATABASE, in your environment or this folder's .env, overrides it. Remove that.")


@app.command()
def status() -> None:
    """Show the state of the container, and log in to the Oracle database that the settings name."""
    try:
        _check_docker()
        console.print(f"Container: {_state()}")
    except StorageError as error:  # a hosted database needs no Docker, so carry on
        console.print(f"Container: unknown. {error}")
    if not _oracle_is_selected():
        console.print("MEMORY_DATABASE does not select Oracle. `python course.py oracle up` sets it.")
        return
    with connect_database() as database:
        console.print(f"MEMORY_DATABASE: {database!r}\nServer: {database.banner()}")


@app.command()
def down() -> None:
    """Stop the database, and keep its data."""
    _check_docker()
    _stop_container()
    console.print(f"Oracle is stopped. Its data is kept, in the Docker volume {VOLUME}.")
    if re.match(rf"oracle://{APP_USER}:.*@127\.0\.0\.1:", load_settings().database.get_secret_value()):
        console.print(
            "MEMORY_DATABASE still selects it, so lessons will fail until you run `python course.py oracle up`. "
            f"To use SQLite meanwhile, put a # before that line in {ENV_FILE}. The two databases share no memories."
        )


def _first_login(url: str) -> str:
    """Log in, and return the server's banner. The listener may not know of the service yet, so this waits."""
    deadline = time.monotonic() + LISTENER_SECONDS
    while True:
        try:
            with connect_database(url) as database:
                return database.banner()
        except StorageError as error:
            if has_code(error, "ORA-01017") and not _has_logged_in():
                raise StorageError(f"Oracle refused the login of {APP_USER} (ORA-01017). {START_AFRESH}") from error
            if not has_code(error, "DPY-6001", "ORA-12514") or time.monotonic() >= deadline:
                raise
        time.sleep(POLL_SECONDS)


def _has_logged_in() -> bool:
    """Whether `up` has ever finished. It then wrote the URL to .env, where it stays, if only as a comment."""
    return re.search(rf"oracle://{APP_USER}:.*@127\.0\.0\.1:", _read_env()) is not None


def _oracle_is_selected() -> bool:
    return load_settings().database.get_secret_value().strip().lower().startswith("oracle://")


# Docker


def _check_docker() -> None:
    without = "Without Docker, the course runs on SQLite, or on a hosted Oracle (docs/oracle.md)."
    if not COMPOSE_FILE.is_file():
        raise StorageError(f"{COMPOSE_FILE} is missing. Run this command from a checkout of the course.")
    if not shutil.which("docker"):
        raise StorageError(f"Docker is not installed. Get it from https://docs.docker.com/get-docker/. {without}")
    if _docker("compose", "version").returncode:
        raise StorageError(f"`docker compose` does not work. Install Docker's Compose plugin. {without}")
    if (result := _docker("info", "--format", "{{.ServerVersion}}")).returncode:
        raise StorageError(
            f"Docker's engine cannot be reached: {_last_lines(result.stdout)}\n"
            f"Start Docker Desktop or the docker service, and check that your account may use it. {without}"
        )


def _start_container(values: dict[str, str], show: Callable[[str], None]) -> None:
    result = _compose("up", "--detach", variables=values, show=show)
    if not result.returncode:
        return
    if re.search("already allocated|already in use$|ports are not available", result.stdout, re.I | re.MULTILINE):
        raise StorageError(
            f"Another program is using port {values[PORT]}. Stop it, or choose another port: "
            f"`python course.py oracle up --port {int(values[PORT]) % 65535 + 1}`."
        )
    raise StorageError(f"Docker could not start Oracle: {_last_lines(result.stdout)}\nFix that, and try again.")


def _stop_container(*options: str) -> None:
    with console.status("Stopping Oracle"):
        # Compose wants a value for each variable, even to stop.
        result = _compose("down", *options, variables={ADMIN_PASSWORD: "unused", APP_PASSWORD: "unused"})
    if result.returncode:
        raise StorageError(f"Docker could not stop Oracle: {_last_lines(result.stdout)}\nFix that, and try again.")


def _wait_until_healthy(show: Callable[[str], None]) -> None:
    started = time.monotonic()
    while (state := _state()) != "healthy":
        waited = time.monotonic() - started
        if state != "starting":
            next_step = "Then run `python course.py oracle down`, and `up` again." if _has_logged_in() else START_AFRESH
            raise StorageError(
                f"The Oracle container is {state}. `docker logs {CONTAINER}` says why. It needs at least 2 GB of "
                f"memory, and free disk space. {next_step}"
            )
        if waited >= START_SECONDS:
            raise StorageError(
                f"Oracle is still starting after {waited / 60:.0f} minutes. Follow it with "
                f"`docker logs --follow {CONTAINER}`, or run `python course.py oracle up` to go on waiting."
            )
        show(f"Waiting for the database to open: {waited:.0f} s")
        time.sleep(POLL_SECONDS)


def _state() -> str:
    """Docker's word for the container: starting, healthy, unhealthy, exited or paused, for instance."""
    template = "{{.State.Status}} {{if .State.Health}}{{.State.Health.Status}}{{end}}"
    result = _docker("container", "inspect", "--format", template, CONTAINER)
    if result.returncode:
        if "no such" in result.stdout.lower():
            return "not running"
        raise StorageError(f"Docker could not inspect Oracle: {_last_lines(result.stdout)}\nFix that, and try again.")
    words = _last_lines(result.stdout, 1).split()
    return words[-1] if words[0] == "running" else words[0]


def _compose(
    *arguments: str, variables: dict[str, str], show: Callable[[str], None] | None = None
) -> subprocess.CompletedProcess[str]:
    project = ("--project-name", "memory-aware-agents", "--file", str(COMPOSE_FILE))
    return _docker("compose", *project, *arguments, variables=variables, show=show)


def _docker(
    *arguments: str, variables: dict[str, str] | None = None, show: Callable[[str], None] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run Docker, and `show` each line that it prints. Passwords go in `variables`: anyone can read a command line."""
    command = [shutil.which("docker") or "docker", *arguments]
    environment = {**os.environ, **(variables or {})}
    lines = []
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if show and line.strip():
                show(line.strip())
    return subprocess.CompletedProcess(command, process.returncode, "".join(lines))


def _last_lines(output: str, count: int = 3) -> str:
    return "\n".join(output.strip().splitlines()[-count:])


# The .env file


def _container_settings(port: int | None) -> dict[str, str]:
    """The passwords and the port that .env has, and new ones where it has none."""
    saved = _saved()
    if APP_PASSWORD not in saved and _docker("volume", "inspect", VOLUME).returncode == 0:
        raise StorageError(
            f"The Docker volume {VOLUME} already holds a database, but its password is not in {ENV_FILE}. "
            f"Copy {APP_PASSWORD} from the .env that made it, or see Lost passwords in docs/oracle.md."
        )
    chosen = str(port or saved.get(PORT, 1521))
    if not chosen.isdecimal() or not 0 < int(chosen) < 65536:
        raise InvalidInputError(f"{PORT} is {chosen!r}. Set it to a port such as 1521, in {ENV_FILE}.")
    # An Oracle password is safest as up to 30 letters and digits, starting with a letter.
    passwords = {name: saved.get(name, f"Pw{secrets.token_hex(13)}") for name in (ADMIN_PASSWORD, APP_PASSWORD)}
    return {**passwords, PORT: chosen}


def _saved() -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(_read_env().removeprefix("\ufeff"), newline=None))
    return {name: value for name, value in values.items() if value}


def _save(values: dict[str, str]) -> None:
    """Add settings to the end of .env. A line that one replaces becomes a comment; all others stay as they are."""
    saved = _saved()
    changed = {name: value for name, value in values.items() if saved.get(name) != value}
    if not changed:
        return
    text = _read_env()
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    kept = "".join(
        re.sub(r"(?m)^(?=[^\r\n])", "# ", entry.original.string) if entry.key in changed else entry.original.string
        for entry in parse_stream(io.StringIO(text.removeprefix(mark), newline=""))
    )
    if kept and not kept.endswith("\n"):
        kept += newline
    _write_env(mark + kept + "".join(f"{name}={value}{newline}" for name, value in changed.items()))


def _read_env() -> str:
    try:
        return ENV_FILE.read_bytes().decode() if ENV_FILE.exists() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"Cannot read {ENV_FILE}: {error}. Make it a readable UTF-8 file.") from None


def _write_env(text: str) -> None:
    """Replace the file in one step, so that a crash cannot leave half of it. Only its owner may read it."""
    target = ENV_FILE.resolve()
    draft = target.with_name(f"{target.name}.{secrets.token_hex(4)}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_bytes(text.encode())
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StorageError(f"Cannot write {ENV_FILE}: {error.strerror}. Make its folder writable.") from error
