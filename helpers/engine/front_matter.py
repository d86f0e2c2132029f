"""Reading and writing one Markdown file with front matter, as people and their editors really save it."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from ..checks import MAX_NAME_LENGTH, check_metadata
from ..files.decoding import UNMARKED_WIDE, USUAL_ENCODINGS, decode
from ..files.limits import UnreadableError

ID_KEY = "memory_id"

# A memory may hold any character, and one with many zero bytes must not be taken for UTF-16.
_ENCODINGS = [name for name in USUAL_ENCODINGS if name not in UNMARKED_WIDE]
_ID_LINE = re.compile(rf"^{ID_KEY}:[ \t]*([\w-]+)[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    """What one Markdown file holds."""

    text: str
    id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    problem: str = ""  # why its front matter could not be read


def render(id: str, text: str, metadata: dict[str, Any]) -> bytes:
    """Return the bytes of a memory's file, with its id and metadata in the front matter."""
    header = yaml.safe_dump({ID_KEY: id, **metadata}, allow_unicode=True, sort_keys=False, width=1000)
    if yaml.safe_load(header) != {ID_KEY: id, **metadata}:  # a few rare line breaks survive only when escaped
        header = yaml.safe_dump({ID_KEY: id, **metadata}, sort_keys=False)
    return f"---\n{header}---\n{text}\n".encode()


def parse(data: bytes) -> Page:
    """Return what a file holds. One that is not text gives an empty page, with the problem."""
    try:
        return _split(decode(data, None, [], _ENCODINGS).strip())
    except UnreadableError:
        return Page("", problem="It is skipped, because it cannot be read as text. Save it as UTF-8.")


def _split(whole: str) -> Page:
    """Return the text apart from its front matter. Broken front matter costs the metadata, and never the text."""
    from frontmatter import YAMLHandler

    handler = YAMLHandler()
    if not handler.detect(whole):
        return Page(whole)
    try:
        header, text = handler.split(whole)
    except ValueError:  # it is never closed
        return Page(whole)
    text = text.strip()
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(header, yaml.SafeLoader)):
            raise ValueError("it uses an alias")  # a few lines of them can expand to gigabytes
        loaded = yaml.safe_load(header) or {}
        if not isinstance(loaded, dict):  # prose between two rules
            return Page(whole)
        metadata = check_metadata(loaded)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        id_line = _ID_LINE.search(header)
        cause = getattr(error, "problem", None) or error
        problem = f"Its front matter is ignored, because it cannot be read ({cause}). Correct it, or remove it."
        return Page(text, id_line[1] if id_line else None, problem=problem)
    id = str(metadata.pop(ID_KEY, None) or "")
    return Page(text, id if id.strip() and len(id) <= MAX_NAME_LENGTH else None, metadata)
