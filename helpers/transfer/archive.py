"""The export file: JSON Lines, with a header, a line for each row, and a checksum. See docs/format.md."""

import gzip
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any

from ..checks import MAX_TEXT_LENGTH
from ..errors import FormatError, InvalidInputError, StorageError
from ..stores.format import FORMAT_VERSION, READABLE_VERSIONS

KIND = "memory-aware-agents"
EXPORT_VERSION = 1
LONGEST_LINE = 16 * MAX_TEXT_LENGTH  # bytes: room for a row of several texts at their limit

Line = dict[str, Any]


def write_archive(path: Path, header: Line, lines: Iterable[Line]) -> int:
    """Write beside `path`, and rename at the end, so that a file of that name is always whole. Returns the rows."""
    try:
        descriptor, unfinished = tempfile.mkstemp(".part", f".{path.name}.", path.parent)  # only its owner can read it
        try:
            with open(descriptor, "wb") as file:
                with gzip.GzipFile("", "wb", 6, file) if path.suffix.lower() == ".gz" else nullcontext(file) as output:
                    rows = _write(output, header, lines)
                file.flush()
                os.fsync(descriptor)
            os.replace(unfinished, path)
        finally:
            Path(unfinished).unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Check its folder, and the free space.") from error
    return rows


def _write(output: Any, header: Line, lines: Iterable[Line]) -> int:
    checksum = hashlib.sha256()
    rows = 0

    def put(line: Line) -> None:
        text = json.dumps(line, ensure_ascii=False, default=datetime.isoformat)
        encoded = text.encode("utf-8", "backslashreplace")  # half a surrogate pair becomes its JSON escape
        checksum.update(encoded)
        output.write(encoded + b"\n")

    put({"export": KIND, "version": EXPORT_VERSION, "format": FORMAT_VERSION, **header})
    for line in lines:
        put(line)
        rows += 1
    put({"rows": rows, "sha256": checksum.hexdigest()})
    return rows


def read_header(path: Path) -> Line:
    """Return an export's first line, having checked that this package can read its format."""
    header = _parse(path, 1, next(_raw_lines(path), b"{}"))
    if header.get("export") != KIND:
        raise damaged(path, "it does not start with an export's header; for other files, use ingest")
    if header.get("version") != EXPORT_VERSION or header.get("format") not in READABLE_VERSIONS:
        raise FormatError(
            f"{path} is a version {header.get('version')} export of format {header.get('format')}, and this package "
            f"reads version {EXPORT_VERSION}, up to format {FORMAT_VERSION}. Update it. Nothing was imported."
        )
    return header


def read_lines(path: Path) -> Iterator[tuple[int, Line]]:
    """Each row's line, with its number. The checksum is tested at the end, so read once before writing anything."""
    checksum = hashlib.sha256()
    closed = False
    for number, raw in enumerate(_raw_lines(path), 1):
        line = _parse(path, number, raw)
        if closed:
            raise damaged(path, f"line {number} comes after its end")
        if closed := "sha256" in line:
            if line["sha256"] != checksum.hexdigest():
                raise damaged(path, "its checksum is wrong, so it was changed after it was written")
        elif number > 1:
            yield number, line
        checksum.update(raw)
    if not closed:
        raise damaged(path, "it is cut off")


def damaged(path: Path, why: str) -> InvalidInputError:
    """Make the error for an export that is not whole."""
    return InvalidInputError(f"{path} is not a whole export: {why}. Nothing was imported. Export or copy it again.")


def _raw_lines(path: Path) -> Iterator[bytes]:
    """Without what a trip through Windows may add: a byte-order mark, carriage returns, blank lines."""
    try:
        with open(path, "rb") as file, gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file as lines:
            while raw := lines.readline(LONGEST_LINE):
                if len(raw) == LONGEST_LINE:
                    raise damaged(path, f"a line is over {LONGEST_LINE:,} bytes")
                if raw := raw.removeprefix(b"\xef\xbb\xbf").strip():
                    yield raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(path, f"it cannot be unpacked ({error})") from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _parse(path: Path, number: int, raw: bytes) -> Line:
    try:
        if isinstance(line := json.loads(raw), dict):
            return line
    except (ValueError, RecursionError):
        pass
    raise damaged(path, f"line {number} is not a JSON object")
