"""Zip archives: those that Office files are, and those that chat products export."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..text import one_line
from . import limits
from .limits import UnreadableError, UnsupportedError, check_limit

OLE_FILE = b"\xd0\xcf\x11\xe0"  # how the Office formats before 2007 start, and encrypted newer ones
_CONVERSATIONS = re.compile(r"(.*/)?conversations(-\d+)?\.json")


@contextmanager
def office_archive(data: bytes, kind: str) -> Iterator[zipfile.ZipFile]:
    """Open an Office file, and report any failure to read it as damage. `kind` is what it should be."""
    if data.startswith(OLE_FILE):
        raise UnreadableError("It is encrypted, or in an old format. Save it in today's format, without a password.")
    with reported_as_damage(kind), zipfile.ZipFile(io.BytesIO(data)) as archive:
        # An archive states what it unpacks to, and Python stops reading at that size.
        unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(unpacked, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
        yield archive


@contextmanager
def reported_as_damage(kind: str) -> Iterator[None]:
    """Turn any library's error into one that names the cause. Zip, XML and each reader have errors of their own."""
    try:
        yield
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:
        raise UnreadableError(f"It is damaged, or no {kind} ({one_line(str(error))}). Save it again.") from error


def load_chat_export(path: Path) -> bytes:
    """Return the JSON of the conversations in a ChatGPT or Claude export. Its pictures are never unpacked."""
    if not zipfile.is_zipfile(path):
        raise UnsupportedError("It is no zip archive, or only part of one. Get a fresh copy.")
    with reported_as_damage("zip archive"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _CONVERSATIONS.fullmatch(member.filename)]
        if not members:
            raise UnsupportedError("It has no conversations.json, so it is no chat export. Unpack it first.")
        check_limit(sum(member.file_size for member in members), limits.MAX_FILE_BYTES, "bytes of conversations")
        return b"\n".join(map(archive.read, members))
