"""The text of a PDF."""

import io
import logging
import re
import unicodedata
from typing import Any

from ..errors import InvalidInputError
from ..text import one_line
from . import limits
from .content import Content, Options
from .decoding import tidy
from .limits import UnreadableError, check_limit
from .pdf_layout import has_unclear_layout
from .typography import subscript, superscript

HIDDEN_FLAGS = 2 | 32  # an annotation's Hidden and NoView
PUSH_BUTTON = 1 << 16  # a flag of a form's field
_SHORT_NUMBER = re.compile(r" ?[-−+]?\d{1,3}[-−+]? ?| ?[-−+] ?")

# pypdf logs each oddity that it works around. This keeps them off the screen unless logging has been set up.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each page, and name the pages that have no text."""
    pages = [tidy(page) for page in _pages(data, content.warnings)]
    blank = [str(number) for number, page in enumerate(pages, 1) if not page]
    if len(blank) == len(pages):
        raise UnreadableError("It has no text, so it is probably a scan. Run OCR on it first, with OCRmyPDF say.")
    if blank:
        content.warnings.append(f"These pages have no text, and may be scans: {one_line(', '.join(blank))}.")
    for number, page in enumerate(pages, 1):
        content.add(page, page=number)


def pdf_pages(data: bytes, name: str) -> list[str]:
    """Return each page's text, with ligatures spelt out and words that were hyphenated across lines joined."""
    try:
        return _pages(data, None)
    except UnreadableError as error:
        raise InvalidInputError(f"{name}: {error}") from error


def _pages(data: bytes, warnings: list[str] | None) -> list[str]:
    import pypdf  # slow to import, and seldom needed

    texts = []
    characters = 0
    struck = []  # the numbers of pages
    unclear = []
    try:
        pages = pypdf.PdfReader(io.BytesIO(data)).pages  # tries the empty password, which opens most locked PDFs
        check_limit(len(pages), limits.MAX_PAGES, "pages")
        for number, page in enumerate(pages, 1):
            annotations = _shown_annotations(page)
            texts.append("\n".join([_page_text(page), *dict.fromkeys(filter(None, map(_entry, annotations)))]))
            if any(annotation.get("/Subtype") == "/StrikeOut" for annotation in annotations):
                struck.append(str(number))
            if warnings is not None and texts[-1].strip() and has_unclear_layout(page, texts[-1]):
                unclear.append(str(number))
            characters += len(texts[-1])
            check_limit(characters, limits.MAX_CHARACTERS, "characters of text")
    except (UnreadableError, MemoryError):
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise UnreadableError("It is encrypted. Open it with its password, and save a copy without one.") from None
    except pypdf.errors.LimitReachedError as error:
        raise UnreadableError(f"It unpacks past the PDF reader's limit ({error}). Save it as text.") from error
    except Exception as error:  # a damaged file can make pypdf raise nearly anything
        raise UnreadableError(f"It is damaged, or no PDF ({one_line(str(error))}). Get a fresh copy.") from error
    if unclear and warnings is not None:
        warnings.append(
            "Columns, or a table with blank cells, may be mixed up on these pages: "
            f"{one_line(', '.join(unclear), 300)}. Check their passages, or ingest what the PDF was made from."
        )
    if struck and warnings is not None:
        warnings.append(f"Struck-out text was stored like the rest, on these pages: {one_line(', '.join(struck))}.")
    return [re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", _plain_letters(text)) for text in texts]


def _page_text(page: Any) -> str:
    """Return a page's text. A PDF has no superscripts, only smaller digits that are drawn above the line."""
    import pypdf

    pieces: list[str] = []
    rise = 0.0  # how far the Ts operator has lifted the text
    piece_rise = 0.0
    line_height = 0.0
    line_size = 0.0

    def note_rise(operator: bytes, operands: list[Any], *matrices: Any) -> None:
        nonlocal rise, piece_rise
        if operator == b"Ts" and operands:
            rise = float(operands[0])
        elif operator in (b"Tj", b"TJ"):
            piece_rise = rise

    def add_piece(text: str, page_matrix: Any, text_matrix: Any, font: Any, font_size: float) -> None:
        nonlocal line_height, line_size
        if text.strip():
            matrix = pypdf.mult(text_matrix, page_matrix)
            size = abs(font_size * matrix[3])
            height = matrix[5] + piece_rise * matrix[3]
            lift = height - line_height
            is_off_the_line = size < 0.9 * line_size and 0.1 * line_size < abs(lift) < 0.7 * line_size
            if not is_off_the_line:
                line_height = height
                line_size = size
            elif _SHORT_NUMBER.fullmatch(text.rstrip("\n")):
                text = (superscript if lift > 0 else subscript)(text.lstrip(" "))
        pieces.append(text)

    page.extract_text(visitor_operand_after=note_rise, visitor_text=add_piece)
    return "".join(pieces)


def _shown_annotations(page: Any) -> list[Any]:
    listed = page.annotations if isinstance(page.annotations, list) else []
    annotations = [item for reference in listed if isinstance(item := reference.get_object(), dict)]
    return [annotation for annotation in annotations if not int(_inherited(annotation, "/F", 0)) & HIDDEN_FLAGS]


def _entry(annotation: Any) -> str:
    """Return what was typed on a page or into a form's field, which is not part of the page's own text."""
    if annotation.get("/Subtype") == "/FreeText":
        return str(_inherited(annotation, "/Contents", ""))
    value = _inherited(annotation, "/V", "")
    kind = _inherited(annotation, "/FT", "")
    if kind == "/Btn" and not int(_inherited(annotation, "/Ff", 0)) & PUSH_BUTTON:  # a tick box or a radio button
        value = str(value or "/Off").removeprefix("/")
    elif kind == "/Ch":  # a list, in which each choice may have a code and a text
        shown = {str(pair[0]): str(pair[1]) for pair in _inherited(annotation, "/Opt", []) if isinstance(pair, list)}
        value = ", ".join(shown.get(code, code) for code in map(str, value if isinstance(value, list) else [value]))
    label = _inherited(annotation, "/TU", "") or _inherited(annotation, "/T", "")
    return f"{str(label).rstrip(': ')}: {value}" if value and isinstance(value, str) else ""


def _inherited(annotation: Any, key: str, default: Any) -> Any:
    value = annotation.get_inherited(key)
    return (value and value.get_object()) or default


def _plain_letters(text: str) -> str:
    """Return text with ligatures and other print forms as plain letters. ½, ³ and ₂ stay, as they carry meaning."""
    return re.sub("[^²³¹¼-¾⁰-₎⅐-⅟]+", lambda run: unicodedata.normalize("NFKC", run[0]), text)
