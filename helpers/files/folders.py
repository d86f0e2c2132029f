"""Finding the files in a folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InvalidInputError
from . import limits
from .formats import is_supported

# Nobody's documents: hidden files, Office's lock files, and what programs leave behind.
CLUTTER = (".", "~$", "__MACOSX", "__pycache__", "node_modules", "Thumbs.db", "desktop.ini")


@dataclass
class Listing:
    """The files of a folder that can be read, and what was passed over."""

    files: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)  # with the reason
    failed: dict[Path, str] = field(default_factory=dict)


def list_folder(root: Path) -> Listing:
    """Return everything under `root`, a resolved path, in order of name. Links are not followed out of it."""
    listing = Listing()
    _add(root, root, listing)
    return listing


def _add(folder: Path, root: Path, listing: Listing) -> None:
    if len(folder.parts) - len(root.parts) > limits.MAX_FOLDER_DEPTH:
        listing.failed[folder] = f"It is over {limits.MAX_FOLDER_DEPTH} folders deep. Ingest it by itself."
        return
    try:
        with os.scandir(folder) as found:
            entries = sorted((e for e in found if not e.name.startswith(CLUTTER)), key=lambda entry: entry.name)
    except OSError as error:
        listing.failed[folder] = f"It cannot be opened ({error.strerror}). Check its permissions."
        return
    for entry in entries:
        path = Path(entry.path)
        # A link could bring in any file on the computer, or lead round in a circle. So could a junction, on Windows.
        if entry.is_symlink() or (entry.is_dir() and path.resolve() != path):
            listing.skipped[path] = "It is a link. To follow it, ingest it by name."
        elif entry.is_dir():
            _add(path, root, listing)
        elif is_supported(path):
            listing.files.append(path)
        else:
            listing.skipped[path] = "Its format is not known."
        if len(listing.files) + len(listing.skipped) > limits.MAX_FILES:
            raise InvalidInputError(f"{root} has over {limits.MAX_FILES:,} files. Ingest its folders one at a time.")
