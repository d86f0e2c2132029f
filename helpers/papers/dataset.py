"""Loading many papers with the `datasets` library."""

import os
from itertools import islice
from pathlib import Path
from typing import Any

from ..checks import check_count
from ..errors import HelpersError, InvalidInputError
from .catalogue import CATALOGUE

FORMATS = {".jsonl": "json", ".json": "json", ".parquet": "parquet"}


def load_papers(source: str | os.PathLike[str] | None = None, limit: int = 1000) -> list[dict[str, Any]]:
    """Return the first `limit` rows of the sample catalogue, a local file, or a data set on the Hub.

    Rows are streamed, so a large data set such as nick007x/arxiv-papers is never downloaded whole.
    """
    try:
        import datasets  # slow to import
    except ImportError as error:
        raise HelpersError(
            f'load_papers needs the datasets library ({error}). In the course\'s folder, run: pip install ".[papers]"'
        ) from error

    check_count(limit, "limit")
    path = Path(source or CATALOGUE)
    if (path.is_file() and path.suffix not in FORMATS) or (path.suffix in FORMATS and not path.is_file()):
        raise InvalidInputError(f"{source} is missing, or is not one of {', '.join(FORMATS)}. Check the path.")
    try:
        if path.is_file():
            # These readers stay on this machine, where load_dataset() would also report the download to the Hub.
            reader = datasets.Dataset.from_parquet if path.suffix == ".parquet" else datasets.Dataset.from_json
            return list(islice(reader(str(path), keep_in_memory=True), limit))
        return list(islice(datasets.load_dataset(str(source), split="train", streaming=True), limit))
    except Exception as error:  # the Hub, its HTTP client and the file readers each have their own
        raise InvalidInputError(
            f"Cannot load papers from {source}: {error.__cause__ or error}. Check the name and your connection, "
            "or call load_papers() with no source for the sample catalogue."
        ) from error
