"""Zip archives: those that Office files are, and those that chat products export."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..text import one_line
from . import limits, slack, whatsapp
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


def edited_copy(archive: zipfile.ZipFile, names: str, edit: Callable[[Any], None]) -> bytes:
    """Return a copy of an Office file, in which `edit` has changed each XML part that matches the pattern `names`.

    Only text is stored, so every picture becomes a small grey square, which costs nothing to decode.
    """
    from lxml import etree
    from PIL import Image

    paragraphs = 0
    Image.new("L", (64, 64), 128).save(square := io.BytesIO(), "PNG")
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in dict.fromkeys(archive.namelist()):
            if re.fullmatch(names, name):
                paragraphs += len(re.findall(rb"</\w+:p>", archive.read(name)))
                check_limit(paragraphs, limits.MAX_BLOCKS, "paragraphs and cells")
                root = read_xml(archive, name)
                edit(root)
                target.writestr(name, etree.tostring(root))
            else:
                target.writestr(name, archive.read(name) if name.endswith((".xml", ".rels")) else square.getvalue())
    return copy.getvalue()


def read_xml(archive: zipfile.ZipFile, name: str) -> Any:
    """Return the root of an XML part, which is empty if the archive lacks it. No entity is expanded."""
    from lxml import etree

    xml = archive.read(name) if name in archive.NameToInfo else b"<absent/>"
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, remove_comments=True))


def load_chat_export(path: Path) -> bytes:
    """Return the conversations in an export of ChatGPT, Claude, Slack or WhatsApp. Pictures are never unpacked."""
    if not zipfile.is_zipfile(path):
        raise UnsupportedError("It is no zip archive, or only part of one. Get a fresh copy.")
    with reported_as_damage("zip archive"), zipfile.ZipFile(path) as archive:
        if found := _members(archive, _CONVERSATIONS):
            return b"\n".join(found.values())
        if any(map(slack.DAY_FILE.fullmatch, archive.namelist())):
            return slack.as_one_file(_members(archive, slack.EXPORT_FILE))
        if found := _members(archive, whatsapp.CHAT_FILE):
            return next(iter(found.values()))
    raise UnsupportedError("It is no export of ChatGPT, Claude, Slack or WhatsApp. Unpack it first.")


def _members(archive: zipfile.ZipFile, names: re.Pattern[str]) -> dict[str, bytes]:
    members = [member for member in archive.infolist() if names.fullmatch(member.filename)]
    members = [member for member in members if not member.filename.startswith("__MACOSX/")]
    check_limit(sum(member.file_size for member in members), limits.MAX_FILE_BYTES, "bytes of conversations")
    return {member.filename: archive.read(member) for member in members}
