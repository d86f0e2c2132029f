"""The student's own `my_agent/` folder, and the record in it of which code the course wrote there."""

import ast
import json
import os
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from ...errors import InvalidInputError, StorageError
from ..exercises.progress import progress_folder
from .definitions import fingerprint, fingerprints, functions_in, split, with_function
from .pieces import FILES, GIVEN_FILES, SOLUTION, Piece

RECORD = ".course.json"
COPIES = ".earlier"
FIRST_RELEASE = Path(__file__).with_name("first_release.json")  # the record of a folder from before there were records


@dataclass
class Record:
    """Fingerprints of what the course wrote. Code that matches none of them was written by hand."""

    given: dict[str, dict[str, str]]  # by file and name, what came from the solution
    saved: dict[str, str] = field(default_factory=dict)  # by piece, what its cell saved last

    @classmethod
    def load(cls) -> "Record":
        path = folder_path() / RECORD
        try:
            return cls(**json.loads((path if path.exists() else FIRST_RELEASE).read_text(encoding="utf-8")))
        except (ValueError, TypeError) as error:
            raise InvalidInputError(f"{path} is damaged. Delete it, and all your code is kept as it is.") from error

    def save(self) -> None:
        write(RECORD, json.dumps(asdict(self), indent=1))


def folder_path() -> Path:
    """Return where the student's folder is, or will be."""
    return progress_folder().parent / "my_agent"


def student_folder(lesson: str = "07") -> Path:
    """Return the student's folder, with the files up to this lesson. A missing one is copied from the solution."""
    if lesson not in FILES:
        raise InvalidInputError(
            f'The build has no lesson {lesson!r}. Give one from "{min(FILES)}" to "{max(FILES)}", as text.'
        )
    if not SOLUTION.is_dir():
        raise InvalidInputError("The build needs lessons/solutions/my_agent/. Run the lesson in a clone of the course.")
    names = [name for number, name in FILES.items() if number <= lesson]
    names += [name for name, number in GIVEN_FILES.items() if number <= lesson]
    for name in names:
        add_file(name)
    return folder_path()


def add_file(name: str) -> None:
    """Copy a file of the solution if the student lacks it, with the files that it imports."""
    if (folder_path() / name).exists():
        return
    source = solution_source(name)
    record = Record.load()
    record.given[name] = fingerprints(split(source))
    record.save()
    write(name, source)
    for imported in imports_of(source):
        add_file(imported)


def imports_of(source: str) -> list[str]:
    """Return the files of the solution that this source always needs. An import inside a function is optional."""
    imports = [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom) and node.level]
    names = [f"{node.module or alias.name}.py" for node in imports for alias in node.names]
    return [name for name in names if (SOLUTION / name).exists()]


def solution_source(name: str) -> str:
    """Return the source of one of the solution's files."""
    return (SOLUTION / name).read_text(encoding="utf-8")


def read(name: str) -> str:
    """Return the source of one of the student's files, or raise an error that says where Python cannot read it."""
    try:
        source = (folder_path() / name).read_text(encoding="utf-8-sig")
        ast.parse(source, name)
    except UnicodeDecodeError:
        raise InvalidInputError(f"my_agent/{name} is not saved as UTF-8. Save it again with that encoding.") from None
    except SyntaxError as error:
        raise unreadable(error) from None
    return source


def unreadable(error: SyntaxError) -> InvalidInputError:
    """Return the error to show for a syntax error in one of the student's files."""
    return InvalidInputError(
        f"Python cannot read line {error.lineno} of my_agent/{Path(error.filename or '').name}: {error.msg}. "
        "Correct it, or move the file away to get the solution's."
    )


def is_own(piece: Piece) -> bool:
    """Say whether the student's file has their own version of a piece."""
    function = functions_in(read(piece.file)).get(piece.name, piece.source)
    given = Record.load().given.get(piece.file, {}).get(piece.name)
    return fingerprint(function) not in (given, fingerprint(piece.source))


def would_lose_edits(piece: Piece, function: str) -> bool:
    """Say whether saving this function would replace code that neither the solution nor the piece's cell put there."""
    present = fingerprint(functions_in(read(piece.file))[piece.name])
    return is_own(piece) and present not in (fingerprint(function), Record.load().saved.get(piece.name))


def save(piece: Piece, function: str) -> None:
    """Put a function that has passed its checks in the student's file."""
    write(piece.file, with_function(read(piece.file), piece.name, function))
    record = Record.load()
    record.saved[piece.name] = fingerprint(function)
    record.given.setdefault(piece.file, {})[piece.name] = fingerprint(piece.source)
    record.save()


def keep_copy(name: str) -> str:
    """Copy one of the student's files as it is now, and return where the copy is."""
    places = (f"{COPIES}/{Path(name).stem}_{number}.py" for number in count(1))
    place = next(place for place in places if not (folder_path() / place).exists())
    write(place, read(name))
    return f"my_agent/{place}"


def write(name: str, text: str) -> None:
    """Write a file of the student's folder whole, so that a crash cannot leave half of it."""
    path = folder_path() / name
    draft = path.with_suffix(f".draft{os.getpid()}")  # two lessons may be open
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Set MEMORY_PROGRESS to a folder that you can write to, "
            "and my_agent/ is kept beside it."
        ) from error
