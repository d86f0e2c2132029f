"""Recording the lessons against the instructor's own model, and counting the tokens that live models use."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ...errors import HelpersError
from ...models.chat import Usage
from ...models.connect import connect_llm, find_server
from ...models.deciding import DecidingModel
from ...models.spending import NOT_SENT, Ledger
from ...paths import ROOT
from ...settings import load_settings
from ...views import printable
from ..models.mismatch import NO_RECORDING
from ..models.rehearsal import Rehearsal, Rehearsed
from .notebooks import lesson_paths
from .record import run_lesson

Run = Callable[[Path, dict[str, str]], str]  # (working folder, environment) -> all that it showed


class RunFailedError(HelpersError):
    """A lesson or the demo stopped at an error."""


def rehearse(
    lessons: Annotated[
        list[str] | None, typer.Argument(help="Lesson numbers, or `demo`. All of them by default.", show_default=False)
    ] = None,
    into: Annotated[Path | None, typer.Option(help="The folder, in place of MEMORY_REHEARSAL or rehearsal/.")] = None,
    cap: Annotated[int | None, typer.Option(min=0, help="The most tokens, in place of MEMORY_TOKEN_CAP.")] = None,
) -> None:
    """Record the lessons with your own model, so that you can present them with no network and no key."""
    settings = load_settings()
    folder = into or settings.rehearsal or Path("rehearsal")
    rehearsal = Rehearsal(folder)
    ledger = Ledger(settings.token_ledger.expanduser().absolute())
    runs = _runs(lessons, rehearsal)
    rehearsal.begin(model := _configured_model())
    cap = settings.token_cap if cap is None else cap
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "MEMORY_DATABASE": "rehearsal.db",  # in a temporary folder
        "MEMORY_REHEARSAL": str(rehearsal.folder),
        "MEMORY_TOKEN_CAP": str(sys.maxsize if cap is None else cap),  # tokens are counted only under a cap
        "MEMORY_TOKEN_LEDGER": str(ledger.path),
    }
    if env_file := os.environ.get("MEMORY_ENV_FILE"):
        environment["MEMORY_ENV_FILE"] = os.path.abspath(env_file)

    start = ledger.total()
    failed = []
    print(f"Rehearsing with {model}.")
    print("There is no cap; --cap sets one." if cap is None else _against_cap(start, cap))
    print(f"\n{'':<34}{'tokens in':>11}{'out':>9}", flush=True)
    for name, run in runs.items():
        before = ledger.total()
        problem = _record_and_replay(run, environment)
        print(f"{_row(name, ledger.total(), before)}  {'FAILED' if problem else 'replays'}", flush=True)
        if problem:
            print(f"  {printable(problem)}", flush=True)
            failed.append(name)
            if NOT_SENT in problem or problem.startswith(("ModelError", "ModelTimeoutError")):
                break  # the other lessons would meet the same
    print(_row("in all", ledger.total(), start))
    if failed:
        raise HelpersError(
            f"The rehearsal is not complete: {', '.join(failed)} failed, for the reason above. Mend that, and run "
            "this again. What was recorded is kept, and is not paid for twice."
        )
    print(f"\nTo present from it, put this line in .env:  MEMORY_REHEARSAL={folder.as_posix()}")
    print("To go live again, add this one:             MEMORY_RECORDINGS=off")


def tokens(reset: Annotated[bool, typer.Option("--reset", help="Start a new count, from zero.")] = False) -> None:
    """Show the tokens that live models have used, in rehearsals and under MEMORY_TOKEN_CAP."""
    settings = load_settings()
    ledger = Ledger(settings.token_ledger)
    if used := ledger.by_model():
        print(f"{'':<34}{'tokens in':>11}{'out':>9}")
        print("\n".join(_row(printable(model), usage, Usage()) for model, usage in used.items()))
    if settings.token_cap is None:
        print(f"{ledger.total().total_tokens:,} tokens are counted. MEMORY_TOKEN_CAP would count every request.")
    else:
        print(_against_cap(ledger.total(), settings.token_cap))
    if reset:
        ledger.reset()
        print("The count is now zero.")


def _configured_model() -> Rehearsed:
    llm = connect_llm()
    server = find_server(load_settings())
    return Rehearsed(
        model=llm.name,
        server=server.label if server else None,
        context_window=llm.context_window,
        tool_mode="constrained" if isinstance(llm, DecidingModel) else "native",
    )


def _runs(names: list[str] | None, rehearsal: Rehearsal) -> dict[str, Run]:
    numbers = [name for name in names or [] if name != "demo"]
    paths = lesson_paths(numbers) if numbers or not names else []
    runs: dict[str, Run] = {path.stem: partial(_run_notebook, path, rehearsal.lessons / path.name) for path in paths}
    return {**runs, "demo": _run_demo} if not names or "demo" in names else runs


def _record_and_replay(run: Run, environment: dict[str, str]) -> str | None:
    """Run against the model, and then from the recordings alone. Returns what went wrong, if anything did."""
    for mode in ("record", "replay-only"):
        with tempfile.TemporaryDirectory() as folder:
            try:
                shown = run(Path(folder), {**environment, "MEMORY_RECORDINGS": mode})
            except RunFailedError as error:
                return _DIFFERED if NO_RECORDING in str(error) else str(error)
        # An agent turns some failures into warnings, and carries on.
        if NOT_SENT in shown:
            return f"{NOT_SENT}, as it could pass the cap. Raise the cap, or run `python course.py tokens --reset`."
        if NO_RECORDING in shown:
            return _DIFFERED
    return None


_DIFFERED = "The replay asked something that is not recorded: a request failed, or a prompt changes from run to run."


def _run_notebook(path: Path, copy: Path, folder: Path, environment: dict[str, str]) -> str:
    import nbformat
    from nbclient.exceptions import CellExecutionError

    try:
        notebook = run_lesson(path, folder, environment)
    except CellExecutionError as error:
        raise RunFailedError(f"{error.ename}: {error.evalue}") from None
    copy.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, copy)
    return json.dumps([cell.get("outputs") for cell in notebook.cells])


def _run_demo(folder: Path, environment: dict[str, str]) -> str:
    command = [sys.executable, "-X", "utf8", "-m", "helpers", "demo"]
    demo = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    if demo.returncode:
        raise RunFailedError(demo.stderr.strip().rpartition("\n")[2])
    return demo.stdout


def _row(name: str, now: Usage, before: Usage) -> str:
    return f"{name:<34}{now.input_tokens - before.input_tokens:>11,}{now.output_tokens - before.output_tokens:>9,}"


def _against_cap(used: Usage, cap: int) -> str:
    return f"{used.total_tokens:,} of the cap of {cap:,} tokens are used."
