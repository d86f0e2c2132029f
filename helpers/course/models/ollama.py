"""The local model: an Ollama server of the course's own, on loopback, with its own folder of models."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import httpx2
import psutil

from ...errors import ModelError
from ...models.chat import Reply, Request
from ...models.completions import ChatCompletionsModel
from ...models.server import Server
from ...settings import Settings
from .catalogue import SMOLLM3
from .mismatch import NoRecordingError

DEFAULT_MODEL = SMOLLM3.name
CONTEXT_WINDOW = 8192
START_SECONDS = 60
USE_A_KEY = "Or put an OPENAI_API_KEY in .env. Neither needs a restart."
LIBRARY = ("registry.ollama.ai", "library")  # what a short name such as "qwen3" leaves out


class Ollama:
    """The course's own Ollama server, with its own folder and port."""

    def __init__(self, settings: Settings) -> None:
        self.home = settings.ollama_home.expanduser().absolute()  # the server runs in another folder
        self.address = f"127.0.0.1:{settings.ollama_port}"
        self._pid_file = self.home / f"server-{settings.ollama_port}.pid"
        self._log_file = self.home / "server.log"

    def program(self) -> str:
        """The `ollama` command: the one in this Python's environment, or else the one on PATH."""
        prefix = Path(sys.prefix)
        folders = [str(prefix / "bin"), str(prefix / "Library" / "bin"), os.environ.get("PATH", "")]
        if found := shutil.which("ollama", path=os.pathsep.join(folders)):
            return found
        raise ModelError("Ollama is not installed. Get it from https://ollama.com, then run `python course.py model`.")

    def environment(self) -> dict[str, str]:
        return {
            "OLLAMA_KEEP_ALIVE": "30m",
            **os.environ,
            "OLLAMA_HOST": self.address,
            "OLLAMA_MODELS": str(self.home),
            "OLLAMA_CONTEXT_LENGTH": str(CONTEXT_WINDOW),  # its default of 4,096 would cut prompts silently
            "OLLAMA_NO_CLOUD": "1",
        }

    def running_models(self) -> list[str] | None:
        """The models that the server offers, or None if it is not running."""
        try:
            response = httpx2.get(f"http://{self.address}/api/tags", timeout=5, trust_env=False)
            return [model["name"].removesuffix(":latest") for model in response.json()["models"]]
        except httpx2.TransportError:
            return None
        except (ValueError, KeyError, TypeError):
            raise ModelError(
                f"Another program is using {self.address}. Set MEMORY_OLLAMA_PORT to a free port."
            ) from None

    def start(self) -> list[str]:
        """Start the server unless it is running, and return its models. It outlives us, as notebooks share it."""
        if (models := self.running_models()) is not None:
            return models
        command = [self.program(), "serve"]
        self.home.mkdir(parents=True, exist_ok=True)
        with self._log_file.open("wb") as log:
            process = subprocess.Popen(
                command,
                env=self.environment(),
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # interrupting a notebook must not stop it
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            exited = process.poll() is not None  # it may have lost the port to a server that started just now
            if (models := self.running_models()) is not None:
                if process.poll() is None:
                    self._pid_file.write_text(str(process.pid))
                return models
            if exited:
                break
            time.sleep(0.2)
        process.kill()
        raise ModelError(f"Ollama did not start on {self.address}. Its log has the reason: {self._log_file}")

    def stop(self) -> bool:
        """Stop the server that `start` began, and say whether there was one."""
        try:
            process = psutil.Process(int(self._pid_file.read_text()))
            ours = "ollama" in " ".join(process.cmdline()).lower()  # the number may have gone to another program
        except (FileNotFoundError, ValueError, psutil.Error):
            return False
        if ours:
            family = [*process.children(recursive=True), process]
            process.terminate()
            for survivor in psutil.wait_procs(family, timeout=10)[1]:
                survivor.kill()
        self._pid_file.unlink()
        return ours

    def files_of(self, name: str) -> list[Path]:
        """An installed model's files, its manifest last. There are none if it is missing or incomplete."""
        model, _, tag = name.partition(":")
        parts = model.split("/")
        manifest = self.home.joinpath("manifests", *LIBRARY[: 3 - len(parts)], *parts, tag or "latest")
        try:
            listed = json.loads(manifest.read_text(encoding="utf-8"))
            digests = [layer["digest"] for layer in [listed["config"], *listed["layers"]]]
        except (OSError, ValueError, KeyError, TypeError):
            return []
        blobs = [self.home / "blobs" / digest.replace(":", "-") for digest in digests]
        return [*blobs, manifest] if all(blob.is_file() for blob in blobs) else []

    def has_model(self, name: str) -> bool:
        """Whether the model is installed. The server is started only if some model is."""
        models = self.running_models()
        if models is None and (self.home / "manifests").is_dir():
            models = self.start()
        return name.removesuffix(":latest") in (models or [])


class LocalModel(ChatCompletionsModel):
    """Starts Ollama at the first request that needs it."""

    def __init__(self, ollama: Ollama, name: str, timeout: float | None = None, **limits: Any) -> None:
        server = Server(f"http://{ollama.address}/v1", None, timeout or 600, retries=0)
        super().__init__(server, name, temperature=0, **limits)
        self.ollama = ollama

    def send(self, request: Request) -> Reply:
        try:
            installed = self.ollama.has_model(self.name)
        except ModelError as error:  # a bundle brings the model, for instance, and not Ollama
            raise NoRecordingError(f"The local model cannot start. {error} {USE_A_KEY}") from None
        if not installed:
            command = "python course.py model" + ("" if self.name == DEFAULT_MODEL else f" {self.name}")
            raise NoRecordingError(
                f"The local model {self.name} is not installed. To ask something new, run `{command}`. {USE_A_KEY}"
            )
        return super().send(request)
