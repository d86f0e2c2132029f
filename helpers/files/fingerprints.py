"""Short hashes of what a file said, by which forgotten text is known again without being kept."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from datetime import datetime

Said = tuple[str, str, datetime | None]  # a message's role, content and time

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|。|$)", re.MULTILINE)  # or the rest of a line
SHORT = 40  # characters; a shorter sentence, such as "Safe.", is the same only under the same headings


def of_sentences(text: str, headings: str) -> list[str]:
    """Return a fingerprint for each sentence of a passage's own text."""
    return [_of_sentence(sentence, headings) for sentence in _SENTENCE.findall(text)]


def without_sentences(text: str, headings: str, fingerprints: Set[str]) -> str:
    """Return a passage's own text without the sentences that have these fingerprints."""
    kept = _SENTENCE.sub(lambda found: "" if _of_sentence(found[0], headings) in fingerprints else found[0], text)
    return text if kept == text else re.sub(r"\n\s*\n", "\n\n", kept).strip()


def of_messages(messages: Iterable[Said]) -> Iterator[str]:
    """Yield a fingerprint for each message of one chat. One that repeats another exactly gets a different one."""
    seen: Counter[str] = Counter()
    for role, content, time in messages:
        # The day and the month are sorted, so that a chat is still known after day_first has been corrected.
        when = time and (time.year, sorted([time.month, time.day]), time.time().isoformat())
        said = _hash(f"{role} {when} {content}")
        seen[said] += 1
        yield f"{role[0]}{said}{seen[said]}"


def is_of_system_message(fingerprint: str) -> bool:
    """Tell whether a message's fingerprint is of instructions or a notice, which unrelated chats may share."""
    return fingerprint.startswith("s")


def _of_sentence(sentence: str, headings: str) -> str:
    return _hash(sentence if len(sentence) >= SHORT else headings + sentence)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:10]
