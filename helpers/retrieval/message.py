"""A message, as the conversation table holds it and as its index reads it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

WITHHELD = "_withheld"  # in the metadata of a message that must not be recalled


@dataclass(frozen=True)
class Message:
    """One message of a thread."""

    id: str
    thread_id: str
    role: str
    name: str | None  # the speaker's
    content: str
    timestamp: datetime  # when it was said
    metadata: dict[str, Any]
    created_at: datetime  # when it was stored
    summary_id: str | None  # the summary that stands in for it, if any

    @property
    def speaker(self) -> str:
        return f"{self.role} ({self.name})" if self.name else self.role

    @property
    def is_withheld(self) -> bool:
        """Whether it stated a fact that has been forgotten. It is then in no prompt and no search."""
        return WITHHELD in self.metadata

    def withheld_for(self, record_ids: Collection[str], undo: bool = False) -> "Message":
        """Return this message with these forgotten records added to its reasons for being withheld, or taken away."""
        metadata = dict(self.metadata)
        reasons = set(metadata.pop(WITHHELD, ()))
        reasons = reasons.difference(record_ids) if undo else reasons.union(record_ids)
        return replace(self, metadata={**metadata, WITHHELD: sorted(reasons)} if reasons else metadata)
