"""The student's own `my_agent/` folder, and the solution beside it, as packages that can be imported."""

import importlib
import inspect
import linecache
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from ...errors import InvalidInputError, StorageError
from ..exercises.progress import progress_folder
from .pieces import FILES, SOLUTION, Piece, functions_in, with_function


def student_folder(lesson: str = "07") -> Path:
    """Return the student's folder, with the files up to this lesson. A missing one is copied from the solution."""
    if lesson not in FILES:
        raise InvalidInputError(f'The build has no lesson {lesson!r}. Give one from "01" to "07", as text.')
    if not SOLUTION.is_dir():
        raise InvalidInputError("The build needs lessons/solutions/my_agent/. Run the lesson in a clone of the course.")
    folder = progress_folder().parent / "my_agent"
    names = ["__init__.py", *(name for number, name in FILES.items() if number <= lesson)]
    if lesson >= "03":
        names.append("local_store.py")
    if lesson == "07":
        names.append("__main__.py")
    for name in names:
        if not (folder / name).exists():
            _write(folder / name, (SOLUTION / name).read_text(encoding="utf-8"))
    return folder


def solution(module: str) -> Any:
    """Return a module of the solution, such as "memory". It is apart from the student's module of that name."""
    return _import("my_agent_solution", SOLUTION, module)


def student_module(lesson: str) -> ModuleType:
    """Return the student's module for a lesson. From then on, `import my_agent` finds their folder."""
    folder = student_folder(lesson)
    try:
        return _import("my_agent", folder, FILES[lesson].removesuffix(".py"))
    except SyntaxError as error:
        raise InvalidInputError(
            f"Python cannot read line {error.lineno} of my_agent/{Path(error.filename or '').name}: {error.msg}. "
            "Correct it, or move the file away to get the solution's."
        ) from None


def is_own(piece: Piece) -> bool:
    """Say whether the student's file has their own version of a piece."""
    return "# <<<" not in functions_in(_read(piece)).get(piece.name, "# <<<")


def draft(piece: Piece, function: str) -> tuple[str, Any]:
    """Return the student's file with this function in it, and the function as that file defines it. Save nothing."""
    source = _read(piece)
    if piece.name not in functions_in(source):
        raise InvalidInputError(f"my_agent/{piece.file} has no {piece.name}. Move the file away to get the solution's.")
    source = with_function(source, piece.name, function)
    label = f"<your {piece.name}>"
    linecache.cache[label] = (len(source), None, source.splitlines(keepends=True), label)  # to quote a failing line
    return source, find(_run(piece, source, label), piece.name)


def save(piece: Piece, source: str) -> None:
    """Write the student's file, and update its functions in place, so that existing objects use the new code."""
    path = student_folder(piece.lesson) / piece.file
    _write(path, source)
    linecache.checkcache(str(path))
    loaded = vars(student_module(piece.lesson))
    fresh = _run(piece, source, str(path))
    for name, value in fresh.items():
        loaded.setdefault(name, value)
    for name in functions_in(source):
        old = find(loaded, name)
        new = find(fresh, name)
        if inspect.isfunction(old) and inspect.isfunction(new) and not (old.__closure__ or new.__closure__):
            for part in ("__code__", "__defaults__", "__kwdefaults__", "__doc__"):
                setattr(old, part, getattr(new, part))


def find(names: dict[str, Any], name: str) -> Any:
    """Return a function or a method from among a module's names, or None."""
    first, _, method = name.partition(".")
    return getattr(names.get(first), method, None) if method else names.get(first)


def _import(package: str, folder: Path, module: str) -> ModuleType:
    if list(getattr(sys.modules.get(package), "__path__", ())) != [str(folder)]:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        spec = spec_from_file_location(package, folder / "__init__.py")
        assert spec and spec.loader
        sys.modules[package] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
    importlib.invalidate_caches()  # a file may have been copied a moment ago
    return importlib.import_module(f"{package}.{module}")


def _run(piece: Piece, source: str, filename: str) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": student_module(piece.lesson).__name__, "__package__": "my_agent"}
    exec(compile(source, filename, "exec"), names)
    return names


def _read(piece: Piece) -> str:
    return (student_folder(piece.lesson) / piece.file).read_text(encoding="utf-8")


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".draft").write_text(text, encoding="utf-8")
        path.with_suffix(".draft").replace(path)  # so that a crash cannot leave half a file
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Set MEMORY_PROGRESS to a folder that you can write to, "
            "and my_agent/ is kept beside it."
        ) from error
