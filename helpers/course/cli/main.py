"""The commands, gathered in one place."""

import sys

import typer

from ...errors import HelpersError
from . import (
    bench,
    bundle,
    chat,
    demo,
    doctor,
    grade,
    ingest,
    lab,
    mcp,
    memory,
    model,
    oracle,
    progress,
    record,
    rehearse,
    reset,
    slides,
    test,
    transfer,
    workshop,
)

app = typer.Typer(
    help="Memory-Aware Agents: a course on agent memory.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,
)
PASSES_ARGUMENTS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

STUDENTS = "For students"
OWN_MEMORY = "For your own memory"
INSTRUCTORS = "For instructors"
AUTHORS = "For authors"

app.command(rich_help_panel=STUDENTS, context_settings=PASSES_ARGUMENTS_ON)(lab.lab)
app.command(rich_help_panel=STUDENTS)(lab.setup)
app.command(rich_help_panel=STUDENTS)(doctor.doctor)
app.command(rich_help_panel=STUDENTS)(demo.demo)
app.command(rich_help_panel=STUDENTS)(progress.progress)
app.command(rich_help_panel=STUDENTS)(grade.assignment)
app.command(rich_help_panel=STUDENTS)(reset.reset)
app.command(rich_help_panel=STUDENTS)(model.model)
app.add_typer(oracle.app, name="oracle", rich_help_panel=STUDENTS)

app.command(rich_help_panel=OWN_MEMORY)(chat.chat)
app.command(rich_help_panel=OWN_MEMORY)(ingest.ingest)
app.add_typer(memory.app, name="memory", rich_help_panel=OWN_MEMORY)
app.command(rich_help_panel=OWN_MEMORY)(transfer.export)
app.command("import", rich_help_panel=OWN_MEMORY)(transfer.import_)
app.command(rich_help_panel=OWN_MEMORY)(transfer.reembed)
app.command(rich_help_panel=OWN_MEMORY)(mcp.mcp)

app.command(rich_help_panel=INSTRUCTORS)(slides.slides)
app.command(rich_help_panel=INSTRUCTORS)(workshop.workshop)
app.command(rich_help_panel=INSTRUCTORS)(rehearse.rehearse)
app.command(rich_help_panel=INSTRUCTORS)(rehearse.tokens)
app.command(rich_help_panel=INSTRUCTORS)(bundle.bundle)
app.command(rich_help_panel=INSTRUCTORS)(grade.grade)
app.command(hidden=True)(bundle.unpack)

app.command(rich_help_panel=AUTHORS, context_settings=PASSES_ARGUMENTS_ON)(test.test)
app.command(rich_help_panel=AUTHORS)(record.record)
app.command(rich_help_panel=AUTHORS, context_settings=PASSES_ARGUMENTS_ON, add_help_option=False)(bench.bench)


def main() -> None:
    """Run the command line. An error of the package's own is shown without a traceback."""
    try:
        app(prog_name="python course.py")
    except HelpersError as error:
        sys.exit(f"Error: {error}")
