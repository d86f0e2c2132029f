"""Empty stores on which a piece can be checked, with no file and no model."""

import zlib
from typing import Any

from langchain_core.embeddings import Embeddings

from ...text import words
from .packages import solution


class WordCounts(Embeddings):
    """Texts are near each other when they share words."""

    def embed_query(self, text: str) -> list[float]:
        vector = [0.001] + [0.0] * 255  # never all zeros, which have no direction
        for word in words(text):
            vector[1 + zlib.crc32(word.encode()) % 255] += 1
        return vector

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


def scratch_stores(user_id: str = "ana") -> Any:
    """Return the solution's `StoreManager` on a new database in memory. Set its `user_id` to act as someone else."""
    engine = solution("connection").connect(":memory:")
    return solution("stores").StoreManager(engine, lambda _: solution("local_store").LocalStore(WordCounts()), user_id)
