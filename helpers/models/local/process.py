"""Starting and stopping the local model's server.

It is a process of its own, which notebooks and commands share. So the model is in memory once, and the prompts that
the server has read stay cached when a kernel restarts.
"""

import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import httpx2
import psutil

from ...errors import ModelError, NoModelError
from ...settings import Settings
from .catalogue import CONTEXT_WINDOW, SMOLLM3
from .files import find_model

PROGRAM = Path(__file__).with_name("serve.py")
START_SECONDS = 300  # it reads the whole model from the disk
OR_A_SERVER = "Or set OPENAI_API_KEY to use OpenAI, or OPENAI_BASE_URL to use another server, such as Ollama."
NO_LIBRARY = (
    "The local model needs xllamacpp, which has no build for macOS 12 or for Windows on Arm. Elsewhere, run "
    '`pip install ".[llama]"` in the folder of the course.'
)


class LocalServer:
    """The server at `MEMORY_LOCAL_PORT`, which runs one of the models in `MEMORY_LOCAL_HOME`."""

    def __init__(self, settings: Settings) -> None:
        self.home = settings.local_home.expanduser().absolute()  # the server runs in another folder
        self.port = settings.local_port
        self.base_url = f"http://127.0.0.1:{self.port}/v1"
        self.log_file = self.home / f"server-{self.port}.log"
        self._pid_file = self.log_file.with_suffix(".pid")

    def running_model(self) -> str | None:
        """Return the name of the model that is being served, or None if no server is ready."""
        try:
            response = httpx2.get(f"{self.base_url}/models", timeout=5, trust_env=False)
            if response.status_code == httpx2.codes.SERVICE_UNAVAILABLE:  # it is still loading the model
                return None
            return str(response.json()["data"][0]["id"])
        except httpx2.TransportError:
            return None
        except (ValueError, LookupError, TypeError):
            raise self._port_is_taken() from None

    def file_to_serve(self, name: str) -> Path:
        """Return the model's file, or raise `NoModelError` if this computer cannot run that model."""
        file = find_model(name, self.home)
        if file is None:
            command = "python course.py model" + ("" if name == SMOLLM3.name else f" {name} --file FILE")
            raise NoModelError(f"The local model {name} is not installed. Run `{command}`. {OR_A_SERVER}")
        if not find_spec("xllamacpp"):
            raise NoModelError(f"{NO_LIBRARY} {OR_A_SERVER}")
        return file

    def start(self, name: str) -> None:
        """Return once this model is being served. A server that runs another model is stopped first."""
        if self.running_model() == name:
            return
        file = self.file_to_serve(name)
        from filelock import FileLock

        try:
            self.home.mkdir(parents=True, exist_ok=True)
            with FileLock(self.log_file.with_suffix(".lock")):  # two notebooks may both need it at this moment
                if self.running_model() == name:
                    return
                self.stop()
                if self.running_model():
                    raise self._port_is_taken()
                self._wait_until_ready(self._launch(name, file), name)
        except OSError as error:
            raise ModelError(f"Cannot start the local model: {error}. Check MEMORY_LOCAL_HOME.") from error

    def stop(self) -> bool:
        """Stop the server that `start` began, and return whether there was one."""
        try:
            process = psutil.Process(int(self._pid_file.read_text()))
            words = [Path(word).name for word in process.cmdline()]
        except (FileNotFoundError, ValueError, psutil.Error):
            return False
        is_ours = PROGRAM.name in words and str(self.port) in words  # the number may have gone to another program
        if is_ours:
            family = [*process.children(recursive=True), process]  # on Windows, a venv's Python starts another
            for member in family:
                member.kill()  # it has nothing to save
            psutil.wait_procs(family, timeout=5)
        self._pid_file.unlink(missing_ok=True)
        return is_ours

    def _launch(self, name: str, file: Path) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", str(PROGRAM), str(self.port), name, str(file), str(CONTEXT_WINDOW)]
        if name == SMOLLM3.name:
            command.append(str(SMOLLM3.template))
        with self.log_file.open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # interrupting a notebook must not stop it
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._pid_file.write_text(str(process.pid))
        return process

    def _wait_until_ready(self, process: subprocess.Popen[bytes], name: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            if self.running_model() == name:
                return
            time.sleep(0.1)
        process.kill()
        raise ModelError(f"The local model did not start on port {self.port}. Its log has the reason: {self.log_file}")

    def _port_is_taken(self) -> ModelError:
        return ModelError(f"Another program is using port {self.port}. Set MEMORY_LOCAL_PORT to a free port.")
