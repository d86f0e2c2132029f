"""Explaining a request that has no recording, by how it differs from the nearest one. That one is never replayed."""

import difflib
import json
import textwrap
from pathlib import Path

from ...errors import NoModelError
from ...models.chat import Json
from ...models.deciding.history import text_of

NO_RECORDING = "No recording matches"
MOST_LINES = 8  # of the diff
WIDTH = 110
LEAD = 30  # characters that are shown before the place where two long lines part
GO_BACK = "If you skipped a cell, or changed one or a file in my_agent/, undo that, and run the cells again in order."


class NoRecordingError(NoModelError):
    """A request has no recording, and no live model can answer it."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return [part for line in str(self).splitlines() for part in textwrap.wrap(line, WIDTH + 4)]


def explain_miss(asked: Json, folder: Path, reason: str) -> NoRecordingError:
    """Return the error for a request: its differences from the nearest recording, and the ways to go on."""
    lines = _as_lines(asked)
    recorded = _recorded_requests(folder)
    if not recorded:
        return NoRecordingError(f"{NO_RECORDING} this request. {reason}", reason)
    nearest = max(recorded, key=lambda other: _likeness(lines, other))
    heading = f"{NO_RECORDING} this request. The nearest recorded one (-) differs from yours (+) here:"
    return NoRecordingError("\n".join([heading, *_diff(nearest, lines), GO_BACK, reason]), reason)


def _recorded_requests(folder: Path) -> list[list[str]]:
    requests = []
    for path in sorted(folder.glob("*.json")):
        try:
            requests.append(_as_lines(json.loads(path.read_text(encoding="utf-8"))["request"]))
        except (OSError, ValueError, KeyError, TypeError):
            continue  # a damaged recording is reported when its own request is made
    return requests


def _as_lines(request: Json) -> list[str]:
    lines = [f"model: {request['model']}", f"max_tokens: {request['max_tokens']}"]
    lines += [f"{option}: {request[option]}" for option in ("strict", "reasoning_effort") if option in request]
    lines += [f"tool: {json.dumps(tool.get('function', tool), sort_keys=True)}" for tool in request["tools"]]
    if request["schema"]:
        lines.append(f"schema: {json.dumps(request['schema'], sort_keys=True)}")
    for message in request["messages"]:
        lines += f"{message['role']}: {text_of(message)}".split("\n")
        rest = {name: value for name, value in message.items() if name not in ("role", "content")}
        if rest:
            lines.append(json.dumps(rest, sort_keys=True))
    return lines


def _likeness(ours: list[str], theirs: list[str]) -> float:
    """Compare whole lines, and also words, so that a reworded line counts for something."""

    def overlap(first: set[str], second: set[str]) -> float:
        return len(first & second) / len(first | second)

    return overlap(set(ours), set(theirs)) + overlap(set(" ".join(ours).split()), set(" ".join(theirs).split()))


def _diff(theirs: list[str], ours: list[str]) -> list[str]:
    shown = []
    for change, start, end, our_start, our_end in difflib.SequenceMatcher(None, theirs, ours, False).get_opcodes():
        if change == "equal":
            continue
        removed = theirs[start:end]
        added = ours[our_start:our_end]
        shown += [f"  - {_excerpt(line, added)}" for line in removed]
        shown += [f"  + {_excerpt(line, removed)}" for line in added]
    if len(shown) > MOST_LINES:
        half = MOST_LINES // 2
        return [*shown[:half], f"  … {len(shown) - MOST_LINES} more lines differ", *shown[-half:]]
    return shown or ["  Only the form of a message differs, such as a list of parts in place of a string."]


def _excerpt(line: str, counterparts: list[str]) -> str:
    """Return the part of a line where it stops being like its counterpart, with invisible differences marked."""
    line = line.rstrip(" ") + "·" * (len(line) - len(line.rstrip(" "))) or "(an empty line)"
    alike = max((_common_start(line, other) for other in counterparts), default=0)
    if len(line) > WIDTH and alike > LEAD:
        line = "…" + line[alike - LEAD :]
    line = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
    return line if len(line) <= WIDTH else line[: WIDTH - 1] + "…"


def _common_start(first: str, second: str) -> int:
    """Return how many characters two lines share at their start."""
    shortest = min(len(first), len(second))
    return next((place for place in range(shortest) if first[place] != second[place]), shortest)
