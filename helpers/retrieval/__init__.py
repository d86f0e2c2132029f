"""Ranking. It knows nothing of SQL, so both databases get the same signals. `memory.search` is the way in."""

from .dates import Period, periods_in, resolve_dates
from .message_index import passages
from .rerank import Reranker, load_reranker

__all__ = ["Period", "Reranker", "load_reranker", "passages", "periods_in", "resolve_dates"]
