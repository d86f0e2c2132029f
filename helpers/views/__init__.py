"""Showing memory and progress, as text or as static HTML. This needs no notebook library; `widgets` does."""

from .notebook import register_displays
from .tables import table
from .terminal import printable, show_progress
from .usage import usage_bar

__all__ = ["printable", "register_displays", "show_progress", "table", "usage_bar"]
