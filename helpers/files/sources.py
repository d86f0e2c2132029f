"""What there is to ingest, and the name that each thing's passages will cite."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..checks import check_text
from ..errors import InvalidInputError
from ..memory.files import IngestedFile
from .content import Content, Options
from .folders import Listing, list_folder
from .formats import load, read_file, read_objects

# A digest ends with this. Raise it when a reader is mended: each file is then read once more, and replaced only if
# it gives other passages. The first digests had no version.
READER_VERSION = 3


def same_input(digest: str | None, other: str) -> bool:
    """Tell whether two digests are of the same bytes and options, whichever version of the readers made them."""
    return digest is not None and digest.partition(":")[0] == other.partition(":")[0]


@dataclass(frozen=True)
class Source:
    """A file or a data set that is about to be ingested."""

    name: str
    path: str | None
    digest: str
    read: Callable[[], Content]  # not called if the digest shows that nothing has changed


class Sources:
    """Gives each file the name that it is cited by: a path from the folder that was named, as in notes/trip.md."""

    def __init__(self, known: Iterable[IngestedFile], options: Options, settings: object) -> None:
        self.known = {file.source: file for file in known}
        self._names = {file.path: file.source for file in self.known.values() if file.path}
        self._namesakes: set[str] = set()  # names that a new file wanted, and found taken
        self._arrivals: set[Path] = set()  # folders that have a new file, which may be an old one under a new name
        self._options = options
        # Other options give other passages, so they are part of the digest.
        self._salt = f"({options.digest_text()}, {settings!r})".encode("utf-8", "replace")

    def of_file(self, path: Path, root: Path, given_name: str | None) -> Source:
        """Return the source for a file, which was found under `root`."""
        data = load(path)
        digest = self._digest(data)
        where = _text(path)
        name = self.label(path, root, given_name)
        if not given_name and where not in self._names:
            self._arrivals.add(path.parent)
            name, where = self._settle(name, path, digest)
        return Source(name, where, digest, partial(read_file, path, data, self._options))

    def of_objects(self, items: Iterable[Any], given_name: str | None) -> Source:
        """Return the source for rows or messages. A default name has the digest, so two slices never collide."""
        content = read_objects(items, self._options)
        digest = self._digest(ascii((content.parts, [chat.messages for chat in content.chats])).encode())
        kind = "chat" if content.chats else getattr(getattr(items, "info", None), "dataset_name", None) or "records"
        return Source(given_name or f"{kind}-{digest[:8]}", None, digest, lambda: content)

    def label(self, path: Path, root: Path, given_name: str | None) -> str:
        """Return the name for a file in the report."""
        if given_name:
            return _text(given_name if path == root else f"{given_name}/{path.relative_to(root).as_posix()}")
        return self._names.get(_text(path)) or _text(path.relative_to(root.parent).as_posix())

    def missing(self, folders: list[Path]) -> list[str]:
        """Return the files that are gone from these folders, or that may be a new file's version before it moved."""
        paths = {file.source: Path(file.path) for file in self.known.values() if file.path}
        near = [
            name
            for name, path in paths.items()
            if name in self._namesakes or path.parent in self._arrivals or any(map(path.is_relative_to, folders))
        ]
        return [name for name in near if not os.path.exists(paths[name])]

    def _digest(self, data: bytes) -> str:
        digest = hashlib.sha256(self._salt)
        digest.update(data)
        return f"{digest.hexdigest()}:{READER_VERSION}"

    def _settle(self, name: str, path: Path, digest: str) -> tuple[str, str]:
        """Return the name and the home of a file at a new path. It never takes the place of another file."""
        longer = ("/".join(path.parts[start:]) for start in range(len(path.parts) - 2 - name.count("/"), 0, -1))
        for candidate in map(_text, (name, *longer)):
            if (other := self.known.get(candidate)) is None:
                return candidate, _text(path)
            if same_input(other.digest, digest):  # the same file, copied or moved
                return candidate, other.path if other.path and os.path.exists(other.path) else _text(path)
            self._namesakes.add(candidate)
        return _text(path.as_posix()), _text(path)


def paths_in(what: Any) -> list[Path] | None:
    """Return the paths, if `what` is one or a list of them."""
    given = what if isinstance(what, list | tuple) else [what]
    if not given or not all(isinstance(item, str | os.PathLike) for item in given):
        return None
    return [_existing(item) for item in given]


def list_path(path: Path) -> Listing:
    """Return a folder's files, or the one file that `path` is."""
    return list_folder(path) if path.is_dir() else Listing([path])


def tables_in(what: Any) -> dict[str, Iterable[Any]]:
    """Return rows by the name of their split. Anything but a `DatasetDict` has one split, with no name."""
    if isinstance(what, Mapping):
        is_split = bool(what) and all(hasattr(split, "features") for split in what.values())
        return {str(name): split for name, split in what.items()} if is_split else {"": [what]}
    if hasattr(what, "iterrows"):  # a pandas DataFrame, which would give only its column names
        return {"": what.to_dict("records")}
    if (
        isinstance(what, bytes)
        or hasattr(what, "read")
        or not (isinstance(what, Iterable) or hasattr(what, "features"))
    ):
        raise InvalidInputError(
            f"Cannot ingest a {type(what).__name__}. Give a path, a data set, or a list of dicts or of chat messages."
        )
    return {"": what}


def _existing(given: str | os.PathLike[str]) -> Path:
    text = os.fspath(given)
    if not os.path.exists(path := os.path.expanduser(text)):
        advice = "Download it first." if "://" in text else "Check the path. To store text, use write_knowledge_base()."
        raise InvalidInputError(f"There is no file or folder {text[:200]!r}. {advice}")
    # A link to a file keeps its own name, as its target may have no extension.
    return Path(path).resolve() if os.path.isdir(path) else Path(path).parent.resolve() / Path(path).name


def _text(path: object) -> str:
    """Return a path that can be stored. On Linux, a file's name need not be valid Unicode."""
    return check_text(str(path), "A path", blank=True)
