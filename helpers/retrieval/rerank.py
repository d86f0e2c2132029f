"""Reranking. A cross-encoder reads the question and a text together: more exact than two vectors, and far slower."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ..errors import ModelError
from ..forks import ForkSafeLock
from ..models.hub import load_with_pytorch, model_folder
from .cross_encoder import FILES, BertCrossEncoder

Reranker = Callable[[str, list[str]], Sequence[float]]  # (query, texts) -> how relevant each text is, from 0 to 1

RERANKING_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
RERANKED = 20  # hits that the reranker reads: this many, or twice as many as are wanted
RERANKER_SHARE = 0.5  # its verdict's share. The first ranking keeps the rest, as the two make different mistakes.


def rerank_depth(k: int) -> int:
    """Return how many hits the reranker should read, to choose the best `k`."""
    return max(2 * k, RERANKED) if k else 0


def verdicts(reranker: Reranker, query: str, texts: list[str]) -> list[float]:
    """Return the reranker's score for each text, after checking that each is from 0 to 1."""
    scores = [float(score) for score in reranker(query, texts)] if texts else []
    if len(scores) != len(texts) or not all(0 <= score <= 1 for score in scores):
        raise ModelError(
            f"The reranker must give each of the {len(texts)} texts a score from 0 to 1, but gave {len(scores)}, "
            f"starting {scores[:3]}. If those are logits, pass them through a sigmoid."
        )
    return scores


@cache
def load_reranker(model_name: str = RERANKING_MODEL) -> Reranker:
    """Return a sentence-transformers cross-encoder, by its Hub name or its folder. It is loaded at the first call."""
    lock = ForkSafeLock()  # the tokenizer cannot be shared between threads

    def rerank(query: str, texts: list[str]) -> list[float]:
        with lock:
            return _load(model_name)([(query, text) for text in texts])

    return rerank


@cache
def _load(name: str) -> Callable[[list[tuple[str, str]]], list[float]]:
    """Return a function that scores pairs of a question and a text."""
    if name == RERANKING_MODEL:
        return BertCrossEncoder(model_folder(name, FILES)).score

    def build(offline: bool) -> Any:
        from sentence_transformers import CrossEncoder

        return CrossEncoder(name, local_files_only=offline)

    model = load_with_pytorch(name, build, "Or search without rerank.")

    def score(pairs: list[tuple[str, str]]) -> list[float]:
        scores = model.predict(pairs, batch_size=8, show_progress_bar=False, activation_fn=lambda x: x.sigmoid())
        return [float(score) for score in scores]

    return score
