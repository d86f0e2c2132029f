"""Installing a local model: the course's from the Hugging Face Hub, or any other from a GGUF file."""

import logging
import shutil
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from ...errors import InvalidInputError, ModelError, NoModelError
from ...settings import load_settings
from .catalogue import SMOLLM3
from .download import NotServedError, download, in_hub_cache
from .files import find_model, place_of
from .process import NO_LIBRARY, LocalServer

logger = logging.getLogger(__name__)

Report = Callable[[str], object]


def install_model(name: str = SMOLLM3.name, file: Path | None = None, report: Report = logger.info) -> None:
    """Install `file` under this name. With no file, download the course's model, unless it is there already."""
    if not find_spec("xllamacpp"):
        raise NoModelError(NO_LIBRARY)
    local = LocalServer(load_settings())
    if file is None and find_model(name, local.home):
        return
    if file is None and name != SMOLLM3.name:
        raise InvalidInputError(
            f"Only {SMOLLM3.name} can be downloaded. For {name}, get its GGUF file and pass that with --file, or run "
            "it on a server such as Ollama and set OPENAI_BASE_URL."
        )
    target = place_of(name, local.home)
    folder = local.home / "download" / name  # a file leaves this folder only when it is whole
    file = file.expanduser() if file else in_hub_cache(SMOLLM3.gguf_repository, SMOLLM3.gguf_file)
    if file:
        _check_file(file, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        whole = _copy(file, folder) if file else _fetch(folder, report)
        if target.exists():
            local.stop()  # it may have the file that is about to be replaced open
        whole.replace(target)
        shutil.rmtree(folder)
    except OSError as error:
        raise ModelError(f"Cannot install {name}: {error}. Check the disk, or set MEMORY_LOCAL_HOME.") from error


def _check_file(file: Path, name: str) -> None:
    """Refuse a file that is not GGUF, or that would give the name of the course's model to another kind of model."""
    import gguf

    try:
        architecture = gguf.GGUFReader(file).fields["general.architecture"].contents()
    except (OSError, ValueError, IndexError, KeyError) as error:
        raise InvalidInputError(
            f"{file} cannot be read as a GGUF file ({error}). Check the path, and that the file is complete."
        ) from None
    if name == SMOLLM3.name and architecture != SMOLLM3.architecture:
        raise InvalidInputError(
            f"{file} holds a {architecture} model, so it is not {name}. "
            "Give it a name of its own: `python course.py model NAME --file FILE`."
        )


def _copy(file: Path, folder: Path) -> Path:
    _check_space(folder, file.stat().st_size / 1e9)
    return shutil.copyfile(file, folder / "copied.gguf")


def _fetch(folder: Path, report: Report) -> Path:
    """Download the ready-made GGUF file. Where the Hub does not serve that, build one."""
    _check_space(folder, SMOLLM3.gguf_gigabytes)
    report(f"Downloading {SMOLLM3.gguf_file} ({SMOLLM3.gguf_gigabytes} GB)")
    try:
        return download(SMOLLM3.gguf_repository, SMOLLM3.gguf_file, folder)
    except NotServedError as reason:
        report(f"{reason} It will be built from {SMOLLM3.weights_repository} ({SMOLLM3.weights_gigabytes} GB).")
    return _build(folder)


def _build(folder: Path) -> Path:
    """Return a GGUF file that was made from the publisher's weights."""
    from .convert import DESCRIPTION_FILES, convert

    filenames = (*DESCRIPTION_FILES, *SMOLLM3.weights_files)
    cached = [file for filename in filenames if (file := in_hub_cache(SMOLLM3.weights_repository, filename))]
    built = folder / "built.gguf"
    if len(cached) == len(filenames):
        convert(SMOLLM3, cached[0].parent, built)
        return built

    _check_space(folder, SMOLLM3.weights_gigabytes + SMOLLM3.gguf_gigabytes)
    try:
        for filename in filenames:
            download(SMOLLM3.weights_repository, filename, folder)
    except NotServedError as reason:
        raise ModelError(
            f"{reason} Get {SMOLLM3.gguf_file} in another way, and run `python course.py model --file FILE`."
        ) from None
    convert(SMOLLM3, folder, built)
    return built


def _check_space(folder: Path, gigabytes: float) -> None:
    """Refuse to start a download that the disk cannot hold. What is already in `folder` needs no new space."""
    downloaded = sum(path.stat().st_size for path in folder.glob("*"))
    free = (shutil.disk_usage(folder).free + downloaded) / 1e9
    if free < gigabytes:
        raise ModelError(
            f"Installing the model needs {gigabytes:.1f} GB, and {folder} has {free:.1f}. "
            "Free some space, or set MEMORY_LOCAL_HOME to a folder on another disk."
        )
