"""A rehearsal: a folder of one model's replies to the lessons, and what is needed to ask for them again.

A request depends on the model's name, its window and its tool mode. The folder keeps those, so that it replays on a
computer that has neither the server nor the key.
"""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...errors import InvalidInputError, NoModelError
from ...models.chat import ChatModel, Reply, Request
from ...paths import ROOT
from ...settings import ToolMode

DESCRIPTION = "model.json"


class Rehearsed(BaseModel, frozen=True):
    """The model that a rehearsal was made with."""

    model: str
    server: str | None  # its address, without credentials; None for the local model
    context_window: int
    tool_mode: ToolMode

    def __str__(self) -> str:
        place = self.server or "the local server"
        return f"{self.model} on {place} ({self.tool_mode} tools, window of {self.context_window:,})"


class Rehearsal:
    """A folder with one model's recordings of the lessons, and copies of the lessons with its outputs."""

    def __init__(self, folder: Path) -> None:
        self.folder = ROOT / folder.expanduser()  # not the working folder: notebooks and commands have different ones
        self.recordings = self.folder / "recordings"
        self.lessons = self.folder / "lessons"  # copies, with this model's outputs

    def read(self) -> Rehearsed:
        try:
            return Rehearsed.model_validate_json((self.folder / DESCRIPTION).read_bytes())
        except OSError:
            raise InvalidInputError(
                f"There is no rehearsal in {self.folder}. Make one with `python course.py rehearse`, or correct or "
                "remove MEMORY_REHEARSAL."
            ) from None
        except ValidationError:
            raise InvalidInputError(
                f"{self.folder / DESCRIPTION} is damaged. Restore a copy, or rehearse again into a new folder."
            ) from None

    def begin(self, model: Rehearsed) -> None:
        """Make the folder ready for this model's replies. One that holds anything else is left as it is."""
        if (self.folder / DESCRIPTION).exists():
            if (earlier := self.read()) != model:
                raise InvalidInputError(
                    f"{self.folder} holds a rehearsal of {earlier}, and the settings now give {model}. Name another "
                    "folder with --into, or delete that one."
                )
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if any(self.folder.iterdir()):
                raise InvalidInputError(f"{self.folder} holds other files. Name a new or empty folder with --into.")
            (self.folder / DESCRIPTION).write_text(model.model_dump_json(indent=1) + "\n", encoding="utf-8")
            (self.folder / ".gitignore").write_text("*\n", encoding="utf-8")
        except OSError as error:
            raise InvalidInputError(f"Cannot write to {self.folder}: {error.strerror}. Name another folder.") from error


class AbsentModel(ChatModel):
    """Stands behind a rehearsal whose server is no longer in the settings."""

    def send(self, request: Request) -> Reply:
        raise NoModelError(
            f"This request is not in the rehearsal, and the settings no longer name the server of {self.name}. "
            "To ask something new, put back OPENAI_API_KEY or OPENAI_BASE_URL, or remove MEMORY_REHEARSAL."
        )
