"""An HNSW graph of vectors, built by `usearch`. It only proposes neighbours: the store scores them exactly."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import StorageError
from ..vectors import Vector
from .scan import quantize

Keys = NDArray[np.int64]

EF_CHOICES = (64, 128, 256, 512, 1024, 2048, 4096)  # "ef" is how many candidates a search keeps in hand
TRIAL_QUERIES = 100
TRIAL_RECALL = 0.99  # stored vectors are easier queries than real ones, so this aims above the 0.95 that we want
ERASED = 2**62  # added to the key of a vector that has been overwritten


class Graph:
    """Vectors under whole-number keys. It is empty, or is read from the bytes that `save` gave."""

    def __init__(self, dimensions: int, saved: bytes | None = None, *, read_only: bool = False) -> None:
        try:
            from usearch.index import Index
        except ImportError as error:
            raise StorageError("An HNSW index needs the usearch package. Install it: pip install usearch") from error
        self._index: Any = Index(ndim=dimensions, metric="cos", dtype="i8")
        self._saved = saved if read_only else None  # a view points into these bytes, and does not keep them alive
        self._lock = threading.Lock()  # threads share a graph, and ef is a setting of the whole graph
        if saved is not None and read_only:
            self._index.view(saved)
        elif saved is not None:
            self._index.load(saved)

    def __len__(self) -> int:
        """Return how many vectors it holds, erased ones included."""
        return len(self._index)

    def keys(self) -> Keys:
        """Return the keys of the vectors that have not been erased, in order."""
        keys = np.asarray(self._index.keys).astype(np.int64)
        return np.sort(keys[keys < ERASED])

    def add(self, keys: Keys, vectors: Vector) -> None:
        """Link these vectors into the graph."""
        self._index.add(keys, quantize(vectors).numbers)  # scaling a vector leaves its cosines as they were

    def erase(self, keys: Keys) -> None:
        """Overwrite these vectors with noise. Only removing a key would leave its vector in the file."""
        if len(keys):
            noise = np.random.default_rng(keys[0]).integers(-127, 127, (len(keys), self._index.ndim), np.int8)
            self._index.remove(keys)
            self._index.add(keys + ERASED, noise, threads=1)

    def search(self, vector: Vector, count: int, ef: int) -> Keys:
        """Return the keys of up to `count` near vectors, the nearest first."""
        [query] = quantize(vector[None]).numbers
        with self._lock:
            self._index.expansion_search = ef
            keys: Keys = self._index.search(query, min(count, len(self)), threads=1).keys.astype(np.int64)
        return keys

    def calibrate(self) -> tuple[int, float]:
        """Return the least ef that finds nearly all of the ten nearest of some stored vectors, and its recall."""
        queries = np.stack(self._index.get(np.random.default_rng(0).choice(self.keys(), TRIAL_QUERIES)))
        count = min(10, len(self))
        furthest = self._index.search(queries, count, exact=True).distances[:, -1:]
        for ef in EF_CHOICES:
            self._index.expansion_search = ef
            recall = float(np.mean(self._index.search(queries, count).distances <= furthest + 1e-6))
            if recall >= TRIAL_RECALL:
                break
        return ef, recall

    def save(self) -> bytearray:
        """Return the graph as bytes."""
        saved: bytearray = self._index.save()
        return saved
