"""Running the benchmarks, which live beside the package in `benchmarks/`."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import typer

from ...checks import check_choice
from ...errors import InvalidInputError
from .checkout import course_folder

USAGE = """Usage: python course.py bench [--data FOLDER]    the benchmarks that need no chat model
       python course.py bench NAME [OPTIONS]     one benchmark
"""


def bench(context: typer.Context) -> None:
    """Measure recall and speed. `bench --help` lists the benchmarks."""
    folder = course_folder("benchmarks")
    if context.args[:1] == ["--help"]:
        print(USAGE, *(f"{name:14}{about}" for name, about in _benchmarks(folder).items()), sep="\n")
        return
    search_path = os.pathsep.join(filter(None, [str(folder.parent), os.environ.get("PYTHONPATH")]))
    worst = 0
    for name, *options in _runs(context.args, folder):
        command = [sys.executable, "-m", f"benchmarks.{name}", *options]
        worst = subprocess.call(command, env={**os.environ, "PYTHONPATH": search_path}) or worst
    raise typer.Exit(worst)


def _runs(arguments: list[str], folder: Path) -> list[list[str]]:
    """The name and the options of each benchmark to run."""
    if arguments and not arguments[0].startswith("-"):
        check_choice(arguments[0], _benchmarks(folder), "benchmark")
        return [arguments]
    if not arguments:
        print("LoCoMo and ToolE are left out. Download them (see docs/benchmarks.md), and add --data.\n", flush=True)
        return [["chats"], ["speed"], ["hnsw"]]
    if not (arguments[0] == "--data" and len(arguments) == 2):
        raise InvalidInputError(f"{' '.join(arguments)} needs the name of a benchmark before it.\n{USAGE}")
    return [["locomo", *arguments], ["toole", *arguments], ["chats"], ["speed"], ["hnsw"]]


def _benchmarks(folder: Path) -> dict[str, str]:
    """Each module that can be run, with the first line of its docstring."""
    sources = {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("[!_]*.py"))}
    return {
        name: (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        for name, source in sources.items()
        if '__name__ == "__main__"' in source
    }
