"""Rich displays for the package's own objects. They are registered here, so that no lower layer knows of HTML."""

import sys
from typing import Any

from ..agent.results import AgentResult
from ..retrieval.hits import Hit
from .markup import BLUE, frame
from .records import KINDS, hit_html, hits_html, record_html, records_html
from .results import result_html


def register_displays() -> None:
    """Teach a running IPython to show records, hits and results. Anywhere else, do nothing and import nothing."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return
    formatter = shell.display_formatter.formatters["text/html"]
    if Hit in formatter:  # they are registered already
        return
    for record_type in KINDS:
        formatter.for_type(record_type, lambda record: frame(record_html(record)))
    formatter.for_type(Hit, lambda hit: frame(hit_html(hit)))
    formatter.for_type(AgentResult, lambda result: frame(result_html(result)))
    earlier: Any = formatter.for_type(list, lambda items: _list_html(items) or (earlier and earlier(items)))


def _list_html(items: list[Any]) -> str | None:
    """Return a list of hits or of records as HTML. None leaves any other list to its usual display."""
    if items and all(type(item) is Hit for item in items):
        return frame(hits_html(items, BLUE))
    if items and all(type(item) in KINDS for item in items):
        return frame(records_html(items))
    return None
