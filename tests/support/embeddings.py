"""An embedder that needs no model."""

import re
import zlib

from langchain_core.embeddings import Embeddings

from helpers.text import STOP_WORDS


class BagOfWords(Embeddings):
    """Texts are as similar as the words that they share. Another `salt` makes another model of the same size."""

    def __init__(self, size=512, salt=""):
        self.size, self.salt = size, salt
        self.model_name = f"bag-of-words-{size}{salt}"

    def embed_query(self, text):
        vector = [0.01] + [0.0] * (self.size - 1)  # never all zeros, which has no cosine
        for word in set(re.findall(r"[^\W_]+", text.lower())) - STOP_WORDS:
            vector[zlib.crc32(f"{self.salt}{word}".encode()) % self.size] += 1
        return vector

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]
