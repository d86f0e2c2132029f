"""The embedded store's HNSW index against an exact scan.

One store grows to each size in turn, and `safe_create_index` adds the new rows. A million vectors need about 4 GB
of memory and 3 GB of disk. Times are CPU times, so other work on the computer moves them little.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from langchain_core.embeddings import FakeEmbeddings
from threadpoolctl import threadpool_limits

from helpers import connect_database, safe_create_index
from helpers.stores.vectors import Row, ScopedVectorStore, Vector

DIMENSIONS = 384
SUBJECTS, TOPICS = 200, 10_000
QUERIES, K = 200, 10
BATCH = 10_000


class Clusters:
    """Unit vectors that are, in equal parts, a subject, a topic within it, and noise of their own.

    Each part is Gaussian. As in real embeddings, some directions vary more: the i-th has variance 1 / (i + 10).
    """

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._rotation = np.linalg.qr(self._random.normal(size=(DIMENSIONS, DIMENSIONS)))[0].astype(np.float32)
        self._centres = self._part(SUBJECTS)[np.arange(TOPICS) % SUBJECTS] + self._part(TOPICS)

    def _part(self, count: int) -> Vector:
        spread = (np.arange(DIMENSIONS, dtype=np.float32) + 10) ** -0.5
        return (self._random.standard_normal((count, DIMENSIONS), np.float32) * spread).astype(np.float32)

    def draw(self, count: int) -> Vector:
        vectors = (self._centres[self._random.integers(TOPICS, size=count)] + self._part(count)) @ self._rotation
        unit: Vector = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return unit


def grow(store: ScopedVectorStore, matrix: Vector, clusters: Clusters) -> None:
    """Fill the store, and `matrix` with the same vectors. A document's id is its row."""
    for start in range(store.count(), len(matrix), BATCH):
        batch = matrix[start : start + BATCH]
        batch[:] = clusters.draw(len(batch))
        store.add_rows([Row(str(row), "", {}, vector) for row, vector in enumerate(batch, start)])


def compare(store: ScopedVectorStore, matrix: Vector, queries: Vector) -> tuple[float, float, float]:
    """The median seconds of a bare scan and of the store's search, and the share of the scan's ten that it finds."""
    scans, searches, shares = [], [], []
    for query in queries:
        start = time.process_time()
        exact = np.argpartition(-(matrix @ query), K)[:K]
        middle = time.process_time()
        found = store.similarity_search_by_vector(query.tolist(), K)
        searches.append(time.process_time() - middle)
        scans.append(middle - start)
        shares.append(len({document.id for document in found} & set(map(str, exact))) / K)
    return statistics.median(scans), statistics.median(searches), statistics.mean(shares)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[20_000], help="numbers of vectors (default: 20000)")
    sizes = sorted(parser.parse_args(argv).sizes)
    if sizes[0] <= K:
        parser.error(f"each size must be above {K}")
    clusters, building = Clusters(), 0.0
    queries, matrix = clusters.draw(QUERIES), np.empty((sizes[-1], DIMENSIONS), np.float32)
    print(f"| Vectors | Build | Index file | Bare scan | Search with the index | Recall@{K} |\n{'|---' * 6}|")
    with tempfile.TemporaryDirectory() as folder, connect_database(Path(folder, "hnsw.db")) as database:
        store = database.vector_store("vectors", FakeEmbeddings(size=DIMENSIONS), "ana", DIMENSIONS)
        for size in sizes:
            grow(store, matrix[:size], clusters)
            start = time.process_time()
            safe_create_index(store)
            building += time.process_time() - start
            with threadpool_limits(1):
                scan, search, recall = compare(store, matrix[:size], queries)
            file = sum(path.stat().st_size for path in Path(folder).glob("*-hnsw-*"))
            times = f"{1000 * scan:.1f} ms | {1000 * search:.1f} ms"
            print(f"| {size:,} | {building:.0f} s | {file / 1e6:.0f} MB | {times} | {recall:.3f} |", flush=True)


if __name__ == "__main__":
    main()
