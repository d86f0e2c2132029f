"""Setting the stage for a lesson: its own tables, a clean slate, and prompts that repeat."""

import re
import shutil
from pathlib import Path

from ..errors import InvalidInputError
from ..memory.manager import MemoryManager, open_memory
from ..settings import load_settings
from ..stamps import PinnedStamps
from ..views import register_displays
from .rewind.snapshot import Place
from .rewind.timeline import Timeline
from .shell import current_shell


def begin_lesson(lesson: str) -> None:
    """In a notebook, show records as tables, and make every later cell safe to run again. Elsewhere, do nothing.

    Running an earlier cell then puts back the lesson's tables, its folder and its variables. `lesson_memory` and
    `lesson_folder` call this. A kernel follows one lesson at a time.
    """
    namespace = namespace_of(lesson)
    shell = current_shell()
    if shell is None:
        return
    register_displays()
    database = load_settings().database.get_secret_value()
    if "://" not in database:
        database = str(Path(database).expanduser().absolute())
    timeline = getattr(shell, "lesson_timeline", None)
    if timeline and timeline.place.namespace == namespace and timeline.place.database == database:
        return
    if timeline:
        timeline.stop()
    shell.lesson_timeline = Timeline(shell, Place(database, namespace, Path.cwd().resolve() / folder_of(lesson)))


def lesson_memory(lesson: str, user_id: str = "ana", *, resume: bool = False) -> MemoryManager:
    """A user's memory in the tables of one lesson, such as "04". It is emptied, unless `resume` is set.

    The clock and the ids are pinned, and keywords are scored in Python, so that every database ranks alike. Each run
    therefore sends the same prompts, and the recordings match.
    """
    begin_lesson(lesson)
    stamps = PinnedStamps(seed="")
    memory = open_memory(user_id=user_id, namespace=namespace_of(lesson), stamps=stamps)
    memory.stores.use_portable_keywords()
    if resume:  # draw ids that follow from the stored ones, and so cannot repeat them
        stamps.seed = " ".join([m.id for m in memory.conversation.all()] + [e.id for e in memory.tool_log.all()])
    else:
        memory.forget_user()
    return memory


def lesson_folder(lesson: str, *, resume: bool = False) -> Path:
    """A folder for one lesson's files, such as workspace/lesson_10. It is emptied, unless `resume` is set."""
    begin_lesson(lesson)
    folder = folder_of(lesson)
    if folder.exists() and not resume:
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def namespace_of(lesson: str) -> str:
    """Return the prefix of a lesson's tables."""
    if not isinstance(lesson, str) or not re.fullmatch(r"\w+", lesson, re.ASCII):
        raise InvalidInputError(f'{lesson!r} does not name a lesson. Use its number as text, such as "04".')
    return f"LESSON_{lesson}"


def folder_of(lesson: str) -> Path:
    """Return the folder of a lesson's files."""
    return Path("workspace", namespace_of(lesson).lower())
