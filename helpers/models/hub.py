"""Finding a model's files: on the disk if they are there, and on the Hugging Face Hub if not.

The two default models load quickly, and need no PyTorch. Any other model needs PyTorch.
"""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from ..errors import ModelError

Model = TypeVar("Model")

ONNX_MODEL = "onnx/model.onnx"  # full precision: the int8 file beside it gives different vectors
TOKENIZER = "tokenizer.json"
# Where each model's ONNX file is. Xenova's export of the embedder is on mirrors of the Hub that lack its publisher's.
ONNX_REPOSITORIES = {
    "sentence-transformers/all-MiniLM-L6-v2": "Xenova/all-MiniLM-L6-v2",
}


def onnx_folder(name: str) -> Path | None:
    """Return the folder of a model's ONNX files, or None if PyTorch has to run it.

    A model that can run from the disk in either way never uses the network, which could stall on a bad connection.
    """
    if folder := cached_onnx(name):
        return folder
    if cached_pytorch(name) and find_spec("sentence_transformers"):
        return None
    return download_onnx(name)


def model_folder(name: str, files: tuple[str, ...]) -> Path:
    """Return the folder that holds these files of a model. If they are on the disk, the network is not used."""
    from huggingface_hub import hf_hub_download

    if folder := _cached(name, *files):
        return folder
    try:
        paths = [hf_hub_download(name, file) for file in files]
    except Exception as error:  # the Hub, its HTTP client and the file system each have their own
        raise ModelError(_cannot_download(name, error)) from error
    return Path(paths[0]).parent


def cached_onnx(name: str) -> Path | None:
    """Return the folder of a model's ONNX files, if they have been downloaded."""
    repository = ONNX_REPOSITORIES.get(name)
    return _cached(repository, ONNX_MODEL, TOKENIZER) if repository else None


def cached_pytorch(name: str) -> Path | None:
    """Return the folder of a model's PyTorch weights, if they have been downloaded."""
    return _cached(name, "model.safetensors") or _cached(name, "pytorch_model.bin")


def download_onnx(name: str) -> Path | None:
    """Download a model's ONNX files and return their folder, or None if the Hub has none."""
    from huggingface_hub import hf_hub_download

    repository = ONNX_REPOSITORIES.get(name)
    if repository is None:
        return None
    try:
        hf_hub_download(repository, ONNX_MODEL)
        return Path(hf_hub_download(repository, TOKENIZER)).parent
    except Exception as error:  # the Hub, its HTTP client and the file system each have their own
        response = getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) == 404:
            return None
        raise ModelError(_cannot_download(name, error)) from error


def load_with_pytorch(name: str, build: Callable[[bool], Model], otherwise: str) -> Model:
    """Return what `build` makes, which is told whether to keep to local files. `otherwise` ends an error's advice."""
    try:
        import sentence_transformers  # noqa: F401 (a wrapper would import it later, with a vaguer error)
        from huggingface_hub import constants as hub
        from transformers.utils import logging as transformers_logging

        hub.HF_HUB_DISABLE_TELEMETRY = True  # or it calls the Hub even for a copy on disk
        transformers_logging.disable_progress_bar()  # the bar for loading weights; it is over in a moment
        return build(True)
    except ImportError as error:
        raise ModelError(
            f"Running {name} on this computer needs PyTorch and sentence-transformers ({error}). In the course's "
            f'folder, run: pip install ".[local]". {otherwise}'
        ) from error
    except (OSError, ValueError):
        pass  # not downloaded yet, or only in part
    try:
        return build(False)
    except Exception as error:
        raise ModelError(f"{_cannot_download(name, error)} {otherwise}") from error


def _cached(repository: str, *files: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(repository, file) for file in files]
    except ValueError:  # the name is a folder's, and not a repository's
        return None
    return Path(str(paths[-1])).parent if all(isinstance(path, str) for path in paths) else None


def _cannot_download(name: str, error: Exception) -> str:
    return (
        f"Cannot load the model {name}: {error}\nIt is downloaded once, from huggingface.co. Check the name and "
        "your connection, or give a folder that holds a copy in place of the name."
    )
