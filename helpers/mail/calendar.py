"""One user's calendar. Times are those on the user's own clock, and carry no time zone."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta

from ..checks import check_count, check_text
from ..errors import InvalidInputError, NotFoundError
from ..memory.mail_records import Meetings
from ..memory.manager import MemoryManager
from ..memory.origins import Sources
from ..memory.state import Value
from ..retrieval.dates import WEEKDAYS
from ..text import one_line

SHELF = "calendar"
# The hours in which free time is offered. A meeting may lie outside them.
OPENS = time(9)
CLOSES = time(17)


@dataclass(frozen=True)
class Meeting:
    """One booking in the calendar."""

    title: str
    start: datetime
    end: datetime

    def __str__(self) -> str:
        return f"{self.title}, {self.start:%A %Y-%m-%d, %H:%M} to {self.end:%H:%M}"


class Calendar:
    """A day's meetings are one stored value, so that of two writers who want the same hour only one can succeed."""

    def __init__(self, memory: MemoryManager) -> None:
        self._memory = memory
        self._state = memory.state
        self._stamps = memory.stamps

    def date_of(self, day: date | str) -> date:
        """Read a date such as 2026-09-03, "today", "tomorrow", or a weekday: the first such day from today on."""
        if isinstance(day, date):
            return date(day.year, day.month, day.day)
        word = check_text(day, "The day").strip().lower()
        today = self._stamps.now().date()
        ahead = {"today": 0, "tomorrow": 1} | {name: (n - today.weekday()) % 7 for n, name in enumerate(WEEKDAYS)}
        try:
            return today + timedelta(ahead[word]) if word in ahead else date.fromisoformat(word)
        except ValueError:
            raise InvalidInputError(f"Cannot read the day {day!r}. Use a weekday, or a date like {today}.") from None

    def meetings(self, day: date | str | None = None) -> list[Meeting]:
        """A day's meetings, or all of them, earliest first."""
        days = self._state.all(SHELF) if day is None else [self._state.get(SHELF, str(self.date_of(day)))]
        booked = [meeting for state in days if state for meeting in _meetings(state.value)]
        return sorted(booked, key=lambda meeting: meeting.start)

    def free(self, day: date | str) -> list[tuple[time, time]]:
        """The gaps in a day's working hours."""
        gaps = []
        free_from = OPENS
        for meeting in self.meetings(day):
            gaps.append((free_from, min(meeting.start.time(), CLOSES)))
            free_from = max(free_from, meeting.end.time())
        return [(start, end) for start, end in [*gaps, (free_from, CLOSES)] if start < end]

    def schedule(
        self, title: str, day: date | str, start: time | str, minutes: int = 30, sources: Sources | None = None
    ) -> Meeting:
        """Book a meeting. One that overlaps another is refused, and booking the same one again adds nothing."""
        begins = datetime.combine(self.date_of(day), _time_of(start))
        if begins.date() < (today := self.date_of("today")):  # models are prone to invent the year
            raise InvalidInputError(f"{begins.date()} is in the past. Use {today} or a later day.")
        if begins.hour * 60 + begins.minute + check_count(minutes, "minutes") >= 24 * 60:
            raise InvalidInputError(f"{minutes} minutes from {begins:%H:%M} reach midnight. Book each day separately.")
        meeting = Meeting(one_line(check_text(title, "The title")), begins, begins + timedelta(minutes=int(minutes)))

        with self._memory.stores.transaction():
            others = [other for other in self.meetings(begins.date()) if other != meeting]
            if clash := next((other for other in others if other.start < meeting.end and begins < other.end), None):
                raise InvalidInputError(f"Not booked, as it clashes with {clash}. {self.describe_free(begins)}")
            record = self._memory.meetings.new(str(begins.date()), {"meetings": [asdict(meeting)]})
            self._memory.scope.save(self._memory.meetings, [record], Sources() if sources is None else sources)
        return meeting

    def cancel(self, meeting: Meeting) -> None:
        def without_meeting(stored: Value | None) -> Value | None:
            if meeting not in (booked := _meetings(stored)):
                raise NotFoundError(f"{meeting} is not in the calendar. Pass one of calendar.meetings().")
            kept = [asdict(each) for each in booked if each != meeting]
            return {"meetings": kept} if kept else None

        if not isinstance(meeting, Meeting):
            raise InvalidInputError(f"{meeting!r} is not a Meeting. Pass one of calendar.meetings().")
        with self._memory.stores.transaction():
            self._state.change(SHELF, str(meeting.start.date()), without_meeting)
            self._memory.scope.unlink([Meetings.id_for(meeting.start)])

    def describe_free(self, day: date | str) -> str:
        gaps = " and ".join(f"from {start:%H:%M} to {end:%H:%M}" for start, end in self.free(day))
        return f"{self.date_of(day):%A %Y-%m-%d} is {f'free {gaps}' if gaps else 'full'}."


def _time_of(start: time | str) -> time:
    if isinstance(start, time):
        start = start.isoformat()
    for form in ("%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"):
        with suppress(ValueError):
            return datetime.strptime(check_text(start, "The time").replace(" ", ""), form).time().replace(second=0)
    raise InvalidInputError(f"Cannot read the time {start!r}. Use one like 14:30, with no time zone.")


def _meetings(day: Value | None) -> list[Meeting]:
    stored = day["meetings"] if day else []
    return [Meeting(m["title"], datetime.fromisoformat(m["start"]), datetime.fromisoformat(m["end"])) for m in stored]
