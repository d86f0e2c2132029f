"""Asking whether a tool call may run."""

import time
from collections.abc import Callable

import ipywidgets

from ..memory.checkpoints import PendingCall
from ..views.results import pending_html
from .panel import Pane, button, column, row
from .question import run_in_background

DOUBLE_CLICK_SECONDS = 1.0


class ApprovalBox:
    """Shows a waiting call, with Approve and Deny. `on_decision` gets the call, and the reason if it was denied."""

    def __init__(self, on_decision: Callable[[PendingCall, str | None], object]) -> None:
        self._on_decision = on_decision
        self._pending: PendingCall | None = None
        self._ignore_until = 0.0
        self._call = Pane()
        self._reason = ipywidgets.Text(placeholder="A reason, if you deny it")
        approve = button("Approve", "primary")
        deny = button("Deny")
        approve.on_click(lambda _: self._decide(None))
        deny.on_click(lambda _: self._decide(self._reason.value.strip()))
        self._controls = row(self._reason, approve, deny)
        self.widget = column(css="approval")

    def show(self, pending: PendingCall | None) -> None:
        """Ask about this call. With None, the box is hidden."""
        if pending != self._pending:
            self._reason.value = ""
        self._pending = pending
        self._call.show(pending and pending_html(pending))
        self.widget.children = (self._call, self._controls) if pending else ()

    def _decide(self, reason: str | None) -> None:
        pending = self._pending
        # The next call can appear between the two clicks of a double click, before anyone has read it.
        if pending is None or time.monotonic() < self._ignore_until:
            return
        self._ignore_until = time.monotonic() + DOUBLE_CLICK_SECONDS
        self.show(None)
        run_in_background(lambda: self._on_decision(pending, reason))
