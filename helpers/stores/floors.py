"""Floors of relevance that follow the embedding model.

The package's floors are cosines of the default model, which seldom gives unrelated texts more than 0.2. Other models
give them 0.8. So we measure that level, and keep each floor as far between it and 1.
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
DEFAULT_LEVEL = 0.22  # the default model's, rounded up
SPREAD = 2.5  # standard deviations above the mean, which about one unrelated pair in 100 passes


def unrelated_level(embeddings: Embeddings) -> float:
    """Return how much more similar this model finds unrelated texts than the default model does."""
    vectors = np.array(embeddings.embed_documents(UNRELATED))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    level = min(float(cosines.mean() + SPREAD * cosines.std()), 1.0)
    return max(level - DEFAULT_LEVEL, 0.0) / (1 - DEFAULT_LEVEL)
