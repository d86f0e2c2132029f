"""One user's folder of Markdown files. Every path is made here, and none leads out of it."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import StorageError
from ..text import words

MAX_FILE_BYTES = 1_000_000

_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,39}")  # less Windows's devices


class Folder:
    """Files are named by their path within the folder, such as "travel/visa.md"."""

    def __init__(self, root: Path, user_id: str) -> None:
        name = user_id if _PLAIN_NAME.fullmatch(user_id) else f"{_slug(user_id)}+{_digest(user_id, 16)}"
        self.path = root.expanduser().resolve() / name
        with self._explaining("create"):
            self._inside("").mkdir(parents=True, exist_ok=True)

    def read(self) -> tuple[dict[str, bytes], dict[str, str]]:
        """The contents of each Markdown file, and the reason for each one that was skipped."""
        contents = {}
        skipped = {}
        for path in self._walk(self._inside("")):
            name = path.relative_to(self.path).as_posix()
            try:
                if path.is_symlink() or not path.is_file():
                    skipped[name] = "It is skipped, because links and special files are never read. Copy it in."
                elif path.stat().st_size > MAX_FILE_BYTES:
                    skipped[name] = f"It is skipped, because it is over {MAX_FILE_BYTES:,} bytes. Split it."
                else:
                    contents[name] = path.read_bytes()
            except OSError as error:
                skipped[name] = f"It is skipped, because it cannot be read ({error.strerror}). Check its permissions."
        return contents, skipped

    def new_name(self, id: str, text: str) -> str:
        """A free name, from the text's first line for people to read, and from the id to tell it apart."""
        name = f"{_slug(text.strip().splitlines()[0])}-{_digest(id, 8)}.md"
        while os.path.lexists(self.path / name):
            name = f"new-{name}"
        return name

    def write(self, name: str, data: bytes) -> None:
        """Write a hidden file and rename it, so that a reader or a crash sees the old file or the new one."""
        path = self._inside(name)
        with self._explaining(f"write {name} in"):
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(draft, path)
            finally:
                Path(draft).unlink(missing_ok=True)
            _sync_directory(path.parent)

    def remove(self, name: str) -> None:
        path = self._inside(name)
        with self._explaining(f"delete {name} from"):
            path.unlink(missing_ok=True)
            _sync_directory(path.parent)

    def _walk(self, directory: Path) -> Iterator[Path]:
        """Markdown files, and links, which are reported. Hidden names belong to editors and to Git."""
        with self._explaining("read"):
            paths = sorted(directory.iterdir()) if directory.exists() else []
        for path in paths:
            if path.name.startswith("."):
                continue
            if path.is_dir() and path.resolve() == path:
                yield from self._walk(path)
            elif path.suffix.lower() == ".md" or path.is_dir():
                yield path

    def _inside(self, name: str) -> Path:
        path = self.path / name
        if Path(os.path.realpath(path)) != path:
            raise StorageError(f"{path} is a link, which could lead out of the store. Put the real thing in its place.")
        return path

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot {action} {self.path}: {error.strerror}. Check the path, its permissions and the free space."
            ) from error


def is_named_for(name: str, id: str) -> bool:
    """Whether `new_name` made this name for this id."""
    return name.endswith(f"-{_digest(id, 8)}.md")


def _slug(text: str) -> str:
    return "-".join(words(text[:200]))[:40].strip("-") or "memory"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _sync_directory(directory: Path) -> None:
    """A rename is on disk once its directory is. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
