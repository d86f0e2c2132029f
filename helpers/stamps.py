"""Where times and ids come from. Lessons pin both, so that their prompts repeat and recordings match."""

import hashlib
import json
import secrets
import threading
from datetime import UTC, datetime

_COUNTING = threading.Lock()


def content_id(prefix: str, *parts: object) -> str:
    """An id that depends only on `parts`: writing the same thing twice gives one record."""
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
    return f"{prefix}_{digest[:16]}"


class Stamps:
    """The real clock, and random ids."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{secrets.token_hex(8)}"


class PinnedStamps(Stamps):
    """A stopped clock, and the same ids on every run. Two writers to one memory need different seeds."""

    def __init__(self, seed: str, time: datetime = datetime(2026, 9, 1, 9, 0, tzinfo=UTC)) -> None:
        self.seed = seed
        self.time = time
        self._counters: dict[str, int] = {}  # how many ids of each kind it has given

    def now(self) -> datetime:
        return self.time

    def new_id(self, prefix: str) -> str:
        with _COUNTING:
            number = self._counters.get(prefix, 0)
            self._counters[prefix] = number + 1
        return content_id(prefix, self.seed, number)
