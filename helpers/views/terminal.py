"""Progress as lines of plain text."""

from ..agent.results import Event
from ..text import one_line

LABELS = {
    "read": "context",
    "compact": "compact",
    "model": "model",
    "decision": "decide",
    "tool_call": "call",
    "tool_result": "result",
    "write": "stored",
    "warning": "WARNING",
}


def show_progress(event: Event) -> None:
    """Print a line for each stage of a turn: `Agent(..., on_event=show_progress)`. The answer is left to the caller."""
    if event.kind == "answer":
        return
    text = event.text if event.kind == "warning" else one_line(event.text, 180)
    if event.kind == "aside":
        text += " [not the answer]"
    if event.replayed:
        text += " [replayed]"
    print(f"  {LABELS.get(event.kind, event.kind):>7} | {printable(text)}", flush=True)


def printable(text: str) -> str:
    """Return text without the control characters that could take over a terminal."""
    return "".join(c if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f") else "\ufffd" for c in text)
