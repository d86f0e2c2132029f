"""Setting up a lesson of the build, and opening the code that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Any

from langchain_core.vectorstores import VectorStore
from sqlalchemy import Engine

from ...errors import InvalidInputError
from ...models.embeddings import load_embeddings
from ...paths import PACKAGE
from ...stores.connect import connect_database
from ...stores.sqlite.database import SQLiteDatabase
from ..lessons import begin_lesson, lesson_folder, namespace_of
from ..models.client import model_name, openai_client
from ..shell import current_shell
from .definitions import functions_in
from .folder import is_own, read, student_folder
from .magic import load_ipython_extension, prepare
from .packages import solution, student_module
from .pieces import FILES, STAGES, pieces_of

if TYPE_CHECKING:
    from openai import OpenAI


@dataclass(frozen=True)
class Workshop:
    """What `my_agent` needs to be passed, for one lesson."""

    engine: Engine
    open_store: Callable[[str], VectorStore]
    client: "OpenAI"
    model: str
    prefix: str
    folder: Path


def start_build(lesson: str, *, resume: bool = False) -> Workshop:
    """Make `my_agent` importable, turn on `%%build`, and say whose code runs. Unless `resume`, empty the lesson."""
    prepare(lesson)
    begin_lesson(lesson)
    if shell := current_shell():
        load_ipython_extension(shell)
        for name in {name.partition(".")[0] for name in pieces_of(lesson)}:  # so that `name.hint()` works at once
            shell.user_ns.setdefault(name, getattr(student_module(lesson), name))
    if not resume:
        with connect_database(namespace=namespace_of(lesson)) as whole_lesson:
            whole_lesson.drop_tables(nested=True)
        print(_whose_code(lesson), end="")
    database = connect_database(namespace=f"{namespace_of(lesson)}_MY")  # apart from the package's own tables
    prefix = f"{database.namespace}_"

    def open_store(name: str) -> VectorStore:
        embeddings = load_embeddings()
        dimensions = len(embeddings.embed_query(name))
        return database.vector_store(name.removeprefix(prefix), embeddings, "my_agent", dimensions)

    engine = database.engine
    if isinstance(database, SQLiteDatabase):  # the package's engine leaves BEGIN to the package
        connection = student_module("01") if lesson >= "01" else solution("connection")
        engine = connection.connect(str(database.path))
    return Workshop(engine, open_store, openai_client(), model_name(), prefix, lesson_folder(lesson, resume=resume))


def show_source(file: str, *names: str) -> Any:
    """Show a file such as "agent/prompt.py", "my_agent/memory.py" or "stages/stage_03.py", or some of its functions."""
    from IPython.display import Code

    is_students = file.startswith("my_agent/")
    lesson = next((number for number, name in FILES.items() if file == f"my_agent/{name}"), "07")
    if is_students:
        path = student_folder(lesson).parent / file
    elif file.startswith("stages/"):
        path = STAGES.parent / file
    else:
        path = PACKAGE / file.removeprefix("helpers/")
    if not path.is_file():
        raise InvalidInputError(f'There is no file {file!r}. Give one like "text.py" or "my_agent/memory.py".')
    source = read(file.removeprefix("my_agent/")) if is_students else path.read_text(encoding="utf-8")
    functions = functions_in(source)
    if missing := [name for name in names if name not in functions]:
        raise InvalidInputError(f"{file} has no function {missing[0]!r}. It has {', '.join(functions)}.")
    return Code("\n\n".join(dedent(functions[name]) for name in names) or source, language="python")


def _whose_code(lesson: str) -> str:
    lines = []
    for number in (number for number in FILES if number < lesson):
        borrowed = [name for name, piece in pieces_of(number).items() if not is_own(piece)]
        named = ", ".join(borrowed[:2]) + (f" and {len(borrowed) - 2} more" if borrowed[2:] else "")
        whose = f"from the solution: {named}" if borrowed else "all yours"
        lines.append(f"my_agent/{FILES[number]:<15} {whose}\n")
    return "".join(lines)
