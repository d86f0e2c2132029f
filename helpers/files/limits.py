"""How much one ingest takes on. docs/files.md lists these; `checks.py` has the limits on a text and on nesting."""

from ..errors import InvalidInputError

MAX_FILE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 200_000_000  # of a zip archive, which Office files also are
MAX_CHARACTERS = 100_000_000  # of the text that comes out of one file
MAX_PASSAGES = 200_000  # of one file; also its rows, records or messages
MAX_CELLS = 5_000_000  # of one table file, the empty ones between others included; also the values of a JSON file
MAX_BLOCKS = 500_000  # the paragraphs, list items and table cells of a web page, a Word file or slides
MAX_PAGES = 2_000
MAX_HTML_DEPTH = 10_000
MAX_FILES = 100_000
MAX_FOLDER_DEPTH = 32


class UnreadableError(InvalidInputError):
    """One file cannot be used. The message leaves out its name, which whoever catches this puts in front."""


class UnsupportedError(UnreadableError):
    """There is no reader for a file. In a folder, such a file is skipped and does not count as a failure."""


def check_limit(amount: int, limit: int, what: str) -> None:
    """Refuse a file that has more of something than the limit."""
    if amount > limit:
        raise UnreadableError(f"It has over {limit:,} {what}, which is the limit. Split it into smaller parts.")
