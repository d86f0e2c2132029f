"""Ana's fictional mail and meetings, from `data/mail/`."""

import json
from typing import Any

from ..checks import check_choice
from ..memory.manager import MemoryManager
from ..paths import DATA
from .calendar import Calendar
from .mailbox import Mail, Mailbox


def load_sample_mail(memory: MemoryManager) -> None:
    """Fill a user's inbox, and their calendar for the coming seven days. Loading again that day adds nothing."""
    for row in _rows("inbox"):
        Mailbox(memory).receive(Mail(**row))
    for row in _rows("calendar"):
        Calendar(memory).schedule(**row)


def labelled_mail(part: str) -> list[tuple[Mail, str]]:
    """Mails with the label that Ana would give each. The parts are "learn", "develop" and "test"."""
    rows = _rows(f"triage-{check_choice(part, ('learn', 'develop', 'test'), 'part')}")
    return [(Mail(row["sender"], row["address"], row["subject"], row["body"], row["id"]), row["label"]) for row in rows]


def _rows(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (DATA / "mail" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]
