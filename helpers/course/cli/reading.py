"""Making the wait for the local model shorter, and showing it, in a terminal."""

import logging
import sys
from dataclasses import replace

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bars

from ...agent.loop import Agent
from ...errors import ModelError
from ...models.chat import ModelWrapper, Progress, Reply, Request
from ...waiting import start_in_thread

logger = logging.getLogger(__name__)


def warm_in_background(agent: Agent, thread_id: str) -> None:
    """Start the local model, and have it read its fixed prompts."""

    def warm() -> None:
        try:
            agent.warm(thread_id)
        except ModelError as error:
            logger.warning("The model could not be prepared. %s", error)

    start_in_thread(warm)


class ShowsReading(ModelWrapper):
    """Shows a line of progress during each request, and removes it when the reply has come."""

    _bars: Bars | None = None

    def send(self, request: Request) -> Reply:
        if not sys.stderr.isatty():
            return self.inner.send(request)
        columns = TextColumn("    model | {task.description}"), BarColumn()
        bars = Bars(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar = bars.add_task("waiting", total=None)

        def show(progress: Progress) -> None:
            if not bars.live.is_started:  # this closes the connection, which frees the server for the next turn
                raise ModelError("The turn was stopped.")
            reading = f"reading {progress.read:,} of {progress.total:,} tokens"
            doing = reading if progress.read < progress.total else "writing"
            bars.update(bar, description=doing, completed=progress.read, total=progress.total)

        self._bars = bars
        with bars:
            return self.inner.send(replace(request, on_progress=show))

    def close(self) -> None:
        """Remove the line, and give up the request. One that was interrupted would otherwise go on in its thread."""
        if self._bars:
            self._bars.stop()
