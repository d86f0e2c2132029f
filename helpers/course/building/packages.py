"""Importing the student's folder and the solution, and keeping a running notebook in step with the files."""

import importlib
import inspect
import linecache
import sys
from contextvars import ContextVar
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from .definitions import FUNCTIONS, functions_in, split, walk
from .folder import folder_path, read, student_folder, unreadable
from .pieces import FILES, SOLUTION, STAGES

# The name and the folders of the package that `solution` imports. While a piece is checked, it is the student's draft.
REFERENCE: ContextVar[tuple[str, list[Path]]] = ContextVar("reference", default=("my_agent_solution", [SOLUTION]))
_running: WeakKeyDictionary[ModuleType, str] = WeakKeyDictionary()  # the source of each module, as this kernel has it


def solution(module: str) -> Any:
    """Return a module of the solution, such as "memory". It is apart from the student's module of that name."""
    return _import(*REFERENCE.get(), module)


def student_module(lesson: str) -> ModuleType:
    """Return the student's module for a lesson. From then on, `import my_agent` finds their folder."""
    folder = student_folder(lesson)
    try:
        module = _import("my_agent", [folder], FILES[lesson].removesuffix(".py"))
    except SyntaxError as error:
        raise unreadable(error) from None
    for name, loaded in _loaded().items():
        if loaded not in _running:
            _running[loaded] = read(name)
    return module


def stage(lesson: str) -> Any:
    """Return the module of `lessons/stages/` that puts the student's pieces together, as they are after a lesson."""
    student_module(lesson)
    sys.modules.pop("stages", None)  # the student's folder may be another one than at the last import
    return _import("stages", [STAGES], f"stage_{lesson}")


def refresh() -> list[str]:
    """Give this kernel the functions that the files have now, and return a note on each file that had changed.

    Functions are changed in place, so objects that exist already use the new code.
    """
    notes = []
    for name, module in _loaded().items():
        source = read(name)
        earlier = _running.setdefault(module, source)
        if source == earlier:
            continue
        _running[module] = source
        if _all_but_functions(source) == _all_but_functions(earlier) and _replace_functions(module, earlier, source):
            notes.append(f"my_agent/{name} has changed, and this notebook now runs the new code.")
        else:
            notes.append(f"my_agent/{name} has changed. To use all of it, restart the kernel and run from the top.")
            _replace_functions(module, earlier, source)
    return notes


def find(names: dict[str, Any], name: str) -> Any:
    """Return a function or a method from among a module's names, or None."""
    first, _, method = name.partition(".")
    return getattr(names.get(first), method, None) if method else names.get(first)


def _loaded() -> dict[str, ModuleType]:
    """Return the student's modules that have been imported, by the names of their files."""
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == "my_agent"]
    paths = {Path(getattr(module, "__file__", None) or ""): module for module in modules}
    return {path.name: module for path, module in paths.items() if path.parent == folder_path() and path.exists()}


def _all_but_functions(source: str) -> list[str]:
    return [each.text for each in walk(split(source)) if each.node and not isinstance(each.node, FUNCTIONS)]


def _replace_functions(module: ModuleType, earlier: str, source: str) -> bool:
    """Put the source's plain functions in the module, and return whether that covers each one that changed."""
    loaded = vars(module)
    fresh = {name: value for name, value in loaded.items() if name.startswith("__")}
    linecache.checkcache(loaded["__file__"])
    exec(compile(source, loaded["__file__"], "exec"), fresh)
    for name, value in fresh.items():
        if not _is_plain(value, fresh):
            loaded.setdefault(name, value)

    before = functions_in(earlier)
    covered = True
    for name, text in functions_in(source).items():
        new = find(fresh, name)
        owner, _, short = name.rpartition(".")
        if _is_plain(new, fresh) and find(loaded, name) is None:
            setattr(loaded[owner] if owner else module, short, FunctionType(new.__code__, loaded))
        old = find(loaded, name)
        if _is_plain(new, fresh) and _is_plain(old, loaded):
            for part in ("__code__", "__defaults__", "__kwdefaults__", "__doc__", "__annotations__"):
                setattr(old, part, getattr(new, part))
        elif text != before.get(name):
            covered = False
    return covered


def _is_plain(value: Any, names: dict[str, Any]) -> bool:
    """Say whether this is a function of the module with these names that has no decorator's state."""
    return inspect.isfunction(value) and value.__globals__ is names and not value.__closure__


def _import(package: str, folders: list[Path], module: str) -> ModuleType:
    places = [str(folder) for folder in folders]
    if list(getattr(sys.modules.get(package), "__path__", ())) != places:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        spec = spec_from_file_location(package, folders[0] / "__init__.py", submodule_search_locations=places)
        assert spec and spec.loader
        sys.modules[package] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
    if f"{package}.{module}" not in sys.modules:
        importlib.invalidate_caches()  # its file may have been copied a moment ago
    return importlib.import_module(f"{package}.{module}")
