"""Downloading a large file from the Hugging Face Hub, so that a second run goes on where the first one stopped."""

import hashlib
from pathlib import Path

from ...errors import ModelError

NOT_SERVED = (401, 403, 404)  # the HTTP statuses of a file that asking again will not bring
SHA256_DIGITS = 64


class NotServedError(ModelError):
    """The Hub, or a mirror of it, answers but does not offer this file."""


def in_hub_cache(repository: str, filename: str) -> Path | None:
    """Return a file that another program has downloaded from the Hub, if there is one."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, filename)
    return Path(path) if isinstance(path, str) else None


def download(repository: str, filename: str, folder: Path) -> Path:
    """Download one file into `folder`, with a progress bar, and return its path.

    `hf_hub_download` deletes an unfinished file, so this uses the library's lower functions and keeps that file.
    """
    import httpx2
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.file_download import http_get

    finished = folder / filename
    if finished.exists():
        return finished
    unfinished = folder / f"{filename}.part"
    url = hf_hub_url(repository, filename)
    try:
        remote = get_hf_file_metadata(url)
        folder.mkdir(parents=True, exist_ok=True)
        with unfinished.open("ab") as file:
            if remote.size is None or file.tell() < remote.size:
                http_get(url, file, resume_size=file.tell(), expected_size=remote.size, displayed_filename=filename)
    except (httpx2.HTTPError, OSError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in NOT_SERVED:
            raise NotServedError(
                f"The Hub does not serve {filename} of {repository} (status {error.response.status_code})."
            ) from error
        raise ModelError(
            f"The download of {filename} stopped: {error}\nCheck the connection and the disk, and run this again. "
            "It will go on from where it stopped."
        ) from error
    _check(unfinished, remote.etag or "")
    return unfinished.replace(finished)


def _check(path: Path, etag: str) -> None:
    """Delete and report a file that differs from the Hub's. The ETag of a large file is its SHA-256."""
    if len(etag) != SHA256_DIGITS:
        return
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if checksum != etag:
        path.unlink()
        raise ModelError(f"{path.stem} arrived damaged, and was deleted. Run this again.")
