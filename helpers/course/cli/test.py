"""Running the tests, on SQLite or on Oracle."""

import os
import secrets
import subprocess
import sys
from typing import Annotated

import typer

from ...errors import InvalidInputError
from ...settings import load_settings
from ...stores.connect import connect_database
from .checkout import course_folder, default_environment

# tests/conftest.py puts the tests of one file in a group, and leaves out the lessons, which go to any free process.
IN_PARALLEL = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup", "--durations=15")


def test(
    context: typer.Context,
    oracle: Annotated[bool, typer.Option("--oracle", help="Also run the storage tests and lessons on Oracle.")] = False,
) -> None:
    """Run the tests and every lesson. Other options go to pytest: -k NAME, say, or -n 0 for one process."""
    pytest = [sys.executable, "-m", "pytest"]
    root = course_folder("tests").parent
    if not oracle:
        one_thread_each = {"OMP_NUM_THREADS": "1", **os.environ}
        raise typer.Exit(subprocess.call([*pytest, *IN_PARALLEL, *context.args], cwd=root, env=one_thread_each))

    from ...stores.oracle.database import OracleDatabase

    settings = load_settings()
    url = settings.database.get_secret_value()
    if not url.strip().lower().startswith("oracle://"):
        raise InvalidInputError("MEMORY_DATABASE is not an oracle:// URL. Run `python course.py oracle up`, or set it.")
    with connect_database(namespace=f"T{secrets.token_hex(3)}") as database:  # fails now, if the server is absent
        assert isinstance(database, OracleDatabase)
        print(f"Testing on {database.banner()}, in tables named {database.namespace}_*", flush=True)
        environment = default_environment(MEMORY_TEST_ORACLE=url, MEMORY_NAMESPACE=database.namespace)
        if settings.oracle_wallet:
            environment["MEMORY_ORACLE_WALLET"] = os.path.abspath(settings.oracle_wallet.expanduser())
        if settings.oracle_wallet_password:
            environment["MEMORY_ORACLE_WALLET_PASSWORD"] = settings.oracle_wallet_password.get_secret_value()
        try:
            code = subprocess.call([*pytest, *context.args], cwd=root, env=environment)
        finally:
            database.drop_tables(nested=True)
    raise typer.Exit(code)
