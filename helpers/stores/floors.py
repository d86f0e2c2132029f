"""Floors of relevance that follow the embedding model.

The package's floors are cosines of the default model, which gives unrelated texts about 0. Other models give them 0.7
or more. So we measure that level, and keep each floor as far between it and 1.
"""

import numpy as np
from langchain_core.embeddings import Embeddings

# Model-written. No two of them share a word or a subject.
UNRELATED = [
    "Recommend some pudding.",
    "Tidal forces heat Jupiter's innermost moon",
    "My landlord raised our rent again.",
    "Compiling kernels without optimisation flags",
    "Who won yesterday's cricket match?",
    "Symptoms of iron deficiency in toddlers",
    "Please renew this library book.",
    "Baroque violin sonatas from Venice",
]
DEFAULT_LEVEL = 0.05  # the default model's


def unrelated_level(embeddings: Embeddings) -> float:
    """Return how much more similar this model finds unrelated texts than the default model does."""
    vectors = np.array(embeddings.embed_documents(UNRELATED))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    return max(float(np.median(cosines)) - DEFAULT_LEVEL, 0.0) / (1 - DEFAULT_LEVEL)
