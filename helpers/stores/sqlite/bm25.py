"""Keyword search for the embedded database: an inverted index in NumPy arrays, scored with BM25."""

import unicodedata
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from Stemmer import Stemmer

from ...text import KEYWORD, MARK, UNSPACED_LETTER

K1 = 1.2  # how soon repeating a word stops helping
B = 0.75  # how much a long document is marked down
MAX_TERMS = 128  # in one query

# Marks that people often leave out: accents, and the vowel points of Hebrew and Arabic. Cyrillic й and ї keep theirs.
_OPTIONAL_MARK = regex.compile(
    r"[\u0300-\u036f](?<!\p{Cyrillic}\u0306|[\u0406\u0456]\u0308)|[[\u0591-\u065f\u0670]&&\p{Mn}]|\u0640", regex.V1
)
_UNSPACED_CHARACTER = regex.compile(f"{UNSPACED_LETTER}{MARK}*", regex.V1)
_ASCII_TO_SPACES = {code: chr(code) if chr(code).isalnum() else " " for code in range(128)}


def terms(text: str) -> NDArray[np.uint32]:
    """Return a number for each word, ignoring case, accents and English endings: "Cafés" and "cafe" get the same one.

    These are stored with each row, so a change here is a change of format.
    """
    return np.fromiter(map(_TERMS.__getitem__, _tokens(text)), np.uint32)


def _tokens(text: str) -> list[str]:
    """Split a text into words. A script without spaces gives each character, and each pair of neighbours."""
    if text.isascii():  # the same words as below, several times as fast
        return text.lower().translate(_ASCII_TO_SPACES).split()
    plain = unicodedata.normalize("NFC", _OPTIONAL_MARK.sub("", unicodedata.normalize("NFKD", text)))
    tokens = []
    for word in KEYWORD.findall(plain.casefold()):
        if word.isascii() or not _UNSPACED_CHARACTER.match(word):
            tokens.append(word.replace("\u200d", ""))  # the joiner only changes how letters are drawn
        else:
            characters = _UNSPACED_CHARACTER.findall(word)
            tokens += characters
            tokens += map("".join, pairwise(characters))
    return tokens


class _Terms(dict[str, int]):
    """The terms of the words seen lately."""

    def __missing__(self, word: str) -> int:
        if len(self) >= 2**16:
            self.clear()
        stem = Stemmer("porter", 0).stemWord(word)  # a stemmer cannot be shared between threads
        term = zlib.crc32(stem.encode())
        self[word] = term
        return term


_TERMS = _Terms()


class Postings:
    """For each term, the rows that hold it and how often. It covers a run of rows, the first of which is `first`."""

    def __init__(self, documents: Sequence[NDArray[np.uint32]], first: int) -> None:
        self.lengths = np.array([len(document) for document in documents], np.int32)
        rows = np.repeat(np.arange(first, first + len(documents), dtype=np.uint64), self.lengths)
        # A term and a row share one 64-bit number, so that one sort orders the pairs and counts their repeats.
        pairs, starts = _runs(np.sort(np.concatenate(documents, dtype=np.uint64) << 32 | rows))
        self._rows = pairs.astype(np.uint32)
        self._counts = np.diff(starts).clip(max=255).astype(np.uint8)
        self._terms, self._starts = _runs((pairs >> 32).astype(np.uint32))
        self.nbytes = sum(array.nbytes for array in (self.lengths, self._rows, self._counts, self._terms, self._starts))

    def __len__(self) -> int:
        return len(self.lengths)

    def find(self, wanted: NDArray[np.uint32]) -> list[tuple[NDArray[np.uint32], NDArray[np.uint8]]]:
        """Return the rows and counts of each term. Both are empty for a term that no row holds."""
        starts = self._starts[self._terms.searchsorted(wanted, "left")].tolist()
        ends = self._starts[self._terms.searchsorted(wanted, "right")].tolist()
        return [(self._rows[start:end], self._counts[start:end]) for start, end in zip(starts, ends, strict=True)]


def _runs(ordered: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct values of a sorted array, and where each starts. The last start is the array's end."""
    changes = np.ones(len(ordered) + 1, bool)
    changes[1:-1] = ordered[1:] != ordered[:-1]
    starts = np.flatnonzero(changes)
    return ordered[starts[:-1]], starts


class TermCounts(NamedTuple):
    """What BM25 needs to know about one store, for one query. Deleted rows count for nothing."""

    documents: int
    total_length: int
    lengths: NDArray[np.int32]  # of each row
    frequencies: NDArray[np.intp]  # for each term, how many documents hold it
    # One entry for each term in each row that holds it, in the order of the terms:
    rows: NDArray[np.intp]
    counts: NDArray[np.uint8]


def count_terms(words: Sequence[str], blocks: Sequence[Postings], alive: NDArray[np.bool_]) -> TermCounts:
    """Look up the terms of a query in a store's postings, of which there must be at least one block."""
    wanted = np.array(list(dict.fromkeys(terms(" ".join(words))))[:MAX_TERMS], np.uint32)
    by_term = list(zip(*(block.find(wanted) for block in blocks), strict=True))
    frequencies = np.array([sum(len(rows) for rows, _ in found) for found in by_term], np.intp)
    rows = np.concatenate([rows for found in by_term for rows, _ in found] or [wanted], dtype=np.intp)
    counts = np.concatenate([counts for found in by_term for _, counts in found] or [wanted])
    lengths = np.concatenate([block.lengths for block in blocks])
    documents = int(np.count_nonzero(alive))
    if documents < len(alive):
        kept = alive[rows]
        deleted_terms = frequencies.cumsum().searchsorted(np.flatnonzero(~kept), "right")
        frequencies -= np.bincount(deleted_terms, minlength=len(wanted))
        rows = rows[kept]
        counts = counts[kept]
    return TermCounts(documents, int(lengths.sum(where=alive)), lengths, frequencies, rows, counts)


def bm25(store: TermCounts, corpus: Sequence[TermCounts]) -> NDArray[np.floating[Any]]:
    """Return a score for every row of `store`, which is 0 if the row holds none of the terms.

    How rare a term is, and how long a document usually is, come from the whole `corpus`, which includes `store`.
    So a document scores the same whether it is in a tiny store or in a large one.
    """
    documents = sum(part.documents for part in corpus)
    average_length = sum(part.total_length for part in corpus) / documents or 1.0
    frequencies = sum(part.frequencies for part in corpus)
    idf = np.log(1 + (documents - frequencies + 0.5) / (frequencies + 0.5))
    damping = K1 * (1 - B + B / average_length * store.lengths[store.rows])
    gains = np.repeat(idf * (K1 + 1), store.frequencies) * store.counts / (store.counts + damping)
    scores: NDArray[Any] = np.bincount(store.rows, gains, minlength=len(store.lengths))
    return scores


def score_texts(words: Sequence[str], texts: Sequence[str]) -> list[float]:
    """Return the BM25 score of each text, with no stored index."""
    if not texts:
        return []
    counts = count_terms(words, [Postings([terms(text) for text in texts], 0)], np.ones(len(texts), bool))
    return [float(score) for score in bm25(counts, [counts])]
