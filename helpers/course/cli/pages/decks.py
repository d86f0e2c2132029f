"""Reading a deck: a Markdown file of slides, which have notes and may show cells of their lesson."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....errors import InvalidInputError

HEADING = re.compile(r"##? ")
NOTES = re.compile(r"Notes:")
REFERENCE = re.compile(r"\{\{\s*\w+:")
WHOLE_REFERENCE = re.compile(r"\{\{\s*(cell|code|output):\s*(\S.*?)\s*\}\}\s*")
COMMENT = re.compile(r"^( *)# .*(?:\n\1# .*)+", re.MULTILINE)
SLIDES_IN_A_DECK = range(18, 23)
MOST_LINES = 28  # of code and output, at the smallest size that slides.js allows


@dataclass(frozen=True)
class Excerpt:
    """What a slide shows of one of the lesson's cells."""

    code: str
    outputs: list[Any]


@dataclass(frozen=True)
class Slide:
    """One slide. Its parts are Markdown, or excerpts of the lesson."""

    place: str  # names the slide in a message
    title: str
    parts: list[str | Excerpt]
    notes: str


def read_deck(path: Path, notebook: Any) -> list[Slide]:
    """Read a deck, and look up in the lesson each cell that it refers to."""
    before, *sections = _split_before(HEADING, path.read_text(encoding="utf-8"))
    if before.strip() or not sections:
        raise InvalidInputError(f"The deck {path.name} must start with its title, as in `# 04 · MemoryManager`.")
    slides = []
    for number, section in enumerate(sections, start=1):
        title = section.partition("\n")[0].lstrip("# ")
        place = f'Deck {path.name}, slide {number} ("{title}")'
        shown, *notes = _split_before(NOTES, section)
        said = "".join(note.removeprefix("Notes:") for note in notes).strip()
        slides.append(Slide(place, title, _parts_of(shown, notebook, place), said))
    return slides


def faults_of(path: Path, slides: list[Slide]) -> list[str]:
    """Return what is wrong with a deck, as far as that can be told with no browser."""
    faults = []
    if len(slides) not in SLIDES_IN_A_DECK:
        wanted = f"{SLIDES_IN_A_DECK[0]} to {SLIDES_IN_A_DECK[-1]}"
        faults.append(f"Deck {path.name} has {len(slides)} slides. Give it {wanted}.")
    for slide in slides:
        if not slide.notes:
            faults.append(f"{slide.place} has no notes. End it with a paragraph that starts with `Notes:`.")
        lines = sum(map(_lines_in, slide.parts))
        if lines > MOST_LINES:
            faults.append(f"{slide.place} has {lines} lines, and {MOST_LINES} fit at most. Show less, or split it.")
    return faults


def _split_before(start: re.Pattern[str], markdown: str) -> list[str]:
    """Cut Markdown before each line that starts so, except in a code fence. The first part may be empty."""
    parts = [""]
    in_fence = False
    for line in markdown.splitlines(keepends=True):
        if line.lstrip().startswith("```"):
            in_fence = not in_fence
        if start.match(line) and not in_fence:
            parts.append("")
        parts[-1] += line
    return parts


def _parts_of(markdown: str, notebook: Any, place: str) -> list[str | Excerpt]:
    first, *others = _split_before(REFERENCE, markdown)
    parts: list[str | Excerpt] = [first]
    for other in others:
        reference, _, prose = other.partition("\n")
        parts += [_look_up(reference, notebook, place), prose]
    return parts


def _look_up(reference: str, notebook: Any, place: str) -> Excerpt:
    found = WHOLE_REFERENCE.fullmatch(reference)
    if not found:
        forms = "{{cell: TEXT}}, {{code: TEXT}} or {{output: TEXT}}"
        raise InvalidInputError(f"{place} has the line {reference}. Write {forms}, on a line of its own.")
    kind, text = found.groups()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and text in cell.source]
    if len(cells) != 1:
        count = f"{len(cells)} code cells of the lesson have" if cells else "no code cell of the lesson has"
        raise InvalidInputError(f"{place}: {count} the text `{text}`. Quote text that is in exactly one.")
    [cell] = cells
    if kind == "output" and not cell.outputs:
        raise InvalidInputError(
            f"{place}: the cell with `{text}` has no saved output. Run the lesson and save it, or show the cell's code."
        )
    code = _with_comments_joined(cell.source)
    return Excerpt(code="" if kind == "output" else code, outputs=[] if kind == "code" else cell.outputs)


def _with_comments_joined(code: str) -> str:
    """Put each comment of several lines on one, so that it wraps evenly on a slide, which is narrower than a cell."""
    return COMMENT.sub(lambda comment: comment[0].replace(f"\n{comment[1]}# ", " "), code)


def _lines_in(part: str | Excerpt) -> int:
    """Count the lines of plain text. Only a browser can measure a picture or a panel."""
    if isinstance(part, str):
        return sum(1 for line in part.splitlines() if line.strip())
    printed = "".join(output.get("text", "") for output in part.outputs)
    return len(part.code.splitlines()) + len(printed.splitlines())
