"""The text file that WhatsApp's "Export chat" writes. Its dates and times are spelt as the phone spells them."""

import re
from datetime import UTC, datetime
from itertools import pairwise

from ..checks import check_text
from ..text import one_line
from . import limits
from .content import Chat, Options
from .limits import check_limit

CHAT_FILE = re.compile(r"(.*/)?(_chat|[^/]*WhatsApp[^/]*)\.txt")  # in the export's zip

# An iPhone writes "[31/01/2026, 14:05:09] Rita: Hello", and Android "1/31/26, 2:05 PM - Rita: Hello".
_START = re.compile(
    r"""^\ufeff?[\u200e\u200f]*(?P<bracket>\[)?
        (?P<date>\d{1,4}[-/.]\ ?\d\d?[-/.]\ ?\d{1,4})\.?[,،]?\s(?:à\s)?
        (?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?:\s?(?P<half>[ap])\.?\s?m\.?)?
        (?(bracket)\]|\s[-–])\s""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_SPEAKER = re.compile(r"([^:\n]{1,80}):(?:\s|$)")
_TIME_AND_SPEAKER = re.compile(r"^.{0,30}\d[:.]\d\d.{0,15}[\]\-–] [^:\n]{1,40}: ", re.MULTILINE)
_LOG_LEVEL = re.compile(r"\b(DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)\b")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def is_whatsapp(text: str) -> bool:
    """Tell whether a text opens as an exported chat does."""
    return bool(_START.match(text))


def resembles_chat(text: str) -> bool:
    """Tell whether several of a text's first lines start with a time and a speaker, in whatever spelling."""
    return len(_TIME_AND_SPEAKER.findall(text[:5_000])) > 1


def read_whatsapp(text: str, options: Options, warnings: list[str]) -> Chat | None:
    """Return the messages with their speakers and times, or None if the text turns out to be something else."""
    starts = list(_START.finditer(text))
    check_limit(len(starts), limits.MAX_PASSAGES, "messages")
    ends = [start.start() for start in starts[1:]] + [len(text)]
    bodies = [_DIRECTION_MARKS.sub("", text[start.end() : end]) for start, end in zip(starts, ends, strict=True)]
    speakers = [_SPEAKER.match(body) for body in bodies]
    people = [speaker for speaker in speakers if speaker and not _LOG_LEVEL.search(speaker[1])]
    if 2 * len(people) < len(speakers):
        return None  # a diary, or a program's log
    if not (times := _times(starts, options.day_first, warnings)):
        return None
    messages = []
    for body, speaker, time in zip(bodies, speakers, times, strict=True):
        name = one_line(speaker[1]) if speaker else None  # a notice, such as "Rita added Omar", has no speaker
        said = check_text(body[speaker.end() if speaker else 0 :].strip(), "A message", blank=True)
        if said:
            messages.append({"role": "user" if speaker else "system", "name": name, "content": said, "timestamp": time})
    return Chat(messages, is_log=True)


def _times(starts: list[re.Match[str]], day_first: bool | None, warnings: list[str]) -> list[datetime]:
    """Return the times, with the day and the month in the order that fits all of them. If both fit, say so."""
    readings = {}
    for order in (True, False) if day_first is None else (day_first,):
        try:
            readings[order] = [_time(start, order) for start in starts]
        except ValueError:
            continue
    if len(readings) < 2 or readings[True] == readings[False]:
        return next(iter(readings.values()), [])
    steps_back = {order: sum(a > b for a, b in pairwise(times)) for order, times in readings.items()}
    if steps_back[True] != steps_back[False]:
        return readings[steps_back[True] < steps_back[False]]
    is_american = bool(starts[0]["half"]) and len(starts[0]["date"]) <= len("12/12/26")
    times = readings[not is_american]
    warnings.append(
        f"Its dates could have the day or the month first. {starts[0]['date']} was read as {times[0].date()}. "
        "If that is wrong, set day_first."
    )
    return times


def _time(start: re.Match[str], day_first: bool) -> datetime:
    first, second, third = map(int, re.findall(r"\d+", start["date"]))
    if first > 31:
        year, month, day = first, second, third
    elif day_first or "." in start["date"]:  # those who write dots put the day first
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    hour = int(start["hour"])
    if start["half"]:
        hour = hour % 12 + (12 if start["half"].lower() == "p" else 0)
    year += 2000 if year < 100 else 0
    return datetime(year, month, day, hour, int(start["minute"]), int(start["second"] or 0), tzinfo=UTC)
