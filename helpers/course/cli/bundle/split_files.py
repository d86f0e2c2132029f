"""Carrying files on FAT32, which has no links and no file of 4 GiB, and which a careless unplugging can damage."""

import hashlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from ....errors import StorageError

LARGEST_PIECE = 2**31  # bytes
BLOCK = 2**20


def pack(source: Path, target: Path) -> str:
    """Copy a file's contents to `target`, going on in `target.1` and so on if it is large. Returns its checksum."""
    target.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with source.open("rb") as reader:
        for piece in _pieces(target):
            with piece.open("wb") as writer:
                while block := reader.read(min(BLOCK, LARGEST_PIECE - writer.tell())):
                    digest.update(block)
                    writer.write(block)
            if not reader.peek(1):
                break
    return digest.hexdigest()


def unpack(source: Path, target: Path, size: int, checksum: str) -> None:
    """Join the pieces again. The file appears whole and verified, or not at all."""
    if target.is_file() and _checksum(target) == checksum:
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.draft")
    try:
        with draft.open("wb") as writer:
            for piece in _pieces(source):
                if writer.tell() >= size or not piece.is_file():
                    break
                with piece.open("rb") as reader:
                    while block := reader.read(BLOCK):
                        writer.write(block)
        if _checksum(draft) != checksum:
            raise StorageError(f"{source} is damaged or missing. Try another stick, or have the bundle made again.")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _pieces(first: Path) -> Iterator[Path]:
    yield first
    yield from (first.with_name(f"{first.name}.{number}") for number in count(1))


def _checksum(path: Path) -> str:
    with path.open("rb") as reader:
        return hashlib.file_digest(reader, "sha256").hexdigest()
