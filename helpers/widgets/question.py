"""A box for a question, which Enter or a button sends."""

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets

from .panel import button

SETTLE_SECONDS = 0.5


class QuestionBox:
    """A text box and its button. `on_send` runs in the background."""

    def __init__(self, label: str, on_send: Callable[[], object], text: str = "") -> None:
        self.text = ipywidgets.Text(text, placeholder="Ask something, and press Enter", continuous_update=False)
        self.button = button(label, "primary")
        self.controls = self.text, self.button
        self._on_send = on_send
        self._typed = threading.Event()
        self.text.observe(lambda _: self._typed.set(), "value")
        self.text.on_msg(self._hear_enter)
        self.button.on_click(lambda _: self._start(wait=0))

    def _hear_enter(self, _: object, message: dict[str, Any], buffers: object) -> None:
        # The browser reports Enter just before the text that was typed, and reports the text only if it changed.
        if message.get("event") == "submit":
            self._typed.clear()
            self._start(wait=SETTLE_SECONDS)

    def _start(self, wait: float) -> None:
        def send() -> None:
            self._typed.wait(wait)
            self._on_send()

        run_in_background(send)

    def take(self) -> str:
        """Return the question, and empty the box."""
        question = str(self.text.value)
        self.text.value = ""
        return question.strip()


def run_in_background(work: Callable[[], object]) -> None:
    """Run `work` in a thread of its own, so that the kernel can hear other buttons meanwhile."""
    threading.Thread(target=work, name="question", daemon=True).start()
