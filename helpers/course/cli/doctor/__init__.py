"""`python course.py doctor`: what works, what does not, and the fix."""

from collections.abc import Callable, Iterator

import typer
from pydantic import SecretStr

from ....errors import HelpersError
from ....settings import Settings, load_settings
from ....views import printable
from ..checkout import course_folder
from . import basics, services
from .basics import FAIL, OK, Finding

CHECKS: dict[str, Callable[[Settings], Finding]] = {
    "Embedding model": services.check_embeddings,
    "Reranking model": services.check_reranker,
    "Recordings": services.check_recordings,
    "Live chat model": services.check_chat_model,
    "Database": services.check_database,
    "Token cap": services.check_token_cap,
    "Web search": services.check_web_search,
}


def doctor() -> None:
    """Check Python, packages, disk, models, the database, Docker and any key, and name the fix for each failure."""
    course_folder("lessons")
    raise typer.Exit(basics.report(_findings()))


def _findings() -> Iterator[Finding]:
    yield basics.check_python()
    yield basics.check_packages()
    yield basics.check_disk()
    try:
        settings = load_settings()
    except HelpersError as error:
        yield Finding(FAIL, "Settings", f"{error} Models, the database and keys are checked after that.")
    else:
        yield Finding(OK, "Settings", ", ".join(sorted(map(_variable, settings.model_fields_set))) or "the defaults")
        for subject, check in CHECKS.items():
            finding = _attempt(subject, check, settings)
            yield finding._replace(detail=_safe(finding.detail, settings), fix=_safe(finding.fix, settings))
    yield basics.check_docker()


def _variable(field: str) -> str:
    return str(Settings.model_fields[field].validation_alias or f"MEMORY_{field.upper()}")


def _attempt(subject: str, check: Callable[[Settings], Finding], settings: Settings) -> Finding:
    try:
        return check(settings)
    except HelpersError as error:
        return Finding(FAIL, subject, str(error))
    except Exception as error:  # a broken library can raise anything, and the other checks should still run
        fix = "Run `python course.py setup --repair`. If that fails, delete .venv and run `python course.py setup`."
        return Finding(FAIL, subject, f"{type(error).__name__}: {error}", fix)


def _safe(text: str, settings: Settings) -> str:
    """A server or a library may quote a secret back. People paste this report into chats."""
    for name, value in settings:
        if isinstance(value, SecretStr) and (name != "database" or "@" in value.get_secret_value()):
            text = text.replace(value.get_secret_value().strip() or "***", "***")
    return printable(text)
