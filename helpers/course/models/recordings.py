"""Recordings: a real model's replies, each filed under a hash of its whole request. No match is ever fuzzy."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ...errors import ModelError, NoModelError
from ...models.chat import ChatModel, Json, Messages, ModelWrapper, Recalled, Reply, Request, ToolCall, Usage
from ...settings import RecordingMode
from .mismatch import explain_miss

HASHED = ("messages", "tools", "schema", "max_tokens")  # streaming changes no reply
HASHED_IF_SET = ("strict", "reasoning_effort")
REPLAY_ONLY = (
    "MEMORY_RECORDINGS=replay-only forbids the live model. If the prompt is meant to change, run "
    "`python course.py record`, or `rehearse` for a rehearsal."
)


class RecordedModel(ModelWrapper):
    """Replays a reply where there is one, and otherwise asks the live model.

    Only the "record" mode writes files, so that nobody's own conversations end up among them.
    """

    def __init__(
        self, inner: ChatModel, folder: Path, mode: RecordingMode = "replay", ignored: Sequence[str] = ()
    ) -> None:
        """`ignored` names the options that never reach the model, and so are no part of a recording."""
        super().__init__(inner)
        self.folder = folder
        self.mode = mode
        self._options = [option for option in HASHED_IF_SET if option not in ignored]

    def warm(self, messages: Messages = (), tools: Sequence[Json] = (), recalled: Recalled | None = None) -> None:
        """Do nothing, so that a lesson which only replays never loads the live model."""

    @property
    def needs_warming(self) -> bool:
        return False

    def send(self, request: Request) -> Reply:
        asked = {"model": self.name, **{part: getattr(request, part) for part in HASHED}}
        asked |= {option: getattr(request, option) for option in self._options if getattr(request, option)}
        path = self.folder / f"{hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:24]}.json"
        if path.exists():
            if self.mode == "record":
                path.touch()  # `course.py record` removes the files that no lesson touched
            return read_recording(path)
        if self.mode == "replay-only":
            raise explain_miss(asked, self.folder, REPLAY_ONLY)
        try:
            reply = self.inner.send(request)
        except NoModelError as no_model:
            if self.mode == "record":
                raise ModelError(f"Nothing can be recorded. {no_model}") from None
            raise explain_miss(asked, self.folder, str(no_model)) from None
        if self.mode == "record":
            _save(path, asked, reply)
        return reply


def _save(path: Path, asked: Json, reply: Reply) -> None:
    kept = {key: value for key, value in asdict(reply).items() if key not in ("replayed", "decision")}
    if not reply.reasoning:  # where there is some, the next request quotes it, and could not match without it
        del kept["reasoning"]
    draft = path.with_suffix(f".{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps({"request": asked, "reply": kept}, indent=1) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise ModelError(f"Cannot save a recording in {path.parent}: {error.strerror}. Mend that first.") from error


def read_recording(path: Path) -> Reply:
    """Return the reply that a recording's file holds."""
    try:
        reply = json.loads(path.read_text(encoding="utf-8"))["reply"]
        calls = tuple(ToolCall(**call) for call in reply["tool_calls"])
        usage = Usage(**reply["usage"])
        reasoning = tuple(reply.get("reasoning", ()))
        return Reply(reply["text"], calls, usage, reply["cut_off"], replayed=True, reasoning=reasoning)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"The recording {path} is damaged ({error!r}). Restore it from git, or delete it.") from None
