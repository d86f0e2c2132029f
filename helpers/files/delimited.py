"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ..checks import MAX_TEXT_LENGTH
from . import limits
from .content import Content, Options
from .decoding import decode, unfenced
from .grid import Grid
from .limits import UnreadableError, check_limit

SEPARATORS = "\t;,|"
NO_SEPARATOR = "\x1f"  # for a file of one column
SAMPLE = 100_000  # characters that the separator is told from


def read_delimited(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each row. The separator is told from the text, as a .csv from a European Excel has semicolons."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH))  # a setting of the whole process
    text = unfenced(decode(data, options.encoding, content.warnings))
    if hint := re.match(r'"?sep=([^"\n])"?\n', text):  # a line that Excel reads, and does not show
        separator = hint[1]
        text = text[hint.end() :]
    else:
        separator = _separator(text[:SAMPLE])
    check_limit(text.count(separator), limits.MAX_CELLS, "cells")  # before one endless row takes up memory
    # Tab-separated files from programs have no quoting, so a quote that does not wrap a whole value is just a quote.
    stray_quotes = separator == "\t" and re.search(r'(?m)(?:^|\t)"[^"\t\n]*"[^"\t\n]', text)
    grid = Grid(options, content)
    grid.add(grid.filled(enumerate(_rows(text, separator, quoted=not stray_quotes), 1)))


def _separator(sample: str) -> str:
    """Return the separator that gives the most rows the same number of cells, and then the most cells.

    `csv.Sniffer` gives up on a table with a title or a comment above it.
    """

    def evenness(separator: str) -> tuple[int, int]:
        rows = islice(filter(None, csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)), 50)
        widths = Counter(map(len, rows))
        best = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
        in_first_row = next(iter(widths), 1) > 1
        return best if in_first_row or (best[0] > 1 and 2 * best[0] >= widths[1]) else (0, 0)

    separator = max(SEPARATORS, key=evenness)
    return separator if evenness(separator)[0] else NO_SEPARATOR


def _rows(text: str, separator: str, quoted: bool) -> Iterator[list[str]]:
    quote = '"' if quoted else None
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True, quotechar=quote)
    finished = 0
    try:
        for row in reader:
            yield row
            finished = reader.line_num
    except csv.Error as error:
        raise UnreadableError(
            f"The row that starts on line {finished + 1} cannot be read ({error}). "
            'Check that its quotes close, and that a quote inside a value is doubled ("").'
        ) from None
