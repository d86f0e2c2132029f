"""Making the wait for the local model shorter, and showing it, in a terminal."""

import logging
import sys
from dataclasses import replace

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bars

from ...errors import ModelError
from ...models.chat import ChatModel, ModelWrapper, Progress, Reply, Request
from ...waiting import start_in_thread

logger = logging.getLogger(__name__)


def warm_in_background(llm: ChatModel) -> None:
    """Start the local model, and have it read its fixed prompts."""

    def warm() -> None:
        try:
            llm.warm()
        except ModelError as error:
            logger.warning("The model could not be prepared. %s", error)

    start_in_thread(warm)


class ShowsReading(ModelWrapper):
    """Shows a line of progress during each request, and removes it when the reply has come."""

    def send(self, request: Request) -> Reply:
        if not sys.stderr.isatty():
            return self.inner.send(request)
        columns = TextColumn("    model | {task.description}"), BarColumn()
        with Bars(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            bar = bars.add_task("waiting", total=None)

            def show(progress: Progress) -> None:
                reading = f"reading {progress.read:,} of {progress.total:,} tokens"
                doing = reading if progress.read < progress.total else "writing"
                bars.update(bar, description=doing, completed=progress.read, total=progress.total)

            return self.inner.send(replace(request, on_progress=show))
