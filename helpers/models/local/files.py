"""Finding a local model's GGUF file on the disk."""

import json
import re
from pathlib import Path

from ...errors import InvalidInputError

OLLAMA_LIBRARY = Path("manifests", "registry.ollama.ai", "library")
OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
FILE_NAME = re.compile(r"\w[\w.-]*")


def place_of(name: str, home: Path) -> Path:
    """Return the path that a model of this name is installed at."""
    if not FILE_NAME.fullmatch(name):
        raise InvalidInputError(f"{name!r} cannot name a local model. Use letters, digits, dots and hyphens.")
    return home / f"{name}.gguf"


def find_model(name: str, home: Path) -> Path | None:
    """Return an installed model's file. One in an Ollama folder, at `home` or beside it, is used where it is."""
    if not FILE_NAME.fullmatch(name):
        return None
    candidates = [place_of(name, home), _ollama_blob(name, home), _ollama_blob(name, home.parent / "ollama")]
    return next((file for file in candidates if file and file.is_file()), None)


def _ollama_blob(name: str, folder: Path) -> Path | None:
    """Return the file in which Ollama keeps a model's weights, which is a GGUF file under another name."""
    try:
        manifest = json.loads((folder / OLLAMA_LIBRARY / name / "latest").read_text(encoding="utf-8"))
        [digest] = [layer["digest"] for layer in manifest["layers"] if layer["mediaType"] == OLLAMA_WEIGHTS]
    except (OSError, ValueError, KeyError, TypeError):  # the model is not there, or not whole
        return None
    return folder / "blobs" / str(digest).replace(":", "-")
