"""A paper, and the forms that its arXiv id takes."""

import re
from dataclasses import dataclass

from ..errors import InvalidInputError
from ..text import keywords

ID_PATTERN = r"([0-9]{4}\.[0-9]{4,5}|[a-z-]+(\.[A-Z]{2})?/[0-9]{7})"  # since 2007, and before


@dataclass(frozen=True)
class Paper:
    """One paper's details."""

    arxiv_id: str
    title: str
    authors: list[str]
    submitted: str  # YYYY-MM-DD
    summary: str


def find_id(text: object) -> str | None:
    """Return the bare id, if `text` is one: with or without "arXiv:", a link around it, or a version after it."""
    around = rf"(?i:arxiv:\s*|(?:https?://)?[\w.]*arxiv\.org/(?:abs|pdf)/)?(?P<id>{ID_PATTERN})(v[0-9]+)?(\.pdf)?/?"
    match = re.fullmatch(around, text.strip()) if isinstance(text, str) else None
    return match["id"] if match else None


def clean_id(text: object) -> str:
    """Return the bare id in `text`, or raise an error that the model can act on."""
    if id := find_id(text):
        return id
    raise InvalidInputError(f"{text!r} is not an arXiv id, which is text such as 1706.03762 or quant-ph/0112019")


def search_words(query: str) -> list[str]:
    """Return the words of a query that tell one paper from another."""
    words = keywords(query)
    return [word for word in words if word not in ("paper", "papers", "article", "arxiv")] or words
