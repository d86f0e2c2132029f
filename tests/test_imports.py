"""The package's shape: imports are relative, point one way, and load nothing heavy."""

import ast
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import helpers
from helpers.models.local.catalogue import DEFAULT_MODEL
from helpers.paths import PACKAGE, ROOT

# A module may import from its own folder, and from the layers before its own.
LAYERS = [
    {"errors", "paths", "forks"},
    {"checks", "settings", "stamps", "telemetry", "text", "waiting"},
    {"stores", "models"},
    {"retrieval"},
    {"memory", "files"},  # the readers load when `memory.ingest` is first called
    {"agent"},
    {"papers", "engine", "transfer"},
    {"common_tools", "mail", "adapters", "evaluation"},
    {"views"},
    {"widgets"},
    {"__init__"},
    {"course"},
    {"__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
HEAVY = {"torch", "transformers", "sentence_transformers", "datasets", "oracledb", "openai", "pypdf"}
NOTEBOOK = {"IPython", "ipywidgets", "jupyterlab", "matplotlib", "nbclient", "nbformat"}


def nodes(path, *kinds):
    return [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, kinds)]


def absolute_imports(path):
    names = [alias.name for node in nodes(path, ast.Import) for alias in node.names]
    return {name.split(".")[0] for name in names + [n.module for n in nodes(path, ast.ImportFrom) if not n.level]}


def part_of(path):
    return part_named(path.relative_to(PACKAGE).with_suffix("").parts)


def part_named(names):
    return names[0]


def test_imports_are_relative_and_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        assert "helpers" not in absolute_imports(path), path
        package, here = ".".join(path.parent.relative_to(ROOT).parts), part_of(path)
        for node in (node for node in nodes(path, ast.ImportFrom) if node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for there in {part_named(f"{module}.{alias.name}".split(".")[1:]) for alias in node.names}:
                is_beside = there == here or {here, there} == {"memory", "files"}
                assert is_beside or HEIGHT[there] < HEIGHT[here], f"{path} imports {there}"


def test_no_modules_of_memory_or_of_the_agent_import_each_other_in_a_circle():
    imports = {}
    for path in [*PACKAGE.glob("memory/**/*.py"), *PACKAGE.glob("agent/**/*.py"), *PACKAGE.glob("retrieval/*.py")]:
        package = ".".join(path.parent.relative_to(ROOT).parts)
        relative = [node for node in nodes(path, ast.ImportFrom) if node.level and node.module]
        imports[f"{package}.{path.stem}"] = {resolve_name("." * n.level + n.module, package) for n in relative}
    assert len(list(TopologicalSorter(imports).static_order())) >= len(imports)  # which raises if there is a circle


def test_only_the_views_and_the_command_line_print():
    printing = {part_of(p) for p in PACKAGE.rglob("*.py") if any(name.id == "print" for name in nodes(p, ast.Name))}
    assert printing <= {"views", "widgets", "course"}


def test_a_copy_under_another_name_imports_without_heavy_or_notebook_libraries(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / f"{DEFAULT_MODEL}.gguf").touch()  # so that the local model counts as installed
    shutil.copytree(PACKAGE, tmp_path / "my_memory", ignore=shutil.ignore_patterns("__pycache__"))
    program = "import sys, my_memory; my_memory.load_embeddings(); my_memory.connect_llm(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "my_memory" in loaded and not loaded & {"helpers", *HEAVY, *NOTEBOOK}


def test_every_public_name_exists():
    assert [name for name in helpers.__all__ if not hasattr(helpers, name)] == []


def test_course_py_needs_only_the_standard_library():
    assert absolute_imports(ROOT / "course.py") <= sys.stdlib_module_names
