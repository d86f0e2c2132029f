"""Installing the local model, and starting and stopping its server."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...models.local.catalogue import DEFAULT_MODEL
from ...models.local.install import install_model
from ...models.local.process import LocalServer
from ...settings import load_settings


def model(
    name: Annotated[str, typer.Argument(help="The course's model, or a name for the one in --file.")] = DEFAULT_MODEL,
    file: Annotated[Path | None, typer.Option(help="Install this GGUF file, and download nothing.")] = None,
    start: Annotated[bool, typer.Option("--start", help="Also start its server, and print its address.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop its server, and install nothing.")] = False,
) -> None:
    """Install the local model. It is a download of 1.9 GB, which goes on after an interruption."""
    local = LocalServer(load_settings())
    if stop:
        print("Stopped the local model." if local.stop() else "The local model is not running.")
        return
    install_model(name, file, report=partial(print, flush=True))
    choose = "" if name == DEFAULT_MODEL else f"put MEMORY_MODEL={name} in .env, then "
    print(f"{name} is installed. To use it, {choose}run `python course.py chat`.", flush=True)
    if start:
        local.start(name)
        print(f"It is running at {local.base_url}. To stop it, run `python course.py model --stop`.")
