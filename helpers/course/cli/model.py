"""Installing the local model."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ...errors import InvalidInputError, ModelError
from ...settings import load_settings
from ..models.catalogue import COURSE_MODELS, CourseModel, course_model
from ..models.download import NotServedError, download
from ..models.ollama import DEFAULT_MODEL, Ollama

NAME_HELP = f"One of the course's own ({', '.join(COURSE_MODELS)}), or any model in Ollama's library."
FILE_HELP = "Install this GGUF file under the name, and download nothing."


def model(
    name: Annotated[str, typer.Argument(help=NAME_HELP)] = DEFAULT_MODEL,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the course's Ollama server instead.")] = False,
    file: Annotated[Path | None, typer.Option(help=FILE_HELP)] = None,
) -> None:
    """Install a local model. The course's own are downloads of 1 to 2 GB, which go on after an interruption."""
    ollama = Ollama(load_settings())
    if stop:
        print("Stopped Ollama." if ollama.stop() else "The course has no Ollama server running.")
        return
    name = name.removesuffix(":latest")
    if file:
        file = file.expanduser()
        _check_file(file, name)
        ollama.start()
        _create(ollama, name, file)
    elif name not in ollama.start():
        if known := course_model(name):
            _install_from_hub(ollama, known)
        else:
            _run(ollama, "pull", name)
    choose = "" if name == DEFAULT_MODEL else f"put MEMORY_MODEL={name} in .env, then "
    print(f"{name} is installed. To use it, {choose}run `python course.py chat`.")


def _check_file(file: Path, name: str) -> None:
    """Refuse a file that is not GGUF, or that would give one of the course's names to another kind of model."""
    import gguf

    try:
        architecture = gguf.GGUFReader(file).fields["general.architecture"].contents()
    except (OSError, ValueError, IndexError, KeyError) as error:
        raise InvalidInputError(
            f"{file} cannot be read as a GGUF file ({error}). Check the path, and that the file is complete."
        ) from None
    known = course_model(name)
    if known and architecture != known.architecture:
        raise InvalidInputError(
            f"{file} holds a {architecture} model, so it is not {name}. "
            "Say which model it is, or give it a new name: `python course.py model NAME --file FILE`."
        )


def _install_from_hub(ollama: Ollama, known: CourseModel) -> None:
    folder = ollama.home / "download" / known.name
    _check_space(ollama, folder, 2 * known.gguf_gigabytes)  # Ollama makes a copy of its own
    print(f"Downloading {known.gguf_file} ({known.gguf_gigabytes} GB)", flush=True)
    try:
        file = download(known.gguf_repository, known.gguf_file, folder)
    except NotServedError as reason:
        print(f"{reason} It will be built from {known.weights_repository} ({known.weights_gigabytes} GB).", flush=True)
        _check_space(ollama, folder, known.weights_gigabytes + 2 * known.gguf_gigabytes)
        file = _build(known, folder)
    _create(ollama, known.name, file)
    shutil.rmtree(folder)


def _build(known: CourseModel, folder: Path) -> Path:
    """Download the publisher's weights, and return a GGUF file that was made from them."""
    from ..models.convert import DESCRIPTION_FILES, convert

    try:
        for filename in (*DESCRIPTION_FILES, *known.weights_files):
            download(known.weights_repository, filename, folder)
    except NotServedError as reason:
        raise ModelError(
            f"{reason} Get {known.gguf_file} in another way, and run `python course.py model {known.name} --file FILE`."
        ) from None
    built = folder / "built.gguf"
    convert(known, folder, built)
    return built


def _check_space(ollama: Ollama, folder: Path, gigabytes: float) -> None:
    """Refuse to start a download that the disk cannot hold. What is already in `folder` needs no new space."""
    downloaded = sum(path.stat().st_size for path in folder.glob("*"))
    free = (shutil.disk_usage(ollama.home).free + downloaded) / 1e9
    if free < gigabytes:
        raise ModelError(
            f"Installing the model needs {gigabytes:.1f} GB for a few minutes, and {ollama.home} has {free:.1f}. "
            "Free some space, or set MEMORY_OLLAMA_HOME to a folder on another disk."
        )


def _create(ollama: Ollama, name: str, file: Path) -> None:
    """Have Ollama copy a GGUF file into its own folder, under `name`."""
    # Ollama's default penalty on repeats makes a model garble the names and ids that it should copy.
    lines = [f'FROM "{file.resolve()}"', "PARAMETER repeat_penalty 1.0"]
    if known := course_model(name):
        lines += [f'TEMPLATE """{known.template}"""', "PARAMETER stop <|im_end|>"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Modelfile").write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
        _run(ollama, "create", name, folder=folder)


def _run(ollama: Ollama, *arguments: str, folder: str | None = None) -> None:
    if subprocess.call([ollama.program(), *arguments], env=ollama.environment(), cwd=folder):
        raise ModelError(f"`ollama {' '.join(arguments)}` failed; the reason is above. Mend that, and run this again.")
