"""Which reader takes which file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from . import limits
from .archives import load_chat_export
from .content import Content, Options
from .delimited import read_delimited
from .json_data import add_items, read_json, take
from .limits import UnreadableError, check_limit
from .notebooks import read_notebook
from .pdf import read_pdf
from .prose import read_markdown, read_text
from .slides import read_slides
from .web_pages import read_html
from .whatsapp import is_whatsapp
from .word import read_word
from .workbooks import read_workbook


def read_export(data: bytes, options: Options, content: Content) -> None:
    """Add the chats that `load` took out of a zip archive. WhatsApp's are text, and the others are JSON."""
    read = read_text if is_whatsapp(data[:10_000].decode(errors="ignore")) else read_json
    read(data, options, content)


READERS: dict[str, Callable[[bytes, Options, Content], None]] = {
    **dict.fromkeys([".md", ".markdown"], read_markdown),
    **dict.fromkeys([".txt", ".text", ".rst"], read_text),
    ".pdf": read_pdf,
    **dict.fromkeys([".html", ".htm"], read_html),
    **dict.fromkeys([".csv", ".tsv"], read_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    ".docx": read_word,
    ".pptx": read_slides,
    ".ipynb": read_notebook,
    ".zip": read_export,
}


def is_supported(path: Path) -> bool:
    """Tell whether there is a reader for the file's extension."""
    return path.suffix.lower() in READERS


def load(path: Path) -> bytes:
    """Return a file's bytes. One that is too large, or of no known format, is refused unread."""
    if not is_supported(path):
        raise UnreadableError(f"Its format is not known. Save it as one of: {', '.join(READERS)}.")
    try:
        if not path.is_file():  # reading a pipe would wait for ever
            raise UnreadableError("It is a broken link, or not a regular file. Copy its content into one.")
        if path.suffix.lower() == ".zip":
            return load_chat_export(path)
        check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"It cannot be opened ({error.strerror}). Check its permissions.") from error


def read_file(path: Path, data: bytes, options: Options) -> Content:
    """Return what is in a file, by the reader for its extension."""
    content = Content(path=path)
    if data:
        READERS[path.suffix.lower()](data, options, content)
    return _not_empty(content)


def read_objects(items: Iterable[Any], options: Options) -> Content:
    """Return what is in a data set, a list of dicts, or a list of chat messages."""
    content = Content()
    add_items(take(items), options, content)
    return _not_empty(content)


def _not_empty(content: Content) -> Content:
    if not content.parts and not any(chat.messages for chat in content.chats):
        raise UnreadableError("It is empty, or has no text or rows. Check that it was saved whole.")
    return content
