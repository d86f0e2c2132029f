"""Reading a class's submissions from folders and zip files. An archive is read in memory, and never extracted."""

import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...errors import InvalidInputError
from .assignments import NAMES

Entry = Path | zipfile.Path
PACKAGE = "my_agent"
MAX_BYTES = 50_000_000  # of one inner zip file, and of one student's code
MAX_DEPTH = 6
SKIPPED = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", "site-packages"}
COURSE_OWN = {"solutions", "assignments"}  # a student may hand in the whole course
CODE_SUFFIXES = (".zip", ".py", ".ipynb", ".rar", ".7z", ".tar", ".gz", ".tgz", ".xz", ".bz2")
MOODLE_SUFFIX = re.compile(r"_assignsubmission_\w*$")


@dataclass(frozen=True)
class Submission:
    """One student's entry in the class's folder."""

    student: str
    entry: Entry

    def code(self) -> dict[str, bytes]:
        """Return the Python files of the student's `my_agent`, by their paths inside it."""
        try:
            return _code_in(self.entry)
        except InvalidInputError:
            raise
        except Exception as error:  # each kind of damage, compression and password has an exception of its own
            raise InvalidInputError(f"It cannot be read ({type(error).__name__}). Hand it in again.") from error


def find_submissions(place: Path, on_left_out: Callable[[str], None] = lambda name: None) -> list[Submission]:
    """Return a submission for each entry of a folder, or of the zip file that a learning platform gives.

    What the platform adds, such as a receipt, is left out, and its name is passed to `on_left_out`.
    """
    if not place.exists():
        raise InvalidInputError(f"There is no {place}. Name a folder or a zip file with one entry for each student.")
    try:
        entries = _entries(place if place.is_dir() else _as_folder(place))
        entries = _unwrapped(entries, place.stem)
    except (OSError, zipfile.BadZipFile) as error:
        raise InvalidInputError(f"Cannot read {place} as a folder or a zip file: {error}.") from error
    if not any(map(_may_be_work, entries)):
        raise InvalidInputError(f"{place} is empty of work. Put a folder or a zip file in it for each student.")
    if place.name == PACKAGE or any(entry.name == PACKAGE for entry in entries):
        raise InvalidInputError(f"{place} is one student's work. Name a folder with one entry for each student.")

    names = Counter(map(_student, entries))
    with_code = {_student(entry) for entry in entries if names[_student(entry)] > 1 and _has_code(entry)}
    submissions = []
    for entry in entries:
        is_extra = _student(entry) in with_code and not _has_code(entry)  # such as Moodle's folder of online text
        if _may_be_work(entry) and not is_extra:
            submissions.append(Submission(_student(entry), entry))
        else:
            on_left_out(repr(entry.name))
    return submissions


def _unwrapped(entries: list[Entry], class_name: str) -> list[Entry]:
    """Return the students' entries. They may be inside one folder that has the class's name, or several students."""
    work = [entry for entry in entries if _may_be_work(entry)]
    if len(work) != 1 or not work[0].is_dir() or work[0].name == PACKAGE:
        return entries
    inner = _unwrapped(_entries(work[0]), class_name)
    is_one_student = any(entry.name == PACKAGE for entry in inner)
    if work[0].name == class_name or (not is_one_student and sum(map(_has_code, inner)) > 1):
        return [*(entry for entry in entries if entry is not work[0]), *inner]
    return entries


def _may_be_work(entry: Entry) -> bool:
    """Say whether an entry could hold code, even in a form that we cannot read. A receipt or a list cannot."""
    return entry.is_dir() or entry.name.lower().endswith(CODE_SUFFIXES)


def _has_code(entry: Entry) -> bool:
    try:
        Submission("", entry).code()
    except InvalidInputError:
        return False
    return True


def _student(entry: Entry) -> str:
    name = entry.name[:-4] if _is_zip(entry) else entry.name
    if isinstance(entry, zipfile.Path):
        with suppress(UnicodeError):  # macOS writes names as UTF-8, and does not say so
            name = name.encode("cp437").decode("utf-8")
    printable = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]", "?", name)
    return unicodedata.normalize("NFC", MOODLE_SUFFIX.sub("", printable))


def _is_zip(entry: Entry) -> bool:
    return entry.name.lower().endswith(".zip") and entry.is_file()


def _entries(folder: Entry) -> list[Entry]:
    wanted = [entry for entry in folder.iterdir() if not entry.name.startswith(".") and entry.name not in SKIPPED]
    return sorted(wanted, key=lambda entry: entry.name.casefold())


def _is_link(entry: Entry) -> bool:
    return isinstance(entry, Path) and entry.is_symlink()


def _read(entry: Entry, limit: int) -> bytes:
    with entry.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InvalidInputError(f"It is over {MAX_BYTES // 1_000_000} MB. Hand in the folder {PACKAGE} alone.")
    return content


def _opened(entry: Entry) -> Entry:
    """Return a zip file as a folder, and anything else as it is."""
    return _as_folder(entry) if _is_zip(entry) else entry


def _as_folder(entry: Entry) -> zipfile.Path:
    archive = zipfile.ZipFile(entry if isinstance(entry, Path) else io.BytesIO(_read(entry, MAX_BYTES)))
    archive.filename = entry.name  # one that is in memory has none, and zipfile.Path needs it
    for member in archive.infolist():  # Windows PowerShell 5 writes paths with backslashes
        member.filename = member.filename.replace("\\", "/")
        archive.NameToInfo[member.filename] = member
    return zipfile.Path(archive)


def _folders(entry: Entry, depth: int = 0) -> Iterator[Entry]:
    """Yield the folder or zip file, and those inside it. Links are not followed."""
    folder = _opened(entry)
    if folder.is_dir():
        yield folder
        if depth < MAX_DEPTH:
            for inner in _entries(folder):
                if inner.name not in COURSE_OWN and not _is_link(inner):
                    yield from _folders(inner, depth + 1)


def _code_in(entry: Entry) -> dict[str, bytes]:
    folders = list(_folders(entry))
    if not folders:
        raise InvalidInputError(f"It is neither a folder nor a zip file. Hand in the folder {PACKAGE} as a zip file.")
    # Windows unpacks my_agent.zip into my_agent/my_agent. A student may also rename the folder, or zip only its files.
    with_answers = [folder for folder in folders if any((folder / f"{name}.py").is_file() for name in NAMES)]
    packages = [folder for folder in with_answers if folder.name == PACKAGE] or with_answers
    if not packages:
        packages = [folder for folder in folders if folder.name == PACKAGE][-1:]
    if len(packages) != 1:
        raise InvalidInputError(f"It holds {len(packages)} folders named {PACKAGE}. Hand in exactly one.")
    code: dict[str, bytes] = {}
    _collect(packages[0], "", code)
    return code


def _collect(folder: Entry, prefix: str, code: dict[str, bytes]) -> None:
    """Add the modules under a folder to `code`. Their names are identifiers, so no path can lead out of a copy."""
    for entry in _entries(folder):
        if _is_link(entry) or not entry.name.removesuffix(".py").isidentifier():
            continue
        if entry.is_dir():
            _collect(entry, f"{prefix}{entry.name}/", code)
        elif entry.name.endswith(".py") and entry.is_file():
            code[prefix + entry.name] = _read(entry, MAX_BYTES - sum(map(len, code.values())))
