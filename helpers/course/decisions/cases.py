"""The cases of `data/decisions.json`, and how similar their texts are."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ...models.embeddings import load_embeddings
from ...paths import DATA


def cases_of(decision: str) -> Any:
    """Return the cases of "passages", "tools" or "window"."""
    return json.loads((DATA / "decisions.json").read_text(encoding="utf-8"))[decision]


def ranked(texts: Sequence[str], query: str) -> list[tuple[float, str]]:
    """Return each text with its similarity to a query, best first."""
    return sorted(((float(_vector(text) @ _vector(query)), text) for text in texts), reverse=True)


@cache
def _vector(text: str) -> np.ndarray:
    vector = np.array(load_embeddings().embed_query(text))
    return vector / np.linalg.norm(vector)
