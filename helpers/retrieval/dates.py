"""Reading dates in English: "last May", "on 8 March 2026", "two weeks ago".

`periods_in` finds the time that a question asks about, and `resolve_dates` writes the dates into a statement.
Both read relative phrases with the patterns below.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

YEARS_BACK = 5  # "in May" could be any May; this many are tried

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
VAGUE_COUNTS = {"a couple of": 2, "a few": 3}
COUNTS = {"a": 1} | VAGUE_COUNTS | {word: number for number, word in enumerate(NUMBERS, 1)}
DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
STEPS = {"last": -1, "this": 0, "next": 1}
DAYS_FROM_TODAY = {
    "the day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tonight": 0,
    "tomorrow": 1,
    "the day after tomorrow": 2,
}

_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?<!\d[.,])(?<!ty-)(?P<count>\d{{1,3}}|{'|'.join(COUNTS)})"  # not the end of 1.5 or of twenty-one
_UNIT = "(?P<unit>day|week|month|year)s?"
_AGO = f"{_COUNT} {_UNIT} ago"
_SPAN = "(?P<span>weekend|week|month|year)"
_WEEKDAY = f"(?P<weekday>{'|'.join(WEEKDAYS)})"
_NAMED_DAY = f"(?P<named_day>{'|'.join(DAYS_FROM_TODAY)})"
_RELATIVE = f"(?:{_NAMED_DAY}|{_AGO}|(?P<step>last|this|next) (?:{_SPAN}|{_WEEKDAY}))"

Words = dict[str, str]  # the named groups of a pattern, in lower case


class Period(NamedTuple):
    """A stretch of time, in whole days."""

    start: datetime
    end: datetime  # the first moment after it


def periods_in(question: str, now: datetime) -> list[Period]:
    """Return the time that a question names, or nothing. A date with no year gives one period for each recent year.

    Days begin and end in the time zone of `now`. The periods are given in UTC.
    """
    text = " ".join(unicodedata.normalize("NFKC", question).lower().split())
    periods = _range_in(text, now.date()) or _single_in(text, now.date())
    zone = now.tzinfo or UTC
    return [Period(*(moment.replace(tzinfo=zone).astimezone(UTC) for moment in period)) for period in periods]


def _single_in(text: str, today: date) -> list[Period]:
    for pattern, read in _QUESTION_FORMS:
        if found := pattern.search(text):
            return read(_words(found), today)
    return []


def _range_in(text: str, today: date) -> list[Period]:
    """Read "since X", "between X and Y" and "X to Y"."""

    def readings(words: str) -> list[Period]:
        """The latest comes first."""
        forms = [_single_in(wording, today) for wording in (words, f"in {words}", f"on {words}")]
        return next(filter(None, forms), [])

    for found in (each for pattern in _RANGES for each in pattern.finditer(text)):
        for last in readings(found["last"])[:1]:
            for first in readings(found["first"]):
                if first.start < last.end:
                    return [Period(first.start, last.end)]
    since = _SINCE.search(text)
    starts = [first.start for first in readings(since["first"])[:1]] if since else []
    return [Period(start, _days(today, 1).end) for start in starts if start.date() <= today]


def resolve_dates(text: str, said_on: date) -> str:
    """Return `text` with phrases such as "yesterday", "two weeks ago" and "next Friday" replaced by their dates.

    "Yesterday" is true for one day, and a stored fact is read for years.
    """

    def absolute(match: re.Match[str]) -> str:
        if match[0][0].isupper() and not _starts_a_sentence(text, match.start()):
            return match[0]  # part of a name, such as USA Today
        words = _words(match)
        unit, period = _relative_period(words, said_on)
        preposition, when = _in_words(unit, period.start.date())
        if words.get("count") in VAGUE_COUNTS:
            return f"{match['preposition'] or ''}around {when}"
        return f"{match['preposition'] or preposition}{when}"

    return _IN_A_STATEMENT.sub(absolute, text)


def _words(match: re.Match[str]) -> Words:
    return {name: word.lower() for name, word in match.groupdict().items() if word}


def _starts_a_sentence(text: str, position: int) -> bool:
    return text[:position].rstrip()[-1:] in ("", ".", "!", "?")


def _in_words(unit: str, first_day: date) -> tuple[str, str]:
    """Return a preposition, and the date as exactly as the unit allows."""
    return {
        "day": ("on ", str(first_day)),
        "weekend": ("on ", f"the weekend of {first_day}"),
        "week": ("in ", f"the week of {first_day}"),
        "month": ("in ", f"{first_day:%Y-%m}"),
        "year": ("in ", str(first_day.year)),
    }[unit]


def _relative_period(words: Words, today: date) -> tuple[str, Period]:
    """Return the unit of a relative phrase, and the day, weekend, week, month or year that it means."""
    if "named_day" in words:
        unit = "day"
        count = DAYS_FROM_TODAY[words["named_day"]]
    elif "weekday" in words:
        unit = "day"
        ahead = (WEEKDAYS.index(words["weekday"]) - today.weekday()) % 7
        count = {"last": ahead - 7, "this": ahead, "next": ahead or 7}[words.get("step", "last")]
    elif "span" in words:
        unit = words["span"]
        count = STEPS[words["step"]]
    else:
        unit = words["unit"]
        count = -_count(words)
    return unit, _shifted(today, count, unit)


def _shifted(today: date, count: int, unit: str) -> Period:
    if unit == "day":
        return _days(today + timedelta(days=count), 1)
    if unit == "month":
        year, month = divmod(12 * today.year + today.month - 1 + count, 12)
        return _month(year, month + 1)
    if unit == "year":
        return _year(today.year + count)
    monday = today + timedelta(weeks=count, days=-today.weekday())
    return _days(monday, 7) if unit == "week" else _days(monday + timedelta(days=5), 2)


def _relative(words: Words, today: date) -> list[Period]:
    return [_relative_period(words, today)[1]]


def _calendar_date(words: Words, today: date) -> list[Period]:
    years = [int(words["year"])] if "year" in words else range(today.year, today.year - YEARS_BACK, -1)
    month = int(words["month"]) if words["month"].isdigit() else MONTHS.index(words["month"][:3]) + 1
    found = []
    for year in years:
        try:
            found.append(_days(date(year, month, int(words["day"])), 1) if "day" in words else _month(year, month))
        except ValueError:  # that year has no such day
            continue
    return [period for period in found if "year" in words or period.start.date() <= today]


def _day_of_month(words: Words, today: date) -> list[Period]:
    """Return the latest day that had this number."""
    days = (today - timedelta(days=ago) for ago in range(62))
    return [_days(day, 1) for day in days if day.day == int(words["day"])][:1]


def _last_month_named(words: Words, today: date) -> list[Period]:
    month = MONTHS.index(words["month"][:3]) + 1
    year = today.year if month < today.month else today.year - 1
    return [_month(year, month)]


def _whole_year(words: Words, today: date) -> list[Period]:
    return [_year(int(words["year"]))]


def _roughly_ago(words: Words, today: date) -> list[Period]:
    """Return the day that "two weeks ago" names, with half a week on each side, as people do not count exactly."""
    unit_days = DAYS_IN[words["unit"]]
    margin = unit_days // 2
    return [_days(today - timedelta(_count(words) * unit_days + margin), 1 + 2 * margin)]


def _up_to_now(words: Words, today: date) -> list[Period]:
    days = _count(words) * DAYS_IN[words["unit"]]
    return [_days(today - timedelta(days), days + 1)]


def _count(words: Words) -> int:
    count = words.get("count", "1")
    return int(count) if count.isdigit() else COUNTS[count]


def _days(first: date, count: int) -> Period:
    start = datetime.combine(first, time(), UTC)
    return Period(start, start + timedelta(count))


def _month(year: int, month: int) -> Period:
    return Period(datetime(year, month, 1, tzinfo=UTC), datetime(year + month // 12, month % 12 + 1, 1, tzinfo=UTC))


def _year(year: int) -> Period:
    return Period(_month(year, 1).start, _month(year, 12).end)


# The most exact forms come first, and the past comes before the future, as a question asks when something was said.
# A month alone needs a word before it, as "may" and "march" are verbs too.
_READERS: dict[str, Callable[[Words, date], list[Period]]] = {
    rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)": _calendar_date,
    rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}": _calendar_date,
    rf"{_YEAR}[年년] ?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日号일])?": _calendar_date,
    rf"{_YEAR}-(?P<month>\d\d)(?!-)": _calendar_date,
    rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?": _calendar_date,
    rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?": _calendar_date,
    rf"{_MONTH},? (?:of )?{_YEAR}": _calendar_date,
    f"last {_MONTH}": _last_month_named,
    f"(?:in|during|of|early|late|mid|this)[ -]{_MONTH}": _calendar_date,
    _AGO: _roughly_ago,
    f"(?:the last|past) (?:{_COUNT} )?{_UNIT}(?! of)": _up_to_now,
    f"(?<!the )(?P<step>last|this) {_SPAN}": _relative,
    f"(?:last|on) {_WEEKDAY}": _relative,
    "(?P<named_day>(?:the day before )?yesterday|last night)": _relative,
    "(?P<named_day>today|this morning)": _relative,
    f"(?:in|during|of|early|late|spring|summer|autumn|fall|winter) {_YEAR}": _whole_year,
    f"(?<!the ){_RELATIVE}": _relative,
    r"the (?P<day>\d\d?)(?:st|nd|rd|th)(?! \w)": _day_of_month,
}
_QUESTION_FORMS = [(re.compile(rf"\b{pattern}(?!\w)", re.ASCII), read) for pattern, read in _READERS.items()]
_A_FEW_WORDS = r"[^ ?!]+(?: [^ ?!]+){0,2}"
_RANGES = [
    re.compile(rf"\b(?:between|from) (?P<first>{_A_FEW_WORDS}?) (?:and|to|until) (?P<last>{_A_FEW_WORDS})"),
    re.compile(rf"^(?P<first>{_A_FEW_WORDS}?) (?:to|until) (?P<last>{_A_FEW_WORDS})$"),
]
_SINCE = re.compile(rf"\bsince (?P<first>{_A_FEW_WORDS})")

# A question can also point at a conversation, or at the past, with no date.
LAST_TIME = re.compile(
    r"(?i)\b((?<!the )last time|last time (we|you|i) (talk|spok|chat)\w*|(last|previous) (chat|conversation|session))\b"
)
FIRST_TIME = re.compile(
    r"(?i)\b(first (thing|question|message) (that )?(i|we)|first (chat|conversation)|we first (talked|spoke|met))\b"
)
THE_PAST = re.compile(
    r"(?i)\b(before|previous(ly)?|former(ly)?|earlier|old|past|history|ago|used to|did|was|were|had)\b"
)
OUR_TALK = re.compile(r"(?i)\b(we|said|told|asked|(discuss|talk|chat|conversation|message|summar|recap)\w*)\b")

_NOT_OWNED = r"(?<!\bthe )(?<!\bmy )(?<!\bour )(?<!\bher )(?<!\bhis )(?<!\btheir )(?<!'s )"  # as in "my last year"
_PREPOSITION = "(?P<preposition>(?:since|until|from|by|before|after|for|of|on) )?"
_IN_A_STATEMENT = re.compile(rf"{_NOT_OWNED}\b{_PREPOSITION}{_RELATIVE}\b(?!['’])", re.IGNORECASE | re.ASCII)
