"""Models in the Hugging Face cache on this computer. Nothing here uses the network."""

from pathlib import Path

from ...models.hub import cached_onnx, cached_pytorch


def hub_cache() -> Path:
    """Return the folder in which the Hub's client keeps its downloads."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def hub_name(name: str) -> str:
    """Return an embedding model's full name on the Hub."""
    return name if "/" in name else f"sentence-transformers/{name}"


def cached_snapshot(name: str) -> Path | None:
    """Return the folder that a model would be loaded from, if it has been downloaded."""
    return cached_onnx(name) or cached_pytorch(name)
