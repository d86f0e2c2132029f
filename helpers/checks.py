"""Checks on what callers hand us, so that every database accepts and refuses the same things."""

import json
import numbers
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, tzinfo
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .errors import InvalidInputError

MAX_NAME_LENGTH = 255
MAX_TEXT_LENGTH = 10_000_000  # characters, of a message or of any other one text: about three times War and Peace
MAX_DEPTH = 64  # levels of lists and dicts


def check_text(text: object, what: str, *, blank: bool = False) -> str:
    """Return `text` fit for storage, or raise. It may be empty only with `blank=True`."""
    if not isinstance(text, str):
        raise InvalidInputError(f"{what} must be a string, not {type(text).__name__}. Convert it first.")
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidInputError(
            f"{what} has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}. "
            "Split it, or save it as a file and use memory.ingest()."
        )
    if not blank and not text.strip():
        raise InvalidInputError(f"{what} is empty. Give it some text.")
    return valid_unicode(text)


def valid_unicode(text: str) -> str:
    """Return `text` with U+FFFD in place of any half of a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def check_name(name: object, what: str) -> str:
    """Return a user id, a thread id or similar, or raise. It is never altered, so two users cannot become one."""
    if isinstance(name, int) and not isinstance(name, bool):
        return str(name)
    cleaned = check_text(name, what)
    if cleaned != name or len(cleaned) > MAX_NAME_LENGTH:
        raise InvalidInputError(
            f"{what} {ascii(name)[:40]} must be valid Unicode of at most {MAX_NAME_LENGTH} characters. "
            "Use a shorter one, or a hash of it."
        )
    return cleaned


def check_count(value: object, what: str, minimum: int = 1) -> int:
    """Return `value` if it is a whole number of at least `minimum`, or raise."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InvalidInputError(f"{what} is {value!r}. Use a whole number of at least {minimum}.")
    return int(value)


def check_choice(value: str, choices: Collection[str], what: str) -> str:
    """Return `value` if it is one of `choices`, or raise."""
    if not isinstance(value, str) or value not in choices:
        raise InvalidInputError(f"Unknown {what} {value!r}. Use one of: {', '.join(choices)}.")
    return value


def check_time(value: datetime | date | str) -> datetime:
    """Return a moment in UTC. One without a time zone is taken to be in UTC already."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"Cannot read the time {value!r}. Pass a datetime, or ISO 8601 text such as '2026-03-02T14:30'."
        ) from None


def check_timezone(zone: str | tzinfo) -> tzinfo:
    """Return a time zone, given one or its IANA name."""
    if isinstance(zone, tzinfo):
        return zone
    try:
        return UTC if str(zone).upper() == "UTC" else ZoneInfo(str(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInputError(f"Unknown time zone {zone!r}. Use UTC, or a name such as Europe/Lisbon.") from None


def check_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return a private copy of `metadata`, as it will come back from JSON. Dates and paths become text."""
    if metadata is None or (isinstance(metadata, dict) and not metadata):
        return {}
    if not isinstance(metadata, Mapping):
        raise InvalidInputError(f"metadata must be a dict, not {type(metadata).__name__}. Try {{'source': ...}}.")
    _check_depth(metadata, 1)
    try:
        encoded = json.dumps(dict(metadata), default=_plain, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            f"metadata cannot be stored as JSON ({error}). Use strings, finite numbers, booleans, lists and dicts."
        ) from None
    copy: dict[str, Any] = json.loads(check_text(encoded, "metadata"))
    return copy


def _check_depth(container: Mapping[str, Any] | list[Any] | tuple[Any, ...], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidInputError(f"metadata nests over {MAX_DEPTH} levels deep, or holds itself. Flatten it.")
    for item in container if isinstance(container, list | tuple) else container.values():
        if isinstance(item, (dict, list, tuple)):
            _check_depth(item, depth + 1)


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
