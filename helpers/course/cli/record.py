"""Refreshing the lessons' outputs and recordings, after a change to a lesson or a prompt."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ...errors import HelpersError
from ...paths import DATA, ROOT
from ...settings import load_settings
from .checkout import default_environment
from .notebooks import arrange, lesson_paths, read_lesson


def record(
    lessons: Annotated[list[str] | None, typer.Argument(help="Lesson numbers, such as 05. All by default.")] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Use recordings alone: one run, and no model.")] = False,
    run: Annotated[bool, typer.Option(help="With --no-run, only cell ids and the build's frames are renewed.")] = True,
) -> None:
    """Record the local model's replies that are missing, and save the lessons with fresh outputs."""
    import nbformat

    started = time.time()
    for path in lesson_paths(lessons):
        print(path.name, flush=True)
        if not run:
            nbformat.write(arrange(read_lesson(path)), path)
            continue
        if not replay:
            with tempfile.TemporaryDirectory() as folder:
                run_lesson(path, Path(folder), _environment("record"))
        with tempfile.TemporaryDirectory() as folder:  # again, so that the saved outputs are what a student gets
            nbformat.write(arrange(run_lesson(path, Path(folder), _environment("replay-only"))), path)
    if lessons or replay or not run:
        return
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call([sys.executable, "-m", "helpers", "demo"], cwd=folder, env=_environment("record")):
            raise HelpersError("The demo failed, so no recording was removed. The reason is above.")
    unused = [path for path in (DATA / "recordings").glob("*.json") if path.stat().st_mtime < started]
    for path in unused:
        path.unlink()
    print(f"Removed {len(unused)} recordings that nothing uses.")


def run_lesson(path: Path, folder: Path, environment: dict[str, str]) -> Any:
    """Run a notebook in a fresh kernel, working in `folder`, and return it with its outputs."""
    return run_notebook(arrange(read_lesson(path)), folder, environment)


def run_notebook(notebook: Any, folder: Path, environment: dict[str, str]) -> Any:
    """Run a notebook's cells as JupyterLab does, which sends each one's id. A live model may take any time."""
    from nbclient import NotebookClient

    def send_id(cell: Any, cell_index: int) -> None:
        assert client.kc
        client.kc.session.metadata["cellId"] = cell.id

    limit = None if environment.get("MEMORY_RECORDINGS") == "record" else 1800
    quiet = ["--IPKernelApp.log_level=ERROR"]  # or each start warns that its loopback connection is not encrypted
    client = NotebookClient(notebook, timeout=limit, record_timing=False, coalesce_streams=True, extra_arguments=quiet)
    client.on_cell_execute = send_id
    ours = {"PYTHONPATH": str(ROOT), "JUPYTER_PREFER_ENV_PATH": "1", "MEMORY_PROGRESS": str(folder / ".progress")}
    client.execute(cwd=str(folder), env={**environment, **ours})
    notebook.metadata.pop("widgets", None)
    return notebook


def _environment(recordings: str) -> dict[str, str]:
    settings = load_settings()
    return default_environment(
        MEMORY_RECORDINGS=recordings,
        MEMORY_LOCAL_HOME=str(settings.local_home.expanduser().absolute()),
        MEMORY_LOCAL_PORT=str(settings.local_port),
        PYTHONPATH=str(ROOT),
    )
