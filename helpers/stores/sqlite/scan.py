"""A quicker exact scan for large tables. A scan's time goes on fetching vectors, so it first reads smaller copies.

A copy is quantized: it has one byte for each number. We know how far rounding can have moved a cosine, so every row
that could be among the best is scored again in full, and the result is that of a plain scan.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..vectors import Vector
from .fields import Mask

CAN_PRESCAN = find_spec("numkong") is not None  # it comes with the `index` extra
MAX_RESCORED_SHARE = 1 / 8  # of the rows. Picking out more would be slower than reading all.


class Quantized(NamedTuple):
    """Vectors that have been rounded to one byte for each number."""

    numbers: NDArray[np.int8]
    steps: Vector  # for each vector, what 1 stands for
    error: float  # the furthest that any vector was moved


def quantize(matrix: Vector) -> Quantized:
    """Round each row of `matrix` to whole numbers from -127 to 127."""
    steps = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)).clip(min=1e-12) / 127
    scaled = matrix / steps[:, None]
    numbers = np.rint(scaled, out=np.empty(matrix.shape, np.int8), casting="unsafe")
    scaled -= numbers  # in place, as a process seldom gets back the memory of large temporary arrays
    return Quantized(numbers, steps, float((steps * np.sqrt(np.vecdot(scaled, scaled))).max()))


def prescan(
    matrices: Sequence[Vector], copies: Sequence[Quantized], vector: Vector, k: int, allowed: Mask
) -> tuple[NDArray[np.intp], Vector] | None:
    """Return allowed rows that include the `k` nearest, and their cosines, or None if too few can be ruled out."""
    if k >= np.count_nonzero(allowed):
        return None
    rows = _contenders(copies, vector, k, allowed)
    if len(rows) > MAX_RESCORED_SHARE * len(allowed):
        return None
    starts = np.cumsum([0, *map(len, matrices)])
    rows_by_matrix = np.split(rows, rows.searchsorted(starts[1:-1]))
    chosen = zip(matrices, starts, rows_by_matrix, strict=False)
    return rows, np.concatenate([matrix[its_rows - start] @ vector for matrix, start, its_rows in chosen])


def _contenders(copies: Sequence[Quantized], vector: Vector, k: int, allowed: Mask) -> NDArray[np.intp]:
    import numkong  # NumPy has no quick product of bytes

    query = quantize(vector[None])
    products = [np.asarray(numkong.cdist(query.numbers, copy.numbers, "dot"))[0] * copy.steps for copy in copies]
    rough = np.concatenate(products) * query.steps[0]
    moved = max(copy.error for copy in copies)
    doubt = moved + query.error + moved * query.error + 1e-6  # no rough cosine is further than this from the true one
    kth = np.partition(rough[allowed], -k)[-k]
    return np.flatnonzero(allowed & (rough >= kth - 2 * doubt))
