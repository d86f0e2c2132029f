"""The clock tool. A model has no sense of the date."""

from collections.abc import Callable

from ..checks import check_timezone
from ..memory.manager import MemoryManager


def clock_tools(memory: MemoryManager) -> list[Callable[..., str]]:
    """Return `get_current_time`, which reads the memory's own clock."""

    def get_current_time(timezone: str = "UTC") -> str:
        """Tell the current date and time.

        Args:
            timezone: An IANA name, such as Europe/Lisbon.
        """
        zone = check_timezone(timezone)
        return f"It is {memory.stamps.now().astimezone(zone):%A %Y-%m-%d, %H:%M} ({timezone})."

    return [get_current_time]
